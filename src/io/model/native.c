/* Our own model file. docs/formats.md fixes what is here: a later version may add to it, but not
 * change it. */
#include "io/model/model_formats.h"

#include "base/limits.h"
#include "base/memory.h"
#include "io/model/encoding_file.h"
#include "io/tensor/safetensors.h"
#include "io/text/format.h"
#include "io/text/scan.h"

#include <cJSON.h>
#include <stdlib.h>

enum { OWN_TENSORS = 14, OWN_NOTES = 15, STATE_NOTES = 5, OPTIONAL_NOTES = 3 };

/* Whether a reader of version 1 would misread the model. */
static bool needs_version_2(const cd_model *model)
{
    return model->encoding || model->scheme != CD_ONE_LABEL || model->names.count > 0;
}

/* Returns how many of the OWN_TENSORS the model has. */
static size_t list_tensors(const cd_model *model, cd_tensor *tensors)
{
    const size_t outputs = (size_t)model->outputs;
    size_t count = 0;
    tensors[count++] = (cd_tensor){"keys", CD_U64, 1, {model->count}, model->keys};
    tensors[count++] = (cd_tensor){"weights", CD_F64, 2, {model->count, outputs}, model->weights};
    tensors[count++] = (cd_tensor){"bias", CD_F64, 1, {outputs}, model->bias};
    if (model->squares)
        tensors[count++] = (cd_tensor){"update_n", CD_F64, 2, {model->count + 1, outputs}, model->squares};
    if (model->linear)
        tensors[count++] = (cd_tensor){"update_z", CD_F64, 2, {model->count + 1, outputs}, model->linear};
    if (model->scales)
        tensors[count++] = (cd_tensor){"update_scale", CD_F64, 1, {model->count}, model->scales};
    if (model->moments)
        tensors[count++] = (cd_tensor){"update_moments", CD_F64, 2, {model->count, 2}, model->moments};
    if (model->learned_count > 0)
        tensors[count++] = (cd_tensor){"update_files", CD_U64, 1, {model->learned_count}, model->learned};
    if (model->class_weights)
        tensors[count++] =
            (cd_tensor){"class_weights", CD_F64, 1, {(size_t)model->class_count}, model->class_weights};
    const cd_keyed_numbers *factors = &model->factors, *bounds = &model->bounds;
    if (factors->count > 0) {
        tensors[count++] = (cd_tensor){"factor_keys", CD_U64, 1, {factors->count}, factors->keys};
        tensors[count++] = (cd_tensor){"factors", CD_F64, 1, {factors->count}, factors->numbers};
    }
    if (bounds->count > 0) {
        tensors[count++] = (cd_tensor){"bound_keys", CD_U64, 1, {bounds->count}, bounds->keys};
        tensors[count++] = (cd_tensor){"bounds", CD_F64, 2, {bounds->count, 2}, bounds->numbers};
    }
    if (model->deviations)
        tensors[count++] = (cd_tensor){"deviations", CD_F32, 1, {model->count}, model->deviations};
    return count;
}

static bool suits_targets(const cd_model *model)
{
    int targets = 0, numbers = 0;
    for (size_t c = 0; c < model->encoding->column_count; c++) {
        const cd_column *column = &model->encoding->columns[c];
        targets += cd_has_role(column, CD_TARGET);
        numbers += cd_has_role(column, CD_TARGET) && column->kind == CD_NUMBER;
    }
    if (targets > 1)
        return numbers == targets && (model->scheme == CD_MULTI_LABEL ||
                                      (model->scheme == CD_MULTI_TARGET && model->outputs == targets));
    return targets == 0 ||
           (model->scheme != CD_MULTI_TARGET &&
            (cd_column_for(model->encoding, CD_TARGET)->kind == CD_SET) == (model->scheme == CD_MULTI_LABEL));
}

