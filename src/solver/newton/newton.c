/* Conjugate gradients, preconditioned by the head's Hessian and the tail's diagonal. Each direction is a
 * proximal step in that metric from the last direction's momentum, so weights reach 0 and leave it without a
 * restart. While none does, these are the usual iterations. */
#include "solver/newton/newton.h"

#include "solver/descent/blocks.h"

typedef struct {
    cd_solver *solver;
    cd_scope scope;
    bool has_head;
    double reach;             /* scales the gradient in the proximal step */
    double length, curvature; /* of the last iteration; 0 before the first */
    bool is_blind;            /* its slope was within rounding */
} iterations;

typedef struct {
    double gap;       /* foreseen */
    double conjugacy; /* the step without momentum, times the change of the gradient */
} gradient_totals;

typedef struct {
    double slope, curvature;
    double rounding; /* in that slope */
    double energy;   /* of the step less its momentum, under the preconditioner */
    double longest;  /* before a weight passes 0 or a bound */
} line;

static void start_output(cd_solver *s, int output, double damping)
{
    cd_find_newton_derivatives(s, output, damping);
    cd_read_totals(s);
    s->biases[output] = (cd_bias_state){.curvature = cd_row_total(s, CD_INTO_PAIRS, CD_SUM_H)};
}

void cd_start_theta(cd_solver *s, double damping)
{
    for (int k = 0; k < s->outputs; k++)
        start_output(s, k, damping);
}

void cd_start_newton_step(cd_solver *s, double damping)
{
    s->moving = CD_ALL_COLUMNS;
    for (int k = 0; k < s->outputs; k++) {
        if (cd_is_late(s))
            return;
        start_output(s, k, damping);
        cd_gather_moments(s, CD_EVERY_COLUMN);
        const double slack = CD_GAIN_OF_WEIGHT * cd_objective_size(s) / fmax(s->objective.nonzeros, 1);
        CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, 0, check_kkt, .output = k, .slack = slack);
        CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, newton_diagonal, .output = k);
    }
    cd_renew_head(s);
    if (s->outputs > 1)
        CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, centre_classes);
}

static void advance_theta(cd_solver *s, double length)
{
    for (int k = 0; k < s->outputs; k++)
        CD_SUM_ROWS(s, k, advance_theta, .output = k, .length = length);
    cd_read_totals(s);
    for (int k = 0; k < s->outputs; k++) {
        cd_bias_state *bias = &s->biases[k];
        const double gradient = s->fits_bias ? cd_row_total(s, k, CD_THETA_SUM) : 0;
        bias->change = gradient - bias->gradient;
        bias->gradient = gradient;
        bias->magnitude = cd_row_total(s, k, CD_THETA_MAGNITUDE);
    }
}

void cd_sum_theta(cd_solver *s)
{
    advance_theta(s, 0);
}

/* Without a head, each bias steps by its own curvature. */
static double lone_bias_step(const cd_bias_state *bias)
{
    return bias->curvature > 0 ? -bias->gradient / bias->curvature : 0;
}

static gradient_totals find_bias_gradient(const cd_solver *s)
{
    gradient_totals totals = {0};
    for (const cd_bias_state *bias = s->biases; bias < s->biases + s->outputs; bias++) {
        totals.conjugacy += lone_bias_step(bias) * bias->change;
        if (!(fabs(bias->gradient) <= CD_TARGET_ROUNDING * bias->magnitude))
            totals.gap = INFINITY;
    }
    return totals;
}

