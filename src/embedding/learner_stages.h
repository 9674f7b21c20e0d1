/* One mini-batch of online learning, after its keys have been pulled: a parabola for each row's loss, a
 * proposal for each key, and a line search along all the proposals together. */
#pragma once

#include "embedding/ftrl_keys.h"
#include "embedding/lookup_stages.h"
#include "model/softmax.h"

typedef struct {
    double target, weight, offset;
} cd_example;

/* Rows `from_row` on of a piece join a batch, whose `rows` and `entries` do not count them yet. */
typedef struct {
    cd_batch piece, batch;
    const cd_example *new_examples;
    cd_example *examples;
    const double *new_targets; /* `width` a row */
    double *targets;
    int64_t width;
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
    for (int64_t k = 0; i < a->rows && k < a->width; k++)
        a->targets[(a->batch.rows + i) * a->width + k] = a->new_targets[i * a->width + k];
}

/* One row and output. Its loss, times its weight, is modelled as slope u + curvature u^2 / 2. */
typedef struct {
    double margin, slope, curvature;
    double variance; /* of the margin: the sum of x^2 times each weight's, with copies counted once */
    double shrink;   /* d margin / d ln(the whole shrinkage) */
    double copies;   /* how many of the row's keys move as one; at least 1 */
} cd_ftrl_margin;

/* What each batch hands to the next. */
typedef struct {
    double shrinkage, shrinkage_curvature;
    double loss;
    bool overflowed;
} cd_ftrl_course;

enum { CD_FTRL_ROUNDS = 3 }; /* of the line search */

typedef struct {
    cd_ordered_sums rows, shrinkage, search[CD_FTRL_ROUNDS];
    cd_ftrl_course course[2]; /* Batches take turns to read one and write the other. */
} cd_ftrl_totals;

/* The sums of `products`, then those of `rows`, of `shrinkage`, and of the proposals. */
enum { CD_FTRL_MARGIN, CD_FTRL_VARIANCE, CD_FTRL_SHRINK };
enum { CD_FTRL_LOSS, CD_FTRL_SLOPE_BOUND, CD_FTRL_CURVATURE_BOUND };
enum { CD_FTRL_SHRINK_SLOPE, CD_FTRL_SHRINK_CURVATURE, CD_FTRL_SQUARED_SLOPES, CD_FTRL_CURVATURES };
enum { CD_FTRL_KEY_SLOPE, CD_FTRL_KEY_BEND };

/* Each shard has its own keys' rows, and a copy of all the rest. */
typedef struct {
    cd_ftrl rule;
    cd_loss loss;
    bool fits_bias, probabilistic, log_link;
    bool counts_bias; /* in sums over all shards' keys */
    double weight_before, batch_weight;
    cd_pulled pulled;
    const cd_example *examples;
    const double *targets; /* [rows][outputs], for independent outputs; else NULL */
    char *table;
    cd_ftrl_head *bias;
    /* [rows][outputs], and [rows] more. First the sums that cd_ftrl_margin needs, and the votes; then the
     * change of each margin at a length of 1, and the sums over the proposals. */
    cd_exact_sums *products;
    cd_ftrl_margin *margins; /* [rows][outputs] */
    cd_ftrl_totals *totals;
    int lanes; /* items that share out a row's entries, in the stages that say so */
    int turn;  /* which course is read */
    int round; /* of the line search */
} cd_learning;

/* NULL if the entry's key is another shard's, or its value is 0. */
CD_SHARED cd_ftrl_head *cd_ftrl_head_at(const cd_learning *a, int64_t entry)
{
    const int64_t bytes = (int64_t)cd_ftrl_row_bytes(&a->rule);
    const uint32_t row = cd_pulled_row(&a->pulled, entry, a->table, bytes);
    return row == CD_NO_ROW || a->pulled.batch.values[entry] == 0 ? NULL
                                                                  : (cd_ftrl_head *)(a->table + row * bytes);
}

CD_SHARED cd_ftrl_problem cd_ftrl_problem_at(const cd_learning *a, cd_ftrl_head *head, double total_weight)
{
    return head == a->bias
               ? cd_ftrl_bias_problem(&a->rule)
               : cd_ftrl_key_problem(&a->rule, head, total_weight, a->totals->course[a->turn].shrinkage);
}

/* The y of a loss other than softmax. */
CD_SHARED double cd_ftrl_target(const cd_learning *a, int64_t row, int64_t output)
{
    return a->targets ? a->targets[row * a->rule.outputs + output] : a->examples[row].target;
}

/* The entries of a row, unless its weight is 0. */
CD_SHARED cd_range cd_ftrl_entries(const cd_learning *a, int64_t row)
{
    const uint32_t *start = a->pulled.batch.start;
    const cd_range entries = {start[row], start[a->examples[row].weight > 0 ? row + 1 : row]};
    return entries;
}

