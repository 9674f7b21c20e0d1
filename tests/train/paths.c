/* Paths, validation and plots. */
#include "support/training.h"
#include "train/folds.h"
#include "train/path.h"

#include <stdlib.h>

Test(backend_paths, a_lasso_path_has_glmnets_objectives)
{
    const tsv expected = read_tsv(source_path("tests/reference/sms_path.tsv"));
    const cJSON *result =
        train_json("'%s' --path %zu --path-min %s --tol 1e-6", shared_data("sms_spam.svm.gz"), expected.rows,
                   tsv_text(&expected, expected.rows - 1, "alpha"));
    cr_assert_eq(path_length(result), expected.rows);
    for (size_t i = 0; i < expected.rows; i++) {
        assert_near(path_number(result, i, "alpha"), tsv_number(&expected, i, "alpha"), 1e-6);
        assert_near(path_number(result, i, "objective"), tsv_number(&expected, i, "objective"), 2e-6);
        cr_assert_eq(path_number(result, i, "nonzeros") == 0, i == 0);
    }
    assert_near(json_number(result, "alpha"), path_number(result, expected.rows - 1, "alpha"), 0);
    assert_near((double)dump_model("gpucd.model").count, path_number(result, expected.rows - 1, "nonzeros"),
                0);
}

Test(backend_paths, cross_validation_has_glmnets_curve_and_choices)
{
    use_reference_files();
    const tsv expected = read_tsv("cv_path.tsv");
    static const char data[] = "binary.svm --loss squared --weights weights.txt --standardize";
    const cJSON *result = train_json("%s --folds folds.txt --path %zu", data, expected.rows);
    for (size_t i = 0; i < expected.rows; i++) {
        assert_near(path_number(result, i, "alpha"), tsv_number(&expected, i, "alpha"), 1e-6);
        assert_near(path_number(result, i, "valid_loss"), tsv_number(&expected, i, "valid_loss"), 1e-4);
        assert_near(path_number(result, i, "valid_error"), tsv_number(&expected, i, "valid_error"), 1e-3);
    }
    assert_near(json_number(result, "alpha"), tsv_number(&expected, 0, "best"), 1e-6);
    gpucd_ok("train %s --alpha %.17g -m direct.model", data, json_number(result, "alpha"));
    assert_same_model("gpucd.model", "direct.model", 1e-4);

    result = train_json("%s --folds folds.txt --cv 4 --path %zu --pick 1se", data, expected.rows);
    assert_near(json_number(result, "alpha"), tsv_number(&expected, 0, "within_error"), 1e-6);
    result = train_json("%s --folds folds.txt --alpha %s", data, tsv_text(&expected, 2, "alpha"));
    cr_assert_eq(path_length(result), 1);
    assert_near(path_number(result, 0, "valid_loss"), tsv_number(&expected, 2, "valid_loss"), 1e-4);
}

Test(backend_paths, held_out_rows_are_scored_and_never_trained_on)
{
    use_reference_files();
    assert_status(
        shell("for f in counts.svm offsets.txt weights.txt; do head -70 $f > a.$f; tail -50 $f > b.$f; done;"
              "sed -i 's/$/ 77:3/' b.counts.svm"),
        0);
    static const char data[] = "a.counts.svm --loss poisson --offsets a.offsets.txt --standardize";
    const cJSON *result = train_json(
        "%s --valid b.counts.svm --valid-offsets b.offsets.txt --valid-weights b.weights.txt --path 12",
        data);
    const size_t chosen = (size_t)json_number(result, "chosen");
    for (size_t i = 0; i < path_length(result); i++)
        cr_assert_geq(path_number(result, i, "valid_loss"), path_number(result, chosen, "valid_loss"));

    const cJSON *direct = train_json("%s --alpha %.17g -m direct.model", data, json_number(result, "alpha"));
    assert_same_model("gpucd.model", "direct.model", 1e-3);
    static const char *const counts[] = {"rows", "features", "entries"};
    for (size_t i = 0; i < CD_LENGTH(counts); i++)
        assert_near(json_number(result, counts[i]), json_number(direct, counts[i]), 0);
    const outcome scores =
        gpucd_ok("eval --json b.counts.svm --offsets b.offsets.txt --weights b.weights.txt");
    assert_near(path_number(result, chosen, "valid_loss"), json_number(parse_json(scores.out), "mean_loss"),
                1e-6);
}

