#include "solver/descent/blocks.h"

#include "base/memory.h"

#include <stdlib.h>

/* Leaves in each bin what all shards have in the bins before it. */
static void scan_histogram(cd_solver *s, cd_scope scope, int digit, cd_measure measure)
{
    const cd_backend *backend = s->devices->backend;
    int64_t *bins[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->devices->count; shard++) {
        bins[shard] = s->shards[shard].bins;
        backend->fill(s->shards[shard].queue, bins[shard], 0, (CD_BINS + 1) * sizeof(int64_t));
    }
    CD_FOR_COLUMNS(s, scope, count_priorities, .searches = space->searches, .digit = digit,
                   .measure = measure, .bins = space->bins);
    if (!s->data->splits_rows)
        cd_allreduce(s->devices, bins, CD_BINS);
    for (int shard = 0; shard < s->devices->count; shard++)
        backend->scan(s->shards[shard].queue, bins[shard], CD_BINS + 1);
}

cd_scope cd_first_columns(cd_solver *s, size_t count)
{
    const double wanted = (double)CD_MIN(count, s->data->features);
    for (int digit = 0; digit < CD_SEARCH_DIGITS; digit++) {
        scan_histogram(s, CD_EVERY_COLUMN, digit, CD_COUNT_COLUMNS);
        CD_FOR_ITEMS(s, CD_BINS, find_digit, space->bins, space->searches, .digit = digit, .count = wanted);
    }
    return (cd_scope){.limited = true, .search = CD_SEARCH_DIGITS};
}

static int by_priority(const void *left, const void *right)
{
    const cd_listed_column *a = left, *b = right;
    if ((a->length == 0) != (b->length == 0))
        return a->length == 0 ? 1 : -1;
    return a->priority != b->priority ? cd_compare_keys(&a->priority, &b->priority)
                                      : cd_compare_keys(&a->key, &b->key);
}

int cd_list_first_columns(cd_solver *s, int most, const cd_listed_column **listed)
{
    const size_t room = (size_t)most, all = room * (size_t)(s->data->splits_rows ? 1 : s->devices->total);
    const cd_scope first = cd_first_columns(s, room);
    cd_listed_column *list = cd_buffer_pinned(s->shards->queue, &s->list_room, all * sizeof *list);
    *listed = list;
    if (!list)
        return 0;
    memset(list, 0, all * sizeof *list);
    CD_FOR_COLUMN_SETS (s, space) {
        const int64_t shard = cd_column_set(s, space);
        s->devices->backend->fill(space->queue, space->bins, 0, sizeof *space->bins);
        cd_run_list_columns(space->queue,
                            &(cd_list_columns_args){space->columns.x, cd_block_of(space, first),
                                                    space->columns.mean, shard, most, space->bins,
                                                    list + shard * most},
                            space->columns.x.count);
    }
    cd_collect_pinned(s, list, all * sizeof *list);
    qsort(list, all, sizeof *list, by_priority);
    int count = 0;
    while (count < most && list[count].length > 0)
        count++;
    return count;
}

cd_scope cd_first_share(cd_solver *s, double share)
{
    scan_histogram(s, CD_EVERY_COLUMN, 0, CD_COUNT_ENTRIES);
    CD_FOR_ITEMS(s, CD_BINS, find_digit, space->bins, space->searches, .share = share);
    return (cd_scope){.limited = true, .search = 1};
}

cd_scope cd_lowest_priorities(cd_solver *s, double share)
{
    CD_FOR_ITEMS(s, 1, set_limit, space->searches, .limit = (uint64_t)ldexp(share, 64));
    return (cd_scope){.limited = true, .search = 0};
}

/* The sort is stable, so within a block the segments stay in the order of their first rows. */
static void sort_by_block(cd_workspace *space, cd_scope scope, int blocks, bool of_segments, uint32_t *sorted)
{
    const int64_t count = of_segments ? space->columns.x.segments : space->columns.x.count;
    const cd_assign_blocks_args args = {space->columns.x,
                                        cd_block_of(space, scope),
                                        space->columns.priority,
                                        space->bins,
                                        blocks,
                                        of_segments,
                                        space->sort_keys,
                                        space->items};
    cd_run_assign_blocks(space->queue, &args, count);
    space->queue->backend->sort(space->queue, space->sort_keys, space->items, space->sorted_keys, sorted,
                                count, cd_bits_for((uint64_t)blocks + 1));
    int64_t *starts = of_segments ? space->starts->segments : space->starts->columns;
    cd_run_find_block_start(space->queue, &(cd_find_block_start_args){space->sorted_keys, count, starts},
                            blocks + 1);
}

static int keep_blocks_in_use(cd_arrangement *arrangement, const cd_block_starts *starts, int blocks)
{
    int kept = 0;
    arrangement->blocks[0] = (cd_block){0};
    arrangement->whole = (cd_block){.columns = {arrangement->columns, 0, starts->columns[blocks]},
                                    .segments = {arrangement->segments, 0, starts->segments[blocks]}};
    for (int b = 0; b < blocks; b++)
        if (starts->everywhere[b + 1] > starts->everywhere[b])
            arrangement->blocks[kept++] =
                (cd_block){.columns = {arrangement->columns, starts->columns[b],
                                       starts->columns[b + 1] - starts->columns[b]},
                           .segments = {arrangement->segments, starts->segments[b],
                                        starts->segments[b + 1] - starts->segments[b]}};
    return CD_MAX(kept, 1);
}

static int arrange(cd_solver *s, cd_scope scope, int blocks, bool for_pass)
{
    int64_t *everywhere[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->devices->count; shard++) {
        cd_workspace *space = &s->shards[shard];
        const cd_arrangement *arrangement = for_pass ? &space->of_pass : &space->of_newton;
        sort_by_block(space, scope, blocks, false, arrangement->columns);
        sort_by_block(space, scope, blocks, true, arrangement->segments);
        everywhere[shard] = space->starts->everywhere;
        s->devices->backend->copy(space->queue, everywhere[shard], space->starts->columns,
                                  sizeof space->starts->columns);
    }
    if (!s->data->splits_rows)
        cd_allreduce(s->devices, everywhere, (size_t)blocks + 1);
    int kept = 1;
    CD_FOR_SHARDS (s, space) {
        cd_block_starts starts;
        cd_device_read(space->queue, &starts, space->starts, sizeof starts);
        kept = keep_blocks_in_use(for_pass ? &space->of_pass : &space->of_newton, &starts, blocks);
    }
    return kept;
}

int cd_arrange_pass(cd_solver *s, cd_scope scope, int blocks)
{
    scan_histogram(s, scope, 0, CD_COUNT_ENTRIES);
    return arrange(s, scope, blocks, true);
}

void cd_arrange_newton_columns(cd_solver *s)
{
    arrange(s, CD_EVERY_COLUMN, 1, false);
}
