/* What a kind of device must provide. Everything else is written once, above this. */
#pragma once

#include "base/error.h"
#include "device/key_slots.h"
#include "device/lane_products.h"
#include "device/lanes.h"
#include "device/products.h"

typedef struct cd_backend cd_backend;

/* A device and a stream of work on it, used by one thread at a time. Calls may return before their work is
 * done, but take effect in order. After a failure, which `error` keeps, every call but `release` and
 * `close` does nothing: queue many, then check once. */
typedef struct {
    const cd_backend *backend;
    int device;
    cd_error error;
} cd_queue;

typedef enum {
    CD_ON_DEVICE,
    CD_PINNED, /* host memory that the device copies at full speed, and that stages can address */
} cd_memory_kind;

typedef struct {
    char name[256], uuid[16];
    size_t memory;
    int major, minor; /* compute capability */
} cd_device_info;

typedef struct {
    size_t used, peak, limit; /* bytes on the queue's device, by it and its siblings */
} cd_memory_use;

struct cd_backend {
    const char *name;
    bool is_host; /* device memory is ordinary memory, and every call is done when it returns */

    /* Returns the number of devices; 0 with the reason in `err`. */
    int (*count_devices)(cd_error *err);
    cd_status (*describe)(int device, cd_device_info *info, cd_error *err); /* NULL on the host. */
    /* Finds the device that holds a caller's memory, and waits for the work on all of its streams. NULL on
     * the host. */
    cd_status (*locate)(const void *memory, int *device, cd_error *err);

    /* The queue may take what the device has free, up to a `memory_limit` other than 0. NULL on failure. */
    cd_queue *(*open)(int device, size_t memory_limit, cd_error *err);
    /* A sibling is on the same device, and its memory counts against the same limit. */
    cd_queue *(*open_beside)(const cd_queue *sibling, cd_error *err);
    void (*close)(cd_queue *queue);

    /* Only the host zeroes it. Any queue on the device may use or release it. NULL on failure. */
    void *(*allocate)(cd_queue *queue, size_t bytes, cd_memory_kind kind);
    void (*release)(cd_queue *queue, void *memory); /* Accepts NULL; waits for work that uses it. */
    cd_memory_use (*memory_use)(cd_queue *queue);
    /* Lowers the limit by what another library has taken since `open`. NULL on the host. */
    void (*recount_memory)(cd_queue *queue);

    void (*fill)(cd_queue *queue, void *to, int byte, size_t bytes);
    /* Between the host's memory and this device's, or within either. Ordinary host memory is free again on
     * return; pinned, after `wait`. */
    void (*copy)(cd_queue *queue, void *to, const void *from, size_t bytes);
    /* Later work on `queue` starts after all that is on `other` now. */
    void (*follow)(cd_queue *queue, cd_queue *other);
    void (*wait)(cd_queue *queue);
    /* For NCCL: makes the device the thread's current one, and returns the stream. NULL on the host. */
    void *(*enter_stream)(cd_queue *queue);

    /* Runs a stage (device/stage.h) on items 0 to count - 1. */
    void (*run)(cd_queue *queue, int stage, const void *arguments, int64_t count, void *totals);
    /* Runs a lane stage (device/lanes.h). */
    void (*run_lanes)(cd_queue *queue, int stage, const void *arguments, cd_lane_shape shape,
                      cd_lane_sums *totals);

    /* A stable sort of pairs by the keys' low `bits`. The inputs stay as they are. */
    void (*sort)(cd_queue *queue, const uint64_t *keys, const uint32_t *items, uint64_t *sorted_keys,
                 uint32_t *sorted_items, int64_t count, int bits);
    /* Replaces each number by the sum of those before it. */
    void (*scan)(cd_queue *queue, int64_t *numbers, int64_t count);

    /* Claims a slot for every key. `batches` is a host array, in row order. */
    void (*claim_keys)(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table);
    /* Fills in x's start, which comes zeroed, row and value. The table's rows are column numbers. Spoils the
     * batches' keys. */
    void (*transpose)(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table,
                      const cd_columns *x);

    /* Starts copying a streamed block to its buffer, beside the work that follows. NULL on the host. */
    void (*prefetch)(cd_queue *queue, const cd_columns *x, const cd_block *block);
    void (*gather)(cd_queue *queue, const cd_gather *gather);
    void (*scatter)(cd_queue *queue, const cd_scatter *scatter);

    /* Opens the library behind `multiply`, cuBLAS or OpenBLAS, or says why it cannot. It is slow the first
     * time, needs no device, and may be called from any thread. */
    cd_status (*open_blas)(cd_error *err);
    void (*multiply)(cd_queue *queue, const cd_product *product);
    void (*multiply_sparse)(cd_queue *queue, const cd_sparse_product *product);
};

extern const cd_backend cd_cpu_backend;
extern const cd_backend cd_gpu_backend; /* Without CUDA, it has count_devices alone, which says so. */

/* Room for `count` items on the device, zeroed. NULL on failure. */
void *cd_device_zeros(cd_queue *queue, size_t count, size_t size);
/* A copy on the device of some host memory. NULL on failure. */
void *cd_device_copy_of(cd_queue *queue, const void *from, size_t bytes);
/* Copies to the host and waits. After a failure `to` is zeroed. */
void cd_device_read(cd_queue *queue, void *to, const void *from, size_t bytes);
/* Waits, and passes on the queue's failure. */
cd_status cd_queue_finish(cd_queue *queue, cd_error *err);

/* Memory of a backend that is reused from piece to piece, since allocating it is slow. */

/* Starts zeroed. */
typedef struct {
    void *memory;
    size_t bytes;
} cd_buffer;

/* Each returns room for at least `bytes`, or NULL once the queue has failed. What was there may be lost. */
void *cd_buffer_on_device(cd_queue *queue, cd_buffer *buffer, size_t bytes);
void *cd_buffer_pinned(cd_queue *queue, cd_buffer *buffer, size_t bytes);

/* The same on the device, keeping the first `kept` bytes. */
void *cd_buffer_extend(cd_queue *queue, cd_buffer *buffer, size_t kept, size_t bytes);

void cd_buffer_free(cd_queue *queue, cd_buffer *buffer);
