/* The functions of solver.h. Independent outputs take turns at one single solver, and between their turns
 * their weights wait on the host. So the device's memory does not grow with their number. */
#include "base/memory.h"
#include "dataset/own_rows.h"
#include "model/relative_gap.h"
#include "solver/line_search.h"
#include "solver/single.h"
#include "solver/state.h"

#include <stdlib.h>

enum { NO_TURN = -1 };

typedef struct {
    size_t count;
    uint64_t *keys;  /* those of `start_keys` or of `common` */
    double *weights; /* NULL for all 0, with the best bias */
    double bias;
} kept_output;

typedef struct cd_turns {
    cd_scheme scheme;
    int count, class_count;
    double *classes;
    int turn;     /* whose labels and weights the solver has */
    bool fitting; /* those weights are ahead of the kept ones */
    kept_output *outputs;
    uint64_t *start_keys;
    cd_model common; /* the first export, for its keys */
    double *labels;  /* room for one output's */
    /* Of the rows in each class, and last of all rows. NULL unless these alone give the loss at w = 0. */
    double *class_weights;
    bool has_bounds;
    double search_deadline;
} cd_turns;

cd_solver *cd_solver_new(const cd_dataset *data, const cd_problem *problem, cd_error *err)
{
    if (problem->scheme == CD_ONE_LABEL)
        return cd_single_new(data, problem, err);
    cd_problem single = *problem;
    single.class_count = problem->class_count > 0 ? 2 : 0;
    single.classes = (const double[]){0, 1};
    cd_solver *s = cd_single_new(data, &single, err);
    cd_turns *t = s ? s->turns = cd_allocate(1, sizeof *t, err) : NULL;
    if (t) {
        t->scheme = problem->scheme;
        t->class_count = problem->class_count;
        t->has_bounds = problem->lows.count > 0;
        t->search_deadline = problem->search_deadline;
        t->count = cd_scheme_outputs(t->scheme, problem->loss.kind, t->class_count, data->lists.width);
        t->classes = cd_copy_of(problem->classes, (size_t)t->class_count, sizeof *t->classes, err);
        t->outputs = cd_allocate((size_t)t->count, sizeof *t->outputs, err);
        t->labels = cd_allocate(cd_own_count(data), sizeof *t->labels, err);
        if (t->class_count > 0 && !problem->offsets && !t->has_bounds)
            t->class_weights = cd_allocate((size_t)t->count + 1, sizeof *t->class_weights, err);
    }
    if (err->status == CD_OK)
        return s;
    cd_solver_free(s);
    return NULL;
}

static void forget_weights(cd_turns *t)
{
    for (int k = 0; t->outputs && k < t->count; k++) {
        free(t->outputs[k].weights);
        t->outputs[k] = (kept_output){0};
    }
    free(t->start_keys);
    t->start_keys = NULL;
    t->turn = NO_TURN;
}

static void relabel(cd_solver *s, int turn)
{
    cd_turns *t = s->turns;
    const cd_dataset *data = s->data;
#pragma omp parallel for if (cd_own_count(data) >= CD_ROWS_WORTH_THREADS)
    for (size_t row = 0; row < cd_own_count(data); row++)
        t->labels[row] =
            cd_output_label(t->scheme, t->classes, data->labels, data->lists, (int64_t)row, turn);
    cd_single_relabel(s, t->labels);
    t->turn = turn;
}

int cd_solver_turns(const cd_solver *s)
{
    return s->turns ? s->turns->count : 1;
}

bool cd_solver_search_is_late(const cd_solver *s)
{
    return s->turns && cd_is_past(s->devices, s->turns->search_deadline);
}

cd_status cd_solver_take_turn(cd_solver *s, int turn, cd_error *err)
{
    if (!s->turns || s->turns->turn == turn)
        return err->status;
    kept_output *kept = &s->turns->outputs[turn];
    relabel(s, turn);
    if (cd_single_restart(s, err) != CD_OK || !kept->weights)
        return err->status;
    const cd_model start = {.outputs = 1,
                            .count = kept->count,
                            .keys = kept->keys,
                            .weights = kept->weights,
                            .bias = &kept->bias};
    return cd_single_start_from(s, &start, err);
}

