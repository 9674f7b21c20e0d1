/* Stages that cut the columns into blocks, in the order of their priorities.
 *
 * Each column gets a 64-bit priority that depends on its key and gain, never on its shard. A histogram of the
 * leading digits, added over the shards, then cuts the same blocks on any number of shards. */
#pragma once

#include "base/atomics.h"
#include "solver/work.h"

enum { CD_SEARCH_DIGITS = 64 / CD_BIN_BITS };

/* Largest first, over 512 halvings in the lower half of all priorities. A hash of the key breaks ties. */
CD_SHARED uint64_t cd_priority_by_size(double size, uint64_t key)
{
    return (uint64_t)(fmin(fmax(256 - log2(size), 0.0), 511.0) * (1 << 14)) << 40 | cd_hash(key) >> 24;
}

CD_SHARED double cd_halvings_at(uint64_t priority)
{
    return (double)(priority >> 40) / (1 << 14);
}

CD_SHARED int cd_digit_shift(int digit)
{
    return 64 - (digit + 1) * CD_BIN_BITS;
}

typedef enum { CD_COUNT_ENTRIES, CD_COUNT_COLUMNS } cd_measure;

/* A histogram of the next digit, over the block's priorities that match the digits found so far. */
typedef struct {
    cd_column_state columns;
    const cd_radix_search *searches;
    int digit;
    cd_measure measure;
    int64_t *bins;
} cd_count_priorities_args;

CD_SHARED void cd_stage_count_priorities(const cd_count_priorities_args *a, int64_t column)
{
    const cd_column_state *c = &a->columns;
    const int digit = a->digit, shift = cd_digit_shift(digit);
    const uint64_t priority = c->priority[column];
    if (priority == CD_LEFT_OUT || !cd_block_has(&c->block, column) ||
        (digit > 0 && (priority ^ a->searches[digit].limit) >> (shift + CD_BIN_BITS) != 0))
        return;
    const int64_t entries = cd_total_length(&c->x, column);
    cd_atomic_add(&a->bins[priority >> shift & (CD_BINS - 1)], a->measure == CD_COUNT_COLUMNS ? 1 : entries);
}

/* For each bin of the scanned histogram. The digit is the bin that reaches share * total + count. */
typedef struct {
    const int64_t *bins;
    cd_radix_search *searches;
    int digit;
    double share, count;
} cd_find_digit_args;

CD_SHARED void cd_stage_find_digit(const cd_find_digit_args *a, int64_t bin)
{
    const int digit = a->digit, shift = cd_digit_shift(digit);
    const int64_t all = a->bins[CD_BINS];
    cd_radix_search search = {CD_LEFT_OUT, (int64_t)ceil(a->share * (double)all + a->count)};
    if (digit > 0)
        search = a->searches[digit];
    search.missing = CD_MIN(search.missing, all);
    if (all == 0 ? bin > 0 : a->bins[bin] >= search.missing || a->bins[bin + 1] < search.missing)
        return;
    search.limit ^= (uint64_t)(CD_BINS - 1 - bin) << shift;
    search.limit = CD_MIN(search.limit, CD_LEFT_OUT - 1);
    search.missing -= a->bins[bin];
    a->searches[digit + 1] = search;
}

/* One item: sets the limit with no search, and with no wait for a copy from the host. */
typedef struct {
    cd_radix_search *searches;
    uint64_t limit;
} cd_set_limit_args;

CD_SHARED void cd_stage_set_limit(const cd_set_limit_args *a, int64_t only)
{
    a->searches[only].limit = a->limit;
}

typedef struct {
    cd_columns x;
    cd_block all; /* with the limit, if there is one */
    const uint64_t *priority;
    const int64_t *bins; /* scanned entries; not read for one block */
    int blocks;
    bool of_segments;
    uint64_t *sort_keys;
    uint32_t *items;
} cd_assign_blocks_args;

/* Each column's or segment's sort key is the number of its block, or `blocks` if it is left out. */
CD_SHARED void cd_stage_assign_blocks(const cd_assign_blocks_args *a, int64_t i)
{
    const int64_t item = cd_list_item(a->of_segments ? a->all.segments : a->all.columns, i);
    const int64_t column = a->of_segments ? a->x.segment_column[item] : item;
    const uint64_t bin = a->priority[column] >> cd_digit_shift(0);
    int64_t block = a->blocks;
    if (a->priority[column] != CD_LEFT_OUT && cd_block_has(&a->all, column))
        block =
            a->blocks == 1 ? 0 : (a->bins[bin] + a->bins[bin + 1] - 1) * a->blocks / (2 * a->bins[CD_BINS]);
    a->sort_keys[i] = (uint64_t)block;
    a->items[i] = (uint32_t)item;
}

/* For each block: its first item among the sorted ones. */
typedef struct {
    const uint64_t *sort_keys; /* sorted */
    int64_t count;
    int64_t *starts;
} cd_find_block_start_args;

CD_SHARED void cd_stage_find_block_start(const cd_find_block_start_args *a, int64_t block)
{
    cd_range items = {0, a->count};
    CD_BISECT(items, a->sort_keys[middle] < (uint64_t)block);
    a->starts[block] = items.first;
}

/* All-zero bytes are no column, so that adding the ranks' lists joins them. */
typedef struct {
    uint64_t priority, key;
    int64_t shard, column, length;
    double mean;
} cd_listed_column;

/* Lists the block's columns, in no fixed order. */
typedef struct {
    cd_columns x;
    cd_block block;
    const double *mean;
    int64_t shard, room;
    int64_t *listed; /* starts at 0 */
    cd_listed_column *list;
} cd_list_columns_args;

CD_SHARED void cd_stage_list_columns(const cd_list_columns_args *a, int64_t column)
{
    if (a->block.priority[column] == CD_LEFT_OUT || !cd_block_has(&a->block, column))
        return;
    const cd_listed_column listed = {a->block.priority[column],      a->x.keys[column], a->shard, column,
                                     cd_total_length(&a->x, column), a->mean[column]};
    const int64_t slot = cd_atomic_add(a->listed, 1);
    if (slot < a->room)
        a->list[slot] = listed;
}
