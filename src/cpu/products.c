/* Gather and scatter. */
#include "core/sums.h"
#include "cpu/cpu.h"

#include <omp.h>

enum { PIECES_AT_ONCE = 32, COLUMNS_AT_ONCE = 512, PARALLEL_ENTRIES = 1 << 16 };

static bool worth_threads(cd_block block)
{
    return block.pieces.count * (CD_PIECE_ENTRIES / 2) + block.columns.count * (CD_SHORT_COLUMN / 2) >=
           PARALLEL_ENTRIES;
}

static cd_moments sum_entries(const cd_gather *gather, cd_range entries)
{
    const cd_columns x = gather->x;
    cd_moments sums = {0};
    if (gather->model)
        for (int64_t k = entries.first; k < entries.end; k++)
            cd_moments_add_entry(&sums, gather->model[x.row[k]], cd_entry_value(&x, k));
    else
        for (int64_t k = entries.first; k < entries.end; k++)
            sums.gx += gather->vector[x.row[k]] * cd_entry_value(&x, k);
    return sums;
}

static cd_moments sum_column(const cd_gather *gather, int64_t column)
{
    const int64_t first = gather->x.first_piece[column], end = gather->x.first_piece[column + 1];
    if (first == end)
        return sum_entries(gather, cd_column_entries(&gather->x, column));
    cd_moments sums = {0};
    for (int64_t piece = first; piece < end; piece++)
        cd_moments_merge(&sums, gather->of_piece[piece]);
    return sums;
}

void cd_cpu_gather(cd_queue *queue, const cd_gather *gather)
{
    if (cd_cpu_failed(queue))
        return;
    const cd_block block = gather->block;
#pragma omp parallel if (worth_threads(block))
    {
#pragma omp for schedule(dynamic, PIECES_AT_ONCE)
        for (int64_t i = 0; i < block.pieces.count; i++) {
            const int64_t piece = cd_list_item(block.pieces, i), column = gather->x.piece_column[piece];
            if (cd_block_has(&block, column))
                gather->of_piece[piece] = sum_entries(gather, cd_piece_entries(&gather->x, column, piece));
        }
#pragma omp for schedule(dynamic, COLUMNS_AT_ONCE) nowait
        for (int64_t i = 0; i < block.columns.count; i++) {
            const int64_t column = cd_list_item(block.columns, i);
            if (cd_block_has(&block, column))
                gather->of_column[column] = sum_column(gather, column);
        }
    }
}

static void scatter_to_rows(const cd_scatter *scatter, double scale, cd_range rows)
{
    const cd_columns x = scatter->x;
    uint64_t *sums = (uint64_t *)scatter->sums; /* Unsigned, as a row that does not count may overflow. */
    for (int64_t i = 0; i < scatter->block.columns.count; i++) {
        const int64_t column = cd_list_item(scatter->block.columns, i);
        if (scatter->step[column] == 0)
            continue;
        const double step = scatter->step[column] * scale;
        const cd_range entries = cd_column_entries(&x, column);
        for (int64_t k = cd_entry_from_row(&x, entries, rows.first); k < entries.end && x.row[k] < rows.end;
             k++)
            sums[x.row[k]] += (uint64_t)llrint(step * cd_entry_value(&x, k));
    }
}

/* Each thread owns a range of rows, which stays in its cache and needs no atomics. */
void cd_cpu_scatter(cd_queue *queue, const cd_scatter *scatter)
{
    if (cd_cpu_failed(queue) || !isfinite(*scatter->largest_term))
        return;
    const double scale = cd_fixed_point_scale(*scatter->largest_term, scatter->term_bits);
#pragma omp parallel if (worth_threads(scatter->block))
    {
        const int64_t rows = scatter->x.rows, thread = omp_get_thread_num(), threads = omp_get_num_threads();
        scatter_to_rows(scatter, scale, (cd_range){rows * thread / threads, rows * (thread + 1) / threads});
    }
}
