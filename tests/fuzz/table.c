/* CSV, from its bytes to rows and names. The first byte picks the options. */
#include "fuzz.h"

#include "features/names.h"
#include "features/table.h"

#include <stdlib.h>

static void say_nothing(void *context, bool warns, const char *text)
{
    (void)context, (void)warns, (void)text;
}

static void check_names(const cd_encoding *encoding)
{
    cd_raw_scale raw = {0};
    if (cd_raw_scale_of(encoding, encoding->vocabulary.keys, encoding->vocabulary.count, &raw,
                        &(cd_error){0}) != CD_OK)
        abort();
    cd_raw_scale_free(&raw);
}

/* If it `tries`, the rows may come in the survey's one reading. */
static uint64_t encode(char *path, cd_input_options options, cd_table_use use, bool tries)
{
    cd_error err = {0};
    cd_input *input;
    cd_encoding *encoding = NULL;
    uint64_t hash = 0;
    fuzz_digest early = {.hash = 1, .merged = true};
    const cd_row_sink sink = {.context = &early, .process = fuzz_check_rows};
    use.early_rows = tries ? &sink : NULL;
    cd_tabular *table =
        cd_input_open(&path, 1, &options, &input, &err) == CD_OK ? cd_tabular_open(input, &use, &err) : NULL;
    const bool is_surveyed = table && cd_tabular_survey(table, NULL, &encoding, &err) == CD_OK;
    if (is_surveyed && cd_tabular_has_given_rows(table))
        hash = early.hash;
    else if (is_surveyed &&
             cd_tabular_encode_by(table, encoding, cd_input_label_names(input), true, &err) == CD_OK)
        hash = fuzz_rows(input, true);
    if (hash != 0 && cd_tabular_add_names(table, encoding, &err) == CD_OK)
        check_names(encoding);
    cd_input_close(input);
    cd_encoding_free(encoding);
    return hash;
}

static cd_strings one_if(bool is_given, char **item)
{
    return (cd_strings){is_given, item};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const int choices = data[0], shape = choices >> 2 & 7, dialect = choices >> 5;
    char *path = fuzz_file(data + 1, size - 1), *target = "y", *a = "a", *cross = "a:b";
    const cd_table_options given = {.target = one_if(true, &target),
                                    .cross = one_if(shape == 1 || shape == 2, &cross),
                                    .bins = one_if(shape == 2, &a),
                                    .spline = one_if(shape == 3, &a),
                                    .text = one_if(shape == 4, &a),
                                    .date = one_if(shape == 5, &a),
                                    .weight = shape == 6 ? "b" : NULL,
                                    .fold = shape == 7 ? "b" : NULL,
                                    .knots = 4,
                                    .separator = dialect == 1 ? " " : NULL,
                                    .quote = dialect == 2 ? "none" : NULL,
                                    .encoding = dialect == 3 ? "windows-1252" : NULL,
                                    .columns = dialect == 4 ? "y,a,b" : NULL,
                                    .decimal = dialect == 5 ? "," : NULL};
    const cd_table_use use = {.options = &given,
                              .roles = ~0U,
                              .surveys = true,
                              .fits_bias = true,
                              .is_unpenalised = choices & 2,
                              .say = say_nothing};
    cd_input_options options = {.needs_labels = true,
                                .bad_rows = choices & 1 ? CD_BAD_ROWS_DROP : CD_BAD_ROWS_FAIL,
                                .threads = 1,
                                .piece_bytes = size + 1};
    const uint64_t whole = encode(path, options, use, false);
    options.piece_bytes = size / (2 + size % 7) + 1;
    if (encode(path, options, use, true) != whole)
        abort();
    return 0;
}
