#include "embedding/scoring/scoring.h"

#include "call/tables.h"

typedef struct {
    cd_scoring *scoring;
    const cd_score_sink *sink;
    cd_pulled_form form;
    bool in_order; /* A piece does not know its rows' numbers, and so its offsets, until its turn comes. */
    bool reloads;  /* Then it pulls in its turn too, so that the model changes while nobody uses it. */
    cd_looked_up pulled[CD_MAX_THREADS];
} pass;

static cd_status complete_margins(const cd_model *model, const cd_scored *piece, cd_error *err)
{
    double *margin = piece->numbers;
    for (size_t row = 0; row < piece->rows->count; row++) {
        for (int k = 0; k < model->outputs; k++, margin++) {
            *margin += model->bias[k];
            *margin += piece->given.offsets ? piece->given.offsets[row] : 0;
            if (!isfinite(*margin) &&
                cd_rows_reject(piece->rows, row, err, "the margin is beyond the range of a double") != CD_OK)
                return err->status;
        }
    }
    return CD_OK;
}

static cd_status hand_on(pass *work, int worker, const cd_rows *rows, cd_error *err)
{
    cd_scored piece = {
        .rows = rows, .numbers = work->pulled[worker].numbers, .pulled = &work->pulled[worker]};
    const cd_model *model = work->scoring->model;
    if (cd_row_files_read(&work->scoring->files, rows, &piece.given, err) != CD_OK ||
        (model && work->form == CD_ROW_SUMS && complete_margins(model, &piece, err) != CD_OK))
        return err->status;
    return work->sink->take(work->sink->context, worker, &piece, err);
}

static cd_status pull(pass *work, int worker, const cd_rows *rows, cd_error *err)
{
    cd_rows lists = *rows;
    cd_padded padded = rows->padded ? *rows->padded : (cd_padded){0};
    if (!work->scoring->model) {
        /* Unless rows are pooled, the padding key keeps its place, as a row of zeros. */
        padded.has_padding_key &= work->form == CD_ROW_SUMS;
        lists.padded = rows->padded ? &padded : NULL;
        lists.values = NULL;
    }
    return cd_lookups_pull(work->scoring->lookups, worker, &lists, work->form, &work->pulled[worker], err);
}

static cd_status process(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    pass *work = context;
    if (work->reloads || pull(work, worker, rows, err) != CD_OK)
        return err->status;
    return work->in_order ? CD_OK : hand_on(work, worker, rows, err);
}

static cd_status commit(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    pass *work = context;
    if (work->reloads && !cd_tabular_of(work->scoring->stream.input))
        cd_scoring_reload(work->scoring, work->sink);
    if (work->reloads && pull(work, worker, rows, err) != CD_OK)
        return err->status;
    if (work->in_order && hand_on(work, worker, rows, err) != CD_OK)
        return err->status;
    return work->sink->commit(work->sink->context, worker, err);
}

static cd_status after_header(void *context, const char *const *kept_names, size_t count, cd_error *err)
{
    const cd_score_sink *sink = ((const pass *)context)->sink;
    return sink->start ? sink->start(sink->context, kept_names, count, err) : CD_OK;
}

static void before_piece(void *context)
{
    const pass *work = context;
    if (work->reloads)
        cd_scoring_reload(work->scoring, work->sink);
}

cd_status cd_scoring_run(cd_scoring *scoring, const cd_call *call, const cd_score_sink *sink, cd_error *err)
{
    const cd_options *options = call->options;
    const cd_embedding *table = &scoring->loaded.table;
    scoring->stream.keeps_dense = scoring->model && !options->by_slot && !options->given[OPT_EXPLAIN];
    const char *groups = cd_has_table(options, scoring->model) ? NULL : options->table.group;
    const bool sums = scoring->model ? !options->by_slot : options->sum || options->mean;
    pass work = {.scoring = scoring,
                 .sink = sink,
                 .form = sums ? CD_ROW_SUMS : CD_EACH_ROW,
                 .in_order =
                     options->reload || options->data.weights.name || options->data.offsets.name || groups,
                 .reloads = options->reload};
    scoring->stream.hooks = (cd_table_hooks){&work, after_header, before_piece};
    scoring->stream.takes_names = scoring->loaded.named_keys;
    if (!scoring->stream.model)
        scoring->stream.model = scoring->model;
    if ((scoring->model && cd_check_offsets(options, scoring->model, err) != CD_OK) ||
        cd_row_files_open(&scoring->files, &options->data, groups, 0, err) != CD_OK ||
        cd_row_stream_open(&scoring->stream, call, table->width, err) != CD_OK)
        return err->status;
    scoring->lookups = cd_lookups_new(&scoring->stream, table, err);
    if (!scoring->lookups)
        return err->status;
    if (cd_row_stream_read(&scoring->stream, &(cd_row_sink){&work, process, commit}, err) != CD_OK ||
        cd_row_files_finish(&scoring->files, err) != CD_OK)
        return err->status;
    return cd_lookups_report(scoring->lookups, err);
}

void cd_scoring_free(cd_scoring *scoring)
{
    cd_lookups_free(scoring->lookups);
    cd_row_stream_close(&scoring->stream);
    cd_row_files_close(&scoring->files);
    cd_loaded_model_free(&scoring->loaded);
}
