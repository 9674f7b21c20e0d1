// Runs the stages, one thread an item.
#include "queue.cuh"

extern "C" {
#include "device/stage.h"
}

#include <cub/warp/warp_reduce.cuh>

namespace gpu
{

// Enough to fill an H100 in whole waves. It is the same on every GPU, since the grid fixes the order of
// addition.
constexpr unsigned MOST_BLOCKS = 1056, MOST_SUMMING_BLOCKS = MOST_BLOCKS / 2;

struct PartialSums {
    unsigned finished_blocks; // 0 between launches
    cd_exact_sums of_block[MOST_SUMMING_BLOCKS];
};

// All lanes take part, and the first gets the result. A whole warp shuffles, so the storage is never used.
template <typename Number> __device__ cub::WarpReduce<Number> over_warp()
{
    __shared__ typename cub::WarpReduce<Number>::TempStorage storage[WARPS];
    return cub::WarpReduce<Number>(storage[threadIdx.x / WARP]);
}

__device__ static void add_over_warp(cd_ordered_sums &sums)
{
#pragma unroll
    for (double &sum : sums.sum)
        sum = over_warp<double>().Sum(sum);
}

// Once all lanes' sums have the same top bin, merging them is plain addition.
__device__ static void add_over_warp(cd_exact_sums &sums)
{
    const auto larger = [](auto a, auto b) { return a < b ? b : a; };
#pragma unroll
    for (cd_exact_sum &sum : sums.sum) {
        cd_exact_raise(&sum, __shfl_sync(ALL_LANES, over_warp<int>().Reduce((int)sum.top, larger), 0));
#pragma unroll
        for (int64_t &limb : sum.limb)
            limb = over_warp<int64_t>().Sum(limb);
    }
    sums.largest = over_warp<double>().Reduce(sums.largest, larger);
}

// The first thread gets the result. A second call needs a barrier before it.
template <typename Sums> __device__ void add_over_block(Sums &sums)
{
    __shared__ Sums of_warp[WARPS];
    add_over_warp(sums);
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = sums;
    __syncthreads();
    if (threadIdx.x < WARP) {
        sums = threadIdx.x < WARPS ? of_warp[threadIdx.x] : Sums();
        add_over_warp(sums);
    }
}

__device__ static void merge(cd_ordered_sums &sums, const cd_ordered_sums &other)
{
    cd_ordered_sums_merge(&sums, &other);
}

__device__ static void merge(cd_exact_sums &sums, const cd_exact_sums &other)
{
    cd_exact_sums_merge(&sums, &other);
}

// Adds up every thread's sums. The block that finishes last adds the blocks' sums, in their own order, so
// one launch is enough and the result does not depend on which block that was.
template <typename Sums>
__device__ __noinline__ void add_over_grid(Sums sums, PartialSums *partial, Sums *totals)
{
    __shared__ bool is_last;
    Sums *of_block = reinterpret_cast<Sums *>(partial->of_block);

    add_over_block(sums);
    if (gridDim.x > 1) {
        if (threadIdx.x == 0) {
            of_block[blockIdx.x] = sums;
            __threadfence();
            is_last = atomicInc(&partial->finished_blocks, gridDim.x - 1) == gridDim.x - 1;
            __threadfence();
        }
        __syncthreads();
        if (!is_last)
            return;
        sums = Sums();
        for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
            merge(sums, of_block[block]);
        add_over_block(sums);
    }
    if (threadIdx.x == 0)
        *totals = sums;
}

#define FOR_EACH_ITEM for (int64_t i = thread_number(); i < count; i += (int64_t)gridDim.x * THREADS)

#define EACH_KERNEL(name, type)                                                                              \
    static __global__ void __launch_bounds__(THREADS)                                                        \
        name(const __grid_constant__ type arguments, int64_t count)                                          \
    {                                                                                                        \
        await_earlier_work();                                                                                \
        FOR_EACH_ITEM cd_stage_##name(&arguments, i);                                                        \
    }
#define SUMMING_KERNEL(name, type, Sums)                                                                     \
    static __global__ void __launch_bounds__(THREADS, 4)                                                     \
        name(const __grid_constant__ type arguments, int64_t count, PartialSums *partial, Sums *totals)      \
    {                                                                                                        \
        await_earlier_work();                                                                                \
        Sums sums = {};                                                                                      \
        FOR_EACH_ITEM cd_stage_##name(&arguments, i, &sums);                                                 \
        add_over_grid(sums, partial, totals);                                                                \
    }
#define ORDERED_KERNEL(name, type) SUMMING_KERNEL(name, type, cd_ordered_sums)
#define EXACT_KERNEL(name, type) SUMMING_KERNEL(name, type, cd_exact_sums)

namespace stage
{
CD_STAGES(EACH_KERNEL, ORDERED_KERNEL, EXACT_KERNEL)
}

template <typename Arguments>
static void run_kernel(Queue *queue, void (*kernel)(Arguments, int64_t), const void *arguments, int64_t count,
                       void *)
{
    launch_early(queue, kernel, CD_MIN(blocks_for(count), MOST_BLOCKS),
                 *static_cast<const Arguments *>(arguments), count);
}

template <typename Arguments, typename Sums>
static void run_kernel(Queue *queue, void (*kernel)(Arguments, int64_t, PartialSums *, Sums *),
                       const void *arguments, int64_t count, void *totals)
{
    if (!queue->partial_sums.memory)
        queue->backend->fill(queue, reserve(queue, queue->partial_sums, sizeof(PartialSums)), 0,
                             sizeof(unsigned));
    // Adding up a block costs as much as several items, so each thread gets a few.
    const unsigned blocks = CD_MIN(CD_MAX(blocks_for(count, 2 * THREADS), 1), MOST_SUMMING_BLOCKS);
    launch_early(queue, kernel, blocks, *static_cast<const Arguments *>(arguments), count,
                 static_cast<PartialSums *>(queue->partial_sums.memory), static_cast<Sums *>(totals));
}

#define RUN_CASE(name, type)                                                                                 \
    case CD_STAGE_##name:                                                                                    \
        return run_kernel(queue, stage::name, arguments, count, totals);

void run(cd_queue *base, int stage, const void *arguments, int64_t count, void *totals)
{
    Queue *queue = enter(base);
    if (!queue)
        return;
    switch (stage) {
        CD_STAGES(RUN_CASE, RUN_CASE, RUN_CASE)
    }
}

} // namespace gpu
