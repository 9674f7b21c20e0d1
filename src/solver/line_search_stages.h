/* Stages that try a move of the weights and margins, and take it. */
#pragma once

#include "model/softmax.h"
#include "solver/work.h"

enum { CD_EVERY_OUTPUT = -1 };

CD_SHARED double cd_margin_after(const cd_row_state *r, int output, int64_t row, double length)
{
    const int64_t at = output * r->count + row;
    return length == 0 ? r->margin[at] : r->margin[at] + length * r->change[at];
}

CD_SHARED double cd_loss_after(const cd_row_state *r, int64_t row, double length)
{
    const double target = r->target[row], first = cd_margin_after(r, 0, row, length);
    if (r->loss.kind != CD_SOFTMAX)
        return cd_loss_value(r->loss, first, target);
    cd_softmax sum = cd_softmax_start(first);
    for (int output = 1; output < r->outputs; output++)
        cd_softmax_add(&sum, cd_margin_after(r, output, row, length));
    return cd_softmax_loss(sum, cd_margin_after(r, (int)target, row, length));
}

/* The same while one class alone moves, from the sum over its rivals. */
CD_SHARED double cd_loss_after_class(const cd_row_state *r, int output, int64_t row, double length)
{
    const int own = (int)r->target[row];
    const double margin = cd_margin_after(r, output, row, length);
    const cd_loss logistic = {CD_LOGISTIC, 0};
    return cd_loss_value(logistic,
                         output == own ? margin - r->rivals[row]
                                       : r->margin[own * r->count + row] - cd_log_add(r->rivals[row], margin),
                         1);
}

/* Whether the weights put the row on the side of its class, offsets aside. A proportion has a class only if
 * it is 0 or 1. */
CD_SHARED bool cd_is_sure(const cd_row_state *r, int64_t row, double length, double loss)
{
    const double y = r->loss.kind == CD_BINOMIAL ? 2 * r->target[row] - 1 : r->target[row];
    if (r->loss.kind == CD_BINOMIAL && fabs(y) < 1)
        return false;
    return r->offset ? y * (cd_margin_after(r, 0, row, length) - r->offset[row]) > 0.01
                     : loss < 0.69; /* just under ln 2 */
}

/* The sums of weight l(m + length change), smoothed and true, and the weight of the rows that are not sure.
 */
typedef struct {
    cd_row_state rows;
    int output; /* that moves, or CD_EVERY_OUTPUT */
    double length;
} cd_sum_loss_args;

enum { CD_TOTAL_LOSS, CD_TRUE_LOSS, CD_UNSURE_WEIGHT };

CD_SHARED void cd_stage_sum_loss(const cd_sum_loss_args *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_row_state *r = &a->rows;
    const double weight = cd_row_weight(r, row);
    if (weight == 0)
        return;
    const double loss = r->outputs > 1 && a->output != CD_EVERY_OUTPUT
                            ? cd_loss_after_class(r, a->output, row, a->length)
                            : cd_loss_after(r, row, a->length);
    const double smoothed = r->smoothing > 0
                                ? cd_smoothed_value(r->loss, cd_row_smoothing(r, row),
                                                    cd_margin_after(r, 0, row, a->length), r->target[row])
                                : loss;
    sums->sum[CD_TOTAL_LOSS] += weight * smoothed;
    sums->sum[CD_TRUE_LOSS] += weight * loss;
    sums->sum[CD_UNSURE_WEIGHT] += cd_is_sure(r, row, a->length, loss) ? 0 : weight;
}

CD_SHARED double cd_weight_after(const cd_column_state *c, cd_penalty penalty, int64_t at, double length)
{
    if (length == 0 || length == 1)
        return length == 0 ? c->w[at] : c->trial[at];
    return cd_penalty_clamp(penalty, c->w[at] + length * (c->trial[at] - c->w[at]));
}

