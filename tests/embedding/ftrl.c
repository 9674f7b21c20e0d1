/* The step of gpucd update: closed forms, and what must hold for every loss and in any units. */
#include "support/serving.h"

enum { KEYS = 30 };

static const char *const losses[] = {"logistic",      "softmax", "tweedie", "squared",
                                     "squared_hinge", "poisson", "gamma",   "huber"};

static double draw_label(const char *loss, double signal, uint64_t *seed)
{
    const double noisy = signal + draw_signed(seed);
    if (strcmp(loss, "softmax") == 0)
        return (noisy > -0.4) + (noisy > 0.4);
    if (strcmp(loss, "logistic") == 0 || strcmp(loss, "squared_hinge") == 0)
        return noisy > 0 ? 1 : -1;
    if (strcmp(loss, "poisson") == 0 || strcmp(loss, "tweedie") == 0)
        return floor(exp(noisy));
    return strcmp(loss, "gamma") == 0 ? exp(noisy) : noisy;
}

typedef struct {
    size_t rows;
    int unit_bits;   /* each key's unit is a power of two, up to this many bits from 1 */
    size_t together; /* further keys, which every row has */
    double shift;    /* of the signal */
} stream;

/* Some rows have a weight of 0. */
static void write_rows(const char *path, const char *loss, stream shape, uint64_t seed)
{
    enter_scratch();
    FILE *data = fopen(path, "w");
    cr_assert(data);
    for (size_t row = 0; row < shape.rows; row++) {
        double x[KEYS] = {0};
        for (size_t entries = draw_below(&seed, 16); entries > 0; entries--)
            x[draw_below(&seed, KEYS)] = (float)(2 * draw_signed(&seed));
        const double label = draw_label(loss, (x[0] - x[1] + x[2]) / 2 + shape.shift, &seed);
        (void)fprintf(data, "%.17g:%g", label, (double)draw_below(&seed, 4) / 2);
        for (size_t key = 0; key < KEYS + shape.together; key++) {
            const int bits = (int)(cd_hash(key + 1) % (uint64_t)(2 * shape.unit_bits + 1)) - shape.unit_bits;
            if (key >= KEYS || x[key] != 0)
                (void)fprintf(data, " %zu:%.9g", key, ldexp(key < KEYS ? x[key] : 1, bits));
        }
        (void)fputc('\n', data);
    }
    cr_assert_eq(fclose(data), 0);
}

static double loss_on(const char *rows, const char *model)
{
    return json_number(parse_json(gpucd_ok("eval %s -m %s --json --device cpu", rows, model).out),
                       "mean_loss");
}

static double margin_of(const char *row)
{
    return parse_numbers(gpucd_with_input(row, "predict --no-labels --type margin --device cpu").out)
        .values[0];
}

/* A new model gives a row's margin a prior variance v = 1 / 4.05, whatever its keys. Under the squared loss,
 * the posterior mean after one row is then y v / (1 + v), shared out evenly. */
Test(backend_ftrl, one_row_gives_the_posterior_mean)
{
    assert_status(gpucd_with_input("10.1 1:1e6 2:-3 3:1e-9\n", "update --create --no-bias --loss squared"),
                  0);
    assert_near(margin_of("1:1e6 2:-3 3:1e-9\n"), 2, 1e-6);
    assert_near(margin_of("2:-3\n"), 2.0 / 3, 1e-6);
}

/* Far below its first prior, a weight's step is Newton's, so the model is that of all the rows: their mean.
 */
Test(ftrl, a_new_row_counts_as_much_as_an_old_one)
{
    assert_status(shell("yes '1 1:1' | head -n 9000 >old; yes '11 1:1' | head -n 1000 >new; true"), 0);
    gpucd_ok("train old --loss squared --no-bias --lambda 0");
    gpucd_ok("update new --batch-size 1000");
    assert_near(margin_of("1:1\n"), 2, 1e-5);
}

/* The proposals of 200 equal keys together go up to 200 times too far. */
static void check_no_overshoot(const char *loss, uint64_t seed)
{
    write_rows("old", loss, (stream){.rows = 1000}, seed);
    gpucd_ok("train old --loss %s -m trained --tol 1e-2 --device cpu", loss);
    for (int shift = -1; shift <= 3; shift += 4) {
        write_rows("new", loss, (stream){.rows = 300, .together = 200, .shift = shift}, seed + 1);
        assert_status(shell("cp trained updated"), 0);
        gpucd_ok("update new --weighted-labels --batch-size 300 -m updated");
        const double before = loss_on("new", "trained"), after = loss_on("new", "updated");
        cr_assert_lt(after, before - 0.05, "%s, shifted by %d: from %g to %g", loss, shift, before, after);
    }
}

Test(backend_ftrl, a_batch_lowers_its_own_loss_however_many_keys_move_together)
{
    for (size_t i = 0; i < CD_LENGTH(losses); i++)
        check_no_overshoot(losses[i], i);
}

