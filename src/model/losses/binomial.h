/* ln(1 + exp(m)) - y m, for a proportion y */
#pragma once

#include "model/losses/odds.h"

#define CD_BINOMIAL_TRAITS .name = "binomial", .labels = CD_PROPORTION, .probabilistic = true

CD_SHARED cd_trials cd_binomial_trials(cd_loss_point at)
{
    const cd_trials trials = {at.y, 1 - at.y, at.m};
    return trials;
}

CD_SHARED double cd_binomial_value(cd_loss_point at)
{
    return cd_trials_value(cd_binomial_trials(at));
}

CD_SHARED void cd_binomial_derivatives(cd_loss_point at, cd_derivatives *d)
{
    cd_trials_derivatives(cd_binomial_trials(at), d);
}

CD_SHARED double cd_binomial_nearest_slope(cd_loss_point at)
{
    return cd_trials_nearest_slope(cd_binomial_trials(at), at.theta);
}

CD_SHARED double cd_binomial_gap(cd_loss_point at)
{
    return cd_trials_gap(cd_binomial_trials(at), at.theta);
}