/* The sum of p(w + length (trial - w)). Counts the nonzero weights, and those that a penalty or bound
 * restrains. */
typedef struct {
    cd_column_state columns;
    int first_output;
    double length;
} cd_sum_penalty_args;

enum { CD_TOTAL_PENALTY, CD_NONZEROS, CD_RESTRAINED };

CD_SHARED void cd_stage_sum_penalty(const cd_sum_penalty_args *a, int64_t item, cd_exact_sums *sums)
{
    const cd_column_state *c = &a->columns;
    int64_t column;
    const int64_t at = cd_weight_of(c, a->first_output, item, &column);
    if (c->w[at] == 0 && c->trial[at] == 0)
        return;
    const cd_penalty penalty = cd_column_penalty(c, column);
    const double w = cd_weight_after(c, penalty, at, a->length), value = cd_penalty_value(penalty, w);
    cd_exact_add(&sums->sum[CD_TOTAL_PENALTY], isfinite(w) ? value : w);
    cd_exact_count(&sums->sum[CD_NONZEROS], w != 0);
    cd_exact_count(&sums->sum[CD_RESTRAINED],
                   w != 0 && (value > 0 || isfinite(w > 0 ? penalty.high : penalty.low)));
}

typedef enum { CD_FORGET_MOVE, CD_REMEMBER_MOVE, CD_ADD_TO_LAST_MOVE } cd_memory_of_move;

CD_SHARED void cd_remember(cd_memory_of_move memory, double *past, int64_t at, double amount)
{
    if (memory != CD_FORGET_MOVE)
        past[at] = memory == CD_ADD_TO_LAST_MOVE ? past[at] + amount : amount;
}

/* w += length (trial - w), and trial = w. */
typedef struct {
    cd_column_state columns;
    int output;
    double length;
    cd_memory_of_move memory;
} cd_move_weights_args;

CD_SHARED void cd_stage_move_weights(const cd_move_weights_args *a, int64_t i)
{
    const cd_column_state *c = &a->columns;
    const int64_t column = cd_list_item(c->block.columns, i), at = a->output * c->x.count + column;
    const double w = cd_weight_after(c, cd_column_penalty(c, column), at, a->length);
    cd_remember(a->memory, c->past_steps[0], at, w - c->w[at]);
    c->w[at] = c->trial[at] = w;
}

/* m += length change, and change = 0. */
typedef struct {
    cd_row_state rows;
    int output;
    double length;
    cd_memory_of_move memory;
} cd_move_margins_args;

CD_SHARED void cd_stage_move_margins(const cd_move_margins_args *a, int64_t row)
{
    const cd_row_state *r = &a->rows;
    const int64_t at = a->output * r->count + row;
    const double margin = r->margin[at], change = a->length == 0 ? 0 : a->length * r->change[at];
    cd_remember(a->memory, r->past_changes[0], at, change);
    r->margin[at] = margin + change;
    r->change[at] = 0;
}

/* d = trial, for a scatter. */
typedef struct {
    cd_column_state columns;
    int output;
} cd_step_is_trial_args;

CD_SHARED void cd_stage_step_is_trial(const cd_step_is_trial_args *a, int64_t column, cd_exact_sums *sums)
{
    cd_set_step(&a->columns, column, a->columns.trial[a->output * a->columns.x.count + column], sums);
}

/* change = X trial + bias + offset - m, which leaves behind the rounding that earlier moves piled up in m. */
typedef struct {
    cd_row_state rows;
    int output;
    double bias;
} cd_change_to_trial_args;

CD_SHARED void cd_stage_change_to_trial(const cd_change_to_trial_args *a, int64_t row)
{
    const cd_row_state *r = &a->rows;
    const int64_t at = a->output * r->count + row;
    r->change[at] = cd_xd_at(r, row) + a->bias + (r->offset ? r->offset[row] : 0) - r->margin[at];
    r->xd[row] = 0;
}