static cd_status keep_weights(cd_solver *s, cd_error *err)
{
    cd_turns *t = s->turns;
    cd_model other = {0}, *model = t->common.keys ? &other : &t->common;
    if (cd_single_export(s, false, false, model, err) == CD_OK) {
        free(t->outputs[t->turn].weights);
        t->outputs[t->turn] = (kept_output){model->count, t->common.keys, model->weights, model->bias[0]};
        model->weights = NULL;
    }
    cd_model_free(&other);
    return err->status;
}

static void weigh_classes(const cd_solver *s, const double *weights)
{
    const cd_turns *t = s->turns;
    const cd_label_lists lists = s->data->lists;
    const double *labels = lists.start ? lists.labels : s->data->labels;
    memset(t->class_weights, 0, ((size_t)t->count + 1) * sizeof *t->class_weights);
    for (int64_t row = 0; row < (int64_t)cd_own_count(s->data); row++) {
        const double weight = weights ? weights[row] : 1;
        const cd_range list = lists.start ? cd_list_of(lists, row) : (cd_range){row, row + 1};
        for (int64_t i = list.first; i < list.end; i++) {
            const int k = cd_class_of(t->classes, t->count, labels[i]);
            t->class_weights[k] += t->classes[k] == labels[i] ? weight : 0;
        }
        t->class_weights[t->count] += weight;
    }
    cd_add_over_rows(s->data, t->class_weights, (size_t)t->count + 1);
}

cd_status cd_solver_weigh_rows(cd_solver *s, const double *weights, cd_error *err)
{
    if (s->turns && s->turns->class_weights)
        weigh_classes(s, weights);
    if (s->turns) {
        forget_weights(s->turns);
        relabel(s, 0);
    }
    return cd_single_weigh_rows(s, weights, err);
}

cd_status cd_solver_start_from(cd_solver *s, const cd_model *model, cd_error *err)
{
    cd_turns *t = s->turns;
    if (!t)
        return cd_single_start_from(s, model, err);
    forget_weights(t);
    t->start_keys = cd_copy_of(model->keys, model->count, sizeof *model->keys, err);
    for (int k = 0; k < t->count && err->status == CD_OK; k++) {
        double *weights = cd_allocate(model->count, sizeof *weights, err);
        for (size_t j = 0; weights && j < model->count; j++)
            weights[j] = model->weights[j * (size_t)t->count + (size_t)k];
        t->outputs[k] = (kept_output){model->count, t->start_keys, weights, model->bias[k]};
    }
    return err->status;
}

cd_status cd_solver_largest_alpha(cd_solver *s, double *alpha, cd_error *err)
{
    if (!s->turns)
        return cd_single_largest_alpha(s, alpha, err);
    forget_weights(s->turns);
    *alpha = 0;
    for (int k = 0; k < s->turns->count && !(*alpha > 0 && cd_solver_search_is_late(s)); k++) {
        double own = 0;
        if (cd_solver_take_turn(s, k, err) != CD_OK || cd_single_largest_alpha(s, &own, err) != CD_OK ||
            (!s->bias_is_best && keep_weights(s, err) != CD_OK))
            return err->status;
        *alpha = fmax(*alpha, own);
    }
    return CD_OK;
}

/* The outputs' fits so far. */
typedef struct {
    const cd_fit_options *options;
    double began;
    int turn;
    cd_fit_report report; /* but for the objective and the gap */
    cd_output_sum sum;
} fit_in_turns;

static cd_status after_pass(void *context, const cd_fit_report *report, cd_error *err)
{
    const fit_in_turns *fit = context;
    cd_fit_report own = *report;
    own.output = own.last_output = fit->turn + 1;
    own.seconds = cd_seconds() - fit->began;
    return fit->options->after_pass(fit->options->context, &own, err);
}

