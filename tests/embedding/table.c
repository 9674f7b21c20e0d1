/* The key table and unpadding, against plain searches over seeded random shapes. */
#include "embedding/pulled.h"
#include "support/serving.h"

#include <stdlib.h>

enum {
    MOST_KEYS = 300,
    MOST_WIDTH = 5,
    MOST_LISTS = 40,
    MOST_LENGTH = 12,
    PLACES = MOST_LISTS * MOST_LENGTH
};

static cd_error err;

#define assert_ok(done) cr_assert((done) && err.status == CD_OK, "%s", err.message)

/* Runs `check` with one shard and with several. On the CPU it runs once more with a backend that denies
 * being the host, which takes the path of a GPU through pinned memory. */
static void with_each_device_set(void (*check)(cd_devices *devices, uint64_t seed))
{
    cd_backend distant = cd_cpu_backend;
    distant.is_host = false;
    for (int variant = 0; variant < (on_gpu() ? 2 : 4); variant++) {
        const cd_device_options options = {.device = on_gpu() ? CD_DEVICE_GPU : CD_DEVICE_CPU,
                                           .shard_count = variant % 2 ? 3 : 1};
        cd_devices *devices = cd_devices_new(&options, &err);
        assert_ok(devices && cd_devices_await(devices, &err) == CD_OK);
        if (variant >= 2)
            devices->backend = &distant;
        check(devices, (uint64_t)variant << 32);
        cd_devices_free(devices);
    }
}

/* Small keys, wide keys, the extremes, and keys that all want one slot. */
static uint64_t draw_key(uint64_t *seed, size_t style)
{
    static const uint64_t extremes[] = {0, UINT64_MAX, UINT64_MAX - 1, UINT32_MAX, (uint64_t)1 << 32};
    if (style == 0)
        return draw_below(seed, (size_t)2 * MOST_KEYS);
    if (draw_below(seed, 20) == 0)
        return extremes[draw_below(seed, CD_LENGTH(extremes))];
    uint64_t key = draw_bits(seed);
    while (style == 2 && (cd_hash(key) & 2047) != 2047)
        key++;
    return key;
}

typedef struct {
    cd_embedding content;
    size_t style;
    uint64_t keys[MOST_KEYS];
    double numbers[MOST_KEYS * MOST_WIDTH];
    float singles[MOST_KEYS * MOST_WIDTH];
    uint16_t halves[MOST_KEYS * MOST_WIDTH];
} plain_table;

static const double *plain_row(const plain_table *table, uint64_t key)
{
    for (size_t row = 0; row < table->content.count; row++)
        if (table->keys[row] == key)
            return table->numbers + row * table->content.width;
    return NULL;
}

/* The numbers fit a half and have few digits, so that plain sums of them are exact. */
static void draw_table(plain_table *table, uint64_t *seed)
{
    const size_t count = draw_below(seed, 8) ? draw_below(seed, MOST_KEYS) : 0, type = draw_below(seed, 3);
    const void *const values[] = {table->halves, table->singles, table->numbers};
    const cd_dtype types[] = {CD_F16, CD_F32, CD_F64};
    const bool numbered = draw_below(seed, 4) == 0;
    table->style = numbered ? 0 : draw_below(seed, 3);
    table->content = (cd_embedding){.width = 1 + draw_below(seed, MOST_WIDTH),
                                    .keys = numbered ? NULL : table->keys,
                                    .weights = {.type = types[type], .data = values[type]}};
    while (table->content.count < count) {
        const uint64_t key = numbered ? table->content.count : draw_key(seed, table->style);
        if (!plain_row(table, key))
            table->keys[table->content.count++] = key;
    }
    for (size_t i = 0; i < CD_LENGTH(table->numbers); i++) {
        const size_t sign = draw_below(seed, 2), exponent = 10 + draw_below(seed, 10);
        const size_t fraction = draw_below(seed, 1024);
        table->halves[i] = (uint16_t)(sign << 15 | exponent << 10 | fraction);
        table->numbers[i] = (sign ? -1 : 1) * ldexp(1 + (double)fraction / 1024, (int)exponent - 15);
        table->singles[i] = (float)table->numbers[i];
    }
}

