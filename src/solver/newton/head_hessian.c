/* The head's Hessian. Its columns come from the shards to the host, a tile of rows at a time. Shards that
 * divide the rows take turns, and then the ranks add up what they have. */
#include "base/memory.h"
#include "dataset/own_rows.h"
#include "dense/gram.h"
#include "solver/state.h"

#include <stdlib.h>

typedef struct {
    cd_solver *solver;
    const cd_workspace *first, *end; /* the shards that have the columns of one run of rows */
    cd_stripes stripes;
    int64_t stripes_of_tile, tile_rows;
    const cd_range *entries; /* [count][stripes]: among those of each column's own shard */
    int64_t *start;          /* [width + 1] */
    double *c;               /* [3][tile_rows] */
    cd_gram_tile tile;
    cd_gram_rows rows;
    cd_tile_visitor *visit; /* takes the tiles in place of the Hessian, unless it is NULL */
    void *context;
} forming;

static void find_stripes(forming *f)
{
    cd_solver *s = f->solver;
    cd_head *head = &s->head;
    const int64_t rows = f->first->rows.count, runs = s->data->splits_rows ? s->devices->total : 1;
    int64_t numbers = rows * (head->width - head->sparse + s->outputs);
    for (int j = 0; j < head->sparse; j++)
        numbers += head->columns[j].length / runs;
    /* Each tile also costs a sweep of the Hessian. */
    const double tile = fmax(CD_HEAD_TILE, head->width * head->width / 4.0);
    const int64_t tiles = (int64_t)ceil(head->share * (double)numbers / tile);
    f->stripes_of_tile = head->share < 1 ? cd_divide_up(CD_HEAD_STRIPES, tiles * runs) : 1;
    const int64_t period = cd_divide_up(rows, tiles * f->stripes_of_tile);
    f->stripes =
        (cd_stripes){cd_divide_up(rows, period), period, (int64_t)ceil(head->share * (double)period)};
    f->tile_rows = f->stripes_of_tile * f->stripes.rows;

    const size_t count = (size_t)(f->stripes.count * head->count);
    cd_range *entries = cd_buffer_pinned(s->shards->queue, &s->list_room, count * sizeof *entries);
    if (!entries)
        return;
    memset(entries, 0, count * sizeof *entries);
    for (const cd_workspace *space = f->first; space < f->end; space++)
        cd_run_find_head_stripes(space->queue,
                                 &(cd_find_head_stripes_args){space->columns.x, head->columns,
                                                              cd_column_set(s, space), head->count,
                                                              f->stripes, entries},
                                 (int64_t)count);
    cd_collect_pinned(s, entries, count * sizeof *entries);
    f->entries = entries;
}

/* Lays the stripes' entries end to end, column by column. Returns the number of runs; `runs` may be NULL. */
static int64_t list_runs(const forming *f, cd_range stripes, cd_entry_run *runs)
{
    const cd_head *head = &f->solver->head;
    int64_t count = 0, to = 0;
    for (int j = 0; j < head->width; j++) {
        for (int64_t stripe = stripes.first; stripe < stripes.end && j < head->count; stripe++) {
            const cd_range entries = f->entries[j * f->stripes.count + stripe];
            const int64_t row_shift = (stripe - stripes.first) * f->stripes.rows - stripe * f->stripes.period;
            for (int64_t from = entries.first; from < entries.end; from += CD_RUN_ENTRIES, count++) {
                const int32_t length = (int32_t)CD_MIN(entries.end - from, CD_RUN_ENTRIES);
                if (runs)
                    runs[count] =
                        (cd_entry_run){from, to, (int32_t)head->columns[j].shard, length, row_shift};
                to += length;
            }
        }
        f->start[j + 1] = to;
    }
    return count;
}

/* Returns the curvature of each output in the stripes' rows, [outputs][rows]; NULL on failure. */
static const double *load_tile(forming *f, cd_range stripes)
{
    cd_solver *s = f->solver;
    cd_head *head = &s->head;
    const int64_t rows = (stripes.end - stripes.first) * f->stripes.rows,
                  run_count = list_runs(f, stripes, NULL);
    const size_t count = (size_t)f->start[head->width], cells = (size_t)(s->outputs * rows);
    double *curvature = cd_buffer_pinned(s->shards->queue, &head->copy_room,
                                         cells * sizeof(double) + count * sizeof(cd_entry) +
                                             (size_t)run_count * sizeof(cd_entry_run));
    if (!curvature)
        return NULL;
    cd_entry *entries = (void *)(curvature + cells);
    cd_entry_run *runs = (void *)(entries + count);
    list_runs(f, stripes, runs);
    if (s->devices->ranks && !s->data->splits_rows)
        memset(entries, 0, count * sizeof *entries);
    for (const cd_workspace *space = f->first; space < f->end; space++)
        cd_run_copy_head_entries(
            space->queue,
            &(cd_copy_head_entries_args){space->columns.x, runs, cd_column_set(s, space), entries},
            run_count * CD_RUN_LANES);
    const cd_copy_curvature_args args = {f->first->rows.count,     rows,     stripes.first, f->stripes,
                                         f->first->rows.curvature, curvature};
    cd_run_copy_curvature(f->first->queue, &args, (int64_t)cells);
    cd_collect_pinned(s, entries, count * sizeof *entries);
    f->tile = (cd_gram_tile){head->sparse, head->width - head->sparse, (int)rows, f->start,
                             entries,      head->shift + head->sparse};
    return cd_solver_failed(s) ? NULL : curvature;
}

