#include "call/setup.h"

#include "call/tables.h"
#include "io/model/model_file.h"
#include "io/text/format.h"

#include <stdio.h>
#include <unistd.h>

/* --classic needs all columns on each shard, and --cluster all rows on each rank. */
static cd_split split_of(const cd_call *call)
{
    const cd_options *options = call->options;
    if (options->split != CD_SPLIT_AUTO)
        return (cd_split)options->split;
    return options->classic                             ? CD_SPLIT_ROWS
           : options->given[OPT_CLUSTER] && call->ranks ? CD_SPLIT_COLUMNS
                                                        : CD_SPLIT_AUTO;
}

cd_devices *cd_call_devices(const cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    cd_device_options devices = {
        .device = (cd_device_choice)options->device,
        .memory_limit = options->gpu_memory,
        .split = split_of(call),
        .exchanges = options->command == CD_TRAIN || options->command == CD_UPDATE,
        .ranks = call->ranks,
    };
    if (options->given[OPT_GPUS]) {
        devices.shard_count = options->gpus.count;
        memcpy(devices.gpus, options->gpus.ids, sizeof devices.gpus);
    } else if (options->given[OPT_N_GPUS] || options->given[OPT_GPU_ID]) {
        devices.shard_count = options->n_gpus;
        for (int shard = 0; shard < CD_MAX_SHARDS; shard++)
            devices.gpus[shard] = options->gpu_id + shard;
    }
    if (devices.shard_count == 0 && options->data.arrays)
        devices.gpus[0] = options->data.arrays->strided.device;
    if (devices.shard_count != 0 && !options->given[OPT_DEVICE])
        devices.device = CD_DEVICE_GPU;
    return cd_devices_new(&devices, err);
}

static void say_device(const cd_call *call, const cd_devices *devices)
{
    char shards[64] = "";
    if (devices->ranks)
        (void)snprintf(shards, sizeof shards, ", %d shards on %d ranks", devices->total,
                       devices->ranks->count);
    else if (devices->total > 1)
        (void)snprintf(shards, sizeof shards, ", %d shards", devices->total);

    const int threads = call->options->threads;
    if (devices->gpu_failure.status != CD_OK) {
        (devices->has_no_driver ? cd_inform : cd_warn)(call->events, "%s; going on with the CPU",
                                                       devices->gpu_failure.message);
    } else if (devices->backend->is_host) {
        cd_inform(call->events, "device: cpu, %d thread%s%s%s", threads, threads == 1 ? "" : "s", shards,
                  call->options->device == CD_DEVICE_AUTO ? " (the input is small)" : "");
    } else {
        cd_word_list ids = {0};
        for (int shard = 0; shard < devices->count; shard++) {
            char id[16];
            (void)snprintf(id, sizeof id, "%d", devices->queues[shard]->device);
            cd_words_add(&ids, ",", id);
        }
        cd_inform(call->events, "device: gpu %s%s", ids.text, shards);
    }
    if (devices->lacks_nccl.status != CD_OK && cd_is_first_rank(call))
        cd_warn(call->events, "without NCCL, sums between GPUs go through the host, which is slow: %s",
                devices->lacks_nccl.message);
}

cd_status cd_call_await(const cd_call *call, cd_devices *devices, cd_error *err)
{
    const cd_status status = cd_devices_await(devices, err);
    if (status == CD_OK && !atomic_exchange(&call->events->named_device, true)) {
        say_device(call, devices);
        call->events->used_gpu = !devices->backend->is_host;
        cd_phase_add(call->events, "device_start", devices->start_seconds);
    }
    return status;
}

static cd_first_field first_field(const cd_options *options)
{
    if (options->command == CD_PULL)
        return CD_FIRST_FIELD_KEY;
    if (options->no_labels)
        return CD_FIRST_FIELD_ENTRY;
    if (options->multi_label)
        return CD_FIRST_FIELD_LABEL_LIST;
    if ((options->command == CD_PREDICT || options->command == CD_UPDATE) && !options->weighted_labels)
        return CD_FIRST_FIELD_PLAIN_LABEL;
    return CD_FIRST_FIELD_LABEL;
}

/* A bad row keeps its place where lines are answered, labels are checked, or numbers come from another file.
 */
static cd_bad_row_rule bad_row_rule(const cd_options *options)
{
    if (options->bad_rows == CD_REFUSE_BAD_ROWS)
        return CD_BAD_ROWS_FAIL;
    const cd_data *data = &options->data, *valid = &options->valid;
    const bool has_row_files = data->weights.name || data->offsets.name || data->folds.name ||
                               valid->weights.name || valid->offsets.name;
    const bool streams =
        options->command != CD_TRAIN && options->command != CD_CONVERT && options->command != CD_INFO;
    return streams || has_row_files ? CD_BAD_ROWS_FLAG : CD_BAD_ROWS_DROP;
}

