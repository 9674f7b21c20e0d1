/* The losses with a kink, the losses of counts and proportions, and --cost. */
#include "support/training.h"

/* The saved model is scored by `eval`, which knows nothing of smoothing. */
Test(backend_losses, kinks_reach_the_optima_of_linear_and_quadratic_programs)
{
    const tsv optima = read_tsv(source_path("tests/reference/programs.tsv"));
    for (size_t row = 0; row < optima.rows; row += SANITIZED ? 3 : 1) {
        const char *data = shared_data(tsv_text(&optima, row, "file"));
        const cJSON *fit = train_json("'%s' --tol 1e-4 %s", data, tsv_text(&optima, row, "arguments"));
        const model_dump model = dump_model("gpucd.model");
        double objective =
            json_number(parse_json(gpucd_ok("eval --device cpu --json '%s'", data).out), "mean_loss");
        for (const double *w = model.weights; w < model.weights + model.count; w++)
            objective += json_number(fit, "alpha") * fabs(*w) + json_number(fit, "lambda") / 2 * *w * *w;
        const double error = objective / tsv_number(&optima, row, "objective") - 1;
        assert_near(json_number(fit, "objective"), objective, 1e-9);
        cr_expect(error > -1e-8 && error <= json_number(fit, "gap") + 1e-8 && error <= 1e-4, "row %zu: %g",
                  row, error);
    }
}

Test(backend_losses, quantiles_in_any_unit)
{
    const double units[] = {1, 1e-6, 1e9};
    for (size_t i = 0; i < CD_LENGTH(units); i++) {
        const double u = units[i];
        write_file("rows", text_of("%g\n%g\n%g\n%g\n%g\n", u, 2 * u, 3 * u, 4 * u, 100 * u));
        gpucd_ok("train rows --loss quantile");
        assert_near(dump_model("gpucd.model").bias[0], 3 * u, 1e-9);
        gpucd_ok("train rows --loss quantile --quantile 0.7");
        assert_near(dump_model("gpucd.model").bias[0], 4 * u, 1e-9);
    }
    assert_fails(gpucd("train rows --loss quantile --classic"), 2, "curvature");
    assert_fails(gpucd("train rows --quantile 0.1"), 2, "needs --loss quantile");
}

Test(backend_losses, proportions)
{
    write_file("rows", "0.2:10\n0.5:10 1:1\n0.8:10 1:2\n");
    gpucd_ok("train rows --loss binomial --lambda 0");
    assert_near(dump_model("gpucd.model").bias[0], -log(4), 1e-8);
    assert_near(dump_model("gpucd.model").weights[0], log(4), 1e-8);
    assert_near(parse_numbers(gpucd_with_input("0 1:2\n", "predict").out).values[0], 0.8, 1e-8);
    assert_near(json_number(parse_json(gpucd_ok("eval rows --json").out), "null_deviance"),
                40 * (0.2 * log(0.4) + 0.8 * log(1.6)), 1e-12);
    assert_fails(gpucd_with_input("0.5\n1.5\n", "train --loss binomial"), 1,
                 ":2: label 1.5 is not from 0 to 1");
    assert_fails(gpucd_with_input("1\n1\n", "train --loss binomial"), 1, "no optimum");
    assert_fails(gpucd_with_input("0 1:-1\n1 1:1\n", "train --loss binomial --lambda 0"), 3, "separable");
}

/* Whatever theta is, a level's best mean is that of its labels. */
Test(backend_losses, overdispersed_counts)
{
    write_file("rows", "0\n1\n5\n0 1:1\n20 1:1\n");
    const char *thetas[] = {"0.01", "1", "1e12"};
    for (size_t i = 0; i < CD_LENGTH(thetas); i++) {
        gpucd_ok("train rows --loss negative_binomial --lambda 0 --theta %s", thetas[i]);
        assert_near(dump_model("gpucd.model").bias[0], log(2), 1e-5);
        assert_near(dump_model("gpucd.model").weights[0], log(5), 1e-5);
    }
}

/* With rows at -1 and 1, LIBLINEAR's objective is w^2 / 2 + 2 C max(1 - w, 0). */
Test(backend_losses, cost_is_that_of_liblinear)
{
    write_file("rows", "1 1:1\n-1 1:-1\n");
    gpucd_ok("train rows --loss hinge --cost 0.2 --no-bias");
    assert_near(dump_model("gpucd.model").weights[0], 0.4, 1e-6);
    assert_contains(gpucd_ok("dump --format liblinear").out, "L2R_L1LOSS_SVC_DUAL");
    gpucd_ok("train rows --loss hinge --cost 1 --no-bias");
    assert_near(dump_model("gpucd.model").weights[0], 1, 1e-6);
    gpucd_ok("update rows");
    assert_near(json_number(parse_json(gpucd_ok("info --json gpucd.model").out), "lambda"), 0.5, 0);
    assert_fails(gpucd("train rows --cost 1 --lambda 1"), 2, "cannot be used together");

    write_file("rows", "1 1:1\n2 2:1\n3 3:1\n");
    gpucd_ok("train rows --loss hinge --one-vs-rest --cost 0.25 --no-bias");
    const model_dump model = dump_model("gpucd.model");
    assert_near(dump_weight(&model, 2, 1), 0.25, 1e-6);
    assert_near(dump_weight(&model, 2, 2), -0.25, 1e-6);
}

/* The median of these rows is 3 times their key's value, and so is free of error once alpha is under 1/2. */
Test(backend_losses, a_path_with_a_kink)
{
    write_file("rows", "3 1:1\n-3 1:-1\n3 1:1\n-3 1:-1\n");
    const cJSON *path = json_item(train_json("rows --loss quantile --path 3"), "path");
    assert_near(json_number(path->child, "alpha"), 0.5, 1e-6);
    assert_near(json_number(path->child, "nonzeros"), 0, 0);
    assert_near(dump_model("gpucd.model").weights[0], 3, 1e-8);
}

Test(backend_losses, an_online_quantile_moves_after_an_exact_fit)
{
    assert_status(shell("seq 99 | awk '{print $1 %% 3 * 0.1 + 1e-15 * $1}' > old; seq 20000 | awk '{print 1 "
                        "+ $1 %% 3 * 0.1}' > new"),
                  0);
    gpucd_ok("train old --loss quantile");
    gpucd_ok("update old");
    gpucd_ok("update new");
    assert_near(dump_model("gpucd.model").bias[0], 1.1, 0.1);
}
