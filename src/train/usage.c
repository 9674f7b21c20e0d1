#include "train/train.h"

#include "call/setup.h"

static const cd_option_id exclusions[][2] = {
    {OPT_MULTI_LABEL, OPT_CLASS_WEIGHT},
    {OPT_PATH, OPT_ALPHA},
    {OPT_PATH, OPT_LAMBDA},
    {OPT_L1_RATIO, OPT_ALPHA},
    {OPT_L1_RATIO, OPT_LAMBDA},
    {OPT_PATH_MIN, OPT_ALPHA},
    {OPT_PATH_MIN, OPT_LAMBDA},
    {OPT_VALID, OPT_CV},
    {OPT_VALID, OPT_FOLDS},
    {OPT_PASSES, OPT_MAX_PASSES},
    {OPT_PATH, OPT_COST},
    {OPT_L1_RATIO, OPT_COST},
    {OPT_PATH_MIN, OPT_COST},
    {OPT_LAMBDA, OPT_COST},
};

bool cd_train_validates(const cd_options *options)
{
    return options->given[OPT_CV] || options->given[OPT_FOLDS] || options->given[OPT_FOLD_COLUMN] ||
           options->given[OPT_VALID];
}

bool cd_train_is_given_penalty(const cd_options *options)
{
    return options->given[OPT_ALPHA] || options->given[OPT_LAMBDA] || options->given[OPT_COST];
}

bool cd_train_has_path(const cd_options *options)
{
    return options->given[OPT_PATH] || (cd_train_validates(options) && !cd_train_is_given_penalty(options));
}

typedef struct {
    cd_option_id option;
    bool met;
    const char *what;
} need;

static cd_status check_each(const cd_options *options, const need *needs, size_t count, cd_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (options->given[needs[i].option] && !needs[i].met)
            return cd_fail_usage(err, "--%s needs %s", options->given[needs[i].option], needs[i].what);
    return CD_OK;
}

cd_status cd_train_check_loss_usage(const cd_options *options, cd_loss_kind loss, cd_error *err)
{
    const bool divides =
        cd_losses[loss].labels == CD_TWO_CLASSES || (!options->given[OPT_LOSS] && !options->init);
    const need needs[] = {{OPT_OFFSETS, loss != CD_SOFTMAX, "a loss other than softmax"},
                          {OPT_ONE_VS_REST, divides, "--loss logistic, squared_hinge or hinge"},
                          {OPT_MULTI_LABEL, divides, "--loss logistic, squared_hinge or hinge"}};
    return cd_check_parameters(options, loss, err) != CD_OK
               ? err->status
               : check_each(options, needs, CD_LENGTH(needs), err);
}

static cd_status check_needs(const cd_options *options, cd_error *err)
{
    const char *const *given = options->given;
    if ((given[OPT_LOSS] || !options->init) &&
        cd_train_check_loss_usage(options, (cd_loss_kind)options->loss, err) != CD_OK)
        return err->status;
    const need needs[] = {
        {OPT_L1_RATIO, cd_train_has_path(options), "--path, --cv or --valid"},
        {OPT_PATH_MIN, cd_train_has_path(options), "--path, --cv or --valid"},
        {OPT_PATH_WEIGHTS, cd_train_has_path(options), "--path, --cv or --valid"},
        {OPT_ERRORS, options->summary, "--summary"},
        {OPT_CLUSTER, options->summary, "--summary"},
        {OPT_CLUSTER, !given[OPT_ERRORS] || options->errors == CD_ROBUST_ERRORS, "robust errors"},
        {OPT_PICK, cd_train_validates(options), "--cv or --valid"},
        {OPT_VALID_LABELS, given[OPT_VALID], "--valid"},
        {OPT_VALID_WEIGHTS, given[OPT_VALID], "--valid"},
        {OPT_VALID_OFFSETS, given[OPT_VALID] && given[OPT_OFFSETS], "--valid and --offsets"},
        {OPT_VALID, !given[OPT_OFFSETS] || given[OPT_VALID_OFFSETS],
         "--valid-offsets when there are --offsets"},
    };
    return check_each(options, needs, CD_LENGTH(needs), err);
}

static cd_status check_standard_output(const cd_options *options, cd_error *err)
{
    if (options->checkpoint && cd_output_is_stdout(options->checkpoint))
        return cd_fail_usage(err, "--checkpoint needs a regular file");
    const char *const paths[] = {options->model, options->plot, options->path_weights};
    int users = options->json || options->summary;
    for (size_t i = 0; i < CD_LENGTH(paths); i++)
        users += paths[i] && cd_output_is_stdout(paths[i]);
    if (users > 1)
        return cd_fail_usage(
            err,
            "only one of --json or --summary, --model, --plot and --path-weights can use standard output");
    return CD_OK;
}

cd_status cd_train_check_usage(const cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    for (size_t i = 0; i < CD_LENGTH(exclusions); i++)
        if (cd_options_exclude(options, exclusions[i][0], exclusions[i][1], err) != CD_OK)
            return err->status;
    if (check_needs(options, err) != CD_OK || check_standard_output(options, err) != CD_OK)
        return err->status;
    if (options->top_k > 0 && !cd_selectors[options->selector].by_gain)
        cd_warn(call->events, "--top-k has no effect on the %s selector",
                cd_selectors[options->selector].name);
    return CD_OK;
}
