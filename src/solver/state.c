#include "solver/state.h"

#include "base/memory.h"

cd_block cd_block_of(const cd_workspace *space, cd_scope scope)
{
    cd_block block = scope.kind == CD_PASS_BLOCK       ? space->of_pass.blocks[scope.block]
                     : scope.kind == CD_WORKING_SET    ? space->of_pass.whole
                     : scope.kind == CD_NEWTON_COLUMNS ? space->of_newton.whole
                     : scope.kind == CD_NO_COLUMNS     ? (cd_block){0}
                                                       : space->columns.block;
    if (scope.prefetched && space->columns.x.streamed)
        block.buffer = 1 + scope.block % 2;
    if (scope.limited) {
        block.priority = space->columns.priority;
        block.limit = &space->searches[scope.search].limit;
    }
    return block;
}

cd_column_state cd_columns_in(const cd_workspace *space, cd_scope scope)
{
    cd_column_state columns = space->columns;
    columns.block = cd_block_of(space, scope);
    return columns;
}

int64_t cd_items_in(const cd_workspace *space, cd_scope scope)
{
    return cd_block_of(space, scope).columns.count * (scope.of_every_output ? space->columns.outputs : 1);
}

cd_ordered_sums *cd_row_totals_in(const cd_workspace *space, int slot)
{
    cd_pass_state *pass = space->rows.pass;
    return slot == CD_INTO_PAIRS ? &pass->pairs : slot == CD_INTO_XD ? &pass->xd : &space->row_totals[slot];
}

cd_exact_sums *cd_column_totals_in(const cd_workspace *space, int slot)
{
    return slot == CD_INTO_PROPOSAL ? &space->rows.pass->proposal : &space->column_totals[slot];
}

void cd_merge_totals(cd_solver *s, int slot)
{
    cd_exact_sums *totals[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->devices->count; shard++)
        totals[shard] = cd_column_totals_in(&s->shards[shard], slot);
    cd_allreduce_totals(s->devices, totals, 1);
}

void cd_add_row_totals(cd_solver *s, int slot)
{
    if (!s->data->splits_rows)
        return;
    double *totals[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->devices->count; shard++)
        totals[shard] = cd_row_totals_in(&s->shards[shard], slot)->sum;
    cd_allreduce_doubles(s->devices, totals, CD_ORDERED_SUMS);
}

void cd_add_moments(cd_solver *s, cd_scope scope, int width)
{
    if (!s->data->splits_rows)
        return;
    double *packed[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->devices->count; shard++)
        packed[shard] = s->shards[shard].packed_moments;
    CD_FOR_COLUMNS(s, scope, pack_moments, .width = width, .packed = space->packed_moments);
    cd_allreduce_doubles(s->devices, packed, (size_t)(width * cd_items_in(s->shards, scope)));
    CD_FOR_COLUMNS(s, scope, unpack_moments, .width = width, .packed = space->packed_moments);
}

void cd_collect_pinned(cd_solver *s, void *memory, size_t bytes)
{
    CD_FOR_SHARDS (s, space)
        s->devices->backend->wait(space->queue);
    if (!s->data->splits_rows)
        cd_allreduce_on_host(s->devices, memory, bytes / sizeof(int64_t));
}

void cd_agree(cd_solver *s, void *memory, size_t bytes)
{
    if (s->devices->ranks && !cd_solver_failed(s))
        s->devices->ranks->broadcast(memory, bytes, 0);
}

bool cd_is_late(cd_solver *s)
{
    return isfinite(s->deadline) && cd_any_rank(s->devices, cd_seconds() >= s->deadline);
}

void cd_read_totals(cd_solver *s)
{
    const cd_workspace *space = &s->shards[0];
    const size_t bytes = (size_t)((char *)(s->column_totals + cd_total_slots(s->outputs)) - (char *)s->pass);
    cd_device_read(space->queue, s->pass, space->rows.pass, bytes);
    cd_agree(s, s->pass, bytes);
}

