#include "train/summary/covariance.h"

#include "base/memory.h"

#include <stdlib.h>

enum { PANEL = 64 };

/* A term under this share of the largest is what elimination leaves of 0. */
static const double least_term = 1e-6;

static double *row_of(cd_dense matrix, int row)
{
    return matrix.at + (ptrdiff_t)row * matrix.stride;
}

/* The Gram matrix's own bias is b + sum of shift w. */
void cd_null_direction(const cd_information *information, int j, double *direction)
{
    const double *row = row_of(information->inverse_root, j), *lengths = information->lengths;
    double largest = 0, of_bias = 0, terms = 0;
    for (int k = 0; k <= j; k++)
        largest = fmax(largest, fabs(row[k]) * lengths[k]);
    for (int k = 0; k < information->unknowns.size; k++) {
        direction[k] = k == j || fabs(row[k]) * lengths[k] > least_term * largest ? row[k] : 0;
        of_bias -= information->unknowns.shift[k] * direction[k];
        terms += fabs(information->unknowns.shift[k] * direction[k]);
    }
    if (information->fits_bias)
        direction[0] = fabs(of_bias) > least_term * terms ? of_bias : 0;
}

/* -1 for a bias that is not fitted. */
static int unknown_of(const cd_information *information, const cd_contribution *part)
{
    const cd_keyed_values *places = &information->unknowns.places;
    return part->from < places->count ? (int)places->values[part->from] : information->fits_bias - 1;
}

static void mark_separated(const cd_information *information, const cd_raw_scale *raw,
                           const double *direction, double *variances)
{
    const cd_contribution *part = raw->contributions, *end = part + raw->contribution_count;
    while (part < end) {
        const size_t feature = part->to;
        double sum = 0, terms = 0;
        for (; part < end && part->to == feature; part++) {
            const int unknown = unknown_of(information, part);
            const double term = unknown < 0 ? 0 : part->factor * direction[unknown];
            sum += term;
            terms += fabs(term);
        }
        if (fabs(sum) > least_term * terms)
            variances[feature] = NAN;
    }
}

/* u = M t for each of a panel of features, as its columns. */
static void multiply_panel(const cd_information *information, const cd_raw_scale *raw, size_t first,
                           cd_dense u)
{
    const int size = information->unknowns.size;
    cd_range parts = {0, (int64_t)raw->contribution_count};
    CD_BISECT(parts, raw->contributions[middle].to < first);
    const cd_contribution *part = raw->contributions + parts.first,
                          *end = raw->contributions + raw->contribution_count;
    for (; part < end && part->to < first + (size_t)u.columns; part++) {
        const int unknown = unknown_of(information, part);
        const bool is_bias = information->fits_bias && unknown == 0;
        for (int i = unknown; unknown >= 0 && i < size; i++) {
            const double *row = row_of(information->inverse_root, i);
            if (!information->dependent[i])
                row_of(u, i)[part->to - first] +=
                    part->factor *
                    (is_bias ? -cd_dot(i + 1, row, information->unknowns.shift) : row[unknown]);
        }
    }
}

static void find_panel(const cd_information *information, const cd_raw_scale *raw, const cd_dense *meat,
                       size_t first, double *room, double *variances)
{
    const int size = information->unknowns.size, count = (int)CD_MIN(raw->count - first, (size_t)PANEL);
    const size_t cells = (size_t)size * PANEL;
    const cd_dense u = {room, size, count, PANEL}, z = {room + cells, size, count, PANEL};
    multiply_panel(information, raw, first, u);
    if (meat) {
        cd_add_product(z, information->inverse_root, u);
        memset(u.at, 0, cells * sizeof *u.at);
        cd_add_product(u, *meat, z);
    }
    for (int i = 0; i < size; i++)
        for (int j = 0; j < count; j++)
            variances[first + (size_t)j] += row_of(u, i)[j] * row_of(meat ? z : u, i)[j];
}

cd_status cd_find_variances(const cd_information *information, const cd_raw_scale *raw, const cd_dense *meat,
                            double *variances, cd_error *err)
{
    const size_t size = (size_t)information->unknowns.size;
#pragma omp parallel for schedule(dynamic) if (raw->count > PANEL)
    for (size_t first = 0; first < raw->count; first += PANEL) {
        if (cd_seconds() >= information->unknowns.deadline)
            continue;
        cd_error own = {0};
        double *room = cd_allocate(size * 2 * PANEL, sizeof *room, &own);
        if (room)
            find_panel(information, raw, meat, first, room, variances);
        free(room);
#pragma omp critical
        cd_error_pass(err, &own);
    }
    double *direction = cd_allocate(size, sizeof *direction, err);
    for (int j = 0; direction && j < (int)size; j++) {
        if (information->dependent[j] && !information->aliased[j]) {
            cd_null_direction(information, j, direction);
            mark_separated(information, raw, direction, variances);
        }
    }
    free(direction);
    return err->status;
}
