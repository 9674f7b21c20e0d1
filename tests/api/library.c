/* The library through gpucd.h alone. The command, which other tests hold to outside values, is one reference.
 */
#include "support/support.h"

#include "gpucd.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROWS = 300, COLUMNS = 7, CELLS = ROWS * COLUMNS };

static gpucd_context *context;
static double x[ROWS][COLUMNS], labels[ROWS], weights[ROWS];
static gpucd_data *table;

#define assert_ok(call) cr_assert_eq(call, GPUCD_OK, "%s", gpucd_error(context))
#define assert_refused(call, status, words)                                                                  \
    do {                                                                                                     \
        cr_assert_eq(call, status, "%s", gpucd_error(context));                                              \
        assert_contains(gpucd_error(context), words);                                                        \
    } while (0)

#define MATRIX "rows.npy --labels labels"

static void write_matrix(void)
{
    const char *header =
        text_of("{'descr': '<f8', 'fortran_order': False, 'shape': (%d, %d)}\n", ROWS, COLUMNS);
    FILE *matrix = fopen("rows.npy", "w");
    (void)fprintf(matrix, "\x93NUMPY\1%c%c%c%s", 0, (int)strlen(header), 0, header);
    cr_assert(fwrite(x, sizeof x, 1, matrix) == 1 && fclose(matrix) == 0);
    assert_status(shell("cut -c 1 rows.svm > labels"), 0);
}

/* A third of the cells are 0. The same rows go to rows.svm and MATRIX, and their weights to a file. */
static void set_up(void)
{
    enter_scratch();
    FILE *rows = fopen("rows.svm", "w"), *weight_file = fopen("weights", "w");
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < COLUMNS; j++)
            x[i][j] = nrand48(seed) % 3 ? (double)(nrand48(seed) % 17 - 8) / 4 : 0;
        labels[i] = x[i][0] - x[i][1] + 3 * erand48(seed) > 1.5;
        weights[i] = 1 + i % 3;
        (void)fprintf(weight_file, "%g\n", weights[i]);
        (void)fprintf(rows, "%g", labels[i]);
        for (int j = 0; j < COLUMNS; j++)
            if (x[i][j] != 0)
                (void)fprintf(rows, " %d:%g", j, x[i][j]);
        (void)fputc('\n', rows);
    }
    cr_assert(fclose(rows) == 0 && fclose(weight_file) == 0);
    write_matrix();
    context = gpucd_context_new(NULL, NULL);
    assert_ok(gpucd_data_from_dense(context, GPUCD_BY_ROW, ROWS, COLUMNS, GPUCD_F64, x, &table));
    assert_ok(gpucd_data_set(context, table, "labels", labels, ROWS));
}

static gpucd_options *all_options[256];
static size_t option_count;

static void tear_down(void)
{
    while (option_count > 0)
        gpucd_options_free(all_options[--option_count]);
    gpucd_data_free(table);
    gpucd_context_free(context);
}

TestSuite(backend_library, .init = set_up, .fini = tear_down);
TestSuite(library, .init = set_up, .fini = tear_down);

/* From "NAME=VALUE NAME=VALUE", on the suite's device. They last until the test ends. */
static gpucd_options *options_of(const char *settings)
{
    gpucd_options *options = all_options[option_count++] = gpucd_options_new();
    char *rest = text_of("device=%s %s", test_device(), settings);
    for (char *name; (name = strsep(&rest, "=")) && rest;)
        assert_ok(gpucd_options_set(context, options, name, strsep(&rest, " ")));
    return options;
}

static gpucd_model *trained(const char *settings, const gpucd_data *data)
{
    gpucd_model *model;
    assert_ok(gpucd_train(context, options_of(settings), data, NULL, NULL, &model));
    return model;
}

/* Frees the model. */
static void assert_saves_as(gpucd_model *model, const char *path)
{
    assert_ok(gpucd_model_save(context, model, "saved.model"));
    gpucd_model_free(model);
    cr_assert(same_files("saved.model", path), "the model differs from %s", path);
}

