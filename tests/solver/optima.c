/* `train` against optima and rounds that other solvers found. */
#include "support/training.h"

#include <stdlib.h>

/* Rounding the values to float moves an optimum by less than this. */
static const double rounding = 1e-7;

static void expect_honest_gap(outcome result, double optimum)
{
    if (result.status != 0)
        return;
    const cJSON *json = parse_json(result.out);
    const double objective = json_number(json, "objective");
    cr_expect_geq(json_number(json, "gap"), (objective - optimum) / fabs(objective) - rounding, "`%s`: %s",
                  result.command, result.out);
}

/* Under the sanitizers the selectors share out the rows, by their `turn`. */
static void reach_all_optima(const char *selector, size_t turn)
{
    enum { SELECTORS = 5 };
    const tsv optima = read_tsv(shared_data("optima.tsv"));
    for (size_t row = SANITIZED ? turn : 0; row < optima.rows; row += SANITIZED ? SELECTORS : 1) {
        const double optimum = tsv_number(&optima, row, "objective");
        const char *command =
            text_of("train --json --selector %s %s", selector, optimum_arguments(&optima, row));
        const outcome plain = gpucd("%s", command), tight = gpucd("%s --tol 1e-7", command);
        expect_objective(plain, optimum, 1e-4);
        expect_objective(tight, optimum, 1e-6);
        expect_honest_gap(plain, optimum);
        expect_honest_gap(tight, optimum);
    }
}

Test(backend_optima, cyclic)
{
    reach_all_optima("cyclic", 0);
}

Test(backend_optima, shuffle)
{
    reach_all_optima("shuffle", 1);
}

Test(backend_optima, thrifty)
{
    reach_all_optima("thrifty", 2);
}

Test(backend_optima, greedy)
{
    reach_all_optima("greedy", 3);
}

Test(backend_optima, random)
{
    reach_all_optima("random", 4);
}

/* At a tolerance that is given, nothing is polished, so this tries the stopping rule itself. The saved model
 * is scored by `eval`, and not by the solver's word. */
Test(backend_optima, the_saved_model_is_within_the_tolerance)
{
    const tsv optima = read_tsv(shared_data("optima.tsv"));
    for (size_t row = 0; row < optima.rows; row++) {
        const outcome result = gpucd_ok("train --json --tol 1e-4 %s", optimum_arguments(&optima, row));
        const outcome scores =
            gpucd_ok("eval --device cpu --json '%s'", shared_data(tsv_text(&optima, row, "file")));
        const model_dump model = dump_model("gpucd.model");
        const double alpha = tsv_number(&optima, row, "alpha"), lambda = tsv_number(&optima, row, "lambda");
        double objective = json_number(parse_json(scores.out), "mean_loss"), nonzeros = 0;
        for (size_t i = 0; i < model.count * model.outputs; i++) {
            objective += alpha * fabs(model.weights[i]) + lambda / 2 * model.weights[i] * model.weights[i];
            nonzeros += model.weights[i] != 0;
        }
        expect_objective(result, objective, 1e-8);
        expect_objective(result, tsv_number(&optima, row, "objective"), 1e-4);
        expect_honest_gap(result, tsv_number(&optima, row, "objective"));
        cr_expect_eq(json_number(parse_json(result.out), "nonzeros"), nonzeros);
    }
}

/* These optima have independent columns, so they have one set of nonzero weights. */
Test(backend_optima, zeros_are_exact)
{
    const tsv optima = read_tsv(shared_data("optima.tsv"));
    for (size_t row = 0; row < optima.rows; row++) {
        const char *file = tsv_text(&optima, row, "file");
        if (strcmp(file, "heart_scale.svm") != 0 && strcmp(file, "doctor_visits.svm.gz") != 0)
            continue;
        const cJSON *result = train_json("%s --eta 0.5", optimum_arguments(&optima, row));
        assert_near(json_number(result, "nonzeros"), tsv_number(&optima, row, "nonzeros"), 0);
    }
}

Test(backend_optima, losses_and_row_and_column_options)
{
    use_reference_files();
    const tsv cases = read_tsv("options.tsv");
    for (size_t row = 0; row < cases.rows; row++)
        expect_objective(gpucd("train --json --selector %s %s", cd_selectors[row % cd_selector_count].name,
                               tsv_text(&cases, row, "arguments")),
                         tsv_number(&cases, row, "objective"), 1e-6);
}

