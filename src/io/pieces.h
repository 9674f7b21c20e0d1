/* How a format that lies outside io/reader.c has its pieces dealt to the workers. */
#pragma once

#include "base/ranges.h"
#include "io/input.h"

#define CD_NO_LINE UINT32_MAX

typedef struct {
    size_t source, number;
    int worker;
    int share, shares; /* this rank's of the source */
    bool sequential;   /* it is cut from a stream, and has no number */
    bool skips_bad_rows;
    bool in_order; /* the sink commits, so a slow pipe is not waited for */

    uint64_t order; /* starts as that of the source's first piece */
    cd_rows rows;
    cd_bad_rows bad; /* dropped or flagged */
    cd_error err;
    uint32_t bad_line; /* of that failure */
    bool stopped;      /* it failed only because another piece did */
} cd_input_piece;

/* Every source starts as sequential. */
typedef struct {
    void *context;
    /* For one worker at a time on each source. Returns whether there is more to cut. If not, it may set the
     * numbers of pieces that any workers can make at once. */
    bool (*cut)(void *context, cd_input_piece *piece, cd_range *numbered);
    /* Makes the rows of a numbered piece, or of what the worker has just cut. */
    void (*make)(void *context, cd_input_piece *piece);
    void (*unload)(void *context); /* after the last reading */
    void (*close)(void *context);
} cd_piece_maker;

/* The input then reads through `maker`, any number of times, and closes it. */
void cd_input_use(cd_input *input, cd_piece_maker maker);

/* Counts a bad row, or else fails the piece. Returns whether reading goes on. */
bool cd_piece_reject(cd_input_piece *piece, uint32_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails the piece, whatever becomes of bad rows. */
void cd_piece_fail(cd_input_piece *piece, uint32_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
