/* LIBLINEAR's models: lines of settings, "w", and a line of weights for each feature from 1. With `bias` B of
 * 0 or more, a last line has the weights of a constant feature B. Weights are in the order of `label`; with
 * two classes there is one a line, and a positive margin means the first label. */

#include "base/limits.h"
#include "base/memory.h"
#include "io/model/model_formats.h"
#include "io/text/format.h"
#include "io/text/scan.h"

#include <inttypes.h>
#include <limits.h>

typedef struct {
    const char *name;
    cd_loss_kind loss; /* that predicts the same, for two classes or none */
} solver;

static const char crammer_singer[] = "MCSVM_CS";

/* A loss is written as the first that has it. */
static const solver solvers[] = {
    {"L2R_LR", CD_LOGISTIC},
    {"L1R_LR", CD_LOGISTIC},
    {"L2R_LR_DUAL", CD_LOGISTIC},
    {"L2R_L2LOSS_SVC", CD_SQUARED_HINGE},
    {"L2R_L2LOSS_SVC_DUAL", CD_SQUARED_HINGE},
    {"L2R_L1LOSS_SVC_DUAL", CD_HINGE},
    {"L1R_L2LOSS_SVC", CD_SQUARED_HINGE},
    {crammer_singer, CD_SQUARED_HINGE},
    {"L2R_L2LOSS_SVR", CD_SQUARED},
    {"L2R_L2LOSS_SVR_DUAL", CD_SQUARED},
    {"L2R_L1LOSS_SVR_DUAL", CD_SQUARED},
};

enum { SETTINGS = 5 };

typedef struct {
    const solver *solver;
    double classes, features, bias;
    double labels[CD_MAX_CLASSES];
    int label_count;
} header;

static bool is_word(const char *field, const char *word)
{
    return (size_t)(cd_field_end(field) - field) == strlen(word) && memcmp(field, word, strlen(word)) == 0;
}

static cd_status read_numbers(const cd_line_reader *lines, const char *at, double *numbers, int count,
                              cd_error *err)
{
    int got = 0;
    for (at = cd_skip_blanks(at); got < count; got++, at = cd_skip_blanks(at)) {
        at = cd_scan_number(at, &numbers[got]);
        if (!at || !cd_ends_field(*at) || !isfinite(numbers[got]))
            break;
    }
    if (got == count && cd_ends_fields(*at))
        return CD_OK;
    return cd_line_reader_fail(lines, err, "expected %d finite number%s", count, count == 1 ? "" : "s");
}

static cd_status read_count(const cd_line_reader *lines, const char *at, int least, int most, double *count,
                            cd_error *err)
{
    if (read_numbers(lines, at, count, 1, err) == CD_OK &&
        (*count < least || *count > most || *count != floor(*count)))
        return cd_line_reader_fail(lines, err, "expected a whole number from %d to %d", least, most);
    return err->status;
}

static cd_status read_setting(const cd_line_reader *lines, const char *field, header *h, cd_error *err)
{
    const char *value = cd_skip_blanks(cd_field_end(field));
    if (is_word(field, "nr_class"))
        return read_count(lines, value, 2, CD_MAX_CLASSES, &h->classes, err);
    if (is_word(field, "nr_feature"))
        return read_count(lines, value, 0, INT_MAX, &h->features, err);
    if (is_word(field, "bias"))
        return read_numbers(lines, value, &h->bias, 1, err);
    if (is_word(field, "label"))
        return read_numbers(lines, value, h->labels, h->label_count = (int)h->classes, err);
    if (!is_word(field, "solver_type"))
        return cd_line_reader_fail(lines, err, "\"%s\" is not a setting of LIBLINEAR's",
                                   cd_quote(field, cd_field_end(field)).text);
    for (h->solver = solvers; h->solver < solvers + CD_LENGTH(solvers); h->solver++)
        if (is_word(value, h->solver->name))
            return CD_OK;
    return cd_line_reader_fail(lines, err, "LIBLINEAR's solver \"%s\" has no counterpart here",
                               cd_quote(value, cd_field_end(value)).text);
}

