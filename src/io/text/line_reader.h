/* A text file line by line, on one thread, without its blank and comment lines. */
#pragma once

#include "io/text/lines.h"

typedef struct {
    const char *name;
    cd_cutter cutter;
    cd_text text;
    const char *line, *next;
    uint64_t number; /* of `line`, from 1 */
    bool keeps_blank_lines;
} cd_line_reader;

/* Borrows `path`. The reader must be closed even after a failure. */
cd_status cd_line_reader_open(cd_line_reader *reader, const char *path, cd_error *err);

/* The same for a stream that has been peeked at, which it takes over. */
void cd_line_reader_start(cd_line_reader *reader, cd_stream *stream, const char *name);

/* Returns the next line's first field, for io/text/scan.h. NULL at the end, or after a failure. */
const char *cd_line_reader_next(cd_line_reader *reader, cd_error *err);

/* Whether anything follows the last field of the line, which shows that the field is whole. */
bool cd_line_reader_is_ended(const cd_line_reader *reader);

/* Fails with the file, the line and the cause; or with the file's encoding, if that is the trouble. */
cd_status cd_line_reader_fail(const cd_line_reader *reader, cd_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void cd_line_reader_close(cd_line_reader *reader);
