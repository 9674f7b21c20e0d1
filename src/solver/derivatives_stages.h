/* Stages that find each row's slope g and curvature h. */
#pragma once

#include "model/softmax.h"
#include "solver/work.h"

/* Seen from one class, softmax is the logistic loss of that class's log-odds. Those need the log of the sum
 * of exp(m) over its rivals, the classes other than itself and the row's own. The classes are visited in
 * order, so that is a sum over the earlier ones, kept as they go, and one over the later ones. This stage
 * puts the later sums of all classes in `curvature`. */
typedef struct {
    cd_row_state rows;
} cd_sum_later_rivals_args;

CD_SHARED void cd_stage_sum_later_rivals(const cd_sum_later_rivals_args *a, int64_t row)
{
    double sum = -INFINITY;
    for (int output = a->rows.outputs - 1; output >= 0; output--) {
        const int64_t at = output * a->rows.count + row;
        a->rows.curvature[at] = sum;
        if (a->rows.target[row] != output)
            sum = cd_log_add(sum, a->rows.margin[at]);
    }
}

/* Moves on to this class, and keeps its rivals' sum. */
CD_SHARED double cd_next_log_odds(const cd_row_state *r, int output, int64_t row)
{
    const int64_t at = output * r->count + row;
    const int own = (int)r->target[row];
    double earlier = output == 0 ? -INFINITY : r->earlier_rivals[row];
    if (output > 0 && output - 1 != own)
        earlier = cd_log_add(earlier, r->margin[at - r->count]);
    const double rivals = cd_log_add(earlier, r->curvature[at]);
    r->earlier_rivals[row] = earlier;
    r->rivals[row] = rivals;
    return r->margin[at] - (output == own ? rivals : cd_log_add(rivals, r->margin[own * r->count + row]));
}

typedef enum {
    CD_FOR_PASS,
    CD_FOR_NEWTON, /* also in doubles, in `theta` and `curvature` */
    CD_FOR_CLASSIC,
    CD_FOR_VARIANCES, /* h is the row's weight */
} cd_curvature_kind;

CD_SHARED float cd_to_float(double x)
{
    return (float)(x > FLT_MAX ? FLT_MAX : x < -FLT_MAX ? -FLT_MAX : x);
}

CD_SHARED void cd_store_pair(const cd_row_state *r, int64_t row, double g, double h, cd_ordered_sums *sums)
{
    const cd_gradient_pair pair = {cd_to_float(g), cd_to_float(h)};
    r->pairs[row] = pair;
    /* As rounded, so that centring a constant column leaves nothing. */
    sums->sum[CD_SUM_G] += pair.g;
    sums->sum[CD_SUM_H] += pair.h;
}

/* g = weight l'(m) and h = weight l''(m) for one output, with h made safe as `kind` says. */
typedef struct {
    cd_row_state rows;
    int output;
    cd_curvature_kind kind;
    double damping; /* for a Newton step */
} cd_find_derivatives_args;

CD_SHARED double cd_safe_curvature(const cd_find_derivatives_args *a, cd_derivatives d)
{
    switch (a->kind) {
    case CD_FOR_PASS:
        return d.safe_curvature;
    case CD_FOR_NEWTON:
        return cd_damped_curvature(d, a->damping);
    case CD_FOR_CLASSIC: /* XGBoost doubles softmax's, and keeps both it and logistic's above 0 */
        return a->rows.loss.kind == CD_SOFTMAX    ? fmax(2 * d.curvature, 1e-16)
               : a->rows.loss.kind == CD_LOGISTIC ? fmax(d.curvature, 1e-16)
                                                  : d.curvature;
    case CD_FOR_VARIANCES:
        break;
    }
    return 1;
}

CD_SHARED void cd_stage_find_derivatives(const cd_find_derivatives_args *a, int64_t row,
                                         cd_ordered_sums *sums)
{
    const cd_row_state *r = &a->rows;
    const double weight = cd_row_weight(r, row), target = r->target[row];
    const int64_t at = a->output * r->count + row;
    cd_derivatives d = {0, 0, 0, 0, 0};
    double odds = 0;
    if (weight > 0 && r->outputs == 1) {
        d = cd_row_derivatives(r, row);
    } else if (weight > 0) {
        const cd_loss logistic = {CD_LOGISTIC, 0};
        odds = cd_next_log_odds(r, a->output, row);
        d = cd_loss_derivatives(logistic, odds, target == a->output ? 1 : -1);
    }
    const double h = weight > 0 ? weight * cd_safe_curvature(a, d) : 0;
    cd_store_pair(r, row, weight * d.slope, h, sums);
    if (a->kind != CD_FOR_NEWTON)
        return;
    r->theta[at] = weight * d.slope;
    r->curvature[at] =
        r->outputs == 1 ? h : weight * ((target == a->output ? cd_sigmoid(odds) : d.slope) + a->damping);
    sums->sum[CD_SUM_UNROUNDED_G] += weight * d.slope;
}
