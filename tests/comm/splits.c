/* Loading and solving on stand-ins for several GPUs: the routes, the choice of split, and the limits. */
#include "comm/stand_in.h"
#include "dataset/dense/dense.h"
#include "dataset/own_rows.h"
#include "dataset/pieces.h"
#include "dataset/split.h"
#include "solver/joint/joint.h"
#include "solver/workspace.h"
#include "support/support.h"

#include <stdlib.h>

/* Each row has one of the common keys, and one of the others, which come in order. */
enum { COMMON_KEYS = 50, PIECE_ROWS = 7001 };

static double weight_of(uint64_t key)
{
    return (double)(cd_hash(key) % 9) - 4;
}

static void add_rows(cd_loader *loader, size_t first, size_t all, size_t key_count, cd_error *err)
{
    static uint32_t start[PIECE_ROWS + 1];
    static uint64_t keys[2 * PIECE_ROWS];
    static float values[2 * PIECE_ROWS];
    static double labels[PIECE_ROWS];
    const size_t count = CD_MIN(all - first, PIECE_ROWS);
    for (size_t r = 0; r < count; r++) {
        const uint64_t hash = cd_hash(first + r);
        keys[2 * r] = hash % COMMON_KEYS;
        keys[2 * r + 1] = COMMON_KEYS + (first + r) * key_count / all;
        values[2 * r] = (float)(hash >> 20 & 7) - 3.5F;
        values[2 * r + 1] = (float)(hash >> 30 & 3) + 1;
        labels[r] = values[2 * r] * weight_of(keys[2 * r]) + values[2 * r + 1] * weight_of(keys[2 * r + 1]);
        start[r + 1] = start[r] + 2;
    }
    cd_loader_add(loader, 0,
                  &(cd_rows){.order = first,
                             .count = count,
                             .labels = labels,
                             .start = start,
                             .keys = keys,
                             .values = values,
                             .key_bits = UINT32_MAX},
                  false, err);
}

static cd_dataset *load_beside(cd_reservation reserved, cd_devices *devices, size_t rows, size_t keys,
                               cd_error *err)
{
    cd_dataset *data = NULL;
    cd_loader *loader = cd_loader_new(devices, 2, err);
    for (size_t first = 0; first < rows && err->status == CD_OK; first += PIECE_ROWS)
        add_rows(loader, first, rows, keys, err);
    if (err->status == CD_OK)
        cd_loader_finish(loader, reserved, &data, err);
    cd_loader_free(loader);
    return data;
}

static cd_dataset *load(cd_devices *devices, size_t rows, size_t keys, cd_error *err)
{
    return load_beside((cd_reservation){.bytes = cd_workspace_bytes, .outputs = 1}, devices, rows, keys, err);
}

/* The labels can be fitted exactly, so a tiny penalty leaves the weights that made them. */
static const double *expect_weights(const cd_dataset *data)
{
    const cd_fit_options options = {.lambda = 1e-10,
                                    .selector = cd_selectors,
                                    .eta = 1,
                                    .tolerance = 1e-4,
                                    .max_passes = 500,
                                    .max_seconds = INFINITY};
    cd_error err = {0};
    cd_fit_report report = {0};
    cd_model model = {0};
    cd_solver *solver = cd_solver_new(data, &(cd_problem){.loss = {CD_SQUARED, 0}}, &err);
    if (solver && cd_solver_weigh_rows(solver, NULL, &err) == CD_OK &&
        cd_solver_fit(solver, &options, &report, &err) == CD_OK)
        cd_solver_export(solver, false, &model, &err);
    cr_assert_str_empty(err.message);
    cr_assert(report.ending == CD_CONVERGED && model.count == data->features);
    double *weights = keep(calloc(model.count, sizeof *weights)), worst = 0;
    for (size_t j = 0; j < model.count; j++) {
        weights[j] = model.weights[j];
        worst = fmax(worst, fabs(weights[j] - weight_of(model.keys[j])));
    }
    assert_near(worst, 0, 1e-3);
    cd_model_free(&model);
    cd_solver_free(solver);
    return weights;
}

Test(splits, each_gives_the_same_bits_by_every_route)
{
    enum { ROWS = 40000, KEYS = 6000 };
    for (cd_split split = CD_SPLIT_COLUMNS; split <= CD_SPLIT_ROWS; split++) {
        const double *first = NULL;
        for (cd_route route = CD_ON_ONE_DEVICE; route <= CD_THROUGH_HOST; route++) {
            cd_error err = {0};
            const cd_device_options options = {
                .shard_count = route == CD_ON_ONE_DEVICE ? STAND_INS : CD_ALL_GPUS, .split = split};
            cd_devices *devices = start_stand_ins(options, route == CD_BY_NCCL, &err);
            cd_dataset *data = load(devices, ROWS, KEYS, &err);
            cr_assert_str_empty(err.message);
            cr_assert(devices->route == route && data->features == COMMON_KEYS + KEYS);
            const double *weights = expect_weights(data);
            first = first ? first : weights;
            cr_assert_arr_eq(weights, first, data->features * sizeof *weights);
            cd_dataset_free(data);
            cd_devices_free(devices);
        }
    }
}

