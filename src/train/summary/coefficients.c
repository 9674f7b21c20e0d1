/* The estimates and their standard errors, as in the theory of generalised linear models. */
#include "base/memory.h"
#include "dataset/own_rows.h"
#include "dense/elimination.h"
#include "io/text/format.h"
#include "train/summary/covariance.h"
#include "train/summary/summary.h"

#include <stdlib.h>

enum { MOST_WEIGHTS = 10000 };

/* Giving an aliased weight to the columns that it depends on may change this share of the deviance. */
static const double rounding_of_deviance = 1e-11;

typedef struct {
    cd_summary *summary;
    cd_train_job *job;
    cd_solver *solver;
    cd_model model;
    cd_fit_sums sums;
    cd_information information;
    cd_pool pool;
    double deadline;
} inference;

cd_status cd_summary_prepare(cd_summary *summary, const cd_train_job *job, cd_error *err)
{
    if (job->rows.scheme != CD_ONE_LABEL || job->rows.loss.kind == CD_SOFTMAX)
        return cd_fail_usage(err, "--summary describes one output, and this model has one for each %s",
                             job->rows.classes.count > 0 ? "class" : "target");
    if (job->data.set->features > MOST_WEIGHTS)
        return cd_fail(err,
                       "--summary takes at most %d weights, and this model has %zu; dump lists any number",
                       MOST_WEIGHTS, job->data.set->features);
    if (!job->options->given[OPT_CLUSTER])
        return CD_OK;
    if (cd_ranks_of_rows(job->data.set))
        return cd_fail_usage(err, "--cluster needs a cluster's rows on one rank: give --split columns");
    const double *groups = job->data.encoding ? job->data.set->groups : job->inputs.training.groups.numbers;
    if (cd_clusters_number(&summary->clusters, groups, job->rows.weights, job->data.set->rows, err) ==
            CD_OK &&
        summary->clusters.count < 2)
        return cd_fail(err, "--cluster %s: all rows are in one cluster, and the errors need at least two",
                       job->options->table.group);
    return err->status;
}

/* To be asked after each piece of work that stops at the deadline, before its results are used. */
static bool is_late(inference *in)
{
    return in->summary->is_late = cd_is_past(in->job->data.devices, in->deadline);
}

static bool has_likelihood(cd_loss loss)
{
    return loss.kind == CD_SQUARED || cd_has_deviance(loss);
}

static const char *why_no_theory(const inference *in)
{
    const cd_options *options = in->job->options;
    if (!has_likelihood(in->model.loss))
        return "this loss is not the likelihood of a generalised linear model";
    if (in->model.alpha > 0 || in->model.lambda > 0)
        return "a penalty biases the estimates, so the usual errors would mislead";
    return options->bounds || options->positive ? "the usual errors do not hold for bounded weights" : NULL;
}

/* The bias comes first, then a table's columns as its header has them, then its crosses. */
static size_t rank_of(const inference *in, size_t feature)
{
    const cd_encoding *encoding = in->job->data.encoding;
    const int term = encoding ? in->summary->raw.terms[feature] : -1;
    if (term < 0)
        return feature > 0;
    const cd_term *of = &encoding->terms[term];
    return of->count > 1 ? SIZE_MAX : 1 + encoding->columns[of->factors[0].column].position;
}

static int in_order_of_table(const void *left, const void *right, void *in)
{
    const size_t a = ((const cd_coefficient *)left)->feature, b = ((const cd_coefficient *)right)->feature;
    const size_t of_a = rank_of(in, a), of_b = rank_of(in, b);
    return of_a != of_b ? (of_a > of_b) - (of_a < of_b) : (a > b) - (a < b);
}

/* The position of a feature's own key in the model; `count` if it has none. */
static size_t key_of(const inference *in, size_t feature)
{
    const uint64_t *key = feature == 0 ? NULL
                                       : bsearch(&in->summary->raw.keys[feature], in->model.keys,
                                                 in->model.count, sizeof *key, cd_compare_keys);
    return key ? (size_t)(key - in->model.keys) : in->model.count;
}

/* Without a table, each key is its own feature. */
static cd_status list_keys(const cd_model *model, cd_raw_scale *raw, cd_error *err)
{
    const size_t count = model->count + 1;
    *raw = (cd_raw_scale){.count = count,
                          .contribution_count = count,
                          .keys = cd_allocate(count, sizeof *raw->keys, err),
                          .names = cd_allocate(count, sizeof *raw->names, err),
                          .contributions = cd_allocate(count, sizeof *raw->contributions, err),
                          .text = cd_allocate(count, CD_NUMBER_BYTES, err)};
    for (size_t j = 0; j < count && err->status == CD_OK; j++) {
        raw->keys[j] = j > 0 ? model->keys[j - 1] : 0;
        raw->names[j] = raw->text + j * CD_NUMBER_BYTES;
        (void)snprintf(raw->names[j], CD_NUMBER_BYTES, "%s",
                       j > 0 ? cd_integer_text(raw->keys[j]).text : "bias");
        raw->contributions[j] = (cd_contribution){j, j > 0 ? j - 1 : model->count, 1};
    }
    return err->status;
}

