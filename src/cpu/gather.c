/* Each column's sums over its rows. A piece's entries are added in their own order, whatever the threads. */
#include "cpu/tiles.h"

#include <omp.h>

enum { SHARES_PER_THREAD = 4, COLUMNS_AT_ONCE = 512 };

typedef struct {
    int64_t piece;
    cd_range left;
    cd_moments sums;
} cursor;

/* Adds the entries that come before row `end`. */
static inline void advance(const cd_gather *gather, cursor *at, int64_t end)
{
    const cd_columns *x = &gather->x;
    cd_moments sums = at->sums;
    int64_t k = at->left.first;
    if (gather->model)
        for (; k < at->left.end && x->row[k] < end; k++)
            cd_moments_add_entry(&sums, gather->model[x->row[k]], cd_entry_value(x, k));
    else
        for (; k < at->left.end && x->row[k] < end; k++)
            sums.gx += gather->vector[x->row[k]] * cd_entry_value(x, k);
    at->sums = sums;
    at->left.first = k;
}

static cd_moments sum_entries(const cd_gather *gather, cd_range entries)
{
    cursor whole = {.left = entries};
    advance(gather, &whole, gather->x.rows);
    return whole.sums;
}

/* Returns how many cursors are left. */
static int advance_all(const cd_gather *gather, cursor *cursors, int count, int64_t end)
{
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (i + CD_CPU_LOOKAHEAD < count)
            cd_prefetch_entries(&gather->x, cursors[i + CD_CPU_LOOKAHEAD].left.first);
        advance(gather, &cursors[i], end);
        if (cursors[i].left.first < cursors[i].left.end)
            cursors[kept++] = cursors[i];
        else
            gather->of_piece[cursors[i].piece] = cursors[i].sums;
    }
    return kept;
}

/* The pieces come in the order of their first rows, and each joins in at its own tile. */
static void sum_pieces(const cd_gather *gather, cd_range listed)
{
    const cd_columns *x = &gather->x;
    const cd_list pieces = gather->block.pieces;
    cursor cursors[CD_CPU_CURSORS];
    int count = 0;
    int64_t tile_end = 0;
    for (int64_t i = listed.first; i < listed.end; i++) {
        const int64_t piece = cd_list_item(pieces, i), column = x->piece_column[piece];
        if (!cd_block_has(&gather->block, column))
            continue;
        if (i + 1 < listed.end) {
            const int64_t next = cd_list_item(pieces, i + 1);
            cd_prefetch_entries(x, cd_piece_entries(x, x->piece_column[next], next).first);
        }
        const cd_range entries = cd_piece_entries(x, column, piece);
        for (; count > 0 && x->row[entries.first] >= tile_end; tile_end += CD_CPU_TILE_ROWS)
            count = advance_all(gather, cursors, count, tile_end);
        if (count == 0)
            tile_end = x->row[entries.first] + CD_CPU_TILE_ROWS;
        const int64_t length = x->start[column + 1] - x->start[column];
        if (count < CD_CPU_CURSORS && cd_worth_a_cursor(length, x->rows))
            cursors[count++] = (cursor){.piece = piece, .left = entries};
        else
            gather->of_piece[piece] = sum_entries(gather, entries);
    }
    for (; count > 0; tile_end += CD_CPU_TILE_ROWS)
        count = advance_all(gather, cursors, count, tile_end);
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
#pragma omp parallel if (cd_worth_threads(block))
    {
        const int shares = SHARES_PER_THREAD * omp_get_num_threads();
#pragma omp for schedule(dynamic)
        for (int share = 0; share < shares; share++)
            sum_pieces(gather, cd_share_of(block.pieces.count, share, shares));
#pragma omp for schedule(dynamic, COLUMNS_AT_ONCE) nowait
        for (int64_t i = 0; i < block.columns.count; i++) {
            const int64_t column = cd_list_item(block.columns, i);
            if (cd_block_has(&block, column))
                gather->of_column[column] = sum_column(gather, column);
        }
    }
}
