/* How well a model's margins fit the labels. */
#pragma once

#include "model/model.h"

enum { CD_MOST_METRICS = 12 };

/* A row whose labels fit the model. */
typedef struct {
    const double *margins; /* with the offset in them */
    const double *labels;  /* of all rows, as are the lists */
    cd_label_lists lists;
    size_t row;
    double weight, offset;
} cd_judged_row;

/* What the metrics need to know of some rows. Its size is fixed, except that a model of two classes takes 16
 * bytes a row for the exact AUC. */
typedef struct {
    const cd_model *model;
    double threshold; /* a response above it predicts the positive class, or the label */
    bool has_offsets;

    uint64_t rows;
    struct cd_sums *sums; /* of all rows, and then of each class or target */
    double *responses;    /* room for a row's */

    size_t ranked, score_capacity, weight_capacity;
    uint64_t *scores;       /* margins, by cd_ordered_bits */
    double *signed_weights; /* negative for the negative class */
} cd_tally;

/* The tally must be zeroed but for its first three fields. */
cd_status cd_tally_open(cd_tally *tally, cd_error *err);

cd_status cd_tally_add(cd_tally *tally, const cd_judged_row *row, cd_error *err);

/* Moves the rows of `part` into `total`. */
cd_status cd_tally_absorb(cd_tally *total, cd_tally *part, cd_error *err);

void cd_tally_free(cd_tally *tally);

typedef struct {
    int count;
    struct {
        const char *name;
        double value; /* NaN if undefined */
    } items[CD_MOST_METRICS];
} cd_metrics;

/* Lists those that apply to the model. */
cd_status cd_tally_metrics(const cd_tally *tally, cd_metrics *metrics, cd_error *err);

/* The classes or targets, and the metrics of one. */
int cd_tally_parts(const cd_tally *tally);
cd_metrics cd_tally_part_metrics(const cd_tally *tally, int part);

/* An integer that is in the same order as the number. */
static inline uint64_t cd_ordered_bits(double x)
{
    uint64_t bits;
    x += 0.0; /* -0 ties with 0 */
    memcpy(&bits, &x, sizeof bits);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}
