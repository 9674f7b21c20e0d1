/* train --summary: the coefficient table. All ranks make the same calls, but for the printing. */
#pragma once

#include "features/names.h"
#include "train/summary/moments.h"
#include "train/train.h"

typedef enum { CD_DETERMINED, CD_ALIASED, CD_SEPARATED } cd_determination;

typedef struct {
    size_t feature; /* of `raw` */
    double estimate, error;
    cd_determination determination;
} cd_coefficient;

/* Starts zeroed. A number that does not apply is NaN. */
typedef struct cd_summary {
    cd_raw_scale raw;
    size_t count;
    cd_coefficient *coefficients; /* in the order of the table */
    const char *why_no_errors;    /* NULL if there are errors */
    bool is_late;                 /* and that is why */
    cd_clusters clusters;         /* none without --cluster */
    bool estimates_dispersion;
    double dispersion, deviance, null_deviance, residual_df, null_df, aic;
    double freedom; /* of the t distribution; infinite for the normal */
} cd_summary;

/* coefficients.c */

/* Before the fit: numbers the clusters, and refuses a problem that is past the limits. */
cd_status cd_summary_prepare(cd_summary *summary, const cd_train_job *job, cd_error *err);

/* After it. The solver is left with its aliased weights at 0, which may take a further fit. Past the
 * `deadline`, by cd_seconds, the estimates stand alone. */
cd_status cd_summary_compute(cd_summary *summary, cd_train_job *job, double deadline, cd_error *err);

void cd_summary_free(cd_summary *summary);

/* table.c */

void cd_summary_to_json(const cd_summary *summary, const cd_train_job *job, cJSON *object);
cd_status cd_summary_print(const cd_summary *summary, const cd_train_job *job, FILE *out, cd_error *err);
