/* Which columns an option names. */
#include "features/state.h"

#include "io/tabular/unicode.h"
#include "io/text/scan.h"

#include <ctype.h>
#include <stdlib.h>

static cd_status fold_name(const char *name, size_t size, cd_folded *folded, cd_error *err)
{
    const cd_cell trimmed = cd_trim_cell(name, size);
    return cd_fold(trimmed.text, trimmed.size, folded, err);
}

size_t cd_find_column(const cd_header *header, const char *name, size_t size, cd_error *err)
{
    cd_folded folded = {0};
    const size_t position = fold_name(name, size, &folded, err) == CD_OK && folded.size > 0
                                ? cd_header_find(header, cd_name_id(folded.text), NULL)
                                : CD_NO_COLUMN;
    free(folded.text);
    return position;
}

/* A later * takes over from an earlier one, so one place to go back to is enough. */
static bool fits(const char *pattern, const char *name)
{
    const char *star = NULL, *resume = name;
    while (*name) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == 0;
}

static void add(cd_matches *matches, cd_match match, cd_error *err)
{
    if (cd_reserve(&matches->items, &matches->capacity, matches->count + 1, sizeof match, err) == CD_OK)
        matches->items[matches->count++] = match;
}

static void match_one(const cd_header *header, const char *item, size_t size, cd_matches *matches,
                      cd_error *err)
{
    const size_t before = matches->count, position = cd_find_column(header, item, size, err);
    cd_folded pattern = {0};
    if (position != CD_NO_COLUMN)
        add(matches, (cd_match){position, true}, err);
    else if (memchr(item, '*', size) && fold_name(item, size, &pattern, err) == CD_OK)
        for (size_t i = 0; i < header->listed; i++)
            if (*header->columns[i].name && fits(pattern.text, header->columns[i].folded))
                add(matches, (cd_match){i, false}, err);
    free(pattern.text);
    if (matches->count == before && !matches->lacking && (matches->lacking = cd_allocate(size + 1, 1, err)))
        memcpy(matches->lacking, item, size);
}

cd_status cd_match_columns(const cd_header *header, const char *columns, cd_matches *matches, cd_error *err)
{
    const bool is_one = cd_find_column(header, columns, strlen(columns), err) != CD_NO_COLUMN;
    for (const char *item = columns; err->status == CD_OK; item++) {
        const size_t size = is_one ? strlen(item) : strcspn(item, ",");
        match_one(header, item, size, matches, err);
        if (!*(item += size))
            break;
    }
    return err->status;
}

cd_status cd_require_columns(const cd_header *header, const char *option, cd_strings values,
                             cd_matches *matches, cd_error *err)
{
    for (size_t i = 0; i < values.count && err->status == CD_OK; i++)
        cd_match_columns(header, values.items[i], matches, err);
    if (!matches->lacking)
        return err->status;
    return cd_fail(err, "%s: --%s names '%s', but no column is named so; %s", header->file, option,
                   matches->lacking, cd_offer_columns(header, matches->lacking).text);
}

int cd_compare_names(const char *a, const char *b)
{
    for (;; a++, b++) {
        if (cd_is_digit(*a) && cd_is_digit(*b)) {
            const size_t run = strspn(a, "0123456789"), other = strspn(b, "0123456789");
            const int order = run != other ? (run > other) - (run < other) : memcmp(a, b, run);
            if (order != 0)
                return order;
            a += run;
            b += run;
        }
        const int difference = tolower((unsigned char)*a) - tolower((unsigned char)*b);
        if (difference != 0 || !*a)
            return difference;
    }
}
