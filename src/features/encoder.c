/* From blocks of cells to pieces of rows. */
#include "features/entries.h"

#include "features/keys.h"
#include "features/unseen.h"
#include "io/source.h"

#include <stdlib.h>

enum { LABELS, WEIGHTS, OFFSETS, FOLDS, GROUPS, ROW_NUMBERS };

/* The arrays behind one worker's rows. */
typedef struct {
    cd_entries entries;
    double *numbers;   /* of a row's columns */
    uint32_t *ends;    /* of the entries of each of a block's rows */
    uint32_t *lacking; /* a block's entries whose keys are new */
    size_t number_capacity, end_capacity, lacking_capacity;

    bool has_entered; /* the set of keys */

    size_t rows, row_capacity;
    double *of_row[ROW_NUMBERS];
    uint32_t *lines, *start;
    int64_t *list_start;
    bool *bad;

    double *listed;
    char *kept;
    uint32_t *kept_start;
    size_t listed_count, listed_capacity, kept_size, kept_capacity, kept_start_capacity;
    char apart[64];
} output;

struct cd_encoder {
    cd_recipe *recipe;
    cd_key_set *keys;  /* or NULL */
    cd_unseen *unseen; /* NULL if this table made the encoding */
    bool learns;
    output *outputs;
};

static size_t kept_cells(const cd_tabular *table)
{
    return table->kept_count + (table->use.keeps_group && table->use.options->group);
}

/* As in cd_label_lists: 1 for one label a row, 0 for lists. */
static int label_width(const cd_tabular *table)
{
    if (table->labels.labels)
        return cd_has_lists(table->labels.lists) ? table->labels.lists.width : 1;
    return table->use.is_multi_label && table->target_count > 0 ? 0 : (int)CD_MAX(table->target_count, 1);
}

static size_t grow(void *items, size_t capacity, size_t needed, size_t size, cd_error *err)
{
    cd_reserve(items, &capacity, needed, size, err);
    return capacity;
}

static cd_status make_room(const cd_tabular *table, output *o, size_t more, cd_error *err)
{
    const size_t rows = o->rows + more + 1;
    for (int i = 0; i < ROW_NUMBERS; i++)
        grow(&o->of_row[i], o->row_capacity, rows, sizeof(double), err);
    grow(&o->lines, o->row_capacity, rows, sizeof *o->lines, err);
    grow(&o->list_start, o->row_capacity, rows, sizeof *o->list_start, err);
    grow(&o->bad, o->row_capacity, rows, sizeof *o->bad, err);
    const size_t capacity = grow(&o->start, o->row_capacity, rows, sizeof *o->start, err);
    cd_reserve(&o->kept_start, &o->kept_start_capacity, rows * kept_cells(table) + 1, sizeof *o->kept_start,
               err);
    cd_reserve(&o->ends, &o->end_capacity, more, sizeof *o->ends, err);
    cd_reserve(&o->numbers, &o->number_capacity, table->encoding->column_count + 1, sizeof *o->numbers, err);
    if (err->status != CD_OK)
        return err->status;
    o->row_capacity = capacity;
    o->start[0] = o->kept_start[0] = 0;
    o->list_start[0] = 0;
    return CD_OK;
}

static void begin_piece(void *context, cd_input_piece *piece)
{
    cd_tabular *table = context;
    if (table->use.hooks.before_piece)
        table->use.hooks.before_piece(table->use.hooks.context);
    output *o = &table->encoder->outputs[piece->worker];
    o->rows = o->entries.count = o->listed_count = o->kept_size = 0;
    o->entries.worker = piece->worker;
}

static void list_label(output *o, double label, cd_error *err)
{
    if (cd_reserve(&o->listed, &o->listed_capacity, o->listed_count + 1, sizeof label, err) == CD_OK)
        o->listed[o->listed_count++] = label;
}

static double position_of(const cd_tabular *table, const char *name, size_t size)
{
    const int position = cd_name_list_find(table->names, name, size);
    return position == CD_NO_NAME ? CD_UNKNOWN_CLASS : position;
}

