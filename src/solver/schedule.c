/* When to take a Newton step, and how hard to work on it. An iteration costs about as much as a pass. */
#include "solver/fit.h"
#include "solver/newton.h"

/* The entries that a checking step may visit at first, counting this many for starting each iteration's
 * stages. */
static const double BUDGET = 2e8, OVERHEAD = 1 << 16;

enum {
    LEAST_ITERATIONS = 8,
    FIRST_ITERATIONS = 32,
    MOST_ITERATIONS = 2000,
    SETUP_ITERATIONS = 3, /* what setting up and finding the length cost */
    FEW_WEIGHTS = 128,
    MOST_REPEATS = 20,
    SHORTEST_INTERVAL = 4,
    LONGEST_INTERVAL_IF_SMALL = 8,
    LONGEST_INTERVAL = 48,
};

typedef struct {
    double gain, promised; /* by all steps; by the last */
    int iterations;
} outcome;

void cd_schedule_start(cd_fit *f)
{
    const double affordable = BUDGET / (cd_sweep_size(f->solver) + OVERHEAD * f->solver->outputs);
    const int iterations = (int)fmin(fmax(affordable, LEAST_ITERATIONS), MOST_ITERATIONS);
    /* With few weights a check can afford to finish, however many rows there are. */
    const size_t weights = f->solver->data->features * (size_t)f->solver->outputs;
    const int checking = weights <= FEW_WEIGHTS ? CD_MAX(iterations, (int)weights) : iterations;
    f->newton = (cd_newton_schedule){SHORTEST_INTERVAL, SHORTEST_INTERVAL,
                                     CD_MIN(iterations, FIRST_ITERATIONS), checking};
}

/* A step that was cut short is repeated while iterations are left, as each repeat can free a direction. */
static outcome take_steps(cd_fit *f, int iterations, double residual)
{
    cd_solver *s = f->solver;
    const cd_newton_effort effort = {iterations, residual,
                                     cd_losses[cd_common_work(s)->loss.kind].has_corners};
    outcome all = {0};
    for (int repeats = 0; repeats < MOST_REPEATS && all.iterations < effort.most_iterations; repeats++) {
        const cd_newton_result step = cd_try_newton(s, effort);
        const bool takes = step.after.objective < s->now.objective && !f->options->classic;
        all.gain += s->now.objective - step.after.objective;
        all.promised = step.promised;
        all.iterations += step.iterations + SETUP_ITERATIONS;
        cd_take_move(s, CD_EVERY_OUTPUT, takes ? step.length : 0, takes ? step.after : s->now,
                     CD_FORGET_MOVE);
        if (!takes || !step.stopped_short)
            break;
    }
    /* On large data the step is cut off early, so its iterations are part of the trend like passes. */
    const int rounds = f->is_small || f->options->classic ? 0 : all.iterations - SETUP_ITERATIONS;
    cd_progress_extend(&f->progress, s->now.objective, rounds, &s->shards[0].queue->error);
    f->report.gap = NAN;
    return all;
}

/* At the rate at which their gains are shrinking, whether the passes need longer than a Newton step takes. */
static bool passes_are_slow(const cd_fit *f)
{
    const double last = cd_progress_over(&f->progress, 1), before = cd_progress_over(&f->progress, 2) - last;
    const double to_go = last / (f->stopping.goal * cd_objective_size(f->solver));
    return to_go > 1 && to_go * pow(last / before, LEAST_ITERATIONS) > 1;
}

/* Steps come more often, and run longer, while they gain more for their work than passes do. */
bool cd_scheduled_newton_step(cd_fit *f)
{
    cd_newton_schedule *newton = &f->newton;
    const int overdue = f->report.passes - newton->next;
    if (overdue < 0 || !(f->is_small || overdue >= LONGEST_INTERVAL || passes_are_slow(f)))
        return false;
    const double gain_of_pass = cd_progress_over(&f->progress, 1);
    const outcome step = take_steps(f, newton->iterations, 0.03);
    const bool pays = step.gain > gain_of_pass * step.iterations / 2;
    if (pays && step.iterations >= newton->iterations)
        newton->iterations = CD_MIN(2 * newton->iterations, MOST_ITERATIONS);
    if (!pays)
        newton->iterations = CD_MAX(newton->iterations / 2, CD_MIN(newton->iterations, FIRST_ITERATIONS));
    const int longest = f->is_small ? LONGEST_INTERVAL_IF_SMALL : LONGEST_INTERVAL;
    newton->interval = pays ? SHORTEST_INTERVAL : CD_MIN(2 * newton->interval, longest);
    newton->next = f->report.passes + newton->interval;
    return true;
}

void cd_check_further(cd_fit *f)
{
    f->newton.checking_iterations = CD_MIN(2 * f->newton.checking_iterations, MOST_ITERATIONS);
}

bool cd_checking_newton_step(cd_fit *f, double allowed)
{
    const outcome step = take_steps(f, f->newton.checking_iterations, f->is_small ? 1e-7 : 1e-3);
    if (step.gain > allowed)
        cd_check_further(f); /* The passes have missed a valley. */
    /* A step that a corner cuts short gains little, however much lies beyond. */
    return step.gain <= allowed && step.promised <= 2 * allowed;
}
