/* Ranks that divide the rows each keep one run of them on the host, in rank order. Any other process has all
 * rows, and for it the turns below do nothing. */
#pragma once

#include "dataset/dataset.h"

static inline size_t cd_own_count(const cd_dataset *data)
{
    return (size_t)(data->own.end - data->own.first);
}

/* Those of this process's rows that are for training, or else held out, counted from the first of that kind
 * on any rank. */
cd_range cd_own_rows_of_kind(const cd_dataset *data, bool held_out);

/* The held-out ones follow these. */
static inline size_t cd_own_training_count(const cd_dataset *data)
{
    const cd_range rows = cd_own_rows_of_kind(data, false);
    return (size_t)(rows.end - rows.first);
}

/* NULL if this process has all rows. */
static inline const cd_ranks *cd_ranks_of_rows(const cd_dataset *data)
{
    return data->splits_rows ? data->devices->ranks : NULL;
}

/* A walk over all rows is each rank's walk over its own, between these two calls. After the first, `state` is
 * as the rank before left it. After the second, it is as the last one did. It must hold no pointer. */
void cd_await_turn(const cd_dataset *data, void *state, size_t bytes);
void cd_pass_turn(const cd_dataset *data, void *state, size_t bytes);

/* Each rank's sums over its rows become those over all. */
void cd_add_over_rows(const cd_dataset *data, double *sums, size_t count);

/* Of some rows, which every rank has its own of. */
double cd_weight_over_rows(const cd_dataset *data, const cd_labelled_rows *rows);
void cd_labels_over_rows(const cd_dataset *data, const cd_labelled_rows *rows, cd_label_set *set);

/* A row that is to be blamed, and the label that it is blamed for. */
typedef struct {
    bool exists;
    size_t row;
    double label;
} cd_culprit;

/* From each rank's first, numbered among its own rows, to the first of all, numbered among all. */
cd_culprit cd_first_culprit(const cd_dataset *data, cd_culprit own);

/* XXH3 of an array of which this process has its rows' part. */
uint64_t cd_hash_over_rows(const cd_dataset *data, const void *part, size_t bytes, uint64_t seed);
