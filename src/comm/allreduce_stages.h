/* Combining what the shards hold, always in the order of the shards. */
#pragma once

#include "base/exact_sum.h"
#include "base/limits.h"

typedef enum { CD_ADD_INTEGERS, CD_ADD_DOUBLES, CD_ADD_FLOATS, CD_LARGEST_DOUBLE } cd_reduction;

typedef union {
    int64_t integer;
    double real;
    float pair[2];
} cd_word;

CD_SHARED cd_word cd_reduce(cd_reduction reduction, cd_word so_far, cd_word next)
{
    if (reduction == CD_ADD_INTEGERS)
        so_far.integer = (int64_t)((uint64_t)so_far.integer + (uint64_t)next.integer);
    else if (reduction == CD_ADD_FLOATS)
        for (int k = 0; k < 2; k++)
            so_far.pair[k] += next.pair[k];
    else
        so_far.real = reduction == CD_ADD_DOUBLES ? so_far.real + next.real : CD_MAX(so_far.real, next.real);
    return so_far;
}

/* Each of some vectors on one device becomes their reduction. */
typedef struct {
    cd_reduction reduction;
    int count;
    cd_word *vectors[CD_MAX_SHARDS];
} cd_reduce_vectors_args;

CD_SHARED void cd_stage_reduce_vectors(const cd_reduce_vectors_args *a, int64_t i)
{
    cd_word result = a->vectors[0][i];
    for (int shard = 1; shard < a->count; shard++)
        result = cd_reduce(a->reduction, result, a->vectors[shard][i]);
    for (int shard = 0; shard < a->count; shard++)
        a->vectors[shard][i] = result;
}

/* result = the reduction of the parts, of which it may be one. */
typedef struct {
    cd_reduction reduction;
    int64_t count, length;
    const cd_word *parts; /* [count][length] */
    cd_word *result;
} cd_reduce_parts_args;

CD_SHARED void cd_stage_reduce_parts(const cd_reduce_parts_args *a, int64_t i)
{
    cd_word result = a->parts[i];
    for (int64_t part = 1; part < a->count; part++)
        result = cd_reduce(a->reduction, result, a->parts[part * a->length + i]);
    a->result[i] = result;
}

typedef struct {
    cd_exact_sums *totals;      /* [count] */
    const cd_exact_sums *parts; /* [shards][count] */
    int shards, count;
} cd_merge_totals_args;

CD_SHARED void cd_stage_merge_totals(const cd_merge_totals_args *a, int64_t i)
{
    cd_exact_sums total = a->parts[i];
    for (int64_t shard = 1; shard < a->shards; shard++)
        cd_exact_sums_merge(&total, &a->parts[shard * a->count + i]);
    a->totals[i] = total;
}
