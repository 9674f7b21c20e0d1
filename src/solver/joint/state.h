/* The joint solver's state, and its parts. As in the single solver, inner functions return no failure: a
 * failed queue does nothing and reads as NaN. */
#pragma once

#include "base/memory.h"
#include "device/lane_list.h"
#include "solver/joint/joint.h"
#include "solver/joint/tuning.h"

typedef struct {
    double weight;        /* of its rows */
    double smallest_size; /* errors are relative to the objective, or to this if it is larger */
    double objective, penalty, nonzeros;
    double rounding;    /* that its loss may carry */
    double bound;       /* on the optimum, proved */
    bool has_one_class; /* so that the bias alone takes its loss to 0 */

    /* While its group is being solved. */
    double loss, foreseen_gap, aim;
    double slope, rise, bend, longest; /* along the step: see columns_stages.h */
    double too_short, too_long, best;  /* lengths, during the line search */
    double least_gap;                  /* foreseen */
    int idle_steps, quiet_steps;       /* in a row: that found no way down, and that gained only rounding */
    bool is_done;
} cd_joint_problem;

/* Some columns, and their values if they are dense. */
typedef struct {
    cd_list list;
    const float *dense;    /* [list.count][dense_stride] */
    const uint8_t *wanted; /* marks them, unless they are all */
} cd_joint_view;

typedef struct {
    double *matrix, *across, *solved_across, *down, *pivot, *inverted_pivot;
    float *gram, *inverse;
    int stride;
    double scale; /* that makes `gram` a covariance; 0 until it is formed */
    double ridge; /* that `inverse` was made with; 0 until then */
} cd_joint_head;

struct cd_joint {
    const cd_dataset *data;
    cd_queue *queue;
    cd_pool on_device, on_host;
    cd_problem problem; /* without its arrays, but for a copy of the classes */
    int outputs, copies, folds;
    double total_weight;  /* as the user sees it */
    double mean_variance; /* of the columns, in units of their ridge's factor */
    double alpha, lambda; /* of the last fit */
    double *validation_weight, *held_out_losses;

    int problem_count, of_copy, of_group;
    cd_joint_problem *problems;
    double *biases;         /* [copies][outputs] */
    double *class_weights;  /* likewise: of the rows in each class */
    float *weights;         /* [groups][columns][stride] */
    float *earlier_weights; /* along a path, those of the fit before the last; laid out likewise */
    double *earlier_biases, earlier_strength;
    bool is_at_start; /* the weights are all 0 */

    /* The group whose margins are on the device. */
    int group, count, lanes; /* -1 for none; its problems, and their lanes */
    cd_joint_problem *now;
    cd_joint_rows rows;
    cd_joint_columns columns;
    cd_lane_numbers lane;                      /* pinned, and sent to the device's by cd_send_lanes */
    cd_lane_sums *totals, *more_totals;        /* pinned; one for each lane */
    cd_lane_sums *change_totals, *loss_totals; /* likewise */
    cd_lane_sums *fold_totals;                 /* pinned */
    cd_lane_sums *tile_totals, *more_tile_totals;
    double *last_theta_sums;

    cd_columns x;
    cd_joint_view all, working;
    cd_precision precision;
    int64_t dense_stride, tile_rows;
    void *tile; /* of X, [columns][tile_rows] */
    cd_buffer working_values;
    float *packed, *solved;
    uint8_t *wanted;
    uint32_t *wanted_list;
    int64_t *marks;
    cd_sparse_product by_row, segments, long_columns, short_columns;
    cd_joint_head head;
};

static inline bool cd_joint_failed(const cd_joint *j)
{
    return j->queue->error.status != CD_OK;
}

/* Shapes for the group's stages. */
static inline cd_lane_shape cd_by_problem(const cd_joint *j, int64_t items)
{
    return (cd_lane_shape){items, j->count, j->rows.width, NULL};
}

static inline cd_lane_shape cd_by_lane(const cd_joint *j, int64_t items)
{
    return (cd_lane_shape){items, j->lanes, 0, NULL};
}

static inline cd_joint_columns cd_columns_of(const cd_joint *j, cd_joint_view view)
{
    cd_joint_columns columns = j->columns;
    columns.is_packed = view.dense != NULL;
    return columns;
}

static inline cd_lane_shape cd_over_view(cd_lane_shape shape, cd_joint_view view)
{
    shape.list = view.list.items;
    return shape;
}

/* Runs a stage whose only argument is the columns. */
#define CD_RUN_ON_WEIGHTS(j, view, stage, shape, totals)                                                     \
    cd_run_##stage((j)->queue, &(cd_##stage##_args){cd_columns_of(j, view)},                                 \
                   cd_over_view(shape(j, (view).list.count), view), totals)

/* state.c */

