#include "train/train.h"

#include "base/memory.h"
#include "features/names.h"
#include "io/file/replace.h"
#include "io/model/model_file.h"
#include "io/text/chart.h"

#include <stdlib.h>

/* Which weights are drawn is known only at the end, and keeping them all could take gigabytes. */
enum { LEADERS = 1024, DRAWN = CD_CHART_COLOURS };

typedef struct {
    uint64_t key;
    int output;
    double value;
} named_weight;

struct cd_leaders {
    named_weight *weights; /* largest first */
    size_t count;
    bool complete; /* all others are 0 */
};

cd_status cd_plot_after_pass(cd_plot *plot, const cd_train_job *job, const cd_fit_report *report,
                             cd_error *err)
{
    if (!job->options->plot || job->cv.planned > 1 || job->cv.fold != CD_ALL_FOLDS)
        return CD_OK;
    if (cd_reserve(&plot->passes, &plot->pass_capacity, plot->pass_count + 1, sizeof *report, err) != CD_OK)
        return err->status;
    plot->passes[plot->pass_count++] = *report;
    return CD_OK;
}

static int largest_first(const void *one, const void *other)
{
    const double a = fabs(((const named_weight *)one)->value), b = fabs(((const named_weight *)other)->value);
    return (a < b) - (a > b);
}

static void keep_largest(struct cd_leaders *leaders)
{
    qsort(leaders->weights, leaders->count, sizeof *leaders->weights, largest_first);
    leaders->complete &= leaders->count <= LEADERS;
    leaders->count = CD_MIN(leaders->count, (size_t)LEADERS);
}

/* A table's columns have units of their own, so its weights are taken times their features' deviations. */
static cd_status find_leaders(const cd_model *model, bool by_importance, struct cd_leaders *leaders,
                              cd_error *err)
{
    const size_t outputs = (size_t)model->outputs, room = CD_MIN(model->count * outputs, 2 * (size_t)LEADERS);
    free(leaders->weights);
    *leaders = (struct cd_leaders){cd_allocate(room, sizeof(named_weight), err), 0, true};
    if (!leaders->weights)
        return err->status;
    double threshold = 0;
    for (size_t i = 0; i < model->count * outputs; i++) {
        const double value = model->weights[i] * (by_importance ? model->deviations[i / outputs] : 1);
        if (fabs(value) <= threshold)
            continue;
        if (leaders->count == room) {
            keep_largest(leaders);
            threshold = fabs(leaders->weights[LEADERS - 1].value);
        }
        leaders->weights[leaders->count++] =
            (named_weight){model->keys[i / outputs], (int)(i % outputs), value};
    }
    keep_largest(leaders);
    return CD_OK;
}

cd_status cd_plot_after_point(cd_plot *plot, const cd_train_job *job, const cd_model *model, cd_error *err)
{
    if (!job->options->plot || job->cv.planned == 1)
        return CD_OK;
    if (!plot->leaders) {
        plot->leaders = cd_allocate((size_t)job->cv.path.room, sizeof *plot->leaders, err);
        if (!plot->leaders)
            return err->status;
        plot->point_count = job->cv.path.room;
    }
    return find_leaders(model, job->data.encoding != NULL, &plot->leaders[job->cv.point], err);
}

/* The place of the same key and output among `weights`, or else `count`. */
static size_t place_among(const named_weight *weights, size_t count, named_weight wanted)
{
    size_t i = 0;
    while (i < count && (weights[i].key != wanted.key || weights[i].output != wanted.output))
        i++;
    return i;
}

static double value_at(const struct cd_leaders *leaders, named_weight wanted)
{
    const size_t i = place_among(leaders->weights, leaders->count, wanted);
    return i < leaders->count ? leaders->weights[i].value : leaders->complete ? 0 : NAN;
}

/* The saved model's largest weights and, if it has few, those that enter next. */
static size_t choose_drawn(const cd_plot *plot, const cd_cv *cv, named_weight drawn[DRAWN])
{
    size_t count = 0;
    for (int point = cv->chosen; point < cv->path.count; point++) {
        const struct cd_leaders *leaders = &plot->leaders[point];
        for (size_t i = 0; i < leaders->count && count < DRAWN; i++)
            if (place_among(drawn, count, leaders->weights[i]) == count)
                drawn[count++] = leaders->weights[i];
    }
    return count;
}

/* To be freed; NULL on failure. */
static char *name_of(const cd_train_job *job, named_weight weight, cd_error *err)
{
    const cd_model *model = &job->model;
    char *own = job->data.encoding ? cd_feature_name(job->data.encoding, weight.key, err) : NULL,
         *name = NULL;
    const char *given = job->inputs.names ? cd_names_find(job->inputs.names, weight.key) : own;
    const char *kind = model->outputs == 1 ? "" : model->class_count > 0 ? ", class " : ", target ";
    if (asprintf(&name, "%s%s%s%s", given ? "" : "key ", given ? given : cd_integer_text(weight.key).text,
                 kind, *kind ? cd_class_text(model, weight.output, &(cd_number_text){0}) : "") < 0)
        cd_fail(err, "out of memory");
    free(own);
    return name;
}

