#include "embedding/ftrl_state.h"

#include "base/memory.h"

#include <stdlib.h>

enum { KEYS_WORTH_THREADS = 1 << 16 };

/* The first rows' level should go to the bias and not to their keys, in whatever units the labels are. Only
 * a class or a count of 0, which no finite margin fits, needs the bias held back. */
static double bias_prior(cd_loss loss)
{
    const cd_loss_traits *traits = &cd_losses[loss.kind];
    return cd_needs_classes(traits->labels) ? 1 : traits->log_link ? 0.1 : 1e-9;
}

cd_ftrl cd_ftrl_rule(const cd_model *model)
{
    return (cd_ftrl){
        .outputs = model->outputs,
        .caution = model->eta > 0 ? CD_USUAL_ETA / model->eta : 1,
        .alpha = model->alpha,
        .lambda = model->lambda,
        .bias_prior = bias_prior(model->loss),
        .default_lambda = model->default_lambda,
        .positive = model->positive,
        .standardize = model->moments != NULL,
        .has_terms = model->moments || model->factors.count > 0 || model->bounds.count > 0,
        .factors = model->factors,
        .bounds = model->bounds,
    };
}

/* There, n was a sum of squared gradients. From `train`, that is about the curvature for a loss of
 * probabilities. Elsewhere it is in the labels' units, and dividing by the rows' mean g^2 gives the curvature
 * for rows that each have 1; counts can have more. After an update, (1 + sqrt(n)) / eta stood for it. */
cd_status cd_ftrl_upgrade(cd_model *model, cd_error *err)
{
    const cd_loss_traits *traits = &cd_losses[model->loss.kind];
    const size_t outputs = (size_t)model->outputs, weights = model->count * outputs;
    for (size_t i = 0; i < weights + outputs; i++) {
        const double squares = model->squares[i], of_bias = model->squares[weights + i % outputs];
        const double unit = traits->probabilistic || of_bias == 0 ? 1 : of_bias / model->total_weight;
        const double trained = model->linear ? 0 : squares / (traits->log_link ? fmin(unit, 1) : unit);
        model->squares[i] = fmax(trained, (1 + sqrt(squares)) / CD_USUAL_ETA);
    }
    model->scales = cd_allocate(model->count, sizeof *model->scales, err);
    return err->status;
}

/* Key `count` is the bias. */
static cd_ftrl_problem problem_of(const cd_model *model, const cd_ftrl *rule, size_t key, cd_ftrl_head *head)
{
    if (key == model->count)
        return cd_ftrl_bias_problem(rule);
    if (rule->has_terms)
        cd_ftrl_fill_terms(rule, model->keys[key], cd_ftrl_terms_of(rule, head));
    return cd_ftrl_key_problem(rule, head, model->total_weight, model->shrinkage);
}

static double *weights_of(const cd_model *model, size_t key)
{
    return key == model->count ? model->bias : model->weights + key * (size_t)model->outputs;
}

static void fill_row(const cd_model *model, const cd_ftrl *rule, size_t key, cd_ftrl_head *head)
{
    head->scale = key == model->count ? 1 : model->scales[key];
    if (model->moments && key < model->count)
        memcpy(cd_ftrl_terms_of(rule, head)->moments, model->moments + 2 * key, 2 * sizeof(double));
    const cd_ftrl_problem problem = problem_of(model, rule, key, head);
    for (int k = 0; k < model->outputs; k++) {
        const size_t at = key * (size_t)model->outputs + (size_t)k;
        cd_ftrl_cell *cell = cd_ftrl_cells(head) + k;
        cell->n = model->squares[at];
        cell->z = cd_ftrl_reproduce(problem.penalty, cd_ftrl_stiffness(rule, problem, head->scale, cell->n),
                                    model->linear ? model->linear[at] : 0, weights_of(model, key)[k]);
    }
}

char *cd_ftrl_rows_of(const cd_model *model, cd_error *err)
{
    const cd_ftrl rule = cd_ftrl_rule(model);
    const size_t bytes = cd_ftrl_row_bytes(&rule);
    char *rows = cd_allocate(model->count + 1, bytes, err);
    if (!rows)
        return NULL;
#pragma omp parallel for if (model->count > KEYS_WORTH_THREADS)
    for (size_t key = 0; key <= model->count; key++)
        fill_row(model, &rule, key, (cd_ftrl_head *)(rows + key * bytes));
    return rows;
}

static void store_row(cd_model *model, const cd_ftrl *rule, size_t key, cd_ftrl_head *head)
{
    if (key < model->count)
        model->scales[key] = head->scale;
    if (model->moments && key < model->count)
        memcpy(model->moments + 2 * key, cd_ftrl_terms_of(rule, head)->moments, 2 * sizeof(double));
    const cd_ftrl_problem problem = problem_of(model, rule, key, head);
    for (int k = 0; k < model->outputs; k++) {
        const size_t at = key * (size_t)model->outputs + (size_t)k;
        const cd_ftrl_cell *cell = cd_ftrl_cells(head) + k;
        model->squares[at] = cell->n;
        model->linear[at] = cell->z;
        weights_of(model, key)[k] =
            cd_ftrl_weight(problem.penalty, cd_ftrl_stiffness(rule, problem, head->scale, cell->n), cell->z);
    }
}

static cd_status resize(double **array, size_t count, cd_error *err)
{
    free(*array);
    *array = cd_allocate(count, sizeof **array, err);
    return err->status;
}

/* For the ascending keys that the model is about to have. */
static cd_status carry_deviations(cd_model *model, const uint64_t *keys, size_t count, cd_error *err)
{
    float *deviations = model->deviations ? cd_allocate(count, sizeof *deviations, err) : NULL;
    for (size_t key = 0, old = 0; deviations && key < count; key++) {
        while (old < model->count && model->keys[old] < keys[key])
            old++;
        deviations[key] = old < model->count && model->keys[old] == keys[key] ? model->deviations[old] : -1;
    }
    free(model->deviations);
    model->deviations = deviations;
    return err->status;
}

cd_status cd_ftrl_store(cd_model *model, size_t count, uint64_t *keys, char *rows, cd_ftrl_head *bias,
                        cd_error *err)
{
    const cd_ftrl rule = cd_ftrl_rule(model);
    const size_t outputs = (size_t)model->outputs, bytes = cd_ftrl_row_bytes(&rule);
    carry_deviations(model, keys, count, err);
    free(model->keys);
    model->keys = keys;
    model->count = count;
    if (model->default_lambda)
        model->lambda = 1 / model->total_weight;
    if (resize(&model->weights, count * outputs, err) != CD_OK ||
        resize(&model->squares, (count + 1) * outputs, err) != CD_OK ||
        resize(&model->linear, (count + 1) * outputs, err) != CD_OK ||
        resize(&model->scales, count, err) != CD_OK ||
        (model->moments && resize(&model->moments, 2 * count, err) != CD_OK))
        return err->status;
#pragma omp parallel for if (count > KEYS_WORTH_THREADS)
    for (size_t key = 0; key <= count; key++)
        store_row(model, &rule, key, key == count ? bias : (cd_ftrl_head *)(rows + key * bytes));
    return CD_OK;
}
