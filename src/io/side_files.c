#include "io/side_files.h"

#include "base/limits.h"
#include "base/memory.h"
#include "io/text/diagnose.h"
#include "io/text/line_reader.h"
#include "io/text/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

struct cd_number_file {
    cd_numbers source;
    cd_line_reader lines;
    cd_number_rule rule;
    size_t count;
};

/* Names the layout if the line shows another than `expected`, and else `cause`. */
static const char *refuse(const cd_line_reader *lines, bool first, const char *expected,
                          const cd_error *cause, cd_error *err)
{
    const char *field = cd_first_field_of(lines->line), *end = cd_field_end(field);
    const cd_quoted line = cd_quote(field, cd_find_line_end(field, lines->text.end));
    const size_t size = (size_t)(end - field);
    if (first && *field != '"' && cd_looks_like_title(field))
        cd_line_reader_fail(lines, err, "\"%s\" looks like a title line; remove it, or start it with #",
                            line.text);
    else if (memchr(field, ',', size) || memchr(field, ';', size) || *field == '"')
        cd_line_reader_fail(lines, err, "expected %s, but \"%s\" looks like CSV, or has a decimal comma",
                            expected, line.text);
    else if (cause)
        cd_line_reader_fail(lines, err, "%s", cause->message);
    else
        cd_line_reader_fail(lines, err, "expected %s, but found \"%s\"", expected, line.text);
    return NULL;
}

static const char *scan_infinity(const char *at, double *number)
{
    const char *word = cd_skip_sign(at);
    *number = *at == '-' ? -INFINITY : INFINITY;
    if (strncasecmp(word, "inf", strlen("inf")) != 0)
        return NULL;
    return word +
           (strncasecmp(word, "infinity", strlen("infinity")) == 0 ? strlen("infinity") : strlen("inf"));
}

static const char *breach_of(cd_number_rule rule, double number)
{
    if (rule == CD_WHOLE && number != floor(number))
        return "not a whole number";
    return rule == CD_NOT_NEGATIVE && number < 0 ? "negative" : NULL;
}

const char *cd_read_line_numbers(const cd_line_reader *lines, bool first, const char *expected,
                                 const char *at, cd_number_rule rule, double *numbers, int count,
                                 cd_error *err)
{
    for (double *number = numbers; number < numbers + count; number++) {
        if (cd_ends_fields(*at))
            return refuse(lines, first, expected, NULL, err);
        const char *end = cd_scan_number(at, number);
        if (!end && rule == CD_MAY_BE_INFINITE)
            end = scan_infinity(at, number);
        if (!end || !cd_ends_field(*end) || (rule != CD_MAY_BE_INFINITE && !cd_fits_float(*number))) {
            cd_error cause = {0};
            cd_fail_number(at, at, "value", &cause);
            return refuse(lines, first, expected, &cause, err);
        }
        if (breach_of(rule, *number)) {
            cd_line_reader_fail(lines, err, "%s is %s", cd_quote(at, end).text, breach_of(rule, *number));
            return NULL;
        }
        *number += 0.0; /* -0 is 0. */
        at = cd_skip_blanks(end);
    }
    return cd_ends_fields(*at) ? at : refuse(lines, first, expected, NULL, err);
}

cd_status cd_number_list_open(cd_number_list *list, cd_numbers source, cd_number_rule rule, cd_error *err)
{
    *list =
        (cd_number_list){.name = cd_path_name(source.name), .file = cd_allocate(1, sizeof *list->file, err)};
    if (!list->file)
        return err->status;
    *list->file = (struct cd_number_file){.source = source, .rule = rule};
    return source.array ? CD_OK : cd_line_reader_open(&list->file->lines, source.name, err);
}

