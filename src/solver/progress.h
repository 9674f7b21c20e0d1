/* Judges from the objective after each pass how much is still to be gained. */
#ifndef CD_SOLVER_PROGRESS_H
#define CD_SOLVER_PROGRESS_H

#include "core/error.h"

typedef struct {
    double *objective; /* at the start, and after each pass */
    size_t count, capacity;
} cd_progress;

cd_status cd_progress_add(cd_progress *progress, double objective, cd_error *err);

/* How far the objective has moved over the last `passes`. */
double cd_progress_over(const cd_progress *progress, int passes);

/* A cautious estimate of the error that is left; infinite while there are too few passes to tell. */
double cd_progress_remaining(const cd_progress *progress);

#endif
