#include "embedding/table.h"

#include "base/memory.h"
#include "device/key_table.h"
#include "device/stage.h"

#include <stdlib.h>

enum { LOAD_BYTES = 16 << 20, FEWEST_KEYS = 1 << 10 };

static cd_finding finding_of(const cd_table *table, const cd_lookup *lookup, int s)
{
    return (cd_finding){table->shards[s].keys, lookup->shards[s].pulled, lookup->has_padding_key,
                        lookup->padding_key, lookup->shards[s].unknown};
}

/* Each entry's row goes to the entry's own place among the fetched ones. */
static void fetch_rows(const cd_table *table, cd_lookup *lookup)
{
    cd_lookup_shard *shard = &lookup->shards[0];
    const cd_batch *batch = &shard->pulled.batch;
    const size_t entries = batch->entries, bytes = entries * table->row_bytes;
    uint32_t *rows = shard->pulled.rows =
        cd_buffer_on_device(shard->queue, &shard->rows, entries * sizeof *rows);
    char *fetched = cd_buffer_on_device(shard->queue, &shard->fetched, bytes + entries * sizeof(bool));
    if (entries == 0 || !rows || !fetched)
        return;
    const uint64_t *keys = batch->keys;
    bool *found = (bool *)(fetched + bytes);
    if (cd_embedding_fetch(&table->source, keys, entries, fetched, found, &shard->queue->error) != CD_OK)
        return;
    for (uint32_t entry = 0; entry < entries; entry++) {
        const bool is_padding = lookup->has_padding_key && keys[entry] == lookup->padding_key;
        rows[entry] = found[entry] && !is_padding ? entry : CD_NO_ROW;
        *shard->unknown += !found[entry] && !is_padding;
    }
}

void cd_table_pull(const cd_table *table, cd_lookup *lookup)
{
    if (table->source.in_place) {
        fetch_rows(table, lookup);
        return;
    }
    for (int s = 0; s < lookup->count; s++) {
        cd_lookup_shard *shard = &lookup->shards[s];
        const uint32_t entries = shard->pulled.batch.entries;
        shard->pulled.rows = cd_buffer_on_device(shard->queue, &shard->rows, entries * sizeof(uint32_t));
        const cd_finding job = finding_of(table, lookup, s);
        cd_run_find_rows(shard->queue, &job, entries);
    }
}

static void reserve_values(cd_queue *queue, cd_table_shard *shard, size_t row_bytes, int64_t rows)
{
    if (shard->values.data && rows <= shard->capacity)
        return;
    rows = CD_MAX(rows, 2 * shard->capacity);
    void *larger = cd_device_zeros(queue, (size_t)CD_MAX(rows, 1), row_bytes);
    if (shard->values.data)
        queue->backend->copy(queue, larger, shard->values.data, (size_t)shard->capacity * row_bytes);
    queue->backend->release(queue, shard->values.data);
    shard->values.data = larger;
    shard->capacity = rows;
}

static void claim_rows(const cd_table *table, cd_lookup *lookup, int s)
{
    const cd_finding job = finding_of(table, lookup, s);
    cd_run_claim_rows(lookup->shards[s].queue, &job, job.pulled.batch.entries);
}

/* Growing for the worst case, all keys new, would make memory follow the batch. So grow after the fact. */
static void grow_until_claimed(cd_table *table, cd_lookup *lookup, int s)
{
    cd_table_shard *shard = &table->shards[s];
    cd_key_slots *slots = &shard->keys.slots;
    cd_queue *queue = lookup->shards[s].queue;
    shard->most_rows += lookup->shards[s].pulled.batch.entries;
    if (shard->most_rows <= CD_MIN(slots->room, shard->capacity))
        return;
    while ((shard->most_rows = cd_key_index_count(queue, slots)) > slots->room) {
        cd_key_index_reserve(queue, slots, shard->most_rows);
        claim_rows(table, lookup, s);
    }
    reserve_values(queue, shard, table->row_bytes, shard->most_rows);
}

