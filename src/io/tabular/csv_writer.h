/* Someone's text as a cell of a table that we write. */
#pragma once

#include "base/escape.h"

#include <stdbool.h>

typedef struct {
    char separator; /* with a comma, cells are quoted as needed; with a tab, tabs and line ends are escaped */
    bool verbatim;
} cd_cell_style;

static inline size_t cd_cell_room(size_t size)
{
    return size * CD_ESCAPE_BYTES + sizeof "\"'\"";
}

/* Writes UTF-8 text, and returns its end. Unless it is verbatim, control characters become \xNN, and what a
 * spreadsheet would take for a formula gets a leading ', which sets `*guarded`. */
char *cd_write_cell(char *out, const char *text, size_t size, cd_cell_style style, bool *guarded);

/* The same for a string, to a file. */
void cd_print_cell(FILE *out, const char *text, cd_cell_style style, bool *guarded);

#define CD_GUARD_NOTE                                                                                        \
    "text that a spreadsheet would take for a formula was given a leading '; --verbatim leaves it as it is"
