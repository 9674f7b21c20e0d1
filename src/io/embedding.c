#include "io/embedding.h"

#include "core/host.h"
#include "io/key_numbers.h"
#include "io/model_formats.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_WIDTH = 1 << 20 };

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
    if (cd_model_or_tensors_read(path, &table->model, &table->tensors, err) == CD_OK) {
        if (table->tensors)
            read_table(table, cd_path_name(path), err);
        else
            view_model(table);
    }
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
