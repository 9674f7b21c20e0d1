/* gpucd predict, on models whose weights are given. */
#include "support/serving.h"

#include <stdlib.h>
#include <unistd.h>

static const char *predict(const char *rows, const char *options)
{
    const outcome result = gpucd_with_input(rows, "predict %s", options);
    assert_status(result, 0);
    return result.out;
}

Test(backend_predict, adds_up_known_keys_and_counts_the_others)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0.5", "1 -2 0.25");
    const outcome result =
        gpucd_with_input("0 1:1 3:2\n0\n0 2:1 2:0.5 9:7\n0 18446744073709551615:1\n", "predict");
    assert_status(result, 0);
    cr_assert_str_eq(result.out, "2\n0.5\n-2.5\n0.5\n");
    assert_contains(result.err, "2 unknown keys");
}

Test(predict, each_type_of_a_binary_model)
{
    use_model((cd_loss){CD_LOGISTIC, 0}, "-1 2.5", "0", "1.0986122886681098");
    const char *rows = "0 1:1\n0 1:-1\n0\n0 1:1000\n";
    cr_assert_str_eq(predict(rows, ""), "0.75\n0.25\n0.5\n1\n");
    cr_assert_str_eq(predict(rows, "--type margin"), "1.09861229\n-1.09861229\n0\n1098.61229\n");
    cr_assert_str_eq(predict(rows, "--type label"), "2.5\n-1\n-1\n2.5\n");
}

Test(backend_predict, softmax_has_a_column_a_class)
{
    use_model((cd_loss){CD_SOFTMAX, 0}, "2 7 40", "0 0 0", "0 0.69314718055994531 1.6094379124341003");
    cr_assert_str_eq(predict("0 1:1\n0 1:-2000\n", ""), "0.125\t0.25\t0.625\n1\t0\t0\n");
}

Test(predict, softmax_labels)
{
    use_model((cd_loss){CD_SOFTMAX, 0}, "2 7 16777217", "0 0.5 0", "0 0 1");
    cr_assert_str_eq(predict("0 1:1\n0\n", "--type label"), "16777217\n7\n");
}

Test(predict, responses_of_the_other_losses)
{
    for (cd_loss_kind kind = CD_POISSON; kind <= CD_TWEEDIE; kind++) {
        use_model((cd_loss){kind, kind == CD_TWEEDIE ? 1.5 : 0}, "", "0", "1");
        cr_assert_str_eq(predict("0 1:1\n", ""), "2.71828183\n");
    }
    assert_fails(gpucd("predict --type label"), 2, "tweedie");
    use_model((cd_loss){CD_SQUARED_HINGE, 0}, "0 1", "0", "3");
    cr_assert_str_eq(predict("0 1:1\n", ""), "3\n");
}

Test(predict, terms_that_cancel_leave_the_small_one_in_any_order)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "1e17 1 -1e17");
    cr_assert_str_eq(predict("0 1:1 2:1 3:1\n0 3:1 1:1 2:1\n", ""), "1\n1\n");
}

Test(predict, a_margin_that_overflows_is_an_error)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "1e300");
    assert_fails(gpucd_with_input("0 1:1\n0 1:1e30\n", "predict"), 1, ":2: the margin");
}

Test(predict, the_first_field)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "1 10");
    cr_assert_str_eq(predict("1:2 2:1\n\n", "--no-labels"), "12\n0\n");
    cr_assert_str_eq(predict("1:2 2:1\n\n", "--weighted-labels"), "10\n");
    assert_fails(gpucd_with_input("1:2 2:1\n", "predict"), 1, "--no-labels");
    cr_assert_str_eq(predict("", ""), "");
}

Test(predict, comments_come_through_as_text)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "1");
    cr_assert_str_eq(predict("0 1:1 # id-\xe9\n0 1:2\n0 1:3 # \x1b[2J\n", "--comments"),
                     "1\tid-\xe9\n2\t\n3\t\\x1b[2J\n");
}

