/* What is read from the kept weights: the model, and what steers a path. */
#include "model/smoothing.h"
#include "solver/dual/state.h"

#include <omp.h>
#include <stdlib.h>

static double margin_of(const cd_dual *d, const cd_dual_row *row, int output)
{
    return cd_dual_product(d, row, d->weights + output * d->columns) + d->biases[output] + row->offset;
}

/* The hinge is smoothed as widely as the single solver leaves it. */
static double curvature_of(const cd_dual *d, int output, double margin, double y)
{
    const cd_smoothing by = {fmax(CD_FIRST_SMOOTHING * d->objectives[output], CD_LEAST_DUAL_SMOOTHING),
                             -y / 2};
    const cd_loss loss = d->problem.loss;
    return (d->bend > 0 ? cd_loss_derivatives(loss, margin, y) : cd_smoothed_derivatives(loss, by, margin, y))
        .safe_curvature;
}

/* For some outputs at a time, each place's sums of c h x^2 and c h x, with the bias in a last place. */
typedef struct {
    int first, count;
    size_t stride;
    double *sums; /* [count][places + 1][2] */
} curvatures;

static void sum_curvatures(const cd_dual *d, int output, double *sums)
{
    for (int64_t at = 0; at < d->row_count; at++) {
        const cd_dual_row *row = &d->rows[at];
        if (row->share == 0)
            continue;
        const double h =
            row->share * curvature_of(d, output, margin_of(d, row, output), cd_dual_label(d, at, output));
        for (int64_t k = row->start; k < row[1].start; k++) {
            const double x = d->value ? d->value[k] : 1;
            sums[2 * (size_t)d->place[k]] += h * x * x;
            sums[2 * (size_t)d->place[k] + 1] += h * x;
        }
        sums[2 * d->columns] += h;
    }
}

/* `c` starts zeroed. Returns false, having freed it, after the last outputs or a failure. */
static bool next_curvatures(const cd_dual *d, curvatures *c, cd_error *err)
{
    enum { OUTPUTS_OF_CACHE_LINE = 8 };
    c->first += c->count;
    c->count = CD_MIN(CD_MAX(omp_get_max_threads(), OUTPUTS_OF_CACHE_LINE), d->outputs - c->first);
    c->stride = 2 * ((size_t)d->columns + 1);
    c->sums = c->sums ? c->sums : cd_allocate(c->stride, (size_t)c->count * sizeof *c->sums, err);
    if (!c->sums || c->count == 0) {
        free(c->sums);
        return false;
    }
#pragma omp parallel for schedule(dynamic) if (c->count > 1)
    for (int i = 0; i < c->count; i++) {
        memset(c->sums + (size_t)i * c->stride, 0, c->stride * sizeof *c->sums);
        sum_curvatures(d, c->first + i, c->sums + (size_t)i * c->stride);
    }
    return true;
}

/* At the optimum, the loss's slope along a column is -lambda w, so the gain is its square over twice the
 * curvature. A constant column has none beside a bias. */
cd_status cd_dual_gains(const cd_dual *d, double *total, double *largest, cd_error *err)
{
    *total = *largest = 0;
    for (curvatures c = {0}; next_curvatures(d, &c, err);) {
        for (int i = 0; i < c.count; i++) {
            const double *sums = c.sums + (size_t)i * c.stride, *w = d->weights + (c.first + i) * d->columns;
            const double centring = d->problem.fits_bias ? 1 / sums[2 * d->columns] : 0;
            for (int64_t place = 0; place < d->columns; place++) {
                const double hxx = sums[2 * place], hx = sums[2 * place + 1], slope = d->lambda * w[place];
                const double curvature = hxx - centring * hx * hx;
                const double gain = curvature > CD_LEAST_SPREAD * hxx ? slope * slope / (2 * curvature) : 0;
                *total += gain;
                *largest = CD_MAX(*largest, gain);
            }
        }
    }
    return err->status;
}

/* An output whose training rows have one class, and so no loss, is left out, as in train/validation.c. */
cd_status cd_dual_validation_loss(const cd_dual *d, const double *weights, double *mean,
                                  double *standard_error, cd_error *err)
{
    double *losses = cd_allocate((size_t)d->row_count, sizeof *losses, err);
    if (!losses)
        return err->status;
    for (int k = 0; k < d->outputs; k++) {
        if (d->outputs > 1 && d->objectives[k] == 0)
            continue;
#pragma omp parallel for schedule(static, 1024)
        for (int64_t at = 0; at < d->row_count; at++)
            if (weights[at] > 0)
                losses[at] +=
                    cd_loss_value(d->problem.loss, margin_of(d, &d->rows[at], k), cd_dual_label(d, at, k));
    }
    double weight = 0, sum = 0, squares = 0;
    for (int64_t at = 0; at < d->row_count; at++) {
        weight += weights[at];
        sum += weights[at] * losses[at];
    }
    *mean = sum / weight;
    for (int64_t at = 0; at < d->row_count; at++) {
        const double spread = weights[at] * (losses[at] - *mean);
        squares += spread * spread;
    }
    *standard_error = sqrt(squares) / weight;
    free(losses);
    return CD_OK;
}

