/* Keeps a command from writing over a file that it needs. */
#include "api/handles.h"

#include "api/option_table.h"
#include "io/file/data_files.h"
#include "io/file/target.h"

#include <unistd.h>

/* What a command writes: each output, with its temporary file, and the standard streams. */
typedef struct {
    cd_option_id option; /* OPT_COUNT for a standard stream */
    const char *path;
    cd_identity file, temporary;
    bool in_place;
} output;

typedef struct {
    const cd_options *options;
    output outputs[OPT_COUNT + 1];
    size_t count;
} writes;

/* The file that an option names, or NULL. */
static const char *path_of(const cd_options *options, cd_option_id id)
{
    const cd_option *option = &cd_option_table[id];
    const bool names_file = option->kind == CD_VALUE_TEXT && option->value &&
                            (option->offset == offsetof(cd_options, table.group) ||
                             strcmp(option->value, "FILE") == 0 || strcmp(option->value, "MODEL") == 0);
    if (!names_file || (id == OPT_MODEL && options->command == CD_CONVERT && !options->given[id]))
        return NULL;
    return *(const char *const *)((const char *)options + option->offset);
}

static bool is_written(const cd_options *options, cd_option_id id)
{
    if (id == OPT_MODEL)
        return options->command == CD_TRAIN || options->command == CD_UPDATE;
    return id == OPT_OUTPUT || id == OPT_WRITE_NAMES || id == OPT_PLOT || id == OPT_PATH_WEIGHTS ||
           id == OPT_CHECKPOINT;
}

static void list_outputs(writes *all, bool prints)
{
    for (cd_option_id id = 0; id < OPT_COUNT; id++) {
        const char *path = is_written(all->options, id) ? path_of(all->options, id) : NULL;
        cd_target target;
        if (!path || cd_target_find(path, &target, &(cd_error){0}) != CD_OK)
            continue;
        char temporary[CD_BESIDE_BYTES];
        if (!target.in_place)
            cd_target_temporary(&target, temporary);
        all->outputs[all->count++] =
            (output){id, path, cd_identify_output(path),
                     target.in_place ? (cd_identity){0} : cd_identify_output(temporary), target.in_place};
    }
    /* What the shell has just emptied is past saving, and reads as no rows. */
    const cd_identity printed = cd_identify_descriptor(STDOUT_FILENO);
    if (prints && printed.status.st_size > 0)
        all->outputs[all->count++] = (output){.option = OPT_COUNT, .file = printed, .in_place = true};
}

static bool touches(const output *out, cd_identity other)
{
    return cd_are_same(out->file, other) || cd_are_same(out->temporary, other);
}

static cd_status check_data_file(void *context, const char *path, const struct stat *status, cd_error *err)
{
    const writes *all = context;
    const cd_identity data = cd_identify_existing(status);
    for (const output *out = all->outputs; out < all->outputs + all->count; out++) {
        const bool converts_it = out->option == OPT_OUTPUT && all->options->command == CD_CONVERT &&
                                 !all->options->given[OPT_TARGET] && !all->options->given[OPT_MODEL] &&
                                 !out->in_place && cd_are_same(out->file, data);
        if (!touches(out, data) || converts_it)
            continue;
        if (out->option == OPT_COUNT)
            return cd_fail_usage(err, "standard output would overwrite the data in %s", cd_path_name(path));
        if (out->option == OPT_MODEL && !all->options->given[OPT_MODEL])
            return cd_fail_usage(
                err, "the model would overwrite %s, which is given as data; a model is named with -m",
                cd_path_name(path));
        return cd_fail_usage(err, "--%s %s would overwrite the data in %s", cd_option_table[out->option].name,
                             out->path, cd_path_name(path));
    }
    return CD_OK;
}

/* Any other trouble with the data is left for its reader to report. */
static cd_status check_data(writes *all, const char *path, cd_error *err)
{
    cd_error found = {0};
    const cd_status status =
        cd_visit_data_files(path, &(cd_file_visitor){all, check_data_file, NULL}, &found);
    return status == CD_BAD_USAGE ? cd_error_pass(err, &found) : CD_OK;
}

static cd_status check_options(const writes *all, const output *out, cd_error *err)
{
    for (cd_option_id id = 0; id < OPT_COUNT; id++) {
        const char *path = path_of(all->options, id);
        const bool written = is_written(all->options, id);
        const bool is_new_version = out->option == OPT_MODEL && id == OPT_INIT && !out->in_place;
        if (!path || id == out->option || is_new_version || (out->option == OPT_COUNT && written) ||
            !touches(out, written ? cd_identify_output(path) : cd_identify_input(path)))
            continue;
        if (out->option == OPT_COUNT)
            return cd_fail_usage(err, "standard output and --%s are the same file, %s",
                                 cd_option_table[id].name, path);
        return cd_fail_usage(err, "--%s and --%s name the same file, %s", cd_option_table[out->option].name,
                             cd_option_table[id].name, path);
    }
    return CD_OK;
}

/* Renaming a new file over one that is held open loses what is written to it, or the lock on it. */
static cd_status check_open_files(const writes *all, const output *out, cd_error *err)
{
    const char *name = cd_option_table[out->option].name;
    if (touches(out, cd_identify_descriptor(STDOUT_FILENO)) ||
        touches(out, cd_identify_descriptor(STDERR_FILENO)))
        return cd_fail_usage(err, "--%s %s is the same file as standard output or standard error", name,
                             out->path);
    cd_target model;
    if (!is_written(all->options, OPT_MODEL) || !all->options->model ||
        cd_target_find(all->options->model, &model, &(cd_error){0}) != CD_OK)
        return CD_OK;
    const char *const locked[] = {all->options->model, model.path};
    for (size_t i = 0; i < CD_LENGTH(locked) && !model.in_place; i++) {
        char lock[CD_BESIDE_BYTES];
        (void)snprintf(lock, sizeof lock, "%s.lock", locked[i]);
        if (touches(out, cd_identify_output(lock)))
            return cd_fail_usage(err, "--%s %s is the same file as the model's lock", name, out->path);
    }
    return CD_OK;
}

cd_status cd_check_overwrites(const cd_options *options, bool prints, cd_error *err)
{
    writes all = {.options = options};
    list_outputs(&all, prints);
    if (all.count == 0)
        return CD_OK;
    if (options->data.count == 0 && !cd_is_in_memory(&options->data) && options->command != CD_DUMP &&
        options->command != CD_INFO)
        check_data(&all, "-", err);
    for (size_t i = 0; i < options->data.count; i++)
        check_data(&all, options->data.paths[i], err);
    for (size_t i = 0; i < options->valid.count; i++)
        check_data(&all, options->valid.paths[i], err);
    for (const output *out = all.outputs; out < all.outputs + all.count; out++)
        if (check_options(&all, out, err) == CD_OK && !out->in_place)
            check_open_files(&all, out, err);
    return err->status;
}
