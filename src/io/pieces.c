#include "io/pieces.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 2, 0))) static void explain(cd_error *err, const char *format,
                                                          va_list arguments)
{
    err->status = CD_FAILED;
    (void)vsnprintf(err->message, sizeof err->message, format, arguments);
}

bool cd_piece_reject(cd_input_piece *piece, uint32_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!piece->skips_bad_rows && piece->err.status == CD_OK) {
        piece->bad_line = line;
        explain(&piece->err, format, arguments);
    } else if (piece->skips_bad_rows && piece->bad.count++ == 0) {
        piece->bad.line = line;
        explain(&piece->bad.cause, format, arguments);
    }
    va_end(arguments);
    return piece->skips_bad_rows;
}

void cd_piece_fail(cd_input_piece *piece, uint32_t line, const char *format, ...)
{
    if (piece->err.status != CD_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    piece->bad_line = line;
    explain(&piece->err, format, arguments);
    va_end(arguments);
}
