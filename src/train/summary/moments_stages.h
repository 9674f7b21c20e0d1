/* Stages that give what a coefficient table needs of each row. Here a row has the user's weight. */
#pragma once

#include "solver/descent/blocks_stages.h"

/* The curvature that the model expects of the row, which is Fisher's information. It is the row's own unless
 * the link is not the canonical one. */
CD_SHARED double cd_expected_curvature(cd_loss loss, bool log_link, double m, double y)
{
    return cd_loss_derivatives(loss, m, log_link ? exp(m) : y).curvature;
}

/* With v as the row's weight, g as its slope and h as its expected curvature: */
typedef enum {
    CD_BY_WEIGHT,        /* v */
    CD_BY_INFORMATION,   /* v h */
    CD_BY_SQUARED_SCORE, /* v g^2, for v rows alike; (v g)^2 for v trials */
    CD_BY_SCORE,         /* v g */
} cd_weighing;

/* Leaves that number in `curvature`. */
typedef struct {
    cd_row_state rows;
    cd_weighing by;
    bool log_link;
    double least_loss; /* a row of a class or of a count of 0 whose v loss is less has been separated */
} cd_weigh_for_gram_args;

CD_SHARED void cd_stage_weigh_for_gram(const cd_weigh_for_gram_args *a, int64_t row)
{
    const cd_row_state *r = &a->rows;
    const double v = r->weight ? r->weight[row] : 1, m = r->margin[row], y = r->target[row];
    r->curvature[row] = a->by == CD_BY_WEIGHT ? v : 0;
    if (v == 0 || a->by == CD_BY_WEIGHT ||
        (a->least_loss > 0 && (y == 0 || (fabs(y) == 1 && !a->log_link)) &&
         v * cd_loss_value(r->loss, m, y) < a->least_loss))
        return;
    const double g = cd_loss_derivatives(r->loss, m, y).slope;
    r->curvature[row] = v * (a->by == CD_BY_INFORMATION ? cd_expected_curvature(r->loss, a->log_link, m, y)
                             : a->by == CD_BY_SCORE     ? g
                                                        : g * g * (r->loss.kind == CD_BINOMIAL ? v : 1));
}

/* Orders all columns, longest first. */
typedef struct {
    cd_column_state columns;
} cd_rank_by_length_args;

CD_SHARED void cd_stage_rank_by_length(const cd_rank_by_length_args *a, int64_t column)
{
    const cd_column_state *c = &a->columns;
    c->priority[column] = cd_priority_by_size((double)cd_total_length(&c->x, column), c->x.keys[column]);
}

/* What v loss lacks of the negative log-likelihood. For gamma it is v ln(y), from which that follows once the
 * dispersion is known. */
CD_SHARED double cd_label_term(cd_loss loss, double v, double y)
{
    const double t = loss.parameter;
    if (loss.kind == CD_BINOMIAL)
        return lgamma(v * y + 1) + lgamma(v - v * y + 1) - lgamma(v + 1);
    if (loss.kind == CD_NEGATIVE_BINOMIAL)
        return v * (y * log(t) + lgamma(t) + lgamma(y + 1) - lgamma(y + t));
    return loss.kind == CD_POISSON ? v * lgamma(y + 1) : loss.kind == CD_GAMMA ? v * log(y) : 0;
}

typedef struct {
    cd_row_state rows;
    bool log_link;
} cd_sum_fit_args;

enum {
    CD_FIT_ROWS,        /* of positive weight */
    CD_FIT_SATURATED,   /* v times the least loss that the label allows */
    CD_FIT_EXCESS,      /* v (loss - that) */
    CD_FIT_PEARSON,     /* v g^2 / h */
    CD_FIT_LABEL_TERMS, /* cd_label_term */
};

CD_SHARED void cd_stage_sum_fit(const cd_sum_fit_args *a, int64_t row, cd_ordered_sums *sums)
{
    const cd_row_state *r = &a->rows;
    const double v = r->weight ? r->weight[row] : 1, m = r->margin[row], y = r->target[row];
    if (v == 0)
        return;
    const double least = cd_least_loss(r->loss, a->log_link, y), g = cd_loss_derivatives(r->loss, m, y).slope;
    sums->sum[CD_FIT_ROWS]++;
    sums->sum[CD_FIT_SATURATED] += v * least;
    sums->sum[CD_FIT_EXCESS] += v * (cd_loss_value(r->loss, m, y) - least);
    sums->sum[CD_FIT_PEARSON] += g == 0 ? 0 : v * g * g / cd_expected_curvature(r->loss, a->log_link, m, y);
    sums->sum[CD_FIT_LABEL_TERMS] += cd_label_term(r->loss, v, y);
}
