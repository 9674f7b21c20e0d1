#include "train/train.h"

#include "call/tables.h"
#include "features/names.h"
#include "io/file/replace.h"
#include "io/text/format.h"
#include "io/text/json.h"
#include "train/summary/summary.h"

#include <stdlib.h>

static void say_loss(const cd_train_job *job)
{
    const cd_label_set *classes = &job->rows.classes;
    const char *name = cd_losses[job->rows.loss.kind].name;
    const char *why = job->options->given[OPT_LOSS] ? ""
                      : !job->guesses_loss          ? ", as in the model of --init"
                      : classes->count == 2         ? ", as there are two labels"
                                            : ", as there are more than two labels (--loss chooses another)";
    static const char *const outputs[CD_SCHEME_COUNT] = {[CD_ONE_VS_REST] = "classes against the rest",
                                                         [CD_MULTI_LABEL] = "labels",
                                                         [CD_MULTI_TARGET] = "targets"};
    const cd_name_list *names = cd_train_class_names(job);
    if (job->rows.scheme != CD_ONE_LABEL)
        cd_inform(job->call->events, "loss %s for each of %d %s", name, cd_train_outputs(job),
                  outputs[job->rows.scheme]);
    else if (job->rows.loss.kind == CD_SOFTMAX)
        cd_inform(job->call->events, "loss %s over %d classes%s", name, classes->count,
                  job->guesses_loss ? ", as the labels are strings" : why);
    else if (classes->count == 2)
        cd_inform(job->call->events, "loss %s%s: %s is positive and %s negative", name, why,
                  cd_describe_label(names, classes->labels[1]).text,
                  cd_describe_label(names, classes->labels[0]).text);
    else
        cd_inform(job->call->events, "loss %s%s", name, why);
}

static const char *split_of(const cd_dataset *set)
{
    return set->splits_rows || set->devices->split == CD_SPLIT_ROWS ? "rows" : "columns";
}

void cd_train_report_start(const cd_train_job *job)
{
    const cd_dataset *set = job->data.set;
    const cd_devices *devices = job->data.devices;
    cd_inform(job->call->events, "%zu rows, %zu features, %zu entries", cd_training_row_count(&job->data),
              set->features, set->entries - set->held_out_entries);
    if (set->held_out_rows > 0)
        cd_inform(job->call->events, "%zu more rows for validation", set->held_out_rows);
    if (devices->total > 1)
        cd_detail(job->call->events,
                  "%d shards divide the %s; the fullest has %zu entries, %.3f times the mean", devices->total,
                  split_of(set), set->fullest_shard_entries,
                  (double)set->fullest_shard_entries * devices->total / (double)CD_MAX(set->entries, 1));
    say_loss(job);
}

void cd_train_report_pass(const cd_train_job *job, const cd_fit_report *report)
{
    const cd_cv *cv = &job->cv;
    char gap[32] = "", place[96] = "";
    if (!isnan(report->gap))
        (void)snprintf(gap, sizeof gap, " gap %.3g", report->gap);
    if (cv->fold != CD_ALL_FOLDS)
        (void)snprintf(place, sizeof place, "fold %d/%d, strength %d/%d: ", cv->fold + 1,
                       job->rows.folds.count, cv->point + 1, cv->path.count);
    else if (cv->planned > 1)
        (void)snprintf(place, sizeof place, "strength %d/%d: ", cv->point + 1, cv->path.count);
    if (report->output > 0)
        (void)snprintf(place + strlen(place), sizeof place - strlen(place), "output %d/%d: ", report->output,
                       cd_train_outputs(job));

    if (job->options->verbose) {
        cd_detail(job->call->events, "%spass %d objective %.15g seconds %.6f nonzeros %zu%s", place,
                  report->passes, report->objective, report->seconds, report->nonzeros, gap);
        return;
    }
    const double fits = (double)cv->path.count * (job->rows.folds.count + 1);
    const double fraction = fits > 1                     ? fmin(cv->fits / fits, 1)
                            : report->output > 0         ? (report->output - 1.0) / cd_train_outputs(job)
                            : job->plan.fit.exact_passes ? (double)report->passes / job->plan.fit.max_passes
                                                         : NAN;
    cd_show_progress(job->call->events, fraction, "%spass %d, objective %.8g", place, report->passes,
                     report->objective);
}

static bool has_converged(const cd_cv *cv)
{
    return cv->report.ending == CD_CONVERGED && !cv->out_of_time && !cv->choice_is_unsure;
}

bool cd_train_is_unconverged(const cd_train_job *job)
{
    if (job->cv.out_of_time || job->cv.report.ending == CD_DIVERGED)
        return true;
    return !has_converged(&job->cv) && !job->plan.fit.exact_passes;
}

static void warn_of_runaway(const cd_train_job *job, uint64_t key)
{
    char *name = job->data.encoding ? cd_feature_name(job->data.encoding, key, &(cd_error){0}) : NULL;
    cd_warn(
        job->call->events,
        "the weight of %s%s has no finite optimum, as it helps to separate some rows; it stopped where the "
        "objective no longer changes. A penalty gives it one (--lambda or --alpha)",
        name ? "" : "key ", name ? name : cd_integer_text(key).text);
    free(name);
}

