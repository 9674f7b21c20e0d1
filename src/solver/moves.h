/* Every step of the solver is a move: trial weights, a trial bias, and the change of the margins that goes
 * with them. A move is taken only as far as the true objective allows, which therefore never rises. */
#ifndef CD_SOLVER_MOVES_H
#define CD_SOLVER_MOVES_H

#include "solver/state.h"

enum { CD_EVERY_OUTPUT = -1 };

/* Where `length` of the move would lead. Waits. */
cd_standing cd_standing_after(cd_solver *s, double length);

/* Takes `length` of the move, which leads to `after`, and drops the rest. Only `output` may be moving. */
void cd_take_move(cd_solver *s, int output, double length, cd_standing after, cd_memory_of_move memory);
void cd_drop_move(cd_solver *s);

/* Halves the move until the objective does not rise, and takes that much. `whole` is where all of
 * it leads. */
void cd_backtrack(cd_solver *s, int output, cd_standing whole, cd_memory_of_move memory);

/* Searches the whole move for its best length, given one that leads to `*after`, which it updates. */
double cd_best_length(cd_solver *s, double known, cd_standing *after);

/* Works out the margins' change from the trial weights and bias, by one scatter for each output. */
void cd_complete_move(cd_solver *s);

/* Completes the move and takes all of it, whatever the objective does. */
void cd_force_move(cd_solver *s);

#endif
