#include "io/row_buffer.h"

#include "base/memory.h"
#include "io/text/scan.h"

#include <inttypes.h>
#include <stdlib.h>

/* Short rows leave the table so empty that the probing branch is predicted. */
enum { LEAST_CELL_BITS = 12, CELLS_PER_ENTRY = 4 };

/* Arrays that share a capacity grow alike from it. */
static size_t grow(void *items, size_t capacity, size_t needed, size_t size, cd_error *err)
{
    cd_reserve(items, &capacity, needed, size, err);
    return capacity;
}

cd_status cd_row_buffer_reserve_rows(cd_row_buffer *b, size_t rows, cd_error *err)
{
    grow(&b->labels, b->row_capacity, rows + 1, sizeof *b->labels, err);
    grow(&b->weights, b->row_capacity, rows + 1, sizeof *b->weights, err);
    grow(&b->lines, b->row_capacity, rows + 1, sizeof *b->lines, err);
    grow(&b->bad, b->row_capacity, rows + 1, sizeof *b->bad, err);
    grow(&b->list_start, b->row_capacity, rows + 1, sizeof *b->list_start, err);
    grow(&b->comment_start, b->row_capacity, rows + 1, sizeof *b->comment_start, err);
    const size_t capacity = grow(&b->start, b->row_capacity, rows + 1, sizeof *b->start, err);
    if (err->status == CD_OK)
        b->row_capacity = capacity;
    return err->status;
}

cd_status cd_row_buffer_start(cd_row_buffer *b, size_t most_entries, cd_error *err)
{
    b->rows = b->entries = 0;
    b->key_bits = 0;
    b->has_weights = false;
    /* The next piece may be a little larger, and growing would touch pages that are never used. */
    size_t needed = most_entries + CD_SPARE_ENTRIES;
    needed += needed > b->entry_capacity ? needed / 2 : 0;
    grow(&b->values, b->entry_capacity, needed, sizeof *b->values, err);
    grow(&b->slots, b->entry_capacity, needed, sizeof *b->slots, err);
    const size_t capacity = grow(&b->keys, b->entry_capacity, needed, sizeof *b->keys, err);
    if (cd_row_buffer_reserve_rows(b, 1, err) != CD_OK)
        return err->status;
    b->entry_capacity = capacity;
    b->list_start[0] = b->start[0] = b->comment_start[0] = 0;
    return CD_OK;
}

static cd_status prepare_cells(cd_row_buffer *b, int bits, size_t count, cd_error *err)
{
    if (b->cell_count >> bits > 0 && b->stamp <= UINT32_MAX - count)
        return CD_OK;
    free(b->cells);
    b->cells = cd_allocate((size_t)1 << bits, sizeof *b->cells, err);
    b->cell_count = b->cells ? (size_t)1 << bits : 0;
    b->stamp = 1;
    b->salt = cd_table_salt();
    return err->status;
}

/* The position of `key` among the row's keys so far; if it is new, that is `next`. */
static inline uint32_t place(uint32_t *cells, int bits, uint64_t salt, uint32_t stamp, const uint64_t *keys,
                             uint64_t key, uint32_t next)
{
    size_t cell = (key ^ salt) * 0x9e3779b97f4a7c15U >> (64 - bits);
    for (; __builtin_expect(cells[cell] >= stamp, 0); cell = (cell + 1) & (((size_t)1 << bits) - 1))
        if (keys[cells[cell] - stamp] == key)
            return cells[cell] - stamp;
    cells[cell] = stamp + next;
    return next;
}

/* The position of the first key that repeats an earlier one, or `count`. */
static inline uint32_t find_repeat(uint32_t *cells, int bits, uint64_t salt, uint32_t stamp,
                                   const uint64_t *keys, uint32_t count)
{
    size_t i = 0;
    while (i < count && place(cells, bits, salt, stamp, keys, keys[i], (uint32_t)i) == i)
        i++;
    return (uint32_t)i;
}