Test(backend_paths, the_first_strength_is_the_least_that_zeroes_every_penalised_weight)
{
    use_reference_files();
    static const struct {
        const char *arguments;
        double unpenalised;
    } problems[] = {
        {"classes.svm --loss softmax --standardize", 0},
        {"amounts.svm --loss huber --positive", 0},
        {"counts.svm --loss tweedie --offsets offsets.txt --no-bias", 0},
        {"binary.svm --loss squared_hinge --penalty-factors factors.txt", 2},
    };
    for (size_t i = 0; i < CD_LENGTH(problems); i++) {
        const char *problem = problems[i].arguments;
        const cJSON *path = train_json("%s --path 1 --l1-ratio 0.5", problem);
        assert_near(json_number(path, "nonzeros"), problems[i].unpenalised, 0);
        const double alpha = json_number(path, "alpha");
        assert_near(json_number(train_json("%s --alpha %.17g", problem, alpha * 1.01), "nonzeros"),
                    problems[i].unpenalised, 0);
        cr_assert_gt(json_number(train_json("%s --alpha %.17g", problem, alpha * 0.99), "nonzeros"),
                     problems[i].unpenalised);
    }
}

/* The mean of x y is 3, which is the largest useful alpha. The mean of x^2 is 1. */
Test(paths, strengths_are_log_spaced)
{
    write_file("rows.svm", "3 1:1\n-3 1:-1\n");
    const cJSON *mixed = train_json("rows.svm --loss squared --path 3 --l1-ratio 0.25 --path-min 0.12");
    for (size_t i = 0; i < 3; i++) {
        assert_near(path_number(mixed, i, "alpha"), 3 * pow(0.1, (double)i), 1e-6);
        assert_near(path_number(mixed, i, "lambda"), 9 * pow(0.1, (double)i), 1e-6);
        cr_assert(isnan(path_number(mixed, i, "valid_loss")));
    }
    assert_near(dump_model("gpucd.model").weights[0], 2.97 / 1.09, 1e-5);
    const cJSON *ridge = train_json("rows.svm --loss squared --path 2 --l1-ratio 0");
    assert_near(path_number(ridge, 0, "lambda"), 100, 1e-6);
    assert_near(path_number(ridge, 1, "lambda"), 1e-4, 1e-6);
    assert_fails(gpucd("train rows.svm --loss squared --path 2 --path-min 4"), 2, "--path-min");
}

/* The counts of a fold are ten times the last one's, and so is the part of its loss that no model changes. */
Test(backend_paths, the_standard_error_is_that_of_the_deviance)
{
    write_file("rows.svm", "10 1:1\n20 2:1\n100 1:1\n200 2:1\n1000 1:1\n2000 2:1\n");
    write_file("folds.txt", "1\n1\n2\n2\n3\n3\n");
    assert_status(shell("awk '{ printf \"%%.17g\\n\", log(10 ^ $1) }' folds.txt > offsets.txt"), 0);
    static const char *const losses[] = {"poisson", "gamma", "tweedie"};
    static const char *const validations[] = {"--folds folds.txt",
                                              "--valid rows.svm --valid-offsets offsets.txt"};
    for (size_t i = 0; i < CD_LENGTH(losses); i++) {
        for (size_t k = 0; k < CD_LENGTH(validations); k++) {
            gpucd_ok("train rows.svm --loss %s --offsets offsets.txt %s --pick 1se", losses[i],
                     validations[k]);
            const model_dump model = dump_model("gpucd.model");
            assert_near(exp(dump_weight(&model, 2, 0) - dump_weight(&model, 1, 0)), 2, 1e-3);
        }
    }

    /* A mean of 2 leaves the half deviances 2 and 4 ln 2 - 2 on the counts 0 and 4. */
    write_file("two.svm", "2\n");
    write_file("held.svm", "0\n4\n");
    const cJSON *result = train_json("two.svm --loss poisson --valid held.svm --lambda 1");
    assert_near(path_number(result, 0, "valid_error"), (4 - 4 * log(2)) / 2 / sqrt(2), 1e-6);
}

/* Least squares gives a slope of 2.086, and the best ridge 2.08 or so. */
Test(backend_paths, the_best_strength_is_reached_in_any_unit)
{
    static const double units[][2] = {{1, 1}, {1e6, 1}, {1e-9, 1}, {1, 1e9}, {1e12, 1e-6}};
    static const char *const ratios[] = {"0", "0.005", "0.5", "1"};
    for (size_t i = 0; i < CD_LENGTH(units); i += SANITIZED ? 4 : 1) {
        assert_status(shell("printf '%%s\\n' 1.5 4.5 5.5 8.5 9.5 12.5 | awk '{ print $1 * %g, \"1:\" NR * %g "
                            "}' > rows.svm",
                            units[i][0], units[i][1]),
                      0);
        for (size_t k = 0; k < CD_LENGTH(ratios); k++) {
            gpucd_ok("train rows.svm --loss squared --cv 6 --l1-ratio %s", ratios[k]);
            assert_near(dump_model("gpucd.model").weights[0], 2.08 * units[i][0] / units[i][1], 0.01);
        }
    }
}

