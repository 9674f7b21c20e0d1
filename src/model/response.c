#include "model/model.h"

#include <stdio.h>

void cd_margins_to_responses(const cd_model *model, double *margins)
{
    const cd_loss_traits *traits = &cd_losses[model->loss.kind];
    const bool divides = model->scheme == CD_ONE_VS_REST && traits->probabilistic;
    /* That is the softmax of their logarithms, which do not underflow. */
    for (int k = 0; divides && k < model->outputs; k++)
        margins[k] = -cd_loss_value(model->loss, margins[k], 1);
    if (model->loss.kind == CD_SOFTMAX || divides) {
        double top = margins[0], sum = 0;
        for (int k = 1; k < model->outputs; k++)
            top = CD_MAX(top, margins[k]);
        for (int k = 0; k < model->outputs; k++)
            sum += margins[k] = exp(margins[k] - top);
        for (int k = 0; k < model->outputs; k++)
            margins[k] /= sum;
        return;
    }
    for (int k = 0; k < model->outputs; k++)
        margins[k] = traits->probabilistic ? cd_sigmoid(margins[k])
                     : traits->log_link    ? exp(margins[k])
                                           : margins[k];
}

int cd_likeliest_class(const cd_model *model, const double *margins)
{
    if (!cd_has_many_outputs(model))
        return margins[0] > 0;
    int best = 0;
    for (int k = 1; k < model->outputs; k++)
        best = margins[k] > margins[best] ? k : best;
    return best;
}

bool cd_label_fits(const cd_model *model, double label, char why[CD_REASON_BYTES])
{
    const cd_loss_traits *traits = &cd_losses[model->loss.kind];
    const cd_label_rule rule = model->scheme == CD_ONE_VS_REST ? CD_CLASSES : traits->labels;
    if (cd_label_obeys(rule, model->classes, model->class_count, label))
        return true;
    if (!cd_needs_classes(traits->labels))
        (void)snprintf(why, CD_REASON_BYTES, "the %s loss needs labels %s, not %.15g", traits->name,
                       cd_label_rule_text(traits->labels), label);
    else if (model->names.count > 0)
        (void)snprintf(why, CD_REASON_BYTES, "the label is none of the model's %d classes",
                       model->class_count);
    else if (model->class_count == 2)
        (void)snprintf(why, CD_REASON_BYTES,
                       "the label %.15g is neither of the model's classes, %.15g and %.15g", label,
                       model->classes[0], model->classes[1]);
    else
        (void)snprintf(why, CD_REASON_BYTES, "the label %.15g is none of the model's %d classes", label,
                       model->class_count);
    return false;
}

bool cd_row_fits(const cd_model *model, const double *labels, cd_label_lists lists, size_t row,
                 char why[CD_REASON_BYTES])
{
    if ((lists.start != NULL) != (model->scheme == CD_MULTI_LABEL)) {
        (void)snprintf(why, CD_REASON_BYTES, "the labels are %s a multi-label model",
                       lists.start ? "lists, but this is not" : "not lists, but this is");
        return false;
    }
    const int width = model->scheme == CD_MULTI_TARGET ? model->outputs : 0;
    if (lists.width != width) {
        (void)snprintf(why, CD_REASON_BYTES, "the row has %d target%s, but the model has %d",
                       CD_MAX(lists.width, 1), lists.width > 1 ? "s" : "", CD_MAX(width, 1));
        return false;
    }
    for (int k = 0; k < width; k++)
        if (!cd_label_fits(model, lists.labels[row * (size_t)width + (size_t)k], why))
            return false;
    return cd_has_lists(lists) || cd_label_fits(model, labels[row], why);
}

double cd_target_of_row(const cd_model *model, const double *labels, cd_label_lists lists, size_t row, int k)
{
    if (model->scheme == CD_ONE_LABEL)
        return cd_loss_target(model->loss, model->classes, model->class_count, labels[row]);
    const double label = cd_output_label(model->scheme, model->classes, labels, lists, (int64_t)row, k);
    return model->class_count > 0 ? 2 * label - 1 : label;
}