/* Goes on from the row's first repeat, which follows `distinct` keys. Sums are rounded to float once. */
static cd_status add_repeats(cd_row_buffer *b, int bits, uint32_t stamp, uint32_t distinct, cd_error *err)
{
    const size_t first = b->start[b->rows], count = b->entries - first;
    uint64_t *keys = b->keys + first;
    float *values = b->values + first;
    if (cd_reserve(&b->sums, &b->sum_capacity, count, sizeof *b->sums, err) != CD_OK)
        return err->status;
    for (size_t i = 0; i < count; i++)
        b->sums[i] = i < distinct ? values[i] : 0;
    for (size_t i = distinct; i < count; i++) {
        const uint32_t position = place(b->cells, bits, b->salt, stamp, keys, keys[i], distinct);
        keys[position] = keys[i];
        b->sums[position] += values[i];
        distinct += position == distinct;
    }
    for (size_t i = 0; i < distinct; i++) {
        if (!cd_fits_float(b->sums[i]))
            return cd_fail(err, "the values of key %" PRIu64 " add up to more than a float holds", keys[i]);
        values[i] = (float)b->sums[i];
    }
    b->entries = first + distinct;
    return CD_OK;
}

static cd_status merge_repeats(cd_row_buffer *b, cd_error *err)
{
    const uint64_t *keys = b->keys + b->start[b->rows];
    const uint32_t count = (uint32_t)b->entries - b->start[b->rows];
    const uint64_t wanted_cells = (uint64_t)count * CELLS_PER_ENTRY;
    const int bits = wanted_cells >> LEAST_CELL_BITS ? cd_bits_for(wanted_cells) : LEAST_CELL_BITS;
    if (prepare_cells(b, bits, count, err) != CD_OK)
        return err->status;
    const uint32_t stamp = b->stamp;
    b->stamp += count;
    /* The usual size has a loop of its own, with a constant shift. */
    const uint32_t distinct = bits == LEAST_CELL_BITS
                                  ? find_repeat(b->cells, LEAST_CELL_BITS, b->salt, stamp, keys, count)
                                  : find_repeat(b->cells, bits, b->salt, stamp, keys, count);
    return distinct < count ? add_repeats(b, bits, stamp, distinct, err) : CD_OK;
}

/* Keys below 2^63 ascend if every difference from one to the next is negative, which a vector loop
 * can see. */
cd_status cd_row_buffer_end_entries(cd_row_buffer *b, bool merge, cd_error *err)
{
    const uint64_t *keys = b->keys + b->start[b->rows];
    const size_t count = b->entries - b->start[b->rows];
    uint64_t bits = count > 0 ? keys[0] : 0, differences = UINT64_MAX;
#pragma omp simd reduction(| : bits) reduction(& : differences)
    for (size_t i = 1; i < count; i++) {
        bits |= keys[i];
        differences &= keys[i - 1] - keys[i];
    }
    b->key_bits |= bits;
    const bool ascend = (differences & ~bits) >> 63;
    return merge && !ascend ? merge_repeats(b, err) : CD_OK;
}

static bool all_ones(const float *values, size_t count)
{
    const char *bytes = (const char *)values;
    return count == 0 ||
           (values[0] == 1 && memcmp(bytes, bytes + sizeof *values, (count - 1) * sizeof *values) == 0);
}

cd_status cd_row_buffer_comment(cd_row_buffer *b, const char *text, size_t size, cd_error *err)
{
    const size_t used = b->comment_start[b->rows];
    if (cd_reserve(&b->comments, &b->comment_capacity, used + size + 1, 1, err) != CD_OK)
        return err->status;
    memcpy(b->comments + used, text, size);
    b->comment_start[b->rows] += (uint32_t)size;
    return CD_OK;
}

cd_rows cd_row_buffer_view(const cd_row_buffer *b, bool with_comments)
{
    cd_rows rows = {.count = b->rows,
                    .lines = b->lines,
                    .start = b->start,
                    .keys = b->keys,
                    .values = b->rows == 0 || all_ones(b->values, b->start[b->rows]) ? NULL : b->values,
                    .key_bits = b->key_bits};
    if (with_comments) {
        rows.comments = b->comments ? b->comments : "";
        rows.comment_start = b->comment_start;
    }
    return rows;
}

void cd_row_buffer_free(cd_row_buffer *b)
{
    void *arrays[] = {b->labels,        b->weights, b->lines,      b->bad,          b->start,
                      b->comment_start, b->keys,    b->values,     b->slots,        b->comments,
                      b->cells,         b->sums,    b->list_start, b->listed_labels};
    for (size_t i = 0; i < CD_LENGTH(arrays); i++)
        free(arrays[i]);
    *b = (cd_row_buffer){0};
}
