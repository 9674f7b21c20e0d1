/* Between a shard's columns and numbers that are named by key. cd_solver_export is the way back. */
#include "solver/single.h"
#include "solver/state.h"

#include "base/memory.h"
#include "device/key_table.h"

#include <stdlib.h>

double *cd_values_by_column(cd_queue *queue, const cd_columns *x, cd_keyed_values given, int width,
                            double otherwise)
{
    cd_key_listing keys = {.keys = cd_device_copy_of(queue, given.keys, given.count * sizeof *given.keys)};
    cd_key_index_reserve(queue, &keys.table, (int64_t)given.count);
    cd_run_claim_listed_keys(queue, &keys, (int64_t)given.count);
    cd_run_renumber_keys(queue, &keys, (int64_t)given.count);

    double *values = cd_device_copy_of(queue, given.values, given.count * (size_t)width * sizeof *values);
    double *pulled =
        queue->backend->allocate(queue, (size_t)(x->count * width) * sizeof *pulled, CD_ON_DEVICE);
    cd_run_pull_for_columns(
        queue, &(cd_pull_for_columns_args){*x, keys.table, values, width, otherwise, pulled}, x->count);
    queue->backend->release(queue, values);
    queue->backend->release(queue, keys.keys);
    cd_key_index_free(queue, &keys.table);
    return pulled;
}

/* Leaves each weight's curvature, the sum of h x^2 in the user's row weights, in `diagonal`. */
static void sum_curvatures(cd_solver *s, double *of_bias)
{
    const double unscale = 1 / s->shards->rows.weight_scale;
    for (int k = 0; k < s->outputs; k++) {
        cd_find_derivatives(s, k, CD_FOR_PASS);
        cd_gather_moments(s, CD_EVERY_COLUMN);
        CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, keep_squares, .output = k, .scale = unscale);
        cd_read_totals(s);
        of_bias[k] = unscale * cd_row_total(s, CD_INTO_PAIRS, CD_SUM_H);
    }
}

static size_t columns_of_rank(const cd_solver *s)
{
    size_t count = 0;
    CD_FOR_SHARDS (s, space)
        count += (size_t)space->columns.x.count;
    return count;
}

static bool has_columns_elsewhere(const cd_solver *s)
{
    return s->devices->ranks && !s->data->splits_rows && !cd_solver_failed(s);
}

/* Fills in the other ranks' columns of an array that may be NULL. */
static void allgather(const cd_solver *s, void *array, size_t column_bytes)
{
    if (array && has_columns_elsewhere(s))
        s->devices->ranks->allgather(array, column_bytes, columns_of_rank(s));
}

/* Fetches [outputs][columns] as [columns][outputs], by way of the shard's `magnitude`. */
static void fetch_by_key(const cd_workspace *space, const double *from, double *to)
{
    const cd_column_state *c = &space->columns;
    const int64_t count = c->x.count * c->outputs;
    cd_run_group_by_column(space->queue,
                           &(cd_group_by_column_args){from, c->magnitude, c->x.count, c->outputs}, count);
    cd_device_read(space->queue, to, c->magnitude, (size_t)count * sizeof *to);
}

/* These two come after a gather of the row weights. */
static void fetch_deviations(const cd_workspace *space, float *to)
{
    const cd_column_state *c = &space->columns;
    cd_run_list_deviations(space->queue, &(cd_list_deviations_args){*c, (void *)c->magnitude}, c->x.count);
    cd_device_read(space->queue, to, c->magnitude, (size_t)c->x.count * sizeof *to);
}

static void fetch_moments(const cd_workspace *space, double *to, cd_error *err)
{
    const size_t count = (size_t)space->columns.x.count;
    cd_moments *moments = cd_allocate(count, sizeof *moments, err);
    if (!moments)
        return;
    cd_device_read(space->queue, moments, space->columns.moments, count * sizeof *moments);
    for (size_t j = 0; j < count; j++) {
        to[2 * j] = moments[j].hx / space->rows.weight_scale;
        to[2 * j + 1] = moments[j].hxx / space->rows.weight_scale;
    }
    free(moments);
}

