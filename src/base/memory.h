/* Host memory, sorting and the clock. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum { CD_NUMBERS_WORTH_THREADS = 1 << 20 }; /* for a loop that only reads them */

/* Zeroed memory for `count` items (0 is fine), to be given to free(). NULL on failure. */
void *cd_allocate(size_t count, size_t size, cd_error *err);

/* Makes the array whose pointer is at `items` hold at least `needed` items, growing it geometrically.
 * New items are not zeroed. On failure the array stays as it was. */
cd_status cd_reserve(void *items, size_t *capacity, size_t needed, size_t size, cd_error *err);

/* Arrays that are freed together. A zeroed pool is empty. */
typedef struct {
    void **items;
    size_t count, capacity;
    void (*release)(void *owner, void *memory); /* NULL for free() */
    void *owner;
} cd_pool;

/* Takes over memory and returns it. On failure, frees it and returns NULL. */
void *cd_pool_adopt(cd_pool *pool, void *memory, cd_error *err);

/* As cd_allocate. */
void *cd_pool_allocate(cd_pool *pool, size_t count, size_t size, cd_error *err);

void cd_pool_free(cd_pool *pool);

/* memcpy, for arrays so large that one core cannot keep up with memory. */
void cd_copy_on_all_threads(void *to, const void *from, size_t bytes);

/* Has the pages of new memory mapped, which for a large array takes longer than filling it. Spoils its
 * content. */
void cd_touch_on_all_threads(void *memory, size_t bytes);

/* To be given to free(). NULL on failure, or if `items` is. */
void *cd_copy_of(const void *items, size_t count, size_t size, cd_error *err);

/* The middle step of a counting sort in parts. Turns each part's count for each line, [parts][lines], into
 * where that part writes, after the parts before it. `start` has lines + 1 zeros, and gets the lines' starts.
 */
void cd_place_parts(int64_t *places, size_t parts, size_t lines, int64_t *start, int threads);

/* Copies keys that all fit in 32 bits. */
void cd_narrow_keys(uint32_t *to, const uint64_t *keys, size_t count);

/* For qsort and bsearch: orders items that are, or start with, a uint64_t. */
int cd_compare_keys(const void *left, const void *right);

/* A stable radix sort by the keys' low `bits`, on one thread. The inputs stay as they are. */
cd_status cd_sort_pairs(const uint64_t *keys, const uint32_t *items, uint64_t *sorted_keys,
                        uint32_t *sorted_items, int64_t count, int bits, cd_error *err);

/* A random number, the same throughout the process, for hash tables to mix into their keys. Without it, keys
 * could be chosen so that all collide. No result may depend on it. */
uint64_t cd_table_salt(void);

/* Seconds on a clock that never goes back. */
double cd_seconds(void);
