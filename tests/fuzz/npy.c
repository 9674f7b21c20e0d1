/* NumPy's arrays as data, and they or text as labels. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = fuzz_file(data, size);
    fuzz_dataset(path, (cd_input_options){.piece_bytes = 256});

    cd_name_list known = {0};
    cd_name_list_add(&known, "ash", strlen("ash"), &(cd_error){0});
    for (int way = 0; way < 4; way++) {
        cd_labels labels;
        const cd_label_format format = {.multi_label = way & 1, .known = way & 2 ? &known : NULL};
        cd_labels_read(&(cd_label_source){.name = path}, format, size, &labels, &(cd_error){0});
        cd_labels_free(&labels);
    }
    cd_name_list_free(&known);
    return 0;
}
