/* Stages of the duality gap. For any theta, the objective exceeds its optimum by at most
 *
 *     sum over rows of gap(loss, m, theta) + sum over weights of gap(penalty, w, -X'theta),
 *
 * provided that theta adds up to 0 where there is a bias. Each term is a Fenchel-Young gap. */
#pragma once

#include "model/softmax.h"
#include "solver/work.h"

/* The share by which |X'theta| exceeds alpha, in a direction that no bound closes. */
CD_SHARED double cd_dual_excess(cd_penalty penalty, double slope)
{
    const bool is_open = penalty.alpha > 0 && isinf(slope > 0 ? penalty.high : penalty.low);
    return is_open && fabs(slope) > penalty.alpha ? fabs(slope) / penalty.alpha - 1 : 0;
}

/* Brings theta into the domain of the loss's conjugate. A row that this changes loses its curvature, so that
 * later iterations leave it there. */
typedef struct {
    cd_row_state rows;
    double negligible; /* if positive, a theta / weight under this, or on its way to 0, is made 0 */
} cd_clip_theta_args;

enum { CD_CLIPPED_ROWS };

/* Where rows can be separated, or fitted exactly, no other value meets X'theta = 0 to rounding. */
CD_SHARED bool cd_vanishes(const cd_clip_theta_args *a, double theta, double slope)
{
    return fabs(theta) < CD_MAX(a->negligible, CD_VANISHING_SHARE * fabs(slope));
}

/* theta / weight + 1 for the row's own class must be a point of the simplex. */
CD_SHARED bool cd_clip_classes(const cd_clip_theta_args *a, int64_t row, double weight)
{
    const int64_t rows = a->rows.count, end = a->rows.outputs * rows,
                  own = (int64_t)a->rows.target[row] * rows + row;
    const cd_softmax sum = cd_softmax_of(a->rows.margin + row, a->negligible > 0 ? a->rows.outputs : 1, rows);
    double others = 0;
    bool clipped = false;
    for (int64_t at = row; at < end; at += rows) {
        const double theta = a->rows.theta[at];
        if (at == own || theta == 0)
            continue;
        if (theta < 0 || (a->negligible > 0 &&
                          cd_vanishes(a, theta / weight, cd_softmax_probability(sum, a->rows.margin[at])))) {
            a->rows.theta[at] = a->rows.curvature[at] = 0;
            clipped = true;
        }
        others += a->rows.theta[at];
    }
    for (int64_t at = row; at < end && others > weight; at += rows)
        a->rows.theta[at] *= weight / others;
    if (others > weight)
        a->rows.curvature[own] = 0;
    a->rows.theta[own] = -CD_MIN(others, weight);
    return clipped || others > weight * (1 + 1e-14);
}

CD_SHARED void cd_stage_clip_theta(const cd_clip_theta_args *a, int64_t row, cd_ordered_sums *sums)
{
    const double weight = cd_row_weight(&a->rows, row), y = a->rows.target[row];
    if (weight == 0)
        return;
    if (a->rows.outputs > 1) {
        sums->sum[CD_CLIPPED_ROWS] += cd_clip_classes(a, row, weight);
        return;
    }
    const double theta = a->rows.theta[row] / weight;
    double kept = cd_loss_nearest_slope(a->rows.loss, theta, y);
    if (a->negligible > 0 && cd_vanishes(a, kept, cd_row_derivatives(&a->rows, row).slope))
        kept = 0;
    if (kept == theta || weight * kept == a->rows.theta[row])
        return;
    a->rows.theta[row] = weight * kept;
    a->rows.curvature[row] = 0;
    sums->sum[CD_CLIPPED_ROWS]++;
}

/* The rows' part of the gap at `scale` theta, which must have been clipped unless the scale is 0. */
typedef struct {
    cd_row_state rows;
    double scale;
} cd_sum_loss_gap_args;

enum { CD_GAP };

/* The divergence of q = scale theta + 1 for the row's own class from the probabilities. */
CD_SHARED double cd_softmax_gap(const cd_sum_loss_gap_args *a, int64_t row, double scale)
{
    const int64_t rows = a->rows.count, own = (int64_t)a->rows.target[row] * rows + row;
    double gap = cd_softmax_loss(cd_softmax_of(a->rows.margin + row, a->rows.outputs, rows),
                                 a->rows.margin[own]),
           others = 0;
    for (int64_t at = row; at < a->rows.outputs * rows && scale > 0; at += rows) {
        const double q = at == own ? 0 : scale * a->rows.theta[at];
        gap += cd_x_log_x(q) - q * (a->rows.margin[at] - a->rows.margin[own]);
        others += q;
    }
    return gap + (others < 1 ? (1 - others) * log1p(-others) : 0);
}

CD_SHARED void cd_stage_sum_loss_gap(const cd_sum_loss_gap_args *a, int64_t row, cd_ordered_sums *sums)
{
    const double weight = cd_row_weight(&a->rows, row), y = a->rows.target[row];
    if (weight == 0)
        return;
    if (a->rows.outputs > 1) {
        sums->sum[CD_GAP] += weight * cd_softmax_gap(a, row, a->scale / weight);
        return;
    }
    /* Dividing by the weight can round past the edge. */
    const double slope =
        a->scale > 0 ? cd_loss_nearest_slope(a->rows.loss, a->scale * a->rows.theta[row] / weight, y) : 0;
    sums->sum[CD_GAP] += weight * cd_loss_gap(a->rows.loss, a->rows.margin[row], y, slope);
}

/* After a gather of theta, keeps one output's sums of theta x and |theta x|. The largest is the least alpha
 * that would hold every penalised weight at 0. */
typedef struct {
    cd_column_state columns;
    int output;
} cd_keep_gradient_args;

CD_SHARED void cd_stage_keep_gradient(const cd_keep_gradient_args *a, int64_t column, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    const double gradient = c->moments[column].gx, factor = cd_column_factor(c, column);
    c->gradient[a->output * c->x.count + column] = gradient;
    c->magnitude[a->output * c->x.count + column] = c->moments[column].hx;
    if (factor > 0)
        cd_note_largest(sums, cd_projected_gradient(cd_column_penalty(c, column), gradient) / factor);
}

/* The weights' part of the gap at `scale` theta. The largest is cd_dual_excess. */
typedef struct {
    cd_column_state columns;
    double scale;
} cd_sum_penalty_gap_args;

CD_SHARED void cd_stage_sum_penalty_gap(const cd_sum_penalty_gap_args *a, int64_t column, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    const cd_penalty penalty = cd_column_penalty(c, column);
    double gap = 0;
    for (int64_t at = column; at < c->outputs * c->x.count; at += c->x.count) {
        const double slope = a->scale > 0
                                 ? cd_penalty_nearest_slope(penalty, c->w[at], -a->scale * c->gradient[at],
                                                            CD_ALLOWED_ROUNDING * a->scale * c->magnitude[at])
                                 : 0;
        gap += cd_penalty_gap(penalty, c->w[at], slope);
        cd_note_largest(sums, cd_dual_excess(penalty, slope));
    }
    cd_exact_add(&sums->sum[CD_GAP], gap);
}
