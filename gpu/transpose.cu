// Rows to columns. Counting gives each column its place; then a slab of rows at a time is sorted by column
// and appended, so that the sort's scratch stays small whatever the size of the data.
#include "queue.cuh"

extern "C" {
#include "base/memory.h"
}

#include <cub/device/device_radix_sort.cuh>

namespace gpu
{

// A slab is an eighth of the entries, within these.
constexpr int64_t SMALLEST_SLAB = 4 << 20, LARGEST_SLAB = 16 << 20;
constexpr unsigned BLOCKS_PER_BATCH = 16;

struct PlacedBatch {
    cd_batch batch;
    int64_t first_entry; // among all batches
};

// Each batch has one column of the grid, whose threads stride over it.
__device__ static uint32_t thread_in_batch()
{
    return blockIdx.y * THREADS + threadIdx.x;
}
constexpr uint32_t THREADS_PER_BATCH = BLOCKS_PER_BATCH * THREADS;

static __global__ void claim_batches(const PlacedBatch *batches, const cd_key_slots table)
{
    const cd_batch batch = batches[blockIdx.x].batch;
    for (uint32_t k = thread_in_batch(); k < batch.entries; k += THREADS_PER_BATCH)
        cd_slot_claim(&table, cd_batch_key(&batch, k));
}

// Replaces keys by columns, and counts by slot: frequent keys are often neighbours, and counters that share a
// cache line would take their atomics one at a time.
static __global__ void count_entries(const PlacedBatch *batches, const cd_key_slots table, unsigned *of_slot)
{
    const cd_batch batch = batches[blockIdx.x].batch;
    for (uint32_t k = thread_in_batch(); k < batch.entries; k += THREADS_PER_BATCH) {
        const uint64_t slot = cd_slot_of(&table, cd_batch_key(&batch, k));
        atomicAdd(&of_slot[slot], 1);
        cd_batch_set_key(&batch, k, table.slots[slot].row);
    }
}

static __global__ void list_lengths(const cd_key_slots table, const unsigned *of_slot, int64_t *of_column)
{
    const int64_t slot = thread_number();
    if (slot < cd_slot_count(&table) && of_slot[slot] > 0)
        of_column[table.slots[slot].row] = of_slot[slot];
}

// What travels with a column's number through the sort: the row, and above it the value's bits, if any.
template <typename Payload> constexpr bool HAS_VALUE = sizeof(Payload) > sizeof(uint32_t);

// One warp to a row, so that lanes read and write adjacent entries.
template <typename Payload>
static __global__ void list_entries(const PlacedBatch *batches, uint32_t *columns, Payload *payloads)
{
    const cd_batch batch = batches[blockIdx.x].batch;
    const int64_t offset = batches[blockIdx.x].first_entry - batches[0].first_entry;
    for (uint32_t r = thread_in_batch() / WARP; r < batch.rows; r += THREADS_PER_BATCH / WARP) {
        const uint32_t end = batch.start[r + 1];
        for (uint32_t k = batch.start[r] + threadIdx.x % WARP; k < end; k += WARP) {
            Payload payload = batch.first_row + r;
            if constexpr (HAS_VALUE<Payload>)
                payload |= (Payload)__float_as_uint(cd_batch_value(&batch, k)) << 32;
            columns[offset + k] = (uint32_t)cd_batch_key(&batch, k);
            payloads[offset + k] = payload;
        }
    }
}

// The first entry of each column's run says how far the run moves.
static __global__ void find_shifts(const uint32_t *columns, int64_t count, const int64_t *filled,
                                   int64_t *shift)
{
    const int64_t i = thread_number();
    if (i < count && (i == 0 || columns[i - 1] != columns[i]))
        shift[columns[i]] = filled[columns[i]] - i;
}

template <typename Payload>
static __global__ void append_runs(const uint32_t *columns, const Payload *payloads, int64_t count,
                                   const int64_t *shift, int64_t *filled, const cd_columns x)
{
    const int64_t i = thread_number();
    if (i >= count)
        return;
    const uint32_t column = columns[i];
    const int64_t at = i + shift[column];
    x.row[at] = (uint32_t)payloads[i];
    if constexpr (HAS_VALUE<Payload>)
        x.value[at] = __uint_as_float((uint32_t)(payloads[i] >> 32));
    if (i == count - 1 || columns[i + 1] != column)
        filled[column] = at + 1;
}

static const PlacedBatch *upload_batches(Queue *queue, const cd_batch *batches, size_t count)
{
    PlacedBatch *placed = static_cast<PlacedBatch *>(cd_allocate(count, sizeof *placed, &queue->error));
    for (size_t i = 0; placed && i < count; i++)
        placed[i] = {batches[i], i == 0 ? 0 : placed[i - 1].first_entry + batches[i - 1].entries};
    const size_t bytes = count * sizeof(PlacedBatch);
    void *on_device = reserve(queue, queue->batches, CD_MAX(bytes, 1 << 20));
    queue->backend->copy(queue, on_device, placed, bytes);
    free(placed);
    return static_cast<const PlacedBatch *>(on_device);
}

void claim_keys(cd_queue *base, const cd_batch *batches, size_t count, const cd_key_slots *table)
{
    if (Queue *queue = enter(base))
        launch(queue, claim_batches, dim3(count, BLOCKS_PER_BATCH), upload_batches(queue, batches, count),
               *table);
}

static void find_starts(Queue *queue, const PlacedBatch *batches, size_t count, const cd_key_slots &table,
                        const cd_columns &x)
{
    const int64_t slots = cd_slot_count(&table);
    unsigned *of_slot = static_cast<unsigned *>(cd_device_zeros(queue, slots, sizeof *of_slot));
    launch(queue, count_entries, dim3(count, BLOCKS_PER_BATCH), batches, table, of_slot);
    launch(queue, list_lengths, blocks_for(slots), table, of_slot, x.start);
    scan(queue, x.start, x.count + 1);
    release(queue, of_slot);
}

// As large as memory allows, and never smaller than a batch.
static int64_t slab_capacity(Queue *queue, const cd_batch *batches, size_t count, const cd_columns &x,
                             size_t entry_bytes)
{
    const int64_t wanted = CD_MIN(CD_MAX(x.entries / 8, SMALLEST_SLAB), LARGEST_SLAB);
    int64_t capacity = CD_MIN(CD_MIN(x.entries, wanted), (int64_t)(memory_left(queue) / 2 / entry_bytes));
    for (size_t b = 0; b < count; b++)
        capacity = CD_MAX(capacity, (int64_t)batches[b].entries);
    return cd_round_up(capacity, THREADS);
}

template <typename Payload>
static void append_slabs(Queue *queue, const cd_batch *batches, const PlacedBatch *on_device, size_t count,
                         const cd_columns &x)
{
    int64_t *filled = static_cast<int64_t *>(allocate(queue, 2 * x.count * sizeof *filled, CD_ON_DEVICE));
    queue->backend->copy(queue, filled, x.start, x.count * sizeof *filled);
    const size_t entry_bytes = 2 * (sizeof(Payload) + sizeof(uint32_t));
    const int64_t capacity = slab_capacity(queue, batches, count, x, entry_bytes);
    Payload *scratch = static_cast<Payload *>(allocate(queue, capacity * entry_bytes, CD_ON_DEVICE));

    for (size_t first = 0, end = 0; first < count && queue->error.status == CD_OK; first = end) {
        int64_t entries = 0;
        for (; end < count && entries + batches[end].entries <= capacity; end++)
            entries += batches[end].entries;
        uint32_t *numbers = reinterpret_cast<uint32_t *>(scratch + 2 * capacity);
        cub::DoubleBuffer<Payload> payloads(scratch, scratch + capacity);
        cub::DoubleBuffer<uint32_t> columns(numbers, numbers + capacity);
        launch(queue, list_entries<Payload>, dim3(end - first, BLOCKS_PER_BATCH), on_device + first,
               columns.Current(), payloads.Current());
        // The sort is stable, so each column's rows still ascend.
        run_cub(queue, [&](void *for_cub, size_t &bytes) {
            return cub::DeviceRadixSort::SortPairs(for_cub, bytes, columns, payloads, (uint32_t)entries, 0,
                                                   CD_MAX(cd_bits_for(x.count), 1), queue->stream);
        });
        int64_t *shift = filled + x.count;
        launch(queue, find_shifts, blocks_for(entries), columns.Current(), entries, filled, shift);
        launch(queue, append_runs<Payload>, blocks_for(entries), columns.Current(), payloads.Current(),
               entries, shift, filled, x);
    }
    release(queue, scratch);
    release(queue, filled);
}

void transpose(cd_queue *base, const cd_batch *batches, size_t count, const cd_key_slots *table,
               const cd_columns *x)
{
    Queue *queue = enter(base);
    if (!queue || x->entries == 0)
        return;
    const PlacedBatch *on_device = upload_batches(queue, batches, count);
    find_starts(queue, on_device, count, *table, *x);
    if (x->value)
        append_slabs<uint64_t>(queue, batches, on_device, count, *x);
    else
        append_slabs<uint32_t>(queue, batches, on_device, count, *x);
}

} // namespace gpu
