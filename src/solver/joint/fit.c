/* The loop of a joint fit: one group after another, iterations until the slopes foresee the tolerance, and
 * then the proof. */
#include "solver/joint/state.h"

/* A proof costs a few passes, which a fit that time has cut shorter than this would feel. */
enum { PASSES_WORTH_A_LATE_PROOF = 10 };

typedef struct {
    cd_joint *joint;
    const cd_fit_options *options;
    cd_error *err;
    double began;
    int passes, most_passes; /* of the group; past the second, the single solver would have been quicker */
    int last_pass;
    int next_renewal, failed_proofs;
} fit;

/* In the units of solver/tuning.h. */
static int passes_worth_taking(const cd_joint *j, const cd_fit_options *options)
{
    const double rows = (double)j->most_rows, columns = (double)j->columns,
                 entries = (double)j->data->fullest_shard_entries;
    const double products =
        j->all.is_dense ? rows * columns * (0.5 + 0.08 * j->lanes) : entries * (4 + 0.3 * j->lanes);
    double own = products + j->lanes * (30 * rows + 6 * columns);
    double single = CD_COST_OF_ENTRY * entries + CD_COST_OF_ROW * rows + CD_COST_OF_COLUMN * columns;
    if (!j->devices->backend->is_host) {
        own = own / CD_GPU_SPEEDUP + CD_COST_OF_LAUNCHES / 3;
        single = single / CD_GPU_SPEEDUP + CD_COST_OF_LAUNCHES;
    }
    /* Some are left for the single solver, unless there are few in all. */
    const double most = fmax(options->max_passes / 2.0, CD_MIN(options->max_passes, 1000) + 1);
    /* Under a ridge alone, the slopes' noise adds its square over lambda to the gap. */
    const double noise = CD_NOISE_OF_FLOATS * CD_NOISE_OF_FLOATS * j->mean_variance * columns;
    const double hope = j->alpha == 0 && noise > options->tolerance * j->lambda ? CD_HOPE_BELOW_NOISE : 1;
    return (int)fmin(hope * CD_PASSES_OF_SINGLE * j->lanes * single / own, most);
}

static cd_fit_report report_of(const cd_joint_problem *problems, int count)
{
    cd_output_sum sum = {0};
    size_t nonzeros = 0;
    for (const cd_joint_problem *problem = problems; problem < problems + count; problem++) {
        cd_add_output(&sum, problem->objective / problem->weight, cd_problem_gap(problem));
        nonzeros += isfinite(problem->nonzeros) ? (size_t)problem->nonzeros : 0;
    }
    return (cd_fit_report){.objective = sum.objective, .gap = cd_gap_of_sum(&sum), .nonzeros = nonzeros};
}

/* The outputs of the current group, of a single copy. */
static cd_range outputs_of_group(const cd_joint *j)
{
    const int64_t first = (j->now - j->problems) * j->width;
    return (cd_range){first, first + j->lanes};
}

/* A failure goes to the queue too, so that this rank does no more work and joins no more exchanges. */
static void report_pass(const fit *f, bool is_proved)
{
    cd_joint *j = f->joint;
    if (!f->options->after_pass || f->passes == 0 || f->err->status != CD_OK || cd_joint_failed(j))
        return;
    cd_fit_report report = j->copies == 1
                               ? report_of(j->now, j->count)
                               : report_of(j->now - (j->now - j->problems) % j->of_copy, j->of_copy);
    if (j->copies == 1 && cd_group_count(j) > 1) {
        report.output = (int)outputs_of_group(j).first + 1;
        report.last_output = (int)outputs_of_group(j).end;
    }
    report.passes = f->passes;
    report.gap = is_proved ? report.gap : NAN;
    report.seconds = cd_seconds() - f->began;
    cd_leave_group(j);
    if (f->options->after_pass(f->options->context, &report, f->err) != CD_OK)
        cd_error_pass(&j->shards->queue->error, f->err);
}

