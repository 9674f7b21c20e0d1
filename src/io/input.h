/* Reads files in any format, or arrays in memory, as pieces of rows on many threads. */
#pragma once

#include "device/rows.h"
#include "io/label_file.h"
#include "io/side_files.h"
#include "io/tensor/dense_rows.h"
#include "io/text/diagnose.h"

enum { CD_PIECE_BYTES = 1 << 20 };

#define CD_ARRAYS_NAME "the matrix" /* in messages */
#define CD_FRAME_NAME "the table"

typedef enum {
    CD_FIRST_FIELD_LABEL,       /* LABEL or LABEL:WEIGHT */
    CD_FIRST_FIELD_PLAIN_LABEL, /* a colon is refused as ambiguous, naming the two flags that settle it */
    CD_FIRST_FIELD_ENTRY,       /* no labels: every line is a row, even a blank one */
    CD_FIRST_FIELD_KEY,         /* every line is a list of bare keys, repeats kept, for `pull` */
    CD_FIRST_FIELD_LABEL_LIST,  /* LABEL,LABEL,... or, with a colon, the entry of a row that has none */
} cd_first_field;

/* What becomes of a line of text that is malformed. */
typedef enum {
    CD_BAD_ROWS_FAIL,
    CD_BAD_ROWS_DROP,
    CD_BAD_ROWS_FLAG, /* it keeps its place among the rows, for what is read or written in step with them */
} cd_bad_row_rule;

typedef enum {
    CD_BY_COLUMN,
    CD_BY_ROW,
    CD_COORDINATES,
    CD_PADDED,
    CD_DENSE_BY_ROW,
    CD_DENSE_BY_COLUMN
} cd_layout;

/* The arrays of a matrix, as SciPy names them. COO has no `indptr`; its rows are `indices` and its columns
 * `keys`. A dense matrix has `data` alone, and `strided` too if that has a backend. */
typedef struct {
    cd_layout layout;
    size_t rows, columns; /* a file's may be CD_ANY_COUNT */
    cd_tensor indptr, indices, data, keys;
    cd_strided strided;
} cd_matrix_arrays;

/* Either function may be NULL. */
typedef struct {
    void *context;
    void (*pass_over)(void *context, const char *directory); /* within another, and so not read */
    /* From any worker, after each piece. `fraction` is NaN with pipes or compression. */
    cd_status (*progress)(void *context, uint64_t rows, double fraction, cd_error *err);
} cd_input_observer;

typedef struct {
    const cd_matrix_arrays *arrays; /* read in place of files, or NULL */
    const struct cd_frame *frame;   /* likewise, by a maker of pieces */
    cd_first_field first_field;
    cd_bad_row_rule bad_rows;
    bool needs_labels; /* binary input without labels is an error */
    bool held_out;     /* these rows are those of --valid */
    cd_read_for purpose;
    bool takes_names; /* a list of keys may be names between tabs, which become keys by cd_key_of_name */
    bool keep_comments;
    bool keep_slots;                 /* every entry must have a slot, and repeated keys are not merged */
    cd_label_source labels;          /* for binary input, in place of its own */
    const cd_name_list *known_names; /* as in cd_label_format; it is first read along with the rows */
    bool has_padding_key;            /* for padded batches */
    uint64_t padding_key;
    bool unpad;            /* hand padded batches on as ragged rows, their repeated keys merged */
    size_t dense_outputs;  /* if not 0, hand a dense matrix on as it is, in pieces to suit so many outputs */
    size_t matrix_columns; /* if not 0, those that a dense matrix must have */
    uint64_t last_key;     /* otherwise it must have a column for this key */
    int threads;
    int rank, ranks;    /* read this share of the input; `ranks` 0 or 1 reads it all */
    size_t piece_bytes; /* about how much input makes a piece; 0 means CD_PIECE_BYTES */
    bool copies_files;  /* rather than map them */
    cd_input_observer observer;
} cd_input_options;

typedef struct cd_input cd_input;

/* Takes the pieces. `worker` is below options.threads, and one worker's calls never overlap. To blame a row
 * for a failure, use cd_rows_fail. Of several failures, the one earliest in the input is reported. */
typedef struct {
    void *context;
    /* Runs on all workers at once, in any order. May be NULL. */
    cd_status (*process)(void *context, int worker, const cd_rows *rows, cd_error *err);
    /* Runs after `process` on the same worker, one piece at a time in input order. May be NULL.
     * With it, what a slow pipe has sent so far is handed on without waiting for more. */
    cd_status (*commit)(void *context, int worker, const cd_rows *rows, cd_error *err);
} cd_row_sink;

/* Expands directories and checks that every file can be read. No path, or "-", is standard input, which is
 * not read yet. Borrows `paths`. */
cd_status cd_input_open(char *const paths[], size_t count, const cd_input_options *options, cd_input **opened,
                        cd_error *err);

/* The bytes of all regular files as stored, for all ranks: a lower bound on the input's size. */
uint64_t cd_input_size(const cd_input *input);
size_t cd_input_file_count(const cd_input *input);
const char *cd_input_file_path(const cd_input *input, size_t file);
size_t cd_rows_file(const cd_rows *rows); /* which file a piece is from */

/* Sets `*columns` if the input is one regular file that is stored by column, in order and with no repeats,
 * else NULL. They stay valid until the input is unloaded. Columns with no entry are left out. */
cd_status cd_input_columns(cd_input *input, const cd_host_columns **columns, cd_error *err);

/* The same for a dense matrix, whose values are checked only as they are read. */
cd_status cd_input_dense(cd_input *input, const cd_dense_rows **dense, cd_error *err);

/* The columns of the dense matrices that this rank has read, which must agree; 0 if there were none. */
size_t cd_input_matrix_columns(const cd_input *input);

/* Once rows have come, on the first rank: the strings whose positions the labels are, unless those were
 * known. Empty if the labels are numbers. */
const cd_name_list *cd_input_label_names(const cd_input *input);

/* Reads everything, once. Pieces without rows are not handed on. Memory does not grow with text's rows. */
cd_status cd_input_read(cd_input *input, const cd_row_sink *sink, cd_error *err);

/* Frees the contents of binary files, once they have been read. Closing does so too. Fails if one was
 * written to meanwhile. */
cd_status cd_input_unload(cd_input *input, cd_error *err);

/* For a sink, on its worker's thread: fails with a message that the reader starts with the FILE:LINE of that
 * row of the piece. */
cd_status cd_rows_fail(const cd_rows *rows, size_t row, cd_error *err, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* The same, unless bad rows are flagged: then it flags and counts this one, and succeeds. */
cd_status cd_rows_reject(const cd_rows *rows, size_t row, cd_error *err, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

typedef struct {
    uint64_t count;
    uint64_t order; /* with `line`, the place of the earliest */
    uint32_t line;
    cd_error cause;
} cd_bad_rows;

/* Those that were dropped or flagged so far, on this rank. From any thread. */
cd_bad_rows cd_input_bad_rows(cd_input *input);

/* Adds `more` to `total`, which keeps the earlier cause. */
void cd_bad_rows_merge(cd_bad_rows *total, const cd_bad_rows *more);

/* During or after reading: writes FILE:LINE for a piece's `order` and one of its `lines`. */
void cd_input_locate(const cd_input *input, uint64_t order, uint32_t line, char *place, size_t size);

void cd_input_close(cd_input *input); /* Accepts NULL. */
