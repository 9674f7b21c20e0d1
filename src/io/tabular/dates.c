/* Dates and times as people write them. */
#include "io/tabular/spelling.h"

#include "io/text/scan.h"

#include <strings.h>
#include <time.h>

enum { LONGEST_DATE = 63, DAY = 86400, FIRST_SHORT_YEAR = 69 };

static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                     "july",    "august",   "september", "october", "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

/* NaN if there is no such day. Years are counted from March, so that a leap day is a year's last. */
static double days_since_1970(int year, int month, int day)
{
    const bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || month < 1 || month > 12 || day < 1 ||
        day > (month == 2 ? 28 + is_leap : 30 + (month + month / 8) % 2))
        return NAN;
    const int years = year - (month < 3), since_march = (month + 9) % 12;
    const int days = 365 * years + years / 4 - years / 100 + years / 400 + (153 * since_march + 2) / 5 + day;
    return days - 719469;
}

/* Returns the number of digits, of which it takes at most `most`. */
static int take_digits(const char **at, int most, int *value)
{
    int count = 0;
    for (*value = 0; count < most && cd_is_digit(**at); count++)
        *value = 10 * *value + (*(*at)++ - '0');
    return count;
}

/* `text` is in lower case, and stands for either. */
static inline bool take(const char **at, const char *text)
{
    const char *next = *at;
    for (; *text; text++, next++)
        if (*next != *text && (*text < 'a' || *next != *text - 'a' + 'A'))
            return false;
    *at = next;
    return true;
}

/* Three or more of a name's first letters. Returns its number from 1, or 0. */
static int take_name(const char **at, const char *const *names, int count)
{
    size_t size = 0;
    while (((*at)[size] | 0x20) >= 'a' && ((*at)[size] | 0x20) <= 'z')
        size++;
    for (int i = 0; i < count && size >= 3; i++) {
        if (strncasecmp(*at, names[i], size) == 0) {
            *at += size;
            take(at, ".");
            return i + 1;
        }
    }
    return 0;
}

/* 0 if there is none. */
static int take_year(const char **at)
{
    int year;
    const int digits = take_digits(at, 4, &year);
    return digits == 4 ? year : digits == 2 ? year + (year < FIRST_SHORT_YEAR ? 2000 : 1900) : 0;
}

static void skip_gap(const char **at)
{
    *at += strspn(*at, " ,-/.");
}

static cd_readings one_reading(double value)
{
    return (cd_readings){.first = value, .second = value};
}

static cd_readings take_year_first(const char **at, int year)
{
    const char mark = **at;
    int month = 0, day = 1;
    if (cd_is_digit(mark)) {
        const bool is_whole = take_digits(at, 2, &month) + take_digits(at, 2, &day) == 4;
        return one_reading(is_whole ? days_since_1970(year, month, day) : NAN);
    }
    if (mark != '-' && mark != '/' && mark != '.')
        return one_reading(NAN);
    ++*at;
    const int digits = take_digits(at, 2, &month);
    month = digits ? month : take_name(at, months, 12);
    if (**at == mark) {
        ++*at;
        take_digits(at, 2, &day);
    } else if (**at || mark != '-' || digits != 2) {
        day = 0;
    }
    return one_reading(days_since_1970(year, month, day));
}

static void skip_ordinal(const char **at)
{
    (void)(take(at, "st") || take(at, "nd") || take(at, "rd") || take(at, "th"));
}

/* In days. */
static cd_readings take_day(const char **at)
{
    if (take_name(at, weekdays, 7))
        skip_gap(at);
    int month = take_name(at, months, 12), a, b;
    if (month) {
        skip_gap(at);
        take_digits(at, 2, &a);
        skip_ordinal(at);
        const bool has_gap = !cd_is_digit(**at);
        skip_gap(at);
        return one_reading(has_gap ? days_since_1970(take_year(at), month, a) : NAN);
    }
    const char *start = *at;
    const int digits = take_digits(at, 4, &a);
    if (digits == 4)
        return take_year_first(at, a);
    const char mark = **at;
    if (digits <= 2 && (mark == '/' || mark == '-' || mark == '.') && cd_is_digit((*at)[1])) {
        ++*at;
        take_digits(at, 2, &b);
        if (**at != mark)
            return one_reading(NAN);
        const char *year_start = ++*at;
        const int year = take_year(at);
        if (mark == '.' && *at - year_start == 2 && *at - start < (int)strlen("01.02.03")) /* a version */
            return one_reading(NAN);
        return (cd_readings){.first = days_since_1970(year, b, a), .second = days_since_1970(year, a, b)};
    }
    skip_ordinal(at);
    skip_gap(at);
    month = take_name(at, months, 12);
    skip_gap(at);
    return one_reading(days_since_1970(take_year(at), month, a));
}