/* Marks the problems that have reached their aim, and returns whether all have. */
static bool foresees_tolerance(const fit *f)
{
    bool all = true;
    for (cd_joint_problem *problem = f->joint->now; problem < f->joint->now + f->joint->count; problem++) {
        problem->is_done =
            problem->has_one_class ||
            (!f->options->exact_passes && problem->foreseen_gap <= problem->aim * cd_problem_size(problem));
        all &= problem->is_done;
    }
    return all && !f->options->exact_passes;
}

static bool is_stuck(const cd_joint *j)
{
    for (const cd_joint_problem *problem = j->now; problem < j->now + j->count; problem++)
        if (problem->idle_steps >= CD_MOST_IDLE_STEPS || problem->quiet_steps >= CD_MOST_QUIET_STEPS ||
            !isfinite(problem->objective) || isnan(problem->foreseen_gap))
            return true;
    return false;
}

static bool is_late(const fit *f)
{
    return cd_is_past(f->joint->devices, f->began + f->options->max_seconds);
}

/* Returns CD_CONVERGED while there is no other reason to end. */
static cd_ending limit_reached(const fit *f)
{
    if (is_late(f))
        return CD_OUT_OF_TIME;
    if (f->passes >= f->last_pass)
        return CD_OUT_OF_PASSES;
    const bool gives_up = !f->options->exact_passes &&
                          (f->passes >= f->most_passes || f->failed_proofs >= CD_MOST_FAILED_PROOFS);
    return gives_up || cd_joint_failed(f->joint) ? CD_STALLED : CD_CONVERGED;
}

/* Finds the next step, and plans the gradient after it. Returns whether that must be of all columns. */
static bool step(fit *f, bool was_of_all, cd_gradient_plan *plan)
{
    cd_joint *j = f->joint;
    report_pass(f, false);
    if (plan->renews)
        f->next_renewal =
            f->passes + CD_MAX(f->passes, j->is_at_start ? CD_FIRST_RENEWAL : CD_FIRST_WARM_RENEWAL);
    if (plan->renews || (was_of_all && j->working.count < j->columns))
        cd_choose_working_columns(j);
    cd_find_joint_step(j, j->working);
    f->passes++;
    *plan = (cd_gradient_plan){.moves = true,
                               .sums_loss = j->width > 1 || f->passes < CD_LOSS_INTERVAL ||
                                            f->passes % CD_LOSS_INTERVAL == 0,
                               .renews = f->passes >= f->next_renewal};
    return plan->renews || j->working.count == j->columns;
}

/* Ends with a gradient of all columns, unless it is stuck or at a limit. */
static void iterate(fit *f)
{
    cd_joint *j = f->joint;
    cd_restart_steps(j);
    cd_want_all_columns(j);
    cd_gradient_plan plan = {.sums_loss = true, .renews = true};
    for (bool of_all = true;;) {
        cd_find_joint_gradient(j, of_all ? j->all : j->working, plan);
        const bool is_near = foresees_tolerance(f);
        if ((is_near && of_all) || (is_stuck(j) && !f->options->exact_passes) ||
            limit_reached(f) != CD_CONVERGED)
            return;
        of_all = is_near || step(f, of_all, &plan);
        if (is_near) {
            plan = (cd_gradient_plan){0};
            memset(j->lane.length, 0, (size_t)j->lanes * sizeof *j->lane.length);
        }
    }
}

/* Returns whether every problem is proved. The others aim lower from now on. */
static bool prove(fit *f)
{
    cd_joint *j = f->joint;
    if (j->alpha > 0 || j->problem.positive)
        CD_RUN_ON_WEIGHTS(j, j->working, zero_leftovers, cd_by_lane, NULL);
    cd_await_totals(j);
    const bool was_at_start = j->is_at_start;
    j->is_at_start = false;
    if (f->passes < PASSES_WORTH_A_LATE_PROOF && is_late(f))
        cd_evaluate_group(j);
    else
        cd_prove_group(j);
    j->is_at_start = was_at_start;
    bool all = true;
    for (cd_joint_problem *problem = j->now; problem < j->now + j->count; problem++) {
        if (cd_problem_gap(problem) <= f->options->tolerance)
            continue;
        const double foreseen = fmin(problem->foreseen_gap / cd_problem_size(problem), problem->aim);
        problem->aim =
            CD_AIM_AFTER_FAILURE * foreseen * fmax(f->options->tolerance / cd_problem_gap(problem), 0.1);
        all = false;
    }
    return all;
}

