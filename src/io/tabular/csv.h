/* Splits text into records and cells. A quote opens a cell only at its start, and is text anywhere else. */
#pragma once

#include "io/tabular/cell.h"

typedef struct {
    char separator; /* a space stands for runs of spaces and tabs */
    bool ignores_quotes;
} cd_dialect;

typedef enum { CD_CSV_FINE, CD_QUOTE_IS_OPEN, CD_QUOTE_ENDS_EARLY } cd_csv_fault;

typedef struct {
    cd_dialect dialect;
    const char *at, *end; /* of the records that are left */
    uint32_t line;        /* of `at`, from 0; after a fault, where the quote was opened */
    cd_csv_fault fault;
    uint32_t closing_line; /* of a quote that ends early */
    bool was_quoted;       /* the latest record has a quoted cell */
    bool overflows;        /* it has text beyond its room */

    char *spare; /* for cells that had to be rewritten */
    const char *block;
    uint64_t marks; /* the separators, quotes and line ends of `block` that are still to come */
} cd_csv;

/* The text is whole lines with margins, as in cd_text. `spare` has its size and CD_CELL_MARGIN more. */
cd_csv cd_csv_start(cd_dialect dialect, const char *begin, const char *end, char *spare);

/* Splits the record at `at`, which is before `end`. Keeps up to `room` cells, and returns the number of all.
 * After a fault, that is the number before the cell at fault. */
size_t cd_csv_record(cd_csv *csv, cd_cell *cells, size_t room);

/* The start of a last record that a quote keeps open, or else `end`. `begin` starts a record. */
const char *cd_csv_whole_records(cd_dialect dialect, const char *begin, const char *end);
