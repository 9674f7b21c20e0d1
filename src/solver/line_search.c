#include "solver/line_search.h"

/* After this many halvings, a step is too short to matter or is lost in rounding. */
enum { MOST_HALVINGS = 40, SECTIONS = 24 };

static cd_objective penalty_in(const cd_solver *s, int slot)
{
    return (cd_objective){.penalty = cd_column_total(s, slot, CD_TOTAL_PENALTY),
                          .nonzeros = cd_column_total(s, slot, CD_NONZEROS),
                          .restrained = cd_column_total(s, slot, CD_RESTRAINED)};
}

static cd_objective with_loss(const cd_solver *s, cd_objective objective)
{
    objective.value = cd_row_total(s, 0, CD_TOTAL_LOSS) + objective.penalty;
    objective.true_value = cd_row_total(s, 0, CD_TRUE_LOSS) + objective.penalty;
    objective.unsure = cd_row_total(s, 0, CD_UNSURE_WEIGHT);
    return objective;
}

cd_objective cd_objective_after(cd_solver *s, double length)
{
    CD_SUM_ROWS(s, 0, sum_loss, .output = CD_EVERY_OUTPUT, .length = length);
    CD_SUM_COLUMNS(s, cd_moving_weights(s), 0, sum_penalty, .length = length);
    cd_read_totals(s);
    return with_loss(s, penalty_in(s, 0));
}

cd_objective cd_objective_after_output(cd_solver *s, int output, double length)
{
    if (s->outputs == 1 || output == CD_EVERY_OUTPUT)
        return cd_objective_after(s, length);
    CD_SUM_ROWS(s, 0, sum_loss, .output = output, .length = length);
    CD_SUM_COLUMNS(s, cd_moving_columns(s), 0, sum_penalty, .first_output = output, .length = length);
    CD_SUM_COLUMNS(s, cd_moving_columns(s), 1, sum_penalty, .first_output = output);
    cd_read_totals(s);
    const cd_objective after = penalty_in(s, 0), before = penalty_in(s, 1);
    return with_loss(
        s, (cd_objective){.penalty = s->objective.penalty + (after.penalty - before.penalty),
                          .nonzeros = s->objective.nonzeros + after.nonzeros - before.nonzeros,
                          .restrained = s->objective.restrained + after.restrained - before.restrained});
}

void cd_take_move(cd_solver *s, int output, double length, cd_objective after, cd_memory_of_move memory)
{
    const int first = CD_MAX(output, 0), end = output == CD_EVERY_OUTPUT ? s->outputs : output + 1;
    for (int k = first; k < end; k++) {
        CD_FOR_COLUMNS(s, cd_moving_columns(s), move_weights, .output = k, .length = length,
                       .memory = memory);
        CD_FOR_ROWS(s, move_margins, .output = k, .length = length, .memory = memory);
        const double change = length == 0 ? 0 : length * (s->trial_bias[k] - s->bias[k]);
        if (memory != CD_FORGET_MOVE)
            s->past_biases[0][k] = change + (memory == CD_ADD_TO_LAST_MOVE ? s->past_biases[0][k] : 0);
        s->bias[k] = s->trial_bias[k] = length == 1 ? s->trial_bias[k] : s->bias[k] + change;
    }
    s->objective = after;
}

void cd_drop_move(cd_solver *s)
{
    cd_take_move(s, CD_EVERY_OUTPUT, 0, s->objective, CD_FORGET_MOVE);
}

double cd_falling_length(cd_solver *s, int output, cd_objective *after)
{
    double length = 1;
    for (int halvings = 0; !(after->value <= s->objective.value); halvings++) {
        if (after->value - s->objective.value <= CD_OBJECTIVE_NOISE * cd_objective_size(s) ||
            halvings == MOST_HALVINGS) {
            *after = s->objective;
            return 0;
        }
        length /= 2;
        *after = cd_objective_after_output(s, output, length);
    }
    return length;
}

/* By golden sections, since the objective is convex. */
double cd_best_length(cd_solver *s, double known, cd_objective *after)
{
    double far = fmin(2 * known, 1), near = 0;
    for (int section = 0; section < SECTIONS; section++) {
        const double wider_end = far - known > known - near ? far : near,
                     length = known + 0.382 * (wider_end - known);
        const cd_objective there = cd_objective_after(s, length);
        if (there.value < after->value) {
            *(length > known ? &near : &far) = known;
            known = length;
            *after = there;
        } else {
            *(length > known ? &far : &near) = length;
        }
    }
    return known;
}

void cd_complete_move(cd_solver *s)
{
    for (int output = 0; output < s->outputs; output++) {
        CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, CD_INTO_PROPOSAL, step_is_trial, .output = output);
        cd_scatter_steps(s, CD_EVERY_COLUMN);
        CD_FOR_ROWS(s, change_to_trial, .output = output, .bias = s->trial_bias[output]);
    }
}

void cd_take_whole_move(cd_solver *s)
{
    /* From margins of 0, since the old ones may be so large that the change would round the new ones away. */
    CD_FOR_SHARDS (s, space)
        s->devices->backend->fill(space->queue, space->rows.margin, 0,
                                  (size_t)(s->outputs * space->rows.count) * sizeof(double));
    cd_complete_move(s);
    cd_take_move(s, CD_EVERY_OUTPUT, 1, cd_objective_after(s, 1), CD_FORGET_MOVE);
}
