/* Setting up a problem on the shards, and changing its rows and weights between fits. */
#include "base/memory.h"
#include "dataset/own_rows.h"
#include "dataset/shard.h"
#include "device/upload.h"
#include "model/labels.h"
#include "solver/descent/pass.h"
#include "solver/kkt.h"
#include "solver/newton/newton.h"
#include "solver/single.h"
#include "solver/smoothing.h"

#include <stdlib.h>

/* Remembered steps only speed things up, so they take what memory is left, and none from streamed entries. */
static int affordable_past_steps(const cd_dataset *data, int outputs)
{
    int steps = CD_MOST_STEPS;
    for (int shard = 0; shard < data->devices->count; shard++)
        steps = (int)CD_MIN((size_t)steps, cd_shard_spare_bytes(data, shard, outputs) /
                                               CD_MAX(cd_past_step_bytes(&data->shards[shard], outputs), 1));
    int64_t ranks_with[CD_MOST_STEPS + 1] = {0};
    ranks_with[steps] = 1;
    cd_allreduce_on_host(data->devices, ranks_with, CD_LENGTH(ranks_with));
    for (steps = 0; ranks_with[steps] == 0;)
        steps++;
    return steps;
}

/* From an array of this process's rows. */
static void set_row_array(const cd_solver *s, cd_workspace *space, double **array, const double *numbers)
{
    const size_t bytes = (size_t)space->rows.count * sizeof *numbers;
    if (!numbers) {
        space->queue->backend->release(space->queue, *array);
        *array = NULL;
        return;
    }
    if (!*array)
        *array = space->queue->backend->allocate(space->queue, bytes, CD_ON_DEVICE);
    cd_upload(space->queue, *array, numbers + (space->columns.x.first_row - s->data->own.first), bytes);
}

static double *column_array(cd_workspace *space, cd_keyed_values given, double otherwise)
{
    return given.count == 0 ? NULL
                            : cd_values_by_column(space->queue, &space->columns.x, given, 1, otherwise);
}

static void set_up_shard(cd_solver *s, int shard, const cd_problem *problem)
{
    cd_workspace *space = &s->shards[shard];
    cd_queue *queue = s->devices->queues[shard];
    cd_workspace_open(space, queue, &s->data->shards[shard], s->outputs, s->most_past_steps);
    space->rows.term_bits = s->data->term_bits;
    space->rows.loss = problem->loss;
    space->columns.penalties.fits_bias = problem->fits_bias;
    space->columns.penalties.positive = problem->positive;
    set_row_array(s, space, &space->rows.offset, problem->offsets);
    if (cd_can_be_smoothed(problem->loss))
        space->rows.anchor = cd_device_zeros(queue, (size_t)space->rows.count, sizeof *space->rows.anchor);
    space->columns.penalties.factor = column_array(space, problem->factors, 1);
    space->columns.penalties.low = column_array(space, problem->lows, -INFINITY);
    space->columns.penalties.high = column_array(space, problem->highs, INFINITY);
    if (problem->standardize)
        space->columns.penalties.deviation = cd_device_zeros(queue, (size_t)space->columns.x.count,
                                                             sizeof *space->columns.penalties.deviation);
}

void cd_single_relabel(cd_solver *s, const double *labels)
{
    CD_FOR_SHARDS (s, space) {
        cd_queue *queue = space->queue;
        set_row_array(s, space, &space->rows.target, labels);
        if (s->class_count == 0)
            continue;
        double *classes = cd_device_copy_of(queue, s->classes, (size_t)s->class_count * sizeof *classes);
        cd_run_label_to_target(queue, &(cd_label_to_target_args){space->rows, classes, s->class_count},
                               space->rows.count);
        queue->backend->release(queue, classes);
    }
}

