/* All the fits of one training run: a single one, or a path with its folds and the refit of its choice.
 *
 * Which fit comes next depends only on the results so far. So a run resumes by replaying a journal of them,
 * and going on from the weights of the fit that was under way. Under MPI, all ranks make the same calls. */
#pragma once

#include "train/fitter.h"
#include "train/folds.h"

enum { CD_ALL_FOLDS = -1 };

typedef struct {
    cd_path_scales scales;
    size_t count, capacity;
    cd_fit_record *fits; /* the finished ones, in the order they ran */
    cd_earlier_passes under_way;
} cd_journal;

/* Each may read the search and call cd_fitter_export. A failure ends the search. */
typedef struct {
    void *context;
    cd_status (*after_pass)(void *context, const cd_fit_report *report, cd_error *err);
    /* Once at most: a limit has ended the run here, from where the journal could take it up again. */
    cd_status (*at_limit)(void *context, cd_error *err);
    /* After each fit to all the training rows. */
    cd_status (*after_point)(void *context, cd_error *err);
} cd_cv_observer;

/* Everything is borrowed. */
typedef struct {
    cd_fitter *fitter;
    cd_loss loss;
    cd_fit_options fit;  /* `max_seconds` covers the whole search; the penalties count if there is no path */
    cd_path_shape shape; /* a count of 0 for no path */
    bool zero_in_bounds; /* for every weight */

    const double *weights;            /* of the rows, or NULL */
    const double *validation_weights; /* to choose by held-out rows, or NULL */
    const cd_folds *folds;            /* to choose by cross-validation, or NULL */
    bool pick_one_error;
    bool polish_folds; /* too, if `fit` polishes */

    /* The folds may be fitted in one sweep, and with them the path on all rows. The observer then sees no
     * weights. */
    bool joins_folds, joins_path;

    const cd_model *start;   /* for fits to all the training rows, or NULL */
    const cd_model *resumed; /* the weights that go with the journal, or NULL */
    bool is_resumable;       /* so the path's scales must be found, however long that takes */
    cd_cv_observer observer;
} cd_cv_plan;

/* Starts zeroed but for the journal, which is empty or an earlier run's. */
typedef struct {
    cd_journal journal;
    cd_path path;    /* in the end, only as long as it was followed */
    int planned;     /* its length at first, which it may end short of or beyond */
    int fold, point; /* of the latest fit; the fold that is left out, or CD_ALL_FOLDS */
    bool out_of_time;

    int chosen;
    bool choice_is_unsure; /* a validation loss that the choice rests on is from an unconverged fit */
    cd_fit_report report;  /* of the chosen point's fit, whose weights the fitter is left with */
    int64_t passes;        /* of all fits */
    int fits, unconverged_fits;
    int joint_fits; /* that the joint solver has ended, in this run */
} cd_cv;

cd_status cd_cv_run(cd_cv *cv, const cd_cv_plan *plan, cd_error *err);

void cd_cv_free(cd_cv *cv);
