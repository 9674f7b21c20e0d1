/* How the outputs follow from the labels, and whether the loss and the labels allow that. */
#include "train/train.h"

cd_scheme cd_train_stated_scheme(const cd_options *options)
{
    return options->one_vs_rest ? CD_ONE_VS_REST : options->multi_label ? CD_MULTI_LABEL : CD_ONE_LABEL;
}

cd_status cd_train_settle_scheme(cd_train_job *job, cd_error *err)
{
    const cd_label_lists lists = job->data.set->lists;
    const cd_loss_traits *loss = &cd_losses[job->stated_loss.kind];
    const bool needs_classes = !job->guesses_loss && cd_needs_classes(loss->labels);
    job->rows.scheme = lists.width > 0 ? CD_MULTI_TARGET : cd_train_stated_scheme(job->options);
    if (lists.start && job->rows.scheme != CD_MULTI_LABEL)
        return cd_fail(err, "the labels are lists, which need --multi-label");
    if (lists.width > 0 && (needs_classes || cd_train_stated_scheme(job->options) != CD_ONE_LABEL))
        return cd_fail(err,
                       "the labels are %d numbers a row, which are regression targets; for classes, give one "
                       "label a row, or lists and --multi-label",
                       lists.width);
    if (cd_train_class_names(job)->count > 0 && !job->guesses_loss && !needs_classes)
        return cd_fail(err, "the labels are strings, such as \"%s\", but the %s loss needs numbers",
                       cd_describe_label(&job->data.names, 0).text, loss->name);
    if (job->options->data.classes.name && !job->guesses_loss && !needs_classes)
        return cd_fail_usage(err, "the labels are classes, but the %s loss is for a regression", loss->name);
    return CD_OK;
}

const cd_name_list *cd_train_class_names(const cd_train_job *job)
{
    static const cd_name_list none = {0};
    return job->rows.scheme == CD_MULTI_TARGET ? &none : &job->data.names;
}

int cd_train_outputs(const cd_train_job *job)
{
    return cd_scheme_outputs(job->rows.scheme, job->rows.loss.kind, job->rows.classes.count,
                             job->data.set->lists.width);
}
