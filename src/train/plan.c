#include "train/train.h"

#include "base/memory.h"
#include "dataset/dense/dense.h"
#include "io/text/json.h"

enum { DEFAULT_PATH_POINTS = 50 };

/* The folds' weights are never shown, so they are solved past the tolerance only where nobody waits
 * for it. */
enum { TINY_ENTRIES = 1 << 14 };

static cd_problem problem_of(const cd_train_job *job)
{
    const cd_train_inputs *inputs = &job->inputs;
    return (cd_problem){
        .loss = job->rows.loss,
        .scheme = job->rows.scheme,
        .class_count = job->rows.classes.count,
        .classes = job->rows.classes.labels,
        .fits_bias = !job->options->no_bias,
        .offsets = job->rows.offsets,
        .standardize = job->options->standardize,
        .factors = {inputs->factors.count, inputs->factors.keys, inputs->factors.numbers},
        .lows = {inputs->bounds.count, inputs->bounds.keys, inputs->lows},
        .highs = {inputs->bounds.count, inputs->bounds.keys, inputs->highs},
        .positive = job->options->positive,
    };
}

static bool has_default_lambda(const cd_options *options)
{
    return !cd_train_is_given_penalty(options) && !options->summary;
}

static double lambda_of(const cd_train_job *job)
{
    const cd_options *options = job->options;
    if (options->given[OPT_COST])
        return fmin(1 / options->cost / job->rows.total_weight, DBL_MAX);
    return has_default_lambda(options) ? 1 / job->rows.total_weight : options->lambda;
}

static cd_fit_options fit_options_of(const cd_train_job *job)
{
    const cd_options *options = job->options;
    const char *const *given = options->given;
    return (cd_fit_options){
        .alpha = options->alpha,
        .lambda = lambda_of(job),
        .selector = &cd_selectors[options->selector],
        .top_k = options->top_k,
        .seed = options->seed,
        .eta = given[OPT_ETA] ? options->eta : 1,
        .classic = options->classic,
        .tolerance = fmin(given[OPT_TOL] || !given[OPT_GAP] ? options->tol : INFINITY,
                          given[OPT_GAP] ? options->gap : INFINITY),
        .polish = !given[OPT_TOL] && !given[OPT_GAP],
        .at_any_cost = options->summary && cd_options_unpenalised(options),
        .max_passes = given[OPT_PASSES] ? options->passes : options->max_passes,
        .exact_passes = given[OPT_PASSES],
        .max_seconds = given[OPT_MAX_SECONDS] ? options->max_seconds : INFINITY,
    };
}

static bool zero_in_bounds(const cd_train_inputs *inputs)
{
    for (size_t i = 0; i < inputs->bounds.count; i++)
        if (inputs->lows[i] > 0 || inputs->highs[i] < 0)
            return false;
    return true;
}

static cd_status check_init(const cd_train_job *job, cd_error *err)
{
    const cd_model *init = &job->inputs.init;
    const cd_label_set *classes = &job->rows.classes;
    const int outputs = cd_train_outputs(job);
    if (init->outputs != outputs)
        return cd_fail(err, "%s: cannot start from a %s model with %d weights a key; this run has %d",
                       job->options->init, cd_losses[init->loss.kind].name, init->outputs, outputs);
    const cd_name_list *names = cd_train_class_names(job);
    const bool are_classes = init->class_count == classes->count && (outputs > 1 || init->names.count > 0);
    for (int k = 0; are_classes && k < classes->count; k++) {
        const cd_label_text theirs = cd_describe_label(&init->names, init->classes[k]),
                            ours = cd_describe_label(names, classes->labels[k]);
        if (strcmp(theirs.text, ours.text) != 0)
            return cd_fail(err,
                           "%s: cannot start from a model of other classes: it has %s where the data has %s",
                           job->options->init, theirs.text, ours.text);
    }
    return CD_OK;
}

bool cd_train_may_be_joint(const cd_train_job *job)
{
    const cd_options *options = job->options;
    cd_fit_options fit = fit_options_of(job);
    fit.alpha += cd_train_has_path(options);
    const cd_problem problem = {.loss = job->stated_loss, .lows.count = options->bounds != NULL};
    return !options->summary && !options->penalty_factors && options->split != CD_SPLIT_COLUMNS &&
           cd_joint_takes(&problem, &fit);
}

/* A path is judged at the default lambda. Its folds would go on one at a time from where the dual solver
 * gives up, so if they can be joined, it is judged at about its weakest. */
static bool may_be_dual(const cd_train_job *job, bool can_join_folds)
{
    const cd_path_shape *shape = &job->plan.shape;
    cd_fit_options fit = job->plan.fit;
    if (shape->count > 0) {
        fit.alpha = shape->l1_ratio;
        fit.lambda = 1 / job->rows.total_weight;
        if (can_join_folds)
            fit.lambda = shape->weakest > 0 ? shape->weakest : fit.lambda / 10;
    }
    return !job->options->summary &&
           cd_dual_suits(job->data.set, &job->fitter.problem, job->rows.weights, &fit);
}

/* A checkpoint needs the weights of each fit under way, a plot those at each strength, and a summary the
 * single solver. */
