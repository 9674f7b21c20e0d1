/* What `train` makes of its options, its labels and the files beside the data. */
#include "support/training.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

Test(train, json_describes_the_run)
{
    write_file("rows.svm", "3:3 1:1 8:0.5\n-3 1:-1\n1\n");
    const cJSON *result = train_json("rows.svm");
    assert_near(json_number(result, "rows"), 3, 0);
    assert_near(json_number(result, "features"), 2, 0);
    assert_near(json_number(result, "entries"), 3, 0);
    assert_near(json_number(result, "alpha"), 0, 0);
    assert_near(json_number(result, "lambda"), 0.2, 0);
    assert_near(json_number(result, "nonzeros"), 2, 0);
    cr_assert_str_eq(json_text(result, "loss"), "squared");
    cr_assert_str_eq(json_text(result, "device"), "cpu");
    cr_assert(json_bool(result, "converged") && !cJSON_HasObjectItem(result, "path"));
    static const char *const phases[] = {"load", "columns", "solve", "write"};
    for (size_t i = 0; i < CD_LENGTH(phases); i++)
        cr_assert_leq(json_number(json_item(result, "seconds"), phases[i]),
                      json_number(json_item(result, "seconds"), "total"));
    assert_near(json_number(train_json("rows.svm --alpha 0.1"), "lambda"), 0, 0);
}

Test(train, the_default_loss_follows_the_labels_that_have_weight)
{
    assert_contains(gpucd_with_input("4 1:1\n9 2:1\n5:0 1:1\n", "train").err, "logistic");
    assert_contains(gpucd_with_input("0 1:1\n-0 2:1\n1 1:2\n", "train").err, "logistic");
    assert_contains(gpucd_with_input("4 1:1\n9 2:1\n5 1:1\n", "train").err, "squared");
    const outcome quiet = gpucd_with_input("4 1:1\n9 2:1\n", "train -q");
    cr_assert(quiet.status == 0 && !*quiet.err && !*quiet.out);
}

Test(train, a_bad_label_is_named_by_file_and_line)
{
    write_file("a.svm", "1 1:1\n2 1:2\n");
    write_file("b.svm", "# note\n1 1:1\n\n-4:0 1:1\n0 1:3\n-1 1:1\n");
    assert_fails(gpucd("train a.svm b.svm --loss logistic"), 1, "b.svm:5: a third label, 0");
    assert_fails(gpucd("train a.svm b.svm --loss squared_hinge"), 1, "softmax");
    assert_fails(gpucd("train a.svm b.svm --loss gamma"), 1, "b.svm:5: label 0");
    assert_fails(gpucd("train a.svm b.svm --loss poisson"), 1, "b.svm:6: label -1");
    assert_fails(gpucd("train b.svm a.svm --loss tweedie"), 1, "b.svm:6: label -1");
    assert_fails(gpucd("train a.svm --valid b.svm"), 1, "b.svm:5: label 0 is not among the classes");
    assert_fails(shell("seq 32769 | gpucd train --loss softmax"), 1, ":32769: label 32769");
    assert_fails(gpucd_with_input("0 1:1\n0 2:1\n", "train --loss poisson"), 1, "every label is 0");
    gpucd_ok("convert b.svm -o b.csc");
    assert_fails(gpucd("train b.csc --loss poisson"), 1, "b.csc: row 4: label -1");
    cr_assert(!file_exists("gpucd.model"));

    write_file("weights.txt", "1\n1\n1\n0\n");
    gpucd_ok("train b.svm --loss poisson --weights weights.txt");
}

Test(train, a_bad_label_is_found_among_many_pieces)
{
    assert_status(
        shell("awk 'BEGIN { for (i = 1; i <= 600000; i++) print (i == 500001 || i == 590000 ? -7 : i %% 2), "
              "\"1:1 2:0.25\" }' > many.svm"),
        0);
    assert_fails(gpucd("train many.svm --loss logistic --threads 3"), 1, "many.svm:500001: ");
    assert_fails(gpucd("train many.svm --loss poisson --threads 3"), 1, "many.svm:500001: ");
}