static cd_ending fit_group(fit *f, int group)
{
    cd_joint *j = f->joint;
    if (cd_enter_group(j, group))
        cd_find_exact_loss(j);
    f->passes = f->failed_proofs = 0;
    f->last_pass = cd_passes_left(f->options, outputs_of_group(j));
    f->most_passes = passes_worth_taking(j, f->options);
    j->precision = j->alpha == 0 && j->lanes >= CD_LEAST_ROUGH_LANES ? CD_ROUGH_FLOATS : CD_FLOATS;
    for (cd_joint_problem *problem = j->now; problem < j->now + j->count; problem++)
        problem->aim = CD_AIMED_SHARE * f->options->tolerance;
    for (;;) {
        iterate(f);
        const bool was_stuck = is_stuck(j) && j->precision != CD_ROUGH_FLOATS;
        if (prove(f))
            return CD_CONVERGED;
        f->failed_proofs += was_stuck ? CD_MOST_FAILED_PROOFS / 2 : 1;
        j->precision = is_stuck(j) || f->failed_proofs > 1 ? CD_FLOATS : j->precision;
        const cd_ending limit = limit_reached(f);
        if (limit != CD_CONVERGED || f->options->exact_passes)
            return limit != CD_CONVERGED ? limit : CD_STALLED;
    }
}

/* For a group whose turn has come too late. */
static cd_ending pass_over(fit *f, int group)
{
    cd_enter_group(f->joint, group);
    cd_evaluate_group(f->joint);
    f->passes = 0;
    return CD_OUT_OF_TIME;
}

static cd_status give_up(cd_joint *j, cd_copy_result *results, cd_error *err)
{
    j->is_at_start = false;
    cd_finish_validation(j, results); /* which clears its sums */
    for (int copy = 0; copy < j->copies; copy++)
        results[copy] =
            (cd_copy_result){.report = {.ending = CD_OUT_OF_TIME, .is_partial = true}, .is_sound = true};
    return cd_devices_finish(j->devices, err);
}

cd_status cd_joint_fit(cd_joint *j, const cd_fit_options *options, cd_copy_result *results, cd_error *err)
{
    fit f = {.joint = j, .options = options, .err = err, .began = cd_seconds()};
    cd_ending ending = CD_CONVERGED;
    int passes = 0;
    bool is_partial = false;
    cd_follow_path(j, options->alpha + options->lambda);
    j->alpha = options->alpha;
    j->lambda = options->lambda;
    for (int p = 0; p < j->problem_count; p++)
        j->problems[p].bound = -INFINITY;
    memset(results, 0, (size_t)j->copies * sizeof *results);
    for (int group = 0; group < cd_group_count(j) && !cd_joint_failed(j); group++) {
        is_partial |= cd_group_count(j) > 1 && is_late(&f);
        if (is_partial && options->is_trial)
            return give_up(j, results, err);
        const cd_ending own = (is_partial ? pass_over : fit_group)(&f, group);
        ending = ending == CD_CONVERGED || own == CD_OUT_OF_TIME ? own : ending;
        passes = CD_MAX(passes, f.passes);
        cd_leave_group(j);
        cd_judge_group(j, results);
        report_pass(&f, true);
    }
    j->is_at_start = false;
    cd_finish_validation(j, results);
    for (int copy = 0; copy < j->copies; copy++) {
        cd_fit_report *report = &results[copy].report;
        *report = report_of(j->problems + copy * j->of_copy, j->of_copy);
        report->ending = report->gap <= options->tolerance ? CD_CONVERGED
                         : ending == CD_CONVERGED          ? CD_STALLED
                                                           : ending;
        results[copy].is_sound = isfinite(report->objective);
        report->is_partial = is_partial;
        report->passes = passes;
        report->seconds = cd_seconds() - f.began;
    }
    cd_devices_finish(j->devices, err);
    return err->status;
}
