#include "solver/kkt.h"

double cd_check_kkt(cd_solver *s)
{
    for (int k = 0; k < s->outputs; k++) {
        if (cd_is_late(s))
            return INFINITY;
        cd_find_derivatives(s, k, CD_FOR_PASS);
        cd_gather_moments(s, CD_EVERY_COLUMN);
        CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, k, check_kkt, .output = k);
    }
    cd_read_totals(s);
    double gain = 0;
    for (int k = 0; k < s->outputs; k++)
        gain += cd_column_total(s, k, CD_TOTAL_GAIN);
    return gain;
}

bool cd_is_rounding(const cd_solver *s, double gain)
{
    return gain <= 1e-26 * cd_objective_size(s);
}

bool cd_has_unpenalised_weights(cd_solver *s)
{
    CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, 0, count_unpenalised);
    cd_read_totals(s);
    return cd_column_total(s, 0, CD_UNPENALISED) > 0;
}

/* Returns whether the zeros were taken, or there were none to make. */
static bool try_zeros(cd_solver *s, bool also_if_best)
{
    const double rounding = 1e-13 * cd_objective_size(s);
    for (int k = 0; k < s->outputs; k++) {
        cd_find_derivatives(s, k, CD_FOR_PASS);
        cd_gather_moments(s, CD_EVERY_COLUMN);
        CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, k, trial_with_zeros, .output = k, .negligible = rounding / 10,
                       .also_if_best = also_if_best);
    }
    cd_read_totals(s);
    double zeros = 0;
    for (int k = 0; k < s->outputs; k++) {
        zeros += cd_column_total(s, k, CD_NEW_ZEROS);
        s->trial_bias[k] += cd_column_total(s, k, CD_BIAS_SHIFT);
    }
    cd_complete_move(s);
    const cd_objective after = cd_objective_after(s, 1);
    const bool takes = zeros == 0 || after.value <= s->objective.value + rounding;
    cd_take_move(s, CD_EVERY_OUTPUT, takes, takes ? after : s->objective, CD_FORGET_MOVE);
    return takes;
}

void cd_settle_weights(cd_solver *s)
{
    if (!cd_penalty_has_corners(s) || (!try_zeros(s, true) && !try_zeros(s, false)))
        cd_take_whole_move(s);
}

double cd_rounding_of_objective(cd_solver *s)
{
    double rounding = 0;
    for (int k = 0; k < s->outputs; k++) {
        cd_find_derivatives(s, k, CD_FOR_PASS);
        CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, 0, step_is_trial, .output = k);
        cd_read_totals(s);
        const double unit = cd_fixed_point_unit(s->column_totals[0].largest, s->data->term_bits);
        /* At a kink, a margin's rounding counts in proportion. mu h is 1 for the rows that are near it. */
        const double at_kinks =
            cd_losses[s->loss.kind].has_kink
                ? s->shards->rows.smoothing * (unit + DBL_EPSILON * s->column_totals[0].largest)
                : 0;
        rounding += cd_row_total(s, CD_INTO_PAIRS, CD_SUM_H) * (unit * unit + at_kinks);
    }
    return rounding;
}
