#include "features/names.h"

#include "features/keys.h"
#include "features/state.h"
#include "io/text/format.h"

#include <stdio.h>
#include <stdlib.h>

/* A feature, and one weight's part in it. */
typedef struct {
    cd_term term; /* with no factors for the bias */
    int position; /* of that term in the encoding, or -1 */
    const char *levels[CD_MOST_FACTORS];
    double ranks[CD_MOST_FACTORS]; /* order the levels, unless they are NaN */
    uint64_t key;
    size_t from;
    double factor;
} share;

/* Returns false if the key has no name. */
static bool look_up(const cd_encoding *e, size_t entry, share *s)
{
    const cd_vocabulary *v = &e->vocabulary;
    if (entry == v->count)
        return false;
    *s = (share){.term = e->terms[v->terms[entry]],
                 .position = (int)v->terms[entry],
                 .levels = {"", "", ""},
                 .key = v->keys[entry],
                 .factor = 1};
    const char *level = v->text + v->starts[entry];
    for (int f = 0; f < s->term.count; level += strlen(level) + 1)
        s->levels[f++] = level;
    return true;
}

int cd_term_of(const cd_encoding *encoding, uint64_t key)
{
    const size_t entry = cd_vocabulary_find(&encoding->vocabulary, key);
    return entry < encoding->vocabulary.count ? (int)encoding->vocabulary.terms[entry] : -1;
}

static int compare_with_column(const void *name, const void *column)
{
    return cd_compare_names(name, ((const cd_column *)column)->name);
}

/* Whether a column's name could be taken for the bias, or for a level, part or cross of another. */
static bool is_confusable(const cd_encoding *e, const char *name)
{
    char start[256];
    for (const char *mark = name; (mark = strpbrk(mark, "=:.")) && mark - name < (int)sizeof start; mark++) {
        *(char *)mempcpy(start, name, (size_t)(mark - name)) = 0;
        const cd_column *other =
            bsearch(start, e->columns, e->column_count, sizeof *other, compare_with_column);
        if (other && (*mark != '.' || other->kind == CD_DATE) && !cd_has_role(other, CD_TARGET))
            return true;
    }
    return strcmp(name, "bias") == 0;
}

static void print_part(FILE *out, const char *text, bool is_quoted)
{
    (void)fprintf(out, is_quoted ? "\"%s\"" : "%s", text);
}

/* A term's name, if the levels are NULL. */
static void print_name(FILE *out, const cd_encoding *e, const share *s)
{
    if (s->term.count == 0)
        (void)fputs(s->position < 0 && s->key != 0 ? cd_integer_text(s->key).text : "bias", out);
    for (int f = 0; f < s->term.count; f++) {
        const cd_term_factor factor = s->term.factors[f];
        const cd_column *column = &e->columns[factor.column];
        const char *level = s->levels[f], *colon = level ? strchr(level, ':') : NULL;
        (void)fputs(f > 0 ? ":" : "", out);
        print_part(out, column->name, is_confusable(e, column->name));
        if (factor.part != CD_WHOLE_CELL)
            (void)fprintf(out, ".%s", cd_part_names[factor.part]);
        if (!level || (*level && cd_is_slope(e, factor)))
            continue;
        if (*level && column->kind == CD_VECTOR) {
            (void)fprintf(out, "[%s]", level);
            continue;
        }
        (void)fputc('=', out);
        print_part(out, *level ? level : "(missing)",
                   strcmp(level, "(missing)") == 0 || (colon && strchr(colon, '=')));
    }
}

static char *name_of(const cd_encoding *e, const share *s, cd_error *err)
{
    char *name = NULL;
    size_t size;
    FILE *out = open_memstream(&name, &size);
    if (out)
        print_name(out, e, s);
    if (out && fclose(out) == 0)
        return name;
    free(name);
    cd_fail(err, "out of memory");
    return NULL;
}

char *cd_term_name(const cd_encoding *encoding, int term, cd_error *err)
{
    return name_of(encoding, &(share){.term = encoding->terms[term]}, err);
}

char *cd_feature_name(const cd_encoding *encoding, uint64_t key, cd_error *err)
{
    share s = {.position = -1, .key = key};
    look_up(encoding, cd_vocabulary_find(&encoding->vocabulary, key), &s);
    return name_of(encoding, &s, err);
}

