/* With more columns than rows and a tiny penalty, the first passes fit the data exactly with too many
 * weights, and it takes thousands more to shed them. Coming down from a strong penalty never has too many. */
#ifndef CD_SOLVER_RETRACE_H
#define CD_SOLVER_RETRACE_H

#include "solver/state.h"

/* Starts again from zero and follows ever weaker penalties down to the present ones, for at most `seconds`.
 * Keeps the result if it is better than the present weights. */
cd_status cd_retrace(cd_solver *s, double seconds, cd_error *err);

#endif
