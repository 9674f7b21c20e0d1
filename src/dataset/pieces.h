/* The runs of rows that the reader has handed on, from their arrival until the shards are built. */
#pragma once

#include "dataset/dataset.h"
#include "device/batch.h"

/* The arrays of one number a row. */
enum { CD_LABELS, CD_WEIGHTS, CD_OFFSETS, CD_FOLDS, CD_GROUPS, CD_ROW_ARRAYS };

#define CD_HELD_OUT ((uint64_t)1 << 63) /* in a piece's order, which puts those rows last */

typedef struct {
    uint64_t order;    /* first, for cd_compare_keys */
    int64_t first_row; /* among those of all ranks, once they are numbered */
    cd_packed_batch packed;

    /* Those of the arrays that it has lie end to end in `numbers`, and then its lists of labels. */
    bool has[CD_ROW_ARRAYS];
    int list_width; /* as in cd_label_lists, but -1 for lists of any length */
    size_t number_count;
    double *numbers;
} cd_piece;

typedef struct {
    cd_piece *items;
    size_t count, capacity;
} cd_pieces;

/* Copies all but the entries, for which `packed` has no bytes yet. */
cd_piece cd_piece_of(const cd_rows *rows, bool held_out, cd_arena *arena, cd_error *err);

cd_status cd_pieces_add(cd_pieces *pieces, cd_piece piece, cd_error *err);

/* Puts this rank's pieces in order, numbers their rows, and gives the dataset the counts of all ranks. */
cd_status cd_pieces_number(cd_pieces *pieces, cd_dataset *data, cd_error *err);

/* Where the shards divide the rows: replaces this rank's pieces, on the host, by those of its own shards, in
 * order. Those that are cut or come from other ranks go in the arena. */
cd_status cd_pieces_deal(cd_pieces *pieces, const cd_dataset *data, cd_arena *arena, cd_error *err);

/* Fills in the dataset's labels and other host arrays. */
cd_status cd_pieces_join(const cd_pieces *pieces, cd_dataset *data, cd_error *err);
