/* gpucd eval. The expected numbers are closed forms, or from scikit-learn 1.9's metrics with sample_weight;
 * a null deviance with offsets is its deviance, minimised over the constant by SciPy. */
#include "support/serving.h"

static const double values[] = {2, 0.5, 0.5, -1, -0.25, 1.5, -2, 0.5};
static const double weights[] = {1, 2, 0.5, 1, 3, 1, 1, 0.25};
static const char *const amounts = "6 1 2.5 0.5 1 3 0.25 2";
static const double close_enough = 1e-12;

static const cJSON *evaluate(const char *labels, const char *options)
{
    const number_list y = parse_numbers(labels);
    const char *rows = "";
    for (size_t i = 0; i < y.count; i++)
        rows = text_of("%s%.17g:%g 1:%g\n", rows, y.values[i], weights[i], values[i]);
    write_file("rows", rows);
    write_file("offsets", "0\n0.5\n-0.5\n1\n0\n0.25\n0\n-1\n");
    return parse_json(gpucd_ok("eval rows --json %s", options).out);
}

#define assert_metric(metrics, name, expected) assert_near(json_number(metrics, name), expected, close_enough)

Test(backend_eval, logistic)
{
    use_model((cd_loss){CD_LOGISTIC, 0}, "0 1", "0", "1");
    const cJSON *metrics = evaluate("1 0 1 0 1 1 0 0", "");
    assert_metric(metrics, "rows", 8);
    assert_metric(metrics, "mean_loss", 0.582057533714743);
    assert_metric(metrics, "mean_label", 0.5641025641025641);
    assert_metric(metrics, "mean_prediction", 0.5242820057139841);
    assert_metric(metrics, "accuracy", 0.46153846153846156);
    assert_metric(metrics, "precision", 0.5263157894736842);
    assert_metric(metrics, "recall", 0.45454545454545453);
    assert_metric(metrics, "auc", 0.6871657754010695);
    assert_metric(metrics, "deviance", 11.350121907437487);
    assert_metric(metrics, "null_deviance", 13.355671688108794);

    metrics = evaluate("1 -1 1 -1 1 1 -1 -1", "--threshold 0.7");
    assert_metric(metrics, "accuracy", 0.6410256410256411);
    assert_metric(metrics, "precision", 1);
    assert_metric(metrics, "recall", 0.36363636363636365);
}

Test(eval, softmax)
{
    use_model((cd_loss){CD_SOFTMAX, 0}, "2 7 40", "0 0.3 0", "1 0 -1");
    const cJSON *metrics = evaluate("2 7 2 40 7 7 40 2", "");
    assert_metric(metrics, "mean_loss", 0.7888065593593189);
    assert_metric(metrics, "accuracy", 0.6923076923076923);
    assert_metric(metrics, "null_deviance", 18.17435444693982);
    cr_assert_null(cJSON_GetObjectItem(metrics, "auc"));
}

Test(eval, squared_with_offsets)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "1");
    const cJSON *metrics = evaluate(amounts, "--offsets offsets");
    assert_metric(metrics, "rmse", 1.8187062180825984);
    assert_metric(metrics, "mean_loss", 1.8187062180825984 * 1.8187062180825984 / 2);
    assert_metric(metrics, "mae", 1.3974358974358974);
    assert_metric(metrics, "r2", -0.21631912964641908);
}

Test(eval, deviances_with_offsets)
{
    static const struct {
        cd_loss loss;
        double deviance, null_deviance;
    } cases[] = {{{CD_POISSON, 0}, 6.597552470337674, 18.78930648979517},
                 {{CD_GAMMA, 0}, 4.050861889932908, 10.759646035955605},
                 {{CD_TWEEDIE, 1.3}, 5.3702898814454185, 15.66549443619795}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        use_model(cases[i].loss, "", "0", "1");
        const cJSON *metrics = evaluate(amounts, "--offsets offsets");
        assert_metric(metrics, "deviance", cases[i].deviance);
        assert_metric(metrics, "null_deviance", cases[i].null_deviance);
        assert_metric(metrics, "rmse", 1.3375320599548783);
    }
}

