/* Tells the kinds of model file apart. */
#include "io/model_formats.h"

#include "core/host.h"
#include "io/key_numbers.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_WIDTH = 1 << 20 };

/* An open file of a known kind: `tensors` if it is safetensors, else `stream`. */
typedef struct {
    const char *name;
    cd_file_kind kind;
    cd_stream *stream;
    cd_safetensors *tensors;
} opened_file;

static cd_file_kind kind_of_text(const char *head)
{
    head += strspn(head, "\xef\xbb\xbf \t\r\n");
    if (*head == '{')
        return CD_FILE_XGBOOST;
    return strncmp(head, "solver_type", strlen("solver_type")) == 0 ? CD_FILE_LIBLINEAR : CD_FILE_DATASET;
}

static cd_status open_file(const char *path, opened_file *file, cd_error *err)
{
    *file = (opened_file){.name = cd_path_name(path), .kind = CD_FILE_DATASET};
    cd_content content;
    if (cd_stream_open(path, -1, &file->stream, err) != CD_OK ||
        cd_stream_peek(file->stream, &content, err) != CD_OK)
        return err->status;
    if (content == CD_CONTENT_TEXT)
        file->kind = kind_of_text(cd_stream_head(file->stream));
    if (content != CD_CONTENT_SAFETENSORS ||
        cd_safetensors_load(file->stream, file->name, &file->tensors, err) != CD_OK)
        return err->status;
    if (cd_safetensors_is_model(file->tensors))
        file->kind = CD_FILE_MODEL;
    else if (cd_safetensors_has(file->tensors, "weights") && !cd_safetensors_has(file->tensors, "indptr") &&
             !cd_safetensors_has(file->tensors, "ids"))
        file->kind = CD_FILE_TABLE;
    return CD_OK;
}

static void close_file(opened_file *file)
{
    cd_safetensors_close(file->tensors);
    cd_stream_close(file->stream);
}

cd_status cd_file_identify(const char *path, cd_file_kind *kind, cd_error *err)
{
    struct stat status;
    *kind = CD_FILE_DATASET;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return CD_OK;
    opened_file file;
    open_file(path, &file, err);
    *kind = file.kind;
    close_file(&file);
    return err->status;
}

static cd_status read_model(opened_file *file, cd_model *model, cd_error *err)
{
    if (file->tensors)
        return cd_model_from_safetensors(file->tensors, model, err);
    if (file->kind == CD_FILE_XGBOOST) {
        cd_blob json = {0};
        if (cd_stream_load(file->stream, &json, err) == CD_OK)
            cd_read_xgboost(&json, file->name, model, err);
        cd_blob_free(&json);
    } else if (file->kind == CD_FILE_LIBLINEAR) {
        cd_line_reader lines;
        cd_line_reader_start(&lines, file->stream, file->name);
        file->stream = NULL;
        cd_read_liblinear(&lines, model, err);
        cd_line_reader_close(&lines);
    } else if (cd_stream_ended(file->stream)) {
        cd_fail(err, "%s: the model file is empty", file->name);
    } else {
        cd_fail(err,
                "%s: this is not a model of gpucd, XGBoost (as JSON) or LIBLINEAR, or its start is corrupt",
                file->name);
    }
    return cd_model_finish_reading(model, file->name, err);
}

cd_status cd_model_read(const char *path, cd_model *model, cd_error *err)
{
    opened_file file;
    *model = (cd_model){0};
    if (open_file(path, &file, err) == CD_OK)
        read_model(&file, model, err);
    close_file(&file);
    return err->status;
}

typedef struct {
    cd_embedding view;
    cd_model model;
    cd_safetensors *tensors;
    uint64_t *keys;
} embedding;

static cd_status read_table_keys(embedding *table, const cd_tensor *keys, const char *name, cd_error *err)
{
    const size_t count = table->view.count;
    if (cd_tensor_check_keys(keys, count, name, err) != CD_OK)
        return err->status;
    table->view.keys = table->keys = cd_allocate(count, sizeof *table->keys, err);
    if (!table->keys)
        return err->status;
    bool ascend = true;
    for (size_t i = 0; i < count; i++) {
        table->keys[i] = cd_tensor_integer(keys, i);
        ascend &= i == 0 || table->keys[i] > table->keys[i - 1];
    }
    if (ascend)
        return CD_OK;
    cd_key_numbers seen = {0};
    for (size_t i = 0; i < count && err->status == CD_OK; i++)
        if (cd_key_number(&seen, table->keys[i], err) < i)
            cd_fail(err, "%s: key %" PRIu64 " is in \"keys\" twice", name, table->keys[i]);
    cd_key_numbers_free(&seen);
    return err->status;
}

static cd_status read_table(embedding *table, const char *name, cd_error *err)
{
    cd_tensor *weights = &table->view.weights, keys;
    if (cd_safetensors_find(table->tensors, "weights", weights, err) != CD_OK ||
        cd_safetensors_find(table->tensors, "keys", &keys, err) != CD_OK)
        return err->status;
    if (!weights->data)
        return cd_fail(err, "%s: a table needs a tensor named \"weights\"", name);
    table->view.count = weights->shape[0];
    table->view.width = weights->rank == 2 ? weights->shape[1] : 1;
    if (cd_dtypes[weights->type].kind != 'f' || weights->rank < 1 || weights->rank > 2 ||
        table->view.width == 0 || table->view.width > MOST_WIDTH)
        return cd_fail(
            err,
            "%s: \"weights\" must be F16, F32 or F64, with the shape [rows, width] and a width from 1 to %d",
            name, MOST_WIDTH);
    if (cd_tensor_check_finite(weights, name, err) != CD_OK || !keys.data)
        return err->status;
    return read_table_keys(table, &keys, name, err);
}

static void view_model(embedding *table)
{
    const cd_model *model = &table->model;
    const size_t width = (size_t)model->outputs;
    table->view = (cd_embedding){.count = model->count,
                                 .width = width,
                                 .keys = model->keys,
                                 .model = model,
                                 .weights = {"weights", CD_F64, 2, {model->count, width}, model->weights}};
}

cd_status cd_embedding_read(const char *path, cd_embedding **read, cd_error *err)
{
    *read = NULL;
    embedding *table = cd_allocate(1, sizeof *table, err);
    if (!table)
        return err->status;
    opened_file file;
    if (open_file(path, &file, err) == CD_OK) {
        if (file.tensors && file.kind != CD_FILE_MODEL) {
            table->tensors = file.tensors;
            file.tensors = NULL;
            read_table(table, file.name, err);
        } else if (read_model(&file, &table->model, err) == CD_OK) {
            view_model(table);
        }
    }
    close_file(&file);
    if (err->status == CD_OK)
        *read = &table->view;
    else
        cd_embedding_free(&table->view);
    return err->status;
}

void cd_embedding_free(cd_embedding *view)
{
    embedding *table = (embedding *)view;
    if (!table)
        return;
    cd_model_free(&table->model);
    cd_safetensors_close(table->tensors);
    free(table->keys);
    free(table);
}
