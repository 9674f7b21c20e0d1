#include "dataset/shard.h"

#include "device/key_table.h"
#include "device/stage.h"
#include "device/upload.h"

/* The key table starts with room for this many, or in a sixteenth of the shard's budget. */
static const int64_t FIRST_ROOM = 1 << 20;
/* Keys are claimed in groups of about this many entries; a group that outgrows the table is done again. */
static const int64_t GROUP_ENTRIES = 32 << 20;

static double mebibytes(size_t bytes)
{
    return ceil((double)bytes / (1 << 20));
}

static size_t sharers_of(const cd_devices *devices, int shard)
{
    size_t sharers = 1;
    for (int other = 0; other < devices->count; other++)
        sharers += other != shard && devices->queues[other]->device == devices->queues[shard]->device;
    return sharers;
}

size_t cd_shard_budget(const cd_devices *devices, int shard)
{
    return devices->backend->memory_use(devices->queues[shard]).limit / sharers_of(devices, shard);
}

size_t cd_shard_unused_bytes(const cd_devices *devices, int shard)
{
    const cd_memory_use use = devices->backend->memory_use(devices->queues[shard]);
    return (use.limit - CD_MIN(use.used, use.limit)) / sharers_of(devices, shard);
}

/* The entries with their index of tiles, at its largest. */
static size_t resident_bytes(const cd_columns *x, bool has_values)
{
    return (size_t)x->entries * (sizeof *x->row + (has_values ? sizeof *x->value : 0) + 1);
}

/* A shard that is to get the others' keys needs room for those. */
static cd_columns shape_of(const cd_dataset *data, const cd_columns *x)
{
    cd_columns shape = {.rows = x->rows, .entries = x->entries, .count = x->count};
    if (data->splits_rows)
        shape.count = CD_MAX(shape.count, (int64_t)data->features);
    shape.segments = x->entries / CD_SEGMENT_ENTRIES + CD_MIN(x->count, x->entries / CD_SHORT_COLUMN);
    return shape;
}

/* What is reserved, the columns' own index, and scratch for sorting and for exchanging. */
static size_t bytes_beside(const cd_dataset *data, const cd_columns *shape, size_t reserved)
{
    return reserved + (data->splits_rows ? 112 : 48) * (size_t)shape->count + 20 * (size_t)shape->segments;
}

static size_t bytes_beside_entries(const cd_dataset *data, const cd_columns *x, int outputs)
{
    const cd_columns shape = shape_of(data, x);
    return bytes_beside(data, &shape, data->reserved.bytes ? data->reserved.bytes(&shape, outputs) : 0);
}

static bool has_room_for_joint_solver(const cd_dataset *data, const cd_columns *x, size_t room)
{
    const cd_reservation *reserved = &data->reserved;
    if (!reserved->joint_bytes || x->streamed || (data->devices->total > 1 && !data->splits_rows))
        return false;
    const cd_columns shape = shape_of(data, x);
    const size_t bytes = reserved->joint_bytes(&shape, reserved->outputs, data->splits_rows);
    return bytes <= room && bytes_beside(data, &shape, bytes) <= room;
}

cd_room cd_shard_room(const cd_dataset *data, int shard, const cd_columns *x, bool has_values)
{
    const size_t rest = bytes_beside_entries(data, x, data->reserved.outputs),
                 budget = cd_shard_budget(data->devices, shard);
    const size_t taken = resident_bytes(x, has_values) + budget / 32;
    if (taken <= budget && (rest <= budget - taken || has_room_for_joint_solver(data, x, budget - taken)))
        return CD_ROOM_FOR_ALL;
    return rest > budget ? CD_NO_ROOM : CD_ROOM_TO_STREAM;
}

void cd_shard_check_room(const cd_dataset *data, int shard, const cd_columns *x)
{
    const cd_devices *devices = data->devices;
    const size_t needed = bytes_beside_entries(data, x, data->reserved.outputs),
                 budget = cd_shard_budget(devices, shard);
    if (cd_shard_room(data, shard, x, x->value != NULL) == CD_NO_ROOM)
        cd_fail(
            &devices->queues[shard]->error,
            "a shard needs at least %.0f MiB on GPU %d, even with its data streamed from the host, and has "
            "%.0f MiB",
            mebibytes(needed), devices->queues[shard]->device, floor((double)budget / (1 << 20)));
}