/* The first fault stands for all, unless time ran out, which the caller must learn. */
static void add_report(fit_in_turns *fit, const cd_fit_report *report)
{
    cd_fit_report *sum = &fit->report;
    if (report->ending != CD_CONVERGED && (sum->ending == CD_CONVERGED || report->ending == CD_OUT_OF_TIME))
        sum->ending = report->ending;
    if (report->runs_away && !sum->runs_away) {
        sum->runs_away = true;
        sum->runaway_key = report->runaway_key;
    }
    sum->passes = CD_MAX(sum->passes, report->passes);
    sum->nonzeros += report->nonzeros;
    cd_add_output(&fit->sum, report->objective, report->gap);
}

/* Leaves a class at w = 0 with its best bias, without reading the rows. */
static cd_fit_report leave_at_odds(const cd_solver *s, int turn)
{
    cd_turns *t = s->turns;
    const double inside = fmin(t->class_weights[turn] / t->class_weights[t->count], 1);
    double low = -CD_SURE_MARGIN, high = CD_SURE_MARGIN, bias = 0;
    for (int round = 0; round < DBL_MANT_DIG && s->fits_bias; round++) {
        const double slope = inside * cd_loss_derivatives(s->loss, bias, 1).slope +
                             (1 - inside) * cd_loss_derivatives(s->loss, bias, -1).slope;
        *(slope < 0 ? &low : &high) = bias;
        bias = (low + high) / 2;
    }
    t->outputs[turn].bias = bias;
    return (cd_fit_report){.ending = CD_OUT_OF_TIME,
                           .objective = inside * cd_loss_value(s->loss, bias, 1) +
                                        (1 - inside) * cd_loss_value(s->loss, bias, -1),
                           .gap = DBL_MAX};
}

/* For an output whose turn has come too late. If it has no weights, it gets one step of its bias. */
static cd_fit_report pass_over(cd_solver *s, int turn, const cd_fit_options *options, cd_error *err)
{
    cd_turns *t = s->turns;
    kept_output *kept = &t->outputs[turn];
    if (t->class_weights && !kept->weights)
        return leave_at_odds(s, turn);
    s->deadline = 0;
    cd_solver_take_turn(s, turn, err);
    s->deadline = INFINITY;
    cd_set_penalties(s, options->alpha, options->lambda, false);
    s->objective = cd_objective_after(s, 0);
    if (cd_devices_finish(s->devices, err) == CD_OK && t->has_bounds)
        keep_weights(s, err);
    kept->bias = s->bias[0];
    return (cd_fit_report){.ending = CD_OUT_OF_TIME,
                           .objective = s->objective.true_value / (double)s->data->rows,
                           .nonzeros = isfinite(s->objective.nonzeros) ? (size_t)s->objective.nonzeros : 0,
                           .gap = DBL_MAX};
}

cd_status cd_solver_fit(cd_solver *s, const cd_fit_options *options, cd_fit_report *report, cd_error *err)
{
    cd_turns *t = s->turns;
    cd_fit_options own = *options;
    if (!t) {
        own.max_passes = cd_passes_left(options, (cd_range){0, s->outputs});
        return cd_single_fit(s, &own, report, err);
    }
    fit_in_turns fit = {.options = options, .began = cd_seconds(), .report.ending = CD_CONVERGED};
    own.after_pass = options->after_pass ? after_pass : NULL;
    own.context = &fit;
    for (; fit.turn < t->count && err->status == CD_OK; fit.turn++) {
        cd_fit_report one = {0};
        if (fit.report.ending == CD_OUT_OF_TIME) {
            fit.report.is_partial = true;
            if (options->is_trial)
                break;
            one = pass_over(s, fit.turn, options, err);
            add_report(&fit, &one);
            continue;
        }
        if (cd_solver_take_turn(s, fit.turn, err) != CD_OK)
            break;
        own.max_passes = cd_passes_left(options, (cd_range){fit.turn, fit.turn + 1});
        own.max_seconds = fmax(options->max_seconds - (cd_seconds() - fit.began), 0);
        t->fitting = true;
        if (cd_single_fit(s, &own, &one, err) == CD_OK && keep_weights(s, err) == CD_OK)
            add_report(&fit, &one);
        t->fitting = false;
    }
    *report = fit.report;
    report->objective = fit.sum.objective;
    report->gap = cd_gap_of_sum(&fit.sum);
    report->seconds = cd_seconds() - fit.began;
    return err->status;
}

