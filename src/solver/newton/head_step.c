/* The head's part of an iteration. With shifted columns, its own bias is b + sum of shift w. */
#include "solver/state.h"

static size_t weight_count(const cd_solver *s)
{
    return (size_t)s->outputs * (size_t)s->head.count;
}

cd_head_weight *cd_expect_head_weights(cd_solver *s)
{
    const size_t bytes = weight_count(s) * sizeof(cd_head_weight);
    cd_head_weight *weights = cd_buffer_pinned(s->shards->queue, &s->head.weight_room, bytes);
    if (weights && s->devices->ranks)
        memset(weights, 0, bytes);
    return weights;
}

/* Unknown i of a block, in the head's own coordinates. Its gradient includes the ridge's. */
static cd_head_weight unknown_of(const cd_head *head, const cd_bias_state *biases, int block, int i)
{
    const int output = block * head->classes + i / head->width, j = i % head->width;
    const cd_bias_state bias = biases[output];
    if (j == head->count)
        return (cd_head_weight){
            {0, 0, -INFINITY, INFINITY}, 0, bias.gradient, bias.change, bias.magnitude, 0, 0};
    cd_head_weight weight = ((const cd_head_weight *)head->weight_room.memory)[output * head->count + j];
    const bool is_constant =
        head->diagonal[output * head->width + j] == 0 && head->shift[j] != 0 && weight.diagonal == 0;
    weight.gradient = (is_constant ? 0 : weight.gradient - head->shift[j] * bias.gradient) +
                      weight.penalty.lambda * weight.w;
    weight.gradient_change -= head->shift[j] * bias.change;
    return weight;
}

/* Along a path, only the diagonal changes. */
static void set_diagonal(const cd_head *head, int block, int i, const cd_head_weight *weight)
{
    cd_lasso *lasso = &head->lassos[block];
    double *entry = &lasso->hessian[(ptrdiff_t)i * lasso->size + i];
    const double least = head->share < 1 ? CD_LEAST_SAMPLED_SHARE * weight->diagonal : 0;
    const double wanted = fmax(head->diagonal[block * lasso->size + i], least) + weight->penalty.lambda;
    if (*entry != wanted && lasso->factor.count > 0)
        cd_cholesky_clear(&lasso->factor);
    *entry = wanted;
}

double cd_take_head_weights(cd_solver *s, const cd_bias_state *biases, bool is_first)
{
    const cd_head *head = &s->head;
    double conjugacy = 0;
    cd_collect_pinned(s, head->weight_room.memory, weight_count(s) * sizeof(cd_head_weight));
    for (int block = 0; block < head->blocks && !cd_solver_failed(s); block++) {
        cd_lasso *lasso = &head->lassos[block];
        for (int i = 0; i < lasso->size; i++) {
            const cd_head_weight weight = unknown_of(head, biases, block, i);
            lasso->terms[i] = (cd_lasso_term){weight.penalty, weight.w, 0, weight.gradient,
                                              is_first ? weight.w : lasso->terms[i].end};
            lasso->noise[i] = CD_GRADIENT_NOISE * weight.magnitude;
            set_diagonal(head, block, i, &weight);
        }
        lasso->has_direction = false;
        if (is_first)
            continue;
        cd_lasso_find_direction(lasso);
        for (int i = 0; i < lasso->size; i++)
            conjugacy += lasso->direction[i] * unknown_of(head, biases, block, i).gradient_change;
    }
    cd_agree(s, &conjugacy, sizeof conjugacy);
    return conjugacy;
}

static void solve_block(const cd_solver *s, const cd_bias_state *biases, int block, double momentum,
                        double reach)
{
    const cd_head *head = &s->head;
    cd_lasso *lasso = &head->lassos[block];
    for (int i = 0; i < lasso->size; i++)
        lasso->terms[i].centre = momentum == 0 ? 0 : momentum * unknown_of(head, biases, block, i).step;
    cd_lasso_scale(lasso, reach);
    cd_lasso_solve(lasso, head->rounds, s->deadline);
}

double cd_find_head_direction(cd_solver *s, cd_bias_state *biases, double momentum, double reach)
{
    cd_head *head = &s->head;
    double *steps = cd_buffer_pinned(s->shards->queue, &head->step_room, weight_count(s) * sizeof *steps);
    if (cd_solver_failed(s))
        return NAN;
#pragma omp parallel for schedule(dynamic) if (head->blocks > 1)
    for (int block = 0; block < head->blocks; block++)
        solve_block(s, biases, block, momentum, reach);
    for (int k = 0; k < s->outputs; k++) {
        const cd_lasso *lasso = &head->lassos[k / head->classes];
        const int first = k % head->classes * head->width;
        biases[k].step = momentum == 0 ? 0 : momentum * biases[k].step;
        for (int j = 0; j < head->width; j++)
            biases[k].step -= head->shift[j] * (lasso->step[first + j] - lasso->terms[first + j].centre);
        memcpy(steps + (ptrdiff_t)k * head->count, lasso->step + first, (size_t)head->count * sizeof *steps);
    }
    cd_agree(s, steps, weight_count(s) * sizeof *steps);
    cd_agree(s, biases, (size_t)s->outputs * sizeof *biases);
    double energy = 0;
    for (int block = 0; block < head->blocks; block++)
        energy += head->lassos[block].energy;
    cd_agree(s, &energy, sizeof energy);
    return energy;
}