Test(backend_predict, by_slot)
{
    use_model((cd_loss){CD_LOGISTIC, 0}, "0 1", "100", "1 10 -3");
    cr_assert_str_eq(predict("0 7:1:2 2:2:1 7:3:1 4:99:1 2:1:1\n0\n0 0:3:0.5\n", "--by-slot --gpus 0,0"),
                     "2:11 4:0 7:-1\n\n0:-1.5\n");
}

Test(predict, by_slot_of_softmax_and_without_slots)
{
    use_model((cd_loss){CD_SOFTMAX, 0}, "1 2", "0 0", "1 2 3 4");
    cr_assert_str_eq(predict("1 5:1:1 6:2:2 # a\n", "--by-slot --comments"), "5:1,2 6:6,8\ta\n");
    assert_fails(gpucd_with_input("1 1:1\n", "predict --by-slot"), 1, "slot");
    assert_fails(gpucd("predict --by-slot --type label"), 2, "--type");
}

Test(predict, offsets)
{
    cd_model model = model_of((cd_loss){CD_SQUARED, 0}, "", "1", "2");
    model.needs_offsets = true;
    save_model("gpucd.model", &model);
    write_file("two", "10\n20\n");
    cr_assert_str_eq(predict("0 1:1\n0\n", "--offsets two --weights two"), "13\n21\n");
    cr_assert_str_eq(predict("0 1:1\n0\n", "--no-offsets"), "3\n1\n");
    assert_fails(gpucd_with_input("0\n", "predict"), 2, "--no-offsets");
    assert_fails(gpucd_with_input("0\n", "predict --offsets two"), 1, "more offsets than the 1 rows");
    assert_fails(gpucd_with_input("0\n0\n0\n", "predict --offsets two"), 1, "more rows than its 2 offsets");
    assert_fails(gpucd_with_input("0\n", "predict --offsets -"), 2, "standard input");
}

/* Row i has the margin i, from keys of both widths, over enough text for many pieces. */
Test(backend_predict, keeps_the_order_of_many_pieces)
{
    cd_model model = model_of((cd_loss){CD_SQUARED, 0}, "", "0", "1 1");
    model.keys[1] = 5000000000;
    save_model("gpucd.model", &model);
    assert_status(
        shell("seq 600000 >numbers; seq 0 2 1200000 | tail -n +2 >doubled;"
              "awk '{print 0, ($1 < 300000 ? 1 : \"5000000000\") \":\" $1, \"# a remark\"}' numbers >rows;"
              "gpucd predict rows --threads 4 | cmp - numbers &&"
              "cat rows | gpucd predict --threads 3 --gpus 0,0,0 --offsets numbers | cmp - doubled"),
        0);
}

Test(backend_predict, answers_a_slow_pipe_line_by_line)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "2");
    process running = gpucd_start("predict --threads 3");
    for (int i = 1; i <= 5; i++) {
        cr_assert_gt(dprintf(running.in, "0 1:%d\n", i), 0);
        cr_assert_str_eq(process_read_line(&running), text_of("%d\n", 2 * i));
    }
    assert_status(process_finish(&running), 0);
}

/* `auto` starts on the CPU, and asks for a GPU once the pipe has proved long. */
Test(backend_predict, a_long_pipe_gives_the_same_lines_wherever_it_runs)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0.5", "1 2");
    const outcome result =
        shell("rows() { yes \"0 1:1 2:0.25 # $(printf %%0200d 0)\" | head -n $1 || :; };"
              "{ rows 200000; sleep 1; rows 100000; } | gpucd predict --device auto | uniq -c");
    assert_status(result, 0);
    assert_numbers(result.out, "300000 2\n", 0);
}

