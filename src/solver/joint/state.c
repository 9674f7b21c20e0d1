#include "solver/joint/state.h"

void *cd_joint_zeros(cd_joint *j, int64_t count, size_t size)
{
    return cd_pool_adopt(&j->on_device, cd_device_zeros(j->queue, (size_t)count, size), &j->queue->error);
}

void *cd_joint_pinned(cd_joint *j, int64_t count, size_t size)
{
    void *memory = j->queue->backend->allocate(j->queue, (size_t)count * size, CD_PINNED);
    return cd_pool_adopt(&j->on_device, memory ? memset(memory, 0, (size_t)count * size) : NULL,
                         &j->queue->error);
}

void cd_send_lanes(cd_joint *j)
{
    const size_t arrays = sizeof j->lane / sizeof j->lane.fold;
    cd_run_send_words(j->queue, &(cd_send_words_args){(void *)j->lane.fold, (void *)j->rows.lane.fold},
                      (cd_lane_shape){(int64_t)arrays * j->rows.stride, 1, 0, NULL}, NULL);
}

void cd_await_totals(cd_joint *j)
{
    j->queue->backend->wait(j->queue);
    if (cd_joint_failed(j))
        memset(j->totals, 0xff, 4 * (size_t)j->rows.stride * sizeof *j->totals);
}

void cd_set_lanes(const cd_joint *j, double *numbers, int p, double value)
{
    for (int k = 0; k < j->rows.width; k++)
        numbers[p * j->rows.width + k] = value;
}

cd_lane_sums cd_totals_of(const cd_joint *j, const cd_lane_sums *totals, int p)
{
    cd_lane_sums sums = {0};
    for (int k = 0; k < j->rows.width; k++)
        cd_lane_sums_merge(&sums, &totals[p * j->rows.width + k]);
    return sums;
}

static ptrdiff_t first_lane(const cd_joint *j)
{
    return (j->now - j->problems) * j->rows.width;
}

bool cd_enter_group(cd_joint *j, int group)
{
    const bool is_new = group != j->group;
    cd_await_totals(j);
    j->group = group;
    j->now = j->problems + group * j->of_group;
    j->count = CD_MIN(j->of_group, j->problem_count - group * j->of_group);
    j->lanes = j->count * j->rows.width;
    j->columns.w = j->weights + group * j->x.count * j->rows.stride;
    for (int lane = 0; lane < j->lanes; lane++) {
        const ptrdiff_t of_all = first_lane(j) + lane, copy = of_all / j->outputs;
        const double weight = j->now[lane / j->rows.width].weight;
        j->lane.fold[lane] = (double)copy;
        j->lane.output[lane] = (double)(of_all - copy * j->outputs);
        j->lane.bias[lane] = j->biases[of_all];
        /* A penalty this large holds every weight at 0 as well as an infinite one, and gives no NaN. */
        j->lane.alpha[lane] = fmin(j->alpha * weight, 1e30);
        j->lane.lambda[lane] = fmin(j->lambda * weight, 1e100);
    }
    return is_new;
}

void cd_leave_group(cd_joint *j)
{
    memcpy(j->biases + first_lane(j), j->lane.bias, (size_t)j->lanes * sizeof *j->biases);
}
