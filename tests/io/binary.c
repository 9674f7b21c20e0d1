/* Binary datasets, as the real SciPy and safetensors packages wrote them (io/files/make.py),
 * and conversion. */
#include "io/rows.h"

#include "dataset/convert.h"
#include "io/tensor/safetensors.h"

static const cd_input_options usual = {.needs_labels = true};

static void convert(const char *from, const char *to, cd_input_options options)
{
    cd_error err = {0};
    cd_input *input;
    cd_converted counts;
    options.unpad = true;
    options.threads = CD_MAX(options.threads, 1);
    if (cd_input_open((char *[]){text_of("%s", from)}, 1, &options, &input, &err) == CD_OK)
        (strstr(to, ".csc") ? cd_convert_to_columns : cd_convert_to_text)(input, options.threads, to, &counts,
                                                                          &err);
    cd_input_close(input);
    cr_assert_eq(err.status, CD_OK, "%s", err.message);
}

Test(io_binary, every_form_gives_the_rows_of_the_text)
{
    const char *const names[] = {"csc.npz",
                                 "csr.npz",
                                 "coo.npz",
                                 "csc-messy.npz",
                                 "csr-messy.npz",
                                 "scipy.csc",
                                 "version-1.csc",
                                 "lengths.safetensors",
                                 "padding.safetensors"};
    convert(fixture("rows.svm"), "text.csc", usual);
    for (size_t i = 0; i < CD_LENGTH(names); i++) {
        cd_input_options options = {.needs_labels = true,
                                    .threads = 2,
                                    .piece_bytes = 24,
                                    .has_padding_key = *names[i] == 'p',
                                    .padding_key = UINT64_MAX,
                                    .labels.name = strstr(names[i], ".npz") ? fixture("labels.txt") : NULL};
        convert(fixture(names[i]), "again.csc", options);
        cr_assert(same_files("again.csc", "text.csc"), "%s", names[i]);
        if (strcmp(names[i], "csr-messy.npz") == 0)
            continue; /* Its keys arrive in its own order. */
        assert_status(shell("gzip < %s > packed", names[i]), 0);
        cr_assert_str_eq(rows_of(names[i], options), read_file("rows.svm", NULL), "%s", names[i]);
        cr_assert_str_eq(rows_of("packed", options), read_file("rows.svm", NULL), "%s", names[i]);
    }
}

Test(io_binary, text_and_binary_files_mix)
{
    const reading mixed = read_input(text_of("%s %s scipy.csc", fixture("scipy.csc"), fixture("rows.svm")),
                                     (cd_input_options){.threads = 3, .piece_bytes = 16}, true);
    cr_assert_str_eq(mixed.rows, shell("cat rows.svm rows.svm rows.svm").out);
    assert_contains(mixed.places, "scipy.csc: row 6 rows.svm:1 ");
}

Test(io_binary, columns_are_handed_on_without_empty_ones)
{
    cd_error err = {0};
    cd_input *input;
    const cd_host_columns *x;
    cr_assert_eq(cd_input_open((char *[]){text_of("%s", fixture("scipy.csc"))}, 1, &usual, &input, &err),
                 CD_OK);
    cr_assert_eq(cd_input_columns(input, &x, &err), CD_OK);
    cr_assert(x && x->rows == 6 && x->count == 4 && !x->weights && x->labels[3] == 1);
    cr_assert_arr_eq(x->keys, ((uint64_t[]){1, 2, 3, 5}), 4 * sizeof *x->keys);
    cr_assert_arr_eq(x->start, ((int64_t[]){0, 3, 5, 8, 11}), 5 * sizeof *x->start);
    cr_assert_arr_eq(x->row, ((uint32_t[]){0, 3, 5, 1, 3, 0, 4, 5, 1, 3, 5}), 11 * sizeof *x->row);
    cr_assert(x->values[1] == 4 && x->values[10] == 3);
    cd_input_close(input);

    cr_assert_eq(cd_input_open((char *[]){text_of("%s", fixture("csc-messy.npz"))}, 1, &(cd_input_options){0},
                               &input, &err),
                 CD_OK);
    cr_assert_eq(cd_input_columns(input, &x, &err), CD_OK);
    cr_assert_null(x);
    cd_input_close(input);
}

Test(io_binary, text_to_columns_to_text_loses_nothing)
{
    const char *text =
        "0.1:0 0:0 7:-0 18446744073709551615:1e-45\n-2.5\n0.30000000000000004:1e+20 7:0.1 9:3.4028235e+38\n";
    write_file("in", text);
    convert("in", "a.csc", usual);
    convert("a.csc", "out", usual);
    cr_assert_str_eq(rows_of("out", usual), rows_of("in", usual));

    write_file("in", random_text(3, 20000));
    convert("in", "a.csc", usual);
    convert("in", "b.csc", (cd_input_options){.threads = 3, .piece_bytes = 5000});
    convert("a.csc", "out", (cd_input_options){.threads = 3, .piece_bytes = 5000});
    convert("out", "c.csc", usual);
    cr_assert(same_files("a.csc", "b.csc") && same_files("a.csc", "c.csc"));
    write_file("before", rows_of("in", usual));
    write_file("after", rows_of("a.csc", usual));
    assert_status(shell("cells() { awk '{ for (i = 1; i <= NF; i++) print NR, $i }' $1 | sort; }; cmp "
                        "<(cells before) <(cells after)"),
                  0);
}

