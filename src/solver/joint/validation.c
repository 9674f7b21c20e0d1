/* What a path is steered by: the loss on held-out rows, and what the penalty holds back. */
#include "solver/joint/state.h"

static cd_add_held_out_losses_args held_out_args(const cd_joint *j, const cd_joint_shard *s)
{
    return (cd_add_held_out_losses_args){
        s->rows,           s->validation_weight, (int)(j->now - j->problems),
        j->count,          j->of_copy,           cd_losses[j->problem.loss.kind].log_link,
        s->held_out_losses};
}

/* A rare label may be in none of a fold's training rows. Its huge loss on the held-out rows would only drown
 * the other outputs' standard error, so it is left out. */
void cd_judge_group(cd_joint *j, cd_copy_result *results)
{
    if (!j->shards->held_out_losses)
        return;
    for (int p = 0; p < j->count; p++)
        cd_set_lanes(j, j->lane.scale, p, !j->now[p].has_one_class);
    cd_send_lanes(j);
    CD_FOR_JOINT_SHARDS (j, s) {
        const cd_add_held_out_losses_args args = held_out_args(j, s);
        cd_run_add_held_out_losses(s->queue, &args,
                                   (cd_lane_shape){s->x.rows, 1, CD_MIN(j->lanes, j->outputs), NULL}, NULL);
    }
    CD_RUN_ON_WEIGHTS(j, j->all, sum_lone_gains, cd_by_lane, j->totals);
    cd_await_totals(j);
    for (int p = 0; p < j->count; p++) {
        cd_copy_result *result = &results[(j->now - j->problems + p) / j->of_copy];
        const cd_lane_sums gains = cd_totals_of(j, j->totals, p);
        result->total_gain += gains.sum[0] / j->now[p].weight;
        result->largest_gain = fmax(result->largest_gain, gains.largest / j->now[p].weight);
    }
}

void cd_finish_validation(cd_joint *j, cd_copy_result *results)
{
    for (int copy = 0; copy < j->copies; copy++)
        results[copy].valid_loss = results[copy].valid_error = NAN;
    if (!j->shards->held_out_losses)
        return;
    const int folds = CD_MAX(j->folds, 1);
    CD_FOR_JOINT_SHARDS (j, s) {
        const cd_sum_held_out_losses_args args = held_out_args(j, s);
        cd_run_sum_held_out_losses(s->queue, &args, (cd_lane_shape){s->x.rows, folds, 0, NULL},
                                   cd_row_totals(j, s, j->fold_totals));
        s->queue->backend->fill(s->queue, s->held_out_losses, 0, 2 * (size_t)s->x.rows * sizeof(double));
    }
    cd_add_over_shards(j, j->fold_totals, folds);
    cd_await_totals(j);
    for (int fold = 0; fold < folds; fold++) {
        const double *sum = j->fold_totals[fold].sum, weight = sum[CD_HELD_WEIGHT],
                     mean = sum[CD_HELD_EXCESS] / weight;
        const double squares =
            sum[CD_HELD_SQUARES_BY_DD] - mean * (2 * sum[CD_HELD_SQUARES_BY_D] - mean * sum[CD_HELD_SQUARES]);
        results[fold].valid_loss = sum[CD_HELD_LOSS] / weight;
        results[fold].valid_error = sqrt(fmax(squares, 0)) / weight;
    }
}