/* The same lists, ragged and padded. */
typedef struct {
    cd_rows ragged, padded;
    cd_padded padding;
    uint32_t start[MOST_LISTS + 1], lengths[MOST_LISTS];
    uint64_t keys[PLACES], wide_ids[PLACES];
    int32_t ids[PLACES];
    float values[PLACES], padded_values[PLACES];
    uint16_t padded_halves[PLACES];
} plain_lists;

static void draw_padding(plain_lists *lists, const plain_table *table, uint64_t *seed)
{
    const bool narrow = table->style == 0 && draw_below(seed, 2);
    const size_t marked_by = draw_below(seed, 3), value_type = draw_below(seed, 3);
    const void *const values[] = {NULL, lists->padded_values, lists->padded_halves};
    lists->padding = (cd_padded){.ids = narrow ? (void *)lists->ids : (void *)lists->wide_ids,
                                 .id_type = narrow ? CD_ID_I32 : CD_ID_U64,
                                 .length = (uint32_t)draw_below(seed, MOST_LENGTH + 1),
                                 .lengths = marked_by != 0 ? lists->lengths : NULL,
                                 .has_padding_key = marked_by != 1,
                                 .padding_key = (uint64_t)-7,
                                 .values = values[value_type],
                                 .half_values = value_type == 2};
}

static void draw_lists(plain_lists *lists, const plain_table *table, uint64_t *seed)
{
    draw_padding(lists, table, seed);
    const cd_padded *padding = &lists->padding;
    const size_t count = 1 + draw_below(seed, MOST_LISTS), padded_share = draw_below(seed, 5);
    uint64_t key_bits = 0;
    uint32_t entries = lists->start[0] = 0;
    for (size_t list = 0; list < count; lists->start[++list] = entries) {
        lists->lengths[list] = (uint32_t)draw_below(seed, padding->length + 1);
        for (size_t i = 0, place = list * padding->length; i < padding->length; i++, place++) {
            const bool is_padding = padding->has_padding_key && draw_below(seed, 4) < padded_share;
            const bool known = table->content.count > 0 && draw_below(seed, 4);
            const int exponent = (int)draw_below(seed, 5) - 2;
            uint64_t key =
                known ? table->keys[draw_below(seed, table->content.count)] : draw_key(seed, table->style);
            if (is_padding)
                key = padding->padding_key;
            lists->wide_ids[place] = key;
            lists->ids[place] = (int32_t)key;
            lists->padded_values[place] = ldexpf(1.5F, exponent);
            lists->padded_halves[place] = (uint16_t)((exponent + 15) << 10 | 512);
            if (is_padding || (padding->lengths && i >= lists->lengths[list]))
                continue;
            lists->values[entries] = padding->values ? lists->padded_values[place] : 1;
            key_bits |= lists->keys[entries++] = key;
        }
    }
    lists->padded = (cd_rows){.count = count, .padded = padding};
    lists->ragged = (cd_rows){.count = count,
                              .start = lists->start,
                              .keys = lists->keys,
                              .values = padding->values ? lists->values : NULL,
                              .key_bits = key_bits};
}

static void check_pull(const cd_table *table, cd_lookup *lookup, const plain_table *plain,
                       const plain_lists *lists, const cd_rows *rows)
{
    const size_t width = plain->content.width;
    double expected_rows[PLACES * MOST_WIDTH] = {0}, expected_sums[MOST_LISTS * MOST_WIDTH] = {0};
    uint64_t unknown = lookup->unknown;
    for (size_t list = 0; list < rows->count; list++) {
        for (size_t entry = lists->start[list]; entry < lists->start[list + 1]; entry++) {
            const uint64_t key = lists->keys[entry];
            if (lookup->has_padding_key && key == lookup->padding_key)
                continue;
            const double *row = plain_row(plain, key);
            unknown += !row;
            for (size_t k = 0; row && k < width; k++) {
                expected_rows[entry * width + k] = row[k];
                expected_sums[list * width + k] += row[k] * lists->values[entry];
            }
        }
    }
    double *numbers;
    assert_ok(cd_lookup_upload(lookup, rows, &err) == CD_OK);
    cr_assert_arr_eq(lookup->start, lists->start, (rows->count + 1) * sizeof *lists->start);
    cd_table_pull(table, lookup);
    assert_ok(cd_pulled_read(table, lookup, CD_EACH_ROW, &numbers, &err) == CD_OK);
    cr_assert_arr_eq(numbers, expected_rows, lists->start[rows->count] * width * sizeof *numbers);
    assert_ok(cd_pulled_read(table, lookup, CD_ROW_SUMS, &numbers, &err) == CD_OK);
    cr_assert_arr_eq(numbers, expected_sums, rows->count * width * sizeof *numbers);
    cr_assert_eq(lookup->unknown, unknown);
}