static gradient_totals find_gradient(const iterations *it, cd_unknowns unknowns)
{
    cd_solver *s = it->solver;
    if (unknowns == CD_BIASES_ALONE)
        return find_bias_gradient(s);
    cd_head_weight *head = cd_expect_head_weights(s);
    for (int k = 0; k < s->outputs && head; k++) {
        const cd_bias_state *bias = &s->biases[k];
        cd_gather_theta(s, it->scope, k);
        CD_SUM_COLUMNS(
            s, it->scope, k, newton_gradient, .output = k, .bias = {bias->gradient, bias->change},
            .length = it->length, .reach = it->reach, .least_theta = bias->magnitude / (double)s->data->rows,
            .judges_head = unknowns == CD_HEAD_ALONE,
            .head = s->data->splits_rows && space != s->shards ? NULL : head + (ptrdiff_t)k * s->head.count);
    }
    cd_read_totals(s);
    double plain = 0, clipped = 0, excess = 0;
    double conjugacy =
        it->has_head ? cd_take_head_weights(s, s->biases, it->length == 0) : find_bias_gradient(s).conjugacy;
    for (int k = 0; k < s->outputs; k++) {
        plain += cd_column_total(s, k, CD_PLAIN_GAP);
        clipped += cd_column_total(s, k, CD_CLIPPED_GAP);
        conjugacy += cd_column_total(s, k, CD_CONJUGACY) / it->reach;
        excess = fmax(excess, s->column_totals[k].largest);
    }
    /* Scaling theta down by that excess costs as much of the penalty, and its square of the loss. */
    const double scaled = clipped + excess * (s->objective.penalty + excess * cd_objective_size(s));
    return (gradient_totals){fmin(plain, scaled), conjugacy};
}

/* Makes the output's direction, and multiplies it by the data. Returns its energy outside the head. */
static double find_output_direction(const iterations *it, int k, double momentum)
{
    cd_solver *s = it->solver;
    const double *head_steps =
        it->has_head ? (const double *)s->head.step_room.memory + (ptrdiff_t)k * s->head.count : NULL;
    cd_bias_state *bias = &s->biases[k];
    CD_SUM_COLUMNS(s, it->scope, CD_INTO_PROPOSAL, newton_direction, .output = k,
                   .bias_gradient = bias->gradient, .momentum = momentum, .reach = it->reach,
                   .head_steps = head_steps);
    if (it->scope.kind != CD_NO_COLUMNS)
        cd_scatter_steps(s, it->scope);
    cd_read_totals(s);
    const double lone = it->has_head ? 0 : it->reach * lone_bias_step(bias);
    if (!it->has_head)
        bias->step = lone + (momentum == 0 ? 0 : momentum * bias->step);
    bias->step -= cd_column_total(s, CD_INTO_PROPOSAL, CD_MEAN_SHIFT);
    CD_SUM_ROWS(s, 0, newton_product, .output = k,
                .unit = cd_xd_unit(s->pass->proposal.largest, s->data->term_bits), .shift = bias->step);
    return cd_column_total(s, CD_INTO_PROPOSAL, CD_TAIL_ENERGY) + bias->curvature * lone * lone;
}

static line find_direction(const iterations *it, double momentum)
{
    cd_solver *s = it->solver;
    double energy = it->has_head ? cd_find_head_direction(s, s->biases, momentum, it->reach) : 0,
           rounding = 0;
    for (int k = 0; k < s->outputs; k++) {
        energy += find_output_direction(it, k, momentum);
        rounding += s->biases[k].magnitude * fabs(s->biases[k].step);
    }
    CD_SUM_COLUMNS(s, it->scope, 0, newton_penalty);
    cd_read_totals(s);
    return (line){.slope = cd_row_total(s, 0, CD_LOSS_SLOPE) + cd_column_total(s, 0, CD_PENALTY_SLOPE),
                  .curvature =
                      cd_row_total(s, 0, CD_LOSS_CURVATURE) + cd_column_total(s, 0, CD_PENALTY_CURVATURE),
                  .rounding = 2 * CD_GRADIENT_NOISE * (rounding + cd_column_total(s, 0, CD_SLOPE_ROUNDING)),
                  .energy = energy,
                  .longest = fmax(1 / s->column_totals[0].largest, 1)};
}

