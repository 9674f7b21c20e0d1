/* One shard's data in device memory: the rows as they arrive, and the columns that they become. */
#pragma once

#include "base/ranges.h"

typedef struct {
    uint32_t first_row, rows, entries;
    bool wide_keys;  /* uint64_t, else uint32_t */
    uint32_t *start; /* [rows + 1] */
    void *keys;
    float *values; /* NULL if all are 1 */
} cd_batch;

CD_SHARED uint64_t cd_batch_key(const cd_batch *batch, uint32_t entry)
{
    return batch->wide_keys ? ((const uint64_t *)batch->keys)[entry] : ((const uint32_t *)batch->keys)[entry];
}

CD_SHARED float cd_batch_value(const cd_batch *batch, int64_t entry)
{
    return batch->values ? batch->values[entry] : 1;
}

/* Transposing uses this to overwrite each key with its column's number. */
CD_SHARED void cd_batch_set_key(const cd_batch *batch, uint32_t entry, uint64_t key)
{
    if (batch->wide_keys)
        ((uint64_t *)batch->keys)[entry] = key;
    else
        ((uint32_t *)batch->keys)[entry] = (uint32_t)key;
}

typedef struct __attribute__((aligned(8))) {
    uint32_t row;
    float value;
} cd_entry;

/* A short column is one thread's work. A longer one is cut into segments, which spread over the device. */
enum { CD_SHORT_COLUMN = 16, CD_SEGMENT_ENTRIES = 512 };

/* A tile's rows fit in a GPU's shared memory. A pass over streamed entries has this many blocks. */
enum { CD_TILE_ROWS = 4096, CD_STREAMED_BLOCKS = 32 };

/* In a block of fewer segments, a GPU is done with plain atomics before tiles would repay their launch. */
enum { CD_LEAST_TILED_SEGMENTS = 2048 };

/* Keys ascend, and rows ascend strictly within a column. */
typedef struct {
    int64_t rows, count, entries, segments;
    uint64_t *keys;
    int64_t *start; /* [count + 1] */
    uint32_t *row;
    float *value;             /* NULL if all are 1 */
    int64_t *first_segment;   /* [count + 1] */
    uint32_t *segment_column; /* [segments] */
    bool streamed;            /* `row` and `value` did not fit, and lie in pinned host memory */

    /* Where the shards divide the rows, all have the same keys, so a column may be empty. Else 0 and NULL. */
    int64_t first_row;     /* the place of this shard's row 0 among all rows */
    int64_t *total_length; /* [count]: the entries on all shards */

    /* On a GPU, where each tile of rows starts within each long column, and where the last one ends. */
    int64_t tiled_count;
    int64_t *first_tile; /* [count + 1], into `tile_start`; NULL without tiles */
    uint32_t *tile_start;

    /* A dense dataset has this, [count][cd_dense_stride(rows)], and of the arrays above only the keys. */
    float *dense;
} cd_columns;

/* Dense columns start at whole cache lines, which fast products need. */
CD_SHARED int64_t cd_dense_stride(int64_t rows)
{
    return cd_divide_up(rows, 32) * 32;
}

/* Whether products with many vectors are faster with all the zeros than with entries. */
CD_SHARED bool cd_is_dense(const cd_columns *x)
{
    return 4.0 * (double)x->entries >= (double)x->rows * (double)x->count;
}

CD_SHARED int64_t cd_tile_count(const cd_columns *x)
{
    return cd_divide_up(x->rows, CD_TILE_ROWS);
}

CD_SHARED bool cd_column_is_tiled(const cd_columns *x, int64_t column)
{
    return x->first_tile && x->first_tile[column + 1] > x->first_tile[column];
}

CD_SHARED int64_t cd_column_length(const cd_columns *x, int64_t column)
{
    return x->start[column + 1] - x->start[column];
}

CD_SHARED int64_t cd_total_length(const cd_columns *x, int64_t column)
{
    return x->total_length ? x->total_length[column] : cd_column_length(x, column);
}

CD_SHARED cd_range cd_column_entries(const cd_columns *x, int64_t column)
{
    const cd_range entries = {x->start[column], x->start[column + 1]};
    return entries;
}

CD_SHARED cd_range cd_segment_entries(const cd_columns *x, int64_t column, int64_t segment)
{
    cd_range entries = cd_column_entries(x, column);
    entries.first += (segment - x->first_segment[column]) * CD_SEGMENT_ENTRIES;
    entries.end = CD_MIN(entries.end, entries.first + CD_SEGMENT_ENTRIES);
    return entries;
}

/* The first of some entries of a column whose row is at least `row`, or their end. */
CD_SHARED int64_t cd_entry_from_row(const cd_columns *x, cd_range entries, int64_t row)
{
    CD_BISECT(entries, x->row[middle] < row);
    return entries.first;
}

CD_SHARED double cd_entry_value(const cd_columns *x, int64_t entry)
{
    return x->value ? x->value[entry] : 1.0;
}

/* The numbers items[first] to items[first + count - 1]; with no `items`, first to first + count - 1. */
typedef struct {
    const uint32_t *items;
    int64_t first, count;
} cd_list;

CD_SHARED int64_t cd_list_item(cd_list list, int64_t i)
{
    return list.items ? list.items[list.first + i] : list.first + i;
}

/* Some columns, and all the segments of those. A limit narrows them without the host knowing to which. */
typedef struct {
    cd_list columns, segments;
    const uint64_t *priority, *limit; /* if set, only the columns whose priority is at most *limit */
    int buffer;                       /* 1 or 2 if the block is prefetched before each use, else 0 */
} cd_block;

CD_SHARED bool cd_block_has(const cd_block *block, int64_t column)
{
    return !block->limit || block->priority[column] <= *block->limit;
}