static double class_of(const cd_row *row, const cd_cell *cell)
{
    char buffer[CD_SPELLING_BYTES];
    const cd_cell level = cd_level_of(row->table, row->binding, cell, buffer);
    return level.size == 0 ? NAN : position_of(row->table, level.text, level.size);
}

static void put_given_labels(const cd_labels *labels, uint64_t number, output *o, cd_input_piece *piece)
{
    if (number >= labels->rows) {
        cd_fail(&piece->err, "there are more rows than the %zu labels", labels->rows);
        return;
    }
    o->of_row[LABELS][o->rows] = labels->labels[number];
    if (!cd_has_lists(labels->lists))
        return;
    const cd_range list = cd_list_of(labels->lists, (int64_t)number);
    for (int64_t i = list.first; i < list.end; i++)
        list_label(o, labels->lists.labels[i], &piece->err);
}

static void put_several_labels(const cd_row *row, output *o, cd_error *err)
{
    const cd_tabular *table = row->table;
    for (size_t k = 0; k < table->target_count; k++) {
        const double label = row->numbers[table->targets[k]];
        const char *name = table->encoding->columns[table->targets[k]].name;
        if (!table->use.is_multi_label)
            list_label(o, label, err);
        else if (label != 0)
            list_label(o, position_of(table, name, strlen(name)), err);
    }
}

static void put_label(const cd_row *row, output *o, cd_error *err)
{
    const cd_tabular *table = row->table;
    const size_t c = table->targets[0];
    const cd_cell *cell = &row->cells[row->binding->columns[c].position];
    const cd_kind kind = table->encoding->columns[c].kind;
    if (kind != CD_SET) {
        o->of_row[LABELS][o->rows] = kind == CD_NUMBER ? row->numbers[c] : class_of(row, cell);
        return;
    }
    cd_cell label;
    for (size_t next = 0; cd_next_label(cell, &next, &label);)
        if (!isnan(class_of(row, &label)))
            list_label(o, class_of(row, &label), err);
}

static void put_labels(const cd_row *row, output *o, cd_error *err)
{
    const size_t first = o->listed_count;
    if (row->table->target_count > 0)
        (row->table->target_count == 1 ? put_label : put_several_labels)(row, o, err);
    if (row->table->use.is_multi_label && o->listed_count > first)
        o->listed_count = first + cd_tidy_label_list(o->listed + first, o->listed_count - first);
}

/* Equal for equal levels: the number itself, where a double holds it, or else a hash beyond those. */
static double code_of(const cd_row *row, size_t position)
{
    char buffer[CD_SPELLING_BYTES];
    const cd_cell level = cd_level_of(row->table, row->binding, &row->cells[position], buffer);
    const cd_readings number = cd_read_any_number(&level);
    const bool is_plain = level.size > 0 && level.size < 16 && !number.is_padded && !isnan(number.first) &&
                          (~cd_digit_mask(level.text) & ((1U << level.size) - 1)) == (*level.text == '-');
    return is_plain ? number.first : 0x1p52 + (double)(cd_level_key(0, level.text, level.size) >> 12);
}

static void put_roles(const cd_row *row, output *o)
{
    const size_t *with = row->table->with_role;
    if (with[CD_WEIGHT] != CD_NO_COLUMN)
        o->of_row[WEIGHTS][o->rows] = row->numbers[with[CD_WEIGHT]];
    if (with[CD_OFFSET] != CD_NO_COLUMN)
        o->of_row[OFFSETS][o->rows] = row->numbers[with[CD_OFFSET]];
    if (with[CD_EXPOSURE] != CD_NO_COLUMN)
        o->of_row[OFFSETS][o->rows] += log(row->numbers[with[CD_EXPOSURE]]);
    if (with[CD_FOLD] != CD_NO_COLUMN)
        o->of_row[FOLDS][o->rows] = code_of(row, row->binding->columns[with[CD_FOLD]].position);
    if (row->binding->group != CD_NO_COLUMN)
        o->of_row[GROUPS][o->rows] = code_of(row, row->binding->group);
}

