/* Finds a text file's separator and header. */
#include "io/tabular/table_file.h"

#include "base/limits.h"
#include "io/tabular/spelling.h"
#include "io/tabular/unicode.h"
#include "io/text/diagnose.h"
#include "io/text/scan.h"

#include <stdlib.h>
#include <strings.h>

enum { MOST_TITLE_LINES = 1000, MOST_TITLE_BYTES = 1 << 20, SAMPLE_BYTES = 64 << 10 };

typedef struct {
    cd_cell_reader *reader;
    cd_table_file *file;
    const cd_text *head;
    char separators[8]; /* to try */
    cd_cell *cells;
    char *spare;
    size_t room;
    cd_error *err;
} finder;

/* One way to split one record. */
typedef struct {
    cd_csv csv; /* after it */
    const char *start;
    uint32_t line;
    size_t width, found;
    const char *lacking;
} attempt;

static void list_separators(finder *f)
{
    const cd_cell_options *options = f->reader->options;
    const char *line = cd_first_field_of(f->head->begin);
    line += *line == '"';
    const bool is_declared = strncasecmp(line, "sep=", 4) == 0 && line[4] != '"' &&
                             (signed char)line[4] > 0 && !cd_is_line_end(line[4]) &&
                             (cd_is_line_end(line[5]) || line[5] == '"');
    if (options->given.separator || is_declared) {
        f->separators[0] = (char)(options->given.separator ? options->given.separator : line[4]);
        return;
    }
    /* The first is that of a file with one column. */
    f->separators[0] = (char)(options->usual.separator ? options->usual.separator : ',');
    for (const char *other = ";\t|,"; *other; other++)
        if (*other != f->separators[0])
            f->separators[strlen(f->separators)] = *other;
}

static cd_dialect dialect_of(const finder *f, char separator)
{
    const cd_cell_options *options = f->reader->options;
    return (cd_dialect){separator, options->quoting_is_given ? options->given.ignores_quotes
                                                             : options->usual.ignores_quotes &&
                                                                   separator == options->usual.separator};
}

static attempt split(finder *f, char separator, const char *start, uint32_t line)
{
    attempt a = {
        cd_csv_start(dialect_of(f, separator), start, f->head->end, f->spare), start, line, 0, 0, NULL};
    a.csv.line = line;
    a.width = cd_csv_record(&a.csv, f->cells, f->room);
    return a;
}

static bool has_text(const finder *f, const attempt *a)
{
    for (size_t i = 0; i < CD_MIN(a->width, f->room); i++)
        if (f->cells[i].size > 0)
            return true;
    return false;
}

static cd_status finish(finder *f, char separator)
{
    f->file->header.separator = separator;
    return cd_header_finish(&f->file->header, f->file->source->path, f->file->source->named, f->err);
}

static void restart(finder *f)
{
    cd_header_free(&f->file->header);
    f->file->header.file = cd_path_name(f->file->source->path);
}

/* Makes the record the file's header, with `more` columns that have no name. */
static attempt try_header(finder *f, char separator, const char *start, uint32_t line, size_t more)
{
    attempt a = split(f, separator, start, line);
    if (a.csv.fault != CD_CSV_FINE || !has_text(f, &a))
        return (attempt){0};
    restart(f);
    for (size_t i = 0; i < CD_MIN(a.width, f->room) + more && f->err->status == CD_OK; i++)
        cd_header_add(&f->file->header, i < a.width ? f->cells[i].text : "",
                      i < a.width ? f->cells[i].size : 0, f->err);
    if (f->err->status == CD_OK && finish(f, separator) == CD_OK)
        a.lacking = f->reader->sink->lacks(f->reader->sink->context, &f->file->header, &a.found);
    return a;
}

static bool is_whole(const attempt *a)
{
    return a->start && !a->lacking;
}

static bool is_better(const attempt *a, const attempt *best)
{
    if (!a->start || !best->start)
        return a->start;
    return a->found != best->found ? a->found > best->found : a->line == best->line && a->width > best->width;
}

/* The first line that has all the names, or else the one that has most. */
static attempt search(finder *f, bool *is_exhausted)
{
    attempt best = {0};
    const char *second = cd_find_line_end(f->head->begin, f->head->end), *start = f->head->begin;
    uint32_t line = 0;
    for (; start < f->head->end && !is_whole(&best) && f->err->status == CD_OK; line++) {
        const char *end = cd_find_line_end(start, f->head->end);
        *is_exhausted = line == MOST_TITLE_LINES || start - second > MOST_TITLE_BYTES;
        if (*is_exhausted)
            break;
        const bool has_quote = memchr(start, '"', (size_t)(end - start));
        for (const char *s = f->separators; *s; s++) {
            if (s > f->separators && !has_quote && !memchr(start, *s, (size_t)(end - start)))
                continue;
            const attempt a = try_header(f, *s, start, line, 0);
            best = is_better(&a, &best) ? a : best;
        }
        start = cd_next_line(end);
    }
    return best;
}

