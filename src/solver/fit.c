/* The loop over passes. */
#include "solver/fit.h"

#include "core/host.h"
#include "solver/checks.h"
#include "solver/classic.h"
#include "solver/retrace.h"
#include "solver/subspace.h"

#include <stdlib.h>

static const double SMALL_SWEEP = 1 << 20;

enum { LONGEST_SURVEY_INTERVAL = 8, PASSES_BEFORE_RETRACING = 32 };

double cd_fit_survey(cd_fit *f)
{
    const int pass = f->report.passes;
    f->next_survey = pass + CD_MIN(CD_MAX(pass, 1), LONGEST_SURVEY_INTERVAL);
    f->passes.blocks = 0;
    f->solver->moving = CD_ALL_COLUMNS;
    return cd_survey(f->solver);
}

static void update_report(cd_fit *f, double began)
{
    const cd_solver *s = f->solver;
    f->report.objective = s->now.objective / (double)s->data->rows;
    f->report.nonzeros = isfinite(s->now.nonzeros) ? (size_t)s->now.nonzeros : 0;
    f->report.seconds = cd_seconds() - began;
}

static void descend(cd_fit *f)
{
    cd_solver *s = f->solver;
    const cd_selector *selector = f->options->selector;
    /* Selectors that rank by gain look at every column anyway. */
    if (s->alpha > 0 && !selector->by_gain && f->report.passes >= f->next_survey)
        cd_fit_survey(f);
    const double before = s->now.objective;
    cd_run_pass(s, &f->passes, cd_begin_step(s));
    cd_extrapolate(s, before - s->now.objective);
    /* The resting weights have now been dropped from the remembered steps. */
    if (s->alpha > 0 && !selector->by_gain && selector->reordering != CD_ORDER_EACH_BLOCK)
        s->moving = CD_WORKING_SET;
}

/* Once, on small data, if the gap does not even prove that the objective is within half of the optimum. */
static bool should_retrace(const cd_fit *f)
{
    const cd_solver *s = f->solver;
    return f->report.passes == PASSES_BEFORE_RETRACING && f->is_small && f->started_cold && !s->retracing &&
           (s->alpha > 0 || s->lambda > 0) && f->report.ending != CD_CONVERGED && f->stopping.best_gap > 0.5;
}

/* Returns whether the fit is over. */
static bool take_pass(cd_fit *f, double began, cd_error *err)
{
    cd_solver *s = f->solver;
    const cd_fit_options *options = f->options;
    f->report.gap = NAN;
    if (!options->classic) {
        if (should_retrace(f) && cd_retrace(s, options->max_seconds - (cd_seconds() - began), err) == CD_OK) {
            cd_forget_steps(s);
            cd_fit_survey(f);
        }
        descend(f);
    } else if (!cd_run_classic_round(s, &f->passes)) {
        f->report.ending = CD_DIVERGED;
        return true;
    }
    f->report.passes++;
    if (cd_progress_extend(&f->progress, s->now.objective, 1, err) != CD_OK)
        return true;
    const bool is_over =
        cd_judge_pass(f, !options->classic && !cd_is_separable(s) && cd_scheduled_newton_step(f));
    update_report(f, began);
    if (options->after_pass && !cd_solver_failed(s) &&
        options->after_pass(options->context, &f->report, err) != CD_OK)
        return true;
    return is_over && !options->exact_passes;
}

static void run_passes(cd_fit *f, double began, cd_error *err)
{
    cd_solver *s = f->solver;
    const cd_fit_options *options = f->options;
    const bool is_done = cd_is_rounding(s, cd_fit_survey(f)) && s->bias_is_best;
    f->report.ending = is_done ? CD_CONVERGED : CD_OUT_OF_PASSES;
    if ((is_done && !options->exact_passes) ||
        cd_progress_extend(&f->progress, s->now.objective, 1, err) != CD_OK)
        return;
    s->bias_is_best = false;
    while (f->report.passes < options->max_passes && !cd_solver_failed(s)) {
        if (isfinite(options->max_seconds) &&
            cd_team_any(s->team, cd_seconds() - began >= options->max_seconds)) {
            f->report.ending = f->report.ending == CD_CONVERGED ? CD_CONVERGED : CD_OUT_OF_TIME;
            return;
        }
        if (take_pass(f, began, err))
            return;
    }
}

/* XGBoost does not start from the best bias. */
static void start_from_no_bias(cd_solver *s)
{
    memset(s->trial_bias, 0, (size_t)s->outputs * sizeof *s->trial_bias);
    cd_force_move(s);
    s->bias_is_best = false;
}

cd_status cd_solver_fit(cd_solver *s, const cd_fit_options *options, cd_fit_report *report, cd_error *err)
{
    if (options->classic && s->team->total > 1)
        return cd_fail_usage(err, "--classic takes one feature at a time, so it cannot use several shards");
    const double began = cd_seconds();
    cd_fit f = {.solver = s,
                .options = options,
                .is_small = cd_sweep_size(s) <= SMALL_SWEEP,
                .started_cold = s->bias_is_best,
                .passes = {.options = options},
                .report = {.gap = NAN}};
    cd_set_penalties(s, options->alpha, options->lambda, s->frozen);
    cd_schedule_start(&f);
    cd_stopping_start(&f);
    if (options->gap > 0 && !f.stopping.has_gap)
        return cd_fail_usage(err,
                             "--gap needs a penalty on every weight, as there is no duality gap without one");
    if (options->classic && s->bias_is_best)
        start_from_no_bias(s);
    s->now = cd_standing_after(s, 0);
    cd_forget_steps(s);
    if (isfinite(s->now.objective)) {
        run_passes(&f, began, err);
        s->moving = CD_ALL_COLUMNS;
        if (err->status == CD_OK)
            cd_conclude(&f);
    }
    update_report(&f, began);
    free(f.progress.objective);
    *report = f.report;
    if (cd_team_finish(s->team, err) == CD_OK && !isfinite(s->now.objective))
        cd_fail(err,
                "the loss is too large to compute at the starting weights: check the offsets and --init");
    return err->status;
}
