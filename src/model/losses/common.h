/* A loss is one header in this folder, listed in model/loss.h. It must be convex in the margin,
 * and differentiable unless model/smoothing.h covers it. It defines CD_NAME_TRAITS, the fields of a
 * cd_loss_traits, and four functions:
 *
 *   cd_NAME_value          the loss l(m)
 *   cd_NAME_derivatives    fills in a zeroed cd_derivatives
 *   cd_NAME_nearest_slope  the slope nearest to theta at which the conjugate l* is finite; 0 must be one
 *   cd_NAME_gap            l(m) + l*(theta) - theta m for such a theta: how far l(m) lies above its tangent
 *                          of that slope */
#pragma once

#include "base/portable.h"

typedef enum {
    CD_ANY_LABEL,
    CD_LABEL_NOT_NEGATIVE,
    CD_LABEL_POSITIVE,
    CD_PROPORTION,
    CD_TWO_CLASSES,
    CD_CLASSES
} cd_label_rule;

typedef struct {
    const char *name;
    const char *parameter; /* its name, or NULL if the loss has none */
    cd_label_rule labels;
    bool log_link;         /* the response is exp(m) */
    double variance_power; /* under a log link; 0 if the parameter shapes the variance */
    bool probabilistic;    /* the response is a probability, and the loss never reaches 0 */
    bool has_corners;      /* its curvature jumps */
    bool has_kink;         /* its slope jumps, and it has no curvature */
} cd_loss_traits;

/* A row's margin and target, the loss's parameter, and a dual variable. With two classes, y is -1 or +1. */
typedef struct {
    double m, y, p, theta;
} cd_loss_point;

typedef struct {
    double slope, curvature;
    double
        safe_curvature; /* a floor for it, so that a step stays finite where the loss is flat or straight */
    /* With corners: the curvature on their inner side, and how far out m is, where a corner is at 1. */
    double corner_curvature, corner_ratio;
} cd_derivatives;

CD_SHARED double cd_x_log_x(double x)
{
    return x > 0 ? x * log(x) : x == 0 ? 0 : INFINITY;
}
