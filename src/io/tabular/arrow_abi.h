/* The structures of Arrow's C data and stream interfaces, whose layout is fixed by their specification, and
 * the one export of the module that opens Parquet and Arrow IPC files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

typedef enum { CD_NOT_ARROW, CD_PARQUET, CD_ARROW_FILE, CD_ARROW_STREAM } cd_arrow_format;

/* By a file's first bytes, as a string. A header of text may start with the same letters. */
static inline cd_arrow_format cd_arrow_format_of(const char *head)
{
    if (strncmp(head, "PAR1", 4) == 0 && (unsigned char)head[4] < ' ' &&
        (!head[4] || !strchr("\t\n\r", head[4])))
        return CD_PARQUET;
    return strcmp(head, "ARROW1") == 0                 ? CD_ARROW_FILE
           : strncmp(head, "\xff\xff\xff\xff", 4) == 0 ? CD_ARROW_STREAM
                                                       : CD_NOT_ARROW;
}

typedef struct {
    char cause[512];
} cd_arrow_failure;

typedef struct {
    cd_arrow_format format;
    int fd; /* of a regular file, which is not taken over; or -1 for a stream that `read` gives */
    /* Fills `bytes` unless the stream ends first, and returns their number; -1 on failure. */
    int64_t (*read)(void *context, void *bytes, int64_t size);
    void *context;
    int threads;

    /* For Parquet alone. */
    int share, shares;  /* of its row groups */
    const bool *wanted; /* for each of its `columns`, of which the stream then has only these; or NULL */
    size_t columns;
    int64_t first_row; /* set to the number of rows before the share */

    cd_arrow_failure failure;
} cd_arrow_request;

/* Returns 0, or else an error number as the stream's functions do, and says why in the request. */
typedef int cd_arrow_open_function(cd_arrow_request *request, struct ArrowArrayStream *stream);

/* A table in memory: a stream's schema and all of its batches. */
typedef struct cd_frame {
    struct ArrowSchema schema;
    struct ArrowArray *batches;
    size_t count, capacity;
} cd_frame;
