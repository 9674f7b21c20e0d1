#include "train/cv.h"

#include "base/memory.h"

#include <limits.h>
#include <stdlib.h>

enum { NO_ROWS = -2, EXTRA_POINTS = 5 };

/* Under a time limit, choosing a strength leaves the rest for fitting at it. */
static const double share_for_choosing = 0.8;

/* Shares of the gain at the start of the path, under which none is worth following. A regression's is about
 * the precision of its floats. A classifier that separates its rows always has something left to gain. */
static const double least_regression_gain = 1e-12, least_classifier_gain = 1e-3;
/* Nor is this share of the validation loss, where the least loss is 0. */
static const double least_share_of_loss = 1e-4;

typedef struct {
    cd_cv *cv;
    const cd_cv_plan *plan;
    int weighed;               /* the fold whose complement the solver trains on, CD_ALL_FOLDS or NO_ROWS */
    size_t replayed;           /* fits of the journal that the run has come past */
    const cd_model *resumed;   /* until it has been used */
    cd_earlier_passes earlier; /* of the fit under way, before the run resumed */
    int first_unsure;          /* the strongest point with a validation loss from an unconverged fit */
    bool unsure_for_passes;    /* the limit on passes ended a fit that has a validation loss */
    double deadline;
    bool makes_trials; /* the saved model's fit comes later */

    cd_joint *joint;               /* of all folds, while it goes on */
    cd_copy_result *joint_results; /* [point][copy] */
    int joint_points, copies;      /* that it has fitted */

    double *row_weights;      /* room for a fold's, and for those that validate it */
    cd_fit_record *fold_fits; /* [fold][room] */
    double *saturated_losses; /* of each fold */
    int *fold_points;         /* how far each fold has come */
} cv_state;

static bool validates(const cd_cv_plan *plan)
{
    return plan->folds || plan->validation_weights;
}

static bool is_validated(const cd_cv_plan *plan, int fold)
{
    return fold != CD_ALL_FOLDS || plan->validation_weights;
}

/* The fits whose restraint says how far the path is worth following. */
static bool steers(const cd_cv_plan *plan, int fold)
{
    return plan->shape.count > 1 && (plan->folds ? fold == 0 : plan->validation_weights != NULL);
}

/* Starts afresh, on all rows but a fold's. */
static cd_status weigh(cv_state *s, int fold, cd_error *err)
{
    const cd_cv_plan *plan = s->plan;
    s->weighed = fold;
    if (fold == CD_ALL_FOLDS)
        return cd_fitter_start(plan->fitter, plan->weights, plan->validation_weights, plan->start, err);
    double *held_out = s->row_weights + plan->folds->rows.count;
    cd_folds_select(plan->folds, fold, false, s->row_weights);
    cd_folds_select(plan->folds, fold, true, held_out);
    return cd_fitter_start(plan->fitter, s->row_weights, held_out, NULL, err);
}

static cd_status after_pass(void *context, const cd_fit_report *report, cd_error *err)
{
    cv_state *s = context;
    cd_fit_report so_far = *report;
    const cd_range outputs = {CD_MAX(report->output - 1, 0), report->last_output},
                   stopped = s->earlier.outputs;
    if (stopped.end == 0 || (outputs.end > stopped.first && outputs.end <= stopped.end))
        so_far.passes += s->earlier.passes;
    s->cv->journal.under_way = (cd_earlier_passes){outputs, so_far.passes};
    return s->plan->observer.after_pass(s->plan->observer.context, &so_far, err);
}

static cd_fit_options options_at(cv_state *s, int fold, int point)
{
    cd_fit_options options = s->plan->fit;
    options.alpha = s->cv->path.points[point].alpha;
    options.lambda = s->cv->path.points[point].lambda;
    /* At the first strength a weight is about to enter, and rounding could let it. A stronger penalty has
     * the same optimum and the same objective there. */
    if (point == 0 && fold == CD_ALL_FOLDS && cd_path_starts_empty(&s->plan->shape) &&
        s->plan->zero_in_bounds)
        options.alpha *= 2;
    options.polish &= fold == CD_ALL_FOLDS || s->plan->polish_folds;
    options.earlier = s->earlier;
    options.max_seconds = fmax(s->deadline - cd_seconds(), 0);
    options.is_trial = s->makes_trials;
    options.after_pass = after_pass;
    options.context = s;
    return options;
}

