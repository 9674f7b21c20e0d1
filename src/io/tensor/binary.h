/* A binary dataset, loaded and checked: .csc, SciPy's .npz, a dense matrix, a padded batch, or arrays. */
#pragma once

#include "io/file/stream.h"
#include "io/input.h"
#include "io/row_buffer.h"

typedef struct cd_binary cd_binary;

/* `stream` has been peeked at, or is NULL for the options' arrays. Borrows `name` and `options`, but not the
 * stream. */
cd_status cd_binary_load(cd_stream *stream, const char *name, const cd_input_options *options,
                         cd_binary **loaded, cd_error *err);

size_t cd_binary_size(const cd_binary *binary); /* in bytes */

/* As cd_input_columns. */
cd_status cd_binary_columns(cd_binary *binary, const cd_host_columns **columns, cd_error *err);

const cd_dense_rows *cd_binary_dense(const cd_binary *binary); /* NULL unless it is dense */
const cd_name_list *cd_binary_label_names(const cd_binary *binary);

/* Gets ready to give rows, and sets the number of pieces. */
cd_status cd_binary_cut(cd_binary *binary, size_t *pieces, cd_error *err);

/* Safe on many threads. `rows` views `buffer` and `padded`; its `order` is its first row's number. After a
 * failure, which names no place, it has the rows before the bad one. */
cd_status cd_binary_piece(const cd_binary *binary, size_t piece, cd_row_buffer *buffer, cd_padded *padded,
                          cd_rows *rows, cd_error *err);

/* Once its rows have been used: fails if the file was written to meanwhile. Accepts NULL. */
cd_status cd_binary_check_unchanged(const cd_binary *binary, cd_error *err);

void cd_binary_free(cd_binary *binary); /* Accepts NULL. */
