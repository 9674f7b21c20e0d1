/* One mini-batch of FTRL-Proximal (McMahan and others, 2013), after its keys have been pulled. */
#ifndef CD_STAGES_FTRL_H
#define CD_STAGES_FTRL_H

#include "core/loss.h"
#include "core/penalty.h"
#include "core/softmax.h"
#include "stages/pull.h"

/* The penalties are on the summed loss: alpha and lambda times the weight of the rows learned so far. */
typedef struct {
    double eta, l1, l2;
} cd_ftrl;

/* What the table holds for one key and output: one 32-byte sector of device memory. */
typedef struct {
    double z, n;
    int64_t gradient; /* this batch's, in fixed point; 0 between batches */
    uint64_t reach;   /* the largest |value| above 1, as a float's bits below the number of its batch */
} cd_ftrl_cell;

CD_SHARED double cd_ftrl_stiffness(cd_ftrl rule, double n)
{
    return (1 + sqrt(n)) / rule.eta;
}

CD_SHARED double cd_ftrl_weight(cd_ftrl rule, double z, double n)
{
    return cd_soft_threshold(-z, rule.l1) / (cd_ftrl_stiffness(rule, n) + rule.l2);
}

/* The z nearest to this one that gives the weight w. */
CD_SHARED double cd_ftrl_reproduce(cd_ftrl rule, double z, double n, double w)
{
    if (cd_ftrl_weight(rule, z, n) == w)
        return z;
    return w == 0 ? copysign(rule.l1, z) : -w * (cd_ftrl_stiffness(rule, n) + rule.l2) - copysign(rule.l1, w);
}

CD_SHARED cd_ftrl cd_ftrl_unpenalised(cd_ftrl rule)
{
    const cd_ftrl free_rule = {rule.eta, 0, 0};
    return free_rule;
}

typedef struct {
    double target, weight, offset;
} cd_example;

/* Rows `from_row` on of a piece join a batch, whose `rows` and `entries` do not count them yet. */
typedef struct {
    cd_batch piece, batch;
    const cd_example *new_examples;
    cd_example *examples;
    uint32_t from_row, from_entry, rows, entries;
} cd_appending;

/* For each new entry, and each new row and one more, whichever are more. */
CD_SHARED void cd_stage_append_rows(const cd_appending *a, int64_t i)
{
    if (i < a->entries) {
        const uint32_t entry = a->from_entry + (uint32_t)i;
        ((uint64_t *)a->batch.keys)[a->batch.entries + i] = cd_batch_key(&a->piece, entry);
        a->batch.values[a->batch.entries + i] = cd_batch_value(&a->piece, entry);
    }
    if (i <= a->rows)
        a->batch.start[a->batch.rows + i] =
            a->piece.start[a->from_row + i] - a->from_entry + a->batch.entries;
    if (i < a->rows)
        a->examples[a->batch.rows + i] = a->new_examples[i];
}

/* Each shard has its own keys' cells, and a copy of all the rest. */
typedef struct {
    cd_ftrl rule;
    cd_loss loss;
    int64_t outputs;
    bool fits_bias;
    uint64_t number; /* of this batch, from 1 */
    int term_bits;   /* the batch has at most 2^term_bits rows, and as many entries */
    cd_pulled pulled;
    const cd_example *examples;
    cd_ftrl_cell *cells, *bias;
    cd_exact_sums *products; /* [rows][outputs]; the first sum is w.x */
    double *slopes;          /* [rows][outputs], times the row's weight */
    cd_exact_sums *totals;   /* the batch's loss, and its largest |slope x| */
    double *loss_so_far;     /* NaN once anything has overflowed */
} cd_learning;

/* NULL if the entry's key is another shard's. */
CD_SHARED cd_ftrl_cell *cd_ftrl_cell_at(const cd_learning *a, int64_t entry, int64_t output)
{
    const uint32_t row =
        cd_pulled_row(&a->pulled, entry, a->cells + output, a->outputs * (int64_t)sizeof *a->cells);
    return row == CD_NO_ROW ? NULL : &a->cells[row * a->outputs + output];
}

/* For each row and output: this shard's part of the margin. */
CD_SHARED void cd_stage_ftrl_products(const cd_learning *a, int64_t item)
{
    const cd_cell at = cd_cell_of(item, a->outputs);
    const cd_batch *batch = &a->pulled.batch;
    const uint32_t end = batch->start[at.row + 1];
    cd_exact_sum sum = {0, {0, 0, 0}};
    for (uint32_t entry = batch->start[at.row]; entry < end; entry++) {
        const cd_ftrl_cell *cell = cd_ftrl_cell_at(a, entry, at.column);
        if (cell)
            cd_exact_add(&sum, cd_ftrl_weight(a->rule, cell->z, cell->n) * batch->values[entry]);
    }
    cd_exact_sums product;
    memset(&product, 0, sizeof product);
    product.sum[0] = sum;
    a->products[item] = product;
}

