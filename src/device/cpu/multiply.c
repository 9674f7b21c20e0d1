/* Products with many vectors. Their work is cut by the shape alone, so they repeat on any threads. */
#include "device/cpu/blas.h"
#include "device/cpu/cpu.h"

enum {
    BAND_ROWS = 1024, /* of a dense product's result, for one task */
    LEAST_BAND_ROWS = 64,
    LEAST_DEPTH = 2048, /* of a part of its sums */
    ENOUGH_TASKS = 32,
    MOST_SPARE = 1 << 22, /* numbers in the parts' results */
    ENTRIES_AHEAD = 6,
};

static size_t number_size(const cd_product *product)
{
    return product->precision == CD_DOUBLES ? sizeof(double) : sizeof(float);
}

/* The factor from this row and column on. */
static cd_factor corner_of(cd_factor factor, int64_t row, int64_t column, size_t size)
{
    const int64_t at = factor.turned ? column * factor.stride + row : row * factor.stride + column;
    factor.at = (const char *)factor.at + (size_t)at * size;
    return factor;
}

static void multiply_part(const cd_product *whole, cd_range rows, cd_range terms, char *c, int64_t stride,
                          bool adds)
{
    const size_t size = number_size(whole);
    cd_gemm(&(cd_product){whole->precision, rows.end - rows.first, whole->columns, terms.end - terms.first,
                          corner_of(whole->a, rows.first, terms.first, size),
                          corner_of(whole->b, terms.first, 0, size), c + (size_t)(rows.first * stride) * size,
                          stride, adds});
}

static void add_parts(const cd_product *p, const void *spare, int64_t parts)
{
#pragma omp parallel for
    for (int64_t row = 0; row < p->rows; row++) {
        for (int64_t part = 0; part < parts; part++) {
            const int64_t from = (part * p->rows + row) * p->columns, to = row * p->stride;
            if (p->precision == CD_DOUBLES)
                for (int64_t k = 0; k < p->columns; k++)
                    ((double *)p->c)[to + k] += ((const double *)spare)[from + k];
            else
                for (int64_t k = 0; k < p->columns; k++)
                    ((float *)p->c)[to + k] += ((const float *)spare)[from + k];
        }
    }
}

/* A small result has too few bands of rows for the threads, so its sums are cut into parts too. */
void cd_cpu_multiply(cd_queue *queue, const cd_product *p)
{
    const int64_t wanted = cd_divide_up(ENOUGH_TASKS, cd_divide_up(p->rows, BAND_ROWS));
    const int64_t affordable = CD_MIN(p->depth / LEAST_DEPTH, MOST_SPARE / (p->rows * p->columns));
    const int64_t parts = CD_MAX(CD_MIN(wanted, affordable), 1);
    const int64_t bands =
        CD_MAX(cd_divide_up(p->rows, BAND_ROWS), CD_MIN(ENOUGH_TASKS / 2 / parts, p->rows / LEAST_BAND_ROWS));
    const size_t bytes = parts > 1 ? (size_t)(p->rows * p->columns) * number_size(p) : 0;
    char *spare =
        cd_buffer_on_device(queue, &((cd_cpu_queue *)queue)->partial_sums, (size_t)(parts - 1) * bytes + 1);
    if (!spare || cd_blas_open(&queue->error) != CD_OK)
        return;
#pragma omp parallel for schedule(dynamic) if (bands * parts > 1)
    for (int64_t task = 0; task < bands * parts; task++) {
        const int64_t part = task % parts;
        const cd_range rows = cd_share_of(p->rows, task / parts, bands),
                       terms = cd_share_of(p->depth, part, parts);
        if (part == 0)
            multiply_part(p, rows, terms, p->c, p->stride, p->adds);
        else
            multiply_part(p, rows, terms, spare + (size_t)(part - 1) * bytes, p->columns, false);
    }
    if (parts > 1)
        add_parts(p, spare, parts - 1);
}

#define ADD_LINES(name, In, Out)                                                                             \
    CD_VECTORISED static void name(const cd_sparse_product *p, cd_range lines)                               \
    {                                                                                                        \
        typedef Out number;                                                                                  \
        const size_t stride = (size_t)p->stride;                                                             \
        const uint32_t *index = p->index;                                                                    \
        for (const cd_line *line = p->lines + lines.first; line < p->lines + lines.end; line++) {            \
            if (p->wanted_owners && !p->wanted_owners[line->owner])                                          \
                continue;                                                                                    \
            number *out = memset((number *)p->out + line->out * stride, 0, stride * sizeof *out);            \
            for (size_t k = line->first, end = k + line->count; k < end; k++) {                              \
                if (k + ENTRIES_AHEAD < end)                                                                 \
                    prefetch((const In *)p->in + index[k + ENTRIES_AHEAD] * stride, stride * sizeof(In));    \
                if (p->wanted_indices && !p->wanted_indices[index[k]])                                       \
                    continue;                                                                                \
                const In *in = (const In *)p->in + index[k] * stride;                                        \
                const number value = p->value ? p->value[k] : 1;                                             \
                const number x = p->kind == CD_SQUARES_IN_FLOATS ? value * value : value;                    \
                CD_PRAGMA(omp simd)                                                                          \
                for (size_t lane = 0; lane < stride; lane++)                                                 \
                    out[lane] += x * in[lane];                                                               \
            }                                                                                                \
        }                                                                                                    \
    }

/* Past a few cache lines, the processor's own prefetching takes over. */
static inline __attribute__((always_inline)) void prefetch(const void *numbers, size_t bytes)
{
    for (size_t at = 0; at < CD_MIN(bytes, 256); at += 64)
        __builtin_prefetch((const char *)numbers + at);
}

ADD_LINES(add_floats, float, float)
ADD_LINES(add_floats_to_doubles, float, double)
ADD_LINES(add_doubles, double, double)

void cd_cpu_multiply_sparse(cd_queue *queue, const cd_sparse_product *p)
{
    if (cd_cpu_failed(queue))
        return;
    void (*const add)(const cd_sparse_product *, cd_range) = p->kind == CD_IN_DOUBLES ? add_doubles
                                                             : p->kind == CD_FLOATS_TO_DOUBLES
                                                                 ? add_floats_to_doubles
                                                                 : add_floats;
    /* Dealing out short lines a few at a time would take longer than adding them. */
    const int64_t at_once = CD_CPU_PARALLEL_ITEMS / (p->usual_length + 1) + 1;
#pragma omp parallel for schedule(dynamic) if (p->count > at_once)
    for (int64_t first = 0; first < p->count; first += at_once)
        add(p, (cd_range){first, CD_MIN(first + at_once, p->count)});
}
