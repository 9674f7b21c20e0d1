// Allocation, counted for each device so that its limit holds across all queues.
#include "queue.cuh"

#include <map>
#include <mutex>

namespace gpu
{

// CUDA hands out large blocks in whole pages of this size.
constexpr size_t PAGE = 2 << 20;

struct Allocation {
    int device;
    size_t counted_bytes; // 0 for pinned host memory
};

static std::mutex lock;
static std::map<int, cd_memory_use> use_of_device;
static std::map<void *, Allocation> allocations;

void set_memory_limit(int device, size_t free_bytes, size_t asked_limit)
{
    const std::lock_guard<std::mutex> guard(lock);
    use_of_device[device].limit = asked_limit ? CD_MIN(asked_limit, free_bytes) : free_bytes;
}

cd_memory_use memory_use(cd_queue *queue)
{
    const std::lock_guard<std::mutex> guard(lock);
    return use_of_device[queue->device];
}

size_t memory_left(cd_queue *queue)
{
    const cd_memory_use use = memory_use(queue);
    return use.limit - use.used;
}

static void *allocate_pinned(Queue *queue, size_t bytes)
{
    void *memory = nullptr;
    const cudaError_t code = cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
    if (code == cudaErrorMemoryAllocation)
        cd_fail(&queue->error, "out of memory: cannot pin %zu MiB more on the host", (bytes >> 20) + 1);
    if (!check(queue, code))
        return nullptr;
    const std::lock_guard<std::mutex> guard(lock);
    allocations[memory] = {queue->device, 0};
    return memory;
}

static void *allocate_on_device(Queue *queue, size_t bytes)
{
    const size_t counted = bytes > PAGE / 2 ? cd_round_up(bytes, PAGE) : bytes;
    const std::lock_guard<std::mutex> guard(lock);
    cd_memory_use &use = use_of_device[queue->device];
    if (counted > use.limit - use.used) {
        cd_fail(&queue->error, "at least %zu MiB are needed on GPU %d, which has %zu MiB for this run",
                ((use.used + counted) >> 20) + 1, queue->device, use.limit >> 20);
        return nullptr;
    }
    void *memory = nullptr;
    if (!check(queue, cudaMalloc(&memory, bytes)))
        return nullptr;
    allocations[memory] = {queue->device, counted};
    use.used += counted;
    use.peak = CD_MAX(use.peak, use.used);
    return memory;
}

void *allocate(cd_queue *base, size_t bytes, cd_place place)
{
    Queue *queue = enter(base);
    if (!queue)
        return nullptr;
    bytes = CD_MAX(bytes, 1);
    return place == CD_PINNED ? allocate_pinned(queue, bytes) : allocate_on_device(queue, bytes);
}

void release(cd_queue *queue, void *memory)
{
    if (!memory)
        return;
    cudaSetDevice(queue->device);
    cudaStreamSynchronize(static_cast<Queue *>(queue)->stream);
    const std::lock_guard<std::mutex> guard(lock);
    const Allocation allocation = allocations[memory];
    allocations.erase(memory);
    use_of_device[allocation.device].used -= allocation.counted_bytes;
    if (allocation.counted_bytes > 0)
        cudaFree(memory);
    else
        cudaFreeHost(memory);
}

void *reserve(Queue *queue, Scratch &scratch, size_t bytes)
{
    if (!scratch.memory || bytes > scratch.bytes) {
        release(queue, scratch.memory);
        scratch = {allocate(queue, bytes, CD_ON_DEVICE), bytes};
    }
    return scratch.memory;
}

} // namespace gpu
