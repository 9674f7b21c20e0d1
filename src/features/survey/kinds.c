/* From what a column's cells look like to its kind and notation. */
#include "features/survey/survey.h"

#include "features/keys.h"
#include "io/source.h"
#include "io/tabular/unicode.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { ROWS_FOR_AN_ID = 20, MOST_WARNINGS = 10, LEVELS_WORTH_THREADS = 1 << 16 };

enum { MOST_TYPED_LEVELS = 1000 }; /* A column of more may be codes, in which case counts. */

/* Labels that are not numbers, in up to this share of the rows, are likelier mistakes than classes. */
static const double share_of_strays = 0.02, share_beside_fractions = 0.25;

static double distinct_numbers(const cd_census *c)
{
    return cd_distinct_count(&c->distinct_numbers) + __builtin_popcountll(c->small_numbers);
}

static double distinct_values(const cd_census *c)
{
    return distinct_numbers(c) + cd_distinct_count(&c->distinct_others);
}

static cd_kind kind_of_target(const cd_census *c)
{
    const double cells = (double)(c->numbers + c->others);
    const bool are_numbers =
        distinct_numbers(c) >= 0.9 * distinct_values(c) ||
        (double)c->others <= (c->has_fractions ? share_beside_fractions : share_of_strays) * cells;
    return are_numbers && !c->is_padded ? CD_NUMBER : CD_CATEGORY;
}

/* Whether the first file has it as codes into a dictionary, as pandas has a Categorical. */
static bool has_dictionary(const cd_tabular *table, const cd_column *column)
{
    const cd_header *header = table->first_header;
    const size_t position = header ? cd_header_find(header, column->id, NULL) : CD_NO_COLUMN;
    return position != CD_NO_COLUMN && header->columns[position].has_dictionary;
}

/* A frame's types are its owner's word. A file's kinds follow from its cells alone, as those of a CSV must.
 */
static bool is_declared_category(const cd_tabular *table, const cd_column *column)
{
    return table->input->options.frame && has_dictionary(table, column);
}

static cd_kind kind_of(const cd_tabular *table, const cd_column *column, cd_kind forced, const cd_census *c)
{
    const uint64_t cells = c->numbers + c->others, lists = c->lists_of_reals + c->lists_of_levels;
    const bool has_other_role = column->roles & ~(1U << CD_FEATURE | 1U << CD_CROSSED);
    if (cd_has_role(column, CD_TARGET))
        return forced ? forced : kind_of_target(c);
    if (cells + lists == 0)
        return !has_other_role ? CD_EMPTY : forced ? forced : CD_CATEGORY;
    if (lists > cells && !has_other_role && !column->basis)
        return forced == CD_NUMBER || forced == CD_VECTOR || (!forced && c->lists_of_reals > 0) ? CD_VECTOR
                                                                                                : CD_SET;
    if (forced)
        return forced;
    if (distinct_numbers(c) >= 9 * cd_distinct_count(&c->distinct_others) && !c->is_padded)
        return is_declared_category(table, column) ? CD_CATEGORY : CD_NUMBER;
    if (c->dates == cells)
        return CD_DATE;
    return 2 * distinct_values(c) > (double)cells && 2 * c->wordy > cells ? CD_TEXT : CD_CATEGORY;
}

static cd_evidence evidence_of(const cd_column *column, const cd_census *c)
{
    return column->kind == CD_DATE     ? c->of_dates
           : column->kind == CD_NUMBER ? c->of_numbers
                                       : (cd_evidence){0};
}

/* For a column with no cell that settles it. `all` is the evidence of all columns of its kind. */
static cd_notation notation_by_others(const cd_column *column, const cd_census *c, cd_evidence all,
                                      char separator)
{
    const bool is_date = column->kind == CD_DATE;
    const cd_evidence own = evidence_of(column, c);
    /* Beside commas as separators, 1,5 may be a list; that must not turn another column's 1.234 into 1234. */
    const bool is_weak =
        all.second > 0 && (all.first > 0 || (!is_date && separator == ',' && own.doubts[0] > 0));
    if (all.first + all.second > 0 && !is_weak)
        return cd_notation_of(all, is_date ? CD_DAY_FIRST : CD_DECIMAL_POINT);
    const bool may_be_thousands = own.doubts[0] < c->numbers && (separator == ';' || all.second > 0);
    return is_date || own.doubts[0] == 0 || own.doubts[1] > 0 || may_be_thousands ? CD_NO_NOTATION
                                                                                  : CD_DECIMAL_POINT;
}

