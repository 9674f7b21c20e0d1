#include "model/metrics.h"

#include "base/limits.h"
#include "base/memory.h"
#include "model/softmax.h"

#include <stdlib.h>

enum { TOP_CLASSES = 5 };

/* All are sums over rows, times the row's weight. */
enum {
    WEIGHT, /* for a class: of the rows that have it */
    LOSS,
    LABEL,
    PREDICTION,
    CORRECT, /* for a class: of the rows that have it and were given it */
    CALLED,  /* for a class: of the rows that were given it */
    IN_TOP,  /* the class is among the TOP_CLASSES likeliest, or the likeliest label is in the list */
    SQUARED_ERROR,
    ABSOLUTE_ERROR,
    SATURATED_LOSS, /* at the margin that suits the row best */
    OFFSET_LOSS,    /* at the offset alone */
    SCALED_LABEL,   /* these two give the best constant to add to the offsets */
    SCALED_WEIGHT,
    SUM_COUNT
};

typedef struct cd_sums {
    double of[SUM_COUNT];
    double label_mean, label_spread; /* a target's weighted mean, and sum of squared distances from it */
} cd_sums;

int cd_tally_parts(const cd_tally *tally)
{
    return CD_MAX(tally->model->class_count, tally->model->outputs);
}

static cd_sums *part_of(const cd_tally *tally, int part)
{
    return &tally->sums[1 + part];
}