/* The host's copy of the totals is laid out like the device's, so that one copy fetches them. */
static void mirror_totals(cd_solver *s)
{
    const cd_workspace *space = &s->shards[0];
    const char *first = (const char *)space->rows.pass;
    char *memory =
        space->queue->backend->allocate(space->queue, (size_t)((const char *)space->bins - first), CD_PINNED);
    if (!memory)
        return;
    s->pass = (void *)memory;
    s->row_totals = (void *)(memory + ((const char *)space->row_totals - first));
    s->column_totals = (void *)(memory + ((const char *)space->column_totals - first));
}

static cd_status allocate_on_host(cd_solver *s, const cd_problem *problem, cd_error *err)
{
    const size_t outputs = (size_t)s->outputs;
    s->shards = cd_allocate((size_t)s->devices->count, sizeof *s->shards, err);
    s->classes = cd_allocate((size_t)s->class_count, sizeof *s->classes, err);
    s->per_output = cd_allocate((3 + CD_MOST_STEPS) * outputs, sizeof(double), err);
    s->biases = cd_allocate(outputs, sizeof *s->biases, err);
    if (err->status != CD_OK)
        return err->status;
    for (int k = 0; k < s->class_count; k++)
        s->classes[k] = problem->classes[k];
    s->bias = s->per_output + outputs;
    s->trial_bias = s->bias + outputs;
    for (size_t step = 0; step < CD_MOST_STEPS; step++)
        s->past_biases[step] = s->trial_bias + (1 + step) * outputs;
    return CD_OK;
}

cd_solver *cd_single_new(const cd_dataset *data, const cd_problem *problem, cd_error *err)
{
    cd_solver *s = cd_allocate(1, sizeof *s, err);
    if (!s)
        return NULL;
    s->data = data;
    s->devices = data->devices;
    s->deadline = INFINITY;
    s->loss = problem->loss;
    s->fits_bias = problem->fits_bias;
    s->class_count = problem->class_count;
    s->outputs = cd_output_count(problem->loss.kind, problem->class_count);
    s->most_past_steps = affordable_past_steps(data, s->outputs);
    if (allocate_on_host(s, problem, err) == CD_OK) {
        for (int shard = 0; shard < s->devices->count; shard++)
            set_up_shard(s, shard, problem);
        cd_single_relabel(s, data->labels);
        mirror_totals(s);
    }
    if (cd_devices_finish(s->devices, err) == CD_OK)
        return s;
    cd_single_free(s);
    return NULL;
}

static void find_largest_values(cd_solver *s)
{
    double *largest[CD_MAX_SHARDS];
    CD_FOR_SHARDS (s, space) {
        const cd_columns *x = &space->columns.x;
        const cd_find_largest_values_args args = {*x,
                                                  {space->rows.weight, space->validation_weight},
                                                  (void *)space->columns.largest,
                                                  s->data->has_values};
        s->devices->backend->fill(space->queue, space->columns.largest, 0, (size_t)x->count * sizeof(double));
        cd_run_find_largest_values(space->queue, &args, x->segments + x->count);
        largest[space - s->shards] = space->columns.largest;
    }
    if (s->data->splits_rows)
        cd_allreduce_largest(s->devices, largest, s->data->features);
}

/* Errors are relative to the objective, but no less than 1e-8 of the best that the bias alone can do, and
 * never so little that the margins' rounding would count. */
static void start_from_zero(cd_solver *s)
{
    cd_set_penalties(s, 0, 0, false);
    CD_FOR_COLUMNS(s, CD_EVERY_WEIGHT, set_trial, .weights = NULL);
    memset(s->trial_bias, 0, (size_t)s->outputs * sizeof *s->trial_bias);
    cd_take_whole_move(s);
    /* Under a log link, the loss at a bias of 0 grows with exp(offset), which the bias will take away. */
    const double most = cd_losses[s->loss.kind].log_link ? (double)s->data->rows : INFINITY;
    s->smallest_size = fmax(1e-20 * fmin(fabs(s->objective.true_value), most), DBL_MIN);
    cd_clear_anchors(s);
    cd_widen_smoothing(s);
    cd_fit_bias(s);
    s->smallest_size =
        fmax(isfinite(s->smallest_size) ? s->smallest_size : DBL_MIN, 1e-8 * fabs(s->objective.true_value));
    s->null_loss = s->objective.true_value / s->shards->rows.weight_scale;
    s->bias_is_best = true;
}