/* Returns false at the end, or after a failure. */
static bool next_number(struct cd_number_file *file, double *number, cd_error *err)
{
    if (!file->source.array) {
        const char *field = cd_line_reader_next(&file->lines, err);
        return field && cd_read_line_numbers(&file->lines, file->count++ == 0, "one number", field,
                                             file->rule, number, 1, err);
    }
    if (file->count == file->source.count)
        return false;
    *number = file->source.array[file->count++] + 0.0;
    const char *breach = !isfinite(*number)        ? "not finite"
                         : !cd_fits_float(*number) ? "beyond the range of a float"
                                                   : breach_of(file->rule, *number);
    if (breach)
        cd_fail(err, "%s: row %zu: %g is %s", file->source.name, file->count, *number, breach);
    return !breach;
}

static void close_file(cd_number_list *list)
{
    if (list->file)
        cd_line_reader_close(&list->file->lines);
    free(list->file);
    list->file = NULL;
}

cd_status cd_number_list_read(cd_number_list *list, size_t wanted, cd_error *err)
{
    while (list->file && list->count < wanted &&
           cd_reserve(&list->numbers, &list->capacity, list->count + 1, sizeof *list->numbers, err) ==
               CD_OK) {
        if (next_number(list->file, list->numbers + list->count, err))
            list->count++;
        else
            close_file(list);
    }
    return err->status;
}

void cd_number_list_free(cd_number_list *list)
{
    close_file(list);
    free(list->numbers);
    *list = (cd_number_list){0};
}

typedef struct {
    uint64_t key; /* first, for cd_compare_keys */
    uint64_t line;
    union {
        double numbers[2];
        size_t name; /* where it starts */
    };
} keyed_line;

typedef struct {
    keyed_line *items;
    size_t count, capacity;
} keyed_lines;

static cd_status sort_keyed(keyed_lines *list, const char *name, cd_error *err)
{
    if (err->status != CD_OK || list->count == 0)
        return err->status;
    qsort(list->items, list->count, sizeof *list->items, cd_compare_keys);
    for (const keyed_line *a = list->items, *b = a + 1; b < list->items + list->count; a++, b++)
        if (a->key == b->key)
            return cd_fail(err, "%s:%" PRIu64 ": key %" PRIu64 " is already on line %" PRIu64, name,
                           CD_MAX(a->line, b->line), a->key, CD_MIN(a->line, b->line));
    return CD_OK;
}

/* Adds the next line's key to the list, and returns what follows it. NULL at the end, or after a failure. */
static const char *next_keyed(cd_line_reader *lines, const char *expected, keyed_lines *list, cd_error *err)
{
    const char *field = cd_line_reader_next(lines, err);
    if (field && list->count == CD_MAX_KEYS)
        cd_line_reader_fail(lines, err, "there are more keys than the limit of %d", CD_MAX_KEYS);
    /* Looking for a repeated key whenever the list must grow stops a file that only repeats itself. */
    if (!field || (list->count == list->capacity && sort_keyed(list, lines->name, err) != CD_OK) ||
        cd_reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items, err) != CD_OK)
        return NULL;
    uint64_t key;
    const char *end = cd_scan_key(field, &key);
    if (end && cd_ends_field(*end)) {
        list->items[list->count++] = (keyed_line){.key = key, .line = lines->number};
        return end;
    }
    cd_error cause = {0};
    cd_fail_key(field, field, &cause);
    return refuse(lines, list->count == 0, expected, end && *end == ':' ? NULL : &cause, err);
}

static void read_keyed_lines(cd_line_reader *lines, int width, cd_number_rule rule, keyed_lines *list,
                             cd_error *err)
{
    const char *expected = width == 1 ? "KEY NUMBER" : "KEY LOW HIGH";
    for (const char *rest; err->status == CD_OK && (rest = next_keyed(lines, expected, list, err));) {
        double *numbers = list->items[list->count - 1].numbers;
        if (!cd_read_line_numbers(lines, false, expected, cd_skip_blanks(rest), rule, numbers, width, err) ||
            width == 1)
            continue;
        if (numbers[0] > numbers[1])
            cd_line_reader_fail(lines, err, "the low bound is above the high bound");
        else if (numbers[0] == INFINITY || numbers[1] == -INFINITY)
            cd_line_reader_fail(lines, err, "no finite weight lies within these bounds");
    }
}

