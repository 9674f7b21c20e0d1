/* The rows of a model or an embedding table, for lists of keys. */
#include "base/memory.h"
#include "base/ranges.h"
#include "device/padded.h"
#include "embedding/scoring/scoring.h"
#include "io/file/replace.h"
#include "io/tensor/safetensors.h"
#include "io/text/format.h"
#include "io/text/page.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    cd_page page;
    cd_scored piece;
} worker_state;

/* For -o. The header of a file comes first and holds the sizes, so all rows wait in memory. */
typedef struct {
    void *values;
    int64_t *offsets;
    size_t rows, lists, value_capacity, offset_capacity;
} collection;

typedef struct {
    const cd_call *call;
    const cd_options *options;
    bool pools;
    const cd_embedding *table;
    worker_state *workers;
    collection collected;
} pulling;

/* A list's cells, of which some may hold the padding key. */
static cd_range cells_of(const cd_rows *lists, size_t list)
{
    const cd_padded *padded = lists->padded;
    return padded ? (cd_range){(int64_t)(list * padded->length), cd_padded_end(padded, (int64_t)list)}
                  : (cd_range){lists->start[list], lists->start[list + 1]};
}

/* Returns false for the padding key. */
static bool key_at(const pulling *work, const cd_rows *lists, int64_t cell, uint64_t *key)
{
    *key = lists->padded ? cd_padded_key(lists->padded, cell) : lists->keys[cell];
    return !work->options->given[OPT_PADDING_KEY] || *key != work->options->padding_key;
}

static cd_status check_row_numbers(const pulling *work, const cd_rows *lists, size_t list, cd_error *err)
{
    const size_t count = work->table->count;
    uint64_t key;
    for (cd_range cells = cells_of(lists, list); cells.first < cells.end; cells.first++)
        if (key_at(work, lists, cells.first, &key) && key >= count)
            return cd_rows_reject(lists, list, err, "row number %" PRIu64 " is out of range: %s has %zu rows",
                                  key, work->options->model, count);
    return CD_OK;
}

static double total_weight(const pulling *work, const cd_rows *lists, size_t list)
{
    double total = 0;
    uint64_t key;
    for (cd_range cells = cells_of(lists, list); cells.first < cells.end; cells.first++)
        if (key_at(work, lists, cells.first, &key))
            total += lists->padded ? cd_padded_value(lists->padded, cells.first) : 1;
    return total;
}

static bool holds_doubles(const pulling *work)
{
    return work->table->weights.type == CD_F64;
}

static double *numbers_of(const pulling *work, const cd_looked_up *pulled, size_t list, size_t *count)
{
    const size_t width = work->table->width;
    *count = work->pools ? width : (pulled->start[list + 1] - pulled->start[list]) * width;
    return pulled->numbers + (work->pools ? list : pulled->start[list]) * width;
}

/* Checks a list's rows, and turns a sum into a mean. */
static cd_status finish_list(const pulling *work, const cd_rows *lists, const cd_looked_up *pulled,
                             size_t list, cd_error *err)
{
    if (pulled->met_unknown && !work->table->keys && check_row_numbers(work, lists, list, err) != CD_OK)
        return err->status;
    size_t count;
    double *numbers = numbers_of(work, pulled, list, &count);
    const double total = work->options->mean ? total_weight(work, lists, list) : 1;
    for (size_t i = 0; i < count; i++) {
        if (total != 1)
            numbers[i] = total == 0 ? 0 : numbers[i] / total;
        if (!isfinite(numbers[i]))
            return cd_rows_reject(lists, list, err, "these rows of %s give a NaN or an infinity",
                                  work->options->model);
    }
    return CD_OK;
}

static bool prints(const pulling *work)
{
    return !work->options->output && !work->call->answers;
}

static cd_status write_line(const pulling *work, worker_state *state, const cd_rows *lists, size_t list,
                            cd_error *err)
{
    const size_t width = work->table->width;
    size_t count;
    const double *numbers = numbers_of(work, state->piece.pulled, list, &count);
    char *out = cd_page_room(&state->page, CD_MAX(count, width), 0, err);
    if (!out)
        return err->status;
    if (cd_row_is_bad(lists, list))
        out = cd_write_nans(out, width);
    else
        out = cd_write_numbers(out, numbers, count, '\t',
                               holds_doubles(work) ? cd_format_double : cd_format_9g);
    cd_page_end_line(&state->page, out);
    return CD_OK;
}

