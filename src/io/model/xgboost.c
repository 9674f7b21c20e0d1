/* XGBoost's gblinear models as JSON or UBJSON. `weights` is [feature][output] and then the biases, all
 * floats, and the margin also has a base score, which is stored on the scale of the response. */

#include "base/limits.h"
#include "base/memory.h"
#include "io/file/json_stream.h"
#include "io/model/model_formats.h"
#include "io/text/format.h"
#include "io/text/scan.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    cd_loss_kind loss;
    const char *group, *setting; /* the objective's one setting, which XGBoost needs to find */
} objective;

/* A loss is written as the first that has it. Squared hinge predicts its margin, as squared error does; an
 * objective that we lack is read as a loss that predicts the same. */
static const objective objectives[] = {
    {"reg:squarederror", CD_SQUARED, "reg_loss_param", "scale_pos_weight"},
    {"reg:squarederror", CD_SQUARED_HINGE, "reg_loss_param", "scale_pos_weight"},
    {"binary:logistic", CD_LOGISTIC, "reg_loss_param", "scale_pos_weight"},
    {"multi:softprob", CD_SOFTMAX, "softmax_multiclass_param", "num_class"},
    {"count:poisson", CD_POISSON, "poisson_regression_param", "max_delta_step"},
    {"reg:gamma", CD_GAMMA, "reg_loss_param", "scale_pos_weight"},
    {"reg:tweedie", CD_TWEEDIE, "tweedie_regression_param", "tweedie_variance_power"},
    {"reg:pseudohubererror", CD_HUBER, "pseudo_huber_param", "huber_slope"},
    {"reg:squarederror", CD_HINGE, "reg_loss_param", "scale_pos_weight"},
    {"reg:squarederror", CD_QUANTILE, "reg_loss_param", "scale_pos_weight"},
    {"binary:logistic", CD_BINOMIAL, "reg_loss_param", "scale_pos_weight"},
    {"count:poisson", CD_NEGATIVE_BINOMIAL, "poisson_regression_param", "max_delta_step"},
    {.name = "reg:linear", .loss = CD_SQUARED},
    {.name = "reg:absoluteerror", .loss = CD_SQUARED},
    {.name = "reg:quantileerror", .loss = CD_SQUARED},
    {.name = "reg:expectileerror", .loss = CD_SQUARED},
    {.name = "reg:squaredlogerror", .loss = CD_SQUARED},
    {.name = "rank:pairwise", .loss = CD_SQUARED},
    {.name = "rank:ndcg", .loss = CD_SQUARED},
    {.name = "rank:map", .loss = CD_SQUARED},
    {.name = "binary:logitraw", .loss = CD_SQUARED_HINGE},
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
    if (o->loss == CD_TWEEDIE && model->loss.parameter == 1)
        model->loss = (cd_loss){.kind = CD_POISSON};

    const cJSON *settings = member(learner, "learner_model_param");
    const double classes = setting_of(settings, "num_class");
    if (setting_of(settings, "num_target") > 1 || (classes > 1 && o->loss != CD_SOFTMAX))
        return cd_fail(err, "%s: an XGBoost model with several targets cannot be read", name);
    if (o->loss == CD_SOFTMAX && !(classes >= 2 && classes <= CD_MAX_CLASSES))
        return cd_fail(err, "%s: num_class must be from 2 to %d", name, CD_MAX_CLASSES);
    model->class_count = o->loss == CD_SOFTMAX                         ? (int)classes
                         : cd_losses[o->loss].labels == CD_TWO_CLASSES ? 2
                                                                       : 0;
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

/* The lists that grow with the features. They come before the settings that say how long they should be. */
typedef struct {
    const char *name;
    float *weights;
    size_t weight_count, weight_capacity, name_count, name_bytes, type_count;
    cd_names **names;
} lists;

static cd_status count_element(const lists *read, bool is_valid, size_t *count, size_t more, cd_error *err)
{
    *count += more;
    if (!is_valid)
        return cd_fail(err, "%s: its weights must be numbers, and its features' names and types strings",
                       read->name);
    if (*count > CD_MAX_DENSE_WEIGHTS + CD_MAX_CLASSES)
        return cd_fail(err, "%s: its features are beyond the limit of %d weights, or bytes of names",
                       read->name, CD_MAX_DENSE_WEIGHTS);
    return CD_OK;
}

static cd_status take_weight(void *context, const cJSON *weight, cd_error *err)
{
    lists *read = context;
    if (count_element(read, cJSON_IsNumber(weight), &read->weight_count, 1, err) == CD_OK &&
        cd_reserve(&read->weights, &read->weight_capacity, read->weight_count, sizeof(float), err) == CD_OK)
        read->weights[read->weight_count - 1] = (float)as_float(weight->valuedouble);
    return err->status;
}

static cd_status take_name(void *context, const cJSON *name, cd_error *err)
{
    lists *read = context;
    const char *text = cJSON_GetStringValue(name);
    if (count_element(read, text, &read->name_bytes, text ? strlen(text) + 1 : 0, err) == CD_OK &&
        read->names)
        cd_names_append(read->names, read->name_count++, text, err);
    return err->status;
}

static cd_status skip_type(void *context, const cJSON *type, cd_error *err)
{
    lists *read = context;
    return count_element(read, cJSON_IsString(type), &read->type_count, 1, err);
}

static cd_status place_weights(const cJSON *learner, const lists *read, cd_model *model, cd_error *err)
{
    const double features = setting_of(member(learner, "learner_model_param"), "num_feature");
    const size_t count = read->weight_count, outputs = (size_t)model->outputs;
    if (count == 0 || count % outputs != 0 || (double)count != (features + 1) * (double)outputs)
        return cd_fail(err, "%s: its %zu weights do not match its num_feature and num_class", read->name,
                       count);
    if (cd_model_allocate(model, count / outputs - 1, err) != CD_OK)
        return err->status;
    for (size_t key = 0; key <= model->count; key++) {
        double *row = key < model->count ? model->weights + key * outputs : model->bias;
        for (size_t output = 0; output < outputs; output++)
            row[output] = read->weights[key * outputs + output];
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

cd_status cd_read_xgboost(cd_stream *stream, const char *name, cd_model *model, cd_names **names,
                          cd_error *err)
{
    static const cd_long_list long_lists[] = {
        {"weights", take_weight}, {"feature_names", take_name}, {"feature_types", skip_type}};
    lists read = {.name = name, .names = names};
    const cd_json_plan plan = {long_lists, CD_LENGTH(long_lists), &read,
                               "this JSON holds far more than a linear model's weights and settings; of "
                               "XGBoost's models, only gblinear is read"};
    cJSON *root = cd_json_read(stream, name, &plan, err);
    const cJSON *learner = member(root, "learner");
    const char *booster = text_of(member(learner, "gradient_booster"), "name");
    model->fits_bias = true;
    if (!*booster)
        cd_fail(err, "%s: this JSON is not an XGBoost model, as save_model writes one", name);
    else if (strcmp(booster, "gblinear") != 0)
        cd_fail(err, "%s: this XGBoost model is \"%s\", but only gblinear is linear", name,
                cd_quote_string(booster).text);
    else if (read_objective(learner, name, model, err) == CD_OK &&
             place_weights(learner, &read, model, err) == CD_OK)
        add_base_score(learner, name, model, err);
    cJSON_Delete(root);
    free(read.weights);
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
    if (model->scheme != CD_ONE_LABEL)
        return cd_fail(err, "a model of independent outputs cannot be written for XGBoost");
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
    const char *no_margin = loss == CD_LOGISTIC || loss == CD_BINOMIAL ? "5E-1"
                            : cd_losses[loss].log_link                 ? "1E0"
                                                                       : "0E0";
    const double setting = loss == CD_TWEEDIE || loss == CD_HUBER ? model->loss.parameter : model->outputs;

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
