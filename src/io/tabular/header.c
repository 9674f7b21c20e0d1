#include "io/tabular/header.h"

#include "base/limits.h"
#include "base/ranges.h"
#include "io/tabular/unicode.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

struct cd_indexed_name {
    uint64_t id;
    size_t position;
};

uint64_t cd_name_id(const char *folded)
{
    return XXH3_64bits(folded, strlen(folded));
}

static char *keep(cd_header *header, const char *text, size_t size, cd_error *err)
{
    char *copy = cd_pool_allocate(&header->pool, size + CD_CELL_MARGIN, 1, err);
    return copy ? memcpy(copy, text, size) : NULL;
}

static cd_status add(cd_header *header, const char *name, size_t size, cd_error *err)
{
    if (header->width == CD_MAX_COLUMNS)
        return cd_fail(err, "%s: there are more columns than the limit of %d", header->file, CD_MAX_COLUMNS);
    const cd_cell trimmed = cd_trim_cell(name, size);
    cd_folded folded = {0};
    if (cd_reserve(&header->columns, &header->capacity, header->width + 1, sizeof(cd_heading), err) ==
            CD_OK &&
        cd_fold(trimmed.text, trimmed.size, &folded, err) == CD_OK)
        header->columns[header->width++] =
            (cd_heading){.name = keep(header, trimmed.text, trimmed.size, err),
                         .folded = keep(header, folded.text, folded.size, err)};
    free(folded.text);
    return err->status;
}

cd_status cd_header_add(cd_header *header, const char *name, size_t size, cd_error *err)
{
    add(header, name, size, err);
    header->own = header->width;
    return err->status;
}

/* Hive writes awkward bytes as %XX. */
static char *decode(cd_header *header, const char *at, const char *end, cd_error *err)
{
    char *const text = keep(header, at, (size_t)(end - at), err), *out = text;
    for (; text && at < end; at++) {
        const bool is_escaped =
            *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        *out++ = (char)(is_escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += is_escaped ? 2 : 0;
    }
    if (text)
        *out = 0;
    return text;
}

static cd_status add_directory(cd_header *header, const char *at, const char *end, cd_error *err)
{
    const char *equals = end > at ? memchr(at + 1, '=', (size_t)(end - at - 1)) : NULL;
    char *name = equals ? decode(header, at, equals, err) : NULL;
    char *value = name ? decode(header, equals + 1, end, err) : NULL;
    if (!value || add(header, name, strlen(name), err) != CD_OK)
        return err->status;
    if (*cd_find_bad_utf8(name, name + strlen(name)) || *cd_find_bad_utf8(value, value + strlen(value)))
        return cd_fail(err, "%s: the name of a directory is not UTF-8", header->file);
    if (strcmp(value, "__HIVE_DEFAULT_PARTITION__") == 0)
        *value = 0;
    cd_heading *added = &header->columns[header->width - 1];
    added->value = value;
    for (const cd_heading *other = header->columns; other < added; other++)
        if (strcmp(other->folded, added->folded) == 0) {
            header->width--;
            break;
        }
    return CD_OK;
}

static int by_id_and_position(const void *one, const void *other)
{
    const struct cd_indexed_name *a = one, *b = other;
    return a->id != b->id ? cd_compare_keys(a, b) : (a->position > b->position) - (a->position < b->position);
}

cd_status cd_header_finish(cd_header *header, const char *path, size_t named, cd_error *err)
{
    header->listed = header->width;
    for (const char *end = strrchr(path, '/'); end && err->status == CD_OK;) {
        const char *slash = memrchr(path, '/', (size_t)(end - path)), *start = slash ? slash + 1 : path;
        add_directory(header, start, end, err);
        header->listed = start >= path + named ? header->width : header->listed;
        end = slash;
    }
    header->index = cd_pool_allocate(&header->pool, header->width, sizeof *header->index, err);
    if (err->status != CD_OK)
        return err->status;
    for (size_t i = 0; i < header->width; i++)
        header->index[i] = (struct cd_indexed_name){cd_name_id(header->columns[i].folded), i};
    qsort(header->index, header->width, sizeof *header->index, by_id_and_position);
    return CD_OK;
}

size_t cd_header_find(const cd_header *header, uint64_t id, size_t *twin)
{
    cd_range range = {0, (int64_t)header->width};
    CD_BISECT(range, header->index[middle].id < id);
    const struct cd_indexed_name *found = header->index + range.first, *end = header->index + header->width;
    if (twin)
        *twin = end - found > 1 && found[1].id == id ? found[1].position : CD_NO_COLUMN;
    return found < end && found->id == id ? found->position : CD_NO_COLUMN;
}

cd_column_title cd_title_of(const cd_header *header, size_t position)
{
    const char *name = position < header->width ? header->columns[position].name : "";
    const cd_cell cell = cd_text_cell(name, strlen(name));
    cd_column_title title;
    if (position >= header->own && *name)
        (void)snprintf(title.text, sizeof title.text, "the directory's %s", cd_show_cell(&cell).text);
    else if (*name)
        (void)snprintf(title.text, sizeof title.text, "column %zu (%s)", position + 1,
                       cd_show_cell(&cell).text);
    else
        (void)snprintf(title.text, sizeof title.text, "column %zu", position + 1);
    return title;
}

/* The bytes that differ, between a common start and a common end. Being part of the other counts as 2. */
static size_t difference(const char *a, const char *b)
{
    const size_t a_size = strlen(a), b_size = strlen(b), shorter = CD_MIN(a_size, b_size);
    size_t start = 0, end = 0;
    while (start < shorter && a[start] == b[start])
        start++;
    while (start + end < shorter && a[a_size - 1 - end] == b[b_size - 1 - end])
        end++;
    const size_t rest = CD_MAX(a_size, b_size) - start - end;
    if (shorter > 2 && (strstr(a, b) || strstr(b, a)))
        return CD_MIN(rest, 2);
    return 2 * rest < a_size ? rest : SIZE_MAX;
}

size_t cd_nearest_column(const cd_header *header, const char *name)
{
    size_t nearest = CD_NO_COLUMN;
    cd_folded folded = {0};
    cd_fold(name, strlen(name), &folded, &(cd_error){0});
    for (size_t i = 0, least = 3; folded.text && i < header->listed; i++) {
        const size_t apart = difference(folded.text, header->columns[i].folded);
        nearest = apart < least ? i : nearest;
        least = CD_MIN(least, apart);
    }
    free(folded.text);
    return nearest;
}

static cd_shown_cell show_name(const char *name)
{
    const cd_cell cell = cd_text_cell(name, strlen(name));
    return cd_show_cell(&cell);
}

cd_word_list cd_offer_columns(const cd_header *header, const char *name)
{
    enum { MOST_BYTES = 160 };
    const size_t nearest = cd_nearest_column(header, name);
    cd_word_list offer;
    char *out = offer.text;
    if (nearest != CD_NO_COLUMN)
        out += sprintf(out, "the nearest is '%s', and ", show_name(header->columns[nearest].name).text);
    const char *list = out = stpcpy(out, header->listed > 0 ? "it has " : "it has none");
    size_t i = 0;
    for (; i < header->listed && out - list < MOST_BYTES; i++)
        out = stpcpy(stpcpy(out, i > 0 ? ", " : ""), show_name(header->columns[i].name).text);
    if (i < header->listed)
        (void)sprintf(out, " and %zu more", header->listed - i);
    return offer;
}

void cd_header_free(cd_header *header)
{
    free(header->columns);
    cd_pool_free(&header->pool);
    *header = (cd_header){0};
}
