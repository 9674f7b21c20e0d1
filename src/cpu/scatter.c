/* sums += X step, in fixed point. The sums are unsigned here, as a row that does not count may overflow. */
#include "core/host.h"
#include "core/sums.h"
#include "cpu/tiles.h"

#include <omp.h>
#include <stdlib.h>

typedef struct {
    cd_range left;
    double step;
} cursor;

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

/* Adds the entries that come before row `end`. */
static inline void advance(const cd_columns *x, cursor *at, int64_t end, uint64_t *restrict sums)
{
    const cursor from = *at;
    const uint32_t *row = x->row;
    const float *value = x->value;
    int64_t k = from.left.first;
    for (; k < from.left.end && row[k] < end; k++)
        sums[row[k]] += (uint64_t)llrint(value ? from.step * value[k] : from.step);
    at->left.first = k;
}

static void advance_all(const cd_columns *x, cursor *cursors, int count, cd_range rows, uint64_t *sums)
{
    for (; count > 0 && rows.first < rows.end; rows.first += CD_CPU_TILE_ROWS) {
        for (int i = 0; i < count; i++) {
            if (i + CD_CPU_LOOKAHEAD < count)
                cd_prefetch_entries(x, cursors[i + CD_CPU_LOOKAHEAD].left.first);
            advance(x, &cursors[i], CD_MIN(rows.first + CD_CPU_TILE_ROWS, rows.end), sums);
        }
    }
}

static void scatter_columns(const cd_scatter *scatter, int group, int groups, cd_range rows, uint64_t *sums)
{
    const cd_columns *x = &scatter->x;
    const double scale = cd_fixed_point_scale(*scatter->largest_term, scatter->term_bits);
    cursor cursors[CD_CPU_CURSORS];
    int count = 0;
    for (int64_t i = group; i < scatter->block.columns.count; i += groups) {
        const int64_t column = cd_list_item(scatter->block.columns, i);
        if (scatter->step[column] == 0)
            continue;
        const cd_range entries = cd_column_entries(x, column);
        cursors[count] = (cursor){{guess_entry_from_row(x, entries, rows.first), entries.end},
                                  scatter->step[column] * scale};
        if (!cd_worth_a_cursor(entries.end - entries.first, x->rows)) {
            advance(x, &cursors[count], rows.end, sums);
        } else if (++count == CD_CPU_CURSORS) {
            advance_all(x, cursors, count, rows, sums);
            count = 0;
        }
    }
    advance_all(x, cursors, count, rows, sums);
}

/* The most groups of columns that divide the threads evenly and have several entries a row each. */
static int column_groups(const cd_scatter *scatter, int threads)
{
    int groups =
        (int)CD_MIN(threads, CD_MAX(cd_likely_entries(scatter->block) / (3 * scatter->x.rows + 1), 1));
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
    const int threads = cd_worth_threads(scatter->block) ? omp_get_max_threads() : 1;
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
            scatter_columns(scatter, group, groups, cd_share_of(rows, task / groups, threads / groups),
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