static cd_status note_time_limit(cv_state *s, cd_error *err)
{
    cd_cv *cv = s->cv;
    if (cv->out_of_time || cv->report.ending != CD_OUT_OF_TIME)
        return CD_OK;
    cv->out_of_time = true;
    return s->plan->observer.at_limit(s->plan->observer.context, err);
}

/* A partial trial has no figures. */
static cd_fit_record record_of(const cv_state *s, const cd_fit_report *report)
{
    if (report->is_partial && s->makes_trials)
        return (cd_fit_record){.objective = NAN, .passes = -1, .valid_loss = NAN, .valid_error = NAN};
    return (cd_fit_record){.objective = report->objective,
                           .nonzeros = report->nonzeros,
                           .passes = report->passes,
                           .converged = report->ending == CD_CONVERGED,
                           .out_of_passes = report->ending == CD_OUT_OF_PASSES,
                           .valid_loss = NAN,
                           .valid_error = NAN};
}

static void end_joint_fits(cv_state *s)
{
    cd_joint_free(s->joint);
    s->joint = NULL;
}

/* Fits the next point for all folds. If the solver gives up on one, they go on one at a time. */
static cd_status fit_folds_jointly(cv_state *s, cd_error *err)
{
    cd_copy_result *results = s->joint_results + (size_t)s->joint_points * (size_t)s->copies;
    s->cv->fold = 0;
    s->cv->point = s->joint_points;
    const cd_fit_options options = options_at(s, 0, s->joint_points);
    if (cd_joint_fit(s->joint, &options, results, err) != CD_OK)
        return err->status;
    for (int copy = 0; copy < s->copies; copy++)
        if (!results[copy].is_sound || results[copy].report.ending == CD_STALLED)
            end_joint_fits(s);
    s->joint_points += s->joint != NULL;
    s->plan->fitter->may_be_joint &= s->joint != NULL;
    return CD_OK;
}

/* NULL if that fit must run by itself. */
static const cd_copy_result *joint_result(cv_state *s, int fold, int point, cd_error *err)
{
    const int copy = fold == CD_ALL_FOLDS && s->copies > 0 ? s->plan->folds->count : fold;
    if (s->joint && point == s->joint_points && fit_folds_jointly(s, err) != CD_OK)
        return NULL;
    return point < s->joint_points && copy < s->copies ? &s->joint_results[point * s->copies + copy] : NULL;
}

static cd_status solve(cv_state *s, int fold, int point, cd_fit_record *record, cd_error *err)
{
    cd_cv *cv = s->cv;
    cd_fitter *fitter = s->plan->fitter;
    const cd_copy_result *known = joint_result(s, fold, point, err);
    if (err->status != CD_OK || (!known && s->weighed != fold && weigh(s, fold, err) != CD_OK))
        return err->status;
    cv->fold = fold;
    cv->point = point;
    if (known) {
        cv->joint_fits++;
        cv->report = known->report;
        *record = record_of(s, &cv->report);
        record->valid_loss = cv->report.is_partial ? NAN : known->valid_loss;
        record->valid_error = cv->report.is_partial ? NAN : known->valid_error;
        record->restraint = (cd_restraint){known->total_gain, known->largest_gain};
        return note_time_limit(s, err);
    }
    if (s->resumed && cd_fitter_start_from(fitter, s->resumed, err) != CD_OK)
        return err->status;
    s->earlier = cv->journal.under_way = s->resumed ? cv->journal.under_way : (cd_earlier_passes){0};
    s->resumed = NULL;

    const cd_fit_options options = options_at(s, fold, point);
    if (cd_fitter_fit(fitter, &options, &cv->report, err) != CD_OK)
        return err->status;
    cv->joint_fits += fitter->joint != NULL;
    cv->report.passes += s->earlier.passes;
    if (options.exact_passes)
        cv->report.passes = CD_MIN(cv->report.passes, options.max_passes);
    else
        cv->journal.under_way = (cd_earlier_passes){.passes = cv->report.passes};
    *record = record_of(s, &cv->report);
    if (cv->report.is_partial && s->makes_trials)
        return note_time_limit(s, err);
    if (is_validated(s->plan, fold) && !cv->report.is_partial &&
        cd_fitter_validate(fitter, steers(s->plan, fold), record, err) != CD_OK)
        return err->status;
    if (fold == CD_ALL_FOLDS && s->plan->observer.after_point(s->plan->observer.context, err) != CD_OK)
        return err->status;
    return note_time_limit(s, err);
}