static cd_status take_piece(void *context, int worker, const cd_scored *piece, cd_error *err)
{
    const pulling *work = context;
    worker_state *state = &work->workers[worker];
    const cd_rows *rows = piece->rows;
    state->piece = *piece;
    for (size_t list = 0; list < rows->count; list++)
        if (finish_list(work, rows, piece->pulled, list, err) != CD_OK ||
            (prints(work) && write_line(work, state, rows, list, err) != CD_OK))
            return err->status;
    return CD_OK;
}

static cd_status collect(pulling *work, const cd_rows *lists, const cd_looked_up *pulled, size_t list,
                         cd_error *err)
{
    collection *all = &work->collected;
    const size_t width = work->table->width, at = all->rows * width;
    const bool is_bad = cd_row_is_bad(lists, list);
    size_t count = width;
    const double *numbers = is_bad ? NULL : numbers_of(work, pulled, list, &count);
    if (work->call->answers)
        return cd_answers_add(work->call->answers, numbers, count / width, err);
    if (cd_reserve(&all->values, &all->value_capacity, at + count,
                   holds_doubles(work) ? sizeof(double) : sizeof(float), err) != CD_OK ||
        cd_reserve(&all->offsets, &all->offset_capacity, all->lists + 2, sizeof *all->offsets, err) != CD_OK)
        return err->status;
    for (size_t i = 0; i < count; i++) {
        const double number = is_bad ? NAN : numbers[i];
        if (holds_doubles(work))
            ((double *)all->values)[at + i] = number;
        else
            ((float *)all->values)[at + i] = (float)number;
    }
    all->offsets[all->lists++] = (int64_t)all->rows;
    all->rows += is_bad || work->pools ? 1 : pulled->start[list + 1] - pulled->start[list];
    all->offsets[all->lists] = (int64_t)all->rows;
    return CD_OK;
}

static cd_status commit_piece(void *context, int worker, cd_error *err)
{
    pulling *work = context;
    worker_state *state = &work->workers[worker];
    const size_t size = state->page.size;
    state->page.size = 0;
    if (prints(work))
        return cd_send(work->call->events, state->page.text, size, err);
    for (size_t list = 0; list < state->piece.rows->count && err->status == CD_OK; list++)
        collect(work, state->piece.rows, state->piece.pulled, list, err);
    return err->status;
}

static cd_status write_tensors(const pulling *work, cd_error *err)
{
    static const int64_t no_lists = 0;
    const collection *all = &work->collected;
    const cd_tensor tensors[] = {
        {"values", holds_doubles(work) ? CD_F64 : CD_F32, 2, {all->rows, work->table->width}, all->values},
        {"offsets", CD_I64, 1, {all->lists + 1}, all->offsets ? all->offsets : &no_lists},
    };
    cd_phase(work->call->events, "write");
    return cd_safetensors_write(work->options->output,
                                &(cd_tensor_list){.tensors = tensors, .tensor_count = CD_LENGTH(tensors)},
                                false, err);
}

static cd_status pull_all(pulling *work, cd_scoring *scoring, cd_error *err)
{
    const cd_call *call = work->call;
    const cd_options *options = call->options;
    if (cd_options_exclude(options, OPT_SUM, OPT_MEAN, err) != CD_OK ||
        cd_options_exclude(options, OPT_RELOAD, OPT_OUTPUT, err) != CD_OK ||
        (options->output && cd_output_check(options->output, err) != CD_OK) ||
        cd_scoring_read_model(scoring, call, err) != CD_OK)
        return err->status;
    if (call->answers)
        call->answers->width = work->table->width;
    work->workers = cd_allocate((size_t)options->threads, sizeof *work->workers, err);
    if (!work->workers ||
        cd_scoring_run(scoring, call, &(cd_score_sink){work, take_piece, commit_piece, NULL, NULL}, err) !=
            CD_OK)
        return err->status;
    return options->output ? write_tensors(work, err) : CD_OK;
}

cd_status cd_pull(cd_call *call, cd_error *err)
{
    cd_scoring scoring = {0};
    pulling work = {.call = call,
                    .options = call->options,
                    .pools = call->options->sum || call->options->mean,
                    .table = &scoring.loaded.table};
    if (pull_all(&work, &scoring, err) == CD_OK)
        cd_done(call);
    for (int worker = 0; work.workers && worker < call->options->threads; worker++)
        free(work.workers[worker].page.text);
    free(work.workers);
    free(work.collected.values);
    free(work.collected.offsets);
    cd_scoring_free(&scoring);
    return err->status;
}
