/* Each column's sums over its rows. A long column is summed by bands of rows, which depend on the number of
 * rows alone, so the order of addition is the same on any threads and shards. */
#include "device/cpu/tiles.h"

typedef struct {
    const cd_gather *gather;
    cd_moments *sums; /* by position */
} summing;

CD_SPECIALISED void add_entry(const cd_gather *gather, int64_t k, cd_moments *sums, bool of_model,
                              bool has_values)
{
    const double x = has_values ? gather->x.value[k] : 1;
    if (of_model)
        cd_moments_add_entry(sums, gather->pairs[gather->x.row[k]], x);
    else
        cd_moments_add_product(sums, gather->vector[gather->x.row[k]], x);
}

/* With two sums, an addition need not wait for the one before it. */
CD_SPECIALISED int64_t add_entries(const summing *into, int64_t position, cd_range entries, int64_t end,
                                   bool is_last, bool of_model, bool has_values)
{
    const cd_gather gather = *into->gather;
    cd_moments even = {0}, odd = {0};
    int64_t k = entries.first;
    for (; k + CD_CPU_STRIDE <= entries.end && gather.x.row[k + CD_CPU_STRIDE - 1] < end;
         k += CD_CPU_STRIDE) {
        cd_prefetch_entry(gather.x.row, has_values ? gather.x.value : NULL, k + CD_CPU_ENTRIES_AHEAD);
        CD_UNROLLED
        for (int i = 0; i < CD_CPU_STRIDE; i++)
            add_entry(&gather, k + i, i % 2 ? &odd : &even, of_model, has_values);
    }
    for (; is_last && k < entries.end && gather.x.row[k] < end; k++)
        add_entry(&gather, k, &even, of_model, has_values);
    cd_moments_merge(&even, odd);
    if (!has_values)
        even.hxx = even.hx; /* So the loops need not add it up. */
    cd_moments_merge(&into->sums[position], even);
    return k;
}

static int64_t add_tile(const void *context, int64_t position, cd_range entries, int64_t end, bool is_last)
{
    const summing *into = context;
    if (into->gather->pairs)
        return into->gather->x.value ? add_entries(into, position, entries, end, is_last, true, true)
                                     : add_entries(into, position, entries, end, is_last, true, false);
    return into->gather->x.value ? add_entries(into, position, entries, end, is_last, false, true)
                                 : add_entries(into, position, entries, end, is_last, false, false);
}

static void sum_short_columns(const cd_gather *gather, int threads, cd_long_columns *others)
{
    const cd_columns *x = &gather->x;
    const cd_list columns = gather->block.columns;
    const summing into = {gather, gather->of_column};
#pragma omp parallel for num_threads(threads) schedule(dynamic, CD_CPU_SHORT_AT_ONCE)
    for (int64_t i = 0; i < columns.count; i++) {
        const int64_t column = cd_list_item(columns, i);
        if (!cd_block_has(&gather->block, column))
            continue;
        if (i + CD_CPU_COLUMNS_AHEAD < columns.count)
            cd_prefetch_entries(x, cd_column_entries(x, cd_list_item(columns, i + CD_CPU_COLUMNS_AHEAD)));
        gather->of_column[column] = (cd_moments){0};
        if (cd_is_long(x, cd_column_entries(x, column)))
            cd_long_columns_add(others, column);
        else
            add_tile(&into, column, cd_column_entries(x, column), x->rows, true);
    }
}

static void sum_long_columns(cd_queue *queue, const cd_gather *gather, int threads,
                             const cd_long_columns *list)
{
    const int64_t bands = cd_divide_up(gather->x.rows, CD_CPU_BAND_ROWS);
    const int64_t groups = threads == 1 ? 1 : cd_divide_up(CD_CPU_TASKS_PER_THREAD * threads, bands);
    cd_moments *of_band = cd_buffer_on_device(queue, &((cd_cpu_queue *)queue)->partial_sums,
                                              (size_t)(bands * list->count) * sizeof *of_band);
    if (!of_band)
        return;
#pragma omp parallel num_threads(threads)
    {
#pragma omp for schedule(dynamic)
        for (int64_t task = 0; task < bands * groups; task++) {
            const int64_t band = task / groups;
            const cd_range positions = cd_long_columns_group(list, task % groups, groups);
            const summing into = {gather, of_band + band * list->count};
            memset(into.sums + positions.first, 0,
                   (size_t)(positions.end - positions.first) * sizeof *into.sums);
            cd_sweep_tiles(list, positions, cd_share_of(gather->x.rows, band, bands), add_tile, &into);
        }
#pragma omp for nowait
        for (int64_t position = 0; position < list->count; position++)
            for (int64_t band = 0; band < bands; band++)
                cd_moments_merge(&gather->of_column[list->items[position].column],
                                 of_band[band * list->count + position]);
    }
}

void cd_cpu_gather(cd_queue *queue, const cd_gather *gather)
{
    const int threads = cd_threads_for_block(&gather->x, gather->block);
    cd_long_columns list = cd_long_columns_start(queue, &gather->x, gather->block);
    if (cd_cpu_failed(queue))
        return;
    sum_short_columns(gather, threads, &list);
    cd_long_columns_finish(&list);
    if (list.count > 0)
        sum_long_columns(queue, gather, threads, &list);
}