/* The sum of the row's cd_ftrl_vote, from the products to the parabolas. */
CD_SHARED cd_exact_sums *cd_ftrl_votes(const cd_learning *a, int64_t row)
{
    return &a->products[a->pulled.batch.rows * a->rule.outputs + row];
}

/* For each row and lane: notes what the batch holds of each key. */
CD_SHARED void cd_stage_ftrl_keys(const cd_learning *a, int64_t item)
{
    const cd_cell lane = cd_cell_of(item, a->lanes);
    const cd_range entries = cd_ftrl_entries(a, lane.row);
    const double root = sqrt((double)(entries.end - entries.first));
    for (int64_t entry = entries.first + lane.column; entry < entries.end; entry += a->lanes) {
        cd_ftrl_head *head = cd_ftrl_head_at(a, entry);
        if (!head)
            continue;
        const double reach = fabs((double)a->pulled.batch.values[entry]) * root;
        uint64_t bits;
        memcpy(&bits, &reach, sizeof bits);
        cd_atomic_max(&head->reach, bits);
        const int64_t mark = cd_ftrl_mark(lane.row, a->pulled.batch.values[entry]);
        if (!a->rule.has_terms)
            cd_atomic_add(&head->tally, mark); /* A GPU need not wait for this one. */
        else if (cd_atomic_add(&head->tally, mark) == 0)
            cd_ftrl_fill_terms(&a->rule, cd_batch_key(&a->pulled.batch, (uint32_t)entry),
                               cd_ftrl_terms_of(&a->rule, head));
    }
}

/* Set in a reach once an entry has taken on the key's proposal. */
#define CD_FTRL_PROPOSED ((uint64_t)1 << 63)

CD_SHARED double cd_ftrl_reach(uint64_t bits)
{
    double reach;
    memcpy(&reach, &bits, sizeof reach);
    return fabs(reach);
}

/* One weight before the batch, as one of the batch's rows sees it. */
typedef struct {
    double weight, variance;
    double prior_share; /* of the stiffness and lambda */
} cd_ftrl_belief;

/* The most that the logistic loss has, which also stands in for the others. */
#define CD_FTRL_USUAL_CURVATURE 0.25

/* Of a past row with this batch's mean weight. Too low after a long stream, since n then grows as a root. */
CD_SHARED double cd_ftrl_past_curvature(const cd_learning *a, int64_t output)
{
    const double past_rows = a->weight_before / a->batch_weight * a->pulled.batch.rows;
    return a->weight_before > 0 ? cd_ftrl_cells(a->bias)[output].n / past_rows : 0;
}

/* The least n in a key's first batch. With a log link the loss has the labels' unit and the margin has none.
 * A fixed prior is then nothing beside large labels, and one label of 0 would send a new key far down. This
 * one gives a new row's margin a variance of 1/2, but is at most two rows' worth, as a few rows can show any
 * dispersion. */
CD_SHARED double cd_ftrl_first_curvature(const cd_learning *a, const cd_ftrl_head *head, double scale,
                                         double dispersion)
{
    return a->log_link && head->scale == 0
               ? 2 * fmin(cd_ftrl_past_curvature(a, 0), dispersion) * scale * scale
               : 0;
}

/* The batch's other rows with the key will pin its weight down too. Their curvature is not known yet, so each
 * counts as usual, at this row's weight. `part` is 1 over this row's entries, and makes the scale squared an
 * x^2. Keys that are still at their prior may all come in the same rows, and are then pinned as one. */
CD_SHARED cd_ftrl_belief cd_ftrl_belief_of(const cd_learning *a, cd_ftrl_head *head, cd_cell at, double part)
{
    const cd_ftrl_cell *cell = cd_ftrl_cells(head) + at.column;
    const cd_ftrl_problem problem = cd_ftrl_problem_at(a, head, a->weight_before);
    const double scale = head->scale > 0 ? head->scale : cd_ftrl_reach(head->reach);
    const double first = cd_ftrl_first_curvature(a, head, scale, INFINITY);
    const double bend =
        cd_ftrl_stiffness(&a->rule, problem, scale, CD_MAX(cell->n, first)) + problem.penalty.lambda;
    const double prior_share = cd_ftrl_stiffness(&a->rule, problem, scale, 0) / bend;
    const double others = (double)((head == a->bias ? a->pulled.batch.rows : cd_ftrl_rows_with(head)) - 1) *
                          a->examples[at.row].weight;
    const cd_ftrl_belief belief = {
        cd_ftrl_weight(problem.penalty, cd_ftrl_stiffness(&a->rule, problem, head->scale, cell->n), cell->z),
        1 / (bend + others * CD_FTRL_USUAL_CURVATURE * scale * scale * CD_MAX(part, prior_share)),
        head->scale > 0 ? prior_share : 0};
    return belief;
}

