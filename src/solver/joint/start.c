/* Where a joint fit starts: at w = 0 with the best bias, or at a model's weights. */
#include "solver/joint/state.h"

enum { MOST_BIAS_STEPS = 100 };

/* Weighs each problem and its classes. Without offsets, the odds of a class give its best bias. */
static void weigh_group(cd_joint *j)
{
    const ptrdiff_t first = (j->now - j->problems) * j->width;
    cd_send_lanes(j);
    CD_FOR_JOINT_SHARDS (j, s)
        cd_run_sum_lane_weights(s->queue, &(cd_sum_lane_weights_args){s->rows}, cd_by_lane(j, s->x.rows),
                                cd_row_totals(j, s, j->totals));
    cd_add_over_shards(j, j->totals, j->lanes);
    cd_await_totals(j);
    for (int lane = 0; lane < j->lanes; lane++) {
        cd_joint_problem *problem = &j->now[lane / j->width];
        const double inside = j->totals[lane].sum[CD_WEIGHT_INSIDE],
                     outside = j->totals[lane].sum[CD_WEIGHT_OUTSIDE];
        const bool has_classes = j->problem.class_count > 0 && j->problem.fits_bias;
        problem->weight = inside + outside;
        problem->has_one_class = has_classes && j->width == 1 && (inside == 0 || outside == 0);
        j->class_weights[first + lane] = inside;
        const double odds = log(inside / (j->width > 1 ? problem->weight / j->width : outside));
        const bool has_odds =
            has_classes && (problem->has_one_class || cd_losses[j->problem.loss.kind].probabilistic);
        j->lane.bias[lane] = has_odds ? fmax(fmin(odds, CD_SURE_MARGIN), -CD_SURE_MARGIN) : 0;
    }
}

/* Errors are relative to the objective, but to no less than 1e-8 of the best that the bias alone can do, nor
 * 1e-20 of the rows' weight where the margins have no unit. So it matters whether that best was found, which
 * this returns. */
static bool fit_biases(cd_joint *j)
{
    const cd_joint_view none = {0};
    cd_find_exact_loss(j);
    cd_restart_steps(j);
    j->working = none;
    for (int step = 0; step <= MOST_BIAS_STEPS && !cd_joint_failed(j); step++) {
        cd_find_joint_gradient(j, none,
                               (cd_gradient_plan){.moves = step > 0, .sums_loss = true, .renews = true});
        bool is_done = true;
        for (cd_joint_problem *problem = j->now; problem < j->now + j->count; problem++) {
            problem->smallest_size = fmax(1e-8 * fabs(problem->loss),
                                          j->problem.class_count > 0 ? 1e-20 * problem->weight : DBL_MIN);
            problem->is_done = problem->has_one_class || problem->idle_steps > 0 ||
                               !(problem->foreseen_gap > CD_BEST_BIAS_GAP * cd_problem_size(problem));
            is_done &= problem->is_done;
        }
        if (is_done || step == MOST_BIAS_STEPS)
            break;
        for (int lane = 0; lane < j->lanes; lane++)
            j->lane.momentum[lane] = 0;
        cd_find_joint_step(j, none);
    }
    for (int lane = 0; lane < j->lanes; lane++)
        j->lane.reach[lane] = 1;
    for (const cd_joint_problem *problem = j->now; problem < j->now + j->count; problem++)
        if (!isfinite(problem->loss) ||
            !(problem->has_one_class ||
              problem->foreseen_gap <= CD_FOUND_BIAS_GAP * cd_problem_size(problem)))
            return false;
    return true;
}

bool cd_start_jointly(cd_joint *j)
{
    CD_FOR_JOINT_SHARDS (j, s)
        if (!j->is_at_start)
            s->queue->backend->fill(s->queue, s->weights, 0,
                                    (size_t)(cd_group_count(j) * j->columns * j->stride) *
                                        sizeof *s->weights);
    j->is_at_start = true;
    j->alpha = j->lambda = 0;
    for (int group = 0; group < cd_group_count(j); group++) {
        if (group > 0 && j->folds > 0 && cd_is_past(j->devices, j->problem.search_deadline))
            break;
        cd_enter_group(j, group);
        weigh_group(j);
        if (!fit_biases(j))
            return false;
        cd_leave_group(j);
    }
    return true;
}