/* Leaves in each shard's `sort_keys` whether any training row has the column. */
static void mark_seen(cd_solver *s)
{
    int64_t *seen[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->devices->count; shard++)
        seen[shard] = (int64_t *)s->shards[shard].sort_keys;
    CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, mark_seen,
                   .training_rows = (int64_t)(s->data->rows - s->data->held_out_rows),
                   .seen = (int64_t *)space->sort_keys);
    if (s->data->splits_rows)
        cd_allreduce(s->devices, seen, s->data->features);
}

/* Shards that divide the rows each take every step, and the proof holds only if they took the same ones. */
static void check_weights_agree(cd_solver *s, cd_error *err)
{
    int64_t hashes[CD_MAX_SHARDS] = {0};
    bool differ = false;
    for (int shard = 0; shard < s->devices->count; shard++) {
        const cd_workspace *space = &s->shards[shard];
        cd_exact_sums sums;
        cd_run_hash_weights(space->queue, &(cd_hash_weights_args){space->columns.w},
                            cd_items_in(space, CD_EVERY_WEIGHT), space->column_totals);
        cd_device_read(space->queue, &sums, space->column_totals, sizeof sums);
        hashes[shard] = sums.sum[0].limb[0];
        differ |= hashes[shard] != hashes[0];
    }
    if (cd_devices_finish(s->devices, err) != CD_OK)
        return;
    const cd_ranks *ranks = s->devices->ranks;
    if ((ranks && cd_ranks_dissenter(ranks, (uint64_t)hashes[0]) != 0) || differ)
        cd_fail(err, CD_SHARDS_DIFFER);
}

/* Fills zeroed arrays with the columns of all shards, shard by shard. `seen` marks the training rows' keys.
 */
static void fetch_columns(cd_solver *s, cd_model *model, uint64_t *seen, cd_error *err)
{
    const size_t outputs = (size_t)s->outputs;
    const cd_ranks *ranks = s->devices->ranks;
    size_t first = has_columns_elsewhere(s) ? (size_t)ranks->sum_before((int64_t)columns_of_rank(s)) : 0;
    if (seen)
        mark_seen(s);
    CD_FOR_COLUMN_SETS (s, space) {
        const size_t count = (size_t)space->columns.x.count;
        cd_device_read(space->queue, model->keys + first, space->columns.x.keys, count * sizeof *model->keys);
        fetch_by_key(space, space->columns.w, model->weights + first * outputs);
        if (model->squares) {
            fetch_by_key(space, space->columns.diagonal, model->squares + first * outputs);
            cd_device_read(space->queue, model->scales + first, space->columns.largest,
                           count * sizeof *model->scales);
        }
        if (model->deviations)
            fetch_deviations(space, model->deviations + first);
        if (model->moments)
            fetch_moments(space, model->moments + 2 * first, err);
        if (seen)
            cd_device_read(space->queue, seen + first, space->sort_keys, count * sizeof *seen);
        first += count;
    }
    allgather(s, model->keys, sizeof *model->keys);
    allgather(s, model->weights, outputs * sizeof(double));
    allgather(s, model->squares, outputs * sizeof(double));
    allgather(s, model->deviations, sizeof(float));
    allgather(s, model->scales, sizeof(double));
    allgather(s, model->moments, 2 * sizeof(double));
    allgather(s, seen, sizeof *seen);
}

/* Replaces the array by the rows that `order` names, with room for one more. */
static void pick_rows(void *array, size_t row_bytes, const uint32_t *order, size_t count, cd_error *err)
{
    char *old;
    memcpy(&old, array, sizeof old);
    char *picked = old ? cd_allocate(count + 1, row_bytes, err) : NULL;
    if (!picked)
        return;
    for (size_t i = 0; i < count; i++)
        memcpy(picked + i * row_bytes, old + order[i] * row_bytes, row_bytes);
    memcpy(array, &picked, sizeof picked);
    free(old);
}

static int by_key(const void *a, const void *b, void *keys)
{
    const uint64_t *key = keys;
    return cd_compare_keys(key + *(const uint32_t *)a, key + *(const uint32_t *)b);
}