static void keep_text(output *o, const char *text, size_t size, cd_error *err)
{
    if (o->kept_size + size > UINT32_MAX)
        cd_fail(err, "the cells to keep of a few rows are longer than the limit of 4 GiB");
    else if (cd_reserve(&o->kept, &o->kept_capacity, o->kept_size + size + 1, 1, err) == CD_OK)
        o->kept_size = (size_t)((char *)mempcpy(o->kept + o->kept_size, text, size) - o->kept);
}

static void keep_cell(output *o, const cd_cell *cell, cd_error *err)
{
    for (size_t i = 0; cell->type == CD_CELL_LIST && i < cell->size; i++) {
        keep_text(o, ",", i > 0, err);
        keep_cell(o, &cell->items[i], err);
    }
    char buffer[CD_SPELLING_BYTES];
    const cd_cell text = cd_spell_cell(cell, buffer);
    if (cell->type != CD_CELL_LIST)
        keep_text(o, text.text - text.before, (size_t)text.before + text.size + text.after, err);
}

static void keep_cells(const cd_row *row, output *o, cd_error *err)
{
    const size_t count = kept_cells(row->table);
    for (size_t i = 0; i < count; i++) {
        char buffer[CD_SPELLING_BYTES];
        if (i < row->table->kept_count) {
            keep_cell(o, &row->cells[row->binding->kept[i]], err);
        } else {
            const cd_cell level =
                cd_level_of(row->table, row->binding, &row->cells[row->binding->group], buffer);
            keep_text(o, level.text, level.size, err);
        }
        o->kept_start[o->rows * count + i + 1] = (uint32_t)o->kept_size;
    }
}

static bool all_fit_floats(const float *values, size_t count)
{
    float zero = 0;
#pragma omp simd reduction(+ : zero)
    for (size_t i = 0; i < count; i++)
        zero += values[i] * 0;
    return zero == 0;
}

/* Returns whether the row is sound. */
static bool put_entries(const struct cd_encoder *encoder, const cd_row *row, cd_entries *entries,
                        uint32_t line, cd_input_piece *piece)
{
    const size_t first = entries->count;
    if (encoder->unseen)
        cd_unseen_check(encoder->unseen, encoder->recipe, row);
    if (cd_add_entries(encoder->recipe, row, false, entries, &piece->err) != CD_OK)
        return false;
    if (cd_recipe_has_values(encoder->recipe) &&
        !all_fit_floats(entries->values + first, entries->count - first)) {
        entries->count = first;
        cd_piece_reject(piece, line, "a number is so far from those of training that it is beyond a float");
        return false;
    }
    return piece->err.status == CD_OK;
}

static void take_row(const cd_tabular *table, const cd_cell_block *block, size_t index, output *o,
                     cd_input_piece *piece)
{
    const cd_row row = {table, &table->bindings[piece->source], block->cells + index * block->header->width,
                        o->numbers, index};
    const uint32_t line = block->lines[index];
    cd_row_verdict verdict = {CD_IS_ABSENT, 0};
    if (!block->is_malformed &&
        (verdict = cd_check_presence(table, row.binding, row.cells)).verdict == CD_SUITS)
        verdict = cd_read_row(table, row.binding, row.cells, o->numbers);
    if (verdict.verdict > CD_IS_ABSENT)
        cd_reject_row(table, row.binding, row.cells, verdict, line, piece);
    const bool is_sound =
        verdict.verdict == CD_SUITS && put_entries(table->encoder, &row, &o->entries, line, piece);
    const bool is_bad = !is_sound && (block->is_malformed || verdict.verdict != CD_IS_ABSENT);
    if (piece->err.status != CD_OK || (is_bad && table->input->options.bad_rows != CD_BAD_ROWS_FLAG))
        return;

    for (int i = 0; i < ROW_NUMBERS; i++)
        o->of_row[i][o->rows] = i == WEIGHTS && is_sound;
    if (is_sound)
        put_roles(&row, o);
    if (table->labels.labels)
        put_given_labels(&table->labels, cd_piece_row(piece, line), o, piece);
    else if (is_sound)
        put_labels(&row, o, &piece->err);
    else
        for (int k = 0; k < label_width(table) && label_width(table) > 1; k++)
            list_label(o, 0, &piece->err);
    keep_cells(&row, o, &piece->err);
    if (piece->err.status != CD_OK)
        return;
    o->lines[o->rows] = line;
    o->bad[o->rows++] = is_bad;
    o->start[o->rows] = (uint32_t)o->entries.count;
    o->list_start[o->rows] = (int64_t)o->listed_count;
}

