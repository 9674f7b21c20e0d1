/* The one description of every option. Parsing, --help, the manual page and completion all come from it. */
#pragma once

#include "call/options.h"

/* Each kind fills one type of field. */
typedef enum {
    CD_VALUE_FLAG,     /* bool */
    CD_VALUE_TEXT,     /* const char * */
    CD_VALUE_PATHS,    /* cd_data */
    CD_VALUE_STRINGS,  /* cd_strings */
    CD_VALUE_CHOICE,   /* int */
    CD_VALUE_REAL,     /* double */
    CD_VALUE_INTEGER,  /* int */
    CD_VALUE_UNSIGNED, /* uint64_t */
    CD_VALUE_KEY,      /* uint64_t, from a number of either sign */
    CD_VALUE_SIZE,     /* uint64_t */
    CD_VALUE_GPU_LIST, /* cd_gpu_list */
} cd_value_kind;

typedef struct {
    double low, high;
    bool without_low, without_high;
} cd_interval;

typedef struct {
    const char *name;
    unsigned commands; /* a bit for each cd_command */
    cd_value_kind kind;
    size_t offset, size; /* of its field in cd_options */
    const char *value;   /* what the help calls the value; NULL for a flag or a choice */
    const char *help;

    const char *alias, *letter;
    const char *fallback;                   /* the default, as it would be typed */
    cd_interval range;                      /* for CD_VALUE_REAL and CD_VALUE_INTEGER */
    const char *(*choice)(size_t position); /* NULL past the last */
    const char *heading;                    /* of the group of options that starts here */
} cd_option;

extern const cd_option cd_option_table[OPT_COUNT];

extern const char *const cd_command_names[CD_COMMAND_COUNT];

static inline bool cd_option_applies(cd_option_id id, cd_command command)
{
    return cd_option_table[id].commands >> command & 1;
}

/* Gives every option its default. */
void cd_options_start(cd_options *options);

/* Checks `text`, and stores it in the option's field. Borrows it, unless it is one of several. */
cd_status cd_option_store(const cd_option *option, const char *text, cd_options *options, cd_error *err);
