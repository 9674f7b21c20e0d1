/* The loop of a fit: passes while they are quick, Newton steps when they are not, until the gap proves it. */
#include "base/memory.h"
#include "solver/descent/pass.h"
#include "solver/kkt.h"
#include "solver/newton/newton.h"
#include "solver/single.h"
#include "solver/smoothing.h"

typedef struct {
    cd_progress progress;
    cd_passes passes;
    cd_multipliers multipliers;
    int next_kkt_check, next_look; /* in passes */
    double damping;
    double last_gain; /* of the pass before, or infinite after a Newton step */
    bool may_run_away;
    double finest_gain; /* once proved, steps go on until they gain under this share; 0 if they do not */
    int idle_steps;
    bool is_settled; /* nothing has moved since cd_settle_weights */
} fit;

static double check_kkt(fit *f)
{
    const int pass = f->progress.report.passes;
    f->next_kkt_check = pass + CD_MIN(CD_MAX(pass, 1), CD_LONGEST_REST);
    f->passes.blocks = 0;
    f->progress.solver->moving = CD_ALL_COLUMNS;
    return cd_check_kkt(f->progress.solver);
}

static void descend(fit *f)
{
    cd_solver *s = f->progress.solver;
    const cd_selector *selector = f->progress.options->selector;
    /* Selectors that rank by gain look at every column anyway. */
    const bool has_working_set = s->alpha > 0 && !selector->by_gain;
    if (has_working_set && f->progress.report.passes > f->next_kkt_check)
        check_kkt(f);
    const double before = s->objective.value;
    cd_run_pass(s, &f->passes, cd_begin_step(s));
    if (cd_is_late(s))
        return;
    cd_extrapolate(s, before - s->objective.value);
    /* The resting weights have now been dropped from the remembered steps. */
    if (has_working_set && selector->reordering != CD_ORDER_EACH_BLOCK)
        s->moving = CD_WORKING_SET;
}

static bool is_proved(const fit *f)
{
    return cd_relative_gap(&f->progress) <= f->progress.options->tolerance;
}

static bool is_finished(const fit *f)
{
    return is_proved(f) && f->finest_gain == 0;
}

static bool has_corners(const cd_solver *s)
{
    return cd_losses[s->loss.kind].has_corners;
}

/* For a smooth loss, that is a share of the rows' mean curvature at the last step. */
static double damping_of(const fit *f)
{
    const cd_solver *s = f->progress.solver;
    double curvature = 0;
    for (int k = 0; k < s->outputs && f->damping > CD_LEAST_DAMPING; k++)
        curvature += s->biases[k].curvature / s->outputs / (double)s->data->rows;
    return has_corners(s) ? f->damping : f->damping * curvature;
}

/* Takes as much of the step as lowers the objective. Returns whether that was all of it. */
static bool take_step(fit *f, double gain)
{
    cd_solver *s = f->progress.solver;
    cd_fit_report *report = &f->progress.report;
    cd_complete_move(s);
    if (f->may_run_away && !report->runs_away && gain <= CD_RUNAWAY_GAIN * cd_objective_size(s))
        report->runs_away = cd_find_runaway(s, &report->runaway_key);
    cd_objective after = cd_objective_after(s, 1);
    double length = 1;
    if (!(after.value <= s->objective.value + CD_OBJECTIVE_NOISE * cd_objective_size(s))) {
        length = cd_falling_length(s, CD_EVERY_OUTPUT, &after);
        /* Halving stops before the corner, so the rows that cause it would never gain their curvature. */
        if (length > 0 && has_corners(s))
            length = cd_best_length(s, length, &after);
    }
    cd_take_move(s, CD_EVERY_OUTPUT, length, after, CD_FORGET_MOVE);
    if (length == 1)
        f->damping = fmax(f->damping / 10, CD_LEAST_DAMPING);
    else if (length > 0 && has_corners(s))
        f->damping *= 10;
    else if (length > 0 && length < CD_SHORT_STEP)
        f->damping = fmin(fmax(f->damping * 10, CD_FIRST_DAMPING), 1);
    return length == 1;
}

