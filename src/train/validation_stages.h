/* Stages that a path is steered by: the loss on held-out rows, and what the penalty holds back. */
#pragma once

#include "model/loss.h"
#include "solver/line_search_stages.h"

typedef struct {
    cd_row_state rows;
    const double *weights; /* of the rows */
    bool log_link;
    double centre;
    double *earlier;  /* each row's d, summed over the independent outputs before this one; or NULL */
    bool is_left_out; /* this output counts as 0 */
    bool adds;        /* this one's to that */
} cd_sum_validation_loss_args;

/* With the row's weight v, and d = loss - saturated loss, the sums of: */
enum {
    CD_VALID_WEIGHT,  /* v */
    CD_VALID_LOSS,    /* v loss */
    CD_VALID_EXCESS,  /* v d */
    CD_VALID_SQUARES, /* (v (d - centre))^2 */
};

CD_SHARED void cd_stage_sum_validation_loss(const cd_sum_validation_loss_args *a, int64_t row,
                                            cd_ordered_sums *sums)
{
    const double weight = a->weights[row];
    if (weight == 0)
        return;
    const double loss = a->is_left_out ? 0 : cd_loss_after(&a->rows, row, 0);
    const double excess = loss - cd_least_loss(a->rows.loss, a->log_link, a->rows.target[row]);
    const double whole = excess + (a->earlier ? a->earlier[row] : 0), spread = weight * (whole - a->centre);
    if (a->adds)
        a->earlier[row] = whole;
    sums->sum[CD_VALID_WEIGHT] += weight;
    sums->sum[CD_VALID_LOSS] += weight * loss;
    sums->sum[CD_VALID_EXCESS] += weight * whole;
    sums->sum[CD_VALID_SQUARES] += spread * spread;
}

/* After a gather, with no penalty set. Sums what each column would gain by moving alone, which is
 * grad^2 / (2 curvature) if no bound is in its way, and notes the largest. */
typedef struct {
    cd_column_state columns;
    int output;
} cd_sum_gains_args;

enum { CD_LONE_GAINS };

CD_SHARED void cd_stage_sum_gains(const cd_sum_gains_args *a, int64_t column, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    const double gain = cd_propose(c, column, c->w[a->output * c->x.count + column]).gain;
    cd_exact_add(&sums->sum[CD_LONE_GAINS], gain);
    cd_note_largest(sums, gain);
}

/* After a gather. Notes the lambda that equals the column's curvature, and so would halve its weight. */
typedef struct {
    cd_column_state columns;
} cd_note_curvature_args;

CD_SHARED void cd_stage_note_curvature(const cd_note_curvature_args *a, int64_t column, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    const double factor =
        cd_column_factor(c, column) * (c->penalties.deviation ? c->penalties.deviation[column] : 1);
    if (factor > 0)
        cd_note_largest(sums, cd_column_parabola(c, column).curvature / factor);
}
