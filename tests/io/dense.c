/* Dense matrices: .npy and safetensors. NumPy's own files are read in tests/train/outputs.c. */
#include "support/support.h"

#include "base/half.h"
#include "io/tensor/dense_rows.h"
#include "io/tensor/safetensors.h"

static void write_npy(const char *path, const char *header, const void *cells, size_t size)
{
    const size_t length = strlen(header);
    enter_scratch();
    FILE *file = fopen(path, "w");
    (void)fprintf(file, "\x93NUMPY\1%c%c%c%s", 0, (int)length, 0, header);
    cr_assert(fwrite(cells, 1, size, file) == size && fclose(file) == 0);
}

static const char *header_of(const char *type, bool by_column, const char *shape)
{
    return text_of("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", type,
                   by_column ? "True" : "False", shape);
}

Test(dense, every_type_and_order_gives_the_same_rows)
{
    const struct {
        const char *type, *cells, *second;
        size_t size;
    } cases[] = {{"|i1", "\1\0\376\3", "-2", 1},
                 {"|u1", "\1\0\376\3", "254", 1},
                 {">i2", "\0\1\0\0\377\376\0\3", "-2", 2},
                 {"<u2", "\1\0\0\0\376\377\3\0", "65534", 2},
                 {"<f2", "\0\74\0\0\0\300\0\102", "-2", 2},
                 {">f2", "\74\0\0\0\300\0\102\0", "-2", 2},
                 {"<i4", (const char *)(const int32_t[]){1, 0, -2, 3}, "-2", 4},
                 {"<u4", (const char *)(const uint32_t[]){1, 0, 70000, 3}, "70000", 4},
                 {"<i8", (const char *)(const int64_t[]){1, 0, -2, 3}, "-2", 8},
                 {"<u8", (const char *)(const uint64_t[]){1, 0, 70000, 3}, "70000", 8},
                 {"<f4", (const char *)(const float[]){1, 0, 0.5F, 3}, "0.5", 4},
                 {"<f8", (const char *)(const double[]){1, 0, 0.1, 3}, "0.1", 8}};
    write_file("labels", "5\n6\n");
    for (size_t i = 0; i < 2 * CD_LENGTH(cases); i++) {
        write_npy("x.npy", header_of(cases[i / 2].type, i % 2, "2, 2"), cases[i / 2].cells,
                  4 * cases[i / 2].size);
        const char *expected = i % 2 ? text_of("5 0:1 1:%s\n6 1:3\n", cases[i / 2].second)
                                     : text_of("5 0:1\n6 0:%s 1:3\n", cases[i / 2].second);
        cr_assert_str_eq(gpucd_ok("convert x.npy --labels labels -o -").out, expected, "%s",
                         cases[i / 2].type);
    }
    cr_assert_str_eq(shell("gzip < x.npy | gpucd convert --labels labels -o -").out, "5 0:1 1:0.1\n6 1:3\n");

    const cd_tensor tensors[] = {{"features", CD_BOOL, 2, {2, 2}, "\1\0\0\1"},
                                 {"labels", CD_I8, 1, {2}, "\5\6"},
                                 {"row_weights", CD_I8, 1, {2}, "\1\2"}};
    cr_assert_eq(
        cd_safetensors_write("x.safetensors", &(cd_tensor_list){tensors, 3, NULL, 0}, false, &(cd_error){0}),
        CD_OK);
    cr_assert_str_eq(gpucd_ok("convert x.safetensors -o -").out, "5 0:1\n6:2 1:1\n");
}

Test(dense, every_half_is_converted_or_refused)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        const uint16_t half = (uint16_t)bits;
        const cd_dense_rows dense = {.name = "x", .rows = 1, .columns = 1, .cells = &half, .type = CD_F16};
        const float expected = cd_half_value(half);
        float value;
        cd_error err;
        err.status = CD_OK;
        if ((cd_dense_read(&dense, 0, 1, &value, &err) == CD_OK) != isfinite(expected) ||
            (isfinite(expected) && value != expected))
            cr_assert_fail("%04x gives %a", bits, value);
    }
}