static bool is_seen(const cd_dual *d, int64_t column)
{
    const cd_columns *x = d->data->shards;
    return d->data->held_out_rows == 0 || (cd_column_length(x, column) > 0 &&
                                           x->row[x->start[column]] < d->data->rows - d->data->held_out_rows);
}

/* A key's scale is its largest |x| times the root of the rows' mean length. */
static void describe_key(const cd_dual *d, int64_t column, size_t at, cd_model *model)
{
    const cd_columns *x = d->data->shards;
    const cd_range entries = cd_column_entries(x, column);
    double present = 0, mean = 0, largest = 0;
    for (int64_t k = entries.first; k < entries.end; k++) {
        const double weight = cd_dual_weight(d, x->row[k]), value = cd_entry_value(x, k);
        present += weight;
        mean += weight * value;
        largest = weight > 0 ? CD_MAX(largest, fabs(value)) : largest;
    }
    mean /= d->total_weight;
    double squares = fmax(d->total_weight - present, 0) * mean * mean;
    for (int64_t k = entries.first; k < entries.end; k++)
        squares +=
            cd_dual_weight(d, x->row[k]) * (cd_entry_value(x, k) - mean) * (cd_entry_value(x, k) - mean);
    model->keys[at] = x->keys[column];
    model->deviations[at] = (float)sqrt(squares / d->total_weight);
    if (model->scales)
        model->scales[at] = largest * sqrt(fmax((double)x->entries / (double)x->rows, 1));
}

static cd_status allocate_model(const cd_dual *d, size_t count, bool with_update_state, cd_model *model,
                                cd_error *err)
{
    const cd_problem *problem = &d->problem;
    *model =
        (cd_model){.loss = problem->loss,
                   .scheme = problem->scheme,
                   .outputs = d->outputs,
                   .class_count = problem->class_count,
                   .classes = cd_copy_of(problem->classes, (size_t)problem->class_count, sizeof(double), err),
                   .deviations = cd_allocate(count, sizeof(float), err),
                   .lambda = d->lambda,
                   .fits_bias = problem->fits_bias,
                   .needs_offsets = problem->offsets != NULL,
                   .total_weight = d->total_weight};
    if (with_update_state) {
        model->squares = cd_allocate(count + 1, (size_t)d->outputs * sizeof(double), err);
        model->scales = cd_allocate(count, sizeof(double), err);
    }
    return cd_model_allocate(model, count, err);
}

/* Fills some outputs of `to`, [keys][outputs]. Output i has scale times from[i stride + place step]. */
static void spread(const cd_dual *d, const size_t *seen_before, const curvatures *from, size_t step,
                   double scale, double *to)
{
#pragma omp parallel for
    for (int64_t place = 0; place < d->columns; place++) {
        const size_t *at = &seen_before[d->column_at[place]];
        for (size_t i = 0; i < (size_t)from->count && at[1] > at[0]; i++)
            to[*at * (size_t)d->outputs + (size_t)from->first + i] =
                scale * from->sums[i * from->stride + (size_t)place * step] + 0.0;
    }
}

cd_status cd_dual_export(const cd_dual *d, bool with_update_state, cd_model *model, cd_error *err)
{
    size_t *seen_before = cd_allocate((size_t)d->columns + 1, sizeof *seen_before, err);
    if (!seen_before)
        return err->status;
    for (int64_t column = 0; column < d->columns; column++)
        seen_before[column + 1] = seen_before[column] + is_seen(d, column);
    if (allocate_model(d, seen_before[d->columns], with_update_state, model, err) != CD_OK)
        goto done;
#pragma omp parallel for schedule(dynamic, 256)
    for (int64_t column = 0; column < d->columns; column++)
        if (is_seen(d, column))
            describe_key(d, column, seen_before[column], model);
    spread(d, seen_before, &(curvatures){0, d->outputs, (size_t)d->columns, d->weights}, 1, 1,
           model->weights);
    memcpy(model->bias, d->biases, (size_t)d->outputs * sizeof *model->bias);
    for (curvatures c = {0}; with_update_state && next_curvatures(d, &c, err);) {
        spread(d, seen_before, &c, 2, d->total_weight, model->squares);
        for (int i = 0; i < c.count; i++)
            model->squares[model->count * (size_t)d->outputs + (size_t)(c.first + i)] =
                d->total_weight * c.sums[(size_t)(i + 1) * c.stride - 2];
    }
done:
    free(seen_before);
    return err->status;
}
