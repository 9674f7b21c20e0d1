#include "cli/cli.h"

static gpucd_status train(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    return gpucd_train(context, options, data, NULL, NULL, NULL);
}

static gpucd_status predict(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    return gpucd_predict(context, options, NULL, data, NULL, NULL);
}

static gpucd_status eval(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    return gpucd_evaluate(context, options, NULL, data);
}

static gpucd_status dump(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    (void)data;
    return gpucd_dump(context, options, NULL);
}

static gpucd_status info(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    return gpucd_describe(context, options, NULL, data);
}

static gpucd_status update(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    return gpucd_update(context, options, data, NULL, NULL, NULL);
}

static gpucd_status pull(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    return gpucd_pull(context, options, NULL, data, NULL, NULL);
}

const cli_command cli_commands[] = {
    {
        .name = "train",
        .run = train,
        .arguments = "[DATA...]",
        .takes_files = true,
        .summary = "Fit a model: minimise mean loss + alpha |w|_1 + lambda/2 |w|_2^2.",
        .example = "train data/train.svm --cv 5 -m clicks.model",
    },
    {
        .name = "predict",
        .run = predict,
        .arguments = "[DATA...]",
        .takes_files = true,
        .summary = "Print one prediction a row, in order.",
        .example = "predict -m clicks.model < data/test.svm",
    },
    {
        .name = "eval",
        .run = eval,
        .arguments = "[DATA...]",
        .takes_files = true,
        .summary = "Measure a model on labelled rows.",
        .example = "eval -m clicks.model data/test.svm",
    },
    {
        .name = "dump",
        .run = dump,
        .arguments = "[-m MODEL]",
        .summary = "Print a model's bias and nonzero weights, or export it.",
        .example = "dump -m clicks.model --top 10 --names data/names.tsv",
    },
    {
        .name = "info",
        .run = info,
        .arguments = "[FILE]",
        .takes_files = true,
        .summary = "Describe a model, a dataset or, with no file, the devices and build.",
        .example = "info clicks.model",
    },
    {
        .name = "convert",
        .run = gpucd_convert,
        .arguments = "DATA... -o FILE",
        .takes_files = true,
        .summary = "Write a dataset as binary columns (.csc) or as text (.svm).",
        .example = "convert data/train.svm -o train.csc",
    },
    {
        .name = "update",
        .run = update,
        .arguments = "[DATA...]",
        .takes_files = true,
        .summary = "Learn from new rows in one streaming pass.",
        .example = "update -m clicks.model data/test.svm",
    },
    {
        .name = "pull",
        .run = pull,
        .arguments = "[FILE]",
        .takes_files = true,
        .summary = "Print a model's or embedding table's rows, for each line of keys.",
        .example = "pull -m clicks.model <<< '1 2 3'",
    },
    {0},
};
