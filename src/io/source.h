/* The files of an input. Private to input.c, reader.c and the makers of pieces. */
#pragma once

#include "io/pieces.h"
#include "io/tensor/binary.h"
#include "io/text/lines.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

/* A piece's order is its file's number, then its place: the range's number in plain text, and otherwise the
 * number of lines or rows before it. */
enum { CD_PLACE_BITS = 43, CD_MAX_FILES = 1 << (63 - CD_PLACE_BITS) };

typedef struct {
    char *path;
    size_t named; /* the bytes of its path that the caller gave */
    struct stat status;
    uint64_t offset, size; /* of a regular file; standard input may start in the middle of one */
    cd_content stored;     /* of a regular file */

    /* Plain text in a regular file is read as ranges. Each has its number of lines plus 1, or 0
     * if unknown. */
    size_t ranges;
    _Atomic uint32_t *range_lines;

    atomic_bool is_binary;
    cd_binary *binary; /* while it is loaded */
    cd_name_list label_names;
} cd_source;

struct cd_input {
    cd_input_options options;
    cd_source *sources;
    size_t count, capacity;
    uint64_t size;        /* of all sources */
    bool size_is_exact;   /* none is a pipe or compressed */
    cd_piece_maker maker; /* zeroed for the formats that reader.c knows */
    int stop_fd;          /* wakes workers who wait for a pipe */
    atomic_size_t matrix_columns;
    _Atomic uint64_t rows_read, bytes_read;
    pthread_mutex_t lock; /* for `bad` */
    cd_bad_rows bad;
};

/* Opens a regular file again, and fails if another has taken its place. The caller closes `extent->fd`. */
cd_status cd_source_open(const cd_source *source, cd_extent *extent, cd_error *err);

cd_status cd_source_read_range(const cd_input *input, const cd_extent *extent, size_t range, cd_text *text,
                               cd_error *err);

/* Opens a source that has no ranges. Sets `*text`, or else loads its `binary`. `*stopped` is as
 * for streams. */
cd_status cd_source_start(cd_input *input, cd_source *source, int stop_fd, cd_stream **text, bool *stopped,
                          cd_error *err);

void cd_source_unload(cd_source *source);
