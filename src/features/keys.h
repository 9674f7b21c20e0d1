/* A feature's key. docs/formats.md fixes it: it depends on names alone, never on positions or on other rows.
 */
#pragma once

#include "model/encoding.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t cd_factor_seed(const cd_column *column, cd_part part)
{
    return column->id + (uint64_t)part;
}

static inline uint64_t cd_level_key(uint64_t seed, const char *level, size_t size)
{
    return XXH3_64bits_withSeed(level, size, seed);
}

/* From the sum of the keys of a feature's levels, so that A:B is B:A. */
static inline uint64_t cd_joint_key(uint64_t sum, int factors)
{
    return factors == 1 ? sum : cd_hash(sum);
}