/* For each row and output: this shard's part of the sums, with the largest term of the variance. */
CD_SHARED void cd_stage_ftrl_products(const cd_learning *a, int64_t item)
{
    const cd_cell at = cd_cell_of(item, a->rule.outputs);
    const cd_range entries = cd_ftrl_entries(a, at.row);
    const double part = 1 / (double)(entries.end - entries.first);
    cd_exact_sums sums;
    memset(&sums, 0, sizeof sums);
    int64_t votes = 0;
    for (int64_t entry = entries.first; entry < entries.end; entry++) {
        cd_ftrl_head *head = cd_ftrl_head_at(a, entry);
        if (!head)
            continue;
        const double x = a->pulled.batch.values[entry];
        const cd_ftrl_belief belief = cd_ftrl_belief_of(a, head, at, part);
        cd_exact_add(&sums.sum[CD_FTRL_MARGIN], belief.weight * x);
        cd_exact_add(&sums.sum[CD_FTRL_VARIANCE], belief.variance * x * x);
        cd_exact_add(&sums.sum[CD_FTRL_SHRINK], -belief.weight * x * belief.prior_share);
        cd_note_largest(&sums, belief.variance * x * x);
        votes += at.column == 0 ? cd_ftrl_vote(head, at.row, x) : 0;
    }
    a->products[item] = sums;
    if (at.column == 0) {
        memset(&sums, 0, sizeof sums);
        cd_exact_add(&sums.sum[0], (double)votes);
        *cd_ftrl_votes(a, at.row) = sums;
    }
}

/* The parabola that touches the loss about where this row alone would take the margin: at the u with
 * u + variance slope(margin + u) = 0. One that touches it at the margin is useless after a bad miss, since
 * an exponential's curvature changes by a factor of e with each unit. */
CD_SHARED cd_derivatives cd_ftrl_parabola(cd_loss loss, double margin, double target, double variance)
{
    cd_derivatives d = cd_loss_derivatives(loss, margin, target);
    const double farthest = fmax(fmin(-variance * d.slope, 1e300), -1e300);
    double low = fmin(farthest, 0.0), high = fmax(farthest, 0.0), u = 0, last_step = INFINITY;
    for (int tries = 0; tries < 100; tries++) {
        const double excess = u + variance * d.slope, step = -excess / (1 + variance * d.safe_curvature);
        if (fabs(step) < 0.05) {
            d.slope -= d.safe_curvature * u;
            return d;
        }
        *(excess > 0 ? &high : &low) = u;
        /* Newton's method while it is quick, and otherwise bisection, of the logarithm where that is large.
         */
        const bool quick = u + step >= low && u + step <= high && fabs(step) < last_step / 2;
        const double next = quick ? u + step : sinh((asinh(low) + asinh(high)) / 2);
        last_step = fabs(next - u);
        u = next;
        d = cd_loss_derivatives(loss, margin + u, target);
    }
    d.slope = NAN; /* The margin is too large to be told from its neighbours. */
    return d;
}

/* The curvature that a quantile's loss has on average is the density of the misses at 0. slope / miss
 * estimates that in any unit, if no lucky row counts for much more than the mean so far (the factor is
 * empirical). */
CD_SHARED double cd_ftrl_density(const cd_learning *a, int64_t output, cd_derivatives d)
{
    const double so_far = cd_ftrl_cells(a->bias)[output].n;
    if (!(so_far > 0 && a->weight_before > 0))
        return d.safe_curvature;
    return fmin(d.safe_curvature, 4 * so_far / a->weight_before);
}

/* The share of a row's evidence that reaches one key: what the variance of the row's other terms leaves.
 * With it, the proposals for a batch of one row are that row's exact proximal step. */
CD_SHARED double cd_ftrl_share(const cd_ftrl_margin *row, double own_variance)
{
    return 1 / (1 + row->curvature * CD_MAX(row->variance - own_variance, 0.0));
}

/* Of the row's margins, once the line search has gone `length` of the way. */
CD_SHARED cd_softmax cd_ftrl_softmax(const cd_learning *a, int64_t row, double length)
{
    cd_softmax sum = cd_softmax_start(0);
    for (int64_t k = 0, at = row * a->rule.outputs; k < a->rule.outputs; k++, at++) {
        const double change = length > 0 ? length * cd_exact_value(a->products[at].sum[CD_FTRL_MARGIN]) : 0;
        if (k == 0)
            sum = cd_softmax_start(a->margins[at].margin + change);
        else
            cd_softmax_add(&sum, a->margins[at].margin + change);
    }
    return sum;
}

/* The square of the votes, over the entries, is about 1 for unrelated keys and c for c equal ones. Up to 4,
 * two standard deviations, it is taken for chance. */
