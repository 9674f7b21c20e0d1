#include "train/train.h"

#include "base/memory.h"
#include "dataset/own_rows.h"

#include <stdlib.h>

static cd_labelled_rows training_rows(const cd_train_job *job)
{
    return (cd_labelled_rows){cd_own_training_count(job->data.set), job->data.set->labels, job->rows.weights,
                              job->data.set->lists};
}

/* Until hold_out has run, their weights follow those of the training rows. */
static cd_labelled_rows held_out_rows(const cd_train_job *job)
{
    const size_t first = cd_own_training_count(job->data.set);
    return (cd_labelled_rows){cd_own_count(job->data.set) - first, job->data.set->labels + first,
                              job->rows.own_weights + first,
                              cd_lists_from(job->data.set->lists, (int64_t)first)};
}

static cd_label_text describe(const cd_train_job *job, double label)
{
    return cd_describe_label(cd_train_class_names(job), label);
}

static void multiply(double *weights, const cd_number_list *factors)
{
    for (size_t row = 0; row < factors->count; row++)
        weights[row] *= factors->numbers[row];
}

/* The usual run has no array of weights at all, and one with LABEL:WEIGHT alone uses the dataset's. */
static cd_status gather_weights(cd_train_job *job, cd_error *err)
{
    const cd_dataset *set = job->data.set;
    cd_train_rows *rows = &job->rows;
    rows->weights = set->weights;
    if (!job->options->data.weights.name && !job->options->class_weight && set->held_out_rows == 0)
        return CD_OK;
    rows->weights = rows->own_weights = cd_allocate(cd_own_count(set), sizeof *rows->weights, err);
    if (!rows->own_weights)
        return err->status;
#pragma omp parallel for if (cd_own_count(set) >= CD_ROWS_WORTH_THREADS)
    for (size_t row = 0; row < cd_own_count(set); row++)
        rows->own_weights[row] = set->weights ? set->weights[row] : 1;
    multiply(rows->own_weights, &job->inputs.training.weights);
    multiply(rows->own_weights + cd_own_training_count(job->data.set), &job->inputs.held_out.weights);
    return CD_OK;
}

static cd_status add_up(const cd_train_job *job, const cd_labelled_rows *rows, const char *kind,
                        double *total, cd_error *err)
{
    *total = cd_weight_over_rows(job->data.set, rows);
    if (*total == 0)
        return cd_fail(err, "every %s row has weight 0; at least one must be above zero", kind);
    if (!isnormal(*total))
        return cd_fail(err, "the weights of the %s rows add up to %g, which is out of range; rescale them",
                       kind, *total);
    return CD_OK;
}

/* Settles the loss, and takes note of the distinct labels, if there are few enough to be classes. */
static cd_status settle_loss(cd_train_job *job, cd_error *err)
{
    cd_train_rows *rows = &job->rows;
    const cd_labelled_rows training = training_rows(job);
    rows->loss = job->stated_loss;
    if (cd_train_settle_scheme(job, err) != CD_OK)
        return err->status;
    const bool takes_many =
        rows->loss.kind == CD_SOFTMAX || rows->scheme == CD_ONE_VS_REST || rows->scheme == CD_MULTI_LABEL ||
        (job->guesses_loss && (cd_train_class_names(job)->count > 0 || job->options->data.classes.name));
    rows->classes.limit = takes_many ? CD_MAX_CLASSES : 2;
    cd_labels_over_rows(job->data.set, &training, &rows->classes);
    return job->guesses_loss ? cd_train_guess_loss(job, &training, &rows->loss, err) : CD_OK;
}

static cd_status check_class_count(const cd_train_job *job, cd_error *err)
{
    const cd_label_set *classes = &job->rows.classes;
    const char *loss = cd_losses[job->rows.loss.kind].name;
    const bool lists = job->rows.scheme == CD_MULTI_LABEL;
    if (classes->count == 0)
        return cd_fail(err, "no training row has a label");
    if (classes->count == 1 && !lists)
        return cd_fail(err, "the data has a single class, %s, and the %s loss needs more than one class",
                       describe(job, classes->labels[0]).text, loss);
    if (classes->count <= classes->limit)
        return CD_OK;

    const cd_labelled_rows training = training_rows(job);
    cd_label_set in_order = {.limit = classes->limit};
    cd_await_turn(job->data.set, &in_order, sizeof in_order);
    const size_t own =
        in_order.count > in_order.limit ? training.count : cd_label_set_add(&in_order, &training);
    cd_pass_turn(job->data.set, &in_order, sizeof in_order);
    const cd_culprit first =
        cd_first_culprit(job->data.set, own < training.count ? (cd_culprit){true, own, training.labels[own]}
                                                             : (cd_culprit){0});
    const size_t row = first.row;
    if (lists)
        return cd_fail_at_row(job->call, &job->data, row, err, "there are more labels than the limit of %d",
                              CD_MAX_CLASSES);
    if (classes->limit == CD_MAX_CLASSES)
        return cd_fail_at_row(job->call, &job->data, row, err,
                              "label %.15g takes %s past its limit of %d classes; for a regression, use "
                              "--loss squared",
                              first.label, job->rows.scheme == CD_ONE_VS_REST ? "--one-vs-rest" : loss,
                              CD_MAX_CLASSES);
    return cd_fail_at_row(
        job->call, &job->data, row, err,
        "a third label, %s, but the %s loss takes two classes; for more, use --loss softmax or --one-vs-rest",
        describe(job, first.label).text, loss);
}

