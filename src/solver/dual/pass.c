/* The work on one output. The bias is the multiplier of the constraint that the imbalance be 0, and is found
 * by the method of multipliers: within an epoch it is the weight of one more column, of constant value. */
#include "solver/dual/state.h"

enum { ROWS_AHEAD = 4, ENTRIES_OF_LINE = 16 };

static inline void add_row(const cd_dual *d, const cd_dual_row *row, double scale, double *w)
{
    const uint32_t *place = d->place;
    const float *value = d->value;
    for (int64_t k = row->start, end = row[1].start; k < end; k++)
        w[place[k]] += scale * (value ? value[k] : 1);
}

static double work_of(const cd_dual *d, int64_t entries, int64_t rows)
{
    return (double)(entries + CD_ENTRIES_OF_ROW * rows) /
           (double)(d->rows[d->row_count].start + CD_ENTRIES_OF_ROW * d->row_count);
}

static double sum_of_squares(const double *w, int64_t count)
{
    double sum = 0;
    for (int64_t j = 0; j < count; j++)
        sum += w[j] * w[j];
    return sum;
}

/* With slack = 1 - y m. */
static inline double loss_of(const cd_dual *d, double slack)
{
    return slack <= 0 ? 0 : d->bend > 0 ? slack * slack : slack;
}

/* The row's term of P - D. */
static inline double gap_of(const cd_dual *d, double slack, double a)
{
    return loss_of(d, slack) - a * (slack - d->bend * a / 2);
}

static inline bool is_held(const cd_dual *d, double slack, double a, double usual_gradient)
{
    const double reach = CD_HELD_GRADIENT * usual_gradient;
    return (a == 0 && slack < -reach) || (a == d->largest_a && slack > reach);
}

static void shuffle(cd_dual_output *o)
{
    for (int64_t i = o->active_count; i > 1; i--) {
        const uint64_t other = (cd_hash(++o->draws) >> 32) * (uint64_t)i >> 32;
        const uint32_t row = o->active[other];
        o->active[other] = o->active[i - 1];
        o->active[i - 1] = row;
    }
}

/* In random order, each row would miss the cache several times over. */
static inline __attribute__((always_inline)) void fetch_ahead(const cd_dual *d, const cd_dual_output *o,
                                                              int64_t i)
{
    if (i + 2 * ROWS_AHEAD >= o->active_count)
        return;
    const uint32_t later = o->active[i + 2 * ROWS_AHEAD];
    __builtin_prefetch(&d->rows[later]);
    __builtin_prefetch(&d->rows[later + 1]);
    __builtin_prefetch(&o->a[later]);
    __builtin_prefetch(&o->y[later]);
    const cd_dual_row *soon = &d->rows[o->active[i + ROWS_AHEAD]];
    const int64_t end = CD_MIN(soon[1].start, soon->start + 8 * ENTRIES_OF_LINE);
    for (int64_t k = soon->start & -ENTRIES_OF_LINE; k < end; k += ENTRIES_OF_LINE) {
        __builtin_prefetch(d->place + k);
        if (d->value)
            __builtin_prefetch(d->value + k);
    }
}

