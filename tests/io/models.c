/* Our model file, tables, and other tools' models. */
#include "io/rows.h"

#include "io/model/embedding.h"
#include "io/model/model_file.h"

#include <stdlib.h>

/* What io/files/version-1.model holds. */
static cd_model sample(void)
{
    static double classes[] = {-1, 0.1, 40}, weights[] = {1, -2, 0.1, 0, 0, 0}, bias[] = {0.5, -1e-300, 3};
    static double squares[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, linear[] = {-1, -2, -3, -4, -5, -6, -7, -8, -9};
    static uint64_t keys[] = {0, UINT64_MAX};
    return (cd_model){.loss = {CD_SOFTMAX, 0},
                      .outputs = 3,
                      .class_count = 3,
                      .classes = classes,
                      .count = 2,
                      .keys = keys,
                      .weights = weights,
                      .bias = bias,
                      .alpha = 0.1 + 0.2,
                      .lambda = 1e-7,
                      .fits_bias = true,
                      .needs_offsets = true,
                      .options = "{\"seed\":\"7\"}",
                      .total_weight = 12.5,
                      .squares = squares,
                      .linear = linear};
}

static void save(const char *path, const cd_model *model)
{
    enter_scratch();
    cd_error err = {0};
    cr_assert_eq(cd_model_write(path, model, NULL, &err), CD_OK, "%s", err.message);
}

/* Lives until the test ends. */
static cd_model load(const char *path)
{
    cd_error err = {0};
    cd_model model;
    cr_assert_eq(cd_model_read(path, &model, &err), CD_OK, "%s", err.message);
    void *arrays[] = {model.classes,         model.keys,        model.weights,       model.bias,
                      model.options,         model.squares,     model.linear,        model.scales,
                      model.learned,         model.moments,     model.class_weights, model.factors.keys,
                      model.factors.numbers, model.bounds.keys, model.bounds.numbers};
    for (size_t i = 0; i < CD_LENGTH(arrays); i++)
        if (arrays[i])
            keep(arrays[i]);
    return model;
}

static const char *error_loading(const char *path)
{
    cd_error err = {0};
    cd_model model;
    cr_assert_eq(cd_model_read(path, &model, &err), CD_FAILED, "%s was read", path);
    return text_of("%s", err.message);
}

static void assert_is_sample(const cd_model got)
{
    const cd_model s = sample();
    cr_assert(got.loss.kind == s.loss.kind && got.outputs == 3 && got.class_count == 3 && got.count == 2);
    cr_assert(got.alpha == s.alpha && got.lambda == s.lambda && got.total_weight == s.total_weight);
    cr_assert(got.fits_bias && got.needs_offsets);
    cr_assert_str_eq(got.options, s.options);
    cr_assert_arr_eq(got.classes, s.classes, 3 * sizeof(double));
    cr_assert_arr_eq(got.keys, s.keys, 2 * sizeof(uint64_t));
    cr_assert_arr_eq(got.weights, s.weights, 6 * sizeof(double));
    cr_assert_arr_eq(got.bias, s.bias, 3 * sizeof(double));
    cr_assert_arr_eq(got.squares, s.squares, 9 * sizeof(double));
    cr_assert_arr_eq(got.linear, s.linear, 9 * sizeof(double));
}

Test(io_models, version_1_opens_whole)
{
    assert_is_sample(load(fixture("version-1.model")));
}

Test(io_models, a_round_trip_keeps_every_byte)
{
    const cd_model model = sample();
    save("a", &model);
    const cd_model again = load("a");
    assert_is_sample(again);
    save("b", &again);
    cr_assert(same_files("a", "b"));
    assert_status(shell("gzip a"), 0);
    assert_is_sample(load("a.gz"));
}

Test(io_models, any_flipped_bit_or_cut_is_refused)
{
    size_t size;
    char *bytes = read_file(fixture("version-1.model"), &size);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= (char)(1 << bit % 8);
        write_bytes("bad", bytes, size);
        bytes[bit / 8] ^= (char)(1 << bit % 8);
        error_loading("bad");
        cd_embedding *table;
        cr_assert_eq(cd_embedding_read("bad", NULL, true, &table, &(cd_error){0}), CD_FAILED, "bit %zu", bit);
    }
    for (size_t cut = 9; cut < size; cut++) {
        write_bytes("bad", bytes, cut);
        assert_contains(error_loading("bad"), "truncated");
    }
}

