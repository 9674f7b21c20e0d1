/* Hinge, quantile and Huber's loss are all the largest of theta (m - y) - bend theta^2 / 2 over an interval
 * of slopes theta. The bend is 1 for Huber's, and 0 at a kink. Taking a further mu (theta - anchor)^2 / 2
 * from that rounds the corner off. The result is the augmented Lagrangian: if the anchors are the slopes at
 * the true optimum, it has that same optimum, for any mu. */
#pragma once

#include "model/loss.h"

typedef struct {
    double mu, anchor;
} cd_smoothing;

CD_SHARED double cd_bend_of(cd_loss loss)
{
    return loss.kind == CD_HUBER;
}

static inline bool cd_can_be_smoothed(cd_loss loss)
{
    return cd_losses[loss.kind].has_kink || loss.kind == CD_HUBER;
}

/* The slope, were it not held to its interval. */
CD_SHARED double cd_unclipped_slope(cd_loss loss, cd_smoothing by, double m, double y)
{
    return (m - y + by.mu * by.anchor) / (cd_bend_of(loss) + by.mu);
}

CD_SHARED double cd_smoothed_slope(cd_loss loss, cd_smoothing by, double m, double y)
{
    return cd_loss_nearest_slope(loss, cd_unclipped_slope(loss, by, m, y), y);
}

CD_SHARED double cd_smoothed_value(cd_loss loss, cd_smoothing by, double m, double y)
{
    const double theta = cd_smoothed_slope(loss, by, m, y), away = theta - by.anchor;
    return theta * (m - y - cd_bend_of(loss) * theta / 2) - by.mu * away * away / 2;
}

CD_SHARED cd_derivatives cd_smoothed_derivatives(cd_loss loss, cd_smoothing by, double m, double y)
{
    const double low = cd_loss_nearest_slope(loss, -INFINITY, y),
                 high = cd_loss_nearest_slope(loss, INFINITY, y);
    const double unclipped = cd_unclipped_slope(loss, by, m, y), slope = CD_MAX(CD_MIN(unclipped, high), low);
    const double inside = 1 / (cd_bend_of(loss) + by.mu);
    const cd_derivatives d = {slope, slope == unclipped ? inside : 0,
                              slope == unclipped ? inside : inside * CD_MAX(slope / unclipped, 1e-6), inside,
                              fabs(2 * unclipped - low - high) / (high - low)};
    return d;
}
