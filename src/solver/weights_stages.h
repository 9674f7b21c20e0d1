/* Stages between a shard's columns and numbers that are named by key. */
#pragma once

#include "device/key_slots.h"
#include "solver/work.h"

/* Looks up each column's key in a table. */
typedef struct {
    cd_columns x;
    cd_key_slots table;
    const double *values; /* [the table's rows][width] */
    int width;
    double otherwise;
    double *pulled; /* [width][columns] */
} cd_pull_for_columns_args;

CD_SHARED void cd_stage_pull_for_columns(const cd_pull_for_columns_args *a, int64_t column)
{
    const int64_t row = cd_slot_row(&a->table, a->x.keys[column]);
    for (int k = 0; k < a->width; k++)
        a->pulled[k * a->x.count + column] = row == CD_NO_ROW ? a->otherwise : a->values[row * a->width + k];
}

/* 1 for the columns that a training row of this shard has, and 0 for the others. */
typedef struct {
    cd_column_state columns;
    int64_t training_rows; /* of all shards */
    int64_t *seen;
} cd_mark_seen_args;

CD_SHARED void cd_stage_mark_seen(const cd_mark_seen_args *a, int64_t column)
{
    const cd_columns *x = &a->columns.x;
    a->seen[column] =
        cd_column_length(x, column) > 0 && x->first_row + x->row[x->start[column]] < a->training_rows;
}

/* Sums a hash of each weight and its place. */
typedef struct {
    const double *w;
} cd_hash_weights_args;

CD_SHARED void cd_stage_hash_weights(const cd_hash_weights_args *a, int64_t at, cd_exact_sums *sums)
{
    uint64_t bits;
    memcpy(&bits, &a->w[at], sizeof bits);
    sums->sum[0].limb[0] += (int64_t)(cd_hash_pair((uint64_t)at, bits) >> 40);
}

/* diagonal = scale times the sum of h x^2, after a gather. */
typedef struct {
    cd_column_state columns;
    int output;
    double scale;
} cd_keep_squares_args;

CD_SHARED void cd_stage_keep_squares(const cd_keep_squares_args *a, int64_t column)
{
    a->columns.diagonal[a->output * a->columns.x.count + column] = a->scale * a->columns.moments[column].hxx;
}

/* Each column's standard deviation, after a gather of the row weights. */
typedef struct {
    cd_column_state columns;
    float *deviations;
} cd_list_deviations_args;

CD_SHARED void cd_stage_list_deviations(const cd_list_deviations_args *a, int64_t column)
{
    const cd_ordered_sums totals = a->columns.pass->pairs;
    const double spread = cd_centred_parabola(a->columns.moments[column], totals, true).curvature;
    a->deviations[column] = (float)sqrt(spread / totals.sum[CD_SUM_H]);
}

/* From [outputs][count] to [count][outputs], with 0 for -0. */
typedef struct {
    const double *from;
    double *to;
    int64_t count, outputs;
} cd_group_by_column_args;

CD_SHARED void cd_stage_group_by_column(const cd_group_by_column_args *a, int64_t at)
{
    a->to[at % a->count * a->outputs + at / a->count] = a->from[at] + 0.0;
}
