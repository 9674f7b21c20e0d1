#include "features/key_set.h"

#include "base/limits.h"

#include <stdlib.h>

/* Each worker may add one key beyond half of the slots. Small sets grow fourfold, as all wait for it. */
enum { FIRST_BITS = 13, SMALL_BITS = 22, RECENT = 4096, KEYS_WORTH_THREADS = 1 << 16 };
_Static_assert(1 << FIRST_BITS > 2 * CD_MAX_THREADS, "the workers must not fill the set");

typedef struct {
    uint64_t key;
    const char *text; /* once they are sorted */
    uint32_t tag, size;
} find;

struct cd_key_finds {
    find *items;
    char *text;
    size_t count, capacity, text_size, text_capacity;
    /* Counts that the set has yet to get. All cores would fight over those of common words. */
    struct {
        uint64_t key, count;
    } * recent;
    char apart[64];
};

/* Returns whether this call put the key there. */
static bool claim(cd_key_set *set, uint64_t key, size_t *slot)
{
    for (bool is_there;;) {
        *slot = cd_key_set_slot(set, key, &is_there);
        uint64_t is_free = 0;
        if (is_there || atomic_compare_exchange_strong(&set->slots[*slot], &is_free, key))
            return !is_there;
    }
}

static cd_status resize(cd_key_set *set, int bits, cd_error *err)
{
    const size_t old_size = set->slots ? (size_t)1 << set->bits : 0;
    _Atomic uint64_t *old_slots = set->slots, *old_counts = set->counts;
    _Atomic uint64_t *slots = cd_allocate((size_t)1 << bits, sizeof *slots, err);
    _Atomic uint64_t *counts = old_counts ? cd_allocate((size_t)1 << bits, sizeof *counts, err) : NULL;
    if (!slots || (old_counts && !counts)) {
        free((void *)slots);
        free((void *)counts);
        return err->status;
    }
    set->slots = slots;
    set->counts = counts;
    set->bits = bits;
    for (size_t old = 0; old < old_size; old++) {
        const uint64_t key = atomic_load_explicit(&old_slots[old], memory_order_relaxed);
        bool is_there;
        const size_t slot = key ? cd_key_set_slot(set, key, &is_there) : 0;
        if (key)
            atomic_init(&slots[slot], key);
        if (key && counts)
            atomic_init(&counts[slot], atomic_load_explicit(&old_counts[old], memory_order_relaxed));
    }
    free((void *)old_slots);
    free((void *)old_counts);
    return CD_OK;
}

cd_key_set *cd_key_set_new(int workers, bool counts, const cd_vocabulary *known, const bool *is_wanted,
                           cd_error *err)
{
    cd_key_set *set = cd_allocate(1, sizeof *set, err);
    if (!set)
        return NULL;
    set->growing = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    set->multiplier = cd_table_salt() | 1;
    set->finds = cd_allocate((size_t)workers, sizeof *set->finds, err);
    set->workers = set->finds ? workers : 0;
    set->counts = counts ? cd_allocate(1, sizeof *set->counts, err) : NULL;
    for (size_t i = 0; i < known->count; i++)
        set->count += !is_wanted || is_wanted[known->terms[i]];
    if (err->status != CD_OK ||
        resize(set, CD_MAX(cd_bits_for(2 * set->count + 1), FIRST_BITS), err) != CD_OK) {
        cd_key_set_free(set);
        return NULL;
    }
#pragma omp parallel for if (known->count >= KEYS_WORTH_THREADS)
    for (size_t i = 0; i < known->count; i++) {
        size_t slot;
        if ((!is_wanted || is_wanted[known->terms[i]]) && claim(set, known->keys[i], &slot) && counts &&
            known->rows)
            set->counts[slot] = known->rows[i];
    }
    return set;
}

void cd_key_set_enter(cd_key_set *set)
{
    pthread_rwlock_rdlock(&set->growing);
}

void cd_key_set_leave(cd_key_set *set)
{
    pthread_rwlock_unlock(&set->growing);
}

/* Each probe is made for all keys before the next, so that neither a branch nor a load waits for another. */
size_t cd_key_set_lacking(const cd_key_set *set, const uint64_t *keys, size_t count, uint32_t *lacking)
{
    enum { AHEAD = 32, PROBES = 4 };
    const _Atomic uint64_t *slots = set->slots;
    const uint64_t multiplier = set->multiplier, last = ((uint64_t)1 << set->bits) - 1;
    const int shift = 64 - set->bits;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = keys[i];
        if (i + AHEAD < count)
            __builtin_prefetch((const void *)&slots[keys[i + AHEAD] * multiplier >> shift]);
        lacking[left] = (uint32_t)i;
        left += atomic_load_explicit(&slots[key * multiplier >> shift], memory_order_relaxed) != key;
    }
    for (size_t probe = 1; probe <= PROBES; probe++) {
        count = left;
        left = 0;
        for (size_t i = 0; i < count; i++) {
            const uint64_t key = keys[lacking[left] = lacking[i]];
            const size_t slot = ((key * multiplier >> shift) + probe) & last;
            left += probe < PROBES ? atomic_load_explicit(&slots[slot], memory_order_relaxed) != key
                                   : !cd_key_set_has(set, key);
        }
    }
    return left;
}

static bool is_full(const cd_key_set *set)
{
    return set->count > (size_t)1 << (set->bits - 1);
}

