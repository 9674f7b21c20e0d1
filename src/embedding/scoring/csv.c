#include "embedding/scoring/csv.h"

#include "embedding/scoring/answers.h"
#include "io/model/model_file.h"
#include "io/tabular/csv_writer.h"

#include <stdlib.h>

/* Returns where the next cell goes, or NULL on failure. */
static char *start_cell(cd_csv_line *line, size_t bytes, cd_error *err)
{
    char *out = cd_page_room(line->page, 1, bytes, err);
    if (out && line->has_cells)
        *out++ = ',';
    line->has_cells = true;
    return out;
}

static void end_cell(cd_csv_line *line, const char *end)
{
    line->page->size = (size_t)(end - line->page->text);
}

cd_status cd_csv_add_text(cd_csv_line *line, const char *text, size_t size, cd_error *err)
{
    char *out = start_cell(line, cd_cell_room(size), err);
    if (out)
        end_cell(line, cd_write_cell(out, text, size, (cd_cell_style){',', line->options->table.verbatim},
                                     &line->guarded));
    return err->status;
}

cd_status cd_csv_add_number(cd_csv_line *line, double number, cd_error *err)
{
    char *out = start_cell(line, 0, err);
    if (out)
        end_cell(line, isnan(number) ? cd_write_nans(out, 1) : cd_format_9g(out, number));
    return err->status;
}

static cd_status add_string(cd_csv_line *line, const char *text, cd_error *err)
{
    return cd_csv_add_text(line, text, strlen(text), err);
}

static cd_status add_class(cd_csv_line *line, double label, cd_error *err)
{
    const cd_name_list *names = &line->model->names;
    return add_string(line, names->count > 0 ? names->names[(int)label] : cd_double_text(label).text, err);
}

static size_t count_cells(const cd_csv_line *line)
{
    return line->options->type == CD_TYPE_LABEL ? 1 : cd_answer_width(line->options, line->model);
}

cd_status cd_csv_add_titles(cd_csv_line *line, cd_error *err)
{
    const cd_options *options = line->options;
    if (!options->given[OPT_TOP] && (options->type == CD_TYPE_LABEL || !cd_has_many_outputs(line->model)))
        return add_string(line, "prediction", err);
    for (size_t i = 0; i < count_cells(line) && err->status == CD_OK; i++) {
        char title[64];
        (void)snprintf(title, sizeof title, "%s_%zu",
                       i % 2 == 0                        ? "class"
                       : options->type == CD_TYPE_MARGIN ? "margin"
                                                         : "prediction",
                       i / 2 + 1);
        add_string(line,
                   options->given[OPT_TOP] ? title : cd_class_text(line->model, (int)i, &(cd_number_text){0}),
                   err);
    }
    return err->status;
}

/* In one cell, with commas between them. */
static cd_status add_labels(cd_csv_line *line, const double *answer, cd_error *err)
{
    char *text = NULL;
    size_t size = 0, capacity = 0;
    for (int k = 0; k < line->model->outputs && err->status == CD_OK; k++) {
        cd_number_text room;
        const char *name = cd_class_text(line->model, k, &room);
        if (answer[k] > 0 && cd_reserve(&text, &capacity, size + strlen(name) + sizeof ",", 1, err) == CD_OK)
            size = (size_t)(stpcpy(stpcpy(text + size, size > 0 ? "," : ""), name) - text);
    }
    if (size == 0 && !line->has_cells && err->status == CD_OK) { /* An empty line would be no row. */
        char *out = start_cell(line, sizeof "\"\"", err);
        if (out)
            end_cell(line, stpcpy(out, "\"\""));
    } else if (err->status == CD_OK) {
        cd_csv_add_text(line, text ? text : "", size, err);
    }
    free(text);
    return err->status;
}

cd_status cd_csv_add_answer(cd_csv_line *line, const double *answer, cd_error *err)
{
    const cd_options *options = line->options;
    if (answer && options->type == CD_TYPE_LABEL)
        return line->model->scheme == CD_MULTI_LABEL ? add_labels(line, answer, err)
                                                     : add_class(line, *answer, err);
    for (size_t i = 0, count = count_cells(line); i < count && err->status == CD_OK; i++) {
        if (answer && options->given[OPT_TOP] && i % 2 == 0)
            add_class(line, answer[i], err);
        else
            cd_csv_add_number(line, answer ? answer[i] : NAN, err);
    }
    return err->status;
}

cd_status cd_csv_end_line(cd_csv_line *line, cd_error *err)
{
    char *out = cd_page_room(line->page, 0, 0, err);
    if (out)
        cd_page_end_line(line->page, out);
    line->has_cells = false;
    return err->status;
}

bool cd_csv_titles_agree(const cd_model *one, const cd_model *other)
{
    bool agree = one->outputs == other->outputs && cd_has_many_outputs(one) == cd_has_many_outputs(other);
    for (int k = 0; agree && cd_has_many_outputs(one) && k < one->outputs; k++)
        agree = strcmp(cd_class_text(one, k, &(cd_number_text){0}),
                       cd_class_text(other, k, &(cd_number_text){0})) == 0;
    return agree;
}
