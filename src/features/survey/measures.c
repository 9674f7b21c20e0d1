/* Means, scales, knots, reference levels, document frequencies and classes. */
#include "features/survey/survey.h"

#include "base/limits.h"
#include "features/keys.h"
#include "io/text/format.h"

#include <stdlib.h>
#include <strings.h>

enum { SMALL_WHOLE = 1 << 15 };

static bool gives_features(const cd_column *column)
{
    return cd_has_role(column, CD_FEATURE) || cd_has_role(column, CD_CROSSED);
}

static bool needs_reference(const cd_tabular *table, size_t c, cd_part part)
{
    return gives_features(&table->encoding->columns[c]) &&
           (table->use.is_unpenalised || table->plans[c].references[part]);
}

bool cd_is_measured(const cd_tabular *table, size_t c)
{
    const cd_column *column = &table->encoding->columns[c];
    if (cd_has_role(column, CD_TARGET))
        return table->target_count > 0 && !table->names && column->kind != CD_NUMBER;
    if (column->kind == CD_CATEGORY)
        return needs_reference(table, c, CD_WHOLE_CELL);
    return gives_features(column) &&
           (column->kind == CD_NUMBER || column->kind == CD_DATE || column->kind == CD_TEXT);
}

static inline void add_number(cd_measures *m, double d, double weight)
{
    if (weight == 1 && fabs(d) < SMALL_WHOLE && d == (int)d) {
        m->whole_count++;
        m->whole_sum += (int)d;
        m->whole_squares += (int64_t)(d * d);
        return;
    }
    if (weight == 1)
        m->plain_count++;
    else
        cd_exact_add(&m->weight, weight);
    cd_exact_add(&m->sum, weight * d);
    cd_exact_add(&m->squares, weight * d * d);
}

static void count_level(const cd_tabular *table, const cd_measuring *m, size_t c, cd_part part,
                        const char *text, size_t size, cd_error *err)
{
    const uint64_t key = cd_level_key(cd_factor_seed(&table->encoding->columns[c], part), text, size);
    cd_key_set_count(m->counts, m->worker, key, (uint32_t)(CD_PART_COUNT * c + part), text, size, err);
}

static void measure_number(const cd_tabular *table, size_t c, double x, double weight,
                           const cd_measuring *measuring, cd_measures *m, cd_error *err)
{
    const cd_column *column = &table->encoding->columns[c];
    if (isnan(x)) {
        m->missing++;
        return;
    }
    if (column->kind == CD_DATE) {
        m->has_hour |= fmod(x, CD_DAY_SECONDS) != 0;
        for (cd_part part = CD_MONTH; part < CD_PART_COUNT; part++)
            if (needs_reference(table, c, part))
                count_level(table, measuring, c, part, cd_date_level(x, part), strlen(cd_date_level(x, part)),
                            err);
        x /= CD_DAY_SECONDS;
    }
    add_number(m, x - table->plans[c].origin, weight);
    if (column->basis &&
        cd_reserve(&m->values, &m->value_capacity, m->value_count + 1, sizeof x, err) == CD_OK)
        m->values[m->value_count++] = x;
}

static void count_words(const cd_tabular *table, size_t c, const cd_cell *cell, const cd_measuring *m,
                        cd_error *err)
{
    char buffer[CD_SPELLING_BYTES];
    const cd_cell text = cd_spell_cell(cell, buffer);
    if (cd_is_declared_missing(table, cell) ||
        cd_find_words(&text, cd_factor_seed(&table->encoding->columns[c], CD_WHOLE_CELL), m->tokens, err) !=
            CD_OK)
        return;
    for (const cd_token *token = m->tokens->items; token && token < m->tokens->items + m->tokens->count;
         token++)
        cd_key_set_count(m->counts, m->worker, token->key, (uint32_t)(CD_PART_COUNT * c),
                         m->tokens->text.text + token->start, token->size, err);
}

