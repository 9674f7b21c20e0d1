// Streams blocks from pinned host memory on a second stream, into two buffers in turn, so that the next block
// crosses the bus while this one is computed. A kernel does the copying because a block is any list of
// columns.
#include "entries.cuh"

namespace gpu
{

// Enough reads in flight to fill the bus, while most of the device stays free for the solver.
constexpr unsigned COPYING_BLOCKS = 64;

// Reads whole, aligned 128-byte lines, as a line that is read in two parts takes two requests on the bus.
template <typename Word> __device__ static void copy_segment(Word *to, const Word *from, int count)
{
    constexpr int LINES = CD_SEGMENT_ENTRIES / WARP + 1;
    const int first = (int)(threadIdx.x % WARP) - (int)((uintptr_t)from / sizeof(Word) % WARP);
    Word words[LINES];
#pragma unroll
    for (int line = 0, k = first; line < LINES; line++, k += WARP)
        words[line] = k >= 0 && k < count ? __ldcs(from + k) : 0;
#pragma unroll
    for (int line = 0, k = first; line < LINES; line++, k += WARP)
        if (k >= 0 && k < count)
            to[k] = words[line];
}

static __global__ void __launch_bounds__(THREADS)
    copy_block(const cd_columns x, const cd_block block, const Stash stash)
{
    constexpr int64_t ALL_THREADS = COPYING_BLOCKS * THREADS;
    for (int64_t i = thread_number() / WARP; i < min(block.segments.count, stash.segments);
         i += ALL_THREADS / WARP) {
        const int64_t segment = cd_list_item(block.segments, i), column = x.segment_column[segment];
        const Entries from = entries_of_segment(x, Stash(), i, column, segment),
                      to = entries_of_segment(x, stash, i, column, segment);
        copy_segment(to.row, from.row, from.count);
        if (from.value)
            copy_segment(to.value, from.value, from.count);
    }
    const int k = threadIdx.x % CD_SHORT_COLUMN;
    for (int64_t i = thread_number() / CD_SHORT_COLUMN; i < min(block.columns.count, stash.columns);
         i += ALL_THREADS / CD_SHORT_COLUMN) {
        const int64_t column = cd_list_item(block.columns, i);
        const Entries from = entries_of_column(x, Stash(), i, column),
                      to = entries_of_column(x, stash, i, column);
        if (from.count > CD_SHORT_COLUMN || k >= from.count)
            continue;
        to.row[k] = from.row[k];
        if (from.value)
            to.value[k] = from.value[k];
    }
}

// Each buffer has room for an average block and a quarter more, or takes its share of what memory is left.
static Stash buffer_for(Queue *queue, const cd_columns &x, int buffer)
{
    const size_t arrays = x.value ? 2 : 1, share = CD_STREAMED_BLOCKS * 4 / 5;
    const int64_t columns = x.count / share + 1,
                  wanted = (x.segments / share + 1) * CD_SEGMENT_ENTRIES + columns * CD_SHORT_COLUMN;
    if (!queue->stash.memory)
        reserve(queue, queue->stash,
                CD_MIN(2 * arrays * wanted * sizeof(uint32_t), memory_left(queue) / 4 * 3));
    const int64_t words = queue->stash.bytes / sizeof(uint32_t) / (2 * arrays);
    uint32_t *row = static_cast<uint32_t *>(queue->stash.memory) + buffer * arrays * words;
    Stash stash = {row, x.value ? reinterpret_cast<float *>(row + words) : nullptr, 0, 0};
    stash.columns = CD_MIN(columns, words / CD_SHORT_COLUMN);
    stash.segments = (words - stash.columns * CD_SHORT_COLUMN) / CD_SEGMENT_ENTRIES;
    return stash;
}

void prefetch(cd_queue *base, const cd_columns *x, const cd_block *block)
{
    Queue *queue = enter(base);
    if (!queue || block->buffer == 0)
        return;
    if (!queue->copier) {
        check(queue, cudaStreamCreateWithFlags(&queue->copier, cudaStreamNonBlocking));
        for (cudaEvent_t &event : queue->copied)
            check(queue, cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
    const Stash stash = buffer_for(queue, *x, block->buffer - 1);
    // What is on the queue now includes the last use of this buffer.
    if (check(queue, cudaEventRecord(queue->reached, queue->stream)) &&
        check(queue, cudaStreamWaitEvent(queue->copier, queue->reached))) {
        launch_on(queue->copier, false, queue, copy_block, COPYING_BLOCKS, *x, *block, stash);
        check(queue, cudaEventRecord(queue->copied[block->buffer - 1], queue->copier));
    }
}

Stash stash_of(Queue *queue, const cd_columns &x, const cd_block &block)
{
    if (block.buffer == 0 ||
        !check(queue, cudaStreamWaitEvent(queue->stream, queue->copied[block.buffer - 1])))
        return {};
    return buffer_for(queue, x, block.buffer - 1);
}

} // namespace gpu