double cd_row_total(const cd_solver *s, int slot, int which)
{
    return cd_solver_failed(s) ? NAN
                               : (slot == CD_INTO_PAIRS ? s->pass->pairs : s->row_totals[slot]).sum[which];
}

double cd_column_total(const cd_solver *s, int slot, int which)
{
    const cd_exact_sums *totals = slot == CD_INTO_PROPOSAL ? &s->pass->proposal : &s->column_totals[slot];
    return cd_solver_failed(s) ? NAN : cd_exact_value(totals->sum[which]);
}

static void find_derivatives(cd_solver *s, int output, cd_curvature_kind kind, double damping)
{
    if (s->outputs > 1 && output == 0)
        CD_FOR_ROWS(s, sum_later_rivals);
    CD_SUM_ROWS(s, CD_INTO_PAIRS, find_derivatives, .output = output, .kind = kind, .damping = damping);
}

void cd_find_derivatives(cd_solver *s, int output, cd_curvature_kind kind)
{
    find_derivatives(s, output, kind, 0);
}

void cd_find_newton_derivatives(cd_solver *s, int output, double damping)
{
    find_derivatives(s, output, CD_FOR_NEWTON, damping);
}

void cd_prefetch(cd_solver *s, cd_scope scope)
{
    CD_FOR_SHARDS (s, space) {
        const cd_block block = cd_block_of(space, scope);
        if (block.buffer != 0)
            s->devices->backend->prefetch(space->queue, &space->columns.x, &block);
    }
}

static cd_gather gather_over(const cd_workspace *space, cd_scope scope)
{
    return (cd_gather){.x = space->columns.x,
                       .block = cd_block_of(space, scope),
                       .of_segment = space->segment_moments,
                       .of_column = space->columns.moments};
}

void cd_gather_moments(cd_solver *s, cd_scope scope)
{
    CD_FOR_SHARDS (s, space) {
        cd_gather gather = gather_over(space, scope);
        gather.pairs = space->rows.pairs;
        s->devices->backend->gather(space->queue, &gather);
    }
    cd_add_moments(s, scope, s->data->has_values ? 3 : 2);
}

void cd_gather_theta(cd_solver *s, cd_scope scope, int output)
{
    CD_FOR_SHARDS (s, space) {
        cd_gather gather = gather_over(space, scope);
        gather.vector = space->rows.theta + output * space->rows.count;
        s->devices->backend->gather(space->queue, &gather);
    }
    cd_add_moments(s, scope, 2);
}

void cd_scatter_steps(cd_solver *s, cd_scope scope)
{
    int64_t *xds[CD_MAX_SHARDS];
    for (int shard = 0; shard < s->devices->count; shard++) {
        const cd_workspace *space = &s->shards[shard];
        xds[shard] = space->rows.xd;
        s->devices->backend->scatter(space->queue,
                                     &(cd_scatter){.x = space->columns.x,
                                                   .block = cd_block_of(space, scope),
                                                   .step = space->columns.step,
                                                   .largest_term = &space->rows.pass->proposal.largest,
                                                   .term_bits = space->rows.term_bits,
                                                   .sums = space->rows.xd});
    }
    if (!s->data->splits_rows)
        cd_allreduce(s->devices, xds, s->data->rows);
}

void cd_set_penalties(cd_solver *s, double alpha, double lambda, bool frozen)
{
    s->alpha = alpha;
    s->lambda = lambda;
    CD_FOR_SHARDS (s, space) {
        /* A penalty this large holds every weight at 0 as well as an infinite one, and gives no NaN. */
        space->columns.penalties.alpha = fmin(alpha * (double)s->data->rows, 1e200);
        space->columns.penalties.lambda = fmin(lambda * (double)s->data->rows, 1e200);
        space->columns.penalties.frozen = frozen;
    }
}
