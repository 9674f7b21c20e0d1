#include "io/model/embedding.h"

#include "base/memory.h"
#include "io/key_numbers.h"
#include "io/model/model_formats.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_WIDTH = 1 << 20,
    IN_PLACE_FROM = 16 << 20, /* bytes of the file; a smaller one is read in a few milliseconds */
    MAPPED_FROM_SHARE = 16,
};

typedef struct cd_embedding_file {
    cd_embedding view;
    cd_model model;
    cd_safetensors *tensors;
    uint64_t *widened_keys;
    cd_key_numbers index; /* empty if the keys ascend */
    _Atomic size_t fetched;
} embedding;

static cd_status read_table_keys(embedding *table, const cd_tensor *keys, const char *name, cd_error *err)
{
    const size_t count = table->view.count;
    if (cd_tensor_check_keys(keys, count, name, err) != CD_OK)
        return err->status;
    const uint64_t *wide = keys->data;
    if (cd_dtypes[keys->type].size != sizeof *wide) {
        wide = table->widened_keys = cd_allocate(count, sizeof *wide, err);
        if (!wide)
            return err->status;
        for (size_t i = 0; i < count; i++)
            table->widened_keys[i] = cd_tensor_integer(keys, i);
    }
    table->view.keys = wide;
    size_t ascending = 1;
    while (ascending < count && wide[ascending] > wide[ascending - 1])
        ascending++;
    if (ascending >= count || cd_key_numbers_add(&table->index, wide, count, err) != CD_OK)
        return err->status;
    for (size_t i = 0; table->index.count < count; i++)
        if (i == table->index.count || table->index.keys[i] != wide[i])
            return cd_fail(err, "%s: key %" PRIu64 " is in \"keys\" twice", name, wide[i]);
    return CD_OK;
}

/* Without a name: "weights", or else the file's only matrix. NULL on failure. */
static const char *choose_tensor(const cd_safetensors *file, const char *wanted, cd_error *err)
{
    const char *name = wanted ? wanted : "weights", *first[3];
    if (cd_safetensors_has(file, name))
        return name;
    const size_t count = cd_safetensors_list_matrices(file, first, CD_LENGTH(first));
    if (count == 1 && !wanted && !cd_safetensors_has(file, "ids"))
        return first[0];
    char others[sizeof err->message / 2] = "";
    for (size_t i = 0, used = 0; i < CD_MIN(count, CD_LENGTH(first)); i++, used = strlen(others))
        (void)snprintf(others + used, sizeof others - used, "%s\"%s\"", i ? ", " : "; --tensor can name ",
                       first[i]);
    cd_fail(err, "%s: there is no tensor named \"%s\" to take as the table%s%s", cd_safetensors_name(file),
            name, others, count > CD_LENGTH(first) ? " and others" : "");
    return NULL;
}

static cd_status read_table(embedding *table, const char *wanted, cd_error *err)
{
    cd_safetensors *file = table->tensors;
    const char *name = cd_safetensors_name(file), *tensor = choose_tensor(file, wanted, err);
    cd_tensor *weights = &table->view.weights, keys;
    table->view.in_place = cd_safetensors_mapping(file) ? table : NULL;
    if (!tensor ||
        (table->view.in_place ? cd_safetensors_find_unaligned : cd_safetensors_find)(file, tensor, weights,
                                                                                     err) != CD_OK ||
        cd_safetensors_find(file, "keys", &keys, err) != CD_OK)
        return err->status;
    table->view.count = weights->shape[0];
    table->view.width = weights->rank == 2 ? weights->shape[1] : 1;
    if (cd_dtypes[weights->type].kind != 'f' || weights->rank < 1 || weights->rank > 2 ||
        table->view.width == 0 || table->view.width > MOST_WIDTH)
        return cd_fail(
            err,
            "%s: \"%s\" must be F16, BF16, F32 or F64, with the shape [rows, width] and a width from 1 to %d",
            name, tensor, MOST_WIDTH);
    if ((!table->view.in_place && cd_tensor_check_finite(weights, name, err) != CD_OK) || !keys.data)
        return err->status;
    return read_table_keys(table, &keys, name, err);
}

/* `count` or more if the key has none. */
static uint64_t row_of(const embedding *table, uint64_t key)
{
    const uint64_t *keys = table->view.keys;
    if (!keys)
        return key;
    if (table->index.count > 0)
        return cd_key_find(&table->index, key);
    const uint64_t *found = bsearch(&key, keys, table->view.count, sizeof key, cd_compare_keys);
    return found ? (uint64_t)(found - keys) : table->view.count;
}

/* Touching a mapped row brings 64 KiB or more into the process, so rows are read with a call each. Once a
 * good share of the table has been asked for, the mapping takes no more memory than that, and is faster. */
cd_status cd_embedding_fetch(const cd_embedding *view, const uint64_t *keys, size_t count, void *rows,
                             bool *found, cd_error *err)
{
    embedding *table = view->in_place;
    const size_t bytes = view->width * cd_dtypes[view->weights.type].size;
    const bool maps = atomic_fetch_add(&table->fetched, count) > view->count / MAPPED_FROM_SHARE;
    for (size_t i = 0; i < count && err->status == CD_OK; i++) {
        const uint64_t row = row_of(table, keys[i]);
        found[i] = row < view->count;
        if (!found[i])
            continue;
        const char *from = (const char *)view->weights.data + row * bytes;
        if (maps)
            memcpy((char *)rows + i * bytes, from, bytes);
        else
            cd_mapping_copy(cd_safetensors_mapping(table->tensors), from, (char *)rows + i * bytes, bytes,
                            err);
    }
    return err->status == CD_OK ? cd_safetensors_check_unchanged(table->tensors, err) : err->status;
}

cd_embedding cd_embedding_of(const cd_model *model)
{
    const size_t width = (size_t)model->outputs;
    return (cd_embedding){.count = model->count,
                          .width = width,
                          .keys = model->keys,
                          .model = model,
                          .weights = {"weights", CD_F64, 2, {model->count, width}, model->weights}};
}

cd_status cd_embedding_read(const char *path, const char *tensor, bool may_map, cd_embedding **read,
                            cd_error *err)
{
    *read = NULL;
    embedding *table = cd_allocate(1, sizeof *table, err);
    if (!table)
        return err->status;
    if (cd_model_or_tensors_read(path, may_map ? IN_PLACE_FROM : UINT64_MAX, &table->model, NULL,
                                 &table->tensors, err) == CD_OK) {
        if (table->tensors)
            read_table(table, tensor, err);
        else if (tensor && strcmp(tensor, "weights") != 0)
            cd_fail_usage(err, "--tensor is for tables, and %s is a model", cd_path_name(path));
        else
            table->view = cd_embedding_of(&table->model);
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
    free(table->widened_keys);
    cd_key_numbers_free(&table->index);
    free(table);
}