Test(eval, a_count_of_zero_huber_and_hinge)
{
    use_model((cd_loss){CD_POISSON, 0}, "", "0", "0");
    assert_metric(evaluate("0", ""), "deviance", 2);
    use_model((cd_loss){CD_HUBER, 1}, "", "0", "1");
    assert_metric(evaluate("5 0", ""), "mean_loss", (2.5 + 2 * 0.125) / 3);
    use_model((cd_loss){CD_SQUARED_HINGE, 0}, "0 1", "0", "0.5");
    const cJSON *metrics = evaluate("0 1", "");
    assert_metric(metrics, "mean_loss", (4 + 2 * 0.5625) / 3);
    assert_metric(metrics, "recall", 1);
}

Test(eval, r2_keeps_its_digits_on_large_labels)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "1e9", "1");
    const outcome result = gpucd_with_input("1000000002 1:1\n999999998 1:-1\n", "eval --json");
    assert_metric(parse_json(result.out), "r2", 0.75);
}

Test(eval, undefined_metrics_are_null)
{
    use_model((cd_loss){CD_LOGISTIC, 0}, "0 1", "-9", "0");
    const outcome result = gpucd_with_input("0\n0\n", "eval");
    assert_contains(result.out, "rows\t2\n");
    assert_contains(result.out, "accuracy\t1\nprecision\tnull\nrecall\tnull\nf1\tnull\nauc\tnull\n");
    assert_contains(gpucd_ok("eval").out, "rows\t0\nmean_loss\tnull\n");
}

Test(eval, refuses_what_the_model_cannot_judge)
{
    use_model((cd_loss){CD_LOGISTIC, 0}, "1 2", "0", "1");
    assert_fails(gpucd_with_input("1\n0\n", "eval"), 1, ":2: the label 0 is neither");
    assert_fails(gpucd("eval --threshold 2"), 2, "probability");
    use_model((cd_loss){CD_GAMMA, 0}, "", "0", "1");
    assert_fails(gpucd_with_input("0\n", "eval"), 1, "above 0");
    assert_fails(gpucd("eval --threshold 0.5"), 2, "gamma");
}

/* Row i has the margin i and is positive if i is even, which orders n/2 + 1 of n pairs. */
Test(backend_eval, many_pieces_and_a_file_of_weights)
{
    use_model((cd_loss){CD_LOGISTIC, 0}, "0 1", "0", "1");
    assert_status(shell("seq 500000 | awk '{print 1 - $1 %% 2, \"1:\" $1, \"# a remark\" >\"rows\";"
                        "print $1 %% 2 ? 3 : 1 >\"weights\"}'"),
                  0);
    const cJSON *metrics = parse_json(gpucd_ok("eval rows --json --weights weights --threads 3").out);
    assert_metric(metrics, "rows", 500000);
    assert_metric(metrics, "mean_label", 0.25);
    assert_metric(metrics, "auc", 250001.0 / 500000);
    metrics = parse_json(gpucd_ok("eval rows --json --by weights --threads 3").out);
    assert_metric(json_item(metrics, "by")->child, "actual", 1);
}

static void assert_column(const cJSON *object, const char *table, const char *name, const char *expected)
{
    const char *column = "";
    for (const cJSON *row = json_item(object, table)->child; row; row = row->next)
        column = text_of("%s %.17g", column, json_number(row, name));
    assert_numbers(column, expected, close_enough);
}

/* Every row ranks the classes 7, 6, 5 and so on if its value is positive, and the other way if not. */
Test(backend_eval, many_classes)
{
    use_model((cd_loss){CD_SOFTMAX, 0}, "1 2 3 4 5 6 7", "0 0 0 0 0 0 0", "1 2 3 4 5 6 7");
    write_file("rows", "7:2 1:1\n3 1:1\n2 1:1\n1 1:-1\n7 1:-1\n");
    const cJSON *metrics = parse_json(gpucd_ok("eval rows --json --per-class --calibration 1").out);
    assert_metric(metrics, "top5_accuracy", 4.0 / 6);
    assert_metric(metrics, "micro_f1", 0.5);
    assert_metric(metrics, "macro_f1", (2.0 / 3 + 4.0 / 7) / 4); /* Classes 4 to 6 never occur. */
    assert_column(metrics, "per_class", "support", "1 1 1 0 0 0 3");
    assert_column(metrics, "calibration", "actual", "0.5");
    assert_contains(gpucd_ok("eval rows --per-class").out,
                    "\n\nclass\tprecision\trecall\tf1\tsupport\n1\t0.5\t1\t0.6666667\t1\n2\tnull\t0\t0\t1\n");
}

