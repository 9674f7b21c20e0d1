#include "serve/ftrl_state.h"

#include "core/host.h"

#include <stdlib.h>

cd_ftrl cd_ftrl_rule(const cd_model *model, double eta)
{
    return (cd_ftrl){eta, model->alpha * model->total_weight, model->lambda * model->total_weight};
}

/* A trained weight is as sure as its loss is curved. Started from `train`'s sum of (g x)^2 alone, frequent
 * keys would take steps far beyond 1 / curvature, and the noise would undo what the new rows bring.
 *
 * For a loss of probabilities, that sum is itself about the curvature. Elsewhere it is in the labels' units,
 * and dividing by the rows' mean g^2 gives the curvature for rows that each have 1. Counts can have more. */
static double n_after_training(const cd_model *model, size_t i)
{
    const cd_loss_traits *traits = &cd_losses[model->loss.kind];
    const size_t outputs = (size_t)model->outputs;
    const double squares = model->squares[i], of_bias = model->squares[model->count * outputs + i % outputs];
    const double unit = traits->probabilistic || of_bias == 0 ? 1 : of_bias / model->total_weight;
    const double root = CD_USUAL_ETA * squares / (traits->log_link ? fmin(unit, 1) : unit);
    return fmax(squares, root * root);
}

cd_ftrl_cell *cd_ftrl_cells_of(const cd_model *model, double eta, cd_error *err)
{
    const size_t outputs = (size_t)model->outputs, weights = model->count * outputs;
    const cd_ftrl rule = cd_ftrl_rule(model, eta);
    cd_ftrl_cell *cells = cd_allocate(weights + outputs, sizeof *cells, err);
    if (!cells)
        return NULL;
#pragma omp parallel for if (weights > 1 << 16)
    for (size_t i = 0; i < weights + outputs; i++) {
        const double z = model->linear ? model->linear[i] : 0;
        const double n = model->linear ? model->squares[i] : n_after_training(model, i);
        cells[i].n = n;
        cells[i].z = i < weights
                         ? cd_ftrl_reproduce(rule, z, n, model->weights[i])
                         : cd_ftrl_reproduce(cd_ftrl_unpenalised(rule), z, n, model->bias[i - weights]);
    }
    return cells;
}

static cd_status resize(double **array, size_t count, cd_error *err)
{
    free(*array);
    *array = cd_allocate(count, sizeof **array, err);
    return err->status;
}

cd_status cd_ftrl_store(cd_model *model, double eta, size_t count, uint64_t *keys, const cd_ftrl_cell *cells,
                        const cd_ftrl_cell *bias, cd_error *err)
{
    const size_t outputs = (size_t)model->outputs, weights = count * outputs;
    const cd_ftrl rule = cd_ftrl_rule(model, eta);
    free(model->keys);
    model->keys = keys;
    model->count = count;
    if (resize(&model->weights, weights, err) != CD_OK ||
        resize(&model->squares, weights + outputs, err) != CD_OK ||
        resize(&model->linear, weights + outputs, err) != CD_OK)
        return err->status;
#pragma omp parallel for if (weights > 1 << 16)
    for (size_t i = 0; i < weights + outputs; i++) {
        const cd_ftrl_cell cell = i < weights ? cells[i] : bias[i - weights];
        model->squares[i] = cell.n;
        model->linear[i] = cell.z;
        if (i < weights)
            model->weights[i] = cd_ftrl_weight(rule, cell.z, cell.n);
        else
            model->bias[i - weights] = cd_ftrl_weight(cd_ftrl_unpenalised(rule), cell.z, cell.n);
    }
    return CD_OK;
}
