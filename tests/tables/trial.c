/* One reading must give what two do, whatever the later rows bring. */
#include "tables/tables.h"

#include "features/table.h"
#include "support/training.h"

#include <stdatomic.h>

enum { FIRST_ROWS = 2200 }; /* with their padding, more than the first piece */

/* The late rows have `label`, and as their `b` a running number between `before` and `after`. */
typedef struct {
    const char *label, *before, *after;
    int rows;
    const char *kind;
    bool holds;
} ending;

static void write_ending(ending end)
{
    FILE *out = fopen("t.csv", "w"), *ones = fopen("ones", "w");
    (void)fputs("y,a,b,padding\n", out);
    for (int row = 0; row < FIRST_ROWS + end.rows; row++) {
        if (row < FIRST_ROWS)
            (void)fprintf(out, "%s,k%d,%s,%0500d\n", row % 3 ? "no" : "yes", row % 7, row % 5 ? "red" : "2.0",
                          0);
        else
            (void)fprintf(out, "%s,k%d,%s%d%s,\n", end.label, row % 11, end.before, row, end.after);
        (void)fputs("1\n", ones);
    }
    cr_assert_eq(fclose(out) | fclose(ones), 0);
}

static cd_status count_rows(void *count, int worker, const cd_rows *rows, cd_error *err)
{
    (void)worker;
    *(atomic_size_t *)count += rows->count;
    return err->status;
}

static void say_nothing(void *context, bool warns, const char *text)
{
    (void)context, (void)warns, (void)text;
}

/* 0 if they must be read again. */
static size_t rows_of_one_reading(void)
{
    atomic_size_t count = 0;
    const cd_table_options options = {.target = {1, (char *[]){"y"}}, .ignore = {1, (char *[]){"padding"}}};
    const cd_table_use use = {.options = &options,
                              .roles = ~0U,
                              .surveys = true,
                              .fits_bias = true,
                              .early_rows = &(cd_row_sink){.context = &count, .process = count_rows},
                              .say = say_nothing};
    cd_error err = {0};
    cd_input *input;
    cd_encoding *encoding;
    cr_assert_eq(cd_input_open((char *[]){"t.csv"}, 1, &(cd_input_options){.threads = 2}, &input, &err),
                 CD_OK);
    cd_tabular *table = cd_tabular_open(input, &use, &err);
    cr_assert_eq(cd_tabular_survey(table, NULL, &encoding, &err), CD_OK, "%s", err.message);
    const size_t rows = cd_tabular_has_given_rows(table) ? count : 0;
    cd_input_close(input);
    cd_encoding_free(encoding);
    return rows;
}

#define OPTIONS "t.csv --target y --ignore padding --bad-rows skip --passes 3"

Test(table_trial, later_rows_may_overturn_it)
{
    static const ending endings[] = {
        {"yes", "new", "", 500, "category", true},  {"yes", "", ".50x", 500, "category", true},
        {"maybe", "new", "", 1, "category", false}, {"", "new", "", 1, "category", false},
        {"no", "", "", 3000, "number", false},      {"no", "a few words ", "", 3000, "text", false},
    };
    enter_scratch();
    for (const ending *end = endings; end < endings + CD_LENGTH(endings); end++) {
        write_ending(*end);
        cr_assert_eq(rows_of_one_reading(), end->holds ? (size_t)(FIRST_ROWS + end->rows) : 0);
        const cJSON *facts = parse_json(gpucd_ok("train " OPTIONS " --json --weights - <ones").out);
        cr_assert_str_eq(json_text(json_item(facts, "columns")->child->next, "kind"), end->kind);
        const char *weights = gpucd_ok("dump").out;
        gpucd_ok("train " OPTIONS " --weights ones"); /* A file of them takes two readings. */
        cr_assert_str_eq(gpucd_ok("dump").out, weights);
    }
}

Test(table_trial, ranks_agree_on_it)
{
    enter_scratch();
    for (int is_new = 0; is_new < 2; is_new++) {
        write_ending((ending){is_new ? "maybe" : "no", "new", "", .rows = 5});
        gpucd_ok("train " OPTIONS " --gpus 0,0 --split columns");
        assert_status(shell("%s gpucd train " OPTIONS " --split columns -m ranks.model", mpirun(2)), 0);
        cr_assert_str_eq(gpucd_ok("dump -m ranks.model").out, gpucd_ok("dump").out);
    }
}
