/* What the files of src/features share. */
#pragma once

#include "features/key_set.h"
#include "features/table.h"
#include "io/tabular/cells.h"
#include "io/tabular/spelling.h"

enum { CD_DAY_SECONDS = 86400 };

typedef enum { CD_TAKE_NEITHER, CD_TAKE_FIRST, CD_TAKE_SECOND } cd_choice;

/* One of the encoding's columns in one file. */
typedef struct {
    size_t position;     /* or CD_NO_COLUMN if it is not read */
    bool allows[2];      /* a cell that has only its first reading, or only its second */
    cd_choice doubts[2]; /* for one that has two, as cd_evidence counts them */
} cd_bound_column;

/* A column whose cells may not suit it. It is small, since a row may have a great many. */
typedef struct {
    uint32_t column, position;
    cd_plainness plainest; /* a number that is no less plain needs no more than its value */
} cd_checked_column;

/* A zeroed one is empty. */
typedef struct {
    const cd_header *header;
    cd_bound_column *columns;
    cd_checked_column *checked;
    size_t checked_count;
    size_t *kept, group;     /* positions */
    bool has_decimal_commas; /* in levels */
} cd_binding;

/* What the options settled for a column, and what a survey found that the model does not keep. */
typedef struct {
    cd_kind forced;
    const char *references[CD_PART_COUNT];
    cd_notation usual; /* in the model that this one is like */
    bool is_mixed;     /* its files differ in notation */
    double origin;     /* its first number, around which its moments are summed */
} cd_column_plan;

typedef struct {
    const char *text;
    size_t size;
    cd_readings number;
} cd_missing_spelling;

struct cd_tabular {
    cd_input *input;
    cd_table_use use;
    int workers;
    cd_pool pool;
    cd_cell_reader *reader;
    cd_cell_options reading;
    cd_cell_sink sink;
    cd_notation decimal, date_order; /* that the options give */
    const char *date_format;
    cd_missing_spelling *missing;
    size_t missing_count;
    cd_labels labels; /* that are given apart from a frame */

    const cd_encoding *encoding; /* NULL until the first header has been seen */
    const cd_name_list *names;   /* of the classes; NULL until they are known */
    cd_column_plan *plans;       /* for each column, if this table was surveyed */
    size_t *targets, target_count;
    size_t with_role[CD_ROLE_COUNT]; /* the column that is read for it, or CD_NO_COLUMN */
    cd_binding *bindings;            /* for each file */

    pthread_mutex_t lock; /* for binding */
    const cd_header *first_header;
    const char **kept_names;
    uint64_t *kept_ids;
    size_t kept_count;

    struct cd_survey *survey;
    bool has_given_rows;
    struct cd_encoder *encoder;
};

