#include "features/entries.h"

#include "features/keys.h"
#include "io/text/format.h"
#include "io/text/scan.h"

#include <stdio.h>
#include <stdlib.h>

enum { SPLINE_DEGREE = 3 };

typedef enum { LEVEL, SLOPE, BIN, DATE_PART, SPLINE, WORDS, VECTOR, SET, NO_SHORTCUT } method;

typedef struct {
    method method;
    cd_part part;
    size_t column;
    uint64_t seed, reference; /* the key of the level that has no feature, or 0 */
    uint64_t value_key, missing_key;
    double unit, centre, inverse_scale, mean; /* the number is x / unit */
    char (*names)[CD_SPELLING_BYTES];         /* of its bins, splines or places */
    uint64_t *keys;                           /* likewise */
    double *knots;                            /* of a spline, with three more at each end */
} factor;

typedef struct {
    int count;
    const factor *factors;
} step;

/* What a term of one number or one category needs, in few bytes. Any other has the method NO_SHORTCUT. */
typedef struct {
    method method;
    uint32_t column;
    uint64_t key; /* of a number; the seed of a category */
    union {
        uint64_t reference;
        double centre;
    };
    union {
        double inverse_scale;
        struct {
            uint32_t place; /* among the categories */
            uint32_t run;   /* the terms from this one on that are categories without a reference */
        };
    };
} shortcut;

/* Tools write a truth in several ways, so a column whose levels are one such pair takes the others too. */
enum { AS_WORDS = 1, AS_DIGITS = 2, AS_OTHERS = 4 };

/* What a category's known levels have in common. */
typedef struct {
    int code_width; /* the digits of its padded codes, or 0 */
    bool is_padded;
    unsigned truths; /* how they are written: AS_WORDS or AS_DIGITS alone, if they are truths */
} habit;

struct cd_recipe {
    shortcut *shortcuts;  /* for each term, and one more */
    uint32_t *categories; /* the terms whose shortcuts have the method LEVEL */
    size_t category_count;
    const cd_encoding *encoding;
    cd_key_set *words;
    bool learns, has_values;
    step *steps;   /* for each term */
    habit *habits; /* for each column */
    size_t most;   /* entries of a row, but for words and sets */
    cd_pool pool;
};

static method method_of(const cd_column *column, cd_part part)
{
    static const method by_kind[CD_KIND_COUNT] = {
        [CD_NUMBER] = SLOPE, [CD_DATE] = SLOPE,    [CD_CATEGORY] = LEVEL,
        [CD_TEXT] = WORDS,   [CD_VECTOR] = VECTOR, [CD_SET] = SET};
    return part != CD_WHOLE_CELL ? DATE_PART
           : column->basis       ? (column->basis == CD_BINNED ? BIN : SPLINE)
                                 : by_kind[column->kind];
}

/* Beyond its ends, the knots go on at the spacing that they have there, as in scikit-learn. */
static double *extend_knots(cd_recipe *r, const cd_column *column, cd_error *err)
{
    const size_t count = column->length;
    double *knots = cd_pool_allocate(&r->pool, count + (size_t)2 * SPLINE_DEGREE, sizeof *knots, err);
    if (!knots || count < 2)
        return knots;
    const double *own = memcpy(knots + SPLINE_DEGREE, column->knots, count * sizeof *knots);
    for (int i = 1; i <= SPLINE_DEGREE; i++) {
        knots[SPLINE_DEGREE - i] = own[0] - i * (own[1] - own[0]);
        knots[SPLINE_DEGREE + count - 1 + (size_t)i] = own[count - 1] + i * (own[count - 1] - own[count - 2]);
    }
    return knots;
}

static void name_levels(cd_recipe *r, const cd_column *column, factor *f, cd_error *err)
{
    const size_t count = f->method == BIN      ? CD_MAX(column->length, 2) - 1
                         : f->method == SPLINE ? column->length + SPLINE_DEGREE - 1
                                               : column->length;
    f->names = cd_pool_allocate(&r->pool, count, sizeof *f->names, err);
    f->keys = cd_pool_allocate(&r->pool, count, sizeof *f->keys, err);
    for (size_t i = 0; f->names && f->keys && i < count; i++) {
        if (f->method == BIN)
            cd_name_bin(column, i, f->names[i]);
        else
            (void)snprintf(f->names[i], sizeof *f->names, f->method == SPLINE ? "spline(%zu)" : "%zu",
                           i + (f->method == SPLINE));
        f->keys[i] = cd_level_key(f->seed, f->names[i], strlen(f->names[i]));
    }
}