static const char *find_bad_setting(const cd_model *model)
{
    const double parameter = model->loss.parameter;
    if (model->loss.kind == CD_TWEEDIE && !(parameter > 1 && parameter < 2))
        return "its Tweedie power is not between 1 and 2";
    if (model->loss.kind == CD_HUBER && !(parameter > 0 && isfinite(parameter)))
        return "its Huber delta is not positive";
    if (model->loss.kind == CD_QUANTILE && !(parameter > 0 && parameter < 1))
        return "its quantile is not between 0 and 1";
    if (model->loss.kind == CD_NEGATIVE_BINOMIAL && !(parameter > 0 && isfinite(parameter)))
        return "its theta is not positive";
    const double amounts[] = {model->alpha, model->lambda, model->total_weight};
    for (size_t i = 0; i < CD_LENGTH(amounts); i++)
        if (!(amounts[i] >= 0 && isfinite(amounts[i])))
            return "a penalty or its total row weight is negative, NaN or infinite";
    const cd_label_rule rule = cd_losses[model->loss.kind].labels;
    if (model->scheme == CD_MULTI_TARGET ? cd_needs_classes(rule)
                                         : model->scheme != CD_ONE_LABEL && rule != CD_TWO_CLASSES)
        return "its outputs do not suit its loss";
    const bool has_many = cd_has_many_outputs(model);
    if (has_many && model->outputs < (model->scheme == CD_MULTI_LABEL ? 1 : 2))
        return "it has too few labels or targets";
    if (model->class_count != (!cd_needs_classes(rule) ? 0 : has_many ? model->outputs : 2))
        return "its number of labels does not suit its loss";
    if (model->names.count > 0 && model->names.count != CD_MAX(model->class_count, model->outputs))
        return "its names are not as many as its labels or targets";
    if (model->encoding && !suits_targets(model))
        return "its outputs do not suit its table's targets";
    for (int i = 0; model->names.count > 0 && i < model->class_count; i++)
        if (model->classes[i] != i)
            return "its labels are not the positions of their names";
    for (int i = 0; i < model->class_count; i++)
        if (!isfinite(model->classes[i]) || (i > 0 && model->classes[i] <= model->classes[i - 1]))
            return "its labels are not distinct, finite and ascending";
    return NULL;
}

static bool ascend(const uint64_t *keys, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (keys[i] <= keys[i - 1])
            return false;
    return true;
}

static bool has_negative(const double *numbers, size_t count)
{
    double least = 0;
    if (!numbers)
        return false;
#pragma omp parallel for simd reduction(min : least) if (parallel : count >= CD_NUMBERS_WORTH_THREADS)
    for (size_t i = 0; i < count; i++)
        least = CD_MIN(least, numbers[i]);
    return least < 0;
}

static const char *find_bad_state(const cd_model *model)
{
    if (has_negative(model->squares, (model->count + 1) * (size_t)model->outputs) ||
        has_negative(model->scales, model->count))
        return "its update state has a negative sum of squares or scale";
    if (has_negative(model->factors.numbers, model->factors.count) ||
        has_negative(model->class_weights, (size_t)model->class_count))
        return "it has a negative penalty factor or class weight";
    for (size_t i = 0; i < model->bounds.count; i++) {
        const double low = model->bounds.numbers[2 * i], high = model->bounds.numbers[2 * i + 1];
        if (!(low <= high && low < INFINITY && high > -INFINITY))
            return "it has bounds that no weight is within";
    }
    const double amounts[] = {model->eta, model->shrinkage, model->shrinkage_curvature};
    for (size_t i = 0; i < CD_LENGTH(amounts); i++)
        if (!(amounts[i] >= 0 && isfinite(amounts[i])))
            return "its step size or shrinkage is negative, NaN or infinite";
    return NULL;
}

const char *cd_model_find_fault(const cd_model *model)
{
    if (!ascend(model->keys, model->count) || !ascend(model->factors.keys, model->factors.count) ||
        !ascend(model->bounds.keys, model->bounds.count))
        return "its keys do not ascend";
    cd_tensor tensors[OWN_TENSORS];
    const size_t count = list_tensors(model, tensors);
    for (const cd_tensor *t = tensors; t < tensors + count; t++)
        if (t->type == CD_F64 && t->data != model->bounds.numbers &&
            cd_tensor_find_nonfinite(t, 0, cd_tensor_count(t)) < cd_tensor_count(t))
            return "it holds a NaN or an infinity";
    const char *fault = find_bad_state(model);
    return fault ? fault : find_bad_setting(model);
}

static char *print_labels(const cd_model *model, cd_error *err)
{
    char *text = cd_allocate((size_t)model->class_count + 1, CD_NUMBER_BYTES, err), *end = text;
    if (!text)
        return NULL;
    *end++ = '[';
    for (int i = 0; i < model->class_count; i++) {
        if (i > 0)
            *end++ = ',';
        end = cd_format_double(end, model->classes[i]);
    }
    memcpy(end, "]", sizeof "]");
    return text;
}

