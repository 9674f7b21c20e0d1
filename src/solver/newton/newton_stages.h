/* Stages that minimise the Newton model, (g + h X d / 2)' X d + penalty(w + d), by conjugate gradients with a
 * proximal step. They keep trial = w + d and theta = g + h X d, in doubles. */
#pragma once

#include "solver/newton/gap_stages.h"

/* The preconditioner of the tail, after a gather: each column's curvature with the bias following. Leaves the
 * sum of h x^2 over the outputs in `step`. */
typedef struct {
    cd_column_state columns;
    int output;
} cd_newton_diagonal_args;

CD_SHARED void cd_stage_newton_diagonal(const cd_newton_diagonal_args *a, int64_t column)
{
    const cd_column_state *c = &a->columns;
    const int64_t at = a->output * c->x.count + column;
    const cd_parabola loss = cd_column_parabola(c, column);
    c->diagonal[at] = loss.curvature;
    c->mean[at] = loss.mean;
    c->gradient[at] = c->direction[at] = 0;
    c->step[column] = (a->output == 0 ? 0 : c->step[column]) + c->moments[column].hxx;
}

/* Adding one t to a column's weights for all classes leaves the loss as it is. trial += argmin of the sum of
 * p(trial + t). */
typedef struct {
    cd_column_state columns;
} cd_centre_classes_args;

CD_SHARED void cd_stage_centre_classes(const cd_centre_classes_args *a, int64_t column)
{
    const cd_column_state *c = &a->columns;
    const cd_penalty penalty = cd_column_penalty(c, column);
    double *const first = c->trial + column, *const end = first + c->outputs * c->x.count, shift = 0;
    for (int round = 0; round < c->outputs; round++) {
        /* The slopes each way, and the shifts at which they next jump. */
        double up = 0, down = 0, above = INFINITY, below = -INFINITY;
        for (const double *w = first; w < end; w += c->x.count) {
            const double moved = *w + shift;
            up += penalty.lambda * moved + (moved >= 0 ? penalty.alpha : -penalty.alpha);
            down += penalty.lambda * moved + (moved > 0 ? penalty.alpha : -penalty.alpha);
            above =
                fmin(above, (penalty.alpha > 0 && moved < 0 ? fmin(penalty.high, 0.0) : penalty.high) - *w);
            below = fmax(below, (penalty.alpha > 0 && moved > 0 ? fmax(penalty.low, 0.0) : penalty.low) - *w);
        }
        const double slope = up < -penalty.alpha * 1e-9 ? up : down > penalty.alpha * 1e-9 ? down : 0;
        const double wanted = slope == 0 ? shift : shift - slope / (penalty.lambda * c->outputs);
        const double next = CD_MAX(CD_MIN(wanted, above), below);
        const bool is_best = next == wanted || next == shift;
        shift = next;
        if (is_best)
            break;
    }
    for (double *w = first; w < end && shift != 0; w += c->x.count)
        *w = cd_penalty_after_step(penalty, *w, shift);
}

/* What the host needs of a weight in the head. */
typedef struct {
    cd_penalty penalty;
    double w, gradient, gradient_change, magnitude, step, diagonal;
} cd_head_weight;

/* The bias's part of the gradient. It is 0 without a bias. */
typedef struct {
    double value, change;
} cd_bias_gradient;

/* The step s of a weight in the tail minimises
 *     reach gradient s + (diagonal + lambda) (s - centre)^2 / 2 + reach alpha |w + s|,
 * where the gradient includes the ridge's, and the bias follows. */
CD_SHARED double cd_tail_step(const cd_column_state *c, int64_t at, cd_penalty penalty, double bias_gradient,
                              double centre, double reach)
{
    const double w = c->trial[at], curvature = c->diagonal[at] + penalty.lambda;
    const double loss =
        c->diagonal[at] > 0 || c->mean[at] == 0 ? c->gradient[at] - c->mean[at] * bias_gradient : 0;
    if (curvature == 0)
        return cd_penalty_flat_step(penalty, w);
    const double scale = reach / curvature;
    return cd_penalty_best_step(penalty, w, centre - scale * (loss + penalty.lambda * w),
                                scale * penalty.alpha);
}

/* After a gather: gradient = X'theta. Copies the head's part to the host, and estimates the penalty's part of
 * the gap. */
