#include "io/tabular/cell.h"

#include "io/text/format.h"

#include <stdio.h>
#include <time.h>

const char cd_no_text[CD_CELL_MARGIN] = {0};

static const char *const blanks[] = {" ", "\t", "\n", "\r", "\xc2\xa0", "\xef\xbb\xbf"};

/* The size of the blank that the text starts with, or ends with. */
static size_t blank_size(const char *text, size_t size, bool at_end)
{
    for (size_t i = 0; i < CD_LENGTH(blanks); i++) {
        const size_t length = strlen(blanks[i]);
        if (length <= size && memcmp(at_end ? text + size - length : text, blanks[i], length) == 0)
            return length;
    }
    return 0;
}

cd_cell cd_trim_cell(const char *text, size_t size)
{
    size_t first = 0, end = size;
    for (size_t blank; (blank = blank_size(text, end, true)) > 0;)
        end -= blank;
    for (size_t blank; (blank = blank_size(text + first, end - first, false)) > 0;)
        first += blank;
    cd_cell cell = cd_text_cell(text + first, end - first);
    cell.before = first <= UINT8_MAX ? (uint8_t)first : 0;
    cell.after = size - end <= UINT8_MAX ? (uint8_t)(size - end) : 0;
    return cell;
}

static char *spell_integer(char *out, int64_t value)
{
    *out = '-';
    return cd_format_integer(out + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static char *spell_time(char *out, double seconds)
{
    const time_t whole = (time_t)floor(seconds);
    const long micros = CD_MIN(lround((seconds - floor(seconds)) * 1e6), 999999);
    struct tm parts;
    if (!gmtime_r(&whole, &parts))
        return cd_format_double(out, seconds);
    out += sprintf(out, "%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
    if (parts.tm_hour || parts.tm_min || parts.tm_sec || micros)
        out += sprintf(out, " %02d:%02d:%02d", parts.tm_hour, parts.tm_min, parts.tm_sec);
    return micros ? out + sprintf(out, ".%06ld", micros) : out;
}

static char *spell_real(char *out, const cd_cell *cell)
{
    const double x = cell->number;
    if (isinf(x))
        return stpcpy(out, x < 0 ? "-inf" : "inf");
    if (x == floor(x) && fabs(x) < 0x1p63)
        return spell_integer(out, (int64_t)x);
    return cell->type == CD_CELL_FLOAT ? cd_format_float(out, (float)x) : cd_format_double(out, x);
}

cd_cell cd_spell_cell(const cd_cell *cell, char buffer[CD_SPELLING_BYTES])
{
    if (cell->type == CD_CELL_TEXT)
        return *cell;
    const char *end = cell->type == CD_CELL_INTEGER ? spell_integer(buffer, cell->integer)
                      : cell->type == CD_CELL_TIME  ? spell_time(buffer, cell->number)
                      : cell->type == CD_CELL_LIST  ? buffer + sprintf(buffer, "a list of %u", cell->size)
                                                    : spell_real(buffer, cell);
    return cd_text_cell(buffer, (size_t)(end - buffer));
}

cd_shown_cell cd_show_cell(const cd_cell *cell)
{
    char buffer[CD_SPELLING_BYTES];
    const cd_cell spelled = cd_spell_cell(cell, buffer);
    cd_shown_cell shown = {{0}};
    size_t size = CD_MIN(spelled.size, sizeof shown.text - sizeof "...");
    while (size > 0 && size < spelled.size && (spelled.text[size] & 0xc0) == 0x80)
        size--;
    memcpy(shown.text, spelled.text, size);
    if (size < spelled.size)
        memcpy(shown.text + size, "...", sizeof "...");
    return shown;
}
