/* One line of text, or one row of numbers, for each row. */
#include "base/escape.h"
#include "base/memory.h"
#include "embedding/scoring/answers.h"
#include "embedding/scoring/explain.h"
#include "io/tabular/csv_writer.h"
#include "io/text/format.h"
#include "io/text/page.h"
#include "model/model.h"

#include <stdlib.h>

typedef struct {
    cd_page page;
    uint64_t *order; /* a row's entries, each as its slot above its position */
    size_t order_capacity;
    double *answer; /* one row's, or one slot's shares */
    size_t answer_capacity;
    cd_explanation explanation;
    cd_answers answers; /* in place of the page */
    bool guarded;       /* as in cd_csv_line */
} worker_state;

typedef struct {
    const cd_call *call;
    const cd_options *options;
    const cd_model *model;
    size_t reasons; /* in each explanation; 0 without --explain */
    cd_names *names;
    worker_state *workers;
    bool noted_guard;
} prediction;

static void order_by_slot(const cd_rows *rows, size_t row, uint64_t *order)
{
    const uint32_t first = rows->start[row], count = rows->start[row + 1] - first;
    bool sorted = true;
    for (uint32_t i = 0; i < count; i++) {
        order[i] = (uint64_t)rows->slots[first + i] << 32 | (first + i);
        sorted &= i == 0 || order[i - 1] < order[i];
    }
    if (!sorted)
        qsort(order, count, sizeof *order, cd_compare_keys);
}

static char *write_slots(char *out, const cd_scored *piece, size_t outputs, const worker_state *state,
                         size_t count)
{
    const uint64_t *order = state->order;
    double *shares = state->answer;
    for (size_t i = 0; i < count;) {
        const uint64_t slot = order[i] >> 32;
        if (i > 0)
            *out++ = ' ';
        memset(shares, 0, outputs * sizeof *shares);
        for (; i < count && order[i] >> 32 == slot; i++) {
            const uint32_t entry = (uint32_t)order[i];
            const double value = piece->rows->values ? piece->rows->values[entry] : 1;
            for (size_t k = 0; k < outputs; k++)
                shares[k] += piece->numbers[entry * outputs + k] * value;
        }
        out = cd_format_integer(out, slot);
        *out++ = ':';
        out = cd_write_numbers(out, shares, outputs, ',', cd_format_9g);
    }
    return out;
}

static cd_status write_row(const prediction *work, worker_state *state, const cd_scored *piece, size_t row,
                           cd_error *err)
{
    const cd_rows *rows = piece->rows;
    const bool by_slot = work->options->by_slot;
    const size_t outputs = (size_t)work->model->outputs;
    const size_t entries = by_slot ? rows->start[row + 1] - rows->start[row] : 0;
    const size_t comment = rows->comments ? rows->comment_start[row + 1] - rows->comment_start[row] : 0;
    const size_t width = cd_answer_width(work->options, work->model);
    const size_t names = cd_row_is_bad(rows, row)
                             ? 0
                             : cd_answer_name_bytes(work->options, work->model, state->answer) +
                                   cd_reason_bytes(&state->explanation, work->names);
    char *out =
        cd_page_room(&state->page, (entries + 1) * (width + 1), names + comment * CD_ESCAPE_BYTES, err);
    if (!out)
        return err->status;
    if (cd_row_is_bad(rows, row)) {
        out = cd_write_nans(out, by_slot || work->options->type == CD_TYPE_LABEL ? 1 : width);
    } else if (by_slot) {
        if (cd_reserve(&state->order, &state->order_capacity, entries, sizeof *state->order, err) != CD_OK)
            return err->status;
        order_by_slot(rows, row, state->order);
        out = write_slots(out, piece, outputs, state, entries);
    } else {
        out = cd_write_answer(out, work->options, work->model, state->answer);
        out = cd_write_reasons(out, &state->explanation, work->names);
    }
    if (work->options->comments) { /* An id must come through byte for byte, in any encoding. */
        *out++ = '\t';
        out =
            cd_escape(out, comment ? rows->comments + rows->comment_start[row] : "", comment, CD_KEEP_BYTES);
    }
    cd_page_end_line(&state->page, out);
    return CD_OK;
}

static cd_status write_csv_row(const prediction *work, worker_state *state, const cd_rows *rows, size_t row,
                               cd_error *err)
{
    cd_csv_line line = {.options = work->options, .model = work->model, .page = &state->page};
    for (size_t i = 0; i < rows->kept_count; i++) {
        size_t size;
        const char *text = cd_kept_cell(rows, row, i, &size);
        cd_csv_add_text(&line, text, size, err);
    }
    cd_csv_add_answer(&line, cd_row_is_bad(rows, row) ? NULL : state->answer, err);
    if (work->options->given[OPT_EXPLAIN])
        cd_csv_add_explanation(&line, cd_row_is_bad(rows, row) ? NULL : &state->explanation, work->reasons,
                               err);
    state->guarded |= line.guarded;
    return cd_csv_end_line(&line, err);
}