static void settle_notation(const cd_tabular *table, cd_column *column, cd_column_plan *plan,
                            const cd_census *c, cd_evidence all)
{
    const bool is_date = column->kind == CD_DATE;
    const cd_evidence own = evidence_of(column, c);
    const cd_notation given = is_date ? table->date_order : table->decimal;
    column->notation = given ? given : cd_notation_of(own, is_date ? CD_DAY_FIRST : CD_DECIMAL_POINT);
    if (!column->notation)
        column->notation = notation_by_others(column, c, all, table->encoding->habits.separator);
    if (!column->notation)
        column->notation = plan->usual;
    plan->is_mixed = own.first > 0 && own.second > 0 && cd_input_file_count(table->input) > 1;
    const bool is_second = column->notation == CD_DECIMAL_COMMA || column->notation == CD_MONTH_FIRST;
    column->has_thousands = !is_date && (given || own.doubts[!is_second] > 0 || c->has_thousands);
    const cd_readings first = is_date ? c->first_date.value : c->first_number.value;
    plan->origin = (is_second && !isnan(first.second)) || isnan(first.first) ? first.second : first.first;
    plan->origin /= is_date ? CD_DAY_SECONDS : 1;
}

bool cd_settle_kinds(cd_tabular *table, const cd_findings *found, cd_encoding *encoding)
{
    cd_evidence all[CD_KIND_COUNT] = {{0}};
    bool has_changed = false;
    for (size_t c = 0; c < encoding->column_count; c++) {
        cd_column *column = &encoding->columns[c];
        const cd_census *census = &found->census[c];
        const cd_column old = *column;
        column->kind = kind_of(table, column, table->plans[c].forced, census);
        column->has_day = column->kind == CD_DATE && census->dates > census->clocks;
        column->length = column->kind == CD_VECTOR ? (size_t)census->first_list.value.first : 0;
        has_changed |=
            column->kind != old.kind || column->has_day != old.has_day || column->length != old.length;
        all[column->kind].first += evidence_of(column, census).first;
        all[column->kind].second += evidence_of(column, census).second;
    }
    for (size_t c = 0; c < encoding->column_count; c++) {
        cd_column *column = &encoding->columns[c];
        cd_column_plan *plan = &table->plans[c];
        const cd_notation old = column->notation;
        const cd_column_plan before = *plan;
        const cd_evidence own = evidence_of(column, &found->census[c]);
        column->notation = CD_NO_NOTATION;
        column->has_thousands = false;
        if (column->kind == CD_NUMBER || column->kind == CD_DATE)
            settle_notation(table, column, plan, &found->census[c], all[column->kind]);
        const bool notation_matters = own.first + own.second + own.doubts[0] + own.doubts[1] > 0;
        has_changed |= (column->notation != old && notation_matters) || plan->is_mixed != before.is_mixed ||
                       plan->origin != before.origin;
    }
    return has_changed;
}

/* The cells that are numbers or dates, whichever are more. */
static uint64_t cells_alike(const cd_census *c)
{
    return CD_MAX(c->is_padded ? 0 : c->numbers, c->dates);
}

/* Whether a category is far from being a number, a date or a text. That leaves room for a census that has
 * estimates, or only some of the cells. */
static bool is_clearly_a_category(const cd_census *c, double numbers, double others, bool is_wordy)
{
    const uint64_t cells = c->numbers + c->others;
    return 2 * cells_alike(c) < cells && (c->is_padded || numbers < 3 * others) &&
           (!is_wordy || 4 * (numbers + others) < (double)cells);
}