void cd_table_pull_creating(cd_table *table, cd_lookup *lookup)
{
    for (int s = 0; s < lookup->count; s++)
        claim_rows(table, lookup, s);
    for (int s = 0; s < lookup->count; s++)
        grow_until_claimed(table, lookup, s);
    cd_table_pull(table, lookup);
}

void cd_table_push(cd_table *table, cd_lookup *lookup, const void *values)
{
    for (int s = 0; s < lookup->count; s++) {
        cd_lookup_shard *shard = &lookup->shards[s];
        const size_t entries = shard->pulled.batch.entries, bytes = entries * table->row_bytes;
        const cd_moving job = {table->shards[s].values, shard->pulled.rows,
                               cd_buffer_on_device(shard->queue, &shard->result, bytes), true};
        shard->queue->backend->copy(shard->queue, job.listed, values, bytes);
        cd_run_move_rows(shard->queue, &job, (int64_t)(entries * table->width));
    }
}

/* Without keys, each shard takes a run of rows. */
static cd_status load_numbered(cd_table *table, const cd_embedding *content, cd_error *err)
{
    cd_devices *devices = table->devices;
    for (int s = 0; s < devices->count; s++) {
        cd_table_shard *shard = &table->shards[s];
        const cd_range share = cd_share_of((int64_t)content->count, s, devices->count);
        const size_t first = (size_t)share.first, end = (size_t)share.end;
        if (end - first > CD_MAX_KEYS)
            return cd_fail(err, "more than %d rows of the table on one shard", CD_MAX_KEYS);
        shard->keys.first_row = first;
        shard->keys.end_row = end;
        shard->keys.rows_of_all = content->count;
        if (end > first)
            shard->values.data = cd_device_copy_of(
                devices->queues[s], (const char *)content->weights.data + first * table->row_bytes,
                (end - first) * table->row_bytes);
    }
    return cd_devices_finish(devices, err);
}

/* Goes in parts, so that no device ever holds more than its share and one part. */
static cd_status load_keyed(cd_table *table, const cd_embedding *content, cd_error *err)
{
    cd_devices *devices = table->devices;
    cd_lookup *lookup = cd_lookup_new(devices, false, err);
    if (!lookup)
        return err->status;
    const int64_t even_share = cd_divide_up((int64_t)content->count, devices->count);
    const int64_t share = devices->count == 1 ? even_share : even_share + even_share / 32;
    for (int s = 0; s < devices->count; s++) {
        cd_key_index_reserve(devices->queues[s], &table->shards[s].keys.slots, CD_MAX(share, FEWEST_KEYS));
        reserve_values(devices->queues[s], &table->shards[s], table->row_bytes, share);
    }
    const size_t part = CD_MAX(LOAD_BYTES / (sizeof *content->keys + table->row_bytes), 1);
    for (size_t first = 0; first < content->count; first += part) {
        const size_t count = CD_MIN(part, content->count - first), bytes = count * sizeof *content->keys;
        for (int s = 0; s < devices->count; s++) {
            cd_lookup_shard *shard = &lookup->shards[s];
            void *keys = cd_buffer_on_device(shard->queue, &shard->input, bytes);
            devices->backend->copy(shard->queue, keys, content->keys + first, bytes);
            shard->pulled.batch = (cd_batch){.entries = (uint32_t)count, .wide_keys = true, .keys = keys};
        }
        cd_table_pull_creating(table, lookup);
        cd_table_push(table, lookup, (const char *)content->weights.data + first * table->row_bytes);
    }
    const cd_status status = cd_lookup_finish(lookup, err);
    cd_lookup_free(lookup);
    return status;
}

