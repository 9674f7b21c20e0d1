/* One model on its way through a run's fits. The first that suits of the dual, the joint and the single
 * solver takes it, and the next goes on from where one gives up. The rules of solver/solver.h apply. */
#pragma once

#include "solver/dual/dual.h"
#include "solver/joint/joint.h"
#include "train/path.h"

/* Starts zeroed but for the first four. The problem's arrays are borrowed. */
typedef struct {
    cd_dataset *data;
    cd_problem problem;
    bool may_be_dual, may_be_joint;

    cd_copies rows;
    cd_dual *dual;
    cd_joint *joint;
    cd_solver *single;
    cd_copy_result result; /* of the joint solver's last fit */
    int dual_fits;         /* that the dual solver has ended */
} cd_fitter;

/* Starts again from w = 0 with the best bias. Borrows the rows' weights until the next start; each may be
 * NULL. `start` may be NULL, or else gives the weights to start from. */
cd_status cd_fitter_start(cd_fitter *fitter, const double *weights, const double *validation_weights,
                          const cd_model *start, cd_error *err);

cd_status cd_fitter_start_from(cd_fitter *fitter, const cd_model *model, cd_error *err);

/* Fits the unpenalised weights alone. The curvature may be left out unless it is wanted. */
cd_status cd_fitter_scales(cd_fitter *fitter, bool wants_curvature, cd_path_scales *scales, cd_error *err);

cd_status cd_fitter_fit(cd_fitter *fitter, const cd_fit_options *options, cd_fit_report *report,
                        cd_error *err);

/* After a fit with validation weights: fills in the record's validation loss and, if asked, its restraint. */
cd_status cd_fitter_validate(cd_fitter *fitter, bool with_restraint, cd_fit_record *record, cd_error *err);

cd_status cd_fitter_export(cd_fitter *fitter, bool with_update_state, cd_model *model, cd_error *err);

/* Frees the solvers. cd_fitter_start may follow. */
void cd_fitter_release(cd_fitter *fitter);

/* validation.c: what a path needs to know of the single solver's present weights. */

/* The mean loss on the rows of cd_solver_weigh_validation, and the standard error over those rows of half
 * the deviance: a part of the loss that the label alone decides says nothing about the model. */
cd_status cd_solver_validation_loss(cd_solver *solver, double *mean, double *standard_error, cd_error *err);

/* Costs a sweep of the data. */
cd_status cd_solver_restraint(cd_solver *solver, cd_restraint *restraint, cd_error *err);

/* The largest curvature of the mean loss along a penalised column, in units of lambda. Costs a sweep. */
cd_status cd_solver_largest_curvature(cd_solver *solver, double *curvature, cd_error *err);
