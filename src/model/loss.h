/* The list of losses, and their formulas by kind. model/losses/common.h says what each formula is. */
#pragma once

#include "model/losses/binomial.h"
#include "model/losses/gamma.h"
#include "model/losses/hinge.h"
#include "model/losses/huber.h"
#include "model/losses/logistic.h"
#include "model/losses/negative_binomial.h"
#include "model/losses/poisson.h"
#include "model/losses/quantile.h"
#include "model/losses/squared.h"
#include "model/losses/squared_hinge.h"
#include "model/losses/tweedie.h"

#include <float.h>

/* LOSS(kind, the name in its functions). The switches below are made from this, so none can lack a case. */
#define CD_LOSSES(LOSS)                                                                                      \
    LOSS(CD_SQUARED, squared)                                                                                \
    LOSS(CD_LOGISTIC, logistic)                                                                              \
    LOSS(CD_SOFTMAX, logistic)                                                                               \
    LOSS(CD_SQUARED_HINGE, squared_hinge)                                                                    \
    LOSS(CD_POISSON, poisson)                                                                                \
    LOSS(CD_GAMMA, gamma)                                                                                    \
    LOSS(CD_TWEEDIE, tweedie)                                                                                \
    LOSS(CD_HUBER, huber)                                                                                    \
    LOSS(CD_HINGE, hinge)                                                                                    \
    LOSS(CD_QUANTILE, quantile)                                                                              \
    LOSS(CD_NEGATIVE_BINOMIAL, negative_binomial)                                                            \
    LOSS(CD_BINOMIAL, binomial)

#define CD_LOSS_KIND(kind, name) kind,
typedef enum { CD_LOSSES(CD_LOSS_KIND) CD_LOSS_COUNT } cd_loss_kind;

typedef struct {
    cd_loss_kind kind;
    double parameter;
} cd_loss;

extern const cd_loss_traits cd_losses[CD_LOSS_COUNT];

/* Returns false if there is no such loss. */
bool cd_loss_find(const char *name, cd_loss_kind *kind);

/* In parentheses, a missing function is an error; a bare call would only be a warning. */
// clang-format off
#define CD_LOSS_SWITCH(CASE, m, y, theta) \
    const cd_loss_point at = {m, y, loss.parameter, theta}; \
    switch (loss.kind) { CD_LOSSES(CASE) case CD_LOSS_COUNT: break; }
#define CD_VALUE_CASE(kind, name) case kind: return (cd_##name##_value)(at);
#define CD_DERIVATIVES_CASE(kind, name) case kind: (cd_##name##_derivatives)(at, &d); break;
#define CD_NEAREST_SLOPE_CASE(kind, name) case kind: return (cd_##name##_nearest_slope)(at);
#define CD_GAP_CASE(kind, name) case kind: return (cd_##name##_gap)(at);
// clang-format on

// NOLINTBEGIN(bugprone-branch-clone): logistic and softmax share their formulas
CD_SHARED double cd_loss_value(cd_loss loss, double m, double y)
{
    CD_LOSS_SWITCH(CD_VALUE_CASE, m, y, 0)
    return NAN;
}

CD_SHARED cd_derivatives cd_loss_derivatives(cd_loss loss, double m, double y)
{
    cd_derivatives d = {0, 0, 0, 0, 0};
    CD_LOSS_SWITCH(CD_DERIVATIVES_CASE, m, y, 0)
    d.safe_curvature = CD_MAX(d.safe_curvature, d.curvature);
    return d;
}

CD_SHARED double cd_loss_nearest_slope(cd_loss loss, double theta, double y)
{
    CD_LOSS_SWITCH(CD_NEAREST_SLOPE_CASE, 0, y, theta)
    return NAN;
}

CD_SHARED double cd_loss_gap(cd_loss loss, double m, double y, double theta)
{
    CD_LOSS_SWITCH(CD_GAP_CASE, m, y, theta)
    return NAN;
}
// NOLINTEND(bugprone-branch-clone)

/* The curvature for a Newton step. Where the loss is straight or nearly so, `damping` lends it some: beyond a
 * corner, the more the nearer the row is to that corner. */
CD_SHARED double cd_damped_curvature(cd_derivatives d, double damping)
{
    if (d.corner_curvature > 0 && d.curvature == 0)
        return d.corner_curvature * damping / (damping + d.corner_ratio - 1 + DBL_EPSILON);
    return CD_MAX(d.curvature, 1e-9 * d.safe_curvature) + (d.corner_curvature > 0 ? 0 : damping);
}

CD_SHARED double cd_sigmoid(double m)
{
    const cd_loss logistic = {CD_LOGISTIC, 0};
    return cd_loss_derivatives(logistic, m, -1).slope;
}

/* A row's deviance is twice the excess of its loss over the saturated loss. */

static inline bool cd_has_deviance(cd_loss loss)
{
    return cd_losses[loss.kind].log_link || cd_losses[loss.kind].probabilistic;
}

/* The least loss that any margin gives this label. Under a log link, that margin is ln(y). */
CD_SHARED double cd_least_loss(cd_loss loss, bool log_link, double y)
{
    if (loss.kind == CD_BINOMIAL)
        return -cd_x_log_x(y) - cd_x_log_x(1 - y);
    return log_link && y > 0 ? cd_loss_value(loss, log(y), y) : 0;
}

/* The same on the host, which can look up the link. */
static inline double cd_saturated_loss(cd_loss loss, double y)
{
    return cd_least_loss(loss, cd_losses[loss.kind].log_link, y);
}
