/* NumPy's arrays: "\x93NUMPY", a version, the length of a header, that header as a Python dictionary, and the
 * elements. */
#pragma once

#include "io/file/stream.h"
#include "io/tensor/tensor.h"

enum { CD_NPY_START_BYTES = 8, CD_NPY_MOST_HEADER_BYTES = 4096 };

typedef struct {
    cd_tensor tensor; /* Strings have a last dimension more, of bytes or of 32-bit characters. */
    int dimensions;   /* as NumPy counts them; of more than two, the tensor holds nothing */
    bool holds_strings, by_column, big_endian;
    size_t bytes; /* of the elements */
    cd_blob file;
} cd_npy;

/* How many bytes after the start hold the header's length; 0 if this is not the start of an array. */
size_t cd_npy_length_bytes(const char start[CD_NPY_START_BYTES]);

/* Fills in all but `file`, and the tensor's name and data. Returns what is wrong, as a predicate, or NULL. */
const char *cd_npy_parse(const char *header, cd_npy *array);

/* Maps or reads a stream that has been peeked at. The elements may be unaligned. The caller frees `file` even
 * after a failure. */
cd_status cd_npy_load(cd_stream *stream, const char *name, cd_npy *array, cd_error *err);

/* Reverses the bytes of each element. */
void cd_swap_bytes(void *elements, size_t count, size_t width);