static factor compile(cd_recipe *r, const cd_term *term, cd_term_factor of_term, cd_error *err)
{
    const cd_column *column = &r->encoding->columns[of_term.column];
    const uint64_t seed = cd_factor_seed(column, of_term.part);
    const char *reference = of_term.has_reference ? column->references[of_term.part] : NULL;
    factor f = {.method = method_of(column, of_term.part),
                .part = of_term.part,
                .column = (size_t)of_term.column,
                .seed = seed,
                .reference = reference ? cd_level_key(seed, reference, strlen(reference)) : 0,
                .value_key = cd_level_key(seed, CD_VALUE_LEVEL, strlen(CD_VALUE_LEVEL)),
                .missing_key = cd_level_key(seed, "", 0),
                .unit = column->kind == CD_DATE ? CD_DAY_SECONDS : 1,
                .centre = term->centred ? column->centre : 0,
                .inverse_scale = 1 / column->scale,
                .mean = column->mean};
    if (f.method == BIN || f.method == SPLINE || f.method == VECTOR)
        name_levels(r, column, &f, err);
    f.knots = f.method == SPLINE ? extend_knots(r, column, err) : NULL;
    r->has_values |= f.method == SLOPE || f.method == SPLINE || f.method == WORDS || f.method == VECTOR;
    r->most += f.method == VECTOR ? column->length + 1 : f.method == SPLINE ? SPLINE_DEGREE + 2 : 2;
    return f;
}

static shortcut shortcut_of(step s)
{
    const factor *f = s.factors;
    if (s.count == 1 && f->method == LEVEL)
        return (shortcut){LEVEL, (uint32_t)f->column, f->seed, {.reference = f->reference}, {0}};
    if (s.count == 1 && f->method == SLOPE && f->unit == 1)
        return (shortcut){
            SLOPE, (uint32_t)f->column, f->value_key, {.centre = f->centre}, {f->inverse_scale}};
    return (shortcut){.method = NO_SHORTCUT};
}

/* A column has padded codes if its levels of digits alone have one length, and some start with a 0. */
static void note_level(habit *h, const char *level)
{
    enum { MIXED = -1 };
    const size_t digits = strspn(level, "0123456789");
    if (*level)
        h->truths |= strcmp(level, "false") == 0 || strcmp(level, "true") == 0 ? AS_WORDS
                     : *level <= '1' && digits == 1 && !level[1]               ? AS_DIGITS
                                                                               : AS_OTHERS;
    if (digits == 0 || level[digits])
        return;
    const bool agrees = h->code_width == 0 || h->code_width == (int)digits;
    h->code_width = agrees && digits < CD_SPELLING_BYTES - CD_CELL_MARGIN ? (int)digits : MIXED;
    h->is_padded |= *level == '0' && digits > 1;
}

static habit *find_habits(cd_recipe *r, cd_error *err)
{
    const cd_encoding *e = r->encoding;
    habit *habits = cd_pool_allocate(&r->pool, e->column_count, sizeof *habits, err);
    if (!habits)
        return NULL;
    for (size_t i = 0; i < e->vocabulary.count; i++) {
        const cd_term *term = &e->terms[e->vocabulary.terms[i]];
        const char *level = e->vocabulary.text + e->vocabulary.starts[i];
        for (int f = 0; f < term->count; level += ++f < term->count ? strlen(level) + 1 : 0)
            if (e->columns[term->factors[f].column].kind == CD_CATEGORY)
                note_level(&habits[term->factors[f].column], level);
    }
    for (size_t c = 0; c < e->column_count; c++) {
        const char *reference = e->columns[c].references[CD_WHOLE_CELL];
        /* A reference level has no key. Training, which knows no other level yet, takes all as they are. */
        if (reference && habits[c].truths)
            note_level(&habits[c], reference);
        habits[c].code_width = habits[c].is_padded ? CD_MAX(habits[c].code_width, 0) : 0;
    }
    return habits;
}

static void list_categories(cd_recipe *r)
{
    for (size_t t = 0; t < r->encoding->term_count; t++)
        if (r->shortcuts[t].method == LEVEL)
            r->categories[r->shortcuts[t].place = (uint32_t)r->category_count++] = (uint32_t)t;
    for (shortcut *s = r->shortcuts + r->encoding->term_count; s-- > r->shortcuts;)
        if (s->method == LEVEL && s->reference == 0)
            s->run = 1 + (s[1].method == LEVEL ? s[1].run : 0);
}

