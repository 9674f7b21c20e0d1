/* Settles an encoding. The kinds are guessed from the first rows, so that one reading of all can both check
 * them and measure what they need. Only a wrong guess, or a row that is skipped, costs another. */
#include "features/survey/survey.h"

#include "base/ranges.h"
#include "io/source.h"

#include <stdlib.h>

typedef struct {
    cd_findings found;
    cd_tokens tokens;
    double *numbers;
    cd_placed_row *counted; /* those of a block that the census takes */
    size_t counted_count, counted_capacity;
    uint64_t next_row; /* in the input, if that is known; else in the piece */
    char apart[64];
} surveyor;

typedef struct {
    uint64_t order; /* first, for cd_compare_keys */
    uint64_t rows;  /* its own; once they are sorted, those before it */
} counted_piece;

struct cd_survey {
    cd_tabular *table;
    cd_encoding *encoding;
    bool takes_census, measures;
    bool is_strict; /* the census leaves out rows that do not suit the kinds so far */
    surveyor *workers;
    uint8_t *routines; /* for each column */
    cd_measured_column *measured;
    size_t measured_count;
    cd_key_set *counts;
    cd_trial *trial;    /* or NULL */
    cd_encoding *tried; /* the trial's, if it has held */

    cd_findings total; /* of the latest reading, and of the latest census */
    cd_vocabulary counted;

    /* Weights that are given apart are used once the first reading has counted the rows of each piece. */
    cd_number_list weights;
    counted_piece *pieces;
    size_t piece_count, piece_capacity;
    bool counts_pieces;
};

static void begin_piece(void *context, cd_input_piece *piece)
{
    const struct cd_survey *s = ((cd_tabular *)context)->survey;
    s->workers[piece->worker].next_row = UINT64_MAX;
    if (s->trial)
        cd_trial_begin(s->trial, piece);
}

static uint64_t first_row_of(const struct cd_survey *s, uint64_t order)
{
    cd_range range = {0, s->weights.numbers ? (int64_t)s->piece_count : 0};
    CD_BISECT(range, s->pieces[middle].order < order);
    return s->weights.numbers && (size_t)range.first < s->piece_count ? s->pieces[range.first].rows : 0;
}

static void take_row(const struct cd_survey *s, const cd_binding *binding, const cd_cell *cells,
                     uint64_t place, double weight, cd_input_piece *piece)
{
    const cd_tabular *table = s->table;
    surveyor *own = &s->workers[piece->worker];
    if (weight == 0 || cd_check_presence(table, binding, cells).verdict != CD_SUITS)
        return;
    const cd_verdict verdict =
        s->measures ? cd_read_row(table, binding, cells, own->numbers).verdict : CD_SUITS;
    const bool is_skipped = verdict != CD_SUITS && verdict != CD_IN_DOUBT;
    own->found.unsuitable_rows += is_skipped;
    if (s->takes_census && !(s->is_strict && is_skipped))
        own->counted[own->counted_count++] = (cd_placed_row){cells, place};
    if (!s->measures || verdict != CD_SUITS)
        return;
    const size_t weigher = table->with_role[CD_WEIGHT];
    const cd_measuring measuring = {s->counts, piece->worker, &own->tokens, s->measured, s->measured_count};
    cd_measure_row(table, binding, cells, own->numbers,
                   weigher == CD_NO_COLUMN ? weight : weight * own->numbers[weigher], &measuring, &own->found,
                   &piece->err);
}

