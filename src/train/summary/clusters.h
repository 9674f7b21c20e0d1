/* Rows whose errors may go together. */
#pragma once

#include "solver/solver.h"

typedef struct {
    size_t count;
    uint32_t *of_row; /* for the owner to free */
} cd_clusters;

/* Fills a zeroed one from a number for each row. Rows of weight 0 make no cluster; `weights` may be NULL. */
cd_status cd_clusters_number(cd_clusters *clusters, const double *groups, const double *weights, size_t rows,
                             cd_error *err);

/* With each row's score in `curvature`: makes the head's zeroed Hessian the sum over the clusters of s s',
 * where s is a cluster's sum of score x. This process must have all rows. A failure stays in the queue. */
void cd_form_cluster_gram(cd_solver *solver, const cd_clusters *clusters);
