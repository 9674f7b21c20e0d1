/* The weights' part of an iteration. An item is a position in the list of columns. Unless a stage says
 * otherwise, it has a lane for each output. */
#pragma once

#include "model/penalty.h"
#include "solver/joint/work.h"

/* A weight under this is made 0, before its products become subnormal and slow. */
#define CD_LEAST_WEIGHT 1e-30

typedef struct {
    int64_t column, place, packed_place;
    const cd_column_facts *facts;
    double alpha, lambda;
} cd_lane_weight_view;

CD_SHARED cd_lane_weight_view cd_view_weight(const cd_joint_columns *c, cd_lane at)
{
    const int64_t column = at.listed;
    const cd_column_facts *facts = &c->facts[column];
    const cd_lane_weight_view view = {column,
                                      column * c->stride + at.lane,
                                      (c->is_packed ? at.item : column) * c->stride + at.lane,
                                      facts,
                                      c->lane.alpha[at.lane] * facts->alpha,
                                      c->lane.lambda[at.lane] * facts->lambda};
    return view;
}

/* The step s that minimises
 *     reach (gradient + lambda w) s + curvature (s - centre)^2 / 2 + reach alpha |w + s|.
 * Where the loss is flat for now, a weight that matters will have about the curvature of the last term. */
CD_SHARED double cd_lane_step(const cd_joint_columns *c, cd_lane_weight_view v, int lane, double w,
                              double gradient, double centre)
{
    const double curvature =
        c->diagonal[v.place] + v.lambda + c->least_curvature * v.alpha * v.facts->largest;
    const double scale = c->lane.reach[lane] * (1 / (curvature + 1e-100));
    const cd_penalty bounds = {0, 0, c->low, INFINITY};
    return cd_penalty_best_step(bounds, w, centre - scale * (gradient + v.lambda * w), scale * v.alpha);
}

/* The weights' part of the duality gap, for f = -X'theta: the sums of the penalty, of f w, and of twice the
 * penalty's conjugate times lambda. The largest is the least alpha that would allow every f. */
enum { CD_PENALTY, CD_WORK, CD_CONJUGATE, CD_STEP_BY_CHANGE, CD_DIRECTION_BY_CHANGE, CD_NONZERO_WEIGHTS };

/* `pull` is |f|, or 0 if a bound blocks that way. */
CD_SHARED void cd_add_gap_terms(const cd_joint_columns *c, cd_lane_weight_view v, double w, double gradient,
                                cd_lane_sums *sums)
{
    const double down = CD_MIN(gradient, -c->low), pull = CD_MAX(-gradient, down);
    const double excess = CD_MAX(pull - v.alpha, 0.0);
    sums->sum[CD_PENALTY] += v.alpha * fabs(w) + v.lambda / 2 * w * w;
    sums->sum[CD_WORK] -= gradient * w;
    sums->sum[CD_CONJUGATE] += excess * excess * v.facts->per_lambda;
    sums->sum[CD_NONZERO_WEIGHTS] += w != 0 ? 1.0 : 0.0;
    cd_lane_note_largest(sums, pull * v.facts->per_alpha);
}

typedef struct {
    cd_joint_columns columns;
} cd_take_gradient_args, cd_pose_head_args, cd_measure_head_args, cd_make_direction_args,
    cd_take_head_direction_args, cd_measure_direction_args, cd_centre_direction_args, cd_centre_weights_args,
    cd_zero_leftovers_args, cd_sum_exact_terms_args, cd_sum_lone_gains_args;

/* A weight after the last step. */
typedef struct {
    float w, gradient;
    double change; /* of the gradient, the ridge's included */
} cd_moved_weight;

