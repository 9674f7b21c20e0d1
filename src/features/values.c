/* What a cell means in its column, and why it may not suit it. */
#include "features/state.h"

#include "io/text/format.h"
#include "io/text/scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

bool cd_is_declared_missing(const cd_tabular *table, const cd_cell *cell)
{
    for (const cd_missing_spelling *m = table->missing; m < table->missing + table->missing_count; m++) {
        char buffer[CD_SPELLING_BYTES];
        const cd_readings number = cd_is_readable(m->number) ? cd_read_number(cell) : m->number;
        if (number.first == m->number.first || number.second == m->number.second ||
            (isnan(number.first) && number.second == m->number.first))
            return true;
        const cd_cell text = cd_is_readable(m->number) ? *cell : cd_spell_cell(cell, buffer);
        if (text.type == CD_CELL_TEXT && text.size == m->size &&
            strncasecmp(text.text, m->text, m->size) == 0)
            return true;
    }
    return cd_is_empty(cell);
}

/* "true" or "false" if the text is that in any case, else NULL. */
static const char *truth_of(const cd_cell *cell)
{
    static const char truths[2][CD_CELL_MARGIN] = {"false", "true"};
    const char *truth = truths[cell->size == 4];
    return cell->type == CD_CELL_TEXT && cell->size == strlen(truth) &&
                   strncasecmp(cell->text, truth, cell->size) == 0
               ? truth
               : NULL;
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && cd_is_digit(*at))
        at++;
    return at;
}

/* A plain number takes the spelling of its value. An exponent needs its sign, as 12e3 may be a code. */
static cd_cell respell_number(const cd_cell *cell, bool has_decimal_commas, char buffer[CD_SPELLING_BYTES])
{
    const char *end = cell->text + cell->size, *whole = cell->text + (*cell->text == '-');
    const char *mark = skip_digits(whole, end);
    const bool has_fraction = mark < end && (*mark == '.' || (*mark == ',' && has_decimal_commas));
    const char *last = has_fraction ? skip_digits(mark + 1, end) : mark;
    const bool has_exponent = end - last > 2 && (*last | 0x20) == 'e' && (last[1] == '+' || last[1] == '-') &&
                              skip_digits(last + 2, end) == end;
    if (mark == whole || (*whole == '0' && mark - whole > 1) || last == mark + 1 ||
        (last < end && !has_exponent))
        return *cell;
    while (has_fraction && last[-1] == '0')
        last--;
    if (!has_exponent && last <= mark + 1) /* A long whole number keeps digits that a double would lose. */
        return *whole == '0' ? cd_text_cell(whole, 1) : cd_text_cell(cell->text, (size_t)(mark - cell->text));
    const cd_readings readings = cd_read_number(cell);
    const cd_cell value = {.number = *mark == ',' ? readings.second : readings.first, .type = CD_CELL_DOUBLE};
    return isnan(value.number) ? *cell : cd_spell_cell(&value, buffer);
}

cd_cell cd_spell_level(const cd_tabular *table, const cd_binding *binding, const cd_cell *cell,
                       char buffer[CD_SPELLING_BYTES])
{
    if (cd_is_declared_missing(table, cell))
        return cd_text_cell(cd_no_text, 0);
    if (cell->type != CD_CELL_TEXT)
        return cd_spell_cell(cell, buffer);
    const char *truth = truth_of(cell);
    return truth ? cd_text_cell(truth, cell->size)
                 : respell_number(cell, binding->has_decimal_commas, buffer);
}