cd_status cd_measure_row(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                         const double *numbers, double weight, const cd_measuring *measuring,
                         cd_findings *found, cd_error *err)
{
    found->measured_rows++;
    cd_exact_add(&found->weight, weight);
    for (size_t i = 0; i < measuring->column_count; i++) {
        const size_t c = measuring->columns[i].column;
        if (measuring->columns[i].is_plain_number && !isnan(numbers[c])) {
            add_number(&found->measures[c], numbers[c] - measuring->columns[i].origin, weight);
            continue;
        }
        const cd_kind kind = table->encoding->columns[c].kind;
        const cd_cell *cell = &cells[binding->columns[c].position];
        char buffer[CD_SPELLING_BYTES];
        cd_cell level;
        if (kind == CD_NUMBER || kind == CD_DATE) {
            measure_number(table, c, numbers[c], weight, measuring, &found->measures[c], err);
        } else if (kind == CD_TEXT) {
            count_words(table, c, cell, measuring, err);
        } else if (kind == CD_CATEGORY) {
            level = cd_level_of(table, binding, cell, buffer);
            count_level(table, measuring, c, CD_WHOLE_CELL, level.text, level.size, err);
        }
        for (size_t next = 0; kind == CD_SET && cd_next_label(cell, &next, &level);) {
            level = cd_level_of(table, binding, &level, buffer);
            if (level.size > 0)
                count_level(table, measuring, c, CD_WHOLE_CELL, level.text, level.size, err);
        }
    }
    return err->status;
}

cd_status cd_measures_merge(cd_measures *total, const cd_measures *more, cd_error *err)
{
    total->missing += more->missing;
    total->plain_count += more->plain_count;
    total->whole_count += more->whole_count;
    total->whole_sum += more->whole_sum;
    total->whole_squares += more->whole_squares;
    cd_exact_merge(&total->weight, more->weight);
    cd_exact_merge(&total->sum, more->sum);
    cd_exact_merge(&total->squares, more->squares);
    total->has_hour |= more->has_hour;
    if (more->value_count > 0 &&
        cd_reserve(&total->values, &total->value_capacity, total->value_count + more->value_count,
                   sizeof(double), err) == CD_OK) {
        memcpy(total->values + total->value_count, more->values, more->value_count * sizeof(double));
        total->value_count += more->value_count;
    }
    return err->status;
}

/* The variance is that after missing cells have taken the mean. Without a penalty, the centre and the scale
 * only guard the floats' digits, so they are made round: whole numbers then stay exact, and so do their sums.
 */
static void settle_scale(const cd_tabular *table, cd_column *column, double origin, const cd_measures *m,
                         double total_weight)
{
    const double weight = cd_exact_value(m->weight) + (double)(m->plain_count + m->whole_count);
    const double sum = cd_exact_value(m->sum) + (double)m->whole_sum, shift = weight > 0 ? sum / weight : 0;
    const double squares = cd_exact_value(m->squares) + (double)m->whole_squares;
    const double deviation = sqrt((squares - sum * shift) / total_weight);
    column->has_missing = m->missing > 0;
    column->has_hour = m->has_hour;
    column->centre = column->mean = origin + shift;
    column->scale = deviation > 0 ? deviation : 1;
    if (table->use.is_unpenalised && deviation > 0) {
        column->scale = exp2(round(log2(deviation)));
        column->centre = round(4 * column->mean / column->scale) / 4 * column->scale;
    }
}

