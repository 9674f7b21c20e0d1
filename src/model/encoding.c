#include "model/encoding.h"

#include "base/ranges.h"

#include <stdlib.h>

const char *const cd_kind_names[CD_KIND_COUNT] = {"unsettled", "empty", "number", "category",
                                                  "date",      "text",  "vector", "set"};
const char *const cd_basis_names[CD_BASIS_COUNT] = {"linear", "bins", "spline"};
const char *const cd_role_names[CD_ROLE_COUNT] = {"feature", "crossed",  "target", "weight",
                                                  "offset",  "exposure", "fold",   "group"};
const char *const cd_notation_names[CD_NOTATION_COUNT] = {"none", "point", "comma", "day first",
                                                          "month first"};
const char *const cd_part_names[CD_PART_COUNT] = {"whole", "month", "weekday", "hour"};

const cd_column *cd_column_for(const cd_encoding *encoding, cd_role role)
{
    for (size_t c = 0; encoding && c < encoding->column_count; c++)
        if (cd_has_role(&encoding->columns[c], role))
            return &encoding->columns[c];
    return NULL;
}

static void *keep_array(cd_encoding *encoding, const void *items, size_t count, size_t size, cd_error *err)
{
    return items ? cd_pool_adopt(&encoding->pool, cd_copy_of(items, count, size, err), err) : NULL;
}

const char *cd_encoding_keep(cd_encoding *encoding, const char *text, cd_error *err)
{
    return text ? keep_array(encoding, text, strlen(text) + 1, 1, err) : NULL;
}

size_t cd_vocabulary_find(const cd_vocabulary *vocabulary, uint64_t key)
{
    cd_range range = {0, (int64_t)vocabulary->count};
    CD_BISECT(range, vocabulary->keys[middle] < key);
    const size_t at = (size_t)range.first;
    return at < vocabulary->count && vocabulary->keys[at] == key ? at : vocabulary->count;
}

cd_status cd_vocabulary_allocate(cd_vocabulary *v, size_t count, size_t text_size, bool with_rows,
                                 cd_error *err)
{
    v->keys = cd_allocate(count, sizeof *v->keys, err);
    v->terms = cd_allocate(count, sizeof *v->terms, err);
    v->starts = cd_allocate(count + 1, sizeof *v->starts, err);
    v->text = cd_allocate(text_size, 1, err);
    v->rows = with_rows ? cd_allocate(count, sizeof *v->rows, err) : NULL;
    return err->status;
}

/* `to` may be `from`, if it has fewer entries so far. */
static void append(cd_vocabulary *to, const cd_vocabulary *from, size_t entry)
{
    const size_t size = cd_levels_size(from, entry), at = to->count++;
    to->keys[at] = from->keys[entry];
    to->terms[at] = from->terms[entry];
    if (to->rows)
        to->rows[at] = from->rows ? from->rows[entry] : 0;
    memmove(to->text + to->text_size, from->text + from->starts[entry], size);
    to->starts[at + 1] = to->text_size += size;
}

/* Fills a zeroed vocabulary. */
static cd_status merge(const cd_vocabulary *a, const cd_vocabulary *b, cd_vocabulary *both, cd_error *err)
{
    if (cd_vocabulary_allocate(both, a->count + b->count, a->text_size + b->text_size, a->rows || b->rows,
                               err) != CD_OK)
        return err->status;
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        if (i == a->count || (j < b->count && b->keys[j] < a->keys[i])) {
            append(both, b, j++);
            continue;
        }
        append(both, a, i++);
        if (j < b->count && b->keys[j] == a->keys[i - 1] && (j++, b->rows))
            both->rows[both->count - 1] += b->rows[j - 1];
    }
    return CD_OK;
}