double cd_key_scale(const cd_encoding *encoding, uint64_t key)
{
    share s = {0};
    double scale = 1;
    look_up(encoding, cd_vocabulary_find(&encoding->vocabulary, key), &s);
    for (int f = 0; f < s.term.count; f++)
        if (cd_is_slope(encoding, s.term.factors[f]) && *s.levels[f])
            scale *= encoding->columns[s.term.factors[f].column].scale;
    return scale;
}

/* From one encoding's features to another's, or to the raw cells. */
typedef struct {
    const cd_encoding *from, *to; /* `to` is NULL for the raw cells */
    share *items;
    size_t count, capacity;
    cd_error *err;
} expansion;

static uint64_t key_of(const cd_encoding *e, const share *s)
{
    uint64_t sum = 0;
    for (int f = 0; f < s->term.count; f++)
        sum += cd_level_key(cd_factor_seed(&e->columns[s->term.factors[f].column], s->term.factors[f].part),
                            s->levels[f], strlen(s->levels[f]));
    return s->term.count > 0 ? cd_joint_key(sum, s->term.count) : 0;
}

/* The position in `e` of the term whose factors are those of `term` in `of`, or -1. */
static int find_term(const cd_encoding *e, const cd_encoding *of, const cd_term *term)
{
    /* Those of one factor come first, by column. */
    cd_range range = {0, (int64_t)e->term_count};
    const char *name = of->columns[term->factors[0].column].name;
    CD_BISECT(range, e->terms[middle].count == 1 &&
                         (term->count > 1 ||
                          cd_compare_names(e->columns[e->terms[middle].factors[0].column].name, name) < 0));
    const int64_t end = term->count > 1 ? (int64_t)e->term_count
                                        : CD_MIN(range.first + CD_PART_COUNT, (int64_t)e->term_count);
    for (int64_t t = range.first; t < end; t++) {
        int shared = 0;
        for (int f = 0; f < term->count; f++)
            for (int g = 0; g < e->terms[t].count; g++)
                shared +=
                    of->columns[term->factors[f].column].id == e->columns[e->terms[t].factors[g].column].id &&
                    term->factors[f].part == e->terms[t].factors[g].part;
        if (shared == term->count && shared == e->terms[t].count)
            return (int)t;
    }
    return -1;
}

static share without(share s, int f)
{
    for (s.term.count--; f < s.term.count; f++) {
        s.term.factors[f] = s.term.factors[f + 1];
        s.levels[f] = s.levels[f + 1];
    }
    s.position = -1;
    return s;
}

/* The column's scaling in the term `wanted` of the other encoding. Returns false if it is no slope there. */
static bool scaling_in(const expansion *x, int wanted, const cd_column *old, cd_column *scaling)
{
    *scaling = (cd_column){.scale = 1};
    for (int f = 0; x->to && wanted >= 0 && f < x->to->terms[wanted].count; f++) {
        const cd_term_factor factor = x->to->terms[wanted].factors[f];
        if (x->to->columns[factor.column].id == old->id && cd_is_slope(x->to, factor)) {
            *scaling = x->to->columns[factor.column];
            scaling->centre = x->to->terms[wanted].centred ? scaling->centre : 0;
            return true;
        }
    }
    return !x->to;
}

/* With z = (x - centre) / scale, and x the mean where it is missing:
 *     z = z' scale' / scale + missing (mean - mean') / scale + (centre' - centre) / scale.
 * A product of such numbers has a feature for each choice of one part from each. */
static void expand(expansion *x, share s, int f, int wanted)
{
    while (f >= 0 && !(cd_is_slope(x->from, s.term.factors[f]) && *s.levels[f]))
        f--;
    if (f < 0) {
        s.key = s.term.count > 0 || s.position >= 0 || s.levels[0] ? key_of(x->from, &s) : s.key;
        if (cd_reserve(&x->items, &x->capacity, x->count + 1, sizeof s, x->err) == CD_OK)
            x->items[x->count++] = s;
        return;
    }
    const cd_column *old = &x->from->columns[s.term.factors[f].column];
    cd_column other;
    if (!scaling_in(x, wanted, old, &other))
        return;
    share value = s, flag = s, rest = without(s, f);
    value.factor *= other.scale / old->scale;
    flag.factor *= (old->mean - other.mean) / old->scale;
    flag.levels[f] = "";
    rest.factor *= (other.centre - (s.term.centred ? old->centre : 0)) / old->scale;
    expand(x, value, f - 1, wanted);
    if (old->has_missing || other.has_missing ||
        cd_vocabulary_find(&x->from->vocabulary, key_of(x->from, &flag)) < x->from->vocabulary.count)
        expand(x, flag, f - 1, wanted);
    if (rest.factor != 0)
        expand(x, rest, f - 1, wanted);
}

