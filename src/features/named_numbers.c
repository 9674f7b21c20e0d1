/* Files of penalty factors and bounds that name a table's features. */
#include "features/names.h"

#include "io/text/format.h"
#include "io/text/scan.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    double numbers[2];
    uint64_t line;
    bool names_feature, names_term;
} named_line;

typedef struct {
    cd_line_reader lines;
    int width;
    cd_number_rule rule;
    cd_name_list names;
    named_line *items; /* for each name */
    size_t capacity;
} named_file;

static const char *start_of_last_field(const char *line, const char *end)
{
    for (end = cd_trim_blanks(line, end); end > line && !cd_is_blank(end[-1]);)
        end--;
    return end;
}

/* A name may hold spaces and #, so the numbers are found from the end, and a comment must follow one. */
static const char *find_numbers(const char *line, const char *end, int width)
{
    double number;
    for (const char *mark = line; (mark = memchr(mark + 1, '#', (size_t)(end - mark - 1)));) {
        const char *field = start_of_last_field(line, mark);
        if (cd_is_blank(mark[-1]) && field > line &&
            (cd_scan_number(field, &number) || strncmp(cd_skip_sign(field), "inf", 3) == 0)) {
            end = mark;
            break;
        }
    }
    for (int i = 0; i < width; i++)
        end = start_of_last_field(line, end);
    return end;
}

static cd_status read_line(named_file *f, const char *line, cd_error *err)
{
    const char *expected = f->width == 1 ? "NAME NUMBER" : "NAME LOW HIGH";
    const char *end = cd_find_line_end(line, f->lines.text.end), *numbers = find_numbers(line, end, f->width);
    const size_t size = (size_t)(cd_trim_blanks(line, numbers) - line);
    named_line item = {.line = f->lines.number};
    if (size == 0 || memchr(line, 0, size))
        return cd_line_reader_fail(&f->lines, err, "expected %s, but found \"%s\"", expected,
                                   cd_quote(line, end).text);
    if (!cd_read_line_numbers(&f->lines, false, expected, numbers, f->rule, item.numbers, f->width, err))
        return err->status;
    if (f->width == 2 &&
        !(item.numbers[0] <= item.numbers[1] && item.numbers[0] < INFINITY && item.numbers[1] > -INFINITY))
        return cd_line_reader_fail(&f->lines, err, "no finite weight lies within these bounds");
    const int count = f->names.count, position = cd_name_list_add(&f->names, line, size, err);
    if (position != CD_NO_NAME && position < count)
        return cd_line_reader_fail(&f->lines, err, "'%s' is already on line %" PRIu64,
                                   f->names.names[position], f->items[position].line);
    if (position != CD_NO_NAME &&
        cd_reserve(&f->items, &f->capacity, (size_t)count + 1, sizeof item, err) == CD_OK)
        f->items[position] = item;
    return err->status;
}

/* Frees the name. */
static int find_name(const named_file *f, char *name)
{
    const int position = name ? cd_name_list_find(&f->names, name, strlen(name)) : CD_NO_NAME;
    free(name);
    return position;
}

/* Sets each entry's line: the one with its name or its key, or else the one with its term's name. */
static void match_entries(named_file *f, const cd_encoding *e, int *of_entry, int *of_term, cd_error *err)
{
    const cd_vocabulary *v = &e->vocabulary;
    for (size_t i = 0; i < v->count; i++) {
        const cd_number_text key = cd_integer_text(v->keys[i]);
        of_entry[i] = find_name(f, cd_feature_name(e, v->keys[i], err));
        if (of_entry[i] == CD_NO_NAME)
            of_entry[i] = cd_name_list_find(&f->names, key.text, strlen(key.text));
        if (of_entry[i] != CD_NO_NAME)
            f->items[of_entry[i]].names_feature = true;
    }
    for (size_t t = 0; t < e->term_count; t++) {
        of_term[t] = find_name(f, cd_term_name(e, (int)t, err));
        if (of_term[t] != CD_NO_NAME && f->items[of_term[t]].names_feature)
            of_term[t] = CD_NO_NAME;
        if (of_term[t] != CD_NO_NAME)
            f->items[of_term[t]].names_term = true;
    }
    for (size_t i = 0; i < v->count; i++)
        of_entry[i] = of_entry[i] != CD_NO_NAME ? of_entry[i] : of_term[v->terms[i]];
}

static cd_status make_table(named_file *f, const cd_encoding *e, cd_keyed_numbers *table, cd_error *err)
{
    const cd_vocabulary *v = &e->vocabulary;
    const size_t width = (size_t)f->width;
    int *of_entry = cd_allocate(v->count, sizeof *of_entry, err),
        *of_term = cd_allocate(e->term_count, sizeof *of_term, err);
    table->keys = cd_allocate(v->count, sizeof *table->keys, err);
    table->numbers = cd_allocate(v->count, width * sizeof *table->numbers, err);
    if (of_entry && of_term && f->items)
        match_entries(f, e, of_entry, of_term, err);
    for (size_t i = 0; of_entry && f->items && i < v->count && err->status == CD_OK; i++) {
        if (of_entry[i] == CD_NO_NAME)
            continue;
        for (size_t k = 0; k < width; k++)
            table->numbers[table->count * width + k] =
                f->items[of_entry[i]].numbers[k] * (width == 2 ? cd_key_scale(e, v->keys[i]) : 1);
        table->keys[table->count++] = v->keys[i];
    }
    for (int i = 0; f->items && i < f->names.count; i++)
        if (!f->items[i].names_feature && !f->items[i].names_term)
            cd_fail(err, "%s:%" PRIu64 ": no feature is named '%s'; names are as `gpucd dump` prints them",
                    f->lines.name, f->items[i].line, f->names.names[i]);
    free(of_entry);
    free(of_term);
    return err->status;
}

cd_status cd_read_named_numbers(const char *path, int width, cd_number_rule rule, const cd_encoding *encoding,
                                cd_keyed_numbers *table, cd_error *err)
{
    named_file f = {.width = width, .rule = rule};
    const size_t most = encoding->vocabulary.count + encoding->term_count;
    *table = (cd_keyed_numbers){0};
    cd_line_reader_open(&f.lines, path, err);
    for (const char *line; err->status == CD_OK && (size_t)f.names.count <= most &&
                           (line = cd_line_reader_next(&f.lines, err));)
        read_line(&f, line, err);
    if (err->status == CD_OK)
        make_table(&f, encoding, table, err);
    cd_line_reader_close(&f.lines);
    cd_name_list_free(&f.names);
    free(f.items);
    return err->status;
}
