/* The Gram matrix X' diag(c) X of a few columns, a tile of rows at a time. Each element is one thread's sum,
 * in a fixed order, so the result is the same on any number of threads. */
#pragma once

#include "device/cpu/blas.h"
#include "device/matrix.h"

/* Some rows of the columns. The sparse columns come first, shortest first. */
typedef struct {
    int sparse, dense, rows;
    const int64_t *start;    /* [sparse + dense + 1] */
    const cd_entry *entries; /* whose rows count from the tile's first */
    const double *shift;     /* [dense]: taken from each of a dense column's values, its zeros too */
} cd_gram_tile;

typedef struct {
    int column;
    float value;
} cd_row_entry;

/* A tile by rows. It starts zeroed, and its memory serves one tile after another. */
typedef struct {
    cd_gram_tile tile;
    int64_t *row_start; /* [rows + 1] */
    cd_row_entry *by_row;
    double *dense, *weighted; /* [rows][dense] */
    double *sums;             /* [threads][sparse + dense] */
    size_t row_room, entry_room, dense_room, weighted_room, sum_room;
} cd_gram_rows;

/* Borrows the tile's arrays. */
cd_status cd_gram_load(cd_gram_rows *rows, cd_gram_tile tile, cd_error *err);

/* Adds the tile's share to the upper triangle, and may spoil the lower. `c` has a number for each row. */
void cd_gram_add(const cd_gram_rows *rows, const double *c, cd_dense gram);

/* Copies the upper triangle to the lower. */
void cd_gram_mirror(cd_dense gram);

void cd_gram_free(cd_gram_rows *rows);