static void take_block(void *context, const cd_cell_block *block, cd_input_piece *piece)
{
    const cd_tabular *table = context;
    const struct cd_survey *s = table->survey;
    const size_t columns = table->encoding->column_count;
    surveyor *own = &s->workers[piece->worker];
    if (!own->numbers && !(own->numbers = cd_allocate(columns, sizeof *own->numbers, &piece->err)))
        return;
    if (!own->found.census && cd_findings_start(&own->found, columns, &piece->err) != CD_OK)
        return;
    if (cd_reserve(&own->counted, &own->counted_capacity, block->count, sizeof *own->counted, &piece->err) !=
        CD_OK)
        return;
    own->counted_count = 0;
    if (own->next_row == UINT64_MAX)
        own->next_row = first_row_of(s, piece->order);
    if (s->measured_count > 0)
        cd_key_set_enter(s->counts);
    for (size_t row = 0; row < block->count && piece->err.status == CD_OK; row++) {
        const uint64_t number = own->next_row++;
        if (!block->is_malformed)
            take_row(s, &table->bindings[piece->source], block->cells + row * block->header->width,
                     piece->order + block->lines[row],
                     number < s->weights.count ? s->weights.numbers[number] : 1, piece);
    }
    if (s->measured_count > 0)
        cd_key_set_leave(s->counts);
    cd_take_census(table, &table->bindings[piece->source], own->counted, own->counted_count, s->routines,
                   &own->found, &piece->err);
    if (s->trial)
        cd_trial_take(s->trial, block, piece);
    piece->rows.count += block->count; /* for the progress */
}

static void end_piece(void *context, cd_input_piece *piece)
{
    cd_tabular *table = context;
    struct cd_survey *s = table->survey;
    if (s->trial)
        cd_trial_end(s->trial, piece);
    if (!s->counts_pieces || piece->rows.count == 0)
        return;
    pthread_mutex_lock(&table->lock);
    if (cd_reserve(&s->pieces, &s->piece_capacity, s->piece_count + 1, sizeof *s->pieces, &piece->err) ==
        CD_OK)
        s->pieces[s->piece_count++] = (counted_piece){piece->order, piece->rows.count};
    pthread_mutex_unlock(&table->lock);
}

static bool is_first_rank(const cd_tabular *table)
{
    return !table->use.ranks || table->use.ranks->rank == 0;
}

static cd_status add_up(struct cd_survey *s, cd_error *err)
{
    const size_t columns = s->encoding->column_count;
    const cd_ranks *ranks = s->table->use.ranks;
    cd_findings total;
    cd_findings_start(&total, columns, err);
    for (int worker = 0; worker < s->table->workers; worker++) {
        cd_findings_merge(&total, &s->workers[worker].found, columns, err);
        cd_findings_free(&s->workers[worker].found, columns);
    }
    cd_vocabulary_free(&s->counted);
    if (err->status == CD_OK && cd_share_findings(ranks, columns, &total, err) == CD_OK &&
        cd_key_set_list(s->counts, &s->counted, err) == CD_OK)
        cd_share_vocabulary(ranks, &s->counted, err);
    for (size_t c = 0; c < columns && err->status == CD_OK; c++)
        if (s->routines[c] != CD_NO_ROUTINE)
            cd_complete_census(&total.census[c], &s->total.census[c], s->routines[c], total.routine_cells[c],
                               err);
    if (err->status == CD_OK && !s->takes_census) {
        cd_census *unused = total.census;
        total.census = s->total.census;
        total.rows = s->total.rows;
        s->total.census = unused;
    }
    cd_findings_free(&s->total, columns);
    s->total = total;
    return err->status;
}

/* Returns whether its census has changed a kind. */
static bool read_rows(struct cd_survey *s, bool is_sample, bool takes_census, cd_error *err)
{
    cd_tabular *table = s->table;
    s->takes_census = takes_census;
    s->measures = !is_sample || !takes_census;
    s->measured_count = 0;
    for (size_t c = 0; c < s->encoding->column_count; c++)
        if (cd_is_measured(table, c))
            s->measured[s->measured_count++] = (cd_measured_column){
                (uint32_t)c, s->encoding->columns[c].kind == CD_NUMBER && !s->encoding->columns[c].basis,
                table->plans[c].origin};
    cd_key_set_free(s->counts);
    s->counts =
        err->status == CD_OK ? cd_key_set_new(table->workers, true, &(cd_vocabulary){0}, NULL, err) : NULL;
    if (s->counts && !is_sample)
        cd_input_read(table->input,
                      &(cd_row_sink){.context = s->trial, .process = s->trial ? cd_trial_hand_on : NULL},
                      err);
    else if (s->counts && is_first_rank(table))
        cd_cell_reader_sample(table->reader, err);
    return err->status == CD_OK && add_up(s, err) == CD_OK && takes_census &&
           cd_settle_kinds(table, &s->total, s->encoding);
}

