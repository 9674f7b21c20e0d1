/* Conjugate gradients on the objective itself, with a line search along the margins. Each direction is a
 * proximal step from the last direction's momentum, so weights reach 0 and leave it without a restart. The
 * columns are centred, so the bias steps by itself, and the host does that. */
#include "solver/joint/state.h"

static bool uses_head(const cd_joint *j, cd_joint_view view)
{
    return view.count > 0 && cd_joint_has_head(j);
}

/* Sums each lane's `change` too. */
static void advance_rows(cd_joint *j, cd_advance_rows_args args)
{
    cd_lane_sums *losses = args.sums_loss ? j->loss_totals : NULL;
    cd_send_lanes(j);
    CD_FOR_JOINT_SHARDS (j, s) {
        args.rows = s->rows;
        (j->width > 1 ? cd_run_advance_classes : cd_run_advance_rows)(
            s->queue, &args, cd_by_problem(j, s->x.rows), cd_row_totals(j, s, losses));
        cd_run_sum_changes(s->queue, &(cd_sum_changes_args){s->rows}, cd_by_lane(j, s->x.rows),
                           cd_row_totals(j, s, j->change_totals));
    }
    cd_add_over_shards(j, losses, j->count);
    cd_add_over_shards(j, j->change_totals, j->lanes);
}

void cd_find_joint_curvature(cd_joint *j, bool moves)
{
    advance_rows(j, (cd_advance_rows_args){.moves = moves, .finds_curvature = true});
    cd_await_totals(j);
    for (int lane = 0; lane < j->lanes; lane++)
        j->lane.curvature_sum[lane] = j->change_totals[lane].sum[0];
}

/* A dense column meets every row, so the lane's sum of h says enough about it. */
static void renew_preconditioner(cd_joint *j, cd_joint_view view, bool moves)
{
    cd_find_joint_curvature(j, moves);
    if (uses_head(j, view))
        cd_renew_joint_head(j);
    if (!view.is_dense)
        cd_multiply_slopes(j, view, true);
    cd_send_lanes(j);
    CD_FOR_JOINT_SHARDS (j, s)
        cd_run_take_diagonal(s->queue, &(cd_take_diagonal_args){cd_columns_of(j, s, view), !view.is_dense},
                             cd_by_lane(j, view.count), NULL);
}

static double lone_bias_step(const cd_joint *j, int lane)
{
    const double curvature = j->lane.curvature_sum[lane];
    return curvature > 0 ? -j->lane.theta_sum[lane] / curvature : 0;
}

/* The gap that the slopes would prove. Without a ridge they must be scaled down until alpha allows them,
 * which costs about the square of that share of the loss. */
static double foresee_gap(const cd_joint *j, int p, cd_lane_sums sums)
{
    const double alpha = j->lane.alpha[p * j->width], lambda = j->lane.lambda[p * j->width];
    const double penalty = sums.sum[CD_PENALTY], work = sums.sum[CD_WORK];
    const double scale = sums.largest > alpha ? alpha / sums.largest : 1;
    const double scaled = penalty - scale * work + (1 - scale) * (1 - scale) * cd_problem_size(&j->now[p]);
    const double plain = lambda > 0 ? penalty - work + sums.sum[CD_CONJUGATE] / (2 * lambda) : INFINITY;
    return alpha == 0 && lambda > 0 ? plain : CD_MIN(plain, scaled);
}

/* The momentum is Hestenes and Stiefel's, from the gradient's change, which forgives a change of the active
 * set. Columns that have been at rest have no such change, so then it stays as it was. */