/* A new key is mostly that of the term with its place in the row. If not, the row is encoded a second time,
 * with names. The block's entries start at `first`. */
static cd_status name_new_keys(const cd_tabular *table, const cd_binding *binding, const cd_cell_block *block,
                               size_t first, output *o, cd_error *err)
{
    const struct cd_encoder *encoder = table->encoder;
    cd_entries *entries = &o->entries;
    const size_t end = entries->count;
    if (end == first ||
        cd_reserve(&o->lacking, &o->lacking_capacity, end - first, sizeof *o->lacking, err) != CD_OK)
        return err->status;
    const size_t count = cd_key_set_lacking(encoder->keys, entries->keys + first, end - first, o->lacking);
    for (size_t i = 0, index = 0; i < count && err->status == CD_OK; i++) {
        const size_t entry = first + o->lacking[i];
        if (cd_key_set_has(encoder->keys, entries->keys[entry]))
            continue;
        while (o->ends[index] <= entry)
            index++;
        const cd_row row = {table, binding, block->cells + index * block->header->width, o->numbers, index};
        const size_t place = entry - (index > 0 ? o->ends[index - 1] : first);
        if (cd_name_level(encoder->recipe, &row, place, entries->keys[entry], entries->worker, err))
            continue;
        cd_read_row(table, binding, row.cells, o->numbers);
        cd_add_entries(encoder->recipe, &row, true, entries, err);
        entries->count = end;
    }
    return err->status;
}

static void take_block(void *context, const cd_cell_block *block, cd_input_piece *piece)
{
    const cd_tabular *table = context;
    const struct cd_encoder *encoder = table->encoder;
    output *o = &encoder->outputs[piece->worker];
    if (make_room(table, o, block->count, &piece->err) != CD_OK)
        return;
    /* Not as the piece begins, for it may then wait on another worker's. */
    if (encoder->learns && !o->has_entered)
        cd_key_set_enter(encoder->keys);
    o->has_entered = encoder->learns;
    cd_hash_levels(encoder->recipe, table, &table->bindings[piece->source], block, &o->entries, &piece->err);
    const size_t first = o->entries.count;
    for (size_t row = 0; row < block->count && piece->err.status == CD_OK; row++) {
        take_row(table, block, row, o, piece);
        o->ends[row] = (uint32_t)o->entries.count;
    }
    if (!encoder->learns)
        return;
    cd_error failure = {0}; /* The rows before a bad one need their names too. */
    if (name_new_keys(table, &table->bindings[piece->source], block, first, o, &failure) != CD_OK) {
        o->rows = 0;
        cd_error_pass(&piece->err, &failure);
    }
}

static void end_piece(void *context, cd_input_piece *piece)
{
    const cd_tabular *table = context;
    output *o = &table->encoder->outputs[piece->worker];
    const size_t *with = table->with_role;
    if (o->has_entered)
        cd_key_set_leave(table->encoder->keys);
    o->has_entered = false;
    if (o->rows == 0)
        return;
    const bool flags = table->input->options.bad_rows == CD_BAD_ROWS_FLAG;
    const bool has_labels = table->labels.labels || table->target_count > 0;
    const bool has_offsets = with[CD_OFFSET] != CD_NO_COLUMN || with[CD_EXPOSURE] != CD_NO_COLUMN;
    const int width = label_width(table);
    static const uint64_t no_keys[1];
    piece->rows = (cd_rows){
        .count = o->rows,
        .labels = has_labels ? o->of_row[LABELS] : NULL,
        .weights =
            with[CD_WEIGHT] != CD_NO_COLUMN || (flags && piece->bad.count > 0) ? o->of_row[WEIGHTS] : NULL,
        .offsets = has_offsets ? o->of_row[OFFSETS] : NULL,
        .folds = with[CD_FOLD] != CD_NO_COLUMN ? o->of_row[FOLDS] : NULL,
        .groups = table->bindings[piece->source].group != CD_NO_COLUMN ? o->of_row[GROUPS] : NULL,
        .lines = o->lines,
        .start = o->start,
        .keys = o->entries.keys ? o->entries.keys : no_keys,
        .values = cd_recipe_has_values(table->encoder->recipe) ? o->entries.values : NULL,
        .key_bits = UINT64_MAX,
        .kept_count = kept_cells(table),
        .kept = o->kept,
        .kept_start = o->kept_start,
        .bad = flags ? o->bad : NULL,
    };
    if (width != 1)
        piece->rows.lists = (cd_label_lists){width, width == 0 ? o->list_start : NULL,
                                             o->listed ? o->listed : o->of_row[LABELS]};
}

