/* The head: the biases and the heaviest columns, whose dense Hessian the host keeps and solves exactly. The
 * other columns are the tail. Softmax has one block for all classes if that is cheap, and otherwise one for
 * each. */
#pragma once

#include "dense/gram.h"
#include "dense/lasso.h"
#include "device/backend.h"
#include "solver/newton/head_stages.h"
#include "solver/newton/newton_stages.h"

typedef struct cd_solver cd_solver;

/* A class has `width` unknowns: the sparse columns, the dense ones, and then the bias if there is one. The
 * heavier come later, so that the rounding of dependent columns falls on those that can bear it. */
typedef struct {
    int count, sparse, width;
    int blocks, classes; /* in each block */
    int rounds;          /* of the active set, in one iteration */
    double share;        /* of the rows, that the Hessian was formed from */
    cd_listed_column *columns;
    double *shift;    /* [width]: the Hessian is that of x - shift. The bias's x is 0, so its shift is -1. */
    double *diagonal; /* [outputs][width]: of the loss alone */
    cd_lasso *lassos; /* [blocks] */
    double cost, formed_at; /* of forming it, and the solver's work then */

    /* Pinned: columns; cd_head_weight and steps [outputs][count]; and what forming the Hessian needs. */
    cd_buffer column_room, weight_room, step_room, copy_room;
} cd_head;

/* After the stage newton_diagonal: takes as many columns as the work so far can pay for, forms their Hessian
 * anew if that is due, and puts them in the working set. */
void cd_renew_head(cd_solver *s);

/* Forms the same columns' Hessian anew, if that is cheap. */
void cd_reform_head(cd_solver *s);

/* Forms the Hessian of the chosen columns. Returns false if the time ran out, or on failure. */
bool cd_form_hessian(cd_solver *s);

/* For a single output: chooses every column, the heavier by their priorities, and leaves the Hessian zeroed.
 * The head must be emptied before the next fit. */
void cd_take_whole_head(cd_solver *s);

/* Hands over the entries of such a head and the rows' `curvature`, a tile of this process's rows at a time.
 */
typedef void cd_tile_visitor(void *context, const cd_gram_tile *tile, cd_range rows, const double *curvature);
void cd_visit_head(cd_solver *s, cd_tile_visitor *visit, void *context);

/* Room for the stage newton_gradient to write the weights to, [outputs][count]. NULL on failure. */
cd_head_weight *cd_expect_head_weights(cd_solver *s);

/* The biases' part of an iteration, [outputs]. */
typedef struct {
    double gradient, change, magnitude; /* the sum of theta, its last change, and the sum of |theta| */
    double curvature, step;
} cd_bias_state;

/* After that stage: returns the head's step without momentum, times the change of the gradient. */
double cd_take_head_weights(cd_solver *s, const cd_bias_state *biases, bool is_first);

/* Solves for the head's next direction, into `step_room` and the biases' steps. Returns its energy: the
 * square, under the Hessian, of its part that is not momentum. */
double cd_find_head_direction(cd_solver *s, cd_bias_state *biases, double momentum, double reach);

void cd_empty_head(cd_solver *s);
void cd_free_head(cd_solver *s);
