/* The joint solver: many outputs and folds in one sweep of the data, by conjugate gradients in floats, with a
 * proof in doubles. It is for the usual case, and gives up where the single solver would do better. The rules
 * of solver/solver.h apply. */
#pragma once

#include "solver/solver.h"

typedef struct cd_joint cd_joint;

/* The rows of each copy of the model. Without folds there is one copy. With them, copy f leaves out fold f
 * and is validated on it, and a last copy may have all rows. */
typedef struct {
    const double *weights;            /* NULL if all are 1 */
    const double *validation_weights; /* NULL for none, and with folds */
    const uint16_t *fold_of_row;
    int folds;
    bool with_all_rows;
} cd_copies;

typedef struct {
    cd_fit_report report;            /* CD_STALLED if the solver has given up */
    bool is_sound;                   /* the weights are fit to go on from */
    double valid_loss, valid_error;  /* as cd_solver_validation_loss gives them; NAN without validation */
    double total_gain, largest_gain; /* of the mean loss, if single weights were set free */
} cd_copy_result;

/* Whether the problem and the options are of its kind. */
bool cd_joint_takes(const cd_problem *problem, const cd_fit_options *options);

/* Whether the data too is laid out for it, and large enough to gain from it. */
bool cd_joint_suits(const cd_dataset *data, const cd_problem *problem, const cd_fit_options *options,
                    int copies);

/* The least device memory for one problem, beside columns of this shape, as cd_reservation wants it. */
size_t cd_joint_bytes(const cd_columns *x, int outputs, bool exchanges);

/* Borrows `data`, and starts from w = 0 with the best bias. NULL on failure, and also, with no failure, if a
 * weight has no penalty, the numbers are beyond floats, or a device has too little memory. */
cd_joint *cd_joint_new(const cd_dataset *data, const cd_problem *problem, const cd_copies *copies,
                       cd_error *err);

/* Goes on from the current weights. `results` has one for each copy. */
cd_status cd_joint_fit(cd_joint *joint, const cd_fit_options *options, cd_copy_result *results,
                       cd_error *err);

/* The rest is for a single copy. */

cd_status cd_joint_start_from(cd_joint *joint, const cd_model *model, cd_error *err);

/* At w = 0 with the best bias, to which it returns: the smallest alpha that keeps it there, and the largest
 * curvature along a column, in units of lambda. */
cd_status cd_joint_scales(cd_joint *joint, double *alpha, double *curvature, cd_error *err);

/* As cd_solver_export. */
cd_status cd_joint_export(cd_joint *joint, bool with_update_state, cd_model *model, cd_error *err);

void cd_joint_free(cd_joint *joint); /* Accepts NULL. */