CD_SHARED double cd_ftrl_copies(const cd_learning *a, int64_t row)
{
    const cd_range entries = cd_ftrl_entries(a, row);
    const double votes = cd_exact_value(cd_ftrl_votes(a, row)->sum[0]);
    return fmax(votes * votes / (double)(entries.end - entries.first) - 3, 1.0);
}

/* For each row, once the shards have merged their products. The bounds are on any key's sums. */
CD_SHARED void cd_stage_ftrl_parabolas(const cd_learning *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_example example = a->examples[row];
    const cd_exact_sums *products = a->products + row * a->rule.outputs;
    cd_ftrl_margin *margins = a->margins + row * a->rule.outputs;
    const double copies = cd_ftrl_copies(a, row);
    for (int64_t k = 0; k < a->rule.outputs; k++) {
        const cd_cell at = {row, k};
        const cd_ftrl_belief bias = cd_ftrl_belief_of(a, a->bias, at, 1);
        const double largest = products[k].largest, all = cd_exact_value(products[k].sum[CD_FTRL_VARIANCE]);
        const double variance = largest + (all - largest) / copies + (a->fits_bias ? bias.variance : 0);
        const double value = cd_exact_value(products[k].sum[CD_FTRL_MARGIN]) + example.offset + bias.weight;
        const double shrink = cd_exact_value(products[k].sum[CD_FTRL_SHRINK]);
        const cd_ftrl_margin margin = {value, 0, 0, variance, shrink, copies};
        margins[k] = margin;
    }
    if (example.weight == 0)
        return;

    const bool is_softmax = a->loss.kind == CD_SOFTMAX;
    const cd_softmax classes = cd_ftrl_softmax(a, row, 0);
    if (is_softmax)
        sums->sum[CD_FTRL_LOSS] +=
            example.weight * cd_softmax_loss(classes, margins[(int)example.target].margin);
    for (int64_t k = 0; k < a->rule.outputs; k++) {
        /* Seen from one class, softmax is the logistic loss of that class's log-odds. */
        const cd_loss loss = {is_softmax ? CD_LOGISTIC : a->loss.kind, a->loss.parameter};
        const double margin =
            is_softmax ? cd_softmax_log_odds(classes, margins[k].margin) : margins[k].margin;
        const double target = !is_softmax ? cd_ftrl_target(a, row, k) : k == (int)example.target ? 1 : -1;
        if (!is_softmax)
            sums->sum[CD_FTRL_LOSS] += example.weight * cd_loss_value(loss, margin, target);
        const cd_derivatives d =
            a->probabilistic || a->log_link
                ? cd_ftrl_parabola(loss, margin, target, example.weight * margins[k].variance)
                : cd_loss_derivatives(loss, margin, target);
        margins[k].slope = example.weight * d.slope;
        margins[k].curvature =
            example.weight * (loss.kind == CD_QUANTILE ? cd_ftrl_density(a, k, d) : d.safe_curvature);
        const cd_cell at = {row, k};
        const double of_bias = a->fits_bias ? cd_ftrl_belief_of(a, a->bias, at, 1).variance : 0;
        const double share = cd_ftrl_share(&margins[k], CD_MAX(products[k].largest, of_bias));
        sums->sum[CD_FTRL_SLOPE_BOUND] += share * fabs(margins[k].slope);
        sums->sum[CD_FTRL_CURVATURE_BOUND] += share * margins[k].curvature;
    }
}

CD_SHARED bool cd_ftrl_overflowed(const cd_learning *a)
{
    return !isfinite(a->totals->rows.sum[CD_FTRL_SLOPE_BOUND] + a->totals->rows.sum[CD_FTRL_CURVATURE_BOUND]);
}

/* For each row and output: the loss's slope and curvature in the logarithm of the shrinkage, and the two sums
 * whose ratio is the dispersion. For the slope, each row is paired with the one before it and the pair has a
 * bias of its own, so that a drift in the labels' level is not taken for a wrong shrinkage. The curvature
 * does count the level, which shrinking moves a lot where a column is far from 0. */
CD_SHARED void cd_stage_ftrl_shrinkage(const cd_learning *a, int64_t item, cd_ordered_sums *sums)
{
    const cd_ftrl_margin *row = &a->margins[item];
    int64_t before = item - a->rule.outputs;
    while (row->curvature > 0 && before >= 0 && a->margins[before].curvature == 0)
        before -= a->rule.outputs;
    if (!(row->curvature > 0) || before < 0)
        return;
    const cd_ftrl_margin *other = &a->margins[before];
    const double share = cd_ftrl_share(row, 0), g = share * row->slope, h = share * row->curvature;
    const double other_share = cd_ftrl_share(other, 0), other_h = other_share * other->curvature;
    const double part = (row->shrink - other->shrink) / (h + other_h);
    sums->sum[CD_FTRL_SHRINK_SLOPE] += (g * other_h - other_share * other->slope * h) * part;
    sums->sum[CD_FTRL_SHRINK_CURVATURE] += h * row->shrink * row->shrink;
    sums->sum[CD_FTRL_SQUARED_SLOPES] += g * row->slope;
    sums->sum[CD_FTRL_CURVATURES] += h;
}