/* Gives each active row its best a. Returns the sum of their gaps as it met them. */
static double run_epoch(const cd_dual *d, cd_dual_output *o)
{
    const double inverse = 1 / d->lambda, usual = o->usual_gradient;
    const double constant =
        d->problem.fits_bias ? CD_CONSTANT_OF_NORM * d->mean_norm + CD_CONSTANT_OF_LAMBDA * d->lambda : 0;
    double gap = 0, squares = 0, imbalance = o->imbalance;
    int64_t kept = 0, entries = 0, moved = 0;
    shuffle(o);
    for (int64_t i = 0; i < o->active_count; i++) {
        fetch_ahead(d, o, i);
        const uint32_t at = o->active[i];
        const cd_dual_row *row = &d->rows[at];
        const double y = o->y[at], a = o->a[at], bias = o->bias + constant * inverse * imbalance;
        const double slack = 1 - y * (cd_dual_product(d, row, o->w) + bias + row->offset);
        entries += row[1].start - row->start;
        if (is_held(d, slack, a, usual))
            continue;
        const double gradient = slack - d->bend * a;
        o->active[kept] = at;
        kept += fabs(gradient) >= CD_SETTLED_GRADIENT * usual;
        const double curvature = row->share * inverse * (row->norm + constant) + d->bend;
        const double step = gradient / CD_MAX(curvature, DBL_MIN);
        const double best = CD_MAX(CD_MIN(a + step, d->largest_a), 0.0);
        if (best == a)
            continue;
        gap += row->share * gap_of(d, slack, a);
        squares += gradient * gradient;
        moved++;
        o->a[at] = best;
        imbalance += row->share * (best - a) * y;
        add_row(d, row, row->share * (best - a) * y * inverse, o->w);
    }
    o->work += work_of(d, entries, o->active_count);
    o->active_count = kept;
    o->usual_gradient = moved > 0 ? sqrt(squares / (double)moved) : usual;
    o->imbalance = imbalance;
    o->bias += constant * inverse * imbalance;
    return moved == 0 ? 0 : gap + (d->problem.fits_bias ? fabs(imbalance) : 0);
}

static void keep_weights(const cd_dual *d, cd_dual_output *o, double objective)
{
    double *kept = d->weights + o->output * d->columns;
    size_t nonzeros = 0;
    for (int64_t j = 0; j < d->columns; j++) {
        kept[j] = o->w[j];
        nonzeros += kept[j] != 0;
    }
    d->biases[o->output] = o->bias;
    o->nonzeros = nonzeros;
    o->objective = d->objectives[o->output] = objective;
}

typedef enum { AT_ZERO, AT_ANY_WEIGHTS, GUESSING_SLOPES } check_kind;

/* Finds P from all rows, and which of them are active. */
static void check(const cd_dual *d, cd_dual_output *o, check_kind kind)
{
    long double loss = 0;
    double gap = 0;
    int64_t count = 0;
    for (int64_t at = 0; at < d->row_count; at++) {
        const cd_dual_row *row = &d->rows[at];
        if (row->share == 0)
            continue;
        const double margin = (kind == AT_ZERO ? 0 : cd_dual_product(d, row, o->w)) + o->bias + row->offset;
        const double slack = 1 - o->y[at] * margin;
        if (kind == GUESSING_SLOPES)
            o->a[at] = d->bend > 0 ? CD_MAX(slack, 0.0) / d->bend : slack > 0;
        loss += row->share * loss_of(d, slack);
        gap += row->share * gap_of(d, slack, o->a[at]);
        o->active[count] = (uint32_t)at;
        count += !is_held(d, slack, o->a[at], o->usual_gradient);
    }
    o->active_count = count;
    o->work += kind == AT_ZERO ? 0 : CD_WORK_OF_CHECK;
    const double objective = (double)loss + d->lambda / 2 * sum_of_squares(o->w, d->columns);
    if (objective < o->objective)
        keep_weights(d, o, objective);
    o->foreseen_gap = (gap + (d->problem.fits_bias ? fabs(o->imbalance) : 0)) / CD_MAX(o->objective, DBL_MIN);
}

