/* dump, info and convert. */
#include "support/support.h"

/* In LIBLINEAR's format, which can be written by hand: keys 1 to 4, then the bias. */
static void write_model(void)
{
    write_file("gpucd.model", "solver_type L2R_LR\nnr_class 2\nlabel 1 0\nnr_feature 4\nbias 1\nw\n"
                              "0.1\n0\n-3\n3\n0.5\n");
}

Test(dump, prints_the_bias_and_nonzero_weights_to_17_digits)
{
    write_model();
    cr_assert_str_eq(gpucd_ok("dump").out, "bias\t0.5\n1\t0.10000000000000001\n3\t-3\n4\t3\n");
}

Test(dump, top_is_by_magnitude_then_by_key)
{
    write_model();
    cr_assert_str_eq(gpucd_ok("dump --top 2").out, "bias\t0.5\n3\t-3\n4\t3\n");
    cr_assert_str_eq(gpucd_ok("dump --top 99").out, "bias\t0.5\n3\t-3\n4\t3\n1\t0.10000000000000001\n");
    cr_assert_str_eq(gpucd_ok("dump --top 0").out, "bias\t0.5\n");
}

Test(dump, names_stay_one_harmless_column)
{
    write_model();
    write_file("names.tsv", "9\tunused\r\n3\tcaf\xc3\xa9 \"au\"\tlait\033[2J\xe9\r\n");
    cr_assert_str_eq(gpucd_ok("dump --top 2 --names names.tsv").out,
                     "bias\t0.5\n3\t-3\tcaf\xc3\xa9 \"au\"\\x09lait\\x1b[2J\xef\xbf\xbd\n4\t3\t\n");
    const char *json = gpucd_ok("dump --top 1 --names names.tsv --format json").out;
    assert_contains(keep(cJSON_PrintUnformatted(parse_json(json))),
                    "\\\"au\\\"\\tlait\\u001b[2J\xef\xbf\xbd");
}

Test(dump, softmax_has_a_column_for_each_class)
{
    write_file("rows.svm", "0.1 1:1\n2 2:1\n40 3:1\n40 3:1\n");
    gpucd_ok("train rows.svm --loss softmax");
    const char *top = gpucd_ok("dump --top 1").out;
    cr_assert(strncmp(top, "class\t0.1\t2\t40\nbias\t", strlen("class\t0.1\t2\t40\nbias\t")) == 0, "%s", top);
    const model_dump model = dump_model("gpucd.model");
    cr_assert(model.outputs == 3 && model.count == 3 && dump_weight(&model, 3, 2) > 0);
}

Test(dump, refuses_before_printing_anything)
{
    assert_fails(gpucd("dump"), 1, "gpucd.model: No such file");
    write_model();
    assert_fails(gpucd("dump --format xgboost --top 1"), 2, "--class and --names need");
    const outcome result = gpucd("dump --names missing.tsv");
    assert_fails(result, 1, "missing.tsv");
    cr_assert_str_empty(result.out);
}

/* The weights are 100, 2 and 30, and the deviations 0.005, 50 and 0.5. */
Test(backend_importance, is_weight_times_deviation)
{
    write_file("rows", "0\n1 1:0.01\n200 2:100\n201 1:0.01 2:100\n30 3:1\n31 1:0.01 3:1\n230 2:100 3:1\n231 "
                       "1:0.01 2:100 3:1\n");
    const char *const ways[] = {"", "--compact", "--gpus 0,0 --split rows", "--gpus 0,0 --split columns"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        gpucd_ok("train rows --loss squared --lambda 0 %s", ways[i]);
        cr_assert_str_eq(shell("gpucd dump --sort importance | cut -f 1 | xargs").out, "bias 2 3 1\n");
    }
    cr_assert_str_eq(shell("gpucd dump --top 2 | cut -f 1 | xargs").out, "bias 1 3\n");
    assert_status(gpucd_with_input("0.1 0:1\n", "update"), 0);
    cr_assert_str_eq(shell("gpucd dump --sort importance --top 3 | cut -f 1 | xargs").out, "bias 2 3 1\n");
    assert_fails(gpucd("dump --sort importance -m '%s'", source_path("tests/io/files/logistic.liblinear")), 1,
                 "standard deviations");
}

Test(info, describes_a_dataset)
{
    const outcome result =
        gpucd_with_input("1:3 7:0.1 7:0.1 0:-2\n# note\n-1\n1 18446744073709551615:5 7:1\n", "info -");
    assert_status(result, 0);
    cr_assert_str_eq(result.out,
                     "kind\tdataset\nrows\t3\nfeatures\t3\nentries\t4\nempty_rows\t1\nlongest_row\t2\n"
                     "min_key\t0\nmax_key\t18446744073709551615\nmin_value\t-2\nmax_value\t5\n"
                     "total_weight\t5\nmin_label\t-1\nmax_label\t1\nmean_label\t0.6\n"
                     "labels\t-1\t1\nlabels\t1\t2\n");
    cr_assert_eq(json_number(parse_json(gpucd_ok("info --json -").out), "rows"), 0);
}

