/* Every step of the solver is a move: trial weights, a trial bias, and the change of the margins that goes
 * with them. A move is taken only as far as the objective allows. */
#pragma once

#include "solver/state.h"

/* The objective after `length` of the move. Waits. */
cd_objective cd_objective_after(cd_solver *s, double length);

/* Takes `length` of the move, which leads to `after`, and drops the rest. Only `output` may be moving. */
void cd_take_move(cd_solver *s, int output, double length, cd_objective after, cd_memory_of_move memory);
void cd_drop_move(cd_solver *s);

/* As cd_objective_after, but cheaper where only the output last given to cd_find_derivatives moves. */
cd_objective cd_objective_after_output(cd_solver *s, int output, double length);

/* Halves the move until the objective does not rise; 0 if only rounding is left. `*after` must be the
 * objective after the whole move, and becomes that after the returned length. */
double cd_falling_length(cd_solver *s, int output, cd_objective *after);

/* Searches up to twice such a length for the best one. */
double cd_best_length(cd_solver *s, double known, cd_objective *after);

/* Works out the margins' change from the trial weights and bias, by one scatter for each output. */
void cd_complete_move(cd_solver *s);

/* Completes the move and takes all of it, whatever the objective does. */
void cd_take_whole_move(cd_solver *s);
