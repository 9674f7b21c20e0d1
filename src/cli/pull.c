/* gpucd pull: the rows of a model or an embedding table, for lists of keys. */
#include "cli/messages.h"
#include "cli/page.h"
#include "cli/phases.h"
#include "cli/server.h"
#include "core/host.h"
#include "core/padded.h"
#include "io/embedding.h"
#include "io/format.h"
#include "io/output.h"
#include "io/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    cli_page page;
    cli_pulled pulled;
} worker_state;

/* For -o. The header of a file comes first and holds the sizes, so all rows wait in memory. */
typedef struct {
    void *values;
    int64_t *offsets;
    size_t rows, lists, value_capacity, offset_capacity;
} collection;

typedef struct {
    const cli_options *options;
    cd_embedding *source;
    double *extended;
    cd_table_content content;
    cli_stream stream;
    cli_server *server;
    worker_state *workers;
    collection collected;
} pulling;

/* Each row becomes its weights, then their n, then their z. */
static cd_status extend_rows(pulling *work, cd_error *err)
{
    const cd_model *model = work->source->model;
    if (!model || !model->squares)
        return cd_fail(err, "%s holds no update state for --extended", work->options->model);
    const size_t outputs = (size_t)model->outputs;
    const double *const parts[] = {model->weights, model->squares, model->linear};
    work->content.width = CD_LENGTH(parts) * outputs;
    work->content.values = work->extended =
        cd_allocate(model->count, work->content.width * sizeof(double), err);
    for (size_t row = 0; work->extended && row < model->count; row++)
        for (size_t part = 0; part < CD_LENGTH(parts) && parts[part]; part++)
            memcpy(work->extended + row * work->content.width + part * outputs, parts[part] + row * outputs,
                   outputs * sizeof(double));
    return err->status;
}

static cd_status read_table(pulling *work, cd_error *err)
{
    if (cd_embedding_read(work->options->model, &work->source, err) != CD_OK)
        return err->status;
    const cd_embedding *source = work->source;
    work->content =
        (cd_table_content){source->count, source->width, (int)cd_dtypes[source->weights.type].size,
                           source->keys, source->weights.data};
    return work->options->extended ? extend_rows(work, err) : CD_OK;
}

static cd_status blame_row_number(const pulling *work, const cd_rows *rows, const uint32_t *start,
                                  cd_error *err)
{
    const cli_options *options = work->options;
    for (size_t row = 0; row < rows->count; row++) {
        for (uint32_t i = 0; i < start[row + 1] - start[row]; i++) {
            const uint64_t key = rows->padded
                                     ? cd_padded_key(rows->padded, (int64_t)(row * rows->padded->length + i))
                                     : rows->keys[start[row] + i];
            if (key >= work->content.count &&
                !(options->given[OPT_PADDING_KEY] && key == options->padding_key))
                return cd_rows_fail(rows, row, err, "row number %" PRIu64 " is out of range: %s has %zu rows",
                                    key, options->model, work->content.count);
        }
    }
    return CD_OK;
}

static bool holds_doubles(const pulling *work)
{
    return work->content.number_size == sizeof(double);
}

/* Where a list's pulled rows start. */
static size_t first_row(const pulling *work, const cli_pulled *pulled, size_t list)
{
    return work->options->sum ? list : pulled->start[list];
}

static cd_status write_lines(const pulling *work, worker_state *state, size_t lists, cd_error *err)
{
    for (size_t list = 0; list < lists; list++) {
        const size_t first = first_row(work, &state->pulled, list) * work->content.width;
        const size_t count = first_row(work, &state->pulled, list + 1) * work->content.width - first;
        char *out = cli_page_room(&state->page, count, 0, err);
        if (!out)
            return err->status;
        cli_page_end_line(&state->page,
                          cli_write_numbers(out, state->pulled.numbers + first, count, '\t',
                                            holds_doubles(work) ? cd_format_double : cd_format_9g));
    }
    return CD_OK;
}

