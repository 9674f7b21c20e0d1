/* XGBoost's and LIBLINEAR's models, in both directions, against those tools' own predictions. */
#include "io/rows.h"

static void assert_same_numbers(const char *ours, const char *theirs, double tolerance, const char *what)
{
    const number_list a = parse_numbers(ours), b = parse_numbers(theirs);
    cr_assert(a.count == b.count && a.count > 0, "%s: %zu numbers against %zu", what, a.count, b.count);
    for (size_t i = 0; i < a.count; i++)
        cr_assert_leq(fabs(a.values[i] - b.values[i]), tolerance * fmax(1, fabs(b.values[i])),
                      "%s: %.9g is not %.9g", what, a.values[i], b.values[i]);
}

static const char *const xgboost_models[] = {"squared.json", "logistic.json", "softmax.json", "tweedie.json"};

Test(io_foreign, xgboost_margins_match)
{
    fixture("rows.svm");
    for (size_t i = 0; i < CD_LENGTH(xgboost_models); i++) {
        const char *name = fixture(xgboost_models[i]),
                   *theirs = read_file(fixture(text_of("%s.margins", name)), NULL);
        assert_same_numbers(gpucd_ok("predict --type margin -m %s rows.svm", name).out, theirs, 1e-6, name);
        gpucd_ok("dump --format xgboost -m %s > again.json", name);
        assert_same_numbers(gpucd_ok("predict --type margin -m again.json rows.svm").out, theirs, 1e-6, name);
    }
}

Test(io_foreign, reference_predictions_match)
{
    const char *data = shared_data("heart_scale.svm");
    assert_same_numbers(gpucd_ok("predict -m '%s' '%s'", shared_data("models/xgboost.json"), data).out,
                        read_file(shared_data("models/xgboost.predictions"), NULL), 1e-6, "XGBoost");
    assert_same_numbers(
        gpucd_ok("predict -m '%s' '%s'", shared_data("models/liblinear.model"), data).out,
        shell("awk 'NR > 1 { print $2 }' '%s'", shared_data("models/liblinear.predictions")).out, 1e-6,
        "LIBLINEAR");
}

Test(io_foreign, every_liblinear_solver_matches)
{
    need_program("liblinear-train");
    fixture("rows.svm");
    fixture("classes.svm");
    assert_status(shell("tac rows.svm | tail -n +2 | sed 's/^0/5/; s/^1/7/' > flipped.svm"), 0);
    const char *const runs[][2] = {
        {"-s 0 -B 2", "rows"},         {"-s 1", "flipped"},       {"-s 2 -B 1", "flipped"},
        {"-s 3 -B 1", "rows"},         {"-s 4 -B 1", "flipped"},  {"-s 5 -B 1", "rows"},
        {"-s 6 -c 9 -B 1", "flipped"}, {"-s 7 -B 3", "flipped"},  {"-s 2 -B 1", "classes"},
        {"-s 4 -B 1", "classes"},      {"-s 11 -B 1", "classes"}, {"-s 12", "classes"},
        {"-s 13 -B 0", "classes"}};
    for (size_t i = 0; i < CD_LENGTH(runs); i++) {
        assert_status(
            shell("liblinear-train -q %s %s.svm m; grep : rows.svm > test; liblinear-predict test m theirs",
                  runs[i][0], runs[i][1]),
            0);
        const char *type = strstr(read_file("m", NULL), "SVR") ? "response" : "label";
        assert_same_numbers(gpucd_ok("predict --type %s -m m test", type).out, read_file("theirs", NULL),
                            1e-5, runs[i][0]);
    }
}

Test(io_foreign, liblinear_reads_our_models)
{
    need_program("liblinear-predict");
    fixture("rows.svm");
    fixture("classes.svm");
    const char *const runs[][3] = {{"squared", "classes", "response"}, {"huber", "classes", "response"},
                                   {"squared_hinge", "rows", "label"}, {"softmax", "classes", "label"},
                                   {"softmax", "rows", "label"},       {"logistic", "rows", "label"}};
    for (size_t i = 0; i < CD_LENGTH(runs); i++) {
        gpucd_ok("train --loss %s %s.svm", runs[i][0], runs[i][1]);
        assert_status(shell("gpucd dump --format liblinear > m && liblinear-predict rows.svm m theirs"), 0);
        assert_same_numbers(gpucd_ok("predict --type %s rows.svm", runs[i][2]).out, read_file("theirs", NULL),
                            1e-5, runs[i][0]);
    }
    assert_same_numbers(gpucd_ok("predict rows.svm").out,
                        shell("liblinear-predict -q -b 1 rows.svm m p; awk 'NR > 1 { print $2 }' p").out,
                        1e-6, "probabilities");
}

Test(io_foreign, xgboost_reads_our_models)
{
    need_python("xgboost, scipy");
    const char *const losses[] = {"squared", "huber",   "poisson",  "gamma",
                                  "tweedie", "softmax", "logistic", "squared_hinge"};
    assert_status(shell("awk '{ $1 = $1 + 6; print }' %s > positive.svm", fixture("classes.svm")), 0);
    fixture("rows.svm");
    fixture("csr.npz");
    for (size_t i = 0; i < CD_LENGTH(losses); i++) {
        gpucd_ok("train --loss %s -m %s %s", losses[i], losses[i], i < 6 ? "positive.svm" : "rows.svm");
        gpucd_ok("dump --format xgboost -m %s > %s.json", losses[i], losses[i]);
    }
    write_file("predict.py",
               "import glob, numpy, scipy.sparse, xgboost\n"
               "rows = xgboost.DMatrix(scipy.sparse.load_npz('csr.npz'))\n"
               "for path in glob.glob('*.json'):\n"
               "    numpy.savetxt(path + '.out', xgboost.Booster(model_file=path).predict(rows))\n");
    assert_status(shell("python3 predict.py"), 0);
    for (size_t i = 0; i < CD_LENGTH(losses); i++)
        assert_same_numbers(gpucd_ok("predict -m %s rows.svm", losses[i]).out,
                            read_file(text_of("%s.json.out", losses[i]), NULL), 1e-6, losses[i]);
}