static bool can_read_twice(cd_numbers numbers)
{
    struct stat status;
    return numbers.array || (numbers.name && !cd_is_standard_stream(numbers.name) &&
                             stat(numbers.name, &status) == 0 && S_ISREG(status.st_mode));
}

static cd_status read_weights(struct cd_survey *s, cd_error *err)
{
    const cd_ranks *ranks = s->table->use.ranks;
    const size_t own = s->piece_count;
    for (int rank = 0; ranks && rank < ranks->count && err->status == CD_OK; rank++) {
        size_t count = own;
        ranks->broadcast(&count, sizeof count, rank);
        counted_piece *theirs = cd_receive(ranks, rank, s->pieces, count, sizeof *theirs, err);
        if (theirs && rank != ranks->rank &&
            cd_reserve(&s->pieces, &s->piece_capacity, s->piece_count + count + 1, sizeof *theirs, err) ==
                CD_OK) {
            memcpy(s->pieces + s->piece_count, theirs, count * sizeof *theirs);
            s->piece_count += count;
        }
        free(theirs);
    }
    if (s->piece_count > 0)
        qsort(s->pieces, s->piece_count, sizeof *s->pieces, cd_compare_keys);
    uint64_t rows = 0;
    for (size_t i = 0; i < s->piece_count; i++) {
        rows += s->pieces[i].rows;
        s->pieces[i].rows = rows - s->pieces[i].rows;
    }
    s->counts_pieces = false;
    return cd_number_list_open(&s->weights, s->table->use.weights, CD_NOT_NEGATIVE, err) == CD_OK
               ? cd_number_list_read(&s->weights, rows, err)
               : err->status;
}

/* Returns whether its census has left no doubt of the kinds that the first rows gave. */
static bool read_by_routines(struct cd_survey *s, cd_error *err)
{
    const size_t columns = s->encoding->column_count;
    for (size_t c = 0; c < columns && s->table->missing_count == 0 && err->status == CD_OK; c++)
        s->routines[c] = (uint8_t)cd_routine_of(&s->encoding->columns[c], s->table->plans[c].forced,
                                                &s->total.census[c], s->trial);
    bool is_confirmed = !read_rows(s, false, true, err);
    for (size_t c = 0; c < columns && err->status == CD_OK; c++) {
        const cd_census *census = &s->total.census[c];
        is_confirmed &=
            s->routines[c] == CD_NO_ROUTINE || 2 * census->wordy <= census->numbers + census->others;
    }
    if (s->trial && is_confirmed && err->status == CD_OK && (s->tried = cd_trial_finish(s->trial, err)) &&
        !cd_levels_confirm_kinds(s->table, s->tried, s->routines, &s->total, err))
        s->tried = NULL;
    is_confirmed &= s->tried || !memchr(s->routines, CD_BY_LEVELS, columns);
    memset(s->routines, CD_NO_ROUTINE, columns);
    return is_confirmed;
}

static void start_trial(struct cd_survey *s, cd_error *err)
{
    const cd_tabular *table = s->table;
    if (table->target_count > 0 && cd_is_measured(table, table->targets[0]))
        read_rows(s, true, false, err); /* for the classes */
    if (err->status == CD_OK)
        s->trial = cd_trial_new(table, &s->total, &s->counted, err);
}

