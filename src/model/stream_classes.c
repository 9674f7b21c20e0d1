#include "model/stream_classes.h"

#include "base/limits.h"
#include "base/memory.h"
#include "model/labels.h"

#include <stdlib.h>

bool cd_class_is_new(const cd_class_finder *finder, double label)
{
    const cd_model *model = finder->model;
    if (model->loss.kind == CD_SOFTMAX)
        return !cd_is_class(model->classes, finder->met, label);
    return cd_losses[model->loss.kind].labels == CD_TWO_CLASSES &&
           (finder->met == 0 || (finder->met == 1 && label != finder->first));
}

bool cd_class_changes_weights(const cd_class_finder *finder, double label)
{
    return finder->met > 0 &&
           (finder->model->loss.kind == CD_SOFTMAX || (label > finder->first) == (finder->first > 0));
}

static void negate(double *numbers, size_t count)
{
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = 0 - numbers[i];
}

/* The losses are symmetric, so a wrong guess at the positive class only gave each weight the wrong sign. */
static void add_one_of_two(const cd_class_finder *finder, double label)
{
    cd_model *model = finder->model;
    if (cd_class_changes_weights(finder, label)) {
        negate(model->weights, model->count);
        negate(model->bias, 1);
        negate(model->linear, model->count + 1);
    }
    const double other = finder->met > 0 ? finder->first : label <= 0;
    model->classes[0] = fmin(label, other);
    model->classes[1] = fmax(label, other);
    model->class_count = 2;
}

static cd_status insert_column(double **matrix, size_t rows, size_t columns, size_t position, cd_error *err)
{
    if (!*matrix)
        return CD_OK;
    double *wider = cd_allocate(rows, (columns + 1) * sizeof *wider, err);
    if (!wider)
        return err->status;
    for (size_t row = 0; row < rows; row++)
        for (size_t k = 0; k < columns; k++)
            wider[row * (columns + 1) + k + (k >= position)] = (*matrix)[row * columns + k];
    free(*matrix);
    *matrix = wider;
    return CD_OK;
}

static cd_status add_one_of_many(cd_model *model, double label, cd_error *err)
{
    const size_t count = (size_t)model->class_count;
    const size_t position = (size_t)cd_insert_class(model->classes, model->class_count, label);
    model->outputs = ++model->class_count;
    if (count == 0)
        return CD_OK; /* The first class takes the one output that a model starts with. */
    if (insert_column(&model->weights, model->count, count, position, err) != CD_OK ||
        insert_column(&model->bias, 1, count, position, err) != CD_OK ||
        insert_column(&model->squares, model->count + 1, count, position, err) != CD_OK)
        return err->status;
    return insert_column(&model->linear, model->count + 1, count, position, err);
}

cd_status cd_class_add(cd_class_finder *finder, double label, cd_error *err)
{
    label += 0.0; /* -0 is the class 0 */
    if (finder->met == CD_MAX_CLASSES)
        return cd_fail(err, "there are more than %d classes", CD_MAX_CLASSES);
    if (finder->model->loss.kind == CD_SOFTMAX)
        add_one_of_many(finder->model, label, err);
    else
        add_one_of_two(finder, label);
    if (finder->met++ == 0)
        finder->first = label;
    return err->status;
}

/* Moves past a finite number and its `ending`. The end of the text will do for a comma. */
static bool take_number(const char **text, char ending, double *number)
{
    char *end = NULL;
    *number = strtod(*text, &end);
    const bool taken = end != *text && isfinite(*number) && (*end == ending || (ending == ',' && !*end));
    *text = end + (*end != 0);
    return taken;
}

/* Moves past a name and its equals sign. The name may hold commas and equals signs itself. */
static bool take_name(const char **text, const cd_name_list *names, double *position)
{
    for (const char *end = strchr(*text, '='); end; end = strchr(end + 1, '=')) {
        *position = cd_name_list_find(names, *text, (size_t)(end - *text));
        if (*position != CD_NO_NAME) {
            *text = end + 1;
            return true;
        }
    }
    return false;
}

static int by_label(const void *one, const void *other)
{
    const cd_weighted_class *a = one, *b = other;
    return (a->label > b->label) - (a->label < b->label);
}

cd_status cd_class_weights_parse(const char *list, const cd_name_list *names, cd_class_weights *weights,
                                 cd_error *err)
{
    size_t count = 1;
    for (const char *c = list; *c; c++)
        count += *c == ',';
    cd_weighted_class *pairs = weights->pairs = cd_allocate(count, sizeof *pairs, err);
    if (!pairs)
        return err->status;

    const bool named = names && names->count > 0;
    const char *rest = list;
    for (count = 0; count == 0 || *rest || rest[-1] == ','; count++) {
        cd_weighted_class pair;
        if (named && !take_name(&rest, names, &pair.label))
            return cd_fail(
                err, "--class-weight takes balanced, or LABEL=W,..., and no row has the label at '%s'", rest);
        if ((!named && !take_number(&rest, '=', &pair.label)) || !take_number(&rest, ',', &pair.weight) ||
            pair.weight < 0)
            return cd_fail_usage(
                err, "--class-weight takes balanced, or LABEL=W,... with no negative W, not '%s'", list);
        pairs[count] = pair;
    }
    weights->count = count;
    qsort(pairs, count, sizeof *pairs, by_label);
    for (size_t i = 1; i < count; i++)
        if (pairs[i].label == pairs[i - 1].label)
            return cd_fail_usage(err, "--class-weight names the label %s twice",
                                 cd_describe_label(names, pairs[i].label).text);
    return CD_OK;
}

double cd_class_weights_find(const cd_class_weights *weights, double label)
{
    for (size_t i = 0; i < weights->count; i++)
        if (weights->pairs[i].label == label)
            return weights->pairs[i].weight;
    return 1;
}
