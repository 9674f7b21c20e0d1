/* A dense matrix as a file or a caller holds it, read as floats. */
#pragma once

#include "io/tensor/strided.h"
#include "model/outputs.h"

/* A view. Its keys are its columns, from 0. */
typedef struct {
    const char *name; /* for messages */
    size_t rows, columns;
    const void *cells; /* may be unaligned */
    cd_dtype type;
    bool by_column, big_endian;
    const cd_strided *strided; /* with its reader, in place of `cells`; or NULL */
    cd_strided_reader *reader;

    const double *labels;  /* NULL if the input has none */
    const double *weights; /* NULL if all are 1 */
    cd_label_lists lists;
} cd_dense_rows;

/* Writes the rows `first` to `end` - 1, row by row. Safe on many threads. Returns the first of them that has
 * a value that is not finite as a float, or else `end`. That row's `cause` names no place but the column. */
size_t cd_dense_copy(const cd_dense_rows *dense, size_t first, size_t end, float *out, cd_error *cause);

/* The same, but fails for such a row, and names the file, the row and the column. */
cd_status cd_dense_read(const cd_dense_rows *dense, size_t first, size_t end, float *out, cd_error *err);