static cd_status read_header(cd_line_reader *lines, header *h, cd_error *err)
{
    const char *field;
    for (int count = 0; (field = cd_line_reader_next(lines, err)) && !is_word(field, "w"); count++) {
        if (read_setting(lines, field, h, err) != CD_OK)
            return err->status;
        if (count == SETTINGS)
            return cd_line_reader_fail(lines, err, "a setting of the LIBLINEAR model is repeated");
    }
    if (!field || h->classes == 0 || h->features < 0 || isnan(h->bias) ||
        (h->solver->loss == CD_SQUARED ? h->classes != 2 : h->label_count != h->classes))
        return cd_fail(err, "%s: the LIBLINEAR model is truncated, or lacks a setting", lines->name);
    return CD_OK;
}

/* Sorts the labels, and sets each one's place among them. */
static cd_status take_classes(const header *h, int *places, cd_model *model, cd_error *err)
{
    model->scheme = h->classes > 2 && h->solver->loss == CD_LOGISTIC ? CD_ONE_VS_REST : CD_ONE_LABEL;
    model->loss.kind = h->classes > 2 && model->scheme == CD_ONE_LABEL ? CD_SOFTMAX : h->solver->loss;
    model->outputs = cd_scheme_outputs(model->scheme, model->loss.kind, h->label_count, 1);
    if (model->loss.kind == CD_SQUARED)
        return CD_OK;
    model->classes = cd_allocate((size_t)h->label_count, sizeof *model->classes, err);
    for (; model->classes && model->class_count < h->label_count; model->class_count++) {
        const int i = model->class_count;
        for (int j = 0; j < h->label_count; j++)
            places[i] += h->labels[j] < h->labels[i] || (h->labels[j] == h->labels[i] && j < i);
        model->classes[places[i]] = h->labels[i];
    }
    return err->status;
}

/* `stated` is room for the line's numbers. */
static cd_status read_row(cd_line_reader *lines, double *stated, const header *h, const int *places,
                          const cd_model *model, double *row, cd_error *err)
{
    const int count = h->solver->name == crammer_singer ? h->label_count : model->outputs;
    const char *field = cd_line_reader_next(lines, err);
    if (!field)
        return cd_fail(err, "%s: the LIBLINEAR model is truncated: it has too few weights", lines->name);
    if (read_numbers(lines, field, stated, count, err) != CD_OK)
        return err->status;
    if (model->outputs == 1)
        row[0] = model->class_count > 0 && places[0] == 0 ? -stated[0] : stated[0];
    for (int i = 0; model->outputs > 1 && i < model->outputs; i++)
        row[places[i]] = stated[i];
    return CD_OK;
}

/* The arrays grow with the lines that are really there, not with nr_feature. */
static cd_status read_weights(cd_line_reader *lines, const header *h, const int *places, cd_model *model,
                              cd_error *err)
{
    const size_t outputs = (size_t)model->outputs;
    double stated[CD_MAX_CLASSES] = {0};
    size_t key_capacity = 0, weight_capacity = 0;
    for (cd_model_allocate(model, 0, err); err->status == CD_OK && model->count < (size_t)h->features;
         model->count++) {
        if (cd_reserve(&model->keys, &key_capacity, model->count + 1, sizeof *model->keys, err) != CD_OK ||
            cd_reserve(&model->weights, &weight_capacity, model->count + 1, outputs * sizeof(double), err) !=
                CD_OK)
            break;
        model->keys[model->count] = model->count + 1;
        read_row(lines, stated, h, places, model, model->weights + model->count * outputs, err);
    }
    model->fits_bias = h->bias >= 0;
    if (err->status != CD_OK ||
        (model->fits_bias && read_row(lines, stated, h, places, model, model->bias, err) != CD_OK))
        return err->status;
    for (size_t output = 0; model->fits_bias && output < outputs; output++)
        model->bias[output] *= h->bias;
    if (!cd_line_reader_is_ended(lines))
        return cd_line_reader_fail(lines, err, "the LIBLINEAR model is truncated within its last line");
    return cd_line_reader_next(lines, err)
               ? cd_line_reader_fail(lines, err, "there are more weights than nr_feature says")
               : err->status;
}

