/* With rows' shares c of the whole weight, margins m = x'w + b + offset, and labels y of +1 or -1:
 *
 *   P(w, b) = sum of c loss(y m) + lambda / 2 |w|^2
 *   D(a)    = sum of c (a (1 - y offset) - bend a^2 / 2) - lambda / 2 |w(a)|^2
 *   w(a)    = sum of c a y x / lambda
 *
 * a is the size of a row's slope: from 0 to 1 for the hinge, whose bend is 0, and from 0 up for the squared
 * hinge, whose bend is 1/2. Then D <= P, provided that with a bias the imbalance, sum of c a y, is 0. See
 * Hsieh, Chang, Lin, Keerthi and Sundararajan, "A dual coordinate descent method for large-scale linear SVM",
 * ICML 2008. */
#pragma once

#include "base/memory.h"
#include "model/relative_gap.h"
#include "solver/dual/dual.h"
#include "solver/dual/tuning.h"

typedef struct {
    int64_t start; /* of its entries */
    double share, offset;
    double norm; /* |x|^2 */
} cd_dual_row;

/* One output's problem, which is one thread's work at a time. */
typedef struct {
    int output;
    int8_t *y;
    double *a;
    double *w, bias;
    double imbalance;
    uint32_t *active; /* the rows that an epoch visits */
    int64_t active_count;
    uint64_t draws;
    double usual_gradient; /* the root mean square over the rows that the last epoch moved */

    double objective, bound;        /* the least P, at the kept weights, and the greatest D */
    double foreseen_gap, least_gap; /* relative to the objective: at w, and the least so far */
    size_t nonzeros;
    double work;                    /* in sweeps */
    double judged_work, judged_gap; /* when its progress was last judged */
    double needed_work;             /* from then on */
} cd_dual_output;

struct cd_dual {
    const cd_dataset *data;
    cd_problem problem;
    const double *row_weights;
    int64_t row_count, columns;
    int outputs;
    double bend, largest_a;
    double total_weight, mean_norm;
    cd_pool pool;

    /* From the first fit or start on. Each column has a place, by which all weights are kept. */
    uint32_t *place_of, *column_at;
    double *weights, *biases; /* the best so far: [outputs][places], and [outputs] */
    double *objectives;       /* [outputs]: at those, in the last fit */
    bool is_warm;             /* they are not those of the start at w = 0 */
    bool is_given;            /* by cd_dual_start_from, since the last fit */

    /* From the first fit on. */
    cd_dual_row *rows; /* [row_count + 1] */
    uint32_t *place;
    float *value; /* NULL if all are 1 */
    cd_dual_output *group;
    int group_size;

    double lambda, tolerance, deadline, trial_work; /* of the fit under way */
};

static inline double cd_dual_weight(const cd_dual *d, int64_t row)
{
    return d->row_weights ? d->row_weights[row] : 1;
}

static inline int8_t cd_dual_label(const cd_dual *d, int64_t row, int output)
{
    const cd_problem *p = &d->problem;
    const double *labels = d->data->labels;
    if (p->scheme == CD_ONE_LABEL)
        return labels[row] == p->classes[1] ? 1 : -1;
    return cd_output_label(p->scheme, p->classes, labels, d->data->lists, row, output) > 0 ? 1 : -1;
}

static inline double cd_dual_product(const cd_dual *d, const cd_dual_row *row, const double *w)
{
    const uint32_t *place = d->place;
    const float *value = d->value;
    const int64_t end = row[1].start;
    double even = 0, odd = 0;
    int64_t k = row->start;
    for (; k + 1 < end; k += 2) {
        even += w[place[k]] * (value ? value[k] : 1);
        odd += w[place[k + 1]] * (value ? value[k + 1] : 1);
    }
    return even + odd + (k < end ? w[place[k]] * (value ? value[k] : 1) : 0);
}

static inline double cd_dual_gap(const cd_dual_output *o)
{
    return cd_relative_error(o->objective - o->bound, o->objective, o->bound, 1e-8 * o->objective);
}

static inline double cd_dual_sweeps(const cd_dataset *data, const cd_problem *problem)
{
    const double sweeps = cd_losses[problem->loss.kind].has_kink ? CD_SWEEPS_OF_KINK : CD_SWEEPS_OF_SMOOTH;
    if (data->features > data->rows)
        return sweeps * CD_SWEEPS_OF_WIDE;
    return data->features <= CD_LARGEST_HEAD ? sweeps * CD_SWEEPS_OF_NARROW : sweeps;
}

static inline bool cd_dual_is_late(const cd_dual *d)
{
    return isfinite(d->deadline) && cd_seconds() >= d->deadline;
}

/* dual.c */

/* In sweeps, for one output, from the data's shape. */
double cd_dual_expected_work(const cd_dataset *data, const cd_problem *problem, double mean_norm,
                             double lambda);

/* Makes the rows and the group, unless they are there. */
cd_status cd_dual_prepare(cd_dual *d, cd_error *err);

/* pass.c */

/* Takes up an output at its kept weights. */
void cd_dual_begin(const cd_dual *d, cd_dual_output *o, int output);

/* Some epochs over the active rows, a check of all rows, and the proof if that foresees the tolerance or no
 * pass will follow. */
void cd_dual_pass(const cd_dual *d, cd_dual_output *o, bool is_last);
