#include "features/tokens.h"

#include "features/keys.h"

#include <stdlib.h>

static cd_status make_room(cd_tokens *t, size_t most, cd_error *err)
{
    t->count = 0;
    t->slot_count = (size_t)2 << cd_bits_for(most);
    if (cd_reserve(&t->items, &t->capacity, most, sizeof *t->items, err) == CD_OK &&
        cd_reserve(&t->slots, &t->slot_capacity, t->slot_count, sizeof *t->slots, err) == CD_OK)
        memset(t->slots, 0, t->slot_count * sizeof *t->slots);
    return err->status;
}

static void count_token(cd_tokens *t, uint64_t seed, uint64_t salt, size_t start, size_t end, bool is_pair)
{
    const uint64_t key = cd_level_key(seed, t->text.text + start, end - start);
    uint32_t *slot;
    for (size_t at = cd_hash(key ^ salt); *(slot = &t->slots[at & (t->slot_count - 1)]); at++)
        if (t->items[*slot - 1].key == key)
            break;
    if (*slot == 0) {
        t->items[t->count] = (cd_token){key, (uint32_t)start, (uint32_t)(end - start), 0, is_pair};
        *slot = (uint32_t)++t->count;
    }
    t->items[*slot - 1].count++;
}

/* Leaves the words, each followed by a space, and returns their number. */
static size_t keep_words(cd_folded *folded)
{
    char *out = folded->text;
    size_t words = 0;
    bool in_word = false;
    for (const char *at = out, *end = at + folded->size; at <= end;) {
        const bool is_ascii_letter = (*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9');
        const size_t size = (signed char)*at >= 0 ? is_ascii_letter : cd_letter_size(at);
        for (size_t i = 0; i < size; i++)
            *out++ = at[i];
        if (size == 0 && in_word) {
            *out++ = ' ';
            words++;
        }
        in_word = size > 0;
        at += CD_MAX(size, 1);
    }
    folded->size = (size_t)(out - folded->text);
    return words;
}

cd_status cd_find_words(const cd_cell *text, uint64_t seed, cd_tokens *tokens, cd_error *err)
{
    if (cd_fold(text->text, text->size, &tokens->text, err) != CD_OK ||
        make_room(tokens, 2 * keep_words(&tokens->text), err) != CD_OK)
        return err->status;
    const char *words = tokens->text.text;
    const uint64_t salt = cd_table_salt();
    for (size_t previous = 0, start = 0; start < tokens->text.size;) {
        const size_t end = (size_t)((const char *)rawmemchr(words + start, ' ') - words);
        count_token(tokens, seed, salt, start, end, false);
        if (start > 0)
            count_token(tokens, seed, salt, previous, end, true);
        previous = start;
        start = end + 1;
    }
    return CD_OK;
}

cd_status cd_tokens_start(cd_tokens *tokens, size_t most, cd_error *err)
{
    tokens->text.size = 0;
    return make_room(tokens, most, err);
}

cd_status cd_tokens_add(cd_tokens *tokens, uint64_t seed, const cd_cell *level, cd_error *err)
{
    cd_folded *text = &tokens->text;
    if (cd_reserve(&text->text, &text->capacity, text->size + level->size + 1, 1, err) != CD_OK)
        return err->status;
    memcpy(text->text + text->size, level->text, level->size);
    count_token(tokens, seed, cd_table_salt(), text->size, text->size + level->size, false);
    text->size += level->size;
    return CD_OK;
}

void cd_tokens_free(cd_tokens *tokens)
{
    free(tokens->items);
    free(tokens->text.text);
    free(tokens->slots);
}
