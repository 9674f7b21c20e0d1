/* train --summary, against closed forms and against R (tests/reference/solve_summaries.R). */
#include "support/training.h"

static const cJSON *coefficient(const cJSON *summary, const char *name)
{
    for (const cJSON *item = json_item(summary, "coefficients")->child; item; item = item->next)
        if (strcmp(json_text(item, "name"), name) == 0)
            return item;
    cr_assert_fail("no coefficient is named %s", name);
    return NULL;
}

#define assert_field(summary, name, field, expected, tolerance)                                              \
    assert_near(json_number(coefficient(summary, name), field), expected, tolerance)

static void assert_undetermined(const cJSON *summary, const char *name, const char *note)
{
    cr_assert_str_eq(json_text(coefficient(summary, name), "note"), note);
    cr_assert(isnan(json_number(coefficient(summary, name), "std_error")));
}

static const cJSON *summarise(const char *rows, const char *options)
{
    write_file("rows", rows);
    return train_json("rows --summary %s", options);
}

/* `born` is 2025 - age. */
static void match_r(const char *kind, const char *options)
{
    enum { COEFFICIENTS = 6 };
    static const char *const ways[] = {"", "--gpus 0,0,0 --split columns", "--gpus 0,0,0 --split rows"};
    static const char *const totals[] = {"dispersion", "deviance", "null_deviance", "residual_df", "aic"};
    use_reference_files();
    const tsv r = read_tsv("summaries.tsv");
    for (size_t first = 0; first < r.rows; first += COEFFICIENTS) {
        const cJSON *summary = train_json(
            "policies.csv --summary --features age,power,area,fuel,born --reference "
            "area=coast --weight-column copies %s %s %s",
            tsv_text(&r, first, "arguments"), options, ways[first / COEFFICIENTS % CD_LENGTH(ways)]);
        for (size_t row = first; row < first + COEFFICIENTS; row++) {
            const char *name = tsv_text(&r, row, "name");
            assert_field(summary, name, "estimate", tsv_number(&r, row, "estimate"), 1e-5);
            assert_field(summary, name, "std_error", tsv_number(&r, row, kind), 1e-6);
            if (!*options)
                assert_field(summary, name, "p_value", tsv_number(&r, row, "p_value"), 1e-4);
        }
        assert_undetermined(summary, "born", "aliased");
        for (size_t i = 0; i < CD_LENGTH(totals); i++) {
            const double ours = json_number(summary, totals[i]), theirs = tsv_number(&r, first, totals[i]);
            cr_assert(isnan(theirs) ? isnan(ours) : is_near(ours, theirs, 1e-6), "%s is %g, not %g",
                      totals[i], ours, theirs);
        }
    }
}

Test(backend_summary, classical_errors_match_r)
{
    match_r("classical", "");
}

Test(backend_summary, robust_errors_match_r)
{
    match_r("robust", "--errors robust");
}

Test(backend_summary, clustered_errors_match_r)
{
    match_r("clustered", "--cluster agent");
}

Test(backend_summary, the_later_of_dependent_columns_is_aliased)
{
    const char *rows = "y,a,b\n0,0,0\n1,1,2\n1,2,4\n4,3,6\n";
    const cJSON *summary = summarise(rows, "--target y --loss squared");
    assert_field(summary, "a", "estimate", 1.2, 1e-6);
    assert_field(summary, "a", "std_error", sqrt(0.18), 1e-6);
    assert_field(summary, "a", "high", 1.2 + 4.302652730 * sqrt(0.18), 1e-6);
    assert_field(summary, "bias", "estimate", -0.3, 1e-6);
    assert_field(summary, "b", "estimate", 0, 0);
    assert_undetermined(summary, "b", "aliased");
    assert_near(json_number(summary, "residual_df"), 2, 0);
    cr_assert_null(strstr(gpucd_ok("dump").out, "\nb\t"));
    assert_field(summarise(rows, "--target y --loss squared --errors robust"), "a", "std_error", 0.358887,
                 1e-5);
    assert_undetermined(summarise("y,b,a\n0,0,0\n1,2,1\n1,4,2\n4,6,3\n", "--target y --loss squared"), "a",
                        "aliased");
    assert_contains(gpucd_ok("train rows --target y --loss squared --summary -q").out,
                    "      estimate  std_error      t  p_value       low     high\n"
                    "bias      -0.3   0.793725  -0.38   0.7418  -3.71512  3.11512\n"
                    "b          0.6   0.212132   2.83   0.1056  -0.31273  1.51273\n"
                    "a          0                                                  aliased\n");
}

/* Key 3 is the sum of the others but for a float's rounding, which a fit can gain by. */
Test(backend_summary, columns_that_are_dependent_before_rounding)
{
    assert_status(
        shell(
            "seq 60 | awk '{a = $1 * 7 %% 11 / 10; b = $1 * 5 %% 13 / 10; y = a - b + $1 %% 3;"
            "print y, \"1:\" a, \"2:\" b > \"two\"; print y, \"1:\" a, \"2:\" b, \"3:\" a + b > \"three\"}'"),
        0);
    const cJSON *two = train_json("two --summary"), *three = train_json("three --summary");
    assert_undetermined(three, "3", "aliased");
    assert_field(three, "1", "estimate", json_number(coefficient(two, "1"), "estimate"), 1e-9);
    assert_field(three, "2", "std_error", json_number(coefficient(two, "2"), "std_error"), 1e-9);
    assert_near(json_number(three, "objective"), json_number(two, "objective"), 1e-12);
}