/* For a file without a header: the separator that gives its first rows this width, or 0. */
static char separator_for(finder *f, size_t width, bool *has_rows)
{
    const char *start = f->head->begin;
    for (int line = 0; start < f->head->end && line < MOST_TITLE_LINES; line++) {
        char found = 0;
        for (const char *s = f->separators; *s; s++) {
            const attempt a = split(f, *s, start, 0);
            *has_rows |= has_text(f, &a);
            const bool fits = a.csv.fault == CD_CSV_FINE && a.width == width && has_text(f, &a);
            found = (char)(fits && (!found || (found == ',' && width > 1)) ? *s : found);
        }
        if (found)
            return found;
        start = cd_next_line(cd_find_line_end(start, f->head->end));
    }
    return 0;
}

static cd_status take_names(finder *f, const cd_table_habits *habits, char separator)
{
    restart(f);
    for (size_t i = 0; i < habits->header_count && f->err->status == CD_OK; i++)
        cd_header_add(&f->file->header, habits->header[i], strlen(habits->header[i]), f->err);
    return f->err->status == CD_OK ? finish(f, separator) : f->err->status;
}

static cd_status fail_encoding(const finder *f, const char *bad)
{
    return cd_fail(f->err, "%s:%u: the text is not UTF-8; give its encoding, as in --encoding windows-1252",
                   cd_path_name(f->file->source->path), cd_count_lines(f->head->begin, bad + 1));
}

static cd_status fail_search(finder *f, const attempt *best)
{
    const char *name = cd_path_name(f->file->source->path),
               *bad = cd_find_bad_utf8(f->head->begin, f->head->end);
    if (bad < f->head->end && (!best->start || bad < best->csv.at))
        return fail_encoding(f, bad);
    if (best->found == 0 && cd_looks_like_libsvm(f->head))
        return cd_fail(
            f->err,
            "%s: this looks like libsvm text (LABEL KEY:VALUE ...), but --target and a model that was "
            "trained on a table need a table, with a header; train on libsvm text without --target",
            name);
    if (!best->start)
        return cd_fail(f->err,
                       "%s: no line can be read as a header; give --separator, or if its quotes are only "
                       "text, --quote none",
                       name);
    const attempt again = try_header(f, best->csv.dialect.separator, best->start, best->line, 0);
    if (f->err->status != CD_OK)
        return f->err->status;
    const cd_header *header = &f->file->header;
    const bool has_near = cd_nearest_column(header, best->lacking) != CD_NO_COLUMN;
    return cd_fail(f->err, "%s:%u: no column is named '%s'; %s%s", name, best->line + 1, best->lacking,
                   cd_offer_columns(header, best->lacking).text,
                   best->found > 0 || (again.width > 1 && has_near) ? ""
                   : again.width == 1
                       ? ". If its separator is not , ; | or a tab, give --separator; if the file has "
                         "no header, name its columns with --columns"
                       : ". If the file has no header, name its columns with --columns");
}

static bool last_line_has_number(finder *f)
{
    const char *start = f->head->end;
    while (start > f->head->begin && cd_is_line_end(start[-1]))
        start--;
    while (start > f->head->begin && !cd_is_line_end(start[-1]))
        start--;
    for (const char *s = f->separators; *s && start < f->head->end; s++) {
        const attempt a = split(f, *s, start, 0);
        for (size_t i = 0; i < CD_MIN(a.width, f->room); i++)
            if (cd_is_readable(cd_read_number(&f->cells[i])))
                return true;
    }
    return false;
}

/* Whether the rows, and not the header, end in a separator. */
static bool rows_end_in_separator(finder *f, const attempt *header)
{
    cd_csv csv = header->csv;
    csv.spare = f->spare;
    size_t rows = 0;
    while (csv.at < csv.end && csv.at - header->csv.at < SAMPLE_BYTES) {
        const size_t width = cd_csv_record(&csv, f->cells, f->room);
        if (csv.fault != CD_CSV_FINE || (width == 1 && f->cells[0].size == 0))
            break;
        if (width != header->width + 1 || width > f->room || f->cells[width - 1].size > 0)
            return false;
        rows++;
    }
    return rows > 1;
}