cd_status cd_read_keyed_numbers(const char *path, int width, cd_number_rule rule, cd_keyed_numbers *table,
                                cd_error *err)
{
    cd_line_reader lines;
    keyed_lines list = {0};
    const size_t row_bytes = (size_t)width * sizeof *table->numbers;
    *table = (cd_keyed_numbers){0};
    cd_line_reader_open(&lines, path, err);
    read_keyed_lines(&lines, width, rule, &list, err);
    if (sort_keyed(&list, lines.name, err) == CD_OK) {
        table->keys = cd_allocate(list.count, sizeof *table->keys, err);
        table->numbers = cd_allocate(list.count, row_bytes, err);
    }
    for (; table->keys && table->numbers && table->count < list.count; table->count++) {
        table->keys[table->count] = list.items[table->count].key;
        memcpy(table->numbers + table->count * (size_t)width, list.items[table->count].numbers, row_bytes);
    }
    free(list.items);
    cd_line_reader_close(&lines);
    return err->status;
}

void cd_keyed_numbers_free(cd_keyed_numbers *table)
{
    free(table->keys);
    free(table->numbers);
    *table = (cd_keyed_numbers){0};
}

struct cd_names {
    keyed_lines list;
    char *text;
    size_t size, capacity;
};

static cd_status name_last_key(cd_names *names, const char *name, size_t size, cd_error *err)
{
    if (cd_reserve(&names->text, &names->capacity, names->size + size + 1, 1, err) != CD_OK)
        return err->status;
    names->list.items[names->list.count - 1].name = names->size;
    *(char *)mempcpy(names->text + names->size, name, size) = '\0';
    names->size += size + 1;
    return CD_OK;
}

cd_status cd_names_append(cd_names **names, uint64_t key, const char *name, cd_error *err)
{
    if (!*names)
        *names = cd_allocate(1, sizeof **names, err);
    keyed_lines *list = *names ? &(*names)->list : NULL;
    if (!list ||
        cd_reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items, err) != CD_OK)
        return err->status;
    list->items[list->count++] = (keyed_line){.key = key};
    return name_last_key(*names, name, strlen(name), err);
}

static void read_name_lines(cd_line_reader *lines, cd_names *names, cd_error *err)
{
    const char *expected = "KEY<TAB>NAME";
    for (const char *rest; err->status == CD_OK && (rest = next_keyed(lines, expected, &names->list, err));) {
        const char *name = cd_skip_blanks(rest), *end = cd_find_line_end(name, lines->text.end);
        const size_t size = (size_t)(cd_trim_blanks(name, end) - name);
        if (name == rest || memchr(name, 0, size))
            refuse(lines, false, expected, NULL, err);
        else
            name_last_key(names, name, size, err);
    }
}

cd_status cd_read_names(const char *path, cd_names **read, cd_error *err)
{
    cd_names *names = *read = cd_allocate(1, sizeof *names, err);
    if (!names)
        return err->status;
    cd_line_reader lines;
    cd_line_reader_open(&lines, path, err);
    read_name_lines(&lines, names, err);
    if (sort_keyed(&names->list, lines.name, err) != CD_OK) {
        cd_names_free(names);
        *read = NULL;
    }
    cd_line_reader_close(&lines);
    return err->status;
}

const char *cd_names_find(const cd_names *names, uint64_t key)
{
    if (names->list.count == 0)
        return NULL;
    const keyed_line *found = bsearch(&(keyed_line){.key = key}, names->list.items, names->list.count,
                                      sizeof *found, cd_compare_keys);
    return found ? names->text + found->name : NULL;
}

void cd_names_free(cd_names *names)
{
    if (!names)
        return;
    free(names->list.items);
    free(names->text);
    free(names);
}
