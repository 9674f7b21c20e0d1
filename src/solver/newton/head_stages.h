/* Stages that choose the head, and bring its entries to the host. They write straight to pinned memory. */
#pragma once

#include "solver/descent/blocks_stages.h"

/* Orders the working set by (sum of h x^2 + the same for x = 1) / penalty, largest first: an error in X'theta
 * grows with a column's units and length, and costs the more the less penalty there is to absorb it. The
 * unpenalised columns come first. The sums of h x^2 are in `step`. */
typedef struct {
    cd_column_state columns;
    double mean_curvature;
} cd_rank_by_curvature_args;

CD_SHARED void cd_stage_rank_by_curvature(const cd_rank_by_curvature_args *a, int64_t column)
{
    const cd_column_state *c = &a->columns;
    const cd_penalty penalty = cd_column_penalty(c, column);
    const double squares = c->step[column] + a->mean_curvature * (double)cd_total_length(&c->x, column);
    const double held = penalty.lambda + penalty.alpha * penalty.alpha;
    const uint64_t priority = cd_priority_by_size(held > 0 ? squares / held : squares, c->x.keys[column]);
    const bool moves = !c->resting[column] && penalty.low < penalty.high && c->step[column] > 0;
    c->priority[column] = moves ? priority | (uint64_t)(held > 0) << 63 : CD_LEFT_OUT;
}

/* For each of the head's columns: if this shard has it, notes its slot and puts it in the working set. */
typedef struct {
    const cd_listed_column *head;
    int64_t shard;
    int32_t *head_slot;
    uint8_t *resting;
} cd_mark_head_args;

CD_SHARED void cd_stage_mark_head(const cd_mark_head_args *a, int64_t j)
{
    const cd_listed_column column = a->head[j];
    if (column.shard != a->shard)
        return;
    a->head_slot[column.column] = (int32_t)j + 1;
    a->resting[column.column] = false;
}

/* Leaves out of the next arrangement the resting columns, or else all of the tail. */
typedef struct {
    cd_column_state columns;
    bool head_alone;
} cd_rank_for_newton_args;

CD_SHARED void cd_stage_rank_for_newton(const cd_rank_for_newton_args *a, int64_t column)
{
    const cd_column_state *c = &a->columns;
    c->priority[column] = (a->head_alone ? c->head_slot[column] > 0 : !c->resting[column]) ? 0 : CD_LEFT_OUT;
}

/* The rows that the Hessian is formed from: the first `rows` of every `period`. */
typedef struct {
    int64_t count, period, rows;
} cd_stripes;

/* For each stripe and each of the head's columns: the column's entries in that stripe. */
typedef struct {
    cd_columns x;
    const cd_listed_column *head;
    int64_t shard, count;
    cd_stripes stripes;
    cd_range *entries; /* [count][stripes] */
} cd_find_head_stripes_args;

CD_SHARED void cd_stage_find_head_stripes(const cd_find_head_stripes_args *a, int64_t i)
{
    const cd_listed_column *column = &a->head[i / a->stripes.count];
    if (column->shard != a->shard)
        return;
    const int64_t first_row = i % a->stripes.count * a->stripes.period;
    cd_range entries = cd_column_entries(&a->x, column->column);
    entries.first = cd_entry_from_row(&a->x, entries, first_row);
    entries.end = cd_entry_from_row(&a->x, entries, first_row + a->stripes.rows);
    a->entries[i] = entries;
}

enum { CD_RUN_ENTRIES = 1024, CD_RUN_LANES = 32 };

/* Up to CD_RUN_ENTRIES consecutive entries of one shard. */
typedef struct {
    int64_t from, to;
    int32_t shard, count;
    int64_t row_shift; /* from the data's rows to the tile's */
} cd_entry_run;

/* For each lane of each run, so that a warp writes adjacent entries. */
typedef struct {
    cd_columns x;
    const cd_entry_run *runs;
    int64_t shard;
    cd_entry *entries;
} cd_copy_head_entries_args;

CD_SHARED void cd_stage_copy_head_entries(const cd_copy_head_entries_args *a, int64_t i)
{
    const cd_entry_run run = a->runs[i / CD_RUN_LANES];
    for (int64_t k = i % CD_RUN_LANES; k < run.count && run.shard == a->shard; k += CD_RUN_LANES) {
        const cd_entry entry = {(uint32_t)(a->x.row[run.from + k] + run.row_shift),
                                (float)cd_entry_value(&a->x, run.from + k)};
        a->entries[run.to + k] = entry;
    }
}

/* For each output and row of a tile: h, scaled up to stand for the rows between the stripes. */
typedef struct {
    int64_t rows, tile_rows, first_stripe;
    cd_stripes stripes;
    const double *from; /* [outputs][rows] */
    double *to;
} cd_copy_curvature_args;

CD_SHARED void cd_stage_copy_curvature(const cd_copy_curvature_args *a, int64_t i)
{
    const int64_t output = i / a->tile_rows, in_tile = i % a->tile_rows;
    const int64_t row =
        (a->first_stripe + in_tile / a->stripes.rows) * a->stripes.period + in_tile % a->stripes.rows;
    const double scale = (double)a->stripes.period / (double)a->stripes.rows;
    a->to[i] = row < a->rows ? scale * a->from[output * a->rows + row] : 0;
}
