#include "solver/arrange.h"

/* Leaves in each bin what all shards have in the bins before it. */
static void tally(cd_solver *s, cd_scope scope, int digit, cd_measure measure)
{
    const cd_backend *backend = s->team->backend;
    int64_t *bins[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->team->count; shard++) {
        bins[shard] = s->shards[shard].work.bins;
        backend->fill(s->shards[shard].queue, bins[shard], 0, (CD_BINS + 1) * sizeof(int64_t));
    }
    cd_for_columns(s, cd_run_tally_places, scope,
                   (cd_settings){.mode = (int)measure, .number = (uint64_t)digit});
    cd_team_add(s->team, bins, CD_BINS);
    for (int shard = 0; shard < s->team->count; shard++)
        backend->scan(s->shards[shard].queue, bins[shard], CD_BINS + 1);
}

cd_scope cd_first_columns(cd_solver *s, size_t count)
{
    const double wanted = (double)CD_MIN(count, s->data->features);
    for (int digit = 0; digit < CD_SEARCH_DIGITS; digit++) {
        tally(s, CD_EVERY_COLUMN, digit, CD_COUNT_COLUMNS);
        cd_for_items(s, cd_run_find_digit, CD_BINS,
                     (cd_settings){.number = (uint64_t)digit, .shift = wanted});
    }
    return (cd_scope){.limited = true, .search = CD_SEARCH_DIGITS};
}

cd_scope cd_first_share(cd_solver *s, double share)
{
    tally(s, CD_EVERY_COLUMN, 0, CD_COUNT_ENTRIES);
    cd_for_items(s, cd_run_find_digit, CD_BINS, (cd_settings){.length = share});
    return (cd_scope){.limited = true, .search = 1};
}

cd_scope cd_lowest_places(cd_solver *s, double share)
{
    cd_for_items(s, cd_run_set_limit, 1, (cd_settings){.number = (uint64_t)ldexp(share, 64)});
    return (cd_scope){.limited = true, .search = 0};
}

/* The sort is stable, so within a block the pieces stay in the order of their first rows. */
static void sort_by_block(cd_workspace *space, cd_scope scope, int blocks, bool of_pieces, uint32_t *sorted)
{
    const cd_work *work = &space->work;
    const int64_t count = of_pieces ? work->x.pieces : work->x.count;
    const cd_labelling labelling = {
        work->x,     cd_block_of(space, scope), work->place, work->bins, blocks, of_pieces, space->labels,
        space->items};
    cd_run_label_blocks(space->queue, &labelling, count);
    space->queue->backend->sort(space->queue, space->labels, space->items, space->sorted_labels, sorted,
                                count, cd_bits_for((uint64_t)blocks + 1));
    int64_t *starts = of_pieces ? space->starts->pieces : space->starts->columns;
    cd_run_find_block_start(space->queue, &(cd_label_search){space->sorted_labels, count, starts},
                            blocks + 1);
}

static int keep_blocks_in_use(cd_arrangement *arrangement, const cd_block_starts *starts, int blocks)
{
    int kept = 0;
    arrangement->blocks[0] = (cd_block){0};
    arrangement->whole = (cd_block){.columns = {arrangement->columns, 0, starts->columns[blocks]},
                                    .pieces = {arrangement->pieces, 0, starts->pieces[blocks]}};
    for (int b = 0; b < blocks; b++)
        if (starts->everywhere[b + 1] > starts->everywhere[b])
            arrangement->blocks[kept++] = (cd_block){.columns = {arrangement->columns, starts->columns[b],
                                                                 starts->columns[b + 1] - starts->columns[b]},
                                                     .pieces = {arrangement->pieces, starts->pieces[b],
                                                                starts->pieces[b + 1] - starts->pieces[b]}};
    return CD_MAX(kept, 1);
}

static int arrange(cd_solver *s, cd_scope scope, int blocks, bool for_pass, int64_t *columns)
{
    int64_t *everywhere[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->team->count; shard++) {
        cd_workspace *space = &s->shards[shard];
        const cd_arrangement *arrangement = for_pass ? &space->of_pass : &space->of_newton;
        sort_by_block(space, scope, blocks, false, arrangement->columns);
        sort_by_block(space, scope, blocks, true, arrangement->pieces);
        everywhere[shard] = space->starts->everywhere;
        s->team->backend->copy(space->queue, everywhere[shard], space->starts->columns,
                               sizeof space->starts->columns);
    }
    cd_team_add(s->team, everywhere, (size_t)blocks + 1);
    int kept = 1;
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++) {
        cd_block_starts starts;
        cd_device_read(space->queue, &starts, space->starts, sizeof starts);
        kept = keep_blocks_in_use(for_pass ? &space->of_pass : &space->of_newton, &starts, blocks);
        *columns = starts.everywhere[blocks];
    }
    return kept;
}

int cd_arrange_pass(cd_solver *s, cd_scope scope, int blocks)
{
    int64_t columns;
    tally(s, scope, 0, CD_COUNT_ENTRIES);
    return arrange(s, scope, blocks, true, &columns);
}

int64_t cd_arrange_free_columns(cd_solver *s)
{
    int64_t columns = 0;
    arrange(s, CD_EVERY_COLUMN, 1, false, &columns);
    return columns;
}
