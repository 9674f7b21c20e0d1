/* Stages that lay out the entries for products with many vectors. */
#pragma once

#include "dataset/shard_stages.h"
#include "device/lane_products.h"
#include "solver/joint/work.h"

/* The entries by rows are made in three steps over the items of cd_entries_of_item and then the rows: count
 * them, place them in any order, and sort each row's by column, so that sums repeat. */
typedef struct {
    cd_columns x;
    int64_t *next; /* [rows + 1]: a count, then the row's next free place, and in the end its end */
    uint32_t *column;
    float *value;
    cd_line *lines;
} cd_count_by_row_args, cd_place_by_row_args, cd_sort_by_column_args;

CD_SHARED void cd_stage_count_by_row(const cd_count_by_row_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    int64_t column;
    const cd_range entries = cd_entries_of_item(&a->x, at.item, &column);
    for (int64_t k = entries.first + at.rank; k < entries.end; k += at.sharers)
        cd_atomic_add(&a->next[a->x.row[k]], 1);
}

CD_SHARED void cd_stage_place_by_row(const cd_place_by_row_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    int64_t column;
    const cd_range entries = cd_entries_of_item(&a->x, at.item, &column);
    for (int64_t k = entries.first + at.rank; k < entries.end; k += at.sharers) {
        const int64_t place = cd_atomic_add(&a->next[a->x.row[k]], 1);
        a->column[place] = (uint32_t)column;
        if (a->value)
            a->value[place] = a->x.value[k];
    }
}

/* Shell's sort, which has little to do where the entries came nearly in order. */
CD_SHARED void cd_stage_sort_by_column(const cd_sort_by_column_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const int64_t first = at.item > 0 ? a->next[at.item - 1] : 0, end = a->next[at.item];
    const cd_line line = {(uint32_t)first, (uint32_t)(end - first), (uint32_t)at.item, (uint32_t)at.item};
    a->lines[at.item] = line;
    int64_t gap = 1;
    while (gap < (end - first) / 9)
        gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (int64_t k = first + gap; k < end; k++) {
            const uint32_t column = a->column[k];
            if (a->column[k - gap] < column)
                continue;
            const float value = a->value ? a->value[k] : 1;
            int64_t to = k;
            for (; to - gap >= first && a->column[to - gap] > column; to -= gap) {
                a->column[to] = a->column[to - gap];
                if (a->value)
                    a->value[to] = a->value[to - gap];
            }
            a->column[to] = column;
            if (a->value)
                a->value[to] = value;
        }
    }
}

/* marks[column] = whether it is wanted or, with no `wanted`, whether it has several segments. */
typedef struct {
    cd_columns x;
    const uint8_t *wanted;
    int64_t *marks;
} cd_mark_columns_args;

CD_SHARED void cd_stage_mark_columns(const cd_mark_columns_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    a->marks[at.item] = a->wanted ? a->wanted[at.item] : cd_column_length(&a->x, at.item) > CD_SHORT_COLUMN;
}

/* Once the marks are scanned, the lines of X'v: the segments, the long columns, whose entries are the sums of
 * their segments, and the short columns. A segment's sums go after those of all columns. */
typedef struct {
    cd_columns x;
    const int64_t *long_before;
    const uint32_t *segments; /* by their first rows */
    cd_line *lines;
    uint32_t *segment_out;
} cd_list_lines_args;

CD_SHARED void cd_stage_list_lines(const cd_list_lines_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_columns *x = &a->x;
    const int64_t item = at.item < x->segments ? a->segments[at.item] : at.item;
    int64_t column, place = at.item;
    cd_range entries = cd_entries_of_item(x, item, &column);
    if (item < x->segments) {
        a->segment_out[item] = (uint32_t)(x->count + item);
    } else if (a->long_before[column + 1] > a->long_before[column]) {
        place = x->segments + a->long_before[column];
        entries.first = x->first_segment[column];
        entries.end = x->first_segment[column + 1];
    } else {
        place = x->segments + a->long_before[x->count] + column - a->long_before[column];
    }
    const cd_line line = {(uint32_t)entries.first, (uint32_t)(entries.end - entries.first), (uint32_t)column,
                          (uint32_t)(item < x->segments ? x->count + item : column)};
    a->lines[place] = line;
}

/* Once the marks are scanned, lists the wanted columns. */
typedef struct {
    const int64_t *wanted_before;
    uint32_t *list;
} cd_list_wanted_args;

CD_SHARED void cd_stage_list_wanted(const cd_list_wanted_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    if (a->wanted_before[at.item + 1] > a->wanted_before[at.item])
        a->list[a->wanted_before[at.item]] = (uint32_t)at.item;
}

/* Writes sparse columns into a zeroed dense matrix. */
typedef struct {
    cd_columns x;
    float *dense;
    int64_t stride;
} cd_spread_entries_args;

CD_SHARED void cd_stage_spread_entries(const cd_spread_entries_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    int64_t column;
    const cd_range entries = cd_entries_of_item(&a->x, at.item, &column);
    for (int64_t k = entries.first + at.rank; k < entries.end; k += at.sharers)
        a->dense[column * a->stride + a->x.row[k]] = (float)cd_entry_value(&a->x, k);
}

typedef enum {
    CD_COPY_FLOATS,
    CD_COPY_DOUBLES,
    CD_COPY_SQUARES,
    CD_COPY_CENTRED, /* (x - mean) times the root of the row's weight */
} cd_copy_kind;

enum { CD_COPIED_RUN = 1024 };

/* Copies `count` rows, `step` apart, of some dense columns. An item is a run of rows of one column. */
typedef struct {
    cd_copy_kind kind;
    const float *dense;
    int64_t stride;
    cd_list columns;
    int64_t first, count, step;
    const cd_column_facts *facts;
    cd_joint_rows rows;
    void *to;
    int64_t to_stride;
} cd_copy_dense_args;

CD_SHARED void cd_stage_copy_dense(const cd_copy_dense_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const int64_t runs = cd_divide_up(a->count, CD_COPIED_RUN), position = at.item / runs;
    const int64_t column = cd_list_item(a->columns, position), skipped = at.item % runs * CD_COPIED_RUN;
    const int64_t first = a->first + skipped * a->step, place = position * a->to_stride + skipped;
    const int count = (int)CD_MIN(a->count - skipped, (int64_t)CD_COPIED_RUN);
    const float *__restrict__ from = a->dense + column * a->stride + first;
    float *__restrict__ floats = (float *)a->to + place;
    double *__restrict__ doubles = (double *)a->to + place;
    if (a->kind == CD_COPY_DOUBLES) {
        CD_FOR_SHARE (at, k, count)
            doubles[k] = from[k];
    } else if (a->kind == CD_COPY_CENTRED) {
        CD_FOR_SHARE (at, k, count)
            floats[k] = (float)((from[k * a->step] - a->facts[column].mean) *
                                sqrt(cd_joint_weight(&a->rows, first + k * a->step)));
    } else {
        CD_FOR_SHARE (at, k, count)
            floats[k] = a->kind == CD_COPY_SQUARES ? from[k] * from[k] : from[k];
    }
}
