#include "dataset/partition.h"

#include "base/memory.h"

#include <omp.h>
#include <stdlib.h>

static int fullest_first(const void *a, const void *b, void *entries)
{
    const int i = *(const int *)a, j = *(const int *)b;
    const int64_t x = ((const int64_t *)entries)[i], y = ((const int64_t *)entries)[j];
    return x != y ? (x < y) - (x > y) : i - j;
}

cd_status cd_buckets_assign(cd_buckets *buckets, int shards, cd_error *err)
{
    int64_t *loads = cd_allocate((size_t)shards, sizeof *loads, err);
    if (!loads)
        return err->status;
    int order[CD_BUCKETS];
    for (int bucket = 0; bucket < CD_BUCKETS; bucket++)
        order[bucket] = bucket;
    qsort_r(order, CD_BUCKETS, sizeof *order, fullest_first, buckets->entries);
    for (int i = 0; i < CD_BUCKETS; i++) {
        int emptiest = 0;
        for (int shard = 1; shard < shards; shard++)
            emptiest = loads[shard] < loads[emptiest] ? shard : emptiest;
        buckets->owner[order[i]] = emptiest;
        loads[emptiest] += buckets->entries[order[i]];
    }
    free(loads);
    return CD_OK;
}

static void count_entries(const cd_packed_batches *list, int64_t entries[CD_BUCKETS])
{
#pragma omp parallel for schedule(dynamic) reduction(+ : entries[:CD_BUCKETS])
    for (size_t p = 0; p < list->count; p++) {
        const cd_batch batch = cd_packed_view(&list->items[p]);
        for (uint32_t k = 0; k < batch.entries; k++)
            entries[cd_bucket_of(cd_batch_key(&batch, k))]++;
    }
}

/* Each part's entry count runs from 0 back up to what it was. */
static void fill_parts(cd_batch whole, const cd_buckets *buckets, cd_batch *parts, int shards)
{
    for (uint32_t r = 0; r <= whole.rows; r++) {
        for (int shard = 0; shard < shards; shard++)
            parts[shard].start[r] = parts[shard].entries = r == 0 ? 0 : parts[shard].entries;
        for (uint32_t k = whole.start[r]; r < whole.rows && k < whole.start[r + 1]; k++) {
            const uint64_t key = cd_batch_key(&whole, k);
            cd_batch *part = &parts[buckets->owner[cd_bucket_of(key)]];
            if (whole.values)
                part->values[part->entries] = whole.values[k];
            cd_batch_set_key(part, part->entries++, key);
        }
    }
}

static void split_batch(const cd_packed_batch *whole, const cd_buckets *buckets, int shards,
                        cd_packed_batch *parts, cd_arena *arena, cd_error *err)
{
    const cd_batch batch = cd_packed_view(whole);
    for (int shard = 0; shard < shards; shard++) {
        parts[shard] = *whole;
        parts[shard].shard = shard;
        parts[shard].entries = 0;
    }
    for (uint32_t k = 0; k < batch.entries; k++)
        parts[buckets->owner[cd_bucket_of(cd_batch_key(&batch, k))]].entries++;

    cd_batch *batches = cd_allocate((size_t)shards, sizeof *batches, err);
    for (int shard = 0; shard < shards && err->status == CD_OK; shard++) {
        parts[shard].bytes = cd_arena_take(arena, cd_packed_size(&parts[shard]), err);
        if (parts[shard].bytes)
            batches[shard] = cd_packed_view(&parts[shard]);
    }
    if (err->status == CD_OK)
        fill_parts(batch, buckets, batches, shards);
    free(batches);
}

static cd_status split_batches(cd_packed_batches *list, const cd_buckets *buckets, int shards,
                               cd_arena *arenas, int workers, cd_error *err)
{
    const size_t count = list->count * (size_t)shards;
    cd_packed_batch *parts = cd_allocate(count, sizeof *parts, err);
    cd_arena *fresh = cd_allocate((size_t)workers, sizeof *fresh, err);
    if (parts && fresh) {
#pragma omp parallel num_threads(workers)
        {
            cd_error failure = {0};
#pragma omp for schedule(dynamic)
            for (size_t p = 0; p < list->count; p++)
                split_batch(&list->items[p], buckets, shards, parts + p * (size_t)shards,
                            &fresh[omp_get_thread_num()], &failure);
#pragma omp critical
            cd_error_pass(err, &failure);
        }
        for (int worker = 0; worker < workers; worker++) {
            cd_arena_free(&arenas[worker]);
            arenas[worker] = fresh[worker];
        }
    }
    free(fresh);
    free(list->items);
    *list = (cd_packed_batches){parts, parts ? count : 0, count};
    return err->status;
}

