/* gpucd update, against FTRL-Proximal written out plainly from its definition. */
#include "serve_support.h"

#include <stdlib.h>

enum { ROWS = 900, KEYS = 30, BIAS = KEYS, CLASSES = 3 };

static const double eta = 0.3, alpha = 0.004, lambda = 0.01, power = 1.4, delta = 0.7;

typedef struct {
    double x[KEYS + 1], label, weight, offset;
} example;

static example rows[ROWS];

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

/* Values reach 2, and some rows have a weight of 0. */
static void write_rows(const char *loss, uint64_t seed)
{
    enter_scratch();
    FILE *data = fopen("rows", "w"), *offsets = fopen("offsets", "w");
    cr_assert(data && offsets);
    for (size_t i = 0; i < ROWS; i++) {
        example *row = &rows[i];
        *row = (example){.x[BIAS] = 1, .weight = i < CLASSES ? 1 : (double)draw_below(&seed, 4) / 2};
        row->offset = draw_signed(&seed) / 4;
        for (size_t entries = draw_below(&seed, 8); entries > 0; entries--)
            row->x[draw_below(&seed, KEYS)] = (float)(2 * draw_signed(&seed));
        row->label = draw_label(loss, (row->x[0] - row->x[1] + row->x[2]) / 2, &seed);
        if (i < CLASSES && strcmp(loss, "softmax") == 0)
            row->label = (double)i;
        (void)fprintf(data, "%.17g:%g", row->label, row->weight);
        for (size_t key = 0; key < KEYS; key++)
            if (row->x[key] != 0)
                (void)fprintf(data, " %zu:%.9g", key, row->x[key]);
        (void)fputc('\n', data);
        (void)fprintf(offsets, "%.17g\n", row->offset);
    }
    cr_assert(fclose(data) == 0 && fclose(offsets) == 0);
}

static double loss_of(const char *loss, const double *margins, double y)
{
    const double m = margins[0], miss = fabs(m - y);
    if (strcmp(loss, "softmax") == 0)
        return log(exp(margins[0]) + exp(margins[1]) + exp(margins[2])) - margins[(int)y];
    if (strcmp(loss, "logistic") == 0)
        return log(1 + exp(-y * m));
    if (strcmp(loss, "squared_hinge") == 0)
        return pow(fmax(0, 1 - y * m), 2);
    if (strcmp(loss, "poisson") == 0)
        return exp(m) - y * m;
    if (strcmp(loss, "gamma") == 0)
        return y / exp(m) + m;
    if (strcmp(loss, "tweedie") == 0)
        return pow(exp(m), 2 - power) / (2 - power) - y * pow(exp(m), 1 - power) / (1 - power);
    return strcmp(loss, "huber") == 0 && miss > delta ? delta * miss - delta * delta / 2 : miss * miss / 2;
}

/* By central differences, so that no formula for a slope is shared with the program. */
static double slope_of(const char *loss, double *margins, int k, double y)
{
    const double margin = margins[k], step = 1e-6;
    margins[k] = margin + step;
    const double above = loss_of(loss, margins, y);
    margins[k] = margin - step;
    const double below = loss_of(loss, margins, y);
    margins[k] = margin;
    return (above - below) / (2 * step);
}

typedef struct {
    const char *loss;
    int outputs;
    double z[KEYS + 1][CLASSES], n[KEYS + 1][CLASSES];
    double learned_weight, summed_loss;
} plain_ftrl;

static double weight_of(const plain_ftrl *state, size_t key, int k)
{
    const double seen = key == BIAS ? 0 : state->learned_weight, z = state->z[key][k];
    if (fabs(z) <= alpha * seen)
        return 0;
    return -(z - (z > 0 ? 1 : -1) * alpha * seen) / ((1 + sqrt(state->n[key][k])) / eta + lambda * seen);
}