/* Of this batch's labels; NaN if it has one row. */
CD_SHARED double cd_ftrl_dispersion(const cd_learning *a)
{
    const double *sum = a->totals->shrinkage.sum;
    return a->probabilistic ? 1 : sum[CD_FTRL_SQUARED_SLOPES] / sum[CD_FTRL_CURVATURES];
}

/* For numbers whose sizes add up to about `bound` at most. */
CD_SHARED double cd_ftrl_fixed_scale(double bound)
{
    return cd_fixed_point_scale(bound, 1);
}

CD_SHARED void cd_ftrl_push_to(const cd_learning *a, const cd_ftrl_margin *row, cd_ftrl_head *head,
                               cd_cell at, double x, double part)
{
    const double *bounds = a->totals->rows.sum,
                 unitless = head == a->bias ? x : x / cd_ftrl_reach(head->reach);
    const double term = cd_ftrl_share(row, cd_ftrl_belief_of(a, head, at, part).variance * x * x) * unitless;
    cd_ftrl_cell *cell = cd_ftrl_cells(head) + at.column;
    cd_atomic_add(&cell->gradient,
                  (int64_t)(term * row->slope * cd_ftrl_fixed_scale(bounds[CD_FTRL_SLOPE_BOUND])));
    cd_atomic_add(&cell->curvature, (int64_t)(term * unitless * row->curvature *
                                              cd_ftrl_fixed_scale(bounds[CD_FTRL_CURVATURE_BOUND])));
}

/* For each row, output and lane: adds its parabola to the cells of the pull. The sums are in fixed point, so
 * in any order, and in each key's own unit, so that none is rounded away beside another. */
CD_SHARED void cd_stage_ftrl_push(const cd_learning *a, int64_t item)
{
    const cd_cell lane = cd_cell_of(item, a->lanes), at = cd_cell_of(lane.row, a->rule.outputs);
    const double weight = a->examples[at.row].weight;
    if (weight == 0 || cd_ftrl_overflowed(a))
        return;
    const cd_ftrl_margin row = a->margins[lane.row];
    const cd_range entries = cd_ftrl_entries(a, at.row);
    const double part = 1 / (double)(entries.end - entries.first);
    for (int64_t entry = entries.first + lane.column; entry < entries.end; entry += a->lanes) {
        cd_ftrl_head *head = cd_ftrl_head_at(a, entry);
        if (!head)
            continue;
        const double x = a->pulled.batch.values[entry], reach = cd_ftrl_reach(head->reach);
        cd_ftrl_push_to(a, &row, head, at, x, part);
        if (row.copies > 1)
            cd_atomic_add(&cd_ftrl_cells(head)[at.column].repeated,
                          (int64_t)((1 - 1 / row.copies) * (double)CD_FTRL_HALF));
        if (a->rule.standardize && at.column == 0) {
            int64_t *moments = cd_ftrl_terms_of(&a->rule, head)->batch_moments;
            const double term = weight * cd_ftrl_fixed_scale(a->batch_weight) * (x / reach);
            cd_atomic_add(&moments[0], (int64_t)term);
            cd_atomic_add(&moments[1], (int64_t)(term * (x / reach)));
        }
    }
    if (a->fits_bias && lane.column == a->lanes - 1)
        cd_ftrl_push_to(a, &row, a->bias, at, 1, 1);
}

/* The key of an entry, for the one entry that takes it on; NULL for the others. The entry after the last
 * stands for the bias. Changes the reach's bits from the proposal's turn to the step's, and then to 0. */
CD_SHARED cd_ftrl_head *cd_ftrl_take_key(const cd_learning *a, int64_t entry, bool for_step, double *reach)
{
    *reach = 1;
    if (entry == a->pulled.batch.entries)
        return a->fits_bias ? a->bias : NULL;
    cd_ftrl_head *head = cd_ftrl_head_at(a, entry);
    const uint64_t bits = head ? cd_atomic_load(&head->reach) : 0;
    if (bits == 0 || (bits >= CD_FTRL_PROPOSED) != for_step ||
        cd_atomic_swap_if(&head->reach, bits, for_step ? 0 : bits | CD_FTRL_PROPOSED) != bits)
        return NULL;
    *reach = cd_ftrl_reach(bits);
    return head;
}