/* Partly orders the values, so that each of the ascending `ranks` has its own. */
static void select_ranks(double *values, int64_t first, int64_t end, const int64_t *ranks, size_t count)
{
    while (count > 0 && end - first > 1) {
        const double pivot = values[first + (int64_t)(cd_hash((uint64_t)(first + end) ^ cd_table_salt()) %
                                                      (uint64_t)(end - first))];
        int64_t below = first, above = end;
        for (int64_t i = first; i < above;) {
            const double value = values[i];
            const int64_t other = value < pivot ? below++ : value > pivot ? --above : i;
            values[i] = values[other];
            values[other] = value;
            i += value <= pivot;
        }
        size_t low = 0;
        while (low < count && ranks[low] < below)
            low++;
        select_ranks(values, first, below, ranks, low);
        while (low < count && ranks[low] < above)
            low++;
        ranks += low;
        count -= low;
        first = above;
    }
}

/* Quantiles that lie between two values are interpolated, as by NumPy. */
static void settle_knots(cd_encoding *e, cd_column *column, cd_measures *m, cd_error *err)
{
    const size_t count = column->quantiles, last = CD_MAX(m->value_count, 1) - 1;
    double *knots = cd_pool_allocate(&e->pool, count, sizeof *knots, err);
    int64_t *ranks = cd_allocate(2 * count, sizeof *ranks, err);
    column->knots = knots;
    column->length = 1;
    if (knots && ranks && m->value_count > 0) {
        for (size_t k = 0; k < 2 * count; k++)
            ranks[k] = (int64_t)CD_MIN(k / 2 * last / (count - 1) + k % 2, last);
        qsort(ranks, 2 * count, sizeof *ranks, cd_compare_keys);
        select_ranks(m->values, 0, (int64_t)m->value_count, ranks, 2 * count);
        column->length = 0;
        for (size_t k = 0; k < count; k++) {
            const size_t rank = k * last / (count - 1);
            const double low = m->values[rank], high = m->values[CD_MIN(rank + 1, last)];
            const double knot =
                low + (high - low) * (double)(k * last % (count - 1)) / (double)(count - 1) + 0.0;
            if (column->length == 0 || knot > knots[column->length - 1])
                knots[column->length++] = knot;
        }
    }
    free(ranks);
}

static const char *spell_given(const cd_tabular *table, const char *text, cd_pool *pool, cd_error *err)
{
    const cd_cell trimmed = cd_trim_cell(text, strlen(text));
    char *copy = cd_pool_allocate(pool, trimmed.size + CD_SPELLING_BYTES, 1, err), buffer[CD_SPELLING_BYTES];
    if (!copy)
        return "";
    const cd_cell cell = cd_text_cell(memcpy(copy, trimmed.text, trimmed.size), trimmed.size);
    const cd_binding binding = {.has_decimal_commas = table->encoding->habits.separator == ';'};
    const cd_cell level = cd_level_of(table, &binding, &cell, buffer);
    memmove(copy, level.text, level.size);
    copy[level.size] = 0;
    return copy;
}

/* The level that was asked for, or else the commonest that is not missing; of equals, the first by name. */
typedef struct {
    const char *asked, *best;
    uint64_t rows;
} contest;

static void enter(contest *c, const char *level, uint64_t rows)
{
    rows = *level ? rows : 0;
    const int order = c->best ? cd_compare_names(level, c->best) : -1;
    if (c->asked
            ? strcmp(level, c->asked) == 0
            : !c->best || rows > c->rows || (rows == c->rows && (order ? order : strcmp(level, c->best)) < 0))
        *c = (contest){c->asked, level, rows};
}

static void enter_bins(cd_encoding *e, const cd_column *column, const cd_measures *m, contest *c,
                       cd_error *err)
{
    const size_t bins = CD_MAX(column->length, 2) - 1;
    uint64_t *rows = cd_allocate(bins, sizeof *rows, err);
    char *names = cd_pool_allocate(&e->pool, bins, CD_SPELLING_BYTES, err);
    for (size_t i = 0; rows && i < m->value_count; i++)
        rows[cd_bin_of(column, m->values[i])]++;
    for (size_t bin = 0; rows && names && bin < bins; bin++) {
        cd_name_bin(column, bin, names + bin * CD_SPELLING_BYTES);
        enter(c, names + bin * CD_SPELLING_BYTES, rows[bin]);
    }
    free(rows);
}

