#include "train/path_weights.h"

#include "features/names.h"
#include "io/model/model_file.h"
#include "io/tabular/csv_writer.h"

#include <stdlib.h>

/* One strength's weights, by key or by a table's names. */
typedef struct {
    cd_path_weights *file;
    const cd_train_job *job;
    const cd_model *model;
    cd_number_text strength;
} listing;

static void print_text(const listing *list, const char *text)
{
    FILE *out = cd_output_stream(list->file->output);
    (void)fputc('\t', out);
    cd_print_cell(out, text, (cd_cell_style){'\t', list->job->options->table.verbatim}, &list->file->guarded);
}

/* A NULL name is looked up by its key. */
static void print_weights(const listing *list, const char *name, uint64_t key, const double *weights)
{
    FILE *out = cd_output_stream(list->file->output);
    const cd_names *names = list->job->inputs.names;
    for (int k = 0; k < list->model->outputs; k++) {
        if (weights[k] == 0)
            continue;
        name = name || !names ? name : cd_names_find(names, key);
        (void)fputs(list->strength.text, out);
        print_text(list, name ? name : cd_integer_text(key).text);
        if (cd_has_many_outputs(list->model))
            print_text(list, cd_class_text(list->model, k, &(cd_number_text){0}));
        (void)fprintf(out, "\t%s\n", cd_double_text(weights[k]).text);
    }
}

static void print_by_name(const listing *list, cd_error *err)
{
    const cd_model *model = list->model;
    cd_raw_scale raw = {0};
    double *weights = cd_raw_scale_of(list->job->data.encoding, model->keys, model->count, &raw, err) == CD_OK
                          ? cd_raw_weights(&raw, model, err)
                          : NULL;
    for (size_t j = 0; weights && j < raw.count; j++)
        print_weights(list, raw.names[j], 0, weights + j * (size_t)model->outputs);
    free(weights);
    cd_raw_scale_free(&raw);
}

static void print_by_key(const listing *list)
{
    const cd_model *model = list->model;
    print_weights(list, "bias", 0, model->bias);
    for (size_t j = 0; j < model->count; j++)
        print_weights(list, NULL, model->keys[j], model->weights + j * (size_t)model->outputs);
}

static cd_status open_file(cd_path_weights *file, const cd_train_job *job, cd_error *err)
{
    if (file->output || cd_output_open(job->options->path_weights, &file->output, err) != CD_OK)
        return err->status;
    const bool has_many = job->rows.scheme != CD_ONE_LABEL || job->rows.loss.kind == CD_SOFTMAX;
    (void)fprintf(cd_output_stream(file->output), "strength\tname%s\tweight\n",
                  !has_many                     ? ""
                  : job->rows.classes.count > 0 ? "\tclass"
                                                : "\ttarget");
    return CD_OK;
}

cd_status cd_path_weights_add(cd_path_weights *file, const cd_train_job *job, cd_model *model, cd_error *err)
{
    /* The chosen strength may be fitted a second time. */
    if (job->cv.point < file->next_point || open_file(file, job, err) != CD_OK ||
        cd_model_take_names(model, &job->data.names, err) != CD_OK)
        return err->status;
    file->next_point = job->cv.point + 1;
    file->points++;
    cd_model_drop_zeros(model);
    const listing list = {file, job, model, cd_double_text(cd_strength(&job->cv.path.points[job->cv.point]))};
    if (job->data.encoding)
        print_by_name(&list, err);
    else
        print_by_key(&list);
    return err->status;
}

cd_status cd_path_weights_finish(cd_path_weights *file, const cd_train_job *job, cd_error *err)
{
    if (open_file(file, job, err) != CD_OK || cd_output_commit(file->output, err) != CD_OK)
        return err->status;
    if (file->guarded)
        cd_inform(job->call->events, CD_GUARD_NOTE);
    if (file->points < job->cv.path.count)
        cd_warn(job->call->events, "%s has %d of the %d strengths: this run did not fit the others",
                job->options->path_weights, file->points, job->cv.path.count);
    return CD_OK;
}