Test(backend_summary, a_bias_alone)
{
    const cJSON *counts = summarise("1\n2\n6\n", "--loss poisson");
    assert_field(counts, "bias", "estimate", log(3), 1e-9);
    assert_field(counts, "bias", "std_error", 1.0 / 3, 1e-9);
    assert_field(counts, "bias", "ratio", 3, 1e-9);
    assert_field(counts, "bias", "low", log(3) - 1.959963985 / 3, 1e-8);
    const cJSON *weighed = summarise("1:1\n2:2\n4:1\n9:0 1:1\n", "--loss squared");
    assert_field(weighed, "bias", "estimate", 2.25, 1e-9);
    assert_field(weighed, "bias", "std_error", 0.629153, 1e-6);
    assert_undetermined(weighed, "1", "aliased");
}

/* Each level has the labels k - 1 and k + 1. There are more levels than fit in a panel. */
Test(backend_summary, all_levels_of_a_field)
{
    assert_status(shell("seq 150 | awk '{print $1 - 1, $1 \":1\"; print $1 + 1, $1 \":1\"}' > rows;"
                        "seq 0 299 | awk '{print $1 %% 2 * 1000 + int($1 / 2)}' > clusters"),
                  0);
    const cJSON *summary = train_json("rows --summary --loss squared");
    assert_undetermined(summary, "150", "aliased");
    assert_field(summary, "bias", "estimate", 150, 1e-9);
    assert_field(summary, "bias", "std_error", 1, 1e-9);
    assert_field(summary, "70", "estimate", -80, 1e-9);
    assert_field(summary, "70", "std_error", sqrt(2), 1e-9);
    assert_field(train_json("rows --summary --loss squared --no-bias"), "150", "std_error", 1, 1e-9);
    /* With a cluster for each row, the errors are the robust ones. */
    assert_field(train_json("rows --summary --loss squared --cluster clusters"), "130", "std_error", sqrt(2),
                 1e-6);
}

Test(backend_summary, separated_levels_leave_the_others_their_errors)
{
    const char *rows = "y,c\n1,a\n3,a\n0,b\n0,b\n8,c\n";
    const cJSON *summary = summarise(rows, "--target y --loss poisson --reference c=a");
    assert_undetermined(summary, "c=b", "separated");
    assert_field(summary, "bias", "std_error", 0.5, 1e-6);
    assert_field(summary, "c=c", "std_error", sqrt(1.0 / 4 + 1.0 / 8), 1e-6);
    summary = summarise(rows, "--target y --loss poisson --reference c=b");
    assert_undetermined(summary, "bias", "separated");
    assert_undetermined(summary, "c=a", "separated");
    const outcome all = gpucd_with_input("0 1:-1\n1 1:1\n", "train --summary --json");
    assert_status(all, 3);
    assert_undetermined(parse_json(all.out), "1", "separated");
}

Test(summary, estimates_stand_alone_where_there_is_no_theory)
{
    static const char *const cases[][2] = {{"--loss squared --lambda 0.1", "a penalty"},
                                           {"--loss squared --cv 2", "a penalty"},
                                           {"--loss quantile", "not the likelihood"},
                                           {"--loss squared --positive", "bounded"},
                                           {"--loss poisson --passes 1", "not converged"}};
    write_file("rows", "0\n1 1:1\n1 1:2\n4 1:3\n");
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        const char *text = gpucd_ok("train rows --summary %s", cases[i][0]).out;
        assert_contains(text, cases[i][1]);
        assert_contains(text, " estimate");
        cr_assert(
            isnan(json_number(coefficient(train_json("rows --summary %s", cases[i][0]), "1"), "std_error")));
    }
    assert_contains(gpucd_with_input("1\n2 1:1\n", "train --summary --loss squared").out,
                    "add up to no more");
}

Test(summary, refuses_what_it_cannot_describe)
{
    write_file("rows", "0\n1 1:1\n2 1:2\n");
    write_file("one", "7\n7\n7\n");
    assert_fails(gpucd("train rows --summary --loss softmax"), 2, "one output");
    assert_fails(gpucd("train rows --errors robust"), 2, "needs --summary");
    assert_fails(gpucd("train rows --summary -m -"), 2, "standard output");
    assert_fails(gpucd("train rows --summary --cluster one"), 1, "one cluster");
    assert_fails(shell("seq 10001 | awk '{print $1 / 7, $1 \":1\"}' | gpucd train --summary"), 1,
                 "at most 10000");
    cr_assert(!file_exists("gpucd.model"));
}

/* Labels of 0 are fitted before the first pass, so only the errors are left to be late. */
Test(backend_summary, the_time_limit_covers_the_errors)
{
    write_file("rows", "0 1:1\n0 1:2\n0 2:1\n0 1:3 2:5\n0 2:2\n");
    const outcome late = gpucd("train rows --loss squared --summary --max-seconds 1e-9 --json");
    assert_fails(late, 3, "cut the summary short");
    cr_assert(strstr(json_text(parse_json(late.out), "why_no_errors"), "time limit"));
    cr_assert(isnan(json_number(coefficient(parse_json(late.out), "1"), "std_error")));
}
