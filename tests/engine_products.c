/* Loading, gathering and scattering against plain loops over the rows, at sizes that need several pieces,
 * tiles and slabs, a larger key table, and streaming. */
#include "core/host.h"
#include "solver/dataset.h"
#include "solver/state.h"
#include "support/support.h"

#include <stdlib.h>

typedef struct {
    size_t rows, keys;
    uint32_t row_entries, piece_rows;
    bool has_values, wide_keys;
    size_t memory_limit;
} shape;

/* Entry k of a row draws from a range of keys of its own, with a power law, so no row repeats a key. */
static size_t key_number(const shape *s, size_t row, uint32_t k)
{
    const size_t range = s->keys / s->row_entries;
    const uint64_t bits = cd_hash_pair(k, row);
    return k * range + (k % 2 ? bits % range : (bits >> 8) % (range >> bits % (uint64_t)cd_bits_for(range)));
}

static uint64_t key_of(const shape *s, size_t number)
{
    return s->wide_keys ? ~cd_hash(number) : number;
}

static float value_of(const shape *s, size_t row, uint32_t k)
{
    return s->has_values ? (float)(cd_hash_pair(row, k) % 64) / 8 - 4 : 1;
}

static uint32_t entries_of(const shape *s, size_t row)
{
    return row % 11 == 0 ? 0 : s->row_entries;
}

static void add_piece(cd_loader *loader, const shape *s, size_t first, cd_error *err)
{
    const size_t count = CD_MIN(s->piece_rows, s->rows - first), room = count * s->row_entries;
    uint32_t *start = cd_allocate(count + 1, sizeof *start, err);
    uint64_t *keys = cd_allocate(room, sizeof *keys, err);
    float *values = cd_allocate(room, sizeof *values, err);
    double *labels = cd_allocate(count, sizeof *labels, err);
    cd_rows rows = {.order = first, .count = count, .labels = labels, .start = start, .keys = keys};
    rows.values = s->has_values ? values : NULL;
    for (size_t r = 0; r < count; r++) {
        start[r + 1] = start[r] + entries_of(s, first + r);
        for (uint32_t k = 0; k < entries_of(s, first + r); k++) {
            rows.key_bits |= keys[start[r] + k] = key_of(s, key_number(s, first + r, k));
            values[start[r] + k] = value_of(s, first + r, k);
        }
    }
    cd_loader_add(loader, 0, &rows, false, err);
    free(start), free(keys), free(values), free(labels);
}

static cd_dataset *load(const shape *s, cd_team *team)
{
    cd_error err = {0};
    cd_dataset *data = NULL;
    cd_loader *loader = cd_loader_new(team, 2, &err);
    for (size_t piece = (size_t)cd_divide_up((int64_t)s->rows, s->piece_rows); piece-- > 0;)
        add_piece(loader, s, piece * s->piece_rows, &err);
    cr_assert_eq(cd_loader_finish(loader, 1, &data, &err), CD_OK, "%s", err.message);
    cd_loader_free(loader);
    return data;
}

/* Small multiples of powers of two, so that every sum is exact. */
static cd_row_model model_of(size_t row)
{
    return (cd_row_model){(float)(cd_hash(row) % 17) - 8, (float)(row % 5) / 4};
}

