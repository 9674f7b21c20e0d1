/* Sparse data on the host, as readers hand it on. These are views: they own nothing. */
#pragma once

#include "model/outputs.h"

typedef enum { CD_ID_I32, CD_ID_I64, CD_ID_U64 } cd_id_type;

/* Rows of one length with padding, checked and aligned. Cell i of row r holds an entry if i < lengths[r]
 * (where there are lengths) and its id is not the padding key (where there is one). A signed id is
 * sign-extended before that comparison, and no entry's id is negative. A row may repeat a key. */
typedef struct {
    const void *ids;
    cd_id_type id_type;
    uint32_t length;
    const uint32_t *lengths; /* or NULL */
    bool has_padding_key;
    uint64_t padding_key;
    const void *values; /* NULL if all are 1 */
    bool half_values;   /* F16, else F32 */
} cd_padded;

/* A run of consecutive rows, a few MB at most unless one row is longer. */
typedef struct {
    uint64_t order; /* below 2^63; sorts pieces into input order, also between ranks */
    size_t bytes;   /* of uncompressed input */
    size_t count;
    const double *labels;  /* NULL if the input has none */
    const double *weights; /* NULL if all are 1 */
    cd_label_lists lists;  /* if rows have several labels; `labels` are then all 0 */
    const uint32_t *lines; /* each row's line within the piece, from 0; see cd_input_locate */

    /* Either `padded` is set, or row r has the entries start[r] to start[r + 1], with start[0] = 0. */
    const cd_padded *padded;
    const float *dense; /* only if asked for: [count][dense_width], in place of entries */
    size_t dense_width;
    const uint32_t *start;
    const uint64_t *keys;  /* no key twice in a row, unless the reader was asked for slots or key lists */
    const float *values;   /* NULL if all are 1 */
    uint64_t key_bits;     /* the OR of all keys */
    const uint32_t *slots; /* only if asked for */

    const char *comments; /* only if asked for: row r's is comment_start[r] to comment_start[r + 1] */
    const uint32_t *comment_start;

    /* From a table's columns, or NULL. Folds and groups are equal where their levels are. */
    const double *offsets, *folds, *groups;
    size_t kept_count; /* cells of text a row, as cd_kept_cell finds them */
    const char *kept;
    const uint32_t *kept_start;

    /* NULL unless bad rows are flagged and handed on. One that was malformed is empty, and has weight 0. */
    bool *bad;
} cd_rows;

CD_SHARED bool cd_row_is_bad(const cd_rows *rows, size_t row)
{
    return rows->bad && rows->bad[row];
}

/* A whole dataset by column. Keys ascend, and rows ascend strictly within a column. */
typedef struct {
    size_t rows, count;
    const uint64_t *keys;
    const int64_t *start; /* [count + 1] */
    const uint32_t *row;
    const float *values;   /* NULL if all are 1 */
    const double *labels;  /* NULL if the input has none */
    const double *weights; /* NULL if all are 1 */
    cd_label_lists lists;
} cd_host_columns;
