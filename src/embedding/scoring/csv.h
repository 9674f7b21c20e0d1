/* A table's predictions, as CSV. */
#pragma once

#include "call/call.h"
#include "io/text/page.h"

/* The line of a page that is being written. The last two fields start as false. */
typedef struct {
    const cd_options *options;
    const cd_model *model;
    cd_page *page;
    bool has_cells;
    bool guarded; /* some text was kept from being taken for a formula */
} cd_csv_line;

cd_status cd_csv_add_text(cd_csv_line *line, const char *text, size_t size, cd_error *err);
cd_status cd_csv_add_number(cd_csv_line *line, double number, cd_error *err);

/* The names of an answer's cells. */
cd_status cd_csv_add_titles(cd_csv_line *line, cd_error *err);

/* NULL is a bad row's. */
cd_status cd_csv_add_answer(cd_csv_line *line, const double *answer, cd_error *err);

cd_status cd_csv_end_line(cd_csv_line *line, cd_error *err);

/* Whether two models' answers have the same titles. */
bool cd_csv_titles_agree(const cd_model *one, const cd_model *other);
