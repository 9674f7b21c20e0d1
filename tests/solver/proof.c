/* Status 0 is a proof: on valleys, against an outside solver, and at the edges of arithmetic. */
#include "support/training.h"

/* Each is past every size at which the solver changes its ways. The script gives its optimum too. */
static void check_valleys(const char *names)
{
    const char *script = shared_data("../hard/make.py");
    need_python("numpy, scipy, safetensors");
    assert_status(
        shell("(printf 'file\\tloss\\talpha\\tlambda\\tobjective\\tbound\\tdigest\\n'; python3 -B '%s' '%s' "
              ". %s) > optima.tsv",
              source_path("tests/solver/gap/valleys.py"), script, names),
        0);
    const tsv optima = read_tsv("optima.tsv");
    cr_assert_gt(optima.rows, 0);
    for (size_t row = 0; row < optima.rows; row++) {
        const char *problem = text_of("%s --loss %s --alpha %s --lambda %s", tsv_text(&optima, row, "file"),
                                      tsv_text(&optima, row, "loss"), tsv_text(&optima, row, "alpha"),
                                      tsv_text(&optima, row, "lambda"));
        const cJSON *result = train_json("%s", problem);
        /* Many classes start with the joint solver, which divided columns do not take. */
        if (json_number(result, "outputs") == 1) {
            gpucd_ok("train %s --gpus 0,0,0 --split columns --threads 3 -m shards.model", problem);
            cr_assert(same_files("gpucd.model", "shards.model"), "%s", problem);
        }
        const double optimum = tsv_number(&optima, row, "objective"), gap = json_number(result, "gap");
        cr_assert_leq(gap, 1e-4, "%s", tsv_text(&optima, row, "file"));
        cr_assert_leq(fabs(json_number(result, "objective") / optimum - 1), gap + 1e-9, "%s",
                      tsv_text(&optima, row, "file"));
    }
}

Test(backend_proof, valleys_of_prices_and_times)
{
    check_valleys("fee:6 mix:17 rare");
}

Test(backend_proof, valleys_beside_a_long_tail)
{
    check_valleys("wide_valley_lasso");
}

Test(backend_proof, valleys_with_softmax)
{
    check_valleys("classes_lasso");
}

Test(backend_proof, the_gap_is_never_under_the_error)
{
    need_python("clarabel, numpy, scipy, safetensors");
    assert_status(shell("python3 -B '%s' 0 %d", source_path("tests/solver/gap/check.py"),
                        on_gpu()    ? 13
                        : SANITIZED ? 13
                                    : 52),
                  0);
}

Test(backend_proof, a_constant_column_is_the_bias_when_standardised)
{
    write_file("rows.svm", "3 1:1 2:1\n5 1:1 2:2\n7 1:1 2:3\n");
    gpucd_ok("train rows.svm --loss squared --no-bias --standardize --lambda 0");
    const model_dump model = dump_model("gpucd.model");
    assert_near(model.weights[0], 1, 1e-9);
    assert_near(model.weights[1], 2, 1e-9);
}

/* The variance is 1 / 4, so a standardised ridge gives 1 / (1 + lambda). */
Test(backend_proof, a_nearly_constant_column)
{
    write_file("rows.svm", "0 1:4000000\n1 1:4000001\n0 1:4000000\n1 1:4000001\n");
    gpucd_ok("train rows.svm --loss squared --lambda 0");
    assert_near(dump_model("gpucd.model").weights[0], 1, 1e-7);
    gpucd_ok("train rows.svm --loss squared --lambda 0.25 --standardize");
    assert_near(dump_model("gpucd.model").weights[0], 0.8, 1e-7);
}

/* The values are exact in floats, and (1, -4, 6, -4, 1) is orthogonal to every cubic, so the fit is (t -
 * 202)^3. */
