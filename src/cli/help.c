/* The completion script reads this output: it relies on the indents of commands and options. */
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

enum { WIDTH = 80, INDENT = 8 };

static void print_wrapped(const char *text, int *column)
{
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (*column + 1 + length > WIDTH) {
            printf("\n%*s", INDENT - 1, "");
            *column = INDENT - 1;
        }
        printf(" %.*s", length, text);
        *column += 1 + length;
        text += length + (text[length] == ' ');
    }
}

static void print_option(size_t id)
{
    const char *letter = gpucd_option_field(id, "letter"), *alias = gpucd_option_field(id, "alias"),
               *value = gpucd_option_field(id, "value"), *fallback = gpucd_option_field(id, "default");
    printf("  ");
    if (letter)
        printf("-%s, ", letter);
    printf("--%s", gpucd_option_field(id, "name"));
    if (alias)
        printf(", --%s", alias);
    if (value)
        printf(" %s", value);
    for (size_t i = 0; gpucd_option_choice(id, i); i++)
        printf("%c%s", i > 0 ? '|' : ' ', gpucd_option_choice(id, i));

    int column = WIDTH;
    print_wrapped(gpucd_option_field(id, "help"), &column);
    if (fallback) {
        print_wrapped("Default:", &column);
        print_wrapped(fallback, &column);
    }
    printf("\n");
}

static void print_options(const char *command)
{
    const char *heading = NULL;
    for (size_t id = 0; gpucd_option_field(id, "name"); id++) {
        if (gpucd_option_field(id, "heading"))
            heading = gpucd_option_field(id, "heading");
        if (!gpucd_option_applies(id, command))
            continue;
        if (heading)
            printf("\n%s:\n", heading);
        heading = NULL;
        print_option(id);
    }
}

static void print_commands(void)
{
    printf("Usage: gpucd COMMAND [OPTION...] [DATA...]\n"
           "Train and apply linear models, on GPUs or the CPU.\n\nCommands:\n");
    for (const cli_command *command = cli_commands; command->name; command++)
        printf("  %-7s %s\n", command->name, command->summary);
}

void cli_help(const cli_command *command)
{
    if (!command)
        print_commands();
    else
        printf("Usage: gpucd %s [OPTION...] %s\n%s\nExample: gpucd %s\n", command->name, command->arguments,
               command->summary, command->example);
    print_options(command ? command->name : NULL);
    printf("\nDATA is files or directories, read as one dataset: CSV, Parquet or Arrow (train\n"
           "with --target), lines like 'LABEL KEY:VALUE KEY:VALUE ...', or .npy and other\n"
           "matrices. They may be compressed. '-', or no file, is standard input.\n"
           "Exit status: 0 done; 1 bad data, or a failure of I/O or the device; 2 bad usage;\n"
           "3 the model was written but has not converged.\n"
           "More: 'gpucd COMMAND --help' and 'man gpucd'.\n");
}
