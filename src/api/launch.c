/* What a command does as one of several processes that mpirun, srun or the like have started. */
#include "api/handles.h"
#include "api/option_table.h"

#include <xxhash.h>

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text) + 1, hash) : hash;
}

static uint64_t hash_paths(const cd_data *list)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < list->count; i++)
        hash = hash_text(hash, list->paths[i]);
    return hash;
}

static uint64_t hash_value(const cd_options *options, const cd_option *option)
{
    const void *field = (const char *)options + option->offset;
    if (option->kind == CD_VALUE_TEXT)
        return hash_text(0, *(const char *const *)field);
    if (option->kind == CD_VALUE_STRINGS) {
        const cd_strings *list = field;
        return hash_paths(&(cd_data){.paths = list->items, .count = list->count});
    }
    return option->kind == CD_VALUE_PATHS ? hash_paths(field) : XXH3_64bits(field, option->size);
}

/* These say how a rank uses its own machine, and not what the job computes. */
static bool may_differ(cd_option_id id)
{
    return id == OPT_GPUS || id == OPT_N_GPUS || id == OPT_GPU_ID || id == OPT_GPU_MEMORY ||
           id == OPT_THREADS || id == OPT_SILENT || id == OPT_VERBOSE;
}

static cd_status fail_unless_agreed(const cd_ranks *ranks, uint64_t hash, const char *dashes,
                                    const char *name, cd_error *err)
{
    const int rank = cd_ranks_dissenter(ranks, hash);
    if (rank == 0)
        return CD_OK;
    return cd_fail_usage(
        err, "ranks 0 and %d differ in %s%s, but all ranks train one model; for a model each, give --alone",
        rank, dashes, name);
}

static cd_status compare_options(const cd_options *options, const cd_data *data, const cd_ranks *ranks,
                                 cd_error *err)
{
    /* One rank's mistake becomes everyone's. */
    cd_error first = *err;
    ranks->broadcast(&first, sizeof first, 0);
    const int rank = first.status == CD_OK ? cd_ranks_dissenter(ranks, err->status) : 0;
    ranks->broadcast(err, sizeof *err, rank);

    for (cd_option_id id = 0; id < OPT_COUNT && err->status == CD_OK; id++)
        if (!may_differ(id))
            fail_unless_agreed(
                ranks, cd_hash_pair(options->given[id] != NULL, hash_value(options, &cd_option_table[id])),
                "--", cd_option_table[id].name, err);
    return err->status == CD_OK ? fail_unless_agreed(ranks, hash_paths(data), "", "their data", err)
                                : err->status;
}

/* `train` joins the job or refuses, `update` refuses, and any other command runs by itself. */
static cd_status join(gpucd_context *context, const char *command, const cd_options *options,
                      const cd_data *data, cd_error *err)
{
    const bool trains = strcmp(command, cd_command_names[CD_TRAIN]) == 0;
    const cd_launcher launcher = cd_find_launcher();
    if (launcher.size <= 1 || options->alone ||
        !(trains || strcmp(command, cd_command_names[CD_UPDATE]) == 0))
        return err->status;
    if (!trains)
        return cd_fail_usage(
            err,
            "%s started %ld processes, and update would learn its rows in each; start one, or "
            "give --alone if this one has rows or a model of its own",
            launcher.name, launcher.size);
    if (!launcher.can_join)
        return cd_fail_usage(
            err,
            "%s started %ld processes, and train can share its work only under Open MPI's mpirun; "
            "use that, or start one, or give --alone if each has a model of its own",
            launcher.name, launcher.size);
    cd_error joining = {0};
    if (cd_ranks_join(&context->ranks, &joining) != CD_OK)
        return cd_error_pass(err, &joining);
    return compare_options(options, data, context->ranks, err);
}

gpucd_status gpucd_join_ranks(gpucd_context *context, const char *command, const gpucd_options *options,
                              const gpucd_data *data, gpucd_status status, const char *mistake)
{
    cd_error err = {0};
    cd_enter(context);
    if (status != GPUCD_OK)
        (status == GPUCD_BAD_USAGE ? cd_fail_usage : cd_fail)(&err, "%s", mistake);
    if (command)
        join(context, command, &options->parsed, &data->rows, &err);
    status = cd_leave(context, &err);
    if (status == GPUCD_OK || !context->ranks)
        return status;
    /* All ranks have the same complaint, which the first alone makes. */
    const bool is_first = context->ranks->rank == 0;
    gpucd_leave_ranks(context, GPUCD_OK);
    return is_first ? status : GPUCD_CANCELLED;
}

void gpucd_leave_ranks(gpucd_context *context, gpucd_status status)
{
    if (context->ranks && (status == GPUCD_OK || status == GPUCD_UNCONVERGED))
        context->ranks->finish();
    else if (context->ranks)
        context->ranks->abort((int)status);
    context->ranks = NULL;
}
