#include "cli/overwrites.h"

#include "core/shared.h"
#include "io/stream.h"

bool cli_same_file(const char *output, const char *other)
{
    struct stat one, two;
    if (!output || !other || cd_is_standard_stream(output))
        return false;
    if (stat(output, &one) != 0 || cd_stat_input(other, &two) != 0)
        return strcmp(output, other) == 0;
    return S_ISREG(one.st_mode) && cd_same_file(&one, &two);
}

static bool is_among(const char *output, const cli_paths *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (cli_same_file(output, paths->paths[i]))
            return true;
    return false;
}

static bool is_data(const char *output, const cli_options *options)
{
    return is_among(output, &options->data) || is_among(output, &options->valid) ||
           (options->data.count == 0 && cli_same_file(output, "-"));
}

cd_status cli_check_overwrites(const cli_options *options, cd_error *err)
{
    const bool learns = options->command == CLI_TRAIN || options->command == CLI_UPDATE;
    const struct {
        const char *path;
        cli_option_id option;
        bool is_written;
    } files[] = {
        {options->output, OPT_OUTPUT, true},
        {options->command == CLI_CONVERT ? NULL : options->model, OPT_MODEL, learns},
        {options->plot, OPT_PLOT, true},
        {options->checkpoint, OPT_CHECKPOINT, true},
        {options->weights, OPT_WEIGHTS, false},
        {options->offsets, OPT_OFFSETS, false},
        {options->valid_weights, OPT_VALID_WEIGHTS, false},
        {options->valid_offsets, OPT_VALID_OFFSETS, false},
        {options->folds, OPT_FOLDS, false},
        {options->labels, OPT_LABELS, false},
        {options->penalty_factors, OPT_PENALTY_FACTORS, false},
        {options->bounds, OPT_BOUNDS, false},
        {options->init, OPT_INIT, false},
    };
    for (size_t i = 0; i < CD_LENGTH(files); i++) {
        const char *path = files[i].is_written ? files[i].path : NULL;
        const char *name = cli_option_name(files[i].option);
        if (options->command != CLI_CONVERT && is_data(path, options))
            return cd_fail_usage(err, "--%s %s would overwrite the data", name, path);
        for (size_t j = i + 1; j < CD_LENGTH(files); j++)
            if (cli_same_file(path, files[j].path) &&
                !(files[i].option == OPT_MODEL && files[j].option == OPT_INIT))
                return cd_fail_usage(err, "--%s and --%s name the same file, %s", name,
                                     cli_option_name(files[j].option), path);
    }
    return CD_OK;
}
