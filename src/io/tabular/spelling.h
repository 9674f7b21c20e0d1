/* Numbers and dates as people write them. Some can be read in two ways. */
#pragma once

#include "io/tabular/cell.h"
#include "model/encoding.h"

/* A number with a decimal point and with a decimal comma, or a date with the day first and with the month
 * first, in seconds since 1970 in UTC. A reading that the spelling rules out is NaN. */
typedef struct {
    double first, second;
    bool is_padded;     /* a number such as 007 */
    bool has_thousands; /* in a reading of a number */
    bool is_clock;      /* a time without a day */
} cd_readings;

static inline bool cd_is_readable(cd_readings readings)
{
    return !isnan(readings.first) || !isnan(readings.second);
}

/* What the cells of a column say about its notation. */
typedef struct {
    uint64_t first, second; /* cells that have only this reading */
    uint64_t doubts[2];     /* cells that have two: those whose first is the smaller, and the others */
} cd_evidence;

static inline void cd_add_evidence(cd_evidence *evidence, cd_readings readings)
{
    if (readings.first == readings.second)
        return;
    evidence->first += isnan(readings.second);
    evidence->second += isnan(readings.first);
    evidence->doubts[0] += fabs(readings.first) < fabs(readings.second);
    evidence->doubts[1] += fabs(readings.first) > fabs(readings.second);
}

/* The notation that most of them have: `first`, the one after it, or none. */
static inline cd_notation cd_notation_of(cd_evidence evidence, cd_notation first)
{
    return evidence.first + evidence.second == 0 ? CD_NO_NOTATION
                                                 : first + (evidence.second > evidence.first);
}

/* As cd_read_number, for a text that needs no margin. */
cd_readings cd_read_any_number(const cd_cell *cell);

/* Up to 15 bytes of a minus, digits that are not padded, and a point with more digits. */
typedef enum { CD_NOT_PLAIN, CD_PLAIN_WHOLE, CD_PLAIN_DECIMAL } cd_plainness;

/* Sets `*point` to its place, or to the size. */
static inline cd_plainness cd_plainness_of(const cd_cell *cell, uint32_t *point)
{
    if (cell->type != CD_CELL_TEXT || cell->size - 1 >= 15)
        return CD_NOT_PLAIN;
    const char *text = cell->text;
    if (cell->size == 1) { /* as flags and small counts are */
        *point = 1;
        return *text >= '0' && *text <= '9' ? CD_PLAIN_WHOLE : CD_NOT_PLAIN;
    }
    const uint32_t negative = *text == '-', size = cell->size;
    const uint32_t others = ~cd_digit_mask(text) & ((1U << size) - 1) & ~negative;
    *point = (uint32_t)__builtin_ctz(others | 1U << size);
    const uint32_t whole = *point - negative;
    if ((others & (others - 1)) | (whole == 0) | ((whole > 1) & (text[negative] == '0')) |
        ((others != 0) & (text[*point] != '.')))
        return CD_NOT_PLAIN;
    return others ? CD_PLAIN_DECIMAL : CD_PLAIN_WHOLE;
}

static inline double cd_plain_value(const cd_cell *cell, uint32_t point)
{
    const char *text = cell->text;
    if (cell->size == 1)
        return *text - '0';
    const uint32_t negative = *text == '-', size = cell->size;
    int64_t digits = 0;
    for (uint32_t i = negative; i < size; i++)
        digits = i == point ? digits : 10 * digits + (text[i] - '0');
    const double value = (double)(negative ? -digits : digits);
    return point == size ? value : value / cd_powers[size - point - 1];
}

/* Signs, exponents, marks between thousands, currencies, percent signs and an accountant's parentheses. A
 * number beyond the range of a float is none. */
static inline __attribute__((always_inline)) cd_readings cd_read_number(const cd_cell *cell)
{
    uint32_t point;
    const cd_plainness plainness = cd_plainness_of(cell, &point);
    if (plainness == CD_NOT_PLAIN)
        return cd_read_any_number(cell);
    const double value = cd_plain_value(cell, point);
    const bool may_group = cell->size - point == 4 && fabs(value) >= 1 && fabs(value) < 1000;
    return (cd_readings){.first = value,
                         .second = plainness == CD_PLAIN_WHOLE ? value
                                   : may_group                 ? round(1000 * value)
                                                               : NAN,
                         .has_thousands = may_group};
}

/* ISO 8601; day, month and year as numbers or with an English month; or else `format`, which is strptime's or
 * NULL. Any may have a time, and that a zone. */
cd_readings cd_read_date(const cd_cell *cell, const char *format);

/* For a cell that cannot be read as a number: whether it stands for one all the same, as an infinity does, a
 * number beyond a float, or a spreadsheet's error. */
bool cd_is_failed_number(const cd_cell *cell);

/* Whether a text is NA, N/A, #N/A, NaN, null or ?, in any case. */
bool cd_means_missing(const cd_cell *cell);
