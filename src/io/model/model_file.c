/* Tells the kinds of model file apart. */
#include "io/model/model_formats.h"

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

static cd_status open_file(const char *path, uint64_t mapped_from, opened_file *file, cd_error *err)
{
    *file = (opened_file){.name = cd_path_name(path), .kind = CD_FILE_DATASET};
    cd_content content;
    if (cd_stream_open(path, -1, &file->stream, err) != CD_OK ||
        cd_stream_peek(file->stream, &content, err) != CD_OK)
        return err->status;
    cd_stream_map_from(file->stream, mapped_from);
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
    if (cd_is_standard_stream(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return CD_OK;
    opened_file file;
    open_file(path, 0, &file, err);
    *kind = file.kind;
    close_file(&file);
    return err->status;
}

static cd_status read_model(opened_file *file, cd_model *model, cd_names **names, cd_error *err)
{
    if (file->tensors) {
        if (cd_model_from_safetensors(file->tensors, model, err) == CD_OK &&
            cd_safetensors_check_unchanged(file->tensors, err) != CD_OK)
            cd_model_free(model);
        return err->status;
    }
    if (file->kind == CD_FILE_XGBOOST) {
        cd_read_xgboost(file->stream, file->name, model, names, err);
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
                "%s: this is not a model of gpucd, XGBoost (as JSON or UBJSON) or LIBLINEAR, or its start is "
                "corrupt",
                file->name);
    }
    return cd_model_finish_reading(model, file->name, err);
}

cd_status cd_model_or_tensors_read(const char *path, uint64_t mapped_from, cd_model *model, cd_names **names,
                                   cd_safetensors **tensors, cd_error *err)
{
    opened_file file;
    *model = (cd_model){0};
    if (open_file(path, mapped_from, &file, err) == CD_OK && tensors && file.tensors &&
        file.kind != CD_FILE_MODEL) {
        *tensors = file.tensors;
        file.tensors = NULL;
    } else if (err->status == CD_OK) {
        read_model(&file, model, names, err);
    }
    close_file(&file);
    return err->status;
}

cd_status cd_model_read_unmapped(const char *path, cd_model *model, cd_names **names, cd_error *err)
{
    return cd_model_or_tensors_read(path, UINT64_MAX, model, names, NULL, err);
}

cd_status cd_model_read(const char *path, cd_model *model, cd_error *err)
{
    return cd_model_or_tensors_read(path, 0, model, NULL, NULL, err);
}

cd_status cd_model_check(const cd_model *model, cd_error *err)
{
    const char *fault = cd_model_find_fault(model);
    return fault ? cd_fail(err, "there is no model, since %s", fault) : CD_OK;
}
