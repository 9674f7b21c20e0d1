/* A model's weights as text, or in another tool's format. */
#include "api/handles.h"
#include "features/names.h"
#include "io/model/model_formats.h"
#include "io/tabular/csv_writer.h"
#include "io/text/format.h"

#include <stdlib.h>

/* The keys to show, in order. */
typedef struct {
    const cd_model *whole; /* as it was read, where a part or another scale of it is shown */
    int output;            /* of --class */
    size_t count;
    size_t *positions; /* in the model */
    char **names;      /* NULL if there are none */
    /* For a table's model: the name of each of its keys, which is shown in the key's place. Else NULL. */
    char *const *titles;
    cd_cell_style style;
    bool guarded;
} listing;

static double magnitude(const cd_model *model, size_t position)
{
    double largest = 0;
    for (int output = 0; output < model->outputs; output++)
        largest = fmax(largest, fabs(model->weights[position * (size_t)model->outputs + (size_t)output]));
    return largest;
}

static int by_falling_size(const void *left, const void *right, void *sizes)
{
    const size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const double difference = ((const double *)sizes)[b] - ((const double *)sizes)[a];
    return difference != 0 ? (difference > 0) - (difference < 0) : (a > b) - (a < b);
}

static cd_sort sort_of(const cd_options *options, const cd_model *model)
{
    return options->given[OPT_SORT]   ? (cd_sort)options->sort
           : !options->given[OPT_TOP] ? CD_SORT_BY_KEY
           : model->encoding          ? CD_SORT_BY_IMPORTANCE
                                      : CD_SORT_BY_WEIGHT;
}

/* Of a feature that `train` has not seen, the update state tells about the root of its mean square. */
static double deviation_of(const cd_model *model, size_t position, size_t *estimates)
{
    if (model->deviations && model->deviations[position] >= 0 && isfinite(model->deviations[position]))
        return model->deviations[position];
    const size_t outputs = (size_t)model->outputs;
    ++*estimates;
    if (!model->squares || model->squares[model->count * outputs] == 0)
        return 1;
    return sqrt(model->squares[position * outputs] / model->squares[model->count * outputs]);
}

/* Of the weight that the model itself has for a shown key, since a table's raw weights take up parts of
 * others. With --class, only that output counts. */
static double importance_of(const listing *list, const cd_model *shown, size_t position, size_t *estimates)
{
    const cd_model *whole = list->whole;
    const uint64_t *key =
        bsearch(&shown->keys[position], whole->keys, whole->count, sizeof *key, cd_compare_keys);
    if (!key)
        return 0;
    const size_t own = (size_t)(key - whole->keys);
    return deviation_of(whole, own, estimates) *
           (shown->outputs < whole->outputs
                ? fabs(whole->weights[own * (size_t)whole->outputs + (size_t)list->output])
                : magnitude(whole, own));
}

static cd_status sort_keys(const cd_call *call, const cd_model *model, listing *list, cd_error *err)
{
    const cd_sort sort = sort_of(call->options, list->whole);
    if (sort == CD_SORT_BY_IMPORTANCE && !list->whole->deviations && !list->whole->squares)
        return cd_fail(err,
                       "%s does not hold its features' standard deviations, which importance needs; train "
                       "with --init makes a model that does",
                       call->options->model);
    double *sizes = sort == CD_SORT_BY_KEY ? NULL : cd_allocate(model->count, sizeof *sizes, err);
    if (!sizes)
        return err->status;
    size_t estimates = 0;
    for (const size_t *position = list->positions; position < list->positions + list->count; position++)
        sizes[*position] = sort == CD_SORT_BY_WEIGHT ? magnitude(model, *position)
                                                     : importance_of(list, model, *position, &estimates);
    qsort_r(list->positions, list->count, sizeof *list->positions, by_falling_size, sizes);
    if (estimates > 0)
        cd_inform(call->events, "for %zu features, the standard deviation is estimated from the update state",
                  estimates);
    free(sizes);
    return CD_OK;
}

