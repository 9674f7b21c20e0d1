/* Which problems the dual solver takes, and its arrays. */
#include "model/labels.h"
#include "solver/dual/state.h"

#include <omp.h>
#include <stdlib.h>

static int outputs_of(const cd_dataset *data, const cd_problem *problem)
{
    return cd_scheme_outputs(problem->scheme, problem->loss.kind, problem->class_count, data->lists.width);
}

static double total_of(const cd_dataset *data, const double *weights)
{
    return cd_total_weight(&(cd_labelled_rows){.count = data->rows, .weights = weights});
}

/* The rows' mean |x|^2, and about the most of it that lies along one direction: that of the mean row, or of a
 * heavy column. */
typedef struct {
    double mean, heaviest;
} norms;

static norms norms_of(const cd_dataset *data, const double *weights)
{
    const cd_columns *x = data->shards;
    const double total = total_of(data, weights);
    double mean = 0, of_means = 0, of_squares = 0;
    for (int64_t column = 0; column < x->count; column++) {
        double sum = 0, squares = 0;
        for (int64_t k = x->start[column]; k < x->start[column + 1]; k++) {
            const double value = cd_entry_value(x, k), weighed = (weights ? weights[x->row[k]] : 1) * value;
            sum += weighed;
            squares += weighed * value;
        }
        mean += squares / total;
        of_means += pow(sum / total, 2);
        of_squares += pow(squares / total, 2);
    }
    return (norms){mean, fmax(of_means, sqrt(of_squares))};
}

/* A step takes a row about 1 / (1 + kappa) of its way where other rows can undo what it does to w. They can
 * the more, the more rows there are for a column. */
double cd_dual_expected_work(const cd_dataset *data, const cd_problem *problem, double mean_norm,
                             double lambda)
{
    if (!isnormal(lambda) || !isnormal(1 / lambda))
        return INFINITY;
    const double rows = (double)(data->rows - data->held_out_rows), kappa = mean_norm / rows / lambda;
    const double tallest = cd_losses[problem->loss.kind].has_kink ? CD_TALLEST_OF_KINK : CD_TALLEST_OF_SMOOTH;
    return CD_SWEEPS_OF_KAPPA * kappa * fmin(rows / (double)data->features, tallest);
}

bool cd_dual_suits(const cd_dataset *data, const cd_problem *problem, const double *weights,
                   const cd_fit_options *options)
{
    const cd_devices *devices = data->devices;
    /* The joint solver's matrix products are quicker on dense data, but it takes no kink. */
    const bool is_svm = problem->loss.kind == CD_HINGE ||
                        (problem->loss.kind == CD_SQUARED_HINGE && !cd_dataset_is_dense(data));
    const bool has_plain_ridge = options->alpha == 0 && options->lambda > 0 && !problem->standardize &&
                                 problem->factors.count == 0 && problem->lows.count == 0 &&
                                 !problem->positive;
    const bool is_usual = !options->classic && options->selector == cd_selectors && options->top_k == 0 &&
                          options->eta == 1 && !options->exact_passes;
    const bool has_whole_rows = devices->total == 1 && devices->split != CD_SPLIT_COLUMNS;
    const bool is_large = (double)(data->entries + data->rows) * outputs_of(data, problem) > CD_CHEAP_SWEEP;
    if (!(is_svm && has_plain_ridge && is_usual && has_whole_rows && is_large && devices->backend->is_host) ||
        data->shards->dense || data->features == 0 || data->features > UINT32_MAX)
        return false;
    const norms rows = norms_of(data, weights);
    const bool is_easy =
        problem->loss.kind == CD_SQUARED_HINGE && outputs_of(data, problem) < CD_FEW_OUTPUTS &&
        (data->features <= CD_LARGEST_HEAD || rows.mean < CD_EASY_CONDITION * options->lambda);
    return !is_easy &&
           rows.heaviest <= (problem->fits_bias ? CD_HEAVIEST_WITH_BIAS : CD_HEAVIEST_WITHOUT) * rows.mean &&
           cd_dual_expected_work(data, problem, rows.mean, options->lambda) <= cd_dual_sweeps(data, problem);
}