/* `first` is the place of these rows among this process's. */
static cd_status check_each_label(const cd_train_job *job, const cd_labelled_rows *rows, size_t first,
                                  cd_error *err)
{
    const cd_loss_traits *loss = &cd_losses[job->rows.loss.kind];
    const size_t row = cd_first_bad_label(rows, loss->labels, &job->rows.classes);
    cd_culprit bad = {.exists = row < rows->count, .row = first + row};
    if (bad.exists) {
        const cd_labelled_rows own = cd_labels_of_row(rows, row);
        bad.label = own.labels ? own.labels[cd_first_bad_label(&own, loss->labels, &job->rows.classes)] : NAN;
    }
    bad = cd_first_culprit(job->data.set, bad);
    if (!bad.exists)
        return CD_OK;
    if (job->rows.classes.count > 0)
        return cd_fail_at_row(job->call, &job->data, bad.row, err,
                              "label %s is not among the classes of the training data",
                              describe(job, bad.label).text);
    return cd_fail_at_row(job->call, &job->data, bad.row, err,
                          "label %.15g is %s, which the %s loss rules out", bad.label,
                          loss->labels == CD_PROPORTION       ? "not from 0 to 1"
                          : loss->labels == CD_LABEL_POSITIVE ? "not positive"
                                                              : "negative",
                          loss->name);
}

static cd_status check_labels(cd_train_job *job, cd_error *err)
{
    const cd_loss_traits *loss = &cd_losses[job->rows.loss.kind];
    cd_label_set *distinct = &job->rows.classes;
    if (cd_needs_classes(loss->labels))
        return check_class_count(job, err);
    if (job->options->class_weight)
        return cd_fail_usage(
            err, "--class-weight needs a loss with classes, such as softmax, and the loss is %s", loss->name);
    const double only = distinct->count == 1 ? distinct->labels[0] : NAN;
    const bool is_at_edge = loss->labels == CD_PROPORTION
                                ? only == 0 || only == 1
                                : loss->labels == CD_LABEL_NOT_NEGATIVE && only == 0;
    if (is_at_edge && !job->options->no_bias)
        return cd_fail(err, "every label is %g, so the %s loss has no optimum", only, loss->name);
    distinct->count = 0;
    const cd_labelled_rows training = training_rows(job);
    return check_each_label(job, &training, 0, err);
}

static cd_status find_class_factors(const cd_train_job *job, double *factors, cd_error *err)
{
    const cd_label_set *classes = &job->rows.classes;
    if (job->inputs.balanced) {
        const cd_labelled_rows rows = training_rows(job);
        for (size_t row = 0; row < rows.count; row++)
            factors[cd_class_of(classes->labels, classes->count, rows.labels[row])] += rows.weights[row];
        cd_add_over_rows(job->data.set, factors, (size_t)classes->count);
        for (int k = 0; k < classes->count; k++)
            factors[k] = job->rows.total_weight / classes->count / factors[k];
        return CD_OK;
    }
    for (int k = 0; k < classes->count; k++)
        factors[k] = 1;
    for (size_t i = 0; i < job->inputs.class_weights.count; i++) {
        const cd_weighted_class given = job->inputs.class_weights.pairs[i];
        if (!cd_is_class(classes->labels, classes->count, given.label))
            return cd_fail(err, "--class-weight names the label %s, which no training row has",
                           describe(job, given.label).text);
        factors[cd_class_of(classes->labels, classes->count, given.label)] = given.weight;
    }
    return CD_OK;
}

/* Held-out rows are weighed too, so that the strength is chosen by the loss that is being minimised. */
static cd_status weigh_classes(cd_train_job *job, cd_error *err)
{
    const cd_dataset *set = job->data.set;
    cd_train_rows *rows = &job->rows;
    double factors[CD_MAX_CLASSES] = {0};
    if (!job->inputs.balanced && !job->inputs.class_weights.pairs &&
        cd_class_weights_parse(job->options->class_weight, cd_train_class_names(job),
                               &job->inputs.class_weights, err) != CD_OK)
        return err->status;
    if (find_class_factors(job, factors, err) != CD_OK)
        return err->status;
#pragma omp parallel for if (cd_own_count(set) >= CD_ROWS_WORTH_THREADS)
    for (size_t row = 0; row < cd_own_count(set); row++)
        rows->own_weights[row] *=
            factors[cd_class_of(rows->classes.labels, rows->classes.count, set->labels[row])];

    /* A class of weight 0 is gone. */
    const cd_labelled_rows training = training_rows(job);
    if (add_up(job, &training, "training", &rows->total_weight, err) != CD_OK)
        return err->status;
    rows->class_weights = cd_allocate((size_t)rows->classes.count, sizeof *rows->class_weights, err);
    if (!rows->class_weights)
        return err->status;
    const cd_label_set weighed = rows->classes;
    rows->classes.count = 0;
    cd_labels_over_rows(job->data.set, &training, &rows->classes);
    for (int k = 0; k < rows->classes.count; k++)
        rows->class_weights[k] = factors[cd_class_of(weighed.labels, weighed.count, rows->classes.labels[k])];
    return check_class_count(job, err);
}