static cd_status list_keys(const cd_call *call, const cd_model *model, const cd_names *names, listing *list,
                           cd_error *err)
{
    list->positions = cd_allocate(model->count, sizeof *list->positions, err);
    list->names = names || list->titles ? cd_allocate(model->count, sizeof *list->names, err) : NULL;
    if (err->status != CD_OK)
        return err->status;
    for (size_t position = 0; position < model->count; position++)
        if (magnitude(model, position) > 0)
            list->positions[list->count++] = position;
    if (sort_keys(call, model, list, err) != CD_OK)
        return err->status;
    if (call->options->given[OPT_TOP])
        list->count = CD_MIN(list->count, call->options->top);
    for (size_t i = 0; list->names && i < list->count; i++) {
        const size_t position = list->positions[i];
        const char *name =
            list->titles ? list->titles[position] : cd_names_find(names, model->keys[position]);
        list->names[i] = name ? cd_valid_utf8(name) : NULL;
        if (name && !list->names[i])
            return cd_fail(err, "out of memory");
    }
    return CD_OK;
}

static void print_classes(FILE *out, const cd_model *model, listing *list)
{
    (void)fprintf(out, model->class_count > 0 ? "class" : "target");
    for (int k = 0; k < model->outputs; k++) {
        (void)fprintf(out, "\t");
        cd_print_cell(out, cd_class_text(model, k, &(cd_number_text){0}), list->style, &list->guarded);
    }
    (void)fprintf(out, "\n");
}

static void print_row(FILE *out, const char *title, const double *values, int count, const char *name)
{
    (void)fprintf(out, "%s", title);
    for (int i = 0; i < count; i++)
        (void)fprintf(out, "\t%.17g", values[i] + 0.0); /* The sum turns -0 into 0. */
    if (name) {
        (void)fprintf(out, "\t");
        cd_print_escaped(out, name);
    }
    (void)fprintf(out, "\n");
}

static void print_text(FILE *out, const cd_model *model, listing *list)
{
    if (model->outputs > 1 || model->scheme != CD_ONE_LABEL)
        print_classes(out, model, list);
    print_row(out, "bias", model->bias, model->outputs, NULL);
    for (size_t i = 0; i < list->count && !ferror(out); i++) {
        const size_t position = list->positions[i];
        const char *name = !list->names || list->titles ? NULL : list->names[i] ? list->names[i] : "";
        if (list->titles)
            cd_print_cell(out, list->titles[position], list->style, &list->guarded);
        print_row(out, list->titles ? "" : cd_integer_text(model->keys[position]).text,
                  model->weights + position * (size_t)model->outputs, model->outputs, name);
    }
}

static cd_status print_listing(const cd_call *call, const cd_model *model, const cd_names *names,
                               listing list, cd_error *err)
{
    const cd_options *options = call->options;
    FILE *out = call->events->out;
    if (list_keys(call, model, names, &list, err) != CD_OK)
        goto done;
    if (options->format == CD_FORMAT_JSON)
        cd_export_json(model, list.positions, (const char *const *)list.names, list.count, out, err);
    else
        print_text(out, model, &list);
    if (list.guarded)
        cd_inform(call->events, CD_GUARD_NOTE);
done:
    for (size_t i = 0; list.names && i < list.count; i++)
        free(list.names[i]);
    free(list.names);
    free(list.positions);
    return err->status;
}

static int find_class(const cd_model *model, const char *wanted)
{
    if (model->names.count > 0)
        return cd_name_list_find(&model->names, wanted, strlen(wanted));
    char *end;
    const double label = strtod(wanted, &end);
    for (int k = 0; end > wanted && !*end && k < CD_MAX(model->class_count, model->outputs); k++)
        if (cd_label_of_output(model, k) == label)
            return k;
    return CD_NO_NAME;
}

/* Fills a zeroed model with one class's weights, for listing alone. With --top, negative ones count as 0. Of
 * two classes with one output, the first has the opposite weights. */
