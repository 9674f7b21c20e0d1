/* A Newton step on the bias and the free weights. It crosses the long, flat valleys of correlated columns, in
 * which passes only creep. */
#ifndef CD_SOLVER_NEWTON_H
#define CD_SOLVER_NEWTON_H

#include "solver/moves.h"

typedef struct {
    int most_iterations;
    double residual;    /* stop once it has shrunk to this share */
    bool finds_corners; /* search closely for the length of a step that a corner of the loss cuts short */
} cd_newton_effort;

typedef struct {
    cd_standing after;  /* the present standing, if no length helps */
    double length;      /* of the move */
    double promised;    /* the fall of the quadratic model */
    bool stopped_short; /* by a corner of the loss or the penalty, so another step may go further */
    int iterations;
} cd_newton_result;

/* Leaves the move ready, to be taken or dropped. */
cd_newton_result cd_try_newton(cd_solver *s, cd_newton_effort effort);

#endif
