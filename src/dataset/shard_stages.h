/* Stages that describe a shard's columns once they are built. */
#pragma once

#include "device/key_slots.h"
#include "device/matrix.h"

/* For each of `to`'s keys, which include all of `from`'s: where its column ends among the same entries, and
 * its length. The starts come zeroed. */
typedef struct {
    cd_columns from, to;
} cd_widen_columns_args;

CD_SHARED void cd_stage_widen_columns(const cd_widen_columns_args *a, int64_t column)
{
    cd_range later = {0, a->from.count};
    CD_BISECT(later, a->from.keys[middle] <= a->to.keys[column]);
    const bool is_own = later.first > 0 && a->from.keys[later.first - 1] == a->to.keys[column];
    a->to.start[column + 1] = a->from.start[later.first];
    a->to.total_length[column] = is_own ? cd_column_length(&a->from, later.first - 1) : 0;
}

CD_SHARED void cd_stage_count_segments(const cd_columns *x, int64_t column)
{
    const int64_t entries = cd_column_length(x, column);
    x->first_segment[column] = entries > CD_SHORT_COLUMN ? cd_divide_up(entries, CD_SEGMENT_ENTRIES) : 0;
}

/* The column that has item number `item`, given each column's first. */
CD_SHARED int64_t cd_column_with(const cd_columns *x, const int64_t *first, int64_t item)
{
    cd_range later = {1, x->count};
    CD_BISECT(later, first[middle] <= item);
    return later.first - 1;
}

CD_SHARED void cd_stage_name_segments(const cd_columns *x, int64_t segment)
{
    x->segment_column[segment] = (uint32_t)cd_column_with(x, x->first_segment, segment);
}

/* A column is tiled if it has four entries a tile, so the index costs at most a byte an entry. */
CD_SHARED void cd_stage_count_tiles(const cd_columns *x, int64_t column)
{
    const int64_t entries = cd_column_length(x, column), starts = cd_tile_count(x) + 1;
    x->first_tile[column] = entries > CD_SHORT_COLUMN && entries >= 4 * starts ? starts : 0;
}

CD_SHARED void cd_stage_find_tile_starts(const cd_columns *x, int64_t at)
{
    const int64_t column = cd_column_with(x, x->first_tile, at),
                  row = (at - x->first_tile[column]) * CD_TILE_ROWS;
    x->tile_start[at] =
        (uint32_t)(cd_entry_from_row(x, cd_column_entries(x, column), row) - x->start[column]);
}

/* Items 0 to segments + count - 1 cover every entry once: the segments, then the columns that have none. */
CD_SHARED cd_range cd_entries_of_item(const cd_columns *x, int64_t item, int64_t *column)
{
    if (item < x->segments) {
        *column = x->segment_column[item];
        return cd_segment_entries(x, *column, item);
    }
    *column = item - x->segments;
    cd_range entries = cd_column_entries(x, *column);
    if (entries.end - entries.first > CD_SHORT_COLUMN)
        entries.end = entries.first;
    return entries;
}

typedef struct {
    cd_columns x;
    int64_t *sum;
} cd_fingerprinting;

CD_SHARED void cd_stage_fingerprint(const cd_fingerprinting *a, int64_t item)
{
    int64_t column;
    const cd_range entries = cd_entries_of_item(&a->x, item, &column);
    uint64_t sum = 0;
    for (int64_t k = entries.first; k < entries.end; k++) {
        const float value = (float)cd_entry_value(&a->x, k);
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        sum += cd_hash_pair(a->x.keys[column], (uint64_t)(a->x.first_row + a->x.row[k]) << 32 | bits);
    }
    cd_atomic_add(a->sum, (int64_t)sum);
}
