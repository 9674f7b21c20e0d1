#include "io/tensor/binary_parts.h"

#include <stdlib.h>

enum { ITEMS_PER_THREAD = 1 << 16 };

int cd_threads_for(size_t items, int threads)
{
    return (int)CD_MAX(CD_MIN(items / ITEMS_PER_THREAD, (size_t)threads), 1);
}

static size_t start_of(const cd_matrix *matrix, size_t line)
{
    return matrix->start ? (size_t)matrix->start[line] : line;
}

/* The first line of a part. Parts have about equal numbers of entries. */
static size_t first_line(const cd_matrix *matrix, int part, int parts)
{
    const size_t entry = (size_t)cd_share_of((int64_t)matrix->entries, part, parts).first;
    cd_range lines = {0, (int64_t)matrix->lines};
    CD_BISECT(lines, start_of(matrix, (size_t)middle) < entry);
    return (size_t)lines.first;
}

/* A counting sort. There are few enough parts that their counts take no more room than the indices. */
cd_status cd_matrix_transpose(const cd_matrix *from, size_t lines, int threads, cd_pool *pool, cd_matrix *to,
                              cd_error *err)
{
    const int parts =
        (int)CD_MIN((size_t)cd_threads_for(from->entries, threads), from->entries / (2 * lines + 1) + 1);
    int64_t *start = cd_pool_allocate(pool, lines + 1, sizeof *start, err);
    uint32_t *index = cd_pool_allocate(pool, from->entries, sizeof *index, err);
    float *values = from->values ? cd_pool_allocate(pool, from->entries, sizeof *values, err) : NULL;
    int64_t *places = err->status == CD_OK ? cd_allocate((size_t)parts * lines, sizeof *places, err) : NULL;
    if (!places)
        return err->status;
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        const size_t end = start_of(from, first_line(from, part + 1, parts));
        for (size_t entry = start_of(from, first_line(from, part, parts)); entry < end; entry++)
            places[(size_t)part * lines + from->index[entry]]++;
    }
    cd_place_parts(places, (size_t)parts, lines, start, parts);
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        int64_t *next = places + (size_t)part * lines;
        for (size_t line = first_line(from, part, parts), last = first_line(from, part + 1, parts);
             line < last; line++) {
            for (size_t entry = start_of(from, line), end = start_of(from, line + 1); entry < end; entry++) {
                const int64_t place = next[from->index[entry]]++;
                index[place] = (uint32_t)line;
                if (values)
                    values[place] = from->values[entry];
            }
        }
    }
    free(places);
    *to = (cd_matrix){lines, from->entries, start, index, values};
    return CD_OK;
}