CD_SHARED double cd_ftrl_batch_curvature(const cd_learning *a, const cd_ftrl_cell *cell, double reach)
{
    return (double)cell->curvature / cd_ftrl_fixed_scale(a->totals->rows.sum[CD_FTRL_CURVATURE_BOUND]) *
           reach * reach;
}

/* Rows, for each entry of a row. Empirical: less follows drift faster, with more noise. */
#define CD_FTRL_MEMORY 30

/* 1 over the harmonic mean of its rows' copies, which spares a key that also comes in other rows. */
CD_SHARED double cd_ftrl_own_part(const cd_ftrl_head *head, const cd_ftrl_cell *cell)
{
    return cell->repeated == 0
               ? 1
               : 1 - (double)cell->repeated / (double)(cd_ftrl_rows_with(head) * CD_FTRL_HALF);
}

/* What the stiffness lacks for this batch's step. When c keys move as one, the past rows' loss bends c^2
 * times as much as for one key, but their n add up to only c times, and each small batch would be fitted
 * alone. So n counts c times, after a start of a few rows (a log link has its own), up to a full memory. */
CD_SHARED double cd_ftrl_joint_stiffness(const cd_learning *a, cd_ftrl_head *head, int64_t output,
                                         double scale)
{
    const cd_ftrl_cell *cell = cd_ftrl_cells(head) + output;
    if (cell->repeated == 0)
        return 0;
    /* Curvature can depend on the labels. A step whose size followed a few of them would be biased. */
    const double first_rows = a->log_link ? 0 : 3, past_rows = 256, past = cd_ftrl_past_curvature(a, output);
    const double of_a_row =
        (a->totals->rows.sum[CD_FTRL_CURVATURE_BOUND] / (double)a->rule.outputs + past_rows * past) /
        (a->pulled.batch.rows + past_rows);
    const double start = first_rows * of_a_row * scale * scale;
    const double own = cd_ftrl_own_part(head, cell), lacking = (1 - own) * (cell->n / own + start);
    /* A trained key's scale is of a mean row, which can be shorter than its copies. The batch's reach would
     * not do: the largest values would get the smallest steps. */
    const double full = CD_FTRL_MEMORY * of_a_row * scale * scale * CD_MAX(0.2 / own, 1.0);
    return a->rule.caution * fmax(fmin(lacking, full - cell->n), 0.0);
}

/* For each entry, and one more. A key's proposal is its best weight, were it to move alone. Sums the slope
 * and curvature of the keys' own problems along the proposals; the slope is a bound where signs change. */
CD_SHARED void cd_stage_ftrl_propose(const cd_learning *a, int64_t entry, cd_exact_sums *sums)
{
    double reach;
    cd_ftrl_head *head = cd_ftrl_take_key(a, entry, false, &reach);
    if (!head)
        return;
    const cd_ftrl_problem before = cd_ftrl_problem_at(a, head, a->weight_before);
    if (a->rule.standardize && head != a->bias) {
        cd_ftrl_terms *terms = cd_ftrl_terms_of(&a->rule, head);
        const double unit = reach / cd_ftrl_fixed_scale(a->batch_weight);
        terms->moments[0] += (double)terms->batch_moments[0] * unit;
        terms->moments[1] += (double)terms->batch_moments[1] * unit * reach;
        terms->batch_moments[0] = terms->batch_moments[1] = 0;
    }
    const cd_ftrl_problem after = cd_ftrl_problem_at(a, head, a->weight_before + a->batch_weight);
    const double scale = head->scale > 0 ? head->scale : reach;
    const double first = cd_ftrl_first_curvature(a, head, scale, cd_ftrl_dispersion(a));

    for (cd_ftrl_cell *cell = cd_ftrl_cells(head); cell < cd_ftrl_cells(head) + a->rule.outputs; cell++) {
        const double old_stiffness = cd_ftrl_stiffness(&a->rule, before, head->scale, cell->n);
        if (first > 0) {
            /* Copies divide it among them, but it takes several rows to be sure of them. */
            const double own = cd_ftrl_own_part(head, cell), rows = (double)cd_ftrl_rows_with(head);
            cell->n = fmax(cell->n, first * (own + (1 - own) / (rows * rows)));
        }
        const double stiffness = cd_ftrl_stiffness(&a->rule, after, scale, cell->n);
        const double w = cd_ftrl_weight(before.penalty, old_stiffness, cell->z);
        const double z = cell->z - (stiffness - old_stiffness) * w;
        const double gradient =
            (double)cell->gradient / cd_ftrl_fixed_scale(a->totals->rows.sum[CD_FTRL_SLOPE_BOUND]) * reach;
        const double curvature = cd_ftrl_batch_curvature(a, cell, reach);
        cell->z = z + gradient - curvature * w;
        const double joint = cd_ftrl_joint_stiffness(a, head, cell - cd_ftrl_cells(head), scale);
        const double proposal =
            cd_ftrl_weight(after.penalty, stiffness + curvature + joint, cell->z - joint * w);
        cell->z = cd_ftrl_reproduce(after.penalty, stiffness + curvature, cell->z, proposal);
        const double step = cell->step = proposal - w, bend = stiffness + after.penalty.lambda;
        if (head == a->bias && !a->counts_bias)
            continue;
        cd_exact_add(&sums->sum[CD_FTRL_KEY_SLOPE],
                     (z + bend * w) * step + after.penalty.alpha * (fabs(proposal) - fabs(w)));
        cd_exact_add(&sums->sum[CD_FTRL_KEY_BEND], (bend + joint) * step * step);
    }
    head->scale = scale;
}

