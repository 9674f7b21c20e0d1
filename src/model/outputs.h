/* Independent outputs: problems with the same rows and penalties, each with a label of its own. */
#pragma once

#include "model/classes.h"

/* How a model's outputs follow from a row's labels. */
typedef enum {
    CD_ONE_LABEL,    /* one output, or those of softmax */
    CD_ONE_VS_REST,  /* output k: is the label class k? */
    CD_MULTI_LABEL,  /* output k: is class k in the row's list? */
    CD_MULTI_TARGET, /* output k: the row's k-th number */
    CD_SCHEME_COUNT
} cd_scheme;

/* As the model file and `info` spell them. */
extern const char *const cd_scheme_names[CD_SCHEME_COUNT];

/* The label of a row whose class has a name that the model lacks. No rule on labels takes it for another. */
#define CD_UNKNOWN_CLASS (-2.0)

/* A view of rows that have several labels each: either `width` targets, or lists that ascend strictly. A
 * zeroed one stands for one label a row. */
typedef struct {
    int width;            /* 0 for lists */
    const int64_t *start; /* of each list in `labels`, and the end of the last; NULL for targets */
    const double *labels;
} cd_label_lists;

CD_SHARED bool cd_has_lists(cd_label_lists lists)
{
    return lists.width > 0 || lists.start;
}

/* Where a row's are in `lists.labels`. */
CD_SHARED cd_range cd_list_of(cd_label_lists lists, int64_t row)
{
    const cd_range list = {lists.start ? lists.start[row] : row * lists.width,
                           lists.start ? lists.start[row + 1] : (row + 1) * lists.width};
    return list;
}

/* The same view, without the rows before `row`. */
CD_SHARED cd_label_lists cd_lists_from(cd_label_lists lists, int64_t row)
{
    if (lists.start)
        lists.start += row;
    else if (lists.width > 0)
        lists.labels += row * lists.width;
    return lists;
}

/* A row's label in the problem of output k, under any scheme but the first: 1 or 0, or its target. */
CD_SHARED double cd_output_label(cd_scheme scheme, const double *classes, const double *labels,
                                 cd_label_lists lists, int64_t row, int k)
{
    if (scheme == CD_ONE_VS_REST)
        return labels[row] == classes[k];
    const cd_range list = cd_list_of(lists, row);
    if (scheme == CD_MULTI_TARGET)
        return lists.labels[list.first + k];
    return cd_is_class(lists.labels + list.first, (int)(list.end - list.first), classes[k]);
}

/* The margins that a row has. `targets` counts only if there are several. */
CD_SHARED int cd_scheme_outputs(cd_scheme scheme, cd_loss_kind kind, int class_count, int targets)
{
    return scheme == CD_ONE_LABEL      ? cd_output_count(kind, class_count)
           : scheme == CD_MULTI_TARGET ? targets
                                       : class_count;
}
