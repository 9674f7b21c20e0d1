#include "io/tensor/safetensors.h"

#include "base/limits.h"
#include "base/memory.h"
#include "io/text/scan.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdlib.h>

enum { LENGTH_BYTES = sizeof(uint64_t) };

struct cd_safetensors {
    const char *name;
    cd_blob blob;
    size_t data_offset;
    cJSON *header;
    const cJSON *notes;
    cd_pool aligned; /* copies of unaligned tensors */
};

static bool read_count(const cJSON *item, size_t *count)
{
    const double number = cJSON_GetNumberValue(item);
    const bool valid = number >= 0 && number < 0x1p53 && number == floor(number);
    *count = valid ? (size_t)number : 0;
    return valid;
}

static bool read_offsets(const cJSON *entry, size_t *begin, size_t *end)
{
    const cJSON *offsets = cJSON_GetObjectItemCaseSensitive(entry, "data_offsets");
    return cJSON_IsArray(offsets) && cJSON_GetArraySize(offsets) == 2 && read_count(offsets->child, begin) &&
           read_count(offsets->child->next, end) && *begin <= *end;
}

/* Loads the tensors, and one byte more if there is one. */
static cd_status load_tensors(cd_safetensors *file, cd_stream *stream, cd_error *err)
{
    size_t last_end = 0, total = 0;
    const char *last = "";
    for (const cJSON *entry = file->header->child; entry; entry = entry->next) {
        size_t begin, end;
        if (entry == file->notes)
            continue;
        if (!read_offsets(entry, &begin, &end))
            return cd_fail(err, "%s: the header is corrupt: \"%s\" has no valid data_offsets", file->name,
                           cd_quote_string(entry->string).text);
        last = end > last_end ? entry->string : last;
        last_end = CD_MAX(last_end, end);
        total = CD_MIN(total + (end - begin), SIZE_MAX / 2);
    }
    if (cd_stream_load(stream, file->data_offset + last_end + 1, &file->blob, err) != CD_OK)
        return err->status;
    const size_t size = file->blob.size - file->data_offset;
    if (last_end > size)
        return cd_fail(err, "%s: the file is truncated: \"%s\" ends %zu bytes past its end", file->name,
                       cd_quote_string(last).text, last_end - size);
    if (total > size)
        return cd_fail(err, "%s: the header is corrupt: tensors overlap", file->name);
    if (last_end < size)
        return cd_fail(err, "%s: the file is corrupt: more bytes follow its last tensor", file->name);
    return CD_OK;
}

static cd_status load_header(cd_safetensors *file, cd_stream *stream, uint64_t length, cd_error *err)
{
    file->data_offset = LENGTH_BYTES + length;
    if (cd_stream_load(stream, file->data_offset, &file->blob, err) != CD_OK)
        return err->status;
    if (file->data_offset > file->blob.size)
        return cd_fail(err, "%s: the file is truncated within its header", file->name);
    const char *json = file->blob.bytes + LENGTH_BYTES, *end = json;
    file->header = cJSON_ParseWithLengthOpts(json, length, &end, false);
    while (end < json + length && (unsigned char)*end <= ' ')
        end++;
    if (!cJSON_IsObject(file->header) || end < json + length)
        return cd_fail(err, "%s: the header is corrupt: it is not valid JSON", file->name);
    file->notes = cJSON_GetObjectItemCaseSensitive(file->header, "__metadata__");
    return CD_OK;
}

cd_status cd_safetensors_load(cd_stream *stream, const char *name, cd_safetensors **loaded, cd_error *err)
{
    *loaded = NULL;
    uint64_t length;
    memcpy(&length, cd_stream_head(stream), sizeof length);
    if (length > CD_MAX_HEADER_BYTES)
        return cd_fail(err, "%s: the header claims %" PRIu64 " bytes, beyond the limit of %d MiB", name,
                       length, CD_MAX_HEADER_BYTES >> 20);
    cd_safetensors *file = cd_allocate(1, sizeof *file, err);
    if (!file)
        return err->status;
    file->name = name;
    if (load_header(file, stream, length, err) == CD_OK && load_tensors(file, stream, err) == CD_OK)
        *loaded = file;
    else
        cd_safetensors_close(file);
    return err->status;
}

cd_status cd_safetensors_open(const char *path, cd_safetensors **file, cd_error *err)
{
    *file = NULL;
    cd_stream *stream;
    cd_content content;
    if (cd_stream_open(path, -1, &stream, err) == CD_OK && cd_stream_peek(stream, &content, err) == CD_OK) {
        if (content == CD_CONTENT_SAFETENSORS)
            cd_safetensors_load(stream, cd_path_name(path), file, err);
        else
            cd_fail(err, "%s: this is not a safetensors file, or its start is corrupt", cd_path_name(path));
    }
    cd_stream_close(stream);
    return err->status;
}

const char *cd_safetensors_note(const cd_safetensors *file, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(file->notes, name));
}

cd_status cd_safetensors_check_version(const cd_safetensors *file, const char *newest, cd_error *err)
{
    const char *version = cd_safetensors_note(file, CD_VERSION_NOTE);
    if (!version || (version[0] >= '1' && version[0] <= newest[0] && !version[1]))
        return CD_OK;
    return cd_fail(err, "%s: the file has format version %s, which needs a newer gpucd", file->name,
                   cd_quote_string(version).text);
}