/* For each row and output: this shard's part of the margin's change, were every key to take its proposal. */
CD_SHARED void cd_stage_ftrl_changes(const cd_learning *a, int64_t item)
{
    const cd_cell at = cd_cell_of(item, a->rule.outputs);
    const cd_range entries = cd_ftrl_entries(a, at.row);
    cd_exact_sums sums;
    memset(&sums, 0, sizeof sums);
    for (int64_t entry = entries.first; entry < entries.end; entry++) {
        cd_ftrl_head *head = cd_ftrl_head_at(a, entry);
        if (head)
            cd_exact_add(&sums.sum[CD_FTRL_MARGIN],
                         cd_ftrl_cells(head)[at.column].step * a->pulled.batch.values[entry]);
    }
    if (a->counts_bias)
        cd_exact_add(&sums.sum[CD_FTRL_MARGIN], cd_ftrl_cells(a->bias)[at.column].step);
    a->products[item] = sums;
}

/* The line search looks for the length, up to 1, at which the batch's true loss plus the keys' problems is
 * least. That sum is convex. Each round finds its slope at CD_ORDERED_SUMS lengths, in falling order. */
typedef struct {
    double length, slope;
} cd_ftrl_trial;

/* The last trial that went too far, and the first that did not. The first has length 0 if there is none. */
typedef struct {
    cd_ftrl_trial long_one, short_one;
} cd_ftrl_bracket;

/* Between a round's lengths. Each is the eighth root of the one before. */
CD_SHARED double cd_ftrl_ratio(int round)
{
    return round == 0 ? 0.125 : round == 1 ? 0.7711054127039704 : 0.9680308967461472;
}

CD_SHARED double cd_ftrl_first_length(cd_ftrl_bracket bracket, int round)
{
    return round == 0 ? 1 : bracket.long_one.length * cd_ftrl_ratio(round);
}

CD_SHARED cd_ftrl_bracket cd_ftrl_bracket_after(const cd_learning *a, int rounds)
{
    const cd_exact_sums *keys = &a->products[a->pulled.batch.rows * a->rule.outputs];
    const double key_slope = cd_exact_value(keys->sum[CD_FTRL_KEY_SLOPE]);
    const double key_bend = cd_exact_value(keys->sum[CD_FTRL_KEY_BEND]);
    cd_ftrl_bracket bracket = {{0, 0}, {0, 0}};
    for (int round = 0; round < rounds && bracket.short_one.length < 1; round++) {
        double length = cd_ftrl_first_length(bracket, round);
        for (int i = 0; i < CD_ORDERED_SUMS; i++) {
            const cd_ftrl_trial trial = {length,
                                         a->totals->search[round].sum[i] + key_slope + key_bend * length};
            *(trial.slope <= 0 ? &bracket.short_one : &bracket.long_one) = trial;
            if (trial.slope <= 0)
                break;
            length *= cd_ftrl_ratio(round);
        }
    }
    return bracket;
}

/* Where the chord between the two slopes is 0. The two lengths are within a factor of 2, so even if that is
 * past the best length, the sum there is lower than at the start. */
CD_SHARED double cd_ftrl_length(const cd_learning *a)
{
    const cd_ftrl_bracket bracket = cd_ftrl_bracket_after(a, CD_FTRL_ROUNDS);
    const cd_ftrl_trial below = bracket.short_one, above = bracket.long_one;
    const double part = below.slope / (below.slope - above.slope);
    return above.length > 0 && part > 0 ? below.length + part * (above.length - below.length) : below.length;
}

