/* The memory that the joint solver needs, and so how many problems it takes at once. */
#include "dataset/shard.h"
#include "solver/joint/state.h"

/* For the backend's own scratch, and the rounding of each array to whole pages. */
static const size_t SPARE_BYTES = 128 << 20;

static int64_t tile_rows_for(int64_t rows, int64_t columns, int stride, int64_t tile)
{
    const int64_t most = tile / CD_MAX(columns, stride);
    return cd_dense_stride(CD_MIN(CD_MAX(most, 256), rows));
}

int64_t cd_tile_rows_for(const cd_joint *j)
{
    return j->all.is_dense ? tile_rows_for(j->most_rows, j->columns, j->stride, j->tile) : j->most_rows;
}

/* The weights of all groups stay on the device. */
static size_t bytes_for(const cd_columns *x, bool is_dense, bool exchanges, int lanes, int64_t all_lanes,
                        int64_t tile)
{
    const size_t stride = (size_t)cd_stride_for(lanes), rows = (size_t)x->rows, columns = (size_t)x->count;
    const size_t tile_rows = is_dense ? (size_t)tile_rows_for(x->rows, x->count, (int)stride, tile) : rows;
    const size_t of_lane = 4 * rows + CD_MAX(4 * rows, 8 * tile_rows) + (is_dense ? 28 : 20) * columns +
                           (is_dense ? 0 : 8 * (size_t)x->segments) + (exchanges ? 16 * columns : 0) +
                           4 * columns * (size_t)cd_divide_up(all_lanes, lanes);
    return cd_joint_matrix_bytes(x, is_dense) + stride * of_lane +
           (is_dense ? 8 * tile_rows * columns + cd_joint_head_bytes(x) : 0) + 64 * rows + SPARE_BYTES;
}

size_t cd_joint_bytes(const cd_columns *x, int outputs, bool exchanges)
{
    if (!cd_joint_repays((size_t)x->entries, (size_t)x->rows, outputs))
        return SIZE_MAX;
    /* The shape does not say whether there are values. */
    return bytes_for(x, cd_is_dense(x), exchanges, outputs, outputs, CD_LEAST_TILE) +
           (size_t)x->entries * sizeof(float);
}

static int most_on_host(const cd_joint *j, bool is_dense)
{
    /* A model has a weight and its square, in doubles. */
    const double of_copy = (double)j->columns * j->outputs * sizeof(float);
    if (of_copy * j->copies > fmax(CD_HOST_WEIGHT_BYTES, 4 * of_copy))
        return 0;
    const double lanes = fmin(is_dense ? CD_MOST_LANES : CD_HOST_LANES,
                              CD_HOST_ROW_BYTES / 12 / (double)j->most_rows / j->devices->count);
    return (int)fmax(fmax(lanes, CD_LANES_AT_ONCE) / j->width, 1);
}

/* Of `count` problems, as many as fit on every shard. */
static int most_that_fit(const cd_joint *j, bool is_dense, int count)
{
    for (int shard = 0; shard < j->devices->count; shard++) {
        const size_t room = cd_shard_unused_bytes(j->devices, shard);
        while (count > 0 && bytes_for(&j->shards[shard].x, is_dense, j->data->splits_rows, count * j->width,
                                      (int64_t)j->problem_count * j->width, j->tile) > room)
            count -= CD_MAX(count / 8, 1);
    }
    double negated = -count;
    cd_allreduce_largest_on_host(j->devices, &negated, 1);
    return (int)-negated;
}

/* A smaller tile costs a few launches in each proof, and a further group a sweep in each pass. */
void cd_choose_groups(cd_joint *j, bool is_dense)
{
    const bool is_host = j->devices->backend->is_host;
    const int most = CD_MIN(j->problem_count, CD_MAX(CD_MOST_LANES / j->width, 1));
    const int wanted = is_host ? CD_MIN(most, most_on_host(j, is_dense)) : most;
    int count;
    j->tile = is_host ? CD_HOST_TILE : CD_DEVICE_TILE;
    while ((count = most_that_fit(j, is_dense, wanted)) < wanted && j->tile > CD_LEAST_TILE)
        j->tile /= 2;
    j->of_group = count > 0 ? (int)cd_divide_up(j->problem_count, cd_divide_up(j->problem_count, count)) : 0;
}
