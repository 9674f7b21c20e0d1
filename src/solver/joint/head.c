/* Every lane's Hessian is taken to be a multiple of the columns' covariance, plus the ridge. One inverse then
 * serves all lanes, and applying it is a small dense product. */
#include "solver/joint/state.h"

enum { BLOCK = CD_PIVOT_BLOCK };

size_t cd_joint_head_bytes(const cd_columns *x)
{
    return x->count > CD_LARGEST_JOINT_HEAD ? 0 : (size_t)((x->count + 4 * BLOCK) * (x->count + 4)) * 16;
}

bool cd_joint_has_head(const cd_joint *j)
{
    return j->all.dense && j->x.count <= CD_LARGEST_JOINT_HEAD && j->alpha == 0 && j->lambda > 0 &&
           !j->problem.positive;
}

static void allocate(cd_joint *j)
{
    cd_joint_head *head = &j->head;
    head->stride = (int)cd_round_up((size_t)j->x.count, CD_LANES_AT_ONCE);
    head->gram = cd_joint_zeros(j, j->x.count * head->stride, sizeof(float));
    head->inverse = cd_joint_zeros(j, j->x.count * head->stride, sizeof(float));
    head->matrix = cd_joint_zeros(j, j->x.count * head->stride, sizeof(double));
    head->across = cd_joint_zeros(j, BLOCK * head->stride, sizeof(double));
    head->solved_across = cd_joint_zeros(j, BLOCK * head->stride, sizeof(double));
    head->down = cd_joint_zeros(j, BLOCK * j->x.count, sizeof(double));
    head->inverted_pivot = cd_joint_zeros(j, BLOCK * BLOCK, sizeof(double));
    head->pivot = cd_joint_pinned(j, BLOCK * BLOCK, sizeof(double));
}

/* From rows at equal distances. That distance is odd, since rows often alternate. */
static void form_gram(cd_joint *j)
{
    const int64_t rows = j->x.rows, size = j->x.count;
    const int64_t wanted =
        CD_MAX(CD_HEAD_ROWS_PER_COLUMN * size, CD_ITERATIONS_OF_HEAD * 2 * rows * j->lanes / size);
    const int64_t step = (CD_MAX(rows / wanted, 1) - 1) | 1;
    const cd_factor tile = {j->tile, j->tile_rows, false}, turned = {j->tile, j->tile_rows, true};
    for (int64_t first = 0; first < rows; first += j->tile_rows * step) {
        const cd_range part = {first, CD_MIN(first + j->tile_rows * step, rows)};
        cd_copy_dense_rows(j, CD_COPY_CENTRED, j->all.list, part, step, j->tile, j->tile_rows);
        j->queue->backend->multiply(j->queue,
                                    &(cd_product){CD_FLOATS, size, size, cd_divide_up(part.end - first, step),
                                                  tile, turned, j->head.gram, j->head.stride, first > 0});
    }
    j->head.scale = 1 / (double)cd_divide_up(rows, step);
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

static void invert(cd_joint *j, double ridge)
{
    cd_joint_head *head = &j->head;
    const cd_backend *backend = j->queue->backend;
    const int size = (int)j->x.count, stride = head->stride;
    cd_take_panels_args args = {.size = size,
                                .stride = stride,
                                .facts = j->columns.facts,
                                .gram = head->gram,
                                .scale = head->scale,
                                .ridge = ridge,
                                .damping = CD_JOINT_HEAD_DAMPING,
                                .matrix = head->matrix,
                                .inverse = head->inverse,
                                .across = head->across,
                                .down = head->down,
                                .pivot = head->pivot};
    const cd_lane_shape by_row = {size, 1, size, NULL};
    cd_run_start_inverse(j->queue, &args, by_row, NULL);
    for (; args.first < size && !cd_joint_failed(j); args.first += BLOCK) {
        args.count = CD_MIN(size - args.first, BLOCK);
        cd_run_take_panels(j->queue, &args, by_row, NULL);
        backend->wait(j->queue);
        invert_block(head->pivot, args.count);
        backend->copy(j->queue, head->inverted_pivot, head->pivot, sizeof(double[BLOCK][BLOCK]));
        backend->multiply(j->queue, &(cd_product){CD_DOUBLES,
                                                  args.count,
                                                  size,
                                                  args.count,
                                                  {head->inverted_pivot, BLOCK, false},
                                                  {head->across, stride, false},
                                                  head->solved_across,
                                                  stride,
                                                  false});
        backend->multiply(j->queue, &(cd_product){CD_DOUBLES,
                                                  size,
                                                  size,
                                                  args.count,
                                                  {head->down, BLOCK, false},
                                                  {head->solved_across, stride, false},
                                                  head->matrix,
                                                  stride,
                                                  true});
    }
    cd_run_keep_inverse(j->queue, &args, by_row, NULL);
    head->ridge = ridge;
}

/* A lane with the sum of h as a and its own lambda has the Hessian a C + lambda. The inverse is of C + ridge,
 * and is scaled to agree with that on a column of the mean variance. */
void cd_renew_joint_head(cd_joint *j)
{
    if (!j->head.gram) {
        allocate(j);
        form_gram(j);
    }
    double curvature = 0, lambda = 0;
    for (int lane = 0; lane < j->lanes; lane++) {
        curvature += j->lane.curvature_sum[lane];
        lambda += j->lane.lambda[lane];
    }
    const double ridge = fmin(lambda / curvature, 1e10 * j->mean_variance + 1);
    if (!(ridge < CD_STALE_RIDGE * j->head.ridge && j->head.ridge < CD_STALE_RIDGE * ridge))
        invert(j, ridge);
    for (int lane = 0; lane < j->lanes; lane++)
        j->lane.head_scale[lane] = (j->mean_variance + j->head.ridge) /
                                   (j->lane.curvature_sum[lane] * j->mean_variance + j->lane.lambda[lane]);
}

void cd_solve_joint_head(cd_joint *j)
{
    const int stride = j->rows.stride;
    j->queue->backend->multiply(j->queue, &(cd_product){CD_FLOATS,
                                                        j->x.count,
                                                        stride,
                                                        j->x.count,
                                                        {j->head.inverse, j->head.stride, false},
                                                        {j->packed, stride, false},
                                                        j->solved,
                                                        stride,
                                                        false});
}
