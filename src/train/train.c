/* Loads the data, runs the fits, and delivers what came of them. */
#include "train/train.h"

#include "call/setup.h"
#include "call/tables.h"
#include "io/file/replace.h"
#include "io/file/target.h"
#include "io/model/model_formats.h"
#include "solver/workspace.h"
#include "train/path_weights.h"
#include "train/summary/summary.h"

typedef struct {
    cd_train_job job;
    cd_checkpoint checkpoint;
    cd_plot plot;
    cd_path_weights path_weights;
    cd_summary summary;
    cd_lock *lock;
    cd_output *staged; /* the model */
} training;

static cd_status after_pass(void *context, const cd_fit_report *report, cd_error *err)
{
    training *t = context;
    cd_train_report_pass(&t->job, report);
    if (cd_check_cancelled(t->job.call->events, err) != CD_OK ||
        cd_plot_after_pass(&t->plot, &t->job, report, err) != CD_OK)
        return err->status;
    return cd_checkpoint_after_pass(&t->checkpoint, &t->job, err);
}

static cd_status at_limit(void *context, cd_error *err)
{
    training *t = context;
    return cd_checkpoint_at_limit(&t->checkpoint, &t->job, err);
}

static cd_status after_point(void *context, cd_error *err)
{
    training *t = context;
    const cd_options *options = t->job.options;
    if (!options->path_weights && !(options->plot && t->job.cv.planned > 1))
        return CD_OK;
    cd_model model = {0};
    if (cd_fitter_export(&t->job.fitter, false, &model, err) == CD_OK &&
        cd_plot_after_point(&t->plot, &t->job, &model, err) == CD_OK && options->path_weights &&
        cd_is_first_rank(t->job.call))
        cd_path_weights_add(&t->path_weights, &t->job, &model, err);
    cd_model_free(&model);
    return err->status;
}

static cd_status take_lock(training *t, cd_error *err)
{
    return t->lock ? CD_OK : cd_call_lock(t->job.call->events, t->job.options->model, &t->lock, err);
}

/* A model that is read and then replaced stays locked in between, so that no update of it is lost. */
static cd_status claim_outputs(training *t, cd_error *err)
{
    const cd_options *options = t->job.options;
    const char *model = t->job.call->result ? NULL : options->model;
    const char *paths[] = {model, options->plot, options->path_weights, options->checkpoint};
    for (size_t i = 0; i < CD_LENGTH(paths); i++)
        if (paths[i] && cd_output_check(paths[i], err) != CD_OK)
            return err->status;
    return !t->job.call->model && cd_same_path(model, options->init) ? take_lock(t, err) : CD_OK;
}

static uint64_t size_of_data(const cd_training_data *data)
{
    return cd_hash_pair(cd_input_size(data->training.input),
                        data->validation.input ? cd_input_size(data->validation.input) : 0);
}

static cd_status load(training *t, cd_error *err)
{
    cd_train_job *job = &t->job;
    cd_phase(job->call->events, "load");
    if (cd_training_data_open(job->call, &job->data, err) != CD_OK ||
        cd_ranks_agree(job->call, size_of_data(&job->data), "data under the same names", err) != CD_OK ||
        (cd_is_first_rank(job->call) && claim_outputs(t, err) != CD_OK) ||
        cd_train_read_inputs(job->call, &job->inputs, err) != CD_OK ||
        cd_train_state_loss(job, err) != CD_OK || cd_train_before_table(job, err) != CD_OK)
        return err->status;
    job->data.joint_bytes = cd_train_may_be_joint(job) ? cd_joint_bytes : NULL;
    if (cd_training_data_load(job->call, job->stated_loss.kind, &job->data, err) != CD_OK)
        return err->status;
    if (cd_train_after_table(job, err) != CD_OK || cd_train_prepare_rows(job, err) != CD_OK ||
        (job->data.encoding &&
         cd_check_table_loss(job->options, job->data.encoding, job->rows.loss.kind, err) != CD_OK) ||
        !job->call->ranks)
        return err->status;
    return cd_ranks_agree(job->call, cd_train_inputs_hash(&job->inputs),
                          "contents in a file that an option names", err);
}