cd_recipe *cd_recipe_new(const cd_encoding *encoding, cd_key_set *words, bool learns, cd_error *err)
{
    cd_recipe *r = cd_allocate(1, sizeof *r, err);
    if (!r)
        return NULL;
    *r = (cd_recipe){.encoding = encoding, .words = words, .learns = learns};
    size_t count = 0;
    for (size_t t = 0; t < encoding->term_count; t++)
        count += (size_t)encoding->terms[t].count;
    r->steps = cd_pool_allocate(&r->pool, encoding->term_count, sizeof *r->steps, err);
    r->shortcuts = cd_pool_allocate(&r->pool, encoding->term_count + 1, sizeof *r->shortcuts, err);
    r->categories = cd_pool_allocate(&r->pool, encoding->term_count, sizeof *r->categories, err);
    r->habits = find_habits(r, err);
    factor *next = cd_pool_allocate(&r->pool, count, sizeof *next, err);
    for (size_t t = 0; t < encoding->term_count && err->status == CD_OK; t++) {
        const cd_term *term = &encoding->terms[t];
        r->steps[t] = (step){term->count, next};
        for (int f = 0; f < term->count; f++)
            *next++ = compile(r, term, term->factors[f], err);
        r->shortcuts[t] = shortcut_of(r->steps[t]);
    }
    if (err->status == CD_OK) {
        r->shortcuts[encoding->term_count].method = NO_SHORTCUT;
        list_categories(r);
        return r;
    }
    cd_recipe_free(r);
    return NULL;
}

bool cd_recipe_has_values(const cd_recipe *recipe)
{
    return recipe->has_values;
}

void cd_recipe_free(cd_recipe *recipe)
{
    if (recipe)
        cd_pool_free(&recipe->pool);
    free(recipe);
}

/* One term of one row. */
typedef struct {
    const cd_recipe *recipe;
    const cd_row *row;
    cd_entries *entries;
    bool names;
    uint32_t term;
    cd_error *err;
} task;

static cd_status make_room(const cd_recipe *recipe, cd_entries *e, size_t more, cd_error *err)
{
    const size_t needed = e->count + more + recipe->most + 1;
    size_t capacity = e->capacity;
    if (needed > INT32_MAX)
        return cd_fail(err, "a few rows have more entries than the limit of %d", INT32_MAX);
    if (needed > capacity && cd_reserve(&e->keys, &capacity, needed, sizeof *e->keys, err) == CD_OK)
        cd_reserve(&e->values, &e->capacity, needed, sizeof *e->values, err);
    return err->status;
}

static void put(const task *t, uint64_t key, double value, const char *levels, size_t size)
{
    cd_entries *e = t->entries;
    e->keys[e->count] = key;
    e->values[e->count++] = (float)value;
    if (t->names)
        cd_key_set_add(t->recipe->words, e->worker, key, t->term, levels, size, t->err);
}

static const cd_cell *cell_of(const cd_row *row, const factor *f)
{
    return &row->cells[row->binding->columns[f->column].position];
}

static double number_of(const cd_row *row, const factor *f)
{
    const double x = row->numbers[f->column];
    return isnan(x) ? f->mean : f->unit == 1 ? x : x / f->unit;
}

/* What a factor of a cross, or a term with one feature, makes of the row. */
typedef struct {
    uint64_t key;
    double value;
    cd_cell level;
} feature;

static cd_cell as_truth(cd_cell level, unsigned wanted)
{
    static const char truths[][CD_CELL_MARGIN] = {"false", "true", "0", "1", "f", "t", "F", "T"};
    const size_t first = wanted == AS_WORDS ? 0 : 2, end = wanted == AS_WORDS ? CD_LENGTH(truths) : 2;
    for (size_t i = 0; i < end; i++)
        if (level.size == strlen(truths[i]) && memcmp(level.text, truths[i], level.size) == 0)
            return cd_text_cell(truths[first + i % 2], strlen(truths[first + i % 2]));
    return level;
}

/* A typed number has lost the zeros of a code such as 007, as in a frame that was read from the training
 * file. */