/* The stages store it last: a GPU's load after a store waits for that store. */
CD_SHARED cd_moved_weight cd_take_step(const cd_joint_columns *c, cd_lane_weight_view v, int lane,
                                       cd_lane_sums *sums)
{
    const double direction = c->direction[v.place], step = c->lane.length[lane] * direction;
    const double product = ((const float *)c->product)[v.packed_place];
    const double moved = CD_MAX(c->w[v.place] + step, c->low);
    const float w = (float)(fabs(moved) < CD_LEAST_WEIGHT ? 0 : moved);
    const float gradient = (float)((product - v.facts->mean * c->lane.theta_sum[lane]) * v.facts->varies);
    const cd_moved_weight after = {w, gradient, (double)gradient - c->gradient[v.place] + v.lambda * step};
    cd_add_gap_terms(c, v, w, gradient, sums);
    sums->sum[CD_DIRECTION_BY_CHANGE] += direction * after.change;
    return after;
}

/* After X'theta. The momentum will come from the step without any, times the gradient's change. */
CD_SHARED void cd_stage_take_gradient(const cd_take_gradient_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    const cd_moved_weight after = cd_take_step(c, v, at.lane, sums);
    sums->sum[CD_STEP_BY_CHANGE] += after.change * cd_lane_step(c, v, at.lane, after.w, after.gradient, 0);
    c->w[v.place] = after.w;
    c->gradient[v.place] = after.gradient;
}

/* The same with a head, in two parts around its product. The change waits in `product`. */
CD_SHARED void cd_stage_pose_head(const cd_pose_head_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    const cd_moved_weight after = cd_take_step(c, v, at.lane, sums);
    c->packed[v.place] = (float)((after.gradient + v.lambda * after.w) * c->lane.head_scale[at.lane]);
    ((float *)c->product)[v.place] = (float)after.change;
    c->w[v.place] = after.w;
    c->gradient[v.place] = after.gradient;
}

CD_SHARED void cd_stage_measure_head(const cd_measure_head_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_columns *c = &a->columns;
    const int64_t place = at.item * c->stride + at.lane;
    sums->sum[CD_STEP_BY_CHANGE] -=
        c->lane.reach[at.lane] * c->solved[place] * ((const float *)c->product)[place];
}

/* direction = the proximal step, centred on momentum times the last direction. */
CD_SHARED void cd_stage_make_direction(const cd_make_direction_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    c->direction[v.place] = (float)cd_lane_step(c, v, at.lane, c->w[v.place], c->gradient[v.place],
                                                c->lane.momentum[at.lane] * c->direction[v.place]);
}

CD_SHARED void cd_stage_take_head_direction(const cd_take_head_direction_args *a, cd_lane at,
                                            cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const int64_t place = at.item * c->stride + at.lane;
    c->direction[place] =
        (float)(c->lane.momentum[at.lane] * c->direction[place] - c->lane.reach[at.lane] * c->solved[place]);
}

/* Lanes are problems. The classes' mean step does nothing for softmax, and the diagonal misjudges it. */
CD_SHARED void cd_stage_centre_direction(const cd_centre_direction_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const int64_t first = at.listed * c->stride + (int64_t)at.lane * c->width;
    float *direction = c->direction + first, sum = 0;
    const int width = c->width;
    CD_REDUCE_SHARE (at, k, width, reduction(+ : sum))
        sum += direction[k];
    const float mean = (float)cd_shared_sum(at, sum) / (float)width;
    CD_FOR_SHARE (at, k, width)
        direction[k] -= mean;
}

/* Along the direction, the sums of these. The largest is one over the length at which a weight first meets a
 * corner of its penalty. The penalty's slope is exact for the whole step, and an upper bound for a part. */
enum { CD_LOSS_FALL, CD_PENALTY_RISE, CD_PENALTY_BEND, CD_MEAN_STEP };

