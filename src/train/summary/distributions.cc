#include "train/summary/distributions.h"

#include <boost/math/distributions/students_t.hpp>

namespace
{
using namespace boost::math::policies;

/* Errors become NaN or infinity, so nothing is thrown. */
using student = boost::math::students_t_distribution<
    double, policy<domain_error<ignore_error>, pole_error<ignore_error>, overflow_error<ignore_error>,
                   evaluation_error<ignore_error>, rounding_error<ignore_error>, promote_double<false>>>;
} // namespace

double cd_two_sided_tail(double statistic, double freedom)
{
    return 2 * cdf(student(freedom), -std::fabs(statistic));
}

double cd_critical_value(double tail, double freedom)
{
    return -quantile(student(freedom), tail / 2);
}
