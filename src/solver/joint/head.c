/* Every lane's Hessian is taken to be a multiple of the columns' covariance, plus the ridge. One inverse then
 * serves all lanes, and applying it is a small dense product. */
#include "dataset/split.h"
#include "solver/joint/state.h"

enum { BLOCK = CD_PIVOT_BLOCK };

size_t cd_joint_head_bytes(const cd_columns *x)
{
    return x->count > CD_LARGEST_JOINT_HEAD ? 0 : (size_t)((x->count + 4 * BLOCK) * (x->count + 4)) * 16;
}

bool cd_joint_has_head(const cd_joint *j)
{
    return j->all.is_dense && j->columns <= CD_LARGEST_JOINT_HEAD && j->alpha == 0 && j->lambda > 0 &&
           !j->problem.positive;
}

static int stride_of(const cd_joint *j)
{
    return cd_stride_for((int)j->columns);
}

static void allocate(const cd_joint *j, cd_joint_shard *s)
{
    cd_joint_head *head = &s->head;
    const int64_t stride = stride_of(j);
    head->gram = cd_joint_zeros(s, j->columns * stride, sizeof(float));
    head->inverse = cd_joint_zeros(s, j->columns * stride, sizeof(float));
    head->matrix = cd_joint_zeros(s, j->columns * stride, sizeof(double));
    head->across = cd_joint_zeros(s, BLOCK * stride, sizeof(double));
    head->solved_across = cd_joint_zeros(s, BLOCK * stride, sizeof(double));
    head->down = cd_joint_zeros(s, BLOCK * j->columns, sizeof(double));
    head->inverted_pivot = cd_joint_zeros(s, BLOCK * BLOCK, sizeof(double));
    head->pivot = cd_joint_pinned(s, BLOCK * BLOCK, sizeof(double));
}

static void form_own_gram(const cd_joint *j, cd_joint_shard *s, int64_t step)
{
    const cd_factor tile = {s->tile, j->tile_rows, false}, turned = {s->tile, j->tile_rows, true};
    for (int64_t first = 0; first < s->x.rows; first += j->tile_rows * step) {
        const cd_range part = {first, CD_MIN(first + j->tile_rows * step, s->x.rows)};
        cd_copy_dense_rows(s, CD_COPY_CENTRED, j->all, part, step, s->tile, j->tile_rows);
        s->queue->backend->multiply(s->queue, &(cd_product){CD_FLOATS, j->columns, j->columns,
                                                            cd_divide_up(part.end - first, step), tile,
                                                            turned, s->head.gram, stride_of(j), first > 0});
    }
}

/* From rows at equal distances. That distance is odd, since rows often alternate. */
static void form_gram(cd_joint *j)
{
    const int64_t rows = (int64_t)j->data->rows, size = j->columns;
    const int64_t wanted =
        CD_MAX(CD_HEAD_ROWS_PER_COLUMN * size, CD_ITERATIONS_OF_HEAD * 2 * rows * j->lanes / size);
    const int64_t step = (CD_MAX(rows / wanted, 1) - 1) | 1;
    float *grams[CD_MAX_SHARDS];
    CD_FOR_JOINT_SHARDS (j, s) {
        allocate(j, s);
        form_own_gram(j, s, step);
        grams[s - j->shards] = s->head.gram;
    }
    cd_allreduce_floats(j->devices, grams, (size_t)(size * stride_of(j)));
    int64_t sampled = 0;
    for (int shard = 0; shard < j->devices->total; shard++) {
        const cd_range own = cd_rows_of_shard(j->data, shard);
        sampled += cd_divide_up(own.end - own.first, step);
    }
    j->head_scale = 1 / (double)sampled;
}

/* In place, with no pivoting, which a positive definite matrix does not need. */
static void invert_block(double *a, int count)
{
    for (int p = 0; p < count; p++) {
        double *pivot = a + p * BLOCK;
        const double inverse = 1 / pivot[p];
        pivot[p] = 1;
        for (int k = 0; k < count; k++)
            pivot[k] *= inverse;
        for (double *row = a; row < a + count * BLOCK; row += BLOCK) {
            const double factor = row[p];
            if (row == pivot)
                continue;
            row[p] = 0;
#pragma omp simd
            for (int k = 0; k < count; k++)
                row[k] -= factor * pivot[k];
        }
    }
}

