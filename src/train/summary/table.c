/* The coefficient table, as text and as JSON. */
#include "base/escape.h"
#include "base/memory.h"
#include "io/text/format.h"
#include "io/text/json.h"
#include "train/summary/distributions.h"
#include "train/summary/summary.h"

#include <stdlib.h>

enum { ESTIMATE, ERROR, STATISTIC, P_VALUE, LOW, HIGH, RATIO, FIELDS };
enum { WIDEST_NAME = 60 };

static const char *const field_names[FIELDS] = {"estimate", "std_error", "statistic", "p_value",
                                                "low",      "high",      "ratio"};
static const char *const notes[] = {[CD_ALIASED] = "aliased", [CD_SEPARATED] = "separated"};

typedef struct {
    double field[FIELDS];
} numbers;

static double reach_of(const cd_summary *summary)
{
    return summary->why_no_errors ? NAN : cd_critical_value(0.05, summary->freedom);
}

static numbers numbers_of(const cd_summary *summary, const cd_coefficient *c, double reach)
{
    const double statistic = c->estimate / c->error;
    return (numbers){{c->estimate + 0.0, c->error, statistic,
                      isnan(statistic) ? NAN : cd_two_sided_tail(statistic, summary->freedom),
                      c->estimate - reach * c->error, c->estimate + reach * c->error, exp(c->estimate)}};
}

static bool has_ratios(const cd_train_job *job)
{
    return cd_has_deviance(job->rows.loss);
}

static const char *name_of(const cd_summary *summary, const cd_train_job *job, const cd_coefficient *c)
{
    const char *given = c->feature > 0 && job->inputs.names
                            ? cd_names_find(job->inputs.names, summary->raw.keys[c->feature])
                            : NULL;
    return given ? given : summary->raw.names[c->feature];
}

static const char *kind_of_errors(const cd_summary *summary, const cd_train_job *job)
{
    return summary->clusters.count > 0                ? "clustered"
           : job->options->errors == CD_ROBUST_ERRORS ? "robust"
                                                      : "classical";
}

void cd_summary_to_json(const cd_summary *summary, const cd_train_job *job, cJSON *object)
{
    const double reach = reach_of(summary);
    cJSON *list = cJSON_AddArrayToObject(object, "coefficients");
    for (const cd_coefficient *c = summary->coefficients; c < summary->coefficients + summary->count; c++) {
        const numbers row = numbers_of(summary, c, reach);
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToArray(list, item);
        cd_json_text(item, "name", name_of(summary, job, c));
        for (int field = 0; field < (has_ratios(job) ? FIELDS : RATIO); field++)
            cd_json_number(item, field_names[field], row.field[field]);
        if (c->determination != CD_DETERMINED)
            cd_json_text(item, "note", notes[c->determination]);
    }
    if (summary->why_no_errors)
        cd_json_text(object, "why_no_errors", summary->why_no_errors);
    else
        cd_json_text(object, "errors", kind_of_errors(summary, job));
    if (summary->clusters.count > 0)
        cd_json_count(object, "clusters", summary->clusters.count);
    cd_json_number(object, "dispersion", summary->dispersion);
    cd_json_number(object, "deviance", summary->deviance);
    cd_json_number(object, "null_deviance", summary->null_deviance);
    cd_json_number(object, "residual_df", summary->residual_df);
    cd_json_number(object, "aic", summary->aic);
}

typedef struct {
    char text[CD_NUMBER_BYTES];
    int whole; /* the characters before the point */
} cell;

static cell cell_of(int field, double value)
{
    cell c = {0};
    if (field == P_VALUE && value < 1e-300)
        (void)snprintf(c.text, sizeof c.text, "<1e-300");
    else if (field == P_VALUE && value < 1e-4)
        (void)snprintf(c.text, sizeof c.text, "%.1e", value);
    else if ((field == P_VALUE || field == STATISTIC) && fabs(value) < 1e6)
        (void)snprintf(c.text, sizeof c.text, "%.*f", field == P_VALUE ? 4 : 2, value);
    else if (!isnan(value))
        (void)snprintf(c.text, sizeof c.text, "%.6g", value);
    c.whole = c.text[0] == '<' ? 1 : (int)strcspn(c.text, ".e");
    return c;
}

/* A column of numbers, lined up on their points. It is left out if `width` is 0. */
typedef struct {
    const char *title;
    int width, whole, rest;
} column;

/* In characters, once it has been escaped. */
static int width_of(const char *name, cd_error *err)
{
    char *escaped = cd_allocate(strlen(name) + 1, CD_ESCAPE_BYTES, err);
    int width = 0;
    const char *end = escaped ? cd_escape(escaped, name, strlen(name), CD_KEEP_UTF8) : NULL;
    for (const char *at = escaped; at < end; at++)
        width += (*at & 0xC0) != 0x80;
    free(escaped);
    return width;
}

