#include "embedding/online/update.h"

#include "base/memory.h"
#include "call/setup.h"
#include "embedding/ftrl_state.h"
#include "model/stream_classes.h"

#include <cJSON.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static cd_status start_model(const cd_options *options, cd_model *model, cd_error *err)
{
    const cd_numbers classes = options->data.classes;
    const cd_loss_kind kind = options->given[OPT_LOSS] ? (cd_loss_kind)options->loss
                              : classes.count > 2      ? CD_SOFTMAX
                                                       : CD_LOGISTIC;
    if (classes.name && !cd_needs_classes(cd_losses[kind].labels))
        return cd_fail_usage(err, "the labels are classes, but the %s loss is for a regression",
                             cd_losses[kind].name);
    if (classes.count > 2 && kind != CD_SOFTMAX)
        return cd_fail_usage(err, "there are %zu classes, but the %s loss takes two", classes.count,
                             cd_losses[kind].name);
    model->loss = cd_options_loss(options, kind);
    model->outputs = 1;
    model->fits_bias = !options->no_bias;
    model->classes = cd_allocate(CD_MAX_CLASSES, sizeof *model->classes, err);
    model->squares = cd_allocate(1, sizeof *model->squares, err);
    model->scales = cd_allocate(0, sizeof *model->scales, err);
    model->shrinkage = CD_FIRST_SHRINKAGE;
    return cd_model_allocate(model, 0, err);
}

static cd_status take_class_weights(const char *list, cd_model *model, cd_error *err)
{
    cd_class_weights given = {0};
    model->class_weights = cd_allocate((size_t)model->class_count, sizeof *model->class_weights, err);
    if (model->class_weights && cd_class_weights_parse(list, NULL, &given, err) == CD_OK)
        for (int k = 0; k < model->class_count; k++)
            model->class_weights[k] = cd_class_weights_find(&given, model->classes[k]);
    free(given.pairs);
    return err->status;
}

/* A model of 0.1.0 names the options that it was trained with, but lacks the numbers behind most of them. */
static cd_status upgrade(const char *path, cd_model *model, cd_error *err)
{
    static const char *const with_numbers[][2] = {
        {"standardize", "standardize"}, {"penalty_factors", "penalty-factors"}, {"bounds", "bounds"}};
    cJSON *trained_with = cJSON_Parse(model->options);
    const char *classes =
        cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(trained_with, "class_weight"));
    const char *lacking = classes && strcmp(classes, "balanced") == 0 ? "class-weight balanced" : NULL;
    for (size_t i = 0; i < CD_LENGTH(with_numbers); i++)
        if (cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(trained_with, with_numbers[i][0])))
            lacking = with_numbers[i][1];
    model->positive = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(trained_with, "positive"));
    model->default_lambda = model->alpha == 0 && fabs(model->lambda * model->total_weight - 1) < 1e-12;
    if (lacking)
        cd_fail(err,
                "%s was trained by gpucd 0.1.0 with --%s, and lacks what it takes to go on with that; train "
                "it again with the same options and --init %s",
                path, lacking, path);
    else if (!classes || take_class_weights(classes, model, err) == CD_OK)
        cd_ftrl_upgrade(model, err);
    cJSON_Delete(trained_with);
    return err->status;
}

static cd_status read_model(const cd_call *call, cd_model *model, cd_error *err)
{
    const cd_options *options = call->options;
    if ((call->model ? cd_model_copy(call->model, model, err)
                     : cd_call_read_model(call, options->model, model, err)) != CD_OK)
        return err->status;
    if (!model->squares)
        return cd_fail(err, "%s holds no update state; `gpucd train --init` makes a model from it that does",
                       options->model);
    if (options->given[OPT_LOSS] && (cd_loss_kind)options->loss != model->loss.kind)
        return cd_fail_usage(err, "the loss of %s is %s, which an update cannot change", options->model,
                             cd_losses[model->loss.kind].name);
    if (options->no_bias && model->fits_bias)
        return cd_fail_usage(err, "%s has a bias, which an update cannot take away", options->model);
    return model->scales ? CD_OK : upgrade(options->model, model, err);
}

static cd_status claim_file(const cd_call *call, cd_lock **lock, bool *is_new, cd_error *err)
{
    const cd_options *options = call->options;
    const char *path = options->model;
    if (!options->create && is_missing(path))
        return cd_fail(err, "%s: there is no such model; --create starts one", path);
    if (cd_output_is_stdout(path))
        return cd_fail_usage(err, "update reads and replaces its model, which cannot be standard output");
    if (cd_output_check(path, err) != CD_OK || cd_call_lock(call->events, path, lock, err) != CD_OK)
        return err->status;
    /* Asked again under the lock, since whoever held it may have made the model. */
    *is_new = options->create && is_missing(path);
    return CD_OK;
}

cd_status cd_update_open(const cd_call *call, cd_lock **lock, cd_model *model, bool *is_new, cd_error *err)
{
    const cd_options *options = call->options;
    *is_new = !call->model;
    if ((!call->result && claim_file(call, lock, is_new, err) != CD_OK) ||
        (*is_new ? start_model(options, model, err) : read_model(call, model, err)) != CD_OK ||
        cd_check_parameters(options, model->loss.kind, err) != CD_OK)
        return err->status;
    if (cd_parameter_is_given(options, model->loss.kind))
        model->loss = cd_options_loss(options, model->loss.kind);
    if (options->given[OPT_ALPHA])
        model->alpha = options->alpha;
    if (options->given[OPT_LAMBDA]) {
        model->lambda = options->lambda;
        model->default_lambda = false;
    }
    if (options->given[OPT_ETA] || model->eta == 0)
        model->eta = options->given[OPT_ETA] ? options->eta : CD_USUAL_ETA;
    model->needs_offsets |= options->data.offsets.name != NULL;
    return CD_OK;
}
