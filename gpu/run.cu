// Runs the stages, one thread an item.
#include "queue.cuh"

extern "C" {
#include "device/stage.h"
}

namespace gpu
{

// Enough to fill an H100 in whole waves. It is the same on every GPU, since the grid fixes the order of
// addition.
constexpr unsigned MOST_BLOCKS = 1056, MOST_SUMMING_BLOCKS = MOST_BLOCKS / 2;

// Its odd number of words spreads a warp's over the banks of shared memory.
union Slot {
    cd_exact_sums exact;
    cd_ordered_sums ordered;
};

struct PartialSums {
    unsigned finished_blocks;
    Slot of_block[MOST_SUMMING_BLOCKS];
};

// In both of these, each warp adds up one of the sums over all slots. That is far less code for each thread
// than adding up all of them, and short kernels wait for their code.
__device__ __noinline__ static void add_slots(const Slot *slots, int count, cd_ordered_sums *total)
{
    static_assert(CD_ORDERED_SUMS == WARPS);
    const int which = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    double sum = 0;
#pragma unroll 4
    for (int i = lane; i < count; i += WARP)
        sum += slots[i].ordered.sum[which];
    sum = sum_over_warp(sum);
    if (lane == 0)
        total->sum[which] = sum;
}

// Once the limbs are counted from the highest top bin, merging them is plain addition.
__device__ __noinline__ static void add_slots(const Slot *slots, int count, cd_exact_sums *total)
{
    const int which = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    if (which > CD_SUMS)
        return;
    double highest = 0;
#pragma unroll 4
    for (int i = lane; i < count; i += WARP)
        highest =
            fmax(highest, which == CD_SUMS ? slots[i].exact.largest : (int)slots[i].exact.sum[which].top);
    for (int apart = WARP / 2; apart > 0; apart /= 2)
        highest = fmax(highest, __shfl_xor_sync(ALL_LANES, highest, apart));
    if (which == CD_SUMS) {
        if (lane == 0)
            total->largest = highest;
        return;
    }
    cd_exact_sum sum = {(int)highest, {}};
#pragma unroll 2
    for (int i = lane; i < count; i += WARP) {
        const cd_exact_sum &own = slots[i].exact.sum[which];
        const int shift = (int)(sum.top - own.top);
#pragma unroll
        for (int k = 0; k < CD_LIMBS; k++)
            sum.limb[k] += k >= shift ? own.limb[k - shift] : 0;
    }
#pragma unroll
    for (int64_t &limb : sum.limb)
        limb = sum_over_warp(limb);
    if (lane == 0)
        total->sum[which] = sum;
}

template <typename Sums> __device__ void add_over_grid(const Sums &sums, PartialSums *partial, Sums *totals)
{
    __shared__ Slot of_thread[THREADS];
    reinterpret_cast<Sums &>(of_thread[threadIdx.x]) = sums;
    __syncthreads();
    add_slots(of_thread, THREADS,
              gridDim.x > 1 ? reinterpret_cast<Sums *>(&partial->of_block[blockIdx.x]) : totals);
    if (gridDim.x > 1 && finishes_last(&partial->finished_blocks, gridDim.x))
        add_slots(partial->of_block, gridDim.x, totals);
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
    // Adding up a block costs as much as several items, so each thread gets a few.
    const unsigned blocks = CD_MIN(CD_MAX(blocks_for(count, 2 * THREADS), 1), MOST_SUMMING_BLOCKS);
    launch_early(queue, kernel, blocks, *static_cast<const Arguments *>(arguments), count,
                 reserve_zeros<PartialSums>(queue, queue->partial_sums), static_cast<Sums *>(totals));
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