static void measure(const cd_summary *summary, const cd_train_job *job, column *columns)
{
    const double reach = reach_of(summary);
    for (int field = 0; field < FIELDS; field++)
        columns[field] = (column){.title = field == STATISTIC ? (isinf(summary->freedom) ? "z" : "t")
                                                              : field_names[field]};
    for (size_t i = 0; i < summary->count; i++) {
        const numbers row = numbers_of(summary, &summary->coefficients[i], reach);
        for (int field = 0; field < (has_ratios(job) ? FIELDS : RATIO); field++) {
            const cell c = cell_of(field, row.field[field]);
            column *of = &columns[field];
            of->whole = CD_MAX(of->whole, c.whole);
            of->rest = CD_MAX(of->rest, (int)strlen(c.text) - c.whole);
            of->width = of->whole > 0 ? CD_MAX(of->whole + of->rest, (int)strlen(of->title)) : 0;
        }
    }
}

static const char *mark_of(const cd_coefficient *c, double p)
{
    if (c->determination != CD_DETERMINED)
        return notes[c->determination];
    return p < 0.001 ? "***" : p < 0.01 ? "**" : p < 0.05 ? "*" : "";
}

static void print_numbers(const numbers *row, const column *columns, int blanks, const char *mark, FILE *out)
{
    for (int field = 0; field < FIELDS; field++) {
        const column *of = &columns[field];
        const cell c = cell_of(field, row->field[field]);
        if (of->width == 0)
            continue;
        blanks += 2 + of->width - of->rest - c.whole;
        if (c.text[0])
            (void)fprintf(out, "%*s%s", blanks, "", c.text);
        blanks = (c.text[0] ? 0 : blanks) + of->rest - ((int)strlen(c.text) - c.whole);
    }
    (void)fprintf(out, "%*s%s\n", *mark ? blanks + 2 : 0, "", mark);
}

static void print_deviance(const char *title, double deviance, double freedom, FILE *out)
{
    if (isnan(deviance))
        return;
    (void)fprintf(out, "%-15s%.8g", title, deviance);
    if (!isnan(freedom))
        (void)fprintf(out, " on %.10g degree%s of freedom", freedom, freedom == 1 ? "" : "s");
    (void)fputs("\n", out);
}

static void print_footer(const cd_summary *summary, const cd_train_job *job, FILE *out)
{
    if (summary->why_no_errors) {
        (void)fprintf(out, "\nThere are no standard errors: %s.\n", summary->why_no_errors);
    } else {
        (void)fprintf(out, "\nThe standard errors are %s", kind_of_errors(summary, job));
        if (summary->clusters.count > 0)
            (void)fprintf(out, ", in %zu clusters", summary->clusters.count);
        (void)fputs(
            "; low and high bound a 95% interval.\nA p_value under 0.05 has *, under 0.01 **, and under "
            "0.001 ***.\n",
            out);
    }
    if (has_ratios(job))
        (void)fprintf(out, "A ratio is exp(estimate): what one unit multiplies the %s by.\n",
                      cd_losses[job->rows.loss.kind].log_link ? "mean" : "odds");
    if (!isnan(summary->deviance))
        (void)fputs("\n", out);
    if (!isnan(summary->dispersion))
        (void)fprintf(out, "%-15s%.6g%s\n", "Dispersion", summary->dispersion,
                      summary->estimates_dispersion ? "" : ", by assumption");
    print_deviance("Null deviance", summary->null_deviance, summary->null_df, out);
    print_deviance("Deviance", summary->deviance, summary->residual_df, out);
    if (isfinite(summary->aic))
        (void)fprintf(out, "%-15s%.8g\n", "AIC", summary->aic);
}

cd_status cd_summary_print(const cd_summary *summary, const cd_train_job *job, FILE *out, cd_error *err)
{
    const cd_coefficient *const first = summary->coefficients, *const end = first + summary->count;
    const double reach = reach_of(summary);
    column columns[FIELDS];
    measure(summary, job, columns);
    int names = 0;
    for (const cd_coefficient *c = first; c < end; c++)
        names = CD_MAX(names, CD_MIN(width_of(name_of(summary, job, c), err), WIDEST_NAME));
    (void)fprintf(out, "%*s", names, "");
    for (const column *of = columns; of < columns + FIELDS; of++)
        if (of->width > 0)
            (void)fprintf(out, "  %*s", of->width, of->title);
    (void)fputs("\n", out);
    for (const cd_coefficient *c = first; c < end; c++) {
        const numbers row = numbers_of(summary, c, reach);
        cd_print_escaped(out, name_of(summary, job, c));
        print_numbers(&row, columns, CD_MAX(names - width_of(name_of(summary, job, c), err), 0),
                      mark_of(c, row.field[P_VALUE]), out);
    }
    print_footer(summary, job, out);
    return err->status;
}