cd_status cd_vocabulary_absorb(cd_vocabulary *vocabulary, cd_vocabulary *more, cd_error *err)
{
    cd_vocabulary both = {0};
    if (vocabulary->count == 0) {
        both = *more;
        *more = (cd_vocabulary){0};
    } else {
        merge(vocabulary, more, &both, err);
    }
    cd_vocabulary_free(more);
    cd_vocabulary_free(err->status == CD_OK ? vocabulary : &both);
    if (err->status == CD_OK)
        *vocabulary = both;
    return err->status;
}

void cd_encoding_keep_names(cd_encoding *encoding, const uint64_t *keys, size_t count)
{
    const cd_vocabulary all = encoding->vocabulary;
    if (all.count == count && (count == 0 || memcmp(all.keys, keys, count * sizeof *keys) == 0))
        return;
    cd_vocabulary *kept = &encoding->vocabulary;
    kept->count = kept->text_size = 0;
    for (size_t entry = 0, next = 0; entry < all.count; entry++) {
        while (next < count && keys[next] < all.keys[entry])
            next++;
        const cd_term *term = &encoding->terms[all.terms[entry]];
        if ((next < count && keys[next] == all.keys[entry]) ||
            encoding->columns[term->factors[0].column].kind == CD_TEXT)
            append(kept, &all, entry);
    }
}

void cd_vocabulary_free(cd_vocabulary *vocabulary)
{
    free(vocabulary->keys);
    free(vocabulary->terms);
    free(vocabulary->starts);
    free(vocabulary->text);
    free(vocabulary->rows);
    *vocabulary = (cd_vocabulary){0};
}

static const char **keep_strings(cd_encoding *encoding, const char **strings, size_t count, cd_error *err)
{
    const char **copies = keep_array(encoding, (void *)strings, count, sizeof *strings, err);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = cd_encoding_keep(encoding, strings[i], err);
    return copies;
}

cd_encoding *cd_encoding_copy(const cd_encoding *from, cd_error *err)
{
    cd_encoding *to = cd_copy_of(from, 1, sizeof *from, err);
    if (!to)
        return NULL;
    to->pool = (cd_pool){0};
    cd_vocabulary *v = &to->vocabulary;
    v->keys = cd_copy_of(v->keys, v->count, sizeof *v->keys, err);
    v->terms = cd_copy_of(v->terms, v->count, sizeof *v->terms, err);
    v->starts = v->starts ? cd_copy_of(v->starts, v->count + 1, sizeof *v->starts, err)
                          : cd_allocate(1, sizeof *v->starts, err);
    v->text = cd_copy_of(v->text, v->text_size, 1, err);
    v->rows = cd_copy_of(v->rows, v->count, sizeof *v->rows, err);
    to->terms = keep_array(to, from->terms, from->term_count, sizeof *to->terms, err);
    to->columns = keep_array(to, from->columns, from->column_count, sizeof *to->columns, err);
    for (size_t c = 0; to->columns && c < to->column_count; c++) {
        cd_column *column = &to->columns[c];
        column->name = cd_encoding_keep(to, column->name, err);
        column->knots = keep_array(to, column->knots, column->length, sizeof *column->knots, err);
        for (int part = 0; part < CD_PART_COUNT; part++)
            column->references[part] = cd_encoding_keep(to, column->references[part], err);
    }
    cd_table_habits *habits = &to->habits;
    habits->encoding = cd_encoding_keep(to, habits->encoding, err);
    habits->date_format = cd_encoding_keep(to, habits->date_format, err);
    habits->header = keep_strings(to, habits->header, habits->header_count, err);
    habits->missing = keep_strings(to, habits->missing, habits->missing_count, err);
    to->unicode = cd_encoding_keep(to, to->unicode, err);
    if (err->status == CD_OK)
        return to;
    cd_encoding_free(to);
    return NULL;
}

void cd_encoding_free(cd_encoding *encoding)
{
    if (!encoding)
        return;
    cd_vocabulary_free(&encoding->vocabulary);
    cd_pool_free(&encoding->pool);
    free(encoding);
}
