/* Sums over the rows at the solver's present weights, for one output. The rules of solver.h apply. */
#pragma once

#include "device/cpu/blas.h"
#include "train/summary/clusters.h"
#include "train/summary/moments_stages.h"

typedef struct {
    double rows, deviance, null_deviance;
    double pearson;     /* chi-squared */
    double loss;        /* the weighted sum */
    double label_terms; /* see cd_label_term */
} cd_fit_sums;

cd_status cd_solver_fit_sums(cd_solver *solver, cd_fit_sums *sums, cd_error *err);

/* The unknowns of a Gram matrix: the bias, if it is fitted, and then some keys in any order. */
typedef struct {
    int size;
    cd_keyed_values places; /* each key's unknown */
    double *shift;  /* [size], filled in: a column is x - shift, which keeps the digits. The bias's x is 0. */
    bool separates; /* rows that are as good as separated count for nothing */
    double deadline; /* by cd_seconds. Past it, all work on the matrix stops, and leaves nothing of use. */
} cd_unknowns_of_gram;

/* Fills a zeroed matrix with X' diag(c) X, where c is as `by` says. */
cd_status cd_solver_gram(cd_solver *solver, cd_unknowns_of_gram unknowns, cd_weighing by, cd_dense gram,
                         cd_error *err);

/* Fills a zeroed matrix with the sum over the clusters of s s', where s is a cluster's sum of v g x. */
cd_status cd_solver_cluster_gram(cd_solver *solver, cd_unknowns_of_gram unknowns, const cd_clusters *clusters,
                                 cd_dense gram, cd_error *err);

/* From now on these keys, whose values must be 0, are bounded at that and no others are bounded. */
void cd_solver_hold(cd_solver *solver, cd_keyed_values zeros);
