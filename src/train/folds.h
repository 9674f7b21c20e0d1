/* The folds of cross-validation, as row weights. Rows of weight 0 have no effect on them. */
#pragma once

#include "dataset/dataset.h"

/* Set `data` and `rows`, which are borrowed, and leave the rest zero. All ranks make the same calls. */
typedef struct {
    const cd_dataset *data;
    cd_labelled_rows rows; /* this process's, for training */
    int count;
    uint16_t *of_row;
    double *weights; /* each fold's total, which is positive */
} cd_folds;

/* Deals the rows at random, giving each fold an even share of them and of each of `classes`, which may be
 * empty. Fails if there are fewer rows than folds. */
cd_status cd_folds_assign(cd_folds *folds, int count, const cd_label_set *classes, uint64_t seed,
                          cd_error *err);

/* Makes a fold of each distinct number in `names`, which has one for each row. `source` is for messages. */
cd_status cd_folds_from_names(cd_folds *folds, const double *names, const char *source, cd_error *err);

/* The same, but if there are more than `count`, which may be 0 for any number, deals them to so many folds.
 */
cd_status cd_folds_from_groups(cd_folds *folds, const double *groups, int count, uint64_t seed,
                               const char *source, cd_error *err);

/* Fails if one fold has all the rows of a class, which the others then could not learn. */
cd_status cd_folds_check_classes(const cd_folds *folds, const cd_label_set *classes,
                                 const cd_name_list *names, cd_error *err);

/* Writes each fold's weighted mean of the saturated loss. */
void cd_folds_saturated_losses(const cd_folds *folds, cd_loss loss, double *means);

/* Writes a weight for each row: its own if it is `inside` the fold, or outside it, as asked; else 0. */
void cd_folds_select(const cd_folds *folds, int fold, bool inside, double *weights);

void cd_folds_free(cd_folds *folds);
