/* max(p (y - m), (p - 1) (y - m)), for a quantile p strictly between 0 and 1 */
#pragma once

#include "model/losses/common.h"

#define CD_QUANTILE_TRAITS                                                                                   \
    .name = "quantile", .parameter = "quantile", .labels = CD_ANY_LABEL, .has_corners = true, .has_kink = true

CD_SHARED double cd_quantile_slope(cd_loss_point at)
{
    return at.m < at.y ? -at.p : at.m > at.y ? 1 - at.p : 0;
}

CD_SHARED double cd_quantile_value(cd_loss_point at)
{
    return cd_quantile_slope(at) * (at.m - at.y);
}

CD_SHARED void cd_quantile_derivatives(cd_loss_point at, cd_derivatives *d)
{
    d->slope = cd_quantile_slope(at);
    d->safe_curvature = at.m == at.y ? 0 : d->slope / (at.m - at.y);
}

CD_SHARED double cd_quantile_nearest_slope(cd_loss_point at)
{
    return CD_MAX(CD_MIN(at.theta, 1 - at.p), -at.p);
}

CD_SHARED double cd_quantile_gap(cd_loss_point at)
{
    return (cd_quantile_slope(at) - at.theta) * (at.m - at.y);
}
