/* A trained model on the host. */
#pragma once

#include "base/name_list.h"
#include "model/outputs.h"

/* Numbers for some keys. A zeroed one is empty and may be freed. */
typedef struct {
    size_t count;
    uint64_t *keys;  /* ascending */
    double *numbers; /* [count][width] */
} cd_keyed_numbers;

cd_keyed_numbers cd_keyed_numbers_copy(const cd_keyed_numbers *from, size_t width, cd_error *err);

/* Owns every array. A zeroed model is empty and may be freed. */
typedef struct {
    cd_loss loss;
    cd_scheme scheme;
    int outputs;        /* as cd_scheme_outputs counts them */
    int class_count;    /* 0 for regression */
    double *classes;    /* labels, ascending */
    cd_name_list names; /* none; or the classes', whose labels are then 0, 1, 2 and so on; or the targets' */

    struct cd_encoding *encoding; /* NULL unless it was trained on a table */

    size_t count;
    uint64_t *keys;    /* ascending */
    double *weights;   /* [count][outputs] */
    double *bias;      /* [outputs] */
    float *deviations; /* [count]: of the features in training, or -1 where that is unknown; or NULL */

    double alpha, lambda;
    bool fits_bias, needs_offsets;
    bool compact;          /* keys whose weights are all 0 were left out */
    char *options;         /* a JSON object of the other options that shaped the model, or NULL */
    size_t matrix_columns; /* of the dense matrix that it was trained on, or 0 */

    /* What an online update goes on from; docs/online.md has the symbols. */
    double total_weight; /* of all rows learned from */
    double *squares;     /* n, [count + 1][outputs] with the bias last; NULL if there is no state */
    double *linear;      /* z, likewise; NULL until the first update */
    double *scales;      /* [count]; NULL in the models of 0.1.0, which have nothing that follows */
    double eta;          /* 0 until one is given */
    double shrinkage, shrinkage_curvature;
    size_t learned_count;
    uint64_t *learned; /* the checksums of the latest files that `--once` let through, oldest first */

    /* The rest of the problem that `train` solved. */
    bool default_lambda; /* lambda is 1 / total_weight, and stays so */
    bool positive;
    double *moments;                  /* [count][2] if standardised: the weighted sums of x and of x^2 */
    cd_keyed_numbers factors, bounds; /* of widths 1 and 2, also for keys that the model lacks */
    double *class_weights;            /* [class_count], or NULL */
} cd_model;

/* Allocates zeroed keys, weights and bias for `count` keys and `model->outputs` outputs. */
cd_status cd_model_allocate(cd_model *model, size_t count, cd_error *err);

/* Fills a zeroed model, which the caller frees even after a failure. */
cd_status cd_model_copy(const cd_model *from, cd_model *to, cd_error *err);

/* Names the classes, whose labels are positions among `names`, and numbers them afresh; or names the targets.
 * An empty list does nothing. */
cd_status cd_model_take_names(cd_model *model, const cd_name_list *names, cd_error *err);

/* Whether its weights and margins have a column for each class or target. */
static inline bool cd_has_many_outputs(const cd_model *model)
{
    return model->loss.kind == CD_SOFTMAX || model->scheme != CD_ONE_LABEL;
}

/* The label of the class that an output stands for, or a target's position. */
static inline double cd_label_of_output(const cd_model *model, int output)
{
    return model->class_count > 0 ? model->classes[output] : output;
}

/* Leaves out the keys whose weights are all 0. The model must have no update state. */
void cd_model_drop_zeros(cd_model *model);

size_t cd_model_nonzeros(const cd_model *model);

void cd_model_free(cd_model *model); /* Leaves it zeroed. */

/* response.c: what a model's margins mean. `margins` are one row's, with the bias and the offset in them. */

/* Replaces the margins by probabilities, means or values. One against the rest, a class's probability is its
 * own model's divided by the sum of all. */
void cd_margins_to_responses(const cd_model *model, double *margins);

/* The position of the likeliest class; of equals, the first. */
int cd_likeliest_class(const cd_model *model, const double *margins);

enum { CD_REASON_BYTES = 160 };

/* Whether the model's loss and classes allow `label`. If not, `why` says so.
 * 0 and -1 stand for each other beside a positive class of 1, since tools differ on that. */
bool cd_label_fits(const cd_model *model, double label, char why[CD_REASON_BYTES]);

/* The same for a row that may have several labels, which must be of the model's scheme. A list may hold
 * labels that the model lacks. */
bool cd_row_fits(const cd_model *model, const double *labels, cd_label_lists lists, size_t row,
                 char why[CD_REASON_BYTES]);

/* The y of output k's loss for such a row. For softmax it is the class's position, whatever k is. */
double cd_target_of_row(const cd_model *model, const double *labels, cd_label_lists lists, size_t row, int k);