CD_SHARED void cd_stage_measure_direction(const cd_measure_direction_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    const double w = c->w[v.place], step = c->direction[v.place];
    /* A GPU divides by 0, or into it, very slowly. */
    const float inverse = 1 / (w != 0 ? (float)w : 1);
    const double has_corner = CD_MAX(v.alpha, c->low + 1) > 0 ? 1 : 0;
    sums->sum[CD_LOSS_FALL] += c->gradient[v.place] * step;
    sums->sum[CD_PENALTY_RISE] += v.alpha * (fabs(w + step) - fabs(w)) + v.lambda * w * step;
    sums->sum[CD_PENALTY_BEND] += v.lambda * step * step;
    sums->sum[CD_MEAN_STEP] += v.facts->mean * step;
    cd_lane_note_largest(sums, w != 0 ? has_corner * -step * inverse : 0);
}

/* Lanes are problems. Adding one t to a column's weights for all classes leaves the loss as it is, so this
 * takes the t with the least penalty, from one corner to the next. */
CD_SHARED void cd_stage_centre_weights(const cd_centre_weights_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const int width = c->width;
    at.lane *= width;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    float *w = c->w + v.place;
    for (int round = 0; round < width; round++) {
        float above = 0, below = 0, sum = 0, next_above = -FLT_MAX, next_below = -FLT_MAX; /* negated */
        CD_REDUCE_SHARE (at, k, width, reduction(+ : above, below, sum) reduction(max : next_above, next_below))
        {
            above += w[k] > 0 ? 1.F : 0.F;
            below += w[k] < 0 ? 1.F : 0.F;
            sum += w[k];
            next_above = w[k] > 0 ? CD_MAX(next_above, -w[k]) : next_above;
            next_below = w[k] < 0 ? CD_MAX(next_below, w[k]) : next_below;
        }
        const double ridge = v.lambda * cd_shared_sum(at, sum);
        const double down = v.alpha * (2 * cd_shared_sum(at, above) - width) + ridge;
        const double up = v.alpha * (2 * cd_shared_sum(at, below) - width) - ridge;
        if (!(down > 0 || up > 0))
            return;
        const float corner = -cd_shared_max(at, down > 0 ? next_above : next_below);
        const double far = v.lambda > 0 ? CD_MAX(down, up) / (v.lambda * width) : INFINITY;
        const float shift = (float)CD_MIN(far, (double)corner) * (down > 0 ? -1.F : 1.F);
        CD_FOR_SHARE (at, k, width)
            w[k] += shift;
        if (far < corner)
            return;
    }
}

/* A weight on its way to 0 gets there only by a whole step. Those whose own best is 0 take it now. */
CD_SHARED void cd_stage_zero_leftovers(const cd_zero_leftovers_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    const cd_penalty penalty = {v.alpha, v.lambda, c->low, INFINITY};
    const double curvature = c->diagonal[v.place] + c->least_curvature * v.alpha * v.facts->largest;
    if (c->w[v.place] != 0 &&
        cd_penalty_best_weight(penalty, c->w[v.place], c->gradient[v.place], curvature) == 0)
        c->w[v.place] = 0;
}

/* The diagonal is the sum of h x^2, from `product` or else from the lane's sum of h, with the share that
 * centring leaves. */
typedef struct {
    cd_joint_columns columns;
    bool from_product;
} cd_take_diagonal_args;

CD_SHARED void cd_stage_take_diagonal(const cd_take_diagonal_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    const double share = v.facts->square > 0 ? v.facts->variance / v.facts->square : 0;
    c->diagonal[v.place] = (float)(a->from_product ? share * ((const float *)c->product)[v.place]
                                                   : v.facts->variance * c->lane.curvature_sum[at.lane]);
}

/* One lane. A column is wanted if one of its weights is not 0, or has a slope near alpha. The others lose
 * their directions. */
typedef struct {
    cd_joint_columns columns;
    int lanes;
    float share; /* of alpha */
    uint8_t *wanted;
} cd_choose_columns_args;

