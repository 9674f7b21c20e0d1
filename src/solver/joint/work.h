/* What the joint solver keeps on the device.
 *
 * A problem is one objective: an independent output, or all the classes of softmax, on the rows outside one
 * fold. Its `width` outputs have adjacent lanes. A group is the problems that are solved together. As in the
 * single solver, each objective is a sum over rows whose weights have a mean of 1. */
#pragma once

#include "device/lanes.h"
#include "device/matrix.h"
#include "model/outputs.h"

/* The numbers that the host sets for each lane of the group. Those of a problem are the same in its lanes. */
typedef struct {
    double *fold, *output; /* the fold that is left out, which may have no rows */
    double *alpha, *lambda;
    double *bias, *bias_step; /* the second with the columns centred */
    float *shift;             /* what a step adds to the bias */
    double *theta_sum, *curvature_sum;
    double *length, *momentum, *reach; /* of the step: see cd_make_direction_args */
    double *head_scale;                /* turns the head's inverse into this lane's */
    double *cut, *other_cut, *scale;   /* of the dual point: see cd_make_dual_point_args */
} cd_lane_numbers;

typedef struct {
    int64_t count;
    int stride, width;
    cd_loss loss;
    cd_scheme scheme;
    int class_count;
    const double *classes;
    double *labels; /* with one label a row, the y of the loss's formulas */
    cd_label_lists lists;
    const double *weight, *offset; /* each may be NULL */
    const uint16_t *fold;          /* likewise */
    double weight_scale;

    /* These are [count][stride]. `change` holds Xd during a line search, and the slopes after it. */
    float *margin, *change;
    cd_lane_numbers lane;
} cd_joint_rows;

typedef struct {
    double mean, variance, square; /* of x and of x^2, under the row weights; without a bias the mean is 0 */
    double true_mean, largest;     /* the second of |x| */
    double alpha, lambda;          /* the penalties' factors */
    double per_alpha, per_lambda;  /* one over those */
    double varies;                 /* 0 if it is constant beside a bias, so that its gradient is 0; else 1 */
    bool is_unseen;                /* only held-out rows have it */
} cd_column_facts;

typedef struct {
    bool is_packed; /* products go by the position in the list, not by the column */
    int stride, width;
    double low;             /* every weight's lower bound: 0, or minus infinity */
    double least_curvature; /* in units of alpha times the column's largest |x| */
    cd_column_facts *facts;

    /* These are [columns][stride]. The gradient is the loss's, with the columns centred. */
    float *w, *gradient, *direction, *diagonal;
    void *product; /* of the last X'v, in floats or doubles */
    float *packed; /* the direction by position, or the right side of the head's equations */
    float *solved; /* their solution; NULL without a head */
    cd_lane_numbers lane;
} cd_joint_columns;

CD_SHARED double cd_joint_weight(const cd_joint_rows *r, int64_t row)
{
    return r->weight ? r->weight[row] * r->weight_scale : 1;
}

CD_SHARED double cd_lane_weight(const cd_joint_rows *r, int64_t row, int lane)
{
    return r->fold && r->fold[row] == r->lane.fold[lane] ? 0 : cd_joint_weight(r, row);
}

CD_SHARED double cd_lane_target(const cd_joint_rows *r, int64_t row, int lane)
{
    if (r->scheme == CD_ONE_LABEL)
        return r->labels[row];
    const double label =
        cd_output_label(r->scheme, r->classes, r->labels, r->lists, row, (int)r->lane.output[lane]);
    return r->class_count > 0 ? 2 * label - 1 : label;
}
