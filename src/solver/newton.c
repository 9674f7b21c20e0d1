#include "solver/newton.h"

#include "solver/arrange.h"

enum { MOST_HALVINGS = 30 };

static const cd_scope FREE = {.kind = CD_FREE_COLUMNS};

/* The biases' part of each vector of the conjugate gradients, one number an output. */
typedef struct {
    double *solution, *residual, *direction, *diagonal, *preconditioned, *curved;
} bias_parts;

/* After a stage that summed the columns' preconditioned residuals: returns the whole residual's
 * squared size. */
static double precondition_biases(cd_solver *s, bias_parts bias)
{
    cd_read_totals(s);
    double size = 0;
    for (int k = 0; k < s->outputs; k++) {
        const double alone = bias.diagonal[k] > 0 ? bias.residual[k] / bias.diagonal[k] : 0;
        bias.preconditioned[k] = alone - cd_column_total(s, k, 1);
        size += alone * bias.residual[k] + cd_column_total(s, k, 0);
    }
    return size;
}

static double set_up_system(cd_solver *s, bias_parts bias)
{
    const bool fits_bias = cd_common_work(s)->fits_bias;
    for (int k = 0; k < s->outputs; k++) {
        cd_model_rows(s, k, CD_MODEL_FOR_NEWTON);
        cd_gather_model(s, FREE);
        cd_for_columns(s, cd_run_newton_diagonal, FREE, (cd_settings){.output = k});
        cd_gather_vector(s, FREE, k);
        cd_read_totals(s);
        bias.diagonal[k] = fits_bias ? cd_row_total(s, CD_INTO_MODEL, 1) : 0;
        bias.residual[k] = -cd_row_total(s, CD_INTO_MODEL, 2);
        bias.solution[k] = bias.direction[k] = 0;
        cd_sum_columns(s, cd_run_newton_residual, FREE, (cd_settings){.output = k, .shift = bias.residual[k]},
                       k);
    }
    return precondition_biases(s, bias);
}

/* Makes the next direction, and multiplies it by the Hessian as far as the rows. Returns its curvature. */
static double turn(cd_solver *s, bias_parts bias, double kept)
{
    double curvature = 0;
    for (int k = 0; k < s->outputs; k++) {
        bias.direction[k] = bias.preconditioned[k] + kept * bias.direction[k];
        cd_sum_columns(s, cd_run_newton_direction, FREE,
                       (cd_settings){.output = k, .length = kept, .shift = bias.residual[k]},
                       CD_INTO_PROPOSAL);
        cd_scatter_steps(s, FREE);
        cd_sum_rows(s, cd_run_newton_image, (cd_settings){.output = k, .shift = bias.direction[k]}, k);
        cd_read_totals(s);
        curvature += cd_column_total(s, CD_INTO_PROPOSAL, 0);
    }
    if (s->outputs > 1) {
        for (int k = 0; k < s->outputs; k++)
            cd_sum_rows(s, cd_run_newton_softmax, (cd_settings){.output = k}, k);
        cd_read_totals(s);
    }
    for (int k = 0; k < s->outputs; k++) {
        bias.curved[k] = cd_row_total(s, k, 0);
        curvature += cd_row_total(s, k, 1);
    }
    return curvature;
}

static double advance(cd_solver *s, bias_parts bias, double length)
{
    for (int k = 0; k < s->outputs; k++) {
        bias.solution[k] += length * bias.direction[k];
        bias.residual[k] -= length * bias.curved[k];
        cd_gather_vector(s, FREE, k);
        cd_sum_columns(s, cd_run_newton_advance, FREE,
                       (cd_settings){.output = k, .length = length, .shift = bias.residual[k]}, k);
    }
    return precondition_biases(s, bias);
}

static void solve(cd_solver *s, bias_parts bias, cd_newton_effort effort, cd_newton_result *result)
{
    double size = set_up_system(s, bias), kept = 0;
    /* Below the second bound, the residual is rounding. */
    const double small_enough = fmax(effort.residual * effort.residual * size, 1e-28 * cd_objective_size(s));
    for (; result->iterations < effort.most_iterations && size > small_enough; result->iterations++) {
        const double length = size / turn(s, bias, kept);
        if (!(length > 0 && isfinite(length)))
            return;
        result->promised += length * size / 2;
        const double next_size = advance(s, bias, length);
        kept = next_size / size;
        size = next_size;
    }
}

/* Readies the move. Returns the length at which the first weight stops. */
static double aim(cd_solver *s, bias_parts bias, double length)
{
    for (int k = 0; k < s->outputs; k++)
        cd_sum_columns(s, cd_run_newton_trial, FREE, (cd_settings){.output = k, .length = length}, k);
    cd_read_totals(s);
    double urgency = 0;
    for (int k = 0; k < s->outputs; k++) {
        s->trial_bias[k] = s->bias[k] + length * bias.solution[k] + cd_column_total(s, k, 0);
        urgency = fmax(urgency, s->column_totals[k].largest);
    }
    cd_complete_move(s);
    return 1 / urgency;
}

/* Shortens the step until the objective falls, and also tries stopping where the first weight does: along a
 * direction in which columns repeat, that is the only length that helps. */
static void search_length(cd_solver *s, bias_parts bias, bool finds_corners, cd_newton_result *result)
{
    double best = 0, length = 1, first_stop = INFINITY, aimed = 0;
    for (int tries = 0; tries < MOST_HALVINGS && !cd_solver_failed(s); tries++) {
        first_stop = aim(s, bias, aimed = length);
        const cd_standing after = cd_standing_after(s, 1);
        if (after.objective <= result->after.objective) {
            result->after = after;
            best = length;
        }
        const double gained = s->now.objective - result->after.objective;
        const double at_first_stop = result->promised * first_stop * (2 - first_stop);
        if (best > 0 && length > first_stop && gained < at_first_stop)
            length = first_stop;
        else if (best > 0 || result->promised * length < 1e-15 * cd_objective_size(s))
            break;
        else
            length = length > first_stop && (tries >= 5 || length / 2 < first_stop) ? first_stop : length / 2;
    }
    result->stopped_short = best > 0 && (best < 1 || first_stop <= 1);
    if (best == 0) {
        cd_drop_move(s);
    } else if (finds_corners && best < fmin(first_stop, 1)) {
        /* Halving stops before the corner, so the rows that cause it would never gain their curvature. */
        const double beyond = fmin(2 * best, first_stop);
        aim(s, bias, beyond);
        result->length = cd_best_length(s, best / beyond, &result->after);
    } else if (best != aimed) {
        aim(s, bias, best);
    }
}

cd_newton_result cd_try_newton(cd_solver *s, cd_newton_effort effort)
{
    double *at = s->per_output;
    const ptrdiff_t k = s->outputs;
    const bias_parts bias = {at, at + k, at + 2 * k, at + 3 * k, at + 4 * k, at + 5 * k};
    cd_newton_result result = {.after = s->now, .length = 1};
    cd_for_columns(s, cd_run_place_free, CD_EVERY_COLUMN, (cd_settings){0});
    const int64_t unknowns = (cd_arrange_free_columns(s) + 1) * s->outputs;
    /* Exact arithmetic would need no more iterations than unknowns. */
    effort.most_iterations = (int)CD_MIN(effort.most_iterations, 4 * unknowns + 10);
    solve(s, bias, effort, &result);
    if (result.promised > 0)
        search_length(s, bias, effort.finds_corners, &result);
    return result;
}
