/* The steps of a training call, in the order they run. */
#pragma once

#include "call/call.h"
#include "call/row_files.h"
#include "dataset/load.h"
#include "model/stream_classes.h"
#include "train/cv.h"

#include <cJSON.h>

/* What the options name besides the data. It is read first, so that a mistake in it costs no time; but of
 * a file of one number a row only the start is, until the rows are counted. */
typedef struct {
    cd_row_files training, held_out;
    cd_keyed_numbers factors, bounds;
    double *lows, *highs; /* for the keys of `bounds` */
    cd_model init;        /* with 0 outputs if there is none */
    bool borrows_init;
    cd_names *names; /* or NULL */

    bool balanced;
    cd_class_weights class_weights;
} cd_train_inputs;

/* Arrays cover this process's rows, the held-out ones last, and are NULL where that means all 1, or no
 * offsets. */
typedef struct {
    cd_loss loss;
    cd_scheme scheme;
    cd_label_set classes; /* empty for regression */
    double total_weight;  /* of the training rows */
    const double *weights;
    double *own_weights; /* `weights`, unless they are the dataset's */
    double *validation_weights, *offsets;
    double *class_weights; /* for each of `classes` */
    cd_folds folds;        /* with a count of 0 if there are none */
} cd_train_rows;

typedef struct {
    const cd_call *call;
    const cd_options *options;
    bool guesses_loss;   /* from the labels */
    cd_loss stated_loss; /* otherwise: that of --loss, or else of --init */
    cd_train_inputs inputs;
    cd_training_data data;
    cd_train_rows rows;
    cd_fitter fitter;
    cd_cv_plan plan;
    cd_cv cv;
    cd_model model;
    const struct cd_summary *summary; /* or NULL */
} cd_train_job;

/* Loads the data, runs the fits, and delivers the model. */
cd_status cd_train(cd_call *call, cd_error *err);

/* usage.c */

/* Refuses options that contradict each other. */
cd_status cd_train_check_usage(const cd_call *call, cd_error *err);

/* Refuses those that do not go with the loss, which for a guess is any but softmax, tweedie and huber. */
cd_status cd_train_check_loss_usage(const cd_options *options, cd_loss_kind loss, cd_error *err);

bool cd_train_validates(const cd_options *options);
bool cd_train_is_given_penalty(const cd_options *options);
bool cd_train_has_path(const cd_options *options);

/* inputs.c */

cd_status cd_train_read_inputs(const cd_call *call, cd_train_inputs *inputs, cd_error *err);
uint64_t cd_train_inputs_hash(const cd_train_inputs *inputs);
void cd_train_inputs_free(cd_train_inputs *inputs);

/* scheme.c */

cd_scheme cd_train_stated_scheme(const cd_options *options);

/* Once the data is loaded: sets the rows' scheme, and fails if it goes against the labels or the loss. */
cd_status cd_train_settle_scheme(cd_train_job *job, cd_error *err);

const cd_name_list *cd_train_class_names(const cd_train_job *job); /* empty unless the classes are strings */
int cd_train_outputs(const cd_train_job *job);

/* The files that name keys. A table's are read once it has been, as they may name its features. */
cd_status cd_train_read_keyed_files(const cd_options *options, const cd_encoding *encoding,
                                    cd_train_inputs *inputs, cd_error *err);

/* table.c: around the loading of data that may be a table */

cd_status cd_train_before_table(cd_train_job *job, cd_error *err);

/* Says the columns' kinds, reads the files that name features, and puts --init's weights on the new scale. */
cd_status cd_train_after_table(cd_train_job *job, cd_error *err);

/* default_loss.c */

/* Once the inputs are read: takes the loss from the options or from --init, if either has one. */
cd_status cd_train_state_loss(cd_train_job *job, cd_error *err);

/* For two distinct labels, logistic. For more, softmax if they are strings, and else squared, unless they
 * look like classes with a few strays. */
cd_status cd_train_guess_loss(const cd_train_job *job, const cd_labelled_rows *rows, cd_loss *loss,
                              cd_error *err);

/* rows.c */

/* Settles the loss, the classes, and each row's weight, offset and fold, and checks the labels. */
cd_status cd_train_prepare_rows(cd_train_job *job, cd_error *err);
void cd_train_rows_free(cd_train_rows *rows);

/* plan.c */

/* Before loading: whether the options leave the joint solver possible. */
bool cd_train_may_be_joint(const cd_train_job *job);

/* Makes the solver, and fills in the plan but for its observer. */
cd_status cd_train_make_plan(cd_train_job *job, cd_error *err);

/* Gives the exported model its penalties, its options, and the rest of the problem that `update` goes on
 * with. */
cd_status cd_train_complete_model(cd_train_job *job, cd_error *err);

/* The options that shape the model and are not among its fields, as JSON to be freed. NULL on failure. */
char *cd_train_options_json(const cd_train_job *job, cd_error *err);

/* report.c */

void cd_train_report_start(const cd_train_job *job);
void cd_train_report_pass(const cd_train_job *job, const cd_fit_report *report);

/* Once the model is ready to be put in place: says how the run ended, and prints the results. */
cd_status cd_train_report_end(const cd_train_job *job, cd_error *err);

/* Whether the run ends with status 3. */
bool cd_train_is_unconverged(const cd_train_job *job);

/* checkpoint.c: --checkpoint: a model file of the current weights, with the search's journal and what
 * identifies the run. All ranks make the same calls; the first alone touches the file. Without the option
 * they do nothing. */

/* Starts zeroed. */
typedef struct {
    uint64_t data_hash, options_hash;
    cd_model resumed; /* for the owner to free */
    double next_save; /* by cd_seconds */
    bool keep;        /* a limit ended the run, so there is more to do */
} cd_checkpoint;

/* If the file exists, has the job's search go on from it. Fails if it is another run's. */
cd_status cd_checkpoint_resume(cd_checkpoint *checkpoint, cd_train_job *job, cd_error *err);

/* Saves after the first pass, and from then on as often as costs little. */
cd_status cd_checkpoint_after_pass(cd_checkpoint *checkpoint, const cd_train_job *job, cd_error *err);

cd_status cd_checkpoint_at_limit(cd_checkpoint *checkpoint, const cd_train_job *job, cd_error *err);

/* Once the model is written: removes the file, unless there is more to do. */
void cd_checkpoint_finish(const cd_checkpoint *checkpoint, const cd_train_job *job);

/* plot.c: --plot: keeps what the picture needs while the search runs, and draws it. Without the option these
 * do nothing. All ranks make the same calls, but for the writing. */

/* Starts zeroed. */
typedef struct {
    cd_fit_report *passes; /* of a single fit */
    size_t pass_count, pass_capacity;
    struct cd_leaders *leaders; /* the largest weights at each point of a path */
    int point_count;
} cd_plot;

cd_status cd_plot_after_pass(cd_plot *plot, const cd_train_job *job, const cd_fit_report *report,
                             cd_error *err);
cd_status cd_plot_after_point(cd_plot *plot, const cd_train_job *job, const cd_model *model, cd_error *err);

cd_status cd_plot_write(const cd_plot *plot, const cd_train_job *job, cd_error *err);

void cd_plot_free(cd_plot *plot);