/* No signal but `shift`, which is in the tenth of the rows that have keys 1 to `together`, some of them
 * negative. Tweedie's labels are claims: mostly 0, and else thousands. */
static void write_group(const char *path, const char *loss, stream shape, uint64_t seed)
{
    enter_scratch();
    FILE *data = fopen(path, "w");
    cr_assert(data);
    for (size_t row = 0; row < shape.rows; row++) {
        const bool in_group = row % 10 == 3;
        double label = draw_label(loss, in_group ? shape.shift : 0, &seed);
        if (strcmp(loss, "tweedie") == 0)
            label *= draw_below(&seed, 3) == 0 ? 3000 : 0;
        (void)fprintf(data, "%.9g", label);
        for (size_t key = 1; in_group && key <= shape.together; key++)
            (void)fprintf(data, " %zu:%d", key, key % 3 ? 1 : -2);
        (void)fputc('\n', data);
    }
    cr_assert_eq(fclose(data), 0);
}

/* Any number of equal keys can say no more than one, so the best model is that of `train` with one key. */
static void check_group(const char *loss, size_t old_keys, size_t keys, double shift, uint64_t seed)
{
    write_group("old", loss, (stream){.rows = 3000, .together = old_keys}, seed);
    gpucd_ok("train old --loss %s --tol 1e-3 --device cpu", loss);
    write_group("held_out", loss, (stream){.rows = 3000, .together = keys, .shift = shift}, seed + 100);
    write_group("one", loss, (stream){.rows = 3000, .together = 1, .shift = shift}, seed + 100);
    gpucd_ok("train one --loss %s -m best --device cpu", loss);
    const double best = loss_on("one", "best");
    for (size_t rows = 20; rows <= 1000; rows *= 50) {
        write_group("new", loss, (stream){.rows = rows, .together = keys, .shift = shift}, seed + rows);
        gpucd_ok("update new");
        const double excess = loss_on("held_out", "gpucd.model") / best - 1;
        cr_assert((shift != 0 && rows == 20) || excess < 0.025, "%s, %zu keys, %zu rows: %g", loss, keys,
                  rows, excess);
    }
}

Test(backend_ftrl, new_keys_that_come_together_do_not_follow_the_noise)
{
    for (size_t i = 0; i < CD_LENGTH(losses); i++)
        for (size_t keys = 10; keys <= (SANITIZED ? 10 : 1000); keys *= 10)
            check_group(losses[i], 0, keys, 0, i + keys);
}

Test(ftrl, old_keys_that_come_together_do_not_follow_the_noise)
{
    for (size_t i = 0; i < CD_LENGTH(losses); i++)
        check_group(losses[i], 1000, 1000, 0, i);
}

Test(ftrl, keys_that_come_together_still_learn_a_signal)
{
    for (size_t i = 0; i < CD_LENGTH(losses); i++)
        check_group(losses[i], 0, 100, 0.8, i);
}

/* The values span six powers of ten. Unless the rare large ones get their say, their margins are wild. */
Test(ftrl, heavy_tailed_columns_beat_a_constant)
{
    assert_status(
        shell("rows() { awk -v s=$1 'function u() { s = s * 16807 %% 2147483647; return s / 2^31 }"
              "BEGIN { for (i = 0; i < 4000; i++) { row = \"\"; for (k = 1; k <= 6; k++) {"
              "z = sqrt(-2 * log(u())) * cos(6.2832 * u()); row = row \" \" k \":\" exp(2 * z) }"
              "print (u() < 1 / (1 + exp(-z))) row } }'; }; rows 123456789 >new; rows 987654321 >held_out"),
        0);
    gpucd_ok("update new --create");
    cr_assert_lt(loss_on("held_out", "gpucd.model"), log(2));
}

/* Two labels of 0 are common among claims, and no reason to predict next to nothing. */
Test(backend_ftrl, a_new_key_has_a_prior_however_large_the_labels)
{
    assert_status(shell("seq 2000 | awk '{ print $1 %% 10 ? 0 : 1e7 }' >old"), 0);
    gpucd_ok("train old --loss tweedie --device cpu");
    assert_status(shell("{ echo 0 1:1; head -n 10 old; echo 0 1:1; } | gpucd update"), 0);
    cr_assert_gt(margin_of("1:1\n"), log(1e6) - 2);
}

Test(backend_ftrl, the_keys_units_change_no_prediction)
{
    for (size_t i = 0; i < 4; i++) {
        const char *predictions[2];
        for (int scaled = 0; scaled < 2; scaled++) {
            write_rows("rows", losses[i], (stream){.rows = 700, .unit_bits = 60 * scaled, .together = 3}, i);
            gpucd_ok("update rows --weighted-labels --batch-size 20 --create --loss %s -m m%zu%d", losses[i],
                     i, scaled);
            predictions[scaled] =
                gpucd_ok("predict rows --weighted-labels -m m%zu%d --device cpu", i, scaled).out;
        }
        assert_numbers(predictions[1], predictions[0], 1e-7);
    }
}