const char *cd_date_level(double seconds, cd_part part)
{
    static const char *const weekdays[] = {"Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"};
    static const char *const numbers[] = {"0",  "1",  "2",  "3",  "4",  "5",  "6",  "7",
                                          "8",  "9",  "10", "11", "12", "13", "14", "15",
                                          "16", "17", "18", "19", "20", "21", "22", "23"};
    enum { ERA_DAYS = 146097, DAYS_FROM_ERA_TO_1970 = 719468 % ERA_DAYS };
    if (isnan(seconds))
        return "";
    const double days = floor(seconds / CD_DAY_SECONDS);
    if (part == CD_HOUR)
        return numbers[(int)fmin(fmax((seconds - days * CD_DAY_SECONDS) / 3600, 0), 23)];
    /* The calendar repeats after 400 years, which are whole weeks. Its years are counted from March. */
    const int since_1970 = (int)((int64_t)days % ERA_DAYS) + ERA_DAYS;
    if (part == CD_WEEKDAY)
        return weekdays[since_1970 % 7];
    const int day = (since_1970 + DAYS_FROM_ERA_TO_1970) % ERA_DAYS;
    const int year = (day - day / 1460 + day / 36524 - day / (ERA_DAYS - 1)) / 365;
    const int since_march = (5 * (day - (365 * year + year / 4 - year / 100)) + 2) / 153;
    return numbers[(since_march + 2) % 12 + 1];
}

bool cd_next_label(const cd_cell *cell, size_t *next, cd_cell *label)
{
    if (cell->type == CD_CELL_LIST) {
        *label = *next < cell->size ? cell->items[*next] : *cell;
        return (*next)++ < cell->size;
    }
    if (cell->type != CD_CELL_TEXT || *next >= cell->size) {
        *label = *cell;
        return cell->type != CD_CELL_TEXT && (*next)++ == 0;
    }
    const char *start = cell->text + *next, *comma = memchr(start, ',', cell->size - *next);
    const size_t size = comma ? (size_t)(comma - start) : cell->size - *next;
    *label = cd_trim_cell(start, size);
    *next += size + 1;
    return true;
}

static cd_row_verdict check_label(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                                  size_t c)
{
    const cd_cell *cell = &cells[binding->columns[c].position];
    const cd_kind kind = table->encoding->columns[c].kind;
    char buffer[CD_SPELLING_BYTES];
    if (kind == CD_SET)
        return (cd_row_verdict){CD_SUITS, c};
    if (kind == CD_CATEGORY && table->names) {
        const cd_cell level = cd_level_of(table, binding, cell, buffer);
        if (cd_name_list_find(table->names, level.text, level.size) != CD_NO_NAME)
            return (cd_row_verdict){CD_SUITS, c};
    }
    const bool takes_any =
        !table->names && table->plans[c].forced == CD_CATEGORY && !table->use.options->positive_label;
    if (cd_is_declared_missing(table, cell) || (!takes_any && cd_means_missing(cell)))
        return (cd_row_verdict){CD_NO_LABEL, c};
    return (cd_row_verdict){kind == CD_CATEGORY && table->names ? CD_UNKNOWN_LABEL : CD_SUITS, c};
}

cd_row_verdict cd_check_presence(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells)
{
    const size_t weight = table->with_role[CD_WEIGHT];
    if (weight != CD_NO_COLUMN) {
        const cd_readings readings = cd_read_number(&cells[binding->columns[weight].position]);
        if (readings.first == 0 || readings.second == 0)
            return (cd_row_verdict){CD_IS_ABSENT, weight};
    }
    cd_row_verdict verdict = {CD_SUITS, 0};
    for (size_t i = 0; i < table->target_count && verdict.verdict == CD_SUITS; i++)
        verdict = check_label(table, binding, cells, table->targets[i]);
    return verdict;
}

static inline cd_verdict choose(cd_readings readings, const cd_bound_column *bound, cd_verdict if_none,
                                double *number)
{
    if (readings.first == readings.second || (isnan(readings.second) && !isnan(readings.first))) {
        *number = readings.first;
        return readings.first == readings.second || bound->allows[0] ? CD_SUITS : if_none;
    }
    *number = readings.second;
    if (isnan(readings.first))
        return !isnan(readings.second) && bound->allows[1] ? CD_SUITS : if_none;
    const cd_choice choice = bound->doubts[fabs(readings.first) > fabs(readings.second)];
    *number = choice == CD_TAKE_FIRST ? readings.first : choice == CD_TAKE_SECOND ? readings.second : NAN;
    return choice == CD_TAKE_NEITHER ? CD_IN_DOUBT : CD_SUITS;
}

