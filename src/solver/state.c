#include "solver/state.h"

cd_block cd_block_of(const cd_workspace *space, cd_scope scope)
{
    cd_block block = scope.kind == CD_PASS_BLOCK     ? space->of_pass.blocks[scope.block]
                     : scope.kind == CD_WORKING_SET  ? space->of_pass.whole
                     : scope.kind == CD_FREE_COLUMNS ? space->of_newton.whole
                     : scope.kind == CD_NO_COLUMNS   ? (cd_block){0}
                                                     : space->all;
    if (scope.prefetched && space->work.x.streamed)
        block.buffer = 1 + scope.block % 2;
    if (scope.limited) {
        block.place = space->work.place;
        block.limit = &space->work.searches[scope.search].limit;
    }
    return block;
}

static int64_t items_in(const cd_solver *s, cd_scope scope, cd_block block)
{
    return block.columns.count * (scope.of_every_output ? s->outputs : 1);
}

void cd_for_items(cd_solver *s, cd_stage *stage, int64_t count, cd_settings set)
{
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++)
        stage(space->queue, &(cd_call){space->work, set}, count);
}

void cd_for_rows(cd_solver *s, cd_stage *stage, cd_settings set)
{
    cd_for_items(s, stage, (int64_t)s->data->rows, set);
}

void cd_for_columns(cd_solver *s, cd_stage *stage, cd_scope scope, cd_settings set)
{
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++) {
        set.block = cd_block_of(space, scope);
        stage(space->queue, &(cd_call){space->work, set}, items_in(s, scope, set.block));
    }
}

void cd_sum_rows(cd_solver *s, cd_row_sum_stage *stage, cd_settings set, int slot)
{
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++) {
        cd_ordered_sums *totals = slot == CD_INTO_MODEL   ? &space->work.pass->model
                                  : slot == CD_INTO_IMAGE ? &space->work.pass->image
                                                          : &space->row_totals[slot];
        stage(space->queue, &(cd_call){space->work, set}, space->work.x.rows, totals);
    }
}

void cd_sum_columns(cd_solver *s, cd_column_sum_stage *stage, cd_scope scope, cd_settings set, int slot)
{
    cd_exact_sums *totals[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->team->count; shard++) {
        cd_workspace *space = &s->shards[shard];
        totals[shard] = slot == CD_INTO_PROPOSAL ? &space->work.pass->proposal : &space->column_totals[slot];
        set.block = cd_block_of(space, scope);
        stage(space->queue, &(cd_call){space->work, set}, items_in(s, scope, set.block), totals[shard]);
    }
    cd_team_merge(s->team, totals, 1);
}

/* Every rank takes the first one's totals, so that all decide alike even if their arithmetic differs. */
void cd_read_totals(cd_solver *s)
{
    const cd_workspace *space = &s->shards[0];
    const size_t bytes = (size_t)((char *)(s->column_totals + cd_total_slots(s->outputs)) - (char *)s->pass);
    cd_device_read(space->queue, s->pass, space->work.pass, bytes);
    if (s->team->ranks && !cd_solver_failed(s))
        s->team->ranks->broadcast(s->pass, bytes, 0);
}

double cd_row_total(const cd_solver *s, int slot, int which)
{
    return cd_solver_failed(s) ? NAN
                               : (slot == CD_INTO_MODEL ? s->pass->model : s->row_totals[slot]).sum[which];
}

double cd_column_total(const cd_solver *s, int slot, int which)
{
    const cd_exact_sums *totals = slot == CD_INTO_PROPOSAL ? &s->pass->proposal : &s->column_totals[slot];
    return cd_solver_failed(s) ? NAN : cd_exact_value(totals->sum[which]);
}

void cd_model_rows(cd_solver *s, int output, cd_model_kind kind)
{
    cd_sum_rows(s, cd_run_model_rows, (cd_settings){.output = output, .mode = (int)kind}, CD_INTO_MODEL);
}

void cd_prefetch(cd_solver *s, cd_scope scope)
{
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++) {
        const cd_block block = cd_block_of(space, scope);
        if (block.buffer != 0)
            s->team->backend->prefetch(space->queue, &space->work.x, &block);
    }
}

static cd_gather gather_over(const cd_workspace *space, cd_scope scope)
{
    return (cd_gather){.x = space->work.x,
                       .block = cd_block_of(space, scope),
                       .of_piece = space->work.piece_moments,
                       .of_column = space->work.moments};
}

void cd_gather_model(cd_solver *s, cd_scope scope)
{
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++) {
        cd_gather gather = gather_over(space, scope);
        gather.model = space->work.model;
        s->team->backend->gather(space->queue, &gather);
    }
}

void cd_gather_vector(cd_solver *s, cd_scope scope, int output)
{
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++) {
        cd_gather gather = gather_over(space, scope);
        gather.vector = space->work.vector + output * space->work.x.rows;
        s->team->backend->gather(space->queue, &gather);
    }
}

void cd_scatter_steps(cd_solver *s, cd_scope scope)
{
    int64_t *images[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->team->count; shard++) {
        const cd_workspace *space = &s->shards[shard];
        images[shard] = space->work.image;
        s->team->backend->scatter(space->queue,
                                  &(cd_scatter){.x = space->work.x,
                                                .block = cd_block_of(space, scope),
                                                .step = space->work.step,
                                                .largest_term = &space->work.pass->proposal.largest,
                                                .term_bits = space->work.term_bits,
                                                .sums = space->work.image});
    }
    cd_team_add(s->team, images, s->data->rows);
}

void cd_set_penalties(cd_solver *s, double alpha, double lambda, bool frozen)
{
    s->alpha = alpha;
    s->lambda = lambda;
    for (cd_workspace *space = s->shards; space < s->shards + s->team->count; space++) {
        /* A penalty this large holds every weight at 0 as well as an infinite one, and gives no NaN. */
        space->work.alpha = fmin(alpha * (double)s->data->rows, 1e200);
        space->work.lambda = fmin(lambda * (double)s->data->rows, 1e200);
        space->work.frozen = frozen;
    }
}