Test(io_binary, rows_without_labels_or_entries_survive)
{
    write_file("in", "3:1\n\n\n");
    const cd_tensor tensors[] = {{"indptr", CD_I64, 1, {2}, (int64_t[]){0, 1}},
                                 {"keys", CD_U64, 1, {1}, (uint64_t[]){3}},
                                 {"indices", CD_I32, 1, {1}, (int32_t[]){0}},
                                 {"data", CD_F32, 1, {1}, (float[]){1}}};
    const cd_tensor_list list = {tensors, CD_LENGTH(tensors), &(cd_note){"rows", "3"}, 1};
    cr_assert_eq(cd_safetensors_write("a.csc", &list, false, &(cd_error){0}), CD_OK);
    convert("a.csc", "out", (cd_input_options){0});
    cr_assert(same_files("in", "out"));
    assert_contains(read_input("a.csc", usual, false).error, "--labels");
}

#define VECTOR(name, type, c_type, ...)                                                                      \
    ((cd_tensor){name, type, 1, {sizeof((c_type[]){__VA_ARGS__}) / sizeof(c_type)}, (c_type[]){__VA_ARGS__}})
#define GRID(name, type, c_type, ...) ((cd_tensor){name, type, 2, {2, 2}, (c_type[]){__VA_ARGS__}})

/* The error from reading `good` with one tensor added or replaced. */
static const char *error_with(const cd_tensor *good, size_t count, cd_tensor bad)
{
    cd_tensor tensors[8] = {bad};
    size_t used = 1;
    for (size_t i = 0; i < count; i++)
        if (strcmp(good[i].name, bad.name) != 0)
            tensors[used++] = good[i];
    enter_scratch();
    cr_assert_eq(cd_safetensors_write("bad", &(cd_tensor_list){.tensors = tensors, .tensor_count = used},
                                      false, &(cd_error){0}),
                 CD_OK);
    return read_input("bad", usual, false).error;
}

typedef struct {
    cd_tensor tensor;
    const char *cause;
} fault;

Test(io_binary, inconsistent_columns_are_refused)
{
    const cd_tensor good[] = {VECTOR("indptr", CD_I32, int32_t, 0, 2, 3),
                              VECTOR("indices", CD_I32, int32_t, 0, 1, 1),
                              VECTOR("data", CD_F32, float, 1, 2, 3), VECTOR("labels", CD_F32, float, 0, 1)};
    cr_assert_str_empty(error_with(good, 4, VECTOR("unknown", CD_U8, uint8_t, 1)));
    const fault faults[] = {{VECTOR("indptr", CD_I32, int32_t, 0, 4, 3), "out of order"},
                            {VECTOR("indptr", CD_I32, int32_t, 0, -1, 3), "out of order"},
                            {VECTOR("indptr", CD_I32, int32_t, 1, 2, 3), "start with 0"},
                            {VECTOR("indptr", CD_I64, int64_t, 0, 2, INT64_MAX), "ends at"},
                            {VECTOR("indptr", CD_F32, float, 0, 2, 3), "integers"},
                            {VECTOR("indices", CD_I32, int32_t, 0, 2, 1), "out of range"},
                            {VECTOR("indices", CD_I32, int32_t, -1, 1, 1), "is -1, out of range"},
                            {VECTOR("indices", CD_I64, int64_t, 0, 1, 4294967296), "out of range"},
                            {VECTOR("data", CD_F32, float, 1, NAN, 3), "NaN"},
                            {VECTOR("data", CD_F64, double, 1, 1e39, 3), "range of a float"},
                            {VECTOR("data", CD_F32, float, 1, 2), "3 are needed"},
                            {VECTOR("labels", CD_F32, float, 0, INFINITY), "row 2: the label"},
                            {VECTOR("keys", CD_I64, int64_t, 5, -1), "negative"},
                            {VECTOR("keys", CD_U64, uint64_t, 5), "2 are needed"},
                            {VECTOR("row_weights", CD_F64, double, 1, -1), "row 2: the weight is negative"}};
    for (size_t i = 0; i < CD_LENGTH(faults); i++)
        assert_contains(error_with(good, 4, faults[i].tensor), faults[i].cause);
}