cd_status cd_single_weigh_rows(cd_solver *s, const double *weights, cd_error *err)
{
    s->total_weight =
        cd_weight_over_rows(s->data, &(cd_labelled_rows){.count = cd_own_count(s->data), .weights = weights});
    CD_FOR_SHARDS (s, space) {
        set_row_array(s, space, &space->rows.weight, weights);
        space->rows.weight_scale = (double)s->data->rows / s->total_weight;
    }
    find_largest_values(s);
    if (s->shards->columns.penalties.deviation) {
        cd_find_derivatives(s, 0, CD_FOR_VARIANCES);
        cd_gather_moments(s, CD_EVERY_COLUMN);
        CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, find_deviation, .rows = space->rows);
        cd_add_moments(s, CD_EVERY_COLUMN, 3);
        CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, find_small_deviation);
    }
    return cd_single_restart(s, err);
}

cd_status cd_single_restart(cd_solver *s, cd_error *err)
{
    cd_empty_head(s);
    s->work_done = s->head.formed_at = 0;
    start_from_zero(s);
    return cd_devices_finish(s->devices, err);
}

cd_status cd_single_start_from(cd_solver *s, const cd_model *model, cd_error *err)
{
    const cd_keyed_values given = {model->count, model->keys, model->weights};
    CD_FOR_SHARDS (s, space) {
        double *weights = cd_values_by_column(space->queue, &space->columns.x, given, s->outputs, 0);
        cd_run_set_trial(space->queue, &(cd_set_trial_args){space->columns, weights},
                         cd_items_in(space, CD_EVERY_WEIGHT));
        space->queue->backend->release(space->queue, weights);
    }
    for (int k = 0; k < s->outputs; k++)
        s->trial_bias[k] = s->fits_bias ? model->bias[k] : 0;
    cd_take_whole_move(s);
    s->bias_is_best = false;
    return cd_devices_finish(s->devices, err);
}

cd_status cd_single_largest_alpha(cd_solver *s, double *alpha, cd_error *err)
{
    const cd_fit_options options = {.selector = cd_selectors,
                                    .eta = 1,
                                    .tolerance = 1e-9,
                                    .polish = true,
                                    .max_passes = 200,
                                    .max_seconds = INFINITY};
    if (!s->bias_is_best)
        start_from_zero(s);
    cd_set_penalties(s, 0, 0, true);
    s->frozen = true;
    if (cd_is_smoothed(s) || cd_has_unpenalised_weights(s))
        cd_single_fit(s, &options, &(cd_fit_report){0}, err);
    s->frozen = false;
    cd_set_penalties(s, 0, 0, false);
    *alpha = cd_is_rounding(s, cd_check_kkt(s)) ? 0 : cd_alpha_max(s);
    return cd_devices_finish(s->devices, err);
}

cd_status cd_solver_weigh_validation(cd_solver *s, const double *weights, cd_error *err)
{
    CD_FOR_SHARDS (s, space)
        set_row_array(s, space, &space->validation_weight, weights);
    find_largest_values(s);
    cd_take_whole_move(s); /* Rows that counted for nothing until now have no sound margins. */
    return cd_devices_finish(s->devices, err);
}

void cd_single_free(cd_solver *s)
{
    if (!s)
        return;
    cd_free_head(s);
    s->devices->backend->release(s->devices->queues[0], s->pass);
    cd_buffer_free(s->devices->queues[0], &s->list_room);
    for (int shard = 0; s->shards && shard < s->devices->count; shard++)
        cd_workspace_close(&s->shards[shard]);
    free(s->shards);
    free(s->classes);
    free(s->per_output);
    free(s->biases);
    free(s);
}