/* Fills the model's weights for the keys in `part`. */
static void place_weights(const cd_turns *t, cd_model *model, cd_range part)
{
    for (int k = 0; k < t->count; k++) {
        const kept_output *kept = &t->outputs[k];
        cd_range from = {0, (int64_t)kept->count};
        CD_BISECT(from, kept->keys[middle] < model->keys[part.first]);
        for (size_t i = (size_t)from.first, j = (size_t)part.first;
             i < kept->count && j < (size_t)part.end;) {
            const uint64_t own = kept->keys[i], wanted = model->keys[j];
            if (own == wanted)
                model->weights[j * (size_t)t->count + (size_t)k] = kept->weights[i];
            i += own <= wanted;
            j += wanted <= own;
        }
    }
}

/* Turns the export of one output into that of all, but for their update state. */
static cd_status widen(const cd_turns *t, cd_model *model, cd_error *err)
{
    enum { KEYS_IN_CACHE = 1024 };
    const size_t row_bytes = (size_t)t->count * sizeof(double);
    free(model->classes);
    free(model->weights);
    free(model->bias);
    model->scheme = t->scheme;
    model->outputs = t->count;
    model->class_count = t->class_count;
    model->classes =
        t->class_count > 0 ? cd_copy_of(t->classes, (size_t)t->count, sizeof(double), err) : NULL;
    model->weights = cd_allocate(model->count, row_bytes, err);
    model->bias = cd_allocate(1, row_bytes, err);
    if (!model->weights || !model->bias)
        return err->status;
    for (int k = 0; k < t->count; k++)
        model->bias[k] = t->outputs[k].bias;
#pragma omp parallel for if (model->count > KEYS_IN_CACHE)
    for (size_t first = 0; first < model->count; first += KEYS_IN_CACHE)
        place_weights(t, model,
                      (cd_range){(int64_t)first, (int64_t)CD_MIN(first + KEYS_IN_CACHE, model->count)});
    return err->status;
}

/* An output that was passed over has learnt nothing, so its squares stay 0. */
static cd_status export_squares(cd_solver *s, cd_model *model, cd_error *err)
{
    const size_t outputs = (size_t)model->outputs;
    free(model->squares);
    model->squares = cd_allocate(model->count + 1, outputs * sizeof(double), err);
    for (size_t k = 0; k < outputs && err->status == CD_OK; k++) {
        cd_model one = {0};
        if (s->turns->outputs[k].weights && cd_solver_take_turn(s, (int)k, err) == CD_OK &&
            cd_single_export(s, true, false, &one, err) == CD_OK) {
#pragma omp parallel for if (model->count >= CD_ROWS_WORTH_THREADS)
            for (size_t j = 0; j <= model->count; j++)
                model->squares[j * outputs + k] = one.squares[j];
        }
        cd_model_free(&one);
    }
    return err->status;
}

cd_status cd_solver_export(cd_solver *s, bool with_update_state, cd_model *model, cd_error *err)
{
    cd_turns *t = s->turns;
    if (!t)
        return cd_single_export(s, with_update_state, !s->is_fitting, model, err);
    if ((t->fitting && keep_weights(s, err) != CD_OK) ||
        cd_single_export(s, with_update_state, !s->is_fitting, model, err) != CD_OK ||
        widen(t, model, err) != CD_OK)
        return err->status;
    return with_update_state ? export_squares(s, model, err) : CD_OK;
}

void cd_solver_free(cd_solver *s)
{
    cd_turns *t = s ? s->turns : NULL;
    if (t) {
        forget_weights(t);
        cd_model_free(&t->common);
        free(t->outputs);
        free(t->classes);
        free(t->labels);
        free(t->class_weights);
        free(t);
    }
    cd_single_free(s);
}
