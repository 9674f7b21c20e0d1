#include "embedding/pulled.h"

#include "device/stage.h"

static size_t item_count(const cd_table *table, const cd_lookup *lookup, cd_pulled_form form)
{
    const cd_batch *batch = &lookup->shards[0].pulled.batch;
    return (form == CD_ROW_SUMS ? batch->rows : batch->entries) * table->width;
}

static size_t item_size(cd_pulled_form form)
{
    return form == CD_ROW_SUMS ? sizeof(cd_exact_sum) : sizeof(double);
}

void cd_pulled_collect(const cd_table *table, cd_lookup *lookup, cd_pulled_form form)
{
    const size_t count = item_count(table, lookup, form);
    for (int s = 0; s < lookup->count; s++) {
        cd_lookup_shard *shard = &lookup->shards[s];
        cd_reading job = {table->shards[s].values, shard->pulled,
                          cd_buffer_on_device(shard->queue, &shard->result, count * item_size(form))};
        if (table->source.in_place)
            job.values.data = shard->fetched.memory;
        (form == CD_ROW_SUMS ? cd_run_sum_rows : cd_run_read_rows)(shard->queue, &job, (int64_t)count);
    }
}

/* The doubles overwrite the front of the parts, which has been read by then. */
static void join_sums(char *parts, int shards, size_t count)
{
    const cd_exact_sum *sums = (const cd_exact_sum *)parts;
    for (size_t i = 0; i < count; i++) {
        cd_exact_sum sum = sums[i];
        for (int s = 1; s < shards; s++)
            cd_exact_merge(&sum, sums[(size_t)s * count + i]);
        const double value = cd_exact_value(sum);
        memcpy(parts + i * sizeof value, &value, sizeof value);
    }
}

/* All shards but a row's own gave zero bits, so even a negative zero comes through. */
static void join_rows(char *parts, int shards, size_t count)
{
    const size_t bytes = count * sizeof(double);
    for (int s = 1; s < shards; s++)
        for (size_t i = 0; i < bytes; i++)
            parts[i] = (char)(parts[i] | parts[(size_t)s * bytes + i]);
}

cd_status cd_pulled_read(const cd_table *table, cd_lookup *lookup, cd_pulled_form form, double **numbers,
                         cd_error *err)
{
    cd_pulled_collect(table, lookup, form);
    const size_t count = item_count(table, lookup, form), part_bytes = count * item_size(form);
    const size_t shards = (size_t)lookup->count;
    int64_t *unknown =
        cd_buffer_pinned(lookup->shards[0].queue, &lookup->results, shards * (sizeof *unknown + part_bytes));
    if (!unknown)
        return cd_lookup_finish(lookup, err);
    char *parts = (char *)(unknown + shards);
    for (size_t s = 0; s < shards; s++) {
        const cd_lookup_shard *shard = &lookup->shards[s];
        shard->queue->backend->copy(shard->queue, &unknown[s], shard->unknown, sizeof *unknown);
        shard->queue->backend->copy(shard->queue, parts + s * part_bytes, shard->result.memory, part_bytes);
    }
    if (cd_lookup_finish(lookup, err) != CD_OK)
        return err->status;
    lookup->unknown = 0;
    for (size_t s = 0; s < shards; s++)
        lookup->unknown += (uint64_t)unknown[s];
    (form == CD_ROW_SUMS ? join_sums : join_rows)(parts, lookup->count, count);
    *numbers = (double *)parts;
    return CD_OK;
}
