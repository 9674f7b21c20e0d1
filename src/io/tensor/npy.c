#include "io/tensor/npy.h"

#include "io/text/scan.h"

#include <stdlib.h>

size_t cd_npy_length_bytes(const char start[CD_NPY_START_BYTES])
{
    if (cd_content_of(start, CD_NPY_START_BYTES) != CD_CONTENT_NPY)
        return 0;
    return start[6] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
}

/* What follows 'KEY': in the header, or an empty string. */
static const char *value_of(const char *header, const char *quoted_key)
{
    const char *key = strstr(header, quoted_key);
    return key ? key + strlen(quoted_key) + strspn(key + strlen(quoted_key), ": ") : "";
}

static bool parse_shape(const char *at, cd_npy *array)
{
    if (*at++ != '(')
        return false;
    for (char *end; cd_is_digit(*at); at = end + strspn(end, "L, ")) {
        const size_t length = strtoul(at, &end, 10);
        if (array->dimensions++ < CD_MAX_TENSOR_RANK - 1)
            array->tensor.shape[array->tensor.rank++] = length;
    }
    return *at == ')';
}

/* A description such as '<f8' is a byte order, a kind and a size. */
static bool parse_type(const char *description, cd_npy *array)
{
    if (strnlen(description, 5) < 5 || description[0] != '\'' || !strchr("<|=>", description[1]))
        return false;
    char kind = description[2];
    size_t size = strtoul(description + 3, NULL, 10);
    array->big_endian = description[1] == '>';
    array->holds_strings = kind == 'S' || kind == 'U';
    if (array->holds_strings) {
        array->tensor.shape[array->tensor.rank++] = size;
        size = kind == 'S' ? 1 : 4;
        kind = 'u';
    }
    for (int type = 0; type < CD_DTYPE_COUNT; type++) {
        if (cd_dtypes[type].kind == kind && cd_dtypes[type].size == size) {
            array->tensor.type = (cd_dtype)type;
            return true;
        }
    }
    return false;
}

const char *cd_npy_parse(const char *header, cd_npy *array)
{
    const char *description = value_of(header, "'descr'"), *order = value_of(header, "'fortran_order'");
    if (!*description || (*order != 'T' && *order != 'F') || !parse_shape(value_of(header, "'shape'"), array))
        return "has a corrupt header";
    if (strncmp(description, "'|O", strlen("'|O")) == 0)
        return "holds pickled Python objects, which are never loaded; save it after .astype(numpy.float32), "
               "or .astype(str) for labels";
    if (!parse_type(description, array))
        return "must hold integers, booleans or real floats of up to 64 bits";
    array->by_column = *order == 'T' && array->dimensions > 1;
    return cd_tensor_bytes(&array->tensor, &array->bytes) && array->bytes < INT64_MAX
               ? NULL
               : "has a shape that is too large";
}

static cd_status load_header(cd_stream *stream, const char *name, cd_npy *array, size_t *end, cd_error *err)
{
    const char *head = cd_stream_head(stream);
    const size_t length_bytes = cd_npy_length_bytes(head), first = CD_NPY_START_BYTES + length_bytes;
    uint32_t size = 0;
    memcpy(&size, head + CD_NPY_START_BYTES, length_bytes);
    *end = first + size;
    if (size >= CD_NPY_MOST_HEADER_BYTES)
        return cd_fail(err, "%s: the array has a corrupt header, or is a table of records", name);
    if (cd_stream_load(stream, *end, &array->file, err) != CD_OK)
        return err->status;
    if (array->file.size < *end)
        return cd_fail(err, "%s: the file is truncated within its header", name);
    char header[CD_NPY_MOST_HEADER_BYTES];
    *(char *)mempcpy(header, array->file.bytes + first, size) = '\0';
    const char *fault = cd_npy_parse(header, array);
    if (fault)
        return cd_fail(err, "%s: the array %s", name, fault);
    if (array->dimensions > 2)
        return cd_fail(err, "%s: the array's shape has %d dimensions, which is too many; reshape it to two",
                       name, array->dimensions);
    return CD_OK;
}

cd_status cd_npy_load(cd_stream *stream, const char *name, cd_npy *array, cd_error *err)
{
    size_t offset = 0;
    *array = (cd_npy){.tensor.name = "the array"};
    if (load_header(stream, name, array, &offset, err) != CD_OK ||
        cd_stream_load(stream, offset + array->bytes + 1, &array->file, err) != CD_OK)
        return err->status;
    if (array->file.size - offset < array->bytes)
        return cd_fail(err, "%s: the file is truncated: its shape needs %zu bytes more", name,
                       array->bytes - (array->file.size - offset));
    if (array->file.size - offset > array->bytes)
        return cd_fail(err, "%s: the file is longer than its shape: it is corrupt, or holds several arrays",
                       name);
    array->tensor.data = array->file.bytes + offset;
    return CD_OK;
}

void cd_swap_bytes(void *elements, size_t count, size_t width)
{
    for (char *element = elements; count > 0; count--, element += width) {
        for (char *low = element, *high = element + width - 1; low < high; low++, high--) {
            const char kept = *low;
            *low = *high;
            *high = kept;
        }
    }
}