size_t cd_shard_spare_bytes(const cd_dataset *data, int shard, int outputs)
{
    const cd_columns *x = &data->shards[shard];
    const size_t entry_bytes = resident_bytes(x, x->value != NULL);
    /* Of streamed entries, the device keeps two blocks, whose segments are not all full. */
    const size_t needed = (x->streamed ? 3 * entry_bytes / CD_STREAMED_BLOCKS : entry_bytes) +
                          bytes_beside_entries(data, x, outputs) + 3 * (size_t)x->rows * sizeof(double);
    const size_t budget = cd_shard_budget(data->devices, shard);
    return budget - CD_MIN(needed, budget);
}

void cd_shard_allocate_entries(cd_dataset *data, int shard, bool has_values, size_t batch_bytes)
{
    cd_queue *queue = data->devices->queues[shard];
    cd_columns *x = &data->shards[shard];
    const size_t array = (size_t)x->entries * sizeof *x->row, budget = cd_shard_budget(data->devices, shard);
    const size_t rest = bytes_beside_entries(data, x, data->reserved.outputs);
    const size_t loading = batch_bytes + CD_MIN(rest, budget / 4) + budget / 16;
    x->streamed = cd_shard_room(data, shard, x, has_values) != CD_ROOM_FOR_ALL ||
                  resident_bytes(x, has_values) + loading > budget;
    cd_shard_check_room(data, shard, x);
    const cd_memory_kind kind = x->streamed ? CD_PINNED : CD_ON_DEVICE;
    x->row = queue->backend->allocate(queue, array, kind);
    x->value = has_values ? queue->backend->allocate(queue, array, kind) : NULL;
}

/* Has a stage count each column's parts, sets where each column's first one is, and returns their total. */
static int64_t count_parts(cd_queue *queue, cd_columns *x, int64_t **first,
                           void (*count)(cd_queue *, const cd_columns *, int64_t))
{
    int64_t total = 0;
    *first = cd_device_zeros(queue, (size_t)x->count + 1, sizeof **first);
    count(queue, x, x->count);
    queue->backend->scan(queue, *first, x->count + 1);
    if (queue->error.status == CD_OK)
        cd_device_read(queue, &total, *first + x->count, sizeof total);
    return total;
}

static void index_columns(void *context, int shard)
{
    cd_dataset *data = context;
    cd_queue *queue = data->devices->queues[shard];
    cd_columns *x = &data->shards[shard];
    cd_shard_check_room(data, shard, x);
    x->segments = count_parts(queue, x, &x->first_segment, cd_run_count_segments);
    x->segment_column =
        queue->backend->allocate(queue, (size_t)x->segments * sizeof *x->segment_column, CD_ON_DEVICE);
    cd_run_name_segments(queue, x, x->segments);
    if (queue->backend->is_host || x->streamed)
        return;
    const int64_t starts = count_parts(queue, x, &x->first_tile, cd_run_count_tiles);
    x->tiled_count = starts / (cd_tile_count(x) + 1);
    x->tile_start = queue->backend->allocate(queue, (size_t)starts * sizeof *x->tile_start, CD_ON_DEVICE);
    cd_run_find_tile_starts(queue, x, starts);
}

static int64_t claim_all_keys(cd_queue *queue, const cd_batch *batches, size_t count, int64_t first_room,
                              cd_key_slots *table)
{
    int64_t keys = 0;
    cd_key_index_reserve(queue, table, first_room);
    for (size_t first = 0; first < count && queue->error.status == CD_OK;) {
        size_t end = first;
        for (int64_t grouped = 0; end < count && grouped < GROUP_ENTRIES; end++)
            grouped += batches[end].entries;
        queue->backend->claim_keys(queue, batches + first, end - first, table);
        keys = cd_key_index_count(queue, table);
        if (keys > table->room)
            cd_key_index_reserve(queue, table, 2 * table->room);
        else
            first = end;
    }
    return keys;
}