static cd_status make_room(cd_key_set *set, cd_error *err)
{
    if (set->count >= CD_MAX_KEYS)
        return cd_fail(err, "there are more levels and words than the limit of %d", CD_MAX_KEYS);
    cd_key_set_leave(set);
    pthread_rwlock_wrlock(&set->growing);
    if (is_full(set))
        resize(set, set->bits + (set->bits < SMALL_BITS - 1 ? 2 : 1), err);
    pthread_rwlock_unlock(&set->growing);
    cd_key_set_enter(set);
    return err->status;
}

cd_status cd_key_set_add(cd_key_set *set, int worker, uint64_t key, uint32_t tag, const char *text,
                         size_t size, cd_error *err)
{
    struct cd_key_finds *own = &set->finds[worker];
    bool is_there;
    size_t slot = cd_key_set_slot(set, key, &is_there);
    if (is_there)
        return CD_OK;
    if ((is_full(set) && make_room(set, err) != CD_OK) ||
        cd_reserve(&own->items, &own->capacity, own->count + 1, sizeof *own->items, err) != CD_OK ||
        cd_reserve(&own->text, &own->text_capacity, own->text_size + size + 1, 1, err) != CD_OK)
        return err->status;
    if (claim(set, key, &slot)) {
        set->count++;
        own->items[own->count++] = (find){.key = key, .tag = tag, .size = (uint32_t)size + 1};
        *(char *)mempcpy(own->text + own->text_size, text, size) = 0;
        own->text_size += size + 1;
    }
    return CD_OK;
}

static void add_count(cd_key_set *set, uint64_t key, uint64_t count)
{
    bool is_there;
    if (count > 0)
        set->counts[cd_key_set_slot(set, key, &is_there)] += count;
}

cd_status cd_key_set_count(cd_key_set *set, int worker, uint64_t key, uint32_t tag, const char *text,
                           size_t size, cd_error *err)
{
    struct cd_key_finds *own = &set->finds[worker];
    if (!own->recent && !(own->recent = cd_allocate(RECENT, sizeof *own->recent, err)))
        return err->status;
    const size_t at = key % RECENT;
    if (own->recent[at].key != key) {
        if (cd_key_set_add(set, worker, key, tag, text, size, err) != CD_OK)
            return err->status;
        add_count(set, own->recent[at].key, own->recent[at].count);
        own->recent[at].key = key;
        own->recent[at].count = 0;
    }
    own->recent[at].count++;
    return CD_OK;
}

/* Keys are hashes, so their top bits spread them evenly over buckets, which are sorted apart. */
static cd_status sort_finds(const cd_key_set *set, find *sorted, size_t count, cd_error *err)
{
    const int bits = CD_MAX(cd_bits_for(count) - 8, 1);
    const size_t buckets = (size_t)1 << bits, workers = (size_t)set->workers;
    int64_t *places = cd_allocate(workers * buckets, sizeof *places, err);
    int64_t *start = cd_allocate(buckets + 1, sizeof *start, err);
    for (int round = 0; round < 2 && places && start; round++) {
#pragma omp parallel for if (count >= KEYS_WORTH_THREADS)
        for (size_t worker = 0; worker < workers; worker++) {
            const struct cd_key_finds *own = &set->finds[worker];
            const char *text = own->text;
            for (size_t i = 0; i < own->count; text += own->items[i++].size) {
                const int64_t at = places[worker * buckets + (own->items[i].key >> (64 - bits))]++;
                if (round == 1)
                    sorted[at] = (find){own->items[i].key, text, own->items[i].tag, own->items[i].size};
            }
        }
        if (round == 0)
            cd_place_parts(places, workers, buckets, start, count >= KEYS_WORTH_THREADS ? set->workers : 1);
    }
#pragma omp parallel for if (count >= KEYS_WORTH_THREADS)
    for (size_t bucket = 0; bucket < (places && start ? buckets : 0); bucket++)
        qsort(sorted + start[bucket], (size_t)(start[bucket + 1] - start[bucket]), sizeof *sorted,
              cd_compare_keys);
    free(places);
    free(start);
    return err->status;
}

cd_status cd_key_set_list(cd_key_set *set, cd_vocabulary *added, cd_error *err)
{
    size_t count = 0, text_size = 0;
    for (struct cd_key_finds *own = set->finds; own < set->finds + set->workers; own++) {
        count += own->count;
        text_size += own->text_size;
        for (size_t at = 0; own->recent && at < RECENT; own->recent[at++].count = 0)
            add_count(set, own->recent[at].key, own->recent[at].count);
    }
    find *sorted = cd_allocate(count, sizeof *sorted, err);
    if (sorted && sort_finds(set, sorted, count, err) == CD_OK &&
        cd_vocabulary_allocate(added, count, text_size, set->counts != NULL, err) == CD_OK) {
        added->count = count;
        added->text_size = text_size;
        for (size_t i = 0; i < count; i++)
            added->starts[i + 1] = added->starts[i] + sorted[i].size;
#pragma omp parallel for if (count >= KEYS_WORTH_THREADS)
        for (size_t i = 0; i < count; i++) {
            bool is_there;
            added->keys[i] = sorted[i].key;
            added->terms[i] = sorted[i].tag;
            memcpy(added->text + added->starts[i], sorted[i].text, sorted[i].size);
            if (set->counts)
                added->rows[i] = set->counts[cd_key_set_slot(set, sorted[i].key, &is_there)];
        }
    }
    free(sorted);
    return err->status;
}

void cd_key_set_free(cd_key_set *set)
{
    if (!set)
        return;
    for (int worker = 0; worker < set->workers; worker++) {
        free(set->finds[worker].items);
        free(set->finds[worker].text);
        free(set->finds[worker].recent);
    }
    free(set->finds);
    free((void *)set->slots);
    free((void *)set->counts);
    free(set);
}