/* Takes the next fit's result from the journal, having run the fit if it is not there yet. */
static cd_status next_fit(cv_state *s, int fold, int point, cd_fit_record *record, cd_error *err)
{
    cd_cv *cv = s->cv;
    cd_journal *journal = &cv->journal;
    if (s->replayed == journal->count) {
        if (cd_reserve(&journal->fits, &journal->capacity, journal->count + 1, sizeof *record, err) !=
                CD_OK ||
            solve(s, fold, point, &journal->fits[journal->count], err) != CD_OK)
            return err->status;
        journal->count++;
    }
    *record = journal->fits[s->replayed++];
    cv->fits++;
    cv->unconverged_fits += !record->converged;
    cv->passes += CD_MAX(record->passes, 0);
    if (!record->converged && is_validated(s->plan, fold)) {
        s->first_unsure = CD_MIN(s->first_unsure, point);
        s->unsure_for_passes |= record->out_of_passes;
    }
    return CD_OK;
}

/* Gives a point the mean of the losses of the folds that have begun, weighted by their rows, and the
 * standard error of the mean of their half deviances. */
static void pool_folds(const cv_state *s, int point)
{
    const cd_folds *folds = s->plan->folds;
    const cd_fit_record *fits = s->fold_fits + point;
    cd_fit_record *pooled = &s->cv->path.points[point].fit;
    double weight = 0, mean_loss = 0, mean_excess = 0, squares = 0;
    int count = 0;
    for (; count < folds->count && s->fold_points[count] > point; count++) {
        const double loss = fits[(size_t)count * (size_t)s->cv->path.room].valid_loss;
        const double excess = loss - s->saturated_losses[count], step = excess - mean_excess;
        weight += folds->weights[count];
        mean_loss += (loss - mean_loss) * (folds->weights[count] / weight);
        mean_excess += step * (folds->weights[count] / weight);
        squares += folds->weights[count] * step * (excess - mean_excess);
    }
    pooled->valid_loss = mean_loss;
    pooled->valid_error = count > 1 ? sqrt(squares / weight / (count - 1)) : fits->valid_error;
}

static const cd_fit_record *steering_fit(const cv_state *s, int point)
{
    return s->plan->folds ? &s->fold_fits[point] : &s->cv->path.points[point].fit;
}

/* Whether a validated path can end after `count` points. The curve alone cannot tell, since a column in small
 * units leaves no trace in it until the strength is down to its own scale. So a turn counts only if no weight
 * could gain a standard error, and the planned end only if all together could not gain a tenth of one. */
static bool has_gone_far_enough(const cv_state *s, int count)
{
    const cd_path *path = &s->cv->path;
    const cd_fit_record *last = steering_fit(s, count - 1),
                        *best = steering_fit(s, cd_path_pick(path, count, false));
    const cd_loss_traits *loss = &cd_losses[s->plan->loss.kind];
    const double error = best->valid_error / sqrt(s->plan->folds ? s->plan->folds->count : 1);
    const double share = cd_needs_classes(loss->labels) ? least_classifier_gain : least_regression_gain;
    const double least_gain = fmax(share * steering_fit(s, 0)->restraint.largest_gain,
                                   loss->log_link ? 0 : least_share_of_loss * best->valid_loss);
    if (count == path->room)
        return true;
    if (cd_path_has_turned(path, count))
        return !(last->restraint.largest_gain > fmax(error, least_gain));
    return count >= s->cv->planned && !(last->restraint.total_gain > fmax(error / 10, least_gain));
}

/* Takes a fold up to `end`. If it `scouts`, it stops where the curve so far has gone far enough. */
static cd_status advance_fold(cv_state *s, int fold, int end, bool scouts, cd_error *err)
{
    cd_cv *cv = s->cv;
    cd_fit_record *fits = s->fold_fits + (size_t)fold * (size_t)cv->path.room;
    while (s->fold_points[fold] < end &&
           (!cv->out_of_time || (s->joint && s->fold_points[fold] < s->joint_points))) {
        const int point = s->fold_points[fold]++;
        cv->path.count = CD_MAX(cv->path.count, point + 1);
        if (next_fit(s, fold, point, &fits[point], err) != CD_OK)
            return err->status;
        pool_folds(s, point);
        if (scouts && has_gone_far_enough(s, point + 1))
            break;
    }
    return CD_OK;
}

