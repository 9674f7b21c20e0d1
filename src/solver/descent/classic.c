#include "solver/descent/pass.h"

#include "base/memory.h"

#include <stdlib.h>

typedef struct {
    cd_solver *solver;
    cd_passes *passes;
    int output;
    size_t columns;
    int64_t *first_segment; /* [shards][columns + 1], on the host like `order` */
    uint32_t *order;
} round_state;

/* XGBoost's threshold, on the scale of our row weights. */
static double least_curvature(const cd_solver *s)
{
    return 1e-5 * s->shards->rows.weight_scale;
}

static void update_column(const round_state *round, size_t column)
{
    cd_solver *s = round->solver;
    const cd_scope scope = {.kind = CD_PASS_BLOCK};
    const double eta = round->passes->options->eta;
    CD_FOR_SHARDS (s, space) {
        const int64_t *segments =
            round->first_segment + (size_t)(space - s->shards) * (round->columns + 1) + column;
        space->of_pass.blocks[0] = (cd_block){.columns = {NULL, (int64_t)column, 1},
                                              .segments = {NULL, segments[0], segments[1] - segments[0]}};
    }
    cd_gather_moments(s, scope);
    CD_SUM_COLUMNS(s, scope, CD_INTO_PROPOSAL, propose_classic, .output = round->output,
                   .least_curvature = least_curvature(s), .eta = eta);
    cd_scatter_steps(s, scope);
    cd_apply_block(s, scope, round->output, CD_WHOLE_STEP, eta);
}

/* Fetches the first `count` columns in the selector's order. Ties go to the lower key. */
static void fetch_order(const round_state *round, size_t count)
{
    cd_solver *s = round->solver;
    const cd_workspace *space = &s->shards[0];
    const cd_fit_options *options = round->passes->options;
    if (options->selector->by_gain)
        cd_gather_moments(s, CD_EVERY_COLUMN);
    const cd_rank_classic_args args = {space->columns,
                                       round->output,
                                       least_curvature(s),
                                       options->selector->by_gain,
                                       cd_next_seed(round->passes),
                                       space->items};
    cd_run_rank_classic(space->queue, &args, (int64_t)round->columns);
    s->devices->backend->sort(space->queue, space->columns.priority, space->items, space->sorted_keys,
                              space->of_pass.columns, (int64_t)round->columns, 64);
    cd_device_read(space->queue, round->order, space->of_pass.columns, count * sizeof *round->order);
}

static size_t pick_column(const round_state *round, size_t pick, size_t picks)
{
    const cd_selector *selector = round->passes->options->selector;
    if (selector->reordering == CD_ORDER_ONCE)
        return pick;
    if (selector->with_replacement)
        return cd_next_seed(round->passes) % round->columns;
    if (selector->reordering == CD_ORDER_EACH_BLOCK) {
        fetch_order(round, 1);
        return round->order[0];
    }
    if (pick == 0)
        fetch_order(round, picks);
    return round->order[pick];
}

static void sweep(const round_state *round)
{
    cd_solver *s = round->solver;
    const cd_fit_options *options = round->passes->options;
    const size_t top_k = cd_top_k(s, options), picks = top_k ? top_k : round->columns;
    cd_begin_sweep(s, round->output, CD_FOR_CLASSIC);
    cd_apply_block(s, (cd_scope){.kind = CD_NO_COLUMNS}, round->output, CD_BIAS_ALONE, options->eta);
    for (size_t pick = 0; pick < picks && !cd_solver_failed(s); pick++)
        update_column(round, pick_column(round, pick, picks));
    cd_read_totals(s);
    s->trial_bias[round->output] = s->bias[round->output] + s->pass->bias_change;
}

bool cd_run_classic_round(cd_solver *s, cd_passes *passes)
{
    cd_error *err = &s->shards->queue->error;
    const size_t columns = s->data->features, starts = (columns + 1) * sizeof(int64_t);
    round_state round = {.solver = s,
                         .passes = passes,
                         .columns = columns,
                         .first_segment = cd_allocate((size_t)s->devices->count, starts, err),
                         .order = cd_allocate(columns, sizeof(uint32_t), err)};
    for (int shard = 0; shard < s->devices->count && !cd_solver_failed(s); shard++)
        cd_device_read(s->shards[shard].queue, round.first_segment + (size_t)shard * (columns + 1),
                       s->shards[shard].columns.x.first_segment, starts);
    /* The margins move only after the last class, so all classes see the slopes of the round's start. */
    for (; round.output < s->outputs && !cd_solver_failed(s); round.output++)
        sweep(&round);
    free(round.first_segment);
    free(round.order);

    const cd_objective after = cd_objective_after(s, 1);
    const bool is_finite = isfinite(after.value);
    cd_take_move(s, CD_EVERY_OUTPUT, is_finite, is_finite ? after : s->objective, CD_FORGET_MOVE);
    return is_finite;
}
