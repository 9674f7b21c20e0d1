/* Stages of the Newton step: conjugate gradients on the free weights, with their signs held.
 *
 * The preconditioner is the diagonal of the centred columns. A weight that is not free has a diagonal
 * of 0. */
#ifndef CD_STAGES_NEWTON_H
#define CD_STAGES_NEWTON_H

#include "stages/rows.h"

/* Of the diagonal. It keeps the system definite when columns repeat. */
#define CD_NEWTON_DAMPING 1e-10

/* Leaves out of the next arrangement the columns that have no free weight. */
CD_SHARED void cd_stage_place_free(const cd_call *a, int64_t column)
{
    const cd_work *work = &a->work;
    const cd_penalty penalty = cd_column_penalty(work, column);
    bool any = false;
    for (int output = 0; output < work->outputs; output++)
        any = any || cd_penalty_is_free(penalty, work->w[output * work->x.count + column]);
    work->place[column] = any ? 0 : CD_LEFT_OUT;
}

/* The following take the columns of the block. After a gather of the model: */
CD_SHARED void cd_stage_newton_diagonal(const cd_call *a, int64_t i)
{
    const cd_work *work = &a->work;
    const int64_t column = cd_list_item(a->set.block.columns, i), at = cd_at_column(a, column);
    const cd_penalty penalty = cd_column_penalty(work, column);
    const cd_parabola loss = cd_column_parabola(work, column);
    const bool is_constant = loss.curvature == 0 && work->moments[column].hxx > 0;
    const bool moves = !is_constant && cd_penalty_is_free(penalty, work->w[at]);
    work->diagonal[at] = moves ? loss.curvature + penalty.lambda : 0;
    work->mean[at] = loss.mean;
    work->solution[at] = work->direction[at] = 0;
}

/* `shift` is the bias's residual. */
CD_SHARED double cd_preconditioned(const cd_call *a, int64_t at)
{
    const cd_work *work = &a->work;
    return work->diagonal[at] > 0 ? (work->residual[at] - work->mean[at] * a->set.shift) / work->diagonal[at]
                                  : 0;
}

CD_SHARED void cd_sum_preconditioned(const cd_call *a, int64_t at, cd_exact_sums *sums)
{
    const double z = cd_preconditioned(a, at);
    cd_exact_add(&sums->sum[0], z * z * a->work.diagonal[at]);
    cd_exact_add(&sums->sum[1], z * a->work.mean[at]);
}

/* After a gather of the slopes. Sums the residual's squared size, and what its step means for the bias. */
CD_SHARED void cd_stage_newton_residual(const cd_call *a, int64_t i, cd_exact_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t column = cd_list_item(a->set.block.columns, i), at = cd_at_column(a, column);
    work->residual[at] =
        -work->moments[column].gx - cd_penalty_slope(cd_column_penalty(work, column), work->w[at]);
    cd_sum_preconditioned(a, at, sums);
}

CD_SHARED double cd_own_curvature(const cd_work *work, int64_t column, int64_t at)
{
    return cd_column_penalty(work, column).lambda + CD_NEWTON_DAMPING * work->diagonal[at];
}

/* The next direction keeps `length` of the last. Readies its scatter, and sums the penalty's curvature. */
CD_SHARED void cd_stage_newton_direction(const cd_call *a, int64_t i, cd_exact_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t column = cd_list_item(a->set.block.columns, i), at = cd_at_column(a, column);
    const double direction = cd_preconditioned(a, at) + a->set.length * work->direction[at];
    work->direction[at] = direction;
    cd_set_step(work, column, direction, sums);
    cd_exact_add(&sums->sum[0], cd_own_curvature(work, column, at) * direction * direction);
}

CD_SHARED void cd_sum_curved(const cd_call *a, int64_t row, double u, double curved, cd_ordered_sums *sums)
{
    a->work.vector[cd_at_row(a, row)] = curved;
    sums->sum[0] += curved;
    sums->sum[1] += curved * u;
}

/* For each row, after that scatter, with `shift` as the bias's part. With one output, `vector` becomes the
 * Hessian times the direction; sums that, and its product with the direction. */
CD_SHARED void cd_stage_newton_image(const cd_call *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t at = cd_at_row(a, row);
    const double u = cd_image_of(work, row) + a->set.shift;
    if (work->outputs == 1) {
        cd_sum_curved(a, row, u, work->model[row].h * u, sums);
        work->image[row] = 0;
        return;
    }
    work->image[row] = 0;
    work->vector[at] = u;
    work->mean_change[row] = (a->set.output == 0 ? 0 : work->mean_change[row]) + work->probability[at] * u;
}

/* Softmax's Hessian ties the classes together, so its product waits until all their images are known. */
CD_SHARED void cd_stage_newton_softmax(const cd_call *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t at = cd_at_row(a, row);
    const double u = work->vector[at];
    cd_sum_curved(a, row, u, cd_row_weight(work, row) * work->probability[at] * (u - work->mean_change[row]),
                  sums);
}

/* After a gather of `vector`: goes `length` along the direction. Sums as newton_residual does. */
CD_SHARED void cd_stage_newton_advance(const cd_call *a, int64_t i, cd_exact_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t column = cd_list_item(a->set.block.columns, i), at = cd_at_column(a, column);
    const double direction = work->direction[at];
    work->solution[at] += a->set.length * direction;
    work->residual[at] -=
        a->set.length * (work->moments[column].gx + cd_own_curvature(work, column, at) * direction);
    cd_sum_preconditioned(a, at, sums);
}

/* The trial goes `length` along the solution, and stops each weight at 0 or its bound. Sums what the bias
 * must make up for those stops, and notes one over the length at which the first occurs. */
CD_SHARED void cd_stage_newton_trial(const cd_call *a, int64_t i, cd_exact_sums *sums)
{
    const cd_work *work = &a->work;
    const int64_t column = cd_list_item(a->set.block.columns, i), at = cd_at_column(a, column);
    const double w = work->w[at], step = work->solution[at];
    if (step == 0)
        return;
    const cd_penalty side = cd_penalty_held_sign(cd_column_penalty(work, column), w);
    const double stop = step > 0 ? side.high : side.low, urgency = step / (stop - w);
    work->trial[at] = a->set.length * urgency >= 1 - 1e-12 ? stop : w + a->set.length * step;
    if (work->trial[at] == stop)
        cd_exact_add(&sums->sum[0], work->mean[at] * (w + a->set.length * step - stop));
    cd_note_largest(sums, urgency);
}

#endif
