/* One row's keys and values. */
#pragma once

#include "features/state.h"
#include "features/tokens.h"

/* An encoding's terms, in the form that is quickest to apply. */
typedef struct cd_recipe cd_recipe;

/* `words` has the keys and document frequencies of the encoding's words, or is NULL if it has no text. If it
 * `learns`, it has all named keys, and gets the new ones. NULL on failure. */
cd_recipe *cd_recipe_new(const cd_encoding *encoding, cd_key_set *words, bool learns, cd_error *err);

bool cd_recipe_has_values(const cd_recipe *recipe); /* other than 1 */

void cd_recipe_free(cd_recipe *recipe); /* Accepts NULL. */

/* The entries of one worker's piece. They start zeroed but for `worker`. */
typedef struct {
    int worker;
    uint64_t *keys;
    float *values;
    size_t count, capacity;
    cd_tokens tokens;
    double *sizes; /* of the tokens */
    char *levels;
    uint64_t *level_keys; /* of a block's categories, by row */
    size_t size_capacity, level_capacity, level_key_capacity;
} cd_entries;

/* A row that suits its columns, with the numbers that cd_read_row gave. */
typedef struct {
    const cd_tabular *table;
    const cd_binding *binding;
    const cd_cell *cells;
    const double *numbers;
    size_t index; /* in its block */
} cd_row;

/* The level of a category's cell. */
cd_cell cd_category_of(const cd_recipe *recipe, const cd_row *row, size_t column,
                       char buffer[CD_SPELLING_BYTES]);

/* Before a block's rows are added: hashes its categories, which is quickest by column. */
cd_status cd_hash_levels(const cd_recipe *recipe, const cd_tabular *table, const cd_binding *binding,
                         const cd_cell_block *block, cd_entries *entries, cd_error *err);

/* Appends the row's entries. If it `names`, gives the recipe's set the names of those that it lacks. The
 * worker has entered that set. */
cd_status cd_add_entries(const cd_recipe *recipe, const cd_row *row, bool names, cd_entries *entries,
                         cd_error *err);

/* Names a key if it is that of this term's cell as it stands, and returns whether it did. */
bool cd_name_level(const cd_recipe *recipe, const cd_row *row, size_t term, uint64_t key, int worker,
                   cd_error *err);

void cd_entries_free(cd_entries *entries);