static void explain_ending(const cd_train_job *job)
{
    const cd_cv *cv = &job->cv;
    const cd_fit_options *fit = &job->plan.fit;
    const cd_fit_report *report = &cv->report;
    if (cv->out_of_time && report->ending != CD_OUT_OF_TIME)
        cd_warn(job->call->events, "not converged: --max-seconds %g cut the %s short", fit->max_seconds,
                job->summary && job->summary->is_late ? "summary" : "search");
    switch (report->ending) {
    case CD_CONVERGED:
        if (report->runs_away)
            warn_of_runaway(job, report->runaway_key);
        break;
    case CD_OUT_OF_PASSES:
        if (!fit->exact_passes)
            cd_warn(job->call->events, "not converged: stopped at the limit of %d pass%s; raise --max-passes",
                    fit->max_passes, fit->max_passes == 1 ? "" : "es");
        break;
    case CD_OUT_OF_TIME:
        cd_warn(job->call->events, "not converged: stopped at the time limit; raise --max-seconds above %g",
                fit->max_seconds);
        break;
    case CD_STALLED:
        cd_warn(job->call->events,
                "not converged: progress ended with the duality gap at %.3g, short of the tolerance, %g; a "
                "larger "
                "--lambda or --tol may help",
                report->gap, fit->tolerance);
        break;
    case CD_SEPARABLE:
        cd_warn(job->call->events,
                "not converged: the classes are separable, so there is no optimum; a penalty is needed "
                "(--lambda or --alpha)");
        break;
    case CD_DIVERGED:
        cd_warn(
            job->call->events,
            "not converged: the weights diverged, and the last finite ones were kept; lower --eta, or leave "
            "out --classic");
        break;
    }
    const int others = cv->unconverged_fits - (report->ending != CD_CONVERGED);
    if (others > 0 && !fit->exact_passes && !cv->out_of_time)
        cd_warn(job->call->events, "%d other fit%s of the %d did not converge, so %s", others,
                others == 1 ? "" : "s", cv->fits,
                cv->choice_is_unsure ? "the choice of a strength may be wrong"
                                     : "some of the path's figures are approximate");
}

static void explain_choice(const cd_train_job *job)
{
    const cd_cv *cv = &job->cv;
    const cd_path *path = &cv->path;
    if (cv->journal.scales.alpha == 0) {
        cd_warn(job->call->events,
                "no penalised feature helps to predict the labels, so the path has a single point");
        return;
    }
    if (!cd_train_validates(job->options) || cv->out_of_time || cv->planned == 1)
        return;
    if (path->count < cv->planned)
        cd_inform(job->call->events, "the validation loss had clearly turned after %d of %d strengths",
                  path->count, cv->planned);
    if (path->count > cv->planned)
        cd_inform(job->call->events,
                  "the penalty still mattered after %d strengths, so the path went on to %d", cv->planned,
                  path->count);
    if (cv->chosen == 0)
        cd_warn(job->call->events, "the chosen strength is at the strong end of the path: %s",
                cv->report.nonzeros == 0 ? "no feature was seen to help"
                                         : "a stronger penalty might do as well or better");
    else if (cd_path_pick(path, path->count, false) == path->count - 1)
        cd_warn(job->call->events,
                "the %s is at the weak end of the path; a smaller --path-min might do better",
                cv->chosen == path->count - 1 ? "chosen strength" : "least validation loss");
}

static void print_table(FILE *out, const cd_cv *cv, bool validated)
{
    (void)fprintf(out, "%12s %10s %15s", "strength", "nonzeros", "objective");
    if (validated)
        (void)fprintf(out, " %15s %11s", "valid_loss", "std_error");
    (void)fprintf(out, "\n");
    for (int i = 0; i < cv->path.count; i++) {
        const cd_path_point *point = &cv->path.points[i];
        (void)fprintf(out, "%12.6g", cd_strength(point));
        if (point->fit.passes < 0)
            (void)fprintf(out, " %10s %15s", "-", "-");
        else
            (void)fprintf(out, " %10zu %15.8g", point->fit.nonzeros, point->fit.objective);
        if (validated)
            (void)fprintf(out, " %15.8g %11.3g", point->fit.valid_loss, point->fit.valid_error);
        (void)fprintf(out, "%s\n", i == cv->chosen ? "  <- saved" : "");
    }
}

static void add_path(cJSON *object, const cd_cv *cv)
{
    cJSON *list = cJSON_AddArrayToObject(object, "path");
    for (int i = 0; i < cv->path.count; i++) {
        const cd_path_point *point = &cv->path.points[i];
        const bool fitted = point->fit.passes >= 0;
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToArray(list, item);
        cd_json_number(item, "alpha", point->alpha);
        cd_json_number(item, "lambda", point->lambda);
        cd_json_number(item, "objective", point->fit.objective);
        cd_json_number(item, "nonzeros", fitted ? (double)point->fit.nonzeros : NAN);
        cd_json_number(item, "valid_loss", point->fit.valid_loss);
        cd_json_number(item, "valid_error", point->fit.valid_error);
        cd_json_number(item, "passes", fitted ? (double)point->fit.passes : NAN);
        cJSON_AddBoolToObject(item, "converged", point->fit.converged);
    }
    cd_json_count(object, "chosen", (uint64_t)cv->chosen);
    cd_json_count(object, "total_passes", (uint64_t)cv->passes);
}