Test(splits, are_chosen_by_bytes_and_room_and_held_to_the_limit)
{
    static const struct {
        size_t rows, keys, memory;
        cd_device_options options;
        const char *expected;
    } cases[] = {
        {3000, 100, SIZE_MAX, {.split = CD_SPLIT_AUTO}, "rows"},
        {3000, 2300, SIZE_MAX, {.split = CD_SPLIT_AUTO}, "columns"},
        {30000, 15000, 4 << 20, {.split = CD_SPLIT_AUTO}, "columns"},
        {30000, 100, 750000, {.split = CD_SPLIT_AUTO}, "rows, streamed"},
        {30000, 100, 1850000, {.split = CD_SPLIT_COLUMNS}, "columns, streamed"},
        {30000, 100, 900000, {.split = CD_SPLIT_COLUMNS}, "a shard needs at least"},
        {3000, 2300, SIZE_MAX, {.most_shard_rows = 1000}, "rows"},
        {3001, 100, SIZE_MAX, {.most_shard_rows = 1000}, "limit of 1000 for each shard; give more shards"},
        {1000, 100, SIZE_MAX, {.most_shard_rows = 1000, .split = CD_SPLIT_COLUMNS}, "columns"},
        {1001, 100, SIZE_MAX, {.most_shard_rows = 1000, .split = CD_SPLIT_COLUMNS}, "each has all rows"},
    };
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cd_error err = {0};
        cd_device_options options = cases[i].options;
        options.shard_count = CD_ALL_GPUS;
        stand_in_memory = cases[i].memory;
        cd_devices *devices = start_stand_ins(options, true, &err);
        cd_dataset *data = load(devices, cases[i].rows, cases[i].keys, &err);
        if (data) {
            const char *taken =
                text_of("%s%s", data->splits_rows ? "rows" : "columns", data->streams ? ", streamed" : "");
            cr_expect_str_eq(taken, cases[i].expected, "case %zu: %s", i, taken);
            expect_weights(data);
        } else {
            cr_assert(strlen(cases[i].expected) > strlen("columns"), "%s", err.message);
            assert_contains(err.message, cases[i].expected);
        }
        cd_dataset_free(data);
        cd_devices_free(devices);
    }
}

static cd_status note_last_output(void *context, const cd_fit_report *report, cd_error *err)
{
    int *end_of_first_group = context;
    *end_of_first_group = *end_of_first_group ? *end_of_first_group : report->last_output;
    return err->status;
}

enum { CLASSES = 20 };

/* Of the first few labels against the rest. `first_group` gets its number of outputs, or 0 if it has all. */
static cd_copy_result fit_jointly(const cd_dataset *data, int *first_group)
{
    double classes[CLASSES];
    for (int k = 0; k < CLASSES; k++)
        classes[k] = k / 2.0;
    const cd_problem problem = {{CD_LOGISTIC, 0}, CD_ONE_VS_REST, CLASSES, classes, .fits_bias = true};
    const cd_fit_options options = {.alpha = 3e-4,
                                    .lambda = 1e-3,
                                    .tolerance = 1e-4,
                                    .max_passes = 500,
                                    .max_seconds = INFINITY,
                                    .after_pass = note_last_output,
                                    .context = first_group};
    cd_error err = {0};
    cd_copy_result result;
    *first_group = 0;
    cd_joint *joint = cd_joint_new(data, &problem, &(cd_copies){0}, &err);
    cr_assert(joint && cd_joint_fit(joint, &options, &result, &err) == CD_OK, "%s", err.message);
    cr_assert_eq(result.report.ending, CD_CONVERGED);
    cd_joint_free(joint);
    return result;
}

Test(splits, joint_groups_fit_the_room_and_give_the_same_bits_by_every_route)
{
    double objectives[3];
    for (int run = 0; run < 3; run++) {
        cd_error err = {0};
        stand_in_memory = run == 0 ? SIZE_MAX : (129 << 20) + 100000;
        const cd_device_options options = {.shard_count = CD_ALL_GPUS, .split = CD_SPLIT_ROWS};
        cd_devices *devices = start_stand_ins(options, run < 2, &err);
        cd_dataset *data = load(devices, 12000, 100, &err);
        cr_assert_str_empty(err.message);
        int first_group;
        objectives[run] = fit_jointly(data, &first_group).report.objective;
        cr_assert_eq(first_group > 0, run > 0, "%d in run %d", first_group, run);
        cd_dataset_free(data);
        cd_devices_free(devices);
    }
    assert_near(objectives[1], objectives[0], 1e-4);
    cr_assert_eq(objectives[2], objectives[1]);
}

