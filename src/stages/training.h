/* The stages of loading and solving. */
#ifndef CD_STAGES_TRAINING_H
#define CD_STAGES_TRAINING_H

#include "stages/exchange.h"
#include "stages/key_index.h"

#define CD_TRAINING_STAGES(EACH, ORDERED, EXACT)                                                             \
    EACH(add_vector, cd_addition)                                                                            \
    EACH(merge_totals, cd_merging)                                                                           \
    EACH(rehash, cd_rehashing)                                                                               \
    EACH(list_keys, cd_key_listing)                                                                          \
    EACH(renumber_keys, cd_key_listing)

#endif
