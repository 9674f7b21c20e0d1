/* A model's metrics on labelled rows. */
#include "base/memory.h"
#include "embedding/scoring/answers.h"
#include "embedding/scoring/scoring.h"
#include "io/text/json.h"
#include "model/metrics.h"
#include "model/model.h"

#include <stdlib.h>

/* Each piece is tallied apart and added in input order, so the sums do not depend on the threads. */
typedef struct {
    cd_tally total;
    cd_tally *parts;
} evaluation;

static cd_status tally_piece(void *context, int worker, const cd_scored *piece, cd_error *err)
{
    cd_tally *part = &((evaluation *)context)->parts[worker];
    const cd_rows *rows = piece->rows;
    for (size_t row = 0; row < rows->count; row++) {
        const double weight = piece->given.weights ? piece->given.weights[row] : 1;
        char why[CD_REASON_BYTES];
        if (weight > 0 && !cd_row_fits(part->model, rows->labels, rows->lists, row, why) &&
            cd_rows_reject(rows, row, err, "%s", why) != CD_OK)
            return err->status;
        if (cd_row_is_bad(rows, row))
            continue;
        if (cd_tally_add(part, piece->numbers + row * (size_t)part->model->outputs, rows->labels[row], weight,
                         piece->given.offsets ? piece->given.offsets[row] : 0, err) != CD_OK)
            return err->status;
    }
    return CD_OK;
}

static cd_status add_piece(void *context, int worker, cd_error *err)
{
    evaluation *work = context;
    return cd_tally_absorb(&work->total, &work->parts[worker], err);
}

static cd_status report(const cd_call *call, const cd_tally *total, cd_error *err)
{
    cd_phase(call->events, "metrics");
    cd_metrics metrics;
    if (cd_tally_metrics(total, &metrics, err) != CD_OK)
        return err->status;
    cJSON *object = cJSON_CreateObject();
    cd_json_count(object, "rows", total->rows);
    for (int i = 0; i < metrics.count; i++)
        cd_json_number(object, metrics.items[i].name, metrics.items[i].value);
    return cd_report(call->events, object, call->options->json ? CD_PRINT_JSON : CD_PRINT_LINES, err);
}

cd_status cd_eval(cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    cd_scoring scoring = {0};
    evaluation work = {.total = {.has_offsets = options->data.offsets.name != NULL}};
    if (cd_scoring_read_model(&scoring, call, err) != CD_OK ||
        cd_choose_threshold(options, scoring.model, &work.total.threshold, err) != CD_OK)
        goto done;
    if (scoring.model->scheme != CD_ONE_LABEL) {
        cd_fail(err, "eval has no metrics for independent outputs");
        goto done;
    }
    work.total.model = scoring.model;
    work.parts = cd_allocate((size_t)options->threads, sizeof *work.parts, err);
    if (!work.parts)
        goto done;
    for (int worker = 0; worker < options->threads; worker++)
        work.parts[worker] = work.total;
    if (cd_scoring_run(&scoring, call, &(cd_score_sink){&work, tally_piece, add_piece, NULL}, err) == CD_OK &&
        report(call, &work.total, err) == CD_OK)
        cd_done(call);
done:
    for (int worker = 0; work.parts && worker < options->threads; worker++)
        cd_tally_free(&work.parts[worker]);
    free(work.parts);
    cd_tally_free(&work.total);
    cd_scoring_free(&scoring);
    return err->status;
}