static void take_gradient_totals(cd_joint *j, int p, bool keeps_momentum)
{
    cd_joint_problem *problem = &j->now[p];
    const cd_lane_sums sums = cd_totals_of(j, j->totals, p);
    const int first = p * j->width;
    double step_by_change = sums.sum[CD_STEP_BY_CHANGE],
           direction_by_change = sums.sum[CD_DIRECTION_BY_CHANGE];
    problem->objective = problem->loss + sums.sum[CD_PENALTY];
    problem->penalty = sums.sum[CD_PENALTY];
    problem->nonzeros = sums.sum[CD_NONZERO_WEIGHTS];
    problem->foreseen_gap = foresee_gap(j, p, sums);
    const double cost_of_imbalance =
        j->alpha == 0 && j->lambda > 0
            ? CD_CLASS_SPREAD * j->mean_variance * (double)j->columns / (2 * j->lane.lambda[first])
            : 0;
    for (int lane = first; lane < first + j->width; lane++) {
        const double change = j->lane.theta_sum[lane] - j->last_theta_sums[lane],
                     step = lone_bias_step(j, lane);
        step_by_change += j->lane.reach[lane] * step * change;
        direction_by_change += j->lane.bias_step[lane] * change;
        problem->foreseen_gap +=
            j->lane.theta_sum[lane] * (j->lane.theta_sum[lane] * cost_of_imbalance - step);
    }
    const double momentum = keeps_momentum ? j->lane.momentum[first] : -step_by_change / direction_by_change;
    cd_set_lanes(j, j->lane.momentum, p,
                 j->lane.length[first] > 0 && momentum > 0 && isfinite(momentum) ? momentum : 0);
}

static void take_gradient(cd_joint *j, cd_joint_view view)
{
    CD_FOR_JOINT_SHARDS (j, s)
        if (j->problem.fits_bias)
            cd_run_take_theta_sums(
                s->queue, &(cd_take_theta_sums_args){s->rows.lane, cd_column_totals(j, s, j->change_totals)},
                (cd_lane_shape){j->lanes, 1, 0, NULL}, NULL);
    if (!uses_head(j, view)) {
        CD_RUN_ON_WEIGHTS(j, view, take_gradient, cd_by_lane, j->totals);
        cd_await_totals(j);
        return;
    }
    CD_RUN_ON_WEIGHTS(j, view, pose_head, cd_by_lane, j->totals);
    cd_solve_joint_head(j);
    CD_RUN_ON_WEIGHTS(j, view, measure_head, cd_by_lane, j->more_totals);
    cd_await_totals(j);
    CD_FOR_JOINT_SHARDS (j, s)
        for (int lane = 0; lane < j->lanes; lane++)
            s->totals[lane].sum[CD_STEP_BY_CHANGE] = j->more_totals[lane].sum[CD_STEP_BY_CHANGE];
}

void cd_find_joint_gradient(cd_joint *j, cd_joint_view view, cd_gradient_plan plan)
{
    if (plan.renews)
        renew_preconditioner(j, view, plan.moves);
    advance_rows(j, (cd_advance_rows_args){.moves = plan.moves && !plan.renews, .sums_loss = plan.sums_loss});
    cd_multiply_slopes(j, view, false);
    take_gradient(j, view);
    for (int lane = 0; lane < j->lanes; lane++) {
        j->last_theta_sums[lane] = j->lane.theta_sum[lane];
        j->lane.theta_sum[lane] = j->problem.fits_bias ? j->change_totals[lane].sum[0] : 0;
        j->lane.bias[lane] += j->lane.length[lane] > 0 ? j->lane.length[lane] * j->lane.shift[lane] : 0;
    }
    for (int p = 0; plan.sums_loss && p < j->count; p++)
        j->now[p].loss = j->loss_totals[p].sum[CD_LANE_LOSS];
    for (int p = 0; p < j->count; p++) {
        cd_joint_problem *problem = &j->now[p];
        const double foreseen = problem->objective + j->lane.length[p * j->width] * problem->slope / 2;
        take_gradient_totals(j, p, view.count > j->working.count);
        if (!plan.sums_loss) {
            problem->objective = foreseen;
            problem->loss = foreseen - problem->penalty;
        }
    }
}

