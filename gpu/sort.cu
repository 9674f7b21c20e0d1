// Sorting and scanning, by CUB.
#include "queue.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace gpu
{

void sort(cd_queue *base, const uint64_t *keys, const uint32_t *items, uint64_t *sorted_keys,
          uint32_t *sorted_items, int64_t count, int bits)
{
    if (Queue *queue = enter(base); queue && count > 0)
        run_cub(queue, [&](void *scratch, size_t &bytes) {
            return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys, items, sorted_items,
                                                   (uint32_t)count, 0, CD_MAX(bits, 1), queue->stream);
        });
}

void scan(cd_queue *base, int64_t *numbers, int64_t count)
{
    if (Queue *queue = enter(base); queue && count > 0)
        run_cub(queue, [&](void *scratch, size_t &bytes) {
            return cub::DeviceScan::ExclusiveSum(scratch, bytes, numbers, numbers, (uint32_t)count,
                                                 queue->stream);
        });
}

} // namespace gpu