typedef struct {
    cd_column_state columns;
    int output;
    cd_bias_gradient bias;
    double length, reach; /* of the last iteration, and of the next */
    double least_theta;   /* rounding is allowed for as if one row had this */
    bool judges_head;     /* rather than the tail */
    cd_head_weight *head; /* this output's, in pinned memory; NULL if another shard writes the same */
} cd_newton_gradient_args;

/* The largest is the share by which |X'theta| exceeds alpha. */
enum {
    CD_PLAIN_GAP,   /* the penalty's part of the gap */
    CD_CLIPPED_GAP, /* the same with |X'theta| cut down to alpha */
    CD_CONJUGACY,   /* the tail's step without momentum, times the change of the gradient */
};

CD_SHARED void cd_stage_newton_gradient(const cd_newton_gradient_args *a, int64_t i, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    const int64_t column = cd_list_item(c->block.columns, i), at = a->output * c->x.count + column;
    const cd_penalty penalty = cd_column_penalty(c, column);
    const double w = c->trial[at], gradient = c->moments[column].gx, magnitude = c->moments[column].hx;
    const double change = gradient - c->gradient[at] + penalty.lambda * a->length * c->direction[at];
    const int32_t slot = c->head_slot[column];
    c->gradient[at] = gradient;
    c->magnitude[at] = magnitude;
    if (slot > 0) {
        const cd_head_weight weight = {penalty,        w, gradient, change, magnitude, c->direction[at],
                                       c->diagonal[at]};
        if (a->head)
            a->head[slot - 1] = weight;
    } else if (a->length > 0) {
        cd_exact_add(&sums->sum[CD_CONJUGACY], cd_tail_step(c, at, penalty, a->bias.value, 0, a->reach) *
                                                   (change - c->mean[at] * a->bias.change));
    }
    if ((slot > 0) != a->judges_head)
        return;
    const double allowance = CD_TARGET_ROUNDING * (magnitude + a->least_theta * c->largest[column]);
    const double slope =
        cd_penalty_nearest_slope(penalty, w, c->mean[at] * a->bias.value - gradient, allowance);
    const double excess = cd_dual_excess(penalty, slope), plain = cd_penalty_gap(penalty, w, slope);
    cd_exact_add(&sums->sum[CD_PLAIN_GAP], plain);
    cd_exact_add(&sums->sum[CD_CLIPPED_GAP],
                 excess > 0 ? cd_penalty_gap(penalty, w, copysign(penalty.alpha, slope)) : plain);
    cd_note_largest(sums, excess);
}

/* direction = the proximal step, centred on momentum times the last direction. d is the same, for a scatter.
 */
typedef struct {
    cd_column_state columns;
    int output;
    double bias_gradient, momentum, reach;
    const double *head_steps; /* this output's, in pinned memory */
} cd_newton_direction_args;

/* With e as the tail's step less its momentum: the sums of mean(x) e, which the bias takes back, and of
 * (diagonal + lambda) e^2. */
enum { CD_MEAN_SHIFT, CD_TAIL_ENERGY };

CD_SHARED void cd_stage_newton_direction(const cd_newton_direction_args *a, int64_t i, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    const int64_t column = cd_list_item(c->block.columns, i), at = a->output * c->x.count + column;
    const int32_t slot = c->head_slot[column];
    const double centre = a->momentum == 0 ? 0 : a->momentum * c->direction[at];
    const cd_penalty penalty = cd_column_penalty(c, column);
    const double step =
        slot > 0 ? a->head_steps[slot - 1] : cd_tail_step(c, at, penalty, a->bias_gradient, centre, a->reach);
    if (slot == 0 && step != centre) {
        cd_exact_add(&sums->sum[CD_MEAN_SHIFT], c->mean[at] * (step - centre));
        cd_exact_add(&sums->sum[CD_TAIL_ENERGY],
                     (c->diagonal[at] + penalty.lambda) * (step - centre) * (step - centre));
    }
    c->direction[at] = c->step[column] = step;
    cd_note_largest(sums, fabs(step) * c->largest[column]);
}

/* Along the direction: the penalty's slope and curvature, and the rounding in the loss's slope, in units of a
 * double's last place. The largest is one over the length at which a weight first meets 0 or a bound. */
typedef struct {
    cd_column_state columns;
} cd_newton_penalty_args;

enum { CD_PENALTY_SLOPE, CD_PENALTY_CURVATURE, CD_SLOPE_ROUNDING };

