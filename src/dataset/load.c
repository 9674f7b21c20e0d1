#include "dataset/load.h"

#include "base/memory.h"
#include "call/setup.h"
#include "call/tables.h"
#include "dataset/dense/dense.h"
#include "io/file/stream.h"
#include "model/labels.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const cd_call *call;
    cd_training_data *data;
    cd_loader *loader;
    cd_label_set *labels;       /* each worker's, for softmax alone, whose outputs take room on the device */
    cd_training_source *source; /* being read */
    atomic_uint_least64_t bytes;
    atomic_bool has_lists;
    bool has_lanes;
} loading;

static bool has_folds(const cd_options *options)
{
    return options->given[OPT_CV] || options->given[OPT_FOLDS] || options->given[OPT_FOLD_COLUMN];
}

/* Whether the options already say that many outputs or folds will be fitted at once. */
static bool has_lanes(const cd_options *options, cd_loss_kind loss)
{
    return loss == CD_SOFTMAX || options->one_vs_rest || options->multi_label || has_folds(options);
}

static bool may_be_softmax(const cd_call *call, const cd_training_data *data, cd_loss_kind loss)
{
    return loss == CD_SOFTMAX || (data->guesses_loss && call->options->data.classes.name);
}

cd_status cd_training_data_open(const cd_call *call, cd_training_data *data, cd_error *err)
{
    data->devices = cd_call_devices(call, err);
    const cd_options *options = call->options;
    const cd_input_options reading = cd_call_input_options(call);
    cd_input_options held_out = reading;
    held_out.held_out = true;
    held_out.known_names = &data->names;
    if (data->devices &&
        cd_call_open(call, &options->data, data->devices, reading, &data->training.input, err) == CD_OK &&
        options->given[OPT_VALID])
        cd_call_open(call, &options->valid, NULL, held_out, &data->validation.input, err);
    return err->status;
}

static cd_status take_piece(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    loading *load = context;
    const bool held_out = load->source == &load->data->validation;
    cd_devices *devices = load->data->devices;
    if (cd_devices_expect(devices, atomic_fetch_add(&load->bytes, rows->bytes) + rows->bytes) &&
        load->has_lanes)
        cd_warm_up_blas_for(&load->data->warm_up, devices, rows);
    if (cd_has_lists(rows->lists))
        load->has_lists = true;
    if (load->labels && !held_out)
        cd_label_set_add(
            &load->labels[worker],
            &(cd_labelled_rows){.count = rows->count, .labels = rows->labels, .weights = rows->weights});
    if (cd_origins_add(&load->source->origins, rows, err) != CD_OK)
        return err->status;
    return cd_loader_add(load->loader, worker, rows, held_out, err);
}

static void count_bad_rows(const cd_call *call, cd_input *input)
{
    if (call->options->bad_rows == CD_SKIP_BAD_ROWS)
        cd_count_bad_rows(call, input);
}

static cd_status read_source(loading *load, cd_training_source *source, cd_error *err)
{
    load->source = source;
    load->bytes = 0;
    if (cd_input_read(source->input, &(cd_row_sink){.context = load, .process = take_piece}, err) != CD_OK)
        return err->status;
    count_bad_rows(load->call, source->input);
    return CD_OK;
}

/* The first rank has read them. */
static cd_status take_names(const cd_call *call, cd_training_data *data, cd_error *err)
{
    size_t size;
    char *packed = cd_name_list_pack(cd_input_label_names(data->training.input), &size, err);
    size_t room = size;
    cd_name_list_free(&data->names);
    if (packed && call->ranks) {
        call->ranks->broadcast(&size, sizeof size, 0);
        if (cd_reserve(&packed, &room, size, 1, err) == CD_OK)
            call->ranks->broadcast(packed, size, 0);
    }
    if (err->status == CD_OK)
        cd_name_list_unpack(&data->names, packed, size, CD_MAX_CLASSES, err);
    free(packed);
    return err->status;
}

/* Forgets any rows that it has. */
static cd_status start_afresh(loading *load, cd_error *err)
{
    const int workers = load->call->options->threads;
    cd_loader_free(load->loader);
    load->loader = cd_loader_new(load->data->devices, workers, err);
    for (int worker = 0; load->labels && worker < workers; worker++)
        load->labels[worker] = (cd_label_set){.limit = CD_MAX_CLASSES};
    cd_origins_free(&load->data->training.origins);
    load->data->training.origins = (cd_origins){0};
    return err->status;
}

