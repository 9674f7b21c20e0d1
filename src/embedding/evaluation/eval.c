/* Scores the rows, and gathers what the report and the plot need of them. */
#include "base/memory.h"
#include "embedding/evaluation/evaluation.h"
#include "embedding/scoring/answers.h"
#include "embedding/scoring/scoring.h"
#include "io/file/replace.h"
#include "io/text/format.h"

#include <stdlib.h>

/* Each piece is tallied apart and added in input order, so the sums do not depend on the threads. */
typedef struct {
    const cd_options *options;
    cd_findings total;
    cd_findings *parts;
} evaluation;

static bool ranks_rows(const cd_options *options)
{
    return options->given[OPT_CALIBRATION] || options->plot;
}

/* A table's level is its last kept cell. */
static cd_status add_to_level(cd_levels *levels, const cd_scored *piece, size_t row, cd_outcome outcome,
                              cd_error *err)
{
    if (piece->rows->kept_count == 0) {
        const cd_number_text number = cd_double_text(piece->given.groups[row] + 0.0);
        return cd_levels_add(levels, number.text, strlen(number.text), outcome, err);
    }
    static const char missing[] = "(missing)";
    size_t size;
    const char *level = cd_kept_cell(piece->rows, row, piece->rows->kept_count - 1, &size);
    return cd_levels_add(levels, size > 0 ? level : missing,
                         size > 0 ? strnlen(level, size) : strlen(missing), outcome, err);
}

static cd_status add_row(const cd_options *options, cd_findings *part, const cd_scored *piece,
                         const cd_judged_row *row, cd_error *err)
{
    if (cd_tally_add(&part->tally, row, err) != CD_OK || row->weight == 0 ||
        !(ranks_rows(options) || options->given[OPT_BY]))
        return err->status;
    double score;
    const cd_outcome outcome = cd_outcome_of(&part->tally, row, &score);
    if (options->given[OPT_BY])
        add_to_level(&part->levels, piece, row->row, outcome, err);
    return ranks_rows(options) ? cd_ranking_add(&part->ranking, score, outcome, err) : err->status;
}

static cd_status take_piece(void *context, int worker, const cd_scored *piece, cd_error *err)
{
    const evaluation *work = context;
    const cd_model *model = work->total.tally.model;
    const cd_rows *rows = piece->rows;
    for (size_t row = 0; row < rows->count && err->status == CD_OK; row++) {
        const cd_judged_row judged = {.margins = piece->numbers + row * (size_t)model->outputs,
                                      .labels = rows->labels,
                                      .lists = rows->lists,
                                      .row = row,
                                      .weight = piece->given.weights ? piece->given.weights[row] : 1,
                                      .offset = piece->given.offsets ? piece->given.offsets[row] : 0};
        char why[CD_REASON_BYTES];
        if (judged.weight > 0 && !cd_row_fits(model, rows->labels, rows->lists, row, why) &&
            cd_rows_reject(rows, row, err, "%s", why) != CD_OK)
            return err->status;
        if (!cd_row_is_bad(rows, row))
            add_row(work->options, &work->parts[worker], piece, &judged, err);
    }
    return err->status;
}

static cd_status absorb_piece(void *context, int worker, cd_error *err)
{
    evaluation *work = context;
    cd_findings *part = &work->parts[worker];
    cd_tally_absorb(&work->total.tally, &part->tally, err);
    cd_ranking_absorb(&work->total.ranking, &part->ranking, err);
    return cd_levels_absorb(&work->total.levels, &part->levels, err);
}

static cd_status check_usage(const cd_options *options, const cd_model *model, cd_error *err)
{
    static const cd_option_id of_one_prediction[] = {OPT_CALIBRATION, OPT_BY, OPT_PLOT};
    const bool has_several = model->scheme == CD_MULTI_LABEL || model->scheme == CD_MULTI_TARGET;
    for (size_t i = 0; i < CD_LENGTH(of_one_prediction); i++)
        if (has_several && options->given[of_one_prediction[i]])
            return cd_fail_usage(err,
                                 "--%s needs one prediction a row, and %s has %d; --per-class judges each",
                                 options->given[of_one_prediction[i]], options->model, model->outputs);
    if (options->per_class && model->class_count == 0 && !has_several)
        return cd_fail_usage(err, "--per-class needs classes or several targets, and the loss of %s is %s",
                             options->model, cd_losses[model->loss.kind].name);
    if (options->plot && cd_output_is_stdout(options->plot))
        return cd_fail_usage(err, "--plot needs a file, since the metrics go to standard output");
    return options->plot ? cd_output_check(options->plot, err) : CD_OK;
}

static cd_status open_tallies(evaluation *work, const cd_model *model, cd_error *err)
{
    const cd_options *options = work->options;
    cd_tally *total = &work->total.tally;
    *total = (cd_tally){.model = model, .has_offsets = options->data.offsets.name != NULL};
    total->has_offsets |= cd_has_offset_column(model->encoding) && !options->no_offsets;
    if (cd_choose_threshold(options, model, &total->threshold, err) != CD_OK)
        return err->status;
    work->parts = cd_allocate((size_t)options->threads, sizeof *work->parts, err);
    for (int worker = 0; work->parts && worker < options->threads; worker++) {
        work->parts[worker].tally = *total;
        cd_tally_open(&work->parts[worker].tally, err);
    }
    return cd_tally_open(total, err);
}

/* The plot is put in place last, so that a failure leaves the old one. */
static cd_status deliver(const cd_call *call, cd_findings *findings, cd_error *err)
{
    const cd_options *options = call->options;
    cd_output *plot = NULL;
    cd_phase(call->events, "metrics");
    if (ranks_rows(options))
        cd_ranking_sort(&findings->ranking, err);
    if (err->status == CD_OK && options->plot && cd_output_open(options->plot, &plot, err) == CD_OK)
        cd_eval_draw(options, findings, cd_output_stream(plot), err);
    if (err->status == CD_OK && cd_eval_report(call, findings, err) == CD_OK && plot)
        cd_output_commit(plot, err);
    cd_output_close(plot);
    return err->status;
}

static void free_findings(cd_findings *findings)
{
    cd_tally_free(&findings->tally);
    cd_ranking_free(&findings->ranking);
    cd_levels_free(&findings->levels);
}

cd_status cd_eval(cd_call *call, cd_error *err)
{
    cd_scoring scoring = {0};
    evaluation work = {.options = call->options};
    if (cd_scoring_read_model(&scoring, call, err) == CD_OK &&
        check_usage(call->options, scoring.model, err) == CD_OK &&
        open_tallies(&work, scoring.model, err) == CD_OK &&
        cd_scoring_run(&scoring, call, &(cd_score_sink){&work, take_piece, absorb_piece, NULL, NULL}, err) ==
            CD_OK &&
        deliver(call, &work.total, err) == CD_OK)
        cd_done(call);
    for (int worker = 0; work.parts && worker < call->options->threads; worker++)
        free_findings(&work.parts[worker]);
    free(work.parts);
    free_findings(&work.total);
    cd_scoring_free(&scoring);
    return err->status;
}
