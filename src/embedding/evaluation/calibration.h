/* What was predicted against what happened, for groups of rows. */
#pragma once

#include "model/metrics.h"

/* Sums over some rows. Divided by the weight, the last two are means. */
typedef struct {
    double weight, predicted, actual;
} cd_outcome;

/* Whether a row's offset is the logarithm of an exposure. That then multiplies its weight, so that the means
 * are rates. */
bool cd_counts_exposure(const cd_tally *tally);

/* One row's, under the tally's model. With many classes, the event is that the likeliest is right. Without
 * probabilities, a class is predicted as 1 or 0. `*score` rises with the prediction. The row must be the last
 * that the tally took, and have some weight. */
cd_outcome cd_outcome_of(const cd_tally *tally, const cd_judged_row *row, double *score);

/* Rows to be ranked by their scores, at 32 bytes each. Starts zeroed. */
typedef struct {
    size_t count, score_capacity, outcome_capacity;
    uint64_t *scores;
    cd_outcome *outcomes;
    uint32_t *order; /* once sorted */
} cd_ranking;

cd_status cd_ranking_add(cd_ranking *ranking, double score, cd_outcome outcome, cd_error *err);

/* Moves the rows of `part` into `total`. */
cd_status cd_ranking_absorb(cd_ranking *total, cd_ranking *part, cd_error *err);

/* After the last row. */
cd_status cd_ranking_sort(cd_ranking *ranking, cd_error *err);

/* Cuts the sorted rows into groups of equal weight, lowest scores first. Rows of one score count as one,
 * which two groups may share, so the order of the input changes nothing. To be freed; NULL on failure. */
cd_outcome *cd_ranking_groups(const cd_ranking *ranking, size_t count, cd_error *err);

void cd_ranking_free(cd_ranking *ranking);

/* The rows of each level of a column. Starts zeroed. */
typedef struct {
    cd_name_list names;
    cd_outcome *outcomes;
    uint64_t *rows;
    size_t outcome_capacity, row_capacity;
} cd_levels;

cd_status cd_levels_add(cd_levels *levels, const char *name, size_t size, cd_outcome outcome, cd_error *err);

/* Moves the rows of `part` into `total`. */
cd_status cd_levels_absorb(cd_levels *total, cd_levels *part, cd_error *err);

/* The levels' positions: numbers first and ascending, then the others by name. To be freed; NULL on failure.
 */
int *cd_levels_in_order(const cd_levels *levels, cd_error *err);

void cd_levels_free(cd_levels *levels); /* Leaves it zeroed. */