cd_dual *cd_dual_new(const cd_dataset *data, const cd_problem *problem, const double *weights, cd_error *err)
{
    cd_dual *d = cd_allocate(1, sizeof *d, err);
    if (!d)
        return NULL;
    const bool has_kink = cd_losses[problem->loss.kind].has_kink;
    *d = (cd_dual){.data = data,
                   .problem = *problem,
                   .row_weights = weights,
                   .row_count = (int64_t)data->rows,
                   .columns = (int64_t)data->features,
                   .outputs = outputs_of(data, problem),
                   .total_weight = total_of(data, weights),
                   .mean_norm = norms_of(data, weights).mean,
                   .bend = has_kink ? 0 : 0.5,
                   .largest_a = has_kink ? 1 : DBL_MAX};
    return d;
}

/* For the cache's sake: long columns come first, and the short ones of a row lie side by side. */
static cd_status place_columns(cd_dual *d, cd_error *err)
{
    const cd_columns *x = d->data->shards;
    const size_t count = (size_t)d->columns;
    uint64_t *keys = cd_allocate(2 * count, sizeof *keys, err);
    d->place_of = cd_pool_allocate(&d->pool, count, sizeof *d->place_of, err);
    d->column_at = cd_pool_allocate(&d->pool, count, sizeof *d->column_at, err);
    if (keys && d->place_of && d->column_at) {
        for (int64_t column = 0; column < d->columns; column++) {
            const int64_t length = cd_column_length(x, column);
            keys[column] = length > 0 && length <= CD_SHORT_COLUMN ? x->row[x->start[column]] + 1ULL : 0;
            d->place_of[column] = (uint32_t)column;
        }
        cd_sort_pairs(keys, d->place_of, keys + count, d->column_at, d->columns,
                      cd_bits_for(d->data->rows + 1), err);
        for (size_t place = 0; place < count; place++)
            d->place_of[d->column_at[place]] = (uint32_t)place;
    }
    free(keys);
    return err->status;
}

static cd_status allocate_weights(cd_dual *d, cd_error *err)
{
    if (!d->weights && place_columns(d, err) == CD_OK) {
        d->weights = cd_pool_allocate(&d->pool, (size_t)d->columns, (size_t)d->outputs * sizeof(double), err);
        d->biases = cd_pool_allocate(&d->pool, (size_t)d->outputs, sizeof(double), err);
        d->objectives = cd_pool_allocate(&d->pool, (size_t)d->outputs, sizeof(double), err);
    }
    return err->status;
}

/* Counts the entries of each row in some columns, or places them. */
static void turn_columns(const cd_dual *d, cd_range columns, int64_t *next)
{
    const cd_columns *x = d->data->shards;
    for (int64_t column = columns.first; column < columns.end; column++) {
        for (int64_t entry = x->start[column]; entry < x->start[column + 1]; entry++) {
            const int64_t at = next[x->row[entry]]++;
            if (d->place)
                d->place[at] = d->place_of[column];
            if (d->value)
                d->value[at] = x->value[entry];
        }
    }
}

static void turn_parts(const cd_dual *d, int64_t *places, int parts)
{
    const cd_columns *x = d->data->shards;
#pragma omp parallel for
    for (int part = 0; part < parts; part++) {
        const cd_range entries = cd_share_of(x->entries, part, parts);
        cd_range first = {0, x->count}, end = first;
        CD_BISECT(first, x->start[middle] < entries.first);
        CD_BISECT(end, x->start[middle] < entries.end);
        turn_columns(d, (cd_range){first.first, end.first}, places + part * d->row_count);
    }
}

static void describe_rows(cd_dual *d, const int64_t *start)
{
#pragma omp parallel for
    for (int64_t row = 0; row < d->row_count; row++) {
        double norm = 0;
        for (int64_t k = start[row]; k < start[row + 1]; k++)
            norm += d->value ? (double)d->value[k] * d->value[k] : 1;
        d->rows[row] = (cd_dual_row){start[row], cd_dual_weight(d, row) / d->total_weight,
                                     d->problem.offsets ? d->problem.offsets[row] : 0, norm};
    }
    d->rows[d->row_count].start = start[d->row_count];
}