Test(ftrl, the_labels_unit_scales_a_regression)
{
    write_rows("rows", "squared", (stream){.rows = 2000}, 0);
    assert_status(shell("sed -E 's/^([^:e]*):/\\1e12:/' rows | grep '^[^:]*e12:' >large;"
                        "sed 's/e12:/:/' large >small"),
                  0);
    gpucd_ok("update small --weighted-labels --create --loss squared -m of_small");
    gpucd_ok("update large --weighted-labels --create --loss squared -m of_large");
    assert_near(loss_on("large", "of_large"), 1e24 * loss_on("small", "of_small"), 1e-6);
}

/* Measured by how much of the way from a constant to `train` is left. */
Test(ftrl, one_pass_comes_near_the_optimum_of_every_loss)
{
    for (size_t i = 0; i < CD_LENGTH(losses); i++) {
        const char *loss = losses[i];
        write_rows("rows", loss, (stream){.rows = 10000, .unit_bits = 10}, i);
        gpucd_ok("train rows --loss %s --lambda 0 --tol 1e-4 -m best", loss);
        gpucd_ok("train rows --loss %s --alpha 1e9 -m constant", loss);
        gpucd_ok("update rows --weighted-labels --loss %s --create -m %s", loss, loss);
        const double best = loss_on("rows", "best");
        const double left = (loss_on("rows", loss) - best) / (loss_on("rows", "constant") - best);
        cr_assert_lt(left, 0.03, "%s: %g", loss, left);
    }
}

Test(backend_ftrl, shards_change_no_byte_of_softmax_or_of_a_constrained_problem)
{
    write_rows("rows", "softmax", (stream){.rows = 600, .together = 20}, 0);
    write_file("factors", "1 0\n2 3\n");
    write_file("bounds", "0 -0.1 0.1\n");
    gpucd_ok("train rows --loss softmax --alpha 1e-3 --standardize --penalty-factors factors --bounds bounds "
             "--class-weight balanced --device cpu -m one");
    assert_status(
        shell("cp one three; cp one split; run() { gpucd update --weighted-labels --batch-size 50 \"$@\"; };"
              "run rows -m one && run rows -m three --gpus 0,0,0 &&"
              "head -n 250 rows | run -m split && tail -n +251 rows | run -m split"),
        0);
    cr_assert(same_files("one", "three") && same_files("one", "split"));
}

/* The first weight makes the second row's margin about 1e5, whose loss is beyond a double. */
Test(backend_ftrl, a_wild_miss_is_mended_by_the_key_that_caused_it)
{
    assert_status(shell("{ yes '2 2:1' | head -n 200; echo '9 1:1 2:1'; } >rows"), 0);
    gpucd_ok("update rows --create --loss poisson");
    const double before = margin_of("2:1\n");
    cr_assert_gt(margin_of("1:1e6 2:1\n"), 1e4);
    assert_status(gpucd_with_input("1 1:1e6 2:1\n", "update"), 0);
    assert_near(margin_of("2:1\n"), before, 1e-3);
    cr_assert_lt(fabs(margin_of("1:1e6 2:1\n")), 1);
}

/* Three rows a key, of pure noise: the default penalty overfits, and only shrinking all weights helps. */
Test(ftrl, fresh_rows_undo_overfitting)
{
    assert_status(
        shell("noise() { awk -v s=$1 'BEGIN { for (i = 0; i < 6000; i++) { s = s * 16807 %% 2147483647;"
              "printf \"%%d\", (s < 2^30); for (f = 0; f < 8; f++) { s = s * 16807 %% 2147483647;"
              "printf \" %%d:1\", f * 2000 + s %% 2000 } print \"\" } }'; };"
              "noise 123456789 >old; noise 987654321 >new; noise 555555555 >held_out"),
        0);
    gpucd_ok("train old");
    cr_assert_gt(loss_on("held_out", "gpucd.model"), 1.08 * log(2));
    gpucd_ok("update new");
    cr_assert_lt(loss_on("held_out", "gpucd.model"), 1.01 * log(2));
}

/* The weight times the value, and the bias, are each about 1e5, and cancel. */
Test(ftrl, shrinking_spares_a_column_that_is_far_from_zero)
{
    assert_status(
        shell("rows() { awk -v s=$1 'BEGIN { for (i = 0; i < 3000; i++) { s = s * 16807 %% 2147483647; x = s "
              "%% 9;"
              "printf \"%%d 1:%%d\", (s < 2^31 * (x + 1) / 100), 1e6 + x; for (f = 1; f < 4; f++) {"
              "s = s * 16807 %% 2147483647; printf \" %%d:1\", f * 100 + s %% 100 } print \"\" } }'; };"
              "rows 123456789 >old; rows 987654321 >new; rows 555555555 >held_out"),
        0);
    gpucd_ok("train old");
    const double before = loss_on("held_out", "gpucd.model");
    gpucd_ok("update new");
    cr_assert_lt(loss_on("held_out", "gpucd.model"), 1.002 * before);
}
