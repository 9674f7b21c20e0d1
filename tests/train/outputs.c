/* Many outputs: string classes, one against the rest, lists of labels, and several targets. The expected
 * values are scikit-learn's, from tests/reference/outputs/make.py, or those of each output fitted alone. */
#include "support/training.h"

static void use_files(void)
{
    assert_status(shell("cp %s/* .", source_path("tests/reference/outputs")), 0);
}

static void assert_same_numbers(const char *text, const char *other, double tolerance)
{
    const number_list actual = parse_numbers(text), expected = parse_numbers(other);
    cr_assert(actual.count == expected.count && actual.lines == expected.lines && actual.count > 0);
    for (size_t i = 0; i < actual.count; i++)
        cr_assert_leq(fabs(actual.values[i] - expected.values[i]), tolerance * (1 + fabs(expected.values[i])),
                      "number %zu is %g, not %g", i, actual.values[i], expected.values[i]);
}

static const cJSON *train(const char *arguments)
{
    return parse_json(gpucd_ok("train --json %s", arguments).out);
}

Test(backend_outputs, every_scheme_predicts_as_scikit_learn_does)
{
    use_files();
    static const char *const cases[][2] = {
        {"softmax", "x.npy --labels names.npy"},
        {"softmax", "x.safetensors --labels names.txt --gpus 0,0"},
        {"one-vs-rest", "classes.svm --one-vs-rest"},
        {"squared-hinge", "x-by-column.npy --labels names.txt --one-vs-rest --loss squared_hinge --no-bias"},
        {"multi-label", "lists.svm --multi-label --gpus 0,0,0"},
        {"multi-label", "x.npy --labels marks.npy --multi-label"},
        {"ridge", "x.npy --labels targets.npy"},
        {"poisson", "x.npy --labels targets.txt --loss poisson"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cr_assert_leq(json_number(train(cases[i][1]), "gap"), 1e-4);
        assert_same_numbers(gpucd_ok("predict x.npy").out,
                            read_file(text_of("%s.expected", cases[i][0]), NULL), 1e-5);
    }
}

Test(backend_outputs, a_row_may_have_no_label)
{
    write_file("rows.svm", "0,1 1:1\n1,0,1 1:1\n1 1:1\n 1:1\n");
    gpucd_ok("train rows.svm --multi-label");
    assert_same_numbers(gpucd_with_input("1:1\n3,4 1:1\n \n", "predict").out,
                        "0.5 0.75\n0.5 0.75\n0.5 0.75\n", 1e-6);
    assert_fails(gpucd("train rows.svm"), 1, "--multi-label");
}

Test(backend_outputs, each_output_is_its_own_problem_and_the_figures_add_up)
{
    use_files();
    assert_status(
        shell(
            "awk '{ print NR %% 3 }' classes.svm > folds; awk '{ print 1 + NR %% 4 }' classes.svm > weights;"
            "echo 2 0 > factors"),
        0);
    static const char options[] =
        "--alpha 0.03 --lambda 0.01 --standardize --penalty-factors factors --folds folds --weights weights";
    const cJSON *joint = train(text_of("x.npy --labels targets.txt --loss poisson -m joint %s", options));
    double objective = 0, valid_loss = 0, nonzeros = 0;
    for (int k = 0; k < 3; k++) {
        assert_status(shell("cut -d ' ' -f %d targets.txt > one", k + 1), 0);
        const cJSON *alone = train(text_of("x.npy --labels one --loss poisson %s", options));
        objective += json_number(alone, "objective");
        nonzeros += json_number(alone, "nonzeros");
        valid_loss += path_number(alone, 0, "valid_loss");
        assert_same_numbers(shell("gpucd dump -m joint --class %d | cut -f 2", k).out,
                            shell("gpucd dump | cut -f 2").out, 1e-6);
    }
    assert_near(json_number(joint, "objective"), objective, 1e-9);
    assert_near(json_number(joint, "nonzeros"), nonzeros, 0);
    assert_near(path_number(joint, 0, "valid_loss"), valid_loss, 1e-6);
}

/* Two equal targets have twice the loss in every row, and so twice its standard error. */
Test(backend_outputs, a_path_is_steered_by_all_outputs)
{
    use_files();
    assert_status(shell("cut -d ' ' -f 3 targets.txt > one; paste one one > two"), 0);
    const cJSON *one =
        train("x.npy --labels one --loss squared --valid x.npy --valid-labels one --path 4 --path-min 0.1");
    const cJSON *two = train("x.npy --labels two --valid x.npy --valid-labels two --path 4 --path-min 0.1");
    cr_assert_eq(path_length(two), 4);
    for (size_t i = 0; i < 4; i++) {
        assert_near(path_number(two, i, "alpha"), path_number(one, i, "alpha"), 1e-9);
        assert_near(path_number(two, i, "valid_loss"), 2 * path_number(one, i, "valid_loss"), 1e-6);
        assert_near(path_number(two, i, "valid_error"), 2 * path_number(one, i, "valid_error"), 1e-6);
    }
    const cJSON *lists = train("lists.svm --multi-label --path 2");
    cr_assert(path_number(lists, 0, "nonzeros") == 0 && path_number(lists, 1, "nonzeros") > 0);
}

Test(backend_outputs, a_label_that_a_fold_lacks_does_not_swamp_the_choice)
{
    use_files();
    assert_status(shell("sed '1s/^/7,/' lists.svm > rare.svm"), 0);
    const cJSON *rare = train("rare.svm --multi-label --cv 3 --lambda 0.1");
    assert_near(path_number(rare, 0, "valid_loss"),
                path_number(train("lists.svm --multi-label --cv 3 --lambda 0.1"), 0, "valid_loss"), 0.05);
}

Test(backend_outputs, a_fit_goes_on_from_a_checkpoint_or_a_model)
{
    use_files();
    static const char run[] = "train x.npy --labels names.txt --one-vs-rest";
    assert_status(gpucd("%s --checkpoint progress --max-passes 2", run), 3);
    assert_contains(gpucd_ok("%s --checkpoint progress -m first", run).err, "resuming");
    gpucd_ok("%s --init first --passes 0", run);
    assert_same_numbers(gpucd_ok("predict x.npy").out, read_file("one-vs-rest.expected", NULL), 1e-5);
    assert_fails(gpucd("train x.npy --labels names.txt --init first"), 2, "--one-vs-rest");
    assert_fails(shell("sed s/ash/ask/ names.txt | gpucd train x.npy --labels - --one-vs-rest --init first"),
                 1, "it has ash where the data has ask");
    assert_near(json_number(train("lists.svm --multi-label --passes 3"), "passes"), 3, 0);
}

Test(backend_outputs, those_that_time_leaves_out_have_their_best_bias)
{
    assert_status(shell("seq 800 | awk '{ print $1 %% 4, $1 %% 7 + 1 \":1\" }' > rows.svm"), 0);
    /* Each class has a quarter of the rows. */
    const double logistic = -log(0.25) / 4 - 3 * log(0.75) / 4;
    const struct {
        const char *loss;
        double objective;
    } cases[] = {{"logistic", logistic}, {"squared_hinge", 0.75}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        const outcome late =
            gpucd("train rows.svm --one-vs-rest --loss %s --max-seconds 1e-9 --json", cases[i].loss);
        assert_fails(late, 3, "limit");
        assert_near(json_number(parse_json(late.out), "objective"), 4 * cases[i].objective, 1e-6);
        assert_near(
            json_number(train("rows.svm --one-vs-rest --init gpucd.model --passes 0 -m same"), "objective"),
            json_number(parse_json(late.out), "objective"), 1e-9);
        gpucd_ok("update rows.svm");
    }
}

/* The targets are 1, 2 and 3 times the numbers from 1 to 800, whose variance is (800^2 - 1) / 12. */
Test(backend_outputs, targets_that_time_leaves_out_have_their_mean_and_are_not_validated)
{
    assert_status(shell("seq 800 | awk '{ print 0, $1 %% 7 + 1 \":1\" }' | gpucd convert -q -o rows.csc;"
                        "seq 800 | awk '{ print $1, 2 * $1, 3 * $1 }' > targets"),
                  0);
    static const char *const searches[] = {"--path 3", "--cv 3 --path 3", "--cv 3 --lambda 1"};
    for (size_t i = 0; i < CD_LENGTH(searches); i++) {
        const outcome late =
            gpucd("train rows.csc --labels targets --max-seconds 1e-9 --json %s", searches[i]);
        assert_fails(late, 3, "limit");
        const cJSON *report = parse_json(late.out), *path = json_item(report, "path");
        assert_near(json_number(report, "objective"), 14 * (800.0 * 800 - 1) / 24, 1e-6);
        cr_assert(cJSON_GetArraySize(path) == 1 && isnan(json_number(path->child, "valid_loss")));
        assert_same_numbers(gpucd_with_input("0 1:1\n", "predict").out, "400.5 801 1201.5\n", 1e-6);
    }
}

/* Wherever the clock stops the runs, the lines of -v add up. */
Test(backend_outputs, exact_passes_are_counted_for_each_over_all_runs)
{
    assert_status(shell("seq 9000 | awk '{ print $1 %% 6, $1 %% 997 + 1 \":1\" }' > rows.svm"), 0);
    int status = 3;
    for (int round = 0; status == 3; round++)
        status = gpucd("train rows.svm --one-vs-rest --passes 20 -v --checkpoint progress --max-seconds %g "
                       "2>> lines",
                       0.004 * pow(1.5, round))
                     .status;
    cr_assert_eq(status, 0);
    cr_assert_str_eq(shell("grep -o '^output ./6: pass' lines | uniq -c | awk '$1 > 20'").out, "");
    cr_assert_str_eq(shell("grep -c '^output [1-5]/6: pass' lines").out, "100\n");
}

/* The bias takes up a constant offset, however large the loss is without it. */
Test(backend_outputs, a_large_offset_under_a_log_link_changes_only_the_bias)
{
    use_files();
    assert_status(shell("sed 's/.*/90/' names.txt > offsets"), 0);
    static const char run[] = "x.npy --labels targets.txt --loss poisson";
    assert_near(json_number(train(text_of("%s --offsets offsets", run)), "objective"),
                json_number(train(run), "objective"), 1e-6);
}

Test(backend_outputs, update_learns_each_output_as_it_would_alone)
{
    write_file("rows.svm", "0 1:1\n1 2:1\n2 3:1\n");
    write_file("lists.svm", "0,1 1:1\n1 2:1\n2 3:1\n");
    gpucd_ok("train rows.svm --one-vs-rest -m classes");
    gpucd_ok("train lists.svm --multi-label -m lists");
    assert_status(
        shell("printf '0 4:1\\n0 4:1\\n0 4:1\\n2 4:1\\n%%.0s' {1..500} | gpucd update -m classes && "
              "printf '0,2 4:1\\n0 4:1\\n0,1 4:1\\n2 4:1\\n%%.0s' {1..500} | gpucd update -m lists"),
        0);
    assert_same_numbers(gpucd_with_input("0 4:1\n", "predict -m classes").out, "0.75 0 0.25\n", 0.02);
    assert_same_numbers(gpucd_with_input("4:1\n", "predict -m lists").out, "0.75 0.25 0.5\n", 0.02);
    assert_fails(gpucd_with_input("0,9 1:1\n", "update -m lists"), 1, ":1: a label is none of the model's 3");
    assert_fails(shell("printf '2 1:1\\n%%.0s' {1..500} | gpucd update -m lists --valid lists.svm"), 1,
                 "was kept");
    assert_fails(gpucd("update lists.svm --multi-label --create -m new"), 1, "must be started by train");
}

Test(outputs, strings_are_matched_by_name_wherever_they_come)
{
    use_files();
    assert_status(
        shell("gpucd convert x.npy --labels names.txt -o x.csc && printf 'ash\\n%%.0s' {1..48} > ash && "
              "sed '3s/.*/oak/' names.txt > oak"),
        0);
    gpucd_ok("train x.csc --labels names.txt");
    const double ashes = parse_numbers(shell("gpucd predict x.npy --type label | grep -c ash").out).values[0];
    assert_near(json_number(parse_json(gpucd_ok("eval x.npy --labels ash --json").out), "accuracy"),
                ashes / 48, 1e-12);
    assert_fails(gpucd("eval x.npy --labels oak"), 1, "oak: row 3: the label \"oak\" is not among");
    assert_contains(gpucd_ok("eval x.npy --labels oak --bad-rows skip").out, "rows\t47");
    assert_fails(gpucd("eval classes.svm"), 1, "the classes are strings");
    assert_fails(gpucd("eval x.csc"), 1, "is not among");
    assert_fails(gpucd("train x.npy --labels names.txt --valid x.npy --valid-labels oak"), 1, "oak: row 3");
    assert_fails(gpucd("train x.npy --labels names.txt --valid x.npy"), 1, "--valid-labels");
    assert_fails(gpucd("train classes.svm --loss softmax --valid x.npy --valid-labels ash"), 1,
                 "is a string");

    gpucd_ok("train x.npy --labels names.txt --class-weight 'elm tree=2,ash=0' -m named");
    gpucd_ok("train classes.svm --loss softmax --class-weight 2=2,1=0");
    cr_assert_str_eq(gpucd_ok("predict x.npy -m named").out, gpucd_ok("predict x.npy").out);
    assert_contains(gpucd_ok("dump -m named").out, "class\tZoë\telm tree\t木\n");
    gpucd_ok("update x.npy --labels names.npy --create --loss softmax -m online");
    assert_contains(gpucd_ok("dump -m online").out, "class\tZoë\tash\telm tree\t木\n");
    assert_contains(shell("sed /ash/!s/.*/other/ names.txt | gpucd train x.npy --labels -").err,
                    "other is positive and ash negative");
}

Test(outputs, labels_that_would_be_misread_are_refused)
{
    use_files();
    static const char *const cases[][3] = {
        {"seq 48 | sed 7s/.*/x/", "", ":7: "},
        {"seq 48 | sed 's/$/,5/'", "", "decimal comma"},
        {"seq 48 | sed '2,$s/.*/nan/'", "", ":2: "},
        {"sed '5s/ [0-9]*$//' targets.txt", "", ":5: expected as many numbers"},
        {"echo title; cat names.txt", "", "there are 49 labels"},
        {"cat targets.txt", "--loss softmax", "regression targets"},
        {"cat targets.txt", "--multi-label", "with commas between"},
        {"cat targets.npy", "--multi-label", "only 0 and 1"},
        {"sed '4s/^/-1/' targets.txt", "--loss poisson", "row 4: label -1"},
        {"cat names.txt", "--loss squared", "needs numbers"},
        {"cat names.txt", "--loss logistic", "a third label"},
        {"sed 's/$/, /' names.txt", "--multi-label", ":1: a label is empty"},
        {"sed 's/.*//' names.txt", "--multi-label", "no training row has a label"},
        {"cat pickled.npy", "", "pickled"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++)
        assert_fails(
            shell("{ %s; } > labels; gpucd train x.npy --labels labels %s", cases[i][0], cases[i][1]), 1,
            cases[i][2]);
    assert_fails(gpucd("train classes.svm --one-vs-rest --loss squared"), 2, "--loss logistic");
    assert_fails(shell("seq 32769 | gpucd train --one-vs-rest"), 1,
                 ":32769: label 32769 takes --one-vs-rest past its limit of 32768");
    assert_fails(gpucd_with_input("1,,2 1:1\n", "train --multi-label"), 1, ":1: ");
}

Test(outputs, lists_and_targets_survive_convert)
{
    use_files();
    write_file("few.svm", "3,1 2:1\n 1:2\n \n7\n");
    cr_assert_str_eq(
        shell("gpucd convert few.svm --multi-label -o few.csc && gpucd convert few.csc -o -").out,
        "1,3 2:1\n 1:2\n \n7\n");
    assert_fails(gpucd("train few.csc"), 1, "need --multi-label");
    gpucd_ok("convert x.npy --labels targets.npy -o targets.csc");
    gpucd_ok("train targets.csc");
    assert_same_numbers(gpucd_ok("predict targets.csc").out, read_file("ridge.expected", NULL), 1e-5);
    assert_fails(gpucd("convert targets.csc -o targets.svm"), 1, "several targets");
    assert_fails(gpucd("update classes.svm"), 1, "the row has 1 target, but the model has 3");

    assert_status(
        shell("sed -E 's/ .*//; s/0/red/; s/1/sea green/; s/2/tan/; s/,/, /' lists.svm > lists.txt"), 0);
    gpucd_ok("train x.npy --labels lists.txt --multi-label");
    assert_same_numbers(gpucd_ok("predict x.npy").out, read_file("multi-label.expected", NULL), 1e-5);
    assert_contains(gpucd_ok("predict x.npy --type label").out, "red,tan\n");
}

/* With no features, the probabilities are the classes' shares. */
Test(outputs, predict_ranks_classes_and_applies_a_threshold)
{
    assert_status(gpucd_with_input("5\n7\n7\n7\n7\n8\n8\n8\n9\n9\n", "train --loss softmax -m four"), 0);
    assert_status(gpucd_with_input("5\n7\n7\n7\n", "train -m two"), 0);
    assert_status(gpucd_with_input("1,2,3\n2,3\n3\n \n \n", "train --multi-label -m lists"), 0);
    static const char *const cases[][2] = {
        {"-m four --top 3", "7 0.4 8 0.3 9 0.2\n"},     {"-m four --top 9", "7 0.4 8 0.3 9 0.2 5 0.1\n"},
        {"-m two --top 2", "7 0.75 5 0.25\n"},          {"-m two --top 1 --type margin", "7 1.0986123\n"},
        {"-m two --type label --threshold 0.8", "5\n"}, {"-m lists --top 2", "3 0.6 2 0.4\n"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++)
        assert_same_numbers(gpucd_with_input("0\n", "predict %s", cases[i][0]).out, cases[i][1], 1e-6);
    cr_assert_str_eq(gpucd_with_input("0\n", "predict -m lists --type label").out, "3\n");
    cr_assert_str_eq(gpucd_with_input("0\n", "predict -m lists --type label --threshold 0.3").out, "2,3\n");
    cr_assert_str_eq(gpucd_with_input("0\n", "predict -m lists --type label --threshold 0.9").out, "\n");
    assert_fails(gpucd("predict -m four --type label --threshold 0.3"), 2, "divides two classes");
    assert_fails(gpucd("predict -m two --threshold 0.3"), 2, "needs --type label");
}

Test(outputs, dump_shows_one_class)
{
    use_files();
    gpucd_ok("train x.npy --labels names.txt");
    cr_assert_str_eq(gpucd_ok("dump --class ash").out, shell("gpucd dump | tail -n +2 | cut -f 1,3").out);
    cr_assert_str_eq(shell("gpucd dump --class ash --top 9 | tail -n +2").out,
                     shell("gpucd dump --class ash | tail -n +2 | grep -v '\t-' | sort -k 2gr").out);
    assert_fails(gpucd("dump --class oak"), 1, "has no class 'oak'");
    assert_fails(gpucd("dump --format liblinear"), 1, "strings");
    const cJSON *labels = json_item(parse_json(gpucd_ok("dump --format json").out), "labels");
    cr_assert_str_eq(cJSON_GetStringValue(cJSON_GetArrayItem(labels, 3)), "木");
}

Test(outputs, a_compact_model_predicts_the_same_without_a_warning)
{
    const char *rows = source_path("data/train.svm");
    gpucd_ok("train %s --alpha 0.02 -m whole", rows);
    const cJSON *compact = train(text_of("%s --alpha 0.02 --compact", rows));
    assert_near(json_number(parse_json(gpucd_ok("info --json gpucd.model").out), "features"),
                json_number(compact, "nonzeros"), 0);
    const outcome predicted = gpucd_ok("predict -q %s", rows);
    cr_assert_str_eq(predicted.out, gpucd_ok("predict %s -m whole", rows).out);
    cr_assert_str_empty(predicted.err);
    assert_fails(gpucd("update %s", rows), 1, "no update state");
}

Test(outputs, only_what_version_1_cannot_hold_is_version_2)
{
    use_files();
    gpucd_ok("train classes.svm --loss softmax -m plain");
    gpucd_ok("train classes.svm --one-vs-rest -m independent");
    gpucd_ok("train x.npy --labels names.txt -m named");
    cr_assert_str_eq(shell("grep -a -o -h 'format_version...[0-9]' plain independent named | tr -cd 0-9").out,
                     "122");
    const char *kept = source_path("tests/io/files/version-2.model");
    assert_same_numbers(gpucd_ok("predict x.npy -m %s", kept).out, read_file("one-vs-rest.expected", NULL),
                        1e-5);
    assert_contains(gpucd_ok("dump -m %s", kept).out, "class\tZoë\tash\telm tree\t木\n");
}

Test(outputs, liblinear_and_gpucd_read_each_others_classes_against_the_rest)
{
    need_program("liblinear-train");
    assert_status(shell("tac %s > rows.svm && liblinear-train -q -s 0 -B 1 rows.svm theirs",
                        source_path("tests/reference/classes.svm")),
                  0);
    gpucd_ok("train rows.svm --one-vs-rest");
    gpucd_ok("dump --format liblinear > ours");
    static const char *const models[][2] = {{"theirs", "theirs"}, {"ours", "gpucd.model"}};
    for (size_t i = 0; i < CD_LENGTH(models); i++) {
        /* Its columns are in the order of its first line. */
        const outcome theirs =
            shell("liblinear-predict -q -b 1 rows.svm %s out && awk 'NR == 1 { for (i = 2; i <= NF; i++) "
                  "{ r = 1; for (j = 2; j <= NF; j++) r += $j < $i; at[r] = i }; next } "
                  "{ for (r = 1; r < NF; r++) printf \"%%s \", $at[r]; print \"\" }' out",
                  models[i][0]);
        assert_same_numbers(gpucd_ok("predict rows.svm -m %s", models[i][1]).out, theirs.out, 1e-5);
    }
}

/* The model lacks column 1. Text takes the other route, key by key. */
Test(backend_outputs, dense_rows_are_scored_as_their_entries_are)
{
    use_files();
    assert_status(
        shell("sed -E 's/ 1:[^ ]*//' classes.svm | gpucd train --loss softmax && seq 48 > weights && "
              "cut -c 1 classes.svm > labels"),
        0);
    const outcome dense = gpucd_ok("predict x-by-column.npy"), text = gpucd_ok("predict classes.svm");
    assert_same_numbers(dense.out, text.out, 1e-8);
    assert_contains(dense.err, strstr(text.err, " unknown keys") - 2);
    assert_near(
        json_number(parse_json(gpucd_ok("eval x.npy --labels labels --weights weights --json").out),
                    "mean_loss"),
        json_number(parse_json(gpucd_ok("eval classes.svm --weights weights --json").out), "mean_loss"),
        1e-12);
    assert_status(gpucd_with_input("0 7:1\n1 8:1\n", "train --no-bias --alpha 9 --compact"), 0);
    cr_assert_str_eq(shell("gpucd predict x.npy | uniq").out, "0.5\n");
}
