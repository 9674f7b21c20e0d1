// sums += X step, in 64-bit fixed point. CPU reference: cd_cpu_scatter.
//
// An atomic in device memory for each entry is what limits a scatter. So long columns, which hold most of the
// entries of real data, are added up in shared memory instead, a tile of rows at a time.
#include "entries.cuh"

extern "C" {
#include "base/exact_sum.h"
}

#include <cub/block/block_scan.cuh>

namespace gpu
{

struct TiledColumn {
    int64_t first_entry, first_tile;
    double step;
};

// The tiled columns that move; null in a scatter without tiles. Successive scatters count in turn, each
// zeroing the other's count.
struct TiledList {
    unsigned *count, *next_count;
    TiledColumn *columns;
};

template <int STRIDE>
__device__ static void add_to_rows(const Entries &entries, int first, double step, int64_t *sums)
{
    for (; first < entries.count; first += DEPTH * STRIDE) {
        const Run<STRIDE> run(entries, first);
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            if (run.exists[d])
                cd_atomic_add(&sums[run.row[d]], llrint(step * run.x[d]));
    }
}

// The grid's first blocks take the segments, and the rest the columns. Tiled columns are only listed, in any
// order, and a column that does not move costs nothing more.
static __global__ void __launch_bounds__(THREADS)
    scatter_entries(const __grid_constant__ cd_scatter a, unsigned segment_blocks, const Stash stash,
                    const TiledList tiled)
{
    await_earlier_work();
    if (thread_number() == 0 && tiled.next_count)
        *tiled.next_count = 0;
    const bool takes_segment = blockIdx.x < segment_blocks;
    const cd_list list = takes_segment ? a.block.segments : a.block.columns;
    const int64_t i =
        takes_segment ? thread_number() / WARP : thread_number() - (int64_t)segment_blocks * THREADS;
    const double largest = *a.largest_term;
    if (i >= list.count || !isfinite(largest))
        return;
    const int64_t item = cd_list_item(list, i), column = takes_segment ? a.x.segment_column[item] : item;
    if (a.step[column] == 0)
        return;
    const double step = a.step[column] * cd_fixed_point_scale(largest, a.term_bits);
    if (tiled.columns && cd_column_is_tiled(&a.x, column)) {
        if (!takes_segment)
            tiled.columns[atomicAdd(tiled.count, 1)] = {a.x.start[column], a.x.first_tile[column], step};
    } else if (takes_segment) {
        add_to_rows<WARP>(entries_of_segment(a.x, stash, i, column, item), threadIdx.x % WARP, step, a.sums);
    } else if (const Entries entries = entries_of_column(a.x, stash, i, column);
               entries.count <= CD_SHORT_COLUMN) {
        add_to_rows<1>(entries, 0, step, a.sums);
    }
}

// Shared memory adds only 32 bits at once, so each sum is two words, and whoever wraps the low one carries.
struct Tile {
    unsigned low[CD_TILE_ROWS], high[CD_TILE_ROWS];

    __device__ void add(uint32_t row, int64_t amount)
    {
        const unsigned part = (unsigned)amount, before = atomicAdd(&low[row], part);
        atomicAdd(&high[row], (unsigned)((uint64_t)amount >> 32) + (before + part < before));
    }
};

// What up to THREADS columns have in one tile, numbered end to end so that all threads get equal shares.
struct Segments {
    unsigned first[THREADS];
    int64_t shift[THREADS]; // from that numbering to the entries'
    double step[THREADS];
    bool is_full[THREADS]; // it has every row, so they need not be read

