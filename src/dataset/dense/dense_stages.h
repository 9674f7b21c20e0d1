/* Lane stages, of one lane, that lay out a dense matrix and turn it into entries. */
#pragma once

#include "base/atomics.h"
#include "device/lanes.h"
#include "device/matrix.h"

/* Writes a block of rows into the columns, which are the items, and counts the values that are not 0. */
typedef struct {
    cd_columns x;
    const float *block; /* [count][columns] */
    int64_t first;
    int count;
    int64_t *entries; /* [columns] */
} cd_turn_rows_args;

CD_SHARED void cd_stage_turn_rows(const cd_turn_rows_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    float *__restrict__ to = a->x.dense + at.item * cd_dense_stride(a->x.rows) + a->first;
    const float *__restrict__ from = a->block + at.item;
    const int count = a->count;
    int entries = 0;
    CD_REDUCE_SHARE (at, k, count, reduction(+ : entries)) {
        to[k] = from[k * a->x.count];
        entries += to[k] != 0;
    }
    const int64_t all = (int64_t)cd_shared_sum(at, entries);
    if (at.rank == 0)
        cd_atomic_add(&a->entries[at.item], all);
}

enum { CD_DENSE_RUN = 512 };

/* An item is a run of rows of one column. Counts its entries or, once those counts are scanned and the
 * columns have room, writes them. */
typedef struct {
    cd_columns x;
    int64_t runs; /* of a column */
    int64_t *before;
} cd_make_entries_args;

CD_SHARED void cd_stage_make_entries(const cd_make_entries_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_columns *x = &a->x;
    const int64_t column = at.item / a->runs, first = at.item % a->runs * CD_DENSE_RUN;
    const float *values = x->dense + column * cd_dense_stride(x->rows);
    int64_t next = x->row ? a->before[at.item] : 0;
    for (int64_t row = first; row < CD_MIN(first + CD_DENSE_RUN, x->rows); row++) {
        if (values[row] != 0 && x->row) {
            x->row[next] = (uint32_t)row;
            x->value[next] = values[row];
        }
        next += values[row] != 0;
    }
    if (!x->row)
        a->before[at.item] = next;
    else if (first + CD_DENSE_RUN >= x->rows)
        x->start[column + 1] = next;
}