/* Takes a Newton step, and bounds the optimum if the step came near it. The classic updater only looks. */
static cd_newton_result step_and_bound(fit *f)
{
    cd_progress *progress = &f->progress;
    cd_solver *s = progress->solver;
    const double gap = progress->options->tolerance * cd_objective_size(s);
    const double target = is_proved(f) ? fmin(gap, f->finest_gain * cd_objective_size(s)) : gap;
    cd_start_newton_step(s, damping_of(f));
    f->passes.blocks = 0;
    /* An error in the margins costs a kink in proportion, and the smoothed loss only its square. */
    const double finer = fmax(CD_INNER_GAP * f->multipliers.gain, CD_POLISHED * cd_objective_size(s));
    const cd_newton_result step = cd_solve_newton_step(
        progress, (cd_newton_goal){CD_HEAD_AND_TAIL, CD_TAIL_GAP_SHARE * fmin(target, finer),
                                   CD_FAR_GAIN * fmin(gap, CD_LOOSE_GAP * cd_objective_size(s)), INFINITY});
    f->next_kkt_check = progress->report.passes + 1;
    if (progress->options->classic || cd_is_late(s))
        cd_drop_move(s);
    else if (!take_step(f, step.solved ? step.gain : INFINITY) && step.solved)
        cd_take_whole_move(s);
    if (step.solved)
        cd_bound_by_newton_step(progress,
                                target < gap ? fmin(gap, CD_POLISHED_GAP * cd_objective_size(s)) : gap);
    return step;
}

static bool step_is_due(fit *f, double gain)
{
    const cd_progress *progress = &f->progress;
    const cd_fit_options *options = progress->options;
    const bool is_near = gain <= options->tolerance * cd_objective_size(progress->solver);
    const bool is_slow = gain > CD_SLOW_PASS * f->last_gain;
    f->last_gain = gain;
    /* The passes of the classic updater, and any that are left over, are all its own. */
    if (options->classic)
        return is_near && !options->exact_passes && progress->report.passes >= f->next_look;
    return (is_near || is_slow) && progress->report.ending != CD_STALLED && !is_finished(f);
}

/* Makes the zeros exact and the margins fresh. */
static void settle(fit *f)
{
    cd_solver *s = f->progress.solver;
    s->moving = CD_ALL_COLUMNS;
    if (!f->is_settled && !f->progress.options->classic)
        cd_settle_weights(s);
    f->is_settled = true;
}

static void take_newton_step(fit *f)
{
    cd_progress *progress = &f->progress;
    cd_solver *s = progress->solver;
    const double before = s->objective.value, gap_before = cd_relative_gap(progress);
    const bool was_proved = is_proved(f);
    const cd_newton_result step = step_and_bound(f);
    const int passes = progress->report.passes;
    /* Where the rows can nearly be fitted exactly, this bound may be the only one. It never changes. */
    if (!isfinite(progress->bound) && passes > CD_LEAST_ITERATIONS && !cd_is_late(s))
        cd_bound_by_zero(progress);
    f->last_gain = INFINITY;
    f->next_look = passes + passes / 4;
    const bool is_idle = step.solved &&
                         before - s->objective.value <= CD_OBJECTIVE_NOISE * cd_objective_size(s) &&
                         !(cd_relative_gap(progress) < gap_before / 2);
    const double target =
        (was_proved ? CD_POLISHED_GAP : progress->options->tolerance) * cd_objective_size(s);
    const bool is_lively =
        !is_finished(f) && !cd_is_late(s) &&
        cd_renew_multipliers(s, &f->multipliers, fmax(step.gain, before - s->objective.value), target);
    f->idle_steps = is_idle && !is_lively ? f->idle_steps + 1 : 0;
    if (f->idle_steps >= CD_STALLED_STEPS)
        progress->report.ending = CD_STALLED;
    const bool is_exact = !f->may_run_away && cd_relative_gap(progress) <= CD_POLISHED_GAP;
    const bool is_spent = is_idle || step.gain <= f->finest_gain * cd_objective_size(s);
    if (was_proved && (is_exact || (is_spent && f->multipliers.gap <= target)))
        f->finest_gain = 0;
    if (!was_proved && is_proved(f) && !progress->options->exact_passes)
        progress->last_pass = CD_MIN(progress->last_pass - CD_POLISHING_PASSES, passes) + CD_POLISHING_PASSES;
}

static bool has_ended(fit *f)
{
    cd_progress *progress = &f->progress;
    cd_solver *s = progress->solver;
    if (cd_separates_all_rows(s))
        progress->report.ending = CD_SEPARABLE;
    if (progress->options->exact_passes)
        return false;
    if (is_finished(f) && !cd_is_late(s))
        settle(f);
    /* The true objective can rise while the smoothed one falls. */
    if (!is_proved(f))
        progress->last_pass = progress->options->max_passes;
    return progress->report.ending != CD_OUT_OF_PASSES || is_finished(f);
}

/* Returns whether the fit is over. */
static bool take_pass(fit *f)
{
    cd_progress *progress = &f->progress;
    cd_solver *s = progress->solver;
    const double before = s->objective.value;
    f->is_settled = s->bias_is_best = false;
    if (!progress->options->classic) {
        descend(f);
    } else if (!cd_run_classic_round(s, &f->passes)) {
        progress->report.ending = CD_DIVERGED;
        return true;
    }
    s->work_done += cd_cost_of_pass(s);
    if (step_is_due(f, fabs(before - s->objective.value)) && !cd_separates_all_rows(s) &&
        progress->report.passes < progress->last_pass)
        take_newton_step(f);
    return has_ended(f);
}

