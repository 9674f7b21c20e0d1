#include "cli/cli.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_WORD = 32, CLOSE_ENOUGH = 2 };

const char *cli_our_spelling(const char *word)
{
    static const char *const spellings[][2] = {
        {"-s", "choose the model with --loss, and an L1 penalty with --alpha"},
        {"-c", "give the cost with --cost C"},
        {"-C", "choose the penalty with --cv K"},
        {"-v", "cross-validate with --cv K"},
        {"-e", "set the tolerance with --tol"},
        {"-B", "a bias is fitted unless --no-bias is given"},
        {"-w", "weigh classes with --class-weight LABEL=W"},
        {"-b", "probabilities are the default, and --type label gives classes"},
    };
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        if (strncmp(word, spellings[i][0], 2) == 0 && !word[2 + strspn(word + 2, "0123456789.-")])
            return spellings[i][1];
    return NULL;
}

/* How many letters must be added, dropped or changed to turn `typed` into `word`. A start counts as one. */
static size_t distance(const char *typed, const char *word)
{
    const size_t typed_length = strlen(typed), length = strnlen(word, LONGEST_WORD);
    if (typed_length < length && strncmp(typed, word, typed_length) == 0)
        return 1;

    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < typed_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t changed = diagonal + (typed[i] != word[j - 1]);
            const size_t added_or_dropped = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(changed, added_or_dropped);
        }
    }
    return row[length];
}

const char *cli_nearest_option(const char *typed, const char *command)
{
    size_t least = MIN(strlen(typed) / 2, CLOSE_ENOUGH) + 1;
    const char *nearest = NULL, *name;
    for (size_t id = 0; (name = gpucd_option_field(id, "name")); id++) {
        const char *alias = gpucd_option_field(id, "alias");
        const size_t by_name = distance(typed, name), by_alias = alias ? distance(typed, alias) : SIZE_MAX;
        if (gpucd_option_applies(id, command) && MIN(by_name, by_alias) < least) {
            least = MIN(by_name, by_alias);
            nearest = name;
        }
    }
    return nearest;
}
