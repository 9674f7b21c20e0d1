/* Which problems the joint solver takes, and setting them up on the shards. */
#include "dataset/own_rows.h"
#include "device/upload.h"
#include "model/labels.h"
#include "model/smoothing.h"
#include "solver/joint/state.h"

#include <stdlib.h>

static int outputs_of(const cd_dataset *data, const cd_problem *problem)
{
    return cd_scheme_outputs(problem->scheme, problem->loss.kind, problem->class_count, data->lists.width);
}

bool cd_joint_takes(const cd_problem *problem, const cd_fit_options *options)
{
    return (options->alpha > 0 || options->lambda > 0) && !options->classic &&
           options->selector == cd_selectors && options->top_k == 0 && options->eta == 1 &&
           problem->lows.count == 0 && !cd_can_be_smoothed(problem->loss);
}

bool cd_joint_suits(const cd_dataset *data, const cd_problem *problem, const cd_fit_options *options,
                    int copies)
{
    const cd_devices *devices = data->devices;
    const int outputs = outputs_of(data, problem);
    const bool is_usual = cd_joint_takes(problem, options) && !(problem->standardize && copies > 1);
    const bool has_whole_rows = devices->total == 1 ? devices->split != CD_SPLIT_COLUMNS : data->splits_rows;
    const bool is_host = devices->backend->is_host;
    const bool has_cheap_head =
        is_host && data->features <= data->rows && data->entries <= CD_SHORT_ROW * data->rows;
    const bool gains = outputs > 1 || (copies > 1 && !has_cheap_head) || (data->shards->dense && is_host);
    return is_usual && has_whole_rows && !data->streams && data->features > 0 && gains &&
           cd_joint_repays(data->entries, data->rows, outputs);
}

static void *upload(cd_joint_shard *s, const void *numbers, int64_t first, int64_t count, size_t size)
{
    if (!numbers)
        return NULL;
    void *memory = s->queue->backend->allocate(s->queue, (size_t)count * size, CD_ON_DEVICE);
    cd_upload(s->queue, memory, (const char *)numbers + (size_t)first * size, (size_t)count * size);
    return cd_pool_adopt(&s->on_device, memory, &s->queue->error);
}

static cd_label_lists upload_lists(cd_joint_shard *s, cd_label_lists lists, int64_t first)
{
    const int64_t count = s->x.rows, before = (int64_t)cd_listed_count(lists, (size_t)first),
                  listed = (int64_t)cd_listed_count(lists, (size_t)(first + count)) - before;
    int64_t *start = lists.start
                         ? cd_copy_of(lists.start + first, (size_t)count + 1, sizeof *start, &s->queue->error)
                         : NULL;
    for (int64_t row = 0; start && row <= count; row++)
        start[row] -= before;
    const cd_label_lists own = {lists.width, upload(s, start, 0, count + 1, sizeof *start),
                                upload(s, lists.labels, before, listed, sizeof(double))};
    free(start);
    return own;
}

static void upload_rows(const cd_joint *j, cd_joint_shard *s, const cd_problem *problem,
                        const cd_copies *copies)
{
    const cd_dataset *data = j->data;
    const int64_t first = s->x.first_row - data->own.first, count = s->x.rows;
    cd_joint_rows *rows = &s->rows;
    rows->count = count;
    rows->stride = j->stride;
    rows->width = j->width;
    rows->loss = problem->loss;
    rows->scheme = problem->scheme;
    rows->class_count = problem->class_count;
    rows->classes = upload(s, j->problem.classes, 0, problem->class_count, sizeof(double));
    rows->labels = upload(s, data->labels, first, count, sizeof(double));
    rows->lists = upload_lists(s, data->lists, first);
    rows->weight = upload(s, copies->weights, first, count, sizeof(double));
    rows->offset = upload(s, problem->offsets, first, count, sizeof(double));
    rows->fold = upload(s, copies->fold_of_row, first, count, sizeof(uint16_t));
    rows->weight_scale = (double)data->rows / j->total_weight;
    s->validation_weight = upload(s, copies->validation_weights, first, count, sizeof(double));
    if (rows->fold || s->validation_weight)
        s->held_out_losses = cd_joint_zeros(s, 2 * count, sizeof(double));
    if (problem->scheme == CD_ONE_LABEL)
        cd_run_make_targets(s->queue, &(cd_make_targets_args){*rows}, (cd_lane_shape){count, 1, 0, NULL},
                            NULL);
}

