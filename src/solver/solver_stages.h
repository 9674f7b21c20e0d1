/* Stages that set up a problem, and that join the sums of shards that divide the rows. */
#pragma once

#include "dataset/shard_stages.h"
#include "model/classes.h"
#include "solver/work.h"

/* The first row of each segment, to sort them by. */
typedef struct {
    cd_columns x;
    uint64_t *first_rows;
    uint32_t *segments;
} cd_list_segments_args;

CD_SHARED void cd_stage_list_segments(const cd_list_segments_args *a, int64_t segment)
{
    a->first_rows[segment] = a->x.row[cd_segment_entries(&a->x, a->x.segment_column[segment], segment).first];
    a->segments[segment] = (uint32_t)segment;
}

typedef struct {
    cd_columns x;
    const double *weights[2]; /* for training, NULL if all are 1; for validation, NULL if there is none */
    uint64_t *largest;        /* starts at 0; the bits of a double, which order like the number */
    bool has_values;          /* on any shard */
} cd_find_largest_values_args;

/* Each column's largest |x|, in the rows that count: one of weight 0 may hold anything. */
CD_SHARED void cd_stage_find_largest_values(const cd_find_largest_values_args *a, int64_t item)
{
    int64_t column;
    const cd_range entries = cd_entries_of_item(&a->x, item, &column);
    double largest = a->has_values ? 0 : 1;
    for (int64_t k = entries.first; a->has_values && k < entries.end; k++) {
        const double size = fabs(cd_entry_value(&a->x, k));
        if (size > largest && (!a->weights[0] || a->weights[0][a->x.row[k]] > 0 ||
                               (a->weights[1] && a->weights[1][a->x.row[k]] > 0)))
            largest = size;
    }
    uint64_t bits;
    memcpy(&bits, &largest, sizeof bits);
    cd_atomic_max(&a->largest[column], bits);
}

/* The targets start as labels, and become the y of the loss's formulas. */
typedef struct {
    cd_row_state rows;
    const double *classes;
    int class_count;
} cd_label_to_target_args;

CD_SHARED void cd_stage_label_to_target(const cd_label_to_target_args *a, int64_t row)
{
    a->rows.target[row] = cd_loss_target(a->rows.loss, a->classes, a->class_count, a->rows.target[row]);
}

/* trial = the given weights, kept within bounds. */
typedef struct {
    cd_column_state columns;
    const double *weights; /* NULL for all 0 */
} cd_set_trial_args;

CD_SHARED void cd_stage_set_trial(const cd_set_trial_args *a, int64_t item)
{
    int64_t column;
    const int64_t at = cd_weight_of(&a->columns, 0, item, &column);
    a->columns.trial[at] =
        cd_penalty_clamp(cd_column_penalty(&a->columns, column), a->weights ? a->weights[at] : 0);
}

/* Each column's standard deviation, after a gather of the row weights. Where the moments leave too few digits
 * for it, it is -1, and the moments become this shard's sums of weight times 1, x - origin and its square. */
typedef struct {
    cd_column_state columns;
    cd_row_state rows;
} cd_find_deviation_args;

/* For a column that every row of any weight has. The origin is one of its values, or else its mean as a
 * float, on which shards that divide the rows agree. */
CD_SHARED cd_moments cd_moments_around_origin(const cd_find_deviation_args *a, int64_t column)
{
    const cd_columns *x = &a->columns.x;
    const cd_range entries = cd_column_entries(x, column);
    double origin = (float)(a->columns.moments[column].hx / a->columns.pass->pairs.sum[CD_SUM_H]);
    cd_moments sums = {0, 0, 0};
    for (int64_t k = entries.first; k < entries.end; k++) {
        const double weight = cd_row_weight(&a->rows, x->row[k]), value = cd_entry_value(x, k);
        origin = sums.gx > 0 || x->total_length ? origin : value;
        sums.gx += weight;
        sums.hx += weight * (value - origin);
        sums.hxx += weight * (value - origin) * (value - origin);
    }
    return sums;
}

CD_SHARED void cd_stage_find_deviation(const cd_find_deviation_args *a, int64_t column)
{
    const cd_column_state *c = &a->columns;
    const double spread = cd_centred_parabola(c->moments[column], c->pass->pairs, true).curvature;
    /* Under that share, the moments leave the variance fewer than five digits. */
    const bool cancels = spread < 1e3 * CD_LEAST_VARIANCE * c->moments[column].hxx;
    c->penalties.deviation[column] = cancels ? -1 : sqrt(spread / c->pass->pairs.sum[CD_SUM_H]);
    if (cancels)
        c->moments[column] = cd_moments_around_origin(a, column);
}

/* Mends those deviations, once the sums are those of all shards. */
typedef struct {
    cd_column_state columns;
} cd_find_small_deviation_args;

CD_SHARED void cd_stage_find_small_deviation(const cd_find_small_deviation_args *a, int64_t column)
{
    const cd_moments sums = a->columns.moments[column];
    double *deviation = &a->columns.penalties.deviation[column];
    if (*deviation < 0)
        *deviation = sums.gx > 0 ? sqrt(CD_MAX(sums.hxx - sums.hx * sums.hx / sums.gx, 0.0) / sums.gx) : 0;
}

/* Between the moments of the block's columns and a vector of `width` numbers for each. */
typedef struct {
    cd_column_state columns;
    int width;
    double *packed;
} cd_pack_moments_args, cd_unpack_moments_args;

CD_SHARED void cd_stage_pack_moments(const cd_pack_moments_args *a, int64_t i)
{
    const int64_t column = cd_list_item(a->columns.block.columns, i);
    const cd_moments none = {0, 0, 0},
                     moments = cd_block_has(&a->columns.block, column) ? a->columns.moments[column] : none;
    double *packed = a->packed + i * a->width;
    packed[0] = moments.gx;
    packed[1] = moments.hx;
    if (a->width > 2)
        packed[2] = moments.hxx;
}

CD_SHARED void cd_stage_unpack_moments(const cd_unpack_moments_args *a, int64_t i)
{
    const int64_t column = cd_list_item(a->columns.block.columns, i);
    const double *packed = a->packed + i * a->width;
    const cd_moments moments = {packed[0], packed[1], packed[a->width - 1]};
    if (cd_block_has(&a->columns.block, column))
        a->columns.moments[column] = moments;
}
