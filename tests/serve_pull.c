/* gpucd pull. */
#include "serve_support.h"

static const float embedding[3][2] = {{1, 2}, {0.5F, -4}, {0.1F, 30}};

static void save_embedding(const uint64_t *keys)
{
    const cd_tensor tensors[] = {{"weights", CD_F32, 2, {3, 2}, embedding}, {"keys", CD_U64, 1, {3}, keys}};
    save_tensors("table", tensors, keys ? 2 : 1);
}

static const char *pull(const char *lines, const char *options)
{
    const outcome result = gpucd_with_input(lines, "pull -m table %s", options);
    assert_status(result, 0);
    return result.out;
}

Test(backend_pull, rows_in_order_with_zeros_for_padding_and_unknown_keys)
{
    save_embedding((const uint64_t[]){UINT64_MAX, 0, 77});
    const char *lines = "0 18446744073709551615 0\n\n5 77\n";
    cr_assert_str_eq(pull(lines, ""), "0.5\t-4\t1\t2\t0.5\t-4\n\n0\t0\t0.100000001\t30\n");
    cr_assert_str_eq(pull(lines, "--sum --padding-key 77 --gpus 0,0,0"), "2\t-6\n0\t0\n0\t0\n");
}

Test(backend_pull, row_numbers)
{
    save_embedding(NULL);
    cr_assert_str_eq(pull("1 9 0\n", "--padding-key 9 --gpus 0,0"), "0.5\t-4\t0\t0\t1\t2\n");
    assert_fails(gpucd_with_input("2\n9 3\n", "pull -m table --padding-key 9"), 1,
                 ":2: row number 3 is out of range");
}

Test(backend_pull, padded_lists_keep_the_places_of_the_padding_key)
{
    static const int32_t ids[2][3] = {{1, -1, 0}, {0, -1, 7}}, lengths[] = {3, 1};
    const cd_tensor tensors[] = {{"ids", CD_I32, 2, {2, 3}, ids}, {"lengths", CD_I32, 1, {2}, lengths}};
    save_embedding(NULL);
    save_tensors("lists", tensors, 2);
    cr_assert_str_eq(pull("", "lists --padding-key -1"), "0.5\t-4\t0\t0\t1\t2\n1\t2\n");
    save_tensors("lists", tensors, 1);
    assert_fails(gpucd("pull -m table lists --padding-key -1"), 1, "row number 7");
}

Test(pull, halves)
{
    static const uint16_t halves[] = {0x3c00, 0xc100, 0x0001, 0x7bff};
    save_tensors("table", &(cd_tensor){"weights", CD_F16, 2, {1, 4}, halves}, 1);
    cr_assert_str_eq(pull("0\n", ""), "1\t-2.5\t5.96046448e-08\t65504\n");
}

Test(pull, a_model_with_all_its_digits_and_its_state)
{
    cd_model model = model_of((cd_loss){CD_SQUARED, 0}, "", "9", "0.30000000000000004 -2");
    save_model("table", &model);
    cr_assert_str_eq(pull("1 2 3\n", ""), "0.30000000000000004\t-2\t0\n");
    assert_fails(gpucd("pull -m table --extended"), 1, "no update state");
    model.squares = (double[]){3, 4, 5};
    model.total_weight = 1;
    save_model("table", &model);
    cr_assert_str_eq(pull("2\n", "--extended"), "-2\t4\t0\n");
    model.linear = (double[]){6, 7, 8};
    save_model("table", &model);
    cr_assert_str_eq(pull("2 3\n", "--extended"), "-2\t4\t7\t0\t0\t0\n");
}

Test(pull, writes_tensors_that_python_reads)
{
    need_python("numpy, safetensors");
    save_embedding(NULL);
    cr_assert_str_eq(pull("1 0\n\n1\n", "-o rows"), "");
    pull("1 0\n\n", "--sum -o sums");
    pull("", "-o none");
    write_file("show.py", "from safetensors.numpy import load_file\n"
                          "for t in map(load_file, ['rows', 'sums', 'none']):\n"
                          "    print(t['values'].dtype, t['values'].tolist(), t['offsets'].tolist())\n");
    cr_assert_str_eq(shell("python3 show.py").out,
                     "float32 [[0.5, -4.0], [1.0, 2.0], [0.5, -4.0]] [0, 2, 2, 3]\n"
                     "float32 [[1.5, -2.0], [0.0, 0.0]] [0, 1, 2]\n"
                     "float32 [] [0]\n");
}

Test(pull, a_wide_table_streams_in_bounded_memory)
{
    enum { WIDTH = 1000, LINES = 30000 };
    static const float zeros[WIDTH];
    save_tensors("table", &(cd_tensor){"weights", CD_F32, 2, {1, WIDTH}, zeros}, 1);
    assert_status(shell("seq %d | sed 's/.*/0/' >keys", LINES), 0);
    const outcome result = gpucd_ok("pull -m table keys --threads 1 >rows");
    assert_numbers(shell("wc -c <rows").out, text_of("%d\n", 2 * WIDTH * LINES), 0);
    cr_assert_lt(result.peak_kib, (long)LINES * WIDTH * (long)sizeof(double) / 1024);
}
