/* The completion script reads this output: it relies on the indents of commands and options. */
#include "cli/help.h"

#include "cli/command.h"
#include "cli/option_table.h"
#include "cli/results.h"
#include "cli/words.h"

#include <string.h>

enum { WIDTH = 80, INDENT = 8 };

static void print_wrapped(const char *text, int *column)
{
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (*column + 1 + length > WIDTH) {
            cli_print("\n%*s", INDENT - 1, "");
            *column = INDENT - 1;
        }
        cli_print(" %.*s", length, text);
        *column += 1 + length;
        text += length + (text[length] == ' ');
    }
}

static void print_option(const cli_option *option)
{
    cli_print("  ");
    if (option->letter)
        cli_print("-%c, ", option->letter);
    cli_print("--%s", option->name);
    if (option->alias)
        cli_print(", --%s", option->alias);
    if (option->kind != CLI_FLAG)
        cli_print(" %s", option->choice ? cli_words_join(option->choice, "|").text : option->value);

    int column = WIDTH;
    print_wrapped(option->help, &column);
    if (option->fallback) {
        print_wrapped("Default:", &column);
        print_wrapped(option->fallback, &column);
    }
    cli_print("\n");
}

static void print_options(cli_command_id command)
{
    const char *heading = NULL;
    for (const cli_option *option = cli_option_table; option < cli_option_table + OPT_COUNT; option++) {
        if (option->heading)
            heading = option->heading;
        if (!cli_option_applies(option, command))
            continue;
        if (heading)
            cli_print("\n%s:\n", heading);
        heading = NULL;
        print_option(option);
    }
}

static void print_commands(void)
{
    cli_print("Usage: gpucd COMMAND [OPTION...] [DATA...]\n"
              "Train and apply linear models on sparse data, on GPUs or the CPU.\n\nCommands:\n");
    for (int id = 0; id < CLI_COMMAND_COUNT; id++)
        cli_print("  %-7s %s\n", cli_commands[id].name, cli_commands[id].summary);
}

void cli_help(cli_command_id command)
{
    if (command == CLI_NO_COMMAND) {
        print_commands();
    } else {
        const cli_command *about = &cli_commands[command];
        cli_print("Usage: gpucd %s [OPTION...] %s\n%s\nExample: gpucd %s\n", about->name, about->arguments,
                  about->summary, about->example);
    }
    print_options(command);
    cli_print("\nDATA is files or directories of lines like 'LABEL KEY:VALUE KEY:VALUE ...', read\n"
              "as one dataset. They may be compressed. '-', or no file, is standard input.\n"
              "Exit status: 0 done; 1 bad data, or a failure of I/O or the device; 2 bad usage;\n"
              "3 the model was written but has not converged.\n"
              "More: 'gpucd COMMAND --help' and 'man gpucd'.\n");
}