Test(train, options_that_contradict_are_refused_before_any_reading)
{
    static const char *const cases[][2] = {
        {"--path 5 --alpha 1", "--alpha"},
        {"--cv 3 --lambda 1 --l1-ratio 0.5", "--l1-ratio"},
        {"--l1-ratio 0.5", "--path"},
        {"--path 5 --pick 1se", "--cv"},
        {"--cv 3 --valid v", "--valid"},
        {"--valid-weights w", "--valid"},
        {"--valid v --offsets o", "--valid-offsets"},
        {"--loss softmax --offsets o", "softmax"},
        {"--power 1.3", "tweedie"},
        {"--loss squared --delta 2", "huber"},
        {"--passes 3 --max-passes 4", "--passes"},
        {"--json -m /dev/stdout", "standard output"},
        {"--checkpoint gpucd.model", "same file"},
        {"--plot w --weights w", "same file"},
        {"--class-weight 1=2,", "LABEL=W"},
        {"--class-weight 1=-2", "LABEL=W"},
        {"--class-weight 1:2", "LABEL=W"},
        {"--class-weight 1=2,1.0=3", "twice"},
    };
    for (size_t i = 0; i < CD_LENGTH(cases); i++)
        assert_fails(gpucd_with_input("malformed\n", "train %s", cases[i][0]), 2, cases[i][1]);
}

Test(train, files_of_numbers_must_fit_the_rows)
{
    write_file("rows.svm", "1 1:1\n0 2:1\n1 2:2\n");
    write_file("two.txt", "1\n2\n");
    write_file("zeros.txt", "0\n0\n0\n");
    write_file("negative.txt", "1\n-1\n1\n");
    static const char *const cases[][2] = {
        {"--weights two.txt", "two.txt: 2 weights for 3 rows"},
        {"--offsets two.txt", "two.txt: 2 offsets for 3 rows"},
        {"--folds two.txt", "two.txt: 2 fold numbers for 3 rows"},
        {"--valid rows.svm --valid-weights two.txt", "two.txt: 2 weights for 3 rows"},
        {"--weights zeros.txt", "every training row has weight 0"},
        {"--valid rows.svm --valid-weights zeros.txt", "every validation row has weight 0"},
        {"--valid /dev/null", "no rows"},
        {"--class-weight 1=1e308", "out of range"},
        {"--weights negative.txt", "negative.txt:2:"},
        {"--folds zeros.txt", "one fold"},
        {"--cv 4", "4 folds"},
        {"--cv 2", "class 0"},
        {"--class-weight 5=2", "label 5"},
        {"--class-weight 0=0", "single class"},
        {"--positive --bounds <(echo 1 -2 -1)", "--positive"},
    };
    for (size_t i = 0; i < CD_LENGTH(cases); i++)
        assert_fails(gpucd("train rows.svm %s", cases[i][0]), 1, cases[i][1]);
    assert_fails(gpucd("train rows.svm --loss squared --class-weight balanced"), 2, "classes");
}

Test(backend_train, a_weight_is_a_count_of_copies_on_a_standardised_path)
{
    use_reference_files();
    /* Key 50 is constant, and key 60 empty, in the rows that count. */
    assert_status(
        shell("paste weights.txt binary.svm | awk '{ n = $1; $1 = \"\";"
              "  for (i = 0; i < n; i++) print $0, \"50:0.1\" > \"copies.svm\";"
              "  if (n == 0) $2 = 77; print $0, (n ? \"50:0.1\" : \"50:9 60:4\") }' > weighted.svm"),
        0);
    static const char options[] = "--standardize --path 6 --l1-ratio 0.5";
    const cJSON *copies = train_json("copies.svm %s -m copies.model", options);
    const cJSON *weighted = train_json("weighted.svm --weights weights.txt %s", options);
    for (size_t i = 0; i < 6; i++) {
        assert_near(path_number(weighted, i, "alpha"), path_number(copies, i, "alpha"), 1e-6);
        assert_near(path_number(weighted, i, "objective"), path_number(copies, i, "objective"), 1e-6);
    }
    assert_same_model("gpucd.model", "copies.model", 1e-3);
    const model_dump model = dump_model("gpucd.model");
    cr_assert(dump_weight(&model, 50, 0) == 0 && dump_weight(&model, 60, 0) == 0);
}

Test(backend_train, a_row_of_weight_0_may_hold_anything)
{
    use_reference_files();
    assert_status(shell("(cat counts.svm; echo '-5:0 1:1e30 3:-1e30') > masked.svm"), 0);
    gpucd_ok("train counts.svm --loss poisson --standardize -m clean.model");
    gpucd_ok("train masked.svm --loss poisson --standardize");
    assert_same_model("gpucd.model", "clean.model", 1e-4);
}

Test(backend_train, a_constant_target_gives_a_zero_model)
{
    write_file("rows.svm", "0.1 1:1 3:7\n0.1 1:2.5\n0.1 2:1 3:7\n0.1 2:-4\n0.1 1:0.3\n0.1 3:1\n0.1\n");
    static const char *const options[] = {"--lambda 0",
                                          "--standardize",
                                          "--path 5",
                                          "--cv 3 --standardize --plot p.svg",
                                          "--loss huber --path 5 --l1-ratio 0",
                                          "--loss gamma --cv 2"};
    for (size_t i = 0; i < CD_LENGTH(options); i++) {
        gpucd_ok("train rows.svm --loss squared %s", options[i]);
        const model_dump model = dump_model("gpucd.model");
        cr_assert_eq(model.count, 0, "%s", options[i]);
        assert_near(model.bias[0], strstr(options[i], "gamma") ? log(0.1) : 0.1, 1e-9);
    }
}

