/* A small, dense lasso with bounds, solved by an active set. Over the steps s, it minimises
 *
 *     gradient'(s - centre) + (s - centre)' H (s - centre) / 2 + sum of alpha |w + s|,  low <= w + s <= high.
 *
 * H may be singular. The unknowns are steps, not weights, since a step may be under a weight's last digit. */
#pragma once

#include "dense/cholesky.h"
#include "model/penalty.h"

typedef struct {
    cd_penalty penalty; /* its lambda is not read */
    double w, centre, gradient;
    double end; /* w + s of the last solution, from whose zeros and bounds the next one starts */
} cd_lasso_term;

typedef struct {
    double length, jump; /* where a step meets 0 or a bound, and how much the slope rises there */
    double step;
    int term;
} cd_kink;

typedef struct {
    int size;
    double *hessian;      /* [size][size]; after changing it, clear the factor */
    cd_lasso_term *terms; /* [size] */
    double *noise;        /* [size]: the rounding in each gradient */
    double *step;         /* [size]: the solution */
    double energy;        /* (step - centre)' H (step - centre) */
    cd_cholesky factor;   /* of the weights that are free */

    double *gradient, *direction;
    double slope;       /* of the objective, along the direction */
    bool has_direction; /* from cd_lasso_find_direction; clear it after changing the terms' gradients */
    bool *is_free;
    cd_kink *kinks;
    cd_pool pool; /* of all the arrays, for the owner to free */
} cd_lasso;

/* All arrays start zeroed. */
cd_status cd_lasso_open(cd_lasso *lasso, int size, cd_error *err);

/* Goes on from the last solution. Each round changes the active set; after the last, or at the
 * deadline by cd_seconds, it stops at a point no worse than it started from. */
void cd_lasso_solve(cd_lasso *lasso, int rounds, double deadline);

/* Leaves in `direction` the Newton step from the centre, with the last solution's signs and zeros held. */
void cd_lasso_find_direction(cd_lasso *lasso);

/* Multiplies the gradients, their noise and alpha by a positive factor. */
void cd_lasso_scale(cd_lasso *lasso, double factor);