static cd_status list_coefficients(inference *in, cd_error *err)
{
    cd_summary *summary = in->summary;
    const cd_encoding *encoding = in->job->data.encoding;
    if ((encoding ? cd_raw_scale_of(encoding, in->model.keys, in->model.count, &summary->raw, err)
                  : list_keys(&in->model, &summary->raw, err)) != CD_OK)
        return err->status;
    summary->coefficients = cd_allocate(summary->raw.count, sizeof *summary->coefficients, err);
    if (!summary->coefficients)
        return err->status;
    for (size_t feature = !in->model.fits_bias; feature < summary->raw.count; feature++)
        summary->coefficients[summary->count++] = (cd_coefficient){feature, .error = NAN};
    qsort_r(summary->coefficients, summary->count, sizeof *summary->coefficients, in_order_of_table, in);
    return CD_OK;
}

static cd_dense square_matrix(inference *in, cd_error *err)
{
    const int size = in->information.unknowns.size;
    return (cd_dense){cd_pool_allocate(&in->pool, (size_t)size, (size_t)size * sizeof(double), err), size,
                      size, size};
}

/* The unknowns take the table's order, so that the later of dependent columns is the aliased one. */
static cd_status open_information(inference *in, cd_error *err)
{
    const size_t size = in->model.count + in->model.fits_bias;
    double *places = cd_pool_allocate(&in->pool, in->model.count, sizeof *places, err);
    in->information = (cd_information){.unknowns = {(int)size,
                                                    {in->model.count, in->model.keys, places},
                                                    cd_pool_allocate(&in->pool, size, sizeof(double), err),
                                                    .deadline = in->deadline},
                                       .fits_bias = in->model.fits_bias,
                                       .dependent = cd_pool_allocate(&in->pool, size, sizeof(bool), err),
                                       .aliased = cd_pool_allocate(&in->pool, size, sizeof(bool), err),
                                       .lengths = cd_pool_allocate(&in->pool, size, sizeof(double), err)};
    in->information.inverse_root = square_matrix(in, err);
    for (size_t i = 0, next = in->model.fits_bias; i < in->summary->count && err->status == CD_OK; i++) {
        const size_t key = key_of(in, in->summary->coefficients[i].feature);
        if (key < in->model.count)
            places[key] = (double)next++;
    }
    return err->status;
}

/* With `separates`, the rows that were separated are left out, so what more is dependent is separated. */
static cd_status eliminate(inference *in, cd_weighing by, bool separates, cd_error *err)
{
    cd_information *information = &in->information;
    const size_t size = (size_t)information->unknowns.size;
    information->unknowns.separates = separates;
    memset(information->inverse_root.at, 0, size * size * sizeof(double));
    if (cd_solver_gram(in->solver, information->unknowns, by, information->inverse_root, err) != CD_OK ||
        is_late(in))
        return err->status;
    for (size_t j = 0; j < size && !separates; j++)
        information->lengths[j] = sqrt(information->inverse_root.at[j * size + j]);
    if (cd_eliminate(information->inverse_root, information->dependent, in->deadline, err) == CD_OK &&
        !is_late(in) && !separates)
        memcpy(information->aliased, information->dependent, size * sizeof(bool));
    return err->status;
}

static int unknown_of_key(const inference *in, size_t key)
{
    return (int)in->information.unknowns.places.values[key];
}

/* Gives each aliased weight to the columns that it depends on. Returns whether there was any to give. */
static bool move_aliased_weights(inference *in)
{
    const cd_information *information = &in->information;
    cd_model *model = &in->model;
    bool moved = false;
    for (size_t aliased = 0; aliased < model->count; aliased++) {
        const int j = unknown_of_key(in, aliased);
        const double weight = model->weights[aliased],
                     *row = information->inverse_root.at + (ptrdiff_t)j * information->inverse_root.stride;
        if (!information->aliased[j] || weight == 0)
            continue;
        for (size_t key = 0; key < model->count; key++)
            model->weights[key] -= weight * row[unknown_of_key(in, key)];
        if (model->fits_bias)
            model->bias[0] += weight * cd_dot(j + 1, row, information->unknowns.shift);
        moved = true;
    }
    return moved;
}