Test(backend_proof, a_cubic_far_from_zero)
{
    static const int fourth[] = {1, -4, 6, -4, 1}, sizes[] = {0, 1, 100};
    for (size_t i = 0; i < CD_LENGTH(sizes); i++) {
        char *text = "";
        for (int t = 200; t < 205; t++)
            text = text_of("%s%g 1:%d 2:%d 3:%d\n", text, pow(t - 202, 3) + sizes[i] * fourth[t - 200], t,
                           t * t, t * t * t);
        write_file("rows.svm", text);
        gpucd_ok("train rows.svm --loss squared --lambda 0");
        const model_dump model = dump_model("gpucd.model");
        assert_near(model.weights[0], 3 * 202 * 202, 1e-6);
        assert_near(model.weights[1], -3 * 202, 1e-6);
        assert_near(model.weights[2], 1, 1e-6);
    }
    write_file("years.svm", "-8 1:2000 2:4000000 3:8000000000\n-1 1:2005 2:4020025 3:8060150125\n"
                            "0 1:2010 2:4040100 3:8120601000\n1 1:2015 2:4060225 3:8181353375\n"
                            "8 1:2020 2:4080400 3:8242408000\n");
    assert_near(json_number(train_json("years.svm --loss squared --lambda 0"), "objective"), 0.0225, 1e-6);
}

Test(backend_proof, labels_of_any_size)
{
    static const double sizes[] = {1e-120, 1e-46, 1e38};
    for (size_t i = 0; i < CD_LENGTH(sizes); i++) {
        write_file("rows.svm", text_of("%g 1:1\n%g 1:-1\n", sizes[i], -sizes[i]));
        gpucd_ok("train rows.svm --loss squared --lambda 0");
        assert_near(dump_model("gpucd.model").weights[0] / sizes[i], 1, 1e-9);
        gpucd_ok("train rows.svm --loss squared --lambda 1");
        assert_near(dump_model("gpucd.model").weights[0] / sizes[i], 0.5, 1e-9);
    }
}

Test(backend_proof, weights_with_no_finite_optimum)
{
    const struct {
        const char *rows, *loss;
        double infimum;
    } cases[] = {{"0\n1\n1 7:1\n", "logistic", 2 * log(2) / 3},
                 {"1\n0 7:1\n1 7:1\n", "logistic", 2 * log(2) / 3},
                 {"0 7:1\n0 7:2\n1 7:2\n1 7:3\n", "logistic", log(2) / 2},
                 {"2\n3\n0 7:1\n", "poisson", 5 * (1 - log(2.5)) / 3},
                 {"0\n1\n2\n1 7:1\n2 7:1\n", "softmax", (3 * log(3) + 2 * log(2)) / 5}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        write_file("rows.svm", cases[i].rows);
        for (int loose = 0; loose < 2; loose++) {
            const outcome result = gpucd("train -q --json rows.svm --lambda 0 --loss %s %s", cases[i].loss,
                                         loose ? "--tol 1e-3" : "");
            expect_objective(result, cases[i].infimum, 1e-6);
            assert_contains(result.err, "key 7 has no finite optimum");
        }
    }
    write_file("far.svm", "0 1:1\n1 1:2\n0 1:3\n1 1:400\n");
    cr_assert_str_empty(gpucd_ok("train -q far.svm --lambda 0").err);
    write_file("apart.svm", "0 1:1\n1 1:2\n");
    write_file("offsets", "0\n0\n");
    assert_fails(gpucd("train apart.svm --lambda 0 --offsets offsets"), 3, "separable");
}

/* A lasso that can fit every row needs many passes, so the limit ends it, and -v has a line for each. */
Test(backend_proof, every_pass_counts)
{
    assert_status(
        shell("awk 'BEGIN { srand(1); for (r = 0; r < 100; r++) { printf \"%%g\", rand();"
              "for (k = 1; k <= 600; k++) printf \" %%d:%%.3f\", k, rand(); print \"\" } }' > rows.svm"),
        0);
    const outcome result = gpucd("train rows.svm -v --alpha 1e-7 --max-passes 7");
    assert_fails(result, 3, "after 7 passes");
    assert_contains(result.err, "pass 7 objective");
    cr_assert_null(strstr(result.err, "pass 8 objective"));
    cr_assert_leq(json_number(train_json("rows.svm --alpha 1e-7"), "gap"), 1e-4);
}
