/* Rows to columns by counting. Each thread takes a run of batches and its own share of every column. */
#include "core/host.h"
#include "cpu/cpu.h"

#include <omp.h>
#include <stdlib.h>

void cd_cpu_claim_keys(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table)
{
    if (cd_cpu_failed(queue))
        return;
#pragma omp parallel for schedule(dynamic) if (count > 1)
    for (size_t b = 0; b < count; b++)
        for (uint32_t k = 0; k < batches[b].entries; k++)
            cd_slot_claim(table, cd_batch_key(&batches[b], k));
}

static void count_entries(cd_batch batch, const cd_key_slots *table, uint32_t *lengths)
{
    for (uint32_t k = 0; k < batch.entries; k++) {
        const uint32_t column = cd_slot_row(table, cd_batch_key(&batch, k));
        cd_batch_set_key(&batch, k, column);
        lengths[column]++;
    }
}

static void place_entries(cd_batch batch, cd_columns x, uint32_t *placed)
{
    for (uint32_t r = 0; r < batch.rows; r++) {
        for (uint32_t k = batch.start[r]; k < batch.start[r + 1]; k++) {
            const uint64_t column = cd_batch_key(&batch, k);
            const int64_t at = x.start[column] + placed[column]++;
            x.row[at] = batch.first_row + r;
            if (x.value)
                x.value[at] = batch.values ? batch.values[k] : 1;
        }
    }
}

void cd_cpu_transpose(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table,
                      const cd_columns *x)
{
    /* Each part counts every column, so wide data gets few parts: the counts never outweigh the entries. */
    const size_t columns = (size_t)x->count, affordable = (size_t)x->entries / CD_MAX(columns, 1);
    const size_t parts = CD_MAX(1, CD_MIN(CD_MIN(count, affordable), (size_t)omp_get_max_threads()));
    uint32_t *shares = cd_allocate(parts * columns, sizeof *shares, &queue->error);
    if (cd_cpu_failed(queue)) {
        free(shares);
        return;
    }
#pragma omp parallel for if (parts > 1)
    for (size_t part = 0; part < parts; part++)
        for (size_t b = count * part / parts; b < count * (part + 1) / parts; b++)
            count_entries(batches[b], table, shares + part * columns);

#pragma omp parallel for if (columns >= CD_CPU_PARALLEL_ITEMS)
    for (size_t column = 0; column < columns; column++) {
        uint32_t before = 0;
        for (size_t part = 0; part < parts; part++) {
            const uint32_t share = shares[part * columns + column];
            shares[part * columns + column] = before;
            before += share;
        }
        x->start[column] = before;
    }
    cd_cpu_scan(queue, x->start, x->count + 1);

#pragma omp parallel for if (parts > 1)
    for (size_t part = 0; part < parts; part++)
        for (size_t b = count * part / parts; b < count * (part + 1) / parts; b++)
            place_entries(batches[b], *x, shares + part * columns);
    free(shares);
}
