#include "tables/tables.h"

#include <stdlib.h>

void write_table(const char *path, const char *text)
{
    char *lines = text_of("%s%s", text, strpbrk(text, "\r\n") ? "" : "\n");
    for (char *c = lines; !strpbrk(text, "\r\n") && (c = strchr(c, ';'));)
        *c = '\n';
    write_file(path, lines);
}

outcome train_on(const char *table, const char *options)
{
    write_table("t.csv", table);
    return gpucd("train t.csv " EXACT " %s", options);
}

number_list numbers_after_header(const char *csv)
{
    cr_assert(strchr(csv, '\n'), "there is no header in: %s", csv);
    char *rest = text_of("%s", strchr(csv, '\n'));
    for (char *c = rest; (c = strchr(c, ','));)
        *c = ' ';
    return parse_numbers(rest);
}

number_list predictions_for(const char *table)
{
    write_table("p.csv", table);
    return numbers_after_header(gpucd_ok("predict p.csv").out);
}

void assert_values(number_list actual, const char *expected)
{
    const number_list wanted = parse_numbers(expected);
    cr_assert_eq(actual.count, wanted.count, "%zu numbers, not %s", actual.count, expected);
    for (size_t i = 0; i < wanted.count; i++)
        cr_assert(fabs(actual.values[i] - wanted.values[i]) <= 2e-6 * fmax(fabs(wanted.values[i]), 1),
                  "number %zu is %.9g, in %s", i + 1, actual.values[i], expected);
}

double weight_of(const char *name)
{
    const char *title = text_of("\n%s\t", name), *line = strstr(text_of("\n%s", gpucd_ok("dump").out), title);
    return line ? strtod(line + strlen(title), NULL) : NAN;
}

const char *table_file(const char *name)
{
    return source_path(text_of("tests/tables/files/%s", name));
}

void need_arrow(void)
{
    if (!GPUCD_HAS_ARROW)
        cr_skip_test("built without Arrow");
}