/* A counting sort. Each part counts every row, so short rows get few parts. */
static cd_status make_rows(cd_dual *d, cd_error *err)
{
    const cd_columns *x = d->data->shards;
    const size_t rows = (size_t)d->row_count;
    const int parts = (int)CD_MAX(CD_MIN(x->entries / (2 * d->row_count), omp_get_max_threads()), 1);
    int64_t *places = cd_allocate((size_t)parts * rows, sizeof *places, err);
    int64_t *start = cd_allocate(rows + 1, sizeof *start, err);
    if (!places || !start)
        goto done;
    turn_parts(d, places, parts);
    cd_place_parts(places, (size_t)parts, rows, start, parts);
    d->rows = cd_pool_allocate(&d->pool, rows + 1, sizeof *d->rows, err);
    d->place = cd_pool_allocate(&d->pool, (size_t)start[rows], sizeof *d->place, err);
    d->value = x->value ? cd_pool_allocate(&d->pool, (size_t)start[rows], sizeof *d->value, err) : NULL;
    if (err->status != CD_OK)
        goto done;
    turn_parts(d, places, parts);
    describe_rows(d, start);
done:
    free(places);
    free(start);
    return err->status;
}

static cd_status make_group(cd_dual *d, cd_error *err)
{
    const size_t rows = (size_t)d->row_count, columns = (size_t)d->columns;
    const double bytes = (double)(rows * (1 + sizeof(double) + sizeof(uint32_t)) + columns * sizeof(double));
    const int64_t groups =
        cd_divide_up(d->outputs, (int64_t)fmin(fmax(CD_DUAL_GROUP_BYTES / bytes, 1), CD_DUAL_GROUP));
    d->group_size = (int)cd_divide_up(d->outputs, groups);
    d->group = cd_pool_allocate(&d->pool, (size_t)d->group_size, sizeof *d->group, err);
    for (int i = 0; i < d->group_size && err->status == CD_OK; i++)
        d->group[i] = (cd_dual_output){.output = -1,
                                       .y = cd_pool_allocate(&d->pool, rows, sizeof(int8_t), err),
                                       .a = cd_pool_allocate(&d->pool, rows, sizeof(double), err),
                                       .w = cd_pool_allocate(&d->pool, columns, sizeof(double), err),
                                       .active = cd_pool_allocate(&d->pool, rows, sizeof(uint32_t), err)};
    return err->status;
}

cd_status cd_dual_prepare(cd_dual *d, cd_error *err)
{
    if (!d->rows && allocate_weights(d, err) == CD_OK && make_rows(d, err) == CD_OK)
        make_group(d, err);
    return err->status;
}

cd_status cd_dual_start_from(cd_dual *d, const cd_model *model, cd_error *err)
{
    cd_queue *queue = d->data->devices->queues[0];
    const cd_keyed_values given = {model->count, model->keys, model->weights};
    double *weights = cd_values_by_column(queue, d->data->shards, given, d->outputs, 0);
    if (cd_queue_finish(queue, err) == CD_OK && allocate_weights(d, err) == CD_OK) {
#pragma omp parallel for
        for (int k = 0; k < d->outputs; k++) {
            for (int64_t place = 0; place < d->columns; place++)
                d->weights[k * d->columns + place] = weights[k * d->columns + d->column_at[place]];
            d->biases[k] = d->problem.fits_bias ? model->bias[k] : 0;
        }
        for (int i = 0; i < d->group_size; i++)
            d->group[i].output = -1;
        d->is_warm = d->is_given = true;
    }
    queue->backend->release(queue, weights);
    return err->status;
}

bool cd_dual_has_weights(const cd_dual *d)
{
    return d->weights != NULL;
}

void cd_dual_free(cd_dual *d)
{
    if (d)
        cd_pool_free(&d->pool);
    free(d);
}
