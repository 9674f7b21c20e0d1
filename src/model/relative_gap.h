/* The gap that is reported: a bound on the error, relative to the smallest size that the optimum can have. */
#pragma once

#include "base/portable.h"

#include <float.h>

/* The optimum lies between `bound` and `objective`. Sizes under `least_size` count as that. */
static inline double cd_relative_error(double error, double objective, double bound, double least_size)
{
    const double size = bound * objective > 0 ? fmin(fabs(bound), fabs(objective)) : 0;
    return error <= 0 ? 0 : fmin(error / fmax(size, least_size), DBL_MAX);
}

/* The objectives of independent outputs. It starts zeroed. */
typedef struct {
    double objective, largest_gap;
    double error, size; /* the sums of gap |objective| and of |objective| */
} cd_output_sum;

static inline void cd_add_output(cd_output_sum *sum, double objective, double gap)
{
    sum->objective += objective;
    sum->largest_gap = fmax(sum->largest_gap, gap);
    sum->error += gap * fabs(objective);
    sum->size += fabs(objective);
}

/* The largest gap is one for the sum too, unless objectives of both signs cancel in it. */
static inline double cd_gap_of_sum(const cd_output_sum *sum)
{
    const double size = fabs(sum->objective);
    if (!(sum->size > size))
        return sum->largest_gap;
    return fmax(sum->largest_gap, fmin(sum->error / fmax(size - sum->error, DBL_MIN), DBL_MAX));
}
