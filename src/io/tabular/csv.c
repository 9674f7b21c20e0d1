#include "io/tabular/csv.h"

#include "io/text/scan.h"

enum { BLOCK = 64 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline uint64_t find_marks(cd_dialect dialect, const char *block)
{
    const unsigned char separator = (unsigned char)dialect.separator,
                        tab = dialect.separator == ' ' ? '\t' : separator,
                        quote = dialect.ignores_quotes ? separator : '"';
    uint64_t marks = 0;
    CD_UNROLLED
    for (int i = 0; i < BLOCK; i += (int)sizeof(cd_bytes)) {
        const cd_bytes b = cd_load_bytes(block + i);
        marks |= (uint64_t)cd_byte_mask(
                     (cd_bytes)((b == separator) | (b == tab) | (b == quote) | (b == '\n') | (b == '\r')))
                 << i;
    }
    return marks;
}

cd_csv cd_csv_start(cd_dialect dialect, const char *begin, const char *end, char *spare)
{
    return (cd_csv){dialect, begin, end, .spare = spare};
}

/* The margin's line ends stop it. */
static inline const char *next_mark(cd_dialect dialect, const char **block, uint64_t *marks)
{
    while (*marks == 0)
        *marks = find_marks(dialect, *block += BLOCK);
    const char *mark = *block + __builtin_ctzll(*marks);
    *marks &= *marks - 1;
    return mark;
}

static const char *next(cd_csv *csv)
{
    return next_mark(csv->dialect, &csv->block, &csv->marks);
}

static bool ends_cell(cd_dialect dialect, char c)
{
    return c == dialect.separator || cd_is_line_end(c) || (c == '\t' && dialect.separator == ' ');
}

/* Whether only blanks and a byte-order mark stand before the quote in its cell. */
static bool opens_cell(cd_dialect dialect, const char *quote)
{
    while (!ends_cell(dialect, quote[-1]) && cd_is_blank(quote[-1]))
        quote--;
    return ends_cell(dialect, quote[-1]) ||
           (memcmp(quote - 3, BYTE_ORDER_MARK, 3) == 0 && cd_is_line_end(quote[-4]));
}

/* "" becomes ", and any line end LF. */
static cd_cell rewrite(cd_csv *csv, const char *at, const char *end)
{
    char *const text = csv->spare;
    for (; at < end; at++) {
        *csv->spare++ = (char)(*at == '\r' ? '\n' : *at);
        at += *at == '"' || (*at == '\r' && at[1] == '\n');
    }
    return cd_trimmed_cell(text, (size_t)(csv->spare - text));
}

/* Returns the mark that ends the cell, or NULL after a fault. */
static const char *take_quoted(cd_csv *csv, const char *quote, cd_cell *cell)
{
    uint32_t line = csv->line;
    bool rewrites = false;
    const char *mark;
    while ((mark = next(csv)) < csv->end && (*mark != '"' || mark[1] == '"')) {
        rewrites |= *mark == '"' || *mark == '\r';
        line += *mark == '\n' || (*mark == '\r' && mark[1] != '\n');
        if (*mark == '"')
            next(csv);
    }
    if (mark >= csv->end) {
        csv->fault = CD_QUOTE_IS_OPEN;
        return NULL;
    }
    const char *after = next(csv);
    if (*after == '"' || (after > mark + 1 && cd_skip_blanks(mark + 1) < after)) {
        csv->fault = CD_QUOTE_ENDS_EARLY;
        csv->closing_line = line;
        return NULL;
    }
    *cell = rewrites ? rewrite(csv, quote + 1, mark) : cd_trimmed_cell(quote + 1, (size_t)(mark - quote - 1));
    csv->line = line;
    csv->was_quoted = true;
    return after;
}

static cd_cell bare_cell(const char *start, const char *end)
{
    const cd_cell trimmed = cd_trimmed_cell(start, (size_t)(end - start));
    return cd_text_cell(trimmed.text, trimmed.size);
}

static const char *take_with_quote(cd_csv *csv, const char *start, const char *mark, cd_cell *cell)
{
    if (mark == start || opens_cell(csv->dialect, mark))
        return take_quoted(csv, mark, cell);
    while (*mark == '"')
        mark = next(csv);
    *cell = bare_cell(start, mark);
    return mark;
}

/* Takes the cells before the first byte that is a blank, a quote, a line end or not ASCII, as these need no
 * second look. Returns their number, and in `*stop` that byte, or NULL if there is no more room. */
static size_t take_plain_cells(cd_csv *csv, cd_cell *cells, size_t room, const char **stop)
{
    typedef signed char signed_bytes __attribute__((vector_size(16)));
    const unsigned char separator = (unsigned char)csv->dialect.separator;
    const char *start = csv->at;
    cd_cell *cell = cells;
    *stop = NULL;
    for (const char *block = start; !*stop; block += BLOCK) {
        uint64_t ends = 0, odd = 0;
        CD_UNROLLED
        for (int i = 0; i < BLOCK; i += (int)sizeof(cd_bytes)) {
            const cd_bytes b = cd_load_bytes(block + i);
            ends |= (uint64_t)cd_byte_mask((cd_bytes)(b == separator)) << i;
            odd |= (uint64_t)cd_byte_mask((cd_bytes)((signed_bytes)b <= '"')) << i;
        }
        odd &= ~ends;
        for (ends &= odd ^ (odd - 1); ends && cell < cells + room; ends &= ends - 1) {
            const char *end = block + (unsigned)__builtin_ctzll(ends);
            *cell++ = cd_text_cell(start, (size_t)(end - start));
            start = end + 1;
        }
        if (cell == cells + room)
            break;
        *stop = odd ? block + __builtin_ctzll(odd) : NULL;
    }
    csv->at = start;
    return (size_t)(cell - cells);
}

static void end_record(cd_csv *csv, const char *line_end)
{
    csv->at = cd_next_line(line_end);
    csv->line++;
}

size_t cd_csv_record(cd_csv *csv, cd_cell *cells, size_t room)
{
    /* As locals, these stay in registers although cells are written. */
    const cd_dialect dialect = csv->dialect;
    const char *const record = csv->at, *stop = NULL;
    size_t count = dialect.separator == ' ' ? 0 : take_plain_cells(csv, cells, room, &stop);
    csv->was_quoted = csv->overflows = false;
    if (stop && cd_is_line_end(*stop)) {
        cells[count] = cd_text_cell(csv->at, (size_t)(stop - csv->at));
        end_record(csv, stop);
        return count + 1;
    }
    const char *block = csv->at, *mark = csv->at - 1;
    uint64_t marks = find_marks(dialect, block);
    csv->at = record;
    do {
        const char *start = mark + 1;
        cd_cell beyond, *cell = count < room ? &cells[count] : &beyond;
        mark = next_mark(dialect, &block, &marks);
        if (*mark == '"') {
            csv->block = block;
            csv->marks = marks;
            if (!(mark = take_with_quote(csv, start, mark, cell)))
                return count;
            block = csv->block;
            marks = csv->marks;
        } else if (dialect.separator == ' ' && mark == start) {
            continue;
        } else {
            *cell = bare_cell(start, mark);
        }
        if (count++ >= room)
            csv->overflows |= beyond.size > 0;
    } while (!cd_is_line_end(*mark));
    end_record(csv, mark);
    return count;
}

/* `end` if there is none. */
static const char *find_quote(const char *at, const char *end)
{
    for (const char *near = CD_MIN(at + 2 * sizeof(cd_bytes), end); at < near; at += sizeof(cd_bytes)) {
        const uint32_t found = cd_byte_mask((cd_bytes)(cd_load_bytes(at) == '"'));
        if (found)
            return CD_MIN(at + __builtin_ctz(found), end);
    }
    const char *quote = at < end ? memchr(at, '"', (size_t)(end - at)) : NULL;
    return quote ? quote : end;
}

/* Returns whether a quote stays open. Unless `record` is NULL, it follows the starts of records. */
static bool follow_quotes(cd_dialect dialect, const char *at, const char *end, const char **record)
{
    for (const char *quote; (quote = find_quote(at, end)) < end; at = quote + 1) {
        const char *line = quote;
        while (record && line > at && !cd_is_line_end(line[-1]))
            line--;
        if (record && line > at)
            *record = line;
        if (!opens_cell(dialect, quote))
            continue;
        while ((quote = find_quote(quote + 1, end)) < end && quote[1] == '"')
            quote++;
        if (quote == end)
            return true;
    }
    return false;
}

const char *cd_csv_whole_records(cd_dialect dialect, const char *begin, const char *end)
{
    if (dialect.ignores_quotes || !follow_quotes(dialect, begin, end, NULL))
        return end;
    const char *record = begin;
    follow_quotes(dialect, begin, end, &record);
    return record;
}