Test(io_models, a_nan_is_never_written)
{
    const cd_model model = sample();
    save("m", &model);
    model.bias[1] = NAN;
    cd_error err = {0};
    cd_model_write("m", &model, NULL, &err);
    assert_contains(err.message, "NaN");
    cr_assert_eq(load("m").bias[1], -1e-300);
}

Test(io_models, python_reads_it_and_the_documented_checksum_holds)
{
    need_python("safetensors, numpy, xxhash");
    const cd_model model = sample();
    save("m", &model);
    write_file(
        "check.py",
        "import json, safetensors, xxhash\n"
        "f = safetensors.safe_open('m', 'np')\n"
        "assert f.get_tensor('keys').tolist() == [0, 2**64 - 1]\n"
        "assert f.get_tensor('weights').tolist() == [[1, -2, 0.1], [0, 0, 0]]\n"
        "assert json.loads(f.metadata()['labels']) == [-1, 0.1, 40]\n"
        "stated = f.metadata()['checksum']\n"
        "blank = open('m', 'rb').read().replace(stated.encode(), b'0' * 16, 1)\n"
        "assert xxhash.xxh3_64_hexdigest(blank) == stated\n"
        "newer = blank.replace(b'\"format_version\":\"1\"', b'\"format_version\":\"3\"')\n"
        "open('newer', 'wb').write(newer.replace(b'0' * 16, xxhash.xxh3_64_hexdigest(newer).encode(), 1))\n");
    assert_status(shell("python3 check.py"), 0);
    assert_contains(error_loading("newer"), "format version 3");
}

Test(io_models, tables_may_be_unaligned)
{
    size_t size;
    const char *bytes = read_file(fixture("table.safetensors"), &size);
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    char *shifted = keep(malloc(size + 1));
    memcpy(shifted, bytes, 8 + length);
    shifted[8 + length] = ' ';
    memcpy(shifted + 9 + length, bytes + 8 + length, size - 8 - length);
    memcpy(shifted, &(uint64_t){length + 1}, sizeof length);
    write_bytes("shifted", shifted, size + 1);

    cd_embedding *table;
    cr_assert_eq(cd_embedding_read("shifted", NULL, true, &table, &(cd_error){0}), CD_OK);
    cr_assert(table->count == 3 && table->width == 2 && !table->model &&
              (uintptr_t)table->weights.data % 2 == 0);
    cr_assert(table->keys[1] == UINT64_MAX && cd_tensor_number(&table->weights, 5) == 1.25);
    cd_embedding_free(table);
}

Test(io_models, a_table_may_not_repeat_a_key)
{
    enter_scratch();
    const cd_tensor tensors[] = {{"weights", CD_F32, 2, {3, 1}, (float[]){1, 2, 3}},
                                 {"keys", CD_I32, 1, {3}, (int32_t[]){4, 2, 4}}};
    cd_error err = {0};
    cd_embedding *table;
    cd_safetensors_write("t", &(cd_tensor_list){.tensors = tensors, .tensor_count = 2}, false, &err);
    cd_embedding_read("t", NULL, true, &table, &err);
    assert_contains(err.message, "key 4 is in \"keys\" twice");
}

Test(io_models, files_are_told_apart)
{
    const struct {
        const char *name;
        cd_file_kind kind;
    } cases[] = {{"version-1.model", CD_FILE_MODEL},
                 {"logistic.json", CD_FILE_XGBOOST},
                 {"logistic.liblinear", CD_FILE_LIBLINEAR},
                 {"table.safetensors", CD_FILE_TABLE},
                 {"scipy.csc", CD_FILE_DATASET},
                 {"rows.svm", CD_FILE_DATASET}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cd_file_kind kind;
        cr_assert_eq(cd_file_identify(fixture(cases[i].name), &kind, &(cd_error){0}), CD_OK);
        cr_assert_eq(kind, cases[i].kind, "%s", cases[i].name);
    }
    assert_contains(error_loading("rows.svm"), "not a model");
    assert_contains(error_loading("scipy.csc"), "not a model");
}

/* A file gets its checksum afterwards, and a pipe beforehand. */
Test(io_models, a_large_model_is_the_same_in_a_file_and_a_pipe)
{
    assert_status(shell("for k in 0 1; do echo $k $(seq -f '%%g:1' $((k * 150000 + 1)) $((k * 150000 + "
                        "150000))); done > rows"),
                  0);
    gpucd_ok("train rows --passes 0 -m file");
    assert_status(
        shell("gpucd train rows --passes 0 -m - | cmp - file && test $(stat -c %%s file) -gt 8388608"), 0);
    assert_contains(gpucd_ok("info file").out, "features\t300000\n");
}
