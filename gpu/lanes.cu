// Runs the lane stages. A thread keeps to one lane, so its sums stay in registers, and neighbours in a warp
// take neighbouring lanes, so their loads coalesce.
#include "queue.cuh"

extern "C" {
#include "device/lane_list.h"
}

namespace gpu
{

// The same on every GPU, since the grid fixes the order of addition.
constexpr int MOST_BLOCKS = 1056, FEW_BLOCK_SUMS = 8 * THREADS;

// A block is `down` items by `across` lanes by `sharers`. The grid's y takes the further lanes.
struct Layout {
    int64_t items;
    const uint32_t *list;
    int lanes, down, across, sharers;
    cd_lane_sums *of_block; // [the grid's x][lanes]; null if no sums are wanted
    cd_lane_sums *totals;
    unsigned *finished; // null unless there are so few blocks that the last one adds them up
};

// Adds the sums of the `count` threads of one lane, as a tree. The first gets the result.
__device__ __noinline__ static void add_as_tree(cd_lane_sums *own, int position, int count)
{
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (half >= count)
            continue;
        __syncthreads();
        if (position < half && position + half < count)
            cd_lane_sums_merge(own, own + half);
    }
}

__device__ __noinline__ static void add_over_block(cd_lane_sums sums, Layout layout)
{
    __shared__ cd_lane_sums shared[THREADS];
    const int group = threadIdx.x / layout.sharers, in_block = group % layout.across;
    const int count = layout.down * layout.sharers, lane = blockIdx.y * layout.across + in_block;
    const int position = group / layout.across * layout.sharers + threadIdx.x % layout.sharers;
    cd_lane_sums *own = shared + in_block * count + position;
    if (position < count)
        *own = sums;
    add_as_tree(own, position, count);
    if (position == 0 && lane < layout.lanes)
        layout.of_block[(int64_t)blockIdx.x * layout.lanes + lane] = *own;
    if (!layout.finished || !finishes_last(layout.finished, gridDim.x))
        return;
    if (position < count) {
        sums = {};
#pragma unroll 4
        for (unsigned block = position; block < gridDim.x; block += count)
            cd_lane_sums_merge(&sums, &layout.of_block[block * layout.lanes + lane]);
        *own = sums;
    }
    add_as_tree(own, position, count);
    if (position == 0)
        layout.totals[lane] = *own;
}

// One block to a lane.
static __global__ void __launch_bounds__(THREADS) add_blocks(Layout layout, int blocks)
{
    __shared__ cd_lane_sums of_warp[WARPS];
    await_earlier_work();
    cd_lane_sums sums = {};
#pragma unroll 5
    for (int block = threadIdx.x; block < blocks; block += THREADS)
        cd_lane_sums_merge(&sums, &layout.of_block[(int64_t)block * layout.lanes + blockIdx.x]);
#pragma unroll
    for (double &sum : sums.sum)
        sum = sum_over_warp(sum);
    for (int apart = WARP / 2; apart > 0; apart /= 2)
        cd_lane_note_largest(&sums, __shfl_xor_sync(ALL_LANES, sums.largest, apart));
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = sums;
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    for (int warp = 1; warp < WARPS; warp++)
        cd_lane_sums_merge(&sums, &of_warp[warp]);
    layout.totals[blockIdx.x] = sums;
}

// The thread's first item, which is past the last if it has no work.
__device__ static cd_lane first_of(const Layout &layout)
{
    const int group = threadIdx.x / layout.sharers, rank = threadIdx.x % layout.sharers;
    const int down = group / layout.across, lane = blockIdx.y * layout.across + group % layout.across;
    const bool works = down < layout.down && lane < layout.lanes;
    return {works ? (int64_t)blockIdx.x * layout.down + down : layout.items,    0, lane, rank, layout.sharers,
            ALL_LANES >> (WARP - layout.sharers) << (threadIdx.x % WARP - rank)};
}

#define LANE_KERNEL(name)                                                                                    \
    static __global__ void __launch_bounds__(THREADS, 4)                                                     \
        name(const __grid_constant__ cd_##name##_args arguments, const __grid_constant__ Layout layout)      \
    {                                                                                                        \
        await_earlier_work();                                                                                \
        cd_lane_sums sums = {};                                                                              \
        for (cd_lane at = first_of(layout); at.item < layout.items; at.item += gridDim.x * layout.down) {    \
            at.listed = layout.list ? layout.list[at.item] : at.item;                                        \
            cd_stage_##name(&arguments, at, &sums);                                                          \
        }                                                                                                    \
        if (layout.of_block)                                                                                 \
            add_over_block(sums, layout);                                                                    \
    }

namespace stage
{
CD_LANE_STAGES(LANE_KERNEL)
}

template <typename Arguments>
static void run_kernel(Queue *queue, void (*kernel)(Arguments, Layout), const void *arguments,
                       cd_lane_shape shape, cd_lane_sums *totals)
{
    constexpr int ROUNDS = 4; // of a shared loop, which are in flight together
    Layout layout = {shape.items, shape.list, shape.lanes, 0, 0, 1, nullptr, totals, nullptr};
    while (layout.sharers < WARP && layout.sharers * ROUNDS < shape.width)
        layout.sharers *= 2;
    const unsigned wide = blocks_for(shape.lanes, THREADS / layout.sharers);
    layout.across = blocks_for(shape.lanes, wide);
    layout.down = THREADS / layout.sharers / layout.across;
    // Without sums, small blocks of work balance best.
    const int64_t most = (totals ? MOST_BLOCKS : 8 * MOST_BLOCKS) / wide;
    const unsigned blocks = CD_MAX(CD_MIN(cd_divide_up(shape.items, layout.down), most), 1);
    if (totals)
        layout.of_block = static_cast<cd_lane_sums *>(
            reserve(queue, queue->lane_sums, CD_MAX(MOST_BLOCKS, wide) * THREADS * sizeof *totals));
    if (totals && wide == 1 && blocks * shape.lanes <= FEW_BLOCK_SUMS)
        layout.finished = reserve_zeros<unsigned>(queue, queue->finished_lanes);
    launch_early(queue, kernel, dim3(blocks, wide), *static_cast<const Arguments *>(arguments), layout);
    if (totals && !layout.finished)
        launch_early(queue, add_blocks, shape.lanes, layout, (int)blocks);
}

#define RUN_CASE(name)                                                                                       \
    case CD_LANE_STAGE_##name:                                                                               \
        return run_kernel(queue, stage::name, arguments, shape, totals);

void run_lanes(cd_queue *base, int stage, const void *arguments, cd_lane_shape shape, cd_lane_sums *totals)
{
    Queue *queue = enter(base);
    if (!queue)
        return;
    switch (stage) {
        CD_LANE_STAGES(RUN_CASE)
    }
}

} // namespace gpu
