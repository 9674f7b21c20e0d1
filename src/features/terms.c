/* Which features the settled columns and their crosses give. */
#include "features/state.h"

#include "base/ranges.h"

#include <stdio.h>
#include <stdlib.h>

void cd_name_bin(const cd_column *column, size_t bin, char name[CD_SPELLING_BYTES])
{
    const double low = column->knots[bin], high = column->knots[CD_MIN(bin + 1, column->length - 1)];
    const double before = bin > 0 ? column->knots[bin - 1] : -INFINITY,
                 after = bin + 2 < column->length ? column->knots[bin + 2] : INFINITY;
    const double edges[] = {low, high},
                 gaps[] = {fmin(low - before, high - low), fmin(high - low, after - high)};
    int digits[2];
    for (int i = 0; i < 2; i++) { /* enough to tell an edge from its neighbours, and for its whole part */
        const double size = fmax(fabs(edges[i]), 1e-300);
        digits[i] = (int)fmin(fmax(fmax(log10(size / gaps[i]) + 3, log10(size) + 1), 6), 17);
    }
    (void)snprintf(name, CD_SPELLING_BYTES, "[%.*g,%.*g%c", digits[0], low, digits[1], high,
                   bin + 2 < column->length ? ')' : ']');
}

size_t cd_bin_of(const cd_column *column, double x)
{
    cd_range above = {1, CD_MAX((int64_t)column->length - 1, 1)};
    CD_BISECT(above, column->knots[middle] <= x);
    return (size_t)above.first - 1;
}

static bool has_part(const cd_column *column, cd_part part)
{
    if (part == CD_WHOLE_CELL)
        return column->kind != CD_EMPTY;
    return column->kind == CD_DATE && (part == CD_HOUR ? column->has_hour : column->has_day);
}

/* Returns whether the cross has features. */
static bool check_cross(const cd_encoding *e, const cd_term *cross, cd_error *err)
{
    bool has_features = true;
    for (const cd_term_factor *factor = cross->factors; factor < cross->factors + cross->count; factor++) {
        const cd_column *column = &e->columns[factor->column];
        has_features &= has_part(column, factor->part);
        if (column->kind > CD_DATE || column->basis == CD_SPLINE)
            cd_fail_usage(err, "--cross takes categories, numbers, bins and dates, but '%s' is a %s",
                          column->name, column->basis == CD_SPLINE ? "spline" : cd_kind_names[column->kind]);
        if (factor->part != CD_WHOLE_CELL && column->kind != CD_DATE && column->kind != CD_EMPTY)
            cd_fail_usage(err, "--cross takes the %s of '%s', which is not a date",
                          cd_part_names[factor->part], column->name);
    }
    return has_features;
}

/* Whether the model has the term of just those factors whose bits are set; with none, the bias. */
static bool has_term(const cd_tabular *table, const cd_encoding *e, size_t first_cross, const cd_term *term,
                     int bits)
{
    const int count = __builtin_popcount((unsigned)bits);
    if (count == 0)
        return table->use.fits_bias;
    if (count == 1)
        return cd_has_role(&e->columns[term->factors[__builtin_ctz((unsigned)bits)].column], CD_FEATURE);
    for (const cd_term *other = e->terms + first_cross; other < e->terms + e->term_count; other++) {
        int shared = 0;
        for (int f = 0; f < term->count; f++)
            for (int g = 0; g < other->count; g++)
                shared += bits >> f & 1 && term->factors[f].column == other->factors[g].column &&
                          term->factors[f].part == other->factors[g].part;
        if (shared == count && other->count == count)
            return true;
    }
    return false;
}

/* Dropping a level or centring a number leaves the model's reach as it is only if the term without that
 * factor can make up for it (Chambers and Hastie, "Statistical Models in S", 1992, chapter 2). Without a
 * bias, the first column that has all its levels stands in for one. */
static void settle_term(const cd_tabular *table, cd_encoding *e, size_t first_cross, cd_term *term,
                        bool *has_constant)
{
    const int all = (1 << term->count) - 1;
    int slopes = 0;
    for (int f = 0; f < term->count; f++) {
        cd_term_factor *factor = &term->factors[f];
        const char **reference = &e->columns[factor->column].references[factor->part];
        const bool is_asked = table->plans[factor->column].references[factor->part];
        slopes |= cd_is_slope(e, *factor) << f;
        factor->has_reference =
            *reference && (term->count == 1 ? *has_constant || is_asked
                                            : has_term(table, e, first_cross, term, all ^ 1 << f));
        if (*reference && term->count == 1 && !factor->has_reference) {
            *has_constant = true;
            *reference = NULL;
        }
    }
    term->centred = true;
    for (int left_out = slopes; left_out > 0; left_out = (left_out - 1) & slopes)
        term->centred &= has_term(table, e, first_cross, term, all ^ left_out);
}

cd_status cd_make_terms(const cd_tabular *table, cd_encoding *e, cd_error *err)
{
    const cd_term *crosses = e->terms;
    const size_t cross_count = e->term_count;
    e->term_count = 0;
    e->terms =
        cd_pool_allocate(&e->pool, CD_PART_COUNT * e->column_count + cross_count, sizeof *e->terms, err);
    if (!e->terms)
        return err->status;
    for (size_t c = 0; c < e->column_count; c++)
        for (cd_part part = 0; part < CD_PART_COUNT; part++)
            if (cd_has_role(&e->columns[c], CD_FEATURE) && has_part(&e->columns[c], part))
                e->terms[e->term_count++] =
                    (cd_term){.count = 1, .factors = {{.column = (int)c, .part = part}}};
    const size_t first_cross = e->term_count;
    for (size_t i = 0; i < cross_count; i++)
        if (check_cross(e, &crosses[i], err))
            e->terms[e->term_count++] = crosses[i];
    bool has_constant = table->use.fits_bias;
    for (size_t t = 0; t < e->term_count; t++)
        settle_term(table, e, first_cross, &e->terms[t], &has_constant);
    return err->status;
}
