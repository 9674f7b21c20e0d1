/* Which problems the joint solver takes, how many at once, and setting them up on the device. */
#include "device/upload.h"
#include "model/labels.h"
#include "model/smoothing.h"
#include "solver/joint/state.h"

#include <stdlib.h>

/* For the backend's own scratch, and the rounding of each array to whole pages. */
static const size_t SPARE_BYTES = 128 << 20;

static int outputs_of(const cd_dataset *data, const cd_problem *problem)
{
    return cd_scheme_outputs(problem->scheme, problem->loss.kind, problem->class_count, data->lists.width);
}

bool cd_joint_suits(const cd_dataset *data, const cd_problem *problem, const cd_fit_options *options,
                    int copies)
{
    const cd_columns *x = &data->shards[0];
    const int outputs = outputs_of(data, problem);
    const bool is_usual = (options->alpha > 0 || options->lambda > 0) && !options->classic &&
                          options->selector == cd_selectors && options->top_k == 0 && options->eta == 1 &&
                          problem->lows.count == 0 && !cd_can_be_smoothed(problem->loss) &&
                          !(problem->standardize && copies > 1);
    const bool is_in_one_piece = data->devices->total == 1 && data->devices->split != CD_SPLIT_COLUMNS &&
                                 !x->streamed && x->count > 0 &&
                                 (x->dense || x->entries + x->count <= UINT32_MAX);
    const bool gains = outputs * copies > 1 || (x->dense && data->devices->backend->is_host);
    return is_usual && is_in_one_piece && gains &&
           (double)(data->entries + data->rows) * outputs > CD_CHEAP_SWEEP;
}

static int stride_for(int lanes)
{
    return (int)cd_round_up((size_t)lanes, CD_LANES_AT_ONCE);
}

static int64_t tile_rows_for(const cd_columns *x, int stride, bool is_host)
{
    const int64_t rows = (is_host ? CD_HOST_TILE : CD_DEVICE_TILE) / CD_MAX(x->count, stride);
    return cd_dense_stride(CD_MIN(CD_MAX(rows, 256), x->rows));
}

/* Beside the matrix. The weights of all groups stay on the device. */
static size_t bytes_for(const cd_columns *x, bool is_dense, int lanes, int all_lanes)
{
    const size_t stride = (size_t)stride_for(lanes), rows = (size_t)x->rows, columns = (size_t)x->count;
    const size_t tile_rows = is_dense ? (size_t)tile_rows_for(x, (int)stride, false) : rows;
    const size_t of_lane = 4 * rows + CD_MAX(4 * rows, 8 * tile_rows) + (is_dense ? 28 : 20) * columns +
                           (is_dense ? 0 : 8 * (size_t)x->segments) +
                           4 * columns * (size_t)cd_divide_up(all_lanes, lanes);
    return stride * of_lane + (is_dense ? 8 * tile_rows * columns + cd_joint_head_bytes(x) : 0) + 64 * rows +
           SPARE_BYTES;
}

/* As many problems as fit, in groups of equal size; 0 if not one does. */
static int problems_of_group(const cd_joint *j, bool is_dense)
{
    const cd_memory_use use = j->queue->backend->memory_use(j->queue);
    const size_t room = use.limit - use.used, matrix = cd_joint_matrix_bytes(&j->x, is_dense);
    const int width = j->rows.width;
    int count = CD_MIN(j->problem_count, CD_MAX(CD_MOST_LANES / width, 1));
    if (j->queue->backend->is_host) {
        const double lanes =
            fmin(is_dense ? INFINITY : CD_HOST_LANES, CD_HOST_ROW_BYTES / 12 / (double)j->x.rows);
        count = (int)fmin(count, fmax(fmax(lanes, CD_LANES_AT_ONCE) / width, 1));
    }
    while (count > 0 && matrix + bytes_for(&j->x, is_dense, count * width, j->problem_count * width) > room)
        count -= CD_MAX(count / 8, 1);
    return count > 0 ? (int)cd_divide_up(j->problem_count, cd_divide_up(j->problem_count, count)) : 0;
}

static void *upload(cd_joint *j, const void *numbers, int64_t count, size_t size)
{
    if (!numbers)
        return NULL;
    void *memory = j->queue->backend->allocate(j->queue, (size_t)count * size, CD_ON_DEVICE);
    cd_upload(j->queue, memory, numbers, (size_t)count * size);
    return cd_pool_adopt(&j->on_device, memory, &j->queue->error);
}

