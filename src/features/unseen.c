#include "features/unseen.h"

#include "features/keys.h"
#include "io/text/scan.h"

#include <stdlib.h>

enum {
    FEWEST_ROWS = 20,
    MOST_CELLS = 1 << 15,
    ROWS_FOR_A_LEVEL = 10, /* With fewer in training, new levels are to be expected. */
    MOST_COLUMNS_NAMED = 5
};

typedef struct {
    size_t term;
    atomic_size_t lacking;
    cd_quoted example;
} category;

struct cd_unseen {
    const cd_encoding *encoding;
    size_t count, most_rows;
    atomic_size_t rows;
    category categories[];
};

cd_unseen *cd_unseen_new(const cd_encoding *encoding, cd_error *err)
{
    cd_unseen *unseen = cd_allocate(1, sizeof *unseen + encoding->term_count * sizeof(category), err);
    if (!unseen)
        return NULL;
    unseen->encoding = encoding;
    for (size_t t = 0; t < encoding->term_count; t++)
        if (encoding->terms[t].count == 1 &&
            encoding->columns[encoding->terms[t].factors[0].column].kind == CD_CATEGORY)
            unseen->categories[unseen->count++].term = t;
    unseen->most_rows = unseen->count > 0 ? CD_MAX(MOST_CELLS / unseen->count, FEWEST_ROWS) : 0;
    return unseen;
}

static bool is_known(const cd_encoding *e, const cd_column *column, cd_cell level)
{
    const char *reference = column->references[CD_WHOLE_CELL];
    const uint64_t key = cd_level_key(cd_factor_seed(column, CD_WHOLE_CELL), level.text, level.size);
    return cd_vocabulary_find(&e->vocabulary, key) < e->vocabulary.count ||
           (reference && strlen(reference) == level.size && memcmp(reference, level.text, level.size) == 0);
}

void cd_unseen_check(cd_unseen *unseen, const cd_recipe *recipe, const cd_row *row)
{
    if (unseen->rows >= unseen->most_rows)
        return;
    unseen->rows++;
    const cd_encoding *e = unseen->encoding;
    for (category *one = unseen->categories; one < unseen->categories + unseen->count; one++) {
        char buffer[CD_SPELLING_BYTES];
        const size_t c = (size_t)e->terms[one->term].factors[0].column;
        const cd_cell level = cd_category_of(recipe, row, c, buffer);
        if (!is_known(e, &e->columns[c], level) && one->lacking++ == 0)
            one->example = cd_quote(level.text, level.text + level.size);
    }
}

cd_status cd_unseen_warn(const cd_unseen *unseen, const cd_tabular *table, cd_error *err)
{
    const cd_encoding *e = unseen->encoding;
    const size_t rows = unseen->rows;
    size_t *levels = rows >= FEWEST_ROWS ? cd_allocate(e->term_count, sizeof *levels, err) : NULL;
    for (size_t i = 0; levels && i < e->vocabulary.count; i++)
        levels[e->vocabulary.terms[i]]++;
    for (size_t i = 0, named = 0; levels && i < unseen->count && named < MOST_COLUMNS_NAMED; i++) {
        const category *one = &unseen->categories[i];
        if (2 * one->lacking <= rows || levels[one->term] * ROWS_FOR_A_LEVEL > e->rows)
            continue;
        named++;
        cd_say(table, true,
               "in %zu of the first %zu rows, '%s' has a level that the model lacks, such as \"%s\"; was it "
               "spelled another way in training?",
               (size_t)one->lacking, rows, e->columns[e->terms[one->term].factors[0].column].name,
               one->example.text);
    }
    free(levels);
    return err->status;
}

void cd_unseen_free(cd_unseen *unseen)
{
    free(unseen);
}