static cd_status note_notations(finder *f, const char *records)
{
    cd_header *header = &f->file->header;
    struct {
        cd_evidence numbers, dates;
    } *seen = cd_allocate(header->own, sizeof *seen, f->err);
    cd_csv csv = cd_csv_start(f->file->text.dialect, records, f->head->end, f->spare);
    while (seen && csv.at < csv.end && csv.at - records < SAMPLE_BYTES && csv.fault == CD_CSV_FINE) {
        const size_t width = cd_csv_record(&csv, f->cells, f->room);
        for (size_t i = 0; i < width && width >= f->file->text.least_width && width <= header->own; i++) {
            const cd_readings number = cd_read_number(&f->cells[i]);
            const cd_readings date =
                cd_is_readable(number) ? (cd_readings){0} : cd_read_date(&f->cells[i], NULL);
            if (cd_is_readable(number))
                cd_add_evidence(&seen[i].numbers, number);
            else if (cd_is_readable(date))
                cd_add_evidence(&seen[i].dates, date);
        }
    }
    for (size_t i = 0; seen && i < header->own; i++) {
        const cd_notation order = cd_notation_of(seen[i].dates, CD_DAY_FIRST);
        header->columns[i].notation = order ? order : cd_notation_of(seen[i].numbers, CD_DECIMAL_POINT);
    }
    free(seen);
    return f->err->status;
}

static cd_status accept(finder *f, const char *records, uint32_t lines, cd_header_search *result)
{
    const cd_header *header = &f->file->header;
    cd_text_file *text = &f->file->text;
    text->dialect = dialect_of(f, header->separator);
    text->least_width = header->own;
    while (text->least_width > 1 && !*header->columns[text->least_width - 1].name)
        text->least_width--;
    for (text->first_named = 0;
         text->first_named + 1 < header->own && !*header->columns[text->first_named].name;)
        text->first_named++;
    *result = (cd_header_search){true, CD_MIN(records, f->head->end), lines};
    return note_notations(f, result->records);
}

static cd_status find(finder *f, bool is_all, bool is_waiting, cd_header_search *result)
{
    const cd_cell_options *options = f->reader->options;
    bool has_rows = false, is_exhausted = false;
    if (options->given.header) {
        const char separator = separator_for(f, options->given.header_count, &has_rows);
        if ((!has_rows && !is_all) ||
            take_names(f, &options->given, (char)(separator ? separator : f->separators[0])) != CD_OK)
            return f->err->status;
        return accept(f, f->head->begin, 0, result);
    }
    attempt best = search(f, &is_exhausted);
    if (f->err->status != CD_OK)
        return f->err->status;
    if (is_whole(&best)) {
        const char *bad = cd_find_bad_utf8(best.start, CD_MIN(best.csv.at, f->head->end));
        if (bad < CD_MIN(best.csv.at, f->head->end))
            return fail_encoding(f, bad);
        best =
            try_header(f, best.csv.dialect.separator, best.start, best.line, rows_end_in_separator(f, &best));
        return f->err->status == CD_OK ? accept(f, best.csv.at, best.csv.line, result) : f->err->status;
    }
    const char separator = (char)(options->usual.header && best.found == 0
                                      ? separator_for(f, options->usual.header_count, &has_rows)
                                      : 0);
    if (separator)
        return take_names(f, &options->usual, separator) == CD_OK ? accept(f, f->head->begin, 0, result)
                                                                  : f->err->status;
    if (is_all && cd_trim_cell(f->head->begin, (size_t)(f->head->end - f->head->begin)).size == 0) {
        restart(f);
        *result = (cd_header_search){true, f->head->end, 0};
        return CD_OK;
    }
    /* A coprocess that has sent a wrong header, or a row, must not be left waiting. */
    const bool is_hopeless = is_waiting && (best.found > 0 || last_line_has_number(f));
    return is_all || is_exhausted || is_hopeless ? fail_search(f, &best) : CD_OK;
}

cd_status cd_find_header(cd_cell_reader *reader, cd_table_file *file, const cd_text *head, bool is_all,
                         bool is_waiting, cd_header_search *search, cd_error *err)
{
    const size_t size = (size_t)(head->end - head->begin);
    finder f = {reader, file, head, .room = CD_MIN(size, CD_MAX_COLUMNS) + 1, .err = err};
    f.room = CD_MAX(f.room, reader->options->given.header_count + reader->options->usual.header_count);
    f.cells = cd_allocate(f.room, sizeof *f.cells, err);
    f.spare = cd_allocate(size + CD_CELL_MARGIN, 1, err);
    *search = (cd_header_search){0};
    if (f.cells && f.spare) {
        list_separators(&f);
        find(&f, is_all, is_waiting, search);
    }
    free(f.cells);
    free(f.spare);
    return err->status;
}