Test(backend_library, ridge_has_its_closed_form)
{
    /* w = cov(x, y) / (var(x) + lambda) = 2.5 / 1.5, and b = mean(y) - w mean(x). */
    const float column[] = {1, 2, 3, 4};
    const double y[] = {3, 5, 7, 9};
    gpucd_data *data;
    assert_ok(gpucd_data_from_dense(context, GPUCD_BY_ROW, 4, 1, GPUCD_F32, column, &data));
    assert_ok(gpucd_data_set(context, data, "labels", y, 4));
    gpucd_model *model = trained("loss=squared lambda=0.25", data);
    size_t count;
    assert_near(*gpucd_model_numbers(model, "weights", &count), 2.5 / 1.5, 1e-9);
    assert_near(*gpucd_model_numbers(model, "bias", &count), 6 - 2.5 * 2.5 / 1.5, 1e-9);
    cr_assert(*gpucd_model_keys(model, &count) == 0 && count == 1);
    cr_assert(json_bool(parse_json(gpucd_report(context)), "converged"));
    gpucd_model_free(model);
    gpucd_data_free(data);
}

/* With a penalty that leaves only the biases, each output predicts its own mean. */
Test(backend_library, rows_may_have_named_classes_lists_or_several_targets)
{
    const uint16_t halves[] = {0x3c00, 0x4000, 0x4200, 0x4400};
    const double marks[4][2] = {{1, 0}, {1, 1}, {1, 0}, {0, 0}}, listed[] = {1, 0, 1, 1},
                 classes[] = {0, 1, 1, 2};
    const int64_t starts[] = {0, 1, 3, 4, 4};
    gpucd_data *data;
    assert_ok(gpucd_data_from_dense(context, GPUCD_BY_ROW, 4, 1, GPUCD_F16, halves, &data));
    const struct {
        const char *training, *predicting, *first_name;
        size_t width;
        double expected[2];
    } cases[] = {{"alpha=9", "", NULL, 2, {0.75, 0.25}},
                 {"alpha=9 multi-label=true", "type=label", NULL, 2, {1, 0}},
                 {"alpha=9 multi-label=true", "", "ash", 2, {0.75, 0.25}},
                 {"alpha=9", "top=1", "ash", 2, {0, 0.5}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_ok(i < 2    ? gpucd_data_set_label_matrix(context, data, GPUCD_F64, *marks, 4, 2)
                  : i == 2 ? gpucd_data_set_label_lists(context, data, listed, 4, starts)
                           : gpucd_data_set(context, data, "labels", classes, 4));
        assert_ok(
            gpucd_data_set_class_names(context, data, (const char *[]){"oak", "ash", "elm"}, i < 2 ? 0 : 3));
        gpucd_model *model = trained(cases[i].training, data);
        double *values;
        size_t shape[2];
        assert_ok(gpucd_predict(context, options_of(cases[i].predicting), model, data, &values, shape));
        cr_assert(shape[0] == 4 && shape[1] == cases[i].width);
        assert_near(values[6], cases[i].expected[0], 1e-6);
        assert_near(values[7], cases[i].expected[1], 1e-6);
        const char *name = gpucd_model_name(model, 0);
        cr_assert(cases[i].first_name ? name && strcmp(name, cases[i].first_name) == 0 : !name);
        gpucd_free(values);
        gpucd_model_free(model);
    }
    gpucd_model *model;
    assert_refused(gpucd_data_set_class_names(context, data, (const char *[]){"a", "a"}, 2), GPUCD_BAD_USAGE,
                   "two classes");
    assert_ok(gpucd_data_set_class_names(context, data, (const char *[]){"a", "b"}, 2));
    assert_refused(gpucd_train(context, NULL, data, NULL, NULL, &model), GPUCD_FAILED,
                   "row 4: the label is not the position");
    gpucd_data_free(data);
}

static gpucd_data *sparse_table(gpucd_order order)
{
    static int32_t starts[2][ROWS + 1], indices[2][CELLS];
    static float values[2][CELLS];
    const bool by_row = order == GPUCD_BY_ROW;
    int32_t count = 0;
    for (int line = 0; line < (by_row ? ROWS : COLUMNS); line++) {
        for (int other = 0; other < (by_row ? COLUMNS : ROWS); other++) {
            indices[order][count] = other;
            values[order][count] = (float)(by_row ? x[line][other] : x[other][line]);
            count += values[order][count] != 0;
        }
        starts[order][line + 1] = count;
    }
    gpucd_data *data;
    assert_ok(gpucd_data_from_sparse(context, order, ROWS, COLUMNS, (size_t)count, GPUCD_I32, starts[order],
                                     indices[order], GPUCD_F32, values[order], &data));
    return data;
}

Test(backend_library, every_form_of_the_rows_gives_the_commands_model)
{
    static float by_column[COLUMNS][ROWS];
    for (int i = 0; i < CELLS; i++)
        by_column[i % COLUMNS][i / COLUMNS] = (float)x[i / COLUMNS][i % COLUMNS];
    gpucd_data *forms[5] = {sparse_table(GPUCD_BY_ROW), sparse_table(GPUCD_BY_COLUMN)};
    assert_ok(
        gpucd_data_from_dense(context, GPUCD_BY_COLUMN, ROWS, COLUMNS, GPUCD_F32, by_column, &forms[2]));
    assert_ok(gpucd_data_from_dense(context, GPUCD_BY_ROW, ROWS, COLUMNS, GPUCD_F64, x, &forms[3]));
    assert_ok(gpucd_data_from_paths(context, (const char *[]){"rows.svm"}, 1, &forms[4]));
    gpucd_ok("train rows.svm --weights weights --alpha 0.01");
    gpucd_ok("train " MATRIX " --weights weights --alpha 0.01 -m dense.model");
    cr_assert_str_eq(gpucd_ok("dump").out, gpucd_ok("dump -m dense.model").out);
    for (int i = 0; i < 5; i++) {
        if (i < 4)
            assert_ok(gpucd_data_set(context, forms[i], "labels", labels, ROWS));
        assert_ok(gpucd_data_set(context, forms[i], "weights", weights, ROWS));
        assert_saves_as(trained("alpha=0.01", forms[i]), i == 2 || i == 3 ? "dense.model" : "gpucd.model");
        gpucd_data_free(forms[i]);
    }
}

Test(backend_library, validation_a_start_and_updates_give_the_commands_models)
{
    gpucd_model *first, *second, *updated;
    gpucd_ok("train " MATRIX " --valid rows.svm --path 4 -m first");
    gpucd_ok("train " MATRIX " --init first --standardize --class-weight balanced -m second");
    assert_status(shell("cp second updated && gpucd update rows.svm -m updated && gpucd update " MATRIX
                        " --create -m new"),
                  0);
    assert_ok(gpucd_train(context, options_of("path=4"), table, table, NULL, &first));
    assert_ok(gpucd_train(context, options_of("standardize=true class-weight=balanced"), table, NULL, first,
                          &second));
    assert_ok(gpucd_update(context, options_of(""), table, table, second, &updated));
    assert_saves_as(first, "first");
    assert_saves_as(second, "second");
    assert_saves_as(updated, "updated");
    assert_ok(gpucd_update(context, options_of(""), table, NULL, NULL, &updated));
    assert_saves_as(updated, "new");
    cr_assert_not(file_exists("gpucd.model") || file_exists("gpucd.model.lock"));
}

Test(backend_library, predictions_metrics_and_rows_follow_from_the_weights)
{
    gpucd_model *model = trained("", table);
    size_t count, shape[2];
    const double *w = gpucd_model_numbers(model, "weights", &count),
                 b = *gpucd_model_numbers(model, "bias", &count);
    double *values, loss = 0;
    assert_ok(gpucd_predict(context, options_of(""), model, table, &values, shape));
    cr_assert(shape[0] == ROWS && shape[1] == 1);
    for (int i = 0; i < ROWS; i++) {
        double margin = b;
        for (int j = 0; j < COLUMNS; j++)
            margin += w[j] * x[i][j];
        assert_near(values[i], 1 / (1 + exp(-margin)), 1e-12);
        loss += log1p(exp(labels[i] ? -margin : margin)) / ROWS;
    }
    gpucd_free(values);
    assert_ok(gpucd_evaluate(context, options_of(""), model, table));
    assert_near(json_number(parse_json(gpucd_report(context)), "mean_loss"), loss, 1e-12);

    gpucd_data *lists;
    const uint64_t starts[] = {0, 2, 3}, keys[] = {3, 3, (uint64_t)1 << 63};
    assert_ok(gpucd_data_from_sparse(context, GPUCD_BY_ROW, 2, SIZE_MAX, 3, GPUCD_U64, starts, keys,
                                     GPUCD_F32, NULL, &lists));
    assert_ok(gpucd_pull(context, options_of(""), model, lists, &values, shape));
    cr_assert(shape[0] == 3 && shape[1] == 1 && values[0] == w[3] && values[1] == w[3] && values[2] == 0);
    gpucd_free(values);
    assert_ok(gpucd_pull(context, options_of("sum=true"), model, lists, &values, shape));
    cr_assert(shape[0] == 2 && values[0] == 2 * w[3] && values[1] == 0);
    gpucd_free(values);
    gpucd_data_free(lists);
    gpucd_model_free(model);
}

Test(library, many_classes_and_skipped_rows_keep_their_places)
{
    write_file("classes.svm", "5 1:1\n7 2:1\n9 3:1\n");
    write_file("mixed.svm", "0 3:9\n0 oops\n0 1:9\n");
    gpucd_ok("train classes.svm --loss softmax");
    gpucd_data *data;
    double *values;
    size_t shape[2];
    assert_ok(gpucd_data_from_paths(context, (const char *[]){"mixed.svm"}, 1, &data));
    assert_ok(gpucd_predict(context, options_of("bad-rows=skip"), NULL, data, &values, shape));
    cr_assert(shape[0] == 3 && shape[1] == 3 && values[2] > 0.9 && isnan(values[3] + values[5]) &&
              values[6] > 0.9);
    gpucd_free(values);
    assert_ok(gpucd_predict(context, options_of("bad-rows=skip type=label"), NULL, data, &values, shape));
    cr_assert(shape[1] == 1 && values[0] == 9 && isnan(values[1]) && values[2] == 5);
    gpucd_free(values);
    assert_refused(gpucd_predict(context, NULL, NULL, data, &values, shape), GPUCD_FAILED, "mixed.svm:2");
    cr_assert(!values && shape[0] == 0);
    gpucd_data_free(data);
}

static int collect_output(void *file, gpucd_event event, const char *text, size_t size, double number)
{
    (void)number;
    return event == GPUCD_OUTPUT && fwrite(text, 1, size, file) != size;
}

Test(library, describing_dumping_and_converting_match_the_command)
{
    gpucd_ok("train rows.svm");
    gpucd_model *model;
    assert_ok(gpucd_model_load(context, "gpucd.model", &model));
    assert_ok(gpucd_describe(context, NULL, model, NULL));
    cr_assert_str_eq(text_of("%s\n", gpucd_report(context)), gpucd_ok("info --json gpucd.model").out);
    assert_ok(gpucd_describe(context, NULL, NULL, table));
    cr_assert_str_eq(text_of("%s\n", gpucd_report(context)), gpucd_ok("info --json rows.svm").out);

    FILE *file = fopen("dumped", "w");
    gpucd_context *collecting = gpucd_context_new(collect_output, file);
    cr_assert(gpucd_dump(collecting, NULL, model) == GPUCD_OK && fclose(file) == 0);
    cr_assert_str_eq(read_file("dumped", NULL), gpucd_ok("dump").out);
    assert_ok(gpucd_convert(context, options_of("output=copy.svm"), table));
    cr_assert(same_files("copy.svm", "rows.svm"));
    gpucd_context_free(collecting);
    gpucd_model_free(model);
}

/* Large enough to become one matrix on the device. The view takes every other column, from the last row up.
 */
Test(backend_library, a_strided_matrix_gives_the_model_of_its_copy)
{
    enum { TALL = 33000, WIDE = 32 };
    static float whole[TALL][WIDE][2], copy[TALL][WIDE];
    static double targets[TALL];
    unsigned short seed[3] = {4, 5, 6};
    for (int i = 0; i < TALL; i++) {
        for (int j = 0; j < WIDE; j++)
            whole[TALL - 1 - i][j][0] = copy[i][j] = (float)(nrand48(seed) % 9 - 4);
        targets[i] = copy[i][0] + erand48(seed);
    }
    gpucd_data *forms[2] = {NULL, NULL};
    gpucd_model *models[2] = {NULL, NULL};
    const gpucd_options *options = options_of("loss=squared passes=2");
    assert_ok(gpucd_data_from_dense(context, GPUCD_BY_ROW, TALL, WIDE, GPUCD_F32, copy, &forms[0]));
    assert_ok(gpucd_data_from_strided(context, GPUCD_ON_HOST, TALL, WIDE, (ptrdiff_t)-2 * WIDE, 2, GPUCD_F32,
                                      whole[TALL - 1], &forms[1]));
    size_t count;
    const double *fitted[2];
    for (int k = 0; k < 2; k++) {
        assert_ok(gpucd_data_set(context, forms[k], "labels", targets, TALL));
        assert_ok(gpucd_train(context, options, forms[k], NULL, NULL, &models[k]));
        fitted[k] = gpucd_model_numbers(models[k], "weights", &count);
    }
    cr_assert_float_eq(fitted[1][0], 1, 0.01);
    cr_assert_arr_eq(fitted[0], fitted[1], WIDE * sizeof(double));
    whole[TALL - 700][3][0] = NAN;
    whole[0][1][0] = INFINITY;
    gpucd_model_free(models[1]);
    assert_refused(gpucd_train(context, options, forms[1], NULL, NULL, &models[1]), GPUCD_FAILED,
                   "row 700: the value in column 3 is NaN");
    gpucd_model_free(models[0]);
    gpucd_data_free(forms[0]);
    gpucd_data_free(forms[1]);
}

Test(library, mistakes_in_options_are_named_without_flags)
{
    gpucd_options *options = options_of("lambda=0.5 no-bias=true valid=a valid=b");
    gpucd_model *model;
    assert_refused(gpucd_options_set(context, options, "lambda", "-1"), GPUCD_BAD_USAGE,
                   "`lambda` needs a number of at least 0, not '-1'");
    assert_refused(gpucd_options_set(context, options, "lamda", "1"), GPUCD_BAD_USAGE,
                   "unknown option 'lamda'");
    assert_refused(gpucd_options_set(context, options, "positive", "no"), GPUCD_BAD_USAGE,
                   "'true' or 'false'");
    cr_assert_str_eq(gpucd_options_get(options, "reg-lambda"), "0.5");
    assert_refused(gpucd_evaluate(context, options, NULL, table), GPUCD_BAD_USAGE,
                   "eval does not take `lambda`");
    assert_refused(gpucd_train(context, options_of("model=m"), table, NULL, NULL, &model), GPUCD_BAD_USAGE,
                   "`model` does not go with a model in memory");
    assert_refused(gpucd_train(context, options, NULL, NULL, NULL, &model), GPUCD_BAD_USAGE,
                   "train needs data");

    assert_ok(gpucd_options_set(context, options, "lambda", NULL));
    assert_ok(gpucd_options_set(context, options, "valid", NULL));
    assert_ok(gpucd_options_set(context, options, "no-bias", "false"));
    assert_ok(gpucd_train(context, options, table, NULL, NULL, &model));
    gpucd_ok("train " MATRIX);
    assert_saves_as(model, "gpucd.model");
}

Test(library, bad_arrays_are_refused_with_their_place)
{
    gpucd_model *model;
    gpucd_data *data;
    const int64_t starts[] = {0, 1, 2}, beyond[] = {0, 5}, negative[] = {0, -1}, falling[] = {0, 3, 2};
    const struct {
        const int64_t *indptr, *indices;
        size_t labels;
        const char *words;
    } cases[] = {{starts, beyond, 2, "element 1 of \"indices\" is 5"},
                 {starts, negative, 2, "element 1 of \"indices\" is -1"},
                 {falling, starts, 2, "out of order"},
                 {starts, starts, 3, "there are 3 labels, but the matrix has 2 rows"},
                 {starts, starts, 0, "the matrix has no labels"}};
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        assert_ok(gpucd_data_from_sparse(context, i % 2, 2, 2, 2, GPUCD_I64, cases[i / 2].indptr,
                                         cases[i / 2].indices, GPUCD_F64, NULL, &data));
        if (cases[i / 2].labels)
            assert_ok(gpucd_data_set(context, data, "labels", labels, cases[i / 2].labels));
        assert_refused(gpucd_train(context, NULL, data, NULL, NULL, &model), GPUCD_FAILED,
                       cases[i / 2].words);
        cr_assert_null(model);
        gpucd_data_free(data);
    }
    assert_refused(gpucd_data_from_dense(context, GPUCD_BY_ROW, 2, 2, GPUCD_F32, NULL, &data),
                   GPUCD_BAD_USAGE, "is NULL");
    labels[40] = 2;
    assert_refused(gpucd_train(context, options_of("loss=logistic"), table, NULL, NULL, &model), GPUCD_FAILED,
                   "the matrix: row 41: a third label");
    weights[9] = -1;
    assert_ok(gpucd_data_set(context, table, "weights", weights, ROWS));
    assert_refused(gpucd_train(context, NULL, table, NULL, NULL, &model), GPUCD_FAILED,
                   "the weights: row 10: -1 is negative");
    weights[9] = 1;
    x[1][2] = NAN;
    assert_refused(gpucd_train(context, NULL, table, NULL, NULL, &model), GPUCD_FAILED,
                   "the matrix: row 2: the value in column 2 is NaN");
}

