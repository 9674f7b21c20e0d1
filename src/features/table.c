/* Joins a reader of cells to an input, with the options on how its text is written. */
#include "features/survey/survey.h"

#include "io/source.h"
#include "io/tabular/arrow_abi.h"
#include "io/tabular/csv.h"
#include "io/tabular/unicode.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* The position of `text` among names that end in NULL, or -1. */
static int position_of(const char *text, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(text, names[i]) == 0)
            return i;
    return -1;
}

static cd_status take_separator(const char *text, char *separator, cd_error *err)
{
    const int named = position_of(text, (const char *[]){"tab", "\\t", "space", "comma", "semicolon", NULL});
    *separator = (char)(named >= 0 ? "\t\t ,;"[named] : text[0]);
    if (named < 0 && (text[1] || (signed char)*text < 0 || strchr("\"\r\n", *text)))
        return cd_fail_usage(err, "--separator needs one ASCII character, or tab or space, not '%s'", text);
    return CD_OK;
}

/* A format of strptime's, or else just the order, as in dmy or MM/DD/YYYY. */
static cd_status take_date_format(cd_tabular *table, const char *text, cd_error *err)
{
    const char *day = strpbrk(text, strchr(text, '%') ? "de" : "dD"),
               *month = strpbrk(text, strchr(text, '%') ? "m" : "mM");
    const char *year = strpbrk(text, "yY");
    table->reading.given.date_format = strchr(text, '%') ? text : NULL;
    if (day && month && year > day && year > month)
        table->date_order = day < month ? CD_DAY_FIRST : CD_MONTH_FIRST;
    else if (!table->reading.given.date_format)
        return cd_fail_usage(err, "--date-format needs dmy, mdy, or a format such as %%d/%%m/%%Y, not '%s'",
                             text);
    return CD_OK;
}

/* They are a line of CSV, so a name may be quoted. */
static cd_status take_columns(cd_tabular *table, const char *text, cd_error *err)
{
    const size_t size = strlen(text);
    char *memory = cd_pool_allocate(&table->pool, 2 * (size + CD_TEXT_MARGIN) + CD_TEXT_MARGIN, 1, err);
    cd_cell *cells = cd_pool_allocate(&table->pool, size + 1, sizeof *cells, err);
    const char **names = cd_pool_allocate(&table->pool, size + 1, sizeof *names, err);
    if (!memory || !cells || !names)
        return err->status;
    char *line = (char *)memset(memory, '\n', size + (size_t)2 * CD_TEXT_MARGIN) + CD_TEXT_MARGIN;
    *stpcpy(line, text) = '\n';
    cd_csv csv =
        cd_csv_start((cd_dialect){.separator = ','}, line, line + size, line + size + CD_TEXT_MARGIN);
    const size_t count = cd_csv_record(&csv, cells, size + 1);
    if (csv.fault != CD_CSV_FINE || csv.at < csv.end || cd_find_bad_utf8(text, text + size) < text + size)
        return cd_fail_usage(err, "--columns needs names in UTF-8 with commas between them, not '%s'", text);
    for (size_t i = 0; i < count; i++) {
        char *name = cd_pool_allocate(&table->pool, cells[i].size + 1, 1, err);
        names[i] = name ? memcpy(name, cells[i].text, cells[i].size) : NULL;
    }
    table->reading.given.header = names;
    table->reading.given.header_count = count;
    return err->status;
}

static cd_status take_options(cd_tabular *table, cd_error *err)
{
    const cd_table_options *o = table->use.options;
    cd_table_habits *given = &table->reading.given;
    const int decimal =
        o->decimal ? position_of(o->decimal, (const char *[]){".", ",", "point", "comma", NULL}) : 0;
    const int quote = o->quote ? position_of(o->quote, (const char *[]){"none", "double", "\"", NULL}) : 1;
    if (decimal < 0)
        return cd_fail_usage(err, "--decimal needs . or , but not '%s'", o->decimal);
    if (quote < 0)
        return cd_fail_usage(err, "--quote needs none or double, not '%s'", o->quote);
    table->decimal = o->decimal ? CD_DECIMAL_POINT + decimal % 2 : CD_NO_NOTATION;
    table->reading.quoting_is_given = o->quote;
    table->reading.needs_values = table->use.roles >> CD_TARGET & 1;
    table->reading.rereads = table->use.surveys;
    given->ignores_quotes = quote == 0;
    given->encoding = o->encoding;
    given->missing = (const char **)o->missing.items;
    given->missing_count = o->missing.count;
    if ((o->separator && take_separator(o->separator, &given->separator, err) != CD_OK) ||
        (o->date_format && take_date_format(table, o->date_format, err) != CD_OK))
        return err->status;
    return o->columns ? take_columns(table, o->columns, err) : CD_OK;
}

