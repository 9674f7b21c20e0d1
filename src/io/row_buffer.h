/* The arrays behind one worker's cd_rows, reused from piece to piece. A zeroed buffer is empty. */
#pragma once

#include "base/error.h"
#include "device/rows.h"

enum { CD_SPARE_ENTRIES = 4 }; /* past those asked for, which a parser may scribble on */

typedef struct {
    size_t rows, entries;
    uint64_t key_bits;
    bool has_weights; /* other than 1 */

    double *labels, *weights;
    uint32_t *lines, *start, *comment_start;
    bool *bad;
    int64_t *list_start;
    size_t row_capacity;

    double *listed_labels;
    size_t listed_capacity;

    uint64_t *keys;
    float *values;
    uint32_t *slots;
    size_t entry_capacity;

    char *comments;
    size_t comment_capacity;

    /* A hash table for finding repeats. A cell holds `stamp` plus a position in the row, so that raising the
     * stamp empties the table. */
    uint32_t *cells, stamp;
    size_t cell_count;
    uint64_t salt;
    double *sums;
    size_t sum_capacity;
} cd_row_buffer;

/* Empties the buffer, and makes room for the piece's entries. */
cd_status cd_row_buffer_start(cd_row_buffer *buffer, size_t most_entries, cd_error *err);

cd_status cd_row_buffer_reserve_rows(cd_row_buffer *buffer, size_t rows, cd_error *err);

/* Follows a row's last entry. With `merge`, adds up its repeated keys, each in its first place. A failure
 * names no place. */
cd_status cd_row_buffer_end_entries(cd_row_buffer *buffer, bool merge, cd_error *err);

/* Makes a row, with no comment, of the entries added since the last. */
static inline void cd_row_buffer_end_row(cd_row_buffer *buffer, uint32_t line)
{
    const size_t row = buffer->rows++;
    buffer->lines[row] = line;
    buffer->bad[row] = false;
    buffer->start[row + 1] = (uint32_t)buffer->entries;
    buffer->comment_start[row + 1] = buffer->comment_start[row];
}

/* Gives the last row a comment. */
cd_status cd_row_buffer_comment(cd_row_buffer *buffer, const char *text, size_t size, cd_error *err);

/* The finished rows, with no labels, weights, slots, order or bytes. */
cd_rows cd_row_buffer_view(const cd_row_buffer *buffer, bool with_comments);

void cd_row_buffer_free(cd_row_buffer *buffer);