/* Columns are numbered by ascending key, whichever thread came to a key first. */
static void number_columns(cd_queue *queue, const cd_key_slots *table, cd_columns *x)
{
    x->keys = queue->backend->allocate(queue, (size_t)x->count * sizeof *x->keys, CD_ON_DEVICE);
    uint32_t *old_rows = queue->backend->allocate(queue, (size_t)x->count * sizeof *old_rows, CD_ON_DEVICE);
    cd_key_index_list(queue, table, x->count, x->keys, old_rows);
    cd_run_renumber_keys(queue, &(cd_key_listing){.table = *table, .keys = x->keys}, x->count);
    queue->backend->release(queue, old_rows);
}

void cd_shard_from_batches(cd_dataset *data, int shard, const cd_batch *batches, size_t count,
                           size_t batch_bytes)
{
    cd_queue *queue = data->devices->queues[shard];
    cd_columns *x = &data->shards[shard];
    bool has_values = false;
    for (size_t b = 0; b < count; b++) {
        x->entries += batches[b].entries;
        has_values |= batches[b].values != NULL;
    }
    cd_shard_check_room(data, shard, x);

    cd_key_slots table = {0};
    const size_t affordable = cd_shard_budget(data->devices, shard) / 16 / (4 * sizeof(cd_slot));
    const int64_t first_room = CD_MIN(x->entries, (int64_t)CD_MIN(affordable, (size_t)FIRST_ROOM));
    x->count = claim_all_keys(queue, batches, count, first_room, &table);
    number_columns(queue, &table, x);
    cd_shard_allocate_entries(data, shard, has_values, batch_bytes);
    x->start = cd_device_zeros(queue, (size_t)x->count + 1, sizeof *x->start);
    queue->backend->transpose(queue, batches, count, &table, x);
    cd_key_index_free(queue, &table);
}

void cd_shard_from_columns(cd_dataset *data, int shard, const cd_host_columns *columns)
{
    cd_queue *queue = data->devices->queues[shard];
    cd_columns *x = &data->shards[shard];
    x->count = (int64_t)columns->count;
    x->entries = columns->start[columns->count];
    cd_shard_allocate_entries(data, shard, columns->values != NULL, 0);
    x->keys = cd_device_copy_of(queue, columns->keys, columns->count * sizeof *x->keys);
    x->start = cd_device_copy_of(queue, columns->start, (columns->count + 1) * sizeof *x->start);
    cd_upload(queue, x->row, columns->row, (size_t)x->entries * sizeof *x->row);
    if (columns->values)
        cd_upload(queue, x->value, columns->values, (size_t)x->entries * sizeof *x->value);
}

void cd_shard_free(cd_queue *queue, cd_columns *x)
{
    void *arrays[] = {x->keys,           x->start,      x->row,        x->value,        x->first_segment,
                      x->segment_column, x->first_tile, x->tile_start, x->total_length, x->dense};
    for (size_t i = 0; i < CD_LENGTH(arrays); i++)
        queue->backend->release(queue, arrays[i]);
    *x = (cd_columns){0};
}

static void count_shards(cd_dataset *data)
{
    cd_devices *devices = data->devices;
    data->features = 0;
    for (int shard = 0; shard < devices->total; shard++) {
        const bool own = shard >= devices->first && shard < devices->first + devices->count;
        const cd_columns *x = own ? &data->shards[shard - devices->first] : &(cd_columns){0};
        int64_t counts[] = {x->count, x->entries, x->value != NULL, x->streamed};
        cd_allreduce_on_host(devices, counts, CD_LENGTH(counts));
        data->features = (data->splits_rows ? 0 : data->features) + (size_t)counts[0];
        data->entries += (size_t)counts[1];
        data->fullest_shard_entries = CD_MAX(data->fullest_shard_entries, (size_t)counts[1]);
        data->has_values |= counts[2];
        data->streams |= counts[3];
    }
    data->term_bits = cd_bits_for(data->features);
}

cd_status cd_dataset_complete(cd_dataset *data, cd_error *err)
{
    if (cd_devices_finish(data->devices, err) != CD_OK ||
        (data->splits_rows && cd_share_keys(data, err) != CD_OK))
        return err->status;
    cd_devices_each(data->devices, index_columns, data);
    if (cd_devices_finish(data->devices, err) == CD_OK)
        count_shards(data);
    return err->status;
}
