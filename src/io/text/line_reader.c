#include "io/text/line_reader.h"

#include "io/text/diagnose.h"
#include "io/text/scan.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { PIECE_BYTES = 256 << 10 };

void cd_line_reader_start(cd_line_reader *reader, cd_stream *stream, const char *name)
{
    *reader = (cd_line_reader){
        .name = name,
        .cutter = {.stream = stream, .piece_bytes = PIECE_BYTES, .eager = true, .short_lines = true}};
}

cd_status cd_line_reader_open(cd_line_reader *reader, const char *path, cd_error *err)
{
    cd_content content;
    cd_line_reader_start(reader, NULL, cd_path_name(path));
    if (cd_stream_open(path, -1, &reader->cutter.stream, err) != CD_OK ||
        cd_stream_peek(reader->cutter.stream, &content, err) != CD_OK)
        return err->status;
    if (content == CD_CONTENT_NPY)
        return cd_fail(err, "%s: this is a NumPy array, but text is needed: use numpy.savetxt", reader->name);
    return content == CD_CONTENT_TEXT
               ? CD_OK
               : cd_fail(err, "%s: this is a binary file, but text is needed", reader->name);
}

/* Returns false at the end, or after a failure. */
static bool read_piece(cd_line_reader *reader, cd_error *err)
{
    if (cd_cutter_ended(&reader->cutter) ||
        cd_cutter_next(&reader->cutter, NULL, &reader->text, err) != CD_OK)
        return false;
    reader->next = reader->text.begin;
    if (!reader->text.too_long)
        return true;
    cd_error cause = {0};
    cd_fail_long_line(&reader->text, &cause);
    cd_fail(err, "%s:%" PRIu64 ": %s", reader->name, reader->number + 1, cause.message);
    return false;
}

const char *cd_line_reader_next(cd_line_reader *reader, cd_error *err)
{
    for (;;) {
        while (!reader->next || reader->next >= reader->text.end)
            if (!read_piece(reader, err))
                return NULL;
        reader->line = reader->next;
        reader->next = cd_next_line(cd_find_line_end(reader->line, reader->text.end));
        reader->number++;
        const char *field = cd_first_field_of(reader->line);
        if (!cd_ends_fields(*field) || (reader->keeps_blank_lines && *field != '#'))
            return field;
        cd_error cause = {0};
        if (cd_diagnose_comment(field, &cause) != CD_OK) {
            cd_line_reader_fail(reader, err, "%s", cause.message);
            return NULL;
        }
    }
}

bool cd_line_reader_is_ended(const cd_line_reader *reader)
{
    return reader->next < reader->text.end || cd_ends_field(reader->text.end[-1]);
}

cd_status cd_line_reader_fail(const cd_line_reader *reader, cd_error *err, const char *format, ...)
{
    cd_error cause = {0};
    if (cd_diagnose_encoding(&reader->text, reader->line, &cause) == CD_OK) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(cause.message, sizeof cause.message, format, arguments);
        va_end(arguments);
    }
    return cd_fail(err, "%s:%" PRIu64 ": %s", reader->name, reader->number, cause.message);
}

void cd_line_reader_close(cd_line_reader *reader)
{
    cd_cutter_close(&reader->cutter);
    free(reader->text.memory);
    *reader = (cd_line_reader){0};
}
