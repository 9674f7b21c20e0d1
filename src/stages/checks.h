/* Stages that judge the weights: what is left to gain, the duality gap, and which should be exactly 0. */
#ifndef CD_STAGES_CHECKS_H
#define CD_STAGES_CHECKS_H

#include "stages/rows.h"

/* Sums what each column would gain alone. One that is held at 0, with room to spare, for every
 * output, rests. */
CD_SHARED void cd_stage_survey(const cd_call *a, int64_t column, cd_exact_sums *sums)
{
    const cd_work *work = &a->work;
    const double w = work->w[cd_at_column(a, column)];
    const cd_penalty penalty = cd_column_penalty(work, column);
    const cd_proposal proposal = cd_propose(work, column, w);
    const bool rests = w == 0 && cd_penalty_force_at_zero(penalty, proposal.slope) < 0.9 * penalty.alpha;
    work->resting[column] = rests && (a->set.output == 0 || work->resting[column]);
    cd_exact_add(&sums->sum[0], proposal.gain);
}

/* The trial has 0 for a weight under an L1 penalty that is worth less than `shift`; with `mode` set, also for
 * one whose own best value is 0. Counts them, and sums what the bias must make up for. */
CD_SHARED void cd_stage_trial_with_zeros(const cd_call *a, int64_t column, cd_exact_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t at = cd_at_column(a, column);
    const double w = work->w[at];
    const cd_penalty penalty = cd_column_penalty(work, column);
    const cd_proposal proposal = cd_propose(work, column, w);
    const bool has_corner =
        cd_penalty_clamp(penalty, 0) == 0 && (penalty.alpha > 0 || penalty.low == 0 || penalty.high == 0);
    const double worth = cd_step_slope(penalty, w, -w, proposal.slope) + proposal.curvature * w * w / 2;
    const bool is_negligible = fabs(worth) <= a->set.shift && proposal.curvature * w * w <= a->set.shift;
    if (w == 0 || !has_corner || !(is_negligible || (a->set.mode && proposal.best == 0)))
        return;
    work->trial[at] = 0;
    cd_exact_count(&sums->sum[0], true);
    cd_exact_add(&sums->sum[1], w * cd_column_parabola(work, column).mean);
}

CD_SHARED void cd_stage_shift_margins(const cd_call *a, int64_t row)
{
    a->work.change[cd_at_row(a, row)] += a->set.shift;
}

/* Puts the slope after the change in `vector`. Sums it and the curvature. */
CD_SHARED void cd_stage_dual_slopes(const cd_call *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t at = cd_at_row(a, row);
    const double weight = cd_row_weight(work, row);
    work->vector[at] = 0;
    if (weight == 0)
        return;
    const cd_derivatives d = cd_derivatives_after(work, a->set.output, row, 1);
    work->vector[at] = weight * d.slope;
    sums->sum[0] += weight * d.slope;
    sums->sum[1] += weight * d.curvature;
}

/* Keeps the gathered slope as the residual. Notes how many times its alpha the force on a weight of 0 is:
 * with `mode` set, only if no bound lies in its way. */
CD_SHARED void cd_stage_note_forces(const cd_call *a, int64_t column, cd_exact_sums *sums)
{
    const cd_work *work = &a->work;
    const double slope = work->moments[column].gx, factor = cd_column_factor(work, column);
    cd_work unfrozen = *work;
    unfrozen.frozen = false;
    const cd_penalty penalty = cd_column_penalty(&unfrozen, column);
    work->residual[cd_at_column(a, column)] = -slope;
    if (factor > 0 && (!a->set.mode || isinf(slope < 0 ? penalty.high : penalty.low)))
        cd_note_largest(sums, cd_penalty_force_at_zero(penalty, slope) / factor);
}

/* The dual objective's two parts, negated, with the slopes scaled by `length`. */
CD_SHARED void cd_stage_sum_penalty_conjugate(const cd_call *a, int64_t item, cd_exact_sums *sums)
{
    int64_t column;
    const int64_t at = cd_weight_of(a, item, &column);
    const cd_penalty penalty = cd_column_penalty(&a->work, column);
    cd_exact_add(&sums->sum[0], cd_penalty_conjugate(penalty, a->set.length * a->work.residual[at]));
}

CD_SHARED void cd_stage_sum_loss_conjugate(const cd_call *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_work *work = &a->work;
    const double weight = cd_row_weight(work, row), scale = a->set.length, target = work->target[row];
    if (weight == 0)
        return;
    if (work->loss.kind == CD_SOFTMAX) {
        for (int output = 0; output < work->outputs; output++) {
            const double p = work->probability[output * work->x.rows + row];
            sums->sum[0] += weight * cd_x_log_x(scale * p + (target == output ? 1 - scale : 0));
        }
        return;
    }
    const double slope = scale * cd_derivatives_after(work, 0, row, 1).slope;
    sums->sum[0] += weight * (cd_loss_conjugate(work->loss, slope, target) -
                              (work->offset ? slope * work->offset[row] : 0));
}

/* Counts the columns that can move and have no penalty. */
CD_SHARED void cd_stage_count_unpenalised(const cd_call *a, int64_t column, cd_exact_sums *sums)
{
    const cd_penalty penalty = cd_column_penalty(&a->work, column);
    cd_exact_count(&sums->sum[0], penalty.alpha == 0 && penalty.lambda == 0 && penalty.low < penalty.high);
}

/* After a gather of the row weights. */
CD_SHARED void cd_stage_find_deviation(const cd_call *a, int64_t column)
{
    const cd_ordered_sums model = a->work.pass->model;
    a->work.deviation[column] =
        sqrt(cd_centred_parabola(a->work.moments[column], model, true).curvature / model.sum[1]);
}

/* After a gather: keeps each column's sum of h x^2, times `length`, as the residual. */
CD_SHARED void cd_stage_keep_squares(const cd_call *a, int64_t column)
{
    a->work.residual[cd_at_column(a, column)] = a->set.length * a->work.moments[column].hxx;
}

#endif