static cd_status pull_piece(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    const pulling *work = context;
    worker_state *state = &work->workers[worker];
    /* Only the keys count, and the padding key keeps its place, as a row of zeros. */
    cd_rows lists = *rows;
    cd_padded padded;
    lists.values = NULL;
    if (rows->padded) {
        padded = *rows->padded;
        padded.values = NULL;
        padded.has_padding_key = false;
        lists.padded = &padded;
    }
    if (cli_server_pull(work->server, worker, &lists, work->options->sum ? CD_ROW_SUMS : CD_EACH_ROW,
                        &state->pulled, err) != CD_OK)
        return err->status;
    if (state->pulled.met_unknown && !work->content.keys)
        return blame_row_number(work, rows, state->pulled.start, err);
    return work->options->output ? CD_OK : write_lines(work, state, rows->count, err);
}

static cd_status collect(pulling *work, const cli_pulled *pulled, size_t lists, cd_error *err)
{
    collection *all = &work->collected;
    const size_t rows = first_row(work, pulled, lists), width = work->content.width, at = all->rows * width;
    if (cd_reserve(&all->values, &all->value_capacity, at + rows * width,
                   holds_doubles(work) ? sizeof(double) : sizeof(float), err) != CD_OK ||
        cd_reserve(&all->offsets, &all->offset_capacity, all->lists + lists + 1, sizeof *all->offsets, err) !=
            CD_OK)
        return err->status;
    for (size_t i = 0; i < rows * width; i++) {
        if (holds_doubles(work))
            ((double *)all->values)[at + i] = pulled->numbers[i];
        else
            ((float *)all->values)[at + i] = (float)pulled->numbers[i];
    }
    for (size_t list = 0; list <= lists; list++)
        all->offsets[all->lists + list] = (int64_t)(all->rows + first_row(work, pulled, list));
    all->rows += rows;
    all->lists += lists;
    return CD_OK;
}

static cd_status commit_piece(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    pulling *work = context;
    worker_state *state = &work->workers[worker];
    return work->options->output ? collect(work, &state->pulled, rows->count, err)
                                 : cli_page_print(&state->page, err);
}

static cd_status write_tensors(const pulling *work, cd_error *err)
{
    static const int64_t no_lists = 0;
    const collection *all = &work->collected;
    const cd_tensor tensors[] = {
        {"values", holds_doubles(work) ? CD_F64 : CD_F32, 2, {all->rows, work->content.width}, all->values},
        {"offsets", CD_I64, 1, {all->lists + 1}, all->offsets ? all->offsets : &no_lists},
    };
    cli_phase("write");
    return cd_safetensors_write(work->options->output,
                                &(cd_tensor_list){.tensors = tensors, .tensor_count = CD_LENGTH(tensors)},
                                false, err);
}

static cd_status serve(pulling *work, const cli_run *run, cd_error *err)
{
    const cli_options *options = run->options;
    cli_phase("read_model");
    if ((options->output && cd_output_check(options->output, err) != CD_OK) || read_table(work, err) != CD_OK)
        return err->status;
    if (cli_stream_open(&work->stream, run, work->content.width, err) != CD_OK)
        return err->status;
    work->workers = cd_allocate((size_t)options->threads, sizeof *work->workers, err);
    work->server = cli_server_new(&work->stream, &work->content, err);
    if (!work->workers || !work->server)
        return err->status;
    if (cli_stream_read(&work->stream, &(cd_row_sink){work, pull_piece, commit_piece}, err) != CD_OK ||
        cli_server_report(work->server, err) != CD_OK)
        return err->status;
    return options->output ? write_tensors(work, err) : CD_OK;
}

cd_status cli_pull(cli_run *run, cd_error *err)
{
    pulling work = {.options = run->options};
    if (serve(&work, run, err) == CD_OK)
        cli_done(run);
    for (int worker = 0; work.workers && worker < run->options->threads; worker++)
        free(work.workers[worker].page.text);
    free(work.workers);
    free(work.collected.values);
    free(work.collected.offsets);
    cli_server_free(work.server);
    cli_stream_close(&work.stream);
    free(work.extended);
    cd_embedding_free(work.source);
    return err->status;
}
