/* The method of multipliers, for losses whose corner is a kink or nearly so. Steps lower the smoothed loss of
 * model/smoothing.h. Whenever little of that is left to gain, the anchors move to the slopes, and the
 * smoothing narrows if that alone is slow. The proof knows only the true loss. */
#pragma once

#include "solver/state.h"

/* Of one fit. */
typedef struct {
    double gap, gain; /* CD_SMOOTHING_GAP and CD_ANCHOR_GAIN, when last measured */
    double last_gap;  /* when the anchors last moved */
    double least_mu;
} cd_multipliers;

static inline bool cd_is_smoothed(const cd_solver *s)
{
    return s->shards->rows.smoothing > 0;
}

/* Makes the smoothing about as wide as the residuals are large. Other losses are left alone. */
void cd_widen_smoothing(cd_solver *s);

/* Leaves the true loss, which must have no kink. */
void cd_end_smoothing(cd_solver *s);

void cd_clear_anchors(cd_solver *s);

cd_multipliers cd_start_multipliers(const cd_solver *s);

/* After a step that gained `gain`, on the way to a gap of `target`. Returns whether the smoothing narrowed,
 * or its gap is falling fast.
 */
bool cd_renew_multipliers(cd_solver *s, cd_multipliers *m, double gain, double target);