static cd_status read_until_settled(struct cd_survey *s, cd_error *err)
{
    read_rows(s, true, true, err);
    const bool has_weights = s->counts_pieces = can_read_twice(s->table->use.weights);
    if (!has_weights && err->status == CD_OK && cd_is_worth_a_trial(s->table))
        start_trial(s, err);
    const bool is_confirmed = read_by_routines(s, err);
    if (s->tried)
        return err->status;
    cd_trial_free(s->trial);
    s->trial = NULL;
    if (has_weights && err->status == CD_OK)
        read_weights(s, err);
    if ((!is_confirmed || has_weights) && read_rows(s, false, true, err))
        read_rows(s, false, false, err);
    s->is_strict = true;
    if (s->total.unsuitable_rows > 0 && s->total.measured_rows > 0 &&
        s->table->input->options.bad_rows != CD_BAD_ROWS_FAIL && read_rows(s, false, true, err))
        read_rows(s, false, false, err);
    return err->status;
}

static cd_status plan(cd_tabular *table, const cd_model *like, cd_encoding *encoding, cd_error *err)
{
    if (like) {
        table->names = table->labels.labels ? NULL : &like->names;
        return cd_plan_like(table, like->encoding, encoding, err);
    }
    cd_header header = {0};
    if ((!is_first_rank(table) || cd_cell_reader_sample(table->reader, err) == CD_OK) &&
        cd_share_header(table->use.ranks, table->first_header, &header, err) == CD_OK) {
        if (header.width == 0)
            cd_fail(err, "%s: the table is empty, with no header and no rows",
                    cd_path_name(cd_input_file_path(table->input, 0)));
        else
            cd_plan_by_options(table, &header, encoding, err);
    }
    cd_header_free(&header);
    return err->status;
}

static void release(struct cd_survey *s)
{
    const size_t columns = s->encoding ? s->encoding->column_count : 0;
    for (int worker = 0; s->workers && worker < s->table->workers; worker++) {
        cd_findings_free(&s->workers[worker].found, columns);
        cd_tokens_free(&s->workers[worker].tokens);
        free(s->workers[worker].numbers);
        free(s->workers[worker].counted);
    }
    free(s->workers);
    cd_trial_free(s->trial);
    free(s->measured);
    free(s->routines);
    cd_key_set_free(s->counts);
    cd_findings_free(&s->total, columns);
    cd_vocabulary_free(&s->counted);
    cd_number_list_free(&s->weights);
    free(s->pieces);
    s->table->survey = NULL;
}

cd_status cd_tabular_survey(cd_tabular *table, const cd_model *like, cd_encoding **made, cd_error *err)
{
    cd_name_list *names = &table->input->sources[0].label_names;
    struct cd_survey s = {.table = table,
                          .encoding = *made = cd_allocate(1, sizeof **made, err),
                          .workers = cd_allocate((size_t)table->workers, sizeof *s.workers, err)};
    table->survey = &s;
    if (s.encoding && s.workers && plan(table, like, s.encoding, err) == CD_OK &&
        cd_tabular_take_encoding(table, s.encoding, err) == CD_OK &&
        (s.routines = cd_allocate(s.encoding->column_count, sizeof *s.routines, err)) &&
        (s.measured = cd_allocate(s.encoding->column_count, sizeof *s.measured, err))) {
        for (size_t c = 0; c < s.encoding->column_count; c++)
            s.encoding->columns[c].kind = table->plans[c].forced;
        table->sink.begin = begin_piece;
        table->sink.take = take_block;
        table->sink.end = end_piece;
        if (read_until_settled(&s, err) == CD_OK &&
            cd_settle_measures(table, &s.total, &s.counted, s.encoding, names, err) == CD_OK)
            cd_warn_of_kinds(table, &s.total);
        table->has_given_rows = s.tried;
        if (s.tried && err->status == CD_OK)
            cd_vocabulary_absorb(&s.encoding->vocabulary, &s.tried->vocabulary, err);
    }
    release(&s);
    return err->status == CD_OK && table->labels.names.count > 0
               ? cd_name_list_copy(&table->labels.names, names, err)
               : err->status;
}
