/* Hands a binary dataset on as pieces of rows. */
#include "io/tensor/binary_parts.h"

#include "base/limits.h"
#include "base/ranges.h"
#include "device/padded.h"

/* Pieces have equal cost: 1 an entry, which stands for this many bytes of input, and 1 a row. */
enum { BYTES_PER_COST = 8 };

/* A piece that stays dense is one matrix product. It has about this many cells and margins in all. */
enum { DENSE_NUMBERS = 1 << 19 };

static bool stays_dense(const cd_binary *binary)
{
    return cd_is_dense_layout(binary->layout) && binary->options->dense_outputs > 0;
}

static size_t entries_before(const cd_binary *binary, size_t row)
{
    return binary->layout == CD_BY_ROW ? (size_t)binary->matrix.start[row] : row * binary->width;
}

static size_t cost_before(const cd_binary *binary, size_t row)
{
    return entries_before(binary, row) + row;
}

static size_t piece_cost(const cd_binary *binary)
{
    if (stays_dense(binary))
        return (DENSE_NUMBERS / (binary->width + binary->options->dense_outputs) + 1) * (binary->width + 1);
    return binary->options->piece_bytes / BYTES_PER_COST + 1;
}

static size_t first_row(const cd_binary *binary, size_t piece)
{
    cd_range rows = {0, (int64_t)binary->rows};
    CD_BISECT(rows, cost_before(binary, (size_t)middle) < piece * piece_cost(binary));
    return (size_t)rows.first;
}

static size_t bytes_before(const cd_binary *binary, size_t row)
{
    return (size_t)((double)cost_before(binary, row) / (double)cost_before(binary, binary->rows) *
                    (double)binary->bytes);
}

cd_status cd_binary_cut(cd_binary *binary, size_t *pieces, cd_error *err)
{
    if (binary->layout == CD_BY_COLUMN || binary->layout == CD_COORDINATES) {
        const cd_matrix columns = binary->matrix;
        if (cd_matrix_transpose(&columns, binary->rows, binary->options->threads, &binary->pool,
                                &binary->matrix, err) != CD_OK)
            return err->status;
        binary->layout = CD_BY_ROW;
    }
    if (binary->layout == CD_PADDED)
        binary->width = binary->padded.length;
    *pieces = (size_t)cd_divide_up((int64_t)cost_before(binary, binary->rows), (int64_t)piece_cost(binary));
    return CD_OK;
}

/* The piece's cells lie in the buffer's values, where its entries take their place. Zeros are no entries. */
static size_t compact_dense_row(const cd_binary *binary, const float *cells, uint64_t *keys, float *values)
{
    size_t count = 0;
    for (size_t column = 0; column < binary->width; column++) {
        const float value = cells[column];
        keys[count] = column;
        values[count] = value;
        count += value != 0;
    }
    return count;
}

/* Writes the row's entries after those in the buffer, and returns their number. */
static size_t copy_row(const cd_binary *binary, size_t row, cd_row_buffer *buffer)
{
    uint64_t *keys = buffer->keys + buffer->entries;
    float *values = buffer->values + buffer->entries;
    if (binary->layout == CD_PADDED)
        return cd_unpad_row(&binary->padded, (int64_t)row, keys, values);
    if (binary->layout != CD_BY_ROW)
        return compact_dense_row(binary, buffer->values + buffer->rows * binary->width, keys, values);
    const cd_matrix *matrix = &binary->matrix;
    const size_t first = entries_before(binary, row), count = entries_before(binary, row + 1) - first;
    for (size_t i = 0; i < count; i++) {
        keys[i] = cd_binary_key(binary, matrix->index ? matrix->index[first + i] : first + i);
        values[i] = matrix->values ? matrix->values[first + i] : 1;
    }
    return count;
}

static cd_status add_row(const cd_binary *binary, size_t row, cd_row_buffer *buffer, cd_error *err)
{
    buffer->entries += copy_row(binary, row, buffer);
    return cd_row_buffer_end_entries(buffer, binary->options->first_field != CD_FIRST_FIELD_KEY, err);
}

static cd_padded padded_from(const cd_padded *whole, size_t row)
{
    cd_padded part = *whole;
    const size_t place = row * whole->length;
    part.ids = (const char *)whole->ids + place * cd_padded_id_size(whole);
    if (whole->lengths)
        part.lengths += row;
    if (whole->values)
        part.values = (const char *)whole->values + place * cd_padded_value_size(whole);
    return part;
}

cd_status cd_binary_piece(const cd_binary *binary, size_t piece, cd_row_buffer *buffer, cd_padded *padded,
                          cd_rows *rows, cd_error *err)
{
    const size_t first = first_row(binary, piece), end = first_row(binary, piece + 1);
    const bool stays_padded = binary->layout == CD_PADDED && !binary->options->unpad;
    const size_t entries = stays_padded ? 0 : entries_before(binary, end) - entries_before(binary, first);
    *rows = (cd_rows){.order = first};
    if (entries > CD_MAX_LINE_BYTES + piece_cost(binary))
        return cd_fail(err, "this row or one soon after has more entries than the limit of %d",
                       CD_MAX_LINE_BYTES);
    if (cd_row_buffer_start(buffer, entries, err) != CD_OK ||
        cd_row_buffer_reserve_rows(buffer, end - first, err) != CD_OK)
        return err->status;
    cd_error cause = {0};
    const size_t good = cd_is_dense_layout(binary->layout)
                            ? cd_dense_copy(&binary->dense, first, end, buffer->values, &cause)
                            : end;
    for (size_t row = first;
         row < good && (stays_padded || stays_dense(binary) || add_row(binary, row, buffer, err) == CD_OK);
         row++)
        cd_row_buffer_end_row(buffer, (uint32_t)(row - first));

    *rows = cd_row_buffer_view(buffer, binary->options->keep_comments);
    rows->order = first;
    rows->bytes = bytes_before(binary, end) - bytes_before(binary, first);
    rows->labels = binary->given.labels ? binary->given.labels + first : NULL;
    rows->lists = cd_lists_from(binary->given.lists, (int64_t)first);
    rows->weights = binary->weights ? binary->weights + first : NULL;
    if (stays_dense(binary)) {
        rows->dense = buffer->values;
        rows->dense_width = binary->width;
    }
    if (stays_padded) {
        *padded = padded_from(&binary->padded, first);
        rows->padded = padded;
    }
    cd_error_pass(err, &cause);
    return err->status;
}