cd_status cd_model_stage(const char *path, const cd_model *model, const cd_tensor_list *extras,
                         cd_output **staged, cd_error *err)
{
    *staged = NULL;
    const char *fault = cd_model_find_fault(model);
    if (fault)
        return cd_fail(err, "%s: the model was not written, since %s", path, fault);
    const cd_tensor_list more = extras ? *extras : (cd_tensor_list){0};
    cd_tensor *tensors =
        cd_allocate(OWN_TENSORS + 1 + CD_ENCODING_TENSORS + more.tensor_count, sizeof *tensors, err);
    cd_note *notes = cd_allocate(OWN_NOTES + OPTIONAL_NOTES + more.note_count, sizeof *notes, err);
    char *labels = print_labels(model, err);
    size_t name_bytes;
    char *names = cd_name_list_pack(&model->names, &name_bytes, err);
    if (tensors && notes && labels && names) {
        const cd_number_text alpha = cd_double_text(model->alpha), lambda = cd_double_text(model->lambda);
        const cd_number_text parameter =
            cd_double_text(cd_losses[model->loss.kind].parameter ? model->loss.parameter : 0);
        const cd_number_text total_weight = cd_double_text(model->total_weight);
        const cd_number_text eta = cd_double_text(model->eta), shrinkage = cd_double_text(model->shrinkage);
        const cd_number_text shrinkage_curvature = cd_double_text(model->shrinkage_curvature);
        const cd_note own[OWN_NOTES] = {{CD_VERSION_NOTE, needs_version_2(model) ? "2" : CD_FORMAT_VERSION},
                                        {"loss", cd_losses[model->loss.kind].name},
                                        {"loss_parameter", parameter.text},
                                        {"labels", labels},
                                        {"alpha", alpha.text},
                                        {"lambda", lambda.text},
                                        {"fits_bias", model->fits_bias ? "true" : "false"},
                                        {"needs_offsets", model->needs_offsets ? "true" : "false"},
                                        {"total_weight", total_weight.text},
                                        {"options", model->options ? model->options : "{}"},
                                        {"default_lambda", model->default_lambda ? "true" : "false"},
                                        {"positive", model->positive ? "true" : "false"},
                                        {"update_eta", eta.text},
                                        {"update_shrinkage", shrinkage.text},
                                        {"update_shrinkage_curvature", shrinkage_curvature.text}};
        memcpy(notes, own, sizeof own);
        cd_tensor_list list = {tensors, list_tensors(model, tensors), notes,
                               OWN_NOTES - (model->scales ? 0 : STATE_NOTES)};
        if (model->names.count > 0)
            tensors[list.tensor_count++] = (cd_tensor){"names", CD_U8, 1, {name_bytes}, names};
        if (model->scheme != CD_ONE_LABEL)
            notes[list.note_count++] = (cd_note){"scheme", cd_scheme_names[model->scheme]};
        if (model->compact)
            notes[list.note_count++] = (cd_note){"compact", "true"};
        const cd_number_text columns = cd_double_text((double)model->matrix_columns);
        if (model->matrix_columns > 0)
            notes[list.note_count++] = (cd_note){"matrix_columns", columns.text};
        char *encoding = model->encoding
                             ? cd_encoding_to_tensors(model->encoding, tensors, &list.tensor_count, err)
                             : NULL;
        for (size_t i = 0; i < more.tensor_count; i++)
            tensors[list.tensor_count++] = more.tensors[i];
        for (size_t i = 0; i < more.note_count; i++)
            notes[list.note_count++] = more.notes[i];
        if (err->status == CD_OK)
            cd_safetensors_stage(path, &list, true, staged, err);
        free(encoding);
    }
    free(names);
    free(labels);
    free(notes);
    free(tensors);
    return err->status;
}

cd_status cd_model_write(const char *path, const cd_model *model, const cd_tensor_list *extras, cd_error *err)
{
    cd_output *output;
    if (cd_model_stage(path, model, extras, &output, err) == CD_OK)
        cd_output_commit(output, err);
    cd_output_close(output);
    return err->status;
}

bool cd_safetensors_is_model(const cd_safetensors *file)
{
    /* Any two of the three, so that one damaged name cannot pass a model off as a table. */
    return !!cd_safetensors_note(file, CD_CHECKSUM_NOTE) + !!cd_safetensors_note(file, CD_VERSION_NOTE) +
               !!cd_safetensors_note(file, "loss") >=
           2;
}