cd_status cd_tally_open(cd_tally *tally, cd_error *err)
{
    tally->sums = cd_allocate(1 + (size_t)cd_tally_parts(tally), sizeof *tally->sums, err);
    tally->responses = cd_allocate((size_t)tally->model->outputs, sizeof *tally->responses, err);
    return err->status;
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

static void count_class(cd_tally *tally, int own, int called, double weight)
{
    part_of(tally, own)->of[WEIGHT] += weight;
    part_of(tally, own)->of[CORRECT] += weight * (called == own);
    part_of(tally, called)->of[CALLED] += weight;
    tally->sums->of[CORRECT] += weight * (called == own);
}

static void add_class_row(cd_tally *tally, const cd_judged_row *row)
{
    const cd_model *model = tally->model;
    const double *margins = row->margins, label = row->labels[row->row];
    const int own = cd_class_of(model->classes, model->class_count, label);
    double loss = 0, prediction = 0;
    int ahead = 0;
    for (int k = 0; k < model->outputs; k++) {
        ahead += margins[k] > margins[own] || (margins[k] == margins[own] && k < own);
        prediction += tally->responses[k] * model->classes[k];
        if (model->scheme == CD_ONE_VS_REST)
            loss += cd_loss_value(model->loss, margins[k], k == own ? 1 : -1);
    }
    if (model->loss.kind == CD_SOFTMAX)
        loss = cd_softmax_loss(cd_softmax_of(margins, model->outputs, 1), margins[own]);
    count_class(tally, own, cd_likeliest_class(model, margins), row->weight);
    tally->sums->of[LOSS] += row->weight * loss;
    tally->sums->of[IN_TOP] += row->weight * (ahead < TOP_CLASSES);
    tally->sums->of[LABEL] += row->weight * label;
    tally->sums->of[PREDICTION] += row->weight * prediction;
}

static void add_binary_row(cd_tally *tally, const cd_judged_row *row)
{
    const double target = cd_target_of_row(tally->model, row->labels, row->lists, row->row, 0);
    count_class(tally, target > 0, tally->responses[0] > tally->threshold, row->weight);
    tally->sums->of[LOSS] += row->weight * cd_loss_value(tally->model->loss, row->margins[0], target);
    tally->sums->of[LABEL] += row->weight * (target > 0);
    tally->sums->of[PREDICTION] += row->weight * tally->responses[0];
    tally->scores[tally->ranked] = cd_ordered_bits(row->margins[0]);
    tally->signed_weights[tally->ranked++] = row->weight * target;
}

static void add_multi_label_row(cd_tally *tally, const cd_judged_row *row)
{
    const cd_model *model = tally->model;
    const int likeliest = cd_likeliest_class(model, row->margins);
    bool is_right = true;
    for (int k = 0; k < model->outputs; k++) {
        const double target = cd_target_of_row(model, row->labels, row->lists, row->row, k);
        const bool has = target > 0, called = tally->responses[k] > tally->threshold;
        part_of(tally, k)->of[WEIGHT] += row->weight * has;
        part_of(tally, k)->of[CALLED] += row->weight * called;
        part_of(tally, k)->of[CORRECT] += row->weight * (has && called);
        tally->sums->of[LOSS] += row->weight * cd_loss_value(model->loss, row->margins[k], target);
        tally->sums->of[IN_TOP] += row->weight * (has && k == likeliest);
        is_right &= has == called;
    }
    tally->sums->of[CORRECT] += row->weight * is_right;
}

/* Chan's formula, which keeps its digits when labels are large and close together. */
static void merge_spread(cd_sums *sums, double weight, double mean, double spread)
{
    if (weight == 0)
        return;
    const double share = weight / (sums->of[WEIGHT] + weight), distance = mean - sums->label_mean;
    sums->label_spread += spread + distance * distance * share * sums->of[WEIGHT];
    sums->label_mean += distance * share;
}

/* 0 unless the variance is a power of the mean. */
static double variance_power(cd_loss loss)
{
    return loss.kind == CD_TWEEDIE ? loss.parameter : cd_losses[loss.kind].variance_power;
}

static void add_target(cd_tally *tally, const cd_judged_row *row, int k)
{
    const cd_loss loss = tally->model->loss;
    const double label = cd_target_of_row(tally->model, row->labels, row->lists, row->row, k);
    const double weight = row->weight, miss = tally->responses[k] - label, power = variance_power(loss);
    double *sums = part_of(tally, k)->of;
    merge_spread(part_of(tally, k), weight, label, 0);
    sums[WEIGHT] += weight;
    sums[LOSS] += weight * cd_loss_value(loss, row->margins[k], label);
    sums[LABEL] += weight * label;
    sums[PREDICTION] += weight * tally->responses[k];
    sums[SQUARED_ERROR] += weight * miss * miss;
    sums[ABSOLUTE_ERROR] += weight * fabs(miss);
    sums[SATURATED_LOSS] += weight * cd_saturated_loss(loss, label);
    if (power == 0)
        return;
    sums[OFFSET_LOSS] += weight * cd_loss_value(loss, row->offset, label);
    sums[SCALED_LABEL] += weight * label * exp((1 - power) * row->offset);
    sums[SCALED_WEIGHT] += weight * exp((2 - power) * row->offset);
}

cd_status cd_tally_add(cd_tally *tally, const cd_judged_row *row, cd_error *err)
{
    const cd_model *model = tally->model;
    tally->rows++;
    if (row->weight == 0)
        return CD_OK;
    memcpy(tally->responses, row->margins, (size_t)model->outputs * sizeof *row->margins);
    cd_margins_to_responses(model, tally->responses);
    tally->sums->of[WEIGHT] += row->weight;
    if (model->class_count == 0)
        for (int k = 0; k < model->outputs; k++)
            add_target(tally, row, k);
    else if (model->scheme == CD_MULTI_LABEL)
        add_multi_label_row(tally, row);
    else if (cd_has_many_outputs(model))
        add_class_row(tally, row);
    else if (reserve_ranks(tally, 1, err) == CD_OK)
        add_binary_row(tally, row);
    return err->status;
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
    part->ranked = part->rows = 0;
    for (int k = 0; k <= cd_tally_parts(total); k++) {
        cd_sums *from = &part->sums[k];
        merge_spread(&total->sums[k], from->of[WEIGHT], from->label_mean, from->label_spread);
        for (int sum = 0; sum < SUM_COUNT; sum++)
            total->sums[k].of[sum] += from->of[sum];
        *from = (cd_sums){0};
    }
    return CD_OK;
}

void cd_tally_free(cd_tally *tally)
{
    free(tally->sums);
    free(tally->responses);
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
    const double all_pairs = part_of(tally, 0)->of[WEIGHT] * part_of(tally, 1)->of[WEIGHT];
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

/* The summed loss of the best model that has a bias and the offsets, but no weights. NaN where that has no
 * closed form. */
static double null_loss_of_target(const cd_tally *tally, const double *sums)
{
    const cd_loss loss = tally->model->loss;
    if (variance_power(loss) == 0)
        return tally->has_offsets ? NAN : sums[WEIGHT] * cd_saturated_loss(loss, sums[LABEL] / sums[WEIGHT]);
    /* As the bias moves, all rows' loss changes as that of one row with this label does. */
    const double label = sums[SCALED_LABEL] / sums[SCALED_WEIGHT];
    return sums[OFFSET_LOSS] +
           sums[SCALED_WEIGHT] * (cd_saturated_loss(loss, label) - cd_loss_value(loss, 0, label));
}

static double null_loss_of_classes(const cd_tally *tally)
{
    const double weight = tally->sums->of[WEIGHT];
    double entropy = 0;
    for (int k = 0; k < tally->model->class_count; k++) {
        const double share = fmin(part_of(tally, k)->of[WEIGHT] / weight, 1);
        entropy -= cd_x_log_x(share) + (tally->model->scheme == CD_ONE_LABEL ? 0 : cd_x_log_x(1 - share));
    }
    return tally->has_offsets ? NAN : weight * entropy;
}

static void list(cd_metrics *metrics, const char *name, double value)
{
    metrics->items[metrics->count].name = name;
    metrics->items[metrics->count++].value = value;
}

static void list_means(cd_metrics *metrics, const double *sums)
{
    list(metrics, "mean_label", ratio(sums[LABEL], sums[WEIGHT]));
    list(metrics, "mean_prediction", ratio(sums[PREDICTION], sums[WEIGHT]));
}

static void list_deviances(cd_metrics *metrics, const double *sums, double null_loss)
{
    list(metrics, "deviance", sums[WEIGHT] > 0 ? 2 * (sums[LOSS] - sums[SATURATED_LOSS]) : NAN);
    list(metrics, "null_deviance", sums[WEIGHT] > 0 ? 2 * (null_loss - sums[SATURATED_LOSS]) : NAN);
}

static double f1_of(const double *sums)
{
    return ratio(2 * sums[CORRECT], sums[WEIGHT] + sums[CALLED]);
}

static void list_retrieval(cd_metrics *metrics, const double *sums)
{
    list(metrics, "precision", ratio(sums[CORRECT], sums[CALLED]));
    list(metrics, "recall", ratio(sums[CORRECT], sums[WEIGHT]));
    list(metrics, "f1", f1_of(sums));
}

cd_metrics cd_tally_part_metrics(const cd_tally *tally, int part)
{
    const double *sums = part_of(tally, part)->of;
    cd_metrics metrics = {0};
    if (tally->model->class_count > 0) {
        list_retrieval(&metrics, sums);
        list(&metrics, "support", sums[WEIGHT]);
        return metrics;
    }
    list(&metrics, "mean_loss", ratio(sums[LOSS], sums[WEIGHT]));
    list_means(&metrics, sums);
    list(&metrics, "rmse", sqrt(ratio(sums[SQUARED_ERROR], sums[WEIGHT])));
    list(&metrics, "mae", ratio(sums[ABSOLUTE_ERROR], sums[WEIGHT]));
    list(&metrics, "r2", 1 - ratio(sums[SQUARED_ERROR], part_of(tally, part)->label_spread));
    if (cd_has_deviance(tally->model->loss))
        list_deviances(&metrics, sums, null_loss_of_target(tally, sums));
    return metrics;
}

/* The targets' losses and deviances add up, and their other metrics are averaged. */
static void list_targets(const cd_tally *tally, cd_metrics *metrics)
{
    const int targets = tally->model->outputs;
    for (int k = 0; k < targets; k++) {
        const cd_metrics own = cd_tally_part_metrics(tally, k);
        metrics->count = own.count;
        for (int i = 0; i < own.count; i++) {
            const char *name = metrics->items[i].name = own.items[i].name;
            const bool adds_up = strstr(name, "loss") || strstr(name, "deviance");
            metrics->items[i].value += own.items[i].value / (adds_up ? 1 : targets);
        }
    }
}

/* As in scikit-learn, a class that no row has or is given stays out of the mean, and such a label counts 0.
 */
static void list_many_classes(const cd_tally *tally, cd_metrics *metrics)
{
    const bool has_lists = tally->model->scheme == CD_MULTI_LABEL;
    const double *sums = tally->sums->of;
    double all[SUM_COUNT] = {0}, f1 = 0, classes = 0;
    for (int k = 0; k < tally->model->class_count; k++) {
        const double *own = part_of(tally, k)->of;
        for (int sum = 0; sum < SUM_COUNT; sum++)
            all[sum] += own[sum];
        f1 += fmax(f1_of(own), 0);
        classes += has_lists ? sums[WEIGHT] > 0 : !isnan(f1_of(own));
    }
    list(metrics, has_lists ? "precision_at_1" : "top5_accuracy", ratio(sums[IN_TOP], sums[WEIGHT]));
    if (has_lists) {
        list(metrics, "hamming_loss",
             ratio(all[WEIGHT] + all[CALLED] - 2 * all[CORRECT], classes * sums[WEIGHT]));
        list(metrics, "micro_precision", ratio(all[CORRECT], all[CALLED]));
        list(metrics, "micro_recall", ratio(all[CORRECT], all[WEIGHT]));
    }
    list(metrics, "micro_f1", f1_of(all));
    list(metrics, "macro_f1", ratio(f1, classes));
}

cd_status cd_tally_metrics(const cd_tally *tally, cd_metrics *metrics, cd_error *err)
{
    const cd_model *model = tally->model;
    const double *sums = tally->sums->of;
    *metrics = (cd_metrics){0};
    if (model->class_count == 0) {
        list_targets(tally, metrics);
        return CD_OK;
    }
    list(metrics, "mean_loss", ratio(sums[LOSS], sums[WEIGHT]));
    if (model->scheme == CD_ONE_LABEL && (model->outputs == 1 || model->names.count == 0))
        list_means(metrics, sums);
    list(metrics, "accuracy", ratio(sums[CORRECT], sums[WEIGHT]));
    if (cd_has_many_outputs(model)) {
        list_many_classes(tally, metrics);
    } else {
        list_retrieval(metrics, part_of(tally, 1)->of);
        list(metrics, "auc", area_under_curve(tally, err));
    }
    if (cd_has_deviance(model->loss))
        list_deviances(metrics, sums, null_loss_of_classes(tally));
    return err->status;
}
