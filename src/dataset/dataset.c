#include "dataset/dataset.h"

#include "base/memory.h"
#include "dataset/partition.h"
#include "dataset/shard.h"
#include "device/stage.h"

#include <stdlib.h>
#include <xxhash.h>

/* Copies the columns that one shard owns. */
static cd_status pick_columns(const cd_host_columns *all, const cd_buckets *buckets, int shard,
                              cd_arena *arena, cd_host_columns *picked, cd_error *err)
{
    size_t count = 0, entries = 0;
    for (size_t j = 0; j < all->count; j++)
        count += buckets->owner[cd_bucket_of(all->keys[j])] == shard;
    for (int bucket = 0; bucket < CD_BUCKETS; bucket++)
        entries += buckets->owner[bucket] == shard ? (size_t)buckets->entries[bucket] : 0;
    uint64_t *keys = cd_arena_take(arena, count * sizeof *keys, err);
    int64_t *start = cd_arena_take(arena, (count + 1) * sizeof *start, err);
    uint32_t *row = cd_arena_take(arena, entries * sizeof *row, err);
    float *values = all->values ? cd_arena_take(arena, entries * sizeof *values, err) : NULL;
    if (err->status != CD_OK)
        return err->status;

    *picked =
        (cd_host_columns){.rows = all->rows, .keys = keys, .start = start, .row = row, .values = values};
    start[0] = 0;
    for (size_t j = 0; j < all->count; j++) {
        if (buckets->owner[cd_bucket_of(all->keys[j])] != shard)
            continue;
        const int64_t at = start[picked->count], length = all->start[j + 1] - all->start[j];
        memcpy(row + at, all->row + all->start[j], (size_t)length * sizeof *row);
        if (values)
            memcpy(values + at, all->values + all->start[j], (size_t)length * sizeof *values);
        keys[picked->count++] = all->keys[j];
        start[picked->count] = at + length;
    }
    return CD_OK;
}

static cd_status partition_columns(cd_dataset *data, const cd_host_columns *columns, cd_error *err)
{
    const cd_devices *devices = data->devices;
    if (devices->total == 1) {
        cd_shard_from_columns(data, 0, columns);
        return CD_OK;
    }
    cd_buckets buckets = {0};
    for (size_t j = 0; j < columns->count; j++)
        buckets.entries[cd_bucket_of(columns->keys[j])] += columns->start[j + 1] - columns->start[j];
    cd_buckets_assign(&buckets, devices->total, err);
    for (int shard = 0; shard < devices->count && err->status == CD_OK; shard++) {
        cd_arena arena = {0};
        cd_host_columns picked;
        if (pick_columns(columns, &buckets, devices->first + shard, &arena, &picked, err) == CD_OK)
            cd_shard_from_columns(data, shard, &picked);
        cd_queue_finish(devices->queues[shard], err);
        cd_arena_free(&arena);
    }
    return err->status;
}

/* Of lists that start at 0. */
static size_t count_listed(cd_label_lists lists, size_t rows)
{
    return lists.start ? (size_t)lists.start[rows] : rows * (size_t)lists.width;
}

cd_status cd_dataset_copy_lists(cd_dataset *data, cd_label_lists lists, cd_error *err)
{
    data->lists =
        (cd_label_lists){lists.width, cd_copy_of(lists.start, data->rows + 1, sizeof(int64_t), err),
                         cd_copy_of(lists.labels, count_listed(lists, data->rows), sizeof(double), err)};
    return err->status;
}

cd_status cd_dataset_from_columns(cd_devices *devices, const cd_host_columns *columns,
                                  cd_reservation reserved, cd_dataset **out, cd_error *err)
{
    cd_dataset *data = cd_allocate(1, sizeof *data, err);
    if (!data)
        return err->status;
    data->devices = devices;
    data->reserved = reserved;
    data->rows = columns->rows;
    data->labels = cd_copy_of(columns->labels, data->rows, sizeof(double), err);
    data->weights = cd_copy_of(columns->weights, data->rows, sizeof(double), err);
    if (cd_dataset_copy_lists(data, columns->lists, err) == CD_OK &&
        cd_devices_await(devices, err) == CD_OK && partition_columns(data, columns, err) == CD_OK &&
        cd_dataset_count(data, err) == CD_OK) {
        *out = data;
        return CD_OK;
    }
    cd_dataset_free(data);
    return err->status;
}

cd_status cd_dataset_fingerprint(const cd_dataset *data, uint64_t *fingerprint, cd_error *err)
{
    cd_devices *devices = data->devices;
    uint64_t of_entries = 0;
    for (int shard = 0; shard < devices->count; shard++) {
        cd_queue *queue = devices->queues[shard];
        const cd_fingerprinting hashing = {data->shards[shard], cd_device_zeros(queue, 1, sizeof(int64_t))};
        cd_run_fingerprint(queue, &hashing, hashing.x.segments + hashing.x.count);
        uint64_t of_shard;
        cd_device_read(queue, &of_shard, hashing.sum, sizeof of_shard);
        queue->backend->release(queue, hashing.sum);
        of_entries += of_shard;
    }
    cd_allreduce_on_host(devices, (int64_t *)&of_entries, 1);
    *fingerprint = XXH3_64bits_withSeed(data->labels, data->rows * sizeof(double), of_entries);
    if (data->weights)
        *fingerprint = XXH3_64bits_withSeed(data->weights, data->rows * sizeof(double), *fingerprint);
    if (cd_has_lists(data->lists))
        *fingerprint = XXH3_64bits_withSeed(
            data->lists.labels, count_listed(data->lists, data->rows) * sizeof(double), *fingerprint);
    if (data->lists.start)
        *fingerprint = XXH3_64bits_withSeed(data->lists.start, data->rows * sizeof(int64_t), *fingerprint);
    return cd_devices_finish(devices, err);
}

void cd_dataset_free(cd_dataset *data)
{
    if (!data)
        return;
    for (int shard = 0; shard < CD_MAX_SHARDS; shard++)
        if (data->shards[shard].keys || data->shards[shard].row)
            cd_shard_free(data->devices->queues[shard], &data->shards[shard]);
    free(data->labels);
    free(data->weights);
    free((void *)data->lists.start);
    free((void *)data->lists.labels);
    free(data);
}