/* The model gives label 0 a probability of 1/4 and label 1 one of 3/4, and so predicts the list "1". */
Test(backend_eval, several_labels_and_targets)
{
    write_file("lists", "0,1 1:1\n1 1:1\n1 1:1\n 1:1\n");
    gpucd_ok("train lists --multi-label");
    const cJSON *metrics = parse_json(gpucd_ok("eval lists --json").out);
    assert_metric(metrics, "accuracy", 0.5);
    assert_metric(metrics, "hamming_loss", 0.25);
    assert_metric(metrics, "micro_f1", 0.75);
    assert_metric(metrics, "macro_f1", 3.0 / 7);
    assert_metric(metrics, "precision_at_1", 0.75);
    assert_near(json_number(metrics, "deviance"), json_number(metrics, "null_deviance"), 1e-9);
    assert_fails(gpucd("eval lists --calibration 2"), 2, "one prediction a row");

    write_file("rows", "0 1:1\n0 1:2\n0 1:3\n");
    write_file("targets", "2 0\n4 3\n6 0\n");
    gpucd_ok("convert rows -o rows.csc");
    gpucd_ok("train rows.csc --labels targets --lambda 0");
    metrics = parse_json(gpucd_ok("eval rows.csc --labels targets --json --per-class").out);
    assert_near(json_number(metrics, "r2"), 0.5, 1e-9);
    assert_near(json_number(metrics, "mae"), 2.0 / 3, 1e-9);
    assert_near(json_number(json_item(metrics, "per_class")->child->next, "rmse"), sqrt(2), 1e-9);
}

Test(backend_eval, calibration_shares_out_ties_and_heavy_rows)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "1");
    write_file("rows", "8:2 1:3\n0 1:2\n1 1:1\n4 1:2\n5:0 1:9\n9 1:4\n");
    write_file("groups", "10\n9\n10\n9\n7\n-1.5\n");
    const cJSON *metrics = parse_json(gpucd_ok("eval rows --json --calibration 3 --by groups").out);
    assert_column(metrics, "calibration", "weight", "2 2 2");
    assert_column(metrics, "calibration", "predicted", "1.5 2.5 3.5");
    assert_column(metrics, "calibration", "actual", "1.5 5 8.5");
    assert_contains(
        gpucd_ok("eval rows --by groups").out,
        "\nlevel\trows\tweight\tpredicted\tactual\tratio\n-1.5\t1\t1\t4\t9\t2.25\n9\t2\t2\t2\t2\t1\n10\t");
    assert_fails(gpucd("eval rows --per-class"), 2, "needs classes");
}

/* The rates are 1 and e. By expected counts, the rows would be in the other order. */
Test(eval, calibration_with_exposure_compares_rates)
{
    use_model((cd_loss){CD_POISSON, 0}, "", "0", "1");
    write_file("rows", "6\n1 1:1\n2 1:1\n3 1:1\n4 1:1\n");
    write_file("offsets", text_of("%.17g\n0\n0\n0\n0\n", log(4)));
    const cJSON *metrics = parse_json(gpucd_ok("eval rows --json --calibration 2 --offsets offsets").out);
    assert_column(metrics, "calibration", "weight", "4 4");
    assert_column(metrics, "calibration", "predicted", "1 2.718281828459045");
    assert_column(metrics, "calibration", "actual", "1.5 2.5");
}

Test(eval, plots_are_xml_whatever_the_text)
{
    need_python("xml.dom.minidom");
    use_model((cd_loss){CD_LOGISTIC, 0}, "0 1", "0", "1");
    write_file("rows", "1 1:1\n0 1:-1\n");
    write_file("<a&\xff\x01>", "1\n2\n");
    gpucd_ok("eval rows --plot both.svg --by '<a&\xff\x01>'");
    gpucd_ok("eval --plot none.svg");
    assert_status(
        shell("python3 -c 'from xml.dom.minidom import parse; parse(\"both.svg\"); parse(\"none.svg\")'"), 0);
    assert_contains(read_file("both.svg", NULL), ">ROC<");
    assert_contains(read_file("both.svg", NULL), "&#60;a&#38;\\xff\\x01&#62;");
    cr_assert_null(strstr(read_file("none.svg", NULL), "nan"));
    assert_fails(gpucd("eval rows --plot rows"), 2, "would overwrite");
}