/* For each row, once the shards have merged their changes: the loss's slope at each length of the round. */
CD_SHARED void cd_stage_ftrl_search(const cd_learning *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_example example = a->examples[row];
    const cd_ftrl_bracket bracket = cd_ftrl_bracket_after(a, a->round);
    if (example.weight == 0 || bracket.short_one.length == 1)
        return;
    const int64_t first = row * a->rule.outputs;
    double length = cd_ftrl_first_length(bracket, a->round);
    for (int i = 0; i < CD_ORDERED_SUMS; i++) {
        const cd_softmax classes = cd_ftrl_softmax(a, row, a->loss.kind == CD_SOFTMAX ? length : 0);
        for (int64_t k = 0; k < a->rule.outputs; k++) {
            const double change = cd_exact_value(a->products[first + k].sum[CD_FTRL_MARGIN]);
            const double margin = a->margins[first + k].margin + length * change;
            const double slope = a->loss.kind == CD_SOFTMAX
                                     ? cd_softmax_probability(classes, margin) - (k == (int)example.target)
                                     : cd_loss_derivatives(a->loss, margin, cd_ftrl_target(a, row, k)).slope;
            sums->sum[i] += change == 0 ? 0 : example.weight * slope * change;
        }
        length *= cd_ftrl_ratio(a->round);
    }
}

/* One Newton step in the logarithm of the shrinkage, on rows that were scored before they were learned. The
 * constants are empirical: the first keeps a few rows from moving it far, and the second lets about the last
 * fifth of the stream decide. */
CD_SHARED cd_ftrl_course cd_ftrl_next_course(const cd_learning *a)
{
    const double prior = 4, forgetting = 4, longest_step = 0.25, most_shrinkage = 1e3;
    const double *sum = a->totals->shrinkage.sum;
    cd_ftrl_course course = a->totals->course[a->turn];
    course.loss += a->totals->rows.sum[CD_FTRL_LOSS];
    course.overflowed |= cd_ftrl_overflowed(a);

    const double newest = a->batch_weight / (a->weight_before + a->batch_weight);
    const double curvature =
        course.shrinkage_curvature / (1 + forgetting * newest) + sum[CD_FTRL_SHRINK_CURVATURE];
    const double step = -sum[CD_FTRL_SHRINK_SLOPE] / (curvature + prior * cd_ftrl_dispersion(a)) /
                        CD_MAX(a->rule.caution, 1.0);
    if (!isfinite(step) || !isfinite(curvature))
        return course;
    course.shrinkage +=
        (CD_LEAST_SHRINKAGE + course.shrinkage) * expm1(fmin(fmax(step, -longest_step), longest_step));
    course.shrinkage = fmin(fmax(course.shrinkage, 0.0), most_shrinkage);
    course.shrinkage_curvature = curvature;
    return course;
}

/* For each entry, and one more: takes the step.
 *
 * n adds up the curvature, as in Newton's method, until it holds that of about CD_FTRL_MEMORY rows for each
 * entry of a row. From there on it grows as a square root, as in AdaGrad, so that correlated keys still
 * converge and the model follows drift. */
CD_SHARED void cd_stage_ftrl_step(const cd_learning *a, int64_t entry)
{
    const cd_batch *batch = &a->pulled.batch;
    if (entry == batch->entries)
        a->totals->course[1 - a->turn] = cd_ftrl_next_course(a);
    double reach;
    cd_ftrl_head *head = cd_ftrl_take_key(a, entry, true, &reach);
    if (!head)
        return;
    const double length = cd_ftrl_length(a);
    const double of_a_row =
        fmax(a->totals->rows.sum[CD_FTRL_CURVATURE_BOUND] / (double)(batch->rows * a->rule.outputs),
             CD_FTRL_USUAL_CURVATURE);
    const double full = CD_FTRL_MEMORY * of_a_row *
                        (head == a->bias ? 1 + (double)batch->entries / batch->rows : reach * reach);
    const cd_ftrl_problem problem = cd_ftrl_problem_at(a, head, a->weight_before + a->batch_weight);
    for (cd_ftrl_cell *cell = cd_ftrl_cells(head); cell < cd_ftrl_cells(head) + a->rule.outputs; cell++) {
        /* From the proposal's end, so that a whole step lands exactly on 0 or a bound. */
        const double curvature = cd_ftrl_batch_curvature(a, cell, reach);
        const double stiffness = cd_ftrl_stiffness(&a->rule, problem, head->scale, cell->n);
        const double w =
            cd_ftrl_weight(problem.penalty, stiffness + curvature, cell->z) - (1 - length) * cell->step;
        /* A short step leaves a key less sure than the batch would, unless the batch is most of what it
         * knows. */
        const double counted = length + (1 - length) * curvature / (stiffness + curvature);
        const double reached = cell->n + full, added = 2 * full * counted * curvature;
        cell->n += added / (reached + sqrt(reached * reached + added)); /* dn = dH / (1 + n / full) */
        cell->z = cd_ftrl_reproduce(problem.penalty,
                                    cd_ftrl_stiffness(&a->rule, problem, head->scale, cell->n), cell->z, w);
        cell->gradient = cell->curvature = cell->repeated = 0;
    }
    head->tally = 0;
}
