#include "embedding/scoring/stream.h"

#include <omp.h>

/* Each piece costs a few launches and a turn in order, so larger ones are faster. But its whole output waits
 * in memory for that turn. */
enum {
    LARGEST_PIECE = 2 * CD_PIECE_BYTES,
    SMALLEST_PIECE = 1 << 10,
    NARROW_NUMBERS = 2,
    CELLS_PER_ENTRY = 4
};

static cd_status open_table(cd_row_stream *stream, cd_error *err)
{
    const cd_model *model = stream->model;
    if (!model)
        return cd_call_learn_table(stream->call, stream->input, NULL, &stream->learner->encoding, err);
    return cd_call_apply_table(stream->call, stream->input, model->encoding, &model->names,
                               stream->learner != NULL, stream->hooks, err);
}

cd_status cd_row_stream_open(cd_row_stream *stream, const cd_call *call, size_t numbers_per_key,
                             cd_error *err)
{
    cd_phase(call->events, "set_up");
    stream->call = call;
    if (!stream->held_out && cd_check_table_usage(call->options, stream->model, err) != CD_OK)
        return err->status;
    stream->devices = cd_call_devices(call, err);
    if (!stream->devices)
        return err->status;
    const bool device_is_chosen =
        call->options->device != CD_DEVICE_AUTO || cd_devices_expect(stream->devices, 0);

    cd_input_options options = cd_call_input_options(call);
    options.dense_outputs = stream->keeps_dense ? numbers_per_key : 0;
    options.held_out = stream->held_out;
    options.takes_names = stream->takes_names;
    if (stream->model)
        cd_read_for_model(stream->model, &options);
    const bool has_table = cd_has_table(call->options, stream->model);
    const cd_encoding *encoding = has_table && stream->model ? stream->model->encoding : NULL;
    if (encoding) /* A cell takes fewer bytes than an entry of text, and crosses take none. */
        numbers_per_key +=
            (size_t)NARROW_NUMBERS * (CELLS_PER_ENTRY + encoding->term_count / (encoding->column_count + 1));
    /* A new model may encode cells anew, so it must be taken up between two pieces. */
    options.threads = has_table && call->options->reload ? 1 : options.threads;
    options.piece_bytes = CD_MAX(LARGEST_PIECE / CD_MAX(numbers_per_key / NARROW_NUMBERS, 1), SMALLEST_PIECE);
    if (cd_call_open(call, &call->options->data, stream->devices, options, &stream->input, err) != CD_OK ||
        (has_table && open_table(stream, err) != CD_OK))
        return err->status;

    if (device_is_chosen)
        return cd_call_await(call, stream->devices, err);
    stream->stand_in = cd_devices_new(&(cd_device_options){.device = CD_DEVICE_CPU}, err);
    return stream->stand_in ? cd_devices_await(stream->stand_in, err) : err->status;
}

static cd_status process(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    const cd_row_sink *sink = ((cd_row_stream *)context)->sink;
    omp_set_num_threads(1); /* The workers fill the cores, so the CPU backend must not add threads. */
    return sink->process(sink->context, worker, rows, err);
}

static bool answers_lines(const cd_row_stream *stream)
{
    return stream->call->options->command == CD_PREDICT || stream->call->options->command == CD_PULL;
}

static cd_status commit(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    cd_row_stream *stream = context;
    const cd_status status = stream->sink->commit(stream->sink->context, worker, rows, err);
    /* A coprocess may never reach the end, where the count is. */
    if (answers_lines(stream) && !stream->named_bad_row && rows->bad &&
        memchr(rows->bad, true, rows->count)) {
        cd_name_bad_row(stream->call, stream->input);
        stream->named_bad_row = true;
    }
    stream->rows += rows->count;
    return status;
}

cd_status cd_row_stream_read(cd_row_stream *stream, const cd_row_sink *sink, cd_error *err)
{
    cd_phase(stream->call->events, "stream");
    stream->sink = sink;
    const cd_status status = cd_input_read(stream->input, &(cd_row_sink){stream, process, commit}, err);
    omp_set_num_threads(stream->call->options->threads);
    if (status != CD_OK)
        return status;
    const cd_tabular *table = cd_tabular_of(stream->input);
    if (table && answers_lines(stream) && cd_tabular_empty_rows(table) > 0)
        cd_inform(stream->call->events, "rows with nothing but separators were not answered: %ju",
                  (uintmax_t)cd_tabular_empty_rows(table));
    /* A compact model cannot tell the levels that it left out from those that it never had. */
    if (table && stream->model && !stream->model->compact && cd_tabular_warn_of_unseen(table, err) != CD_OK)
        return err->status;
    const uint64_t bad = cd_count_bad_rows(stream->call, stream->input);
    return bad > 0 && bad == stream->rows && !answers_lines(stream) ? cd_fail(err, "every row is bad")
                                                                    : CD_OK;
}

void cd_row_stream_close(cd_row_stream *stream)
{
    cd_input_close(stream->input);
    cd_devices_free(stream->stand_in);
    cd_devices_free(stream->devices);
}
