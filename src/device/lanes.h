/* Work on many outputs at once. Their numbers lie side by side, as [item][stride], and each has a lane.
 *
 * A lane stage is a function of one item and one lane, written once for both compilers:
 *
 *     void cd_stage_name(const cd_name_args *arguments, cd_lane at, cd_lane_sums *sums)
 *
 * A line in device/lane_list.h gives cd_run_name(queue, &arguments, shape, totals). */
#pragma once

#include "base/portable.h"

/* A stride is a multiple of this, so that products can take whole vectors. */
enum { CD_LANES_AT_ONCE = 4, CD_LANE_SUMS = 6 };

/* They are added in an order that depends on the backend and the shape alone. */
typedef struct {
    double sum[CD_LANE_SUMS];
    double largest; /* of numbers that are not negative */
} cd_lane_sums;

typedef struct {
    int64_t items;
    int lanes;
    int64_t width;        /* the usual length of the stage's CD_FOR_SHARE loops; 0 if it has none */
    const uint32_t *list; /* if set, each item stands for its number in this */
} cd_lane_shape;

/* On a GPU, several threads may be called with the same item and lane, to share its loops. Each has sums of
 * its own. */
typedef struct {
    int64_t item, listed;
    int lane;
    int rank, sharers;
    unsigned mask; /* of the sharers in their warp */
} cd_lane;

#define CD_PRAGMA(words) _Pragma(#words)

/* Loops over this thread's share of 0 to count - 1, whose rounds must not depend on each other. The second
 * takes an OpenMP clause, which names the variables that it sums or maximises. */
// NOLINTBEGIN(bugprone-macro-parentheses): `k` is declared
#if defined(__CUDA_ARCH__)
#define CD_FOR_SHARE(at, k, count) CD_PRAGMA(unroll 4) for (int k = (at).rank; k < (count); k += (at).sharers)
#define CD_REDUCE_SHARE(at, k, count, clause) CD_FOR_SHARE (at, k, count)
#elif defined(__CUDACC__) /* whose pass for the host never runs them */
#define CD_FOR_SHARE(at, k, count) for (int k = 0; k < (count); k++)
#define CD_REDUCE_SHARE(at, k, count, clause) CD_FOR_SHARE (at, k, count)
#else
#define CD_FOR_SHARE(at, k, count) CD_PRAGMA(omp simd) for (int k = 0; k < (count); k++)
#define CD_REDUCE_SHARE(at, k, count, clause) CD_PRAGMA(omp simd clause) for (int k = 0; k < (count); k++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

/* Every sharer must call these, and gets the result. */
CD_SHARED double cd_shared_sum(cd_lane at, double own)
{
#ifdef __CUDA_ARCH__
    for (int apart = at.sharers / 2; apart > 0; apart /= 2)
        own += __shfl_xor_sync(at.mask, own, apart);
#endif
    (void)at;
    return own;
}

CD_SHARED float cd_shared_max(cd_lane at, float own)
{
#ifdef __CUDA_ARCH__
    for (int apart = at.sharers / 2; apart > 0; apart /= 2)
        own = fmaxf(own, __shfl_xor_sync(at.mask, own, apart));
#endif
    (void)at;
    return own;
}

/* Integers in the order of the floats, since a CPU's loops use vectors for the largest of those alone. */
typedef union {
    float value;
    int32_t bits;
} cd_float_bits;

CD_SHARED int32_t cd_higher(int32_t order, float x)
{
    const cd_float_bits number = {x};
    const int32_t own = number.bits ^ (number.bits >> 31 & INT32_MAX);
    return own > order ? own : order;
}

CD_SHARED float cd_float_in_order(int32_t order)
{
    cd_float_bits number;
    number.bits = order ^ (order >> 31 & INT32_MAX);
    return number.value;
}

/* After this, a sharer may overwrite what the others have read, and read what they have written. */
CD_SHARED void cd_meet_sharers(cd_lane at)
{
#ifdef __CUDA_ARCH__
    __syncwarp(at.mask);
#endif
    (void)at;
}

CD_SHARED void cd_lane_note_largest(cd_lane_sums *sums, double x)
{
    sums->largest = CD_MAX(x, sums->largest);
}

CD_SHARED void cd_lane_sums_merge(cd_lane_sums *sums, const cd_lane_sums *other)
{
    for (int k = 0; k < CD_LANE_SUMS; k++)
        sums->sum[k] += other->sum[k];
    cd_lane_note_largest(sums, other->largest);
}

/* exp(x) for x <= 0, to a float's precision, and never so small that its products are subnormal. libm's
 * would keep a CPU's loops from using vectors. */
CD_SHARED float cd_exp_of_negative(float x)
{
#ifdef __CUDA_ARCH__
    return expf(fmaxf(x, -50));
#else
    cd_float_bits size = {x};
    size.bits = CD_MIN(size.bits & INT32_MAX, ((cd_float_bits){50}).bits);
    x = -size.value;
    /* x = n ln 2 + r, with ln 2 in two parts so that r is exact; then the series of exp(r). */
    const int32_t n = (int32_t)(x * 1.44269504F - 0.5F);
    const float r = x - (float)n * 0.693359375F + (float)n * 2.12194440e-4F;
    const float high = 1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)));
    const cd_float_bits power = {.bits = (n + 127) * (1 << 23)};
    return power.value * (1 + r * (1 + r * (0.5F + r * (1.F / 6 + r * high))));
#endif
}
