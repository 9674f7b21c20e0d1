/* What the solver keeps on one shard's device: the arrays of its rows, and those of its columns.
 *
 * The solver minimises the objective times the number of rows, with row weights scaled to a mean of 1, so
 * that slopes and curvatures are of a size that a float can hold. */
#pragma once

#include "base/exact_sum.h"
#include "device/products.h"
#include "model/penalty.h"
#include "model/smoothing.h"
#include "solver/tuning.h"

enum {
    CD_MOST_BLOCKS = CD_STREAMED_BLOCKS,
    CD_BIN_BITS = 12,
    CD_BINS = 1 << CD_BIN_BITS,
    CD_MOST_STEPS = 6, /* remembered for extrapolating */
};

#define CD_LEFT_OUT UINT64_MAX /* the priority of a column that a pass skips */

enum { CD_SUM_G, CD_SUM_H, CD_SUM_UNROUNDED_G }; /* over the rows */
enum { CD_SUM_HU, CD_SUM_HUU };                  /* where u = Xd */
enum { CD_STEP_SLOPE, CD_STEP_CURVATURE };       /* of the objective along d, and of the penalty alone */

/* The numbers that one stage of a pass hands to the next without the host. */
typedef struct {
    cd_ordered_sums pairs;  /* CD_SUM_G and so on */
    cd_ordered_sums xd;     /* CD_SUM_HU and CD_SUM_HUU */
    cd_exact_sums proposal; /* CD_STEP_SLOPE, CD_STEP_CURVATURE, and the largest |d x| */
    double length, shift;   /* of the block's step, and of the bias with it */
    double bias_change;     /* over the pass so far */
} cd_pass_state;

/* The shard's own rows, which are all of them unless the shards divide the rows. */
typedef struct {
    int64_t count;
    int outputs, term_bits;
    cd_loss loss;
    double *target, *weight, *offset; /* the last two may be NULL */
    double weight_scale;
    double smoothing, *anchor; /* mu is 0 for the true loss; the anchors are NULL if it is never smoothed */
    cd_gradient_pair *pairs;   /* of the output that is being worked on */
    int64_t *xd;               /* what a scatter adds to; 0 between uses */
    double *earlier_rivals, *rivals; /* softmax alone: see cd_sum_later_rivals_args */
    cd_pass_state *pass;

    /* These are [outputs][count]. */
    double *margin, *change; /* a move would add `change` to the margins; it is 0 between moves */
    double *theta;           /* the dual point, which starts as g */
    double *curvature;       /* h for a Newton step; for softmax, the row's weight times p */
    double *past_changes[CD_MOST_STEPS];
} cd_row_state;

typedef struct {
    double alpha, lambda;
    double *factor, *deviation, *low, *high; /* for each column; each may be NULL */
    bool positive, fits_bias;
    bool frozen; /* penalised weights stay at 0 */
} cd_penalties;

typedef struct {
    cd_columns x;
    cd_block block; /* the columns that the stage runs over */
    int outputs;
    cd_penalties penalties;
    double *step;        /* d, which the next scatter reads */
    double *largest;     /* |x| */
    cd_moments *moments; /* from the last gather */
    uint8_t *resting;    /* outside the working set */
    uint64_t *priority;  /* the lowest is visited first */
    int32_t *head_slot;  /* one more than the column's number in the head, or 0 */
    const cd_pass_state *pass;

    /* These are [outputs][x.count]. */
    double *w, *trial;            /* a move would take w to `trial` */
    double *gradient, *magnitude; /* the sums of theta x and |theta x| */
    double *direction;            /* of a Newton step's last iteration */
    double *diagonal, *mean;      /* the sum of h (x - mean)^2, and the mean of x under h */
    double *past_steps[CD_MOST_STEPS];
} cd_column_state;

/* A radix selection of the last priority that is taken, CD_BIN_BITS at a time. */
typedef struct {
    uint64_t limit;  /* the digits found so far, then all ones */
    int64_t missing; /* how much is still to be taken from among the priorities with those digits */
} cd_radix_search;

/* For a stage over the block's weights, from those of output `first` on: the item's position and column. */
CD_SHARED int64_t cd_weight_of(const cd_column_state *c, int first, int64_t item, int64_t *column)
{
    const int64_t output = c->outputs == 1 ? 0 : item / c->block.columns.count;
    *column = cd_list_item(c->block.columns, item - output * c->block.columns.count);
    return (first + output) * c->x.count + *column;
}

CD_SHARED double cd_row_weight(const cd_row_state *r, int64_t row)
{
    return r->weight ? r->weight[row] * r->weight_scale : 1;
}