static double step_of(uint64_t key)
{
    return (double)(cd_hash_pair(1, key) % 7) - 3;
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void compare(const shape *s, const uint64_t *keys, size_t count, const cd_moments *moments,
                    const int64_t *image, double unit)
{
    cd_moments *expected = keep(calloc(count + 1, sizeof *expected));
    for (size_t row = 0; row < s->rows; row++) {
        double sum = 0;
        for (uint32_t k = 0; k < entries_of(s, row); k++) {
            const uint64_t key = key_of(s, key_number(s, row, k));
            const uint64_t *found = bsearch(&key, keys, count, sizeof key, by_value);
            if (!found)
                cr_assert_fail("a key of row %zu has no column", row);
            const double x = value_of(s, row, k);
            expected[found - keys].gx += model_of(row).g * x;
            expected[found - keys].hx += model_of(row).h * x;
            expected[found - keys].hxx += model_of(row).h * x * x;
            sum += step_of(key) * x;
        }
        if ((double)image[row] * unit != sum)
            cr_assert_fail("row %zu has %g, not %g", row, (double)image[row] * unit, sum);
    }
    for (size_t j = 0; j < count; j++)
        if (moments[j].gx != expected[j].gx || moments[j].hx != expected[j].hx ||
            moments[j].hxx != expected[j].hxx)
            cr_assert_fail("column %zu has %g, not %g", j, moments[j].gx, expected[j].gx);
}

static void *fetch(cd_queue *queue, const void *from, size_t bytes)
{
    void *to = keep(malloc(bytes + 1));
    cd_device_read(queue, to, from, bytes);
    return to;
}

static void check_products(const shape s)
{
    cd_error err = {0};
    const bool on_gpu = strcmp(test_device(), "gpu") == 0;
    cd_team *team = cd_team_new(
        &(cd_team_options){.device = on_gpu ? CD_DEVICE_GPU : CD_DEVICE_CPU, .memory_limit = s.memory_limit},
        &err);
    cd_dataset *data = load(&s, team);
    cd_queue *queue = team->queues[0];
    const cd_columns *x = &data->shards[0];
    cr_assert_eq(x->streamed, on_gpu && s.memory_limit > 0);
    cd_workspace space;
    cd_workspace_open(&space, queue, x, 1, 0);
    const cd_work *work = &space.work;

    const size_t count = (size_t)x->count;
    const uint64_t *keys = fetch(queue, x->keys, count * sizeof *keys);
    double *steps = keep(calloc(count + 1, sizeof *steps));
    cd_row_model *model = keep(calloc(s.rows, sizeof *model));
    for (size_t j = 0; j < count; j++)
        steps[j] = step_of(keys[j]);
    for (size_t row = 0; row < s.rows; row++)
        model[row] = model_of(row);
    const double largest = 12;
    team->backend->copy(queue, work->step, steps, count * sizeof *steps);
    team->backend->copy(queue, work->model, model, s.rows * sizeof *model);
    team->backend->copy(queue, work->largest, &largest, sizeof largest);

    /* All columns are more than a streaming buffer holds, so both ways of reading them are tried. */
    cd_block block = space.all;
    block.buffer = x->streamed;
    if (x->streamed)
        team->backend->prefetch(queue, x, &block);
    team->backend->gather(queue,
                          &(cd_gather){*x, block, work->model, NULL, work->piece_moments, work->moments});
    team->backend->scatter(queue,
                           &(cd_scatter){*x, block, work->step, work->largest, data->term_bits, work->image});
    const cd_moments *moments = fetch(queue, work->moments, count * sizeof *moments);
    const int64_t *image = fetch(queue, work->image, s.rows * sizeof *image);
    cr_assert_eq(cd_team_finish(team, &err), CD_OK, "%s", err.message);
    compare(&s, keys, count, moments, image, cd_fixed_point_unit(largest, data->term_bits));
    cd_workspace_close(&space);
    cd_dataset_free(data);
    cd_team_free(team);
}

Test(backend_products, with_values)
{
    check_products(
        (shape){.rows = 13001, .keys = 4000, .row_entries = 10, .piece_rows = 777, .has_values = true});
}

Test(backend_products, with_ones_and_wide_keys)
{
    check_products(
        (shape){.rows = 8192, .keys = 30000, .row_entries = 90, .piece_rows = 1000, .wide_keys = true});
}

Test(backend_products, past_the_first_key_table)
{
    check_products((shape){.rows = 110000, .keys = 1 << 26, .row_entries = 20, .piece_rows = 5000});
}

Test(backend_products, past_the_memory_limit)
{
    check_products((shape){.rows = 30000,
                           .keys = 9000,
                           .row_entries = 180,
                           .piece_rows = 300,
                           .has_values = true,
                           .memory_limit = 48 << 20});
}