/* Along a path, a head that can hold every nonzero weight leaves a pass little to add to one Newton step. */
static bool starts_with_step(const fit *f)
{
    const cd_solver *s = f->progress.solver;
    const cd_fit_options *options = f->progress.options;
    return s->head.count > 0 && s->head.count * s->outputs >= s->objective.nonzeros && !s->bias_is_best &&
           !cd_is_smoothed(s) && !options->classic && !options->exact_passes && options->max_passes > 1;
}

/* Returns whether the fit is over before its first pass. */
static bool begin(fit *f)
{
    cd_progress *progress = &f->progress;
    cd_solver *s = progress->solver;
    f->is_settled = !starts_with_step(f);
    if (!f->is_settled) {
        take_newton_step(f);
        return has_ended(f);
    }
    if (!cd_is_rounding(s, check_kkt(f)) || !s->bias_is_best || progress->options->exact_passes ||
        cd_is_late(s))
        return false;
    cd_bound_by_zero(progress);
    cd_bound_by_slopes(progress);
    return is_proved(f);
}

static void conclude(fit *f)
{
    cd_progress *progress = &f->progress;
    cd_solver *s = progress->solver;
    cd_ending *ending = &progress->report.ending;
    s->moving = CD_ALL_COLUMNS;
    const bool is_late = cd_is_late(s);
    if (!is_late || is_proved(f))
        settle(f);
    if (!is_late && !is_proved(f))
        cd_bound_by_slopes(progress);
    if (!is_proved(f))
        cd_bound_by_zero(progress);
    /* The objective is no surer than the margins are. */
    const bool was_proved = is_proved(f);
    if (!is_late || was_proved)
        progress->bound -= cd_rounding_of_objective(s);
    if (*ending != CD_SEPARABLE && *ending != CD_DIVERGED)
        *ending = is_proved(f) ? CD_CONVERGED : was_proved ? CD_STALLED : is_late ? CD_OUT_OF_TIME : *ending;
}

/* XGBoost does not start from the best bias. */
static void start_from_no_bias(cd_solver *s)
{
    memset(s->trial_bias, 0, (size_t)s->outputs * sizeof *s->trial_bias);
    cd_take_whole_move(s);
    s->bias_is_best = false;
}

cd_status cd_single_fit(cd_solver *s, const cd_fit_options *options, cd_fit_report *report, cd_error *err)
{
    if (options->classic && s->devices->total > 1 && !s->data->splits_rows)
        return cd_fail_usage(
            err, "--classic takes one feature at a time, so its shards cannot divide the columns");
    if (options->classic && cd_losses[s->loss.kind].has_kink)
        return cd_fail_usage(err, "--classic steps by the curvature, and the %s loss has none",
                             cd_losses[s->loss.kind].name);
    fit f = {.progress = {.solver = s,
                          .options = options,
                          .err = err,
                          .began = cd_seconds(),
                          .last_pass = options->max_passes,
                          .bound = -INFINITY,
                          .report = {.ending = CD_OUT_OF_PASSES}},
             .passes = {.options = options},
             .damping = has_corners(s) ? CD_FIRST_DAMPING : CD_LEAST_DAMPING,
             .last_gain = INFINITY};
    s->is_fitting = true;
    s->deadline = f.progress.began + options->max_seconds;
    cd_set_penalties(s, options->alpha, options->lambda, s->frozen);
    f.may_run_away = !options->classic && cd_may_run_away(s);
    if (options->polish && !options->classic && (options->at_any_cost || cd_sweep_size(s) <= CD_CHEAP_SWEEP))
        f.finest_gain = CD_POLISHED;
    else if (f.may_run_away)
        f.finest_gain = CD_RUNAWAY_GAIN;
    if (options->classic && s->bias_is_best)
        start_from_no_bias(s);
    s->objective = cd_objective_after(s, 0);
    cd_widen_smoothing(s);
    if (options->classic)
        cd_end_smoothing(s);
    f.multipliers = cd_start_multipliers(s);
    cd_forget_steps(s);
    if (isfinite(s->objective.value)) {
        for (bool is_over = begin(&f); !is_over && cd_start_pass(&f.progress);)
            is_over = take_pass(&f);
        conclude(&f);
    }
    /* The curvatures that steer a path, and those that a model keeps, must not depend on how narrow it got.
     */
    cd_widen_smoothing(s);
    s->deadline = INFINITY;
    cd_report_pass(&f.progress);
    s->is_fitting = false;
    *report = f.progress.report;
    report->gap = cd_relative_gap(&f.progress);
    if (cd_devices_finish(s->devices, err) == CD_OK && !isfinite(s->objective.value))
        cd_fail(err,
                "the loss is too large to compute at the starting weights: check the offsets and --init");
    return err->status;
}
