#include "model/model.h"

#include "model/softmax.h"

#include <stdio.h>

void cd_margins_to_responses(const cd_model *model, double *margins)
{
    const cd_loss_traits *traits = &cd_losses[model->loss.kind];
    if (model->loss.kind == CD_SOFTMAX) {
        const cd_softmax sum = cd_softmax_of(margins, model->outputs, 1);
        for (int k = 0; k < model->outputs; k++)
            margins[k] = cd_softmax_probability(sum, margins[k]);
    } else if (traits->probabilistic) {
        margins[0] = cd_sigmoid(margins[0]);
    } else if (traits->log_link) {
        margins[0] = exp(margins[0]);
    }
}

int cd_likeliest_class(const cd_model *model, const double *margins)
{
    if (model->loss.kind != CD_SOFTMAX)
        return margins[0] > 0;
    int best = 0;
    for (int k = 1; k < model->outputs; k++)
        best = margins[k] > margins[best] ? k : best;
    return best;
}

bool cd_label_fits(const cd_model *model, double label, char why[CD_REASON_BYTES])
{
    const cd_loss_traits *traits = &cd_losses[model->loss.kind];
    if (cd_label_obeys(traits->labels, model->classes, model->class_count, label))
        return true;
    if (!cd_needs_classes(traits->labels))
        (void)snprintf(why, CD_REASON_BYTES, "the %s loss needs labels %s, not %.15g", traits->name,
                       cd_label_rule_text(traits->labels), label);
    else if (model->class_count == 2)
        (void)snprintf(why, CD_REASON_BYTES,
                       "the label %.15g is neither of the model's classes, %.15g and %.15g", label,
                       model->classes[0], model->classes[1]);
    else
        (void)snprintf(why, CD_REASON_BYTES, "the label %.15g is none of the model's %d classes", label,
                       model->class_count);
    return false;
}