CD_SHARED cd_smoothing cd_row_smoothing(const cd_row_state *r, int64_t row)
{
    const cd_smoothing smoothing = {r->smoothing, r->anchor[row]};
    return smoothing;
}

/* Those of the loss that steps lower, for one output. */
CD_SHARED cd_derivatives cd_row_derivatives(const cd_row_state *r, int64_t row)
{
    return r->smoothing > 0
               ? cd_smoothed_derivatives(r->loss, cd_row_smoothing(r, row), r->margin[row], r->target[row])
               : cd_loss_derivatives(r->loss, r->margin[row], r->target[row]);
}

/* What multiplies the column's alpha. */
CD_SHARED double cd_column_factor(const cd_column_state *c, int64_t column)
{
    const cd_penalties all = c->penalties;
    return (all.factor ? all.factor[column] : 1) * (all.deviation ? all.deviation[column] : 1);
}

CD_SHARED cd_penalty cd_column_penalty(const cd_column_state *c, int64_t column)
{
    const cd_penalties all = c->penalties;
    const double factor = cd_column_factor(c, column), deviation = all.deviation ? all.deviation[column] : 1;
    cd_penalty penalty = {all.alpha * factor, all.lambda * factor * deviation,
                          all.low ? all.low[column] : -INFINITY, all.high ? all.high[column] : INFINITY};
    if (all.positive)
        penalty.low = fmax(penalty.low, 0.0);
    /* A standardised column with no variance has no penalty: it is the bias, unless there is one already. */
    if ((deviation == 0 && all.fits_bias) || (all.frozen && factor > 0))
        penalty.low = penalty.high = cd_penalty_clamp(penalty, 0);
    return penalty;
}

/* The loss along one column, when the bias follows so as to stay at its best. */
typedef struct {
    double slope, curvature, mean;
} cd_parabola;

CD_SHARED cd_parabola cd_centred_parabola(cd_moments moments, cd_ordered_sums totals, bool centres)
{
    const double mean = centres && totals.sum[CD_SUM_H] > 0 ? moments.hx / totals.sum[CD_SUM_H] : 0;
    cd_parabola parabola = {moments.gx - mean * totals.sum[CD_SUM_G], moments.hxx - mean * moments.hx, mean};
    /* These sums cannot tell such a column from a constant. The head can. */
    if (parabola.curvature < CD_LEAST_VARIANCE * moments.hxx)
        parabola.slope = parabola.curvature = 0;
    return parabola;
}

CD_SHARED cd_parabola cd_column_parabola(const cd_column_state *c, int64_t column)
{
    return cd_centred_parabola(c->moments[column], c->pass->pairs, c->penalties.fits_bias);
}

/* One column's best step, were it to move alone. */
typedef struct {
    double best, step, slope, curvature, gain;
} cd_proposal;

/* The objective's change for each unit of a step: exact for the whole step, and an upper bound for a part. */
CD_SHARED double cd_step_slope(cd_penalty penalty, double w, double step, double loss_slope)
{
    const bool keeps_sign = w * (w + step) > 0;
    const double growth = keeps_sign ? copysign(1.0, w) * step : fabs(w + step) - fabs(w);
    return (loss_slope + penalty.lambda * w) * step + penalty.alpha * growth;
}

CD_SHARED cd_proposal cd_propose(const cd_column_state *c, int64_t column, double w)
{
    const cd_parabola loss = cd_column_parabola(c, column);
    const cd_penalty penalty = cd_column_penalty(c, column);
    const double best = cd_penalty_best_weight(penalty, w, loss.slope, loss.curvature), step = best - w;
    const double curvature = loss.curvature + penalty.lambda;
    const cd_proposal proposal = {best, step, loss.slope, curvature,
                                  -cd_step_slope(penalty, w, step, loss.slope) - curvature * step * step / 2};
    return proposal;
}

/* Makes `step` the column's part in the next scatter. */
CD_SHARED void cd_set_step(const cd_column_state *c, int64_t column, double step, cd_exact_sums *sums)
{
    c->step[column] = step;
    cd_note_largest(sums, fabs(step) * c->largest[column]);
}

/* What 1 stands for in the last scatter. It is NaN if some step was not finite. */
CD_SHARED double cd_xd_unit(double largest_term, int term_bits)
{
    return isfinite(largest_term) ? cd_fixed_point_unit(largest_term, term_bits) : NAN;
}

CD_SHARED double cd_xd_at(const cd_row_state *r, int64_t row)
{
    return (double)r->xd[row] * cd_xd_unit(r->pass->proposal.largest, r->term_bits);
}