/* Returns the gain, which is 0 if there is nothing but rounding to follow. */
static double iterate(iterations *it, double conjugacy)
{
    cd_solver *s = it->solver;
    /* Hestenes and Stiefel's, from the gradient's change, which forgives a change of the active set. */
    const double momentum =
        it->length > 0 ? fmax(-it->reach * conjugacy / (it->length * it->curvature), 0) : 0;
    const line along = find_direction(it, isfinite(momentum) ? momentum : 0);
    /* A valley's rounding can swamp the slope while light columns are still off. The preconditioner then
     * gives the slope, and is trusted no further than it reaches. */
    it->is_blind = fabs(along.slope) <= along.rounding;
    const double slope = it->is_blind ? -along.energy / it->reach : along.slope,
                 best = -slope / along.curvature;
    const double longest = it->is_blind ? 1 : along.longest;
    /* Rounding must not cut a whole step short, or a weight bound for 0 would miss it. */
    const double length = best > 1 - 1e-3 && longest < 1 + 1e-3 ? 1 : fmin(best, longest);
    const bool was_first = it->length == 0;
    it->length = 0;
    if (!(slope < 0 && isfinite(length)))
        return was_first ? 0 : INFINITY;

    CD_FOR_COLUMNS(s, it->scope, advance_trial, .length = length);
    for (int k = 0; k < s->outputs; k++)
        s->trial_bias[k] += length * s->biases[k].step;
    advance_theta(s, length);
    it->length = length;
    it->curvature = along.curvature;
    it->reach *= fmin(fmax(CD_OVERREACH * best, 0.1), it->is_blind && it->reach >= CD_OVERREACH ? 1 : 4);
    return -length * (slope + length * along.curvature / 2);
}

static cd_scope arrange(cd_solver *s, cd_unknowns unknowns)
{
    if (unknowns == CD_BIASES_ALONE)
        return (cd_scope){.kind = CD_NO_COLUMNS};
    if (unknowns == CD_HEAD_AND_TAIL && s->alpha == 0)
        return CD_EVERY_COLUMN;
    CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, rank_for_newton, .head_alone = unknowns == CD_HEAD_ALONE);
    cd_arrange_newton_columns(s);
    return (cd_scope){.kind = CD_NEWTON_COLUMNS};
}

cd_newton_result cd_solve_newton_step(cd_progress *progress, cd_newton_goal goal)
{
    cd_solver *s = progress->solver;
    const bool sweeps = goal.unknowns != CD_BIASES_ALONE;
    const int most = sweeps ? CD_MAX(CD_LEAST_ITERATIONS, progress->report.passes) : CD_MOST_BIAS_ITERATIONS;
    cd_newton_result result = {.solved = goal.unknowns == CD_HEAD_ALONE && s->head.count == 0};
    if (result.solved || cd_is_late(s))
        return result;
    iterations it = {
        .solver = s, .scope = arrange(s, goal.unknowns), .has_head = sweeps && s->head.count > 0, .reach = 1};
    cd_sum_theta(s);
    /* A valley's slope can be as small as rounding, so only an iteration shows that there is none. */
    double gain = goal.unknowns == CD_HEAD_AND_TAIL ? INFINITY : 0, least_gain = INFINITY;
    for (int done = 0, blind = 0; done < most && (sweeps ? cd_start_pass(progress) : !cd_is_late(s));
         done++) {
        const gradient_totals gradient = find_gradient(&it, goal.unknowns);
        s->work_done += sweeps ? cd_cost_of_iteration(s) : 0;
        result.solved = gradient.gap <= goal.gap && gain <= goal.gap;
        if (result.solved || cd_is_late(s))
            break;
        gain = iterate(&it, gradient.conjugacy);
        result.gain += isfinite(gain) ? gain : 0;
        blind = gain < least_gain / 2 ? 0 : blind + it.is_blind;
        least_gain = blind == 0 ? fmin(least_gain, gain) : least_gain;
        result.solved = gain <= CD_NO_GAIN * cd_objective_size(s) || blind >= CD_BLIND_ITERATIONS;
        if (result.solved || result.gain > goal.most_gain ||
            (result.gain > goal.far_gain && (done + 1) * gain < CD_TRUNCATION * result.gain))
            break;
    }
    return result;
}