/* The first share is the bias's. */
static cd_status expand_all(expansion *x, const uint64_t *keys, size_t count)
{
    const cd_vocabulary *v = &x->from->vocabulary;
    expand(x, (share){.position = -1, .from = count, .factor = 1}, -1, -1);
    for (size_t i = 0, entry = 0; i < count && x->err->status == CD_OK; i++) {
        while (entry < v->count && v->keys[entry] < keys[i])
            entry++;
        share s = {.position = -1, .key = keys[i], .factor = 1};
        const bool has_name = entry < v->count && v->keys[entry] == keys[i] && look_up(x->from, entry, &s);
        s.from = i;
        int last_slope = -1;
        for (int f = 0; has_name && f < s.term.count; f++)
            last_slope = cd_is_slope(x->from, s.term.factors[f]) ? f : last_slope;
        expand(x, s, last_slope, x->to && last_slope >= 0 ? find_term(x->to, x->from, &s.term) : -1);
    }
    return x->err->status;
}

/* Puts its factors in the order of its term, and ranks its levels. */
static void put_in_place(const cd_encoding *e, share *s)
{
    if (s->position < 0 && s->term.count > 0 && (s->position = find_term(e, e, &s->term)) >= 0) {
        const share old = *s;
        s->term = e->terms[s->position];
        for (int f = 0; f < old.term.count; f++)
            for (int g = 0; g < old.term.count; g++)
                if (old.term.factors[g].column == s->term.factors[f].column &&
                    old.term.factors[g].part == s->term.factors[f].part)
                    s->levels[f] = old.levels[g];
    }
    static const char week[] = "MonTueWedThuFriSatSun";
    for (int f = 0; f < s->term.count; f++) {
        const char *level = s->levels[f],
                   *day = s->term.factors[f].part == CD_WEEKDAY ? strstr(week, level) : NULL;
        const bool is_bin = e->columns[s->term.factors[f].column].basis == CD_BINNED && *level == '[';
        const cd_cell cell = cd_text_cell(level, strlen(level));
        s->ranks[f] = day      ? (double)(day - week)
                      : is_bin ? strtod(level + 1, NULL)
                               : cd_read_any_number(&cell).first;
    }
}

static int compare_levels(const share *a, const share *b, int f)
{
    const double x = a->ranks[f], y = b->ranks[f];
    if (!*a->levels[f] || !*b->levels[f])
        return !*a->levels[f] - !*b->levels[f];
    const int order = isnan(x) != isnan(y) ? (isnan(x) ? 1 : -1)
                      : isnan(x)           ? cd_compare_names(a->levels[f], b->levels[f])
                                           : (x > y) - (x < y);
    return order != 0 ? order : strcmp(a->levels[f], b->levels[f]);
}

static int by_place(const void *one, const void *other)
{
    const share *a = *(const share *const *)one, *b = *(const share *const *)other;
    int order = (a->position > b->position) - (a->position < b->position);
    for (int f = 0; order == 0 && a->position >= 0 && f < a->term.count; f++)
        order = compare_levels(a, b, f);
    order = order != 0 ? order : cd_compare_keys(&a->key, &b->key);
    return order != 0 ? order : (a->from > b->from) - (a->from < b->from);
}

static cd_status list_features(const cd_encoding *e, share *const *shares, size_t count, cd_raw_scale *raw,
                               cd_error *err)
{
    size_t size;
    raw->keys = cd_allocate(count, sizeof *raw->keys, err);
    raw->terms = cd_allocate(count, sizeof *raw->terms, err);
    raw->names = cd_allocate(count, sizeof *raw->names, err);
    raw->contributions = cd_allocate(count, sizeof *raw->contributions, err);
    FILE *names = err->status == CD_OK ? open_memstream(&raw->text, &size) : NULL;
    for (size_t i = 0; names && i < count; i++) {
        const share *s = shares[i];
        if (i == 0 || s->key != shares[i - 1]->key) {
            raw->keys[raw->count] = s->key;
            raw->terms[raw->count++] = s->position;
            print_name(names, e, s);
            (void)fputc(0, names);
        }
        raw->contributions[raw->contribution_count++] = (cd_contribution){raw->count - 1, s->from, s->factor};
    }
    if (!names || fclose(names) != 0)
        return cd_fail(err, "out of memory");
    char *name = raw->text;
    for (size_t i = 0; i < raw->count; name += strlen(name) + 1)
        raw->names[i++] = name;
    return CD_OK;
}

