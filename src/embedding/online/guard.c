#include "embedding/online/update.h"

#include "base/memory.h"
#include "embedding/scoring/scoring.h"
#include "model/loss.h"
#include "model/softmax.h"
#include "model/stream_classes.h"

#include <stdlib.h>

/* With a row's weight v, and d = its new loss - its old loss, the sums of: */
enum { WEIGHT, OLD_LOSS, NEW_LOSS, OLD_EXCESS, V_D, VV, VV_D, VV_DD, SUMS };

/* Each piece is added up apart and then in input order, so the verdict does not depend on the threads. */
typedef struct {
    const cd_model *model;
    double total[SUMS];
    double (*parts)[SUMS];
} comparison;

static cd_status check_usage(const cd_options *options, const cd_model *old, cd_error *err)
{
    const cd_option_id companions[] = {OPT_VALID_LABELS, OPT_VALID_WEIGHTS, OPT_VALID_OFFSETS};
    for (size_t i = 0; i < CD_LENGTH(companions); i++)
        if (options->given[companions[i]] && !options->given[OPT_VALID])
            return cd_fail_usage(err, "--%s goes with --valid", options->given[companions[i]]);
    if (options->given[OPT_VALID] && old && old->needs_offsets && !cd_has_offset_column(old->encoding) &&
        !options->valid.offsets.name && !options->no_offsets)
        return cd_fail_usage(err, "with offsets, --valid needs --valid-offsets FILE");
    return CD_OK;
}

cd_status cd_guard_start(cd_guard *guard, const cd_call *call, const cd_model *old, cd_error *err)
{
    const cd_options *options = call->options;
    if (check_usage(options, old, err) != CD_OK || !options->given[OPT_VALID])
        return err->status;
    guard->events = call->events;
    guard->options = *options;
    guard->options.data = options->valid;

    cd_input *input;
    cd_call_open(call, &options->valid, NULL, (cd_input_options){.held_out = true}, &input, err);
    cd_input_close(input);
    if (err->status != CD_OK || !old)
        return err->status;
    const size_t row_bytes = (size_t)old->outputs * sizeof(double);
    guard->old = (cd_model){.outputs = old->outputs,
                            .count = old->count,
                            .keys = cd_copy_of(old->keys, old->count, sizeof *old->keys, err),
                            .weights = cd_copy_of(old->weights, old->count, row_bytes, err),
                            .bias = cd_copy_of(old->bias, 1, row_bytes, err)};
    return err->status;
}

/* A model whose outputs are the old one's and then the new one's, so that one pass scores both. */
static cd_status join_models(const cd_model *old, const cd_model *model, cd_model *both, cd_error *err)
{
    const size_t outputs = (size_t)model->outputs, bytes = outputs * sizeof(double);
    both->outputs = 2 * model->outputs;
    if (cd_model_allocate(both, model->count, err) != CD_OK)
        return err->status;
    memcpy(both->bias, old->bias, bytes);
    memcpy(both->bias + outputs, model->bias, bytes);
    for (size_t i = 0, in_old = 0; i < model->count; i++) {
        both->keys[i] = model->keys[i];
        if (in_old < old->count && old->keys[in_old] == model->keys[i])
            memcpy(both->weights + 2 * i * outputs, old->weights + in_old++ * outputs, bytes);
        memcpy(both->weights + (2 * i + 1) * outputs, model->weights + i * outputs, bytes);
    }
    return CD_OK;
}

/* Summed over independent outputs. With no `margins`, the least that it can be. */
static double loss_of(const cd_model *model, const double *margins, const cd_rows *rows, size_t row)
{
    double sum = 0;
    for (int k = 0; k < model->outputs; k++) {
        const double target = cd_target_of_row(model, rows->labels, rows->lists, row, k);
        if (model->loss.kind == CD_SOFTMAX)
            return margins ? cd_softmax_loss(cd_softmax_of(margins, model->outputs, 1), margins[(int)target])
                           : 0;
        sum +=
            margins ? cd_loss_value(model->loss, margins[k], target) : cd_saturated_loss(model->loss, target);
    }
    return sum;
}

