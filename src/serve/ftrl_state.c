#include "serve/ftrl_state.h"

#include "core/host.h"

#include <stdlib.h>

cd_ftrl cd_ftrl_rule(const cd_model *model, double eta)
{
    return (cd_ftrl){eta, model->alpha * model->total_weight, model->lambda * model->total_weight};
}

/* `train` sums (g x)^2 as it is. Its ratio to the bias's sum is the column's mean square, which stands in
 * for the square of the reach that cd_ftrl_step would have multiplied it by. */
static double n_after_training(double squares, double bias_squares)
{
    return bias_squares > 0 ? squares * fmax(squares / bias_squares, 1) : squares;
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
        const double n = model->linear
                             ? model->squares[i]
                             : n_after_training(model->squares[i], model->squares[weights + i % outputs]);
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