cd_cell cd_category_of(const cd_recipe *recipe, const cd_row *row, size_t column,
                       char buffer[CD_SPELLING_BYTES])
{
    const cd_cell *cell = &row->cells[row->binding->columns[column].position],
                  level = cd_level_of(row->table, row->binding, cell, buffer);
    const habit *known = &recipe->habits[column];
    if (known->truths == AS_WORDS || known->truths == AS_DIGITS)
        return as_truth(level, known->truths);
    const size_t width = (size_t)known->code_width;
    if (cell->type == CD_CELL_TEXT || level.size == 0 || level.size >= width)
        return level;
    for (size_t i = 0; i < level.size; i++)
        if (!cd_is_digit(level.text[i]))
            return level;
    memmove(buffer + width - level.size, level.text, level.size);
    return cd_text_cell(memset(buffer, '0', width - level.size), width);
}

static feature feature_of(const task *t, const factor *f, char buffer[CD_SPELLING_BYTES])
{
    const cd_row *row = t->row;
    if (f->method == SLOPE)
        return (feature){f->value_key, (number_of(row, f) - f->centre) * f->inverse_scale,
                         cd_text_cell(CD_VALUE_LEVEL, strlen(CD_VALUE_LEVEL))};
    if (f->method == BIN) {
        const cd_column *column = &t->recipe->encoding->columns[f->column];
        if (isnan(row->numbers[f->column]) && column->has_missing)
            return (feature){f->missing_key, 1, cd_text_cell("", 0)};
        const size_t bin = cd_bin_of(column, number_of(row, f));
        return (feature){f->keys[bin], 1, cd_text_cell(f->names[bin], t->names ? strlen(f->names[bin]) : 0)};
    }
    const char *part = f->method == DATE_PART ? cd_date_level(row->numbers[f->column], f->part) : NULL;
    const cd_cell level =
        part ? cd_text_cell(part, strlen(part)) : cd_category_of(t->recipe, row, f->column, buffer);
    return (feature){cd_level_key(f->seed, level.text, level.size), 1, level};
}

static void put_product(const task *t, step s)
{
    cd_entries *e = t->entries;
    uint64_t sum = 0;
    double value = 1;
    size_t size = 0;
    for (const factor *f = s.factors; f < s.factors + s.count; f++) {
        char buffer[CD_SPELLING_BYTES];
        const feature one = feature_of(t, f, buffer);
        /* A missing date has one flag, which its trend sets. */
        if (one.key == f->reference || (s.count == 1 && f->method == DATE_PART && one.key == f->missing_key))
            return;
        sum += one.key;
        value *= one.value;
        if (t->names &&
            cd_reserve(&e->levels, &e->level_capacity, size + one.level.size + 1, 1, t->err) == CD_OK) {
            *(char *)mempcpy(e->levels + size, one.level.text, one.level.size) = 0;
            size += one.level.size + 1;
        }
    }
    if (t->err->status == CD_OK)
        put(t, cd_joint_key(sum, s.count), value, e->levels, size - 1);
}

/* The four cubic B-splines that are not 0 at x, by de Boor's recurrence. */
static void put_splines(const task *t, const factor *f)
{
    const cd_column *column = &t->recipe->encoding->columns[f->column];
    if (column->length < 2)
        return;
    const double x = fmin(fmax(number_of(t->row, f), column->knots[0]), column->knots[column->length - 1]);
    const size_t bin = cd_bin_of(column, x);
    const double *knot = f->knots + SPLINE_DEGREE + bin;
    double values[SPLINE_DEGREE + 1] = {1};
    for (int degree = 1; degree <= SPLINE_DEGREE; degree++) {
        double carried = 0;
        for (int i = 0; i < degree; i++) {
            const double right = knot[i + 1], left = knot[i + 1 - degree], share = values[i] / (right - left);
            values[i] = carried + (right - x) * share;
            carried = (x - left) * share;
        }
        values[degree] = carried;
    }
    for (size_t i = 0; i <= SPLINE_DEGREE; i++)
        if (values[i] != 0 && f->keys[bin + i] != f->reference)
            put(t, f->keys[bin + i], values[i], f->names[bin + i], strlen(f->names[bin + i]));
}

/* (1 + ln count) (1 + ln((1 + rows) / (1 + rows with the word))), scaled to unit length. A new word counts as
 * if one row had had it. An unknown one has no part in the length, and is passed on as 0, to be counted. */