void cd_say(const cd_tabular *table, bool warns, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* patterns.c: the COLS of options */

typedef struct {
    size_t position;
    bool is_named; /* and not matched by a wildcard */
} cd_match;

/* Starts zeroed. The caller frees `items` and `lacking`. */
typedef struct {
    cd_match *items;
    size_t count, capacity;
    char *lacking; /* the first name or pattern that matched nothing */
} cd_matches;

/* Adds the columns that COLS stands for. */
cd_status cd_match_columns(const cd_header *header, const char *columns, cd_matches *matches, cd_error *err);

/* The same for all of an option's values, failing if one matches nothing. */
cd_status cd_require_columns(const cd_header *header, const char *option, cd_strings values,
                             cd_matches *matches, cd_error *err);

/* The position of a name as it was typed, or CD_NO_COLUMN. */
size_t cd_find_column(const cd_header *header, const char *name, size_t size, cd_error *err);

/* Without regard to case, and with runs of digits as numbers. */
int cd_compare_names(const char *a, const char *b);

/* binding.c */

/* For the table's cd_cell_sink. */
const char *cd_tabular_lacks(void *context, const cd_header *header, size_t *found);
cd_status cd_tabular_bind(void *context, size_t source, const cd_header *header, bool *wanted, cd_error *err);

/* Takes up an encoding, and binds the files that are open to it. A failure changes nothing. */
cd_status cd_tabular_take_encoding(cd_tabular *table, const cd_encoding *encoding, cd_error *err);

void cd_binding_free(cd_binding *binding);

/* values.c: what a cell means in its column */

/* Whether it is empty, or one of --missing. */
bool cd_is_declared_missing(const cd_tabular *table, const cd_cell *cell);

cd_cell cd_spell_level(const cd_tabular *table, const cd_binding *binding, const cd_cell *cell,
                       char buffer[CD_SPELLING_BYTES]);

/* The first lane of a mask of 16 that is set, or else 16. */
static inline uint32_t cd_first_lane(uint32_t mask)
{
    return (uint32_t)__builtin_ctz(mask | 1U << 16);
}

/* Whether the cell is a short text that has no other spelling: it has none of + , - . and is not true or
 * false. */
static inline bool cd_is_plain_level(const cd_cell *cell)
{
    if (cell->type != CD_CELL_TEXT ||
        cd_first_lane(cd_byte_mask((cd_bytes)(cd_load_bytes(cell->text) - '+' <= '.' - '+'))) < cell->size)
        return false;
    if (cell->size > strlen("false"))
        return true;
    uint32_t start;
    memcpy(&start, cell->text, sizeof start);
    start |= 0x20202020;
    return memcmp(&start, "true", sizeof start) != 0 && memcmp(&start, "fals", sizeof start) != 0;
}

/* The one spelling of a cell's level, which is empty if it is missing. */
static inline cd_cell cd_level_of(const cd_tabular *table, const cd_binding *binding, const cd_cell *cell,
                                  char buffer[CD_SPELLING_BYTES])
{
    return table->missing_count == 0 && cd_is_plain_level(cell)
               ? *cell
               : cd_spell_level(table, binding, cell, buffer);
}

/* The level of a date's part. */
const char *cd_date_level(double seconds, cd_part part);

/* The next of a cell's labels, which are a list's items or have commas between them. `*next` starts at 0. */
bool cd_next_label(const cd_cell *cell, size_t *next, cd_cell *label);

typedef enum {
    CD_SUITS,
    CD_IS_ABSENT, /* no fault: it has a weight of 0 */
    CD_NOT_A_NUMBER,
    CD_NOT_A_DATE,
    CD_IN_DOUBT,
    CD_WRONG_SHAPE,
    CD_NO_LABEL,
    CD_UNKNOWN_LABEL,
    CD_NO_VALUE, /* for a role */
    CD_OUT_OF_RANGE,
} cd_verdict;

typedef struct {
    cd_verdict verdict;
    size_t column;
} cd_row_verdict;

/* What can be told of a row before any kind is settled: whether it has a weight and its labels. */
cd_row_verdict cd_check_presence(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells);

/* Checks the rest of a row. Sets the `numbers` of its number and date columns, with NaN for a missing one. */
cd_row_verdict cd_read_row(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                           double *numbers);

/* Rejects a row for its verdict. Returns whether reading goes on. */
bool cd_reject_row(const cd_tabular *table, const cd_binding *binding, const cd_cell *cells,
                   cd_row_verdict verdict, uint32_t line, cd_input_piece *piece);

/* plan.c */

/* Gives a zeroed encoding its columns and roles, and as its terms the crosses; and the table its plans. */
cd_status cd_plan_by_options(cd_tabular *table, const cd_header *header, cd_encoding *encoding,
                             cd_error *err);
cd_status cd_plan_like(cd_tabular *table, const cd_encoding *like, cd_encoding *encoding, cd_error *err);

/* terms.c */

/* Once kinds and references are settled: puts each column's terms before the crosses. */
cd_status cd_make_terms(const cd_tabular *table, cd_encoding *encoding, cd_error *err);

/* As [2,5), or for the last [5,9]. */
void cd_name_bin(const cd_column *column, size_t bin, char name[CD_SPELLING_BYTES]);

size_t cd_bin_of(const cd_column *column, double x);

/* encoder.c */

cd_status cd_encoder_start(cd_tabular *table, const cd_encoding *encoding, const cd_name_list *names,
                           bool learns, cd_error *err);
cd_key_set *cd_encoder_keys(const cd_tabular *table); /* NULL unless it learns */
void cd_encoder_free(cd_tabular *table);
