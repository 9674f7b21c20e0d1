#include "fuzz.h"

#include "device/padded.h"
#include "io/model/model_file.h"
#include "io/model/model_formats.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ENOUGH_ROWS = 1 << 16, SMALL_KEY = 1 << 12 };

char *fuzz_file(const void *bytes, size_t size)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0)
        fd = memfd_create("fuzz", 0);
    if (ftruncate(fd, 0) != 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
        abort();
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

static void mix(fuzz_digest *d, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    assert(isfinite(number));
    d->hash = cd_hash_pair(d->hash, bits);
}

static void check_entries(fuzz_digest *d, const cd_rows *rows, size_t row)
{
    for (uint32_t e = rows->start[row]; e < rows->start[row + 1]; e++) {
        assert((rows->keys[e] & ~rows->key_bits) == 0);
        for (uint32_t other = rows->start[row]; d->merged && other < e; other++)
            assert(rows->keys[other] != rows->keys[e]);
        d->hash = cd_hash_pair(d->hash, rows->keys[e] + (rows->slots ? rows->slots[e] : 0));
        mix(d, rows->values ? rows->values[e] : 1);
    }
}

cd_status fuzz_check_rows(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    (void)worker;
    fuzz_digest *d = context;
    for (size_t row = 0; row < rows->count; row++) {
        mix(d, rows->labels ? rows->labels[row] : 0);
        mix(d, rows->weights ? sqrt(rows->weights[row]) : 1);
        if (rows->padded)
            mix(d, cd_unpad_row(rows->padded, (int64_t)row, NULL, NULL));
        else
            check_entries(d, rows, row);
        if (rows->comments)
            for (uint32_t i = rows->comment_start[row]; i < rows->comment_start[row + 1]; i++)
                mix(d, rows->comments[i]);
    }
    d->rows += rows->count;
    return d->rows > ENOUGH_ROWS ? cd_rows_fail(rows, 0, err, "enough") : CD_OK;
}

static void check_columns(const cd_host_columns *x)
{
    for (size_t c = 0; c < x->count; c++) {
        assert(x->start[c] < x->start[c + 1] && (c == 0 || x->keys[c - 1] < x->keys[c]));
        for (int64_t e = x->start[c]; e < x->start[c + 1]; e++)
            assert(x->row[e] < x->rows && (e == x->start[c] || x->row[e - 1] < x->row[e]) &&
                   (!x->values || isfinite(x->values[e])));
    }
}

uint64_t fuzz_rows(cd_input *input, bool merged)
{
    fuzz_digest d = {.hash = 1, .merged = merged};
    return cd_input_read(input, &(cd_row_sink){.context = &d, .commit = fuzz_check_rows}, &(cd_error){0}) ==
                   CD_OK
               ? d.hash
               : 0;
}

uint64_t fuzz_dataset(char *path, cd_input_options options)
{
    cd_error err = {0};
    cd_input *input;
    const cd_host_columns *columns = NULL;
    uint64_t hash = 0;
    if (cd_input_open(&path, 1, &options, &input, &err) == CD_OK &&
        cd_input_columns(input, &columns, &err) == CD_OK) {
        if (columns)
            check_columns(columns);
        hash = fuzz_rows(input, !options.keep_slots && options.first_field != CD_FIRST_FIELD_KEY);
    }
    cd_input_close(input);
    return hash;
}

void fuzz_model(const char *path)
{
    static FILE *nowhere;
    if (!nowhere)
        nowhere = fopen("/dev/null", "w");
    cd_model model;
    if (cd_model_read(path, &model, &(cd_error){0}) != CD_OK)
        return;
    if (cd_model_write("/dev/null", &model, NULL, &(cd_error){0}) != CD_OK)
        abort();
    cd_export_json(&model, &(size_t){0}, NULL, model.count > 0, nowhere, &(cd_error){0});
    if (model.count == 0 || model.keys[model.count - 1] < SMALL_KEY) {
        cd_export_xgboost(&model, nowhere, &(cd_error){0});
        cd_export_liblinear(&model, nowhere, &(cd_error){0});
    }
    cd_model_free(&model);
}
