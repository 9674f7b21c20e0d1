/* The inside of a binary dataset, and the steps that fill it. Arrays view the file wherever they can. */
#pragma once

#include "base/memory.h"
#include "io/tensor/binary.h"
#include "io/tensor/safetensors.h"

#include <stdint.h>

/* A compressed sparse matrix on the host, by rows or by columns: a line is one or the other. */

/* A view. */
typedef struct {
    size_t lines, entries;
    const int64_t *start;  /* [lines + 1]; NULL if each line has one entry */
    const uint32_t *index; /* each entry's line in the other direction */
    const float *values;   /* NULL if all are 1 */
} cd_matrix;

/* How many of `threads` are worth starting for so many items. */
int cd_threads_for(size_t items, int threads);

/* `from` has under 2^32 lines, and indices below `lines`. The result's indices never fall within a line, and
 * repeats keep their order, whatever the number of threads. Its arrays belong to `pool`. */
cd_status cd_matrix_transpose(const cd_matrix *from, size_t lines, int threads, cd_pool *pool, cd_matrix *to,
                              cd_error *err);

struct cd_binary {
    const char *name;
    const cd_input_options *options;
    cd_safetensors *file;
    cd_blob npy;
    cd_pool pool;
    size_t bytes, rows;
    size_t width; /* of a padded batch or a dense matrix */
    cd_labels given;
    const double *weights;

    cd_layout layout;
    cd_padded padded;
    cd_dense_rows dense;
    /* By column, line c has the key keys[c]; coordinates are columns of one entry. By row, entry e has the
     * key keys[index[e]], or with no `index` keys[e]. Absent `keys` stand for 0, 1, 2 and so on. */
    cd_matrix matrix;
    cd_tensor keys;
    bool ascends; /* the keys do, strictly, and so do the rows within each column */
    cd_host_columns columns;
};

static inline bool cd_is_dense_layout(cd_layout layout)
{
    return layout == CD_DENSE_BY_ROW || layout == CD_DENSE_BY_COLUMN;
}

static inline uint64_t cd_binary_key(const cd_binary *binary, size_t i)
{
    return binary->keys.data ? cd_tensor_integer(&binary->keys, i) : i;
}

/* Unpacks an archive into `binary->pool`, and sets `binary->rows`. */
cd_status cd_read_npz(cd_stream *stream, cd_binary *binary, cd_matrix_arrays *tensors, cd_error *err);

/* Each checks everything, and sets the layout. The first needs `binary->rows`, and the second sets it. */
cd_status cd_take_matrix(cd_binary *binary, const cd_matrix_arrays *tensors, cd_error *err);
cd_status cd_take_padded(cd_binary *binary, cd_error *err);
