/* How a table's cells become keys and values. src/features learns and applies it; the model keeps it. */
#pragma once

#include "base/memory.h"
#include "base/portable.h"

typedef enum {
    CD_UNSETTLED,
    CD_EMPTY, /* in training, and so never read again */
    CD_NUMBER,
    CD_CATEGORY,
    CD_DATE,
    CD_TEXT,
    CD_VECTOR, /* a list of numbers */
    CD_SET,    /* a list of levels */
    CD_KIND_COUNT
} cd_kind;

typedef enum { CD_LINEAR, CD_BINNED, CD_SPLINE, CD_BASIS_COUNT } cd_basis;

/* A column has a bit for each of its roles. */
typedef enum {
    CD_FEATURE,
    CD_CROSSED,
    CD_TARGET,
    CD_WEIGHT,
    CD_OFFSET,
    CD_EXPOSURE,
    CD_FOLD,
    CD_GROUP,
    CD_ROLE_COUNT
} cd_role;

/* Which of its two readings an ambiguous cell has: 1,234 or 03/04/2025. */
typedef enum {
    CD_NO_NOTATION,
    CD_DECIMAL_POINT,
    CD_DECIMAL_COMMA,
    CD_DAY_FIRST,
    CD_MONTH_FIRST,
    CD_NOTATION_COUNT
} cd_notation;

/* What a term takes from a column. Only a date has more than the whole. */
typedef enum { CD_WHOLE_CELL, CD_MONTH, CD_WEEKDAY, CD_HOUR, CD_PART_COUNT } cd_part;

extern const char *const cd_kind_names[CD_KIND_COUNT], *const cd_basis_names[CD_BASIS_COUNT],
                                                           *const cd_role_names[CD_ROLE_COUNT],
                                                               *const cd_notation_names[CD_NOTATION_COUNT],
                                                                   *const cd_part_names[CD_PART_COUNT];

typedef struct {
    const char *name;
    uint64_t id;     /* a hash of the name, without regard to case */
    size_t position; /* in the header that training read; not saved, and then by name */
    unsigned roles;
    cd_kind kind;
    cd_basis basis;
    cd_notation notation;
    bool has_thousands; /* training saw marks between groups of digits */
    bool has_missing;
    bool has_day, has_hour; /* for a date */

    /* A number, or a date in days since 1970, becomes (x - centre) / scale. A missing x is the mean. */
    double mean, centre, scale;
    size_t quantiles; /* that were asked for as knots; equal ones merge */
    size_t length;    /* of a vector, or of `knots` */
    const double *knots;
    const char *references[CD_PART_COUNT]; /* the level without a weight, or NULL */
} cd_column;

enum { CD_MOST_FACTORS = 3 };

typedef struct {
    int column;
    cd_part part;
    bool has_reference; /* the term has no feature for the reference level */
} cd_term_factor;

/* One column's features, or a cross's: the products of one feature of each factor. */
typedef struct {
    int count;
    cd_term_factor factors[CD_MOST_FACTORS];
    bool centred; /* else its numbers have a centre of 0 */
} cd_term;

/* Every feature that has a name. Its text has a level for each of its term's factors, each ending in a zero.
 * A missing cell's level is empty, and a number's is CD_VALUE_LEVEL. */
typedef struct {
    size_t count, text_size;
    uint64_t *keys; /* ascending */
    uint32_t *terms;
    uint64_t *starts; /* [count + 1], in `text` */
    char *text;
    uint64_t *rows; /* that had the word in training; NULL without text */
} cd_vocabulary;

#define CD_VALUE_LEVEL "x"

/* How the training files were written, where options had to say so. Later files may differ. */
typedef struct {
    char separator; /* 0 after Parquet or Arrow */
    bool ignores_quotes;
    const char *encoding, *date_format; /* or NULL */
    size_t header_count, missing_count;
    const char **header;  /* of files that have none */
    const char **missing; /* further spellings */
} cd_table_habits;

typedef struct cd_encoding {
    size_t column_count, term_count;
    cd_column *columns; /* by name, so that their order in a file changes nothing */
    cd_term *terms;     /* each column's in that order, then the crosses */
    uint64_t rows;      /* the n of a word's inverse document frequency */
    cd_table_habits habits;
    const char *unicode; /* the version by which case was folded */
    cd_vocabulary vocabulary;
    cd_pool pool; /* owns all but the vocabulary */
} cd_encoding;

static inline bool cd_has_role(const cd_column *column, cd_role role)
{
    return column->roles >> role & 1;
}

/* The first column with that role, or NULL. Accepts NULL. */
const cd_column *cd_column_for(const cd_encoding *encoding, cd_role role);

static inline bool cd_has_offset_column(const cd_encoding *encoding)
{
    return cd_column_for(encoding, CD_OFFSET) || cd_column_for(encoding, CD_EXPOSURE);
}

/* Whether the factor's one feature is a scaled number. */
static inline bool cd_is_slope(const cd_encoding *encoding, cd_term_factor factor)
{
    const cd_column *column = &encoding->columns[factor.column];
    return factor.part == CD_WHOLE_CELL && column->basis == CD_LINEAR &&
           (column->kind == CD_NUMBER || column->kind == CD_DATE);
}

/* A copy that the encoding owns, with a zero after it. NULL on failure, or if `text` is. */
const char *cd_encoding_keep(cd_encoding *encoding, const char *text, cd_error *err);

/* A key's position, or `count` if it has none. */
size_t cd_vocabulary_find(const cd_vocabulary *vocabulary, uint64_t key);

/* Makes room in a zeroed vocabulary, which the caller frees even after a failure. */
cd_status cd_vocabulary_allocate(cd_vocabulary *vocabulary, size_t count, size_t text_size, bool with_rows,
                                 cd_error *err);

/* The bytes of an entry's levels. */
static inline size_t cd_levels_size(const cd_vocabulary *vocabulary, size_t entry)
{
    return vocabulary->starts[entry + 1] - vocabulary->starts[entry];
}

/* Adds the entries of `more`, and its rows to those of keys that both have. Empties it. */
cd_status cd_vocabulary_absorb(cd_vocabulary *vocabulary, cd_vocabulary *more, cd_error *err);

/* Drops the names that are of no more use: those of other keys than these, which ascend, but for words. */
void cd_encoding_keep_names(cd_encoding *encoding, const uint64_t *keys, size_t count);

void cd_vocabulary_free(cd_vocabulary *vocabulary); /* Leaves it zeroed. */

/* NULL on failure, or if `from` is. */
cd_encoding *cd_encoding_copy(const cd_encoding *from, cd_error *err);

void cd_encoding_free(cd_encoding *encoding); /* Accepts NULL. */
