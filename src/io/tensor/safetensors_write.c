#include "base/memory.h"
#include "io/tensor/safetensors.h"
#include "io/text/format.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { ALIGNMENT = 8, HEADER_SPANS = 3 }; /* the length, the JSON and its padding */

cd_status cd_checksum(const cd_span *spans, size_t count, char digits[CD_CHECKSUM_DIGITS], cd_error *err)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        return cd_fail(err, "out of memory");
    XXH3_64bits_reset(state);
    for (size_t i = 0; i < count; i++)
        XXH3_64bits_update(state, spans[i].bytes, spans[i].size);
    char text[CD_CHECKSUM_DIGITS + 1];
    (void)snprintf(text, sizeof text, "%016" PRIx64, (uint64_t)XXH3_64bits_digest(state));
    memcpy(digits, text, CD_CHECKSUM_DIGITS);
    XXH3_freeState(state);
    return CD_OK;
}

/* cJSON would print large counts with an exponent. */
static bool add_counts(cJSON *object, const char *name, const size_t *counts, int count)
{
    cJSON *list = cJSON_AddArrayToObject(object, name);
    bool added = list != NULL;
    for (int i = 0; added && i < count; i++)
        added = cJSON_AddItemToArray(list, cJSON_CreateRaw(cd_integer_text(counts[i]).text));
    return added;
}

static bool add_notes(cJSON *header, const cd_tensor_list *list, bool checksum)
{
    if (!checksum && list->note_count == 0)
        return true;
    cJSON *notes = cJSON_AddObjectToObject(header, "__metadata__");
    bool added = notes && (!checksum || cJSON_AddStringToObject(notes, CD_CHECKSUM_NOTE, CD_BLANK_CHECKSUM));
    for (size_t i = 0; added && i < list->note_count; i++)
        added = cJSON_AddStringToObject(notes, list->notes[i].name, list->notes[i].value);
    return added;
}

/* Lists the tensors' bytes in `spans`, as they will lie in the file. */
static bool add_tensors(cJSON *header, const cd_tensor_list *list, cd_span *spans)
{
    size_t offset = 0;
    for (size_t width = ALIGNMENT; width > 0; width /= 2) {
        for (const cd_tensor *t = list->tensors; t < list->tensors + list->tensor_count; t++) {
            if (cd_dtypes[t->type].size != width)
                continue;
            const size_t size = cd_tensor_count(t) * width, offsets[] = {offset, offset + size};
            cJSON *entry = cJSON_AddObjectToObject(header, t->name);
            if (!cJSON_AddStringToObject(entry, "dtype", cd_dtypes[t->type].name) ||
                !add_counts(entry, "shape", t->shape, t->rank) ||
                !add_counts(entry, "data_offsets", offsets, 2))
                return false;
            *spans++ = (cd_span){t->data, size};
            offset += size;
        }
    }
    return true;
}

static cd_status write_spans(cd_output *output, const cd_span *spans, size_t count, cd_error *err)
{
    for (size_t i = 0; i < count && err->status == CD_OK; i++)
        cd_output_write(output, spans[i].bytes, spans[i].size, err);
    return err->status;
}

/* `blank` is the checksum's place in the JSON. A large file's is found while the rest is being written. */
static cd_status write_with_checksum(cd_output *output, const cd_span *spans, size_t count, char *blank,
                                     cd_error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += spans[i].size;
    if (size < CD_NUMBERS_WORTH_THREADS * sizeof(double) || !cd_output_can_amend(output))
        return cd_checksum(spans, count, blank, err) == CD_OK ? write_spans(output, spans, count, err)
                                                              : err->status;
    char digits[CD_CHECKSUM_DIGITS];
    cd_error hashing = {0};
#pragma omp parallel
    {
#pragma omp master
        write_spans(output, spans, count, err);
#pragma omp single nowait
        cd_checksum(spans, count, digits, &hashing);
    }
    if (err->status != CD_OK || cd_error_pass(err, &hashing) != CD_OK)
        return err->status;
    return cd_output_amend(output, spans[0].size + (size_t)(blank - (const char *)spans[1].bytes), digits,
                           sizeof digits, err);
}

cd_status cd_safetensors_stage(const char *path, const cd_tensor_list *list, bool checksum,
                               cd_output **staged, cd_error *err)
{
    *staged = NULL;
    const size_t count = HEADER_SPANS + list->tensor_count;
    cd_span *spans = cd_allocate(count, sizeof *spans, err);
    cJSON *header = cJSON_CreateObject();
    char *json = NULL;
    if (spans && add_notes(header, list, checksum) && add_tensors(header, list, spans + HEADER_SPANS))
        json = cJSON_PrintUnformatted(header);
    if (!json) {
        cd_fail(err, "out of memory");
        goto done;
    }
    const size_t size = strlen(json), padding = -size % ALIGNMENT;
    const uint64_t length = size + padding;
    spans[0] = (cd_span){&length, sizeof length};
    spans[1] = (cd_span){json, size};
    spans[2] = (cd_span){"        ", padding};
    if (cd_output_open(path, staged, err) == CD_OK &&
        (checksum ? write_with_checksum(*staged, spans, count, strstr(json, CD_BLANK_CHECKSUM), err)
                  : write_spans(*staged, spans, count, err)) == CD_OK)
        cd_output_sync(*staged, err);
done:
    free(json);
    cJSON_Delete(header);
    free(spans);
    return err->status;
}

cd_status cd_safetensors_write(const char *path, const cd_tensor_list *list, bool checksum, cd_error *err)
{
    cd_output *output;
    if (cd_safetensors_stage(path, list, checksum, &output, err) == CD_OK)
        cd_output_commit(output, err);
    cd_output_close(output);
    return err->status;
}
