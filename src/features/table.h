/* Has an input read as a table, whose cells become rows of keys. docs/tables.md has the rules. */
#pragma once

#include "comm/ranks.h"
#include "io/input.h"
#include "model/encoding.h"

/* The values of an option that may be repeated. */
typedef struct {
    size_t count;
    char **items;
} cd_strings;

/* As they were typed. Those that were left out are empty or NULL. */
typedef struct {
    cd_strings target, features, ignore, numeric, categorical, text, date, cross, bins, spline, reference;
    int knots;
    const char *weight, *offset, *exposure, *fold, *group, *positive_label;

    const char *separator, *decimal, *date_format, *quote, *encoding, *columns;
    cd_strings missing, keep;
    bool verbatim;
} cd_table_options;

/* Either function may be NULL. */
typedef struct {
    void *context;
    /* Once the first file's header is known, before any rows. */
    cd_status (*after_header)(void *context, const char *const *kept_names, size_t count, cd_error *err);
    /* Before the cells of each piece are encoded. */
    void (*before_piece)(void *context);
} cd_table_hooks;

typedef struct {
    const cd_table_options *options;
    const cd_ranks *ranks; /* or NULL */
    unsigned roles;        /* a bit for each cd_role that is read, beside the features */
    bool surveys;          /* cd_tabular_survey will be called */
    bool is_multi_label;
    bool keeps_group; /* the group's level is each row's last kept cell */

    /* What shapes a new encoding. */
    bool fits_bias, is_unpenalised, needs_number_labels;
    cd_numbers weights; /* of the rows, apart from the table */

    /* If not NULL, the survey may hand it rows, with no commit. See cd_tabular_has_given_rows. */
    const cd_row_sink *early_rows;

    void *context;
    void (*say)(void *context, bool warns, const char *text);
    cd_table_hooks hooks;
} cd_table_use;

typedef struct cd_tabular cd_tabular;

/* The input owns the table. The options are borrowed. NULL on failure. */
cd_tabular *cd_tabular_open(cd_input *input, const cd_table_use *use, cd_error *err);

cd_tabular *cd_tabular_of(const cd_input *input); /* NULL if it is not read as one */

/* Reads all rows, as often as it takes to settle an encoding by the options, or else by the roles and kinds
 * of the model `like`. The names of the classes, or of several targets, become the input's label names. All
 * ranks must call it. The caller frees the encoding even after a failure. */
cd_status cd_tabular_survey(cd_tabular *table, const cd_model *like, cd_encoding **made, cd_error *err);

/* After the survey: whether `early_rows` got all rows, by the final encoding, which then has their names too.
 * If not, whatever it got is void. */
bool cd_tabular_has_given_rows(const cd_tabular *table);

/* Has cd_input_read give rows by this encoding, and with classes by their positions in `names`. Borrows both.
 * If it `learns`, new levels and words are features too. With one thread, it may be called from
 * `before_piece`; if the files that are open lack one of its columns, it then fails and changes nothing. */
cd_status cd_tabular_encode_by(cd_tabular *table, const cd_encoding *encoding, const cd_name_list *names,
                               bool learns, cd_error *err);

/* After reading: gives the encoding the names that were learned. All ranks must call it. */
cd_status cd_tabular_add_names(cd_tabular *table, cd_encoding *encoding, cd_error *err);

/* After that, for a table that was surveyed: warns of levels that differ only in case, in how like characters
 * are stored, or by a final period. */
cd_status cd_tabular_warn_of_levels(const cd_tabular *table, cd_error *err);

/* After reading by a model's encoding, before it gains names: warns of categories whose levels it mostly
 * lacks. */
cd_status cd_tabular_warn_of_unseen(const cd_tabular *table, cd_error *err);

/* The rows that had separators and nothing else, and so were passed over. */
uint64_t cd_tabular_empty_rows(const cd_tabular *table);

/* The text of one of a row's kept cells, which has no zero after it. */
static inline const char *cd_kept_cell(const cd_rows *rows, size_t row, size_t cell, size_t *size)
{
    const uint32_t *start = rows->kept_start + row * rows->kept_count + cell;
    *size = start[1] - start[0];
    return rows->kept + start[0];
}
