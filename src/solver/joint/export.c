/* From the joint solver's lanes to a model. The first shard has all that it needs. */
#include "solver/joint/state.h"

#include <stdlib.h>

enum { FETCHED_NUMBERS = 1 << 20 };

/* Fills the group's outputs of `to`, [kept columns][outputs], with `scale` times [columns][stride] floats.
 * `kept_before` counts the kept columns before each. One part is widened while the next one comes. */
static void fetch_lanes(cd_joint *j, const float *from, const size_t *kept_before, double scale, double *to,
                        float *room)
{
    const int64_t stride = j->stride, part = CD_MAX(FETCHED_NUMBERS / stride, 1);
    const cd_backend *backend = j->devices->backend;
    to += (j->now - j->problems) * j->width;
    for (int64_t first = -part; first < j->columns && !cd_joint_failed(j); first += part) {
        const int64_t next = first + part, end = CD_MIN(next, j->columns);
        backend->wait(j->shards->queue);
        if (room && next < j->columns)
            backend->copy(j->shards->queue, room + next / part % 2 * part * stride, from + next * stride,
                          (size_t)(CD_MIN(part, j->columns - next) * stride) * sizeof *from);
        if (first < 0)
            continue;
        const float *numbers = room ? room + first / part % 2 * part * stride : from + first * stride;
#pragma omp parallel for if (j->columns > part)
        for (int64_t column = first; column < end; column++) {
            double *row = to + kept_before[column] * (size_t)j->outputs;
            for (int k = 0; k < j->lanes && kept_before[column + 1] > kept_before[column]; k++)
                row[k] = scale * numbers[(column - first) * stride + k] + 0.0;
        }
    }
}

static void fetch_weights(cd_joint *j, const size_t *kept_before, float *room, cd_model *model)
{
    /* A fit may be under way, so this must leave its group as it is. */
    cd_joint seen = *j;
    for (int group = 0; group < cd_group_count(j); group++) {
        seen.now = j->problems + group * j->of_group;
        seen.lanes = CD_MIN(j->of_group, j->problem_count - group * j->of_group) * j->width;
        fetch_lanes(&seen, j->shards->weights + group * j->columns * j->stride, kept_before, 1,
                    model->weights, room);
    }
    /* Adding one number to all of softmax's biases changes nothing, so they are written with a mean of 0. */
    double mean = 0;
    for (int k = 0; k < j->outputs && j->width > 1; k++)
        mean += j->biases[k] / j->outputs;
    for (int k = 0; k < j->outputs; k++)
        model->bias[k] = j->biases[k] - mean;
}

/* Each weight's curvature, the sum of h x^2 in the user's row weights, with the biases' last. */
static void fetch_squares(cd_joint *j, const size_t *kept_before, float *room, cd_model *model)
{
    const double scale = 1 / j->shards->rows.weight_scale;
    for (int group = 0; group < cd_group_count(j); group++) {
        if (cd_enter_group(j, group))
            cd_find_exact_loss(j);
        cd_find_joint_curvature(j, false);
        cd_multiply_slopes(j, j->all, true);
        fetch_lanes(j, j->shards->columns.product, kept_before, scale, model->squares, room);
        for (int lane = 0; lane < j->lanes; lane++)
            model->squares[model->count * (size_t)j->outputs + (size_t)j->lane.output[lane]] =
                scale * j->lane.curvature_sum[lane];
    }
}

/* A key's scale is its largest |x| times the root of the rows' mean length. */
static void keep_keys(const cd_joint *j, const uint64_t *keys, const cd_column_facts *facts, cd_model *model)
{
    const double root = sqrt(fmax((double)j->data->entries / (double)j->data->rows, 1));
    for (size_t column = 0, kept = 0; column < (size_t)j->columns; column++) {
        if (facts[column].is_unseen)
            continue;
        model->keys[kept] = keys[column];
        const cd_column_facts *of = &facts[column];
        model->deviations[kept] = (float)sqrt(
            fmax(j->problem.fits_bias ? of->variance : of->square - of->true_mean * of->true_mean, 0));
        if (model->scales)
            model->scales[kept] = facts[column].largest * root;
        if (model->moments) {
            model->moments[2 * kept] = facts[column].true_mean * j->total_weight;
            model->moments[2 * kept + 1] = facts[column].square * j->total_weight;
        }
        kept++;
    }
}

static cd_status allocate_model(const cd_joint *j, size_t count, bool with_update_state, cd_model *model,
                                cd_error *err)
{
    const cd_problem *problem = &j->problem;
    *model =
        (cd_model){.loss = problem->loss,
                   .scheme = problem->scheme,
                   .outputs = j->outputs,
                   .class_count = problem->class_count,
                   .classes = cd_copy_of(problem->classes, (size_t)problem->class_count, sizeof(double), err),
                   .alpha = j->alpha,
                   .lambda = j->lambda,
                   .fits_bias = problem->fits_bias,
                   .needs_offsets = j->shards->rows.offset != NULL,
                   .total_weight = j->total_weight,
                   .positive = problem->positive};
    model->deviations = cd_allocate(count, sizeof(float), err);
    if (with_update_state) {
        model->squares = cd_allocate(count + 1, (size_t)j->outputs * sizeof(double), err);
        model->scales = cd_allocate(count, sizeof(double), err);
        model->moments = problem->standardize ? cd_allocate(count, 2 * sizeof(double), err) : NULL;
    }
    return cd_model_allocate(model, count, err);
}

cd_status cd_joint_export(cd_joint *j, bool with_update_state, cd_model *model, cd_error *err)
{
    const size_t count = (size_t)j->columns;
    const cd_backend *backend = j->devices->backend;
    cd_pool pool = {0};
    uint64_t *keys = cd_pool_allocate(&pool, count, sizeof *keys, err);
    cd_column_facts *facts = cd_pool_allocate(&pool, count, sizeof *facts, err);
    size_t *kept_before = cd_pool_allocate(&pool, count + 1, sizeof *kept_before, err);
    const size_t room_bytes = 2 * (size_t)CD_MAX(FETCHED_NUMBERS, j->stride) * sizeof(float);
    float *room = backend->is_host ? NULL : backend->allocate(j->shards->queue, room_bytes, CD_PINNED);
    if (err->status == CD_OK && !cd_joint_failed(j)) {
        cd_device_read(j->shards->queue, keys, j->shards->x.keys, count * sizeof *keys);
        cd_device_read(j->shards->queue, facts, j->shards->columns.facts, count * sizeof *facts);
        for (size_t column = 0; column < count; column++)
            kept_before[column + 1] = kept_before[column] + !facts[column].is_unseen;
        if (allocate_model(j, kept_before[count], with_update_state, model, err) == CD_OK) {
            keep_keys(j, keys, facts, model);
            fetch_weights(j, kept_before, room, model);
            if (with_update_state)
                fetch_squares(j, kept_before, room, model);
        }
    }
    backend->release(j->shards->queue, room);
    cd_pool_free(&pool);
    cd_devices_finish(j->devices, err);
    return err->status;
}
