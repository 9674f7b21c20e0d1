/* Judges from the objective after each pass how much is still to be gained. */
#ifndef CD_SOLVER_PROGRESS_H
#define CD_SOLVER_PROGRESS_H

#include "core/error.h"

typedef struct {
    double *objective; /* at the start, and after each round: a pass, or a Newton iteration */
    size_t count, capacity;
} cd_progress;

/* Adds rounds that lead evenly to `objective`. With 0 rounds, the last one led there. */
cd_status cd_progress_extend(cd_progress *progress, double objective, int rounds, cd_error *err);

/* How far the objective has moved over the last `rounds`. */
double cd_progress_over(const cd_progress *progress, int rounds);

/* A cautious estimate of the error that is left; infinite while there are too few rounds to tell. */
double cd_progress_remaining(const cd_progress *progress);

#endif
