/* XGBoost's gblinear models as JSON. `weights` is [feature][output] and then the biases, all floats, and the
 * margin also has a base score, which is stored on the scale of the response. */
#include "io/export.h"

#include "core/host.h"
#include "core/limits.h"
#include "io/format.h"
#include "io/model_formats.h"
#include "io/scan.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    cd_loss_kind loss;
    const char *group, *setting; /* the objective's one setting, which XGBoost needs to find */
} objective;

/* A loss is written as the first that has it. Squared hinge predicts its margin, as squared error does. */
static const objective objectives[] = {
    {"reg:squarederror", CD_SQUARED, "reg_loss_param", "scale_pos_weight"},
    {"reg:squarederror", CD_SQUARED_HINGE, "reg_loss_param", "scale_pos_weight"},
    {"binary:logistic", CD_LOGISTIC, "reg_loss_param", "scale_pos_weight"},
    {"multi:softprob", CD_SOFTMAX, "softmax_multiclass_param", "num_class"},
    {"count:poisson", CD_POISSON, "poisson_regression_param", "max_delta_step"},
    {"reg:gamma", CD_GAMMA, "reg_loss_param", "scale_pos_weight"},
    {"reg:tweedie", CD_TWEEDIE, "tweedie_regression_param", "tweedie_variance_power"},
    {"reg:pseudohubererror", CD_HUBER, "pseudo_huber_param", "huber_slope"},
    {.name = "reg:linear", .loss = CD_SQUARED},
    {.name = "reg:absoluteerror", .loss = CD_SQUARED},
    {.name = "reg:logistic", .loss = CD_LOGISTIC},
    {.name = "multi:softmax", .loss = CD_SOFTMAX},
};

