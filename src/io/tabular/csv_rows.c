/* From whole records of text to blocks of cells. */
#include "io/tabular/table_file.h"

#include "base/limits.h"
#include "io/tabular/unicode.h"

#include <inttypes.h>

typedef struct {
    cd_cell_reader *reader;
    const cd_table_file *file;
    cd_input_piece *piece;
    cd_csv csv;
    const char *bad_byte; /* the next that is not UTF-8 */
} splitter;

static bool is_empty_row(const splitter *s, const cd_cell *cells, size_t width)
{
    for (size_t i = 0; i < CD_MIN(width, s->file->header.own); i++)
        if (cells[i].size > 0)
            return false;
    /* That is how a table of one column has a missing cell. */
    const bool is_lone_cell =
        s->csv.was_quoted && s->file->header.own == 1 && !s->reader->options->needs_values;
    if (s->csv.overflows || is_lone_cell)
        return false;
    s->reader->empty_rows += width > 1;
    return true;
}

/* With one column, a row could be like the header by chance. */
static bool repeats_header(const cd_table_file *file, const cd_cell *cells, size_t width)
{
    const cd_header *header = &file->header;
    if (width < file->text.least_width || width > header->own || header->own == 1)
        return false;
    for (size_t i = file->text.first_named; i < width; i++) {
        const char *name = header->columns[i].name;
        if ((cells[i].size > 0 && *cells[i].text != *name) || strlen(name) != cells[i].size ||
            memcmp(name, cells[i].text, cells[i].size) != 0)
            return false;
    }
    return true;
}

static void fail_quote(const splitter *s, size_t column)
{
    const cd_column_title title = cd_title_of(&s->file->header, column);
    const uint64_t before = s->piece->order & (((uint64_t)1 << CD_PLACE_BITS) - 1);
    if (s->csv.fault == CD_QUOTE_ENDS_EARLY)
        cd_piece_fail(s->piece, s->csv.line,
                      "%s: the quote that opens here closes inside a cell, on line %" PRIu64
                      "; double any quote within quotes, or if they are only text, give --quote none",
                      title.text, before + s->csv.closing_line + 1);
    else
        cd_piece_fail(
            s->piece, s->csv.line,
            "%s: the quote that opens here is not closed%s; if quotes are only text, give --quote none",
            title.text, s->csv.end - s->csv.at > CD_MAX_QUOTED_BYTES ? " within the limit of 16 MiB" : "");
}

/* Rejects a row, and leaves its cells fit to be shown. Returns whether reading goes on. */
static bool reject(splitter *s, cd_cell *cells, size_t width, uint32_t line)
{
    const cd_header *header = &s->file->header;
    const bool has_bad_byte = s->bad_byte < CD_MIN(s->csv.at, s->csv.end);
    size_t column = width - 1;
    unsigned char byte = 0;
    for (size_t i = CD_MIN(width, header->own); has_bad_byte && i-- > 0;) {
        const char *end = cells[i].text + cells[i].size, *bad = cd_find_bad_utf8(cells[i].text, end);
        if (bad < end) {
            column = i;
            byte = (unsigned char)*bad;
            cells[i] = cd_text_cell(cd_no_text, 0);
        }
    }
    if (has_bad_byte)
        s->bad_byte = cd_find_bad_utf8(CD_MIN(s->csv.at, s->csv.end), s->csv.end);
    const char *encoding = s->reader->options->given.encoding;
    if (has_bad_byte && encoding)
        return cd_piece_reject(s->piece, line, "%s: the text is not %s, or has a zero byte",
                               cd_title_of(header, column).text, encoding);
    if (has_bad_byte && width >= s->file->text.least_width && width <= header->own)
        return cd_piece_reject(
            s->piece, line,
            "%s: the text is not UTF-8, as it has the byte 0x%02x; give its encoding, as in "
            "--encoding windows-1252",
            cd_title_of(header, column).text, byte);
    const size_t expected = width > header->own ? header->own : s->file->text.least_width;
    return cd_piece_reject(
        s->piece, line,
        "the row has %zu cell%s, but the header has %zu: %s is %s; --bad-rows skip passes over such rows",
        width, width == 1 ? "" : "s", expected, cd_title_of(header, CD_MIN(width, expected)).text,
        width < expected ? "lacking" : "one too many");
}

void cd_split_rows(cd_cell_reader *reader, const cd_table_file *file, const cd_text *text,
                   cd_input_piece *piece)
{
    cd_table_worker *worker = &reader->workers[piece->worker];
    const cd_header *header = &file->header;
    const size_t size = (size_t)(text->end - text->begin),
                 most_rows = CD_MAX(CD_BLOCK_CELLS / header->width, 1);
    piece->rows.bytes = size;
    if (cd_prepare_block(worker, header, CD_MIN(most_rows, size + 1), &piece->err) != CD_OK ||
        cd_reserve(&worker->spare, &worker->spare_capacity, size + CD_CELL_MARGIN, 1, &piece->err) != CD_OK)
        return;
    splitter s = {reader, file, piece,
                  cd_csv_start(file->text.dialect, text->begin, text->end, worker->spare),
                  cd_find_bad_utf8(text->begin, text->end)};
    size_t rows = 0, width = 0;
    while (s.csv.at < s.csv.end) {
        cd_cell *cells = worker->cells + rows * header->width;
        const uint32_t line = worker->lines[rows] = s.csv.line;
        width = cd_csv_record(&s.csv, cells, header->own);
        if (s.csv.fault != CD_CSV_FINE)
            break;
        if (is_empty_row(&s, cells, width) || repeats_header(file, cells, width))
            continue;
        for (size_t i = width; i < header->own; i++)
            cells[i] = cd_text_cell(cd_no_text, 0);
        if (width < file->text.least_width || width > header->own ||
            s.bad_byte < CD_MIN(s.csv.at, s.csv.end)) {
            if (!cd_hand_on(reader, file, 0, rows, false, piece) || !reject(&s, cells, width, line) ||
                !cd_hand_on(reader, file, rows, 1, true, piece))
                return;
            rows = 0;
        } else if (++rows == most_rows) {
            if (!cd_hand_on(reader, file, 0, rows, false, piece))
                return;
            rows = 0;
        }
    }
    if (!cd_hand_on(reader, file, 0, rows, false, piece))
        return;
    if (s.csv.fault != CD_CSV_FINE) {
        fail_quote(&s, width);
    } else if (text->too_long) {
        cd_fail_long_line(text, &piece->err);
        piece->bad_line = s.csv.line;
    }
}