void cd_choose_working_columns(cd_joint *j)
{
    if (j->alpha == 0)
        return;
    if (j->width > 1 && !j->problem.positive)
        CD_RUN_ON_WEIGHTS(j, j->working, centre_weights, cd_by_problem, NULL);
    CD_FOR_JOINT_SHARDS (j, s)
        cd_run_choose_columns(s->queue,
                              &(cd_choose_columns_args){s->columns, j->lanes, CD_WORKING_SHARE, s->wanted},
                              (cd_lane_shape){j->columns, 1, j->lanes, NULL}, NULL);
    cd_list_working_columns(j);
}

static void measure_line(cd_joint *j)
{
    CD_FOR_JOINT_SHARDS (j, s)
        (j->width > 1 ? cd_run_measure_line_of_classes : cd_run_measure_line)(
            s->queue, &(cd_measure_line_args){s->rows}, cd_by_problem(j, s->x.rows),
            cd_row_totals(j, s, j->more_totals));
    cd_add_over_shards(j, j->more_totals, j->count);
    cd_await_totals(j);
}

/* Also measures the line at the length that the last step took. */
static void find_direction(cd_joint *j, cd_joint_view view)
{
    for (int lane = 0; lane < j->lanes; lane++) {
        j->lane.bias_step[lane] =
            j->lane.momentum[lane] * j->lane.bias_step[lane] + j->lane.reach[lane] * lone_bias_step(j, lane);
        j->lane.length[lane] = j->now[lane / j->width].is_done ? 0 : 1.0 / CD_JOINT_OVERREACH;
    }
    cd_send_lanes(j);
    if (uses_head(j, view))
        CD_RUN_ON_WEIGHTS(j, view, take_head_direction, cd_by_lane, NULL);
    else
        CD_RUN_ON_WEIGHTS(j, view, make_direction, cd_by_lane, NULL);
    if (j->width > 1 && j->alpha == 0 && !j->problem.positive)
        CD_RUN_ON_WEIGHTS(j, view, centre_direction, cd_by_problem, NULL);
    CD_RUN_ON_WEIGHTS(j, view, measure_direction, cd_by_lane, j->totals);
    CD_FOR_JOINT_SHARDS (j, s)
        cd_run_take_mean_steps(s->queue, &(cd_take_mean_steps_args){s->rows.lane, s->totals},
                               (cd_lane_shape){j->lanes, 1, 0, NULL}, NULL);
    cd_multiply_direction(j, view);
    measure_line(j);
}

static void start_line_search(cd_joint *j, int p)
{
    cd_joint_problem *problem = &j->now[p];
    const cd_lane_sums sums = cd_totals_of(j, j->totals, p);
    problem->rise = sums.sum[CD_PENALTY_RISE];
    problem->bend = sums.sum[CD_PENALTY_BEND];
    problem->slope = sums.sum[CD_LOSS_FALL] + problem->rise;
    /* Rounding must not lengthen a whole step, or a weight bound for 0 would miss it. */
    problem->longest = sums.largest > 0.999 ? 1 : 1 / sums.largest;
    for (int lane = p * j->width; lane < (p + 1) * j->width; lane++) {
        j->lane.shift[lane] = cd_shift_of(j->lane.bias_step[lane], &j->totals[lane]);
        problem->slope += j->lane.theta_sum[lane] * j->lane.bias_step[lane];
    }
    problem->too_short = problem->best = 0;
    problem->too_long = INFINITY;
    if (!(problem->slope < 0 && isfinite(problem->slope)))
        cd_set_lanes(j, j->lane.length, p, 0);
}

/* Takes the slope and the curvature at a length. Returns the length to try next, or 0 once `best` is found.
 */
