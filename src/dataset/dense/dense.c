#include "dataset/dense/dense.h"

#include "base/memory.h"
#include "dataset/shard.h"
#include "dataset/split.h"
#include "device/lane_list.h"

#include <omp.h>
#include <stdlib.h>

enum { BLOCK_CELLS = 1 << 18, LEAST_CELLS = 1 << 20 };

typedef struct {
    cd_queue *queue;
    cd_columns x;
    int64_t block_rows;
    float *pinned, *staged; /* a block for each thread; on the host, the second is NULL */
} turning;

/* Sends the shard its part of `dense`, which comes after `before` other rows. Of several faults, the one in
 * the earliest row is reported, whichever thread came to it. */
static void send_rows(const turning *t, const cd_dense_rows *dense, int64_t before, int64_t *entries,
                      cd_error *err)
{
    const cd_backend *backend = t->queue->backend;
    const int64_t shift = before - t->x.first_row, end = CD_MIN(t->x.rows - shift, (int64_t)dense->rows);
    int64_t first_bad = INT64_MAX;
    cd_error cause = {0};
#pragma omp parallel
    {
        cd_error failure = {0};
        cd_queue *queue = backend->open_beside(t->queue, &failure);
        const int64_t own = omp_get_thread_num() * t->block_rows * t->x.count;
        int64_t bad = queue ? INT64_MAX : -1;
#pragma omp for schedule(dynamic)
        for (int64_t first = CD_MAX(-shift, 0); first < end; first += t->block_rows) {
            const int64_t count = CD_MIN(t->block_rows, end - first);
            if (!queue || failure.status != CD_OK)
                continue;
            backend->wait(queue);
            if (cd_dense_read(dense, (size_t)first, (size_t)(first + count), t->pinned + own, &failure) !=
                CD_OK)
                bad = first;
            if (t->staged)
                backend->copy(queue, t->staged + own, t->pinned + own,
                              (size_t)(count * t->x.count) * sizeof(float));
            const float *block = (t->staged ? t->staged : t->pinned) + own;
            cd_run_turn_rows(queue, &(cd_turn_rows_args){t->x, block, shift + first, (int)count, entries},
                             (cd_lane_shape){t->x.count, 1, count, NULL}, NULL);
        }
        if (queue) {
            bad = cd_queue_finish(queue, &failure) != CD_OK && bad == INT64_MAX ? -1 : bad;
            backend->close(queue);
        }
#pragma omp critical
        if (failure.status != CD_OK && bad < first_bad) {
            first_bad = bad; // NOLINT(clang-analyzer-deadcode.DeadStores): the next thread reads it
            cause = failure;
        }
    }
    cd_error_pass(err, &cause);
}

static size_t sum_on_host(cd_queue *queue, const int64_t *counts, int64_t count, cd_error *err)
{
    int64_t *copy = cd_allocate((size_t)count, sizeof *copy, err), sum = 0;
    if (copy && queue->error.status == CD_OK)
        cd_device_read(queue, copy, counts, (size_t)count * sizeof *copy);
    for (int64_t i = 0; copy && i < count; i++)
        sum += copy[i];
    free(copy);
    return (size_t)sum;
}

/* Each writes the shard's part of rows that come after `before` others, and returns how many of their values
 * are not 0. */
static size_t upload_rows(cd_queue *queue, const cd_columns *x, const cd_dense_rows *dense, int64_t before,
                          cd_error *err)
{
    const cd_backend *backend = queue->backend;
    turning t = {.queue = queue, .x = *x, .block_rows = CD_MAX(BLOCK_CELLS / x->count, 1)};
    const size_t bytes = (size_t)(omp_get_max_threads() * t.block_rows * x->count) * sizeof(float);
    t.pinned = backend->allocate(queue, bytes, CD_PINNED);
    t.staged = backend->is_host ? NULL : backend->allocate(queue, bytes, CD_ON_DEVICE);
    int64_t *entries = cd_device_zeros(queue, (size_t)x->count, sizeof *entries);
    size_t count = 0;
    if (cd_queue_finish(queue, err) == CD_OK) {
        send_rows(&t, dense, before, entries, err);
        count = sum_on_host(queue, entries, x->count, err);
    }
    backend->release(queue, entries);
    backend->release(queue, t.staged);
    backend->release(queue, t.pinned);
    return count;
}

static size_t convert_rows(cd_queue *queue, const cd_columns *x, const cd_dense_rows *dense, int64_t before,
                           cd_error *err)
{
    const cd_strided_totals totals = cd_strided_convert(
        dense->strided, queue, 0, dense->rows, x->dense + before, (cd_strides){1, cd_dense_stride(x->rows)});
    /* Reading the bad row again names its column and its fault. */
    float *row = totals.first_bad < dense->rows ? cd_allocate(dense->columns, sizeof *row, err) : NULL;
    if (row && cd_dense_read(dense, totals.first_bad, totals.first_bad + 1, row, err) == CD_OK)
        cd_fail(err, "%s changed while it was being read", dense->name);
    free(row);
    return totals.entries;
}

static size_t place_rows(cd_queue *queue, const cd_columns *x, const cd_dense_rows *dense, int64_t before,
                         cd_error *err)
{
    if (!dense || cd_queue_finish(queue, err) != CD_OK || err->status != CD_OK)
        return 0;
    const bool has_all = x->first_row == 0 && x->rows >= before + (int64_t)dense->rows;
    const bool is_there = has_all && dense->strided && cd_strided_lies_on(dense->strided, queue);
    return (is_there ? convert_rows : upload_rows)(queue, x, dense, before, err);
}