static void put_words(const task *t, const factor *f)
{
    const cd_recipe *r = t->recipe;
    cd_entries *e = t->entries;
    const cd_cell *cell = cell_of(t->row, f);
    char buffer[CD_SPELLING_BYTES];
    const cd_cell text = cd_spell_cell(cell, buffer);
    if (cd_is_declared_missing(t->row->table, cell) ||
        cd_find_words(&text, f->seed, &e->tokens, t->err) != CD_OK ||
        make_room(r, e, e->tokens.count, t->err) != CD_OK ||
        cd_reserve(&e->sizes, &e->size_capacity, e->tokens.count, sizeof *e->sizes, t->err) != CD_OK)
        return;
    const cd_token *tokens = e->tokens.items;
    for (size_t i = 0; i < e->tokens.count; i++) {
        __builtin_prefetch((const void *)&r->words->slots[cd_key_set_home(r->words, tokens[i].key)]);
        __builtin_prefetch((const void *)&r->words->counts[cd_key_set_home(r->words, tokens[i].key)]);
    }
    double squares = 0;
    for (size_t i = 0; i < e->tokens.count; i++) {
        bool is_known;
        const size_t slot = cd_key_set_slot(r->words, tokens[i].key, &is_known);
        const uint64_t rows = is_known ? CD_MAX(r->words->counts[slot], 1) : 1;
        const double rarity = 1 + log((double)(1 + r->encoding->rows) / (double)(1 + rows));
        e->sizes[i] = !is_known && !r->learns ? 0
                      : tokens[i].count > 1   ? (1 + log(tokens[i].count)) * rarity
                                              : rarity;
        squares += e->sizes[i] * e->sizes[i];
    }
    const double scale = squares > 0 ? 1 / sqrt(squares) : 0;
    for (size_t i = 0; i < e->tokens.count; i++)
        if (e->sizes[i] != 0 || !tokens[i].is_pair)
            put(t, tokens[i].key, e->sizes[i] * scale, e->tokens.text.text + tokens[i].start, tokens[i].size);
}

static void put_set(const task *t, const factor *f, const cd_cell *list)
{
    cd_entries *e = t->entries;
    cd_tokens_start(&e->tokens, list->size, t->err);
    for (size_t i = 0; i < list->size && t->err->status == CD_OK; i++) {
        char buffer[CD_SPELLING_BYTES];
        const cd_cell level = cd_level_of(t->row->table, t->row->binding, &list->items[i], buffer);
        cd_tokens_add(&e->tokens, f->seed, &level, t->err);
    }
    if (make_room(t->recipe, e, e->tokens.count, t->err) == CD_OK)
        for (const cd_token *token = e->tokens.items; token < e->tokens.items + e->tokens.count; token++)
            put(t, token->key, 1, e->tokens.text.text + token->start, token->size);
}

static void put_vector(const task *t, const factor *f, const cd_cell *list)
{
    for (size_t i = 0; i < list->size; i++) {
        const cd_cell *item = &list->items[i];
        const double x = item->type == CD_CELL_FLOAT ? item->number : cd_read_number(item).first;
        if (x != 0)
            put(t, f->keys[i], x, f->names[i], t->names ? strlen(f->names[i]) : 0);
    }
}

static void put_term(const task *t, step s)
{
    const factor *f = s.factors;
    const cd_cell *cell = cell_of(t->row, f);
    if (s.count > 1 || f->method <= DATE_PART)
        put_product(t, s);
    else if (f->method == SPLINE)
        put_splines(t, f);
    else if (f->method == WORDS)
        put_words(t, f);
    else if (cell->size > 0)
        (f->method == SET ? put_set : put_vector)(t, f, cell);
    const bool is_missing = f->method == SLOPE || f->method == SPLINE ? isnan(t->row->numbers[f->column])
                            : f->method == VECTOR                     ? cell->size == 0
                                                                      : f->method == SET && cd_is_empty(cell);
    if (s.count == 1 && is_missing)
        put(t, f->missing_key, 1, "", 0);
}

static __attribute__((noinline)) uint64_t hash_any_level(const cd_recipe *recipe, const cd_row *row,
                                                         const shortcut *s)
{
    char buffer[CD_SPELLING_BYTES];
    const cd_cell level = cd_category_of(recipe, row, s->column, buffer);
    return cd_level_key(s->key, level.text, level.size);
}

/* Takes cells while they are plain levels, and returns how many it took. */
static __attribute__((flatten, noinline)) size_t hash_plain_levels(uint64_t seed, const cd_cell *cell,
                                                                   size_t width, size_t count, uint64_t *key,
                                                                   size_t stride)
{
    size_t left = count;
    for (; left > 0 && cd_is_plain_level(cell); left--, cell += width, key += stride)
        *key = cd_level_key(seed, cell->text, CD_MIN(cell->size, sizeof(cd_bytes)));
    return count - left;
}