Test(dense, any_run_of_rows_is_read_from_either_order)
{
    enum { ROWS = 700, COLUMNS = 37, FIRST = 3, END = 691 };
    static int32_t cells[ROWS * COLUMNS];
    static float out[ROWS][COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        cells[i] = i;
    for (int by_column = 0; by_column < 2; by_column++) {
        const cd_dense_rows dense = {
            .rows = ROWS, .columns = COLUMNS, .cells = cells, .type = CD_I32, .by_column = by_column};
        cr_assert_eq(cd_dense_read(&dense, FIRST, END, *out, &(cd_error){0}), CD_OK);
        int wrong = out[END - FIRST][0] != 0;
        for (int row = FIRST; row < END; row++)
            for (int j = 0; j < COLUMNS; j++)
                wrong += out[row - FIRST][j] != (float)(by_column ? j * ROWS + row : row * COLUMNS + j);
        cr_assert_eq(wrong, 0);
    }
}

Test(dense, a_matrix_of_another_width_is_refused)
{
    const double cells[] = {1, 2, 0, 4, 5, 0, 7, 8}; /* The third column of three is all 0, and so no key. */
    for (size_t columns = 2; columns <= 4; columns++)
        write_npy(text_of("%zu.npy", columns), header_of("<f8", false, text_of("2, %zu", columns)), cells,
                  2 * columns * sizeof *cells);
    write_file("labels", "0\n1\n");
    static const char *const starts[] = {"update --create --loss logistic", "train",
                                         "train --alpha 9 --compact"};
    for (size_t i = 0; i < CD_LENGTH(starts); i++) {
        gpucd_ok("%s 3.npy --labels labels", starts[i]);
        cr_assert_eq(json_number(parse_json(gpucd_ok("info --json gpucd.model").out), "matrix_columns"), 3);
        gpucd_ok("predict 3.npy");
        assert_fails(gpucd("predict 4.npy"), 1,
                     "4.npy: the shape has 4 columns, but the model was trained on 3");
        assert_fails(gpucd("eval 2.npy --labels labels"), 1, "2.npy: the shape has 2 columns, but the model");
    }
    gpucd_ok("train 3.npy --labels labels");
    assert_fails(gpucd("update 4.npy --labels labels"), 1, "4.npy: the shape has 4 columns, but the model");
    assert_fails(gpucd("train 3.npy --labels labels --valid 4.npy --valid-labels labels"), 1,
                 "4.npy: the shape has 4 columns, but the training data has 3");

    /* Text counts its columns from 1, as a rule, and may never name the last ones. */
    assert_status(gpucd_with_input("0 1:1\n1 2:1\n", "train"), 0);
    assert_fails(gpucd("predict 2.npy"), 1, "2 columns, whose keys count from 0, but the model has key 2");
    gpucd_ok("predict 4.npy");
    assert_fails(gpucd("predict 3.npy 4.npy"), 1, "4.npy: the shape has 4 columns, but another file's has 3");
}

Test(dense, faults_are_refused_by_name)
{
    const double cells[] = {1, 2, 3, 4, NAN, 6, 7, -INFINITY, 1, 1e39, 1, 1, 1, 1};
    static const struct {
        const char *type, *shape;
        bool by_column;
        size_t first, count;
        const char *words;
    } cases[] = {
        {"<f8", "2, 3", false, 0, 6, "x.npy: row 2: the value in column 1 is NaN"},
        {"<f8", "2, 3", true, 0, 6, "x.npy: row 1: the value in column 2 is NaN"},
        {"<f8", "2, 1", false, 6, 2, "x.npy: row 2: the value in column 0 is infinite"},
        {"<f8", "2, 2", false, 8, 4, "x.npy: row 1: the value in column 1 is beyond the range of a float"},
        {"<f8", "2,", false, 0, 2, "x.npy: the shape of the features has 1 dimension"},
        {"<f8", "", false, 0, 1, "x.npy: the shape of the features has 0 dimensions"},
        {"<f8", "2, 1, 1, 2", false, 0, 4, "x.npy: the array's shape has 4 dimensions"},
        {"<f8", "2, 0", false, 0, 0, "x.npy: the shape of the features has no columns"},
        {"<f8", "2, 2", false, 0, 3, "x.npy: the file is truncated"},
        {"<f8", "2, 1", false, 0, 3, "x.npy: the file is longer than its shape"},
        {"<f8", "4, 1", false, 0, 4, "there are 2 labels, but x.npy has 4 rows"},
        {"<f8", "4294967296, 4294967296", false, 0, 0, "too large"},
        {"<c8", "2, 1", false, 0, 2, "real floats"},
        {"<U2", "2, 1", false, 0, 2, "holds strings"},
        {"|O", "2, 1", false, 0, 2, "x.npy: the array holds pickled Python objects"}};
    write_file("labels", "0\n1\n");
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        write_npy("x.npy", header_of(cases[i].type, cases[i].by_column, cases[i].shape),
                  cells + cases[i].first, cases[i].count * sizeof *cells);
        assert_fails(gpucd("train x.npy --labels labels"), 1, cases[i].words);
        cr_assert_not(file_exists("gpucd.model"));
    }
    write_npy("x.npy", header_of("<f8", false, "2, 3"), cells, 6 * sizeof *cells);
    assert_status(gpucd_with_input("0 1:1\n1 2:1\n", "train"), 0);
    assert_fails(gpucd("predict x.npy"), 1, "x.npy: row 2: the value in column 1 is NaN");
}