static void fill_matrix(cd_dataset *data, int shard, const cd_dense_rows *training,
                        const cd_dense_rows *held_out, cd_error *err)
{
    cd_queue *queue = data->devices->queues[shard];
    cd_columns *x = &data->shards[shard];
    x->count = (int64_t)training->columns;
    uint64_t *keys = cd_allocate((size_t)x->count, sizeof *keys, err);
    for (int64_t j = 0; keys && j < x->count; j++)
        keys[j] = (uint64_t)j;
    x->keys = keys ? cd_device_copy_of(queue, keys, (size_t)x->count * sizeof *keys) : NULL;
    free(keys);
    x->dense = queue->backend->allocate(queue, (size_t)(x->count * cd_dense_stride(x->rows)) * sizeof(float),
                                        CD_ON_DEVICE);
    const size_t of_training = place_rows(queue, x, training, 0, err);
    const size_t of_held_out = place_rows(queue, x, held_out, (int64_t)training->rows, err);
    x->entries = (int64_t)(of_training + of_held_out);
    data->entries += (size_t)x->entries;
    data->held_out_entries += of_held_out;
    data->fullest_shard_entries = CD_MAX(data->fullest_shard_entries, (size_t)x->entries);
}

/* `count` numbers and then `more`, where a part that is NULL is all 1. NULL if both are. */
static double *join(const double *first, size_t count, const double *second, size_t more, cd_error *err)
{
    double *all = first || second ? cd_allocate(count + more, sizeof *all, err) : NULL;
    for (size_t i = 0; all && i < count + more; i++)
        all[i] = i < count ? first ? first[i] : 1 : second ? second[i - count] : 1;
    return all;
}

static void take_labels(cd_dataset *data, const cd_dense_rows *a, const cd_dense_rows *held_out,
                        cd_error *err)
{
    const cd_dense_rows *b = held_out ? held_out : &(cd_dense_rows){0};
    cd_dataset_copy_labels(data, &(cd_labelled_rows){.lists = a->lists}, err);
    data->labels = join(a->labels, a->rows, b->labels, b->rows, err);
    data->weights = join(a->weights, a->rows, b->weights, b->rows, err);
}

static bool can_be_one_matrix(const cd_dense_rows *training, const cd_dense_rows *held_out)
{
    const size_t rows = training->rows + (held_out ? held_out->rows : 0);
    const bool agrees = !held_out || (held_out->columns == training->columns && held_out->labels &&
                                      !cd_has_lists(training->lists) && !cd_has_lists(held_out->lists));
    return agrees && training->labels && rows * training->columns >= LEAST_CELLS && rows < INT32_MAX / 2 &&
           training->columns < CD_MAX_KEYS;
}

static bool has_room(const cd_devices *devices, size_t rows, size_t columns)
{
    const size_t shards = (size_t)devices->count;
    for (size_t shard = 0; shard < shards; shard++)
        if (rows * columns * sizeof(float) / shards > cd_shard_budget(devices, (int)shard) / 2)
            return false;
    return true;
}

cd_status cd_dataset_from_dense(cd_devices *devices, const cd_dense_rows *training,
                                const cd_dense_rows *held_out, cd_reservation reserved, cd_dataset **out,
                                cd_error *err)
{
    const size_t rows = training->rows + (held_out ? held_out->rows : 0), cells = rows * training->columns;
    if (!can_be_one_matrix(training, held_out) || devices->ranks || rows < (size_t)devices->count ||
        !has_room(devices, rows, training->columns))
        return err->status;
    cd_dataset *data = cd_allocate(1, sizeof *data, err);
    if (!data)
        return err->status;
    *data = (cd_dataset){
        .devices = devices, .reserved = reserved, .rows = rows, .held_out_rows = rows - training->rows};
    if (cd_dataset_split(data, (cd_data_shape){(double)training->columns, (int64_t)cells, true}, err) !=
            CD_OK ||
        (devices->count > 1 && !data->splits_rows))
        goto done;
    data->features = training->columns;
    data->term_bits = cd_bits_for(data->features);
    data->has_values = true;
    take_labels(data, training, held_out, err);
    for (int shard = 0; shard < devices->count && err->status == CD_OK; shard++)
        fill_matrix(data, shard, training, held_out, err);
    if (err->status == CD_OK && cd_devices_finish(devices, err) == CD_OK &&
        (cd_dataset_is_dense(data) || cd_dataset_make_sparse(data, err) == CD_OK)) {
        *out = data;
        return CD_OK;
    }
done:
    cd_dataset_free(data);
    return err->status;
}

static void make_entries(void *context, int shard)
{
    cd_dataset *data = context;
    cd_columns *x = &data->shards[shard];
    cd_queue *queue = data->devices->queues[shard];
    const int64_t runs = cd_divide_up(x->rows, CD_DENSE_RUN);
    const cd_lane_shape shape = {runs * x->count, 1, 0, NULL};
    int64_t *before = cd_device_zeros(queue, (size_t)shape.items, sizeof *before);
    cd_run_make_entries(queue, &(cd_make_entries_args){*x, runs, before}, shape, NULL);
    queue->backend->scan(queue, before, shape.items);
    cd_shard_allocate_entries(data, shard, true, (size_t)(x->count * x->rows) * sizeof *x->dense);
    x->start = cd_device_zeros(queue, (size_t)x->count + 1, sizeof *x->start);
    cd_run_make_entries(queue, &(cd_make_entries_args){*x, runs, before}, shape, NULL);
    queue->backend->release(queue, before);
    queue->backend->release(queue, x->dense);
    x->dense = NULL;
}

cd_status cd_dataset_make_sparse(cd_dataset *data, cd_error *err)
{
    if (!data->shards->dense)
        return CD_OK;
    cd_devices_each(data->devices, make_entries, data);
    data->entries = 0;
    return cd_dataset_complete(data, err);
}
