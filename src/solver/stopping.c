/* A fit has converged when the duality gap proves it, or when three things agree that little is left: the
 * trend of the objective, a survey of every column, and a Newton step that is solved tightly enough to find
 * the flat valleys which the other two cannot see. */
#include "solver/checks.h"
#include "solver/fit.h"

static const double POLISHED = 1e-11;
/* Each estimate of the error must be under this share of the goal. */
static const double MARGIN = 0.4;
/* Where passes are cheap, far stricter estimates cost little: stricter still while the gap is not even near
 * the goal, as with many weights yet to enter and leave, each for a tiny gain. Rounding sets their limit. */
static const double MARGIN_IF_SMALL = 0.01, MARGIN_IF_GAP_IS_WIDE = 1e-4, WIDE_GAP = 100,
                    FINEST_ESTIMATE = 1e-13;

enum { POLISHING_PASSES = 48, STALLED_PASSES = 32 };

void cd_stopping_start(cd_fit *f)
{
    f->stopping = (cd_stopping){.goal = f->options->tolerance,
                                .converged_at = -1,
                                .has_gap = !cd_has_unpenalised_weights(f->solver),
                                .best_gap = INFINITY};
}

/* NaN if there is none. */
static double gap_now(cd_fit *f)
{
    if (isnan(f->report.gap) && f->stopping.has_gap)
        f->report.gap = cd_duality_gap(f->solver);
    if (f->report.gap < 0.9 * f->stopping.best_gap) {
        f->stopping.best_gap = f->report.gap;
        f->stopping.best_gap_at = f->report.passes;
    }
    return f->report.gap;
}

static bool meets_asked_gap(cd_fit *f)
{
    return f->options->gap == 0 || gap_now(f) <= f->options->gap;
}

/* The gap costs a sweep. On large data it is tried only once the passes gain next to nothing, and not without
 * an L2 penalty, as it is then far too loose. */
static bool gap_is_worth_trying(cd_fit *f, bool took_newton_step, double allowed)
{
    const int pass = f->report.passes;
    if (f->is_small)
        return took_newton_step;
    if (f->solver->lambda == 0 || pass < f->stopping.next_gap ||
        cd_progress_over(&f->progress, 1) > allowed / 32)
        return false;
    f->stopping.next_gap = pass + CD_MAX(4, pass / 8);
    return true;
}

static double margin_for(const cd_fit *f)
{
    const cd_stopping *stopping = &f->stopping;
    /* Passes that visit only the top few columns are cheap too, and their trend says less. */
    const bool is_cheap = f->is_small || cd_top_k(f->solver, f->options) > 0;
    if (!is_cheap || f->options->classic || stopping->converged_at >= 0)
        return MARGIN;
    return f->is_small && stopping->has_gap && stopping->best_gap > WIDE_GAP * stopping->goal
               ? MARGIN_IF_GAP_IS_WIDE
               : MARGIN_IF_SMALL;
}

static bool has_met_goal(cd_fit *f, bool took_newton_step)
{
    const int pass = f->report.passes;
    const double goal = f->stopping.goal;
    const double allowed = fmax(margin_for(f) * goal, FINEST_ESTIMATE) * cd_objective_size(f->solver);
    if (gap_is_worth_trying(f, took_newton_step, allowed) && gap_now(f) <= goal && meets_asked_gap(f))
        return true;
    if (pass < f->stopping.next_check || cd_progress_remaining(&f->progress) > allowed)
        return false;
    f->stopping.next_check = pass + CD_MAX(2, pass / 8);
    if (f->solver->lambda > 0 && gap_now(f) <= goal && meets_asked_gap(f))
        return true;
    if (!(cd_fit_survey(f) <= allowed) || !cd_checking_newton_step(f, allowed / 2))
        return false;
    if (meets_asked_gap(f))
        return true;
    cd_check_further(f); /* The gap needs slopes far more exact than the objective does. */
    return false;
}

bool cd_is_separable(const cd_solver *s)
{
    const cd_work *work = cd_common_work(s);
    return cd_losses[work->loss.kind].probabilistic && !work->offset && s->now.unsure == 0 &&
           s->now.restrained == 0 && s->now.nonzeros > 0;
}

static bool has_stalled(const cd_fit *f)
{
    const int pass = f->report.passes, window = CD_MAX(STALLED_PASSES, pass / 2);
    return pass - f->stopping.best_gap_at >= window &&
           cd_progress_over(&f->progress, window) <= 1e-14 * cd_objective_size(f->solver);
}

bool cd_judge_pass(cd_fit *f, bool took_newton_step)
{
    const cd_fit_options *options = f->options;
    cd_stopping *stopping = &f->stopping;
    if (cd_is_separable(f->solver)) {
        f->report.ending = CD_SEPARABLE;
        return true;
    }
    const double polished_off = stopping->converged_objective - f->solver->now.objective;
    if (stopping->converged_at >= 0 && polished_off > options->tolerance * cd_objective_size(f->solver)) {
        f->report.ending = CD_OUT_OF_PASSES; /* The estimates were wrong. */
        stopping->converged_at = -1;
        stopping->goal = options->tolerance;
    }
    if (has_met_goal(f, took_newton_step)) {
        const bool polishes =
            options->polish && f->is_small && !options->classic && POLISHED < stopping->goal;
        f->report.ending = CD_CONVERGED;
        if (!polishes || f->report.gap <= POLISHED)
            return true;
        stopping->converged_at = f->report.passes;
        stopping->converged_objective = f->solver->now.objective;
        stopping->goal = POLISHED;
    }
    if (stopping->converged_at >= 0)
        return f->report.passes >= stopping->converged_at + POLISHING_PASSES;
    if (f->report.ending != CD_CONVERGED && has_stalled(f))
        f->report.ending = CD_STALLED;
    return f->report.ending == CD_STALLED;
}

void cd_conclude(cd_fit *f)
{
    cd_solver *s = f->solver;
    const double before = s->now.objective, allowed = MARGIN * f->options->tolerance * cd_objective_size(s);
    if (!f->options->classic && f->report.passes > 0) {
        cd_settle_weights(s);
        f->report.gap = NAN;
    }
    if (gap_now(f) <= f->options->tolerance && meets_asked_gap(f))
        f->report.ending = CD_CONVERGED;
    /* Values some 1e13 times the others' leave the margins too coarse for any of the evidence to hold. */
    if (f->report.ending == CD_CONVERGED &&
        (s->now.objective - before > allowed || !meets_asked_gap(f) || cd_rounding_of_objective(s) > allowed))
        f->report.ending = CD_STALLED;
}
