/* A text file of labels. Whether they are numbers or strings shows only at its end, so each line is read in
 * both ways. A few words among numbers are likelier mistakes than classes. */
#include "io/label_file.h"

#include "base/limits.h"
#include "base/memory.h"
#include "io/side_files.h"
#include "io/text/diagnose.h"
#include "io/text/scan.h"

#include <stdlib.h>
#include <strings.h>

/* One of the two ways. It ends at its first failure. */
typedef struct {
    double *values;
    size_t count, capacity;
    cd_error failure;
} reading;

typedef struct {
    cd_line_reader lines;
    cd_stated_labels *stated;
    reading numbers, names;
    size_t items, words; /* lines, or labels in lists; those that are not numbers */
    size_t start_capacity;
} label_text;

int cd_add_class_name(cd_name_list *names, const char *name, size_t size, cd_error *err)
{
    const int known = size > 0 && !memchr(name, 0, size) ? cd_name_list_find(names, name, size) : CD_NO_NAME;
    if (known != CD_NO_NAME)
        return known;
    if (size == 0 || memchr(name, 0, size))
        cd_fail(err, "a label %s", size == 0 ? "is empty" : "has a zero byte");
    else if (size > CD_MAX_NAME_BYTES)
        cd_fail(err, "a label is longer than the limit of %d bytes", CD_MAX_NAME_BYTES);
    else if (names->count == CD_MAX_CLASSES)
        cd_fail(err, "\"%s\" takes the labels past the limit of %d classes", cd_quote(name, name + size).text,
                CD_MAX_CLASSES);
    else
        return cd_name_list_add(names, name, size, err);
    return CD_NO_NAME;
}

/* Room for `count` more, or NULL. */
static double *extend(reading *way, size_t count)
{
    if (way->failure.status != CD_OK ||
        cd_reserve(&way->values, &way->capacity, way->count + count, sizeof(double), &way->failure) != CD_OK)
        return NULL;
    way->count += count;
    return way->values + way->count - count;
}

static const char *skip_number(const char *at)
{
    static const char *const spellings[] = {"nan", "infinity", "inf"};
    double number;
    const char *end = cd_scan_number(at, &number), *word = cd_skip_sign(at);
    for (size_t i = 0; !end && i < CD_LENGTH(spellings); i++)
        if (strncasecmp(word, spellings[i], strlen(spellings[i])) == 0)
            end = word + strlen(spellings[i]);
    return end;
}

/* Numbers count as such however they are quoted or divided, so that a wrong layout makes no classes. */
static bool is_word(const char *at, const char *end)
{
    static const char between[] = " \t,;\"";
    for (at += strspn(at, between); at < end && *at != '#'; at += strspn(at, between)) {
        at = skip_number(at);
        if (!at || (at < end && !strchr(between, *at) && *at != '#'))
            return true;
    }
    return false;
}

static void take_name(label_text *text, const char *name, const char *end)
{
    text->items++;
    text->words += name == end || is_word(name, end);
    double *position = extend(&text->names, 1);
    cd_error cause;
    cause.status = CD_OK;
    if (position)
        *position = cd_add_class_name(&text->stated->names, name, (size_t)(end - name), &cause);
    if (cause.status != CD_OK)
        cd_line_reader_fail(&text->lines, &text->names.failure, "%s", cause.message);
}

static void take_row(label_text *text, const char *field, const char *end)
{
    cd_stated_labels *stated = text->stated;
    take_name(text, field, end);
    if (stated->rows == 0)
        for (const char *at = field; !cd_ends_fields(*at); at = cd_skip_blanks(cd_field_end(at)))
            stated->width++;
    double *numbers = extend(&text->numbers, (size_t)stated->width);
    if (numbers)
        cd_read_line_numbers(&text->lines, stated->rows == 0,
                             stated->width > 1 ? "as many numbers as on the first line" : "one number", field,
                             CD_ANY_FINITE, numbers, stated->width, &text->numbers.failure);
}

static void take_listed_number(label_text *text, const char *at, const char *end)
{
    double *number = extend(&text->numbers, 1);
    if (number && (cd_scan_number(at, number) != end || !cd_fits_float(*number)))
        cd_line_reader_fail(&text->lines, &text->numbers.failure,
                            "expected finite numbers with commas between them, but found \"%s\"",
                            cd_quote(at, end).text);
}

static cd_status take_list(label_text *text, const char *at, const char *end, cd_error *err)
{
    cd_stated_labels *stated = text->stated;
    for (const char *comma = at; at < end || comma < end; at = CD_MIN(cd_skip_blanks(comma + 1), end)) {
        comma = memchr(at, ',', (size_t)(end - at));
        comma = comma ? comma : end;
        take_name(text, at, cd_trim_blanks(at, comma));
        take_listed_number(text, at, cd_trim_blanks(at, comma));
    }
    if (cd_reserve(&stated->start, &text->start_capacity, stated->rows + 2, sizeof *stated->start, err) ==
        CD_OK)
        stated->start[stated->rows + 1] = (int64_t)text->items;
    return err->status;
}

cd_status cd_read_label_text(cd_stream *stream, bool as_lists, bool as_names, size_t most_rows,
                             cd_stated_labels *stated, cd_error *err)
{
    label_text text = {.stated = stated, .start_capacity = 1};
    cd_line_reader_start(&text.lines, stream, stated->name);
    text.lines.keeps_blank_lines = as_lists;
    stated->start = as_lists ? cd_allocate(1, sizeof *stated->start, err) : NULL;
    for (const char *field; err->status == CD_OK && (field = cd_line_reader_next(&text.lines, err));
         stated->rows++) {
        stated->goes_on = stated->rows == most_rows;
        if (stated->goes_on || (text.numbers.failure.status != CD_OK && text.names.failure.status != CD_OK))
            break;
        const char *end = cd_trim_blanks(field, cd_find_line_end(field, text.lines.text.end));
        if (as_lists)
            take_list(&text, field, end, err);
        else
            take_row(&text, field, end);
    }
    cd_line_reader_close(&text.lines);

    as_names |= 2 * text.words > text.items;
    const reading *chosen = as_names ? &text.names : &text.numbers;
    free(as_names ? text.numbers.values : text.names.values);
    stated->values = chosen->values;
    stated->count = chosen->count;
    stated->width = as_names ? 1 : stated->width;
    if (!as_names)
        cd_name_list_free(&stated->names);
    cd_error_pass(err, &chosen->failure);
    return err->status;
}
