/* Student's t, which with infinite degrees of freedom is the normal. NaN unless they are positive. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* The chance of a value further from 0 than this. */
double cd_two_sided_tail(double statistic, double freedom);

/* The inverse of that. */
double cd_critical_value(double tail, double freedom);

#ifdef __cplusplus
}
#endif
