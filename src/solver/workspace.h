/* The device memory of one shard's solver, as one allocation. */
#pragma once

#include "device/backend.h"
#include "solver/descent/extrapolate_stages.h"

/* Columns and segments, sorted by block. */
typedef struct {
    uint32_t *columns, *segments;
    cd_block blocks[CD_MOST_BLOCKS], whole;
} cd_arrangement;

/* Where each block starts among a shard's columns and segments, and among the columns of all shards. */
typedef struct {
    int64_t columns[CD_MOST_BLOCKS + 1], segments[CD_MOST_BLOCKS + 1], everywhere[CD_MOST_BLOCKS + 1];
} cd_block_starts;

typedef struct {
    cd_queue *queue;
    cd_row_state rows;
    cd_column_state columns; /* whose block is all of them */
    void *memory;

    cd_moments *segment_moments;
    double *packed_moments;    /* for shards that divide the rows to exchange */
    int64_t *bins;             /* [CD_BINS + 1] */
    cd_radix_search *searches; /* one before the first digit, and one after each */
    uint32_t *segments_by_row;
    cd_arrangement of_pass, of_newton;
    uint64_t *sort_keys, *sorted_keys; /* scratch for arranging */
    uint32_t *items;
    cd_block_starts *starts;

    /* cd_total_slots of each, for the host to read; they follow rows.pass, so one copy fetches all three. */
    cd_ordered_sums *row_totals;
    cd_exact_sums *column_totals;
    double *validation_weight; /* or NULL */
} cd_workspace;

static inline int cd_total_slots(int outputs)
{
    return CD_MAX(outputs, (int)cd_divide_up(cd_curvature_term(CD_MOST_STEPS, 0), CD_SUMS));
}

/* The least that columns of this shape need. */
size_t cd_workspace_bytes(const cd_columns *x, int outputs);

/* Zeroes everything, and remembers `past_steps` steps. A failure stays in the queue. */
void cd_workspace_open(cd_workspace *space, cd_queue *queue, const cd_columns *x, int outputs,
                       int past_steps);

/* What each remembered step adds to that. */
size_t cd_past_step_bytes(const cd_columns *x, int outputs);

void cd_workspace_close(cd_workspace *space); /* Accepts a zeroed one. */
