/* (y + p) ln(1 + exp(m) / p) - y m, for counts whose variance is mean + mean^2 / p */
#pragma once

#include "model/losses/odds.h"

#define CD_NEGATIVE_BINOMIAL_TRAITS                                                                          \
    .name = "negative_binomial", .parameter = "theta", .labels = CD_LABEL_NOT_NEGATIVE, .log_link = true

CD_SHARED cd_trials cd_negative_binomial_trials(cd_loss_point at)
{
    const cd_trials trials = {at.y, at.p, at.m - log(at.p)};
    return trials;
}

CD_SHARED double cd_negative_binomial_value(cd_loss_point at)
{
    return cd_trials_value(cd_negative_binomial_trials(at)) - at.y * log(at.p);
}

CD_SHARED void cd_negative_binomial_derivatives(cd_loss_point at, cd_derivatives *d)
{
    cd_trials_derivatives(cd_negative_binomial_trials(at), d);
}

CD_SHARED double cd_negative_binomial_nearest_slope(cd_loss_point at)
{
    return cd_trials_nearest_slope(cd_negative_binomial_trials(at), at.theta);
}

CD_SHARED double cd_negative_binomial_gap(cd_loss_point at)
{
    return cd_trials_gap(cd_negative_binomial_trials(at), at.theta);
}
