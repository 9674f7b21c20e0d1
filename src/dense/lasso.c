#include "dense/lasso.h"

#include <stdlib.h>

cd_status cd_lasso_open(cd_lasso *lasso, int size, cd_error *err)
{
    const size_t n = (size_t)size;
    cd_pool pool = {0};
    *lasso = (cd_lasso){.size = size,
                        .hessian = cd_pool_allocate(&pool, n * n, sizeof(double), err),
                        .terms = cd_pool_allocate(&pool, n, sizeof(cd_lasso_term), err),
                        .noise = cd_pool_allocate(&pool, n, sizeof(double), err),
                        .step = cd_pool_allocate(&pool, n, sizeof(double), err),
                        .gradient = cd_pool_allocate(&pool, n, sizeof(double), err),
                        .direction = cd_pool_allocate(&pool, n, sizeof(double), err),
                        .is_free = cd_pool_allocate(&pool, n, sizeof(bool), err),
                        .kinks = cd_pool_allocate(&pool, 2 * n, sizeof(cd_kink), err)};
    lasso->pool = pool;
    return cd_cholesky_open(&lasso->factor, lasso->hessian, size, &lasso->pool, err);
}

static double diagonal(const cd_lasso *lasso, int j)
{
    return lasso->hessian[(ptrdiff_t)j * lasso->size + j];
}

static bool is_free(const cd_lasso *lasso, int j)
{
    return diagonal(lasso, j) > 0 && cd_penalty_is_free(lasso->terms[j].penalty, lasso->terms[j].end);
}

/* Changes one step, and the gradient with it. */
static void set_step(cd_lasso *lasso, int j, double step)
{
    if (step != lasso->step[j])
        cd_axpy(lasso->size, step - lasso->step[j], lasso->hessian + (ptrdiff_t)j * lasso->size,
                lasso->gradient);
    lasso->step[j] = step;
    lasso->terms[j].end = cd_penalty_after_step(lasso->terms[j].penalty, lasso->terms[j].w, step);
}

/* Returns whether that is at the centre, with the last solution's signs and zeros. */
static bool start(cd_lasso *lasso)
{
    bool is_as_before = true;
    for (int j = 0; j < lasso->size; j++) {
        lasso->step[j] = lasso->terms[j].centre;
        lasso->gradient[j] = lasso->terms[j].gradient;
    }
    for (int j = 0; j < lasso->size; j++) {
        const cd_lasso_term *term = &lasso->terms[j];
        const bool was_free = is_free(lasso, j), was_negative = term->end < 0;
        set_step(lasso, j,
                 was_free ? cd_penalty_best_step(term->penalty, term->w, term->centre, 0)
                          : term->end - term->w);
        is_as_before &= lasso->step[j] == term->centre && is_free(lasso, j) == was_free &&
                        (term->penalty.alpha == 0 || (term->end < 0) == was_negative);
    }
    return is_as_before;
}

/* Coordinate descent, which takes many weights to 0 or away from it at once. Returns how many. */
static int sweep(cd_lasso *lasso, bool lets_in)
{
    int changes = 0;
    for (int j = 0; j < lasso->size; j++) {
        const cd_lasso_term *term = &lasso->terms[j];
        const bool was_free = is_free(lasso, j);
        const double curvature = diagonal(lasso, j), before = term->end;
        /* A weight leaves its corner only for more than rounding. */
        const double slope = cd_soft_threshold(lasso->gradient[j], was_free ? 0 : lasso->noise[j]);
        const double step =
            curvature > 0 ? cd_penalty_best_step(term->penalty, term->w, lasso->step[j] - slope / curvature,
                                                 term->penalty.alpha / curvature)
                          : cd_penalty_flat_step(term->penalty, term->w);
        const double end = cd_penalty_after_step(term->penalty, term->w, step);
        const bool turns = term->penalty.alpha > 0 && before * end < 0;
        const bool leaves = was_free && !cd_penalty_is_free(term->penalty, end);
        if (leaves || turns || (!was_free && lets_in && end != before)) {
            set_step(lasso, j, step);
            changes++;
        }
    }
    return changes;
}

static void find_direction(cd_lasso *lasso)
{
    for (int j = 0; j < lasso->size; j++) {
        lasso->is_free[j] = is_free(lasso, j);
        lasso->direction[j] =
            -lasso->gradient[j] - copysign(lasso->terms[j].penalty.alpha, lasso->terms[j].end);
    }
    cd_cholesky_choose(&lasso->factor, lasso->is_free);
    lasso->slope = -cd_cholesky_solve(&lasso->factor, lasso->direction, lasso->noise);
}