cd_table *cd_table_new(cd_devices *devices, const cd_embedding *content, cd_error *err)
{
    cd_table *table = cd_allocate(1, sizeof *table, err);
    if (!table)
        return NULL;
    const size_t number_size = cd_dtypes[content->weights.type].size;
    table->devices = devices;
    table->width = content->width;
    table->row_bytes = content->width * number_size;
    for (int s = 0; s < devices->count; s++)
        table->shards[s] = (cd_table_shard){
            .keys = {.number = s, .of = devices->count},
            .values = {NULL, (int64_t)content->width, (int)number_size, content->weights.type == CD_BF16}};
    if (content->in_place && devices->backend->is_host && devices->count == 1) {
        table->source = *content;
        return table;
    }
    if ((content->keys ? load_keyed(table, content, err) : load_numbered(table, content, err)) == CD_OK)
        return table;
    cd_table_free(table);
    return NULL;
}

/* Writes the shard's keys, ascending, and their rows to the host. */
static void export_shard(const cd_table *table, int s, size_t count, uint64_t *keys, char *values)
{
    cd_queue *queue = table->devices->queues[s];
    const cd_backend *backend = queue->backend;
    if (count == 0)
        return;
    uint64_t *sorted_keys = backend->allocate(queue, count * sizeof *sorted_keys, CD_ON_DEVICE);
    uint32_t *rows = backend->allocate(queue, count * sizeof *rows, CD_ON_DEVICE);
    void *listed = backend->allocate(queue, count * table->row_bytes, CD_ON_DEVICE);
    cd_key_index_list(queue, &table->shards[s].keys.slots, (int64_t)count, sorted_keys, rows);
    cd_run_move_rows(queue, &(cd_moving){table->shards[s].values, rows, listed, false},
                     (int64_t)(count * table->width));
    cd_device_read(queue, keys, sorted_keys, count * sizeof *keys);
    cd_device_read(queue, values, listed, count * table->row_bytes);
    backend->release(queue, sorted_keys);
    backend->release(queue, rows);
    backend->release(queue, listed);
}

/* Merges `count` more sorted rows into the `merged` that are there, from the back, so in place. */
static cd_status merge_shard(const cd_table *table, int s, size_t count, size_t merged, uint64_t *keys,
                             char *values, cd_error *err)
{
    const size_t row_bytes = table->row_bytes;
    uint64_t *more_keys = cd_allocate(count, sizeof *more_keys, err);
    char *more_values = cd_allocate(count, row_bytes, err);
    if (more_keys && more_values) {
        export_shard(table, s, count, more_keys, more_values);
        while (count > 0) {
            const size_t to = merged + count - 1;
            const bool old = merged > 0 && keys[merged - 1] > more_keys[count - 1];
            const size_t from = old ? --merged : --count;
            keys[to] = (old ? keys : more_keys)[from];
            memcpy(values + to * row_bytes, (old ? values : more_values) + from * row_bytes, row_bytes);
        }
    }
    free(more_keys);
    free(more_values);
    return err->status;
}

cd_status cd_table_export(const cd_table *table, size_t *count, uint64_t **keys, void **values, cd_error *err)
{
    cd_devices *devices = table->devices;
    size_t counts[CD_MAX_SHARDS] = {0};
    *count = 0;
    for (int s = 0; s < devices->count; s++) {
        counts[s] = (size_t)cd_key_index_count(devices->queues[s], &table->shards[s].keys.slots);
        *count += counts[s];
    }
    *keys = cd_allocate(*count, sizeof **keys, err);
    *values = cd_allocate(*count, table->row_bytes, err);
    if (!*keys || !*values)
        return err->status;
    export_shard(table, 0, counts[0], *keys, *values);
    size_t merged = counts[0];
    for (int s = 1; s < devices->count; merged += counts[s++])
        if (merge_shard(table, s, counts[s], merged, *keys, *values, err) != CD_OK)
            return err->status;
    return cd_devices_finish(devices, err);
}

void cd_table_free(cd_table *table)
{
    if (!table)
        return;
    for (int s = 0; s < table->devices->count; s++) {
        cd_queue *queue = table->devices->queues[s];
        cd_key_index_free(queue, &table->shards[s].keys.slots);
        queue->backend->release(queue, table->shards[s].values.data);
    }
    free(table);
}
