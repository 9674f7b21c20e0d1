/* Model handles. */
#include "api/handles.h"
#include "base/memory.h"
#include "features/names.h"

#include <stdlib.h>

gpucd_status gpucd_model_load(gpucd_context *context, const char *path, gpucd_model **model)
{
    cd_error err = {0};
    cd_enter(context);
    *model = cd_allocate(1, sizeof **model, &err);
    if (*model && cd_model_read_unmapped(path, &(*model)->model, &(*model)->names, &err) != CD_OK) {
        gpucd_model_free(*model);
        *model = NULL;
    }
    return cd_leave(context, &err);
}

gpucd_status gpucd_model_save(gpucd_context *context, const gpucd_model *model, const char *path)
{
    cd_error err = {0};
    cd_lock *lock = NULL;
    cd_enter(context);
    if (cd_output_check(path, &err) == CD_OK && cd_lock_model(path, true, &lock, &err) == CD_OK)
        cd_model_write(path, &model->model, NULL, &err);
    cd_lock_release(lock);
    return cd_leave(context, &err);
}

void gpucd_model_free(gpucd_model *model)
{
    if (!model)
        return;
    cd_model_free(&model->model);
    cd_names_free(model->names);
    free(model);
}

const uint64_t *gpucd_model_keys(const gpucd_model *model, size_t *count)
{
    *count = model->model.count;
    return model->model.keys;
}

const char *gpucd_model_name(const gpucd_model *model, size_t position)
{
    const cd_name_list *names = &model->model.names;
    return position < (size_t)names->count ? names->names[position] : NULL;
}

const double *gpucd_model_numbers(const gpucd_model *model, const char *name, size_t *count)
{
    const cd_model *m = &model->model;
    const cd_numbers arrays[] = {{"weights", m->weights, m->count * (size_t)m->outputs},
                                 {"bias", m->bias, (size_t)m->outputs},
                                 {"classes", m->classes, (size_t)m->class_count}};
    for (size_t i = 0; i < CD_LENGTH(arrays); i++) {
        if (strcmp(name, arrays[i].name) == 0) {
            *count = arrays[i].count;
            return arrays[i].array;
        }
    }
    *count = 0;
    return NULL;
}

struct gpucd_features {
    cd_raw_scale raw;
    double *weights;
    size_t outputs;
};

gpucd_status gpucd_model_features(gpucd_context *context, const gpucd_model *model, gpucd_features **features)
{
    const cd_model *m = &model->model;
    cd_error err = {0};
    cd_enter(context);
    if (!m->encoding)
        cd_fail_usage(&err, "the model was not trained on a table, so its features have only keys");
    gpucd_features *made = m->encoding ? cd_allocate(1, sizeof *made, &err) : NULL;
    if (made && cd_raw_scale_of(m->encoding, m->keys, m->count, &made->raw, &err) == CD_OK) {
        made->weights = cd_raw_weights(&made->raw, m, &err);
        made->outputs = (size_t)m->outputs;
    }
    *features = err.status == CD_OK ? made : NULL;
    if (!*features)
        gpucd_features_free(made);
    return cd_leave(context, &err);
}

const char *gpucd_feature_name(const gpucd_features *features, size_t position)
{
    return position < features->raw.count ? features->raw.names[position] : NULL;
}

const double *gpucd_feature_weights(const gpucd_features *features, size_t *count)
{
    *count = features->raw.count * features->outputs;
    return features->weights;
}

void gpucd_features_free(gpucd_features *features)
{
    if (!features)
        return;
    cd_raw_scale_free(&features->raw);
    free(features->weights);
    free(features);
}
