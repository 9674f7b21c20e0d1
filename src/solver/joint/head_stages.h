/* Stages that invert the head's matrix by blocks, in Gauss and Jordan's way. An item is a row, with one lane.
 */
#pragma once

#include "solver/joint/work.h"

enum { CD_PIVOT_BLOCK = 64 };

typedef struct {
    int size, stride;
    const cd_column_facts *facts;
    const float *gram; /* of a sample of centred rows */
    double scale;      /* makes that a covariance */
    double ridge, damping;
    double *matrix;
    float *inverse;

    int first, count;      /* of the pivot block */
    double *across, *down; /* [count][stride] and [size][CD_PIVOT_BLOCK] */
    double *pivot;         /* [count][CD_PIVOT_BLOCK], pinned */
} cd_start_inverse_args, cd_take_panels_args, cd_keep_inverse_args;

/* matrix = covariance + ridge. A column that the sample has mostly missed keeps half of its true variance. */
CD_SHARED void cd_stage_start_inverse(const cd_start_inverse_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const cd_column_facts *facts = &a->facts[at.item];
    const int size = a->size;
    CD_FOR_SHARE (at, k, size) {
        const double sampled = a->scale * a->gram[at.item * a->stride + k];
        a->matrix[at.item * a->stride + k] =
            k != at.item ? sampled
                         : CD_MAX(sampled, facts->variance / 2) * (1 + a->damping) + a->ridge * facts->lambda;
    }
}

/* Moves the pivot block's rows to `across`, and its columns, negated, to `down`. In both, the block itself
 * becomes the identity. Then the step is: matrix += down pivot^-1 across. */
CD_SHARED void cd_stage_take_panels(const cd_take_panels_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    double *row = a->matrix + at.item * a->stride;
    const int64_t in_block = at.item - a->first;
    const bool is_pivot = in_block >= 0 && in_block < a->count;
    const int first = is_pivot ? 0 : a->first, count = is_pivot ? a->size : a->count;
    CD_FOR_SHARE (at, k, count) {
        const int column = first + k, across = column - a->first;
        const bool crosses = across >= 0 && across < a->count;
        if (crosses)
            a->down[at.item * CD_PIVOT_BLOCK + across] = is_pivot ? across == in_block : -row[column];
        if (is_pivot)
            a->across[in_block * a->stride + column] = crosses ? across == in_block : row[column];
        if (is_pivot && crosses)
            a->pivot[in_block * CD_PIVOT_BLOCK + across] = row[column];
        row[column] = 0;
    }
}

CD_SHARED void cd_stage_keep_inverse(const cd_keep_inverse_args *a, cd_lane at, cd_lane_sums *sums)
{
    (void)sums;
    const int size = a->size;
    CD_FOR_SHARE (at, k, size)
        a->inverse[at.item * a->stride + k] = (float)a->matrix[at.item * a->stride + k];
}
