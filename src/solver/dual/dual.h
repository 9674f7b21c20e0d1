/* The dual solver: coordinate descent on the dual of an SVM, a row at a time, on the host. It
 * gives up where the other solvers would do better. The rules of solver/solver.h apply. */
#pragma once

#include "solver/solver.h"

typedef struct cd_dual cd_dual;

/* Whether the data, the problem and the options are of its kind, and of a size and a shape that gain from it.
 */
bool cd_dual_suits(const cd_dataset *data, const cd_problem *problem, const double *weights,
                   const cd_fit_options *options);

/* Borrows `data`, the problem's arrays and the rows' weights (NULL for all 1), and starts from w = 0. NULL on
 * failure. */
cd_dual *cd_dual_new(const cd_dataset *data, const cd_problem *problem, const double *weights, cd_error *err);

cd_status cd_dual_start_from(cd_dual *dual, const cd_model *model, cd_error *err);

/* Goes on from the current weights, and never makes them worse. Ends with CD_STALLED if it gives up. */
cd_status cd_dual_fit(cd_dual *dual, const cd_fit_options *options, cd_fit_report *report, cd_error *err);

/* Whether it has run, or been given weights. What follows needs that. */
bool cd_dual_has_weights(const cd_dual *dual);

/* As cd_solver_export. */
cd_status cd_dual_export(const cd_dual *dual, bool with_update_state, cd_model *model, cd_error *err);

/* After a fit: the mean loss under these row weights, and its standard error. */
cd_status cd_dual_validation_loss(const cd_dual *dual, const double *weights, double *mean,
                                  double *standard_error, cd_error *err);

/* After a fit: by how much the mean loss would fall if single weights were set free. */
cd_status cd_dual_gains(const cd_dual *dual, double *total, double *largest, cd_error *err);

void cd_dual_free(cd_dual *dual); /* Accepts NULL. */
