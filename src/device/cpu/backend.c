/* The host as a device: plain memory, and nothing to wait for. */
#include "base/memory.h"
#include "device/cpu/blas.h"
#include "device/cpu/cpu.h"

#include <stdlib.h>
#include <unistd.h>

enum { SLICE_BYTES = 2 << 20 };

static int count_devices(cd_error *err)
{
    (void)err;
    return 1;
}

static cd_queue *open_queue(int device, size_t memory_limit, cd_error *err)
{
    (void)memory_limit;
    cd_queue *queue = cd_allocate(1, sizeof(cd_cpu_queue), err);
    if (queue)
        *queue = (cd_queue){.backend = &cd_cpu_backend, .device = device};
    return queue;
}

static cd_queue *open_beside(const cd_queue *sibling, cd_error *err)
{
    return open_queue(sibling->device, 0, err);
}

static void close_queue(cd_queue *queue)
{
    cd_cpu_queue *own = (cd_cpu_queue *)queue;
    if (!own)
        return;
    cd_buffer_free(queue, &own->spare_sums);
    cd_buffer_free(queue, &own->long_columns);
    cd_buffer_free(queue, &own->partial_sums);
    free(queue);
}

static void *allocate(cd_queue *queue, size_t bytes, cd_memory_kind kind)
{
    (void)kind;
    return cd_cpu_failed(queue) ? NULL : cd_allocate(bytes, 1, &queue->error);
}

static void release(cd_queue *queue, void *memory)
{
    (void)queue;
    free(memory);
}

static cd_memory_use memory_use(cd_queue *queue)
{
    (void)queue;
    return (cd_memory_use){.limit = SIZE_MAX};
}

static void fill(cd_queue *queue, void *to, int byte, size_t bytes)
{
    if (cd_cpu_failed(queue))
        return;
#pragma omp parallel for if (bytes > SLICE_BYTES)
    for (size_t at = 0; at < bytes; at += SLICE_BYTES)
        memset((char *)to + at, byte, CD_MIN(bytes - at, SLICE_BYTES));
}

static void copy(cd_queue *queue, void *to, const void *from, size_t bytes)
{
    if (!cd_cpu_failed(queue))
        cd_copy_on_all_threads(to, from, bytes);
}

static void follow(cd_queue *queue, cd_queue *other)
{
    cd_error_pass(&queue->error, &other->error);
}

static void wait_for(cd_queue *queue)
{
    (void)queue;
}

/* Sorting and scanning, on one thread: they run over columns, which are few beside the entries. */
static void sort(cd_queue *queue, const uint64_t *keys, const uint32_t *items, uint64_t *sorted_keys,
                 uint32_t *sorted_items, int64_t count, int bits)
{
    cd_sort_pairs(keys, items, sorted_keys, sorted_items, count, bits, &queue->error);
}

static void scan(cd_queue *queue, int64_t *numbers, int64_t count)
{
    if (cd_cpu_failed(queue))
        return;
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t number = numbers[i];
        numbers[i] = sum;
        sum += number;
    }
}

const cd_backend cd_cpu_backend = {
    .name = "cpu",
    .is_host = true,
    .count_devices = count_devices,
    .open = open_queue,
    .open_beside = open_beside,
    .close = close_queue,
    .allocate = allocate,
    .release = release,
    .memory_use = memory_use,
    .fill = fill,
    .copy = copy,
    .follow = follow,
    .wait = wait_for,
    .run = cd_cpu_run,
    .run_lanes = cd_cpu_run_lanes,
    .sort = sort,
    .scan = scan,
    .claim_keys = cd_cpu_claim_keys,
    .transpose = cd_cpu_transpose,
    .gather = cd_cpu_gather,
    .scatter = cd_cpu_scatter,
    .open_blas = cd_blas_open,
    .multiply = cd_cpu_multiply,
    .multiply_sparse = cd_cpu_multiply_sparse,
};
