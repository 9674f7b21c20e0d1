/* Finds an encoding's columns in a file, and settles how that file's numbers and dates are read. */
#include "features/state.h"

#include "io/source.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void cd_say(const cd_tabular *table, bool warns, const char *format, ...)
{
    char text[2 * sizeof((cd_error){0}.message)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    table->use.say(table->use.context, warns, text);
}

static unsigned roles_read(const cd_tabular *table)
{
    const unsigned roles = table->use.roles | 1U << CD_FEATURE | 1U << CD_CROSSED;
    return table->input->options.labels.name ? roles & ~(1U << CD_TARGET) : roles;
}

static bool is_read(const cd_tabular *table, const cd_column *column)
{
    const unsigned of_features = 1U << CD_FEATURE | 1U << CD_CROSSED;
    return column->roles & roles_read(table) &
           (column->kind == CD_EMPTY && !table->survey ? ~of_features : ~0U);
}

static const char *lacks_target(cd_tabular *table, const cd_header *header, size_t *found)
{
    const cd_strings targets = table->use.options->target;
    const char *lacking = NULL;
    for (size_t i = 0; i < targets.count; i++) {
        cd_matches matches = {0};
        cd_match_columns(header, targets.items[i], &matches, &(cd_error){0});
        *found += matches.count > 0;
        if (matches.lacking && !lacking)
            lacking = cd_pool_adopt(&table->pool, matches.lacking, &(cd_error){0});
        else
            free(matches.lacking);
        free(matches.items);
    }
    return lacking;
}

const char *cd_tabular_lacks(void *context, const cd_header *header, size_t *found)
{
    cd_tabular *table = context;
    const cd_encoding *encoding = table->encoding;
    if (!encoding)
        return lacks_target(table, header, found);
    const char *lacking = NULL;
    for (const cd_column *column = encoding->columns; column < encoding->columns + encoding->column_count;
         column++) {
        const bool is_there = cd_header_find(header, column->id, NULL) != CD_NO_COLUMN;
        *found += is_there;
        lacking = !lacking && !is_there && is_read(table, column) ? column->name : lacking;
    }
    return lacking;
}

static size_t locate(const cd_header *header, uint64_t id, const char *name, cd_error *err)
{
    size_t twin;
    const size_t position = cd_header_find(header, id, &twin);
    if (position == CD_NO_COLUMN)
        cd_fail(err, "%s: no column is named '%s'", header->file, name);
    else if (twin != CD_NO_COLUMN)
        cd_fail(err, "%s: columns %zu and %zu are both named '%s'", header->file, position + 1, twin + 1,
                name);
    return position;
}

static cd_notation first_notation(const cd_column *column)
{
    return column->kind == CD_DATE ? CD_DAY_FIRST : CD_DECIMAL_POINT;
}

/* What the file's first cells show of this column, if it suits its kind. */
static cd_notation shown(const cd_binding *binding, const cd_column *column, size_t c)
{
    const size_t position = binding->columns[c].position;
    const cd_notation notation =
        position == CD_NO_COLUMN ? CD_NO_NOTATION : binding->header->columns[position].notation;
    const bool has_notation = column->kind == CD_NUMBER || column->kind == CD_DATE;
    return has_notation && notation - first_notation(column) < 2 ? notation : CD_NO_NOTATION;
}

/* What a file's columns of one kind show together, unless all of them are as in training. */
static cd_notation shown_by_all(const cd_encoding *encoding, const cd_binding *binding, cd_kind kind)
{
    cd_evidence votes = {0};
    bool differs = binding->header->separator != encoding->habits.separator;
    for (size_t c = 0; c < encoding->column_count; c++) {
        const cd_column *column = &encoding->columns[c];
        const cd_notation notation = column->kind == kind ? shown(binding, column, c) : CD_NO_NOTATION;
        votes.first += notation == first_notation(column);
        votes.second += notation == first_notation(column) + 1;
        differs |= notation && notation != column->notation;
    }
    return differs ? cd_notation_of(votes, kind == CD_DATE ? CD_DAY_FIRST : CD_DECIMAL_POINT)
                   : CD_NO_NOTATION;
}

static void follow(cd_bound_column *bound, cd_notation notation, bool strictly)
{
    const bool is_second = notation == CD_DECIMAL_COMMA || notation == CD_MONTH_FIRST;
    bound->allows[0] = !notation || !strictly || !is_second;
    bound->allows[1] = !notation || !strictly || is_second;
    bound->doubts[0] = bound->doubts[1] = !notation   ? CD_TAKE_NEITHER
                                          : is_second ? CD_TAKE_SECOND
                                                      : CD_TAKE_FIRST;
}

/* For a file that does not show its decimal mark. A mark between thousands needs to have been seen before. */
static void follow_training(cd_bound_column *bound, const cd_column *column, char separator, char trained)
{
    const bool is_alike = separator == trained || separator == 0;
    const bool has_commas = column->notation == CD_DECIMAL_COMMA && (is_alike || separator == ';');
    const bool may_have_commas = !is_alike && separator == ';';
    follow(bound, CD_NO_NOTATION, false);
    bound->doubts[0] = !has_commas ? CD_TAKE_FIRST : column->has_thousands ? CD_TAKE_SECOND : CD_TAKE_NEITHER;
    if (has_commas || (may_have_commas && !column->has_thousands))
        bound->doubts[1] = CD_TAKE_SECOND;
    else if (column->notation == CD_DECIMAL_POINT && column->has_thousands && !may_have_commas)
        bound->doubts[1] = CD_TAKE_FIRST;
}

static void settle_notations(const cd_tabular *table, const cd_encoding *encoding, cd_binding *binding)
{
    const cd_notation of_numbers = shown_by_all(encoding, binding, CD_NUMBER),
                      of_dates = shown_by_all(encoding, binding, CD_DATE);
    for (size_t c = 0; c < encoding->column_count; c++) {
        const cd_column *column = &encoding->columns[c];
        cd_bound_column *bound = &binding->columns[c];
        const bool is_date = column->kind == CD_DATE;
        const cd_notation given = is_date ? table->date_order : table->decimal,
                          own = shown(binding, column, c), of_file = is_date ? of_dates : of_numbers;
        if (given || (table->plans && !table->plans[c].is_mixed))
            follow(bound, given ? given : column->notation, true);
        else if (own || of_file)
            follow(bound, own ? own : of_file, own);
        else if (is_date || table->plans)
            follow(bound, table->plans ? CD_NO_NOTATION : column->notation, false);
        else
            follow_training(bound, column, binding->header->separator, encoding->habits.separator);
    }
    binding->has_decimal_commas =
        table->decimal ? table->decimal == CD_DECIMAL_COMMA : binding->header->separator == ';';
}

void cd_binding_free(cd_binding *binding)
{
    free(binding->columns);
    free(binding->checked);
    free(binding->kept);
    *binding = (cd_binding){0};
}

/* Fills a zeroed binding, which the caller frees even after a failure. */
static cd_status make_binding(const cd_tabular *table, const cd_encoding *encoding, const cd_header *header,
                              cd_binding *binding, cd_error *err)
{
    *binding = (cd_binding){.header = header,
                            .columns = cd_allocate(encoding->column_count, sizeof *binding->columns, err),
                            .checked = cd_allocate(encoding->column_count, sizeof *binding->checked, err),
                            .kept = cd_allocate(table->kept_count, sizeof *binding->kept, err),
                            .group = CD_NO_COLUMN};
    for (size_t c = 0; c < encoding->column_count && err->status == CD_OK; c++) {
        const cd_column *column = &encoding->columns[c];
        const bool reads = is_read(table, column),
                   takes_any_text = column->kind == CD_CATEGORY || column->kind == CD_TEXT;
        binding->columns[c].position = reads ? locate(header, column->id, column->name, err) : CD_NO_COLUMN;
        if (reads && column->kind > CD_EMPTY && (!takes_any_text || header->may_have_lists))
            binding->checked[binding->checked_count++] =
                (cd_checked_column){(uint32_t)c, (uint32_t)binding->columns[c].position, CD_NOT_PLAIN};
    }
    for (size_t i = 0; i < table->kept_count && err->status == CD_OK; i++)
        binding->kept[i] = locate(header, table->kept_ids[i], table->kept_names[i], err);
    const char *group = table->use.roles >> CD_GROUP & 1 ? table->use.options->group : NULL;
    if (group && (binding->group = cd_find_column(header, group, strlen(group), err)) == CD_NO_COLUMN)
        cd_fail(err, "%s: no column is named '%s'", header->file, group);
    if (err->status != CD_OK)
        return err->status;
    settle_notations(table, encoding, binding);
    for (cd_checked_column *checked = binding->checked; checked < binding->checked + binding->checked_count;
         checked++) {
        const cd_bound_column *bound = &binding->columns[checked->column];
        if (encoding->columns[checked->column].kind == CD_NUMBER &&
            table->reading.given.missing_count + encoding->habits.missing_count == 0)
            checked->plainest =
                bound->allows[0] && bound->doubts[0] == CD_TAKE_FIRST ? CD_PLAIN_DECIMAL : CD_PLAIN_WHOLE;
    }
    return CD_OK;
}

static cd_status take_first_header(cd_tabular *table, const cd_header *header, cd_error *err)
{
    cd_matches kept = {0};
    table->first_header = header;
    if (cd_require_columns(header, "keep", table->use.options->keep, &kept, err) == CD_OK) {
        table->kept_names = cd_pool_allocate(&table->pool, kept.count, sizeof *table->kept_names, err);
        table->kept_ids = cd_pool_allocate(&table->pool, kept.count, sizeof *table->kept_ids, err);
    }
    for (; table->kept_count < kept.count && err->status == CD_OK; table->kept_count++) {
        const cd_heading *heading = &header->columns[kept.items[table->kept_count].position];
        table->kept_names[table->kept_count] = heading->name;
        table->kept_ids[table->kept_count] = cd_name_id(heading->folded);
    }
    free(kept.items);
    free(kept.lacking);
    return err->status;
}

static void want(bool *wanted, size_t position)
{
    if (position != CD_NO_COLUMN)
        wanted[position] = true;
}

cd_status cd_tabular_bind(void *context, size_t source, const cd_header *header, bool *wanted, cd_error *err)
{
    cd_tabular *table = context;
    cd_binding *binding = &table->bindings[source];
    pthread_mutex_lock(&table->lock);
    const bool is_first = !table->first_header;
    if (is_first)
        take_first_header(table, header, err);
    pthread_mutex_unlock(&table->lock);
    cd_binding_free(binding);
    if (err->status != CD_OK || !table->encoding ||
        make_binding(table, table->encoding, header, binding, err) != CD_OK)
        return err->status;
    for (size_t c = 0; c < table->encoding->column_count; c++)
        want(wanted, binding->columns[c].position);
    for (size_t i = 0; i < table->kept_count; i++)
        want(wanted, binding->kept[i]);
    want(wanted, binding->group);
    return is_first && table->use.hooks.after_header
               ? table->use.hooks.after_header(table->use.hooks.context, table->kept_names, table->kept_count,
                                               err)
               : CD_OK;
}

/* Typed formats convert only the columns that were wanted when the file was opened. */
static cd_status check_still_read(const cd_tabular *table, const cd_encoding *encoding, const cd_binding *old,
                                  const cd_binding *fresh, cd_error *err)
{
    for (size_t c = 0; c < encoding->column_count && !old->header->separator; c++) {
        bool was_read = fresh->columns[c].position == CD_NO_COLUMN;
        for (size_t other = 0; other < table->encoding->column_count && !was_read; other++)
            was_read = old->columns[other].position == fresh->columns[c].position;
        if (!was_read)
            return cd_fail(err, "%s: its column '%s' is not being read", old->header->file,
                           encoding->columns[c].name);
    }
    return CD_OK;
}

static cd_status rebind(cd_tabular *table, const cd_encoding *encoding, cd_error *err)
{
    const size_t files = cd_input_file_count(table->input);
    size_t open = files;
    while (open > 0 && !table->bindings[open - 1].header)
        open--;
    if (open-- == 0 || table->plans)
        return CD_OK;
    cd_binding *old = &table->bindings[open], fresh;
    const bool is_sound = make_binding(table, encoding, old->header, &fresh, err) == CD_OK &&
                          check_still_read(table, encoding, old, &fresh, err) == CD_OK;
    cd_binding_free(is_sound ? old : &fresh);
    if (is_sound)
        *old = fresh;
    return err->status;
}

cd_status cd_tabular_take_encoding(cd_tabular *table, const cd_encoding *encoding, cd_error *err)
{
    const cd_table_habits *given = &table->reading.given, *usual = &encoding->habits;
    const size_t missing_count = given->missing_count + usual->missing_count;
    cd_missing_spelling *missing = cd_pool_allocate(&table->pool, missing_count, sizeof *missing, err);
    size_t *targets = cd_allocate(encoding->column_count, sizeof *targets, err);
    if (!missing || !targets || rebind(table, encoding, err) != CD_OK) {
        free(targets);
        return err->status;
    }
    for (size_t i = 0; i < missing_count; i++) {
        const char *text =
            i < given->missing_count ? given->missing[i] : usual->missing[i - given->missing_count];
        const cd_cell cell = cd_trim_cell(text, strlen(text));
        missing[i] = (cd_missing_spelling){cell.text, cell.size, cd_read_any_number(&cell)};
    }
    free(table->targets);
    table->encoding = encoding;
    table->missing = missing;
    table->missing_count = missing_count;
    table->targets = targets;
    table->target_count = 0;
    table->date_format = given->date_format || table->date_order ? given->date_format : usual->date_format;
    table->reading.usual = *usual;
    for (int role = 0; role < CD_ROLE_COUNT; role++) {
        const cd_column *column =
            roles_read(table) >> role & 1 ? cd_column_for(encoding, (cd_role)role) : NULL;
        table->with_role[role] = column ? (size_t)(column - encoding->columns) : CD_NO_COLUMN;
    }
    for (size_t c = 0; c < encoding->column_count && table->with_role[CD_TARGET] != CD_NO_COLUMN; c++)
        if (cd_has_role(&encoding->columns[c], CD_TARGET))
            targets[table->target_count++] = c;
    return CD_OK;
}