static void upload_rows(cd_joint *j, const cd_problem *problem, const cd_copies *copies)
{
    const cd_dataset *data = j->data;
    const cd_label_lists lists = data->lists;
    const int64_t count = j->x.rows, listed = lists.start ? lists.start[count] : count * lists.width;
    cd_joint_rows *rows = &j->rows;
    rows->count = count;
    rows->loss = problem->loss;
    rows->scheme = problem->scheme;
    rows->class_count = problem->class_count;
    rows->classes = upload(j, j->problem.classes, problem->class_count, sizeof(double));
    rows->labels = upload(j, data->labels, count, sizeof(double));
    rows->lists = (cd_label_lists){lists.width, upload(j, lists.start, count + 1, sizeof(int64_t)),
                                   upload(j, lists.labels, listed, sizeof(double))};
    rows->weight = upload(j, copies->weights, count, sizeof(double));
    rows->offset = upload(j, problem->offsets, count, sizeof(double));
    rows->fold = upload(j, copies->fold_of_row, count, sizeof(uint16_t));
    j->total_weight = cd_total_weight(&(cd_labelled_rows){.count = data->rows, .weights = copies->weights});
    rows->weight_scale = (double)count / j->total_weight;
    j->validation_weight = upload(j, copies->validation_weights, count, sizeof(double));
    if (rows->fold || j->validation_weight)
        j->held_out_losses = cd_joint_zeros(j, 2 * count, sizeof(double));
    if (problem->scheme == CD_ONE_LABEL)
        cd_run_make_targets(j->queue, &(cd_make_targets_args){*rows}, (cd_lane_shape){count, 1, 0, NULL},
                            NULL);
}

/* One allocation of pinned memory, since each takes long. */
static void allocate_lanes(cd_joint *j)
{
    enum { ARRAYS = sizeof(cd_lane_numbers) / sizeof(double *) };
    const int stride = j->rows.stride;
    const size_t numbers = (size_t)ARRAYS * (size_t)stride * sizeof(double);
    char *pinned = cd_joint_pinned(j, 1, numbers + (size_t)(4 * stride + j->copies) * sizeof(cd_lane_sums));
    double *on_device = cd_joint_zeros(j, 1, numbers), *of_host[ARRAYS], *of_device[ARRAYS];
    j->tile_totals =
        cd_pool_allocate(&j->on_host, 2 * (size_t)stride, sizeof(cd_lane_sums), &j->queue->error);
    j->last_theta_sums = cd_pool_allocate(&j->on_host, (size_t)stride, sizeof(double), &j->queue->error);
    if (cd_joint_failed(j))
        return;
    for (ptrdiff_t i = 0; i < ARRAYS; i++) {
        of_host[i] = (double *)pinned + i * stride;
        of_device[i] = on_device + i * stride;
    }
    memcpy(&j->lane, of_host, sizeof j->lane);
    memcpy(&j->rows.lane, of_device, sizeof j->lane);
    j->totals = (cd_lane_sums *)(pinned + numbers);
    j->more_totals = j->totals + stride;
    j->change_totals = j->more_totals + stride;
    j->loss_totals = j->change_totals + stride;
    j->fold_totals = j->loss_totals + stride;
    j->more_tile_totals = j->tile_totals + stride;
}

/* Returns whether every weight has a penalty. */
static bool find_facts(cd_joint *j, const cd_problem *problem, const double *weights)
{
    const cd_columns *x = &j->x;
    size_t weighted_rows = weights ? 0 : j->data->rows;
    for (size_t row = 0; weights && row < j->data->rows; row++)
        weighted_rows += weights[row] > 0;
    double *factor = problem->factors.count ? cd_values_by_column(j->queue, x, problem->factors, 1, 1) : NULL;
    j->columns.facts = cd_joint_zeros(j, x->count, sizeof *j->columns.facts);
    const cd_find_facts_args args = {*x,
                                     j->rows,
                                     (double)x->rows,
                                     (double)weighted_rows,
                                     (int64_t)(j->data->rows - j->data->held_out_rows),
                                     problem->fits_bias,
                                     problem->standardize,
                                     factor,
                                     j->columns.facts};
    cd_run_find_facts(j->queue, &args, (cd_lane_shape){x->count, 1, x->rows, NULL}, j->totals);
    j->queue->backend->release(j->queue, factor);
    cd_await_totals(j);
    j->mean_variance = j->totals->sum[CD_VARIANCES] / (double)x->count;
    return j->totals->sum[CD_UNPENALISED_COLUMNS] == 0;
}