static cd_status choose_solvers(cd_train_job *job, cd_error *err)
{
    cd_cv_plan *plan = &job->plan;
    cd_dataset *data = job->data.set;
    data->reserved.joint_bytes = NULL; /* From here on, room is asked about for the single solver alone. */
    cd_fit_options fit = plan->fit;
    fit.alpha += plan->shape.count; /* Every point of a path has a penalty. */
    job->fitter.may_be_joint = !job->options->summary && cd_joint_suits(data, &job->fitter.problem, &fit, 1);
    plan->joins_folds = plan->folds && !job->options->checkpoint &&
                        cd_joint_suits(data, &job->fitter.problem, &fit, plan->folds->count);
    job->fitter.may_be_dual = may_be_dual(job, plan->joins_folds);
    plan->joins_folds &= !job->fitter.may_be_dual;
    plan->joins_path = !job->options->plot && !job->options->path_weights;
    cd_error missing = {0};
    if (!(job->fitter.may_be_joint || plan->joins_folds) || !cd_dataset_is_dense(data) ||
        data->devices->backend->open_blas(&missing) == CD_OK)
        return CD_OK;
    cd_inform(job->call->events, "the data is dense, but takes the slower sparse path: %s", missing.message);
    return cd_dataset_make_sparse(data, err);
}

cd_status cd_train_make_plan(cd_train_job *job, cd_error *err)
{
    const cd_options *options = job->options;
    if (options->init && check_init(job, err) != CD_OK)
        return err->status;
    job->fitter = (cd_fitter){.data = job->data.set, .problem = problem_of(job)};
    job->plan = (cd_cv_plan){
        .fitter = &job->fitter,
        .loss = job->rows.loss,
        .fit = fit_options_of(job),
        .zero_in_bounds = zero_in_bounds(&job->inputs),
        .weights = job->rows.weights,
        .validation_weights = job->rows.validation_weights,
        .folds = job->rows.folds.count > 0 ? &job->rows.folds : NULL,
        .pick_one_error = options->pick == CD_PICK_1SE,
        .polish_folds = job->data.set->entries + job->data.set->rows <= TINY_ENTRIES,
        .start = options->init ? &job->inputs.init : NULL,
    };
    if (cd_train_has_path(options))
        job->plan.shape =
            (cd_path_shape){.count = options->given[OPT_PATH] ? options->path : DEFAULT_PATH_POINTS,
                            .l1_ratio = options->l1_ratio,
                            .weakest = options->path_min};
    return choose_solvers(job, err);
}

static void add_solver_options(cJSON *object, const cd_fit_options *fit, const cd_options *options)
{
    cd_json_text(object, "selector", fit->selector->name);
    cd_json_count(object, "top_k", fit->top_k);
    cd_json_digits(object, "seed", fit->seed);
    cd_json_number(object, "eta", fit->eta);
    cd_json_number(object, "tol", options->tol);
    if (options->given[OPT_GAP])
        cd_json_number(object, "gap", options->gap);
    if (fit->exact_passes)
        cd_json_count(object, "passes", (uint64_t)fit->max_passes);
}

static void add_path_options(cJSON *object, const cd_cv_plan *plan)
{
    cd_json_count(object, "path", (uint64_t)plan->shape.count);
    cd_json_number(object, "l1_ratio", plan->shape.l1_ratio);
    if (plan->shape.weakest > 0)
        cd_json_number(object, "path_min", plan->shape.weakest);
    if (plan->folds)
        cd_json_count(object, "cv", (uint64_t)plan->folds->count);
    if (plan->folds || plan->validation_weights)
        cd_json_text(object, "pick", plan->pick_one_error ? "1se" : "best");
}

cd_status cd_train_complete_model(cd_train_job *job, cd_error *err)
{
    cd_model *model = &job->model;
    model->alpha = job->cv.path.points[job->cv.chosen].alpha;
    model->lambda = job->cv.path.points[job->cv.chosen].lambda;
    model->default_lambda = has_default_lambda(job->options) && !cd_train_has_path(job->options);
    model->options = cd_train_options_json(job, err);
    model->matrix_columns = cd_input_matrix_columns(job->data.training.input);
    cd_model_take_names(model, &job->data.names, err);
    if (job->options->compact)
        cd_model_drop_zeros(model);
    model->encoding = cd_encoding_copy(job->data.encoding, err);
    if (model->encoding)
        cd_encoding_keep_names(model->encoding, model->keys, model->count);
    if (job->options->compact)
        return err->status;
    model->factors = cd_keyed_numbers_copy(&job->inputs.factors, 1, err);
    model->bounds = cd_keyed_numbers_copy(&job->inputs.bounds, 2, err);
    model->class_weights =
        cd_copy_of(job->rows.class_weights, (size_t)model->class_count, sizeof(double), err);
    return err->status;
}

char *cd_train_options_json(const cd_train_job *job, cd_error *err)
{
    const cd_options *options = job->options;
    const struct {
        const char *name;
        bool used;
    } flags[] = {
        {"one_vs_rest", options->one_vs_rest}, {"classic", options->classic},
        {"standardize", options->standardize}, {"penalty_factors", options->penalty_factors != NULL},
        {"bounds", options->bounds != NULL},   {"positive", options->positive},
    };
    cJSON *object = cJSON_CreateObject();
    add_solver_options(object, &job->plan.fit, job->options);
    for (size_t i = 0; i < CD_LENGTH(flags); i++)
        if (flags[i].used)
            cJSON_AddTrueToObject(object, flags[i].name);
    if (options->class_weight)
        cd_json_text(object, "class_weight", options->class_weight);
    if (job->plan.shape.count > 0)
        add_path_options(object, &job->plan);
    char *text = cJSON_PrintUnformatted(object);
    cJSON_Delete(object);
    if (!text)
        cd_fail(err, "out of memory");
    return text;
}