/* Moves the held-out rows' weights from training to validation. */
static cd_status hold_out(cd_train_job *job, cd_error *err)
{
    const cd_labelled_rows held_out = held_out_rows(job);
    const size_t first = cd_own_training_count(job->data.set),
                 bytes = held_out.count * sizeof *held_out.weights;
    cd_train_rows *rows = &job->rows;
    double total = 0;
    if (add_up(job, &held_out, "validation", &total, err) != CD_OK)
        return err->status;
    rows->validation_weights =
        cd_allocate(cd_own_count(job->data.set), sizeof *rows->validation_weights, err);
    if (!rows->validation_weights)
        return err->status;
    memcpy(rows->validation_weights + first, held_out.weights, bytes);
    memset(rows->own_weights + first, 0, bytes);
    return CD_OK;
}

static cd_status join_offsets(cd_train_job *job, cd_error *err)
{
    const cd_number_list *training = &job->inputs.training.offsets, *held_out = &job->inputs.held_out.offsets;
    double *offsets = job->rows.offsets = cd_allocate(cd_own_count(job->data.set), sizeof *offsets, err);
    if (!offsets)
        return err->status;
    if (job->data.set->offsets)
        memcpy(offsets, job->data.set->offsets, cd_own_count(job->data.set) * sizeof *offsets);
    else
        memcpy(offsets, training->numbers, training->count * sizeof *offsets);
    if (held_out->numbers)
        memcpy(offsets + training->count, held_out->numbers, held_out->count * sizeof *offsets);
    return CD_OK;
}

static cd_status make_folds(cd_train_job *job, cd_error *err)
{
    const cd_options *options = job->options;
    cd_folds *folds = &job->rows.folds;
    static cd_label_set no_classes;
    const cd_label_set *classes = job->rows.scheme == CD_MULTI_LABEL ? &no_classes : &job->rows.classes;
    folds->data = job->data.set;
    folds->rows = training_rows(job);
    const double *groups = job->data.set->folds;
    const char *source = groups ? "--fold-column" : options->data.folds.name;
    if ((groups ? cd_folds_from_groups(folds, groups, options->cv, options->seed, source, err)
         : options->data.folds.name
             ? cd_folds_from_names(folds, job->inputs.training.folds.numbers, options->data.folds.name, err)
             : cd_folds_assign(folds, options->cv, classes, options->seed, err)) != CD_OK)
        return err->status;
    if (options->given[OPT_CV] && folds->count != options->cv)
        return cd_fail(err, "%s: %d folds, but --cv asks for %d", source, folds->count, options->cv);
    return cd_folds_check_classes(folds, classes, cd_train_class_names(job), err);
}

cd_status cd_train_prepare_rows(cd_train_job *job, cd_error *err)
{
    const cd_options *options = job->options;
    if (cd_row_files_read_all(&job->inputs.training, cd_training_row_count(&job->data),
                              cd_own_rows_of_kind(job->data.set, false), err) != CD_OK ||
        cd_row_files_read_all(&job->inputs.held_out, job->data.set->held_out_rows,
                              cd_own_rows_of_kind(job->data.set, true), err) != CD_OK ||
        gather_weights(job, err) != CD_OK)
        return err->status;
    const cd_labelled_rows training = training_rows(job);
    if (add_up(job, &training, "training", &job->rows.total_weight, err) != CD_OK)
        return err->status;
    if (settle_loss(job, err) != CD_OK || check_labels(job, err) != CD_OK)
        return err->status;
    /* A listed label that training lacks has no output, and so no say in the choice. */
    if (options->given[OPT_VALID] && job->rows.scheme != CD_MULTI_LABEL) {
        const cd_labelled_rows held_out = held_out_rows(job);
        if (check_each_label(job, &held_out, training.count, err) != CD_OK)
            return err->status;
    }
    if ((options->class_weight && weigh_classes(job, err) != CD_OK) ||
        (options->given[OPT_VALID] && hold_out(job, err) != CD_OK) ||
        ((options->data.offsets.name || job->data.set->offsets) && join_offsets(job, err) != CD_OK))
        return err->status;
    return options->given[OPT_CV] || options->data.folds.name || job->data.set->folds ? make_folds(job, err)
                                                                                      : CD_OK;
}

void cd_train_rows_free(cd_train_rows *rows)
{
    free(rows->own_weights);
    free(rows->validation_weights);
    free(rows->offsets);
    free(rows->class_weights);
    cd_folds_free(&rows->folds);
}
