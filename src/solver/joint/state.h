/* The joint solver's state, and its parts. As in the single solver, inner functions return no failure: a
 * failed queue does nothing and reads as NaN. */
#pragma once

#include "base/memory.h"
#include "device/lane_list.h"
#include "model/relative_gap.h"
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

/* All columns, or those that the shards have listed as wanted. */
typedef struct {
    int64_t count;
    bool is_listed, is_dense;
} cd_joint_view;

typedef struct {
    double *matrix, *across, *solved_across, *down, *pivot, *inverted_pivot;
    float *gram, *inverse;
} cd_joint_head;

/* A shard has a run of the rows, which may be empty. It has all weights, and repeats the others' work on
 * them.
 */
typedef struct {
    cd_queue *queue;
    cd_pool on_device;
    cd_columns x;
    cd_joint_rows rows;
    cd_joint_columns columns;
    double *validation_weight, *held_out_losses;
    float *weights;         /* [groups][columns][stride] */
    float *earlier_weights; /* along a path, those of the fit before the last; laid out likewise */

    /* Its copies of the solver's, which are the first shard's. */
    void *lane;
    cd_lane_sums *totals;
    cd_lane_sums
        *own_totals; /* laid out likewise, on the device: over its rows alone, if it is one of several */

    const float *dense;       /* [columns][dense_stride], or NULL */
    cd_buffer working_values; /* likewise, of the listed columns */
    int64_t dense_stride;
    void *tile; /* of X, [columns][tile_rows] */
    uint8_t *wanted;
    uint32_t *wanted_list;
    int64_t *marks;
    cd_sparse_product by_row, segments, long_columns, short_columns;
    cd_joint_head head;
} cd_joint_shard;

struct cd_joint {
    const cd_dataset *data;
    cd_devices *devices;
    cd_joint_shard *shards; /* this process's */
    cd_pool on_host;
    int64_t columns, most_rows; /* the second of any rank's shard */
    cd_problem problem;         /* without its arrays, but for a copy of the classes */
    int outputs, copies, folds;
    double total_weight;  /* as the user sees it */
    double mean_variance; /* of the columns, in units of their ridge's factor */
    double alpha, lambda; /* of the last fit */

    int problem_count, of_copy, of_group;
    int width, stride; /* as in work.h */
    cd_joint_problem *problems;
    double *biases;        /* [copies][outputs] */
    double *class_weights; /* likewise: of the rows in each class */
    double *earlier_biases, earlier_strength;
    bool is_at_start; /* the weights are all 0 */

    /* The group whose margins are on the device. */
    int group, count, lanes; /* -1 for none; its problems, and their lanes */
    cd_joint_problem *now;
    cd_lane_numbers lane;                      /* pinned, and sent to the device's by cd_send_lanes */
    cd_lane_sums *totals, *more_totals;        /* pinned; one for each lane */
    cd_lane_sums *change_totals, *loss_totals; /* likewise */
    cd_lane_sums *fold_totals;                 /* pinned */
    cd_lane_sums *tile_totals, *more_tile_totals;
    double *last_theta_sums;

    cd_joint_view all, working;
    cd_precision precision;
    int64_t tile, tile_rows; /* the most numbers in a tile of dense rows, and its rows */
    double head_scale;       /* that makes the head's `gram` a covariance; 0 until it is formed */
    double head_ridge;       /* that its `inverse` was made with; 0 until then */
};

static inline bool cd_joint_failed(const cd_joint *j)
{
    return cd_devices_failed(j->devices);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `s` is declared
#define CD_FOR_JOINT_SHARDS(j, s)                                                                            \
    for (cd_joint_shard *s = (j)->shards; s < (j)->shards + (j)->devices->count; s++)
// NOLINTEND(bugprone-macro-parentheses)

/* Shapes for the group's stages. */
static inline cd_lane_shape cd_by_problem(const cd_joint *j, int64_t items)
{
    return (cd_lane_shape){items, j->count, j->width, NULL};
}

static inline cd_lane_shape cd_by_lane(const cd_joint *j, int64_t items)
{
    return (cd_lane_shape){items, j->lanes, 0, NULL};
}

/* The shard's place for one of the solver's arrays of totals, which may be NULL. */
static inline cd_lane_sums *cd_column_totals(const cd_joint *j, const cd_joint_shard *s, cd_lane_sums *totals)
{
    return totals ? s->totals + (totals - j->totals) : NULL;
}

/* The same for a stage on the rows. cd_add_over_shards must follow. */
static inline cd_lane_sums *cd_row_totals(const cd_joint *j, const cd_joint_shard *s, cd_lane_sums *totals)
{
    return totals && s->own_totals ? s->own_totals + (totals - j->totals) : totals;
}

/* Shards exchange only the listed columns' sparse products. Those are packed into the half of `product` that
 * floats leave unused. */
static inline float *cd_packed_product(const cd_joint *j, const cd_joint_shard *s, cd_joint_view view)
{
    const bool packs = j->data->splits_rows && view.is_listed && !view.is_dense;
    return packs ? (float *)s->columns.product + (j->columns + s->x.segments) * j->stride : NULL;
}

static inline cd_joint_columns cd_columns_of(const cd_joint *j, const cd_joint_shard *s, cd_joint_view view)
{
    cd_joint_columns columns = s->columns;
    float *packed = cd_packed_product(j, s, view);
    columns.product = packed ? packed : columns.product;
    columns.is_packed = view.is_dense || packed;
    return columns;
}

static inline cd_lane_shape cd_over_view(cd_lane_shape shape, const cd_joint_shard *s, cd_joint_view view)
{
    shape.list = view.is_listed ? s->wanted_list : NULL;
    return shape;
}

/* Runs a stage whose only argument is the columns. */
#define CD_RUN_ON_WEIGHTS(j, view, stage, shape, totals)                                                     \
    do {                                                                                                     \
        CD_FOR_JOINT_SHARDS (j, each)                                                                        \
            cd_run_##stage(each->queue, &(cd_##stage##_args){cd_columns_of(j, each, view)},                  \
                           cd_over_view(shape(j, (view).count), each, view),                                 \
                           cd_column_totals(j, each, totals));                                               \
    } while (0)