cd_status cd_safetensors_verify(const cd_safetensors *file, cd_error *err)
{
    const char *stated = cd_safetensors_note(file, CD_CHECKSUM_NOTE), *bytes = file->blob.bytes, *at = NULL;
    if (stated && strlen(stated) == CD_CHECKSUM_DIGITS)
        at = memmem(bytes, file->data_offset, stated, CD_CHECKSUM_DIGITS);
    if (!at)
        return cd_fail(err, "%s: the file is corrupt: it has no valid checksum", file->name);
    const size_t before = (size_t)(at - bytes), after = before + CD_CHECKSUM_DIGITS;
    const cd_span spans[] = {
        {bytes, before}, {CD_BLANK_CHECKSUM, CD_CHECKSUM_DIGITS}, {bytes + after, file->blob.size - after}};
    char digits[CD_CHECKSUM_DIGITS];
    if (cd_checksum(spans, CD_LENGTH(spans), digits, err) == CD_OK &&
        memcmp(digits, stated, sizeof digits) != 0)
        return cd_fail(err, "%s: the file is corrupt: its checksum does not match", file->name);
    return err->status;
}

static cd_status read_type(const cd_safetensors *file, const cJSON *entry, cd_tensor *tensor, cd_error *err)
{
    const char *type = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    for (int t = 0; type && t < CD_DTYPE_COUNT; t++) {
        if (strcmp(type, cd_dtypes[t].name) == 0) {
            tensor->type = (cd_dtype)t;
            return CD_OK;
        }
    }
    return cd_fail(err, "%s: \"%s\" has the type \"%s\", which is not read; save it as F32", file->name,
                   tensor->name, cd_quote_string(type ? type : "").text);
}

static cd_status read_shape(const cd_safetensors *file, const cJSON *entry, size_t bytes, cd_tensor *tensor,
                            cd_error *err)
{
    const cJSON *shape = cJSON_GetObjectItemCaseSensitive(entry, "shape");
    if (!cJSON_IsArray(shape) || cJSON_GetArraySize(shape) > CD_MAX_TENSOR_RANK)
        return cd_fail(err, "%s: \"%s\" must have a shape of at most %d dimensions", file->name, tensor->name,
                       CD_MAX_TENSOR_RANK);
    size_t size;
    bool valid = true;
    for (const cJSON *axis = shape->child; valid && axis; axis = axis->next, tensor->rank++)
        valid = read_count(axis, &tensor->shape[tensor->rank]);
    if (!valid || !cd_tensor_bytes(tensor, &size) || size != bytes)
        return cd_fail(err, "%s: the shape of \"%s\" does not match its %zu bytes", file->name, tensor->name,
                       bytes);
    return CD_OK;
}

bool cd_safetensors_has(const cd_safetensors *file, const char *tensor_name)
{
    return cJSON_GetObjectItemCaseSensitive(file->header, tensor_name) != NULL;
}

size_t cd_safetensors_list_matrices(const cd_safetensors *file, const char **names, size_t room)
{
    size_t count = 0;
    for (const cJSON *entry = file->header->child; entry; entry = entry->next) {
        const bool is_matrix = cJSON_GetArraySize(cJSON_GetObjectItemCaseSensitive(entry, "shape")) == 2;
        if (is_matrix && count < room)
            names[count] = entry->string;
        count += is_matrix;
    }
    return count;
}

const cd_mapping *cd_safetensors_mapping(const cd_safetensors *file)
{
    return file->blob.mapping;
}

cd_status cd_safetensors_find_unaligned(cd_safetensors *file, const char *name, cd_tensor *tensor,
                                        cd_error *err)
{
    *tensor = (cd_tensor){.name = name};
    const cJSON *entry = cJSON_GetObjectItemCaseSensitive(file->header, name);
    size_t begin, end;
    if (!read_offsets(entry, &begin, &end))
        return CD_OK;
    if (read_type(file, entry, tensor, err) != CD_OK ||
        read_shape(file, entry, end - begin, tensor, err) != CD_OK)
        return err->status;
    tensor->data = file->blob.bytes + file->data_offset + begin;
    return CD_OK;
}

cd_status cd_safetensors_find(cd_safetensors *file, const char *name, cd_tensor *tensor, cd_error *err)
{
    if (cd_safetensors_find_unaligned(file, name, tensor, err) != CD_OK)
        return err->status;
    const size_t size = cd_dtypes[tensor->type].size, count = cd_tensor_count(tensor);
    if ((uintptr_t)tensor->data % size == 0)
        return CD_OK;
    void *copy = cd_pool_allocate(&file->aligned, count, size, err);
    tensor->data = copy ? memcpy(copy, tensor->data, count * size) : NULL;
    return err->status;
}

cd_status cd_safetensors_require(cd_safetensors *file, const char *name, cd_dtype type, size_t count,
                                 const void **data, cd_error *err)
{
    cd_tensor tensor;
    if (cd_safetensors_find(file, name, &tensor, err) != CD_OK)
        return err->status;
    if (!tensor.data || tensor.type != type || cd_tensor_count(&tensor) != count)
        return cd_fail(err, "%s: \"%s\" must be there, with %zu elements of %s", file->name, name, count,
                       cd_dtypes[type].name);
    *data = tensor.data;
    return CD_OK;
}

cd_status cd_safetensors_check_unchanged(const cd_safetensors *file, cd_error *err)
{
    return cd_mapping_check(file->blob.mapping, err);
}

size_t cd_safetensors_size(const cd_safetensors *file)
{
    return file->blob.size;
}

const char *cd_safetensors_name(const cd_safetensors *file)
{
    return file->name;
}

void cd_safetensors_close(cd_safetensors *file)
{
    if (!file)
        return;
    cd_pool_free(&file->aligned);
    cJSON_Delete(file->header);
    cd_blob_free(&file->blob);
    free(file);
}