static cd_verdict read_odd_number(const cd_column *column, const cd_cell *cell, cd_verdict verdict,
                                  double *number)
{
    const char *truth = column->kind == CD_NUMBER ? truth_of(cell) : NULL;
    if (truth && cd_has_role(column, CD_TARGET)) {
        *number = *truth == 't';
        return CD_SUITS;
    }
    *number = NAN;
    return cd_is_empty(cell) || cd_means_missing(cell) ? CD_SUITS : verdict;
}

static cd_verdict check_vector(const cd_column *column, const cd_cell *cell)
{
    if (cd_is_empty(cell) || (cell->type == CD_CELL_LIST && cell->size == 0))
        return CD_SUITS;
    if (cell->type != CD_CELL_LIST || cell->size != column->length)
        return CD_WRONG_SHAPE;
    for (size_t i = 0; i < cell->size; i++)
        if (isnan(cd_read_number(&cell->items[i]).first))
            return CD_WRONG_SHAPE;
    return CD_SUITS;
}

static __attribute__((noinline)) cd_verdict read_cell(const cd_tabular *table, const cd_column *column,
                                                      const cd_bound_column *bound, const cd_cell *cell,
                                                      double *number)
{
    if (column->kind == CD_VECTOR)
        return check_vector(column, cell);
    if (column->kind != CD_NUMBER && column->kind != CD_DATE)
        return cd_is_empty(cell) || (cell->type == CD_CELL_LIST) == (column->kind == CD_SET) ||
                       (column->kind == CD_SET && cd_has_role(column, CD_TARGET))
                   ? CD_SUITS
                   : CD_WRONG_SHAPE;
    if (table->missing_count > 0 && cd_is_declared_missing(table, cell)) {
        *number = NAN;
        return CD_SUITS;
    }
    cd_verdict verdict;
    if (column->kind == CD_NUMBER) {
        verdict = choose(cd_read_number(cell), bound, CD_NOT_A_NUMBER, number);
    } else {
        const cd_readings date = cd_read_date(cell, table->date_format);
        verdict =
            date.is_clock && column->has_day ? CD_NOT_A_DATE : choose(date, bound, CD_NOT_A_DATE, number);
    }
    return verdict == CD_SUITS ? verdict : read_odd_number(column, cell, verdict, number);
}

static cd_row_verdict check_roles(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                                  const double *numbers)
{
    for (cd_role role = CD_WEIGHT; role <= CD_FOLD; role++) {
        const size_t c = table->with_role[role];
        if (c == CD_NO_COLUMN)
            continue;
        if (role == CD_FOLD ? cd_is_declared_missing(table, &cells[binding->columns[c].position])
                            : isnan(numbers[c]))
            return (cd_row_verdict){CD_NO_VALUE, c};
        if ((role == CD_WEIGHT && numbers[c] < 0) || (role == CD_EXPOSURE && numbers[c] <= 0))
            return (cd_row_verdict){CD_OUT_OF_RANGE, c};
    }
    for (size_t i = 0; i < table->target_count && table->target_count > 1 && table->use.is_multi_label; i++)
        if (numbers[table->targets[i]] != 0 && numbers[table->targets[i]] != 1)
            return (cd_row_verdict){CD_OUT_OF_RANGE, table->targets[i]};
    return (cd_row_verdict){CD_SUITS, 0};
}

cd_row_verdict cd_read_row(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                           double *numbers)
{
    for (size_t i = 0; i < binding->checked_count; i++) {
        const cd_checked_column checked = binding->checked[i];
        const size_t c = checked.column;
        const cd_cell *cell = &cells[checked.position];
        uint32_t point;
        const cd_plainness plainness = cd_plainness_of(cell, &point);
        if (plainness != CD_NOT_PLAIN && plainness <= checked.plainest) {
            numbers[c] = cd_plain_value(cell, point);
            continue;
        }
        const cd_verdict verdict =
            read_cell(table, &table->encoding->columns[c], &binding->columns[c], cell, &numbers[c]);
        if (verdict != CD_SUITS)
            return (cd_row_verdict){verdict, c};
    }
    return check_roles(table, binding, cells, numbers);
}