Test(optima, converted_settings_give_other_tools_weights)
{
    use_reference_files();
    const tsv peers = read_tsv("peers.tsv");
    for (size_t row = 0; row < peers.rows; row++) {
        gpucd_ok("train %s", tsv_text(&peers, row, "arguments"));
        const model_dump model = dump_model("gpucd.model");
        const number_list expected = parse_numbers(tsv_text(&peers, row, "bias_and_weights"));
        cr_assert_eq(expected.count, 9);
        for (size_t key = 0; key < expected.count; key++) {
            const double found = key == 0 ? model.bias[0] : dump_weight(&model, key, 0);
            cr_expect_leq(fabs(found - expected.values[key]), 1e-5 + 1e-3 * fabs(found),
                          "%s: weight %zu is %g, not %g", tsv_text(&peers, row, "peer"), key, found,
                          expected.values[key]);
        }
    }
}

Test(backend_optima, classic_takes_xgboosts_steps)
{
    const tsv runs = read_tsv(shared_data("xgboost_rounds.tsv"));
    for (size_t row = 0; row < runs.rows; row++) {
        const outcome result = gpucd_ok(
            "train '%s' --classic --loss %s --feature-selector %s --top-k %s --learning-rate %s --reg-alpha "
            "%s "
            "--reg-lambda %s --passes %s",
            shared_data("heart_scale.svm"),
            strstr(tsv_text(&runs, row, "objective"), "logistic") ? "logistic" : "squared",
            tsv_text(&runs, row, "selector"), tsv_text(&runs, row, "top_k"), tsv_text(&runs, row, "eta"),
            tsv_text(&runs, row, "alpha"), tsv_text(&runs, row, "lambda"), tsv_text(&runs, row, "rounds"));
        const model_dump model = dump_model("gpucd.model");
        double error = fabs(model.bias[0] - tsv_number(&runs, row, "bias"));
        for (int key = 1; key <= 13; key++)
            error = fmax(error, fabs(dump_weight(&model, (uint64_t)key, 0) -
                                     tsv_number(&runs, row, text_of("w%d", key))));
        cr_expect_lt(error, 1e-5, "`%s` is %g off", result.command, error);
    }
}

Test(backend_optima, the_objective_never_rises)
{
    use_reference_files();
    static const char *const problems[] = {"counts.svm --loss poisson --alpha 1e-4 --eta 3",
                                           "classes.svm --loss softmax --lambda 1e-5"};
    for (size_t i = 0; i < cd_selector_count; i++) {
        const char *log = gpucd_ok("train -v --passes 20 --selector %s %s", cd_selectors[i].name,
                                   problems[i % CD_LENGTH(problems)])
                              .err;
        double before = INFINITY;
        for (int pass = 1; pass <= 20; pass++) {
            const char *start = text_of("pass %d objective ", pass);
            assert_contains(log, start);
            const double objective = strtod(strstr(log, start) + strlen(start), NULL);
            cr_assert_leq(objective, before + 1e-13, "at pass %d of:\n%s", pass, log);
            before = objective;
        }
    }
}

Test(backend_optima, a_gap_that_is_asked_for_is_proved)
{
    use_reference_files();
    const cJSON *result = train_json("binary.svm --lambda 0.01 --weights weights.txt --tol 0.1 --gap 1e-8");
    cr_assert_leq(json_number(result, "gap"), 1e-8);
    result = train_json("binary.svm --penalty-factors factors.txt --tol 1e-8 --gap 0.1");
    cr_assert_leq(json_number(result, "gap"), 1e-8);
}

Test(backend_optima, runs_repeat_byte_for_byte)
{
    const char *data = shared_data("sms_spam.svm.gz");
    for (size_t i = 0; i < cd_selector_count; i++) {
        for (int run = 1; run <= 5; run++) {
            gpucd_ok("train '%s' --alpha 1e-3 --tol 1e-3 --selector %s --threads %d -m %d.model", data,
                     cd_selectors[i].name, run, run);
            cr_assert(same_files("1.model", text_of("%d.model", run)), "%s, run %d", cd_selectors[i].name,
                      run);
        }
    }
}

Test(backend_optima, the_seed_changes_the_order)
{
    use_reference_files();
    static const char *const selectors[] = {"shuffle", "random"};
    for (size_t i = 0; i < CD_LENGTH(selectors); i++) {
        const char *run = text_of("binary.svm --passes 1 --selector %s", selectors[i]);
        cr_assert_neq(json_number(train_json("%s --seed 1", run), "objective"),
                      json_number(train_json("%s --seed 2", run), "objective"));
    }
}
