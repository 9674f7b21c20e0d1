/* The objective from the weights, and a bound from the slopes at the kept margins, both in doubles and from
 * the data itself. However the floats came by those weights and margins, the difference bounds the error. */
#include "solver/joint/state.h"

/* As the scale of the dual point: only theta itself is wanted. */
static const double NO_CONJUGATE = -1;

/* Waits for a tile's totals, and adds them to those of all rows. */
static void add_tile(cd_joint *j, cd_range rows)
{
    cd_await_totals(j);
    for (int lane = 0; lane < 2 * j->stride; lane++) {
        if (rows.first == 0)
            j->tile_totals[lane] = j->totals[lane];
        else
            cd_lane_sums_merge(&j->tile_totals[lane], &j->totals[lane]);
    }
}

static double value_with_rounding(const cd_lane_sums *sums)
{
    return sums->sum[CD_EXACT_VALUE] + CD_ROUNDING_OF_TERMS * sums->sum[CD_EXACT_MAGNITUDE];
}

void cd_find_exact_loss(cd_joint *j)
{
    cd_send_lanes(j);
    CD_FOR_TILES (j, rows) {
        cd_multiply_weights_exactly(j, rows);
        CD_FOR_JOINT_SHARDS (j, s)
            cd_run_take_margins(s->queue,
                                &(cd_take_margins_args){s->rows, rows.first, (void *)s->rows.change},
                                cd_by_problem(j, cd_rows_in(s, rows)), cd_row_totals(j, s, j->totals));
        cd_add_over_shards(j, j->totals, j->count);
        add_tile(j, rows);
    }
    for (int p = 0; p < j->count; p++) {
        j->now[p].loss = j->tile_totals[p].sum[CD_EXACT_VALUE];
        j->now[p].rounding = CD_ROUNDING_OF_TERMS * j->tile_totals[p].sum[CD_EXACT_MAGNITUDE];
    }
}

/* Leaves each problem's conjugate in the tiles' totals, and each lane's sides in the further ones. */
static void make_dual_point(cd_joint *j, bool multiplies)
{
    cd_send_lanes(j);
    CD_FOR_TILES (j, rows) {
        CD_FOR_JOINT_SHARDS (j, s) {
            const cd_make_dual_point_args args = {s->rows, rows.first, (void *)s->rows.change};
            cd_run_make_dual_point(s->queue, &args, cd_by_problem(j, cd_rows_in(s, rows)),
                                   cd_row_totals(j, s, j->totals));
            cd_run_sum_sides(s->queue, &args, cd_by_lane(j, cd_rows_in(s, rows)),
                             cd_row_totals(j, s, j->more_totals));
        }
        cd_add_over_shards(j, j->totals, j->count);
        cd_add_over_shards(j, j->more_totals, j->lanes);
        if (multiplies)
            cd_multiply_tile_exactly(j, rows);
        add_tile(j, rows);
    }
}

static double side(const cd_joint *j, int lane, int which)
{
    return j->more_tile_totals[lane].sum[which];
}

static double imbalance(const cd_joint *j, int lane)
{
    return side(j, lane, CD_POSITIVE_SIDE) - side(j, lane, CD_NEGATIVE_SIDE);
}

/* The classes with too much probability give it, in their own rows, to those with too little. A class's own
 * rows hold its weight less its negative side. */
static void plan_cuts_of_classes(cd_joint *j, int p)
{
    const int first = p * j->width, end = first + j->width;
    const double *class_weights = j->class_weights + (j->now - j->problems) * j->width;
    double lack = 0;
    for (int lane = first; lane < end; lane++)
        lack += fmax(-imbalance(j, lane), 0);
    for (int lane = first; lane < end && lack > 0; lane++) {
        const double excess = imbalance(j, lane),
                     held = class_weights[lane] - side(j, lane, CD_NEGATIVE_SIDE);
        j->lane.cut[lane] = excess > 0 && held > excess ? excess / held : 0;
        j->lane.other_cut[lane] = fmax(-excess, 0) / lack;
    }
}

static void plan_cuts(cd_joint *j, int p)
{
    if (j->width > 1) {
        plan_cuts_of_classes(j, p);
        return;
    }
    const double excess = imbalance(j, p);
    j->lane.cut[p] = excess > 0 ? excess / side(j, p, CD_POSITIVE_SIDE) : 0;
    j->lane.other_cut[p] = excess < 0 ? -excess / side(j, p, CD_NEGATIVE_SIDE) : 0;
}

/* The cuts are not trusted: the sums are checked as they came out. */
static bool is_balanced(const cd_joint *j, int p)
{
    for (int lane = p * j->width; j->problem.fits_bias && lane < (p + 1) * j->width; lane++) {
        const double sizes = side(j, lane, CD_POSITIVE_SIDE) + side(j, lane, CD_NEGATIVE_SIDE);
        if (!(fabs(imbalance(j, lane)) <= CD_ALLOWED_IMBALANCE * sizes))
            return false;
    }
    return true;
}

