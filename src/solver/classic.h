/* XGBoost's coord_descent: one feature at a time, with no safeguard. On one shard. */
#ifndef CD_SOLVER_CLASSIC_H
#define CD_SOLVER_CLASSIC_H

#include "solver/pass.h"

/* Returns false, and leaves the weights as they were, if the round made anything infinite. */
bool cd_run_classic_round(cd_solver *s, cd_passes *passes);

#endif
