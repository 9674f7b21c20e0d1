#include "embedding/scoring/answers.h"

#include "base/escape.h"
#include "io/text/format.h"
#include "io/text/page.h"

static bool divides_in_two(const cd_model *model)
{
    return cd_losses[model->loss.kind].labels == CD_TWO_CLASSES && model->scheme != CD_ONE_VS_REST;
}

static double threshold_of(const cd_options *options, const cd_model *model)
{
    return options->given[OPT_THRESHOLD] || cd_losses[model->loss.kind].probabilistic ? options->threshold
                                                                                      : 0;
}

cd_status cd_choose_threshold(const cd_options *options, const cd_model *model, double *threshold,
                              cd_error *err)
{
    const cd_loss_traits *traits = &cd_losses[model->loss.kind];
    *threshold = threshold_of(options, model);
    if (!options->given[OPT_THRESHOLD])
        return CD_OK;
    if (model->scheme == CD_ONE_VS_REST)
        return cd_fail_usage(err, "--threshold divides two classes, and %s takes the likeliest of %d",
                             options->model, model->class_count);
    if (!divides_in_two(model))
        return cd_fail_usage(err, "--threshold divides two classes, and the loss of %s is %s", options->model,
                             traits->name);
    if (traits->probabilistic && (*threshold < 0 || *threshold > 1))
        return cd_fail_usage(err, "--threshold is a probability for this model, so from 0 to 1");
    return CD_OK;
}

cd_status cd_check_answers(const cd_options *options, const cd_model *model, cd_error *err)
{
    const bool ranks = options->given[OPT_TOP], labels = options->type == CD_TYPE_LABEL;
    if (ranks && (labels || options->by_slot))
        return cd_fail_usage(err,
                             "--top gives classes with their responses or margins, and does not go with %s",
                             labels ? "--type label" : "--by-slot");
    if (ranks && options->top == 0)
        return cd_fail_usage(err, "--top needs 1 or more classes");
    if (options->given[OPT_THRESHOLD] && !labels)
        return cd_fail_usage(err, "--threshold needs --type label");
    if ((labels || ranks) && model->class_count == 0)
        return cd_fail_usage(err, "%s needs a model of classes, and the loss of %s is %s",
                             labels ? "--type label" : "--top", options->model,
                             cd_losses[model->loss.kind].name);
    double threshold;
    return cd_choose_threshold(options, model, &threshold, err);
}

size_t cd_answer_width(const cd_options *options, const cd_model *model)
{
    if (options->given[OPT_TOP])
        return 2 * CD_MIN(options->top, (uint64_t)model->class_count);
    return options->type == CD_TYPE_LABEL && model->scheme != CD_MULTI_LABEL ? 1 : (size_t)model->outputs;
}

typedef struct {
    double position, margin;
} ranked;

/* Of equals, the earlier class is ahead. */
static bool is_behind(ranked a, ranked b)
{
    return a.margin != b.margin ? a.margin < b.margin : a.position > b.position;
}

/* Puts `item` in a heap whose first place, for the hindmost, is free. */
static void sift_down(ranked *heap, size_t count, ranked item)
{
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_behind(heap[child + 1], heap[child]);
        if (!is_behind(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* Margins rank the classes, since probabilities may round to one number. */
static void rank_classes(const double *margins, int classes, ranked *best, size_t count)
{
    for (size_t i = 0; i < count; i++)
        best[i] = (ranked){INFINITY, -INFINITY};
    for (int k = 0; k < classes; k++)
        if (margins[k] > best->margin)
            sift_down(best, count, (ranked){k, margins[k]});
    while (count-- > 1) {
        const ranked hindmost = best[0];
        sift_down(best, count, best[count]);
        best[count] = hindmost;
    }
}

static void find_top(const cd_options *options, const cd_model *model, double *margins, double *answer)
{
    const size_t count = cd_answer_width(options, model) / 2;
    double both[] = {0 - margins[0], margins[0]};
    double *scores = cd_has_many_outputs(model) ? margins : both;
    const int classes = scores == both ? 2 : model->outputs;
    ranked *best = (ranked *)answer;
    rank_classes(scores, classes, best, count);
    for (int k = 0; options->type == CD_TYPE_RESPONSE && k < classes; k += model->outputs)
        cd_margins_to_responses(model, scores + k);
    for (size_t i = 0; i < count; i++)
        best[i] = (ranked){model->classes[(int)best[i].position], scores[(int)best[i].position]};
}

static void find_labels(const cd_options *options, const cd_model *model, double *margins, double *answer)
{
    if (!divides_in_two(model)) {
        answer[0] = model->classes[cd_likeliest_class(model, margins)];
        return;
    }
    /* The default's margin is exactly 0, which a probability would blur. */
    const double threshold = options->given[OPT_THRESHOLD] ? options->threshold : 0;
    if (options->given[OPT_THRESHOLD])
        cd_margins_to_responses(model, margins);
    for (int k = 0; k < model->outputs; k++)
        answer[k] = margins[k] > threshold;
    if (model->scheme != CD_MULTI_LABEL)
        answer[0] = model->classes[(int)answer[0]];
}

void cd_find_answer(const cd_options *options, const cd_model *model, double *margins, double *answer)
{
    if (options->given[OPT_TOP]) {
        find_top(options, model, margins, answer);
    } else if (options->type == CD_TYPE_LABEL) {
        find_labels(options, model, margins, answer);
    } else {
        memcpy(answer, margins, (size_t)model->outputs * sizeof *answer);
        if (options->type == CD_TYPE_RESPONSE)
            cd_margins_to_responses(model, answer);
    }
}

/* The label of the class that the answer's i-th number names, or else NAN. */
static double class_at(const cd_options *options, const cd_model *model, const double *answer, size_t i)
{
    if (options->given[OPT_TOP])
        return i % 2 == 0 ? answer[i] : NAN;
    if (options->type != CD_TYPE_LABEL)
        return NAN;
    return model->scheme != CD_MULTI_LABEL ? answer[i] : answer[i] > 0 ? model->classes[i] : NAN;
}

size_t cd_answer_name_bytes(const cd_options *options, const cd_model *model, const double *answer)
{
    size_t bytes = 0;
    for (size_t i = 0, width = cd_answer_width(options, model); model->names.count > 0 && i < width; i++) {
        const double label = class_at(options, model, answer, i);
        bytes += isnan(label) ? 0 : strlen(model->names.names[(int)label]) * CD_ESCAPE_BYTES;
    }
    return bytes;
}

static char *write_class(char *out, const cd_model *model, double label)
{
    if (model->names.count == 0)
        return cd_format_double(out, label);
    const char *name = model->names.names[(int)label];
    return cd_escape(out, name, strlen(name), CD_KEEP_UTF8);
}

char *cd_write_answer(char *out, const cd_options *options, const cd_model *model, const double *answer)
{
    const size_t width = cd_answer_width(options, model);
    const bool ranks = options->given[OPT_TOP];
    if (!ranks && options->type != CD_TYPE_LABEL)
        return cd_write_numbers(out, answer, width, '\t', cd_format_9g);
    const char *start = out;
    for (size_t i = 0; i < width; i++) {
        const double label = class_at(options, model, answer, i);
        if (isnan(label) && !ranks)
            continue;
        if (out > start)
            *out++ = ranks ? '\t' : ',';
        out = isnan(label) ? cd_format_9g(out, answer[i]) : write_class(out, model, label);
    }
    return out;
}
