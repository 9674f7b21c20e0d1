/* eval --plot: calibration, the ROC or the lift curve, and a column's levels. */
#include "base/memory.h"
#include "embedding/evaluation/evaluation.h"
#include "io/text/chart.h"

#include <stdlib.h>

enum { USUAL_GROUPS = 10, ROC_GROUPS = 1000, LIFT_GROUPS = 100, MOST_LEVELS = 30 };

typedef struct {
    const cd_findings *findings;
    cd_chart charts[3];
    cd_series series[3][2];
    int count;
    cd_pool pool;
} drawing;

/* The numbers of a chart with two series. */
typedef struct {
    cd_chart *chart;
    double *x, *first, *second;
} curves;

/* The second series is what the first is judged by. */
static curves add_chart(drawing *d, size_t points, const char *first, const char *second, cd_error *err)
{
    double *x = cd_pool_allocate(&d->pool, 3 * points, sizeof *x, err);
    if (!x)
        return (curves){0};
    cd_series *series = d->series[d->count];
    series[0] = (cd_series){.name = first, .y = x + points};
    series[1] = (cd_series){.name = second, .y = x + 2 * points, .is_guide = true};
    d->charts[d->count] = (cd_chart){.points = points, .x = x, .series_count = 2, .series = series};
    return (curves){&d->charts[d->count++], x, x + points, x + 2 * points};
}

static const cd_outcome *groups_of(drawing *d, size_t count, cd_outcome *total, cd_error *err)
{
    const cd_outcome *groups =
        cd_pool_adopt(&d->pool, cd_ranking_groups(&d->findings->ranking, count, err), err);
    *total = (cd_outcome){0};
    for (size_t i = 0; groups && i < count; i++) {
        total->weight += groups[i].weight;
        total->actual += groups[i].actual;
    }
    return groups;
}

/* The titles of what is predicted, and of what happens. */
static const char *const *titles_of(const cd_tally *tally)
{
    static const char *const classes[] = {"probability of the likeliest class", "share that is right"},
                             *const two[] = {"predicted probability", "actual share"},
                             *const rates[] = {"predicted, for a unit of exposure",
                                               "actual, for a unit of exposure"},
                             *const means[] = {"predicted mean", "actual mean"};
    const cd_model *model = tally->model;
    return cd_has_many_outputs(model)                                            ? classes
           : model->class_count > 0 || cd_losses[model->loss.kind].probabilistic ? two
           : cd_counts_exposure(tally)                                           ? rates
                                                                                 : means;
}

static void draw_calibration(drawing *d, size_t count, cd_error *err)
{
    const cd_tally *tally = &d->findings->tally;
    const cd_outcome *groups = groups_of(d, count, &(cd_outcome){0}, err);
    const curves c =
        add_chart(d, count, cd_counts_exposure(tally) ? "groups of equal exposure" : "groups of equal weight",
                  "actual = predicted", err);
    if (!groups || !c.chart)
        return;
    c.chart->title = "Calibration";
    c.chart->x_axis.title = titles_of(tally)[0];
    c.chart->y_axis.title = titles_of(tally)[1];
    for (size_t i = 0; i < count; i++) {
        c.x[i] = c.second[i] = groups[i].predicted / groups[i].weight;
        c.first[i] = groups[i].actual / groups[i].weight;
    }
}

static void draw_roc(drawing *d, cd_error *err)
{
    cd_outcome total;
    const cd_outcome *groups = groups_of(d, ROC_GROUPS, &total, err);
    const curves c = add_chart(d, ROC_GROUPS + 1, "the model", "chance", err);
    if (!groups || !c.chart)
        return;
    c.chart->title = "ROC";
    c.chart->x_axis.title = "false positive rate";
    c.chart->y_axis.title = "true positive rate";
    for (size_t i = 1; i <= ROC_GROUPS; i++) {
        const cd_outcome *next = &groups[ROC_GROUPS - i];
        c.x[i] = c.second[i] = c.x[i - 1] + (next->weight - next->actual) / (total.weight - total.actual);
        c.first[i] = c.first[i - 1] + next->actual / total.actual;
    }
}

