#include "solver/descent/pass.h"

#include "solver/descent/blocks.h"

enum { MOST_BIAS_ROUNDS = 300 };

void cd_begin_sweep(cd_solver *s, int output, cd_curvature_kind kind)
{
    CD_FOR_SHARDS (s, space)
        s->devices->backend->fill(space->queue, space->rows.pass, 0, sizeof *space->rows.pass);
    cd_find_derivatives(s, output, kind);
}

void cd_apply_block(cd_solver *s, cd_scope scope, int output, cd_decision decision, double eta)
{
    CD_FOR_ITEMS(s, 1, decide, space->rows.pass, s->fits_bias, decision, eta);
    CD_SUM_ROWS(s, CD_INTO_PAIRS, apply_to_rows, .output = output);
    CD_FOR_COLUMNS(s, scope, apply_to_weights, .output = output);
}

static void end_sweep(cd_solver *s, int output, cd_memory_of_move memory)
{
    cd_objective after = cd_objective_after_output(s, output, 1);
    s->trial_bias[output] = s->bias[output] + s->pass->bias_change;
    const double length = cd_falling_length(s, output, &after);
    cd_take_move(s, output, length, after, memory);
}

/* The block's columns have been gathered. Nothing here waits for the host. */
static void step_block(cd_solver *s, cd_scope scope, int output, double eta)
{
    CD_SUM_COLUMNS(s, scope, CD_INTO_PROPOSAL, propose, .output = output, .eta = eta);
    cd_scatter_steps(s, scope);
    CD_SUM_ROWS(s, CD_INTO_XD, measure_xd);
    cd_apply_block(s, scope, output, CD_BEST_LENGTH, eta);
}

uint64_t cd_next_seed(cd_passes *passes)
{
    return cd_hash_pair(passes->options->seed, passes->draws++);
}

static void rank_columns(cd_solver *s, cd_passes *passes, int output)
{
    const cd_fit_options *options = passes->options;
    if (options->selector->by_gain) {
        cd_gather_moments(s, CD_EVERY_COLUMN);
        CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, rank_by_gain, .output = output,
                       .objective_size = cd_objective_size(s));
        return;
    }
    const uint64_t seed = options->selector->reordering == CD_ORDER_ONCE ? 0 : cd_next_seed(passes);
    CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, rank_by_hash, .seed = seed);
}

size_t cd_top_k(const cd_solver *s, const cd_fit_options *options)
{
    return options->selector->by_gain && options->top_k < s->data->features ? options->top_k : 0;
}

/* Each block costs a sweep of the rows and a round of launches, so there are more only where those are as
 * nothing beside its entries. */
static int block_count(const cd_solver *s, const cd_selector *selector)
{
    const size_t affordable = s->data->entries / CD_MAX(16 * s->data->rows, 8 << 20);
    return s->data->streams ? CD_STREAMED_BLOCKS : CD_MAX((int)CD_MIN(affordable, 16), selector->blocks);
}

static cd_scope pass_block(int block)
{
    return (cd_scope){.kind = CD_PASS_BLOCK, .block = block, .prefetched = true};
}

/* For selectors that cut a whole pass's blocks from one order. */
static void sweep_in_order(cd_solver *s, cd_passes *passes, int output)
{
    const cd_fit_options *options = passes->options;
    const bool is_due =
        options->selector->reordering == CD_ORDER_EACH_PASS && (output == 0 || options->selector->by_gain);
    if (passes->blocks == 0 || is_due) {
        rank_columns(s, passes, output);
        const size_t top_k = cd_top_k(s, options);
        passes->blocks = cd_arrange_pass(s, top_k ? cd_first_columns(s, top_k) : CD_EVERY_COLUMN,
                                         block_count(s, options->selector));
    }
    cd_prefetch(s, pass_block(0));
    for (int block = 0; block < passes->blocks; block++) {
        if (block + 1 < passes->blocks)
            cd_prefetch(s, pass_block(block + 1));
        cd_gather_moments(s, pass_block(block));
        step_block(s, pass_block(block), output, options->eta);
    }
}

/* For selectors that order all columns again for each block, and take the first. */
static void sweep_reordering(cd_solver *s, cd_passes *passes, int output)
{
    const cd_fit_options *options = passes->options;
    const size_t top_k = cd_top_k(s, options), most = (size_t)options->selector->blocks,
                 blocks = top_k ? CD_MIN(top_k, most) : most;
    for (size_t block = 0; block < blocks; block++) {
        rank_columns(s, passes, output);
        const cd_range of_top = cd_share_of((int64_t)top_k, (int64_t)block, (int64_t)blocks);
        /* Of n draws from n columns, a share x hits 1 - exp(-x) of them at least once. */
        const cd_scope scope = options->selector->with_replacement
                                   ? cd_lowest_priorities(s, -expm1(-1.0 / (double)blocks))
                               : top_k ? cd_first_columns(s, (size_t)(of_top.end - of_top.first))
                                       : cd_first_share(s, 1.0 / (double)blocks);
        if (!options->selector->by_gain)
            cd_gather_moments(s, scope);
        step_block(s, scope, output, options->eta);
    }
}

void cd_run_pass(cd_solver *s, cd_passes *passes, cd_memory_of_move memory)
{
    for (int output = 0; output < s->outputs && !cd_is_late(s); output++) {
        cd_begin_sweep(s, output, CD_FOR_PASS);
        if (passes->options->selector->reordering == CD_ORDER_EACH_BLOCK)
            sweep_reordering(s, passes, output);
        else
            sweep_in_order(s, passes, output);
        end_sweep(s, output, memory);
    }
}

/* The best bias is ln(the class's weight). At margins of 0, that weight is rows / classes - sum of g. */
static void fit_class_biases(cd_solver *s)
{
    const double even = (double)s->data->rows / s->outputs;
    for (int k = 0; k < s->outputs; k++) {
        cd_find_newton_derivatives(s, k, 0);
        cd_read_totals(s);
        s->trial_bias[k] =
            log(fmax(1 - cd_row_total(s, CD_INTO_PAIRS, CD_SUM_UNROUNDED_G) / even, CD_OBJECTIVE_NOISE));
    }
    cd_take_whole_move(s);
}

void cd_fit_bias(cd_solver *s)
{
    if (s->outputs > 1 && s->fits_bias) {
        fit_class_biases(s);
        return;
    }
    for (int round = 0; round < MOST_BIAS_ROUNDS && s->fits_bias; round++) {
        const double before = s->objective.value;
        cd_begin_sweep(s, 0, CD_FOR_PASS);
        cd_apply_block(s, (cd_scope){.kind = CD_NO_COLUMNS}, 0, CD_BIAS_ALONE, 1);
        end_sweep(s, 0, CD_FORGET_MOVE);
        if (!(before - s->objective.value > 1e-12 * cd_objective_size(s)) || cd_is_late(s))
            return;
    }
}
