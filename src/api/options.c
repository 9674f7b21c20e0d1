/* Setting and listing options. */
#include "api/handles.h"
#include "api/option_table.h"
#include "base/memory.h"

#include <stdlib.h>

static const cd_option *find(const char *name)
{
    for (const cd_option *option = cd_option_table; option < cd_option_table + OPT_COUNT; option++)
        if (strcmp(name, option->name) == 0 || (option->alias && strcmp(name, option->alias) == 0))
            return option;
    return NULL;
}

void cd_options_start(cd_options *options)
{
    *options = (cd_options){0};
    for (const cd_option *option = cd_option_table; option < cd_option_table + OPT_COUNT; option++)
        if (option->fallback)
            cd_option_store(option, option->fallback, options, &(cd_error){0});
}

gpucd_options *gpucd_options_new(void)
{
    gpucd_options *options = calloc(1, sizeof *options);
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!options || !c_locale) {
        free(options);
        return NULL;
    }
    const locale_t callers = uselocale(c_locale);
    cd_options_start(&options->parsed);
    uselocale(callers);
    freelocale(c_locale);
    return options;
}

static void unset(gpucd_options *options, cd_option_id id)
{
    const cd_option *option = &cd_option_table[id];
    cd_data *valid = &options->parsed.valid;
    void *field = (char *)&options->parsed + option->offset;
    const cd_strings list = option->kind == CD_VALUE_PATHS     ? (cd_strings){valid->count, valid->paths}
                            : option->kind == CD_VALUE_STRINGS ? *(cd_strings *)field
                                                               : (cd_strings){0};
    for (size_t i = 0; i < list.count; i++)
        free(list.items[i]);
    free((void *)list.items);
    if (option->kind == CD_VALUE_PATHS) {
        valid->count = 0;
        valid->paths = NULL;
    } else {
        memset(field, 0, option->size);
    }
    if (option->fallback)
        cd_option_store(option, option->fallback, &options->parsed, &(cd_error){0});
    free(options->texts[id]);
    options->parsed.given[id] = options->texts[id] = NULL;
}

static cd_status set(gpucd_options *options, const cd_option *option, const char *value, cd_error *err)
{
    const cd_option_id id = (cd_option_id)(option - cd_option_table);
    if (!value || (option->kind == CD_VALUE_FLAG && strcmp(value, "false") == 0)) {
        unset(options, id);
        return CD_OK;
    }
    if (!*value)
        return cd_fail_usage(err, "--%s needs a value", option->name);
    cd_options parsed = options->parsed; /* A value that is refused changes nothing. */
    char *text = cd_copy_of(value, strlen(value) + 1, 1, err);
    if (text && cd_option_store(option, text, &parsed, err) == CD_OK) {
        char *old = options->texts[id];
        options->parsed = parsed;
        options->parsed.given[id] = option->name;
        options->texts[id] = text;
        text = old;
    }
    free(text);
    return err->status;
}

gpucd_status gpucd_options_set(gpucd_context *context, gpucd_options *options, const char *name,
                               const char *value)
{
    cd_error err = {0};
    cd_enter(context);
    const cd_option *option = find(name);
    if (option)
        set(options, option, value, &err);
    else
        cd_fail_usage(&err, "unknown option '%s'", name);
    return cd_leave(context, &err);
}

const char *gpucd_options_get(const gpucd_options *options, const char *name)
{
    const cd_option *option = find(name);
    return option ? options->texts[option - cd_option_table] : NULL;
}

void gpucd_options_free(gpucd_options *options)
{
    if (!options)
        return;
    for (cd_option_id id = 0; id < OPT_COUNT; id++)
        unset(options, id);
    free(options);
}

const char *gpucd_option_field(size_t position, const char *field)
{
    if (position >= OPT_COUNT)
        return NULL;
    const cd_option *option = &cd_option_table[position];
    const char *const fields[][2] = {
        {"name", option->name},
        {"alias", option->alias},
        {"letter", option->letter},
        {"help", option->help},
        {"default", option->fallback},
        {"value", option->value},
        {"heading", option->heading},
        {"repeats", option->kind == CD_VALUE_PATHS || option->kind == CD_VALUE_STRINGS ? "true" : NULL},
    };
    for (size_t i = 0; i < CD_LENGTH(fields); i++)
        if (strcmp(field, fields[i][0]) == 0)
            return fields[i][1];
    return NULL;
}

const char *gpucd_option_choice(size_t position, size_t choice)
{
    return position < OPT_COUNT && cd_option_table[position].choice ? cd_option_table[position].choice(choice)
                                                                    : NULL;
}

int gpucd_option_applies(size_t position, const char *command)
{
    bool applies = position < OPT_COUNT, is_known = !command;
    for (cd_command id = 0; applies && id < CD_COMMAND_COUNT; id++) {
        if (!command || strcmp(command, cd_command_names[id]) == 0) {
            applies = cd_option_applies((cd_option_id)position, id);
            is_known = true;
        }
    }
    return applies && is_known;
}
