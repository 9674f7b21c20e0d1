/* Stages that move a smoothed loss towards the true one. */
#pragma once

#include "solver/work.h"

/* With theta as the smoothed slope: measures how far the smoothing is from the true loss, and then, if asked,
 * makes theta the anchor. */
typedef struct {
    cd_row_state rows;
    bool moves;
} cd_move_anchors_args;

enum {
    CD_SMOOTHING_GAP, /* the true loss's part of the gap at theta */
    CD_ANCHOR_GAIN,   /* mu (theta - anchor)^2 / 2: the least that the move gains for the dual */
};

CD_SHARED void cd_stage_move_anchors(const cd_move_anchors_args *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_row_state *r = &a->rows;
    const double weight = cd_row_weight(r, row), m = r->margin[row], y = r->target[row];
    if (weight == 0)
        return;
    const double theta = cd_row_derivatives(r, row).slope, away = theta - r->anchor[row];
    sums->sum[CD_SMOOTHING_GAP] += weight * cd_loss_gap(r->loss, m, y, theta);
    sums->sum[CD_ANCHOR_GAIN] += weight * r->smoothing * away * away / 2;
    if (a->moves)
        r->anchor[row] = theta;
}