CD_SHARED void cd_stage_choose_columns(const cd_choose_columns_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const int64_t first = at.item * c->stride;
    const int lanes = a->lanes;
    const float factor = a->share * (float)c->facts[at.item].alpha;
    float is_wanted = 0;
    CD_REDUCE_SHARE (at, k, lanes, reduction(+ : is_wanted)) {
        const bool is_near = fabsf(c->gradient[first + k]) > factor * (float)c->lane.alpha[k];
        is_wanted += ((c->w[first + k] != 0) | is_near) ? 1.F : 0.F;
    }
    const bool wanted = cd_shared_max(at, is_wanted) > 0, leaves = a->wanted[at.item] && !wanted;
    cd_meet_sharers(at);
    a->wanted[at.item] = wanted;
    CD_FOR_SHARE (at, k, leaves ? lanes : 0)
        c->direction[first + k] = 0;
}

/* to = from, by position in the list, as floats or doubles. */
typedef struct {
    int stride;
    const float *from;
    float *floats;
    double *doubles;
} cd_pack_lanes_args;

CD_SHARED void cd_stage_pack_lanes(const cd_pack_lanes_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const float number = a->from[at.listed * a->stride + at.lane];
    if (a->floats)
        a->floats[at.item * a->stride + at.lane] = number;
    else
        a->doubles[at.item * a->stride + at.lane] = number;
}

/* The terms of the gap, from an X'theta in doubles whose theta adds up to 0. */
CD_SHARED void cd_stage_sum_exact_terms(const cd_sum_exact_terms_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    cd_add_gap_terms(c, v, c->w[v.place], ((const double *)c->product)[v.place] * v.facts->varies, sums);
}

/* Sums what each weight would gain by moving alone with no penalty, and notes the largest. */
CD_SHARED void cd_stage_sum_lone_gains(const cd_sum_lone_gains_args *a, cd_lane at, cd_lane_sums *sums)
{
    const cd_joint_columns *c = &a->columns;
    const cd_lane_weight_view v = cd_view_weight(c, at);
    const double curvature = c->diagonal[v.place], slope = c->gradient[v.place];
    const double free_step = curvature > 0 ? -slope / curvature : 0;
    const double step = CD_MAX(free_step, c->low - c->w[v.place]);
    const double gain = -step * (slope + curvature * step / 2);
    sums->sum[0] += gain;
    cd_lane_note_largest(sums, gain);
}

/* Notes the largest lambda that equals a weight's curvature. */
typedef cd_take_gradient_args cd_note_lane_curvature_args;

CD_SHARED void cd_stage_note_lane_curvature(const cd_note_lane_curvature_args *a, cd_lane at,
                                            cd_lane_sums *sums)
{
    const cd_lane_weight_view v = cd_view_weight(&a->columns, at);
    cd_lane_note_largest(sums, a->columns.diagonal[v.place] / v.facts->lambda);
}

/* w = the given weights, kept within bounds. */
typedef struct {
    cd_joint_columns columns;
    const double *weights; /* [outputs][count] */
    int64_t count;
} cd_take_weights_args;

CD_SHARED void cd_stage_take_weights(const cd_take_weights_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_joint_columns *c = &a->columns;
    const double w =
        c->facts[at.item].is_unseen ? 0 : a->weights[(int64_t)c->lane.output[at.lane] * a->count + at.item];
    c->w[at.item * c->stride + at.lane] = (float)CD_MIN(CD_MAX(w, CD_MAX(c->low, -FLT_MAX)), FLT_MAX);
}

/* Goes on by `share` of the last move along a path, but not past 0 under an L1 penalty. */
typedef struct {
    float *w, *earlier;
    int stride;
    float share;
    bool keeps_signs;
} cd_follow_path_args;

CD_SHARED void cd_stage_follow_path(const cd_follow_path_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const int64_t place = at.item * a->stride + at.lane;
    const float w = a->w[place], next = w + a->share * (w - a->earlier[place]);
    a->earlier[place] = w;
    a->w[place] = a->keeps_signs && !(w * next > 0) ? 0 : next;
}