CD_SHARED void cd_stage_newton_penalty(const cd_newton_penalty_args *a, int64_t i, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    const int64_t column = cd_list_item(c->block.columns, i), end = c->outputs * c->x.count;
    const cd_penalty penalty = cd_column_penalty(c, column);
    /* The classes' mean step does nothing for the loss, and the preconditioner misjudges it. */
    const bool centres = c->outputs > 1 && penalty.alpha == 0 && isinf(penalty.low) && isinf(penalty.high);
    double mean = 0, slope = 0, curvature = 0, rounding = 0;
    for (int64_t at = column; centres && at < end; at += c->x.count)
        mean += c->direction[at] / c->outputs;
    for (int64_t at = column; at < end; at += c->x.count) {
        const double w = c->trial[at], step = c->direction[at] - mean;
        if (centres)
            c->direction[at] = step;
        if (step == 0)
            continue;
        slope += cd_step_slope(penalty, w, step, 0);
        curvature += penalty.lambda * step * step;
        rounding += c->magnitude[at] * fabs(step);
        const cd_penalty side = cd_penalty_held_sign(penalty, w == 0 ? step : w);
        cd_note_largest(sums, fabs(step / ((step > 0 ? side.high : side.low) - w)));
    }
    cd_exact_add(&sums->sum[CD_PENALTY_SLOPE], slope);
    cd_exact_add(&sums->sum[CD_PENALTY_CURVATURE], curvature);
    cd_exact_add(&sums->sum[CD_SLOPE_ROUNDING], rounding);
}

/* After the scatter, keeps u = Xd + shift in `change`. After the last output's, turns u into h u. */
typedef struct {
    cd_row_state rows;
    int output;
    double unit, shift;
} cd_newton_product_args;

enum { CD_LOSS_SLOPE, CD_LOSS_CURVATURE }; /* theta'u and u'h u */

CD_SHARED void cd_stage_newton_product(const cd_newton_product_args *a, int64_t row, cd_ordered_sums *sums)
{
    const int64_t rows = a->rows.count, end = a->rows.outputs * rows;
    a->rows.change[a->output * rows + row] = (double)a->rows.xd[row] * a->unit + a->shift;
    a->rows.xd[row] = 0;
    if (a->output + 1 < a->rows.outputs)
        return;
    /* Softmax's Hessian is diag(p) - p p'. Measuring from the row's own class keeps the digits as p nears 1.
     */
    double origin = 0, mean = 0, total = 0;
    if (a->rows.outputs > 1 && cd_row_weight(&a->rows, row) > 0) {
        origin = a->rows.change[(int64_t)a->rows.target[row] * rows + row];
        for (int64_t at = row; at < end; at += rows) {
            mean += a->rows.curvature[at] * (a->rows.change[at] - origin);
            total += a->rows.curvature[at];
        }
        mean = total > 0 ? mean / total : 0;
    }
    for (int64_t at = row; at < end; at += rows) {
        const double u = a->rows.change[at] - origin, curved = a->rows.curvature[at] * (u - mean);
        a->rows.change[at] = curved;
        sums->sum[CD_LOSS_SLOPE] += a->rows.theta[at] * u;
        sums->sum[CD_LOSS_CURVATURE] += curved * (u - mean);
    }
}

/* theta += length h u, for one output. */
typedef struct {
    cd_row_state rows;
    int output;
    double length;
} cd_advance_theta_args;

enum { CD_THETA_SUM, CD_THETA_MAGNITUDE };

CD_SHARED void cd_stage_advance_theta(const cd_advance_theta_args *a, int64_t row, cd_ordered_sums *sums)
{
    const int64_t at = a->output * a->rows.count + row;
    const double theta =
        a->length == 0 ? a->rows.theta[at] : a->rows.theta[at] + a->length * a->rows.change[at];
    a->rows.theta[at] = theta;
    sums->sum[CD_THETA_SUM] += theta;
    sums->sum[CD_THETA_MAGNITUDE] += fabs(theta);
}

/* trial += length direction. */
typedef struct {
    cd_column_state columns;
    double length;
} cd_advance_trial_args;

CD_SHARED void cd_stage_advance_trial(const cd_advance_trial_args *a, int64_t i)
{
    const cd_column_state *c = &a->columns;
    const int64_t column = cd_list_item(c->block.columns, i);
    const cd_penalty penalty = cd_column_penalty(c, column);
    for (int64_t at = column; at < c->outputs * c->x.count; at += c->x.count)
        if (c->direction[at] != 0)
            c->trial[at] = cd_penalty_after_step(penalty, c->trial[at], a->length * c->direction[at]);
}