/* A ratio of means says something only if no label is negative. */
static void draw_lift(drawing *d, cd_error *err)
{
    const cd_ranking *ranking = &d->findings->ranking;
    cd_outcome total, above = {0};
    const cd_outcome *groups = groups_of(d, LIFT_GROUPS, &total, err);
    const curves c = add_chart(d, LIFT_GROUPS, "the highest predictions", "all rows", err);
    if (!groups || !c.chart)
        return;
    bool is_ratio = total.actual > 0;
    for (size_t i = 0; i < ranking->count; i++)
        is_ratio &= ranking->outcomes[i].actual >= 0;
    const double mean = total.actual / total.weight, unit = is_ratio ? mean : 1;
    c.chart->title = "Lift";
    c.chart->x_axis.title = cd_counts_exposure(&d->findings->tally)
                                ? "share of the exposure, highest predictions first"
                                : "share of the rows, highest predictions first";
    c.chart->y_axis.title = is_ratio ? "actual, as a multiple of the mean" : "actual mean";
    for (size_t i = 0; i < LIFT_GROUPS; i++) {
        above.weight += groups[LIFT_GROUPS - 1 - i].weight;
        above.actual += groups[LIFT_GROUPS - 1 - i].actual;
        c.x[i] = above.weight / total.weight;
        c.first[i] = above.actual / above.weight / unit;
        c.second[i] = mean / unit;
    }
}

/* Keeps the heaviest, in their order. Returns their number. */
static size_t keep_heaviest(const cd_levels *levels, int *order)
{
    size_t kept = 0;
    for (int i = 0; i < levels->names.count; i++) {
        order[kept++] = order[i];
        if (kept <= MOST_LEVELS)
            continue;
        size_t lightest = 0;
        for (size_t j = 1; j < kept; j++)
            lightest =
                levels->outcomes[order[j]].weight <= levels->outcomes[order[lightest]].weight ? j : lightest;
        memmove(order + lightest, order + lightest + 1, (--kept - lightest) * sizeof *order);
    }
    return kept;
}

static void draw_levels(drawing *d, const char *column, cd_error *err)
{
    const cd_levels *levels = &d->findings->levels;
    int *order = cd_pool_adopt(&d->pool, cd_levels_in_order(levels, err), err);
    const size_t count = order ? keep_heaviest(levels, order) : 0;
    const char **names = cd_pool_allocate(&d->pool, count, sizeof *names, err);
    const curves c = add_chart(d, count, "actual", "predicted", err);
    if (!names || !c.chart)
        return;
    c.chart->title =
        count < (size_t)levels->names.count ? "By level: the 30 with the most weight" : "By level";
    c.chart->x_axis = (cd_axis){.title = column, .labels = names};
    c.chart->y_axis.title = cd_counts_exposure(&d->findings->tally) ? "for a unit of exposure" : "mean";
    for (size_t i = 0; i < count; i++) {
        const cd_outcome *outcome = &levels->outcomes[order[i]];
        names[i] = levels->names.names[order[i]];
        c.x[i] = (double)i;
        c.first[i] = outcome->actual / outcome->weight;
        c.second[i] = outcome->predicted / outcome->weight;
    }
}

cd_status cd_eval_draw(const cd_options *options, const cd_findings *findings, FILE *out, cd_error *err)
{
    const cd_model *model = findings->tally.model;
    drawing d = {.findings = findings};
    if (model->class_count == 0 || cd_losses[model->loss.kind].probabilistic)
        draw_calibration(&d, options->given[OPT_CALIBRATION] ? (size_t)options->calibration : USUAL_GROUPS,
                         err);
    (model->class_count > 0 && !cd_has_many_outputs(model) ? draw_roc : draw_lift)(&d, err);
    if (options->given[OPT_BY])
        draw_levels(&d, options->table.group, err);
    char heading[160];
    (void)snprintf(heading, sizeof heading, "%s loss, on %ju rows", cd_losses[model->loss.kind].name,
                   (uintmax_t)findings->tally.rows);
    if (err->status == CD_OK)
        cd_chart_draw(out, heading, d.charts, d.count);
    cd_pool_free(&d.pool);
    return err->status;
}
