/* Data and side files as text. The first byte picks the options. */
#include "fuzz.h"

#include "io/side_files.h"

#include <stdlib.h>

static void read_as_side_files(const char *path, cd_number_rule rule)
{
    cd_number_list numbers;
    cd_keyed_numbers table;
    cd_names *names;
    cd_number_list_open(&numbers, (cd_numbers){.name = path}, rule, &(cd_error){0});
    cd_number_list_read(&numbers, SIZE_MAX, &(cd_error){0});
    cd_read_keyed_numbers(path, rule == CD_MAY_BE_INFINITE ? 2 : 1, rule, &table, &(cd_error){0});
    if (cd_read_names(path, &names, &(cd_error){0}) == CD_OK)
        (void)cd_names_find(names, 1);
    cd_number_list_free(&numbers);
    cd_keyed_numbers_free(&table);
    cd_names_free(names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const int choices = data[0];
    char *path = fuzz_file(data + 1, size - 1);
    if (choices >> 5 == 7) {
        read_as_side_files(path, (cd_number_rule)(choices & 3));
        return 0;
    }
    cd_input_options options = {
        .first_field = (cd_first_field)(choices & 3), .keep_comments = choices & 4, .piece_bytes = size + 1};
    if ((choices & 19) == 16)
        options.first_field = CD_FIRST_FIELD_LABEL_LIST;
    options.keep_slots = (choices & 8) && options.first_field != CD_FIRST_FIELD_KEY;
    const uint64_t whole = fuzz_dataset(path, options);
    options.piece_bytes = size / (size_t)(2 + (choices >> 4)) + 1;
    if (fuzz_dataset(path, options) != whole)
        abort();
    return 0;
}
