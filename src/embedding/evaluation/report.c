#include "embedding/evaluation/evaluation.h"

#include "io/model/model_file.h"
#include "io/tabular/csv_writer.h"
#include "io/text/json.h"

#include <stdlib.h>

static cJSON *new_row(cJSON *table)
{
    cJSON *row = cJSON_CreateObject();
    cJSON_AddItemToArray(table, row);
    return row;
}

static void add_metrics(cJSON *object, const cd_metrics *metrics)
{
    for (int i = 0; i < metrics->count; i++)
        cd_json_number(object, metrics->items[i].name, metrics->items[i].value);
}

static void add_outcome(cJSON *row, cd_outcome outcome)
{
    cd_json_number(row, "weight", outcome.weight);
    cd_json_number(row, "predicted", outcome.predicted / outcome.weight);
    cd_json_number(row, "actual", outcome.actual / outcome.weight);
    cd_json_number(row, "ratio", outcome.actual / outcome.predicted);
}

static void add_classes(cJSON *table, const cd_tally *tally)
{
    for (int k = 0; k < cd_tally_parts(tally); k++) {
        const cd_metrics metrics = cd_tally_part_metrics(tally, k);
        cJSON *row = new_row(table);
        cd_json_text(row, tally->model->class_count > 0 ? "class" : "target",
                     cd_class_text(tally->model, k, &(cd_number_text){0}));
        add_metrics(row, &metrics);
    }
}

static void add_groups(cJSON *table, const cd_ranking *ranking, size_t count, cd_error *err)
{
    cd_outcome *groups = cd_ranking_groups(ranking, count, err);
    for (size_t group = 0; groups && group < count; group++) {
        cJSON *row = new_row(table);
        cd_json_count(row, "group", group + 1);
        add_outcome(row, groups[group]);
    }
    free(groups);
}

static void add_levels(cJSON *table, const cd_levels *levels, cd_error *err)
{
    int *order = cd_levels_in_order(levels, err);
    for (int i = 0; order && i < levels->names.count; i++) {
        cJSON *row = new_row(table);
        cd_json_text(row, "level", levels->names.names[order[i]]);
        cd_json_count(row, "rows", levels->rows[order[i]]);
        add_outcome(row, levels->outcomes[order[i]]);
    }
    free(order);
}

/* Numbers are kept as their text. A whole one is printed as it is, and any other with a few digits. */
static void print_cell(FILE *out, const cJSON *cell, cd_cell_style style, bool *guarded)
{
    if (cJSON_IsString(cell))
        cd_print_cell(out, cell->valuestring, style, guarded);
    else if (cell->valuestring && strpbrk(cell->valuestring, ".e"))
        (void)fprintf(out, "%.7g", strtod(cell->valuestring, NULL));
    else
        (void)fputs(cell->valuestring ? cell->valuestring : "null", out);
}

/* As tab-separated lines under their titles, after a blank line. */
static void print_table(FILE *out, const cJSON *table, cd_cell_style style, bool *guarded)
{
    for (const cJSON *cell = table->child ? table->child->child : NULL; cell; cell = cell->next)
        (void)fprintf(out, "%s%s%s", cell == table->child->child ? "\n" : "", cell->string,
                      cell->next ? "\t" : "\n");
    for (const cJSON *row = table->child; row; row = row->next) {
        for (const cJSON *cell = row->child; cell; cell = cell->next) {
            print_cell(out, cell, style, guarded);
            (void)fputc(cell->next ? '\t' : '\n', out);
        }
    }
}

cd_status cd_eval_report(const cd_call *call, const cd_findings *findings, cd_error *err)
{
    const cd_options *options = call->options;
    cd_metrics metrics;
    if (cd_tally_metrics(&findings->tally, &metrics, err) != CD_OK)
        return err->status;
    cJSON *object = cJSON_CreateObject();
    cd_json_count(object, "rows", findings->tally.rows);
    add_metrics(object, &metrics);
    if (object && !options->json)
        cd_json_print_lines(object, call->events->out);
    if (options->per_class)
        add_classes(cJSON_AddArrayToObject(object, "per_class"), &findings->tally);
    if (options->given[OPT_CALIBRATION])
        add_groups(cJSON_AddArrayToObject(object, "calibration"), &findings->ranking,
                   (size_t)options->calibration, err);
    if (options->given[OPT_BY])
        add_levels(cJSON_AddArrayToObject(object, "by"), &findings->levels, err);
    bool guarded = false;
    for (const cJSON *item = object ? object->child : NULL; item && !options->json; item = item->next)
        if (cJSON_IsArray(item))
            print_table(call->events->out, item, (cd_cell_style){'\t', options->table.verbatim}, &guarded);
    if (guarded)
        cd_inform(call->events, CD_GUARD_NOTE);
    return cd_report(call->events, object,
                     options->json && err->status == CD_OK ? CD_PRINT_JSON : CD_PRINT_NOTHING, err);
}