static cd_status compare_piece(void *context, int worker, const cd_scored *piece, cd_error *err)
{
    const comparison *work = context;
    const cd_model *model = work->model;
    const cd_rows *rows = piece->rows;
    double sums[SUMS] = {0};
    for (size_t row = 0; row < rows->count; row++) {
        const double given = piece->given.weights ? piece->given.weights[row] : 1, label = rows->labels[row];
        char why[CD_REASON_BYTES];
        if (given > 0 && !cd_row_fits(model, rows->labels, rows->lists, row, why) &&
            cd_rows_reject(rows, row, err, "%s", why) != CD_OK)
            return err->status;
        if (given == 0 || cd_row_is_bad(rows, row))
            continue;
        const double *margins = piece->numbers + 2 * row * (size_t)model->outputs;
        const double v = given * cd_class_weight(model, label);
        const double before = loss_of(model, margins, rows, row),
                     after = loss_of(model, margins + model->outputs, rows, row);
        const double d = after - before;
        const double terms[SUMS] = {
            [WEIGHT] = v,           [OLD_LOSS] = v * before,
            [NEW_LOSS] = v * after, [OLD_EXCESS] = v * (before - loss_of(model, NULL, rows, row)),
            [V_D] = v * d,          [VV] = v * v,
            [VV_D] = v * v * d,     [VV_DD] = v * v * d * d};
        for (int i = 0; i < SUMS; i++)
            sums[i] += terms[i];
    }
    memcpy(work->parts[worker], sums, sizeof sums);
    return CD_OK;
}

static cd_status add_piece(void *context, int worker, cd_error *err)
{
    comparison *work = context;
    for (int i = 0; i < SUMS; i++)
        work->total[i] += work->parts[worker][i];
    return err->status;
}

/* The rise must be too large for chance, and large enough to matter. Damage to a few rows has a standard
 * error as large as itself, so a rise of a tenth counts in any case. Shares are of the old deviance. */
static bool is_clearly_worse(const double *sums)
{
    const double rise = sums[V_D] / sums[WEIGHT], excess = fmax(sums[OLD_EXCESS] / sums[WEIGHT], 0);
    const double squares = sums[VV_DD] - 2 * rise * sums[VV_D] + rise * rise * sums[VV];
    if (isnan(rise))
        return !isfinite(sums[NEW_LOSS]);
    return rise > 0.1 * excess || (rise > 0.005 * excess && rise > 2 * sqrt(fmax(squares, 0)) / sums[WEIGHT]);
}

static cd_status judge(cd_guard *guard, const double *sums, cd_error *err)
{
    if (sums[WEIGHT] == 0)
        return cd_fail(err, "--valid has no rows, or only rows of weight 0");
    guard->compared = true;
    guard->old_loss = sums[OLD_LOSS] / sums[WEIGHT];
    guard->new_loss = sums[NEW_LOSS] / sums[WEIGHT];
    if (is_clearly_worse(sums))
        return cd_fail(err,
                       "%s was kept as it was: the update would raise the loss on --valid from %.6g to %.6g",
                       guard->options.model, guard->old_loss, guard->new_loss);
    cd_inform(guard->events, "the loss on --valid goes from %.6g to %.6g", guard->old_loss, guard->new_loss);
    return CD_OK;
}

cd_status cd_guard_check(cd_guard *guard, const cd_model *model, cd_error *err)
{
    if (guard->old.outputs == 0)
        return CD_OK;
    cd_scoring scoring = {.stream = {.model = model, .held_out = true}, 0};
    const cd_call call = {
        .options = &guard->options, .events = guard->events, .model = &scoring.loaded.model};
    comparison work = {.model = model,
                       .parts = cd_allocate((size_t)guard->options.threads, sizeof *work.parts, err)};
    const cd_score_sink sink = {.context = &work, .take = compare_piece, .commit = add_piece};
    if (join_models(&guard->old, model, &scoring.loaded.model, err) == CD_OK &&
        cd_scoring_read_model(&scoring, &call, err) == CD_OK &&
        cd_scoring_run(&scoring, &call, &sink, err) == CD_OK)
        judge(guard, work.total, err);
    cd_scoring_free(&scoring);
    free(work.parts);
    return err->status;
}