/* Points that different folds have reached cannot be compared, so the fold that time cut short is dropped,
 * unless it is the only one. Folds in one sweep have all come equally far. */
static void drop_unfinished_fold(cv_state *s)
{
    cd_cv *cv = s->cv;
    const int folds = s->plan->folds->count;
    if (s->joint) {
        cv->path.count = s->joint_points;
        return;
    }
    if (s->fold_points[folds - 1] > 0 && cv->fold < folds - 1) {
        cv->path.count = s->fold_points[folds - 1];
        return;
    }
    if (cv->fold > 0)
        s->fold_points[cv->fold] = 0;
    cv->path.count = s->fold_points[0];
    for (int point = 0; point < cv->path.count; point++)
        pool_folds(s, point);
}

static cd_status start_joint_fits(cv_state *s, cd_error *err)
{
    const cd_cv_plan *plan = s->plan;
    const cd_copies copies = {plan->weights, NULL, plan->folds->of_row, plan->folds->count,
                              plan->joins_path && s->cv->planned > 1};
    cd_fitter_release(plan->fitter);
    s->weighed = NO_ROWS;
    s->copies = copies.folds + copies.with_all_rows;
    s->joint_results =
        cd_allocate((size_t)s->cv->path.room * (size_t)s->copies, sizeof *s->joint_results, err);
    if (s->joint_results)
        s->joint = cd_joint_new(plan->fitter->data, &plan->fitter->problem, &copies, err);
    return err->status;
}

/* The first fold scouts how far the path is worth following. If the mean over all folds calls for more, they
 * all go further. */
static cd_status cross_validate(cv_state *s, cd_error *err)
{
    cd_cv *cv = s->cv;
    const cd_folds *folds = s->plan->folds;
    s->row_weights = cd_allocate(2 * folds->rows.count, sizeof *s->row_weights, err);
    const int room = cv->path.room;
    s->fold_fits = cd_allocate((size_t)folds->count * (size_t)room, sizeof *s->fold_fits, err);
    s->fold_points = cd_allocate((size_t)folds->count, sizeof *s->fold_points, err);
    s->saturated_losses = cd_allocate((size_t)folds->count, sizeof *s->saturated_losses, err);
    if (err->status != CD_OK || (s->plan->joins_folds && start_joint_fits(s, err) != CD_OK))
        return err->status;
    cd_folds_saturated_losses(folds, s->plan->loss, s->saturated_losses);
    if (advance_fold(s, 0, room, true, err) != CD_OK)
        return err->status;

    for (int end = s->fold_points[0];;) {
        for (int fold = 0; fold < folds->count; fold++)
            if (advance_fold(s, fold, end, false, err) != CD_OK)
                return err->status;
        cv->path.count = end;
        if (cv->out_of_time)
            drop_unfinished_fold(s);
        if (cv->out_of_time || has_gone_far_enough(s, end))
            return CD_OK;
        end = CD_MIN(end + end / 4 + EXTRA_POINTS, end < cv->planned ? cv->planned : room);
    }
}

static cd_status fit_all_rows(cv_state *s, int point, cd_error *err)
{
    cd_fit_record *kept = &s->cv->path.points[point].fit, fit;
    if (next_fit(s, CD_ALL_FOLDS, point, &fit, err) != CD_OK)
        return err->status;
    if (s->plan->folds) {
        fit.valid_loss = kept->valid_loss;
        fit.valid_error = kept->valid_error;
    }
    *kept = fit;
    return CD_OK;
}

static cd_status follow_path(cv_state *s, cd_error *err)
{
    cd_cv *cv = s->cv;
    for (int point = 0; point < cv->path.count && !cv->out_of_time; point++) {
        if (fit_all_rows(s, point, err) != CD_OK)
            return err->status;
        if (s->plan->folds)
            continue;
        if (cv->out_of_time || (s->plan->validation_weights && has_gone_far_enough(s, point + 1)))
            cv->path.count = point + 1;
        else if (s->plan->validation_weights)
            cv->path.count = CD_MAX(cv->path.count, point + 2);
    }
    return CD_OK;
}

