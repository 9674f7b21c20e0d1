#include "call/tables.h"

#include "features/names.h"
#include "io/source.h"
#include "io/tabular/header.h"
#include "io/tabular/unicode.h"
#include "io/text/format.h"
#include "io/text/json.h"

#include <stdlib.h>
#include <strings.h>

enum { COLUMNS_WORTH_A_LINE = 30 };

bool cd_has_table(const cd_options *options, const cd_model *model)
{
    const bool starts_afresh = options->command == CD_TRAIN && options->data.arrays;
    return options->command != CD_PULL && (options->given[OPT_TARGET] || options->data.frame ||
                                           (model && model->encoding && !starts_afresh));
}

/* Whether the call settles an encoding by its options. */
static bool makes_encoding(const cd_options *options, const cd_model *model)
{
    if (options->command == CD_TRAIN)
        return options->given[OPT_TARGET] || !model || !model->encoding;
    return !model;
}

cd_status cd_adopt_target(const cd_options *options, cd_model *model, cd_error *err)
{
    cd_encoding *e = model->encoding;
    if (!options->given[OPT_TARGET] || makes_encoding(options, model) || !e || cd_column_for(e, CD_TARGET))
        return CD_OK;
    if (options->table.target.count > 1 || model->scheme == CD_MULTI_LABEL ||
        model->scheme == CD_MULTI_TARGET)
        return cd_fail_usage(err,
                             "%s was trained with labels apart from its table, so --target can name only one "
                             "column, for one label a row",
                             options->model);
    const char *name = options->table.target.items[0];
    const cd_cell trimmed = cd_trim_cell(name, strlen(name));
    cd_folded folded = {0};
    cd_column *columns = cd_pool_allocate(&e->pool, e->column_count + 1, sizeof *columns, err);
    if (columns && cd_fold(trimmed.text, trimmed.size, &folded, err) == CD_OK) {
        const uint64_t id = cd_name_id(folded.text);
        for (size_t c = 0; c < e->column_count; c++)
            if ((columns[c] = e->columns[c]).id == id)
                cd_fail_usage(err, "--target names '%s', which %s has another use for", name, options->model);
        columns[e->column_count] = (cd_column){.name = cd_encoding_keep(e, name, err),
                                               .id = id,
                                               .position = e->column_count,
                                               .roles = 1U << CD_TARGET,
                                               .kind = model->names.count > 0 ? CD_CATEGORY : CD_NUMBER,
                                               .scale = 1};
        e->columns = columns;
        e->column_count++;
    }
    free(folded.text);
    return err->status;
}

static cd_status check_target(const cd_options *options, const cd_encoding *encoding, cd_error *err)
{
    const cd_strings given = options->table.target;
    bool is_same = given.count != 1 || strpbrk(given.items[0], "*,");
    for (size_t c = 0; c < encoding->column_count && !is_same; c++)
        is_same = cd_has_role(&encoding->columns[c], CD_TARGET) &&
                  strcasecmp(encoding->columns[c].name, given.items[0]) == 0;
    return is_same ? CD_OK
                   : cd_fail_usage(err, "--target names '%s', which is not the target of %s", given.items[0],
                                   options->model);
}

cd_status cd_check_table_usage(const cd_options *options, const cd_model *model, cd_error *err)
{
    static const cd_option_id for_keys[] = {OPT_NO_LABELS, OPT_WEIGHTED_LABELS, OPT_COMMENTS, OPT_BY_SLOT,
                                            OPT_PADDING_KEY};
    static const cd_option_id exclusions[][2] = {{OPT_OFFSETS, OPT_OFFSET_COLUMN},
                                                 {OPT_OFFSETS, OPT_EXPOSURE},
                                                 {OPT_FOLDS, OPT_FOLD_COLUMN},
                                                 {OPT_VALID, OPT_FOLD_COLUMN},
                                                 {OPT_TARGET, OPT_LABELS}};
    const char *const *given = options->given;
    const bool has_table = cd_has_table(options, model), is_new = makes_encoding(options, model);
    if (has_table && !is_new && !model->encoding)
        return cd_fail_usage(err, "%s was not trained on a table, and takes rows of keys and values",
                             options->model);
    for (cd_option_id id = OPT_TARGET + 1; id <= OPT_WRITE_NAMES; id++) {
        if (given[id] && !has_table)
            return cd_fail_usage(err, "--%s is for tables: give --target, or a model that was trained on one",
                                 given[id]);
        /* update --create has the same options each time, whether or not the model is there yet. */
        if (given[id] && id < OPT_SEPARATOR && id != OPT_FOLD_COLUMN && !is_new && !options->create)
            return cd_fail_usage(err, "--%s shapes a new encoding, and the model has its own%s", given[id],
                                 options->command == CD_TRAIN ? "; give --target too for a new one" : "");
    }
    if (!has_table)
        return CD_OK;
    for (size_t i = 0; i < CD_LENGTH(for_keys); i++)
        if (given[for_keys[i]])
            return cd_fail_usage(err, "--%s does not go with a table", given[for_keys[i]]);
    for (size_t i = 0; i < CD_LENGTH(exclusions); i++)
        cd_options_exclude(options, exclusions[i][0], exclusions[i][1], err);
    if (given[OPT_KNOTS] && !given[OPT_BINS] && !given[OPT_SPLINE])
        cd_fail_usage(err, "--knots needs --bins or --spline");
    if (given[OPT_FOLD_COLUMN] && !is_new)
        cd_fail_usage(err, "--fold-column needs --target");
    if (options->data.arrays || options->valid.arrays)
        cd_fail_usage(err, "a matrix has no names for its columns, so it cannot be read as a table");
    if ((given[OPT_LABELS] && !options->data.frame) || (given[OPT_VALID_LABELS] && !options->valid.frame))
        cd_fail_usage(err,
                      "--labels does not go with a table's file, whose labels are a column: give --target");
    if (is_new && !given[OPT_TARGET] && !given[OPT_LABELS] && options->command != CD_INFO)
        cd_fail_usage(err, "a table needs --target, or else labels");
    return is_new || err->status != CD_OK ? err->status : check_target(options, model->encoding, err);
}