static cd_status take_weights(inference *in, cd_error *err)
{
    cd_model model = {0};
    if (cd_solver_export(in->solver, false, &model, err) == CD_OK) {
        memcpy(in->model.weights, model.weights, model.count * sizeof *model.weights);
        in->model.bias[0] = model.bias[0];
    }
    cd_model_free(&model);
    return err->status == CD_OK ? cd_solver_fit_sums(in->solver, &in->sums, err) : err->status;
}

/* With the aliased weights held at 0, and within what the first fit left of the limits. */
static cd_status fit_again(inference *in, cd_error *err)
{
    uint64_t *keys = cd_pool_allocate(&in->pool, in->model.count, sizeof *keys, err);
    cd_keyed_values zeros = {0, keys, cd_pool_allocate(&in->pool, in->model.count, sizeof(double), err)};
    if (err->status != CD_OK)
        return err->status;
    for (size_t key = 0; key < in->model.count; key++)
        if (in->information.aliased[unknown_of_key(in, key)])
            keys[zeros.count++] = in->model.keys[key];
    cd_solver_hold(in->solver, zeros);
    cd_fit_report *report = &in->job->cv.report;
    const cd_fit_report first = *report;
    cd_fit_options options = in->job->plan.fit;
    options.max_passes = CD_MAX(options.max_passes - first.passes, 0);
    options.max_seconds = fmax(in->deadline - cd_seconds(), 0);
    if (cd_solver_fit(in->solver, &options, report, err) != CD_OK)
        return err->status;
    report->passes += first.passes;
    report->seconds += first.seconds;
    return take_weights(in, err);
}

/* Columns that differ by rounding alone have let the fit gain by it, and then it must be done again. */
static cd_status find_information(inference *in, cd_error *err)
{
    cd_fit_report *report = &in->job->cv.report;
    for (bool is_settled = false; !is_settled;) {
        const double deviance = in->sums.deviance;
        const bool is_sound = report->ending == CD_CONVERGED && !report->runs_away;
        if (eliminate(in, is_sound ? CD_BY_INFORMATION : CD_BY_WEIGHT, false, err) != CD_OK)
            return err->status;
        if (in->summary->is_late || !move_aliased_weights(in))
            break;
        if (cd_solver_start_from(in->solver, &in->model, err) != CD_OK || take_weights(in, err) != CD_OK)
            return err->status;
        is_settled = report->ending == CD_CONVERGED &&
                     fabs(in->sums.deviance - deviance) <=
                         rounding_of_deviance * fmax(deviance, 1e-8 * in->sums.null_deviance);
        if (!is_settled && fit_again(in, err) != CD_OK)
            return err->status;
    }
    report->nonzeros = cd_model_nonzeros(&in->model);
    return report->ending == CD_CONVERGED && report->runs_away && !in->summary->is_late
               ? eliminate(in, CD_BY_INFORMATION, true, err)
               : CD_OK;
}

/* R's: a dispersion counts as a parameter, and is taken as the mean deviance. */
static double aic_of(const inference *in, double parameters)
{
    const cd_fit_sums *sums = &in->sums;
    const double n = in->model.total_weight, shape = n / sums->deviance;
    const cd_loss_kind kind = in->model.loss.kind;
    if (kind == CD_SQUARED)
        return n * (log(2 * M_PI / shape) + 1) + 2 * (parameters + 1);
    if (kind == CD_GAMMA)
        return n * (1 + 2 * (lgamma(shape) + shape - shape * log(shape))) + 2 * sums->label_terms +
               2 * (parameters + 1);
    return kind == CD_TWEEDIE ? NAN : 2 * (sums->loss + sums->label_terms + parameters);
}

static void describe_fit(inference *in)
{
    cd_summary *summary = in->summary;
    const cd_loss_kind kind = in->model.loss.kind;
    const double n = kind == CD_BINOMIAL ? in->sums.rows : in->model.total_weight;
    double rank = 0;
    for (int j = 0; j < in->information.unknowns.size; j++)
        rank += !in->information.aliased[j];
    summary->residual_df = n - rank;
    summary->null_df = n - in->model.fits_bias;
    summary->aic = aic_of(in, rank);
    summary->estimates_dispersion = kind == CD_SQUARED || kind == CD_GAMMA || kind == CD_TWEEDIE;
    summary->dispersion = !summary->estimates_dispersion ? 1 : n > rank ? in->sums.pearson / (n - rank) : NAN;
    summary->freedom = !summary->estimates_dispersion ? INFINITY
                       : summary->clusters.count > 0  ? (double)summary->clusters.count - 1
                                                      : n - rank;
    const bool needs_freedom = summary->estimates_dispersion || summary->clusters.count > 0 ||
                               in->job->options->errors == CD_ROBUST_ERRORS;
    if (needs_freedom && !(n > rank))
        summary->why_no_errors = "the rows' weights add up to no more than the number of coefficients";
}

