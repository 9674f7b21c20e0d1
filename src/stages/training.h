/* The stages of loading and solving. */
#ifndef CD_STAGES_TRAINING_H
#define CD_STAGES_TRAINING_H

#include "stages/exchange.h"

#define CD_TRAINING_STAGES(EACH, ORDERED, EXACT)                                                             \
    EACH(add_vector, cd_addition)                                                                            \
    EACH(merge_totals, cd_merging)

#endif