cd_status cd_check_table_loss(const cd_options *options, const cd_encoding *encoding, cd_loss_kind loss,
                              cd_error *err)
{
    if (cd_has_offset_column(encoding) && loss == CD_SOFTMAX)
        return cd_fail_usage(err, "--offset-column and --exposure need a loss other than softmax");
    if (options->given[OPT_EXPOSURE] && !options->given[OPT_LOSS] && !cd_losses[loss].log_link)
        return cd_fail_usage(err, "--exposure multiplies a rate, so give its loss, such as --loss poisson");
    return CD_OK;
}

bool cd_has_several_targets(const cd_options *options, const cd_encoding *encoding)
{
    size_t targets = 0;
    for (size_t c = 0; encoding && c < encoding->column_count; c++)
        targets += cd_has_role(&encoding->columns[c], CD_TARGET);
    return targets > 1 && !options->multi_label;
}

static void say(void *events, bool warns, const char *text)
{
    (warns ? cd_warn : cd_inform)(events, "%s", text);
}

static cd_table_use use_of(const cd_call *call, const cd_input *input, bool surveys)
{
    const cd_options *options = call->options;
    const bool is_held_out = input->options.held_out;
    const bool has_offsets = !options->no_offsets && !options->data.offsets.name;
    return (cd_table_use){
        .options = &options->table,
        .ranks = call->ranks,
        .roles = (surveys || input->options.needs_labels ? 1U << CD_TARGET | 1U << CD_WEIGHT : 0) |
                 (has_offsets ? 1U << CD_OFFSET | 1U << CD_EXPOSURE : 0) | (surveys ? 1U << CD_FOLD : 0) |
                 (is_held_out ? 0 : 1U << CD_GROUP),
        .surveys = surveys,
        .is_multi_label = input->options.first_field == CD_FIRST_FIELD_LABEL_LIST,
        .keeps_group = options->command == CD_EVAL,
        .context = call->events,
        .say = say,
    };
}

cd_status cd_call_learn_table(const cd_call *call, cd_input *input, const cd_model *start,
                              cd_encoding **encoding, cd_error *err)
{
    return cd_call_learn_table_into(call, input, start, NULL, encoding, err);
}

cd_status cd_call_learn_table_into(const cd_call *call, cd_input *input, const cd_model *start,
                                   const cd_row_sink *early_rows, cd_encoding **encoding, cd_error *err)
{
    const cd_options *options = call->options;
    const cd_loss_kind loss =
        options->given[OPT_LOSS] || !start ? (cd_loss_kind)options->loss : start->loss.kind;
    cd_table_use use = use_of(call, input, true);
    use.fits_bias = !options->no_bias;
    use.is_unpenalised = cd_options_unpenalised(options);
    use.needs_number_labels =
        (options->given[OPT_LOSS] || start) && !cd_needs_classes(cd_losses[loss].labels);
    use.weights = options->data.weights;
    use.early_rows = early_rows;
    cd_tabular *table = cd_tabular_open(input, &use, err);
    if (!table ||
        cd_tabular_survey(table, makes_encoding(options, start) ? NULL : start, encoding, err) != CD_OK ||
        cd_tabular_has_given_rows(table))
        return err->status;
    return cd_tabular_encode_by(table, *encoding, cd_input_label_names(input), true, err);
}

cd_status cd_call_apply_table(const cd_call *call, cd_input *input, const cd_encoding *encoding,
                              const cd_name_list *names, bool learns, cd_table_hooks hooks, cd_error *err)
{
    cd_table_use use = use_of(call, input, false);
    use.hooks = hooks;
    cd_tabular *table = cd_tabular_open(input, &use, err);
    return table ? cd_tabular_encode_by(table, encoding, names, learns, err) : err->status;
}

