/* Safetensors files: a length, a JSON header and little-endian arrays. See docs/formats.md. */
#pragma once

#include "base/error.h"
#include "io/file/replace.h"
#include "io/file/stream.h"
#include "io/tensor/tensor.h"

#define CD_VERSION_NOTE "format_version"
#define CD_FORMAT_VERSION "1"
#define CD_NEWEST_MODEL_VERSION "2"

/* A string of the metadata. */
typedef struct {
    const char *name, *value;
} cd_note;

typedef struct {
    const cd_tensor *tensors; /* an empty one may have NULL `data` */
    size_t tensor_count;
    const cd_note *notes;
    size_t note_count;
} cd_tensor_list;

/* Writes through io/file/replace.h, the widest types first. The same list always gives the same bytes.
 * `checksum` adds the note of that name. */
cd_status cd_safetensors_write(const char *path, const cd_tensor_list *list, bool checksum, cd_error *err);

/* The same but for the last step, which is the caller's cd_output_commit. Close `*staged` in any case. */
cd_status cd_safetensors_stage(const char *path, const cd_tensor_list *list, bool checksum,
                               cd_output **staged, cd_error *err);

typedef struct cd_safetensors cd_safetensors;

/* Maps a regular file, and reads a pipe or a compressed file into memory. Borrows `path`. */
cd_status cd_safetensors_open(const char *path, cd_safetensors **file, cd_error *err);

/* The same for a stream that has been peeked at. Borrows `name`, but not the stream. */
cd_status cd_safetensors_load(cd_stream *stream, const char *name, cd_safetensors **loaded, cd_error *err);

/* Fails unless the file has a checksum, and it is right. */
cd_status cd_safetensors_verify(const cd_safetensors *file, cd_error *err);

/* Fails if the file states a version that is not a digit from 1 to `newest`. */
cd_status cd_safetensors_check_version(const cd_safetensors *file, const char *newest, cd_error *err);

/* The string of that name, or NULL. */
const char *cd_safetensors_note(const cd_safetensors *file, const char *name);

bool cd_safetensors_has(const cd_safetensors *file, const char *tensor_name);

/* Sets `*tensor`, which stays valid until the file is closed. Being absent is no failure: `data` is NULL. */
cd_status cd_safetensors_find(cd_safetensors *file, const char *name, cd_tensor *tensor, cd_error *err);

/* The same, but never copies it, so its data may be unaligned. */
cd_status cd_safetensors_find_unaligned(cd_safetensors *file, const char *name, cd_tensor *tensor,
                                        cd_error *err);

/* Returns the number of tensors with two dimensions, and names as many as there is `room` for. */
size_t cd_safetensors_list_matrices(const cd_safetensors *file, const char **names, size_t room);

/* NULL if the file was read into memory. */
const cd_mapping *cd_safetensors_mapping(const cd_safetensors *file);

/* Sets `*data` for a tensor that must be there, with this type and number of elements. */
cd_status cd_safetensors_require(cd_safetensors *file, const char *name, cd_dtype type, size_t count,
                                 const void **data, cd_error *err);

/* For when the tensors have been used: fails if the file is mapped, and was written to meanwhile. */
cd_status cd_safetensors_check_unchanged(const cd_safetensors *file, cd_error *err);

size_t cd_safetensors_size(const cd_safetensors *file);
const char *cd_safetensors_name(const cd_safetensors *file); /* The file's, for messages. */

void cd_safetensors_close(cd_safetensors *file); /* Accepts NULL. */

/* The checksum of a safetensors file: XXH3 of all its bytes, with the checksum's own digits as zeros. */
#define CD_CHECKSUM_NOTE "checksum"
#define CD_BLANK_CHECKSUM "0000000000000000"
enum { CD_CHECKSUM_DIGITS = sizeof CD_BLANK_CHECKSUM - 1 };

typedef struct {
    const void *bytes;
    size_t size;
} cd_span;

/* Writes the digits for the spans laid end to end, with no terminating zero. */
cd_status cd_checksum(const cd_span *spans, size_t count, char digits[CD_CHECKSUM_DIGITS], cd_error *err);