static void note_guard(prediction *work, bool guarded)
{
    if (guarded && !work->noted_guard)
        cd_inform(work->call->events, CD_GUARD_NOTE);
    work->noted_guard |= guarded;
}

static cd_status print_titles(void *context, const char *const *kept_names, size_t count, cd_error *err)
{
    prediction *work = context;
    cd_page page = {0};
    cd_csv_line line = {.options = work->options, .model = work->model, .page = &page};
    for (size_t i = 0; i < count; i++)
        cd_csv_add_text(&line, kept_names[i], strlen(kept_names[i]), err);
    cd_csv_add_titles(&line, err);
    if (work->options->given[OPT_EXPLAIN])
        cd_csv_add_explanation_titles(&line, work->reasons, err);
    if (err->status == CD_OK && cd_csv_end_line(&line, err) == CD_OK)
        cd_send(work->call->events, page.text, page.size, err);
    note_guard(work, line.guarded);
    free(page.text);
    return err->status;
}

static cd_status write_piece(void *context, int worker, const cd_scored *piece, cd_error *err)
{
    const prediction *work = context;
    worker_state *state = &work->workers[worker];
    state->answers.width = cd_answer_width(work->options, work->model);
    cd_reserve(&state->answer, &state->answer_capacity, state->answers.width, sizeof *state->answer, err);
    if (work->options->given[OPT_EXPLAIN])
        cd_start_explaining(&state->explanation, work->model, err);
    for (size_t row = 0; row < piece->rows->count && err->status == CD_OK; row++) {
        const bool is_bad = cd_row_is_bad(piece->rows, row);
        if (!is_bad && work->options->given[OPT_EXPLAIN] &&
            cd_explain(&state->explanation, work->model, piece, row, work->reasons, err) != CD_OK)
            return err->status;
        if (!is_bad && !work->options->by_slot)
            cd_find_answer(work->options, work->model, piece->numbers + row * (size_t)work->model->outputs,
                           state->answer);
        if (work->call->answers)
            cd_answers_add(&state->answers, is_bad ? NULL : state->answer, 1, err);
        else if (work->model->encoding)
            write_csv_row(work, state, piece->rows, row, err);
        else
            write_row(work, state, piece, row, err);
    }
    return err->status;
}

static cd_status print_piece(void *context, int worker, cd_error *err)
{
    prediction *work = context;
    worker_state *state = &work->workers[worker];
    note_guard(work, state->guarded);
    const size_t size = state->page.size, rows = state->answers.rows;
    state->page.size = state->answers.rows = 0;
    return work->call->answers ? cd_answers_add(work->call->answers, state->answers.values, rows, err)
                               : cd_send(work->call->events, state->page.text, size, err);
}

static cd_status check_usage(const cd_options *options, cd_error *err)
{
    if (options->by_slot && options->given[OPT_TYPE] && options->type != CD_TYPE_MARGIN)
        return cd_fail_usage(err, "--by-slot divides the margin, and goes with no other --type");
    return CD_OK;
}

static cd_status check_model(void *context, const cd_model *model, cd_error *err)
{
    const prediction *work = context;
    if (work->model && (work->model->scheme == CD_MULTI_LABEL) != (model->scheme == CD_MULTI_LABEL))
        return cd_fail(err, "%s takes its rows in another form, as only one of the models is multi-label",
                       work->options->model);
    if (work->model && work->model->encoding && !cd_csv_titles_agree(work->model, model))
        return cd_fail(err, "%s has other classes or targets than the header that was written",
                       work->options->model);
    if (work->model && work->reasons > 0 && work->model->needs_offsets != model->needs_offsets)
        return cd_fail(err, "%s has other explanations, as only one of the models has offsets",
                       work->options->model);
    return cd_check_explanations(work->call, model, err) == CD_OK
               ? cd_check_answers(work->options, model, err)
               : err->status;
}

cd_status cd_predict(cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    cd_scoring scoring = {0};
    prediction work = {.call = call, .options = options};
    if (check_usage(options, err) != CD_OK || cd_scoring_read_model(&scoring, call, err) != CD_OK ||
        check_model(&work, scoring.model, err) != CD_OK ||
        (options->names && cd_read_names(options->names, &work.names, err) != CD_OK))
        goto done;
    work.model = scoring.model;
    work.reasons = cd_most_reasons(options, work.model);
    if (call->answers)
        call->answers->width = cd_answer_width(options, work.model);
    work.workers = cd_allocate((size_t)options->threads, sizeof *work.workers, err);
    if (work.workers && cd_scoring_run(&scoring, call,
                                       &(cd_score_sink){&work, write_piece, print_piece, check_model,
                                                        call->answers ? NULL : print_titles},
                                       err) == CD_OK)
        cd_done(call);
done:
    for (int worker = 0; work.workers && worker < options->threads; worker++) {
        free(work.workers[worker].page.text);
        free(work.workers[worker].order);
        free(work.workers[worker].explanation.reasons);
        free(work.workers[worker].explanation.means);
        free(work.workers[worker].answer);
        free(work.workers[worker].answers.values);
    }
    free(work.workers);
    cd_names_free(work.names);
    cd_scoring_free(&scoring);
    return err->status;
}
