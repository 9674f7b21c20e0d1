// A stream on one GPU, and the parts of the CUDA backend; device/backend.h says what each does.
// C calls these, so no exception may leave them.
#pragma once

extern "C" {
#include "device/backend.h"
}

#include <cuda_runtime.h>
#include <memory>

namespace gpu
{

constexpr int WARP = 32, THREADS = 256, WARPS = THREADS / WARP;
constexpr unsigned ALL_LANES = 0xffffffff;

// Device memory that a queue keeps between calls, since allocating is slow and waits for the device.
struct Scratch {
    void *memory;
    size_t bytes;
};

// Shared by sibling queues and by what they have allocated.
using Budget = std::shared_ptr<cd_memory_use>;

struct Queue : cd_queue {
    Budget budget;
    cudaStream_t stream;
    cudaEvent_t reached;
    bool launches_early; // the kernels were compiled for it
    Scratch partial_sums, for_cub, batches, tiled, stash, for_blas, lane_sums, finished_lanes, product_parts;
    void *blas; // cuBLAS's handle, from the first dense product on
    unsigned tiled_scatters;
    cudaStream_t copier; // for streamed blocks, with an event for each of their buffers
    cudaEvent_t copied[2];
};

// Makes the queue's device the thread's current one, as every CUDA call needs. Null if the queue has failed.
Queue *enter(cd_queue *queue);

// Keeps a failure in the queue. Returns whether the queue is still sound.
bool check(Queue *queue, cudaError_t code);

// At least `bytes`; the contents are lost when it grows. Null on failure.
void *reserve(Queue *queue, Scratch &scratch, size_t bytes);

// Scratch of one size, which is all zeros when it is first used.
template <typename Contents> Contents *reserve_zeros(Queue *queue, Scratch &scratch)
{
    if (!scratch.memory)
        queue->backend->fill(queue, reserve(queue, scratch, sizeof(Contents)), 0, sizeof(Contents));
    return static_cast<Contents *>(scratch.memory);
}

// Does nothing on a failed queue or an empty grid.
template <typename... Parameters, typename... Arguments>
void launch_on(cudaStream_t stream, bool is_early, Queue *queue, void (*kernel)(Parameters...), dim3 grid,
               Arguments... arguments)
{
    if (queue->error.status != CD_OK || grid.x == 0)
        return;
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {grid, THREADS, 0, stream, &early, is_early};
    check(queue, cudaLaunchKernelEx(&config, kernel, arguments...));
}

template <typename Kernel, typename... Arguments>
void launch(Queue *queue, Kernel kernel, dim3 grid, Arguments... arguments)
{
    launch_on(queue->stream, false, queue, kernel, grid, arguments...);
}

// From Hopper on, the kernel's blocks start while the one before it runs, which hides the time that a launch
// takes. So it must begin with await_earlier_work.
template <typename Kernel, typename... Arguments>
void launch_early(Queue *queue, Kernel kernel, dim3 grid, Arguments... arguments)
{
    launch_on(queue->stream, queue->launches_early, queue, kernel, grid, arguments...);
}

constexpr int FIRST_EARLY_ARCHITECTURE = 90;

__device__ inline void await_earlier_work()
{
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

inline unsigned blocks_for(int64_t items, int per_block = THREADS)
{
    return (unsigned)cd_divide_up(items, per_block);
}

__device__ inline int64_t thread_number()
{
    return (int64_t)blockIdx.x * THREADS + threadIdx.x;
}

// All lanes take part, and all get the result.
template <typename Number> __device__ Number sum_over_warp(Number own)
{
#pragma unroll
    for (int apart = WARP / 2; apart > 0; apart /= 2)
        own += __shfl_xor_sync(ALL_LANES, own, apart);
    return own;
}

// All threads of `blocks` blocks call this once. The block that is last sees what the others have written,
// and can add it up in their own order, which saves a launch. The count is 0 before and after.
__device__ inline bool finishes_last(unsigned *finished, unsigned blocks)
{
    __syncthreads();
    bool is_last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(finished, blocks - 1) == blocks - 1;
        __threadfence();
    }
    return __syncthreads_or(is_last);
}

// memory.cu
void *allocate(cd_queue *queue, size_t bytes, cd_memory_kind kind);
void release(cd_queue *queue, void *memory);
cd_memory_use memory_use(cd_queue *queue);
size_t memory_left(cd_queue *queue);

// copy.cu
cudaError_t find_kernel_architecture(int *architecture); // that the device's kernels were compiled for
void fill(cd_queue *queue, void *to, int byte, size_t bytes);
void copy(cd_queue *queue, void *to, const void *from, size_t bytes);

// run.cu
void run(cd_queue *queue, int stage, const void *arguments, int64_t count, void *totals);

// sort.cu
void sort(cd_queue *queue, const uint64_t *keys, const uint32_t *items, uint64_t *sorted_keys,
          uint32_t *sorted_items, int64_t count, int bits);
void scan(cd_queue *queue, int64_t *numbers, int64_t count);

// transpose.cu
void claim_keys(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table);
void transpose(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table,
               const cd_columns *x);

// prefetch.cu, gather.cu, scatter.cu
void prefetch(cd_queue *queue, const cd_columns *x, const cd_block *block);
void gather(cd_queue *queue, const cd_gather *gather);
void scatter(cd_queue *queue, const cd_scatter *scatter);

// multiply_narrow.cu: returns whether the product was one that it takes.
bool multiply_narrow(Queue *queue, const cd_product &product);

// cublas.cu, multiply_sparse.cu, lanes.cu
cd_status open_blas(cd_error *err);
void close_blas(Queue *queue);
void multiply(cd_queue *queue, const cd_product *product);
void multiply_sparse(cd_queue *queue, const cd_sparse_product *product);
void run_lanes(cd_queue *queue, int stage, const void *arguments, cd_lane_shape shape, cd_lane_sums *totals);

// Calls a CUB algorithm, `call(scratch, bytes)`: first to learn how much scratch it needs, then to run.
template <typename Call> void run_cub(Queue *queue, Call call)
{
    size_t bytes = 0;
    if (queue->error.status != CD_OK || !check(queue, call(nullptr, bytes)))
        return;
    if (void *scratch = reserve(queue, queue->for_cub, bytes))
        check(queue, call(scratch, bytes));
}

} // namespace gpu
