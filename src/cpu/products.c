/* Gather and scatter. */
#include "core/host.h"
#include "core/sums.h"
#include "cpu/cpu.h"

#include <omp.h>
#include <stdlib.h>

enum { CACHE_LINE = 64, PIECES_AT_ONCE = 32, COLUMNS_AT_ONCE = 512, PARALLEL_ENTRIES = 1 << 16 };

static int64_t likely_entries(cd_block block)
{
    return block.pieces.count * (CD_PIECE_ENTRIES / 2) + block.columns.count * (CD_SHORT_COLUMN / 2);
}

static bool worth_threads(cd_block block)
{
    return likely_entries(block) >= PARALLEL_ENTRIES;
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

/* A piece is too short for the processor's own prefetching to get going. */
static void prefetch_piece(const cd_columns *x, int64_t piece)
{
    const cd_range entries = cd_piece_entries(x, x->piece_column[piece], piece);
    for (int64_t k = entries.first; k < entries.end; k += CACHE_LINE / sizeof *x->row) {
        __builtin_prefetch(x->row + k);
        if (x->value)
            __builtin_prefetch(x->value + k);
    }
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
            if (i + 1 < block.pieces.count && !block.limit)
                prefetch_piece(&gather->x, cd_list_item(block.pieces, i + 1));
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

/* Rows are spread about evenly over a column, so a guess and a few doublings miss the cache far less often
 * than halving the whole column. */
static int64_t guess_entry_from_row(const cd_columns *x, cd_range all, int64_t row)
{
    if (row == 0 || all.end - all.first <= CD_SHORT_COLUMN)
        return cd_entry_from_row(x, row == 0 ? (cd_range){all.first, all.first} : all, row);
    const int64_t guess = all.first + (all.end - all.first) * row / x->rows;
    cd_range near = {guess, guess};
    for (int64_t reach = 8; near.first > all.first && x->row[near.first - 1] >= row; reach *= 2)
        near = (cd_range){CD_MAX(near.first - reach, all.first), near.first};
    for (int64_t reach = 8; near.end < all.end && x->row[near.end] < row; reach *= 2)
        near = (cd_range){near.end, CD_MIN(near.end + reach, all.end)};
    return cd_entry_from_row(x, near, row);
}

/* The sums are unsigned, as a row that does not count may overflow. */
static void scatter_columns(const cd_scatter *scatter, int group, int groups, cd_range rows, uint64_t *sums)
{
    const cd_columns x = scatter->x;
    const double scale = cd_fixed_point_scale(*scatter->largest_term, scatter->term_bits);
    for (int64_t i = group; i < scatter->block.columns.count; i += groups) {
        const int64_t column = cd_list_item(scatter->block.columns, i);
        if (scatter->step[column] == 0)
            continue;
        const double step = scatter->step[column] * scale;
        const cd_range entries = cd_column_entries(&x, column);
        for (int64_t k = guess_entry_from_row(&x, entries, rows.first);
             k < entries.end && x.row[k] < rows.end; k++)
            sums[x.row[k]] += (uint64_t)llrint(step * cd_entry_value(&x, k));
    }
}

static cd_range share_of(int64_t count, int64_t part, int64_t parts)
{
    return (cd_range){count * part / parts, count * (part + 1) / parts};
}

/* The most groups of columns that divide the threads evenly and have several entries a row each. */
static int column_groups(const cd_scatter *scatter, int threads)
{
    int groups = (int)CD_MIN(threads, CD_MAX(likely_entries(scatter->block) / (3 * scatter->x.rows + 1), 1));
    while (threads % groups != 0)
        groups--;
    return groups;
}

static uint64_t *spare_sums(cd_queue *queue, size_t count)
{
    cd_cpu_queue *own = (cd_cpu_queue *)queue;
    if (count > own->spare_count) {
        free(own->spare_sums);
        own->spare_sums = cd_allocate(count, sizeof *own->spare_sums, &queue->error);
        own->spare_count = count;
    }
    return own->spare_sums;
}

/* Each thread owns a range of rows, which stays in its cache and needs no atomics. As it must find that range
 * in every column, the columns are divided too, into groups that each have sums of their own. */
void cd_cpu_scatter(cd_queue *queue, const cd_scatter *scatter)
{
    if (cd_cpu_failed(queue) || !isfinite(*scatter->largest_term) || *scatter->largest_term == 0)
        return;
    const int threads = worth_threads(scatter->block) ? omp_get_max_threads() : 1;
    const int groups = column_groups(scatter, threads);
    const int64_t rows = scatter->x.rows;
    uint64_t *sums = (uint64_t *)scatter->sums, *spare = spare_sums(queue, (size_t)((groups - 1) * rows));
    if (cd_cpu_failed(queue))
        return;
#pragma omp parallel if (threads > 1)
    {
#pragma omp for
        for (int task = 0; task < threads; task++) {
            const int group = task % groups;
            scatter_columns(scatter, group, groups, share_of(rows, task / groups, threads / groups),
                            group ? spare + (group - 1) * rows : sums);
        }
        for (int64_t first = 0; first < (groups - 1) * rows; first += rows) {
            /* A static schedule gives a thread the same rows each time. */
#pragma omp for schedule(static) nowait
            for (int64_t row = 0; row < rows; row++) {
                sums[row] += spare[first + row];
                spare[first + row] = 0;
            }
        }
    }
}