Test(info, counts_many_keys_exactly_on_many_threads)
{
    assert_status(shell("seq 400000 | awk '{print $1, $1 \":1\", $1 + 1 \":1\"}' > rows.svm"), 0);
    const cJSON *facts = parse_json(gpucd_ok("info --json rows.svm rows.svm --threads 4").out);
    cr_assert_eq(json_number(facts, "rows"), 800000);
    cr_assert_eq(json_number(facts, "features"), 400001);
    cr_assert_eq(json_number(facts, "mean_label"), 200000.5);
    cr_assert_not(cJSON_HasObjectItem(facts, "labels"));
}

Test(info, agrees_with_the_reference_datas_own_counts)
{
    const cJSON *facts = parse_json(gpucd_ok("info --json '%s'", shared_data("sms_spam.svm.gz")).out);
    cr_assert_eq(json_number(facts, "rows"), 5574);
    cr_assert_eq(json_number(facts, "features"), 8745);
    cr_assert_eq(json_number(facts, "empty_rows"), 2);
}

Test(info, describes_a_model)
{
    write_model();
    assert_contains(gpucd_ok("info gpucd.model").out,
                    "kind\tmodel\nformat\tliblinear\nloss\tlogistic\nlabels\t0\t1\n");

    write_file("rows.svm", "3 1:1 2:0.001\n-3 1:-1\n");
    gpucd_ok("train rows.svm --loss huber --delta 9 --alpha 1 --lambda 0.1");
    const cJSON *facts = parse_json(gpucd_ok("info --json -m gpucd.model").out);
    cr_assert_str_eq(json_text(facts, "loss"), "huber");
    cr_assert(json_number(facts, "delta") == 9 && json_number(facts, "lambda") == 0.1);
    cr_assert(json_number(facts, "features") == 2 && json_number(facts, "nonzeros") == 1);
    cr_assert_not(json_bool(facts, "updated_online"));
    assert_contains(shell("cat gpucd.model | gpucd info -m -").out, "lambda\t0.1\n");
    assert_fails(gpucd("info -m rows.svm"), 1, "rows.svm");
    assert_fails(gpucd("info -m gpucd.model rows.svm"), 2, "either -m or FILE");
}

Test(backend_info, describes_the_build_and_the_devices)
{
    const cJSON *facts = parse_json(gpucd_ok("info --json --threads 3").out);
    cr_assert_str_eq(json_text(facts, "version"), PACKAGE_VERSION);
    cr_assert_eq(json_number(facts, "threads"), 3);
    if (json_number(facts, "gpu_count") > 0)
        cr_assert_gt(json_number(json_item(facts, "gpus")->child, "memory_bytes"), 1 << 30);
    else
        assert_fails(gpucd("info --device gpu"), 1, json_text(facts, "gpu_problem"));
}

Test(convert, text_to_columns_to_text_loses_nothing)
{
    static const char rows[] = "0.1:2.5 0:1e-30 18446744073709551615:0.1\n-3\n1 5:0 7:3.4e+38\n";
    write_file("rows.svm", rows);
    assert_contains(gpucd_ok("convert rows.svm -o rows.csc").err, "3 rows and 4 entries");
    gpucd_ok("convert rows.csc -o back.svm");
    gpucd_ok("convert back.svm --to csc -o again");
    cr_assert(same_files("rows.csc", "again"));
    cr_assert_str_eq(gpucd_ok("info rows.csc").out, gpucd_ok("info rows.svm").out);
    cr_assert_str_eq(gpucd_ok("convert rows.svm -o -").out, read_file("back.svm", NULL));
}

Test(convert, may_replace_its_own_input)
{
    write_file("rows.svm", "+1 9:1 2:0.50\r\n");
    gpucd_ok("convert rows.svm -o rows.svm");
    assert_contains(read_file("rows.svm", NULL), " 2:0.5");
}

Test(convert, needs_an_output_and_keeps_the_old_one_after_bad_input)
{
    write_file("rows.svm", "1 1:1\n1 1:x\n");
    assert_fails(gpucd("convert rows.svm"), 2, "needs -o");
    assert_fails(gpucd("convert rows.svm -o rows.svm.gz"), 2, "--to csc or --to svm");
    write_file("old.svm", "old");
    assert_fails(gpucd("convert rows.svm -o old.svm"), 1, "rows.svm:2: ");
    cr_assert_str_eq(read_file("old.svm", NULL), "old");
}
