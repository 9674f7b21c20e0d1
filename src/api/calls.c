/* From the handles of a call to the cd_call that the engine runs. */
#include "api/handles.h"
#include "api/option_table.h"
#include "base/cores.h"
#include "base/memory.h"
#include "dataset/convert.h"
#include "embedding/evaluation/evaluation.h"
#include "embedding/online/update.h"
#include "embedding/scoring/scoring.h"
#include "train/train.h"

#include <omp.h>
#include <stdlib.h>

/* Any may be NULL. */
typedef struct {
    const gpucd_options *options;
    const gpucd_data *data, *valid;
    const gpucd_model *model;
    gpucd_model **result;
    double **values;
    size_t *shape;
} arguments;

static cd_status (*const commands[CD_COMMAND_COUNT])(cd_call *call, cd_error *err) = {
    [CD_TRAIN] = cd_train,   [CD_PREDICT] = cd_predict, [CD_EVAL] = cd_eval,     [CD_DUMP] = cd_dump,
    [CD_INFO] = cd_describe, [CD_CONVERT] = cd_convert, [CD_UPDATE] = cd_update, [CD_PULL] = cd_pull,
};

/* Whether an argument takes the place of the file that --model names. */
static bool holds_model(cd_command command, const arguments *given)
{
    return command == CD_TRAIN || command == CD_UPDATE ? given->result != NULL : given->model != NULL;
}

static cd_status check_usage(const cd_options *options, const arguments *given, cd_error *err)
{
    const cd_command command = options->command;
    const char *name = cd_command_names[command];
    const bool has_model = holds_model(command, given);
    const char *model = has_model ? "a model in memory" : NULL,
               *values = given->values ? "results in memory" : NULL;
    const char *const rivals[OPT_COUNT] = {[OPT_MODEL] = model,
                                           [OPT_RELOAD] = model,
                                           [OPT_TENSOR] = model,
                                           [OPT_BY_SLOT] = values,
                                           [OPT_COMMENTS] = values,
                                           [OPT_KEEP] = values,
                                           [OPT_OUTPUT] = values,
                                           [OPT_INIT] = given->model ? "a model to start from" : NULL,
                                           [OPT_VALID] = given->valid ? "the argument for those rows" : NULL};
    for (cd_option_id id = 0; id < OPT_COUNT; id++) {
        if (options->given[id] && !cd_option_applies(id, command))
            cd_fail_usage(err, "%s does not take --%s", name, options->given[id]);
        if (options->given[id] && rivals[id])
            cd_fail_usage(err, "--%s does not go with %s", options->given[id], rivals[id]);
    }
    if (!given->data && command != CD_DUMP && command != CD_INFO)
        cd_fail_usage(err, "%s needs data", name);
    if (command == CD_UPDATE && given->model && !given->result)
        cd_fail_usage(err, "an update of a model in memory needs a place for the result");
    if (command == CD_CONVERT && given->data &&
        (given->data->rows.weights.name || given->data->rows.offsets.name))
        cd_fail_usage(err, "convert cannot store weights or offsets that are given apart from the rows");
    cd_options_exclude(options, OPT_GPUS, OPT_N_GPUS, err);
    cd_options_exclude(options, OPT_GPUS, OPT_GPU_ID, err);
    cd_options_exclude(options, OPT_OFFSETS, OPT_NO_OFFSETS, err);
    cd_options_exclude(options, OPT_NO_LABELS, OPT_WEIGHTED_LABELS, err);
    cd_options_exclude(options, OPT_MULTI_LABEL, OPT_ONE_VS_REST, err);
    if (options->n_gpus == 0)
        cd_fail_usage(err, "--n-gpus cannot be 0; to use no GPU, give --device cpu");
    return err->status;
}

static void take_rows(cd_data *to, const gpucd_data *from)
{
    if (!from)
        return;
    to->paths = from->rows.paths;
    to->count = from->rows.count;
    to->arrays = from->rows.arrays;
    to->frame = from->rows.frame;
    to->classes = from->rows.classes;
}

/* An array stands for its option. The same data can serve a call that has no use for it. */
static bool takes_array(cd_options *options, cd_option_id id, const char *name, cd_error *err)
{
    if (!name || !cd_option_applies(id, options->command))
        return false;
    if (options->given[id])
        cd_fail_usage(err, "--%s does not go with data that has %s", options->given[id], name);
    options->given[id] = cd_option_table[id].name;
    return true;
}

static void take_numbers(cd_options *options, cd_option_id id, cd_numbers *to, cd_numbers from, cd_error *err)
{
    if (takes_array(options, id, from.name, err))
        *to = from;
}

static cd_status take_arguments(cd_options *options, const arguments *given, bool is_command, cd_error *err)
{
    const bool has_model = holds_model(options->command, given);
    take_rows(&options->data, given->data);
    take_rows(&options->valid, given->valid);
    if (has_model)
        options->model = NULL;
    if (cd_check_overwrites(options, is_command, err) != CD_OK)
        return err->status;

    /* From here on, these are only names for messages. */
    if (has_model)
        options->model = "the model";
    if (options->command == CD_TRAIN && given->model)
        options->init = "the model to start from";
    if (given->data) {
        const cd_data *rows = &given->data->rows;
        if (takes_array(options, OPT_LABELS, rows->labels.name, err))
            options->data.labels = rows->labels;
        take_numbers(options, OPT_WEIGHTS, &options->data.weights, rows->weights, err);
        take_numbers(options, OPT_OFFSETS, &options->data.offsets, rows->offsets, err);
        take_numbers(options, OPT_FOLDS, &options->data.folds, rows->folds, err);
    }
    if (given->valid) {
        const cd_data *rows = &given->valid->rows;
        options->given[OPT_VALID] = cd_option_table[OPT_VALID].name;
        if (takes_array(options, OPT_VALID_LABELS, rows->labels.name, err))
            options->valid.labels = rows->labels;
        take_numbers(options, OPT_VALID_WEIGHTS, &options->valid.weights, rows->weights, err);
        take_numbers(options, OPT_VALID_OFFSETS, &options->valid.offsets, rows->offsets, err);
    }
    if (options->data.frame)
        cd_options_exclude(options, OPT_POSITIVE_LABEL, OPT_LABELS, err);
    return cd_options_exclude(options, OPT_OFFSETS, OPT_NO_OFFSETS, err);
}

