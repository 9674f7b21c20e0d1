/* The rows' part of the proof, in doubles, on a tile of rows. Unless it says otherwise, a stage's lanes are
 * the problems. */
#pragma once

#include "solver/joint/work.h"

typedef struct {
    cd_joint_rows rows;
    int64_t first;
    double *tile; /* [items][stride] */
} cd_take_margins_args, cd_make_dual_point_args, cd_sum_sides_args;

enum { CD_EXACT_VALUE, CD_EXACT_MAGNITUDE };

/* ln of the sum of exp(m), less `top`, which must be near the largest m. */
CD_SHARED double cd_log_total(cd_lane at, const float *floats, const double *doubles, int width, double top)
{
    double total = 0;
    CD_REDUCE_SHARE (at, k, width, reduction(+ : total))
        total += exp((doubles ? doubles[k] : floats[k]) - top);
    return log(cd_shared_sum(at, total));
}

CD_SHARED float cd_top_margin(cd_lane at, const float *m, int width)
{
    float top = -FLT_MAX;
    CD_REDUCE_SHARE (at, k, width, reduction(max : top))
        top = CD_MAX(top, m[k]);
    return cd_shared_max(at, top);
}

/* The tile holds Xw. Adds the bias and the offset, keeps that as the margin, and sums the loss. */
CD_SHARED void cd_stage_take_margins(const cd_take_margins_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const int64_t row = a->first + at.item;
    const int width = r->width, first = at.lane * width;
    double *exact = a->tile + at.item * r->stride + first;
    float *m = r->margin + row * r->stride + first;
    CD_FOR_SHARE (at, k, width) {
        exact[k] += r->lane.bias[first + k] + (r->offset ? r->offset[row] : 0);
        m[k] = (float)exact[k];
    }
    const double weight = cd_lane_weight(r, row, first), y = cd_lane_target(r, row, first);
    if (weight == 0)
        return;
    double loss, magnitude;
    if (width == 1) {
        loss = cd_loss_value(r->loss, *exact, y);
        magnitude = fabs(loss);
    } else {
        const double top = cd_top_margin(at, m, width), log_total = cd_log_total(at, NULL, exact, width, top);
        cd_meet_sharers(at);
        loss = log_total + (top - exact[(int)y]);
        magnitude = loss + 1;
    }
    if (at.rank > 0)
        return;
    sums->sum[CD_EXACT_VALUE] += weight * loss;
    sums->sum[CD_EXACT_MAGNITUDE] += weight * magnitude;
}

/* Writes a dual point theta to the tile, and sums the loss's conjugate at `scale` times it. It is the slope
 * at the kept margins, changed within the conjugate's domain so that each lane adds up to 0:
 *
 * - With one output, positive slopes lose the share `cut`, and negative ones `other_cut`.
 * - With softmax, a row's own class gives up the share `cut` of its probability, and each class takes the
 * share `other_cut` of that. */
CD_SHARED void cd_make_softmax_point(const cd_make_dual_point_args *a, cd_lane at, double weight,
                                     cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const int64_t row = a->first + at.item;
    const int width = r->width, first = at.lane * width, own = (int)r->labels[row];
    const float *m = r->margin + row * r->stride + first;
    double *theta = a->tile + at.item * r->stride + first, total = 0, others = 0, entropy = 0;
    const double top = cd_top_margin(at, m, width), scale = r->lane.scale[first];
    CD_REDUCE_SHARE (at, k, width, reduction(+ : total)) {
        theta[k] = exp(m[k] - top);
        total += theta[k];
    }
    const double share = 1 / cd_shared_sum(at, total);
    const double given = r->lane.cut[first + own] * exp(m[own] - top) * share;
    CD_REDUCE_SHARE (at, k, width, reduction(+ : others, entropy)) {
        const double q = k == own ? 0 : theta[k] * share + given * r->lane.other_cut[first + k];
        theta[k] = weight * q;
        others += q;
        entropy += scale > 0 ? cd_x_log_x(scale * q) : 0;
    }
    others = cd_shared_sum(at, others);
    cd_meet_sharers(at);
    if (at.rank == 0) {
        theta[own] = -weight * others;
        entropy += cd_x_log_x(CD_MAX(1 - scale * others, 0.0));
    }
    sums->sum[CD_EXACT_VALUE] += weight * entropy;
    sums->sum[CD_EXACT_MAGNITUDE] -= weight * entropy;
}

