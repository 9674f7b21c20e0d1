/* The distinct words and pairs of words of a text, or the distinct levels of a list. */
#pragma once

#include "io/tabular/cell.h"
#include "io/tabular/unicode.h"

typedef struct {
    uint64_t key;
    uint32_t start, size; /* in the tokens' text */
    uint32_t count;
    bool is_pair;
} cd_token;

/* The memory is reused. It starts zeroed. */
typedef struct {
    cd_token *items; /* in the order of their first appearance */
    size_t count, capacity;
    cd_folded text;
    uint32_t *slots;
    size_t slot_count, slot_capacity;
} cd_tokens;

/* A word is a run of letters, digits and marks, with its case folded. A pair has one space between its two.
 */
cd_status cd_find_words(const cd_cell *text, uint64_t seed, cd_tokens *tokens, cd_error *err);

/* Empties the tokens, and makes room for so many. */
cd_status cd_tokens_start(cd_tokens *tokens, size_t most, cd_error *err);

cd_status cd_tokens_add(cd_tokens *tokens, uint64_t seed, const cd_cell *level, cd_error *err);

void cd_tokens_free(cd_tokens *tokens);