/* A lasso's weights are linear in the strength between the points where one enters or leaves. */
void cd_follow_path(cd_joint *j, double strength)
{
    const double last = j->alpha + j->lambda, earlier = j->earlier_strength;
    const int64_t count = cd_group_count(j) * j->columns;
    j->earlier_strength = 0;
    if (!(strength < last) || (!j->shards->earlier_weights &&
                               !cd_joint_has_room(j, 4 * (size_t)(count * j->stride) * sizeof(float))))
        return;
    const double share = earlier > last ? fmin((last - strength) / (earlier - last), 1) : 0;
    CD_FOR_JOINT_SHARDS (j, s) {
        if (!s->earlier_weights)
            s->earlier_weights = cd_joint_zeros(s, count * j->stride, sizeof(float));
        const cd_follow_path_args args = {s->weights, s->earlier_weights, j->stride, (float)share,
                                          j->alpha > 0 || j->problem.positive};
        cd_run_follow_path(s->queue, &args, (cd_lane_shape){count, j->stride, 0, NULL}, NULL);
    }
    for (int k = 0; k < j->copies * j->outputs; k++) {
        const double bias = j->biases[k];
        j->biases[k] += share * (bias - j->earlier_biases[k]);
        j->earlier_biases[k] = bias;
    }
    j->earlier_strength = last;
    j->group = share > 0 ? -1 : j->group;
}

cd_status cd_joint_start_from(cd_joint *j, const cd_model *model, cd_error *err)
{
    const cd_keyed_values given = {model->count, model->keys, model->weights};
    double *weights[CD_MAX_SHARDS] = {0};
    CD_FOR_JOINT_SHARDS (j, s)
        weights[s - j->shards] = cd_values_by_column(s->queue, &s->x, given, j->outputs, 0);
    for (int k = 0; k < j->outputs; k++)
        j->biases[k] = j->problem.fits_bias ? model->bias[k] : 0;
    for (int group = 0; group < cd_group_count(j); group++) {
        cd_enter_group(j, group);
        cd_send_lanes(j);
        CD_FOR_JOINT_SHARDS (j, s)
            cd_run_take_weights(s->queue,
                                &(cd_take_weights_args){s->columns, weights[s - j->shards], j->columns},
                                cd_by_lane(j, j->columns), NULL);
    }
    CD_FOR_JOINT_SHARDS (j, s)
        s->queue->backend->release(s->queue, weights[s - j->shards]);
    j->group = -1;
    j->alpha = j->lambda = 0;
    j->is_at_start = false;
    return cd_devices_finish(j->devices, err);
}

cd_status cd_joint_scales(cd_joint *j, double *alpha, double *curvature, cd_error *err)
{
    if (!j->is_at_start)
        cd_start_jointly(j);
    *alpha = *curvature = 0;
    for (int group = 0; group < cd_group_count(j); group++) {
        if (*alpha > 0 && cd_is_past(j->devices, j->problem.search_deadline))
            break;
        if (cd_enter_group(j, group))
            cd_find_exact_loss(j);
        cd_restart_steps(j);
        cd_find_joint_gradient(j, j->all, (cd_gradient_plan){.sums_loss = true, .renews = true});
        CD_RUN_ON_WEIGHTS(j, j->all, note_lane_curvature, cd_by_lane, j->totals);
        cd_await_totals(j);
        for (int lane = 0; lane < j->lanes; lane++)
            *curvature = fmax(*curvature, j->totals[lane].largest / j->now[lane / j->width].weight);
        *alpha = fmax(*alpha, cd_prove_group(j));
    }
    return cd_devices_finish(j->devices, err);
}
