/* The sums and the formulas that both backends share. */
#include "core/loss.h"
#include "core/sums.h"
#include "solver/progress.h"
#include "support/support.h"

#include <stdlib.h>

static double drawn(uint64_t seed, uint64_t i)
{
    const uint64_t bits = cd_hash_pair(seed, i);
    return ldexp((double)(int32_t)bits, (int)(bits >> 40) % 200 - 100);
}

Test(sums, do_not_depend_on_order_or_grouping)
{
    enum { TERMS = 1000, GROUPS = 7 };
    for (uint64_t seed = 0; seed < 50; seed++) {
        cd_exact_sum forward = {0}, merged = {0}, groups[GROUPS] = {{0}};
        long double expected = 0, largest = 0;
        for (uint64_t i = 0; i < TERMS; i++) {
            cd_exact_add(&forward, drawn(seed, i));
            cd_exact_add(&groups[cd_hash(i) % GROUPS], drawn(seed, TERMS - 1 - i));
            expected += drawn(seed, i);
            largest = fmaxl(largest, fabs(drawn(seed, i)));
        }
        for (int group = 0; group < GROUPS; group++)
            cd_exact_merge(&merged, groups[group]);
        cr_assert_arr_eq(&forward, &merged, sizeof forward);
        cr_assert_leq(fabsl(cd_exact_value(forward) - expected), 1e-14L * largest);
    }
}

Test(sums, count_and_carry_what_is_not_finite)
{
    cd_exact_sum count = {0}, spoiled = {0};
    for (int i = 0; i < 10; i++)
        cd_exact_count(&count, i % 3 == 0);
    cr_assert_eq(cd_exact_value(count), 4);
    cd_exact_add(&spoiled, INFINITY);
    cd_exact_add(&spoiled, 1e300);
    cr_assert(isnan(cd_exact_value(spoiled)));
}

/* Finite differences give the derivatives, and Fenchel's equality gives the conjugate. */
Test(losses, agree_with_their_derivatives_and_conjugates)
{
    static const double margins[] = {-3, -0.4, 0.3, 2.2}, step = 1e-5;
    for (int kind = 0; kind < CD_LOSS_COUNT; kind++) {
        const cd_loss loss = {(cd_loss_kind)kind, 1.4};
        const double y = cd_losses[kind].labels == CD_TWO_CLASSES ? -1 : 2.5;
        for (size_t i = 0; i < CD_LENGTH(margins) && kind != CD_SOFTMAX; i++) {
            const double m = margins[i];
            const cd_derivatives d = cd_loss_derivatives(loss, m, y);
            assert_near(d.slope,
                        (cd_loss_value(loss, m + step, y) - cd_loss_value(loss, m - step, y)) / (2 * step),
                        1e-7);
            assert_near(d.curvature,
                        (cd_loss_derivatives(loss, m + step, y).slope -
                         cd_loss_derivatives(loss, m - step, y).slope) /
                            (2 * step),
                        1e-7);
            assert_near(cd_loss_conjugate(loss, d.slope, y), d.slope * m - cd_loss_value(loss, m, y), 1e-9);
        }
    }
}

/* With an error of 1 / k^p after round k, the estimate must not fall far short, however small the
 * last step. */
Test(trend, is_not_fooled_by_slow_progress)
{
    static const double powers[] = {0.5, 1, 2};
    for (size_t i = 0; i < CD_LENGTH(powers); i++) {
        cd_progress progress = {0};
        cd_error err = {0};
        cd_progress_extend(&progress, 10, 1, &err);
        for (int k = 1; k <= 300; k++) {
            cd_progress_extend(&progress, pow(k, -powers[i]), 1, &err);
            cr_assert_geq(cd_progress_remaining(&progress), 0.45 * pow(k, -powers[i]), "power %g, round %d",
                          powers[i], k);
        }
        cr_assert_leq(cd_progress_remaining(&progress), 4 * pow(300, -powers[i]));
        free(progress.objective);
    }
}

Test(losses, logistic_keeps_its_digits_at_any_margin)
{
    for (int step = -7000; step <= 7000; step++) {
        const double margin = step / 10.1;
        const long double expected = log1pl(expl(-margin));
        cr_assert_leq(fabsl(cd_loss_value((cd_loss){CD_LOGISTIC, 0}, margin, 1) / expected - 1), 1e-15L,
                      "at %g", margin);
    }
}