/* Replaces a row's margins by the loss's slopes, and returns the loss. */
CD_SHARED double cd_margins_to_slopes(const cd_learning *a, double target, double *margins)
{
    if (a->loss.kind != CD_SOFTMAX) {
        const double loss = cd_loss_value(a->loss, margins[0], target);
        margins[0] = cd_loss_derivatives(a->loss, margins[0], target).slope;
        return loss;
    }
    const cd_softmax sum = cd_softmax_of(margins, (int)a->outputs, 1);
    const double loss = cd_softmax_loss(sum, margins[(int)target]);
    for (int k = 0; k < a->outputs; k++)
        margins[k] = cd_softmax_probability(sum, margins[k]) - (k == (int)target);
    return loss;
}

/* For each row, once the shards have merged their products. */
CD_SHARED void cd_stage_ftrl_slopes(const cd_learning *a, int64_t row, cd_exact_sums *totals)
{
    const cd_example example = a->examples[row];
    double *slopes = a->slopes + row * a->outputs;
    for (int64_t k = 0; k < a->outputs; k++)
        slopes[k] = cd_exact_value(a->products[row * a->outputs + k].sum[0]) + example.offset +
                    cd_ftrl_weight(cd_ftrl_unpenalised(a->rule), a->bias[k].z, a->bias[k].n);
    const double loss = cd_margins_to_slopes(a, example.target, slopes);
    cd_exact_add(&totals->sum[0], example.weight > 0 ? example.weight * loss : 0);

    const cd_batch *batch = &a->pulled.batch;
    float reach = 1;
    for (uint32_t entry = batch->start[row]; entry < batch->start[row + 1]; entry++)
        reach = CD_MAX(reach, fabsf(batch->values[entry]));
    for (int64_t k = 0; k < a->outputs; k++) {
        slopes[k] = example.weight > 0 ? example.weight * slopes[k] : 0;
        cd_note_largest(totals, fabs(slopes[k]) * reach);
    }
}

enum { CD_REACH_BITS = 31 }; /* of a float without its sign */

CD_SHARED void cd_ftrl_note_reach(const cd_learning *a, cd_ftrl_cell *cell, float size)
{
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    cd_atomic_max(&cell->reach, a->number << CD_REACH_BITS | bits);
}

CD_SHARED double cd_ftrl_reach(const cd_learning *a, const cd_ftrl_cell *cell)
{
    const uint32_t bits = (uint32_t)cell->reach & ((1U << CD_REACH_BITS) - 1);
    float size;
    memcpy(&size, &bits, sizeof size);
    return (cell->reach ^ bits) == a->number << CD_REACH_BITS ? size : 1;
}

/* For each row and output: adds its gradient to the cells of the pull, in fixed point, so in any order. */
CD_SHARED void cd_stage_ftrl_push(const cd_learning *a, int64_t item)
{
    if (a->slopes[item] == 0 || !isfinite(a->totals->largest))
        return;
    const cd_cell at = cd_cell_of(item, a->outputs);
    const double slope = a->slopes[item] * cd_fixed_point_scale(a->totals->largest, a->term_bits);
    const cd_batch *batch = &a->pulled.batch;
    const uint32_t end = batch->start[at.row + 1];
    for (uint32_t entry = batch->start[at.row]; entry < end; entry++) {
        cd_ftrl_cell *cell = cd_ftrl_cell_at(a, entry, at.column);
        if (!cell)
            continue;
        const float value = batch->values[entry];
        cd_atomic_add(&cell->gradient, (int64_t)(slope * value));
        if (fabsf(value) > 1)
            cd_ftrl_note_reach(a, cell, fabsf(value));
    }
    if (a->fits_bias)
        cd_atomic_add(&a->bias[at.column].gradient, (int64_t)slope);
}

/* Of the entries that share a cell, the one that takes its gradient makes the step.
 *
 * Plain FTRL moves a weight by up to eta, whatever its column's units, which would move a margin by eta
 * times a large value. Scaling n by that value's square keeps the margin's move near eta instead. */
CD_SHARED void cd_ftrl_step(const cd_learning *a, cd_ftrl rule, cd_ftrl_cell *cell)
{
    uint64_t *pending = (uint64_t *)&cell->gradient;
    const uint64_t taken = cd_atomic_load(pending);
    if (taken == 0 || cd_atomic_swap_if(pending, taken, 0) != taken)
        return;
    const double gradient = (double)(int64_t)taken / cd_fixed_point_scale(a->totals->largest, a->term_bits);
    const double scaled = gradient * cd_ftrl_reach(a, cell), n = cell->n + scaled * scaled;
    cell->z += gradient - (cd_ftrl_stiffness(rule, n) - cd_ftrl_stiffness(rule, cell->n)) *
                              cd_ftrl_weight(rule, cell->z, cell->n);
    cell->n = n;
}

/* For each entry and output, and then the bias as one more entry. */
CD_SHARED void cd_stage_ftrl_apply(const cd_learning *a, int64_t item)
{
    const cd_cell at = cd_cell_of(item, a->outputs);
    if (at.row < a->pulled.batch.entries) {
        cd_ftrl_cell *cell = cd_ftrl_cell_at(a, at.row, at.column);
        if (cell)
            cd_ftrl_step(a, a->rule, cell);
        return;
    }
    cd_ftrl_step(a, cd_ftrl_unpenalised(a->rule), &a->bias[at.column]);
    if (at.column == 0)
        *a->loss_so_far += isfinite(a->totals->largest) ? cd_exact_value(a->totals->sum[0]) : NAN;
}

#endif
