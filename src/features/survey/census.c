/* What a column's cells look like. */
#include "features/survey/survey.h"

#include "features/keys.h"
#include "io/text/scan.h"

#include <stdlib.h>

enum { MOST_DISTINCT = 1024, FIRST_SLOTS = 16, SEVERAL_WORDS = 3, PATIENCE_WITH_DATES = 16 };

static uint32_t *slot_of(const cd_distinct *d, uint32_t hash)
{
    for (uint32_t at = hash >> 1;; at++)
        if (d->slots[at & (d->capacity - 1)] == hash || d->slots[at & (d->capacity - 1)] == 0)
            return &d->slots[at & (d->capacity - 1)];
}

static bool is_sampled(const cd_distinct *d, uint32_t hash)
{
    return hash <= UINT32_MAX >> d->level;
}

static cd_status rebuild(cd_distinct *d, uint32_t capacity, uint32_t level, cd_error *err)
{
    cd_distinct built = {cd_allocate(capacity, sizeof *built.slots, err), 0, capacity, level};
    if (!built.slots)
        return err->status;
    for (uint32_t i = 0; i < d->capacity; i++) {
        if (d->slots[i] != 0 && is_sampled(&built, d->slots[i])) {
            *slot_of(&built, d->slots[i]) = d->slots[i];
            built.count++;
        }
    }
    free(d->slots);
    *d = built;
    return CD_OK;
}

static void insert(cd_distinct *d, uint32_t hash, cd_error *err)
{
    if (2 * d->count >= d->capacity && d->count < MOST_DISTINCT &&
        rebuild(d, CD_MAX(2 * d->capacity, FIRST_SLOTS), d->level, err) != CD_OK)
        return;
    *slot_of(d, hash) = hash;
    d->count++;
    while (d->count > MOST_DISTINCT && rebuild(d, d->capacity, d->level + 1, err) == CD_OK)
        continue;
}

/* `hash` is not 0. */
static inline void add_distinct(cd_distinct *d, uint32_t hash, cd_error *err)
{
    if (is_sampled(d, hash) && (d->count == 0 || *slot_of(d, hash) != hash) && err->status == CD_OK)
        insert(d, hash, err);
}

static uint32_t shorten(uint64_t hash)
{
    return (uint32_t)(hash >> 32) | 1;
}

double cd_distinct_count(const cd_distinct *distinct)
{
    return ldexp(distinct->count, (int)distinct->level);
}

static void note_first(struct cd_first *first, uint64_t place, cd_readings value)
{
    if (~place > first->place)
        *first = (struct cd_first){~place, value};
}