/* In seconds, ahead of UTC. */
static double take_zone(const char **at)
{
    take(at, " ");
    (void)(take(at, "z") || take(at, "utc") || take(at, "gmt"));
    if (**at != '+' && **at != '-')
        return 0;
    const int sign = *(*at)++ == '-' ? -1 : 1;
    int hours, minutes;
    const int digits = take_digits(at, 2, &hours);
    take(at, ":");
    take_digits(at, 2, &minutes);
    return digits > 0 && hours < 24 && minutes < 60 ? sign * (60 * hours + minutes) * 60.0 : NAN;
}

/* In whole seconds. `is_compact` allows 103000. */
static double take_time(const char **at, bool is_compact, double *fraction)
{
    int hours, minutes, seconds = 0, digits;
    if (take_digits(at, 2, &hours) == 0 || !(take(at, ":") || is_compact) ||
        take_digits(at, 2, &minutes) != 2)
        return NAN;
    if ((take(at, ":") || (is_compact && cd_is_digit(**at))) && take_digits(at, 2, &seconds) != 2)
        return NAN;
    if (take(at, ".") || take(at, ",")) {
        const int count = take_digits(at, 9, &digits);
        *fraction = digits / cd_powers[count];
        *at += strspn(*at, "0123456789");
    }
    (void)(take(at, " ") || take(at, "\xe2\x80\xaf"));
    const bool is_am = take(at, "am") || take(at, "a.m."), is_pm = take(at, "pm") || take(at, "p.m.");
    if (is_am || is_pm)
        hours = hours >= 1 && hours <= 12 ? hours % 12 + 12 * is_pm : 99;
    const int total = (60 * hours + minutes) * 60 + seconds;
    return minutes < 60 && seconds <= 60 && total <= DAY ? total - take_zone(at) : NAN;
}

static cd_readings read_usual(const char *text)
{
    const bool is_clock = text[1] == ':' || (text[1] && text[2] == ':');
    const char *at = text;
    cd_readings days = is_clock ? one_reading(0) : take_day(&at);
    double seconds = 0, fraction = 0;
    if (*at && cd_is_readable(days)) {
        const bool has_t = !is_clock && take(&at, "t");
        at += strspn(at, ", ");
        seconds = take_time(&at, has_t, &fraction);
    }
    if (*at)
        return one_reading(NAN);
    return (cd_readings){days.first * DAY + seconds + fraction, days.second * DAY + seconds + fraction,
                         .is_clock = is_clock};
}

static double read_formatted(const char *text, const char *format)
{
    struct tm parts = {.tm_year = 70, .tm_mday = 1};
    const char *at = strptime(text, format, &parts);
    if (!at)
        return NAN;
    const double clock = (60 * parts.tm_hour + parts.tm_min) * 60 + parts.tm_sec - (double)parts.tm_gmtoff;
    double seconds = 0, fraction = 0;
    if (*at == ' ' || *at == 'T') { /* The format may leave out the time. */
        at++;
        seconds = take_time(&at, false, &fraction);
    }
    const double days = days_since_1970(parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
    return *at ? NAN : days * DAY + clock + seconds + fraction;
}

cd_readings cd_read_date(const cd_cell *cell, const char *format)
{
    if (cell->type == CD_CELL_TIME)
        return one_reading(cell->number);
    if (format && strcmp(format, "%s") == 0 && fabs(cd_read_number(cell).first) < 1e12)
        return one_reading(cd_read_number(cell).first);
    char buffer[CD_SPELLING_BYTES], text[LONGEST_DATE + 1];
    const cd_cell spelled = cd_spell_cell(cell, buffer);
    if (spelled.size < strlen("1:00") || spelled.size > LONGEST_DATE)
        return one_reading(NAN);
    *(char *)mempcpy(text, spelled.text, spelled.size) = 0;
    const double formatted = format ? read_formatted(text, format) : NAN;
    if (!isnan(formatted))
        return one_reading(formatted);
    const cd_readings usual = read_usual(text);
    return format && usual.first != usual.second ? one_reading(NAN) : usual;
}
