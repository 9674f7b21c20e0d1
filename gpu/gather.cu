// Each column's sums over its rows. CPU reference: cd_cpu_gather.
#include "entries.cuh"

namespace gpu
{

__device__ static cd_moments add_over_warp(cd_moments sums)
{
    return {sum_over_warp(sums.gx), sum_over_warp(sums.hx), sum_over_warp(sums.hxx)};
}

__device__ static void add_entry(cd_moments &sums, cd_gradient_pair row, float x)
{
    cd_moments_add_entry(&sums, row, x);
}

__device__ static void add_entry(cd_moments &sums, double row, float x)
{
    cd_moments_add_product(&sums, row, x);
}

// Entries first, first + STRIDE and so on.
template <int STRIDE, typename Row>
__device__ static cd_moments sum_entries(const Entries &entries, int first, const Row *__restrict__ rows)
{
    cd_moments sums = {};
    for (; first < entries.count; first += DEPTH * STRIDE) {
        const Run<STRIDE> run(entries, first);
        Row of_row[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            of_row[d] = run.exists[d] ? rows[run.row[d]] : Row();
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            add_entry(sums, of_row[d], run.x[d]);
    }
    return sums;
}

// The grid's first blocks take the segments, and the rest take the short columns. No atomics and a fixed
// order of addition. Reads 4 or 8 bytes an entry, and 8 from its row.
template <typename Row>
static __global__ void __launch_bounds__(THREADS)
    gather_entries(const __grid_constant__ cd_gather a, const Row *rows, unsigned segment_blocks, Stash stash)
{
    await_earlier_work();
    if (blockIdx.x >= segment_blocks) {
        const int64_t i = thread_number() - (int64_t)segment_blocks * THREADS;
        if (i >= a.block.columns.count)
            return;
        const int64_t column = cd_list_item(a.block.columns, i);
        const Entries entries = entries_of_column(a.x, stash, i, column);
        if (entries.count <= CD_SHORT_COLUMN && cd_block_has(&a.block, column))
            a.of_column[column] = sum_entries<1>(entries, 0, rows);
        return;
    }
    const int64_t i = thread_number() / WARP;
    if (i >= a.block.segments.count)
        return; // The whole warp leaves, here and below, so the shuffles' full mask holds.
    const int64_t segment = cd_list_item(a.block.segments, i), column = a.x.segment_column[segment];
    if (!cd_block_has(&a.block, column))
        return;
    const Entries entries = entries_of_segment(a.x, stash, i, column, segment);
    const int lane = threadIdx.x % WARP;
    const cd_moments sums = add_over_warp(sum_entries<WARP>(entries, lane, rows));
    if (lane == 0)
        a.of_segment[segment] = sums;
}

// Adds up each column's segments: a few by one lane, many by its whole warp. Neighbours in the list go to
// different warps, so that long columns do not queue up in one.
static __global__ void __launch_bounds__(THREADS) gather_segments(const __grid_constant__ cd_gather a)
{
    constexpr int FEW = 8;
    await_earlier_work();
    const int lane = threadIdx.x % WARP;
    const int64_t i = thread_number() / WARP + (int64_t)lane * gridDim.x * WARPS;
    int64_t column = 0, first = 0, end = 0;
    if (i < a.block.columns.count && cd_block_has(&a.block, column = cd_list_item(a.block.columns, i))) {
        first = a.x.first_segment[column];
        end = a.x.first_segment[column + 1];
    }
    cd_moments sums = {};
    for (int64_t segment = first; segment < end && end - first <= FEW; segment++)
        cd_moments_merge(&sums, a.of_segment[segment]);

    for (unsigned waiting = __ballot_sync(ALL_LANES, end - first > FEW); waiting; waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const int64_t owner_end = __shfl_sync(ALL_LANES, end, owner);
        cd_moments share = {};
#pragma unroll 8
        for (int64_t segment = __shfl_sync(ALL_LANES, first, owner) + lane; segment < owner_end;
             segment += WARP)
            cd_moments_merge(&share, a.of_segment[segment]);
        share = add_over_warp(share);
        if (lane == owner)
            sums = share;
    }
    if (end > first)
        a.of_column[column] = sums;
}

void gather(cd_queue *base, const cd_gather *a)
{
    Queue *queue = enter(base);
    if (!queue)
        return;
    const Stash stash = stash_of(queue, a->x, a->block);
    const int64_t columns = a->block.columns.count;
    const unsigned segment_blocks = blocks_for(a->block.segments.count, WARPS),
                   blocks = segment_blocks + blocks_for(columns);
    if (a->pairs)
        launch_early(queue, gather_entries<cd_gradient_pair>, blocks, *a, a->pairs, segment_blocks, stash);
    else
        launch_early(queue, gather_entries<double>, blocks, *a, a->vector, segment_blocks, stash);
    constexpr unsigned FULL_DEVICE = 1024;
    if (segment_blocks > 0)
        launch_early(queue, gather_segments,
                     CD_MAX(blocks_for(columns), CD_MIN(blocks_for(columns, WARPS), FULL_DEVICE)), *a);
}

} // namespace gpu
