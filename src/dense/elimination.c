/* Gaussian elimination of [G | I], by panels of rows. What is left of G stays in the upper triangle, and what
 * becomes of I grows in the lower. */
#include "dense/elimination.h"

#include "base/memory.h"
#include "base/portable.h"

#include <stdlib.h>

enum { PANEL = 64 };

/* A residual's square under this share of the squares of its terms is rounding: that of long sums of doubles,
 * or that of values which were dependent before they became floats. */
static const double least_share = 1e-12;

typedef struct {
    cd_dense gram;
    bool *dependent;
    double *squares;         /* G's diagonal */
    double *panel, *negated; /* [PANEL][size] */
} elimination;

static double *row_of(cd_dense matrix, int row)
{
    return matrix.at + (ptrdiff_t)row * matrix.stride;
}

/* Finishes row j, and takes it from the panel's later rows. Leaves in `pivot_row` its part of M up to the
 * panel's end, and its part of the Cholesky factor from there on; or zeros, if it is dependent. */
static void eliminate_row(const elimination *e, int j, int end, double *pivot_row)
{
    const int size = e->gram.rows;
    double *row = row_of(e->gram, j), terms = e->squares[j];
    const double pivot = row[j];
    for (int k = 0; k < j; k++)
        terms += row[k] * row[k] * e->squares[k];
    e->dependent[j] |= !(pivot > least_share * terms);
    row[j] = 1;
    memset(pivot_row, 0, (size_t)size * sizeof *row);
    if (!e->dependent[j]) {
        for (int k = 0; k < size; k++)
            row[k] /= sqrt(pivot);
        for (int i = j + 1; i < end; i++) {
            cd_axpy(j + 1, -row[i], row, row_of(e->gram, i));
            cd_axpy(size - i, -row[i], row + i, row_of(e->gram, i) + i);
        }
        memcpy(pivot_row, row, (size_t)(j + 1) * sizeof *row);
        memcpy(pivot_row + end, row + end, (size_t)(size - end) * sizeof *row);
    }
    memset(row + j + 1, 0, (size_t)(size - j - 1) * sizeof *row);
}

/* Takes a panel of `depth` rows, which ends at `end`, from the panel that starts at `first`. */
static void update_panel(const elimination *e, int depth, int end, int first)
{
    const int size = e->gram.rows, rows = CD_MIN(PANEL, size - first);
    const cd_dense factors = {e->negated + first, depth, rows, size};
    double *to = row_of(e->gram, first);
    cd_add_product((cd_dense){to, rows, end, e->gram.stride}, factors,
                   (cd_dense){e->panel, depth, end, size});
    cd_add_product((cd_dense){to + first, rows, size - first, e->gram.stride}, factors,
                   (cd_dense){e->panel + first, depth, size - first, size});
}

cd_status cd_eliminate(cd_dense gram, bool *dependent, double deadline, cd_error *err)
{
    const int size = gram.rows;
    double *room = cd_allocate(1 + 2 * PANEL, (size_t)size * sizeof *room, err);
    if (!room || cd_blas_open(err) != CD_OK) {
        free(room);
        return err->status;
    }
    const elimination e = {gram, dependent, room, room + size, room + (ptrdiff_t)(1 + PANEL) * size};
    for (int j = 0; j < size; j++) {
        e.squares[j] = row_of(gram, j)[j];
        memset(row_of(gram, j), 0, (size_t)j * sizeof(double));
    }
    for (int first = 0; first < size && cd_seconds() < deadline; first += PANEL) {
        const int end = CD_MIN(first + PANEL, size);
        for (int j = first; j < end; j++)
            memset(row_of(gram, j) + first, 0, (size_t)(j - first) * sizeof(double));
        for (int j = first; j < end; j++)
            eliminate_row(&e, j, end, e.panel + (ptrdiff_t)(j - first) * size);
        for (ptrdiff_t at = 0; at < (ptrdiff_t)(end - first) * size; at++)
            e.negated[at] = -e.panel[at];
#pragma omp parallel for schedule(dynamic) if (size - end > PANEL)
        for (int later = end; later < size; later += PANEL)
            update_panel(&e, end - first, end, later);
    }
    free(room);
    return CD_OK;
}