/* The label is key 1 plus noise. The other keys are noise alone, in units a million times as large: they
 * set where the path starts, and make its curve turn before key 1 can enter. */
Test(backend_paths, a_column_in_small_units_is_reached)
{
    static const int distractors[] = {1, 30};
    static const char *const options[] = {"--cv 4", "--cv 4 --l1-ratio 0", "--valid held.svm"};
    for (size_t i = 0; i < CD_LENGTH(distractors); i++) {
        assert_status(
            shell("awk 'function u() { return (s = s * 16807 %% 2147483647) / 2147483647 - 0.5 }"
                  "BEGIN { s = 1234567; for (r = 0; r < 200; r++) { x = u(); row = x + u() / 10 \" 1:\" x;"
                  "for (k = 0; k < %d; k++) row = row \" \" k + 2 \":\" u() * 1e6;"
                  "print row > (r < 80 ? \"rows.svm\" : \"held.svm\") } }'",
                  distractors[i]),
            0);
        for (size_t k = 0; k < CD_LENGTH(options); k++) {
            gpucd_ok("train rows.svm %s --plot path.svg", options[k]);
            const model_dump model = dump_model("gpucd.model");
            assert_near(dump_weight(&model, 1, 0), 1, 0.1);
        }
    }
}

Test(paths, a_choice_at_either_end_is_a_warning)
{
    write_file("rows.svm", "3 1:1\n-3 1:-1\n");
    write_file("opposite.svm", "-3 1:1\n3 1:-1\n");
    const outcome weak = gpucd_ok("train rows.svm --loss squared --valid rows.svm");
    assert_contains(weak.err, "weak end");
    assert_contains(weak.out, "valid_loss");
    assert_contains(weak.out, "0.0003          1");
    assert_contains(gpucd_ok("train -q rows.svm --loss squared --valid opposite.svm").err, "strong end");
    use_reference_files();
    cr_assert_str_empty(
        gpucd_ok("train -q binary.svm --loss squared --weights weights.txt --folds folds.txt").err);
}

/* Held-out rows that contradict the others choose the empty model, which needs no pass at all. */
Test(paths, a_choice_among_unconverged_fits_is_not_a_success)
{
    use_reference_files();
    assert_status(shell("awk '{ $1 = 1 - $1; print }' binary.svm > opposite.svm"), 0);
    static const char run[] = "train binary.svm --standardize --valid opposite.svm --path 3 --json";
    const outcome limited = gpucd("%s --max-passes 1", run);
    assert_fails(limited, 3, "the choice of a strength may be wrong");
    cr_assert(!json_bool(parse_json(limited.out), "converged"));
    assert_near(json_number(parse_json(limited.out), "nonzeros"), 0, 0);
    gpucd_ok("%s", run);
}

Test(paths, the_path_ends_once_the_loss_has_turned)
{
    assert_status(shell("head -300 '%s' > rows.svm", source_path("data/train.svm")), 0);
    const char *const validations[] = {"--cv 3", text_of("--valid '%s'", source_path("data/test.svm"))};
    for (size_t i = 0; i < CD_LENGTH(validations); i++) {
        const cJSON *result = train_json("rows.svm %s", validations[i]);
        const size_t chosen = (size_t)json_number(result, "chosen"), last = path_length(result) - 1;
        cr_assert(chosen + 5 < last && last < 40, "chose %zu of %zu", chosen, last);
        cr_assert_gt(path_number(result, last, "valid_loss"),
                     path_number(result, chosen, "valid_loss") + path_number(result, chosen, "valid_error"));
    }
}

