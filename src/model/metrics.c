#include "model/metrics.h"

#include "base/memory.h"
#include "model/loss.h"
#include "model/softmax.h"

#include <stdlib.h>

/* All are sums over rows, times the row's weight. */
enum {
    WEIGHT,
    LOSS,
    LABEL,
    PREDICTION,
    CORRECT,
    CALLED_POSITIVE,
    TRUE_POSITIVE,
    SQUARED_ERROR,
    ABSOLUTE_ERROR,
    SATURATED_LOSS, /* at the margin that suits the row best */
    OFFSET_LOSS,    /* at the offset alone */
    SCALED_LABEL,   /* these two give the best constant to add to the offsets */
    SCALED_WEIGHT,
    SUM_COUNT
};
_Static_assert((int)SUM_COUNT <= (int)CD_TALLY_SUMS, "a tally holds every sum");

static uint64_t ordered_bits(double x)
{
    uint64_t bits;
    x += 0.0; /* -0 ties with 0 */
    memcpy(&bits, &x, sizeof bits);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

static cd_status reserve_ranks(cd_tally *tally, size_t more, cd_error *err)
{
    const size_t needed = tally->ranked + more;
    if (needed > CD_MAX_ROWS)
        return cd_fail(err, "the AUC takes at most %d rows", CD_MAX_ROWS);
    if (cd_reserve(&tally->scores, &tally->score_capacity, needed, sizeof *tally->scores, err) != CD_OK)
        return err->status;
    return cd_reserve(&tally->signed_weights, &tally->weight_capacity, needed, sizeof(double), err);
}

static void add_class_row(cd_tally *tally, const double *margins, double label, double weight)
{
    const cd_model *model = tally->model;
    const int position = cd_class_of(model->classes, model->class_count, label);
    const cd_softmax sum = cd_softmax_of(margins, model->outputs, 1);
    tally->class_weights[position] += weight;
    tally->sums[LOSS] += weight * cd_softmax_loss(sum, margins[position]);
    tally->sums[CORRECT] += weight * (cd_likeliest_class(model, margins) == position);
    tally->sums[LABEL] += weight * label;
    for (int k = 0; k < model->outputs; k++)
        tally->sums[PREDICTION] += weight * cd_softmax_probability(sum, margins[k]) * model->classes[k];
}

static void add_binary_row(cd_tally *tally, double margin, double label, double weight)
{
    const cd_model *model = tally->model;
    const double target = cd_loss_target(model->loss, model->classes, model->class_count, label);
    double response = margin;
    cd_margins_to_responses(model, &response);
    const bool positive = target > 0, called = response > tally->threshold;
    tally->class_weights[positive] += weight;
    tally->sums[LOSS] += weight * cd_loss_value(model->loss, margin, target);
    tally->sums[LABEL] += weight * positive;
    tally->sums[PREDICTION] += weight * response;
    tally->sums[CORRECT] += weight * (called == positive);
    tally->sums[CALLED_POSITIVE] += weight * called;
    tally->sums[TRUE_POSITIVE] += weight * (called && positive);
    tally->scores[tally->ranked] = ordered_bits(margin);
    tally->signed_weights[tally->ranked++] = weight * target;
}

/* Chan's formula, which keeps its digits when labels are large and close together. */
static void merge_spread(cd_tally *tally, double weight, double mean, double spread)
{
    if (weight == 0)
        return;
    const double share = weight / (tally->sums[WEIGHT] + weight), distance = mean - tally->label_mean;
    tally->label_spread += spread + distance * distance * share * tally->sums[WEIGHT];
    tally->label_mean += distance * share;
}

static double variance_power(cd_loss loss)
{
    return cd_losses[loss.kind].variance_power > 0 ? cd_losses[loss.kind].variance_power : loss.parameter;
}

static void add_regression_row(cd_tally *tally, double margin, double label, double weight, double offset)
{
    const cd_loss loss = tally->model->loss;
    double response = margin;
    cd_margins_to_responses(tally->model, &response);
    merge_spread(tally, weight, label, 0);
    tally->sums[LOSS] += weight * cd_loss_value(loss, margin, label);
    tally->sums[LABEL] += weight * label;
    tally->sums[PREDICTION] += weight * response;
    tally->sums[SQUARED_ERROR] += weight * (response - label) * (response - label);
    tally->sums[ABSOLUTE_ERROR] += weight * fabs(response - label);
    tally->sums[SATURATED_LOSS] += weight * cd_saturated_loss(loss, label);
    if (!cd_losses[loss.kind].log_link || loss.kind == CD_NEGATIVE_BINOMIAL)
        return;
    tally->sums[OFFSET_LOSS] += weight * cd_loss_value(loss, offset, label);
    tally->sums[SCALED_LABEL] += weight * label * exp((1 - variance_power(loss)) * offset);
    tally->sums[SCALED_WEIGHT] += weight * exp((2 - variance_power(loss)) * offset);
}

cd_status cd_tally_add(cd_tally *tally, const double *margins, double label, double weight, double offset,
                       cd_error *err)
{
    tally->rows++;
    if (weight == 0)
        return CD_OK;
    if (tally->model->loss.kind == CD_SOFTMAX)
        add_class_row(tally, margins, label, weight);
    else if (tally->model->class_count == 0)
        add_regression_row(tally, margins[0], label, weight, offset);
    else if (reserve_ranks(tally, 1, err) == CD_OK)
        add_binary_row(tally, margins[0], label, weight);
    else
        return err->status;
    tally->sums[WEIGHT] += weight;
    return CD_OK;
}

cd_status cd_tally_absorb(cd_tally *total, cd_tally *part, cd_error *err)
{
    if (part->ranked > 0) {
        if (reserve_ranks(total, part->ranked, err) != CD_OK)
            return err->status;
        memcpy(total->scores + total->ranked, part->scores, part->ranked * sizeof *part->scores);
        memcpy(total->signed_weights + total->ranked, part->signed_weights, part->ranked * sizeof(double));
    }
    total->ranked += part->ranked;
    total->rows += part->rows;
    merge_spread(total, part->sums[WEIGHT], part->label_mean, part->label_spread);
    for (int k = 0; k < SUM_COUNT; k++)
        total->sums[k] += part->sums[k];
    for (int k = 0; k < total->model->class_count; k++)
        total->class_weights[k] += part->class_weights[k];

    part->ranked = part->rows = 0;
    part->label_mean = part->label_spread = 0;
    memset(part->sums, 0, sizeof part->sums);
    memset(part->class_weights, 0, sizeof part->class_weights);
    return CD_OK;
}

void cd_tally_free(cd_tally *tally)
{
    free(tally->scores);
    free(tally->signed_weights);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* The weight of the pairs whose positive row has the larger score. A tie counts half. */
static double ordered_pairs(const cd_tally *tally, const uint64_t *scores, const uint32_t *rows)
{
    double pairs = 0, negatives_below = 0;
    for (size_t i = 0; i < tally->ranked;) {
        double positives = 0, negatives = 0;
        for (const uint64_t score = scores[i]; i < tally->ranked && scores[i] == score; i++) {
            const double weight = tally->signed_weights[rows[i]];
            positives += fmax(weight, 0);
            negatives += fmax(-weight, 0);
        }
        pairs += positives * (negatives_below + negatives / 2);
        negatives_below += negatives;
    }
    return pairs;
}

static double area_under_curve(const cd_tally *tally, cd_error *err)
{
    const double all_pairs = tally->class_weights[0] * tally->class_weights[1];
    if (all_pairs == 0)
        return NAN;
    double area = NAN;
    uint64_t *sorted_scores = cd_allocate(tally->ranked, sizeof *sorted_scores, err);
    uint32_t *rows = cd_allocate(tally->ranked, 2 * sizeof *rows, err);

    if (sorted_scores && rows) {
        uint32_t *sorted_rows = rows + tally->ranked;
        for (size_t i = 0; i < tally->ranked; i++)
            rows[i] = (uint32_t)i;
        if (cd_sort_pairs(tally->scores, rows, sorted_scores, sorted_rows, (int64_t)tally->ranked, 64, err) ==
            CD_OK)
            area = ordered_pairs(tally, sorted_scores, sorted_rows) / all_pairs;
    }

    free(rows);
    free(sorted_scores);
    return area;
}

/* The summed loss of the best model that has a bias and the offsets, but no weights. */
static double null_loss(const cd_tally *tally)
{
    const cd_model *model = tally->model;
    const double *sums = tally->sums;
    if (model->class_count > 0) {
        double entropy = 0;
        for (int k = 0; k < model->class_count; k++)
            entropy -= cd_x_log_x(tally->class_weights[k] / sums[WEIGHT]);
        return tally->has_offsets ? NAN : sums[WEIGHT] * entropy; /* With offsets it has no closed form. */
    }
    if (model->loss.kind == CD_BINOMIAL || model->loss.kind == CD_NEGATIVE_BINOMIAL)
        return tally->has_offsets ? NAN
                                  : sums[WEIGHT] * cd_saturated_loss(model->loss, sums[LABEL] / sums[WEIGHT]);
    /* As the bias moves, all rows' loss changes as that of one row with this label does. */
    const double label = sums[SCALED_LABEL] / sums[SCALED_WEIGHT];
    return sums[OFFSET_LOSS] + sums[SCALED_WEIGHT] * (cd_saturated_loss(model->loss, label) -
                                                      cd_loss_value(model->loss, 0, label));
}

static void list(cd_metrics *metrics, const char *name, double value)
{
    metrics->items[metrics->count].name = name;
    metrics->items[metrics->count++].value = value;
}

cd_status cd_tally_metrics(const cd_tally *tally, cd_metrics *metrics, cd_error *err)
{
    const cd_loss_traits *traits = &cd_losses[tally->model->loss.kind];
    const double *sums = tally->sums, weight = sums[WEIGHT];
    metrics->count = 0;
    list(metrics, "mean_loss", ratio(sums[LOSS], weight));
    list(metrics, "mean_label", ratio(sums[LABEL], weight));
    list(metrics, "mean_prediction", ratio(sums[PREDICTION], weight));
    if (tally->model->class_count > 0) {
        list(metrics, "accuracy", ratio(sums[CORRECT], weight));
    } else {
        list(metrics, "rmse", sqrt(ratio(sums[SQUARED_ERROR], weight)));
        list(metrics, "mae", ratio(sums[ABSOLUTE_ERROR], weight));
        list(metrics, "r2", 1 - ratio(sums[SQUARED_ERROR], tally->label_spread));
    }
    if (traits->labels == CD_TWO_CLASSES) {
        list(metrics, "precision", ratio(sums[TRUE_POSITIVE], sums[CALLED_POSITIVE]));
        list(metrics, "recall", ratio(sums[TRUE_POSITIVE], tally->class_weights[1]));
        list(metrics, "auc", area_under_curve(tally, err));
    }
    if (traits->log_link || traits->probabilistic) {
        list(metrics, "deviance", weight > 0 ? 2 * (sums[LOSS] - sums[SATURATED_LOSS]) : NAN);
        list(metrics, "null_deviance", weight > 0 ? 2 * (null_loss(tally) - sums[SATURATED_LOSS]) : NAN);
    }
    return err->status;
}