/* OpenMP keeps the number of threads for each calling thread, so no other is affected. */
static cd_status run_on_threads(cd_call *call, cd_options *options, cd_error *err)
{
    const int callers_threads = omp_get_max_threads();
    if (!options->given[OPT_THREADS])
        options->threads = cd_usable_cores();
    const bool wants_threads = !options->given[OPT_THREADS] || options->threads > 1;
    if (options->command == CD_TRAIN && wants_threads && cd_find_launcher().name && cd_is_bound_to_one_core())
        cd_warn(call->events, "the launcher has bound this process to one core; to use more, give mpirun "
                              "--bind-to none, or srun --cpus-per-task");
    omp_set_num_threads(options->threads);
    commands[options->command](call, err);
    omp_set_num_threads(callers_threads);
    return err->status;
}

static void hand_over(const arguments *given, gpucd_model *result, cd_answers *answers, bool succeeded)
{
    if (!succeeded) {
        gpucd_model_free(result);
        free(answers->values);
        *answers = (cd_answers){0};
    }
    if (given->result)
        *given->result = succeeded ? result : NULL;
    if (given->values) {
        *given->values = answers->values;
        given->shape[0] = answers->rows;
        given->shape[1] = answers->width;
    }
}

static gpucd_status run(gpucd_context *context, cd_command command, arguments given)
{
    cd_error err = {0};
    cd_enter(context);
    cd_options options;
    if (given.options)
        options = given.options->parsed;
    else
        cd_options_start(&options);
    options.command = command;

    cd_events events = {.deliver = cd_deliver, .context = context, .cancelled = &context->cancelled};
    cd_answers answers = {0};
    gpucd_model *result = given.result ? cd_allocate(1, sizeof *result, &err) : NULL;
    cd_call call = {.options = &options,
                    .events = &events,
                    .ranks = command == CD_TRAIN ? context->ranks : NULL,
                    .maps_files = context->is_command,
                    .model = given.model ? &given.model->model : NULL,
                    .names = given.model ? given.model->names : NULL,
                    .result = result ? &result->model : NULL,
                    .answers = given.values ? &answers : NULL};
    if (cd_is_first_rank(&call))
        events.verbosity = options.verbose ? CD_SAY_DETAILS : options.silent ? CD_SAY_WARNINGS : CD_SAY_NOTES;
    if (cd_events_open(&events, &err) == CD_OK && check_usage(&options, &given, &err) == CD_OK &&
        take_arguments(&options, &given, context->is_command, &err) == CD_OK &&
        cd_check_cancelled(&events, &err) == CD_OK)
        run_on_threads(&call, &options, &err);
    cd_events_close(&events);
    free(context->report);
    context->report = events.report;
    hand_over(&given, result, &answers, err.status == CD_OK);

    const gpucd_status status = cd_leave(context, &err);
    if (atomic_exchange(&context->cancelled, false) && status == GPUCD_FAILED)
        return GPUCD_CANCELLED;
    return status == GPUCD_OK && call.unconverged ? GPUCD_UNCONVERGED : status;
}

gpucd_status gpucd_train(gpucd_context *context, const gpucd_options *options, const gpucd_data *data,
                         const gpucd_data *valid, const gpucd_model *start, gpucd_model **result)
{
    return run(context, CD_TRAIN, (arguments){options, data, valid, start, .result = result});
}

gpucd_status gpucd_update(gpucd_context *context, const gpucd_options *options, const gpucd_data *data,
                          const gpucd_data *valid, const gpucd_model *start, gpucd_model **result)
{
    return run(context, CD_UPDATE, (arguments){options, data, valid, start, .result = result});
}

gpucd_status gpucd_predict(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                           const gpucd_data *data, double **values, size_t shape[2])
{
    return run(context, CD_PREDICT,
               (arguments){options, data, .model = model, .values = values, .shape = shape});
}

gpucd_status gpucd_pull(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                        const gpucd_data *keys, double **values, size_t shape[2])
{
    return run(context, CD_PULL,
               (arguments){options, keys, .model = model, .values = values, .shape = shape});
}

void gpucd_free(double *values)
{
    free(values);
}

gpucd_status gpucd_evaluate(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                            const gpucd_data *data)
{
    return run(context, CD_EVAL, (arguments){options, data, .model = model});
}

gpucd_status gpucd_describe(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                            const gpucd_data *data)
{
    return run(context, CD_INFO, (arguments){options, data, .model = model});
}

gpucd_status gpucd_dump(gpucd_context *context, const gpucd_options *options, const gpucd_model *model)
{
    return run(context, CD_DUMP, (arguments){options, .model = model});
}

gpucd_status gpucd_convert(gpucd_context *context, const gpucd_options *options, const gpucd_data *data)
{
    return run(context, CD_CONVERT, (arguments){options, .data = data});
}
