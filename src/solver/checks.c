#include "solver/checks.h"

enum { MOST_BALANCING_ROUNDS = 200 };

double cd_survey(cd_solver *s)
{
    for (int k = 0; k < s->outputs; k++) {
        cd_model_rows(s, k, CD_MODEL_FOR_PASS);
        cd_gather_model(s, CD_EVERY_COLUMN);
        cd_sum_columns(s, cd_run_survey, CD_EVERY_COLUMN, (cd_settings){.output = k}, k);
    }
    cd_read_totals(s);
    double gain = 0;
    for (int k = 0; k < s->outputs; k++)
        gain += cd_column_total(s, k, 0);
    return gain;
}

bool cd_is_rounding(const cd_solver *s, double gain)
{
    return gain <= 1e-26 * cd_objective_size(s);
}

bool cd_has_unpenalised_weights(cd_solver *s)
{
    cd_sum_columns(s, cd_run_count_unpenalised, CD_EVERY_COLUMN, (cd_settings){0}, 0);
    cd_read_totals(s);
    return cd_column_total(s, 0, 0) > 0;
}

/* Puts the slopes in `vector`. Returns what moving the biases would still gain. */
static double find_slopes(cd_solver *s)
{
    double gain = 0;
    for (int k = 0; k < s->outputs; k++)
        cd_sum_rows(s, cd_run_dual_slopes, (cd_settings){.output = k}, k);
    cd_read_totals(s);
    for (int k = 0; k < s->outputs && cd_common_work(s)->fits_bias; k++)
        if (cd_row_total(s, k, 0) != 0)
            gain += cd_row_total(s, k, 0) * cd_row_total(s, k, 0) / cd_row_total(s, k, 1);
    return gain;
}

/* A free bias needs dual slopes that add up to 0. They are the loss's own slopes at a better bias, so that
 * they stay among those the loss can have. That bias is left as a move, which the caller drops. */
static bool balance_slopes(cd_solver *s)
{
    const bool is_quadratic =
        cd_common_work(s)->loss.kind == CD_SQUARED || cd_common_work(s)->loss.kind == CD_HUBER;
    const double size = cd_objective_size(s), longest = is_quadratic ? INFINITY : 1;
    double gain = find_slopes(s), before = INFINITY;
    for (int round = 0; round < MOST_BALANCING_ROUNDS && gain > 1e-24 * size && gain < before; round++) {
        for (int k = 0; k < s->outputs; k++) {
            if (k > 0) {
                cd_sum_rows(s, cd_run_dual_slopes, (cd_settings){.output = k}, k);
                cd_read_totals(s);
            }
            const double shift =
                fmax(fmin(-cd_row_total(s, k, 0) / cd_row_total(s, k, 1), longest), -longest);
            cd_for_rows(s, cd_run_shift_margins, (cd_settings){.output = k, .shift = shift});
        }
        before = gain;
        gain = find_slopes(s);
    }
    return gain <= 1e-14 * size;
}

/* Gathers the slopes. Returns how many times the largest force is its column's share of alpha. */
static double gather_forces(cd_solver *s, bool unbounded_only)
{
    for (int k = 0; k < s->outputs; k++) {
        cd_gather_vector(s, CD_EVERY_COLUMN, k);
        cd_sum_columns(s, cd_run_note_forces, CD_EVERY_COLUMN,
                       (cd_settings){.output = k, .mode = unbounded_only}, k);
    }
    cd_read_totals(s);
    double largest = 0;
    for (int k = 0; k < s->outputs; k++)
        largest = fmax(largest, s->column_totals[k].largest);
    return largest;
}

/* `imbalance` is the biases times what is left of the slopes' sums. NaN if this scale is not feasible. */
static double dual_objective(cd_solver *s, double scale, double imbalance)
{
    const cd_settings set = {.length = scale};
    cd_sum_rows(s, cd_run_sum_loss_conjugate, set, 0);
    cd_sum_columns(s, cd_run_sum_penalty_conjugate, CD_EVERY_WEIGHT, set, 0);
    cd_read_totals(s);
    return scale * imbalance - cd_row_total(s, 0, 0) - cd_column_total(s, 0, 0);
}

double cd_duality_gap(cd_solver *s)
{
    const bool balanced = balance_slopes(s);
    double imbalance = 0, dual = -INFINITY;
    for (int k = 0; k < s->outputs; k++)
        imbalance += s->bias[k] * cd_row_total(s, k, 0);
    const double force = gather_forces(s, true), alpha = cd_common_work(s)->alpha;
    if (balanced && (s->lambda > 0 || force <= alpha))
        dual = fmax(dual, dual_objective(s, 1, imbalance));
    if (balanced && alpha > 0 && force > alpha * (1 - 1e-14))
        dual = fmax(dual, dual_objective(s, alpha / force * (1 - 1e-14), imbalance));
    if (!(dual > 0))
        dual = fmax(dual, dual_objective(s, 0, 0));
    cd_drop_move(s);

    const double objective = s->now.objective;
    const double size = dual * objective > 0 ? fmin(fabs(dual), fabs(objective)) : 0;
    return objective <= dual ? 0 : (objective - dual) / fmax(size, s->smallest_size);
}

double cd_largest_force(cd_solver *s)
{
    balance_slopes(s);
    const double force = gather_forces(s, false);
    cd_drop_move(s);
    return force / (double)s->data->rows;
}

/* Returns whether the zeros were taken, or there were none to make. */
static bool try_zeros(cd_solver *s, bool all_that_want_to)
{
    const double rounding = 1e-13 * cd_objective_size(s);
    for (int k = 0; k < s->outputs; k++) {
        cd_model_rows(s, k, CD_MODEL_FOR_PASS);
        cd_gather_model(s, CD_EVERY_COLUMN);
        cd_sum_columns(s, cd_run_trial_with_zeros, CD_EVERY_COLUMN,
                       (cd_settings){.output = k, .mode = all_that_want_to, .shift = rounding / 10}, k);
    }
    cd_read_totals(s);
    double zeros = 0;
    for (int k = 0; k < s->outputs; k++) {
        zeros += cd_column_total(s, k, 0);
        s->trial_bias[k] += cd_column_total(s, k, 1);
    }
    cd_complete_move(s);
    const cd_standing after = cd_standing_after(s, 1);
    const bool takes = zeros == 0 || after.objective <= s->now.objective + rounding;
    cd_take_move(s, CD_EVERY_OUTPUT, takes, takes ? after : s->now, CD_FORGET_MOVE);
    return takes;
}

void cd_settle_weights(cd_solver *s)
{
    if (!cd_has_corners(s) || (!try_zeros(s, true) && !try_zeros(s, false)))
        cd_force_move(s);
}

double cd_rounding_of_objective(cd_solver *s)
{
    double rounding = 0;
    for (int k = 0; k < s->outputs; k++) {
        cd_model_rows(s, k, CD_MODEL_FOR_PASS);
        cd_sum_columns(s, cd_run_step_is_trial, CD_EVERY_COLUMN, (cd_settings){.output = k}, 0);
        cd_read_totals(s);
        const double unit = cd_fixed_point_unit(s->column_totals[0].largest, s->data->term_bits);
        rounding += cd_row_total(s, CD_INTO_MODEL, 1) * unit * unit;
    }
    return rounding;
}
