/* max(1 - y m, 0) */
#pragma once

#include "model/losses/common.h"

#define CD_HINGE_TRAITS .name = "hinge", .labels = CD_TWO_CLASSES, .has_corners = true, .has_kink = true

CD_SHARED double cd_hinge_value(cd_loss_point at)
{
    return CD_MAX(1 - at.y * at.m, 0.0);
}

CD_SHARED void cd_hinge_derivatives(cd_loss_point at, cd_derivatives *d)
{
    d->slope = at.y * at.m < 1 ? -at.y : 0;
    d->safe_curvature = at.y * at.m < 1 ? 1 / CD_MAX(1 - at.y * at.m, 1.0) : 1e-6;
}

CD_SHARED double cd_hinge_nearest_slope(cd_loss_point at)
{
    return -at.y * CD_MAX(CD_MIN(-at.y * at.theta, 1.0), 0.0);
}

CD_SHARED double cd_hinge_gap(cd_loss_point at)
{
    return ((at.y * at.m < 1 ? -at.y : 0) - at.theta) * (at.m - at.y);
}
