/* What the libFuzzer targets share. */
#pragma once

#include "io/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path that has these bytes until the next call. */
char *fuzz_file(const void *bytes, size_t size);

/* Reads a dataset, and aborts if its rows or columns break the promises of device/rows.h. Returns a hash of
 * the rows that does not depend on how they were cut, or 0 if the file was refused. */
uint64_t fuzz_dataset(char *path, cd_input_options options);

/* The same for an open input. If its rows are `merged`, none may repeat a key. */
uint64_t fuzz_rows(cd_input *input, bool merged);

typedef struct {
    uint64_t hash; /* starts as 1 */
    size_t rows;
    bool merged;
} fuzz_digest;

/* What fuzz_rows does with each piece, for a sink whose context is a fuzz_digest. */
cd_status fuzz_check_rows(void *context, int worker, const cd_rows *rows, cd_error *err);

/* Reads a model, and if that works, writes it in every format. */
void fuzz_model(const char *path);
