/* The Cholesky factor of some rows and columns of a positive semidefinite matrix, as that subset changes. */
#pragma once

#include "base/memory.h"
#include "device/cpu/blas.h"

typedef struct {
    int size;
    const double *matrix; /* [size][size], borrowed */
    double damping;       /* the share of itself that is added to the diagonal */
    int count;            /* of members of the subset */
    int *members;         /* in the factor's order */
    bool *is_member;      /* [size] */
    double *lower;        /* [count][size] */
    double *scratch;
} cd_cholesky;

/* Starts with an empty subset. Its arrays belong to `pool`. */
cd_status cd_cholesky_open(cd_cholesky *factor, const double *matrix, int size, cd_pool *pool, cd_error *err);

/* Empties the subset, which must follow any change of the matrix. */
void cd_cholesky_clear(cd_cholesky *factor);

/* Makes the subset those that are `wanted`, whose diagonal must be positive. */
void cd_cholesky_choose(cd_cholesky *factor, const bool *wanted);

/* Solves the subset's system in place; other elements become 0. An equation that elimination leaves within
 * its `noise` counts as met, so that rounding cannot drive x along columns that depend on each other.
 * Returns x' matrix x. */
double cd_cholesky_solve(cd_cholesky *factor, double *x, const double *noise);