cd_status cd_hash_levels(const cd_recipe *recipe, const cd_tabular *table, const cd_binding *binding,
                         const cd_cell_block *block, cd_entries *e, cd_error *err)
{
    const size_t stride = recipe->category_count, width = block->header->width;
    if (cd_reserve(&e->level_keys, &e->level_key_capacity, block->count * stride + 1, sizeof *e->level_keys,
                   err) != CD_OK)
        return err->status;
    for (size_t place = 0; place < stride; place++) {
        const shortcut *s = &recipe->shortcuts[recipe->categories[place]];
        const cd_cell *column = block->cells + binding->columns[s->column].position;
        uint64_t *keys = e->level_keys + place;
        for (size_t i = 0; i < block->count; i++) {
            if (table->missing_count == 0 && recipe->habits[s->column].truths != AS_WORDS)
                i += hash_plain_levels(s->key, column + i * width, width, block->count - i, keys + i * stride,
                                       stride);
            if (i < block->count)
                keys[i * stride] =
                    hash_any_level(recipe, &(cd_row){table, binding, block->cells + i * width, NULL, i}, s);
        }
    }
    return CD_OK;
}

/* Takes the terms from `term` on while they are of the two usual sorts, and returns the first that is not. */
static __attribute__((noinline)) size_t put_plain_terms(const cd_recipe *recipe, const cd_row *row,
                                                        size_t term, cd_entries *e)
{
    const double *numbers = row->numbers;
    const uint64_t *level_keys = e->level_keys + row->index * recipe->category_count;
    uint64_t *keys = e->keys + e->count;
    float *values = e->values + e->count;
    const shortcut *next = recipe->shortcuts + term;
    for (;;) {
        if (next->method == SLOPE && !isnan(numbers[next->column])) {
            *keys++ = next->key;
            *values++ = (float)((numbers[next->column] - next->centre) * next->inverse_scale);
            next++;
            continue;
        }
        if (next->method != LEVEL)
            break;
        const size_t count = next->run > 0 ? next->run : level_keys[next->place] != next->reference;
        memcpy(keys, level_keys + next->place, count * sizeof *keys);
        for (size_t i = 0; recipe->has_values && i < count; i++)
            values[i] = 1;
        keys += count;
        values += count;
        next += CD_MAX(next->run, 1);
    }
    e->count = (size_t)(keys - e->keys);
    return (size_t)(next - recipe->shortcuts);
}

cd_status cd_add_entries(const cd_recipe *recipe, const cd_row *row, bool names, cd_entries *e, cd_error *err)
{
    const size_t terms = recipe->encoding->term_count;
    make_room(recipe, e, 0, err);
    for (size_t term = 0; term < terms && err->status == CD_OK; term++) {
        const size_t first = e->count, first_term = term;
        term = put_plain_terms(recipe, row, term, e);
        /* Unless a reference level has put them out of step, only the terms whose keys are new need names. */
        const bool are_in_step = e->count - first == term - first_term;
        for (size_t plain = first_term; names && plain < term; plain++) {
            const size_t count = e->count;
            if (!are_in_step || !cd_key_set_has(recipe->words, e->keys[first + (plain - first_term)]))
                put_term(&(task){recipe, row, e, true, (uint32_t)plain, err}, recipe->steps[plain]);
            e->count = count;
        }
        if (term < terms)
            put_term(&(task){recipe, row, e, names, (uint32_t)term, err}, recipe->steps[term]);
    }
    return err->status;
}

bool cd_name_level(const cd_recipe *recipe, const cd_row *row, size_t term, uint64_t key, int worker,
                   cd_error *err)
{
    const shortcut *s = &recipe->shortcuts[CD_MIN(term, recipe->encoding->term_count)];
    const cd_cell *cell = s->method == LEVEL ? &row->cells[row->binding->columns[s->column].position] : NULL;
    return cell && cell->type == CD_CELL_TEXT && cd_level_key(s->key, cell->text, cell->size) == key &&
           cd_key_set_add(recipe->words, worker, key, (uint32_t)term, cell->text, cell->size, err) == CD_OK;
}

void cd_entries_free(cd_entries *entries)
{
    free(entries->keys);
    free(entries->values);
    free(entries->sizes);
    free(entries->levels);
    free(entries->level_keys);
    cd_tokens_free(&entries->tokens);
}
