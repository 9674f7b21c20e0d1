/* The keys that many workers meet at once, each with a tag, a text, and perhaps a count. */
#pragma once

#include "model/encoding.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    pthread_rwlock_t growing; /* shared by the workers that have entered */
    _Atomic uint64_t *slots;  /* 0 if free */
    _Atomic uint64_t *counts; /* of each slot, or NULL */
    uint64_t multiplier;
    int bits, workers;
    struct cd_key_finds *finds; /* each worker's */
    char apart[64];
    atomic_size_t count;
} cd_key_set;

/* With the keys and counts of `known`, for whose terms `is_wanted` is true or NULL. NULL on failure. */
cd_key_set *cd_key_set_new(int workers, bool counts, const cd_vocabulary *known, const bool *is_wanted,
                           cd_error *err);

/* A worker makes the calls below between these two. */
void cd_key_set_enter(cd_key_set *set);
void cd_key_set_leave(cd_key_set *set);

static inline size_t cd_key_set_home(const cd_key_set *set, uint64_t key)
{
    return key * set->multiplier >> (64 - set->bits);
}

/* The key's slot, or the free one where it would go. */
static inline size_t cd_key_set_slot(const cd_key_set *set, uint64_t key, bool *is_there)
{
    for (size_t slot = cd_key_set_home(set, key);; slot = (slot + 1) & (((size_t)1 << set->bits) - 1)) {
        const uint64_t held = atomic_load_explicit(&set->slots[slot], memory_order_relaxed);
        if ((*is_there = held == key) || held == 0)
            return slot;
    }
}

static inline bool cd_key_set_has(const cd_key_set *set, uint64_t key)
{
    bool is_there;
    cd_key_set_slot(set, key, &is_there);
    return is_there;
}

/* Returns how many keys it lacks, and lists their positions in order. `lacking` has room for `count`. */
size_t cd_key_set_lacking(const cd_key_set *set, const uint64_t *keys, size_t count, uint32_t *lacking);

/* A zero is put after the text. A key that is there stays as it is. */
cd_status cd_key_set_add(cd_key_set *set, int worker, uint64_t key, uint32_t tag, const char *text,
                         size_t size, cd_error *err);

/* The same, and counts it. */
cd_status cd_key_set_count(cd_key_set *set, int worker, uint64_t key, uint32_t tag, const char *text,
                           size_t size, cd_error *err);

/* Once all have left: fills a zeroed vocabulary with the keys that were added, whose tags are its terms. */
cd_status cd_key_set_list(cd_key_set *set, cd_vocabulary *added, cd_error *err);

void cd_key_set_free(cd_key_set *set); /* Accepts NULL. */