Test(io_foreign, xgboosts_objectives_are_read_from_json_and_ubjson)
{
    need_python("xgboost, scipy");
    fixture("rows.svm");
    fixture("csr.npz");
    write_file(
        "make.py",
        "import numpy, scipy.sparse, xgboost\n"
        "names = ['zero', 'a \"b\"', '\\u00e9', 'three', 'four', 'five']\n"
        "rows = xgboost.DMatrix(scipy.sparse.load_npz('csr.npz'), [1, 0, 0, 1, 0, 0], feature_names=names,\n"
        "                       feature_types=['float'] * 6)\n"
        "for i, (objective, more) in enumerate([\n"
        "        ('binary:logistic', {}), ('binary:logitraw', {}), ('rank:pairwise', {}), ('rank:ndcg', "
        "{}),\n"
        "        ('reg:quantileerror', {'quantile_alpha': 0.8}), ('reg:squaredlogerror', {}),\n"
        "        ('reg:tweedie', {'tweedie_variance_power': 1}), ('multi:softprob', {'num_class': 3})]):\n"
        "    booster = xgboost.train({'booster': 'gblinear', 'objective': objective, 'nthread': 1, **more}, "
        "rows, 5)\n"
        "    booster.save_model(f'{i}.json')\n"
        "    booster.save_model(f'{i}.ubj')\n"
        "    numpy.savetxt(f'{i}.out', booster.predict(rows))\n");
    assert_status(shell("python3 make.py"), 0);
    for (size_t i = 0; i < 16; i++) {
        const char *model = text_of("%zu.%s", i / 2, i % 2 ? "ubj" : "json");
        assert_same_numbers(gpucd_ok("predict -m %s rows.svm", model).out,
                            read_file(text_of("%zu.out", i / 2), NULL), 1e-6, model);
    }
    static const char names[] = "bias\n1\ta \"b\"\n2\t\xc3\xa9\n3\tthree\n5\tfive\n";
    cr_assert_str_eq(shell("gpucd dump -m 0.ubj | cut -f 1,3").out, names);
    cr_assert_str_eq(shell("gpucd dump -m 0.json | cut -f 1,3").out, names);
    assert_fails(shell("head -c -30 0.ubj > cut; gpucd dump -m cut"), 1, "cut: the UBJSON is truncated");
}

Test(io_foreign, what_cannot_be_read_is_explained)
{
    const char *const edits[][3] = {
        {"logistic.json", "s/gblinear/gbtree/", "only gblinear"},
        {"logistic.json", "s/binary:logistic/survival:cox/", "survival:cox"},
        {"logistic.json", "s/\"num_feature\":\"6\"/\"num_feature\":\"9999999999\"/", "do not match"},
        {"logistic.json", "s/\"num_target\":\"1\"/\"num_target\":\"2\"/", "several targets"},
        {"logistic.json", "s/base_score/x/", "base_score"},
        {"logistic.json", "s/weights\":.0E0/weights\":[1E99/", "infinity"},
        {"logistic.json", "s/version.*//", "truncated"},
        {"logistic.liblinear", "$d", "truncated"},
        {"logistic.liblinear", "$p", "more weights"},
        {"logistic.liblinear", "8s/.*/nan/", "bad:8: "},
        {"logistic.liblinear", "s/nr_feature 5/nr_feature 2000000000/", "truncated"},
        {"logistic.liblinear", "s/label 1 0/label 1 1/", "distinct"},
        {"regression.liblinear", "s/L2R_L2LOSS_SVR/ONECLASS_SVM/", "ONECLASS_SVM"}};
    for (size_t i = 0; i < CD_LENGTH(edits); i++)
        assert_fails(shell("sed '%s' %s > bad; gpucd dump -m bad", edits[i][1], fixture(edits[i][0])), 1,
                     edits[i][2]);
    assert_fails(shell("head -c -5 logistic.liblinear > bad; gpucd dump -m bad"), 1, "truncated");
}

Test(io_foreign, what_cannot_be_written_is_explained)
{
    const char *const cases[][4] = {{"1 0:1\n0 1:1\n", "logistic", "liblinear", "key 0"},
                                    {"0.5 1:1\n0 2:1\n", "logistic", "liblinear", "0.5 is not"},
                                    {"1 1:1\n2 2:1\n", "poisson", "liblinear", "log link"},
                                    {"1 4294967297:1\n0 1:1\n", "logistic", "liblinear", "4294967297"},
                                    {"1 4294967297:1\n0 1:1\n", "logistic", "xgboost", "4294967297"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        assert_status(gpucd_with_input(cases[i][0], "train --loss %s", cases[i][1]), 0);
        const outcome refused = gpucd("dump --format %s", cases[i][2]);
        assert_fails(refused, 1, cases[i][3]);
        cr_assert_str_empty(refused.out);
    }
}
