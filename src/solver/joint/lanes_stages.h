/* Stages of the lanes' own numbers, which are the items. They spare the host a wait. */
#pragma once

#include "solver/joint/columns_stages.h"

typedef struct {
    cd_lane_numbers lane;
    const cd_lane_sums *totals;
} cd_take_theta_sums_args, cd_take_mean_steps_args;

CD_SHARED void cd_stage_take_theta_sums(const cd_take_theta_sums_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    a->lane.theta_sum[at.item] = a->totals[at.item].sum[0];
}

/* The bias takes back the step's mean, since the columns are centred. */
CD_SHARED float cd_shift_of(double bias_step, const cd_lane_sums *along_direction)
{
    return (float)(bias_step - along_direction->sum[CD_MEAN_STEP]);
}

CD_SHARED void cd_stage_take_mean_steps(const cd_take_mean_steps_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    a->lane.shift[at.item] = cd_shift_of(a->lane.bias_step[at.item], &a->totals[at.item]);
}