static cd_status select_class(const cd_options *options, const cd_model *model, cd_model *one, cd_error *err)
{
    const bool has_many = cd_has_many_outputs(model);
    if (!has_many && model->class_count == 0)
        return cd_fail_usage(
            err, "--class needs a model of classes or of several targets, and the loss of %s is %s",
            options->model, cd_losses[model->loss.kind].name);
    const int k = find_class(model, options->only_class);
    if (k == CD_NO_NAME)
        return cd_fail(err, "%s has no %s '%s'; `gpucd info` lists those that it has", options->model,
                       model->class_count > 0 ? "class" : "target", options->only_class);
    *one = (cd_model){
        .loss = model->loss,
        .outputs = 1,
        .class_count = model->class_count > 0,
        .classes = model->class_count > 0 ? cd_copy_of(model->classes + k, 1, sizeof(double), err) : NULL,
        .alpha = model->alpha,
        .lambda = model->lambda,
        .needs_offsets = model->needs_offsets};
    if (model->names.count > 0)
        cd_name_list_add(&one->names, options->only_class, strlen(options->only_class), err);
    if (cd_model_allocate(one, model->count, err) != CD_OK)
        return err->status;
    const size_t output = has_many ? (size_t)k : 0;
    const double sign = has_many || k == 1 ? 1 : -1;
    one->bias[0] = sign * model->bias[output];
    for (size_t j = 0; j < model->count; j++) {
        const double weight = sign * model->weights[j * (size_t)model->outputs + output];
        one->keys[j] = model->keys[j];
        one->weights[j] = options->given[OPT_TOP] ? fmax(weight, 0) : weight;
    }
    return CD_OK;
}

cd_status cd_dump(cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    const bool exports = options->format == CD_FORMAT_XGBOOST || options->format == CD_FORMAT_LIBLINEAR;
    if (exports &&
        (options->given[OPT_TOP] || options->given[OPT_SORT] || options->only_class || options->names))
        return cd_fail_usage(
            err, "--top, --sort, --class and --names need --format text or json: another tool's model file "
                 "holds every weight, and no names");

    cd_model own = {0}, listed = {0}, one_class = {0};
    cd_raw_scale raw = {0};
    const cd_model *const whole = call->model ? call->model : &own, *model = whole;
    cd_names *names = NULL;
    FILE *out = call->events->out;
    if ((!call->model &&
         cd_model_read_unmapped(options->model, &own, options->names ? NULL : &names, err) != CD_OK) ||
        (options->names && cd_read_names(options->names, &names, err) != CD_OK))
        goto done;
    if (model->encoding && (exports || options->names))
        cd_fail_usage(err, "%s was trained on a table, and %s", options->model,
                      exports ? "another tool's model file cannot hold its encoding" : "has its own names");
    else if (model->encoding && cd_raw_model(model, &raw, &listed, err) == CD_OK)
        model = &listed;
    if (err->status != CD_OK ||
        (options->only_class && select_class(options, model, &one_class, err) != CD_OK))
        goto done;
    if (options->format == CD_FORMAT_XGBOOST)
        cd_export_xgboost(model, out, err);
    else if (options->format == CD_FORMAT_LIBLINEAR)
        cd_export_liblinear(model, out, err);
    else
        print_listing(call, options->only_class ? &one_class : model, names ? names : call->names,
                      (listing){.whole = whole,
                                .output = options->only_class ? find_class(model, options->only_class) : 0,
                                .titles = raw.names ? raw.names + 1 : NULL,
                                .style = {'\t', options->table.verbatim}},
                      err);
    if (err->status == CD_OK && cd_flush(call->events, err) == CD_OK)
        cd_done(call);
done:
    cd_names_free(names);
    cd_raw_scale_free(&raw);
    cd_model_free(&listed);
    cd_model_free(&one_class);
    cd_model_free(&own);
    return err->status;
}