void cd_lasso_find_direction(cd_lasso *lasso)
{
    for (int j = 0; j < lasso->size; j++)
        lasso->gradient[j] = lasso->terms[j].gradient;
    find_direction(lasso);
    lasso->has_direction = true;
}

void cd_lasso_scale(cd_lasso *lasso, double factor)
{
    for (int j = 0; j < lasso->size; j++) {
        lasso->terms[j].gradient *= factor;
        lasso->terms[j].penalty.alpha *= factor;
        lasso->noise[j] *= factor;
        lasso->direction[j] *= factor;
    }
    lasso->slope *= factor * factor;
}

static int by_length(const void *left, const void *right)
{
    const cd_kink *a = left, *b = right;
    return a->length != b->length ? (a->length > b->length ? 1 : -1) : a->term - b->term;
}

/* Those within the whole step, nearest first. */
static int find_kinks(cd_lasso *lasso)
{
    int count = 0;
    for (int j = 0; j < lasso->size; j++) {
        const cd_lasso_term *term = &lasso->terms[j];
        const double d = lasso->direction[j];
        const double to_bound = (d > 0 ? term->penalty.high : term->penalty.low) - term->w;
        const cd_kink bound = {(to_bound - lasso->step[j]) / d, INFINITY, to_bound, j};
        const cd_kink zero = {(-term->w - lasso->step[j]) / d, 2 * term->penalty.alpha * fabs(d), -term->w,
                              j};
        if (d != 0 && bound.length <= 1)
            lasso->kinks[count++] = bound;
        if (zero.jump > 0 && d * term->end < 0 && zero.length <= 1)
            lasso->kinks[count++] = zero;
    }
    qsort(lasso->kinks, (size_t)count, sizeof *lasso->kinks, by_length);
    return count;
}

/* Moves to the best point along the Newton direction, where the slope is slope (1 - t) plus the jumps that
 * have been passed. Returns whether that was the whole step. */
static bool follow_direction(cd_lasso *lasso)
{
    const double slope = lasso->slope;
    if (!(slope < 0))
        return true;
    const int count = find_kinks(lasso);
    const cd_kink *stop = NULL;
    double length = 1;
    for (const cd_kink *kink = lasso->kinks; kink < lasso->kinks + count && !stop && kink->length <= length;
         kink++) {
        length += kink->jump / slope;
        stop = length <= kink->length ? kink : NULL;
    }
    length = stop ? stop->length : length;
    for (int j = 0; j < lasso->size; j++)
        if (lasso->direction[j] != 0)
            set_step(lasso, j,
                     stop && stop->term == j ? stop->step : lasso->step[j] + length * lasso->direction[j]);
    return count == 0;
}

/* A whole step from the centre is the solution if every weight is free all the way. That needs no product
 * with the Hessian. */
static bool solves_smoothly(cd_lasso *lasso)
{
    if (lasso->factor.count < lasso->size || !(lasso->slope < 0) || find_kinks(lasso) > 0)
        return false;
    for (int j = 0; j < lasso->size; j++) {
        lasso->step[j] += lasso->direction[j];
        lasso->terms[j].end = lasso->terms[j].w + lasso->step[j];
    }
    lasso->energy = -lasso->slope;
    return true;
}

void cd_lasso_solve(cd_lasso *lasso, int rounds, double deadline)
{
    const bool keeps_direction = start(lasso) && lasso->has_direction;
    lasso->has_direction = false;
    if (keeps_direction && solves_smoothly(lasso))
        return;
    bool is_level = false; /* the free weights are at their best */
    for (int round = 0; round < rounds && cd_seconds() < deadline; round++) {
        /* Letting weights in at every round could undo the last removal, for ever. */
        if (round > 0 && sweep(lasso, is_level || round == rounds - 1) == 0 && is_level)
            break;
        if (round > 0 || !keeps_direction)
            find_direction(lasso);
        is_level = follow_direction(lasso);
    }
    lasso->energy = 0;
    for (int j = 0; j < lasso->size; j++)
        lasso->energy +=
            (lasso->step[j] - lasso->terms[j].centre) * (lasso->gradient[j] - lasso->terms[j].gradient);
}