static cd_status settle_references(const cd_tabular *table, const cd_findings *found,
                                   const cd_vocabulary *counts, cd_encoding *e, cd_error *err)
{
    const size_t count = CD_PART_COUNT * e->column_count;
    contest *contests = cd_allocate(count, sizeof *contests, err);
    for (size_t tag = 0; contests && tag < count; tag++) {
        const char *asked = table->plans[tag / CD_PART_COUNT].references[tag % CD_PART_COUNT];
        contests[tag].asked = !asked                       ? NULL
                              : strcmp(asked, "(missing)") ? spell_given(table, asked, &e->pool, err)
                                                           : "";
    }
    for (size_t i = 0; contests && i < counts->count; i++)
        if (e->columns[counts->terms[i] / CD_PART_COUNT].kind != CD_TEXT)
            enter(&contests[counts->terms[i]], counts->text + counts->starts[i], counts->rows[i]);
    for (size_t tag = 0; contests && tag < count && err->status == CD_OK; tag++) {
        const size_t c = tag / CD_PART_COUNT;
        const cd_part part = (cd_part)(tag % CD_PART_COUNT);
        cd_column *column = &e->columns[c];
        contest *held = &contests[tag];
        if (!needs_reference(table, c, part) || column->kind == CD_EMPTY)
            continue;
        if (part == CD_WHOLE_CELL && column->basis == CD_BINNED)
            enter_bins(e, column, &found->measures[c], held, err);
        if (part == CD_WHOLE_CELL && column->basis == CD_SPLINE)
            enter(held, "spline(1)", 1); /* They add up to 1, as levels do. */
        if (held->asked && !held->best)
            cd_fail(err, "--reference names the level '%s' of '%s', which %s", held->asked, column->name,
                    column->kind == CD_CATEGORY || column->basis || part ? "no row has"
                                                                         : "is not a category");
        column->references[part] = cd_encoding_keep(e, held->best, err);
    }
    free(contests);
    return err->status;
}

static cd_status keep_words(const cd_vocabulary *counts, cd_encoding *e, cd_error *err)
{
    uint32_t *terms = cd_allocate(e->column_count, sizeof *terms, err);
    bool has_text = false;
    for (size_t t = 0; terms && t < e->term_count; t++) {
        const int c = e->terms[t].factors[0].column;
        has_text |= e->columns[c].kind == CD_TEXT;
        terms[c] = (uint32_t)t;
    }
    cd_vocabulary *words = &e->vocabulary;
    if (has_text)
        cd_vocabulary_allocate(words, counts->count, counts->text_size, true, err);
    for (size_t i = 0; has_text && i < counts->count && err->status == CD_OK; i++) {
        const size_t c = counts->terms[i] / CD_PART_COUNT, at = words->count;
        if (e->columns[c].kind != CD_TEXT)
            continue;
        words->keys[at] = counts->keys[i];
        words->terms[at] = terms[c];
        words->rows[at] = counts->rows[i];
        memcpy(words->text + words->text_size, counts->text + counts->starts[i], cd_levels_size(counts, i));
        words->starts[++words->count] = words->text_size += cd_levels_size(counts, i);
    }
    free(terms);
    return err->status;
}

/* Numbers by their values, then text without regard to case. */
static int by_class(const void *one, const void *other)
{
    const char *a = *(const char *const *)one, *b = *(const char *const *)other;
    const cd_cell cells[] = {cd_text_cell(a, strlen(a)), cd_text_cell(b, strlen(b))};
    const double x = cd_read_any_number(&cells[0]).first, y = cd_read_any_number(&cells[1]).first;
    const int order = isnan(x) != isnan(y) ? (isnan(x) ? 1 : -1)
                      : isnan(x)           ? cd_compare_names(a, b)
                                           : (x > y) - (x < y);
    return order != 0 ? order : strcmp(a, b);
}

