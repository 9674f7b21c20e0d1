/* Adding up what the shards hold. */
#ifndef CD_STAGES_EXCHANGE_H
#define CD_STAGES_EXCHANGE_H

#include "core/sums.h"

typedef struct {
    int64_t *sums;
    const int64_t *terms;
} cd_addition;

CD_SHARED void cd_stage_add_vector(const cd_addition *a, int64_t i)
{
    a->sums[i] = (int64_t)((uint64_t)a->sums[i] + (uint64_t)a->terms[i]);
}

typedef struct {
    cd_exact_sums *totals;      /* [count] */
    const cd_exact_sums *parts; /* [shards][count] */
    int shards, count;
} cd_merging;

CD_SHARED void cd_stage_merge_totals(const cd_merging *a, int64_t i)
{
    cd_exact_sums total = a->parts[i];
    for (int64_t shard = 1; shard < a->shards; shard++)
        cd_exact_sums_merge(&total, &a->parts[shard * a->count + i]);
    a->totals[i] = total;
}

#endif
