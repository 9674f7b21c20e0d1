/* The products of a matrix with many vectors, which every backend provides. */
#pragma once

#include "base/portable.h"

typedef enum {
    CD_DOUBLES,
    CD_FLOATS,
    CD_ROUGH_FLOATS, /* a GPU may round the factors to 11 bits (TF32), which is several times as fast */
} cd_precision;

/* Stored by rows, which start `stride` numbers apart. If `turned`, the factor is the transpose of that. */
typedef struct {
    const void *at;
    int64_t stride;
    bool turned;
} cd_factor;

/* c = a b, or c += a b, where c is [rows][columns] and the sums have `depth` terms. No size is 0, and all
 * sizes and strides are under 2^31. */
typedef struct {
    cd_precision precision;
    int64_t rows, columns, depth;
    cd_factor a, b;
    void *c;
    int64_t stride;
    bool adds;
} cd_product;

/* A run of a sparse matrix's entries, all of one row or column: its owner. */
typedef struct __attribute__((aligned(16))) {
    uint32_t first, count, owner, out;
} cd_line;

typedef enum {
    CD_IN_FLOATS,
    CD_SQUARES_IN_FLOATS, /* each value counts as its square */
    CD_FLOATS_TO_DOUBLES,
    CD_IN_DOUBLES,
} cd_sparse_kind;

/* For each line, out[line.out] = the sum over its entries of value times in[index]. Both are [][stride]. */
typedef struct {
    cd_sparse_kind kind;
    const cd_line *lines;
    int64_t count, usual_length; /* of the lines; the second decides how they are dealt out */
    const uint32_t *index;
    const float *value;                            /* NULL if all are 1 */
    const uint8_t *wanted_owners, *wanted_indices; /* if set, other lines or entries are passed over */
    const void *in;
    void *out;
    int stride;
} cd_sparse_product;