/* The part of a block that ties output k to output l. */
static cd_dense part_of(const cd_head *head, int k, int l)
{
    const cd_lasso *lasso = &head->lassos[k / head->classes];
    const ptrdiff_t row = (ptrdiff_t)(k % head->classes) * head->width,
                    column = (ptrdiff_t)(l % head->classes) * head->width;
    return (cd_dense){lasso->hessian + row * lasso->size + column, head->width, head->width, lasso->size};
}

static int end_of_block(const cd_head *head, int output)
{
    return (output / head->classes + 1) * head->classes;
}

/* Softmax's row has the Hessian diag(c) - c c' / weight, where the c add up to the weight. */
static void add_tile(forming *f, const double *curvature, int64_t rows)
{
    const cd_solver *s = f->solver;
    double *top = f->c + f->tile_rows, *rest = top + f->tile_rows;
    if (s->outputs == 1) {
        cd_gram_add(&f->rows, curvature, part_of(&s->head, 0, 0));
        return;
    }
    /* Apart, so that 1 - p keeps its digits for the likeliest class. */
    memset(top, 0, 2 * (size_t)f->tile_rows * sizeof *top);
    for (const double *c = curvature; c < curvature + s->outputs * rows; c += rows) {
        for (int64_t row = 0; row < rows; row++) {
            rest[row] += CD_MIN(top[row], c[row]);
            top[row] = CD_MAX(top[row], c[row]);
        }
    }
    for (int k = 0; k < s->outputs; k++) {
        for (int l = k; l < end_of_block(&s->head, k); l++) {
            for (int64_t row = 0; row < rows; row++) {
                const double c = curvature[l * rows + row], other = k == l ? top[row] - c + rest[row] : -c;
                f->c[row] = top[row] > 0 ? curvature[k * rows + row] * other / (top[row] + rest[row]) : 0;
            }
            cd_gram_add(&f->rows, f->c, part_of(&s->head, k, l));
        }
    }
}

static void complete_blocks(cd_solver *s)
{
    cd_head *head = &s->head;
    for (int k = 0; k < s->outputs; k++) {
        const cd_dense own = part_of(head, k, k);
        for (int j = 0; j < head->width; j++)
            head->diagonal[k * head->width + j] = own.at[(ptrdiff_t)j * own.stride + j];
        for (int l = k + 1; l < end_of_block(head, k); l++)
            cd_gram_mirror(part_of(head, k, l));
    }
    for (cd_lasso *lasso = head->lassos; lasso < head->lassos + head->blocks; lasso++)
        cd_gram_mirror((cd_dense){lasso->hessian, lasso->size, lasso->size, lasso->size});
}

/* Returns false if the time ran out. Ranks that divide the rows have tiles of their own, and clocks too. */
static bool add_rows(forming f)
{
    cd_solver *s = f.solver;
    cd_error *err = &s->shards->queue->error;
    find_stripes(&f);
    f.start = cd_allocate((size_t)s->head.width + 1, sizeof *f.start, err);
    f.c = cd_allocate(3 * (size_t)f.tile_rows, sizeof *f.c, err);
    int64_t first = 0;
    for (; first < f.stripes.count && !cd_solver_failed(s); first += f.stripes_of_tile) {
        if (s->data->splits_rows ? cd_seconds() >= s->deadline : cd_is_late(s))
            break;
        const double *curvature =
            load_tile(&f, (cd_range){first, CD_MIN(first + f.stripes_of_tile, f.stripes.count)});
        const int64_t start = f.first->columns.x.first_row, row = first * f.stripes.period;
        if (curvature && f.visit)
            f.visit(f.context, &f.tile,
                    (cd_range){start + row, start + CD_MIN(row + f.tile.rows, f.first->rows.count)},
                    curvature);
        else if (curvature && cd_gram_load(&f.rows, f.tile, err) == CD_OK)
            add_tile(&f, curvature, f.tile.rows);
    }
    free(f.start);
    free(f.c);
    cd_gram_free(&f.rows);
    return first >= f.stripes.count;
}

static bool add_all_rows(cd_solver *s, cd_tile_visitor *visit, void *context)
{
    const int together = s->data->splits_rows ? 1 : s->devices->count;
    for (const cd_workspace *space = s->shards; space < s->shards + s->devices->count; space += together)
        if (space->rows.count > 0 &&
            !add_rows((forming){s, space, space + together, .visit = visit, .context = context}))
            return false;
    return true;
}

void cd_visit_head(cd_solver *s, cd_tile_visitor *visit, void *context)
{
    add_all_rows(s, visit, context);
}

bool cd_form_hessian(cd_solver *s)
{
    cd_lasso *const lassos = s->head.lassos, *const end = lassos + s->head.blocks;
    const size_t numbers = (size_t)lassos->size * (size_t)lassos->size;
    for (cd_lasso *lasso = lassos; lasso < end; lasso++) {
        memset(lasso->hessian, 0, numbers * sizeof *lasso->hessian);
        cd_cholesky_clear(&lasso->factor);
    }
    if (cd_any_rank(s->devices, !add_all_rows(s, NULL, NULL)) || cd_solver_failed(s))
        return false;
    for (cd_lasso *lasso = lassos; lasso < end; lasso++)
        cd_add_over_rows(s->data, lasso->hessian, numbers);
    complete_blocks(s);
    return true;
}