static void raise_bound(cd_joint *j, int p, double conjugate_of_penalty)
{
    const double bound =
        -value_with_rounding(&j->tile_totals[p]) - (1 + CD_ROUNDING_OF_TERMS) * conjugate_of_penalty;
    if (isfinite(bound) && bound > j->now[p].bound)
        j->now[p].bound = bound;
}

static void take_penalty(cd_joint *j, int p, const cd_lane_sums *sums)
{
    cd_joint_problem *problem = &j->now[p];
    const bool was_cut =
        j->alpha * problem->weight > CD_LARGEST_ALPHA || j->lambda * problem->weight > CD_LARGEST_LAMBDA;
    problem->nonzeros = sums->sum[CD_NONZERO_WEIGHTS];
    problem->penalty = was_cut && problem->nonzeros > 0 ? INFINITY : sums->sum[CD_PENALTY];
}

static void find_objectives(cd_joint *j)
{
    cd_find_exact_loss(j);
    for (int p = 0; p < j->count; p++)
        j->now[p].objective = j->now[p].loss + j->now[p].penalty;
}

void cd_evaluate_group(cd_joint *j)
{
    CD_FOR_JOINT_SHARDS (j, s)
        s->queue->backend->fill(s->queue, s->columns.product, 0,
                                (size_t)(j->columns * j->stride) * sizeof(double));
    cd_send_lanes(j);
    CD_RUN_ON_WEIGHTS(j, j->all, sum_exact_terms, cd_by_lane, j->totals);
    cd_await_totals(j);
    for (int p = 0; p < j->count; p++) {
        const cd_lane_sums sums = cd_totals_of(j, j->totals, p);
        take_penalty(j, p, &sums);
    }
    find_objectives(j);
}

/* With X'theta in hand: bounds the problem by theta itself if it has a ridge, and sets the scale at which
 * theta needs none. A theta that is no dual point gets the scale 0, which always is one. */
static double bound_by_ridge(cd_joint *j, int p)
{
    cd_joint_problem *problem = &j->now[p];
    const cd_lane_sums sums = cd_totals_of(j, j->totals, p);
    const double alpha = j->lane.alpha[p * j->width], lambda = j->lane.lambda[p * j->width];
    const bool is_sound = is_balanced(j, p) && isfinite(sums.sum[CD_WORK]) && !isnan(sums.sum[CD_CONJUGATE]);
    take_penalty(j, p, &sums);
    if (is_sound && lambda > 0)
        raise_bound(j, p, sums.sum[CD_CONJUGATE] / (2 * lambda));
    cd_set_lanes(j, j->lane.scale, p,
                 !is_sound              ? 0
                 : sums.largest > alpha ? (1 - 4 * DBL_EPSILON) * alpha / sums.largest
                                        : 1);
    return is_sound ? sums.largest / problem->weight : INFINITY;
}

double cd_prove_group(cd_joint *j)
{
    for (int lane = 0; lane < j->lanes; lane++) {
        j->lane.cut[lane] = j->lane.other_cut[lane] = 0;
        j->lane.scale[lane] = NO_CONJUGATE;
    }
    if (j->problem.fits_bias)
        make_dual_point(j, false);
    for (int p = 0; p < j->count; p++) {
        if (j->problem.fits_bias)
            plan_cuts(j, p);
        cd_set_lanes(j, j->lane.scale, p, j->lambda > 0 ? 1 : NO_CONJUGATE);
    }
    make_dual_point(j, true);
    CD_RUN_ON_WEIGHTS(j, j->all, sum_exact_terms, cd_by_lane, j->totals);
    cd_await_totals(j);
    double least_alpha = 0;
    bool needs_scaling = j->alpha > 0;
    for (int p = 0; p < j->count; p++) {
        least_alpha = fmax(least_alpha, bound_by_ridge(j, p));
        needs_scaling |= !(j->now[p].bound > 0);
    }
    if (needs_scaling)
        make_dual_point(j, false);
    for (int p = 0; needs_scaling && p < j->count; p++)
        raise_bound(j, p, 0);
    find_objectives(j);
    return least_alpha;
}

double cd_problem_size(const cd_joint_problem *problem)
{
    return fmax(fabs(problem->objective), problem->smallest_size);
}

double cd_problem_gap(const cd_joint_problem *problem)
{
    const double objective = problem->objective, bound = problem->bound;
    const double error = objective + problem->rounding + CD_ROUNDING_OF_TERMS * problem->penalty - bound;
    return cd_relative_error(error, objective, bound, problem->smallest_size);
}
