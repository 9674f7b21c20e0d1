/* One pass of block coordinate descent. */
#pragma once

#include "solver/line_search.h"

typedef struct {
    const cd_fit_options *options;
    int blocks;     /* in the current arrangement; 0 when the working set has changed since */
    uint64_t draws; /* of random orders so far */
} cd_passes;

/* Visits the working set in the selector's order, one output after another. */
void cd_run_pass(cd_solver *s, cd_passes *passes, cd_memory_of_move memory);

/* From weights and biases of 0, moves the biases alone to their best. */
void cd_fit_bias(cd_solver *s);

/* The parts of a pass, for the classic updater too. */
uint64_t cd_next_seed(cd_passes *passes);
size_t cd_top_k(const cd_solver *s, const cd_fit_options *options); /* 0 if it limits nothing */
void cd_begin_sweep(cd_solver *s, int output, cd_curvature_kind kind);
void cd_apply_block(cd_solver *s, cd_scope scope, int output, cd_decision decision, double eta);

/* classic.c: XGBoost's coord_descent: one feature at a time, with no safeguard. */

/* Returns false, and leaves the weights as they were, if the round made anything infinite. */
bool cd_run_classic_round(cd_solver *s, cd_passes *passes);

/* extrapolate.c: after each pass, moves to the best combination of the last few passes' steps. Like the
 * momentum of conjugate gradients, that speeds up the slow directions, and it costs no sweep of the data. */

void cd_forget_steps(cd_solver *s);

/* Makes room for a new step, in place of the oldest. Returns how the pass should take its moves. */
cd_memory_of_move cd_begin_step(cd_solver *s);

/* `gain` is how far the newest step lowered the objective. */
void cd_extrapolate(cd_solver *s, double gain);