static cd_key_set *make_key_set(const cd_tabular *table, const cd_encoding *encoding, bool learns,
                                cd_error *err)
{
    bool *is_text = cd_allocate(encoding->term_count, sizeof *is_text, err), has_text = false;
    for (size_t t = 0; is_text && t < encoding->term_count; t++)
        has_text |= is_text[t] = encoding->columns[encoding->terms[t].factors[0].column].kind == CD_TEXT;
    cd_key_set *set =
        is_text && (learns || has_text)
            ? cd_key_set_new(table->workers, has_text, &encoding->vocabulary, learns ? NULL : is_text, err)
            : NULL;
    free(is_text);
    return set;
}

cd_status cd_encoder_start(cd_tabular *table, const cd_encoding *encoding, const cd_name_list *names,
                           bool learns, cd_error *err)
{
    if (!table->encoder && (table->encoder = cd_allocate(1, sizeof *table->encoder, err)))
        table->encoder->outputs = cd_allocate((size_t)table->workers, sizeof(output), err);
    if (!table->encoder || err->status != CD_OK)
        return err->status;
    struct cd_encoder fresh = {.keys = make_key_set(table, encoding, learns, err),
                               .unseen = table->use.surveys ? NULL : cd_unseen_new(encoding, err),
                               .learns = learns,
                               .outputs = table->encoder->outputs};
    fresh.recipe = cd_recipe_new(encoding, fresh.keys, learns, err);
    const bool is_sound = fresh.recipe && cd_tabular_take_encoding(table, encoding, err) == CD_OK;
    const struct cd_encoder *unused = is_sound ? table->encoder : &fresh;
    cd_recipe_free(unused->recipe);
    cd_key_set_free(unused->keys);
    cd_unseen_free(unused->unseen);
    if (!is_sound)
        return err->status;
    *table->encoder = fresh;
    table->names = names;
    table->sink.begin = begin_piece;
    table->sink.take = take_block;
    table->sink.end = end_piece;
    return CD_OK;
}

cd_key_set *cd_encoder_keys(const cd_tabular *table)
{
    return table->encoder && table->encoder->learns ? table->encoder->keys : NULL;
}

cd_status cd_tabular_warn_of_unseen(const cd_tabular *table, cd_error *err)
{
    return table->encoder->unseen ? cd_unseen_warn(table->encoder->unseen, table, err) : CD_OK;
}

void cd_encoder_free(cd_tabular *table)
{
    struct cd_encoder *encoder = table->encoder;
    if (!encoder)
        return;
    for (int worker = 0; encoder->outputs && worker < table->workers; worker++) {
        output *o = &encoder->outputs[worker];
        void *arrays[] = {o->ends,       o->lacking, o->numbers, o->lines, o->start,
                          o->list_start, o->bad,     o->listed,  o->kept,  o->kept_start};
        for (size_t i = 0; i < CD_LENGTH(arrays); i++)
            free(arrays[i]);
        for (int i = 0; i < ROW_NUMBERS; i++)
            free(o->of_row[i]);
        cd_entries_free(&o->entries);
    }
    cd_recipe_free(encoder->recipe);
    cd_key_set_free(encoder->keys);
    cd_unseen_free(encoder->unseen);
    free(encoder->outputs);
    free(encoder);
    table->encoder = NULL;
}