static inline void count_number(cd_census *c, cd_readings number, uint64_t place, cd_error *err)
{
    const double value = isnan(number.first) ? number.second : number.first;
    c->smallest = c->numbers > 0 ? CD_MIN(c->smallest, value) : value;
    c->largest = c->numbers > 0 ? CD_MAX(c->largest, value) : value;
    c->numbers++;
    c->is_padded |= number.is_padded;
    c->has_thousands |= number.has_thousands & (isnan(number.first) | isnan(number.second));
    cd_add_evidence(&c->of_numbers, number);
    note_first(&c->first_number, place, number);
    if (value >= 0 && value < 64 && value == (int)value) {
        c->small_numbers |= (uint64_t)1 << (int)value;
        return;
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    c->has_fractions |= fabs(value) < 0x1p53 && value != (double)(int64_t)value;
    add_distinct(&c->distinct_numbers, shorten(cd_hash(bits)), err);
}

static void count_date(const cd_tabular *table, cd_census *c, const cd_cell *cell, uint64_t place)
{
    const cd_readings date = cd_read_date(cell, table->date_format);
    if (!cd_is_readable(date))
        return;
    c->dates++;
    c->clocks += date.is_clock;
    cd_add_evidence(&c->of_dates, date);
    note_first(&c->first_date, place, date);
}

bool cd_has_several_words(const cd_cell *cell)
{
    int words = 1;
    for (size_t i = 1; i < cell->size && words < SEVERAL_WORDS; i++)
        words += (unsigned char)cell->text[i] > ' ' && (unsigned char)cell->text[i - 1] <= ' ';
    return words == SEVERAL_WORDS;
}

static inline void count_other(const cd_tabular *table, cd_census *c, const cd_cell *cell, bool may_be_wordy,
                               uint64_t place, cd_error *err)
{
    /* Once one is not a date, the count serves only a warning. */
    if (c->others < 2 * c->dates + PATIENCE_WITH_DATES)
        count_date(table, c, cell, place);
    c->others++;
    if (may_be_wordy)
        c->wordy += cd_has_several_words(cell);
    add_distinct(&c->distinct_others,
                 shorten(cell->type == CD_CELL_TEXT ? XXH3_64bits(cell->text, cell->size)
                                                    : cd_hash((uint64_t)cell->integer)),
                 err);
}

static void count_list(cd_census *c, const cd_cell *cell, uint64_t place)
{
    const cd_cell *item = cell->items, *end = item + cell->size;
    while (item < end && cd_is_empty(item))
        item++;
    if (item == end)
        return;
    *(item->type == CD_CELL_DOUBLE || item->type == CD_CELL_FLOAT ? &c->lists_of_reals
                                                                  : &c->lists_of_levels) += 1;
    note_first(&c->first_list, place, (cd_readings){.first = cell->size});
}

/* One short word. Unless `may_be_number`, it needs a letter but e, and no dollar, and must not spell missing.
 */
static inline bool is_word(const cd_cell *cell, bool may_be_number)
{
    if (cell->type != CD_CELL_TEXT || cell->size - 1 >= sizeof(cd_bytes))
        return false;
    const cd_bytes b = cd_load_bytes(cell->text), lower = b | 0x20;
    const uint32_t letters = cd_byte_mask((cd_bytes)((lower - 'a' < 26) & (lower != 'e')));
    const uint32_t odd = cd_byte_mask(b | (b - '%'));
    return cd_first_lane(odd) >= cell->size && (may_be_number || cd_first_lane(letters) < cell->size) &&
           (cell->size > 4 || (*cell->text | 0x20) != 'n');
}

static inline bool is_routine(const cd_cell *cell, cd_routine routine)
{
    if (routine == CD_NO_ROUTINE || routine >= CD_PLAIN_WORDS)
        return routine != CD_NO_ROUTINE && is_word(cell, routine == CD_ANY_WORDS);
    if (cell->type == CD_CELL_INTEGER || cell->type == CD_CELL_DOUBLE || cell->type == CD_CELL_FLOAT)
        return cell->type == CD_CELL_INTEGER || cd_fits_float(cell->number);
    uint32_t point;
    const cd_plainness plainness = cd_plainness_of(cell, &point);
    return plainness == CD_PLAIN_WHOLE || (plainness == CD_PLAIN_DECIMAL && routine == CD_PLAIN_NUMBERS);
}

static __attribute__((noinline)) void count_any(const cd_tabular *table, cd_kind forced, cd_census *c,
                                                const cd_cell *cell, uint64_t place, cd_error *err)
{
    if (cd_is_empty(cell) || (table->missing_count > 0 && cd_is_declared_missing(table, cell)))
        return;
    if (cell->type == CD_CELL_LIST)
        return count_list(c, cell, place);
    if (forced == CD_CATEGORY || forced == CD_TEXT || forced == CD_SET) {
        c->others++;
        return;
    }
    if (forced != CD_DATE && is_word(cell, false) && !cd_is_failed_number(cell))
        return count_other(table, c, cell, false, place, err);
    const cd_readings number =
        forced == CD_DATE ? (cd_readings){.first = NAN, .second = NAN} : cd_read_number(cell);
    if (cd_is_readable(number)) {
        count_number(c, number, place, err);
    } else if (cd_means_missing(cell)) {
        return;
    } else if (forced == CD_DATE) {
        c->others++;
        count_date(table, c, cell, place);
    } else if (cd_is_failed_number(cell)) {
        c->numbers++; /* so that it is refused, and does not turn a few numbers into levels */
    } else {
        count_other(table, c, cell, cell->type == CD_CELL_TEXT, place, err);
    }
}

cd_status cd_take_census(const cd_tabular *table, const cd_binding *binding, const cd_placed_row *rows,
                         size_t count, const uint8_t *routines, cd_findings *found, cd_error *err)
{
    found->rows += count;
    for (size_t c = 0, columns = table->encoding->column_count; c < columns && count > 0; c++) {
        const size_t position = binding->columns[c].position;
        if (position == CD_NO_COLUMN)
            continue;
        const cd_routine routine = routines[c] == CD_BY_LEVELS ? CD_PLAIN_WORDS : routines[c];
        const cd_placed_row *end = rows + (routines[c] == CD_BY_LEVELS ? 1 : count);
        size_t routine_cells = 0;
        for (const cd_placed_row *row = rows; row < end; row++) {
            if (is_routine(&row->cells[position], routine))
                routine_cells++;
            else
                count_any(table, table->plans[c].forced, &found->census[c], &row->cells[position], row->place,
                          err);
        }
        found->routine_cells[c] += routine_cells;
    }
    return err->status;
}

static void merge_distinct(cd_distinct *total, const cd_distinct *more, cd_error *err)
{
    if (more->level > total->level)
        rebuild(total, more->capacity, more->level, err);
    for (uint32_t i = 0; i < more->capacity; i++)
        if (more->slots[i] != 0)
            add_distinct(total, more->slots[i], err);
}

cd_status cd_complete_census(cd_census *c, const cd_census *first_rows, cd_routine routine,
                             uint64_t routine_cells, cd_error *err)
{
    *(routine >= CD_PLAIN_WORDS ? &c->others : &c->numbers) += routine_cells;
    if (routine == CD_BY_LEVELS) {
        c->numbers += first_rows->numbers;
        c->others += first_rows->others;
    }
    c->small_numbers |= first_rows->small_numbers;
    c->is_padded |= first_rows->is_padded;
    c->has_fractions |= first_rows->has_fractions;
    c->of_numbers.first = CD_MAX(c->of_numbers.first, first_rows->of_numbers.first);
    note_first(&c->first_number, ~first_rows->first_number.place, first_rows->first_number.value);
    merge_distinct(&c->distinct_numbers, &first_rows->distinct_numbers, err);
    merge_distinct(&c->distinct_others, &first_rows->distinct_others, err);
    return err->status;
}

static void merge_evidence(cd_evidence *total, cd_evidence more)
{
    total->first += more.first;
    total->second += more.second;
    total->doubts[0] += more.doubts[0];
    total->doubts[1] += more.doubts[1];
}

cd_status cd_census_merge(cd_census *total, const cd_census *more, cd_error *err)
{
    if (more->numbers > 0) {
        total->smallest = total->numbers > 0 ? fmin(total->smallest, more->smallest) : more->smallest;
        total->largest = total->numbers > 0 ? fmax(total->largest, more->largest) : more->largest;
    }
    total->numbers += more->numbers;
    total->others += more->others;
    total->dates += more->dates;
    total->clocks += more->clocks;
    total->wordy += more->wordy;
    total->lists_of_reals += more->lists_of_reals;
    total->lists_of_levels += more->lists_of_levels;
    total->small_numbers |= more->small_numbers;
    total->is_padded |= more->is_padded;
    total->has_thousands |= more->has_thousands;
    total->has_fractions |= more->has_fractions;
    merge_evidence(&total->of_numbers, more->of_numbers);
    merge_evidence(&total->of_dates, more->of_dates);
    note_first(&total->first_number, ~more->first_number.place, more->first_number.value);
    note_first(&total->first_date, ~more->first_date.place, more->first_date.value);
    note_first(&total->first_list, ~more->first_list.place, more->first_list.value);
    merge_distinct(&total->distinct_numbers, &more->distinct_numbers, err);
    merge_distinct(&total->distinct_others, &more->distinct_others, err);
    return err->status;
}
