#include "cli/update_model.h"

#include "cli/messages.h"
#include "cli/setup.h"
#include "core/host.h"
#include "io/model_file.h"

#include <cJSON.h>
#include <errno.h>
#include <unistd.h>

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static cd_status start_model(const cli_options *options, cd_model *model, cd_error *err)
{
    const cd_loss_kind kind = options->given[OPT_LOSS] ? (cd_loss_kind)options->loss : CD_LOGISTIC;
    model->loss = cli_loss(options, kind);
    model->outputs = 1;
    model->fits_bias = !options->no_bias;
    model->classes = cd_allocate(CD_MAX_CLASSES, sizeof *model->classes, err);
    model->squares = cd_allocate(1, sizeof *model->squares, err);
    return cd_model_allocate(model, 0, err);
}

/* These shaped what `train` wrote, but the model does not hold what it would take to go on with them. */
static void warn_of_lost_options(const cd_model *model)
{
    static const struct {
        const char *name;
        cli_option_id id;
    } lost[] = {{"standardize", OPT_STANDARDIZE},
                {"penalty_factors", OPT_PENALTY_FACTORS},
                {"bounds", OPT_BOUNDS},
                {"positive", OPT_POSITIVE},
                {"class_weight", OPT_CLASS_WEIGHT}};
    cJSON *trained_with = model->options ? cJSON_Parse(model->options) : NULL;
    for (size_t i = 0; i < CD_LENGTH(lost); i++) {
        const cJSON *item = cJSON_GetObjectItemCaseSensitive(trained_with, lost[i].name);
        if (item && !cJSON_IsFalse(item) && !cJSON_IsNull(item))
            cli_warn("the model was trained with --%s, which update does not apply",
                     cli_option_name(lost[i].id));
    }
    cJSON_Delete(trained_with);
}

static cd_status read_model(const cli_options *options, cd_model *model, cd_error *err)
{
    if (cd_model_read(options->model, model, err) != CD_OK)
        return err->status;
    if (!model->squares)
        return cd_fail(err, "%s holds no update state; `gpucd train --init` makes a model from it that does",
                       options->model);
    if (options->given[OPT_LOSS] && (cd_loss_kind)options->loss != model->loss.kind)
        return cd_fail_usage(err, "the loss of %s is %s, which an update cannot change", options->model,
                             cd_losses[model->loss.kind].name);
    if (options->no_bias && model->fits_bias)
        return cd_fail_usage(err, "%s has a bias, which an update cannot take away", options->model);
    warn_of_lost_options(model);
    return CD_OK;
}

static cd_status apply_parameter(const cli_options *options, cli_option_id id, double value,
                                 cd_loss_kind kind, cd_model *model, cd_error *err)
{
    if (!options->given[id])
        return CD_OK;
    if (model->loss.kind != kind)
        return cd_fail_usage(err, "--%s goes with --loss %s", cli_option_name(id), cd_losses[kind].name);
    model->loss.parameter = value;
    return CD_OK;
}

cd_status cli_update_open(const cli_options *options, cd_lock **lock, cd_model *model, bool *is_new,
                          cd_error *err)
{
    const char *path = options->model;
    if (!options->create && is_missing(path))
        return cd_fail(err, "%s: there is no such model; --create starts one", path);
    if (cd_output_is_stdout(path))
        return cd_fail_usage(err, "update reads and replaces its model, which cannot be standard output");
    if (cd_output_check(path, err) != CD_OK || cli_lock_model(path, lock, err) != CD_OK)
        return err->status;
    /* Asked again under the lock, since whoever held it may have made the model. */
    *is_new = options->create && is_missing(path);
    if ((*is_new ? start_model(options, model, err) : read_model(options, model, err)) != CD_OK ||
        apply_parameter(options, OPT_POWER, options->power, CD_TWEEDIE, model, err) != CD_OK ||
        apply_parameter(options, OPT_DELTA, options->delta, CD_HUBER, model, err) != CD_OK)
        return err->status;
    if (options->given[OPT_ALPHA])
        model->alpha = options->alpha;
    if (options->given[OPT_LAMBDA])
        model->lambda = options->lambda;
    model->needs_offsets |= options->offsets != NULL;
    return CD_OK;
}