static void fail_note(const cd_safetensors *file, const char *name, cd_error *err)
{
    cd_fail(err, "%s: the model's \"%s\" is missing or not valid", cd_safetensors_name(file), name);
}

/* The caller deletes it. */
static cJSON *parse_note(const cd_safetensors *file, const char *name, cJSON_bool (*is_right)(const cJSON *),
                         cd_error *err)
{
    cJSON *value = cJSON_ParseWithOpts(cd_safetensors_note(file, name), NULL, true);
    if (!is_right(value))
        fail_note(file, name, err);
    return value;
}

static double read_number(const cd_safetensors *file, const char *name, cd_error *err)
{
    cJSON *value = parse_note(file, name, cJSON_IsNumber, err);
    const double number = cJSON_GetNumberValue(value);
    cJSON_Delete(value);
    return number;
}

static size_t read_matrix_columns(const cd_safetensors *file, cd_error *err)
{
    const char *name = "matrix_columns";
    const double columns = cd_safetensors_note(file, name) ? read_number(file, name, err) : 0;
    if (columns >= 0 && columns <= CD_MAX_KEYS)
        return (size_t)columns;
    fail_note(file, name, err);
    return 0;
}

static bool read_flag(const cd_safetensors *file, const char *name, cd_error *err)
{
    cJSON *value = parse_note(file, name, cJSON_IsBool, err);
    const bool flag = cJSON_IsTrue(value);
    cJSON_Delete(value);
    return flag;
}

static void read_labels(const cd_safetensors *file, cd_model *model, cd_error *err)
{
    cJSON *labels = parse_note(file, "labels", cJSON_IsArray, err);
    const int count = cJSON_GetArraySize(labels);
    if (count > CD_MAX_CLASSES)
        fail_note(file, "labels", err);
    else if (count > 0)
        model->classes = cd_allocate((size_t)count, sizeof *model->classes, err);
    for (const cJSON *label = model->classes ? labels->child : NULL; label; label = label->next)
        model->classes[model->class_count++] = cJSON_GetNumberValue(label);
    cJSON_Delete(labels);
}

static void read_outputs(cd_safetensors *file, cd_model *model, cd_error *err)
{
    const char *scheme = cd_safetensors_note(file, "scheme");
    while (scheme && model->scheme + 1 < CD_SCHEME_COUNT &&
           strcmp(scheme, cd_scheme_names[model->scheme]) != 0)
        model->scheme++;
    if (scheme && strcmp(scheme, cd_scheme_names[model->scheme]) != 0)
        fail_note(file, "scheme", err);
    cd_tensor bias, names;
    if (cd_safetensors_find(file, "bias", &bias, err) != CD_OK ||
        cd_safetensors_find(file, "names", &names, err) != CD_OK)
        return;
    model->outputs = cd_scheme_outputs(model->scheme, model->loss.kind, model->class_count,
                                       (int)CD_MIN(cd_tensor_count(&bias), (size_t)CD_MAX_CLASSES));
    if (names.data &&
        (names.type != CD_U8 ||
         !cd_name_list_unpack(&model->names, names.data, cd_tensor_count(&names), CD_MAX_CLASSES, err)))
        fail_note(file, "names", err);
}

static cd_status read_notes(cd_safetensors *file, cd_model *model, cd_error *err)
{
    const char *loss = cd_safetensors_note(file, "loss"), *options = cd_safetensors_note(file, "options");
    if (!loss || !cd_loss_find(loss, &model->loss.kind))
        return cd_fail(err, "%s: the model's loss, \"%s\", is unknown to this gpucd",
                       cd_safetensors_name(file), cd_quote_string(loss ? loss : "").text);
    model->loss.parameter = read_number(file, "loss_parameter", err);
    model->alpha = read_number(file, "alpha", err);
    model->lambda = read_number(file, "lambda", err);
    model->total_weight = read_number(file, "total_weight", err);
    model->fits_bias = read_flag(file, "fits_bias", err);
    model->needs_offsets = read_flag(file, "needs_offsets", err);
    read_labels(file, model, err);
    read_outputs(file, model, err);
    model->encoding = cd_encoding_from_tensors(file, err);
    model->compact = cd_safetensors_note(file, "compact") && read_flag(file, "compact", err);
    model->matrix_columns = read_matrix_columns(file, err);
    cJSON_Delete(parse_note(file, "options", cJSON_IsObject, err));
    if (options)
        model->options = cd_copy_of(options, strlen(options) + 1, 1, err);
    return err->status;
}

