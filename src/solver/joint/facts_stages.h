/* Each column's facts. The variance is summed around the mean, so that a large mean costs it no digits. */
#pragma once

#include "solver/joint/work.h"

typedef struct {
    double present, weight, sum; /* the number of its entries whose rows have a weight; sums of v and v x */
    double seen;                 /* not 0 if a training row has it */
} cd_column_sums;

typedef struct {
    double high, low; /* the largest x and the largest -x, in rows that have a weight */
    double wildest;   /* the largest |x| in any row */
} cd_column_extremes;

/* One shard needs no exchange between the parts, and takes them all at once. */
typedef enum { CD_SUM_VALUES, CD_SUM_SQUARES, CD_STATE_FACTS, CD_ALL_PARTS } cd_part_of_facts;

typedef struct {
    cd_part_of_facts part;
    cd_columns x;
    cd_joint_rows rows;
    double total_weight, weighted_rows, largest_value;
    int64_t training_rows;
    bool holds_out, fits_bias, standardize;
    double *factor; /* NULL if all are 1 */
    cd_column_sums *sums;
    cd_column_extremes *extremes;
    double *squares;
    cd_column_facts *facts;
} cd_find_facts_args;

enum { CD_UNSUITABLE_COLUMNS, CD_VARIANCES };

typedef struct {
    int count;
    const uint32_t *row; /* NULL if the matrix is dense */
    const float *value;  /* NULL if all are 1 */
} cd_column_view;

CD_SHARED cd_column_view cd_view_column(const cd_columns *x, int64_t column)
{
    const cd_column_view view = {(int)(x->dense ? x->rows : cd_column_length(x, column)),
                                 x->dense ? NULL : x->row + x->start[column],
                                 x->dense   ? x->dense + column * cd_dense_stride(x->rows)
                                 : x->value ? x->value + x->start[column]
                                            : NULL};
    return view;
}

CD_SHARED void cd_sum_values(const cd_find_facts_args *a, cd_lane at, cd_column_sums *sums,
                             cd_column_extremes *extremes)
{
    const cd_column_view c = cd_view_column(&a->x, at.item);
    const int count = c.count;
    double present = 0, weight = 0, sum = 0;
    float high = -FLT_MAX, low = -FLT_MAX, wildest = 0, seen = 0;
    CD_REDUCE_SHARE (at, k, count, reduction(+ : present, weight, sum) reduction(max : high, low, wildest, seen)) {
        const int64_t row = c.row ? c.row[k] : (uint32_t)k;
        const double w = cd_joint_weight(&a->rows, row);
        const float v = c.value ? c.value[k] : 1;
        present += w > 0;
        weight += w;
        sum += w * v;
        high = w > 0 ? CD_MAX(high, v) : high;
        low = w > 0 ? CD_MAX(low, -v) : low;
        wildest = CD_MAX(wildest, fabsf(v));
        seen = row < a->training_rows && (c.row || v != 0) ? 1 : seen;
    }
    const cd_column_sums all = {cd_shared_sum(at, present), cd_shared_sum(at, weight), cd_shared_sum(at, sum),
                                cd_shared_max(at, seen)};
    const cd_column_extremes most = {cd_shared_max(at, high), cd_shared_max(at, low),
                                     cd_shared_max(at, wildest)};
    *sums = all;
    *extremes = most;
}

CD_SHARED double cd_sum_squares(const cd_find_facts_args *a, cd_lane at, double mean)
{
    const cd_column_view c = cd_view_column(&a->x, at.item);
    const int count = c.count;
    double squares = 0;
    CD_REDUCE_SHARE (at, k, count, reduction(+ : squares)) {
        const double deviation = (c.value ? c.value[k] : 1) - mean;
        squares += cd_joint_weight(&a->rows, c.row ? c.row[k] : (uint32_t)k) * deviation * deviation;
    }
    return cd_shared_sum(at, squares);
}

CD_SHARED cd_column_facts cd_facts_of(const cd_find_facts_args *a, int64_t column, double mean,
                                      double variance, double largest, bool is_seen)
{
    const double square = variance + mean * mean, factor = a->factor ? a->factor[column] : 1;
    const bool is_constant = a->fits_bias ? variance == 0 : square == 0;
    const double deviation = a->standardize && !is_constant ? sqrt(variance) : 1;
    const cd_column_facts facts = {a->fits_bias ? mean : 0,
                                   a->fits_bias ? variance : square,
                                   square,
                                   mean,
                                   largest,
                                   factor * deviation,
                                   factor * deviation * deviation,
                                   1 / (factor * deviation),
                                   1 / (factor * deviation * deviation),
                                   is_constant ? 0.0 : 1.0,
                                   a->holds_out && !is_seen};
    return facts;
}

CD_SHARED void cd_stage_find_facts(const cd_find_facts_args *a, cd_lane at, cd_lane_sums *totals)
{
    cd_column_sums sums;
    cd_column_extremes most;
    if (a->part == CD_SUM_VALUES || a->part == CD_ALL_PARTS) {
        cd_sum_values(a, at, &sums, &most);
    } else {
        sums = a->sums[at.item];
        most = a->extremes[at.item];
    }
    if (a->part == CD_SUM_VALUES) {
        if (at.rank == 0) {
            a->sums[at.item] = sums;
            a->extremes[at.item] = most;
        }
        return;
    }
    const bool is_full = sums.present == a->weighted_rows;
    const double mean = is_full && most.high == -most.low ? most.high : sums.sum / a->total_weight;
    const double squares = a->part == CD_STATE_FACTS ? a->squares[at.item] : cd_sum_squares(a, at, mean);
    if (at.rank > 0)
        return;
    if (a->part == CD_SUM_SQUARES) {
        a->squares[at.item] = squares;
        return;
    }
    const double absent = is_full ? 0 : fmax(a->total_weight - sums.weight, 0.0);
    const cd_column_facts facts =
        cd_facts_of(a, at.item, mean, (squares + absent * mean * mean) / a->total_weight,
                    fmax(fmax(most.high, most.low), 0.0), sums.seen > 0);
    a->facts[at.item] = facts;
    /* A tiny column whose penalty is not tiny too hardly counts. */
    const bool is_tiny = facts.largest > 0 && facts.largest * a->largest_value < 1 && facts.alpha < 1;
    totals->sum[CD_UNSUITABLE_COLUMNS] += !(facts.lambda > 0) || most.wildest > a->largest_value || is_tiny;
    totals->sum[CD_VARIANCES] += facts.lambda > 0 ? facts.variance / facts.lambda : 0;
}
