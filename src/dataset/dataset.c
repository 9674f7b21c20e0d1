#include "dataset/dataset.h"

#include "base/memory.h"
#include "dataset/own_rows.h"
#include "dataset/partition.h"
#include "dataset/shard.h"
#include "dataset/split.h"
#include "device/stage.h"

#include <stdlib.h>

typedef struct {
    cd_dataset *data;
    const cd_host_columns *all;
    cd_buckets buckets; /* if the shards divide the columns */
} picking;

/* The column's entries that belong to that shard of this process. */
static cd_range entries_for(const picking *p, int shard, size_t column)
{
    const cd_host_columns *all = p->all;
    const cd_columns *x = &p->data->shards[shard];
    cd_range first = {all->start[column], all->start[column + 1]}, end = first;
    if (!p->data->splits_rows)
        return p->buckets.owner[cd_bucket_of(all->keys[column])] == p->data->devices->first + shard
                   ? first
                   : (cd_range){0, 0};
    CD_BISECT(first, all->row[middle] < x->first_row);
    CD_BISECT(end, all->row[middle] < x->first_row + x->rows);
    return (cd_range){first.first, end.first};
}

static cd_status pick_entries(const picking *p, int shard, cd_arena *arena, cd_host_columns *picked,
                              cd_error *err)
{
    const cd_host_columns *all = p->all;
    size_t count = 0, entries = 0;
    for (size_t j = 0; j < all->count; j++) {
        const cd_range own = entries_for(p, shard, j);
        count += own.end > own.first;
        entries += (size_t)(own.end - own.first);
    }
    uint64_t *keys = cd_arena_take(arena, count * sizeof *keys, err);
    int64_t *start = cd_arena_take(arena, (count + 1) * sizeof *start, err);
    uint32_t *row = cd_arena_take(arena, entries * sizeof *row, err);
    float *values = all->values ? cd_arena_take(arena, entries * sizeof *values, err) : NULL;
    if (err->status != CD_OK)
        return err->status;

    *picked = (cd_host_columns){.keys = keys, .start = start, .row = row, .values = values};
    const uint32_t first_row = (uint32_t)p->data->shards[shard].first_row;
    start[0] = 0;
    for (size_t j = 0; j < all->count; j++) {
        const cd_range own = entries_for(p, shard, j);
        const int64_t at = start[picked->count], length = own.end - own.first;
        if (length == 0)
            continue;
        for (int64_t k = 0; k < length; k++)
            row[at + k] = all->row[own.first + k] - first_row;
        if (values)
            memcpy(values + at, all->values + own.first, (size_t)length * sizeof *values);
        keys[picked->count++] = all->keys[j];
        start[picked->count] = at + length;
    }
    return CD_OK;
}

static void build_shard(void *context, int shard)
{
    const picking *p = context;
    cd_queue *queue = p->data->devices->queues[shard];
    cd_arena arena = {0};
    cd_host_columns picked = *p->all;
    if (p->data->devices->total == 1 || pick_entries(p, shard, &arena, &picked, &queue->error) == CD_OK)
        cd_shard_from_columns(p->data, shard, &picked);
    queue->backend->wait(queue);
    cd_arena_free(&arena);
}

static cd_status build_shards(cd_dataset *data, const cd_host_columns *columns, cd_error *err)
{
    picking p = {.data = data, .all = columns};
    if (data->devices->total > 1 && !data->splits_rows) {
        for (size_t j = 0; j < columns->count; j++)
            p.buckets.entries[cd_bucket_of(columns->keys[j])] += columns->start[j + 1] - columns->start[j];
        if (cd_buckets_assign(&p.buckets, data->devices->total, err) != CD_OK)
            return err->status;
    }
    cd_devices_each(data->devices, build_shard, &p);
    return cd_dataset_complete(data, err);
}

static void *copy_part(const void *words, int64_t first, size_t count, cd_error *err)
{
    return words ? cd_copy_of((const uint64_t *)words + first, count, sizeof(uint64_t), err) : NULL;
}

cd_status cd_dataset_copy_labels(cd_dataset *data, const cd_labelled_rows *all, cd_error *err)
{
    const int64_t first = data->own.first;
    const size_t rows = cd_own_count(data);
    data->labels = copy_part(all->labels, first, rows, err);
    data->weights = copy_part(all->weights, first, rows, err);
    const int64_t listed_before = (int64_t)cd_listed_count(all->lists, (size_t)first);
    int64_t *start = copy_part(all->lists.start, first, rows + 1, err);
    for (size_t row = 0; start && row <= rows; row++)
        start[row] -= listed_before;
    data->lists = (cd_label_lists){all->lists.width, start, NULL};
    data->lists.labels = copy_part(all->lists.labels, listed_before, cd_listed_count(data->lists, rows), err);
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
    const cd_data_shape shape = {(double)columns->count, columns->start[columns->count],
                                 columns->values != NULL};
    const cd_labelled_rows labelled = {columns->rows, columns->labels, columns->weights, columns->lists};
    if (cd_devices_await(devices, err) == CD_OK && cd_dataset_split(data, shape, err) == CD_OK &&
        cd_dataset_copy_labels(data, &labelled, err) == CD_OK && build_shards(data, columns, err) == CD_OK) {
        *out = data;
        return CD_OK;
    }
    cd_dataset_free(data);
    return err->status;
}

/* Of each list's length, and so the same wherever the lists start. */
static uint64_t hash_list_lengths(const cd_dataset *data)
{
    uint64_t sum = 0;
    for (int64_t row = 0; row < data->own.end - data->own.first; row++)
        sum += cd_hash_pair((uint64_t)(data->own.first + row),
                            (uint64_t)(data->lists.start[row + 1] - data->lists.start[row]));
    if (data->splits_rows)
        cd_allreduce_on_host(data->devices, (int64_t *)&sum, 1);
    return sum;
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
    const size_t rows = cd_own_count(data);
    *fingerprint = cd_hash_over_rows(data, data->labels, rows * sizeof(double), of_entries);
    const double *const optional[] = {data->weights, data->offsets, data->folds};
    for (size_t i = 0; i < CD_LENGTH(optional); i++)
        if (optional[i])
            *fingerprint = cd_hash_over_rows(data, optional[i], rows * sizeof(double), *fingerprint);
    if (cd_has_lists(data->lists))
        *fingerprint =
            cd_hash_over_rows(data, data->lists.labels, cd_listed_count(data->lists, rows) * sizeof(double),
                              *fingerprint + (data->lists.start ? hash_list_lengths(data) : 0));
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
    free(data->offsets);
    free(data->folds);
    free(data->groups);
    free((void *)data->lists.start);
    free((void *)data->lists.labels);
    free(data);
}
