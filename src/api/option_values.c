/* Turns the text of one option's value into its field. */
#include "api/option_table.h"
#include "comm/devices.h"
#include "io/text/format.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static cd_status refuse(const cd_option *option, const char *wanted, const char *text, cd_error *err)
{
    return cd_fail_usage(err, "--%s needs %s, not '%s'", option->name, wanted, text);
}

static bool is_within(cd_interval range, double x)
{
    return isfinite(x) && (range.without_low ? x > range.low : x >= range.low) &&
           (range.without_high ? x < range.high : x <= range.high);
}

static cd_status refuse_number(const cd_option *option, const char *text, cd_error *err)
{
    const cd_interval range = option->range;
    const char *noun = option->kind == CD_VALUE_INTEGER ? "a whole number" : "a number";
    char wanted[128];
    if (isinf(range.low))
        (void)snprintf(wanted, sizeof wanted, "%s", noun);
    else if (isinf(range.high))
        (void)snprintf(wanted, sizeof wanted, "%s %s %g", noun, range.without_low ? "above" : "of at least",
                       range.low);
    else
        (void)snprintf(wanted, sizeof wanted, "%s %s %.10g %s %.10g", noun,
                       range.without_low ? "strictly between" : "from", range.low,
                       range.without_low ? "and" : "to", range.high);
    return refuse(option, wanted, text, err);
}

static cd_status store_number(const cd_option *option, const char *text, void *field, cd_error *err)
{
    char *end;
    const double x = strtod(text, &end) + 0.0; /* The sum turns -0 into 0. */
    if (end == text || *end || !is_within(option->range, x) ||
        (option->kind == CD_VALUE_INTEGER && x != floor(x)))
        return refuse_number(option, text, err);
    if (option->kind == CD_VALUE_INTEGER)
        *(int *)field = (int)x;
    else
        *(double *)field = x;
    return CD_OK;
}

static cd_status store_unsigned(const cd_option *option, const char *text, uint64_t *field, cd_error *err)
{
    const bool negative = option->kind == CD_VALUE_KEY && *text == '-';
    char *end;
    errno = 0;
    *field = negative ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
    if (isdigit((unsigned char)text[negative]) && !*end && !errno)
        return CD_OK;
    return refuse(option,
                  option->kind == CD_VALUE_KEY ? "a whole number from -2^63 to 2^64-1"
                                               : "a whole number from 0 to 2^64-1",
                  text, err);
}

static cd_status store_size(const cd_option *option, const char *text, uint64_t *field, cd_error *err)
{
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
        end++;
    }
    const bool ends_well = !*end || strcasecmp(end, "B") == 0 || (unit && strcasecmp(end, "iB") == 0);
    if (!ends_well || !(bytes >= 1 && bytes < 0x1p63))
        return refuse(option, "a size such as 512M or 1.5G", text, err);
    *field = (uint64_t)bytes;
    return CD_OK;
}

static cd_status store_gpus(const cd_option *option, const char *text, cd_gpu_list *list, cd_error *err)
{
    *list = (cd_gpu_list){0};
    if (strcmp(text, "all") == 0) {
        list->count = CD_ALL_GPUS;
        return CD_OK;
    }
    for (const char *next = text;;) {
        char *end;
        const long id = strtol(next, &end, 10);
        if (!isdigit((unsigned char)*next) || id > INT_MAX || (*end && *end != ','))
            return refuse(option, "'all' or device ids such as 0,1", text, err);
        if (list->count == CD_MAX_SHARDS)
            return cd_fail_usage(err, "--%s takes at most %d ids", option->name, CD_MAX_SHARDS);
        list->ids[list->count++] = (int)id;
        if (!*end)
            return CD_OK;
        next = end + 1;
    }
}

static cd_status store_choice(const cd_option *option, const char *text, int *field, cd_error *err)
{
    cd_word_list choices = {0};
    for (size_t i = 0; option->choice(i); i++) {
        if (strcmp(text, option->choice(i)) == 0) {
            *field = (int)i;
            return CD_OK;
        }
        cd_words_add(&choices, ", ", option->choice(i));
    }
    return cd_fail_usage(err, "unknown --%s '%s'; the choices are %s", option->name, text, choices.text);
}

static cd_status store_another(const char *text, char ***list, size_t *count, cd_error *err)
{
    char *copy = strdup(text), **longer = copy ? reallocarray(*list, *count + 1, sizeof *longer) : NULL;
    if (!longer) {
        free(copy);
        return cd_fail(err, "out of memory");
    }
    *list = longer;
    longer[(*count)++] = copy;
    return CD_OK;
}

cd_status cd_option_store(const cd_option *option, const char *text, cd_options *options, cd_error *err)
{
    void *field = (char *)options + option->offset;
    switch (option->kind) {
    case CD_VALUE_FLAG:
        *(bool *)field = true;
        return strcmp(text, "true") == 0 ? CD_OK : refuse(option, "'true' or 'false'", text, err);
    case CD_VALUE_TEXT:
        *(const char **)field = text;
        return CD_OK;
    case CD_VALUE_PATHS:
        return store_another(text, &((cd_data *)field)->paths, &((cd_data *)field)->count, err);
    case CD_VALUE_STRINGS:
        return store_another(text, &((cd_strings *)field)->items, &((cd_strings *)field)->count, err);
    case CD_VALUE_CHOICE:
        return store_choice(option, text, field, err);
    case CD_VALUE_REAL:
    case CD_VALUE_INTEGER:
        return store_number(option, text, field, err);
    case CD_VALUE_SIZE:
        return store_size(option, text, field, err);
    case CD_VALUE_GPU_LIST:
        return store_gpus(option, text, field, err);
    case CD_VALUE_UNSIGNED:
    case CD_VALUE_KEY:
        break;
    }
    return store_unsigned(option, text, field, err);
}
