/* A table's cells, as every format hands them on. */
#pragma once

#include "io/text/digits.h"

typedef enum {
    CD_CELL_TEXT, /* UTF-8 without zeros or outer blanks; empty for a null */
    CD_CELL_INTEGER,
    CD_CELL_DOUBLE,
    CD_CELL_FLOAT, /* in `number` too */
    CD_CELL_TIME,  /* in `number`: seconds since 1970, in UTC */
    CD_CELL_LIST,
} cd_cell_type;

enum { CD_CELL_MARGIN = 16 }; /* so many bytes can be read from the start of any text */

typedef struct cd_cell {
    union {
        const char *text;
        int64_t integer;
        double number;
        const struct cd_cell *items;
    };
    uint32_t size; /* of the text or the list */
    uint8_t type;
    uint8_t before, after; /* the blanks that were trimmed from a quoted or typed text */
} cd_cell;

extern const char cd_no_text[CD_CELL_MARGIN];

static inline cd_cell cd_text_cell(const char *text, size_t size)
{
    return (cd_cell){.text = text, .size = (uint32_t)size};
}

static inline bool cd_is_empty(const cd_cell *cell)
{
    return cell->size == 0 && cell->type == CD_CELL_TEXT;
}

/* Without outer spaces, tabs, line ends, no-break spaces and byte-order marks. */
cd_cell cd_trim_cell(const char *text, size_t size);

static inline cd_cell cd_trimmed_cell(const char *text, size_t size)
{
    const bool is_plain = size == 0 || ((signed char)text[0] > ' ' && (signed char)text[size - 1] > ' ');
    return __builtin_expect(is_plain, 1) ? cd_text_cell(text, size) : cd_trim_cell(text, size);
}

enum { CD_SPELLING_BYTES = 64 };

/* A cell that is no list, as a text cell. A typed one is spelled in `buffer`, as a CSV file would have it. */
cd_cell cd_spell_cell(const cd_cell *cell, char buffer[CD_SPELLING_BYTES]);

/* The start of a cell, for a message. */
typedef struct {
    char text[CD_SPELLING_BYTES];
} cd_shown_cell;

cd_shown_cell cd_show_cell(const cd_cell *cell);