enum { LANE_ARRAYS = sizeof(cd_lane_numbers) / sizeof(double *) };

static cd_lane_numbers lanes_at(double *numbers, int stride)
{
    double *arrays[LANE_ARRAYS];
    for (ptrdiff_t i = 0; i < LANE_ARRAYS; i++)
        arrays[i] = numbers + i * stride;
    cd_lane_numbers lane;
    memcpy(&lane, (void *)arrays, sizeof lane);
    return lane;
}

/* One allocation of pinned memory for each shard, since each takes long. */
static void allocate_lanes(cd_joint *j)
{
    const int stride = j->stride;
    const size_t numbers = (size_t)LANE_ARRAYS * (size_t)stride * sizeof(double),
                 totals = cd_totals_count(j) * sizeof(cd_lane_sums);
    cd_error *err = &j->shards->queue->error;
    j->tile_totals = cd_pool_allocate(&j->on_host, 2 * (size_t)stride, sizeof(cd_lane_sums), err);
    j->last_theta_sums = cd_pool_allocate(&j->on_host, (size_t)stride, sizeof(double), err);
    CD_FOR_JOINT_SHARDS (j, s) {
        s->lane = cd_joint_pinned(s, 1, numbers + totals);
        s->own_totals = j->data->splits_rows ? cd_joint_zeros(s, 1, totals) : NULL;
        double *on_device = cd_joint_zeros(s, 1, numbers);
        if (cd_joint_failed(j))
            return;
        s->rows.lane = lanes_at(on_device, stride);
        s->totals = (cd_lane_sums *)((char *)s->lane + numbers);
    }
    j->lane = lanes_at(j->shards->lane, stride);
    j->totals = j->shards->totals;
    j->more_totals = j->totals + stride;
    j->change_totals = j->more_totals + stride;
    j->loss_totals = j->change_totals + stride;
    j->fold_totals = j->loss_totals + stride;
    j->more_tile_totals = j->tile_totals + stride;
}

static void allocate_arrays(const cd_joint *j, cd_joint_shard *s)
{
    const bool is_dense = j->all.is_dense;
    const int64_t stride = j->stride, rows = s->x.rows, weights = j->columns * stride;
    s->tile = is_dense ? cd_joint_zeros(s, j->tile_rows * j->columns, sizeof(double)) : NULL;
    s->rows.margin = cd_joint_zeros(s, rows * stride, sizeof(float));
    s->rows.change = cd_joint_zeros(s, CD_MAX(rows, 2 * j->tile_rows) * stride, sizeof(float));
    s->weights = cd_joint_zeros(s, cd_group_count(j) * weights, sizeof(float));
    s->columns = (cd_joint_columns){
        .stride = (int)stride,
        .width = j->width,
        .low = j->problem.positive ? 0 : -INFINITY,
        .least_curvature =
            cd_losses[j->problem.loss.kind].labels == CD_ANY_LABEL ? 0 : CD_LEAST_LANE_CURVATURE,
        .facts = s->columns.facts,
        .gradient = cd_joint_zeros(s, weights, sizeof(float)),
        .direction = cd_joint_zeros(s, weights, sizeof(float)),
        .diagonal = cd_joint_zeros(s, weights, sizeof(float)),
        .product = cd_joint_zeros(s, weights + (is_dense ? 0 : s->x.segments * stride), sizeof(double)),
        .packed = is_dense ? cd_joint_zeros(s, weights, sizeof(float)) : NULL,
        .solved = is_dense ? cd_joint_zeros(s, weights, sizeof(float)) : NULL,
        .lane = s->rows.lane};
}

static void release_on_device(void *queue, void *memory)
{
    ((cd_queue *)queue)->backend->release(queue, memory);
}