static int cancel_later(void *events_left, gpucd_event event, const char *text, size_t size, double number)
{
    (void)event, (void)text, (void)size, (void)number;
    return --*(int *)events_left == 0;
}

static int open_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    cr_assert_not_null(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* LeakSanitizer judges the memory. */
Test(backend_library, a_hundred_fits_of_which_some_are_cancelled_or_fail_leave_nothing)
{
    const struct {
        const gpucd_options *options;
        gpucd_status status;
    } kinds[] = {
        {options_of("alpha=0.01 gpus=0,0"), GPUCD_OK},
        {options_of("cv=3 path=3 plot=plot.svg checkpoint=progress"), GPUCD_OK},
        {options_of("max-passes=1 tol=1e-12 alpha=0.001"), GPUCD_UNCONVERGED},
        {options_of("loss=gamma"), GPUCD_FAILED},
        {options_of("weights=rows.svm"), GPUCD_FAILED},
        {options_of("class-weight=8=2"), GPUCD_FAILED},
        {options_of("path=3 alpha=1"), GPUCD_BAD_USAGE},
    };
    gpucd_model_free(trained("", table));
    const int files = open_files();
    int events_left, cancelled = 0;
    gpucd_context *cancelling = gpucd_context_new(cancel_later, &events_left);
    for (int fit = 0; fit < 100; fit++) {
        gpucd_model *model;
        const bool cancels = fit % 7 < 2 && fit % 3 > 0;
        events_left = cancels ? 1 + fit / 14 : -1;
        const gpucd_status status =
            gpucd_train(cancelling, kinds[fit % 7].options, table, NULL, NULL, &model);
        cr_assert_eq(status, cancels ? GPUCD_CANCELLED : kinds[fit % 7].status, "fit %d: %s", fit,
                     gpucd_error(cancelling));
        cr_assert_eq(model != NULL, status == GPUCD_OK || status == GPUCD_UNCONVERGED);
        cancelled += cancels;
        gpucd_model_free(model);
    }
    gpucd_context_free(cancelling);
    cr_assert(cancelled == 20 && open_files() == files);
}

Test(library, cancelling_at_any_event_leaves_the_old_file_or_the_whole_new_one)
{
    gpucd_ok("train rows.svm -m old");
    assert_status(shell("cp old new && gpucd update rows.svm -m new"), 0);
    int events_left, after = 0;
    gpucd_context *cancelling = gpucd_context_new(cancel_later, &events_left);
    const gpucd_options *options = options_of("json=true");
    gpucd_status status;
    do {
        assert_status(shell("cp old gpucd.model"), 0);
        events_left = ++after;
        status = gpucd_update(cancelling, options, table, NULL, NULL, NULL);
        cr_assert(same_files("gpucd.model", status == GPUCD_CANCELLED ? "old" : "new"));
    } while (status == GPUCD_CANCELLED);
    cr_assert(status == GPUCD_OK && after > 3);
    gpucd_context_free(cancelling);

    gpucd_cancel(context);
    assert_refused(gpucd_evaluate(context, NULL, NULL, table), GPUCD_CANCELLED, "cancelled");
    assert_ok(gpucd_evaluate(context, NULL, NULL, table));
}

typedef struct {
    pthread_t thread;
    const gpucd_options *options;
    int failures;
} trainer;

static void *train_often(void *argument)
{
    trainer *self = argument;
    gpucd_context *own = gpucd_context_new(NULL, NULL);
    for (int i = 0; i < 5; i++)
        self->failures += gpucd_train(own, self->options, table, NULL, NULL, NULL) != GPUCD_OK;
    gpucd_context_free(own);
    return NULL;
}

Test(backend_library, threads_train_at_once_and_get_the_same_bytes)
{
    enum { THREADS = 10 };
    gpucd_ok("train " MATRIX " --alpha 0.01 -m lasso");
    gpucd_ok("train " MATRIX " --loss squared -m ridge");
    trainer trainers[THREADS] = {0};
    for (int i = 0; i < THREADS; i++)
        trainers[i].options = options_of(
            text_of("%s threads=%d model=%d", i % 2 ? "alpha=0.01" : "loss=squared", 1 + i % 3, i));
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&trainers[i].thread, NULL, train_often, &trainers[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(trainers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        cr_assert(trainers[i].failures == 0 && same_files(text_of("%d", i), i % 2 ? "lasso" : "ridge"),
                  "thread %d", i);
}

static int count_decimal_points(void *count, gpucd_event event, const char *text, size_t size, double number)
{
    (void)event, (void)text, (void)size, (void)number;
    *(int *)count += *localeconv()->decimal_point == '.';
    return 0;
}

Test(library, the_callers_locale_threads_and_streams_are_left_alone)
{
    if (shell("localedef -i de_DE -f UTF-8 ./de_DE.UTF-8").status != 0)
        cr_skip_test("the locales package is not installed");
    /* Numbers this long go to strtod, on several of the reader's threads. */
    assert_status(shell("for i in {1..30000}; do echo $((i %% 2)).500000000000000000000001 $((i %% "
                        "9)):1.2500000000000000000000001; done > long.svm"),
                  0);
    gpucd_ok("train long.svm --loss huber --lambda 0.25 --delta 0.5");
    setenv("LOCPATH", keep(getcwd(NULL, 0)), 1);
    cr_assert_not_null(setlocale(LC_NUMERIC, "de_DE.UTF-8"));
    omp_set_num_threads(5);
    const int printed = open("printed", O_WRONLY | O_CREAT, S_IRWXU), out = dup(STDOUT_FILENO),
              err = dup(STDERR_FILENO);
    int points = 0;
    gpucd_context *watching = gpucd_context_new(count_decimal_points, &points);
    gpucd_data *data;
    gpucd_model *model;
    assert_ok(gpucd_data_from_paths(context, (const char *[]){"long.svm"}, 1, &data));
    const gpucd_options *options = options_of("loss=huber lambda=0.25 delta=0.5 threads=3 json=true");

    dup2(printed, STDOUT_FILENO), dup2(printed, STDERR_FILENO);
    const gpucd_status status = gpucd_train(watching, options, data, NULL, NULL, &model);
    (void)fflush(NULL);
    dup2(out, STDOUT_FILENO), dup2(err, STDERR_FILENO);
    cr_assert(status == GPUCD_OK && points == 0 && omp_get_max_threads() == 5);
    cr_assert_str_empty(read_file("printed", NULL));
    assert_contains(gpucd_report(watching), "\"lambda\":0.25,");
    assert_saves_as(model, "gpucd.model");
    cr_assert_str_eq(text_of("%.1f", 1.5), "1,5");
    gpucd_context_free(watching);
    gpucd_data_free(data);
}

Test(library, the_manuals_example_builds_against_the_installed_library)
{
#ifdef __SANITIZE_ADDRESS__
    static const char flags[] = "-fsanitize=address,undefined";
#else
    static const char flags[] = "";
#endif
    const char *build = dirname(text_of("%s", getenv("GPUCD_TEST_BINARY")));
    if (!file_exists(text_of("%s/Makefile", build)))
        cr_skip_test("the program is not in its build folder");
    const outcome result = shell(
        "set -e; sed -n '/^```c$/,/^```$/{/```/!p}' '%s' > example.c; (($(wc -l < example.c) < 40));"
        "env -u MAKEFLAGS make -s -C '%s' install DESTDIR=$PWD/root >&2;"
        "export PKG_CONFIG_SYSROOT_DIR=$PWD/root PKG_CONFIG_PATH=$(dirname $(find $PWD/root -name gpucd.pc));"
        "export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1;"
        "cc -std=c99 -Wall -Wextra -pedantic -Werror %s example.c $(pkg-config --cflags --libs gpucd) -o "
        "example;"
        "nm -D --defined-only $PKG_CONFIG_PATH/../libgpucd.so | awk '$3 !~ /^gpucd_/ {exit 1}';"
        "LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. ./example",
        source_path("docs/library.md"), build, flags);
    assert_status(result, 0);
    /* scikit-learn's LogisticRegression, with C = 1 / (0.1 * 4). */
    cr_assert_str_eq(result.out, "0.8808\n0.8243\n0.1757\n0.1192\n");
}