/* The single solver needs 32 bytes for a row and a class, and the joint one 12. */
Test(splits, leave_the_room_and_the_rows_that_the_joint_solver_needs)
{
    static const struct {
        size_t keys, memory;
        int shards;
        bool may_be_joint;
        const char *expected;
    } cases[] = {{100, 300 << 20, 1, false, "a shard needs at least"},
                 {100, 300 << 20, 1, true, "columns"},
                 {100, 200 << 20, 1, true, "a shard needs at least"},
                 {40000, SIZE_MAX, CD_ALL_GPUS, false, "columns"},
                 {40000, SIZE_MAX, CD_ALL_GPUS, true, "rows"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cd_error err = {0};
        stand_in_memory = cases[i].memory;
        cd_devices *devices =
            start_stand_ins((cd_device_options){.shard_count = cases[i].shards}, true, &err);
        const cd_reservation reserved = {cd_workspace_bytes, 256,
                                         cases[i].may_be_joint ? cd_joint_bytes : NULL, false};
        cd_dataset *data = load_beside(reserved, devices, 40000, cases[i].keys, &err);
        assert_contains(!data               ? err.message
                        : data->streams     ? "streamed"
                        : data->splits_rows ? "rows"
                                            : "columns",
                        cases[i].expected);
        cd_dataset_free(data);
        cd_devices_free(devices);
    }
}

/* A whole tile of the proof would take 31 MiB. */
Test(splits, fit_dense_classes_in_groups_with_small_tiles)
{
    enum { ROWS = 1600 * CLASSES, COLUMNS = 256 };
    float *cells = keep(calloc((size_t)ROWS * COLUMNS, sizeof *cells));
    double *labels = keep(calloc(ROWS, sizeof *labels));
    for (size_t r = 0; r < ROWS; r++) {
        labels[r] = (double)(r % CLASSES);
        for (size_t c = 0; c < COLUMNS; c++)
            cells[r * COLUMNS + c] = (float)(cd_hash(r * COLUMNS + c) % 2) - 0.5F;
    }
    stand_in_memory = 142 << 20;
    cd_error err = {0};
    cd_devices *devices = start_stand_ins((cd_device_options){.shard_count = 2, .gpus = {0, 1}}, true, &err);
    const cd_dense_rows rows = {
        .rows = ROWS, .columns = COLUMNS, .cells = cells, .type = CD_F32, .labels = labels};
    cd_dataset *data = NULL;
    cd_dataset_from_dense(devices, &rows, NULL, (cd_reservation){cd_workspace_bytes, 1, cd_joint_bytes, true},
                          &data, &err);
    cr_assert(data && data->splits_rows, "%s", err.message);
    const cd_problem problem = {.loss = {CD_LOGISTIC, 0},
                                .scheme = CD_ONE_VS_REST,
                                .class_count = CLASSES,
                                .classes = labels,
                                .fits_bias = true};
    const cd_fit_options options = {
        .lambda = 1e6, .tolerance = 1e-4, .max_passes = 50, .max_seconds = INFINITY};
    cd_joint *joint = cd_joint_new(data, &problem, &(cd_copies){0}, &err);
    cd_copy_result result;
    cr_assert(joint && cd_joint_fit(joint, &options, &result, &err) == CD_OK, "%s", err.message);
    cr_assert_eq(result.report.ending, CD_CONVERGED);
    /* The penalty leaves the biases alone, so each class has the entropy of its share. */
    const double share = 1.0 / CLASSES;
    assert_near(result.report.objective, -CLASSES * (share * log(share) + (1 - share) * log1p(-share)), 1e-4);
    cd_joint_free(joint);
    cd_dataset_free(data);
    cd_devices_free(devices);
}

/* The counts are real, and no row is made. */
Test(splits, number_rows_past_32_bits)
{
    cd_error err = {0};
    cd_devices *devices = start_stand_ins((cd_device_options){.shard_count = CD_ALL_GPUS}, true, &err);
    cd_dataset data = {.devices = devices};
    cd_piece items[] = {{.order = 2, .packed.rows = INT32_MAX},
                        {.order = CD_HELD_OUT, .packed.rows = 1 << 30},
                        {.order = 1, .packed.rows = INT32_MAX},
                        {.order = 3, .packed.rows = (1 << 30) - 1}};
    cd_pieces_number(&(cd_pieces){.items = items, .count = CD_LENGTH(items)}, &data, &err);
    cr_assert_eq(cd_dataset_split(&data, (cd_data_shape){.features = 1}, &err), CD_OK, "%s", err.message);
    cr_assert(data.rows == 6442450941 && data.own.end == 6442450941 && items[3].first_row == 5368709117);
    cr_assert(data.shards[2].first_row == 4294967294 && data.shards[2].rows == INT32_MAX);
    cr_assert_eq(cd_own_training_count(&data), 5368709117);
    data.rows++;
    cd_dataset_split(&data, (cd_data_shape){.features = 1}, &err);
    assert_contains(err.message, "limit of 2147483647 for each shard");
    cd_devices_free(devices);
}
