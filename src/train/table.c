/* What training on a table needs beside the loading. */
#include "train/train.h"

#include "call/tables.h"
#include "features/names.h"

cd_status cd_train_before_table(cd_train_job *job, cd_error *err)
{
    const cd_options *options = job->options;
    const cd_model *start = job->data.start = options->init ? &job->inputs.init : NULL;
    if (start && !start->encoding && cd_has_table(options, start))
        return cd_fail_usage(
            err, "%s was not trained on a table, so its weights have no names to be taken by", options->init);
    if (start && start->encoding && !cd_has_table(options, start))
        return cd_fail_usage(err,
                             "%s was trained on a table, and a matrix has no names to take its weights by",
                             options->init);
    if (options->names && cd_has_table(options, start))
        return cd_fail_usage(err, "--names does not go with a table, which has its own");
    return cd_check_table_usage(options, start, err);
}

cd_status cd_train_after_table(cd_train_job *job, cd_error *err)
{
    const cd_encoding *encoding = job->data.encoding;
    cd_train_inputs *inputs = &job->inputs;
    if (!encoding)
        return CD_OK;
    cd_say_columns(job->call, encoding, err);
    cd_tabular_warn_of_levels(cd_tabular_of(job->data.training.input), err);
    if (cd_train_read_keyed_files(job->options, encoding, inputs, err) != CD_OK || !job->options->init)
        return err->status;
    cd_model start = {0};
    cd_model_reencode(&inputs->init, encoding, &start, err);
    if (!inputs->borrows_init)
        cd_model_free(&inputs->init);
    inputs->init = start;
    inputs->borrows_init = false;
    return err->status;
}