Test(backend_predict, every_format_gives_the_same_predictions)
{
    need_python("numpy, scipy, safetensors");
    write_file(
        "make.py",
        "import numpy as np, scipy.sparse as sp\n"
        "from safetensors.numpy import save_file\n"
        "rng = np.random.default_rng(1)\n"
        "ids = np.array([rng.permutation(9)[:5] for _ in range(50)])\n"
        "values = rng.normal(size=ids.shape).astype(np.float16)\n"
        "lengths = rng.integers(0, 6, 50)\n"
        "used = np.arange(5) < lengths[:, None]\n"
        "x = sp.coo_matrix((values[used].astype(float), (used.nonzero()[0], ids[used])), shape=(50, 9))\n"
        "sp.save_npz('rows.npz', x.tocsr())\n"
        "save_file({'ids': ids, 'values': values, 'lengths': lengths}, 'lengths.st')\n"
        "padded = np.where(used, ids, -1).astype(np.int32)\n"
        "save_file({'ids': padded, 'values': values.astype(np.float32)}, 'marked.st')\n"
        "for row in range(50):\n"
        "    print(0, *(f'{k}:{float(v)}' for k, v in zip(ids[row], values[row, :lengths[row]])))\n");
    use_model((cd_loss){CD_LOGISTIC, 0}, "0 1", "0.1", "0.3 -0.7 0.11 1.3 -0.01 0.9");
    assert_status(shell("python3 make.py >rows.svm && gpucd convert rows.svm -o rows.csc"), 0);
    const char *expected = gpucd_ok("predict rows.svm --device cpu").out;
    cr_assert_eq(parse_numbers(expected).count, 50);
    cr_assert_str_eq(gpucd_ok("predict rows.csc").out, expected);
    cr_assert_str_eq(gpucd_ok("predict rows.npz").out, expected);
    cr_assert_str_eq(gpucd_ok("predict lengths.st").out, expected);
    cr_assert_str_eq(gpucd_ok("predict marked.st --padding-key -1 --gpus 0,0").out, expected);
}

Test(backend_predict, matches_xgboost_and_liblinear_on_their_models)
{
    const char *rows = shared_data("heart_scale.svm");
    assert_numbers(gpucd_ok("predict %s -m %s", rows, shared_data("models/xgboost.json")).out,
                   read_file(shared_data("models/xgboost.predictions"), NULL), 1e-6);

    /* Under a line of titles: the label, then the probabilities of 1 and -1, to six digits. */
    const char *model = shared_data("models/liblinear.model");
    const number_list theirs =
        parse_numbers(strchr(read_file(shared_data("models/liblinear.predictions"), NULL), '\n') + 1);
    const number_list labels = parse_numbers(gpucd_ok("predict %s -m %s --type label", rows, model).out);
    const number_list ours = parse_numbers(gpucd_ok("predict %s -m %s", rows, model).out);
    cr_assert(ours.count == 270 && labels.count == 270 && theirs.count == 3 * ours.count);
    for (size_t row = 0; row < ours.count; row++) {
        cr_assert_eq(labels.values[row], theirs.values[3 * row]);
        assert_near(ours.values[row] - theirs.values[3 * row + 1], 0, 1e-6);
    }
}

Test(predict, verbose_times_pull_and_push)
{
    use_model((cd_loss){CD_SQUARED, 0}, "", "0", "2");
    const outcome result = gpucd_with_input("0 1:1\n", "predict -v");
    assert_contains(result.err, "time: pull");
    assert_contains(result.err, "time: push");
}

Test(predict, names_the_device_once)
{
    write_file("rows.svm", "1 1:1\n0 2:1\n");
    gpucd_ok("train rows.svm");
    cr_assert_str_eq(gpucd_ok("predict rows.svm --threads 1").err, "device: cpu, 1 thread\n");
}

Test(backend_predict, explains_by_key_or_name)
{
    use_model((cd_loss){CD_LOGISTIC, 0}, "0 1", "1", "2 -3 0.5 0");
    write_file("rows", "0 1:1 2:1 3:2 4:9 5:9 # id\n0 3:1\nx\n");
    write_file("names", "2\tage\x01\n");
    cr_assert_str_eq(
        gpucd_ok("predict rows --type margin --explain 2 --names names --comments --bad-rows skip").out,
        "1\tage\\x01\t-3\t1\t2\tid\n1.5\t3\t0.5\t\nnan\t\n");
    use_model((cd_loss){CD_SOFTMAX, 0}, "1 2 3", "0 0 0", "1 5 2");
    cr_assert_str_eq(gpucd_with_input("0 1:2\n0 1:-2\n", "predict --type label --explain 9").out,
                     "2\t1\t10\n1\t1\t-2\n");
    assert_fails(gpucd("predict --explain 1 --by-slot"), 2, "cannot be used together");
}
