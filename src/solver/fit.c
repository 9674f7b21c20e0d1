/* The loop over passes: when to take a Newton step, and when to stop.
 *
 * A fit has converged when the duality gap proves it, or when three things agree that little is left: the
 * trend of the objective, a survey of every column, and a Newton step that is solved tightly enough to find
 * the flat valleys which the other two cannot see. */
#include "core/host.h"
#include "solver/checks.h"
#include "solver/classic.h"
#include "solver/newton.h"
#include "solver/progress.h"
#include "solver/subspace.h"

#include <stdio.h>
#include <stdlib.h>

/* Data is small if a sweep costs little more than starting its stages. */
static const double SMALL_SWEEP = 1 << 20;
/* About as many entries as one Newton step may visit, if that is more than its least iterations do. */
static const double NEWTON_BUDGET = 2e8;
static const double POLISHED = 1e-11;
/* The estimates of the error must be under this share of the tolerance. */
static const double MARGIN = 0.5;

enum {
    LEAST_NEWTON_ITERATIONS = 8,
    MOST_NEWTON_ITERATIONS = 2000,
    MOST_NEWTON_REPEATS = 20,
    FIRST_NEWTON_IF_SMALL = 4,
    FIRST_NEWTON_IF_LARGE = 48,
    LEAST_POLISHING_PASSES = 48,
    STALLED_PASSES = 32,
};

typedef struct {
    cd_solver *solver;
    const cd_fit_options *options;
    cd_passes passes;
    cd_progress progress;
    cd_fit_report report;
    double began;

    bool is_small, has_gap;
    int newton_iterations, newton_interval, next_newton, next_survey, next_check;
    double goal;      /* the tolerance, and once that is met, what polishing aims for */
    int converged_at; /* the pass at which the tolerance was met, or -1 */
    double best_gap;
    int best_gap_at;
} fit;

static double size_of_sweep(const cd_solver *s)
{
    return (double)(s->data->entries + s->data->rows) * s->outputs;
}

static fit begin_fit(cd_solver *s, const cd_fit_options *options)
{
    const bool is_small = size_of_sweep(s) <= SMALL_SWEEP;
    const double affordable = NEWTON_BUDGET / (size_of_sweep(s) + SMALL_SWEEP / 16 * s->outputs);
    const int first_newton = getenv("N") ? atoi(getenv("N"))
                             : is_small  ? FIRST_NEWTON_IF_SMALL
                                         : FIRST_NEWTON_IF_LARGE;
    return (fit){.solver = s,
                 .options = options,
                 .passes = {.options = options},
                 .report = {.gap = NAN},
                 .began = cd_seconds(),
                 .is_small = is_small,
                 .newton_iterations = (int)fmax(affordable, LEAST_NEWTON_ITERATIONS),
                 .newton_interval = first_newton,
                 .next_newton = first_newton,
                 .next_survey = 1,
                 .goal = options->tolerance,
                 .converged_at = -1,
                 .best_gap = INFINITY};
}

static double survey(fit *f)
{
    const int pass = f->report.passes;
    f->next_survey = pass + CD_MIN(CD_MAX(pass, 1), 8);
    f->passes.blocks = 0;
    return cd_survey(f->solver);
}

/* Returns what it gained or, if that is more, what it promised without being stopped. The classic updater
 * only looks. On small data a step that a weight stopped is repeated, as each repeat can free the next
 * direction. */
static double newton_step(fit *f, double residual, int *iterations)
{
    cd_solver *s = f->solver;
    const cd_newton_effort effort = {CD_MIN(f->newton_iterations, MOST_NEWTON_ITERATIONS), residual};
    double gain = 0;
    for (int repeats = 0; repeats < MOST_NEWTON_REPEATS && *iterations < effort.most_iterations; repeats++) {
        const cd_newton_result result = cd_try_newton(s, effort);
        const bool takes = result.after.objective < s->now.objective && !f->options->classic;
        gain += s->now.objective - result.after.objective;
        if (getenv("D"))
            fprintf(stderr, "  newton res %g it %d promised %.2e gain %.2e short %d\n", residual,
                    result.iterations, result.promised / cd_objective_size(s), gain / cd_objective_size(s),
                    result.stopped_short);
        *iterations += result.iterations + 3;
        cd_take_move(s, CD_EVERY_OUTPUT, takes, takes ? result.after : s->now, CD_FORGET_MOVE);
        if (!takes || !result.stopped_short)
            break;
    }
    return gain;
}

