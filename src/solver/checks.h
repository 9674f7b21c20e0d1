/* Evidence of how far the weights are from the optimum. */
#ifndef CD_SOLVER_CHECKS_H
#define CD_SOLVER_CHECKS_H

#include "solver/moves.h"

/* Gathers every column. Chooses the working set anew, and returns the sum of what each column would gain
 * alone. */
double cd_survey(cd_solver *s);

/* Whether such a gain is only rounding, so that there is nothing to learn. */
bool cd_is_rounding(const cd_solver *s, double gain);

bool cd_has_unpenalised_weights(cd_solver *s);

/* A bound on the objective's error, relative to the smallest size that the optimum can have. Every weight
 * must be penalised. */
double cd_duality_gap(cd_solver *s);

/* The smallest alpha that holds every penalised weight at 0, if they are there now. */
double cd_largest_force(cd_solver *s);

/* A shortened step leaves tiny weights where the optimum has zeros. Makes those 0 if the objective allows,
 * and builds the margins afresh from the weights. */
void cd_settle_weights(cd_solver *s);

/* After cd_settle_weights: about how much rounding the margins to fixed point can add to the objective. */
double cd_rounding_of_objective(cd_solver *s);

#endif