/* On this process's fullest device. */
static size_t peak_device_bytes(const cd_devices *devices)
{
    size_t peak = 0;
    for (int shard = 0; shard < devices->count; shard++) {
        const cd_memory_use use = devices->backend->memory_use(devices->queues[shard]);
        peak = CD_MAX(peak, use.peak);
    }
    return peak;
}

static cd_status report_json(const cd_train_job *job, cd_error *err)
{
    const cd_dataset *set = job->data.set;
    const cd_devices *devices = job->data.devices;
    const cd_fit_report *report = &job->cv.report;
    cJSON *object = cJSON_CreateObject();
    cd_json_count(object, "rows", cd_training_row_count(&job->data));
    cd_json_count(object, "features", job->model.count);
    cd_json_count(object, "entries", set->entries - set->held_out_entries);
    cd_json_text(object, "loss", cd_losses[job->rows.loss.kind].name);
    cd_json_count(object, "outputs", (uint64_t)job->model.outputs);
    cd_json_number(object, "alpha", job->model.alpha);
    cd_json_number(object, "lambda", job->model.lambda);
    cd_json_number(object, "objective", report->objective);
    cd_json_number(object, "gap", report->gap);
    cd_json_count(object, "passes", (uint64_t)report->passes);
    cJSON_AddBoolToObject(object, "converged", has_converged(&job->cv));
    cd_json_count(object, "dual_fits", (uint64_t)job->fitter.dual_fits);
    cd_json_count(object, "joint_fits", (uint64_t)job->cv.joint_fits);
    cd_json_count(object, "nonzeros", report->nonzeros);
    cd_json_text(object, "device", devices->backend->name);
    cd_json_count(object, "shards", (uint64_t)devices->total);
    cd_json_text(object, "split", split_of(set));
    cd_json_text(object, "route",
                 devices->route == CD_BY_NCCL        ? "nccl"
                 : devices->route == CD_THROUGH_HOST ? "host"
                                                     : "device");
    cJSON_AddBoolToObject(object, "streamed", set->streams);
    cd_json_count(object, "fullest_shard_entries", set->fullest_shard_entries);
    cd_json_count(object, "exchanges", devices->exchanges);
    cd_json_count(object, "exchanged_bytes", devices->exchanged_bytes);
    cd_json_count(object, "peak_device_bytes", peak_device_bytes(devices));
    if (job->data.encoding)
        cd_columns_to_json(job->data.encoding, object, err);
    if (job->summary)
        cd_summary_to_json(job->summary, job, object);
    cd_phases_to_json(job->call->events, object);
    if (cd_train_has_path(job->options) || cd_train_validates(job->options))
        add_path(object, &job->cv);
    return cd_report(job->call->events, object, job->options->json ? CD_PRINT_JSON : CD_PRINT_NOTHING, err);
}

static bool shows_table(const cd_options *options)
{
    return (cd_train_has_path(options) || cd_train_validates(options)) && !options->json &&
           !options->silent && !cd_output_is_stdout(options->model) &&
           !(options->plot && cd_output_is_stdout(options->plot)) &&
           !(options->path_weights && cd_output_is_stdout(options->path_weights));
}

cd_status cd_train_report_end(const cd_train_job *job, cd_error *err)
{
    const cd_options *options = job->options;
    const cd_devices *devices = job->data.devices;
    const cd_fit_report *report = &job->cv.report;
    if (shows_table(options)) {
        print_table(job->call->events->out, &job->cv, cd_train_validates(options));
        if (cd_flush(job->call->events, err) != CD_OK)
            return err->status;
    }
    if (job->plan.shape.count > 0)
        explain_choice(job);
    explain_ending(job);
    cd_inform(job->call->events, "alpha %.6g, lambda %.6g: objective %.10g %s %d pass%s", job->model.alpha,
              job->model.lambda, report->objective, report->ending == CD_CONVERGED ? "converged in" : "after",
              report->passes, report->passes == 1 ? "" : "es");
    if (!devices->backend->is_host)
        cd_detail(job->call->events, "peak device memory %zu bytes", peak_device_bytes(devices));
    if (devices->total > 1)
        cd_detail(job->call->events, "exchanged %ju bytes between shards",
                  (uintmax_t)devices->exchanged_bytes);
    if (job->summary && !options->json) {
        (void)fputs(shows_table(options) ? "\n" : "", job->call->events->out);
        if (cd_summary_print(job->summary, job, job->call->events->out, err) != CD_OK)
            return err->status;
    }
    return report_json(job, err);
}