cd_status cd_read_liblinear(cd_line_reader *lines, cd_model *model, cd_error *err)
{
    header h = {.solver = solvers, .features = -1, .bias = NAN}; /* The first line names the solver. */
    int places[CD_MAX_CLASSES] = {0};
    if (read_header(lines, &h, err) != CD_OK || take_classes(&h, places, model, err) != CD_OK)
        return err->status;
    return read_weights(lines, &h, places, model, err);
}

/* NULL if none predicts as the model does. */
static const char *solver_for(const cd_model *model)
{
    const cd_loss_kind kind = model->loss.kind;
    const cd_loss_kind loss = kind == CD_SOFTMAX                        ? CD_LOGISTIC
                              : kind == CD_HUBER || kind == CD_QUANTILE ? CD_SQUARED
                                                                        : kind;
    for (size_t i = 0; i < CD_LENGTH(solvers); i++)
        if (solvers[i].loss == loss)
            return model->class_count > 2 && kind == CD_SOFTMAX ? crammer_singer : solvers[i].name;
    return NULL;
}

static cd_status check_exportable(const cd_model *model, cd_error *err)
{
    const cd_loss_traits *loss = &cd_losses[model->loss.kind];
    if (!solver_for(model))
        return cd_fail(err, "LIBLINEAR has no model like %s%s", loss->name,
                       loss->log_link ? ", which needs a log link; try --format xgboost" : "");
    if (model->scheme == CD_MULTI_LABEL || model->scheme == CD_MULTI_TARGET)
        return cd_fail(err, "LIBLINEAR has no model of several labels or targets a row");
    if (model->class_count > 0 && model->names.count > 0)
        return cd_fail(err, "LIBLINEAR's labels are integers, and this model's are strings");
    if (model->needs_offsets)
        return cd_fail(err, "LIBLINEAR cannot add the offsets that this model was trained with");
    for (int i = 0; i < model->class_count; i++)
        if (fabs(model->classes[i]) > INT_MAX || model->classes[i] != floor(model->classes[i]))
            return cd_fail(err, "LIBLINEAR's labels are 32-bit integers, and %s is not one",
                           cd_double_text(model->classes[i]).text);
    for (int output = 0; model->count > 0 && model->keys[0] == 0 && output < model->outputs; output++)
        if (model->weights[output] != 0)
            return cd_fail(err, "LIBLINEAR's indices start at 1, and this model has a weight for key 0");
    return CD_OK;
}

/* Softmax over two classes is logistic in the difference of their weights. Two classes against each
 * other have opposite weights. */
static void print_row(const cd_model *model, const double *row, FILE *out)
{
    if (model->outputs == 2)
        (void)fprintf(
            out, "%s ",
            cd_double_text(row ? (row[1] - row[0]) / (model->scheme == CD_ONE_VS_REST ? 2 : 1) : 0).text);
    for (int i = 0; model->outputs != 2 && i < model->outputs; i++)
        (void)fprintf(out, "%s ", cd_double_text(row ? row[i] : 0).text);
    (void)fputc('\n', out);
}

cd_status cd_export_liblinear(const cd_model *model, FILE *out, cd_error *err)
{
    uint64_t length;
    if (check_exportable(model, err) != CD_OK || cd_dense_length(model, "LIBLINEAR", &length, err) != CD_OK)
        return err->status;
    (void)fprintf(out, "solver_type %s\nnr_class %d\n", solver_for(model), CD_MAX(model->class_count, 2));
    for (int i = 0; i < model->class_count; i++)
        (void)fprintf(out, "%s%d%s", i == 0 ? "label " : "",
                      (int)model->classes[model->class_count == 2 ? 1 - i : i],
                      i + 1 < model->class_count ? " " : "\n");
    (void)fprintf(out, "nr_feature %" PRIu64 "\nbias 1\nw\n", length - 1);
    size_t position = 0;
    for (uint64_t key = 1; key < length && !ferror(out); key++)
        print_row(model, cd_dense_row(model, key, &position), out);
    print_row(model, model->bias, out);
    return CD_OK;
}
