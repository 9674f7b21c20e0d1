#include "support/support.h"

#include <stdlib.h>

static size_t count_of(const char *text, char wanted)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

static double number_of(const char *text)
{
    char *end;
    const double number = strtod(text, &end);
    cr_assert(end > text && !*end, "'%s' is not a number", text);
    return number;
}

bool is_near(double actual, double expected, double tolerance)
{
    return fabs(actual - expected) <= tolerance * (expected == 0 ? 1 : fabs(expected));
}

const cJSON *parse_json(const char *text)
{
    cJSON *object = cJSON_ParseWithOpts(text, NULL, true);
    cr_assert(object, "not JSON:\n%s", text);
    return keep(object);
}

const cJSON *json_item(const cJSON *object, const char *name)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    cr_assert(item, "the JSON has no \"%s\"", name);
    return item;
}

double json_number(const cJSON *object, const char *name)
{
    const cJSON *item = json_item(object, name);
    cr_assert(cJSON_IsNumber(item) || cJSON_IsNull(item), "\"%s\" is not a number", name);
    return cJSON_GetNumberValue(item);
}

const char *json_text(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(json_item(object, name));
    cr_assert(text, "\"%s\" is not a string", name);
    return text;
}

bool json_bool(const cJSON *object, const char *name)
{
    const cJSON *item = json_item(object, name);
    cr_assert(cJSON_IsBool(item), "\"%s\" is not true or false", name);
    return cJSON_IsTrue(item);
}

number_list parse_numbers(const char *text)
{
    number_list list = {.lines = count_of(text, '\n'),
                        .values = keep(calloc(strlen(text) / 2 + 1, sizeof(double)))};
    for (char *end;; text = end) {
        const double value = strtod(text, &end);
        if (end == text)
            break;
        list.values[list.count++] = value;
    }
    cr_assert(!text[strspn(text, " \t\n")], "not a number: %.80s", text);
    return list;
}

static tsv split_tsv(char *text)
{
    const size_t most_cells = count_of(text, '\t') + count_of(text, '\n') + 1;
    tsv table = {.titles = keep(calloc(most_cells, sizeof(char *)))};
    char **cell = table.titles;
    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        const size_t columns = count_of(line, '\t') + 1;
        if (table.columns == 0)
            table.columns = columns;
        else
            table.rows++;
        if (columns != table.columns)
            cr_assert_fail("not %zu fields: %s", table.columns, line);
        while (line)
            *cell++ = strsep(&line, "\t");
    }
    table.cells = table.titles + table.columns;
    return table;
}

tsv read_tsv(const char *path)
{
    return split_tsv(read_file(path, NULL));
}

const char *tsv_text(const tsv *table, size_t row, const char *title)
{
    size_t column = 0;
    while (column < table->columns && strcmp(table->titles[column], title) != 0)
        column++;
    cr_assert(row < table->rows && column < table->columns, "there is no row %zu of %s", row, title);
    return table->cells[row * table->columns + column];
}

double tsv_number(const tsv *table, size_t row, const char *title)
{
    return number_of(tsv_text(table, row, title));
}

static double *read_values(char **fields, size_t count, double *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = number_of(fields[i]);
    return values;
}

model_dump dump_model(const char *path)
{
    const tsv table = split_tsv(gpucd_ok("dump -m '%s'", path).out);
    const size_t outputs = table.columns - 1;
    cr_assert(outputs > 0 && table.columns > 0);
    model_dump dump = {.outputs = outputs, .count = table.rows};
    char **line = table.titles;
    if (strcmp(line[0], "class") == 0) {
        dump.classes = read_values(line + 1, outputs, keep(calloc(outputs, sizeof(double))));
        line += table.columns;
        dump.count--;
    }
    cr_assert_str_eq(line[0], "bias");
    dump.bias = read_values(line + 1, outputs, keep(calloc(outputs, sizeof(double))));
    dump.keys = keep(calloc(table.rows + 1, sizeof *dump.keys));
    dump.weights = keep(calloc(table.rows + 1, outputs * sizeof *dump.weights));
    for (size_t i = 0; i < dump.count; i++) {
        line += table.columns;
        dump.keys[i] = strtoull(line[0], NULL, 10);
        read_values(line + 1, outputs, dump.weights + i * outputs);
    }
    return dump;
}

double dump_weight(const model_dump *dump, uint64_t key, size_t output)
{
    for (size_t i = 0; i < dump->count; i++)
        if (dump->keys[i] == key)
            return dump->weights[i * dump->outputs + output];
    return 0;
}
