/* The solver of one problem: a single output, or softmax. Each function is as its namesake in solver.h, where
 * independent outputs take turns at these. */
#pragma once

#include "solver/solver.h"

cd_solver *cd_single_new(const cd_dataset *data, const cd_problem *problem, cd_error *err);
cd_status cd_single_weigh_rows(cd_solver *solver, const double *weights, cd_error *err);
cd_status cd_single_start_from(cd_solver *solver, const cd_model *model, cd_error *err);
cd_status cd_single_largest_alpha(cd_solver *solver, double *alpha, cd_error *err);
cd_status cd_single_fit(cd_solver *solver, const cd_fit_options *options, cd_fit_report *report,
                        cd_error *err);
cd_status cd_single_export(cd_solver *solver, bool with_update_state, bool with_deviations, cd_model *model,
                           cd_error *err);
void cd_single_free(cd_solver *solver);

/* Takes these labels in place of the dataset's. Weighing the rows or restarting must come next. */
void cd_single_relabel(cd_solver *solver, const double *labels);

/* Starts again from w = 0 with the best bias. */
cd_status cd_single_restart(cd_solver *solver, cd_error *err);

/* outputs/turns.c */

/* How many problems take turns; 1 unless the outputs are independent. */
int cd_solver_turns(const cd_solver *solver);

/* Gives the solver the labels and the latest weights of one of them. */
cd_status cd_solver_take_turn(cd_solver *solver, int turn, cd_error *err);

/* Whether outputs take turns, and the problem's `search_deadline` has passed. */
bool cd_solver_search_is_late(const cd_solver *solver);