/* The features of each term, and after those of each column's own terms. To be freed. */
static size_t *count_features(const cd_encoding *e, cd_error *err)
{
    size_t *counts = cd_allocate(e->term_count + e->column_count, sizeof *counts, err);
    for (size_t i = 0; counts && i < e->vocabulary.count; i++)
        counts[e->vocabulary.terms[i]]++;
    for (size_t t = 0; counts && t < e->term_count; t++)
        if (e->terms[t].count == 1)
            counts[e->term_count + (size_t)e->terms[t].factors[0].column] += counts[t];
    return counts;
}

static const char *kind_name(const cd_column *column)
{
    return column->basis ? cd_basis_names[column->basis] : cd_kind_names[column->kind];
}

static cd_word_list roles_of(const cd_column *column)
{
    cd_word_list roles = {0};
    for (cd_role role = 0; role < CD_ROLE_COUNT; role++)
        if (cd_has_role(column, role))
            cd_words_add(&roles, ",", cd_role_names[role]);
    return roles;
}

static void say_column(const cd_call *call, const cd_column *column, size_t features)
{
    cd_word_list line = {0};
    char text[256];
    cd_words_add(&line, "", column->basis ? "number, as " : "");
    cd_words_add(&line, "", kind_name(column));
    (void)snprintf(text, sizeof text, "%zu feature%s", features, features == 1 ? "" : "s");
    if (column->kind == CD_EMPTY)
        cd_words_add(&line, ", ", "and so ignored");
    else if (cd_has_role(column, CD_FEATURE) && (column->kind != CD_NUMBER || column->basis))
        cd_words_add(&line, ", ", text);
    const char *reference = column->basis == CD_SPLINE ? NULL : column->references[CD_WHOLE_CELL];
    (void)snprintf(text, sizeof text, "with %s as the reference",
                   reference && *reference ? reference : "(missing)");
    if (reference)
        cd_words_add(&line, ", ", text);
    if (column->has_missing)
        cd_words_add(&line, ", ", "with missing cells");
    for (cd_role role = CD_TARGET; role < CD_ROLE_COUNT; role++)
        if (cd_has_role(column, role))
            cd_words_add(&line, ", the ", cd_role_names[role]);
    cd_inform(call->events, "column %s: %s", column->name, line.text);
}

static void say_kind(const cd_call *call, const cd_encoding *e, cd_kind kind)
{
    cd_word_list names = {0};
    size_t count = 0, listed = 0;
    for (const cd_column *column = e->columns; column < e->columns + e->column_count; column++) {
        if (column->kind == kind && count++ == listed && strlen(names.text) + strlen(column->name) < 600) {
            cd_words_add(&names, ", ", column->name);
            listed++;
        }
    }
    if (count > 0)
        cd_inform(call->events, "%zu %s column%s: %s%s", count, cd_kind_names[kind], count == 1 ? "" : "s",
                  names.text, listed < count ? ", ... (gpucd info lists all)" : "");
}

void cd_say_columns(const cd_call *call, const cd_encoding *e, cd_error *err)
{
    size_t *counts = call->events->verbosity >= CD_SAY_NOTES ? count_features(e, err) : NULL;
    for (size_t c = 0; counts && e->column_count <= COLUMNS_WORTH_A_LINE && c < e->column_count; c++)
        say_column(call, &e->columns[c], counts[e->term_count + c]);
    for (cd_kind kind = 0; counts && e->column_count > COLUMNS_WORTH_A_LINE && kind < CD_KIND_COUNT; kind++)
        say_kind(call, e, kind);
    free(counts);
}

void cd_columns_to_json(const cd_encoding *e, cJSON *facts, cd_error *err)
{
    size_t *counts = count_features(e, err);
    cJSON *columns = cJSON_AddArrayToObject(facts, "columns"), *crosses = NULL;
    for (size_t c = 0; counts && c < e->column_count; c++) {
        const cd_column *column = &e->columns[c];
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToArray(columns, item);
        cd_json_text(item, "name", column->name);
        cd_json_text(item, "kind", kind_name(column));
        cd_json_text(item, "roles", roles_of(column).text);
        cd_json_count(item, "features", counts[e->term_count + c]);
        if (column->references[CD_WHOLE_CELL])
            cd_json_text(item, "reference", column->references[CD_WHOLE_CELL]);
    }
    for (size_t t = 0; counts && t < e->term_count; t++) {
        char *name = e->terms[t].count > 1 ? cd_term_name(e, (int)t, err) : NULL;
        if (!name)
            continue;
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToArray(crosses = crosses ? crosses : cJSON_AddArrayToObject(facts, "crosses"), item);
        cd_json_text(item, "name", name);
        cd_json_count(item, "features", counts[t]);
        free(name);
    }
    free(counts);
}