/* Newton steps come more often, and run longer, while they gain more for their work than passes do. */
static void scheduled_newton_step(fit *f, double last_pass_gain)
{
    int iterations = 0;
    const double gain = newton_step(f, 0.03, &iterations);
    const bool pays = gain > last_pass_gain * iterations / 2;
    if (pays && iterations >= f->newton_iterations)
        f->newton_iterations = CD_MIN(2 * f->newton_iterations, MOST_NEWTON_ITERATIONS);
    const int longest = f->is_small ? 2 * FIRST_NEWTON_IF_SMALL : FIRST_NEWTON_IF_LARGE;
    f->newton_interval = pays ? FIRST_NEWTON_IF_SMALL : CD_MIN(2 * f->newton_interval, longest);
    f->next_newton = f->report.passes + f->newton_interval;
}

static double measure_gap(fit *f)
{
    if (isnan(f->report.gap) && f->has_gap)
        f->report.gap = cd_duality_gap(f->solver);
    if (f->report.gap < 0.9 * f->best_gap) {
        f->best_gap = f->report.gap;
        f->best_gap_at = f->report.passes;
    }
    return f->report.gap;
}

static bool estimates_agree(fit *f)
{
    cd_solver *s = f->solver;
    const double allowed = MARGIN * f->goal * cd_objective_size(s);
    const double left = survey(f);
    if (getenv("D"))
        fprintf(stderr, "  survey %.2e\n", left / cd_objective_size(s));
    if (!(left <= allowed))
        return false;
    int iterations = 0;
    const double gain = newton_step(f, f->is_small ? 1e-7 : 1e-3, &iterations);
    f->report.gap = NAN;
    if (gain <= allowed / 2)
        return true;
    /* The passes have missed a valley, so the next steps are Newton's. */
    f->newton_iterations = CD_MIN(2 * f->newton_iterations, MOST_NEWTON_ITERATIONS);
    f->next_newton = f->report.passes + FIRST_NEWTON_IF_SMALL;
    return false;
}

/* Checks cost sweeps, so on large data they wait until the trend says that they may pass. */
static bool has_met_goal(fit *f, bool took_newton_step)
{
    const int pass = f->report.passes;
    const double allowed = MARGIN * f->goal * cd_objective_size(f->solver);
    const bool is_due = pass >= f->next_check && cd_progress_remaining(&f->progress) <= allowed;
    if (!is_due && !(took_newton_step && f->is_small))
        return false;
    const bool may_prove = f->is_small || f->solver->lambda > 0 || f->options->gap > 0;
    const double gap = may_prove ? measure_gap(f) : NAN;
    if (getenv("D"))
        fprintf(stderr, "  gap %.2e remaining %.2e\n", gap,
                cd_progress_remaining(&f->progress) / cd_objective_size(f->solver));
    if (is_due)
        f->next_check = pass + CD_MAX(2, pass / 8);
    if (f->options->gap > 0 && !(gap <= f->options->gap)) {
        /* The gap needs slopes far more exact than the objective does. */
        if (is_due && !f->options->classic)
            newton_step(f, 1e-7, &(int){0});
        f->report.gap = is_due ? NAN : gap;
        return is_due && measure_gap(f) <= fmin(f->options->gap, f->goal);
    }
    return gap <= f->goal ||
           (is_due && estimates_agree(f) && (f->options->gap == 0 || measure_gap(f) <= f->options->gap));
}

static bool is_separable(const cd_solver *s)
{
    return cd_losses[cd_common_work(s)->loss.kind].probabilistic && s->now.unsure == 0 &&
           s->now.restrained == 0 && s->now.nonzeros > 0 && !cd_common_work(s)->offset;
}

static bool has_stalled(const fit *f)
{
    const int pass = f->report.passes, window = CD_MAX(STALLED_PASSES, pass / 2);
    return pass >= window && cd_progress_over(&f->progress, window) <= 1e-14 * cd_objective_size(f->solver) &&
           pass - f->best_gap_at >= window;
}

/* Returns whether the fit is over, with its ending in the report. */
static bool judge(fit *f, bool took_newton_step)
{
    const int pass = f->report.passes;
    const cd_fit_options *options = f->options;
    if (is_separable(f->solver)) {
        f->report.ending = CD_SEPARABLE;
        return true;
    }
    const bool polishes =
        options->polish && f->is_small && !options->classic && POLISHED < options->tolerance;
    if (has_met_goal(f, took_newton_step)) {
        f->report.ending = CD_CONVERGED;
        if (f->converged_at >= 0 || !polishes || f->report.gap <= POLISHED)
            return true;
        f->converged_at = pass;
        f->goal = POLISHED;
    }
    if (f->converged_at >= 0)
        return pass >= 2 * f->converged_at + LEAST_POLISHING_PASSES;
    if (has_stalled(f))
        f->report.ending = CD_STALLED;
    return f->report.ending == CD_STALLED;
}

static void update_report(fit *f)
{
    f->report.objective = f->solver->now.objective / (double)f->solver->data->rows;
    f->report.nonzeros = cd_solver_failed(f->solver) ? 0 : (size_t)f->solver->now.nonzeros;
    f->report.seconds = cd_seconds() - f->began;
}

