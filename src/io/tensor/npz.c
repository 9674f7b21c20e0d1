/* scipy.sparse.save_npz: a zip archive of .npy arrays. */
#include "io/tensor/binary_parts.h"

#include "io/tensor/npy.h"
#include "io/text/scan.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>

enum { READ_BYTES = 1 << 20, ARRAY_NAME_BYTES = 16 };

typedef enum { FORMAT, SHAPE, DATA, INDICES, INDPTR, ROW, COL, COORDS, ARRAY_COUNT } array;

static const char *const array_names[ARRAY_COUNT] = {"format", "shape", "data", "indices",
                                                     "indptr", "row",   "col",  "coords"};

typedef struct {
    struct archive *zip;
    cd_binary *binary;
    cd_tensor arrays[ARRAY_COUNT];

    cd_stream *stream;
    cd_blob bytes; /* the mapped file, or the latest piece of the stream */
    size_t size;   /* so far */
    cd_error stream_error;
} unpacking;

static cd_status fail_zip(const unpacking *u, cd_error *err)
{
    cd_error_pass(err, &u->stream_error);
    const char *cause = archive_error_string(u->zip);
    cause = cause ? cause : "it ends early";
    return cd_fail(err, "%s: the zip archive is truncated or corrupt (%s)", u->binary->name,
                   cd_quote(cause, cause + strcspn(cause, "\n")).text);
}

static cd_status fail_array(const unpacking *u, const cd_tensor *tensor, const char *what, cd_error *err)
{
    return cd_fail(err, "%s: the array \"%s\" %s", u->binary->name, tensor->name, what);
}

static cd_status read_exactly(const unpacking *u, const cd_tensor *tensor, void *bytes, size_t size,
                              cd_error *err)
{
    for (size_t have = 0; have < size;) {
        const la_ssize_t got = archive_read_data(u->zip, (char *)bytes + have, size - have);
        if (got <= 0)
            return got < 0 ? fail_zip(u, err) : fail_array(u, tensor, "is truncated", err);
        have += (size_t)got;
    }
    return CD_OK;
}

static cd_status read_header(const unpacking *u, const cd_tensor *tensor, char *header, cd_error *err)
{
    char start[CD_NPY_START_BYTES] = {0};
    uint32_t size = 0;
    if (read_exactly(u, tensor, start, sizeof start, err) != CD_OK ||
        read_exactly(u, tensor, &size, cd_npy_length_bytes(start), err) != CD_OK)
        return err->status;
    if (size == 0 || size >= CD_NPY_MOST_HEADER_BYTES)
        return fail_array(u, tensor, "has a corrupt header", err);
    header[size] = '\0';
    return read_exactly(u, tensor, header, size, err);
}

/* Memory grows as bytes arrive, so that a lying header costs nothing. Reading on to the end checks
 * the CRC. */
static char *read_elements(const unpacking *u, const cd_tensor *tensor, size_t size, cd_error *err)
{
    char *bytes = NULL, extra;
    size_t have = 0, capacity = 0;
    do {
        const size_t step = CD_MIN(size - have, READ_BYTES);
        if (cd_reserve(&bytes, &capacity, have + step + 1, 1, err) == CD_OK)
            read_exactly(u, tensor, bytes + have, step, err);
        have += step;
    } while (have < size && err->status == CD_OK);
    const la_ssize_t more = err->status == CD_OK ? archive_read_data(u->zip, &extra, 1) : 0;
    if (more != 0)
        more < 0 ? fail_zip(u, err) : fail_array(u, tensor, "is longer than its shape", err);
    return cd_pool_adopt(&u->binary->pool, bytes, err);
}

static cd_status read_array(const unpacking *u, cd_tensor *tensor, cd_error *err)
{
    char header[CD_NPY_MOST_HEADER_BYTES];
    cd_npy npy = {.tensor = *tensor};
    if (tensor->data)
        return fail_array(u, tensor, "is there twice", err);
    if (read_header(u, tensor, header, err) != CD_OK)
        return err->status;
    const char *fault = cd_npy_parse(header, &npy);
    if (fault || npy.dimensions > 2 || npy.by_column)
        return fail_array(
            u, tensor,
            fault ? fault : "has a shape or an order that cannot be read; save the matrix after .tocsr()",
            err);
    char *bytes = read_elements(u, tensor, npy.bytes, err);
    *tensor = npy.tensor;
    if (err->status == CD_OK && npy.big_endian)
        cd_swap_bytes(bytes, cd_tensor_count(tensor), cd_dtypes[tensor->type].size);
    tensor->data = bytes;
    return err->status;
}

static la_ssize_t read_piece(struct archive *zip, void *context, const void **bytes)
{
    (void)zip;
    unpacking *u = context;
    u->bytes.size = 0;
    if (cd_stream_load(u->stream, READ_BYTES, &u->bytes, &u->stream_error) != CD_OK)
        return ARCHIVE_FATAL;
    u->size += u->bytes.size;
    *bytes = u->bytes.bytes;
    return (la_ssize_t)u->bytes.size;
}