/* What the variances are multiplied by. */
static double factor_of(const cd_summary *summary, const cd_model *model, bool is_sandwich)
{
    const double n = summary->null_df + model->fits_bias, clusters = (double)summary->clusters.count;
    if (!is_sandwich)
        return summary->dispersion;
    return (clusters > 0 ? clusters / (clusters - 1) * (n - 1) : n) / summary->residual_df;
}

static cd_status find_errors(inference *in, cd_error *err)
{
    cd_summary *summary = in->summary;
    const cd_unknowns_of_gram unknowns = in->information.unknowns;
    const bool is_sandwich = summary->clusters.count > 0 || in->job->options->errors == CD_ROBUST_ERRORS;
    const cd_dense meat = is_sandwich ? square_matrix(in, err) : (cd_dense){0};
    double *variances = cd_pool_allocate(&in->pool, summary->raw.count, sizeof *variances, err);
    if (err->status == CD_OK && summary->clusters.count > 0)
        cd_solver_cluster_gram(in->solver, unknowns, &summary->clusters, meat, err);
    else if (err->status == CD_OK && is_sandwich)
        cd_solver_gram(in->solver, unknowns, CD_BY_SQUARED_SCORE, meat, err);
    if (err->status != CD_OK || is_late(in) ||
        cd_find_variances(&in->information, &summary->raw, is_sandwich ? &meat : NULL, variances, err) !=
            CD_OK ||
        is_late(in))
        return err->status;
    for (cd_coefficient *c = summary->coefficients; c < summary->coefficients + summary->count; c++) {
        if (c->determination == CD_DETERMINED && isnan(variances[c->feature]))
            c->determination = CD_SEPARATED;
        if (c->determination == CD_DETERMINED)
            c->error = sqrt(fmax(variances[c->feature], 0) * factor_of(summary, &in->model, is_sandwich));
    }
    return CD_OK;
}

static cd_status infer(inference *in, cd_error *err)
{
    cd_summary *summary = in->summary;
    const cd_fit_report *report = &in->job->cv.report;
    if (open_information(in, err) != CD_OK || find_information(in, err) != CD_OK || summary->is_late)
        return err->status;
    for (cd_coefficient *c = summary->coefficients; c < summary->coefficients + summary->count; c++) {
        const size_t key = key_of(in, c->feature);
        if (key < in->model.count && in->information.aliased[unknown_of_key(in, key)])
            c->determination = CD_ALIASED;
        else if (report->ending == CD_SEPARABLE)
            c->determination = CD_SEPARATED;
    }
    if (report->ending != CD_CONVERGED)
        return CD_OK;
    describe_fit(in);
    return summary->why_no_errors ? CD_OK : find_errors(in, err);
}

static cd_status fill_summary(inference *in, cd_error *err)
{
    cd_summary *summary = in->summary;
    cd_cv *cv = &in->job->cv;
    if (cd_solver_export(in->solver, false, &in->model, err) != CD_OK ||
        list_coefficients(in, err) != CD_OK || cd_solver_fit_sums(in->solver, &in->sums, err) != CD_OK)
        return err->status;
    summary->why_no_errors = why_no_theory(in);
    if (!summary->why_no_errors && !cv->out_of_time && summary->count > 0 && infer(in, err) != CD_OK)
        return err->status;
    if (!summary->why_no_errors && cv->report.ending != CD_CONVERGED)
        summary->why_no_errors = "the fit has not converged";
    if (!summary->why_no_errors && (summary->is_late || cv->out_of_time))
        summary->why_no_errors = "the time limit came before the errors were found";
    cv->out_of_time |= summary->is_late;
    if (has_likelihood(in->model.loss)) {
        summary->deviance = in->sums.deviance;
        summary->null_deviance = in->job->plan.zero_in_bounds ? in->sums.null_deviance : NAN;
    }
    double *estimates = cd_pool_adopt(&in->pool, cd_raw_weights(&summary->raw, &in->model, err), err);
    for (size_t i = 0; estimates && i < summary->count; i++)
        summary->coefficients[i].estimate = estimates[summary->coefficients[i].feature];
    return err->status;
}

cd_status cd_summary_compute(cd_summary *summary, cd_train_job *job, double deadline, cd_error *err)
{
    inference in = {.deadline = deadline, .summary = summary, .job = job, .solver = job->fitter.single};
    summary->dispersion = summary->deviance = summary->null_deviance = NAN;
    summary->residual_df = summary->null_df = summary->aic = summary->freedom = NAN;
    fill_summary(&in, err);
    cd_model_free(&in.model);
    cd_pool_free(&in.pool);
    return err->status;
}

void cd_summary_free(cd_summary *summary)
{
    cd_raw_scale_free(&summary->raw);
    free(summary->coefficients);
    free(summary->clusters.of_row);
}