static cd_status lay_out(cv_state *s, cd_error *err)
{
    cd_cv *cv = s->cv;
    const cd_cv_plan *plan = s->plan;
    cd_path_scales *scales = &cv->journal.scales;
    if (plan->shape.count == 0)
        return cd_path_of_one(&cv->path, plan->fit.alpha, plan->fit.lambda, err);
    if (!plan->resumed && (weigh(s, CD_ALL_FOLDS, err) != CD_OK ||
                           cd_fitter_scales(plan->fitter, plan->shape.l1_ratio < 1, scales, err) != CD_OK))
        return err->status;
    return cd_path_lay_out(&cv->path, &plan->shape, *scales, err);
}

/* A fit that a lower limit on passes ended is run again, and with it the later ones, which it had a say in.
 */
static void forget_limited_fits(cv_state *s)
{
    cd_journal *journal = &s->cv->journal;
    for (size_t i = 0; i < journal->count; i++) {
        if (journal->fits[i].out_of_passes && journal->fits[i].passes < s->plan->fit.max_passes) {
            journal->count = i;
            s->resumed = NULL;
        }
    }
}

/* Leaves the fitter at the chosen point. Fitting it afresh costs less than keeping every point's weights. */
static cd_status settle(cv_state *s, bool time_was_kept, cd_error *err)
{
    cd_cv *cv = s->cv;
    const cd_cv_plan *plan = s->plan;
    /* A partial fit has no validation loss. */
    if (cv->out_of_time && validates(plan) && cv->path.count > 1 &&
        isnan(cv->path.points[cv->path.count - 1].fit.valid_loss))
        cv->path.count--;
    cv->chosen =
        validates(plan) ? cd_path_pick(&cv->path, cv->path.count, plan->pick_one_error) : cv->path.count - 1;
    cv->choice_is_unsure =
        cv->planned > 1 && s->first_unsure <= cd_path_pick(&cv->path, cv->path.count, false) + 1;
    if (s->weighed != CD_ALL_FOLDS || cv->point != cv->chosen)
        s->weighed = NO_ROWS;
    if ((s->weighed == NO_ROWS || (cv->out_of_time && time_was_kept)) &&
        fit_all_rows(s, cv->chosen, err) != CD_OK)
        return err->status;
    const bool wants_passes =
        cv->report.ending == CD_OUT_OF_PASSES || (cv->choice_is_unsure && s->unsure_for_passes);
    if (cv->out_of_time || !wants_passes || plan->fit.exact_passes)
        return CD_OK;
    cv->journal.count--; /* The next run takes up the last fit, whose weights it needs. */
    return plan->observer.at_limit(plan->observer.context, err);
}

cd_status cd_cv_run(cd_cv *cv, const cd_cv_plan *plan, cd_error *err)
{
    const double start = cd_seconds(), seconds = plan->fit.max_seconds;
    const bool keeps_time = plan->folds || (validates(plan) && plan->shape.count > 0);
    cv_state s = {.cv = cv,
                  .plan = plan,
                  .weighed = NO_ROWS,
                  .first_unsure = INT_MAX,
                  .resumed = plan->resumed,
                  .makes_trials = keeps_time,
                  .deadline = start + (keeps_time ? share_for_choosing : 1) * seconds};
    forget_limited_fits(&s);
    plan->fitter->problem.search_deadline = plan->is_resumable ? 0 : s.deadline;
    if (lay_out(&s, err) != CD_OK)
        goto done;
    cv->planned = cv->path.count;
    const bool is_too_late = plan->shape.count > 0 &&
                             cd_is_past(plan->fitter->data->devices, plan->fitter->problem.search_deadline);
    if (is_too_late) {
        cv->out_of_time = true;
        cv->path.count = 1;
    }
    if (plan->folds && !is_too_late && cross_validate(&s, err) != CD_OK)
        goto done;
    end_joint_fits(&s);
    if (follow_path(&s, err) != CD_OK)
        goto done;
    s.joint_points = 0; /* The chosen fit's weights are needed. */
    s.deadline = start + seconds;
    s.makes_trials = false;
    settle(&s, keeps_time || is_too_late, err);
done:
    end_joint_fits(&s);
    free(s.joint_results);
    free(s.row_weights);
    free(s.fold_fits);
    free(s.fold_points);
    free(s.saturated_losses);
    return err->status;
}

void cd_cv_free(cd_cv *cv)
{
    free(cv->journal.fits);
    free(cv->path.points);
}
