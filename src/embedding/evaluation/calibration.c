#include "embedding/evaluation/calibration.h"

#include "base/limits.h"
#include "base/memory.h"

#include <stdlib.h>

bool cd_counts_exposure(const cd_tally *tally)
{
    return tally->has_offsets && cd_losses[tally->model->loss.kind].log_link;
}

cd_outcome cd_outcome_of(const cd_tally *tally, const cd_judged_row *row, double *score)
{
    const cd_model *model = tally->model;
    const bool probabilistic = cd_losses[model->loss.kind].probabilistic;
    const int likeliest = cd_has_many_outputs(model) ? cd_likeliest_class(model, row->margins) : 0;
    double predicted = tally->responses[likeliest], actual = row->labels[row->row];
    *score = cd_counts_exposure(tally) ? row->margins[0] - row->offset : row->margins[0];
    if (cd_has_many_outputs(model)) {
        *score = predicted;
        predicted = probabilistic ? predicted : 1;
        actual = actual == model->classes[likeliest];
    } else if (model->class_count > 0) {
        predicted = probabilistic ? predicted : predicted > tally->threshold;
        actual = cd_target_of_row(model, row->labels, row->lists, row->row, 0) > 0;
    }
    /* Taking the offset away leaves its rounding, which must not part rows of one rate. */
    if (cd_counts_exposure(tally))
        *score = (float)*score;
    return (cd_outcome){row->weight * (cd_counts_exposure(tally) ? exp(row->offset) : 1),
                        row->weight * predicted, row->weight * actual};
}

static void add(cd_outcome *sum, cd_outcome more, double share)
{
    sum->weight += share * more.weight;
    sum->predicted += share * more.predicted;
    sum->actual += share * more.actual;
}

static cd_status append(cd_ranking *ranking, const uint64_t *scores, const cd_outcome *outcomes, size_t count,
                        cd_error *err)
{
    const size_t needed = ranking->count + count;
    if (needed > CD_MAX_ROWS)
        return cd_fail(err, "calibration takes at most %d rows", CD_MAX_ROWS);
    if (count == 0 ||
        cd_reserve(&ranking->scores, &ranking->score_capacity, needed, sizeof *scores, err) != CD_OK ||
        cd_reserve(&ranking->outcomes, &ranking->outcome_capacity, needed, sizeof *outcomes, err) != CD_OK)
        return err->status;
    memcpy(ranking->scores + ranking->count, scores, count * sizeof *scores);
    memcpy(ranking->outcomes + ranking->count, outcomes, count * sizeof *outcomes);
    ranking->count = needed;
    return CD_OK;
}

cd_status cd_ranking_add(cd_ranking *ranking, double score, cd_outcome outcome, cd_error *err)
{
    return append(ranking, &(uint64_t){cd_ordered_bits(score)}, &outcome, 1, err);
}

cd_status cd_ranking_absorb(cd_ranking *total, cd_ranking *part, cd_error *err)
{
    const size_t count = part->count;
    part->count = 0;
    return append(total, part->scores, part->outcomes, count, err);
}

cd_status cd_ranking_sort(cd_ranking *ranking, cd_error *err)
{
    uint64_t *sorted = cd_allocate(ranking->count, sizeof *sorted, err);
    uint32_t *rows = cd_allocate(ranking->count, sizeof *rows, err);
    ranking->order = cd_allocate(ranking->count, sizeof *ranking->order, err);
    for (size_t i = 0; rows && i < ranking->count; i++)
        rows[i] = (uint32_t)i;
    if (err->status == CD_OK && ranking->count > 0)
        cd_sort_pairs(ranking->scores, rows, sorted, ranking->order, (int64_t)ranking->count, 64, err);
    free(rows);
    free(ranking->scores);
    ranking->scores = sorted;
    return err->status;
}

cd_outcome *cd_ranking_groups(const cd_ranking *ranking, size_t count, cd_error *err)
{
    cd_outcome *groups = cd_allocate(count, sizeof *groups, err);
    double total = 0, below = 0;
    for (size_t i = 0; i < ranking->count; i++)
        total += ranking->outcomes[i].weight;
    for (size_t i = 0, group = 0; groups && i < ranking->count;) {
        cd_outcome tied = {0};
        for (const uint64_t score = ranking->scores[i]; i < ranking->count && ranking->scores[i] == score;
             i++)
            add(&tied, ranking->outcomes[ranking->order[i]], 1);
        double given = 0;
        for (; group + 1 < count; group++) {
            const double within = (total * (double)(group + 1) / (double)count - below) / tied.weight;
            if (!(within < 1))
                break;
            add(&groups[group], tied, fmax(within - given, 0));
            given = fmax(within, given);
        }
        add(&groups[group], tied, 1 - given);
        below += tied.weight;
    }
    return groups;
}

void cd_ranking_free(cd_ranking *ranking)
{
    free(ranking->scores);
    free(ranking->outcomes);
    free(ranking->order);
}

static cd_status add_rows(cd_levels *levels, const char *name, size_t size, cd_outcome outcome, uint64_t rows,
                          cd_error *err)
{
    const size_t count = (size_t)levels->names.count;
    cd_reserve(&levels->outcomes, &levels->outcome_capacity, count + 1, sizeof outcome, err);
    cd_reserve(&levels->rows, &levels->row_capacity, count + 1, sizeof rows, err);
    const int level = err->status == CD_OK ? cd_name_list_add(&levels->names, name, size, err) : CD_NO_NAME;
    if (level == CD_NO_NAME)
        return err->status;
    levels->outcomes[count] = (cd_outcome){0};
    levels->rows[count] = 0;
    add(&levels->outcomes[level], outcome, 1);
    levels->rows[level] += rows;
    return CD_OK;
}

cd_status cd_levels_add(cd_levels *levels, const char *name, size_t size, cd_outcome outcome, cd_error *err)
{
    return add_rows(levels, name, size, outcome, 1, err);
}

cd_status cd_levels_absorb(cd_levels *total, cd_levels *part, cd_error *err)
{
    for (int level = 0; level < part->names.count && err->status == CD_OK; level++) {
        const char *name = part->names.names[level];
        add_rows(total, name, strlen(name), part->outcomes[level], part->rows[level], err);
    }
    cd_levels_free(part);
    return err->status;
}

static double number_in(const char *text)
{
    char *end;
    const double number = strtod(text, &end);
    return end > text && !*end && isfinite(number) ? number : INFINITY;
}

static int by_name(const void *left, const void *right, void *names)
{
    const char *a = ((char **)names)[*(const int *)left], *b = ((char **)names)[*(const int *)right];
    const double x = number_in(a), y = number_in(b);
    return x != y ? (x > y) - (x < y) : strverscmp(a, b);
}

int *cd_levels_in_order(const cd_levels *levels, cd_error *err)
{
    int *order = cd_allocate((size_t)levels->names.count, sizeof *order, err);
    for (int level = 0; order && level < levels->names.count; level++)
        order[level] = level;
    if (order)
        qsort_r(order, (size_t)levels->names.count, sizeof *order, by_name, levels->names.names);
    return order;
}

void cd_levels_free(cd_levels *levels)
{
    cd_name_list_free(&levels->names);
    free(levels->outcomes);
    free(levels->rows);
    *levels = (cd_levels){0};
}