/* A column that may be an id needs all of its values counted. */
cd_routine cd_routine_of(const cd_column *column, cd_kind forced, const cd_census *c, bool lists_levels)
{
    const bool may_be_id =
        !forced && !c->has_fractions && 5 * distinct_values(c) > 4 * (double)(c->numbers + c->others);
    if (may_be_id || c->numbers + c->others == 0)
        return CD_NO_ROUTINE;
    if (column->kind == CD_NUMBER)
        return c->of_numbers.first > 0 && c->of_numbers.second == 0 ? CD_PLAIN_NUMBERS : CD_WHOLE_NUMBERS;
    if (column->kind != CD_CATEGORY)
        return CD_NO_ROUTINE;
    if (lists_levels && cd_has_role(column, CD_FEATURE) &&
        (forced ||
         is_clearly_a_category(c, distinct_numbers(c), cd_distinct_count(&c->distinct_others), c->wordy > 0)))
        return CD_BY_LEVELS;
    return forced || c->is_padded ? CD_ANY_WORDS : CD_PLAIN_WORDS;
}

bool cd_levels_confirm_kinds(const cd_tabular *table, const cd_encoding *e, const uint8_t *routines,
                             const cd_findings *found, cd_error *err)
{
    const cd_vocabulary *v = &e->vocabulary;
    struct {
        size_t all;
        atomic_size_t numbers, missing;
        atomic_bool is_wordy;
    } *levels = cd_allocate(e->term_count, sizeof *levels, err);
    if (!levels)
        return false;
#pragma omp parallel for if (v->count >= LEVELS_WORTH_THREADS)
    for (size_t i = 0; i < v->count; i++) {
        const cd_term *term = &e->terms[v->terms[i]];
        const int c = term->factors[0].column;
        if (term->count > 1 || routines[c] != CD_BY_LEVELS || table->plans[c].forced)
            continue;
        const cd_cell level = cd_text_cell(v->text + v->starts[i], cd_levels_size(v, i) - 1);
        const bool may_be_number = !found->census[c].is_padded;
        if (may_be_number && cd_is_readable(cd_read_any_number(&level)))
            levels[v->terms[i]].numbers++;
        else if (cd_is_empty(&level) || cd_means_missing(&level) ||
                 (may_be_number && cd_is_failed_number(&level)))
            levels[v->terms[i]].missing++;
        else if (cd_has_several_words(&level))
            levels[v->terms[i]].is_wordy = true;
    }
    for (size_t i = 0; i < v->count; i++)
        levels[v->terms[i]].all++;
    bool are_confirmed = true;
    for (size_t t = 0; t < e->term_count; t++) {
        const int c = e->terms[t].factors[0].column;
        if (e->terms[t].count == 1 && routines[c] == CD_BY_LEVELS && !table->plans[c].forced)
            are_confirmed &= is_clearly_a_category(
                &found->census[c], (double)levels[t].numbers,
                (double)(levels[t].all - levels[t].numbers - levels[t].missing), levels[t].is_wordy);
    }
    free(levels);
    return are_confirmed;
}

/* As id, row_id, IDpol, PassengerId or "Unnamed: 0". */
static bool is_named_like_an_id(const char *name)
{
    const size_t size = strlen(name);
    const char *last = name + CD_MAX(size, 2) - 2;
    return strncmp(name, "ID", 2) == 0 || strncmp(name, "Unnamed: ", 9) == 0 ||
           strcasecmp(name, "index") == 0 ||
           (strncasecmp(name, "id", 2) == 0 && !islower((unsigned char)name[2])) ||
           (strcasecmp(last, "id") == 0 && (*last == 'I' || (size > 2 && !isalpha((unsigned char)last[-1]))));
}

static bool looks_like_an_id(const cd_column *column, const cd_census *c, uint64_t rows)
{
    const double share = c->distinct_numbers.level + c->distinct_others.level > 0 ? 0.85 : 0.98;
    if (distinct_values(c) < share * (double)rows)
        return false;
    const bool is_named = is_named_like_an_id(column->name);
    if (column->kind == CD_CATEGORY)
        return rows >= (is_named ? 2 : ROWS_FOR_AN_ID);
    const double span = c->largest - c->smallest + 1;
    return column->kind == CD_NUMBER && !c->has_fractions &&
           (is_named ? rows >= 2 : rows >= ROWS_FOR_AN_ID && span == (double)rows);
}

