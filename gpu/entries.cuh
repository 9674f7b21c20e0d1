// How gather and scatter divide a block, and where they find its entries.
//
// One warp takes a segment, so lanes read adjacent entries; one thread takes a short column. Segments come in
// the order of their first rows, so the warps in flight touch nearby rows, which then stay in the L2 cache
// even when the row vectors are larger than it. The entries are read once, with a hint not to keep them
// there.
#pragma once

#include "queue.cuh"

namespace gpu
{

// Loads in flight for each lane. A row's address comes from its entry, so latency is paid twice in a row.
constexpr int DEPTH = 4;

struct Entries {
    uint32_t *row;
    float *value;
    int count;
    int64_t first_row = -1; // if the rows are known to follow each other, so that they need not be read
};

// A copy on the device of a streamed block: its first segments and then its first columns, by their positions
// in the block. What lies beyond is read from the host. An empty one holds nothing.
struct Stash {
    uint32_t *row;
    float *value;
    int64_t segments, columns;
};

__device__ inline Entries entries_in(const cd_columns &x, cd_range range)
{
    return {x.row + range.first, x.value ? x.value + range.first : nullptr, (int)(range.end - range.first)};
}

__device__ inline Entries stashed_at(const Stash &stash, int64_t at, int count)
{
    return {stash.row + at, stash.value ? stash.value + at : nullptr, count};
}

__device__ inline Entries entries_of_segment(const cd_columns &x, const Stash &stash, int64_t position,
                                             int64_t column, int64_t segment)
{
    const cd_range range = cd_segment_entries(&x, column, segment);
    Entries own = entries_in(x, range);
    if (cd_column_length(&x, column) == x.rows)
        own.first_row = range.first - x.start[column];
    return position < stash.segments ? stashed_at(stash, position * CD_SEGMENT_ENTRIES, own.count) : own;
}

// Meant for a short column; for another, only the count holds.
__device__ inline Entries entries_of_column(const cd_columns &x, const Stash &stash, int64_t position,
                                            int64_t column)
{
    const Entries own = entries_in(x, cd_column_entries(&x, column));
    const int64_t at = stash.segments * CD_SEGMENT_ENTRIES + position * CD_SHORT_COLUMN;
    return position < stash.columns ? stashed_at(stash, at, own.count) : own;
}

// DEPTH entries, STRIDE apart.
template <int STRIDE> struct Run {
    uint32_t row[DEPTH];
    float x[DEPTH];
    bool exists[DEPTH];

    __device__ Run(const Entries &entries, int first)
    {
#pragma unroll
        for (int d = 0, k = first; d < DEPTH; d++, k += STRIDE) {
            exists[d] = k < entries.count;
            row[d] = !exists[d]               ? 0
                     : entries.first_row >= 0 ? entries.first_row + k
                                              : __ldcs(entries.row + k);
            x[d] = exists[d] && entries.value ? __ldcs(entries.value + k) : 1;
        }
    }
};

// prefetch.cu: the block's copy, if it has one. Later work on the queue waits until it has arrived.
Stash stash_of(Queue *queue, const cd_columns &x, const cd_block &block);

} // namespace gpu