static cd_status solve(training *t, cd_error *err)
{
    cd_train_job *job = &t->job;
    cd_phase(job->call->events, "solve");
    cd_train_report_start(job);
    if ((job->options->summary && cd_summary_prepare(&t->summary, job, err) != CD_OK) ||
        cd_train_make_plan(job, err) != CD_OK || cd_checkpoint_resume(&t->checkpoint, job, err) != CD_OK)
        return err->status;
    job->plan.observer = (cd_cv_observer){t, after_pass, at_limit, after_point};
    job->plan.is_resumable = job->options->checkpoint != NULL;
    const double deadline = cd_seconds() + job->plan.fit.max_seconds;
    if (cd_cv_run(&job->cv, &job->plan, err) != CD_OK || !job->options->summary)
        return err->status;
    cd_phase(job->call->events, "summary");
    job->summary = &t->summary;
    return cd_summary_compute(&t->summary, job, deadline, err);
}

static cd_status stage_model(training *t, cd_error *err)
{
    const cd_train_job *job = &t->job;
    if (job->call->result)
        return cd_model_check(&job->model, err);
    return take_lock(t, err) == CD_OK
               ? cd_model_stage(job->options->model, &job->model, NULL, &t->staged, err)
               : err->status;
}

static cd_status write_results(training *t, cd_error *err)
{
    cd_train_job *job = &t->job;
    cd_phase(job->call->events, "write");
    if (cd_fitter_export(&job->fitter, !job->options->compact, &job->model, err) != CD_OK ||
        cd_train_complete_model(job, err) != CD_OK || !cd_is_first_rank(job->call))
        return err->status;
    if (stage_model(t, err) != CD_OK || cd_plot_write(&t->plot, job, err) != CD_OK ||
        (job->options->path_weights && cd_path_weights_finish(&t->path_weights, job, err) != CD_OK))
        return err->status;
    cd_phase(job->call->events, NULL);
    /* Putting the model in place comes last, so that any failure leaves the old one. */
    if (cd_train_report_end(job, err) != CD_OK || (t->staged && cd_output_commit(t->staged, err) != CD_OK))
        return err->status;
    const size_t nonzeros = job->cv.report.nonzeros;
    if (t->staged)
        cd_inform(job->call->events, "wrote %s, with %zu nonzero weight%s", job->options->model, nonzeros,
                  nonzeros == 1 ? "" : "s");
    cd_checkpoint_finish(&t->checkpoint, job);
    return CD_OK;
}

static void release(training *t)
{
    cd_train_job *job = &t->job;
    cd_output_close(t->staged);
    cd_lock_release(t->lock);
    cd_plot_free(&t->plot);
    cd_output_close(t->path_weights.output);
    cd_summary_free(&t->summary);
    cd_model_free(&t->checkpoint.resumed);
    cd_model_free(&job->model);
    cd_cv_free(&job->cv);
    cd_fitter_release(&job->fitter);
    cd_train_rows_free(&job->rows);
    cd_training_data_free(&job->data);
    cd_train_inputs_free(&job->inputs);
}

cd_status cd_train(cd_call *call, cd_error *err)
{
    training t = {
        .job = {.call = call, .options = call->options, .data.bytes_to_reserve = cd_workspace_bytes}};
    if (cd_train_check_usage(call, err) == CD_OK && load(&t, err) == CD_OK && solve(&t, err) == CD_OK &&
        write_results(&t, err) == CD_OK) {
        /* A launcher kills the other ranks once one fails, so the rank that writes gives the status. */
        call->unconverged = cd_is_first_rank(call) && cd_train_is_unconverged(&t.job);
        if (call->result) {
            *call->result = t.job.model;
            t.job.model = (cd_model){0};
        }
        cd_done(call);
    }
    release(&t);
    return err->status;
}