static double next_length(cd_joint_problem *problem, double length, double slope, double curvature)
{
    const double newton = length - slope / curvature,
                 secant = length * problem->slope / (problem->slope - slope);
    *(slope < 0 ? &problem->too_short : &problem->too_long) = length;
    const double low = problem->too_short, high = problem->too_long;
    const bool is_inside = newton >= low && newton <= high && newton > 0;
    const bool agree = fabs(newton - secant) <= CD_FLAT_ENOUGH * CD_MIN(newton, length);
    problem->best = is_inside && isfinite(newton) ? newton : length;
    if ((is_inside && agree) || (slope < 0 && length >= problem->longest))
        return 0;
    if (fabs(slope) <= -CD_FLAT_ENOUGH * problem->slope) {
        problem->best = CD_MIN(CD_MAX(problem->best, length / 2), length * 1.5);
        return 0;
    }
    problem->best = low;
    if (isinf(high))
        return CD_MIN(is_inside ? CD_MIN(newton, 8 * length) : 8 * length, problem->longest);
    if (high - low < 1e-2 * high)
        return 0;
    /* Down an exponential, Newton's steps are far too short. */
    const double margin = (high - low) / 4;
    if (is_inside && (slope < 0 ? newton < high - margin / 4 : newton < high - margin))
        return newton;
    return low > 0 ? (low + high) / 2 : high / 8;
}

/* Returns whether some lengths are still to be measured. */
static bool take_line_totals(cd_joint *j)
{
    bool goes_on = false;
    for (int p = 0; p < j->count; p++) {
        cd_joint_problem *problem = &j->now[p];
        const double length = j->lane.length[p * j->width], *sums = j->more_totals[p].sum;
        if (length == 0)
            continue;
        const double next =
            next_length(problem, length, sums[CD_LINE_SLOPE] + problem->rise + length * problem->bend,
                        sums[CD_LINE_CURVATURE] + problem->bend);
        cd_set_lanes(j, j->lane.length, p, next);
        goes_on |= next > 0;
    }
    return goes_on && !cd_joint_failed(j);
}

/* The proximal step reaches further than the last one went, so that the line search, which must stop at its
 * end, seldom wants more. */
void cd_find_joint_step(cd_joint *j, cd_joint_view view)
{
    find_direction(j, view);
    for (int p = 0; p < j->count; p++)
        start_line_search(j, p);
    for (int round = 0; take_line_totals(j) && round < CD_MOST_LINE_ROUNDS; round++) {
        cd_send_lanes(j);
        measure_line(j);
    }
    for (int p = 0; p < j->count; p++) {
        cd_joint_problem *problem = &j->now[p];
        const double best = problem->best, reach = j->lane.reach[p * j->width];
        cd_set_lanes(j, j->lane.length, p, CD_MIN(best, problem->longest));
        if (best > 0)
            cd_set_lanes(j, j->lane.reach, p, reach * CD_MIN(CD_MAX(CD_JOINT_OVERREACH * best, 0.01), 4));
        problem->idle_steps = best > 0 || problem->is_done ? 0 : problem->idle_steps + 1;
        if (best == 0)
            problem->slope = 0;
        const bool is_quiet = !problem->is_done && !(problem->foreseen_gap < 0.99 * problem->least_gap) &&
                              -best * problem->slope < CD_QUIET_GAIN * cd_problem_size(problem);
        problem->quiet_steps = is_quiet ? problem->quiet_steps + 1 : 0;
        if (!is_quiet)
            problem->least_gap = fmin(problem->least_gap, problem->foreseen_gap);
    }
}

void cd_restart_steps(cd_joint *j)
{
    CD_FOR_JOINT_SHARDS (j, s)
        s->queue->backend->fill(s->queue, s->columns.direction, 0,
                                (size_t)(j->columns * j->stride) * sizeof(float));
    for (int lane = 0; lane < j->lanes; lane++) {
        j->lane.length[lane] = j->lane.momentum[lane] = j->lane.shift[lane] = j->lane.bias_step[lane] = 0;
        j->lane.reach[lane] =
            j->lane.reach[lane] > 0 && isfinite(j->lane.reach[lane]) ? j->lane.reach[lane] : 1;
    }
    for (cd_joint_problem *problem = j->now; problem < j->now + j->count; problem++) {
        problem->idle_steps = problem->quiet_steps = 0;
        problem->least_gap = INFINITY;
    }
}
