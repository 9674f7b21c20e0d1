#include "cli/command.h"

const cli_command cli_commands[CLI_COMMAND_COUNT] = {
    [CLI_TRAIN] =
        {
            .name = "train",
            .run = cli_train,
            .arguments = "[DATA...]",
            .most_arguments = SIZE_MAX,
            .summary = "Fit a model: minimise mean loss + alpha |w|_1 + lambda/2 |w|_2^2.",
            .example = "train data/train.svm --cv 5 -m clicks.model",
        },
    [CLI_PREDICT] =
        {
            .name = "predict",
            .run = cli_predict,
            .arguments = "[DATA...]",
            .most_arguments = SIZE_MAX,
            .summary = "Print one prediction a row, in order.",
            .example = "predict -m clicks.model < data/test.svm",
        },
    [CLI_EVAL] =
        {
            .name = "eval",
            .run = cli_eval,
            .arguments = "[DATA...]",
            .most_arguments = SIZE_MAX,
            .summary = "Measure a model on labelled rows.",
            .example = "eval -m clicks.model data/test.svm",
        },
    [CLI_DUMP] =
        {
            .name = "dump",
            .run = cli_dump,
            .arguments = "[-m MODEL]",
            .summary = "Print a model's bias and nonzero weights, or export it.",
            .example = "dump -m clicks.model --top 10 --names data/names.tsv",
        },
    [CLI_INFO] =
        {
            .name = "info",
            .run = cli_info,
            .arguments = "[FILE]",
            .most_arguments = SIZE_MAX,
            .summary = "Describe a model, a dataset or, with no file, the devices and build.",
            .example = "info clicks.model",
        },
    [CLI_CONVERT] =
        {
            .name = "convert",
            .run = cli_convert,
            .arguments = "DATA... -o FILE",
            .most_arguments = SIZE_MAX,
            .summary = "Write a dataset as binary columns (.csc) or as text (.svm).",
            .example = "convert data/train.svm -o train.csc",
        },
    [CLI_UPDATE] =
        {
            .name = "update",
            .run = cli_update,
            .arguments = "[DATA...]",
            .most_arguments = SIZE_MAX,
            .summary = "Learn from new rows in one streaming pass.",
            .example = "update -m clicks.model data/test.svm",
        },
    [CLI_PULL] =
        {
            .name = "pull",
            .run = cli_pull,
            .arguments = "[FILE]",
            .most_arguments = SIZE_MAX,
            .summary = "For each line of keys, print their rows of a model or a table.",
            .example = "pull -m clicks.model <<< '1 2 3'",
        },
};
