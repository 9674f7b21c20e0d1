#include "solver/newton/newton.h"

/* Returns whether any row changed. */
static bool clip_theta(cd_solver *s, bool makes_zeros)
{
    double magnitude = DBL_MIN;
    for (int k = 0; k < s->outputs; k++)
        magnitude += s->biases[k].magnitude / s->outputs;
    const double negligible = makes_zeros ? CD_NEGLIGIBLE_THETA * magnitude / (double)s->data->rows : 0;
    CD_SUM_ROWS(s, 0, clip_theta, .negligible = negligible);
    cd_read_totals(s);
    return cd_row_total(s, 0, CD_CLIPPED_ROWS) > 0;
}

static double loss_gap(cd_solver *s, double scale)
{
    CD_SUM_ROWS(s, 0, sum_loss_gap, .scale = scale);
    cd_read_totals(s);
    return cd_row_total(s, 0, CD_GAP);
}

/* NaN where the conjugate is infinite. */
static double penalty_gap(cd_solver *s, double scale, double *excess)
{
    CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, 0, sum_penalty_gap, .scale = scale);
    cd_read_totals(s);
    *excess = s->column_totals[0].largest;
    return cd_column_total(s, 0, CD_GAP);
}

/* Keeps X'theta. Returns cd_alpha_max, times the number of rows. */
static double gather_theta(cd_solver *s)
{
    for (int k = 0; k < s->outputs; k++) {
        cd_gather_theta(s, CD_EVERY_COLUMN, k);
        CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, k, keep_gradient, .output = k);
    }
    cd_read_totals(s);
    double largest = 0;
    for (int k = 0; k < s->outputs; k++)
        largest = fmax(largest, s->column_totals[k].largest);
    return largest;
}

/* Returns cd_dual_excess's largest. */
static double bound_at_scale(cd_progress *progress, double scale)
{
    cd_solver *s = progress->solver;
    double excess, gap = penalty_gap(s, scale, &excess);
    if (isfinite(gap))
        gap += loss_gap(s, scale);
    if (isfinite(gap))
        progress->bound =
            fmax(progress->bound, s->objective.true_value - gap - CD_ROUNDING_OF_GAP * fabs(gap));
    return excess;
}

static bool sums_to_zero(cd_solver *s)
{
    cd_sum_theta(s);
    for (const cd_bias_state *bias = s->biases; bias < s->biases + s->outputs; bias++)
        if (!(fabs(bias->gradient) <= CD_ALLOWED_ROUNDING * bias->magnitude))
            return false;
    return true;
}

/* The proof itself: checks the clipped theta against all the data, however it was found. */
static void bound_by_theta(cd_progress *progress)
{
    if (!sums_to_zero(progress->solver))
        return;
    gather_theta(progress->solver);
    const double excess = bound_at_scale(progress, 1);
    if (excess > 0)
        bound_at_scale(progress, (1 - 4 * DBL_EPSILON) / (1 + excess));
}

/* What the correction gains on the model, theta loses as a dual point. */
static bool correct(cd_progress *progress, cd_unknowns unknowns, double gap)
{
    return cd_solve_newton_step(
               progress,
               (cd_newton_goal){unknowns,
                                (unknowns == CD_HEAD_AND_TAIL ? CD_TAIL_GAP_SHARE : CD_HEAD_GAP_SHARE) * gap,
                                INFINITY, gap})
        .solved;
}

void cd_bound_by_newton_step(cd_progress *progress, double gap)
{
    cd_solver *s = progress->solver;
    bool clipped = clip_theta(s, false), makes_zeros = false;
    for (int round = 0; round < CD_MOST_CLIPPINGS && loss_gap(s, 1) <= gap; round++) {
        if (clipped)
            cd_reform_head(s);
        if ((clipped && !correct(progress, CD_HEAD_AND_TAIL, gap)) || !correct(progress, CD_HEAD_ALONE, gap))
            break;
        correct(progress, CD_BIASES_ALONE, gap);
        clipped = clip_theta(s, makes_zeros);
        bound_by_theta(progress);
        if (s->objective.true_value - progress->bound <= gap)
            break;
        if (!clipped && !makes_zeros)
            clipped = clip_theta(s, makes_zeros = true);
        if (!clipped)
            break;
    }
    cd_drop_move(s);
}

static void find_slopes(cd_progress *progress)
{
    cd_start_theta(progress->solver, 0);
    for (int round = 0; round < CD_MOST_CLIPPINGS; round++) {
        cd_solve_newton_step(progress, (cd_newton_goal){CD_BIASES_ALONE, DBL_MAX, INFINITY, INFINITY});
        if (!clip_theta(progress->solver, false))
            break;
    }
    cd_drop_move(progress->solver);
}

void cd_bound_by_slopes(cd_progress *progress)
{
    find_slopes(progress);
    bound_by_theta(progress);
}

void cd_bound_by_zero(cd_progress *progress)
{
    bound_at_scale(progress, 0);
}

double cd_alpha_max(cd_solver *s)
{
    find_slopes(&(cd_progress){.solver = s});
    return gather_theta(s) / (double)s->data->rows;
}