/* Key 2 misleads on the first fold alone, whose own curve therefore turns at once. */
Test(paths, one_folds_turn_does_not_end_the_path)
{
    assert_status(shell("for fold in 1 2 3 4 5 6; do for x in 1 -1; do echo $fold >> folds.txt;"
                        "echo $((fold == 1 ? -x : 3 * x)) 2:$x; done; done > rows.svm"),
                  0);
    const cJSON *result = train_json("rows.svm --loss squared --folds folds.txt");
    const size_t chosen = (size_t)json_number(result, "chosen");
    cr_assert_eq(path_length(result), 50);
    /* Without fold 1 the weight is 3 - alpha, and without any other it is 2.2 - alpha. */
    const double alpha = path_number(result, chosen, "alpha");
    assert_near(path_number(result, chosen, "valid_loss"), (pow(4 - alpha, 2) + 5 * pow(0.8 + alpha, 2)) / 12,
                1e-5);
    cr_assert_lt(alpha, 0.01);
}

Test(backend_paths, folds_follow_the_seed_and_ignore_rows_without_weight)
{
    use_reference_files();
    assert_status(shell("sed 's/^/5:0 3:1\\n/' binary.svm > padded.svm"), 0);
    const double loss = path_number(train_json("binary.svm --cv 4 --alpha 0.01"), 0, "valid_loss");
    assert_near(path_number(train_json("padded.svm --cv 4 --alpha 0.01"), 0, "valid_loss"), loss, 1e-4);
    cr_assert(!is_near(path_number(train_json("binary.svm --cv 4 --alpha 0.01 --seed 1"), 0, "valid_loss"),
                       loss, 1e-4));
}

Test(paths, folds_share_out_each_class_evenly)
{
    enum { ROWS = 203, CLASSES = 4 };
    for (uint64_t seed = 0; seed < 40; seed++) {
        const int count = 2 + (int)seed % 9;
        double labels[ROWS], weights[ROWS];
        for (size_t row = 0; row < ROWS; row++)
            labels[row] = fmin((double)(cd_hash_pair(~seed, row) % 20), CLASSES - 1);
        cd_folds folds = {.data = &(cd_dataset){0}, .rows = {ROWS, labels, NULL}};
        cd_label_set classes = {.limit = CLASSES};
        cd_label_set_collect(&classes, &folds.rows);
        cd_error err = {0};
        cr_assert_eq(cd_folds_assign(&folds, count, &classes, seed, &err), CD_OK);
        for (int fold = 0; fold < count; fold++) {
            double excess[CLASSES] = {0};
            cd_folds_select(&folds, fold, true, weights);
            for (size_t row = 0; row < ROWS; row++)
                excess[(int)labels[row]] += weights[row] - 1.0 / count;
            for (int k = 0; k < CLASSES; k++)
                cr_assert_lt(fabs(excess[k]), 1);
            cr_assert_lt(fabs(folds.weights[fold] - (double)ROWS / count), 1);
        }
        cd_folds_free(&folds);
    }
}

Test(paths, a_dip_or_a_slight_rise_is_no_turn)
{
    static const double losses[] = {9, 5.05, 5, 5.01, 5.02, 5.03, 5.04, 6, 5.5, 5.6, 5.7, NAN};
    cd_path path = {0};
    cd_error err = {0};
    cr_assert_eq(cd_path_lay_out(&path, &(cd_path_shape){.count = CD_LENGTH(losses), .l1_ratio = 1},
                                 (cd_path_scales){.alpha = 1}, &err),
                 CD_OK);
    for (int i = 0; i < path.count; i++) {
        path.points[i].fit = (cd_fit_record){.valid_loss = losses[i], .valid_error = 0.1};
        cr_assert_eq(cd_path_has_turned(&path, i + 1), i == 7 || i == 11, "at %d", i);
    }
    cr_assert_eq(cd_path_pick(&path, path.count, false), 2);
    cr_assert_eq(cd_path_pick(&path, path.count, true), 1);
    free(path.points);
}

Test(paths, plots_are_labelled_and_render)
{
    use_reference_files();
    static const char *const cases[][3] = {
        {"binary.svm --cv 3 --path 10", ">validation loss<", ">key 1<"},
        {"classes.svm --loss softmax --path 5", ">objective<", ">key 1, class 40<"},
        {"binary.svm", ">pass<", ">duality gap<"},
        {"binary.svm --passes 0", ">pass<", ">objective<"},
    };
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        gpucd_ok("train %s --plot %zu.svg", cases[i][0], i);
        const char *svg = read_file(text_of("%zu.svg", i), NULL);
        assert_contains(svg, cases[i][1]);
        assert_contains(svg, cases[i][2]);
        cr_assert(!strstr(svg, "nan") && !strstr(svg, "inf"));
    }
    need_program("rsvg-convert");
    assert_status(shell("set -e; for plot in *.svg; do rsvg-convert $plot -o plot.png; done"), 0);
}