/* On the wire a batch is its description, padded, and then its bytes. */
#define LABEL_BYTES cd_aligned(sizeof(cd_packed_batch))

/* MPI counts in int, so messages are padded to whole pages, and counted in those. */
enum { PAGE_BYTES = 1 << 16 };

typedef struct {
    cd_packed_batches parsed, owned;
} batches_in_transit;

static size_t write_batches(const void *context, const int shards[2], char *message)
{
    const cd_packed_batches *list = &((const batches_in_transit *)context)->parsed;
    size_t size = 0;
    for (size_t p = 0; p < list->count; p++) {
        const cd_packed_batch *packed = &list->items[p];
        if (packed->shard < shards[0] || packed->shard >= shards[1])
            continue;
        if (message) {
            memcpy(message + size, packed, sizeof *packed);
            memcpy(message + size + LABEL_BYTES, packed->bytes, cd_packed_size(packed));
        }
        size += LABEL_BYTES + cd_packed_size(packed);
    }
    return size;
}

static size_t read_batch(void *context, char *bytes, cd_error *err)
{
    cd_packed_batches *list = &((batches_in_transit *)context)->owned;
    cd_packed_batch packed;
    memcpy(&packed, bytes, sizeof packed);
    packed.bytes = bytes + LABEL_BYTES;
    if (cd_reserve(&list->items, &list->capacity, list->count + 1, sizeof packed, err) == CD_OK)
        list->items[list->count++] = packed;
    return LABEL_BYTES + cd_packed_size(&packed);
}

/* Each rank learns the others' shards, then the sizes of their messages, and then gets those. */
cd_status cd_send_to_owners(cd_devices *devices, cd_courier courier, cd_arena *arenas, int spent,
                            cd_error *err)
{
    const cd_ranks *ranks = devices->ranks;
    const int count = ranks->count;
    int first_shards[count + 1], ones[count], sent_pages[count], received_pages[count];
    size_t sent_sizes[count], received_sizes[count], sent_bytes = 0, received_bytes = 0;
    first_shards[ranks->rank] = devices->first;
    first_shards[count] = devices->total;
    ranks->allgather(first_shards, sizeof *first_shards, 1);
    for (int rank = 0; rank < count; rank++) {
        ones[rank] = 1;
        sent_sizes[rank] = courier.write(courier.context, first_shards + rank, NULL);
        sent_pages[rank] = (int)cd_divide_up((int64_t)sent_sizes[rank], PAGE_BYTES);
        sent_bytes += cd_round_up(sent_sizes[rank], PAGE_BYTES);
    }
    ranks->alltoall(sent_sizes, ones, received_sizes, ones, sizeof *sent_sizes);
    char *sent = cd_allocate(sent_bytes, 1, err), *message = sent;
    for (int rank = 0; rank < count && sent; rank++) {
        message += cd_round_up(courier.write(courier.context, first_shards + rank, message), PAGE_BYTES);
        received_pages[rank] = (int)cd_divide_up((int64_t)received_sizes[rank], PAGE_BYTES);
        received_bytes += cd_round_up(received_sizes[rank], PAGE_BYTES);
    }
    for (int arena = 0; arena < spent; arena++)
        cd_arena_free(&arenas[arena]);
    message = sent ? cd_arena_take(arenas, received_bytes, err) : NULL;
    if (message)
        ranks->alltoall(sent, sent_pages, message, received_pages, PAGE_BYTES);
    free(sent);
    for (int rank = 0; rank < count && message; rank++) {
        for (size_t at = 0; at < received_sizes[rank] && err->status == CD_OK;)
            at += courier.read(courier.context, message + at, err);
        message += cd_round_up(received_sizes[rank], PAGE_BYTES);
    }
    return err->status;
}

cd_status cd_partition_batches(cd_devices *devices, cd_packed_batches *list, cd_arena *arenas, int workers,
                               cd_error *err)
{
    cd_buckets buckets = {0};
    count_entries(list, buckets.entries);
    cd_allreduce_on_host(devices, buckets.entries, CD_BUCKETS);
    if (cd_buckets_assign(&buckets, devices->total, err) != CD_OK ||
        split_batches(list, &buckets, devices->total, arenas, workers, err) != CD_OK)
        return err->status;
    if (!devices->ranks)
        return CD_OK;
    batches_in_transit transit = {.parsed = *list};
    cd_send_to_owners(devices, (cd_courier){&transit, write_batches, read_batch}, arenas, workers, err);
    free(list->items);
    *list = transit.owned;
    return err->status;
}