static void allocate_arrays(cd_joint *j, bool is_dense)
{
    const int64_t stride = j->rows.stride, rows = j->x.rows, weights = j->x.count * stride;
    j->tile_rows = is_dense ? tile_rows_for(&j->x, (int)stride, j->queue->backend->is_host) : rows;
    j->tile = is_dense ? cd_joint_zeros(j, j->tile_rows * j->x.count, sizeof(double)) : NULL;
    j->rows.margin = cd_joint_zeros(j, rows * stride, sizeof(float));
    j->rows.change = cd_joint_zeros(j, CD_MAX(rows, 2 * j->tile_rows) * stride, sizeof(float));
    j->weights = cd_joint_zeros(j, cd_group_count(j) * weights, sizeof(float));
    j->packed = is_dense ? cd_joint_zeros(j, weights, sizeof(float)) : NULL;
    j->solved = is_dense ? cd_joint_zeros(j, weights, sizeof(float)) : NULL;
    j->columns = (cd_joint_columns){
        .stride = (int)stride,
        .width = j->rows.width,
        .low = j->problem.positive ? 0 : -INFINITY,
        .least_curvature = cd_losses[j->rows.loss.kind].labels == CD_ANY_LABEL ? 0 : CD_LEAST_LANE_CURVATURE,
        .facts = j->columns.facts,
        .gradient = cd_joint_zeros(j, weights, sizeof(float)),
        .direction = cd_joint_zeros(j, weights, sizeof(float)),
        .diagonal = cd_joint_zeros(j, weights, sizeof(float)),
        .product = cd_joint_zeros(j, weights + (is_dense ? 0 : j->x.segments * stride), sizeof(double)),
        .packed = j->packed,
        .solved = j->solved,
        .lane = j->rows.lane};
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
                              .positive = problem->positive};
    if (problem->class_count > 0)
        j->problem.classes = cd_pool_adopt(
            &j->on_host, cd_copy_of(problem->classes, (size_t)problem->class_count, sizeof(double), err),
            err);
    j->outputs = outputs_of(j->data, problem);
    j->folds = copies->folds;
    j->copies = j->folds > 0 ? j->folds + copies->with_all_rows : 1;
    j->rows.width = problem->scheme == CD_ONE_LABEL ? j->outputs : 1;
    j->of_copy = j->outputs / j->rows.width;
    j->problem_count = j->copies * j->of_copy;
    j->problems = cd_pool_allocate(&j->on_host, (size_t)j->problem_count, sizeof *j->problems, err);
    j->biases = cd_pool_allocate(&j->on_host, (size_t)j->copies * (size_t)j->outputs, sizeof(double), err);
    j->earlier_biases =
        cd_pool_allocate(&j->on_host, (size_t)j->copies * (size_t)j->outputs, sizeof(double), err);
    j->class_weights =
        cd_pool_allocate(&j->on_host, (size_t)j->copies * (size_t)j->outputs, sizeof(double), err);
}

/* Returns whether it can take the problem. */
static bool set_up(cd_joint *j, const cd_problem *problem, const cd_copies *copies)
{
    const bool is_dense = cd_is_dense(&j->x) && j->queue->backend->open_blas(&(cd_error){0}) == CD_OK;
    j->of_group = problems_of_group(j, is_dense);
    if (j->of_group == 0 || (j->x.dense && !is_dense))
        return false;
    j->rows.stride = stride_for(j->of_group * j->rows.width);
    allocate_lanes(j);
    upload_rows(j, problem, copies);
    if (cd_joint_failed(j) || !find_facts(j, problem, copies->weights))
        return false;
    cd_open_joint_matrix(j, is_dense);
    allocate_arrays(j, is_dense);
    if (!cd_joint_failed(j))
        cd_start_jointly(j);
    return true;
}

cd_joint *cd_joint_new(const cd_dataset *data, const cd_problem *problem, const cd_copies *copies,
                       cd_error *err)
{
    cd_joint *j = cd_allocate(1, sizeof *j, err);
    if (!j)
        return NULL;
    cd_queue *queue = data->devices->queues[0];
    *j = (cd_joint){.data = data,
                    .queue = queue,
                    .on_device = {.release = release_on_device, .owner = queue},
                    .x = data->shards[0],
                    .precision = CD_FLOATS,
                    .group = -1,
                    .is_at_start = true};
    count_problems(j, problem, copies, err);
    const bool takes_it = err->status == CD_OK && set_up(j, problem, copies);
    if (cd_queue_finish(queue, err) == CD_OK && takes_it)
        return j;
    cd_joint_free(j);
    return NULL;
}

void cd_joint_free(cd_joint *j)
{
    if (!j)
        return;
    cd_buffer_free(j->queue, &j->working_values);
    cd_pool_free(&j->on_device);
    cd_pool_free(&j->on_host);
    free(j);
}
