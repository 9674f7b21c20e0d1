#include "base/memory.h"

#include "base/portable.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>

enum { SMALL_PAGE = 4 << 10, HUGE_PAGE = 2 << 20 };

static cd_status out_of_memory(size_t count, size_t size, cd_error *err)
{
    return cd_fail(err, "out of memory: %.0f MiB more are needed", (double)count * (double)size / (1 << 20));
}

/* Faulting in gigabytes 4 KiB at a time costs more than parsing them. */
static void prefer_huge_pages(char *memory, size_t bytes)
{
    const size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
    if (bytes >= skipped + HUGE_PAGE)
        (void)madvise(memory + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void *cd_allocate(size_t count, size_t size, cd_error *err)
{
    void *memory = calloc(CD_MAX(count, 1), CD_MAX(size, 1));
    if (memory)
        prefer_huge_pages(memory, count * size);
    else
        out_of_memory(count, size, err);
    return memory;
}

cd_status cd_reserve(void *items, size_t *capacity, size_t needed, size_t size, cd_error *err)
{
    if (needed <= *capacity)
        return CD_OK;
    const size_t count = CD_MAX(needed, 2 * *capacity);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, count, size);
    if (!memory)
        return out_of_memory(count, size, err);
    memcpy(items, &memory, sizeof memory);
    *capacity = count;
    return CD_OK;
}

static void release(const cd_pool *pool, void *memory)
{
    if (pool->release)
        pool->release(pool->owner, memory);
    else
        free(memory);
}

void *cd_pool_adopt(cd_pool *pool, void *memory, cd_error *err)
{
    if (cd_reserve((void *)&pool->items, &pool->capacity, pool->count + 1, sizeof *pool->items, err) !=
        CD_OK) {
        release(pool, memory);
        return NULL;
    }
    return pool->items[pool->count++] = memory;
}

void *cd_pool_allocate(cd_pool *pool, size_t count, size_t size, cd_error *err)
{
    return cd_pool_adopt(pool, cd_allocate(count, size, err), err);
}

void cd_pool_free(cd_pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        release(pool, pool->items[i]);
    free((void *)pool->items);
    *pool = (cd_pool){0};
}

void cd_copy_on_all_threads(void *to, const void *from, size_t bytes)
{
#pragma omp parallel for if (bytes > HUGE_PAGE)
    for (size_t at = 0; at < bytes; at += HUGE_PAGE)
        memcpy((char *)to + at, (const char *)from + at, CD_MIN(bytes - at, HUGE_PAGE));
}

void cd_touch_on_all_threads(void *memory, size_t bytes)
{
#pragma omp parallel for if (bytes > (size_t)2 * HUGE_PAGE)
    for (size_t at = 0; at < bytes; at += SMALL_PAGE)
        ((char *)memory)[at] = 0;
}

void *cd_copy_of(const void *items, size_t count, size_t size, cd_error *err)
{
    void *copy = items ? cd_allocate(count, size, err) : NULL;
    if (copy)
        cd_copy_on_all_threads(copy, items, count * size);
    return copy;
}

void cd_place_parts(int64_t *places, size_t parts, size_t lines, int64_t *start, int threads)
{
#pragma omp parallel for num_threads(threads)
    for (size_t line = 0; line < lines; line++)
        for (size_t part = 0; part < parts; part++)
            start[line + 1] += places[part * lines + line];
    for (size_t line = 0; line < lines; line++)
        start[line + 1] += start[line];
#pragma omp parallel for num_threads(threads)
    for (size_t line = 0; line < lines; line++) {
        int64_t next = start[line];
        for (size_t part = 0; part < parts; part++) {
            const int64_t count = places[part * lines + line];
            places[part * lines + line] = next;
            next += count;
        }
    }
}

void cd_narrow_keys(uint32_t *to, const uint64_t *keys, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        to[i] = (uint32_t)keys[i];
}

int cd_compare_keys(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t table_salt;

static void draw_table_salt(void)
{
    (void)!getrandom(&table_salt, sizeof table_salt, GRND_NONBLOCK);
}

uint64_t cd_table_salt(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_table_salt);
    return table_salt;
}

double cd_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