/* state.c */

/* Zeroed, and freed with the solver. */
void *cd_joint_zeros(cd_joint_shard *s, int64_t count, size_t size);
void *cd_joint_pinned(cd_joint_shard *s, int64_t count, size_t size);

/* Whether every shard of every rank can have that much more. */
bool cd_joint_has_room(const cd_joint *j, size_t bytes);

/* Of all the arrays of totals, which are adjacent. */
static inline size_t cd_totals_count(const cd_joint *j)
{
    return 4 * (size_t)j->stride + (size_t)j->copies;
}

/* After this, `lane` must not change until the next cd_await_totals. */
void cd_send_lanes(cd_joint *j);

/* Gives every shard the sums over all, without waiting. Accepts NULL. */
void cd_add_over_shards(cd_joint *j, cd_lane_sums *totals, int count);

/* All ranks call this together, and fail unless all shards have the same totals. So they decide alike. */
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

/* room.c */

/* Whether the data is large enough to gain from the joint solver. */
static inline bool cd_joint_repays(size_t entries, size_t rows, int outputs)
{
    return (double)(entries + rows) * outputs > CD_CHEAP_SWEEP;
}

static inline int cd_stride_for(int lanes)
{
    return (int)cd_round_up((size_t)lanes, CD_LANES_AT_ONCE);
}

int64_t cd_tile_rows_for(const cd_joint *j);

/* Sets `tile`, and `of_group`: as many problems as fit on every shard, in equal groups, or 0 if none does. */
void cd_choose_groups(cd_joint *j, bool is_dense);

/* facts.c */

/* Returns whether every weight has a penalty, and floats can do the columns' arithmetic. */
bool cd_find_joint_facts(cd_joint *j, const cd_problem *problem, const double *weights);

/* matrix.c: the products with the data. Those with X' are summed over the shards. */

size_t cd_joint_matrix_bytes(const cd_columns *x, bool is_dense);
void cd_open_joint_matrix(cd_joint *j, bool is_dense);

/* All shards go through the same tiles, each with the part that it has rows for. */
#define CD_FOR_TILES(j, tile)                                                                                \
    for (cd_range tile = {0, CD_MIN((j)->tile_rows, (j)->most_rows)}; (tile).first < (j)->most_rows;         \
         (tile) = (cd_range){(tile).end, CD_MIN((tile).end + (j)->tile_rows, (j)->most_rows)})

static inline int64_t cd_rows_in(const cd_joint_shard *s, cd_range tile)
{
    return CD_MAX(CD_MIN(tile.end, s->x.rows) - tile.first, 0);
}

/* Copies every `step`th of some rows of dense columns, to [columns][stride]. */
void cd_copy_dense_rows(cd_joint_shard *s, cd_copy_kind kind, cd_joint_view view, cd_range rows, int64_t step,
                        void *to, int64_t stride);

/* Makes all columns the working ones. */
void cd_want_all_columns(cd_joint *j);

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

/* Finds each problem's objective alone. */
void cd_evaluate_group(cd_joint *j);

double cd_problem_size(const cd_joint_problem *problem);
double cd_problem_gap(const cd_joint_problem *problem); /* relative, and proved */

/* start.c */

/* Sets the weights of every group to 0, and the biases to their best. Returns whether floats could find
 * those.
 */
bool cd_start_jointly(cd_joint *j);

/* Before a fit at a lower strength than the last one's: moves the weights on as they have been going. */
void cd_follow_path(cd_joint *j, double strength);

/* validation.c */

/* Adds the group's part to the results' gains, and to the held-out rows' losses. */
void cd_judge_group(cd_joint *j, cd_copy_result *results);
void cd_finish_validation(cd_joint *j, cd_copy_result *results);