CD_SHARED void cd_stage_make_dual_point(const cd_make_dual_point_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const int64_t row = a->first + at.item;
    const int width = r->width, first = at.lane * width;
    double *tile = a->tile + at.item * r->stride + first;
    const double weight = cd_lane_weight(r, row, first);
    if (weight == 0) {
        CD_FOR_SHARE (at, k, width)
            tile[k] = 0;
    } else if (width > 1) {
        cd_make_softmax_point(a, at, weight, sums);
    } else {
        const double m = r->margin[row * r->stride + first], y = cd_lane_target(r, row, first);
        const double slope = cd_loss_derivatives(r->loss, m, y).slope, scale = r->lane.scale[first];
        const double theta = slope * (1 - (slope > 0 ? r->lane.cut[first] : r->lane.other_cut[first]));
        *tile = weight * theta;
        if (scale < 0)
            return;
        /* The conjugate is what the gap at any margin leaves. As a function of Xw + b, it has no offset. */
        const double own = m - (r->offset ? r->offset[row] : 0);
        const double scaled = scale > 0 ? cd_loss_nearest_slope(r->loss, scale * theta, y) : 0;
        const double loss = cd_loss_value(r->loss, m, y), gap = cd_loss_gap(r->loss, m, y, scaled);
        sums->sum[CD_EXACT_VALUE] += weight * (gap - loss + scaled * own);
        sums->sum[CD_EXACT_MAGNITUDE] += weight * (fabs(loss) + fabs(scaled) * (fabs(m) + fabs(own)));
    }
}

/* For each lane of the tile, the sums of its positive numbers, and of the sizes of the others. */
enum { CD_POSITIVE_SIDE, CD_NEGATIVE_SIDE };

CD_SHARED void cd_stage_sum_sides(const cd_sum_sides_args *a, cd_lane at, cd_lane_sums *sums)
{
    const double theta = a->tile[at.item * a->rows.stride + at.lane];
    sums->sum[CD_POSITIVE_SIDE] += theta > 0 ? theta : 0;
    sums->sum[CD_NEGATIVE_SIDE] -= theta > 0 ? 0 : theta;
}

/* One lane. Adds each held-out row's loss under the group's problems that hold it out, and that loss less the
 * saturated one. A lane whose `scale` is 0 is left out. */
typedef struct {
    cd_joint_rows rows;
    const double *weights; /* of the held-out rows, unless there are folds */
    int first_problem, problems, of_fold;
    bool log_link;
    double *losses; /* [rows][2] */
} cd_add_held_out_losses_args;

CD_SHARED void cd_stage_add_held_out_losses(const cd_add_held_out_losses_args *a, cd_lane at,
                                            cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_rows *r = &a->rows;
    const int64_t row = at.item;
    const int from = (r->fold ? r->fold[row] * a->of_fold : 0) - a->first_problem;
    const int first = CD_MAX(from, 0), count = CD_MIN(from + a->of_fold, a->problems) - first;
    if (count <= 0 || (r->fold ? cd_joint_weight(r, row) : a->weights[row]) == 0)
        return;
    const float *m = r->margin + row * r->stride + (int64_t)first * r->width;
    double loss = 0, least = 0;
    if (r->width > 1) {
        const double top = cd_top_margin(at, m, r->width),
                     log_total = cd_log_total(at, m, NULL, r->width, top);
        loss = at.rank == 0 ? log_total + (top - m[(int)r->labels[row]]) : 0;
    }
    for (int k = at.rank; k < count && r->width == 1; k += at.sharers) {
        const double y = cd_lane_target(r, row, first + k);
        loss += r->lane.scale[first + k] > 0 ? cd_loss_value(r->loss, m[k], y) : 0;
        least += cd_least_loss(r->loss, a->log_link, y);
    }
    loss = cd_shared_sum(at, loss);
    least = cd_shared_sum(at, least);
    if (at.rank > 0)
        return;
    a->losses[2 * row] += loss;
    a->losses[2 * row + 1] += loss - least;
}

/* A lane for each fold. With the row's weight v, and d = loss - saturated loss, the sums of v, v loss, v d,
 * v^2, v^2 d and v^2 d^2. */
typedef cd_add_held_out_losses_args cd_sum_held_out_losses_args;

enum {
    CD_HELD_WEIGHT,
    CD_HELD_LOSS,
    CD_HELD_EXCESS,
    CD_HELD_SQUARES,
    CD_HELD_SQUARES_BY_D,
    CD_HELD_SQUARES_BY_DD
};

CD_SHARED void cd_stage_sum_held_out_losses(const cd_sum_held_out_losses_args *a, cd_lane at,
                                            cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const double v = !r->fold                      ? a->weights[at.item]
                     : r->fold[at.item] == at.lane ? cd_joint_weight(r, at.item)
                                                   : 0;
    if (v == 0)
        return;
    const double d = a->losses[2 * at.item + 1];
    sums->sum[CD_HELD_WEIGHT] += v;
    sums->sum[CD_HELD_LOSS] += v * a->losses[2 * at.item];
    sums->sum[CD_HELD_EXCESS] += v * d;
    sums->sum[CD_HELD_SQUARES] += v * v;
    sums->sum[CD_HELD_SQUARES_BY_D] += v * v * d;
    sums->sum[CD_HELD_SQUARES_BY_DD] += v * v * d * d;
}