    __device__ int holding(unsigned number) const
    {
        int segment = 0;
#pragma unroll
        for (int half = THREADS / 2; half > 0; half /= 2)
            segment += first[segment + half] <= number ? half : 0;
        return segment;
    }
};

__device__ static void add_segments(const cd_columns &x, const Segments &segments, unsigned total, Tile &tile)
{
    for (unsigned first = threadIdx.x; first < total; first += THREADS * DEPTH) {
        uint32_t row[DEPTH];
        float value[DEPTH];
        int segment[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const unsigned number = min(first + d * THREADS, total - 1);
            segment[d] = segments.holding(number);
            const int64_t entry = number + segments.shift[segment[d]];
            row[d] =
                segments.is_full[segment[d]] ? number - segments.first[segment[d]] : __ldcs(x.row + entry);
            value[d] = x.value ? __ldcs(x.value + entry) : 1;
        }
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            if (first + d * THREADS < total)
                tile.add(row[d] % CD_TILE_ROWS, llrint(segments.step[segment[d]] * value[d]));
    }
}

// One column of the grid to a tile; its blocks take the listed columns in turn, and each adds its sums to the
// rows.
static __global__ void __launch_bounds__(THREADS)
    scatter_tiles(const cd_columns x, const TiledList tiled, int64_t *sums)
{
    using Scan = cub::BlockScan<unsigned, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage storage;
    __shared__ Tile tile;
    __shared__ Segments segments;
    await_earlier_work();
    const unsigned count = *tiled.count;
    if (blockIdx.y >= count)
        return;
    for (int r = threadIdx.x; r < CD_TILE_ROWS; r += THREADS)
        tile.low[r] = tile.high[r] = 0;

    for (unsigned group = blockIdx.y; group < count; group += THREADS * gridDim.y) {
        TiledColumn column = {};
        unsigned from = 0, length = 0, first, total;
        if (const unsigned position = group + threadIdx.x * gridDim.y; position < count) {
            column = tiled.columns[position];
            from = x.tile_start[column.first_tile + blockIdx.x];
            length = x.tile_start[column.first_tile + blockIdx.x + 1] - from;
        }
        Scan(storage).ExclusiveSum(length, first, total);
        segments.first[threadIdx.x] = first;
        segments.shift[threadIdx.x] = column.first_entry + from - first;
        segments.step[threadIdx.x] = column.step;
        segments.is_full[threadIdx.x] = length == CD_TILE_ROWS;
        __syncthreads();
        add_segments(x, segments, total, tile);
        __syncthreads();
    }
    for (int r = threadIdx.x; r < CD_TILE_ROWS; r += THREADS)
        if (const uint64_t sum = (uint64_t)tile.high[r] << 32 | tile.low[r]; sum != 0)
            cd_atomic_add(&sums[(int64_t)blockIdx.x * CD_TILE_ROWS + r], (int64_t)sum);
}

static TiledList next_tiled_list(Queue *queue, const cd_columns &x)
{
    const size_t bytes = (x.tiled_count + 1) * sizeof(TiledColumn);
    if (queue->tiled.bytes < bytes)
        queue->backend->fill(queue, reserve(queue, queue->tiled, bytes), 0, sizeof(TiledColumn));
    unsigned *counts = static_cast<unsigned *>(queue->tiled.memory);
    const unsigned turn = queue->tiled_scatters++ % 2;
    return {counts + turn, counts + 1 - turn, static_cast<TiledColumn *>(queue->tiled.memory) + 1};
}

void scatter(cd_queue *base, const cd_scatter *a)
{
    Queue *queue = enter(base);
    if (!queue || a->block.columns.count == 0)
        return;
    const bool has_tiles = a->x.tiled_count > 0 && a->block.segments.count >= CD_LEAST_TILED_SEGMENTS;
    const TiledList tiled = has_tiles ? next_tiled_list(queue, a->x) : TiledList();
    const unsigned segment_blocks = blocks_for(a->block.segments.count, WARPS);
    launch_early(queue, scatter_entries, segment_blocks + blocks_for(a->block.columns.count), *a,
                 segment_blocks, stash_of(queue, a->x, a->block), tiled);
    if (!has_tiles)
        return;
    // With few tiles, several blocks share each to fill the device, as long as each has more entries than
    // rows.
    constexpr int64_t FULL_DEVICE = 1280;
    const int64_t tiles = cd_tile_count(&a->x), entries = a->block.segments.count * CD_SEGMENT_ENTRIES;
    const int64_t sharers =
        CD_MIN(FULL_DEVICE / tiles, entries / (tiles * 4 * CD_MIN(a->x.rows, (int64_t)CD_TILE_ROWS)));
    launch_early(queue, scatter_tiles, dim3(tiles, CD_MAX(sharers, 1)), a->x, tiled, a->sums);
}

} // namespace gpu
