/* Facts about a model, a table, a dataset, or this build and machine. */
#include "api/handles.h"
#include "call/setup.h"
#include "call/tables.h"
#include "dataset/summary.h"
#include "io/model/embedding.h"
#include "io/text/format.h"
#include "io/text/json.h"

#include <stdio.h>

static void add_numbers(cJSON *facts, const char *name, const double *numbers, int count)
{
    cJSON *list = cJSON_AddArrayToObject(facts, name);
    for (int i = 0; i < count; i++)
        cd_json_number(list, NULL, numbers[i]);
}

static void add_names(cJSON *facts, const char *name, const cd_name_list *names)
{
    cJSON *list = cJSON_AddArrayToObject(facts, name);
    for (int i = 0; i < names->count; i++)
        cd_json_text(list, NULL, names->names[i]);
}

static cJSON *add_entry(cJSON *list)
{
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddItemToArray(list, entry);
    return entry;
}

static cd_status describe_gpus(cJSON *facts, cd_error *why_not)
{
    const int count = cd_gpu_backend.count_devices(why_not);
    cd_json_count(facts, "gpu_count", (uint64_t)count);
    cJSON *gpus = count > 0 ? cJSON_AddArrayToObject(facts, "gpus") : NULL;
    for (int id = 0; id < count; id++) {
        cd_device_info device;
        if (cd_gpu_backend.describe(id, &device, why_not) != CD_OK)
            continue;
        char architecture[32];
        (void)snprintf(architecture, sizeof architecture, "sm_%d%d", device.major, device.minor);
        cJSON *gpu = add_entry(gpus);
        cd_json_count(gpu, "id", (uint64_t)id);
        cd_json_text(gpu, "name", device.name);
        cd_json_text(gpu, "architecture", architecture);
        cd_json_count(gpu, "memory_bytes", device.memory);
    }
    return why_not->status;
}

static cd_status describe_build(const cd_options *options, cJSON *facts, cd_error *err)
{
    cd_json_text(facts, "version", PACKAGE_VERSION);
    cd_json_text(facts, "cuda", GPUCD_CUDA_VERSION);
    cd_json_text(facts, "architectures", GPUCD_CUDA_ARCHS);
    cJSON_AddBoolToObject(facts, "mpi", GPUCD_HAS_MPI);
    cJSON_AddBoolToObject(facts, "arrow", GPUCD_HAS_ARROW);
    cd_json_count(facts, "threads", (uint64_t)options->threads);

    cd_error why_not = {0};
    if (describe_gpus(facts, &why_not) == CD_OK)
        return CD_OK;
    cd_json_text(facts, "gpu_problem", why_not.message);
    return options->device == CD_DEVICE_GPU ? cd_error_pass(err, &why_not) : CD_OK;
}

static void describe_model(const cd_model *model, cd_file_kind kind, cJSON *facts, cd_error *err)
{
    /* A pipe can be read only once, so its format is not looked at first. */
    static const char *const formats[] = {[CD_FILE_DATASET] = "unknown",
                                          [CD_FILE_MODEL] = "gpucd",
                                          [CD_FILE_XGBOOST] = "xgboost",
                                          [CD_FILE_LIBLINEAR] = "liblinear"};

    cd_json_text(facts, "kind", "model");
    cd_json_text(facts, "format", formats[kind]);
    cd_json_text(facts, "loss", cd_losses[model->loss.kind].name);
    if (cd_losses[model->loss.kind].parameter)
        cd_json_number(facts, cd_losses[model->loss.kind].parameter, model->loss.parameter);
    if (model->scheme != CD_ONE_LABEL)
        cd_json_text(facts, "scheme", cd_scheme_names[model->scheme]);
    if (model->names.count > 0)
        add_names(facts, model->class_count > 0 ? "labels" : "targets", &model->names);
    else if (model->class_count > 0)
        add_numbers(facts, "labels", model->classes, model->class_count);
    cd_json_count(facts, "outputs", (uint64_t)model->outputs);
    cd_json_count(facts, "features", model->count);
    if (model->matrix_columns > 0)
        cd_json_count(facts, "matrix_columns", model->matrix_columns);
    cd_json_count(facts, "nonzeros", cd_model_nonzeros(model));
    add_numbers(facts, "bias", model->bias, model->outputs);
    cJSON_AddBoolToObject(facts, "needs_offsets", model->needs_offsets);
    /* Other tools' files do not say how they were trained. */
    if (kind == CD_FILE_MODEL || model->options) {
        cd_json_number(facts, "alpha", model->alpha);
        cd_json_number(facts, "lambda", model->lambda);
        cd_json_number(facts, "total_weight", model->total_weight);
        cJSON_AddBoolToObject(facts, "updated_online", model->linear != NULL);
        cd_json_text(facts, "options", model->options ? model->options : "{}");
    }
    if (model->encoding)
        cd_columns_to_json(model->encoding, facts, err);
}

static cd_status describe_table(const cd_call *call, const char *path, cJSON *facts, cd_error *err)
{
    cd_embedding *table = NULL;
    if (cd_embedding_read(path, NULL, call->maps_files, &table, err) != CD_OK)
        return err->status;
    cd_json_text(facts, "kind", "table");
    cd_json_count(facts, "rows", table->count);
    cd_json_count(facts, "width", table->width);
    cJSON_AddBoolToObject(facts, "has_keys", table->keys != NULL);
    cd_embedding_free(table);
    return CD_OK;
}