static cd_status read_table(loading *load, cd_error *err)
{
    const cd_call *call = load->call;
    cd_training_data *data = load->data;
    cd_input *input = data->training.input;
    const cd_row_sink sink = {.context = load, .process = take_piece};
    load->source = &data->training;
    cd_phase(call->events, "survey");
    if (cd_call_learn_table_into(call, input, data->start, &sink, &data->encoding, err) != CD_OK)
        return err->status;
    cd_phase(call->events, "load");
    if (cd_tabular_has_given_rows(cd_tabular_of(input)))
        count_bad_rows(call, input);
    else if (start_afresh(load, err) == CD_OK && read_source(load, &data->training, err) == CD_OK)
        cd_tabular_add_names(cd_tabular_of(input), data->encoding, err);
    return err->status;
}

static cd_status read_sources(loading *load, cd_error *err)
{
    const cd_call *call = load->call;
    cd_training_data *data = load->data;
    if ((cd_has_table(call->options, data->start) ? read_table(load, err)
                                                  : read_source(load, &data->training, err)) != CD_OK ||
        take_names(call, data, err) != CD_OK || !data->validation.input)
        return err->status;
    if (data->encoding && cd_call_apply_table(call, data->validation.input, data->encoding, &data->names,
                                              false, (cd_table_hooks){0}, err) != CD_OK)
        return err->status;
    return read_source(load, &data->validation, err);
}

/* With too many classes the run is about to be refused, and must not run out of memory first. */
static cd_reservation reservation_for(const cd_call *call, const cd_training_data *data,
                                      const cd_label_set *labels, bool has_lists)
{
    const int outputs = data->guesses_loss && data->names.count > 2 && !has_lists ? data->names.count
                        : labels->count > labels->limit || (data->guesses_loss && labels->count == 2)
                            ? 1
                            : CD_MAX(labels->count, 1);
    const bool are_independent = has_lists || call->options->one_vs_rest;
    const bool may_join = outputs > 1 || are_independent || has_folds(call->options);
    return (cd_reservation){data->bytes_to_reserve, outputs, may_join ? data->joint_bytes : NULL,
                            are_independent};
}

static cd_status load_rows(const cd_call *call, cd_loss_kind loss, cd_training_data *data, cd_error *err)
{
    const int workers = call->options->threads;
    cd_label_set all = {.limit = CD_MAX_CLASSES};
    loading load = {.call = call, .data = data, .has_lanes = has_lanes(call->options, loss)};
    if (may_be_softmax(call, data, loss))
        load.labels = cd_allocate((size_t)workers, sizeof *load.labels, err);
    if (start_afresh(&load, err) != CD_OK || read_sources(&load, err) != CD_OK)
        goto done;

    cd_phase(call->events, "columns");
    for (int worker = 0; load.labels && worker < workers; worker++)
        cd_label_set_merge(&all, &load.labels[worker]);
    if (cd_call_await(call, data->devices, err) == CD_OK)
        cd_loader_finish(load.loader, reservation_for(call, data, &all, load.has_lists), &data->set, err);
done:
    cd_loader_free(load.loader);
    free(load.labels);
    return err->status;
}

static cd_status load_columns(const cd_call *call, cd_loss_kind loss, cd_training_data *data,
                              const cd_host_columns *columns, cd_error *err)
{
    cd_label_set labels = {.limit = CD_MAX_CLASSES};
    if (may_be_softmax(call, data, loss))
        cd_label_set_collect(&labels, &(cd_labelled_rows){.count = columns->rows,
                                                          .labels = columns->labels,
                                                          .weights = columns->weights});
    /* The file may be compressed, so its size says too little. */
    cd_devices_expect(data->devices,
                      (uint64_t)columns->start[columns->count] * (sizeof(uint32_t) + sizeof(float)));
    cd_phase(call->events, "columns");
    if (take_names(call, data, err) != CD_OK || cd_call_await(call, data->devices, err) != CD_OK)
        return err->status;
    const cd_reservation reserved = reservation_for(call, data, &labels, cd_has_lists(columns->lists));
    return cd_dataset_from_columns(data->devices, columns, reserved, &data->set, err);
}

