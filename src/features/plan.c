/* From the options and a header to the columns that will be read, and what for. */
#include "features/state.h"

#include "base/limits.h"
#include "io/tabular/unicode.h"

#include <stdlib.h>
#include <strings.h>

enum { FEATURE = 1 << CD_FEATURE, CROSSED = 1 << CD_CROSSED, TARGET = 1 << CD_TARGET };

/* Its arrays, and the columns of its crosses, go by position in the header until the end. */
typedef struct {
    cd_tabular *table;
    const cd_table_options *options;
    const cd_header *header;
    cd_encoding *encoding;
    cd_column *columns;
    cd_column_plan *plans;
    bool *is_named; /* by the option that set its kind */
    cd_term *crosses;
    size_t cross_count, cross_capacity;
    cd_matches matches; /* the latest */
    cd_error *err;
} planner;

static cd_matches *match(planner *p, const char *option, cd_strings values)
{
    p->matches.count = 0;
    if (p->err->status != CD_OK ||
        cd_require_columns(p->header, option, values, &p->matches, p->err) != CD_OK)
        p->matches.count = 0;
    return &p->matches;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `m` is declared
#define CD_FOR_MATCHES(m, p, option, values)                                                                 \
    for (const cd_match *m = match(p, option, values)->items;                                                \
         m && m < (p)->matches.items + (p)->matches.count; m++)
// NOLINTEND(bugprone-macro-parentheses)

static void give_role(planner *p, const char *option, const char *name, cd_role role)
{
    const cd_matches *found = match(p, option, (cd_strings){name != NULL, (char *[]){(char *)name}});
    if (found->count > 1)
        cd_fail_usage(p->err, "--%s takes one column, but '%s' stands for %zu", option, name, found->count);
    if (found->count != 1)
        return;
    const size_t at = found->items->position;
    if (p->columns[at].roles & TARGET)
        cd_fail_usage(p->err, "--%s names the target, '%s'", option, name);
    p->columns[at].roles |= 1U << role;
    if (role != CD_FOLD && role != CD_GROUP)
        p->plans[at].forced = CD_NUMBER;
}

/* pandas saves an index that has no name under this one. */
static bool is_unnamed(const cd_heading *heading)
{
    return !*heading->name || strcmp(heading->name, "__index_level_0__") == 0;
}

static void give_roles(planner *p)
{
    const cd_table_options *o = p->options;
    CD_FOR_MATCHES (m, p, "target", o->target)
        p->columns[m->position].roles = TARGET;
    give_role(p, "weight-column", o->weight, CD_WEIGHT);
    give_role(p, "offset-column", o->offset, CD_OFFSET);
    give_role(p, "exposure", o->exposure, CD_EXPOSURE);
    give_role(p, "fold-column", o->fold, CD_FOLD);
    give_role(p, "cluster", o->group, CD_GROUP);
    for (size_t i = 0; i < p->header->listed && o->features.count == 0; i++)
        if (!p->columns[i].roles && !is_unnamed(&p->header->columns[i]))
            p->columns[i].roles = FEATURE;
    CD_FOR_MATCHES (m, p, "features", o->features) {
        cd_column *column = &p->columns[m->position];
        if (m->is_named && column->roles & TARGET)
            cd_fail_usage(p->err, "--features names the target, '%s'", column->name);
        if (m->is_named || (!column->roles && !is_unnamed(&p->header->columns[m->position])))
            column->roles |= FEATURE;
    }
    CD_FOR_MATCHES (m, p, "ignore", o->ignore)
        p->columns[m->position].roles &= ~(unsigned)FEATURE;
}

/* A date's part is written COL.month. Returns whether the text names a column or a part. */
static bool find_factor(planner *p, const char *text, size_t size, cd_term_factor *factor)
{
    size_t position = cd_find_column(p->header, text, size, p->err);
    cd_part part = CD_WHOLE_CELL;
    while (position == CD_NO_COLUMN && ++part < CD_PART_COUNT) {
        const size_t length = strlen(cd_part_names[part]) + 1;
        if (size > length && text[size - length] == '.' &&
            strncasecmp(text + size - length + 1, cd_part_names[part], length - 1) == 0)
            position = cd_find_column(p->header, text, size - length, p->err);
    }
    *factor = (cd_term_factor){.column = (int)position, .part = part};
    return position != CD_NO_COLUMN;
}

static bool has_factor(const cd_term *term, cd_term_factor factor)
{
    for (int f = 0; f < term->count; f++)
        if (term->factors[f].column == factor.column && term->factors[f].part == factor.part)
            return true;
    return false;
}

static void add_cross(planner *p, const cd_term *cross)
{
    for (size_t i = 0; i < p->cross_count; i++) {
        const cd_term *other = &p->crosses[i];
        bool is_same = other->count == cross->count;
        for (int f = 0; f < cross->count; f++)
            is_same &= has_factor(other, cross->factors[f]);
        if (is_same)
            return;
    }
    if (p->cross_count == CD_MAX_CROSSES)
        cd_fail_usage(p->err, "there are more crosses than the limit of %d", CD_MAX_CROSSES);
    else if (cd_reserve(&p->crosses, &p->cross_capacity, p->cross_count + 1, sizeof *cross, p->err) == CD_OK)
        p->crosses[p->cross_count++] = *cross;
    for (int f = 0; f < cross->count; f++)
        p->columns[cross->factors[f].column].roles |= CROSSED;
}

static void take_factors(planner *p, const char *whole, const char *rest, cd_term cross);

static void take_factor(planner *p, const char *whole, const char *end, cd_term cross, cd_term_factor factor)
{
    if (cross.count == CD_MOST_FACTORS || (cross.count == 0 && !*end)) {
        cd_fail_usage(p->err, "--cross takes two or three columns, as A:B or A:B:C, not '%s'", whole);
    } else if (p->columns[factor.column].roles & TARGET || has_factor(&cross, factor)) {
        cd_fail_usage(p->err, "--cross %s names %s", whole,
                      has_factor(&cross, factor) ? "a column twice" : "the target");
    } else {
        cross.factors[cross.count++] = factor;
        if (*end == ':')
            take_factors(p, whole, end + 1, cross);
        else
            add_cross(p, &cross);
    }
}

/* Names may hold colons, so the longest that names a column is taken. */
static void take_factors(planner *p, const char *whole, const char *rest, cd_term cross)
{
    cd_term_factor factor;
    for (const char *end = rest + strlen(rest); end; end = memrchr(rest, ':', (size_t)(end - rest)))
        if ((*end || cross.count > 0) && find_factor(p, rest, (size_t)(end - rest), &factor))
            return take_factor(p, whole, end, cross, factor);
    const size_t size = strcspn(rest, ":");
    char *pattern = strndup(rest, size);
    cd_matches found = {0};
    if (!pattern)
        cd_fail(p->err, "out of memory");
    else
        cd_require_columns(p->header, "cross", (cd_strings){1, &pattern}, &found, p->err);
    for (size_t i = 0; i < found.count && p->err->status == CD_OK; i++) {
        factor = (cd_term_factor){.column = (int)found.items[i].position};
        if (found.items[i].is_named ||
            (p->columns[factor.column].roles & FEATURE && !has_factor(&cross, factor)))
            take_factor(p, whole, rest + size, cross, factor);
    }
    free(found.items);
    free(found.lacking);
    free(pattern);
}

/* A:B,C:D is two crosses, unless the comma is in a name. */
static void take_crosses(planner *p, const char *list)
{
    size_t first = strcspn(list, ",");
    const char *colon = memrchr(list, ':', first);
    cd_term_factor factor;
    const bool is_list = list[first] && colon && strchr(list + first, ':') &&
                         !find_factor(p, colon + 1, strcspn(colon + 1, ":"), &factor);
    char *cross = strndup(list, is_list ? first : strlen(list));
    if (cross)
        take_factors(p, cross, cross, (cd_term){0});
    else
        cd_fail(p->err, "out of memory");
    free(cross);
    if (is_list && p->err->status == CD_OK)
        take_crosses(p, list + first + 1);
}

/* A wildcard reaches only features, and yields to a name. */
static void force_kind(planner *p, const char *option, cd_strings values, cd_kind kind, cd_basis basis)
{
    CD_FOR_MATCHES (m, p, option, values) {
        cd_column *column = &p->columns[m->position];
        cd_kind *forced = &p->plans[m->position].forced;
        const bool is_number_by_role =
            column->roles & (1U << CD_WEIGHT | 1U << CD_OFFSET | 1U << CD_EXPOSURE);
        const bool is_settled = p->is_named[m->position] || is_number_by_role;
        const bool agrees = *forced == kind || (basis && *forced == CD_DATE);
        if (!m->is_named && (!(column->roles & (FEATURE | CROSSED)) || (is_settled && !agrees)))
            continue;
        if (*forced && (!agrees || (column->basis && column->basis != basis)) && (is_settled || !m->is_named))
            cd_fail_usage(p->err, "--%s and another option disagree on the column '%s'", option,
                          column->name);
        if (column->roles & TARGET && (basis || kind > CD_CATEGORY))
            cd_fail_usage(p->err, "--%s names the target, '%s'", option, column->name);
        *forced = agrees ? *forced : kind;
        column->basis = basis;
        p->is_named[m->position] |= m->is_named;
    }
}

static void take_reference(planner *p, const char *text)
{
    cd_term_factor factor;
    for (const char *equals = strrchr(text, '='); equals;
         equals = memrchr(text, '=', (size_t)(equals - text))) {
        if (!find_factor(p, text, (size_t)(equals - text), &factor))
            continue;
        if (!(p->columns[factor.column].roles & (FEATURE | CROSSED)))
            cd_fail_usage(p->err, "--reference %s names a column that is not a feature", text);
        p->plans[factor.column].references[factor.part] = equals + 1;
        return;
    }
    cd_fail_usage(p->err, "--reference takes COL=LEVEL, and '%s' names no column of %s", text,
                  p->header->file);
}

static void settle_targets(planner *p)
{
    const cd_table_use *use = &p->table->use;
    size_t targets = 0;
    for (size_t i = 0; i < p->header->width; i++)
        targets += (p->columns[i].roles & TARGET) != 0;
    if (targets > CD_MAX_CLASSES)
        cd_fail_usage(p->err, "there are more targets than the limit of %d", CD_MAX_CLASSES);
    for (size_t i = 0; i < p->header->width; i++) {
        cd_kind *forced = &p->plans[i].forced;
        const bool needs_numbers = targets > 1 || use->needs_number_labels;
        if (!(p->columns[i].roles & TARGET))
            continue;
        if (needs_numbers && (*forced == CD_CATEGORY || p->options->positive_label))
            cd_fail_usage(p->err, "'%s' cannot have classes, as %s", p->columns[i].name,
                          targets > 1 ? "there are several targets" : "this loss takes none");
        *forced = needs_numbers                ? CD_NUMBER
                  : use->is_multi_label        ? CD_SET
                  : p->options->positive_label ? CD_CATEGORY
                                               : *forced;
    }
}

static int by_name(const void *one, const void *other)
{
    const cd_column *a = one, *b = other;
    const int order = cd_compare_names(a->name, b->name);
    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

static void keep_used_columns(planner *p)
{
    cd_encoding *e = p->encoding;
    size_t *places = cd_allocate(p->header->width, sizeof *places, p->err);
    for (size_t i = 0; i < p->header->width; i++)
        if (p->columns[i].roles)
            p->columns[e->column_count++] = p->columns[i];
    qsort(p->columns, e->column_count, sizeof *p->columns, by_name);
    e->columns = p->columns;
    p->table->plans = cd_pool_allocate(&p->table->pool, e->column_count, sizeof *p->plans, p->err);
    for (size_t c = 0; c < e->column_count && places && p->table->plans; c++) {
        cd_column *column = &e->columns[c];
        cd_column_plan *plan = &p->table->plans[c];
        *plan = p->plans[column->position];
        if (!plan->forced && !(column->roles & (FEATURE | CROSSED | TARGET)))
            plan->forced = CD_CATEGORY;
        column->name = cd_encoding_keep(e, column->name, p->err);
        column->quantiles = column->basis ? (size_t)p->options->knots : 0;
        places[column->position] = c;
    }
    for (size_t i = 0; places && i < p->cross_count; i++)
        for (int f = 0; f < p->crosses[i].count; f++)
            p->crosses[i].factors[f].column = (int)places[p->crosses[i].factors[f].column];
    free(places);
}

static const char **keep_strings(cd_encoding *encoding, const char **strings, size_t count, cd_error *err)
{
    const char **copies = count > 0 ? cd_pool_allocate(&encoding->pool, count, sizeof *copies, err) : NULL;
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = cd_encoding_keep(encoding, strings[i], err);
    return copies;
}

/* What the options give, or else what `usual` has. */
static cd_status keep_habits(const cd_tabular *table, const cd_table_habits *usual, cd_encoding *e,
                             cd_error *err)
{
    const cd_table_habits *given = &table->reading.given, *header = given->header ? given : usual,
                          *missing = given->missing_count > 0 ? given : usual;
    e->habits = (cd_table_habits){
        .separator = usual->separator,
        .ignores_quotes = table->reading.quoting_is_given ? given->ignores_quotes : usual->ignores_quotes,
        .encoding = cd_encoding_keep(e, given->encoding ? given->encoding : usual->encoding, err),
        .date_format = cd_encoding_keep(e, given->date_format ? given->date_format : usual->date_format, err),
        .header_count = header->header_count,
        .header = keep_strings(e, header->header, header->header_count, err),
        .missing_count = missing->missing_count,
        .missing = keep_strings(e, missing->missing, missing->missing_count, err)};
    e->unicode = cd_encoding_keep(e, cd_unicode_version(), err);
    return err->status;
}

cd_status cd_plan_by_options(cd_tabular *table, const cd_header *header, cd_encoding *encoding, cd_error *err)
{
    const cd_table_options *o = table->use.options;
    planner p = {table, o, header, encoding, .err = err};
    p.columns = cd_pool_allocate(&encoding->pool, header->width, sizeof *p.columns, err);
    p.plans = cd_allocate(header->width, sizeof *p.plans, err);
    p.is_named = cd_allocate(header->width, sizeof *p.is_named, err);
    if (p.columns && p.plans && p.is_named) {
        for (size_t i = 0; i < header->width; i++)
            p.columns[i] =
                (cd_column){header->columns[i].name, cd_name_id(header->columns[i].folded), .position = i};
        give_roles(&p);
        for (size_t i = 0; i < o->cross.count && err->status == CD_OK; i++)
            take_crosses(&p, o->cross.items[i]);
        force_kind(&p, "numeric", o->numeric, CD_NUMBER, CD_LINEAR);
        force_kind(&p, "categorical", o->categorical, CD_CATEGORY, CD_LINEAR);
        force_kind(&p, "text", o->text, CD_TEXT, CD_LINEAR);
        force_kind(&p, "date", o->date, CD_DATE, CD_LINEAR);
        force_kind(&p, "bins", o->bins, CD_NUMBER, CD_BINNED);
        force_kind(&p, "spline", o->spline, CD_NUMBER, CD_SPLINE);
        for (size_t i = 0; i < o->reference.count; i++)
            take_reference(&p, o->reference.items[i]);
        settle_targets(&p);
        keep_used_columns(&p);
    }
    encoding->terms = cd_pool_adopt(&encoding->pool, p.crosses, err);
    encoding->term_count = encoding->terms ? p.cross_count : 0;
    free(p.plans);
    free(p.is_named);
    free(p.matches.items);
    free(p.matches.lacking);
    return keep_habits(table, &(cd_table_habits){.separator = header->separator}, encoding, err);
}

cd_status cd_plan_like(cd_tabular *table, const cd_encoding *like, cd_encoding *e, cd_error *err)
{
    const unsigned inherited = ~(1U << CD_FOLD | 1U << CD_GROUP);
    e->columns = cd_pool_allocate(&e->pool, like->column_count, sizeof *e->columns, err);
    e->terms = cd_pool_allocate(&e->pool, like->term_count, sizeof *e->terms, err);
    table->plans = cd_pool_allocate(&table->pool, like->column_count, sizeof *table->plans, err);
    for (; e->column_count < like->column_count && err->status == CD_OK; e->column_count++) {
        const cd_column *old = &like->columns[e->column_count];
        cd_column_plan *plan = &table->plans[e->column_count];
        e->columns[e->column_count] = (cd_column){.name = cd_encoding_keep(e, old->name, err),
                                                  .id = old->id,
                                                  .position = e->column_count,
                                                  .roles = old->kind == CD_EMPTY ? 0 : old->roles & inherited,
                                                  .basis = old->basis,
                                                  .quantiles = old->quantiles};
        plan->forced = old->kind;
        plan->usual = old->notation;
        memcpy((void *)plan->references, (const void *)old->references, sizeof plan->references);
    }
    for (size_t t = 0; t < like->term_count && err->status == CD_OK; t++)
        if (like->terms[t].count > 1)
            e->terms[e->term_count++] = like->terms[t];
    return keep_habits(table, &like->habits, e, err);
}