void cd_warn_of_kinds(const cd_tabular *table, const cd_findings *found)
{
    int warnings = 0;
    for (size_t i = 0; i < table->encoding->column_count && warnings < MOST_WARNINGS; i++) {
        const cd_column *column = &table->encoding->columns[i];
        const cd_census *c = &found->census[i];
        const uint64_t cells = c->numbers + c->others, alike = cells_alike(c);
        if (!cd_has_role(column, CD_FEATURE) || table->plans[i].forced || is_declared_category(table, column))
            continue;
        if (column->kind == CD_NUMBER && has_dictionary(table, column))
            cd_say(table, true,
                   "'%s' is taken for a number, as in a CSV file, although it is stored as categories; "
                   "--categorical or --numeric settles it",
                   column->name);
        else if (column->kind == CD_CATEGORY && 10 * alike >= 9 * cells)
            cd_say(table, true,
                   "'%s' is taken for a category, although all but %ju of its cells are %s; if that is "
                   "wrong, name "
                   "the others with --missing, or give --%s; if it is right, --categorical",
                   column->name, (uintmax_t)(cells - alike), alike == c->dates ? "dates" : "numbers",
                   alike == c->dates ? "date" : "numeric");
        else if (looks_like_an_id(column, c, found->rows))
            cd_say(table, true,
                   "'%s' looks like an id, as hardly any two rows share a value; --ignore leaves it out",
                   column->name);
        else
            continue;
        warnings++;
    }
}

typedef struct {
    uint64_t hash; /* first, for cd_compare_keys */
    const char *text;
    size_t term;
} folded_level;

cd_status cd_tabular_warn_of_levels(const cd_tabular *table, cd_error *err)
{
    const cd_encoding *e = table->encoding;
    const cd_vocabulary *v = &e->vocabulary;
    size_t *counts = cd_allocate(e->term_count, sizeof *counts, err), count = 0, capacity = 0;
    folded_level *levels = NULL;
    cd_folded folded = {0};
    for (size_t i = 0; counts && i < v->count; i++)
        counts[v->terms[i]]++;
    /* The vocabulary, and then each term's reference level. */
    for (size_t i = 0; counts && i < v->count + e->term_count && err->status == CD_OK; i++) {
        const size_t term = i < v->count ? v->terms[i] : i - v->count;
        const int c = e->terms[term].factors[0].column;
        const cd_column *column = &e->columns[c];
        const char *text = i < v->count ? v->text + v->starts[i] : column->references[CD_WHOLE_CELL];
        if (counts[term] > MOST_TYPED_LEVELS || !text || e->terms[term].count > 1 ||
            column->kind != CD_CATEGORY || table->plans[c].forced ||
            cd_fold_by_looks(text, strlen(text), &folded, err) != CD_OK ||
            cd_reserve(&levels, &capacity, count + 1, sizeof *levels, err) != CD_OK)
            continue;
        const bool has_period = folded.size > 1 && folded.text[folded.size - 1] == '.';
        levels[count++] =
            (folded_level){cd_level_key(column->id, folded.text, folded.size - has_period), text, term};
    }
    if (count > 0)
        qsort(levels, count, sizeof *levels, cd_compare_keys);
    for (size_t i = 1, warnings = 0; i < count && warnings < MOST_WARNINGS; i++) {
        const folded_level *one = &levels[i - 1], *other = &levels[i];
        if (one->hash != other->hash || counts[one->term] == 0 || strcmp(one->text, other->text) == 0)
            continue;
        counts[one->term] = 0; /* once for each column */
        warnings++;
        cd_say(
            table, true,
            "'%s' and '%s' look alike, and are two levels of '%s'; if that is right, --categorical says so",
            one->text, other->text, e->columns[e->terms[one->term].factors[0].column].name);
    }
    free(folded.text);
    free(levels);
    free(counts);
    return err->status;
}