static void check_random_shapes(cd_devices *devices, uint64_t seed)
{
    static plain_table plain;
    static plain_lists lists;
    cd_lookup *lookup = cd_lookup_new(devices, true, &err);
    assert_ok(lookup);
    for (int shape = 0; shape < 24; shape++) {
        draw_table(&plain, &seed);
        cd_table *table = cd_table_new(devices, &plain.content, &err);
        assert_ok(table);
        for (int piece = 0; piece < 4; piece++) {
            draw_lists(&lists, &plain, &seed);
            lookup->has_padding_key = draw_below(&seed, 2);
            lookup->padding_key = lists.keys[0];
            check_pull(table, lookup, &plain, &lists, &lists.ragged);
            check_pull(table, lookup, &plain, &lists, &lists.padded);
        }
        cd_table_free(table);
    }
    cd_lookup_free(lookup);
}

Test(backend_table, pull_and_unpad_agree_with_a_plain_search)
{
    with_each_device_set(check_random_shapes);
}

enum { OLD_KEYS = 100, ALL_KEYS = 40000, REPEATS = 3 };

static uint64_t key_at(size_t position)
{
    return position == ALL_KEYS - 1 ? UINT64_MAX : (uint64_t)position << 40;
}

static void pull_keys(cd_table *table, cd_lookup *lookup, const uint64_t *keys, size_t count, double **rows)
{
    const uint32_t start[] = {0, (uint32_t)count};
    const cd_rows list = {.count = 1, .start = start, .keys = keys, .key_bits = UINT64_MAX};
    assert_ok(cd_lookup_upload(lookup, &list, &err) == CD_OK);
    cd_table_pull_creating(table, lookup);
    assert_ok(cd_pulled_read(table, lookup, CD_EACH_ROW, rows, &err) == CD_OK);
}

/* One batch brings many times the keys that the table has room for, each of them several times. */
static void check_growth(cd_devices *devices, uint64_t seed)
{
    static uint64_t keys[REPEATS * ALL_KEYS];
    static double values[2 * ALL_KEYS];
    for (size_t i = 0; i < CD_LENGTH(keys); i++)
        keys[i] = key_at(i % ALL_KEYS);
    for (size_t i = 0; i < CD_LENGTH(values); i++)
        values[i] = draw_signed(&seed);
    cd_table *table = cd_table_new(
        devices,
        &(cd_embedding){
            .count = OLD_KEYS, .width = 2, .keys = keys, .weights = {.type = CD_F64, .data = values}},
        &err);
    cd_lookup *lookup = cd_lookup_new(devices, false, &err);
    assert_ok(table && lookup);

    double *rows;
    size_t wrong = 0;
    pull_keys(table, lookup, keys, CD_LENGTH(keys), &rows);
    for (size_t i = 0; i < 2 * CD_LENGTH(keys); i++)
        wrong += rows[i] != (i / 2 % ALL_KEYS < OLD_KEYS ? values[i % CD_LENGTH(values)] : 0);
    cr_assert_eq(wrong, 0);
    cr_assert_eq(lookup->unknown, 0);

    pull_keys(table, lookup, keys, ALL_KEYS, &rows);
    cd_table_push(table, lookup, values);
    size_t count;
    uint64_t *listed_keys;
    void *listed_values;
    assert_ok(cd_table_export(table, &count, &listed_keys, &listed_values, &err) == CD_OK);
    cr_assert_eq(count, ALL_KEYS);
    cr_assert_arr_eq(listed_keys, keys, ALL_KEYS * sizeof *keys);
    cr_assert_arr_eq(listed_values, values, sizeof values);
    free(listed_keys);
    free(listed_values);
    cd_lookup_free(lookup);
    cd_table_free(table);
}

Test(backend_table, grows_in_the_middle_of_a_batch_and_pushes_to_the_new_rows)
{
    with_each_device_set(check_growth);
}