static void learn(plain_ftrl *state, const example *first, const example *end)
{
    double gradient[KEYS + 1][CLASSES] = {0}, reach[KEYS + 1][CLASSES] = {0}, batch_weight = 0;
    for (const example *row = first; row < end; row++) {
        double margins[CLASSES] = {row->offset, row->offset, row->offset};
        for (int k = 0; k < state->outputs; k++)
            for (size_t key = 0; key <= BIAS; key++)
                margins[k] += weight_of(state, key, k) * row->x[key];
        state->summed_loss += row->weight * loss_of(state->loss, margins, row->label);
        batch_weight += row->weight;
        for (int k = 0; k < state->outputs; k++) {
            const double slope = row->weight * slope_of(state->loss, margins, k, row->label);
            for (size_t key = 0; key <= BIAS && slope != 0; key++) {
                gradient[key][k] += slope * row->x[key];
                reach[key][k] = fmax(reach[key][k], fabs(row->x[key]));
            }
        }
    }
    for (size_t key = 0; key <= BIAS; key++) {
        for (int k = 0; k < state->outputs; k++) {
            const double n = state->n[key][k] + pow(gradient[key][k] * fmax(reach[key][k], 1), 2);
            const double sigma = (sqrt(n) - sqrt(state->n[key][k])) / eta;
            state->z[key][k] += gradient[key][k] - sigma * weight_of(state, key, k);
            state->n[key][k] = n;
        }
    }
    state->learned_weight += batch_weight;
}

/* A `size` of 0 ends a batch once it has 1/256 of the weight before it. */
static void learn_all(plain_ftrl *state, size_t size)
{
    size_t first = 0;
    double weight = 0;
    for (size_t end = 1; end <= ROWS; end++) {
        weight += rows[end - 1].weight;
        if (end == ROWS || (size ? end - first == size : weight >= state->learned_weight / 256)) {
            learn(state, rows + first, rows + end);
            first = end;
            weight = 0;
        }
    }
}

static void check(const char *loss, size_t batch_size, const char *options)
{
    plain_ftrl expected = {.loss = loss, .outputs = strcmp(loss, "softmax") == 0 ? CLASSES : 1};
    write_rows(loss, batch_size);
    learn_all(&expected, batch_size);

    /* A stream would show softmax its classes one by one, so it starts from a model that knows them. */
    if (expected.outputs > 1) {
        cd_model blank = model_of((cd_loss){CD_SOFTMAX, 0}, "0 1 2", "0 0 0", "");
        blank.squares = (double[CLASSES]){0};
        save_model(loss, &blank);
    }
    const outcome result = gpucd_ok(
        "update rows --offsets offsets --create -m %s --loss %s --eta %g --alpha %g --lambda %g "
        "--json %s %s",
        loss, loss, eta, alpha, lambda, batch_size ? text_of("--batch-size %zu", batch_size) : "", options);
    assert_near(json_number(parse_json(result.out), "progressive_loss"),
                expected.summed_loss / expected.learned_weight, 1e-6);

    const cd_model *model = load_model(loss);
    cr_assert(model->count == KEYS && model->outputs == expected.outputs);
    cr_assert_gt(cd_model_nonzeros(model), 2);
    cr_assert_lt(cd_model_nonzeros(model), (size_t)KEYS * (size_t)expected.outputs);
    for (size_t key = 0; key <= BIAS; key++) {
        const double *got = key == BIAS ? model->bias : model->weights + key * (size_t)model->outputs;
        for (int k = 0; k < model->outputs; k++)
            assert_near(got[k] - weight_of(&expected, key, k), 0, 1e-6);
    }
}

Test(backend_ftrl, logistic_in_growing_batches)
{
    check("logistic", 0, "");
}

Test(backend_ftrl, softmax_on_three_shards)
{
    check("softmax", 32, "--gpus 0,0,0");
}

Test(backend_ftrl, tweedie)
{
    check("tweedie", 7, text_of("--power %g", power));
}

Test(ftrl, the_other_losses)
{
    check("squared", 1, "");
    check("squared_hinge", 16, "");
    check("poisson", 64, "");
    check("gamma", 0, "");
    check("huber", 100, text_of("--delta %g", delta));
}
