/* A trained model on the host. */
#ifndef CD_CORE_MODEL_H
#define CD_CORE_MODEL_H

#include "core/classes.h"
#include "core/error.h"

/* Owns every array. A zeroed model is empty and may be freed. */
typedef struct {
    cd_loss loss;
    int outputs;     /* the number of classes for softmax, else 1 */
    int class_count; /* 0 for regression */
    double *classes; /* labels, ascending */

    size_t count;
    uint64_t *keys;  /* ascending */
    double *weights; /* [count][outputs] */
    double *bias;    /* [outputs] */

    double alpha, lambda;
    bool fits_bias, needs_offsets;
    char *options; /* a JSON object of the other options that shaped the model, or NULL */

    /* What an online update goes on from. Both arrays are [count + 1][outputs], the bias last, or NULL. */
    double total_weight; /* of all rows learned from */
    double *squares;     /* FTRL's n; from `train`, the sum over rows of (row weight * slope * x)^2 */
    double *linear;      /* FTRL's z; NULL until the first update */
} cd_model;

/* Allocates zeroed keys, weights and bias for `count` keys and `model->outputs` outputs. */
cd_status cd_model_allocate(cd_model *model, size_t count, cd_error *err);

size_t cd_model_nonzeros(const cd_model *model);

void cd_model_free(cd_model *model); /* Leaves it zeroed. */

#endif