static const cJSON *member(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static const char *text_of(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(member(object, name));
    return text ? text : "";
}

/* XGBoost writes its settings as strings. */
static double setting_of(const cJSON *object, const char *name)
{
    return strtod(text_of(object, name), NULL);
}

static cd_status read_objective(const cJSON *learner, const char *name, cd_model *model, cd_error *err)
{
    const cJSON *stated = member(learner, "objective");
    const objective *o = objectives;
    while (o < objectives + CD_LENGTH(objectives) && strcmp(o->name, text_of(stated, "name")) != 0)
        o++;
    if (o == objectives + CD_LENGTH(objectives))
        return cd_fail(err, "%s: XGBoost's objective \"%s\" has no counterpart here", name,
                       cd_quote_string(text_of(stated, "name")).text);
    model->loss.kind = o->loss;
    if (cd_losses[o->loss].parameter)
        model->loss.parameter = setting_of(member(stated, o->group), o->setting);

    const cJSON *settings = member(learner, "learner_model_param");
    const double classes = setting_of(settings, "num_class");
    if (setting_of(settings, "num_target") > 1 || (classes > 1 && o->loss != CD_SOFTMAX))
        return cd_fail(err, "%s: an XGBoost model with several targets cannot be read", name);
    if (o->loss == CD_SOFTMAX && !(classes >= 2 && classes <= CD_MAX_CLASSES))
        return cd_fail(err, "%s: num_class must be from 2 to %d", name, CD_MAX_CLASSES);
    model->class_count = o->loss == CD_SOFTMAX ? (int)classes : o->loss == CD_LOGISTIC ? 2 : 0;
    model->outputs = cd_output_count(o->loss, model->class_count);
    if (model->class_count > 0)
        model->classes = cd_allocate((size_t)model->class_count, sizeof *model->classes, err);
    for (int i = 0; model->classes && i < model->class_count; i++)
        model->classes[i] = i;
    return err->status;
}

static double as_float(double number)
{
    return cd_fits_float(number) ? (float)number : NAN;
}

static cd_status read_weights(const cJSON *learner, const char *name, cd_model *model, cd_error *err)
{
    const cJSON *weights = member(member(member(learner, "gradient_booster"), "model"), "weights");
    const double features = setting_of(member(learner, "learner_model_param"), "num_feature");
    const size_t count = (size_t)cJSON_GetArraySize(weights), outputs = (size_t)model->outputs;
    if (!cJSON_IsArray(weights) || count == 0 || count % outputs != 0 ||
        (double)count != (features + 1) * (double)outputs)
        return cd_fail(err, "%s: its %zu weights do not match its num_feature and num_class", name, count);
    if (cd_model_allocate(model, count / outputs - 1, err) != CD_OK)
        return err->status;
    const cJSON *weight = weights->child;
    for (size_t key = 0; key <= model->count; key++) {
        double *row = key < model->count ? model->weights + key * outputs : model->bias;
        for (size_t output = 0; output < outputs; output++, weight = weight->next)
            row[output] = as_float(cJSON_GetNumberValue(weight));
        if (key < model->count)
            model->keys[key] = key;
    }
    return CD_OK;
}

/* "5E-1", or in newer versions a list such as "[5E-1]". It may have a score for each class, but gblinear adds
 * the first to them all. */
static cd_status add_base_score(const cJSON *learner, const char *name, cd_model *model, cd_error *err)
{
    cJSON *stated = cJSON_Parse(text_of(member(learner, "learner_model_param"), "base_score"));
    double score = as_float(cJSON_GetNumberValue(cJSON_IsArray(stated) ? stated->child : stated));
    cJSON_Delete(stated);
    if (model->loss.kind == CD_LOGISTIC)
        score = log(score / (1 - score));
    else if (cd_losses[model->loss.kind].log_link)
        score = log(score);
    for (int output = 0; output < model->outputs; output++)
        model->bias[output] += score;
    return isfinite(score) ? CD_OK : cd_fail(err, "%s: its base_score is missing or not valid", name);
}

cd_status cd_read_xgboost(const cd_blob *json, const char *name, cd_model *model, cd_error *err)
{
    cJSON *root = cJSON_ParseWithLength(json->bytes, json->size);
    const cJSON *learner = member(root, "learner");
    const char *booster = text_of(member(learner, "gradient_booster"), "name");
    model->fits_bias = true;
    if (!root && json->size > 1 && json->bytes[1] == 'L')
        cd_fail(err, "%s: this is XGBoost's binary UBJSON; save the model under a name that ends in .json",
                name);
    else if (!root)
        cd_fail(err, "%s: the JSON is truncated or not valid", name);
    else if (!*booster)
        cd_fail(err, "%s: this JSON is not an XGBoost model, as save_model writes one", name);
    else if (strcmp(booster, "gblinear") != 0)
        cd_fail(err, "%s: this XGBoost model is \"%s\", but only gblinear is linear", name,
                cd_quote_string(booster).text);
    else if (read_objective(learner, name, model, err) == CD_OK &&
             read_weights(learner, name, model, err) == CD_OK)
        add_base_score(learner, name, model, err);
    cJSON_Delete(root);
    return err->status;
}

/* XGBoost takes a number with no point or exponent for an integer, and refuses it. */
static void print_floats(const double *row, int count, const char *after, FILE *out)
{
    for (int i = 0; i < count; i++) {
        const cd_number_text number = cd_float_text(row ? (float)row[i] : 0);
        (void)fprintf(out, "%s%s%s", number.text, strpbrk(number.text, ".e") ? "" : ".0",
                      i + 1 < count ? "," : after);
    }
}

static bool all_fit_floats(const double *numbers, size_t count)
{
    while (count > 0 && cd_fits_float(numbers[count - 1]))
        count--;
    return count == 0;
}

cd_status cd_export_xgboost(const cd_model *model, FILE *out, cd_error *err)
{
    uint64_t length;
    if (cd_dense_length(model, "XGBoost", &length, err) != CD_OK)
        return err->status;
    const size_t outputs = (size_t)model->outputs;
    if (!all_fit_floats(model->weights, model->count * outputs) || !all_fit_floats(model->bias, outputs))
        return cd_fail(err, "XGBoost stores floats, and a weight of this model is beyond their range");
    const cd_loss_kind loss = model->loss.kind;
    const objective *o = objectives;
    while (o->loss != loss)
        if (++o == objectives + CD_LENGTH(objectives))
            return cd_fail(err, "XGBoost has no objective like %s", cd_losses[loss].name);
    const char *no_margin = loss == CD_LOGISTIC ? "5E-1" : cd_losses[loss].log_link ? "1E0" : "0E0";
    const double setting = cd_losses[loss].parameter ? model->loss.parameter : model->outputs;

    (void)fputs("{\"learner\":{\"attributes\":{},\"feature_names\":[],\"feature_types\":[],"
                "\"gradient_booster\":{\"model\":{\"boosted_rounds\":1,\"weights\":[",
                out);
    size_t position = 0;
    for (uint64_t key = 0; key < length && !ferror(out); key++)
        print_floats(cd_dense_row(model, key, &position), model->outputs, ",", out);
    print_floats(model->bias, model->outputs, "]},\"name\":\"gblinear\"},", out);
    (void)fprintf(out,
                  "\"learner_model_param\":{\"base_score\":\"%s\",\"boost_from_average\":\"0\","
                  "\"num_class\":\"%d\",\"num_feature\":\"%" PRIu64 "\",\"num_target\":\"1\"},"
                  "\"objective\":{\"name\":\"%s\",\"%s\":{\"%s\":\"%s\"}}},\"version\":[1,7,4]}\n",
                  no_margin, loss == CD_SOFTMAX ? model->outputs : 0, length, o->name, o->group, o->setting,
                  cd_double_text(setting).text);
    return CD_OK;
}
