/* Reads the model that rows are scored with, and with --reload reads it again once its file has changed. */
#include "embedding/scoring/scoring.h"

#include "base/memory.h"
#include "features/names.h"
#include "io/libsvm/libsvm.h"
#include "io/model/model_file.h"

#include <stdlib.h>

/* Each row becomes its weights, then their n, then their z. */
static cd_status extend_rows(const cd_options *options, cd_loaded_model *loaded, cd_error *err)
{
    const cd_model *model = loaded->table.model;
    if (!model || !model->squares)
        return cd_fail(err, "%s holds no update state for --extended", options->model);
    const size_t outputs = (size_t)model->outputs;
    const double *const parts[] = {model->weights, model->squares, model->linear};
    const size_t width = loaded->table.width = CD_LENGTH(parts) * outputs;
    loaded->table.weights.data = loaded->extended = cd_allocate(model->count, width * sizeof(double), err);
    for (size_t row = 0; loaded->extended && row < model->count; row++)
        for (size_t part = 0; part < CD_LENGTH(parts) && parts[part]; part++)
            memcpy(loaded->extended + row * width + part * outputs, parts[part] + row * outputs,
                   outputs * sizeof(double));
    return err->status;
}

/* After the rows of a table's model come those that `dump` prints, under the keys of their names. */
static cd_status add_named_rows(cd_loaded_model *loaded, cd_error *err)
{
    cd_embedding *table = &loaded->table;
    const cd_model *model = table->model;
    const size_t row_bytes = table->width * sizeof(double);
    cd_raw_scale raw = {0};
    double *named = cd_raw_scale_of(model->encoding, model->keys, model->count, &raw, err) == CD_OK
                        ? cd_raw_weights(&raw, model, err)
                        : NULL;
    uint64_t *keys = loaded->named_keys = cd_allocate(model->count + raw.count, sizeof *keys, err);
    double *rows = loaded->extended = cd_allocate(model->count + raw.count, row_bytes, err);
    if (named && keys && rows) {
        memcpy(keys, model->keys, model->count * sizeof *keys);
        memcpy(rows, model->weights, model->count * row_bytes);
        for (size_t i = 0; i < raw.count; i++) {
            keys[table->count] = cd_key_of_name(raw.names[i], strlen(raw.names[i]));
            if (keys[table->count] != raw.keys[i]) /* as it is for a key that has no name */
                memcpy(rows + table->count++ * table->width, named + i * table->width, row_bytes);
        }
        table->keys = keys;
        table->weights.data = rows;
    }
    free(named);
    cd_raw_scale_free(&raw);
    return err->status;
}

static cd_status read_table(const cd_call *call, cd_loaded_model *loaded, cd_error *err)
{
    const cd_options *options = call->options;
    if (!call->model &&
        cd_embedding_read(options->model, options->tensor, call->maps_files, &loaded->file, err) != CD_OK)
        return err->status;
    loaded->table = call->model ? cd_embedding_of(call->model) : *loaded->file;
    if (options->extended)
        return extend_rows(options, loaded, err);
    const cd_model *model = loaded->table.model;
    return model && model->encoding && !options->data.arrays ? add_named_rows(loaded, err) : CD_OK;
}

cd_status cd_scoring_read_model(cd_scoring *scoring, const cd_call *call, cd_error *err)
{
    const char *path = call->options->model;
    cd_phase(call->events, "read_model");
    if (call->options->reload &&
        (cd_is_standard_stream(path) || (stat(path, &scoring->seen) == 0 && !S_ISREG(scoring->seen.st_mode))))
        return cd_fail_usage(err, "--reload needs a model in a regular file, which %s is not",
                             cd_path_name(path));
    if (call->options->command == CD_PULL)
        return read_table(call, &scoring->loaded, err);
    if (!call->model && cd_call_read_model(call, path, &scoring->loaded.model, err) != CD_OK)
        return err->status;
    scoring->model = call->model ? call->model : &scoring->loaded.model;
    scoring->loaded.table = cd_embedding_of(scoring->model);
    return CD_OK;
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* A new file may get the number of the old one, and `cp -p` keeps a time, so all four are compared. */
static bool has_changed(const char *path, struct stat *seen)
{
    const struct stat before = *seen;
    if (stat(path, seen) != 0)
        *seen = (struct stat){0};
    return !cd_same_file(&before, seen) || before.st_size != seen->st_size ||
           !same_time(before.st_mtim, seen->st_mtim) || !same_time(before.st_ctim, seen->st_ctim);
}

static cd_status read_again(const cd_scoring *scoring, const cd_score_sink *sink, cd_loaded_model *loaded,
                            cd_error *err)
{
    const cd_options *options = scoring->stream.call->options;
    if (!S_ISREG(scoring->seen.st_mode))
        return cd_fail(err, "%s is missing, or no longer a regular file", options->model);
    if (!scoring->model)
        return read_table(scoring->stream.call, loaded, err);
    if (cd_model_read_unmapped(options->model, &loaded->model, NULL, err) != CD_OK ||
        cd_check_offsets(options, &loaded->model, err) != CD_OK)
        return err->status;
    if (!loaded->model.encoding != !scoring->model->encoding)
        return cd_fail(err, "%s takes its rows in another form, as only one of the models is a table's",
                       options->model);
    loaded->table = cd_embedding_of(&loaded->model);
    loaded->table.model = scoring->model; /* where it is about to move */
    return sink->check ? sink->check(sink->context, &loaded->model, err) : CD_OK;
}

/* Has a table's cells encoded for that model. */
static cd_status encode_for(const cd_scoring *scoring, const cd_model *model, cd_error *err)
{
    cd_tabular *table = cd_tabular_of(scoring->stream.input);
    return table ? cd_tabular_encode_by(table, model->encoding, &scoring->model->names, false, err) : CD_OK;
}

void cd_scoring_reload(cd_scoring *scoring, const cd_score_sink *sink)
{
    const cd_call *call = scoring->stream.call;
    if (!has_changed(call->options->model, &scoring->seen))
        return;
    cd_error outcome = {0};
    cd_loaded_model loaded = {0};
    const bool is_encoded = read_again(scoring, sink, &loaded, &outcome) == CD_OK &&
                            encode_for(scoring, &loaded.model, &outcome) == CD_OK;
    if (is_encoded && cd_lookups_replace(scoring->lookups, &loaded.table, &outcome) == CD_OK) {
        cd_loaded_model_free(&scoring->loaded);
        scoring->loaded = loaded;
        cd_inform(call->events, "reloaded %s", call->options->model);
    } else {
        /* Without the memory even for that, the new encoding stays in use, and so is not freed. */
        if (is_encoded && encode_for(scoring, scoring->model, &(cd_error){0}) != CD_OK)
            loaded.model.encoding = NULL;
        cd_loaded_model_free(&loaded);
        cd_warn(call->events, "%s; keeping the old model", outcome.message);
    }
}

void cd_loaded_model_free(cd_loaded_model *loaded)
{
    cd_model_free(&loaded->model);
    cd_embedding_free(loaded->file);
    free(loaded->extended);
    free(loaded->named_keys);
}