/* Leaves the dataset NULL if the input must be read as rows. */
static cd_status load_dense(const cd_call *call, cd_loss_kind loss, cd_training_data *data, cd_error *err)
{
    const cd_dense_rows *dense = NULL, *held_out = NULL;
    if (call->ranks || data->devices->split == CD_SPLIT_COLUMNS ||
        call->options->bad_rows == CD_SKIP_BAD_ROWS ||
        cd_input_dense(data->training.input, &dense, err) != CD_OK || !dense || !dense->labels ||
        take_names(call, data, err) != CD_OK ||
        (data->validation.input &&
         (cd_input_dense(data->validation.input, &held_out, err) != CD_OK || !held_out)))
        return err->status;
    if (cd_devices_expect(data->devices, dense->rows * dense->columns * sizeof(float)) &&
        (has_lanes(call->options, loss) || data->names.count > 2 || cd_has_lists(dense->lists)))
        cd_warm_up_blas(&data->warm_up, data->devices);
    cd_label_set labels = {.limit = CD_MAX_CLASSES};
    if (may_be_softmax(call, data, loss))
        cd_label_set_collect(
            &labels,
            &(cd_labelled_rows){.count = dense->rows, .labels = dense->labels, .weights = dense->weights});
    if (cd_call_await(call, data->devices, err) != CD_OK)
        return err->status;
    const cd_reservation reserved = reservation_for(call, data, &labels, cd_has_lists(dense->lists));
    return cd_dataset_from_dense(data->devices, dense, held_out, reserved, &data->set, err);
}

static const char *name_of(const cd_data *data)
{
    if (data->frame)
        return CD_FRAME_NAME;
    if (data->arrays || data->count > 1)
        return data->arrays ? CD_ARRAYS_NAME : "the input files";
    return cd_path_name(data->count == 0 ? "-" : data->paths[0]);
}

/* Each input has compared its own files, as far as this rank read them. */
static cd_status check_matrix_columns(const cd_call *call, const cd_training_data *data, cd_error *err)
{
    const size_t own = cd_input_matrix_columns(data->training.input),
                 held_out = data->validation.input ? cd_input_matrix_columns(data->validation.input) : 0;
    size_t first = own;
    if (call->ranks)
        call->ranks->broadcast(&first, sizeof first, 0);
    if (first > 0 && own > 0 && own != first)
        return cd_fail(err, "%s: one has %zu columns, and another %zu", name_of(&call->options->data), first,
                       own);
    if (first > 0 && held_out > 0 && held_out != first)
        return cd_fail(err, "%s: the shape has %zu columns, but the training data has %zu",
                       name_of(&call->options->valid), held_out, first);
    return CD_OK;
}

cd_status cd_training_data_load(const cd_call *call, cd_loss_kind loss, cd_training_data *data, cd_error *err)
{
    const cd_host_columns *columns = NULL;
    if (!cd_has_table(call->options, data->start) &&
        (load_dense(call, loss, data, err) != CD_OK ||
         (!data->set && !data->validation.input &&
          cd_input_columns(data->training.input, &columns, err) != CD_OK)))
        return err->status;
    if (!data->set &&
        (columns ? load_columns(call, loss, data, columns, err) : load_rows(call, loss, data, err)) != CD_OK)
        return err->status;
    if (cd_input_unload(data->training.input, err) != CD_OK ||
        (data->validation.input && cd_input_unload(data->validation.input, err) != CD_OK))
        return err->status;
    if (cd_training_row_count(data) == 0)
        return cd_fail(err, "%s: no rows to train on", name_of(&call->options->data));
    if (data->validation.input && data->set->held_out_rows == 0)
        return cd_fail(err, "%s: no rows to validate on", name_of(&call->options->valid));
    return check_matrix_columns(call, data, err);
}

cd_status cd_fail_at_row(const cd_call *call, const cd_training_data *data, size_t row, cd_error *err,
                         const char *format, ...)
{
    char place[CD_ORIGIN_BYTES], cause[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    const bool held_out = row >= cd_training_row_count(data);
    const cd_training_source *source = held_out ? &data->validation : &data->training;
    row -= held_out ? cd_training_row_count(data) : 0;
    if (cd_origins_find(&source->origins, source->input, call->ranks, row, place))
        return cd_fail(err, "%s: %s", place, cause);
    return cd_fail(err, "%s: row %zu: %s", name_of(held_out ? &call->options->valid : &call->options->data),
                   row + 1, cause);
}

static void free_source(cd_training_source *source)
{
    cd_origins_free(&source->origins);
    cd_input_close(source->input);
}

void cd_training_data_free(cd_training_data *data)
{
    cd_warm_up_finish(&data->warm_up);
    cd_dataset_free(data->set);
    cd_name_list_free(&data->names);
    free_source(&data->training);
    free_source(&data->validation);
    cd_encoding_free(data->encoding);
    cd_devices_free(data->devices);
}
