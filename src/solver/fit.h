/* One fit in progress, shared by its loop (fit.c), its Newton steps (schedule.c) and its end (stopping.c). */
#ifndef CD_SOLVER_FIT_H
#define CD_SOLVER_FIT_H

#include "solver/pass.h"
#include "solver/progress.h"

typedef struct {
    int next, interval; /* in passes */
    int iterations, checking_iterations;
} cd_newton_schedule;

typedef struct {
    double goal;      /* the tolerance and, once that is met, what polishing aims for */
    int converged_at; /* the pass at which the tolerance was met, or -1 */
    double converged_objective;
    int next_check, next_gap;
    bool has_gap;
    double best_gap;
    int best_gap_at;
} cd_stopping;

typedef struct {
    cd_solver *solver;
    const cd_fit_options *options;
    bool is_small; /* a sweep costs little more than starting its stages */
    bool started_cold;
    cd_passes passes;
    int next_survey;
    cd_progress progress;
    cd_newton_schedule newton;
    cd_stopping stopping;
    cd_fit_report report;
} cd_fit;

/* cd_survey, noting that the working set has changed. */
double cd_fit_survey(cd_fit *f);

void cd_schedule_start(cd_fit *f);
/* After a pass: takes a Newton step if one is due, and returns whether it did. */
bool cd_scheduled_newton_step(cd_fit *f);
/* A tightly solved Newton step; the classic updater only looks. Returns whether it found at
 * most `allowed`. */
bool cd_checking_newton_step(cd_fit *f, double allowed);

void cd_check_further(cd_fit *f); /* Lets the next such step run longer. */

void cd_stopping_start(cd_fit *f);
bool cd_is_separable(const cd_solver *s);
/* After a pass: returns whether the fit is over, with its ending in the report. */
bool cd_judge_pass(cd_fit *f, bool took_newton_step);
/* Settles the weights, and makes sure of the report's ending and gap. */
void cd_conclude(cd_fit *f);

#endif