/* Nothing at the start of a zip archive says how long it is, so a stream is unpacked as it comes. */
static cd_status open_zip(unpacking *u, cd_error *err)
{
    if (!cd_stream_can_map(u->stream)) {
        archive_read_support_format_zip_streamable(u->zip);
        return archive_read_open(u->zip, u, NULL, read_piece, NULL) == ARCHIVE_OK ? CD_OK : fail_zip(u, err);
    }
    if (cd_stream_load(u->stream, SIZE_MAX, &u->bytes, err) != CD_OK)
        return err->status;
    u->size = u->bytes.size;
    archive_read_support_format_zip_seekable(u->zip);
    return archive_read_open_memory(u->zip, u->bytes.bytes, u->size) == ARCHIVE_OK ? CD_OK : fail_zip(u, err);
}

/* The archive's directory, which is all that may be left, is far smaller than a piece. */
static cd_status finish_zip(unpacking *u, cd_error *err)
{
    const void *bytes;
    if (u->bytes.mapping)
        return cd_mapping_check(u->bytes.mapping, err);
    if (read_piece(u->zip, u, &bytes) == READ_BYTES)
        return cd_fail(err, "%s: the zip archive is corrupt: more bytes follow its end", u->binary->name);
    return cd_error_pass(err, &u->stream_error);
}

static cd_status read_arrays(unpacking *u, cd_error *err)
{
    for (;;) {
        struct archive_entry *entry;
        const int result = archive_read_next_header(u->zip, &entry);
        if (result != ARCHIVE_OK)
            return result == ARCHIVE_EOF ? CD_OK : fail_zip(u, err);
        const char *path = archive_entry_pathname(entry);
        for (int a = 0; path && a < ARRAY_COUNT; a++) {
            const size_t length = strlen(array_names[a]);
            if (strncmp(path, array_names[a], length) == 0 && strcmp(path + length, ".npy") == 0 &&
                read_array(u, &u->arrays[a], err) != CD_OK)
                return err->status;
        }
    }
}

static cd_status read_layout(const unpacking *u, cd_layout *layout, cd_error *err)
{
    static const char *const names[] = {
        [CD_BY_COLUMN] = "csc", [CD_BY_ROW] = "csr", [CD_COORDINATES] = "coo"};
    const cd_tensor *format = &u->arrays[FORMAT];
    if (!format->data)
        return cd_fail(err,
                       "%s: this zip archive was not written by scipy.sparse.save_npz; if it holds text or a "
                       "dense .npy array, unzip it",
                       u->binary->name);
    char name[ARRAY_NAME_BYTES] = {0};
    for (size_t i = 0; i < CD_MIN(cd_tensor_count(format), sizeof name - 1); i++)
        name[i] = (char)cd_tensor_integer(format, i);
    for (size_t i = 0; i < CD_LENGTH(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *layout = (cd_layout)i;
            return CD_OK;
        }
    }
    return cd_fail(err, "%s: SciPy's \"%s\" format is not read; save the matrix after .tocsr()",
                   u->binary->name, cd_quote_string(name).text);
}

/* Newer SciPy may save the rows and columns of COO as one array. */
static void split_coordinates(cd_tensor *arrays)
{
    const cd_tensor *coords = &arrays[COORDS];
    if (!coords->data || coords->rank != 2 || coords->shape[0] != 2)
        return;
    arrays[ROW] = arrays[COL] = (cd_tensor){coords->name, coords->type, 1, {coords->shape[1]}, coords->data};
    arrays[COL].data = (const char *)coords->data + coords->shape[1] * cd_dtypes[coords->type].size;
}

static cd_status gather(unpacking *u, cd_matrix_arrays *tensors, cd_error *err)
{
    cd_tensor *arrays = u->arrays;
    *tensors = (cd_matrix_arrays){.indptr = arrays[INDPTR], .indices = arrays[INDICES], .data = arrays[DATA]};
    if (read_layout(u, &tensors->layout, err) != CD_OK ||
        cd_tensor_check_keys(&arrays[SHAPE], 2, u->binary->name, err) != CD_OK)
        return err->status;
    u->binary->rows = CD_MIN(cd_tensor_integer(&arrays[SHAPE], 0), INT64_MAX);
    tensors->columns = CD_MIN(cd_tensor_integer(&arrays[SHAPE], 1), INT64_MAX);
    if (tensors->layout == CD_COORDINATES) {
        split_coordinates(arrays);
        tensors->indices = arrays[ROW];
        tensors->keys = arrays[COL];
    }
    return CD_OK;
}

cd_status cd_read_npz(cd_stream *stream, cd_binary *binary, cd_matrix_arrays *tensors, cd_error *err)
{
    unpacking u = {.zip = archive_read_new(), .binary = binary, .stream = stream};
    if (!u.zip)
        return cd_fail(err, "out of memory");
    for (int a = 0; a < ARRAY_COUNT; a++)
        u.arrays[a].name = array_names[a];
    if (open_zip(&u, err) == CD_OK && read_arrays(&u, err) == CD_OK && finish_zip(&u, err) == CD_OK)
        gather(&u, tensors, err);
    binary->bytes = u.size;
    archive_read_free(u.zip);
    cd_blob_free(&u.bytes);
    return err->status;
}