static void warn_of_directory(void *events, const char *path)
{
    cd_warn(events, "%s is a directory, and is not read: within another, only those named NAME=VALUE are",
            path);
}

static cd_status show_progress(void *events, uint64_t rows, double fraction, cd_error *err)
{
    cd_show_progress(events, fraction, "read %ju rows", (uintmax_t)rows);
    return cd_check_cancelled(events, err);
}

cd_input_options cd_call_input_options(const cd_call *call)
{
    const cd_options *options = call->options;
    const cd_command command = options->command;
    return (cd_input_options){
        .first_field = first_field(options),
        .bad_rows = bad_row_rule(options),
        .needs_labels = command != CD_PREDICT && command != CD_PULL && command != CD_INFO,
        .keep_comments = options->comments,
        .keep_slots = options->by_slot,

        .has_padding_key = options->given[OPT_PADDING_KEY],
        .padding_key = options->padding_key,
        .unpad = command != CD_PREDICT && command != CD_EVAL && command != CD_PULL,
        .threads = options->threads,
        .rank = call->ranks ? call->ranks->rank : 0,
        .ranks = call->ranks ? call->ranks->count : 1,
        .copies_files = !call->maps_files,
        .observer = {call->events, warn_of_directory, show_progress},
    };
}

void cd_read_for_model(const cd_model *model, cd_input_options *options)
{
    static const cd_name_list numbers = {0};
    options->purpose = CD_FOR_MODEL_OF_KEYS;
    options->matrix_columns = model->matrix_columns;
    options->last_key = model->count > 0 ? model->keys[model->count - 1] : 0;
    if (model->scheme == CD_MULTI_LABEL && options->first_field != CD_FIRST_FIELD_ENTRY)
        options->first_field = CD_FIRST_FIELD_LABEL_LIST;
    if (options->needs_labels)
        options->known_names = model->class_count > 0 ? &model->names : &numbers;
}

cd_status cd_call_open(const cd_call *call, const cd_data *data, cd_devices *devices,
                       cd_input_options options, cd_input **input, cd_error *err)
{
    options.arrays = data->arrays;
    options.frame = data->frame;
    options.labels = data->labels;
    const cd_status status = cd_input_open(data->paths, data->count, &options, input, err);
    if (status != CD_OK)
        return status;
    if (devices)
        cd_devices_expect(devices, cd_input_size(*input));
    if (data->count == 0 && !cd_is_in_memory(data) && isatty(STDIN_FILENO))
        cd_inform(call->events, "no file was named, so reading the terminal; end with Ctrl-D");
    return CD_OK;
}

cd_status cd_call_read_model(const cd_call *call, const char *path, cd_model *model, cd_error *err)
{
    if ((call->maps_files ? cd_model_read(path, model, err)
                          : cd_model_read_unmapped(path, model, NULL, err)) == CD_OK &&
        cd_adopt_target(call->options, model, err) != CD_OK)
        cd_model_free(model);
    return err->status;
}

cd_loss cd_options_loss(const cd_options *options, cd_loss_kind kind)
{
    return (cd_loss){kind, options->loss_parameters[kind]};
}

bool cd_parameter_is_given(const cd_options *options, cd_loss_kind kind)
{
    for (cd_option_id id = 0; cd_losses[kind].parameter && id < OPT_COUNT; id++)
        if (options->given[id] && strcmp(options->given[id], cd_losses[kind].parameter) == 0)
            return true;
    return false;
}

cd_status cd_check_parameters(const cd_options *options, cd_loss_kind kind, cd_error *err)
{
    for (cd_loss_kind other = 0; other < CD_LOSS_COUNT; other++)
        if (other != kind && cd_parameter_is_given(options, other))
            return cd_fail_usage(err, "--%s needs --loss %s", cd_losses[other].parameter,
                                 cd_losses[other].name);
    return CD_OK;
}

cd_status cd_call_lock(cd_events *events, const char *path, cd_lock **lock, cd_error *err)
{
    if (cd_lock_model(path, false, lock, err) != CD_OK || *lock)
        return err->status;
    cd_inform(events, "waiting for another process to release %s.lock", path);
    return cd_lock_model(path, true, lock, err);
}

cd_status cd_ranks_agree(const cd_call *call, uint64_t hash, const char *what, cd_error *err)
{
    const int rank = call->ranks ? cd_ranks_dissenter(call->ranks, hash) : 0;
    return rank == 0 ? CD_OK : cd_fail(err, "ranks 0 and %d see different %s", rank, what);
}