static void count_problems(cd_joint *j, const cd_problem *problem, const cd_copies *copies, cd_error *err)
{
    j->problem = (cd_problem){.loss = problem->loss,
                              .scheme = problem->scheme,
                              .class_count = problem->class_count,
                              .fits_bias = problem->fits_bias,
                              .standardize = problem->standardize,
                              .positive = problem->positive,
                              .search_deadline = problem->search_deadline};
    if (problem->class_count > 0)
        j->problem.classes = cd_pool_adopt(
            &j->on_host, cd_copy_of(problem->classes, (size_t)problem->class_count, sizeof(double), err),
            err);
    j->outputs = outputs_of(j->data, problem);
    j->folds = copies->folds;
    j->copies = j->folds > 0 ? j->folds + copies->with_all_rows : 1;
    j->width = problem->scheme == CD_ONE_LABEL ? j->outputs : 1;
    j->of_copy = j->outputs / j->width;
    j->problem_count = j->copies * j->of_copy;
    j->problems = cd_pool_allocate(&j->on_host, (size_t)j->problem_count, sizeof *j->problems, err);
    j->biases = cd_pool_allocate(&j->on_host, (size_t)j->copies * (size_t)j->outputs, sizeof(double), err);
    j->earlier_biases =
        cd_pool_allocate(&j->on_host, (size_t)j->copies * (size_t)j->outputs, sizeof(double), err);
    j->class_weights =
        cd_pool_allocate(&j->on_host, (size_t)j->copies * (size_t)j->outputs, sizeof(double), err);
}

/* Returns whether it can take the problem, which is the same on all ranks. */
static bool set_up(cd_joint *j, const cd_problem *problem, const cd_copies *copies)
{
    const cd_dataset *data = j->data;
    /* A GPU can do without cuBLAS. On the host only memory can be lacking, and that must not change the
     * model. */
    cd_error ignored = {0}, *failure = j->devices->backend->is_host ? &j->shards->queue->error : &ignored;
    const bool is_dense = cd_dataset_is_dense(data) &&
                          !cd_any_rank(j->devices, j->devices->backend->open_blas(failure) != CD_OK);
    if (!is_dense && (data->shards->dense || data->fullest_shard_entries + data->features > UINT32_MAX))
        return false;
    cd_choose_groups(j, is_dense);
    if (j->of_group == 0)
        return false;
    j->stride = cd_stride_for(j->of_group * j->width);
    j->total_weight = cd_weight_over_rows(
        data, &(cd_labelled_rows){.count = cd_own_count(data), .weights = copies->weights});
    allocate_lanes(j);
    CD_FOR_JOINT_SHARDS (j, s)
        upload_rows(j, s, problem, copies);
    if (cd_joint_failed(j) || !cd_find_joint_facts(j, problem, copies->weights))
        return false;
    cd_open_joint_matrix(j, is_dense);
    j->tile_rows = cd_tile_rows_for(j);
    CD_FOR_JOINT_SHARDS (j, s)
        allocate_arrays(j, s);
    return !cd_joint_failed(j) && cd_start_jointly(j);
}

cd_joint *cd_joint_new(const cd_dataset *data, const cd_problem *problem, const cd_copies *copies,
                       cd_error *err)
{
    cd_joint *j = cd_allocate(1, sizeof *j, err);
    if (!j)
        return NULL;
    cd_devices *devices = data->devices;
    *j = (cd_joint){.data = data,
                    .devices = devices,
                    .shards = cd_allocate((size_t)devices->count, sizeof *j->shards, err),
                    .columns = (int64_t)data->features,
                    .most_rows = cd_divide_up((int64_t)data->rows, devices->total),
                    .precision = CD_FLOATS,
                    .group = -1,
                    .is_at_start = true};
    for (int shard = 0; j->shards && shard < devices->count; shard++)
        j->shards[shard] =
            (cd_joint_shard){.queue = devices->queues[shard],
                             .on_device = {.release = release_on_device, .owner = devices->queues[shard]},
                             .x = data->shards[shard]};
    count_problems(j, problem, copies, err);
    const bool takes_it = j->shards && err->status == CD_OK && set_up(j, problem, copies);
    if (cd_devices_finish(devices, err) == CD_OK && takes_it)
        return j;
    cd_joint_free(j);
    return NULL;
}

void cd_joint_free(cd_joint *j)
{
    if (!j)
        return;
    for (int shard = 0; j->shards && shard < j->devices->count; shard++) {
        cd_buffer_free(j->shards[shard].queue, &j->shards[shard].working_values);
        cd_pool_free(&j->shards[shard].on_device);
    }
    cd_pool_free(&j->on_host);
    free(j->shards);
    free(j);
}
