/* Numbers as people write them. */
#include "io/tabular/spelling.h"

#include "io/tabular/unicode.h"
#include "io/text/scan.h"

#include <strings.h>

enum { LONGEST_NUMBER = 128 };

/* What is left of the cell. */
typedef struct {
    const char *at, *end;
} span;

static const char *const minuses[] = {"-", "\xe2\x88\x92", NULL};
static const char *const spaces[] = {" ", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", NULL};
static const char *const apostrophes[] = {"'", "\xe2\x80\x99", NULL};
static const char *const errors[] = {"#DIV/0!", "#NUM!", "#VALUE!", "#REF!", "#NAME?", "#NULL!", NULL};
static const char *const dollars[] = {"US$", "R$", "A$", "C$", "CA$", "NZ$", "HK$", NULL};
static const char *const currencies[] = {"USD", "EUR", "GBP", "CHF",       "JPY",       "CAD",
                                         "AUD", "SEK", "NOK", "DKK",       "PLN",       "CZK",
                                         "INR", "BRL", "kr",  "z\xc5\x82", "K\xc4\x8d", NULL};

static bool take_first(span *s, const char *const *choices)
{
    for (; *choices && s->at < s->end; choices++) {
        const size_t size = *s->at == **choices ? strlen(*choices) : SIZE_MAX;
        if ((size_t)(s->end - s->at) >= size && memcmp(s->at, *choices, size) == 0) {
            s->at += size;
            return true;
        }
    }
    return false;
}

static bool take_byte(span *s, char byte)
{
    const bool is_there = s->at < s->end && *s->at == byte;
    s->at += is_there;
    return is_there;
}

static bool take_currency_sign(span *s)
{
    const bool may_be = s->at < s->end && (*s->at == '$' || (signed char)*s->at < 0);
    const size_t size = may_be ? cd_currency_size(s->at, (size_t)(s->end - s->at)) : 0;
    s->at += size;
    return size > 0;
}

static bool at_digit(const span *s)
{
    return s->at < s->end && cd_is_digit(*s->at);
}

static size_t copy_digits(span *s, char **out)
{
    const char *start = s->at;
    while (at_digit(s))
        *(*out)++ = *s->at++;
    return (size_t)(s->at - start);
}

/* Takes signs and a currency. Returns the number of minuses. */
static int take_prefix(span *s, bool *is_dollars)
{
    if (at_digit(s))
        return 0;
    int minus = take_byte(s, '+') ? 0 : take_first(s, minuses);
    *is_dollars = s->at < s->end && *s->at == '$';
    span after = *s;
    if (take_currency_sign(&after) || take_first(&after, dollars) ||
        (take_first(&after, currencies) && take_first(&after, spaces))) {
        *s = after;
        while (take_first(s, spaces))
            continue;
        minus += take_first(s, minuses);
    }
    return minus;
}

/* Groups of three after a first of one to three. Between commas, India's groups of two may come first. */
static bool copy_groups(span *s, char group, size_t first, char **out, bool *has_groups)
{
    size_t last = 3;
    for (;;) {
        span after = *s;
        const bool is_mark = take_byte(&after, group);
        if (!(is_mark || take_first(&after, spaces) || take_first(&after, apostrophes)) || !at_digit(&after))
            return last == 3;
        *s = after;
        last = copy_digits(s, out);
        *has_groups = true;
        if (first == 0 || first > 3 || (last != 3 && !(last == 2 && is_mark && group == ',')))
            return false;
    }
}

static void copy_exponent(span *s, char **out)
{
    span after = *s;
    if (!take_byte(&after, 'e') && !take_byte(&after, 'E'))
        return;
    const bool negative = !take_byte(&after, '+') && take_byte(&after, '-');
    if (!at_digit(&after))
        return;
    *out = stpcpy(*out, negative ? "e-" : "e");
    copy_digits(&after, out);
    *s = after;
}

static bool take_suffix(span *s, bool has_fraction, bool in_parentheses, int *minus)
{
    /* Without a fraction, 2- is likelier a grade than a debit. */
    *minus += has_fraction && take_byte(s, '-');
    const bool closed = in_parentheses && take_byte(s, ')');
    if (s->at < s->end && *s->at != ')') {
        const bool spaced = take_first(s, spaces);
        if (!take_byte(s, '%') && !take_currency_sign(s) && !(spaced && take_first(s, currencies)))
            return false;
    }
    return (!in_parentheses || closed || take_byte(s, ')')) && s->at == s->end && *minus <= 1;
}

/* `s` starts at the digits. */
static double read_with(span s, char decimal, int minus, bool in_parentheses, cd_readings *readings)
{
    char buffer[2 * CD_TEXT_MARGIN + LONGEST_NUMBER], *const plain = buffer + CD_TEXT_MARGIN, *out = plain;
    memset(plain - CD_TEXT_MARGIN / 2, 0, CD_TEXT_MARGIN / 2);
    const size_t whole = copy_digits(&s, &out);
    bool has_groups = false;
    if (s.at < s.end && *s.at != decimal && (*s.at | 0x20) != 'e' &&
        (!copy_groups(&s, decimal == '.' ? ',' : '.', whole, &out, &has_groups) ||
         (has_groups && *plain == '0')))
        return NAN;
    size_t fraction = 0;
    if (take_byte(&s, decimal)) {
        *out++ = '.';
        fraction = copy_digits(&s, &out);
    }
    copy_exponent(&s, &out);
    memset(out, 0, CD_TEXT_MARGIN / 2);
    const bool comma_dangles = decimal == ',' && (whole == 0 || (fraction == 0 && out[-1] == '.'));
    double value;
    if (whole + fraction == 0 || comma_dangles || !take_suffix(&s, fraction > 0, in_parentheses, &minus) ||
        !cd_scan_number(plain, &value) || !cd_fits_float(value))
        return NAN;
    readings->is_padded |= whole > 1 && *plain == '0';
    readings->has_thousands |= has_groups;
    return minus ? 0 - value : value;
}

cd_readings cd_read_any_number(const cd_cell *cell)
{
    cd_readings readings = {.first = NAN, .second = NAN};
    if (cell->type != CD_CELL_TEXT) {
        const bool is_real = cell->type == CD_CELL_DOUBLE || cell->type == CD_CELL_FLOAT;
        readings.first = readings.second = cell->type == CD_CELL_INTEGER            ? (double)cell->integer
                                           : is_real && cd_fits_float(cell->number) ? cell->number + 0.0
                                                                                    : NAN;
        return readings;
    }
    if (cell->size >= LONGEST_NUMBER)
        return readings;
    span s = {cell->text, cell->text + cell->size};
    bool in_parentheses = take_byte(&s, '('), is_dollars = false;
    int minus = take_prefix(&s, &is_dollars);
    in_parentheses = in_parentheses || take_byte(&s, '(');
    minus += in_parentheses;
    if (!at_digit(&s) && !(s.at < s.end && *s.at == '.'))
        return readings;
    readings.first = read_with(s, '.', minus, in_parentheses, &readings);
    const char *point = memchr(s.at, '.', (size_t)(s.end - s.at));
    const bool has_comma = memchr(s.at, ',', (size_t)(s.end - s.at));
    if (point || has_comma)
        readings.second =
            has_comma || (point - s.at <= 3 && *s.at != '0' && (s.end - point < 5 || !cd_is_digit(point[4])))
                ? read_with(s, ',', minus, in_parentheses, &readings)
                : NAN;
    else
        readings.second = readings.first;
    if (is_dollars && readings.first != readings.second && !isnan(readings.first) && !point)
        readings.second = NAN; /* $1,200 */
    return readings;
}

/* An exponent needs its sign, as 12e345 may be a code. */
bool cd_is_failed_number(const cd_cell *cell)
{
    if (cell->type != CD_CELL_TEXT)
        return cell->type == CD_CELL_DOUBLE || cell->type == CD_CELL_FLOAT;
    span s = {cell->text, cell->text + cell->size};
    if (take_first(&s, errors))
        return s.at == s.end;
    if (!take_byte(&s, '+'))
        take_first(&s, minuses);
    const size_t size = (size_t)(s.end - s.at);
    if (!at_digit(&s))
        return (size == strlen("inf") || size == strlen("infinity")) &&
               strncasecmp(s.at, "infinity", size) == 0;
    while (at_digit(&s) || (s.at < s.end && (*s.at == '.' || *s.at == ',')))
        s.at++;
    if (!(take_byte(&s, 'e') || take_byte(&s, 'E')) || !take_byte(&s, '+') || !at_digit(&s))
        return false;
    while (at_digit(&s))
        s.at++;
    return s.at == s.end;
}

bool cd_means_missing(const cd_cell *cell)
{
    static const char *const spellings[] = {"na", "n/a", "#n/a", "nan", "null", "?"};
    if (cell->type != CD_CELL_TEXT || cell->size > strlen("null"))
        return false;
    const char first = (char)(*cell->text | 0x20);
    for (size_t i = 0; i < CD_LENGTH(spellings) && (first == 'n' || first == '#' || first == '?'); i++)
        if (strlen(spellings[i]) == cell->size && strncasecmp(cell->text, spellings[i], cell->size) == 0)
            return true;
    return false;
}
