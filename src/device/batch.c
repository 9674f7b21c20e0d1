#include "device/batch.h"

static size_t keys_offset(const cd_packed_batch *packed)
{
    return cd_aligned(((size_t)packed->rows + 1) * sizeof(uint32_t));
}

static size_t values_offset(const cd_packed_batch *packed)
{
    return keys_offset(packed) +
           cd_aligned(packed->entries * (packed->wide_keys ? sizeof(uint64_t) : sizeof(uint32_t)));
}

cd_packed_batch cd_packed_shape(const cd_rows *rows)
{
    return (cd_packed_batch){.rows = (uint32_t)rows->count,
                             .entries = rows->start[rows->count],
                             .wide_keys = rows->key_bits > UINT32_MAX,
                             .has_values = rows->values != NULL};
}

size_t cd_packed_size(const cd_packed_batch *packed)
{
    return values_offset(packed) + (packed->has_values ? cd_aligned(packed->entries * sizeof(float)) : 0);
}

cd_batch cd_packed_view(const cd_packed_batch *packed)
{
    return (cd_batch){.first_row = packed->first_row,
                      .rows = packed->rows,
                      .entries = packed->entries,
                      .wide_keys = packed->wide_keys,
                      .start = (void *)packed->bytes,
                      .keys = packed->bytes + keys_offset(packed),
                      .values = packed->has_values ? (void *)(packed->bytes + values_offset(packed)) : NULL};
}

void cd_pack_batch(const cd_packed_batch *packed, const cd_rows *rows)
{
    const cd_batch batch = cd_packed_view(packed);
    const size_t entries = batch.entries;
    memcpy(batch.start, rows->start, (rows->count + 1) * sizeof *batch.start);
    if (entries == 0)
        return;
    if (batch.values)
        memcpy(batch.values, rows->values, entries * sizeof *batch.values);
    if (batch.wide_keys)
        memcpy(batch.keys, rows->keys, entries * sizeof *rows->keys);
    else
        cd_narrow_keys(batch.keys, rows->keys, entries);
}
