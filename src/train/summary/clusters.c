/* The middle of the clustered sandwich. The head's entries come to the host, and each column is summed by
 * cluster. That gives a matrix with a row for each cluster, whose Gram matrix is the result. */
#include "train/summary/clusters.h"

#include "base/memory.h"
#include "dense/gram.h"
#include "model/metrics.h"
#include "solver/state.h"

#include <stdlib.h>

typedef struct {
    const cd_head *head;
    const cd_clusters *clusters;
    double *scores;       /* [rows] */
    double *of_bias;      /* [clusters]: the sums of the scores */
    int64_t *start, *end; /* [width + 1]: a column's room in `entries`, and how much of it is used */
    cd_entry *entries;
} gathering;

cd_status cd_clusters_number(cd_clusters *clusters, const double *groups, const double *weights, size_t rows,
                             cd_error *err)
{
    uint64_t *keys = cd_allocate(rows, 2 * sizeof *keys, err);
    uint32_t *items = cd_allocate(rows, 2 * sizeof *items, err);
    clusters->of_row = cd_allocate(rows, sizeof *clusters->of_row, err);
    size_t count = 0;
    for (size_t row = 0; row < rows && err->status == CD_OK; row++) {
        if (!weights || weights[row] > 0) {
            keys[count] = cd_ordered_bits(groups[row]);
            items[count++] = (uint32_t)row;
        }
    }
    if (err->status == CD_OK &&
        cd_sort_pairs(keys, items, keys + rows, items + rows, (int64_t)count, 64, err) == CD_OK) {
        for (size_t i = rows; i < rows + count; i++) {
            clusters->count += i == rows || keys[i] != keys[i - 1];
            clusters->of_row[items[i]] = (uint32_t)clusters->count - 1;
        }
    }
    free(keys);
    free(items);
    return err->status;
}

static void take_tile(void *context, const cd_gram_tile *tile, cd_range rows, const double *scores)
{
    const gathering *g = context;
    memcpy(g->scores + rows.first, scores, (size_t)(rows.end - rows.first) * sizeof *scores);
#pragma omp parallel for schedule(dynamic, 16)
    for (int j = 0; j < g->head->count; j++) {
        cd_entry *to = g->entries + g->end[j];
        for (int64_t k = tile->start[j]; k < tile->start[j + 1]; k++)
            *to++ = (cd_entry){tile->entries[k].row + (uint32_t)rows.first, tile->entries[k].value};
        g->end[j] = to - g->entries;
    }
}

static int by_row(const void *left, const void *right)
{
    const uint32_t a = ((const cd_entry *)left)->row, b = ((const cd_entry *)right)->row;
    return (a > b) - (a < b);
}

/* Replaces a column's entries by those of its clusters. `sums` is all 0, before and after. */
static void sum_column(const gathering *g, int j, double *sums)
{
    const uint32_t *of_row = g->clusters->of_row;
    cd_entry *const first = g->entries + g->start[j], *const end = g->entries + g->end[j], *to = first;
    for (cd_entry *entry = first; entry < end; entry++) {
        sums[of_row[entry->row]] += g->scores[entry->row] * entry->value;
        entry->row = of_row[entry->row];
    }
    if (j >= g->head->sparse || (size_t)(end - first) > g->clusters->count / 16) {
        for (uint32_t cluster = 0; cluster < g->clusters->count; cluster++) {
            const double sum = sums[cluster] - g->head->shift[j] * g->of_bias[cluster];
            if (sum != 0)
                *to++ = (cd_entry){cluster, cd_to_float(sum)};
            sums[cluster] = 0;
        }
    } else {
        qsort(first, (size_t)(end - first), sizeof *first, by_row);
        for (const cd_entry *entry = first; entry < end; entry++) {
            const uint32_t cluster = entry->row;
            if (sums[cluster] != 0)
                *to++ = (cd_entry){cluster, cd_to_float(sums[cluster])};
            sums[cluster] = 0;
        }
    }
    g->end[j] = to - g->entries;
}

/* Scales the scores to fit floats. Returns what 1 then stands for. */
static double sum_columns(const gathering *g, size_t rows, cd_error *err)
{
    double unit = DBL_MIN;
    for (size_t row = 0; row < rows; row++)
        unit = fmax(unit, fabs(g->scores[row]));
    for (size_t row = 0; row < rows; row++)
        g->of_bias[g->clusters->of_row[row]] += g->scores[row] /= unit;
#pragma omp parallel
    {
        cd_error own = {0};
        double *sums = cd_allocate(g->clusters->count, sizeof *sums, &own);
#pragma omp for schedule(dynamic)
        for (int j = g->head->width - 1; j >= 0; j--)
            if (sums)
                sum_column(g, j, sums);
        free(sums);
#pragma omp critical
        cd_error_pass(err, &own);
    }
    return unit;
}

static void add_products(const gathering *g, double unit, cd_pool *pool, cd_error *err)
{
    const cd_head *head = g->head;
    int64_t used = 0;
    for (int j = 0; j <= head->width; j++) {
        const int64_t count = g->end[j] - g->start[j];
        memmove(g->entries + used, g->entries + g->start[j], (size_t)count * sizeof *g->entries);
        g->start[j] = used;
        used += count;
    }
    const double *no_shift = cd_pool_allocate(pool, (size_t)head->width, sizeof *no_shift, err);
    double *factors = g->of_bias;
    for (size_t cluster = 0; cluster < g->clusters->count; cluster++)
        factors[cluster] = unit * unit;
    const cd_gram_tile tile = {
        head->sparse, head->width - head->sparse, (int)g->clusters->count, g->start, g->entries, no_shift};
    const cd_dense gram = {head->lassos->hessian, head->width, head->width, head->width};
    cd_gram_rows by_rows = {0};
    if (no_shift && cd_gram_load(&by_rows, tile, err) == CD_OK) {
        cd_gram_add(&by_rows, factors, gram);
        cd_gram_mirror(gram);
    }
    cd_gram_free(&by_rows);
}

void cd_form_cluster_gram(cd_solver *s, const cd_clusters *clusters)
{
    cd_error *err = &s->shards->queue->error;
    const cd_head *head = &s->head;
    const size_t bounds = (size_t)head->width + 1;
    cd_pool pool = {0};
    gathering g = {.head = head,
                   .clusters = clusters,
                   .scores = cd_pool_allocate(&pool, s->data->rows, sizeof(double), err),
                   .of_bias = cd_pool_allocate(&pool, clusters->count, sizeof(double), err),
                   .start = cd_pool_allocate(&pool, bounds, sizeof(int64_t), err),
                   .end = cd_pool_allocate(&pool, bounds, sizeof(int64_t), err)};
    for (int j = 0; j < head->width && err->status == CD_OK; j++) {
        const int64_t length = j < head->count ? head->columns[j].length : 0;
        g.start[j + 1] = g.end[j + 1] =
            g.start[j] + CD_MAX(length, j < head->sparse ? 0 : (int64_t)clusters->count);
    }
    if (err->status == CD_OK)
        g.entries = cd_pool_allocate(&pool, (size_t)g.start[head->width], sizeof *g.entries, err);
    if (g.entries) {
        cd_visit_head(s, take_tile, &g);
        const double unit = sum_columns(&g, s->data->rows, err);
        if (!cd_solver_failed(s))
            add_products(&g, unit, &pool, err);
    }
    cd_pool_free(&pool);
}
