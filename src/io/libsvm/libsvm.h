/* Parses lines of libsvm or libffm text, or of bare keys. */
#pragma once

#include "io/input.h"
#include "io/row_buffer.h"
#include "io/text/lines.h"

typedef struct {
    cd_rows rows;    /* a view of the buffer, without its order */
    uint32_t lines;  /* before the one that failed, or all of them */
    cd_bad_rows bad; /* the lines that were dropped or flagged, without their order */
} cd_parsed_text;

/* After a failure, which names no place, `*parsed` has the rows before it. */
cd_status cd_parse_libsvm(const cd_text *text, const cd_input_options *options, bool starts_file,
                          cd_row_buffer *buffer, cd_parsed_text *parsed, cd_error *err);

/* A name in a list of keys stands for a hash, or if it is a key's digits, for that key. */
uint64_t cd_key_of_name(const char *name, size_t size);

/* common_entries.c: the parser's fast path, where nearly all of its time goes. */

/* Appends KEY:VALUE entries that have one blank between them, and returns where it stopped: at the line's
 * end, or at something that it leaves to the careful path, which also has the messages. Text is as
 * io/text/scan.h needs. */
const char *cd_read_common_entries(const char *at, cd_row_buffer *out);

/* wide_entries.c: parses the commonest shapes of entry four at a time, on processors that have AVX2. */

/* As cd_read_common_entries, for fewer shapes. Elsewhere it reads nothing. */
const char *cd_read_wide_entries(const char *at, cd_row_buffer *out);