static cd_status put_positive_last(const cd_tabular *table, cd_encoding *e, const char **classes,
                                   size_t count, cd_error *err)
{
    const char *positive = spell_given(table, table->use.options->positive_label, &e->pool, err);
    cd_word_list all = {0};
    for (size_t k = 0; k < CD_MIN(count, 10); k++)
        cd_words_add(&all, ", ", classes[k]);
    if (count != 2 || (strcmp(classes[0], positive) != 0 && strcmp(classes[1], positive) != 0))
        return cd_fail(err, "--positive-label '%s' must name one of two classes, but the rows have %s%s",
                       positive, all.text, count > 10 ? ", ..." : "");
    if (strcmp(classes[0], positive) == 0) {
        classes[0] = classes[1];
        classes[1] = positive;
    }
    return CD_OK;
}

static cd_status list_classes(const cd_tabular *table, const cd_vocabulary *counts, cd_encoding *e,
                              cd_name_list *names, cd_error *err)
{
    const size_t c = table->targets[0];
    const char **classes = cd_allocate(CD_MAX_CLASSES, sizeof *classes, err);
    size_t count = 0;
    for (size_t i = 0; i < counts->count && err->status == CD_OK; i++) {
        if (counts->terms[i] == CD_PART_COUNT * c && count == CD_MAX_CLASSES)
            cd_fail(err,
                    "the target '%s' has more classes than the limit of %d; for a regression, give --numeric",
                    e->columns[c].name, CD_MAX_CLASSES);
        else if (counts->terms[i] == CD_PART_COUNT * c)
            classes[count++] = counts->text + counts->starts[i];
    }
    if (err->status == CD_OK)
        qsort((void *)classes, count, sizeof *classes, by_class);
    for (size_t k = 1; k < count && err->status == CD_OK; k++) {
        if (strcasecmp(classes[k - 1], classes[k]) == 0) {
            cd_say(table, true, "'%s' and '%s' differ only in case, and are two classes of '%s'",
                   classes[k - 1], classes[k], e->columns[c].name);
            break;
        }
    }
    if (err->status == CD_OK && table->use.options->positive_label && count > 0)
        put_positive_last(table, e, classes, count, err);
    for (size_t k = 0; k < count && err->status == CD_OK; k++)
        cd_add_class_name(names, classes[k], strlen(classes[k]), err);
    free((void *)classes);
    return err->status;
}

cd_status cd_settle_measures(const cd_tabular *table, cd_findings *found, const cd_vocabulary *counts,
                             cd_encoding *e, cd_name_list *names, cd_error *err)
{
    e->rows = found->measured_rows;
    for (size_t c = 0; c < e->column_count; c++) {
        cd_column *column = &e->columns[c];
        column->scale = 1;
        column->basis = column->kind == CD_EMPTY ? CD_LINEAR : column->basis;
        if (gives_features(column) && (column->kind == CD_NUMBER || column->kind == CD_DATE))
            settle_scale(table, column, table->plans[c].origin, &found->measures[c],
                         cd_exact_value(found->weight));
        if (!gives_features(column))
            column->basis = CD_LINEAR;
        if (column->basis)
            settle_knots(e, column, &found->measures[c], err);
    }
    if (err->status != CD_OK || settle_references(table, found, counts, e, err) != CD_OK ||
        cd_make_terms(table, e, err) != CD_OK || keep_words(counts, e, err) != CD_OK)
        return err->status;
    if (table->names)
        return cd_name_list_copy(table->names, names, err);
    for (size_t i = 0; i < table->target_count && table->target_count > 1; i++)
        cd_name_list_add(names, e->columns[table->targets[i]].name,
                         strlen(e->columns[table->targets[i]].name), err);
    return table->target_count == 1 ? list_classes(table, counts, e, names, err) : err->status;
}