static void add_entry_facts(cJSON *facts, const cd_entry_summary *entries)
{
    cd_json_count(facts, "entries", entries->entries);
    cd_json_count(facts, "empty_rows", entries->empty_rows);
    cd_json_count(facts, "longest_row", entries->longest_row);
    if (entries->entries == 0)
        return;
    cd_json_digits(facts, "min_key", entries->smallest_key);
    cd_json_digits(facts, "max_key", entries->largest_key);
    cJSON_AddRawToObject(facts, "min_value", cd_float_text(entries->smallest_value).text);
    cJSON_AddRawToObject(facts, "max_value", cd_float_text(entries->largest_value).text);
}

static void add_label_facts(cJSON *facts, const cd_data_summary *summary, const cd_name_list *names)
{
    cd_json_number(facts, "total_weight", summary->total_weight);
    if (summary->all_labels != summary->labelled_rows)
        cd_json_number(facts, "labels_per_row", (double)summary->all_labels / (double)summary->labelled_rows);
    if (names->count > 0) {
        cd_json_count(facts, "classes", (uint64_t)names->count);
    } else {
        cd_json_number(facts, "min_label", summary->smallest_label);
        cd_json_number(facts, "max_label", summary->largest_label);
        cd_json_number(facts, "mean_label", summary->weighted_label_sum / summary->label_weight);
    }
    if (summary->label_count > CD_MOST_LISTED_LABELS)
        return;
    cJSON *labels = cJSON_AddArrayToObject(facts, "labels");
    for (size_t i = 0; i < summary->label_count; i++) {
        cJSON *entry = add_entry(labels);
        if (names->count > 0)
            cd_json_text(entry, "label", names->names[(int)summary->labels[i].label]);
        else
            cd_json_number(entry, "label", summary->labels[i].label);
        cd_json_count(entry, "rows", summary->labels[i].rows);
    }
}

static cd_status describe_dataset(const cd_call *call, cJSON *facts, cd_error *err)
{
    cd_input *input = NULL;
    cd_encoding *encoding = NULL;
    cd_data_summary summary;
    const bool has_table = cd_has_table(call->options, NULL);
    if (cd_check_table_usage(call->options, NULL, err) == CD_OK &&
        cd_call_open(call, &call->options->data, NULL, cd_call_input_options(call), &input, err) == CD_OK &&
        (!has_table || cd_call_learn_table(call, input, NULL, &encoding, err) == CD_OK) &&
        cd_summarise_data(input, call->options->threads, &summary, err) == CD_OK) {
        cd_count_bad_rows(call, input);
        cd_json_text(facts, "kind", "dataset");
        cd_json_count(facts, "rows", summary.rows);
        cd_json_count(facts, "features", summary.features);
        add_entry_facts(facts, &summary.entries);
        if (summary.labelled_rows > 0)
            add_label_facts(facts, &summary,
                            cd_has_several_targets(call->options, encoding) ? &(cd_name_list){0}
                                                                            : cd_input_label_names(input));
        if (has_table && cd_tabular_add_names(cd_tabular_of(input), encoding, err) == CD_OK)
            cd_columns_to_json(encoding, facts, err);
    }
    cd_input_close(input);
    cd_encoding_free(encoding);
    return err->status;
}

static cd_status describe(const cd_call *call, cJSON *facts, cd_error *err)
{
    const cd_options *options = call->options;
    const bool names_model = options->data.count == 0 && !cd_is_in_memory(&options->data);
    if (names_model && options->given[OPT_TARGET] && !options->given[OPT_MODEL] && !call->model)
        return describe_dataset(call, facts, err);
    if (names_model && !options->given[OPT_MODEL] && !call->model)
        return describe_build(options, facts, err);
    if (!names_model && (options->given[OPT_MODEL] || call->model))
        return cd_fail_usage(err, "info describes one thing: give either -m or FILE");
    if (cd_is_in_memory(&options->data))
        return describe_dataset(call, facts, err);
    if (call->model) {
        describe_model(call->model, call->model->squares ? CD_FILE_MODEL : CD_FILE_DATASET, facts, err);
        return err->status;
    }

    const char *path = names_model ? options->model : options->data.paths[0];
    cd_file_kind kind = CD_FILE_DATASET;
    if (options->data.count <= 1 && cd_file_identify(path, &kind, err) != CD_OK)
        return err->status;
    if (kind == CD_FILE_TABLE)
        return describe_table(call, path, facts, err);
    if (kind == CD_FILE_DATASET && !names_model)
        return describe_dataset(call, facts, err);
    cd_model model = {0};
    if (cd_call_read_model(call, path, &model, err) == CD_OK)
        describe_model(&model, kind, facts, err);
    cd_model_free(&model);
    return err->status;
}

cd_status cd_describe(cd_call *call, cd_error *err)
{
    cJSON *facts = cJSON_CreateObject();
    if (describe(call, facts, err) != CD_OK) {
        cJSON_Delete(facts);
        return err->status;
    }
    if (cd_report(call->events, facts, call->options->json ? CD_PRINT_JSON : CD_PRINT_LINES, err) == CD_OK)
        cd_done(call);
    return err->status;
}