cd_status cd_raw_scale_of(const cd_encoding *encoding, const uint64_t *keys, size_t count, cd_raw_scale *raw,
                          cd_error *err)
{
    expansion x = {.from = encoding, .err = err};
    share **order = expand_all(&x, keys, count) == CD_OK ? cd_allocate(x.count, sizeof(share *), err) : NULL;
    for (size_t i = 0; order && i < x.count; i++)
        put_in_place(encoding, order[i] = &x.items[i]);
    if (order) {
        qsort((void *)order, x.count, sizeof(share *), by_place);
        list_features(encoding, order, x.count, raw, err);
    }
    free((void *)order);
    free(x.items);
    return err->status;
}

static void add_weights(double *to, const cd_model *model, size_t from, double factor)
{
    const double *weights =
        from == model->count ? model->bias : model->weights + from * (size_t)model->outputs;
    for (int k = 0; k < model->outputs; k++)
        to[k] += factor * weights[k];
}

double *cd_raw_weights(const cd_raw_scale *raw, const cd_model *model, cd_error *err)
{
    double *weights = cd_allocate(raw->count, (size_t)model->outputs * sizeof *weights, err);
    for (const cd_contribution *c = raw->contributions;
         weights && c < raw->contributions + raw->contribution_count; c++)
        add_weights(weights + c->to * (size_t)model->outputs, model, c->from, c->factor);
    return weights;
}

void cd_raw_scale_free(cd_raw_scale *raw)
{
    free(raw->keys);
    free(raw->terms);
    free((void *)raw->names);
    free(raw->contributions);
    free(raw->text);
    *raw = (cd_raw_scale){0};
}

/* Gives a zeroed model all but its keys, weights and bias. */
static cd_status copy_outputs(const cd_model *from, cd_model *to, cd_error *err)
{
    *to = (cd_model){.loss = from->loss,
                     .scheme = from->scheme,
                     .outputs = from->outputs,
                     .class_count = from->class_count,
                     .classes = cd_copy_of(from->classes, (size_t)from->class_count, sizeof(double), err),
                     .alpha = from->alpha,
                     .lambda = from->lambda,
                     .needs_offsets = from->needs_offsets};
    return cd_name_list_copy(&from->names, &to->names, err);
}

cd_status cd_raw_model(const cd_model *model, cd_raw_scale *raw, cd_model *listed, cd_error *err)
{
    const size_t outputs = (size_t)model->outputs;
    if (cd_raw_scale_of(model->encoding, model->keys, model->count, raw, err) != CD_OK ||
        copy_outputs(model, listed, err) != CD_OK || cd_model_allocate(listed, raw->count - 1, err) != CD_OK)
        return err->status;
    memcpy(listed->keys, raw->keys + 1, listed->count * sizeof *raw->keys);
    for (const cd_contribution *c = raw->contributions; c < raw->contributions + raw->contribution_count; c++)
        add_weights(c->to == 0 ? listed->bias : listed->weights + (c->to - 1) * outputs, model, c->from,
                    c->factor);
    return CD_OK;
}

static int by_key(const void *one, const void *other)
{
    const share *a = one, *b = other;
    return a->key != b->key ? cd_compare_keys(&a->key, &b->key) : (a->from > b->from) - (a->from < b->from);
}

cd_status cd_model_reencode(const cd_model *from, const cd_encoding *encoding, cd_model *to, cd_error *err)
{
    expansion x = {.from = from->encoding, .to = encoding, .err = err};
    if (copy_outputs(from, to, err) == CD_OK && expand_all(&x, from->keys, from->count) == CD_OK &&
        cd_model_allocate(to, x.count, err) == CD_OK) {
        qsort(x.items, x.count, sizeof *x.items, by_key);
        to->count = 0;
        for (const share *s = x.items; s < x.items + x.count; s++) {
            if (s->key != 0 && (to->count == 0 || to->keys[to->count - 1] != s->key))
                to->keys[to->count++] = s->key;
            add_weights(s->key == 0 ? to->bias : to->weights + (to->count - 1) * (size_t)to->outputs, from,
                        s->from, s->factor);
        }
    }
    free(x.items);
    return err->status;
}