static void keep_seen_keys_in_order(cd_model *model, const uint64_t *seen, bool is_sorted, cd_error *err)
{
    uint32_t *order = cd_allocate(model->count, sizeof *order, err);
    if (!order)
        return;
    size_t kept = 0;
    for (size_t j = 0; j < model->count; j++)
        if (!seen || seen[j])
            order[kept++] = (uint32_t)j;
    if (!is_sorted)
        qsort_r(order, kept, sizeof *order, by_key, model->keys);
    pick_rows(&model->keys, sizeof *model->keys, order, kept, err);
    pick_rows(&model->weights, (size_t)model->outputs * sizeof(double), order, kept, err);
    pick_rows(&model->squares, (size_t)model->outputs * sizeof(double), order, kept, err);
    pick_rows(&model->deviations, sizeof(float), order, kept, err);
    pick_rows(&model->scales, sizeof(double), order, kept, err);
    pick_rows(&model->moments, 2 * sizeof(double), order, kept, err);
    model->count = kept;
    free(order);
}

/* Adding one number to all of softmax's biases changes nothing, so they are written with a mean of 0. */
static void export_bias(const cd_solver *s, double *bias)
{
    double mean = 0;
    for (int k = 0; k < s->outputs && s->outputs > 1; k++)
        mean += s->bias[k] / s->outputs;
    for (int k = 0; k < s->outputs; k++)
        bias[k] = s->bias[k] - mean;
}

/* A key's scale is its largest |x| times the root of the rows' mean length. */
static void finish_update_state(const cd_solver *s, cd_model *model)
{
    const size_t outputs = (size_t)s->outputs;
    memcpy(model->squares + model->count * outputs, s->per_output, outputs * sizeof(double));
    const double root = sqrt(fmax((double)s->data->entries / (double)s->data->rows, 1));
    for (size_t j = 0; j < model->count; j++)
        model->scales[j] *= root;
}

cd_status cd_single_export(cd_solver *s, bool with_update_state, bool with_deviations, cd_model *model,
                           cd_error *err)
{
    const size_t features = s->data->features, outputs = (size_t)s->outputs;
    const size_t most = s->devices->ranks ? INT32_MAX : UINT32_MAX;
    if (features > most)
        return cd_fail(err, "a model cannot have more than %zu keys", most);
    *model = (cd_model){.loss = s->loss,
                        .outputs = s->outputs,
                        .class_count = s->class_count,
                        .classes =
                            s->class_count ? cd_allocate((size_t)s->class_count, sizeof(double), err) : NULL,
                        .alpha = s->alpha,
                        .lambda = s->lambda,
                        .fits_bias = s->fits_bias,
                        .needs_offsets = s->shards->rows.offset != NULL,
                        .total_weight = s->total_weight,
                        .positive = s->shards->columns.penalties.positive};
    if (with_update_state) {
        model->squares = cd_allocate(features + 1, outputs * sizeof(double), err);
        model->scales = cd_allocate(features, sizeof(double), err);
        model->moments =
            s->shards->columns.penalties.deviation ? cd_allocate(features, 2 * sizeof(double), err) : NULL;
    }
    model->deviations = with_deviations ? cd_allocate(features, sizeof(float), err) : NULL;
    uint64_t *seen = s->data->held_out_rows ? cd_allocate(features, sizeof *seen, err) : NULL;
    if (cd_model_allocate(model, features, err) == CD_OK) {
        for (int k = 0; k < s->class_count; k++)
            model->classes[k] = s->classes[k];
        export_bias(s, model->bias);
        if (with_update_state)
            sum_curvatures(s, s->per_output);
        if (model->moments || model->deviations) {
            cd_find_derivatives(s, 0, CD_FOR_VARIANCES);
            cd_gather_moments(s, CD_EVERY_COLUMN);
        }
        fetch_columns(s, model, seen, err);
        if (s->data->splits_rows)
            check_weights_agree(s, err);
        const bool is_sorted = s->devices->total == 1 || s->data->splits_rows;
        if (seen || !is_sorted)
            keep_seen_keys_in_order(model, seen, is_sorted, err);
        if (with_update_state && err->status == CD_OK)
            finish_update_state(s, model);
    }
    free(seen);
    return cd_devices_finish(s->devices, err);
}
