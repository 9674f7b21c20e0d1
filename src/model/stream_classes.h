/* The classes of a model that is being made from a stream, which shows them one by one. */
#pragma once

#include "model/model.h"

/* Starts zeroed but for `model`, which has room for CD_MAX_CLASSES classes and none yet. */
typedef struct {
    cd_model *model;
    int met;
    double first; /* label */
} cd_class_finder;

/* Whether the model would take `label` as one more class. */
bool cd_class_is_new(const cd_class_finder *finder, double label);

/* Whether taking it changes the weights, which must then be in the model and not with a learner. */
bool cd_class_changes_weights(const cd_class_finder *finder, double label);

/* Takes it. Until the second of two classes shows itself, a first label above 0 is the positive class, beside
 * 0, and any other is the negative, beside 1. A class of softmax starts with weights of 0. */
cd_status cd_class_add(cd_class_finder *finder, double label, cd_error *err);

typedef struct {
    double label, weight;
} cd_weighted_class;

/* A zeroed one is empty. The caller frees `pairs`. */
typedef struct {
    size_t count;
    cd_weighted_class *pairs; /* labels ascending */
} cd_class_weights;

/* Reads LABEL=W,LABEL=W,... With `names`, which may be NULL, each LABEL is one of them. */
cd_status cd_class_weights_parse(const char *list, const cd_name_list *names, cd_class_weights *weights,
                                 cd_error *err);

/* 1 for a label that is not listed. */
double cd_class_weights_find(const cd_class_weights *weights, double label);

/* What multiplies the weight of a row whose label fits the model. */
static inline double cd_class_weight(const cd_model *model, double label)
{
    return model->class_weights ? model->class_weights[cd_class_of(model->classes, model->class_count, label)]
                                : 1;
}
