/* The manual page, the completion and the examples in the documents must all be true. */
#include "support/support.h"

#include <glob.h>
#include <stdlib.h>

Test(manual, the_page_has_what_the_option_table_has)
{
    const char *page = source_path("man/gpucd.1");
    const outcome difference = shell("'%s' gpucd '%s' | diff '%s' -", source_path("man/refresh"), page, page);
    cr_assert_eq(difference.status, 0, "run `make manual`:\n%s%s", difference.out, difference.err);
    assert_contains(read_file(page, NULL), "\\fB\\-\\-reg\\-lambda\\fR X");
}

/* The page takes this section from the general help, and would lack an option that only one command has. */
Test(manual, the_options_of_every_command_are_those_of_the_general_help)
{
    const char *heading = "\nEvery command:\n";
    cr_assert_str_eq(strstr(gpucd_ok("train --help").out, heading), strstr(gpucd_ok("--help").out, heading));
}

/* The last of `words` is the one being typed. */
static const char *completions(const char *words)
{
    return shell("source '%s'; COMP_WORDS=(gpucd %s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
                 "_gpucd gpucd \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; printf %%s \"${COMPREPLY[*]}\"",
                 source_path("man/completion.bash"), words)
        .out;
}

Test(manual, completion_knows_commands_options_and_choices)
{
    cr_assert_str_eq(completions("p"), "predict pull");
    cr_assert_str_eq(completions("-q tr"), "train");
    cr_assert_str_eq(completions("train --reg"), "--reg-alpha --reg-lambda");
    cr_assert_str_eq(completions("dump --to"), "--top");
    cr_assert_str_eq(completions("train --classic --se"), "--selector --seed --separator");
    cr_assert_str_eq(completions("train --loss sq"), "squared squared_hinge");
    cr_assert_str_eq(completions("train --feature-selector = th"), "thrifty");
    cr_assert_str_eq(completions("predict --type ="), "response margin label");
    /* With nothing offered, bash completes file names. */
    cr_assert_str_empty(completions("train p"));
    cr_assert_str_empty(completions("-m p"));
}

Test(manual, the_examples_in_the_help_run)
{
    const outcome result = shell(
        "set -e; ln -s '%s' data; for command in $(gpucd --help | sed -nE 's/^  ([a-z]+) .*/\\1/p'); do"
        "  eval \"$(gpucd $command --help | sed -n 's/^Example: //p')\" > /dev/null; echo $command; done",
        source_path("data"));
    assert_status(result, 0);
    cr_assert_str_eq(result.out, "train\npredict\neval\ndump\ninfo\nconvert\nupdate\npull\n");
}

/* A page's ```sh and ```python blocks as one script. Blocks fenced as ```bash are not run, and those that
 * start by importing the package are left to its own tests. */
static char *examples_of(const char *page)
{
    char *text = read_file(page, NULL), *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    const char *closing = NULL;
    for (const char *line; (line = strsep(&text, "\n"));) {
        if (strcmp(line, "```sh") == 0) {
            closing = "";
        } else if (strcmp(line, "```python") == 0 &&
                   strncmp(text, "import gpucd", strlen("import gpucd")) != 0) {
            (void)fputs("python3 - <<'END_OF_EXAMPLE'\n", out);
            closing = "END_OF_EXAMPLE";
        } else if (closing) {
            const bool ends = strcmp(line, "```") == 0;
            (void)fprintf(out, "%s\n", ends ? closing : line);
            closing = ends ? NULL : closing;
        }
    }
    cr_assert(fclose(out) == 0);
    return keep(script);
}

static void run_examples(bool with_python)
{
    glob_t pages;
    cr_assert(glob(text_of("%s/{README,CONTRIBUTING,docs/*,tests/reference/manual-*}.md", source_path(".")),
                   GLOB_BRACE, NULL, &pages) == 0);
    size_t ran = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        const char *script = examples_of(pages.gl_pathv[i]);
        if (!*script || (strstr(script, "python3") != NULL) != with_python)
            continue;
        write_file("examples.sh", script);
        const outcome result = shell("mkdir %zu && cd %zu && cp -r '%s' data && chmod -R u+w data && "
                                     "bash -ex -o pipefail ../examples.sh",
                                     i, i, source_path("data"));
        const size_t length = strlen(result.err), shown = length < 1500 ? length : 1500;
        cr_expect_eq(result.status, 0, "%s:\n%s", pages.gl_pathv[i], result.err + length - shown);
        ran++;
    }
    globfree(&pages);
    cr_assert_gt(ran, 0);
}

Test(manual, the_shell_examples_run)
{
    run_examples(false);
}

Test(manual, the_examples_with_python_run)
{
    need_python("numpy, safetensors, scipy");
    run_examples(true);
}