Test(backend_train, weights_stay_within_their_bounds)
{
    use_reference_files();
    gpucd_ok("train amounts.svm --alpha 0.01 --bounds bounds.txt --standardize");
    const model_dump model = dump_model("gpucd.model");
    cr_assert(dump_weight(&model, 1, 0) == 0.25 && dump_weight(&model, 2, 0) == -0.1);
    cr_assert(dump_weight(&model, 4, 0) >= 0.2 && dump_weight(&model, 5, 0) == 0);
}

Test(backend_train, init_is_matched_by_key)
{
    write_file("old.svm", "5 7:1\n-3 900:1\n2 4:1\n0\n");
    write_file("new.svm", "1 1:1 7:1\n2 900:1\n4 1:2\n");
    gpucd_ok("train old.svm --lambda 0");
    const cJSON *result = train_json("new.svm --init gpucd.model --passes 0 --lambda 0");
    assert_near(json_number(result, "objective"), (16 + 25 + 16) / 6.0, 1e-4);
    const model_dump model = dump_model("gpucd.model");
    cr_assert_eq(model.count, 2);
    assert_near(dump_weight(&model, 7, 0), 5, 1e-4);
    assert_near(dump_weight(&model, 900, 0), -3, 1e-4);
}

Test(backend_train, init_changes_the_start_and_not_the_optimum)
{
    use_reference_files();
    gpucd_ok("train classes.svm --loss softmax --lambda 1e-5");
    gpucd_ok("train classes.svm --loss softmax --alpha 0.02 --init gpucd.model");
    assert_near(
        json_number(train_json("classes.svm --loss softmax --alpha 0.02 --init gpucd.model --passes 0"),
                    "objective"),
        json_number(train_json("classes.svm --loss softmax --alpha 0.02 -m cold.model"), "objective"), 1e-7);
    assert_fails(gpucd("train binary.svm --init gpucd.model"), 1, "cannot start from a softmax model");
    assert_fails(shell("sed 's/^40/41/' classes.svm | gpucd train --loss softmax --init gpucd.model"), 1,
                 "other classes");
}

Test(train, limits_give_status_3_and_an_exact_count_does_not)
{
    use_reference_files();
    const outcome passes = gpucd("train binary.svm --max-passes 1 -q --json");
    assert_fails(passes, 3, "--max-passes");
    cr_assert(!json_bool(parse_json(passes.out), "converged") && file_exists("gpucd.model"));
    static const char *const runs[] = {"", "--path 9", "--cv 3", "--valid binary.svm", "--cv 3 --lambda 0.1"};
    for (size_t i = 0; i < CD_LENGTH(runs); i++) {
        assert_fails(gpucd("train binary.svm --max-seconds 0 --plot p.svg -m %zu.model %s", i, runs[i]), 3,
                     "--max-seconds");
        cr_assert(file_exists(text_of("%zu.model", i)));
    }
    assert_near(json_number(train_json("binary.svm --passes 1"), "passes"), 1, 0);
    assert_near(json_number(train_json("binary.svm --passes 200"), "passes"), 200, 0);
}

Test(backend_train, columns_give_the_model_that_text_gives)
{
    use_reference_files();
    gpucd_ok("convert --device cpu classes.svm -o classes.csc");
    static const char *const options[] = {"--alpha 0.01", "--path 4 --valid classes.csc"};
    for (size_t i = 0; i < CD_LENGTH(options); i++) {
        gpucd_ok("train classes.svm --loss softmax %s -m text.model", options[i]);
        gpucd_ok("train classes.csc --loss softmax %s", options[i]);
        assert_same_model("gpucd.model", "text.model", 1e-4);
    }
}

Test(train, the_model_waits_for_the_lock)
{
    write_file("rows.svm", "1 1:1\n0 2:1\n");
    const int lock = open("gpucd.model.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(lock >= 0 && flock(lock, LOCK_EX) == 0);
    process running = gpucd_start("train rows.svm 2>&1");
    for (const char *line = ""; !strstr(line, "waiting");) {
        line = process_read_line(&running);
        cr_assert_str_not_empty(line);
    }
    cr_assert(!file_exists("gpucd.model"));
    close(lock);
    assert_status(process_finish(&running), 0);
    cr_assert(file_exists("gpucd.model"));
}