static void explain_number(const cd_tabular *table, const cd_column *column, const cd_cell *cell,
                           char *advice, size_t size)
{
    const bool is_date = column->kind == CD_DATE, is_target = cd_has_role(column, CD_TARGET);
    const bool can_be_category = cd_has_role(column, CD_FEATURE) || cd_has_role(column, CD_CROSSED) ||
                                 (is_target && !table->use.needs_number_labels && table->target_count == 1);
    const cd_readings readings = is_date ? cd_read_date(cell, table->date_format) : cd_read_number(cell);
    (void)snprintf(advice, size, "%s; if it means missing, give --missing%s%s%s",
                   !cd_is_readable(readings) ? ""
                   : is_date                 ? " as this column writes them (--date-format)"
                                             : " with this column's decimal mark (--decimal)",
                   !can_be_category ? ""
                   : table->plans   ? "; if the column has levels, give --categorical "
                                    : "; if the column has levels, train with --categorical ",
                   can_be_category ? column->name : "",
                   is_target && table->use.needs_number_labels ? "; this loss takes no classes" : "");
}

bool cd_reject_row(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                   cd_row_verdict verdict, uint32_t line, cd_input_piece *piece)
{
    if (piece->skips_bad_rows && piece->bad.count > 0 && verdict.verdict != CD_IN_DOUBT)
        return ++piece->bad.count;
    const cd_column *column = &table->encoding->columns[verdict.column];
    const size_t position = binding->columns[verdict.column].position;
    const cd_cell *cell = &cells[position];
    const cd_column_title title = cd_title_of(binding->header, position);
    const cd_shown_cell shown = cd_show_cell(cell);
    char advice[512];
    switch (verdict.verdict) {
    case CD_NOT_A_NUMBER:
    case CD_NOT_A_DATE:
        explain_number(table, column, cell, advice, sizeof advice);
        return cd_piece_reject(piece, line, "%s: \"%s\" is not a %s%s", title.text, shown.text,
                               cd_kind_names[column->kind], advice);
    case CD_IN_DOUBT:
        /* In training the doubt is the whole column's, and skipping would lose just its ambiguous rows. */
        piece->skips_bad_rows &= !table->plans;
        return cd_piece_reject(
            piece, line, "%s: \"%s\" can be read in two ways; give %s", title.text, shown.text,
            column->kind == CD_DATE ? "--date-format %d/%m/%Y or %m/%d/%Y, or just dmy or mdy"
                                    : "--decimal . or --decimal ,");
    case CD_WRONG_SHAPE:
        (void)snprintf(advice, sizeof advice, "lists of %zu finite numbers", column->length);
        return cd_piece_reject(piece, line, "%s: the cell is %s, but the column takes %s", title.text,
                               shown.text,
                               column->kind == CD_VECTOR ? advice
                               : column->kind == CD_SET  ? "lists of levels"
                                                         : "no lists");
    case CD_NO_LABEL:
        return cd_piece_reject(
            piece, line, "%s: the row has no label%s%s%s; --bad-rows skip passes over such rows", title.text,
            *shown.text ? ", as \"" : "", shown.text,
            !*shown.text                  ? ""
            : column->kind == CD_CATEGORY ? "\" means missing unless --categorical names the target"
                                          : "\" means missing");
    case CD_UNKNOWN_LABEL:
        return cd_piece_reject(piece, line, "%s: \"%s\" is not among the model's classes", title.text,
                               shown.text);
    case CD_NO_VALUE:
        return cd_piece_reject(piece, line, "%s: the cell is missing, but each row needs its %s", title.text,
                               cd_has_role(column, CD_WEIGHT)     ? "weight"
                               : cd_has_role(column, CD_OFFSET)   ? "offset"
                               : cd_has_role(column, CD_EXPOSURE) ? "exposure"
                                                                  : "fold");
    default:
        return cd_piece_reject(piece, line, "%s: %s is not allowed, as %s", title.text, shown.text,
                               cd_has_role(column, CD_TARGET)     ? "each of several labels is 0 or 1"
                               : cd_has_role(column, CD_EXPOSURE) ? "an exposure must be above 0"
                                                                  : "a weight cannot be negative");
    }
}
