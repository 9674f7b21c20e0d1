/* What is gathered from all rows before any can be encoded. No result depends on the order of the rows'
 * pieces, so none does on threads, ranks or the format. */
#pragma once

#include "base/exact_sum.h"
#include "features/state.h"
#include "features/tokens.h"

/* Counts distinct values: exactly up to 1,024, and beyond that from those whose hash starts with `level`
 * zeros (Flajolet, "On adaptive sampling", 1990). A zeroed one is empty. */
typedef struct {
    uint32_t *slots;
    uint32_t count, capacity, level;
} cd_distinct;

/* What a column's cells look like, from which its kind follows. A zeroed one is empty. */
typedef struct {
    uint64_t numbers, others;      /* cells that are not missing */
    uint64_t dates, clocks, wordy; /* among the others */
    cd_distinct distinct_others;
    uint64_t small_numbers; /* a bit for each whole number below 64, which `distinct_numbers` leaves out */
    cd_distinct distinct_numbers;
    bool is_padded, has_thousands, has_fractions;
    double smallest, largest;
    cd_evidence of_numbers, of_dates;
    uint64_t lists_of_reals, lists_of_levels;
    struct cd_first {
        uint64_t place; /* of its row, complemented, so that 0 is none */
        cd_readings value;
    } first_number, first_date, first_list;
} cd_census;

/* Sums over a column's cells, once its kind is known. With d = x - origin and the row's weight v: */
typedef struct {
    uint64_t missing;
    int64_t whole_count, whole_sum,
        whole_squares;                 /* of 1, d and d^2, where v is 1 and d a small whole number */
    cd_exact_sum weight, sum, squares; /* of v, v d and v d^2 in the other rows */
    int64_t plain_count;               /* those whose v is 1, which `weight` leaves out */
    bool has_hour;
    double *values; /* for quantiles */
    size_t value_count, value_capacity;
} cd_measures;

/* Cells that can only confirm the kind which the first rows gave their column, and so are merely counted. */
typedef enum {
    CD_NO_ROUTINE,
    CD_WHOLE_NUMBERS,
    CD_PLAIN_NUMBERS,
    CD_PLAIN_WORDS,
    CD_ANY_WORDS,
    CD_BY_LEVELS, /* All but a block's first are passed over, since a trial lists the column's levels. */
} cd_routine;

/* One worker's, or the total. */
typedef struct {
    cd_census *census;       /* for each column, or NULL */
    cd_measures *measures;   /* likewise */
    uint64_t *routine_cells; /* likewise, until they are added up */
    uint64_t rows, unsuitable_rows;
    cd_exact_sum weight;
    uint64_t measured_rows;
} cd_findings;

/* census.c */

typedef struct {
    const cd_cell *cells;
    uint64_t place;
} cd_placed_row;

/* `routines` has a cd_routine for each column. */
cd_status cd_take_census(const cd_tabular *table, const cd_binding *binding, const cd_placed_row *rows,
                         size_t count, const uint8_t *routines, cd_findings *found, cd_error *err);

/* Makes up for a routine's cells by what the first rows showed. Counts of distinct values are then lower
 * bounds. */
cd_status cd_complete_census(cd_census *census, const cd_census *first_rows, cd_routine routine,
                             uint64_t routine_cells, cd_error *err);

cd_status cd_census_merge(cd_census *total, const cd_census *more, cd_error *err);

double cd_distinct_count(const cd_distinct *distinct);

bool cd_has_several_words(const cd_cell *cell);

/* kinds.c */

/* Settles each column's kind and notation. Returns whether any is not what it was. */
bool cd_settle_kinds(cd_tabular *table, const cd_findings *found, cd_encoding *encoding);

/* From the census of the first rows, once it has settled the column's kind. */
cd_routine cd_routine_of(const cd_column *column, cd_kind forced, const cd_census *census, bool lists_levels);

/* Whether the encoding's vocabulary proves that the columns with the routine CD_BY_LEVELS are categories. */
bool cd_levels_confirm_kinds(const cd_tabular *table, const cd_encoding *encoding, const uint8_t *routines,
                             const cd_findings *found, cd_error *err);

/* Warns of columns that look like ids, or like numbers or dates with a few strays. */
void cd_warn_of_kinds(const cd_tabular *table, const cd_findings *found);

/* measures.c */

typedef struct {
    uint32_t column;
    bool is_plain_number; /* which needs its moments alone */
    double origin;
} cd_measured_column;

typedef struct {
    cd_key_set *counts; /* of levels, words and classes, tagged CD_PART_COUNT * column + part */
    int worker;
    cd_tokens *tokens;
    const cd_measured_column *columns; /* those that have anything to be measured */
    size_t column_count;
} cd_measuring;

bool cd_is_measured(const cd_tabular *table, size_t column);

cd_status cd_measure_row(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                         const double *numbers, double weight, const cd_measuring *measuring,
                         cd_findings *found, cd_error *err);

cd_status cd_measures_merge(cd_measures *total, const cd_measures *more, cd_error *err);

/* Gives the encoding its means, scales, knots, references, terms and words, and `names` the classes. */
cd_status cd_settle_measures(const cd_tabular *table, cd_findings *found, const cd_vocabulary *counts,
                             cd_encoding *encoding, cd_name_list *names, cd_error *err);

/* trial.c */

typedef struct cd_trial cd_trial;

bool cd_is_worth_a_trial(const cd_tabular *table); /* by its kinds so far */

/* From the findings of the first rows. The caller frees it even after a failure. */
cd_trial *cd_trial_new(const cd_tabular *table, cd_findings *found, const cd_vocabulary *counts,
                       cd_error *err);

/* As in cd_cell_sink, and then as `process` in cd_row_sink. */
void cd_trial_begin(cd_trial *trial, const cd_input_piece *piece);
void cd_trial_take(cd_trial *trial, const cd_cell_block *block, const cd_input_piece *piece);
void cd_trial_end(cd_trial *trial, const cd_input_piece *piece);
cd_status cd_trial_hand_on(void *context, int worker, const cd_rows *surveyed, cd_error *err);

/* The encoding, now with its names, if all rows suited it; else NULL. All ranks must call it. */
cd_encoding *cd_trial_finish(cd_trial *trial, cd_error *err);

void cd_trial_free(cd_trial *trial); /* Accepts NULL. */

/* sharing.c: with all ranks. Each does nothing without any. */

/* An array of one rank's, which the others get as new memory to be freed. NULL on failure. */
void *cd_receive(const cd_ranks *ranks, int from, const void *own, size_t count, size_t size, cd_error *err);

/* Fills a zeroed header with the names of the first rank's, which may be NULL. */
cd_status cd_share_header(const cd_ranks *ranks, const cd_header *own, cd_header *header, cd_error *err);

cd_status cd_share_vocabulary(const cd_ranks *ranks, cd_vocabulary *vocabulary, cd_error *err);
cd_status cd_share_findings(const cd_ranks *ranks, size_t columns, cd_findings *found, cd_error *err);

cd_status cd_findings_start(cd_findings *found, size_t columns, cd_error *err);
cd_status cd_findings_merge(cd_findings *total, const cd_findings *more, size_t columns, cd_error *err);
void cd_findings_free(cd_findings *found, size_t columns); /* Leaves them zeroed. */
