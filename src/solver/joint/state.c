#include "solver/joint/state.h"

#include "dataset/shard.h"

#include <xxhash.h>

void *cd_joint_zeros(cd_joint_shard *s, int64_t count, size_t size)
{
    return cd_pool_adopt(&s->on_device, cd_device_zeros(s->queue, (size_t)count, size), &s->queue->error);
}

void *cd_joint_pinned(cd_joint_shard *s, int64_t count, size_t size)
{
    void *memory = s->queue->backend->allocate(s->queue, (size_t)count * size, CD_PINNED);
    return cd_pool_adopt(&s->on_device, memory ? memset(memory, 0, (size_t)count * size) : NULL,
                         &s->queue->error);
}

bool cd_joint_has_room(const cd_joint *j, size_t bytes)
{
    bool lacks = false;
    for (int shard = 0; shard < j->devices->count; shard++)
        lacks |= bytes > cd_shard_unused_bytes(j->devices, shard);
    return !cd_any_rank(j->devices, lacks);
}

void cd_send_lanes(cd_joint *j)
{
    const size_t bytes = sizeof j->lane / sizeof j->lane.fold * (size_t)j->stride * sizeof(double);
    CD_FOR_JOINT_SHARDS (j, s) {
        if (s != j->shards)
            memcpy(s->lane, j->shards->lane, bytes);
        s->queue->backend->copy(s->queue, s->rows.lane.fold, s->lane, bytes);
    }
}

/* No stage on the rows notes a largest number, so all can be added. */
void cd_add_over_shards(cd_joint *j, cd_lane_sums *totals, int count)
{
    if (!totals || !j->data->splits_rows)
        return;
    const size_t bytes = (size_t)count * sizeof *totals;
    double *parts[CD_MAX_SHARDS];
    CD_FOR_JOINT_SHARDS (j, s)
        parts[s - j->shards] = (double *)cd_row_totals(j, s, totals);
    cd_allreduce_doubles(j->devices, parts, bytes / sizeof(double));
    CD_FOR_JOINT_SHARDS (j, s)
        s->queue->backend->copy(s->queue, cd_column_totals(j, s, totals), parts[s - j->shards], bytes);
}

/* The totals over the columns include the penalty and the gap's terms, so they stand for the weights. */
static bool shards_agree(const cd_joint *j, size_t bytes)
{
    const cd_ranks *ranks = j->devices->ranks;
    for (int shard = 1; shard < j->devices->count; shard++)
        if (memcmp((const void *)j->shards[shard].totals, (const void *)j->totals, bytes) != 0)
            return false;
    return !ranks || cd_ranks_dissenter(ranks, XXH3_64bits(j->totals, bytes)) == 0;
}

void cd_await_totals(cd_joint *j)
{
    const size_t bytes = cd_totals_count(j) * sizeof *j->totals;
    CD_FOR_JOINT_SHARDS (j, s)
        s->queue->backend->wait(s->queue);
    if (!cd_joint_failed(j) && !shards_agree(j, bytes))
        cd_fail(&j->shards->queue->error, CD_SHARDS_DIFFER);
    if (cd_joint_failed(j))
        memset(j->totals, 0xff, bytes);
}

void cd_set_lanes(const cd_joint *j, double *numbers, int p, double value)
{
    for (int k = 0; k < j->width; k++)
        numbers[p * j->width + k] = value;
}

cd_lane_sums cd_totals_of(const cd_joint *j, const cd_lane_sums *totals, int p)
{
    cd_lane_sums sums = {0};
    for (int k = 0; k < j->width; k++)
        cd_lane_sums_merge(&sums, &totals[p * j->width + k]);
    return sums;
}

static ptrdiff_t first_lane(const cd_joint *j)
{
    return (j->now - j->problems) * j->width;
}

bool cd_enter_group(cd_joint *j, int group)
{
    const bool is_new = group != j->group;
    cd_await_totals(j);
    j->group = group;
    j->now = j->problems + group * j->of_group;
    j->count = CD_MIN(j->of_group, j->problem_count - group * j->of_group);
    j->lanes = j->count * j->width;
    CD_FOR_JOINT_SHARDS (j, s)
        s->columns.w = s->weights + group * j->columns * j->stride;
    for (int lane = 0; lane < j->lanes; lane++) {
        const ptrdiff_t of_all = first_lane(j) + lane, copy = of_all / j->outputs;
        const double weight = j->now[lane / j->width].weight;
        j->lane.fold[lane] = (double)copy;
        j->lane.output[lane] = (double)(of_all - copy * j->outputs);
        j->lane.bias[lane] = j->biases[of_all];
        j->lane.alpha[lane] = fmin(j->alpha * weight, CD_LARGEST_ALPHA);
        j->lane.lambda[lane] = fmin(j->lambda * weight, CD_LARGEST_LAMBDA);
    }
    return is_new;
}

void cd_leave_group(cd_joint *j)
{
    memcpy(j->biases + first_lane(j), j->lane.bias, (size_t)j->lanes * sizeof *j->biases);
}
