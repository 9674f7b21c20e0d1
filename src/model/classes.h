/* Labels under a loss: which it takes, and their classes, which are distinct labels in ascending order. */
#pragma once

#include "base/ranges.h"
#include "model/loss.h"

/* The position of the last class that is at most `label`; 0 if there is none. */
CD_SHARED int cd_class_of(const double *classes, int count, double label)
{
    cd_range above = {1, count};
    CD_BISECT(above, classes[middle] <= label);
    return (int)above.first - 1;
}

CD_SHARED bool cd_is_class(const double *classes, int count, double label)
{
    return count > 0 && classes[cd_class_of(classes, count, label)] == label;
}

/* Puts a new label in its place among `count` classes, which have room for it. Returns that place. */
CD_SHARED int cd_insert_class(double *classes, int count, double label)
{
    for (; count > 0 && classes[count - 1] > label; count--)
        classes[count] = classes[count - 1];
    classes[count] = label + 0.0; /* never -0 */
    return count;
}

CD_SHARED bool cd_needs_classes(cd_label_rule rule)
{
    return rule == CD_TWO_CLASSES || rule == CD_CLASSES;
}

/* Beside a positive class of 1, the labels 0 and -1 stand for each other, since tools differ on that. */
CD_SHARED bool cd_label_obeys(cd_label_rule rule, const double *classes, int count, double label)
{
    if (rule == CD_TWO_CLASSES && count == 2 && classes[1] == 1 && (classes[0] == 0 || classes[0] == -1))
        return label == 1 || label == 0 || label == -1;
    if (cd_needs_classes(rule))
        return cd_is_class(classes, count, label);
    if (rule == CD_PROPORTION)
        return label >= 0 && label <= 1;
    return rule == CD_ANY_LABEL || label > 0 || (label == 0 && rule == CD_LABEL_NOT_NEGATIVE);
}

/* For a rule that has no classes, and that some label breaks. */
static inline const char *cd_label_rule_text(cd_label_rule rule)
{
    return rule == CD_PROPORTION ? "from 0 to 1" : rule == CD_LABEL_POSITIVE ? "above 0" : "of 0 or more";
}

/* The margins that a row has. */
CD_SHARED int cd_output_count(cd_loss_kind kind, int class_count)
{
    return kind == CD_SOFTMAX ? class_count : 1;
}

/* The y of the formulas in model/loss.h. `class_count` is 0 for regression. */
CD_SHARED double cd_loss_target(cd_loss loss, const double *classes, int class_count, double label)
{
    if (class_count == 0)
        return label;
    const int position = cd_class_of(classes, class_count, label);
    return loss.kind == CD_SOFTMAX ? position : 2 * position - 1;
}
