#include "dataset/convert.h"

#include "base/memory.h"
#include "io/file/replace.h"
#include "io/text/format.h"
#include "model/labels.h"

#include <stdlib.h>

typedef struct {
    uint64_t key; /* first, for cd_compare_keys */
    float value;
} entry;

typedef struct {
    char *text;
    size_t size, capacity;
    entry *entries; /* of one row */
    size_t entry_capacity;
} printed_piece;

typedef struct {
    cd_output *output;
    printed_piece *pieces; /* one a worker */
    cd_converted *counts;
} conversion;

/* LIBLINEAR and LIBSVM need keys to ascend. Returns their number. */
static size_t sort_row(const cd_rows *rows, size_t row, entry *entries)
{
    const size_t first = rows->start[row], count = rows->start[row + 1] - first;
    bool ascend = true;
    for (size_t i = 0; i < count; i++) {
        entries[i] = (entry){rows->keys[first + i], rows->values ? rows->values[first + i] : 1};
        ascend &= i == 0 || entries[i - 1].key < entries[i].key;
    }
    if (!ascend)
        qsort(entries, count, sizeof *entries, cd_compare_keys);
    return count;
}

static char *print_row(char *out, const cd_rows *rows, size_t row, entry *entries)
{
    const char *line = out;
    const cd_labelled_rows labels =
        cd_labels_of_row(&(cd_labelled_rows){.labels = rows->labels, .lists = rows->lists}, row);
    for (size_t i = 0; rows->labels && i < labels.count; i++) {
        if (i > 0)
            *out++ = ',';
        out = cd_format_double(out, labels.labels[i]);
    }
    if (labels.count == 0 && rows->start[row] == rows->start[row + 1])
        *out++ = ' '; /* An empty line would be no row. */
    if (rows->labels && rows->weights && rows->weights[row] != 1) {
        *out++ = ':';
        out = cd_format_double(out, rows->weights[row]);
    }
    const size_t count = sort_row(rows, row, entries);
    for (size_t i = 0; i < count; i++) {
        if (out > line || rows->labels)
            *out++ = ' ';
        out = cd_format_integer(out, entries[i].key);
        *out++ = ':';
        out = cd_format_float(out, entries[i].value);
    }
    *out++ = '\n';
    return out;
}

static cd_status print_piece(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    printed_piece *piece = &((conversion *)context)->pieces[worker];
    if (rows->weights && !rows->labels)
        return cd_rows_fail(rows, 0, err, "text cannot hold row weights without labels");
    if (rows->lists.width > 0 || (rows->lists.start && rows->weights))
        return cd_rows_fail(rows, 0, err, "text cannot hold %s; convert to .csc",
                            rows->lists.start ? "row weights beside lists of labels" : "several targets");
    const size_t listed =
        rows->lists.start ? (size_t)(rows->lists.start[rows->count] - rows->lists.start[0]) : 0;
    const size_t numbers = 2 * (rows->count + rows->start[rows->count]) + listed;
    if (cd_reserve(&piece->text, &piece->capacity, numbers * CD_NUMBER_BYTES, 1, err) != CD_OK ||
        cd_reserve(&piece->entries, &piece->entry_capacity, rows->start[rows->count], sizeof(entry), err) !=
            CD_OK)
        return err->status;
    char *end = piece->text;
    for (size_t row = 0; row < rows->count; row++)
        end = print_row(end, rows, row, piece->entries);
    piece->size = (size_t)(end - piece->text);
    return CD_OK;
}

static cd_status write_piece(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    conversion *c = context;
    c->counts->rows += rows->count;
    c->counts->entries += rows->start[rows->count];
    return cd_output_write(c->output, c->pieces[worker].text, c->pieces[worker].size, err);
}

cd_status cd_convert_to_text(cd_input *input, int threads, const char *path, cd_converted *counts,
                             cd_error *err)
{
    conversion c = {.pieces = cd_allocate((size_t)threads, sizeof *c.pieces, err), .counts = counts};
    *counts = (cd_converted){0};
    if (c.pieces && cd_output_open(path, &c.output, err) == CD_OK &&
        cd_input_read(input, &(cd_row_sink){&c, print_piece, write_piece}, err) == CD_OK)
        cd_output_commit(c.output, err);
    cd_output_close(c.output);
    for (int worker = 0; c.pieces && worker < threads; worker++) {
        free(c.pieces[worker].text);
        free(c.pieces[worker].entries);
    }
    free(c.pieces);
    return err->status;
}
