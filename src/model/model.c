#include "model/model.h"

#include "base/memory.h"
#include "model/encoding.h"

#include <stdlib.h>

const char *const cd_scheme_names[CD_SCHEME_COUNT] = {"one_label", "one_vs_rest", "multi_label",
                                                      "multi_target"};

cd_status cd_model_allocate(cd_model *model, size_t count, cd_error *err)
{
    const size_t row_bytes = (size_t)model->outputs * sizeof(double);
    model->count = count;
    model->keys = cd_allocate(count, sizeof *model->keys, err);
    model->weights = cd_allocate(count, row_bytes, err);
    model->bias = cd_allocate(1, row_bytes, err);
    return err->status;
}

cd_keyed_numbers cd_keyed_numbers_copy(const cd_keyed_numbers *from, size_t width, cd_error *err)
{
    return (cd_keyed_numbers){from->count, cd_copy_of(from->keys, from->count, sizeof *from->keys, err),
                              cd_copy_of(from->numbers, from->count, width * sizeof *from->numbers, err)};
}

cd_status cd_model_copy(const cd_model *from, cd_model *to, cd_error *err)
{
    const size_t count = from->count, classes = (size_t)from->class_count,
                 row_bytes = (size_t)from->outputs * sizeof(double);
    *to = *from;
    to->classes = cd_copy_of(from->classes, classes, sizeof(double), err);
    to->encoding = cd_encoding_copy(from->encoding, err);
    to->names = (cd_name_list){0};
    cd_name_list_copy(&from->names, &to->names, err);
    to->keys = cd_copy_of(from->keys, count, sizeof(uint64_t), err);
    to->weights = cd_copy_of(from->weights, count, row_bytes, err);
    to->deviations = cd_copy_of(from->deviations, count, sizeof(float), err);
    to->bias = cd_copy_of(from->bias, 1, row_bytes, err);
    to->options = from->options ? cd_copy_of(from->options, strlen(from->options) + 1, 1, err) : NULL;
    to->squares = cd_copy_of(from->squares, count + 1, row_bytes, err);
    to->linear = cd_copy_of(from->linear, count + 1, row_bytes, err);
    to->scales = cd_copy_of(from->scales, count, sizeof(double), err);
    to->learned = cd_copy_of(from->learned, from->learned_count, sizeof(uint64_t), err);
    to->moments = cd_copy_of(from->moments, count, 2 * sizeof(double), err);
    to->factors = cd_keyed_numbers_copy(&from->factors, 1, err);
    to->bounds = cd_keyed_numbers_copy(&from->bounds, 2, err);
    to->class_weights = cd_copy_of(from->class_weights, classes, sizeof(double), err);
    return err->status;
}

cd_status cd_model_take_names(cd_model *model, const cd_name_list *names, cd_error *err)
{
    if (model->class_count == 0)
        return cd_name_list_copy(names, &model->names, err);
    for (int k = 0; names->count > 0 && k < model->class_count; k++) {
        const char *name = names->names[(int)model->classes[k]];
        model->classes[k] = cd_name_list_add(&model->names, name, strlen(name), err);
    }
    return err->status;
}

void cd_model_drop_zeros(cd_model *model)
{
    const size_t outputs = (size_t)model->outputs;
    size_t kept = 0;
    for (size_t j = 0; j < model->count; j++) {
        const double *row = model->weights + j * outputs;
        size_t k = 0;
        while (k < outputs && row[k] == 0)
            k++;
        if (k == outputs)
            continue;
        memmove(model->weights + kept * outputs, row, outputs * sizeof *row);
        if (model->deviations)
            model->deviations[kept] = model->deviations[j];
        model->keys[kept++] = model->keys[j];
    }
    model->compact = kept < model->count;
    model->count = kept;
}

size_t cd_model_nonzeros(const cd_model *model)
{
    size_t nonzeros = 0;
    for (size_t i = 0; i < model->count * (size_t)model->outputs; i++)
        nonzeros += model->weights[i] != 0;
    return nonzeros;
}

void cd_model_free(cd_model *model)
{
    free(model->classes);
    cd_name_list_free(&model->names);
    cd_encoding_free(model->encoding);
    free(model->keys);
    free(model->weights);
    free(model->bias);
    free(model->deviations);
    free(model->options);
    free(model->squares);
    free(model->linear);
    free(model->scales);
    free(model->learned);
    free(model->moments);
    free(model->factors.keys);
    free(model->factors.numbers);
    free(model->bounds.keys);
    free(model->bounds.numbers);
    free(model->class_weights);
    *model = (cd_model){0};
}
