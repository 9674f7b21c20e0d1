/* The bytes of a file or a pipe, decompressed if their first bytes say so. */
#pragma once

#include "io/file/mapping.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

typedef enum {
    CD_CONTENT_TEXT, /* or nothing that we know */
    CD_CONTENT_SAFETENSORS,
    CD_CONTENT_NPY,
    CD_CONTENT_ZIP,
    CD_CONTENT_GZIP,
    CD_CONTENT_BZIP2,
    CD_CONTENT_XZ,
    CD_CONTENT_ZSTD,
    CD_CONTENT_LZ4,
    CD_CONTENT_LZIP,
    CD_CONTENT_COMPRESS, /* This and the rest are known only so as to be named. */
    CD_CONTENT_LZMA,
    CD_CONTENT_LZOP,
    CD_CONTENT_SNAPPY,
    CD_CONTENT_7Z,
    CD_CONTENT_RAR,
} cd_content;

enum { CD_HEAD_BYTES = 16 };

cd_content cd_content_of(const void *head, size_t size);

static inline bool cd_is_compressed(cd_content content)
{
    return content >= CD_CONTENT_GZIP;
}

/* Whether the path is "-". */
bool cd_is_standard_stream(const char *path);

/* stat, with "-" for standard input. */
int cd_stat_input(const char *path, struct stat *status);

/* What messages call a path. */
const char *cd_path_name(const char *path);

bool cd_same_file(const struct stat *a, const struct stat *b);

/* Opens a path for reading, or duplicates standard input for "-", without waiting for a pipe's writer. */
cd_status cd_open_path(const char *path, int *fd, cd_error *err);

/* Not safe to share between threads. */
typedef struct cd_stream cd_stream;

/* Reads nothing yet. Borrows `path`. Once `stop_fd` (or -1) is readable, reading a pipe fails at once. */
cd_status cd_stream_open(const char *path, int stop_fd, cd_stream **stream, cd_error *err);

/* Looks at the first decompressed bytes, and leaves them to be read. Waits for no more than a line. */
cd_status cd_stream_peek(cd_stream *stream, cd_content *content, cd_error *err);

/* What cd_stream_peek saw, as a string. */
const char *cd_stream_head(const cd_stream *stream);

/* After cd_stream_peek: has a compressed file that is not small decompressed by a thread of its own. */
void cd_stream_decompress_ahead(cd_stream *stream);

/* After cd_stream_peek. `*got` is 0 at the end, or if a pipe sent nothing for `wait_ms` (-1: no limit). */
cd_status cd_stream_read(cd_stream *stream, char *bytes, size_t size, int wait_ms, size_t *got,
                         cd_error *err);

/* After cd_stream_peek: has the bytes read as text in that encoding, and given as UTF-8. */
cd_status cd_stream_convert(cd_stream *stream, const char *encoding, cd_error *err);

bool cd_stream_ended(const cd_stream *stream);
bool cd_stream_was_stopped(const cd_stream *stream); /* whether `stop_fd` caused the failure */

void cd_stream_close(cd_stream *stream); /* Accepts NULL. */

/* A file, or its start, in memory that is aligned for any type. A zeroed one is empty and may be freed. */
typedef struct {
    char *bytes; /* read only */
    size_t size, capacity;
    cd_mapping *mapping; /* or NULL */
} cd_blob;

/* Whether this is a plain regular file, from its start. */
bool cd_stream_can_map(const cd_stream *stream);

/* Has a file of fewer bytes than this read, and never mapped, so that a later change to it does no harm. */
void cd_stream_map_from(cd_stream *stream, uint64_t bytes);

/* Instead of cd_stream_read: maps the whole file if it can, and else reads on until the blob has `wanted`
 * bytes or the stream ends. Memory grows as bytes arrive. */
cd_status cd_stream_load(cd_stream *stream, size_t wanted, cd_blob *blob, cd_error *err);

void cd_blob_free(cd_blob *blob);
