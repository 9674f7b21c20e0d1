/* The columns' facts. Shards that divide the rows exchange twice: for the means, and for the squares around
 * those. */
#include "dataset/own_rows.h"
#include "solver/joint/state.h"

static double count_weighted_rows(const cd_dataset *data, const double *weights)
{
    double count = weights ? 0 : (double)cd_own_count(data);
    for (size_t row = 0; weights && row < cd_own_count(data); row++)
        count += weights[row] > 0;
    cd_add_over_rows(data, &count, 1);
    return count;
}

static void run_part(cd_joint *j, cd_find_facts_args *args, cd_part_of_facts part)
{
    CD_FOR_JOINT_SHARDS (j, s) {
        args[s - j->shards].part = part;
        cd_run_find_facts(s->queue, &args[s - j->shards], (cd_lane_shape){j->columns, 1, s->x.rows, NULL},
                          s->totals);
    }
}

static void find_over_shards(cd_joint *j, cd_find_facts_args *args)
{
    const size_t count = (size_t)j->columns;
    double *sums[CD_MAX_SHARDS], *extremes[CD_MAX_SHARDS], *squares[CD_MAX_SHARDS];
    for (int shard = 0; shard < j->devices->count; shard++) {
        cd_find_facts_args *own = &args[shard];
        cd_queue *queue = j->shards[shard].queue;
        sums[shard] = (void *)(own->sums = cd_device_zeros(queue, count, sizeof *own->sums));
        extremes[shard] = (void *)(own->extremes = cd_device_zeros(queue, count, sizeof *own->extremes));
        squares[shard] = own->squares = cd_device_zeros(queue, count, sizeof *own->squares);
    }
    run_part(j, args, CD_SUM_VALUES);
    cd_allreduce_doubles(j->devices, sums, count * sizeof *args->sums / sizeof(double));
    cd_allreduce_largest(j->devices, extremes, count * sizeof *args->extremes / sizeof(double));
    run_part(j, args, CD_SUM_SQUARES);
    cd_allreduce_doubles(j->devices, squares, count);
    run_part(j, args, CD_STATE_FACTS);
}

bool cd_find_joint_facts(cd_joint *j, const cd_problem *problem, const double *weights)
{
    const cd_dataset *data = j->data;
    const double weighted_rows = count_weighted_rows(data, weights);
    cd_find_facts_args *args =
        cd_pool_allocate(&j->on_host, (size_t)j->devices->count, sizeof *args, &j->shards->queue->error);
    if (!args)
        return false;
    CD_FOR_JOINT_SHARDS (j, s) {
        s->columns.facts = cd_joint_zeros(s, j->columns, sizeof *s->columns.facts);
        args[s - j->shards] = (cd_find_facts_args){
            .x = s->x,
            .rows = s->rows,
            .total_weight = (double)data->rows,
            .weighted_rows = weighted_rows,
            .training_rows = (int64_t)(data->rows - data->held_out_rows) - s->x.first_row,
            .holds_out = data->held_out_rows > 0,
            .fits_bias = problem->fits_bias,
            .standardize = problem->standardize,
            .largest_value = CD_LARGEST_VALUE,
            .factor =
                problem->factors.count ? cd_values_by_column(s->queue, &s->x, problem->factors, 1, 1) : NULL,
            .facts = s->columns.facts};
    }
    if (data->splits_rows)
        find_over_shards(j, args);
    else
        run_part(j, args, CD_ALL_PARTS);
    CD_FOR_JOINT_SHARDS (j, s) {
        const cd_find_facts_args *own = &args[s - j->shards];
        void *scratch[] = {own->factor, own->sums, own->extremes, own->squares};
        for (size_t i = 0; i < CD_LENGTH(scratch); i++)
            s->queue->backend->release(s->queue, scratch[i]);
    }
    cd_await_totals(j);
    j->mean_variance = j->totals->sum[CD_VARIANCES] / (double)j->columns;
    return j->totals->sum[CD_UNSUITABLE_COLUMNS] == 0;
}
