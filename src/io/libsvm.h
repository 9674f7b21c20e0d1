/* Parses lines of libsvm or libffm text, or of bare keys. */
#ifndef CD_IO_LIBSVM_H
#define CD_IO_LIBSVM_H

#include "io/input.h"
#include "io/lines.h"
#include "io/row_buffer.h"

/* Sets `*rows`, a view of `buffer` without its order, to the rows before any bad line, and `*lines` to the
 * number of lines before it. A failure names no place. */
cd_status cd_parse_libsvm(const cd_text *text, const cd_input_options *options, bool starts_file,
                          cd_row_buffer *buffer, cd_rows *rows, uint32_t *lines, cd_error *err);

#endif
