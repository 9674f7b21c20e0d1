#include "io/model/model_formats.h"

#include "io/text/format.h"
#include "io/text/json.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdlib.h>

static void print_numbers(const char *name, const double *numbers, int count, bool as_list, FILE *out)
{
    (void)fprintf(out, ",\"%s\":%s", name, as_list ? "[" : "");
    for (int i = 0; i < count; i++)
        (void)fprintf(out, "%s%s", i > 0 ? "," : "", cd_double_text(numbers[i] + 0.0).text);
    (void)fputs(as_list ? "]" : "", out);
}

static cd_status print_name(const char *name, FILE *out, cd_error *err)
{
    cJSON *string = name ? cJSON_CreateStringReference(name) : cJSON_CreateNull();
    char *text = cJSON_PrintUnformatted(string);
    if (text)
        (void)fprintf(out, ",\"name\":%s", text);
    else
        cd_fail(err, "out of memory");
    free(text);
    cJSON_Delete(string);
    return err->status;
}

static cd_status print_names(const char *title, const cd_name_list *names, FILE *out, cd_error *err)
{
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < names->count; i++)
        cd_json_text(list, NULL, names->names[i]);
    char *text = cJSON_GetArraySize(list) == names->count ? cJSON_PrintUnformatted(list) : NULL;
    if (text)
        (void)fprintf(out, ",\"%s\":%s", title, text);
    else
        cd_fail(err, "out of memory");
    free(text);
    cJSON_Delete(list);
    return err->status;
}

/* Printed as it goes: as a cJSON tree, a large model would take gigabytes. Keys are strings, since JSON
 * readers round integers past 2^53. */
cd_status cd_export_json(const cd_model *model, const size_t *positions, const char *const *names,
                         size_t count, FILE *out, cd_error *err)
{
    const cd_loss_kind loss = model->loss.kind;
    (void)fprintf(out, "{\"loss\":\"%s\"", cd_losses[loss].name);
    if (cd_losses[loss].parameter)
        print_numbers(cd_losses[loss].parameter, &model->loss.parameter, 1, false, out);
    if (model->scheme != CD_ONE_LABEL)
        (void)fprintf(out, ",\"scheme\":\"%s\"", cd_scheme_names[model->scheme]);
    if (model->names.count == 0 || model->class_count == 0)
        print_numbers("labels", model->classes, model->class_count, true, out);
    if (model->names.count > 0 &&
        print_names(model->class_count > 0 ? "labels" : "targets", &model->names, out, err) != CD_OK)
        return err->status;
    const bool as_lists = model->outputs > 1 || model->scheme != CD_ONE_LABEL;
    print_numbers("alpha", &model->alpha, 1, false, out);
    print_numbers("lambda", &model->lambda, 1, false, out);
    (void)fprintf(out, ",\"needs_offsets\":%s", model->needs_offsets ? "true" : "false");
    print_numbers("bias", model->bias, model->outputs, as_lists, out);
    (void)fputs(",\"weights\":[", out);
    for (size_t i = 0; i < count && !ferror(out); i++) {
        (void)fprintf(out, "%s\n{\"key\":\"%" PRIu64 "\"", i > 0 ? "," : "", model->keys[positions[i]]);
        print_numbers("weight", model->weights + positions[i] * (size_t)model->outputs, model->outputs,
                      as_lists, out);
        if (names && print_name(names[i], out, err) != CD_OK)
            return err->status;
        (void)fputc('}', out);
    }
    (void)fputs("\n]}\n", out);
    return CD_OK;
}