static void *read_array(cd_safetensors *file, const char *name, cd_dtype type, size_t count, cd_error *err)
{
    const void *data;
    if (err->status != CD_OK || cd_safetensors_require(file, name, type, count, &data, err) != CD_OK)
        return NULL;
    return cd_copy_of(data, count, cd_dtypes[type].size, err);
}

static double *read_state(cd_safetensors *file, const char *name, size_t count, cd_error *err)
{
    cd_tensor state;
    cd_safetensors_find(file, name, &state, err);
    return state.data ? read_array(file, name, CD_F64, count, err) : NULL;
}

/* An optional vector of any length. */
static uint64_t *read_keys(cd_safetensors *file, const char *name, size_t *count, cd_error *err)
{
    cd_tensor keys;
    if (cd_safetensors_find(file, name, &keys, err) != CD_OK || !keys.data)
        return NULL;
    *count = cd_tensor_count(&keys);
    return read_array(file, name, CD_U64, *count, err);
}

static void read_list(cd_safetensors *file, const char *keys, const char *numbers, size_t width,
                      cd_keyed_numbers *list, cd_error *err)
{
    list->keys = read_keys(file, keys, &list->count, err);
    if (list->keys)
        list->numbers = read_array(file, numbers, CD_F64, list->count * width, err);
}

static void read_problem_and_state(cd_safetensors *file, cd_model *model, cd_error *err)
{
    model->default_lambda = read_flag(file, "default_lambda", err);
    model->positive = read_flag(file, "positive", err);
    model->eta = read_number(file, "update_eta", err);
    model->shrinkage = read_number(file, "update_shrinkage", err);
    model->shrinkage_curvature = read_number(file, "update_shrinkage_curvature", err);
    model->moments = read_state(file, "update_moments", 2 * model->count, err);
    model->learned = read_keys(file, "update_files", &model->learned_count, err);
    model->class_weights = read_state(file, "class_weights", (size_t)model->class_count, err);
    read_list(file, "factor_keys", "factors", 1, &model->factors, err);
    read_list(file, "bound_keys", "bounds", 2, &model->bounds, err);
}

static cd_status read_tensors(cd_safetensors *file, cd_model *model, cd_error *err)
{
    cd_tensor keys;
    if (cd_safetensors_find(file, "keys", &keys, err) != CD_OK ||
        cd_tensor_check_vector(&keys, CD_ANY_COUNT, cd_safetensors_name(file), err) != CD_OK)
        return err->status;
    const size_t outputs = (size_t)model->outputs;
    model->count = keys.shape[0];
    model->keys = read_array(file, "keys", CD_U64, model->count, err);
    model->weights = read_array(file, "weights", CD_F64, model->count * outputs, err);
    model->bias = read_array(file, "bias", CD_F64, outputs, err);
    cd_tensor deviations;
    if (cd_safetensors_find(file, "deviations", &deviations, err) == CD_OK && deviations.data)
        model->deviations = read_array(file, "deviations", CD_F32, model->count, err);
    model->squares = read_state(file, "update_n", (model->count + 1) * outputs, err);
    model->linear = read_state(file, "update_z", (model->count + 1) * outputs, err);
    model->scales = read_state(file, "update_scale", model->count, err);
    if (model->scales)
        read_problem_and_state(file, model, err);
    return err->status;
}

cd_status cd_model_finish_reading(cd_model *model, const char *name, cd_error *err)
{
    const char *fault = err->status == CD_OK ? cd_model_find_fault(model) : NULL;
    if (fault)
        cd_fail(err, "%s: the model is not valid: %s", name, fault);
    if (err->status != CD_OK)
        cd_model_free(model);
    return err->status;
}

cd_status cd_model_from_safetensors(cd_safetensors *file, cd_model *model, cd_error *err)
{
    const char *name = cd_safetensors_name(file);
    *model = (cd_model){0};
    if (!cd_safetensors_is_model(file))
        return cd_fail(
            err, "%s: this safetensors file is not a model; it may be a dataset, or a table for pull", name);
    if (cd_safetensors_verify(file, err) == CD_OK &&
        cd_safetensors_check_version(file, CD_NEWEST_MODEL_VERSION, err) == CD_OK &&
        read_notes(file, model, err) == CD_OK)
        read_tensors(file, model, err);
    return cd_model_finish_reading(model, name, err);
}
