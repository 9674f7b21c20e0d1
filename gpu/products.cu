// Gather and scatter. CPU reference: src/cpu/products.c.
//
// One warp takes a piece, so lanes read adjacent entries; one thread takes a short column. Pieces come in the
// order of their first rows, so the warps in flight touch nearby rows, which then stay in the L2 cache even
// when the row vectors are larger than it. The entries are read once, with a hint not to keep them there.
#include "queue.cuh"

extern "C" {
#include "core/sums.h"
}

namespace gpu
{

// Loads in flight for each lane. The row's data depends on the entry, so latency is paid twice in a row.
constexpr int DEPTH = 4;

// Streamed entries cross the bus once a pass: the gather reads them from the host and leaves a copy here, by
// the piece's position in the block, for the scatter.
struct Stash {
    uint32_t *row;
    float *value;
    int64_t pieces;
};

struct Entries {
    const uint32_t *row;
    const float *value;
    int count;
};

__device__ static Entries entries_in(const cd_columns &x, cd_range range)
{
    return {x.row + range.first, x.value ? x.value + range.first : nullptr, (int)(range.end - range.first)};
}

__device__ static cd_moments add_over_warp(cd_moments sums)
{
    for (int step = WARP / 2; step > 0; step /= 2)
        cd_moments_merge(&sums, {__shfl_xor_sync(ALL_LANES, sums.gx, step),
                                 __shfl_xor_sync(ALL_LANES, sums.hx, step),
                                 __shfl_xor_sync(ALL_LANES, sums.hxx, step)});
    return sums;
}

__device__ static void add_entry(cd_moments &sums, cd_row_model row, float x)
{
    cd_moments_add_entry(&sums, row, x);
}

__device__ static void add_entry(cd_moments &sums, double row, float x)
{
    sums.gx += row * x;
}

// Entries first, first + STRIDE and so on. With a stash, also copies them to its start.
template <int STRIDE, typename Row>
__device__ static cd_moments sum_entries(Entries entries, int first, const Row *__restrict__ rows,
                                         Stash stash)
{
    cd_moments sums = {};
    for (; first < entries.count; first += DEPTH * STRIDE) {
        uint32_t row[DEPTH];
        float x[DEPTH];
        Row of_row[DEPTH];
#pragma unroll
        for (int d = 0, k = first; d < DEPTH; d++, k += STRIDE) {
            row[d] = k < entries.count ? __ldcs(entries.row + k) : 0;
            x[d] = k < entries.count && entries.value ? __ldcs(entries.value + k) : 1;
        }
#pragma unroll
        for (int d = 0, k = first; d < DEPTH; d++, k += STRIDE)
            of_row[d] = k < entries.count ? rows[row[d]] : Row();
#pragma unroll
        for (int d = 0, k = first; d < DEPTH; d++, k += STRIDE) {
            add_entry(sums, of_row[d], x[d]);
            if (stash.row && k < entries.count) {
                stash.row[k] = row[d];
                if (entries.value)
                    stash.value[k] = x[d];
            }
        }
    }
    return sums;
}

__device__ static Stash stash_for_piece(Stash stash, int64_t position)
{
    if (position >= stash.pieces)
        return {};
    return {stash.row + position * CD_PIECE_ENTRIES, stash.value + position * CD_PIECE_ENTRIES, 1};
}

// The grid's first blocks take the pieces, and the rest take the short columns. No atomics and a fixed order
// of addition. Reads 4 or 8 bytes an entry, and 8 from its row.
template <typename Row>
static __global__ void __launch_bounds__(THREADS)
    gather_entries(const __grid_constant__ cd_gather a, const Row *rows, unsigned piece_blocks, Stash stash)
{
    if (blockIdx.x >= piece_blocks) {
        const int64_t i = thread_number() - (int64_t)piece_blocks * THREADS;
        if (i >= a.block.columns.count)
            return;
        const int64_t column = cd_list_item(a.block.columns, i);
        const Entries entries = entries_in(a.x, cd_column_entries(&a.x, column));
        if (entries.count <= CD_SHORT_COLUMN && cd_block_has(&a.block, column))
            a.of_column[column] = sum_entries<1>(entries, 0, rows, Stash());
        return;
    }
    const int64_t i = thread_number() / WARP;
    if (i >= a.block.pieces.count)
        return; // The whole warp leaves, here and below, so the shuffles' full mask holds.
    const int64_t piece = cd_list_item(a.block.pieces, i), column = a.x.piece_column[piece];
    if (!cd_block_has(&a.block, column))
        return;
    const Entries entries = entries_in(a.x, cd_piece_entries(&a.x, column, piece));
    const int lane = threadIdx.x % WARP;
    const cd_moments sums = add_over_warp(sum_entries<WARP>(entries, lane, rows, stash_for_piece(stash, i)));
    if (lane == 0)
        a.of_piece[piece] = sums;
}

// Adds up each column's pieces: a few by one lane, many by its whole warp. Neighbours in the list go to
// different warps, so that long columns do not queue up in one.
static __global__ void __launch_bounds__(THREADS) gather_pieces(const __grid_constant__ cd_gather a)
{
    constexpr int FEW = 8;
    const int lane = threadIdx.x % WARP;
    const int64_t i = thread_number() / WARP + (int64_t)lane * gridDim.x * WARPS;
    int64_t column = 0, first = 0, end = 0;
    if (i < a.block.columns.count && cd_block_has(&a.block, column = cd_list_item(a.block.columns, i))) {
        first = a.x.first_piece[column];
        end = a.x.first_piece[column + 1];
    }
    cd_moments sums = {};
    for (int64_t piece = first; piece < end && end - first <= FEW; piece++)
        cd_moments_merge(&sums, a.of_piece[piece]);

    for (unsigned waiting = __ballot_sync(ALL_LANES, end - first > FEW); waiting; waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const int64_t owner_end = __shfl_sync(ALL_LANES, end, owner);
        cd_moments share = {};
#pragma unroll 8
        for (int64_t piece = __shfl_sync(ALL_LANES, first, owner) + lane; piece < owner_end; piece += WARP)
            cd_moments_merge(&share, a.of_piece[piece]);
        share = add_over_warp(share);
        if (lane == owner)
            sums = share;
    }
    if (end > first)
        a.of_column[column] = sums;
}

template <int STRIDE>
__device__ static void scatter_to_rows(Entries entries, int first, double step, int64_t *sums)
{
    for (; first < entries.count; first += DEPTH * STRIDE) {
        uint32_t row[DEPTH];
        float x[DEPTH];
#pragma unroll
        for (int d = 0, k = first; d < DEPTH; d++, k += STRIDE) {
            row[d] = k < entries.count ? __ldcs(entries.row + k) : 0;
            x[d] = k < entries.count && entries.value ? __ldcs(entries.value + k) : 1;
        }
#pragma unroll
        for (int d = 0, k = first; d < DEPTH; d++, k += STRIDE)
            if (k < entries.count)
                cd_atomic_add(&sums[row[d]], llrint(step * x[d]));
    }
}

// Mapped like gather_entries. One 64-bit integer atomic an entry, and none for a column that does not move.
static __global__ void __launch_bounds__(THREADS)
    scatter_entries(const __grid_constant__ cd_scatter a, unsigned piece_blocks, Stash stash)
{
    const bool takes_piece = blockIdx.x < piece_blocks;
    const cd_list list = takes_piece ? a.block.pieces : a.block.columns;
    const int64_t i =
        takes_piece ? thread_number() / WARP : thread_number() - (int64_t)piece_blocks * THREADS;
    const double largest = *a.largest_term;
    if (i >= list.count || !isfinite(largest))
        return;
    const int64_t item = cd_list_item(list, i), column = takes_piece ? a.x.piece_column[item] : item;
    if (a.step[column] == 0)
        return;
    const double step = a.step[column] * cd_fixed_point_scale(largest, a.term_bits);
    if (takes_piece) {
        Entries entries = entries_in(a.x, cd_piece_entries(&a.x, column, item));
        if (const Stash copy = stash_for_piece(stash, i); copy.row)
            entries = {copy.row, entries.value ? copy.value : nullptr, entries.count};
        scatter_to_rows<WARP>(entries, threadIdx.x % WARP, step, a.sums);
    } else if (const Entries entries = entries_in(a.x, cd_column_entries(&a.x, column));
               entries.count <= CD_SHORT_COLUMN) {
        scatter_to_rows<1>(entries, 0, step, a.sums);
    }
}

// Room for a block's pieces and a quarter more, or what memory is left. Pieces beyond it are read again.
static Stash stash_for(Queue *queue, const cd_columns &x, const cd_block &block, bool wanted)
{
    if (!x.streamed || !wanted || block.limit)
        return {};
    const size_t piece_bytes = CD_PIECE_ENTRIES * (sizeof *x.row + (x.value ? sizeof *x.value : 0));
    if (!queue->stash.memory)
        reserve(queue, queue->stash,
                CD_MIN(block.pieces.count * piece_bytes / 4 * 5, memory_left(queue) / 4 * 3));
    const int64_t pieces = queue->stash.bytes / piece_bytes;
    uint32_t *row = static_cast<uint32_t *>(queue->stash.memory);
    return {row, reinterpret_cast<float *>(row + pieces * CD_PIECE_ENTRIES), pieces};
}

void gather(cd_queue *base, const cd_gather *a)
{
    Queue *queue = enter(base);
    if (!queue)
        return;
    const Stash stash = stash_for(queue, a->x, a->block, a->scatter_follows);
    const int64_t columns = a->block.columns.count;
    const unsigned piece_blocks = blocks_for(a->block.pieces.count, WARPS),
                   blocks = piece_blocks + blocks_for(columns);
    if (a->model)
        launch(queue, gather_entries<cd_row_model>, blocks, *a, a->model, piece_blocks, stash);
    else
        launch(queue, gather_entries<double>, blocks, *a, a->vector, piece_blocks, stash);
    constexpr unsigned FULL_DEVICE = 1024;
    if (piece_blocks > 0)
        launch(queue, gather_pieces,
               CD_MAX(blocks_for(columns), CD_MIN(blocks_for(columns, WARPS), FULL_DEVICE)), *a);
}

void scatter(cd_queue *base, const cd_scatter *a)
{
    Queue *queue = enter(base);
    if (!queue)
        return;
    const unsigned piece_blocks = blocks_for(a->block.pieces.count, WARPS);
    launch(queue, scatter_entries, piece_blocks + blocks_for(a->block.columns.count), *a, piece_blocks,
           stash_for(queue, a->x, a->block, a->follows_gather));
}

} // namespace gpu
