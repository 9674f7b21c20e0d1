/* The rows' part of an iteration, in floats. Unless it says otherwise, a stage's lanes are the problems. */
#pragma once

#include "solver/joint/work.h"

/* Makes the labels the y of the loss's formulas. */
typedef struct {
    cd_joint_rows rows;
} cd_make_targets_args, cd_sum_lane_weights_args, cd_sum_changes_args, cd_measure_line_args;

CD_SHARED void cd_stage_make_targets(const cd_make_targets_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_rows *r = &a->rows;
    r->labels[at.item] = cd_loss_target(r->loss, r->classes, r->class_count, r->labels[at.item]);
}

/* For each lane, the weight of its rows: in its class, outside it, and their number. */
enum { CD_WEIGHT_INSIDE, CD_WEIGHT_OUTSIDE, CD_WEIGHTED_ROWS };

CD_SHARED void cd_stage_sum_lane_weights(const cd_sum_lane_weights_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const double weight = cd_lane_weight(r, at.item, at.lane), y = cd_lane_target(r, at.item, at.lane);
    const bool is_inside = r->width > 1 ? y == r->lane.output[at.lane] : y > 0;
    sums->sum[CD_WEIGHT_INSIDE] += is_inside ? weight : 0;
    sums->sum[CD_WEIGHT_OUTSIDE] += is_inside ? 0 : weight;
    sums->sum[CD_WEIGHTED_ROWS] += weight > 0;
}

/* For each lane, the sum of `change`. */
CD_SHARED void cd_stage_sum_changes(const cd_sum_changes_args *a, cd_lane at, cd_lane_sums *sums)
{
    sums->sum[0] += a->rows.change[at.item * a->rows.stride + at.lane];
}

/* margin += length (Xd + shift), if it `moves`. Then `change` becomes weight l'(m), or weight l''(m). */
typedef struct {
    cd_joint_rows rows;
    bool moves, finds_curvature, sums_loss;
} cd_advance_rows_args, cd_advance_classes_args;

enum { CD_LANE_LOSS, CD_LANE_MAGNITUDE };

CD_SHARED void cd_stage_advance_rows(const cd_advance_rows_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const int64_t place = at.item * r->stride + at.lane;
    const double length = a->moves ? r->lane.length[at.lane] : 0,
                 weight = cd_lane_weight(r, at.item, at.lane);
    float m = r->margin[place];
    if (length != 0)
        r->margin[place] = m = (float)(m + length * (r->change[place] + r->lane.shift[at.lane]));
    if (weight == 0) {
        r->change[place] = 0;
        return;
    }
    const double y = cd_lane_target(r, at.item, at.lane);
    const cd_derivatives d = cd_loss_derivatives(r->loss, m, y);
    r->change[place] = (float)(weight * (a->finds_curvature ? d.safe_curvature : d.slope));
    if (a->sums_loss)
        sums->sum[CD_LANE_LOSS] += weight * cd_loss_value(r->loss, m, y);
}

CD_SHARED void cd_stage_advance_classes(const cd_advance_classes_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const int width = r->width, first = at.lane * width, own = (int)r->labels[at.item];
    float *__restrict__ m = r->margin + at.item * r->stride + first;
    float *__restrict__ u = r->change + at.item * r->stride + first;
    const float *__restrict__ shift = r->lane.shift + first;
    const float length = a->moves ? (float)r->lane.length[first] : 0;
    const float weight = (float)cd_lane_weight(r, at.item, first);
    int32_t highest = INT32_MIN;
    if (length != 0) {
        CD_REDUCE_SHARE (at, k, width, reduction(max : highest)) {
            m[k] += length * (u[k] + shift[k]);
            highest = cd_higher(highest, m[k]);
        }
    } else {
        CD_REDUCE_SHARE (at, k, width, reduction(max : highest))
            highest = cd_higher(highest, m[k]);
    }
    const float top = cd_shared_max(at, cd_float_in_order(highest));
    float others = 0;
    CD_REDUCE_SHARE (at, k, width, reduction(+ : others)) {
        const float power = cd_exp_of_negative(m[k] - top);
        u[k] = power;
        others += power * (float)(k != own);
    }
    others = (float)cd_shared_sum(at, others);
    cd_meet_sharers(at);
    const float below = m[own] - top, total = others + cd_exp_of_negative(below), share = 1 / total;
    if (a->finds_curvature) {
        CD_FOR_SHARE (at, k, width)
            u[k] = weight * share * u[k] * share * (k == own ? others : total - u[k]);
    } else {
        CD_FOR_SHARE (at, k, width)
            u[k] = weight * share * (k == own ? -others : u[k]);
    }
    if (a->sums_loss && at.rank == 0 && weight > 0)
        sums->sum[CD_LANE_LOSS] += weight * (logf(total) - below);
}

/* The loss's slope and curvature along the step, at its `length`. */
typedef cd_measure_line_args cd_measure_line_of_classes_args;

enum { CD_LINE_SLOPE, CD_LINE_CURVATURE };

CD_SHARED void cd_stage_measure_line(const cd_measure_line_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const int64_t place = at.item * r->stride + at.lane;
    const double length = r->lane.length[at.lane], weight = cd_lane_weight(r, at.item, at.lane);
    if (length == 0 || weight == 0)
        return;
    const double u = r->change[place] + r->lane.shift[at.lane];
    const cd_derivatives d =
        cd_loss_derivatives(r->loss, r->margin[place] + length * u, cd_lane_target(r, at.item, at.lane));
    sums->sum[CD_LINE_SLOPE] += weight * d.slope * u;
    sums->sum[CD_LINE_CURVATURE] += weight * d.curvature * u * u;
}

/* The mean and the variance of the step under the probabilities, measured from the row's own class. */
CD_SHARED void cd_stage_measure_line_of_classes(const cd_measure_line_of_classes_args *a, cd_lane at,
                                                cd_lane_sums *sums)
{
    const cd_joint_rows *r = &a->rows;
    const int width = r->width, first = at.lane * width, own = (int)r->labels[at.item];
    const float *__restrict__ m = r->margin + at.item * r->stride + first;
    const float *__restrict__ u = r->change + at.item * r->stride + first;
    const float *__restrict__ shift = r->lane.shift + first;
    const float length = (float)r->lane.length[first];
    const double weight = cd_lane_weight(r, at.item, first);
    if (length == 0 || weight == 0)
        return;
    const float origin = u[own] + shift[own];
    int32_t highest = INT32_MIN;
    CD_REDUCE_SHARE (at, k, width, reduction(max : highest))
        highest = cd_higher(highest, m[k] + length * (u[k] + shift[k] - origin));
    const float top = cd_shared_max(at, cd_float_in_order(highest));
    float total = 0, sum = 0, squares = 0;
    CD_REDUCE_SHARE (at, k, width, reduction(+ : total, sum, squares)) {
        const float step = u[k] + shift[k] - origin, below = m[k] + length * step - top;
        const float power = cd_exp_of_negative(below);
        total += power;
        sum += power * step;
        squares += power * step * step;
    }
    const double share = 1 / cd_shared_sum(at, total), mean = cd_shared_sum(at, sum) * share;
    sums->sum[CD_LINE_SLOPE] += weight * sum * share;
    sums->sum[CD_LINE_CURVATURE] += weight * (squares * share - (at.rank == 0 ? mean * mean : 0));
}