/* Returns whether the fit is over. */
static bool take_pass(fit *f, cd_error *err)
{
    cd_solver *s = f->solver;
    const double before = s->now.objective;
    f->report.gap = NAN;
    if (f->options->classic) {
        if (!cd_run_classic_round(s, &f->passes)) {
            f->report.ending = CD_DIVERGED;
            return true;
        }
    } else {
        if (s->alpha > 0 && !f->options->selector->by_gain && f->report.passes >= f->next_survey)
            survey(f);
        cd_run_pass(s, &f->passes, cd_begin_step(s));
        cd_extrapolate(s, before - s->now.objective);
    }
    const bool newton_is_due =
        ++f->report.passes >= f->next_newton && !f->options->classic && !is_separable(s);
    if (newton_is_due)
        scheduled_newton_step(f, before - s->now.objective);
    if (cd_progress_add(&f->progress, s->now.objective, err) != CD_OK)
        return true;
    const bool is_over = judge(f, newton_is_due);
    update_report(f);
    if (f->options->after_pass && !cd_solver_failed(s) &&
        f->options->after_pass(f->options->context, &f->report, err) != CD_OK)
        return true;
    return is_over && !f->options->exact_passes;
}

/* Whether there is nothing to learn: no column has any slope beyond rounding. */
static bool starts_at_optimum(fit *f)
{
    cd_solver *s = f->solver;
    return survey(f) <= 1e-26 * cd_objective_size(s) && s->now.nonzeros == 0 && s->bias_is_best;
}

static void run_passes(fit *f, cd_error *err)
{
    cd_solver *s = f->solver;
    const cd_fit_options *options = f->options;
    const bool is_done = starts_at_optimum(f);
    f->report.ending = is_done ? CD_CONVERGED : CD_OUT_OF_PASSES;
    if ((is_done && !options->exact_passes) || cd_progress_add(&f->progress, s->now.objective, err) != CD_OK)
        return;
    s->bias_is_best = false;
    while (f->report.passes < options->max_passes && !cd_solver_failed(s)) {
        if (isfinite(options->max_seconds) &&
            cd_team_any(s->team, cd_seconds() - f->began >= options->max_seconds)) {
            f->report.ending = f->report.ending == CD_CONVERGED ? CD_CONVERGED : CD_OUT_OF_TIME;
            return;
        }
        if (take_pass(f, err))
            return;
    }
}

static void finish_fit(fit *f)
{
    cd_solver *s = f->solver;
    const cd_fit_options *options = f->options;
    const double before = s->now.objective, allowed = MARGIN * options->tolerance * cd_objective_size(s);
    if (!options->classic && f->report.passes > 0) {
        cd_settle_weights(s);
        f->report.gap = NAN;
    }
    const double gap = measure_gap(f);
    if (gap <= options->tolerance && (options->gap == 0 || gap <= options->gap))
        f->report.ending = CD_CONVERGED;
    else if (f->report.ending == CD_CONVERGED &&
             (s->now.objective - before > allowed || gap > (options->gap > 0 ? options->gap : INFINITY)))
        f->report.ending = CD_STALLED;
    /* Values some 1e13 times the others' leave the margins too coarse for any of the evidence to hold. */
    if (f->report.ending == CD_CONVERGED && cd_rounding_of_objective(s) > allowed)
        f->report.ending = CD_STALLED;
    update_report(f);
}

cd_status cd_solver_fit(cd_solver *s, const cd_fit_options *options, cd_fit_report *report, cd_error *err)
{
    if (options->classic && s->team->total > 1)
        return cd_fail_usage(err, "--classic takes one feature at a time, so it cannot use several shards");
    fit f = begin_fit(s, options);
    cd_set_penalties(s, options->alpha, options->lambda, s->frozen);
    f.has_gap = !cd_has_unpenalised_weights(s);
    if (options->gap > 0 && !f.has_gap)
        return cd_fail_usage(err,
                             "--gap needs a penalty on every weight, as there is no duality gap without one");
    /* XGBoost starts from a bias of 0. */
    if (options->classic && s->bias_is_best) {
        memset(s->trial_bias, 0, (size_t)s->outputs * sizeof *s->trial_bias);
        cd_force_move(s);
        s->bias_is_best = false;
    }
    s->now = cd_standing_after(s, 0);
    cd_forget_steps(s);
    if (isfinite(s->now.objective)) {
        run_passes(&f, err);
        if (err->status == CD_OK)
            finish_fit(&f);
    }
    free(f.progress.objective);
    *report = f.report;
    if (cd_team_finish(s->team, err) == CD_OK && !isfinite(s->now.objective))
        cd_fail(err,
                "the loss is too large to compute at the starting weights: check the offsets and --init");
    return err->status;
}
