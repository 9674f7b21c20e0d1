// Fills and copies. Small ones are kernels, which start sooner than CUDA's own, and can be launched early.
#include "queue.cuh"

#include <algorithm>

namespace gpu
{

constexpr size_t MOST_SMALL_BYTES = 1 << 16;

using Word = uint64_t;

// to = from, or `word` if that is null.
static __global__ void __launch_bounds__(THREADS)
    write_words(Word *to, const Word *from, Word word, size_t count)
{
    await_earlier_work();
    if (const size_t i = thread_number(); i < count)
        to[i] = from ? from[i] : word;
}

cudaError_t find_kernel_architecture(int *architecture)
{
    cudaFuncAttributes attributes = {};
    const cudaError_t code = cudaFuncGetAttributes(&attributes, write_words);
    *architecture = attributes.ptxVersion;
    return code;
}

// Returns whether the bytes were few, and whole words.
static bool write_small(Queue *queue, void *to, const void *from, Word word, size_t bytes)
{
    if (bytes > MOST_SMALL_BYTES || ((uintptr_t)to | (uintptr_t)from | bytes) % sizeof word != 0)
        return false;
    const size_t count = bytes / sizeof word;
    launch_early(queue, write_words, blocks_for(count), static_cast<Word *>(to),
                 static_cast<const Word *>(from), word, count);
    return true;
}

void fill(cd_queue *base, void *to, int byte, size_t bytes)
{
    Queue *queue = enter(base);
    if (queue && !write_small(queue, to, nullptr, (uint8_t)byte * (~Word() / UINT8_MAX), bytes))
        check(queue, cudaMemsetAsync(to, byte, bytes, queue->stream));
}

enum Place { IN_REACH, ELSEWHERE, PAGEABLE };

// Kernels reach their own device's memory, and pinned memory.
static Place place_of(const Queue *queue, const void *memory)
{
    cudaPointerAttributes found;
    if (cudaPointerGetAttributes(&found, memory) != cudaSuccess || found.type == cudaMemoryTypeUnregistered)
        return PAGEABLE;
    const bool is_own = found.type == cudaMemoryTypeHost || found.device == queue->device;
    return is_own && found.devicePointer == memory ? IN_REACH : ELSEWHERE;
}

// With unified addressing, the pointers tell CUDA the direction. CUDA does not promise to be done with
// ordinary host memory on return, and our callers free it at once.
void copy(cd_queue *base, void *to, const void *from, size_t bytes)
{
    Queue *queue = enter(base);
    if (!queue || bytes == 0)
        return;
    const Place worse = std::max(place_of(queue, to), place_of(queue, from));
    if (worse == IN_REACH && write_small(queue, to, from, 0, bytes))
        return;
    if (check(queue, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, queue->stream)) && worse == PAGEABLE)
        check(queue, cudaStreamSynchronize(queue->stream));
}

} // namespace gpu
