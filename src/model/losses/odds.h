/* The formulas of a ln(1 + exp(-z)) + b ln(1 + exp(z)): the loss of a successes and b failures at log-odds z.
 * Its slopes run from -a to b. */
#pragma once

#include "model/losses/common.h"

typedef struct {
    double successes, failures, log_odds;
} cd_trials;

CD_SHARED double cd_trials_value(cd_trials t)
{
    return (t.successes + t.failures) * log1p(exp(-fabs(t.log_odds))) +
           (t.log_odds > 0 ? t.failures : -t.successes) * t.log_odds;
}

CD_SHARED void cd_trials_derivatives(cd_trials t, cd_derivatives *d)
{
    const double small = exp(-fabs(t.log_odds)), share = 1 / (1 + small);
    d->slope = (t.log_odds > 0 ? t.failures - t.successes * small : t.failures * small - t.successes) * share;
    d->curvature = (t.successes + t.failures) * small * share * share;
    d->safe_curvature = 1e-2 * fabs(d->slope);
}

CD_SHARED double cd_trials_nearest_slope(cd_trials t, double theta)
{
    return CD_MAX(CD_MIN(theta, t.failures), -t.successes);
}

/* The loss of the trials that would have slope 0 where these have theta, less the least that it can be. */
CD_SHARED double cd_trials_gap(cd_trials t, double theta)
{
    const cd_trials moved = {t.successes + theta, t.failures - theta, t.log_odds};
    const double all = t.successes + t.failures, rare = CD_MIN(moved.successes, moved.failures) / all;
    return cd_trials_value(moved) + all * (cd_x_log_x(rare) + (1 - rare) * log1p(-rare));
}