/* Zeroed, and freed with the solver. */
void *cd_joint_zeros(cd_joint *j, int64_t count, size_t size);
void *cd_joint_pinned(cd_joint *j, int64_t count, size_t size);

/* After this, `lane` must not change until the next cd_await_totals. */
void cd_send_lanes(cd_joint *j);
void cd_await_totals(cd_joint *j);

/* Sets one of the lanes' numbers for all lanes of the group's problem p. */
void cd_set_lanes(const cd_joint *j, double *numbers, int p, double value);

/* The totals of all lanes of the group's problem p. */
cd_lane_sums cd_totals_of(const cd_joint *j, const cd_lane_sums *totals, int p);

/* Makes the group the current one. Returns whether it was not, so that its margins must be found. */
bool cd_enter_group(cd_joint *j, int group);

/* Keeps the group's biases. */
void cd_leave_group(cd_joint *j);

static inline int cd_group_count(const cd_joint *j)
{
    return (int)cd_divide_up(j->problem_count, j->of_group);
}

/* matrix.c: the products with the data. */

size_t cd_joint_matrix_bytes(const cd_columns *x, bool is_dense);
void cd_open_joint_matrix(cd_joint *j, bool is_dense);

#define CD_FOR_TILES(j, tile)                                                                                \
    for (cd_range tile = {0, CD_MIN((j)->tile_rows, (j)->x.rows)}; (tile).first < (j)->x.rows;               \
         (tile) = (cd_range){(tile).end, CD_MIN((tile).end + (j)->tile_rows, (j)->x.rows)})

/* Copies every `step`th of some rows of dense columns, to [columns][stride]. */
void cd_copy_dense_rows(cd_joint *j, cd_copy_kind kind, cd_list columns, cd_range rows, int64_t step,
                        void *to, int64_t stride);

/* Makes the working columns those that `wanted` marks. */
void cd_list_working_columns(cd_joint *j);

/* change = X direction. */
void cd_multiply_direction(cd_joint *j, cd_joint_view view);

/* product = X' change, with each x squared if asked, which needs all columns. */
void cd_multiply_slopes(cd_joint *j, cd_joint_view view, bool squares);

/* The products in doubles go by tiles of rows, whose numbers take the place of `change`. The first tile of
 * either starts afresh. One makes the tile Xw, and the other adds X' tile to `product`. */
void cd_multiply_weights_exactly(cd_joint *j, cd_range rows);
void cd_multiply_tile_exactly(cd_joint *j, cd_range rows);

/* head.c: with a ridge on dense data, the preconditioner is the inverse of the columns' covariance. */

size_t cd_joint_head_bytes(const cd_columns *x);
bool cd_joint_has_head(const cd_joint *j);
/* For the present sums of the curvature. */
void cd_renew_joint_head(cd_joint *j);
/* solved = inverse packed. */
void cd_solve_joint_head(cd_joint *j);

/* steps.c: the parts of an iteration. */

typedef struct {
    bool moves;     /* the rows have yet to take the step */
    bool sums_loss; /* else it is foreseen */
    bool renews;    /* the preconditioner, and the working columns; the view must then be all columns */
} cd_gradient_plan;

/* Takes the step, finds the gradient at its end, and foresees each problem's gap. Sets the momentum. */
void cd_find_joint_gradient(cd_joint *j, cd_joint_view view, cd_gradient_plan plan);

/* After a gradient of all columns: with an L1 penalty, lets those rest whose weights will stay 0. */
void cd_choose_working_columns(cd_joint *j);

/* Finds a direction and its length, for the problems that are not done. */
void cd_find_joint_step(cd_joint *j, cd_joint_view view);

/* Forgets the last step. */
void cd_restart_steps(cd_joint *j);

/* Makes `change` each row's curvature, and notes the lanes' sums. */
void cd_find_joint_curvature(cd_joint *j, bool moves);

/* proof.c */

/* Finds the margins afresh from the weights, and each problem's loss. */
void cd_find_exact_loss(cd_joint *j);

/* Finds each problem's objective, and raises its bound. Returns the least alpha that the dual point allows.
 */
double cd_prove_group(cd_joint *j);

double cd_problem_size(const cd_joint_problem *problem);
double cd_problem_gap(const cd_joint_problem *problem); /* relative, and proved */

/* start.c */

/* Sets the weights of every group to 0, and the biases to their best. */
void cd_start_jointly(cd_joint *j);

/* Before a fit at a lower strength than the last one's: moves the weights on as they have been going. */
void cd_follow_path(cd_joint *j, double strength);

/* validation.c */

/* Adds the group's part to the results' gains, and to the held-out rows' losses. */
void cd_judge_group(cd_joint *j, cd_copy_result *results);
void cd_finish_validation(cd_joint *j, cd_copy_result *results);