static cd_take_panels_args inversion_of(const cd_joint *j, const cd_joint_shard *s, int first)
{
    const cd_joint_head *head = &s->head;
    return (cd_take_panels_args){.size = (int)j->columns,
                                 .stride = stride_of(j),
                                 .facts = s->columns.facts,
                                 .gram = head->gram,
                                 .scale = j->head_scale,
                                 .ridge = j->head_ridge,
                                 .damping = CD_JOINT_HEAD_DAMPING,
                                 .matrix = head->matrix,
                                 .inverse = head->inverse,
                                 .first = first,
                                 .count = CD_MIN((int)j->columns - first, BLOCK),
                                 .across = head->across,
                                 .down = head->down,
                                 .pivot = head->pivot};
}

static void eliminate(const cd_joint *j, cd_joint_shard *s, int first)
{
    const cd_take_panels_args args = inversion_of(j, s, first);
    const cd_joint_head *head = &s->head;
    const cd_backend *backend = s->queue->backend;
    const int size = args.size, stride = args.stride;
    cd_run_take_panels(s->queue, &args, (cd_lane_shape){size, 1, size, NULL}, NULL);
    backend->wait(s->queue);
    invert_block(head->pivot, args.count);
    backend->copy(s->queue, head->inverted_pivot, head->pivot, sizeof(double[BLOCK][BLOCK]));
    const cd_factor pivot = {head->inverted_pivot, BLOCK, false}, across = {head->across, stride, false},
                    down = {head->down, BLOCK, false}, solved = {head->solved_across, stride, false};
    backend->multiply(s->queue, &(cd_product){CD_DOUBLES, args.count, size, args.count, pivot, across,
                                              head->solved_across, stride, false});
    backend->multiply(s->queue, &(cd_product){CD_DOUBLES, size, size, args.count, down, solved, head->matrix,
                                              stride, true});
}

static void invert(cd_joint *j, double ridge)
{
    const cd_lane_shape by_row = {j->columns, 1, j->columns, NULL};
    j->head_ridge = ridge;
    CD_FOR_JOINT_SHARDS (j, s) {
        const cd_start_inverse_args args = inversion_of(j, s, 0);
        cd_run_start_inverse(s->queue, &args, by_row, NULL);
    }
    for (int first = 0; first < j->columns && !cd_joint_failed(j); first += BLOCK)
        CD_FOR_JOINT_SHARDS (j, s)
            eliminate(j, s, first);
    CD_FOR_JOINT_SHARDS (j, s) {
        const cd_keep_inverse_args args = inversion_of(j, s, 0);
        cd_run_keep_inverse(s->queue, &args, by_row, NULL);
    }
}

/* A lane with the sum of h as a and its own lambda has the Hessian a C + lambda. The inverse is of C + ridge,
 * and is scaled to agree with that on a column of the mean variance. */
void cd_renew_joint_head(cd_joint *j)
{
    if (j->head_scale == 0)
        form_gram(j);
    double curvature = 0, lambda = 0;
    for (int lane = 0; lane < j->lanes; lane++) {
        curvature += j->lane.curvature_sum[lane];
        lambda += j->lane.lambda[lane];
    }
    const double ridge = fmin(lambda / curvature, 1e10 * j->mean_variance + 1);
    if (!(ridge < CD_STALE_RIDGE * j->head_ridge && j->head_ridge < CD_STALE_RIDGE * ridge))
        invert(j, ridge);
    for (int lane = 0; lane < j->lanes; lane++)
        j->lane.head_scale[lane] = (j->mean_variance + j->head_ridge) /
                                   (j->lane.curvature_sum[lane] * j->mean_variance + j->lane.lambda[lane]);
}

void cd_solve_joint_head(cd_joint *j)
{
    CD_FOR_JOINT_SHARDS (j, s) {
        const cd_factor inverse = {s->head.inverse, stride_of(j), false},
                        right = {s->columns.packed, j->stride, false};
        s->queue->backend->multiply(s->queue,
                                    &(cd_product){CD_FLOATS, j->columns, j->stride, j->columns, inverse,
                                                  right, s->columns.solved, j->stride, false});
    }
}