static cd_status read_labels(cd_tabular *table, cd_error *err)
{
    const cd_input_options *options = &table->input->options;
    if (!options->labels.name || !options->needs_labels)
        return CD_OK;
    size_t rows = 0;
    for (size_t i = 0; i < options->frame->count; i++)
        rows += (size_t)options->frame->batches[i].length;
    const cd_label_format format = {table->use.is_multi_label, options->known_names,
                                    options->bad_rows != CD_BAD_ROWS_FAIL};
    if (cd_labels_read(&options->labels, format, rows + 1, &table->labels, err) == CD_OK &&
        table->labels.rows != rows)
        cd_fail(err, "%s: %zu labels for %zu rows; there must be one for each row", options->labels.name,
                table->labels.rows, rows);
    return err->status;
}

static bool cut(void *context, cd_input_piece *piece, cd_range *numbered)
{
    return cd_cell_reader_cut(((cd_tabular *)context)->reader, piece, numbered);
}

static void make(void *context, cd_input_piece *piece)
{
    cd_cell_reader_make(((cd_tabular *)context)->reader, piece);
}

static void unload(void *context)
{
    cd_tabular *table = context;
    cd_cell_reader_unload(table->reader);
}

static void close_table(void *context)
{
    cd_tabular *table = context;
    cd_cell_reader_free(table->reader);
    cd_encoder_free(table);
    for (size_t i = 0; table->bindings && i < cd_input_file_count(table->input); i++)
        cd_binding_free(&table->bindings[i]);
    cd_labels_free(&table->labels);
    cd_pool_free(&table->pool);
    free(table->targets);
    free(table);
}

cd_tabular *cd_tabular_open(cd_input *input, const cd_table_use *use, cd_error *err)
{
    cd_tabular *table = cd_allocate(1, sizeof *table, err);
    if (!table)
        return NULL;
    *table = (cd_tabular){.input = input,
                          .use = *use,
                          .workers = input->options.threads,
                          .sink = {.context = table, .lacks = cd_tabular_lacks, .bind = cd_tabular_bind},
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    cd_input_use(input, (cd_piece_maker){table, cut, make, unload, close_table});
    table->bindings =
        cd_pool_allocate(&table->pool, cd_input_file_count(input), sizeof *table->bindings, err);
    if (table->bindings && take_options(table, err) == CD_OK &&
        (!use->surveys || read_labels(table, err) == CD_OK))
        table->reader = cd_cell_reader_new(input, &table->reading, &table->sink, err);
    return table->reader ? table : NULL;
}

cd_tabular *cd_tabular_of(const cd_input *input)
{
    return input->maker.context;
}

cd_status cd_tabular_encode_by(cd_tabular *table, const cd_encoding *encoding, const cd_name_list *names,
                               bool learns, cd_error *err)
{
    const cd_input_options *options = &table->input->options;
    if (options->needs_labels && !options->labels.name && !cd_column_for(encoding, CD_TARGET))
        return cd_fail_usage(err, "the model was trained with labels apart from its table; give them so "
                                  "again, or with its file name their column by --target");
    if (!table->labels.labels && read_labels(table, err) != CD_OK)
        return err->status;
    if (strcmp(encoding->unicode, cd_unicode_version()) != 0 && encoding->vocabulary.rows)
        cd_say(table, false, "the model's words were read by Unicode %s, and these are by %s",
               encoding->unicode, cd_unicode_version());
    return cd_encoder_start(table, encoding, names, learns, err);
}

cd_status cd_tabular_add_names(cd_tabular *table, cd_encoding *encoding, cd_error *err)
{
    cd_vocabulary added = {0};
    if (cd_encoder_keys(table) && cd_key_set_list(cd_encoder_keys(table), &added, err) == CD_OK &&
        cd_share_vocabulary(table->use.ranks, &added, err) == CD_OK)
        cd_vocabulary_absorb(&encoding->vocabulary, &added, err);
    cd_vocabulary_free(&added);
    return err->status;
}

bool cd_tabular_has_given_rows(const cd_tabular *table)
{
    return table->has_given_rows;
}

uint64_t cd_tabular_empty_rows(const cd_tabular *table)
{
    return cd_cell_reader_empty_rows(table->reader);
}