/* Raises the bound, from the data itself. Leaves a balanced, and w = w(a). */
static void prove(const cd_dual *d, cd_dual_output *o)
{
    /* The heavier side is scaled down, which keeps each a in its range. */
    long double sides[2] = {0, 0}, linear = 0;
    for (int64_t at = 0; at < d->row_count && d->problem.fits_bias; at++)
        sides[o->y[at] > 0] += d->rows[at].share * o->a[at];
    const double scales[2] = {sides[0] > sides[1] ? (double)(sides[1] / sides[0]) : 1,
                              sides[1] > sides[0] ? (double)(sides[0] / sides[1]) : 1};
    double squares = 0, sizes = 0;
    const double length = sqrt(2 * o->objective / d->lambda), bias = fabs(d->biases[o->output]);
    memset(o->w, 0, (size_t)d->columns * sizeof *o->w);
    for (int64_t at = 0; at < d->row_count; at++) {
        if (o->a[at] == 0)
            continue;
        const cd_dual_row *row = &d->rows[at];
        const double y = o->y[at], a = o->a[at] *= scales[y > 0];
        add_row(d, row, row->share * a * y / d->lambda, o->w);
        linear += row->share * a * (1 - y * row->offset);
        squares += row->share * a * a;
        sizes += row->share * a * (1 + fabs(row->offset) + bias + sqrt(row->norm) * length);
    }
    o->imbalance = 0;
    /* D(t a) = t linear - t^2 quadratic / 2 is greatest at this t. */
    const double quadratic = d->bend * squares + d->lambda * sum_of_squares(o->w, d->columns);
    const double t = linear <= 0 ? 0 : linear < quadratic ? (double)linear / quadratic : 1;
    o->bound = fmax(o->bound, t * ((double)linear - t * quadratic / 2 - CD_ALLOWED_ROUNDING * sizes));
    for (int64_t at = 0; at < d->row_count && t < 1; at++)
        o->a[at] *= t;
    for (int64_t j = 0; j < d->columns && t < 1; j++)
        o->w[j] *= t;
}

/* Returns the best bias at w = 0, if there are no offsets. */
static double label_rows(const cd_dual *d, cd_dual_output *o)
{
    double lead = 0, total = 0;
    for (int64_t at = 0; at < d->row_count; at++) {
        o->y[at] = cd_dual_label(d, at, o->output);
        lead += d->rows[at].share * o->y[at];
        total += d->rows[at].share;
    }
    return !d->problem.fits_bias ? 0 : d->bend > 0 ? lead / total : copysign(1, lead);
}

void cd_dual_begin(const cd_dual *d, cd_dual_output *o, int output)
{
    const bool has_slopes = o->output == output;
    *o = (cd_dual_output){.output = output,
                          .y = o->y,
                          .a = o->a,
                          .w = o->w,
                          .active = o->active,
                          .usual_gradient = INFINITY,
                          .objective = INFINITY};
    const double bias = label_rows(d, o);
    o->bias = d->is_warm ? d->biases[output] : bias;
    memcpy(o->w, d->weights + output * d->columns, (size_t)d->columns * sizeof *o->w);
    if (!has_slopes)
        memset(o->a, 0, (size_t)d->row_count * sizeof *o->a);
    check(d, o, !d->is_warm ? AT_ZERO : has_slopes ? AT_ANY_WEIGHTS : GUESSING_SLOPES);
    if (d->is_warm)
        prove(d, o);
    o->usual_gradient = CD_FIRST_GRADIENT;
    o->foreseen_gap = o->least_gap = o->judged_gap = 1;
}

/* The gap is taken to go on falling as it has since it was last judged. */
static void judge(const cd_dual *d, cd_dual_output *o)
{
    const double rate = log(o->judged_gap / o->least_gap) / (o->work - o->judged_work);
    o->needed_work = rate > 0 ? log(o->least_gap / d->tolerance) / rate : INFINITY;
    o->judged_work = o->work;
    o->judged_gap = o->least_gap;
}

void cd_dual_pass(const cd_dual *d, cd_dual_output *o, bool is_last)
{
    const double aim = fmax(CD_GAP_OF_PASS * o->foreseen_gap, CD_DUAL_AIM * d->tolerance) * o->objective;
    const double most_work = o->work + CD_WORK_OF_PASS;
    for (int epoch = 0; epoch < CD_EPOCHS_OF_PASS; epoch++)
        if (run_epoch(d, o) <= aim || o->work >= most_work || cd_dual_is_late(d))
            break;
    check(d, o, AT_ANY_WEIGHTS);
    const bool proves = o->foreseen_gap <= d->tolerance || is_last || cd_dual_is_late(d);
    if (proves)
        prove(d, o);
    o->least_gap = fmin(o->least_gap, proves ? cd_dual_gap(o) : o->foreseen_gap);
    if (o->work >= fmax(2 * o->judged_work, d->trial_work))
        judge(d, o);
}