Test(io_binary, inconsistent_padded_batches_are_refused)
{
    const cd_tensor good[] = {GRID("ids", CD_I32, int32_t, 1, 2, 3, -1),
                              VECTOR("lengths", CD_I32, int32_t, 2, 1),
                              VECTOR("labels", CD_F32, float, 0, 1)};
    cr_assert_str_empty(error_with(good, 3, GRID("values", CD_F32, float, 1, 2, 3, NAN)));
    const fault faults[] = {{VECTOR("lengths", CD_I32, int32_t, 2, 3), "row 2: its length, 3, is beyond"},
                            {VECTOR("lengths", CD_I32, int32_t, 2, -1), "negative"},
                            {VECTOR("lengths", CD_I32, int32_t, 2, 2), "row 2: an id is negative"},
                            {VECTOR("lengths", CD_I32, int32_t, 2), "2 are needed"},
                            {GRID("values", CD_F16, uint16_t, 0, 0x7c00, 0, 0), "row 1: a value is NaN"},
                            {VECTOR("values", CD_F32, float, 1, 1, 1, 1), "shape"},
                            {VECTOR("labels", CD_F32, float, 0), "has 2 rows"},
                            {GRID("ids", CD_F32, float, 1, 2, 3, 4), "I32, I64 or U64"}};
    for (size_t i = 0; i < CD_LENGTH(faults); i++)
        assert_contains(error_with(good, 3, faults[i].tensor), faults[i].cause);
}

Test(io_binary, truncation_and_damage_are_refused)
{
    const char *const names[] = {"scipy.csc", "lengths.safetensors", "csr.npz", "csc.npz"};
    for (size_t i = 0; i < CD_LENGTH(names); i++) {
        size_t size;
        char *bytes = read_file(fixture(names[i]), &size);
        const char *expected = rows_of(names[i], (cd_input_options){0});
        for (size_t at = 5; at < size; at++) {
            write_bytes("cut", bytes, at);
            cr_assert_str_not_empty(read_input("cut", (cd_input_options){0}, false).error, "%s cut at %zu",
                                    names[i], at);
            bytes[at] ^= 1;
            write_bytes("flipped", bytes, size);
            bytes[at] ^= 1;
            const reading result = read_input("flipped", (cd_input_options){0}, false);
            if (strstr(names[i], ".npz"))
                cr_assert(*result.error || strcmp(result.rows, expected) == 0, "%s flipped at %zu", names[i],
                          at);
        }
    }
}

Test(io_binary, labels_must_match)
{
    write_file("two", "1\n0\n");
    assert_contains(read_input(fixture("csr.npz"), usual, false).error, "--labels");
    assert_contains(read_input("csr.npz", (cd_input_options){.labels.name = "two"}, false).error,
                    "2 labels, but csr.npz has 6 rows");
    assert_contains(read_input("two", (cd_input_options){.labels.name = "two"}, false).error, "is text");
}

Test(io_binary, scipy_reads_our_columns_and_we_read_any_of_its_types)
{
    need_python("scipy, safetensors");
    convert(fixture("rows.svm"), "ours.csc", usual);
    write_file("check.py", "import numpy as np, scipy.sparse as sp\n"
                           "from safetensors.numpy import load_file\n"
                           "t = load_file('ours.csc')\n"
                           "x = sp.csc_matrix((t['data'], t['indices'], t['indptr']), "
                           "shape=(len(t['labels']), len(t['keys'])))\n"
                           "x.check_format()\n"
                           "assert (x.toarray() == sp.load_npz('csr.npz').toarray()[:, t['keys']]).all()\n"
                           "for kind in 'bool i1 u2 i4 i8 f4 f8'.split():\n"
                           "    sp.save_npz(kind, sp.csr_matrix(np.array([[0, 1], [1, 0]], dtype=kind)))\n"
                           "sp.save_npz('wide', sp.csr_matrix(([2.0], [2**40], [0, 1]), shape=(1, 2**41)))\n"
                           "sp.save_npz('tall', sp.coo_matrix((2**30, 1)))\n"
                           "sp.save_npz('complex', sp.csr_matrix(np.array([[1j]])))\n"
                           "sp.save_npz('bsr', sp.bsr_matrix(np.eye(2)))\n"
                           "np.savez('dense', x=np.eye(2))\n");
    fixture("csr.npz");
    assert_status(shell("python3 check.py"), 0);
    const cd_input_options bare = {0};
    cr_assert_str_eq(rows_of("bool.npz i1.npz u2.npz i4.npz i8.npz f4.npz f8.npz", bare),
                     shell("for i in {1..7}; do printf ' 1:1\\n 0:1\\n'; done").out);
    cr_assert_str_eq(rows_of("wide.npz", bare), " 1099511627776:2\n");
    assert_contains(read_input("tall.npz", bare, false).error, "claims 1073741824 rows");
    assert_contains(read_input("complex.npz", bare, false).error, "real floats");
    assert_contains(read_input("bsr.npz", bare, false).error, "tocsr");
    assert_contains(read_input("dense.npz", bare, false).error, "save_npz");
}
