/* Minimises weighted mean loss + alpha |w|_1 + lambda / 2 |w|_2^2 on a loaded dataset.
 * With independent outputs it minimises the sum of their objectives. Each is proved, and each has the limit
 * on passes to itself.
 *
 * Not safe to share between threads. Under MPI, all ranks make the same calls and get the same results.
 * After a failure, only cd_solver_free may be called. Arrays are on the host, and are copied; those of
 * rows cover this process's own (dataset/own_rows.h). */
#pragma once

#include "base/memory.h"
#include "dataset/dataset.h"
#include "model/model.h"
#include "solver/descent/selector.h"

typedef struct cd_solver cd_solver;

#define CD_SHARDS_DIFFER                                                                                     \
    "the shards' weights differ, so their processors do not round alike, or an exchange went wrong; "        \
    "use machines of one kind, or --split columns"

/* One number for each of some keys, which ascend. Keys that the data lacks are ignored. */
typedef struct {
    size_t count;
    const uint64_t *keys;
    const double *values;
} cd_keyed_values;

/* A new device array [width][columns] of each column's numbers, pulled by key from `given`, which has `width`
 * for each key. A failure stays in the queue. */
double *cd_values_by_column(cd_queue *queue, const cd_columns *x, cd_keyed_values given, int width,
                            double otherwise);

typedef struct {
    cd_loss loss;
    cd_scheme scheme;      /* with the dataset's labels and lists, it gives cd_output_label */
    int class_count;       /* 0 for regression */
    const double *classes; /* ascending; a row with any other label must have weight 0 */
    bool fits_bias;
    const double *offsets; /* [rows], or NULL; not with softmax */

    bool standardize;        /* penalise w times its column's deviation, under the current row weights */
    cd_keyed_values factors; /* multiply alpha and lambda; 1 for other keys */
    cd_keyed_values lows, highs;
    bool positive; /* raises every lower bound to at least 0 */

    /* By cd_seconds, or 0 for none. Past it, a path's scales are those of the outputs so far, and folds that
     * have not been set up are given up. */
    double search_deadline;
} cd_problem;

typedef enum {
    CD_CONVERGED, /* the duality gap proves the tolerance */
    CD_OUT_OF_PASSES,
    CD_OUT_OF_TIME,
    CD_STALLED,   /* progress ended before the gap proved the tolerance */
    CD_SEPARABLE, /* unpenalised weights separate the classes, so there is no optimum */
    CD_DIVERGED,  /* --classic alone can; the weights are the last finite ones */
} cd_ending;

typedef struct {
    cd_ending ending;        /* in the final report only */
    int output, last_output; /* while independent outputs take turns: those that this is about, from 1 */
    int passes;
    double objective;
    double gap; /* bounds the relative error; NAN after passes that come before the first bound */
    size_t nonzeros;
    bool runs_away;       /* some rows can be separated, so the weights that do it have no finite optimum */
    uint64_t runaway_key; /* one of those */
    bool is_partial;      /* time ran out before some outputs' turn */
    double seconds;       /* since the fit began */
} cd_fit_report;

/* Where an earlier run stopped. Outputs before these had finished, and those after them had not begun. */
typedef struct {
    cd_range outputs; /* empty for all */
    int passes;
} cd_earlier_passes;

typedef struct {
    double alpha, lambda;
    const cd_selector *selector;
    size_t top_k; /* 0 is all */
    uint64_t seed;
    double eta;
    bool classic; /* needs every shard to have all columns */

    double tolerance;
    bool polish;      /* go on to rounding if that is cheap */
    bool at_any_cost; /* or even if it is not */
    int max_passes;
    bool exact_passes; /* run max_passes, converged or not */
    cd_earlier_passes earlier;
    double max_seconds; /* INFINITY for no limit */
    bool is_trial;      /* its weights will not be saved, so a partial fit need not find its objective */

    /* Called after each pass, or NULL. It may call cd_solver_export. A failure ends the fit. */
    cd_status (*after_pass)(void *context, const cd_fit_report *report, cd_error *err);
    void *context;
} cd_fit_options;

/* The limit on passes for the outputs of a turn. Exact passes count those of the earlier run. */
static inline int cd_passes_left(const cd_fit_options *options, cd_range outputs)
{
    const cd_range stopped = options->earlier.outputs;
    if (!options->exact_passes || (stopped.end > 0 && outputs.end > stopped.end))
        return options->max_passes;
    return outputs.end <= stopped.first ? 0 : CD_MAX(options->max_passes - options->earlier.passes, 0);
}

/* The same on all ranks. */
static inline bool cd_is_past(cd_devices *devices, double deadline)
{
    return deadline > 0 && isfinite(deadline) && cd_any_rank(devices, cd_seconds() >= deadline);
}

/* Borrows `data`. cd_solver_weigh_rows must come next. NULL on failure. */
cd_solver *cd_solver_new(const cd_dataset *data, const cd_problem *problem, cd_error *err);

/* Sets each row's weight (NULL for all 1), whose sum must be positive, and starts again from w = 0 with
 * the best bias. The dataset's own weights count only if they are passed here. */
cd_status cd_solver_weigh_rows(cd_solver *solver, const double *weights, cd_error *err);

/* Takes the weights and bias of a model with as many outputs, matched by key and kept within bounds. */
cd_status cd_solver_start_from(cd_solver *solver, const cd_model *model, cd_error *err);

/* Fits the unpenalised weights alone, then finds the smallest alpha that keeps all others at 0. */
cd_status cd_solver_largest_alpha(cd_solver *solver, double *alpha, cd_error *err);

/* Goes on from the current weights. */
cd_status cd_solver_fit(cd_solver *solver, const cd_fit_options *options, cd_fit_report *report,
                        cd_error *err);

/* Sets the row weights that cd_solver_validation_loss uses; their sum must be positive. */
cd_status cd_solver_weigh_validation(cd_solver *solver, const double *weights, cd_error *err);

/* Fills a zeroed model with everything but `options`, on every rank. Keys that only held-out rows have are
 * left out. The deviations and the state for online updates cost a sweep of the data each, and cannot be had
 * during a fit. */
cd_status cd_solver_export(cd_solver *solver, bool with_update_state, cd_model *model, cd_error *err);

void cd_solver_free(cd_solver *solver); /* Accepts NULL. */
