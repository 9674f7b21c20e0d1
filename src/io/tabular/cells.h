/* Reads an input as a table: CSV and its kin, Parquet, Arrow IPC, or Arrow's arrays in memory. */
#pragma once

#include "io/pieces.h"
#include "io/tabular/header.h"

/* How text is written. Where `given` is silent, the file is looked at, with `usual` as a hint. */
typedef struct {
    cd_table_habits given, usual;
    bool quoting_is_given;
    bool needs_values; /* a lone "" is an empty row too */
    bool rereads;      /* so what a pipe sends is kept */
} cd_cell_options;

/* Some consecutive rows of a piece. */
typedef struct {
    const cd_header *header;
    size_t count;
    const cd_cell *cells; /* [count][header->width]; those that were not wanted may be empty */
    const uint32_t *lines;
    bool is_malformed; /* one row, which has been rejected and is only to keep its place */
} cd_cell_block;

typedef struct {
    void *context;
    /* The first name that the header must have and does not, or NULL. Counts those that it does have. */
    const char *(*lacks)(void *context, const cd_header *header, size_t *found);
    /* Before a file's rows, in each reading. Sets the flags of the columns that it wants. The header lasts
     * until the input is closed. */
    cd_status (*bind)(void *context, size_t source, const cd_header *header, bool *wanted, cd_error *err);
    /* On all workers at once. These fail through the piece. Any may be NULL. */
    void (*begin)(void *context, cd_input_piece *piece);
    void (*take)(void *context, const cd_cell_block *block, cd_input_piece *piece);
    void (*end)(void *context, cd_input_piece *piece); /* sets the piece's rows, but for `bytes` */
} cd_cell_sink;

typedef struct cd_cell_reader cd_cell_reader;

/* Borrows `options` and `sink`, which may change between readings. The caller has
 * the input use cd_cell_reader_cut, _make and _unload. NULL on failure. */
cd_cell_reader *cd_cell_reader_new(cd_input *input, const cd_cell_options *options, const cd_cell_sink *sink,
                                   cd_error *err);
bool cd_cell_reader_cut(cd_cell_reader *reader, cd_input_piece *piece, cd_range *numbered);
void cd_cell_reader_make(cd_cell_reader *reader, cd_input_piece *piece);
void cd_cell_reader_unload(cd_cell_reader *reader);
void cd_cell_reader_free(cd_cell_reader *reader); /* Accepts NULL. */

/* Hands the sink this rank's first header and some rows after it, as worker 0, and passes over their faults.
 * They are read again later. */
cd_status cd_cell_reader_sample(cd_cell_reader *reader, cd_error *err);

/* The rows of the latest reading that had separators and nothing else. */
uint64_t cd_cell_reader_empty_rows(const cd_cell_reader *reader);

/* A row's number in the input, for a piece of Arrow's arrays in memory. */
uint64_t cd_piece_row(const cd_input_piece *piece, uint32_t line);