/* `values` has room for DRAWN series, whose names go to the pool. Returns their number. */
static size_t trace_weights(const cd_plot *plot, const cd_train_job *job, cd_series *series, double *values,
                            cd_pool *pool, cd_error *err)
{
    named_weight drawn[DRAWN];
    const size_t count = choose_drawn(plot, &job->cv, drawn), points = (size_t)job->cv.path.count;
    for (size_t i = 0; i < count; i++, values += points) {
        series[i] = (cd_series){.name = cd_pool_adopt(pool, name_of(job, drawn[i], err), err), .y = values};
        for (size_t point = 0; point < points; point++)
            values[point] = value_at(&plot->leaders[point], drawn[i]);
    }
    return count;
}

static cd_status draw_path(const cd_plot *plot, const cd_train_job *job, const char *heading, FILE *out,
                           cd_error *err)
{
    const cd_path *path = &job->cv.path;
    const size_t points = (size_t)path->count;
    const bool validated = cd_train_validates(job->options);
    double *strengths = cd_allocate(3 + DRAWN, points * sizeof *strengths, err);
    if (!strengths)
        return err->status;
    double *losses = strengths + points, *errors = losses + points;
    for (size_t i = 0; i < points; i++) {
        strengths[i] = cd_strength(&path->points[i]);
        losses[i] = validated ? path->points[i].fit.valid_loss : path->points[i].fit.objective;
        errors[i] = path->points[i].fit.valid_error;
    }
    const cd_series curve = validated ? (cd_series){"mean, with its standard error", losses, errors, false}
                                      : (cd_series){"on the training rows", losses, NULL, false};
    const cd_chart loss_chart = {
        .title = job->plan.folds ? "Cross-validation"
                 : validated     ? "Validation"
                                 : "Objective",
        .x_axis = {.title = "strength (alpha + lambda)", .logarithmic = true, .reversed = true},
        .y_axis = {.title = validated ? "validation loss" : "objective"},
        .points = points,
        .x = strengths,
        .series_count = 1,
        .series = &curve,
        .mark = "saved",
        .mark_x = strengths[job->cv.chosen],
    };
    cd_series weights[DRAWN];
    cd_pool names = {0};
    cd_chart charts[] = {loss_chart, loss_chart};
    charts[1].title = "Largest weights";
    charts[1].y_axis.title = job->data.encoding ? "weight times standard deviation" : "weight";
    charts[1].series = weights;
    charts[1].series_count = trace_weights(plot, job, weights, errors + points, &names, err);
    if (err->status == CD_OK)
        cd_chart_draw(out, heading, charts, CD_LENGTH(charts));
    cd_pool_free(&names);
    free(strengths);
    return err->status;
}

static cd_status draw_convergence(const cd_plot *plot, const cd_train_job *job, const char *heading,
                                  FILE *out, cd_error *err)
{
    const size_t points = plot->pass_count;
    double *passes = cd_allocate(4, points * sizeof *passes, err);
    if (!passes)
        return err->status;
    double *objectives = passes + points, *excesses = objectives + points, *gaps = excesses + points;
    bool has_gaps = false;
    for (size_t i = 0; i < points; i++) {
        /* Outputs that take turns follow each other, each with its own objective. */
        size_t end = i;
        while (plot->passes[i].output > 0 && end + 1 < points &&
               plot->passes[end + 1].output == plot->passes[i].output)
            end++;
        const double last =
            plot->passes[i].output > 0 ? plot->passes[end].objective : job->cv.report.objective;
        passes[i] = plot->passes[i].output > 0 ? (double)i + 1 : plot->passes[i].passes;
        objectives[i] = plot->passes[i].objective;
        excesses[i] = (objectives[i] - last) / fabs(last);
        gaps[i] = plot->passes[i].gap;
        has_gaps |= gaps[i] > 0;
    }
    const cd_series series[] = {{"after each pass", objectives, NULL, false},
                                {"objective above the final one", excesses, NULL, false},
                                {"duality gap", gaps, NULL, false}};
    const cd_axis x_axis = {.title = "pass", .whole_numbers = true};
    cd_chart charts[] = {
        {"Objective", x_axis, {.title = "objective"}, points, passes, 1, series, NULL, 0},
        {"Convergence",
         x_axis,
         {.title = "relative to the objective", .logarithmic = true},
         points,
         passes,
         has_gaps ? 2 : 1,
         series + 1,
         NULL,
         0},
    };
    cd_chart_draw(out, heading, charts, CD_LENGTH(charts));
    free(passes);
    return CD_OK;
}

cd_status cd_plot_write(const cd_plot *plot, const cd_train_job *job, cd_error *err)
{
    if (!job->options->plot)
        return CD_OK;
    char heading[160];
    (void)snprintf(heading, sizeof heading, "%s loss, alpha %.4g, lambda %.4g, nonzero weights: %zu",
                   cd_losses[job->model.loss.kind].name, job->model.alpha, job->model.lambda,
                   job->cv.report.nonzeros);
    cd_output *output = NULL;
    if (cd_output_open(job->options->plot, &output, err) == CD_OK &&
        (plot->leaders ? draw_path : draw_convergence)(plot, job, heading, cd_output_stream(output), err) ==
            CD_OK)
        cd_output_commit(output, err);
    cd_output_close(output);
    return err->status;
}

void cd_plot_free(cd_plot *plot)
{
    for (int point = 0; point < plot->point_count; point++)
        free(plot->leaders[point].weights);
    free(plot->leaders);
    free(plot->passes);
}
