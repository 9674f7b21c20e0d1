/* What the files of io/tabular share while they read. */
#pragma once

#include "io/source.h"
#include "io/tabular/arrow_abi.h"
#include "io/tabular/cells.h"
#include "io/tabular/csv.h"

enum { CD_BLOCK_CELLS = 2048 }; /* which stay in the first cache */

/* Whole records of text, or a batch of Arrow's. The last user frees it. */
typedef struct {
    atomic_int users;
    uint64_t place; /* the lines or rows before it */
    cd_text text;
    struct ArrowArray batch;
    int64_t *bare_levels; /* for each of the header's own columns */
} cd_chunk;

/* Where the records of a range start. Each range finds that for the next, since quotes may hide line ends. */
typedef struct {
    enum { CD_START_UNKNOWN, CD_START_KNOWN, CD_START_LOST } state;
    uint64_t offset, lines;
} cd_range_start;

typedef struct {
    cd_dialect dialect;
    size_t least_width; /* a row may end before columns that have no name */
    size_t first_named;

    /* A plain regular file is read in ranges. */
    size_t ranges, own_first;
    cd_range_start *starts;

    /* Anything else is cut in order, and what cannot be read again is held. */
    cd_cutter cutter;
    cd_text pending; /* whole lines that are in no chunk yet */
    uint64_t lines;  /* before those */
    cd_chunk **held;
    size_t held_count, held_capacity, replayed;
    bool holds_all;
} cd_text_file;

typedef struct cd_arrow_type cd_arrow_type;

typedef struct {
    cd_arrow_format format;
    bool has_spool;
    int spool;         /* a temporary file with what a pipe or a decompressor gave */
    cd_stream *stream; /* of an IPC stream that is read as it comes */
    cd_error stream_error;
    struct ArrowArrayStream batches;
    size_t next_batch; /* of a frame */

    cd_pool types_memory;
    const cd_arrow_type **types; /* of the header's own columns; NULL for those that are not wanted */
    size_t *children;            /* where each is in a batch */
    cd_chunk *current;
    int64_t next_row, piece_rows, block_rows;
    size_t row_bytes;
    uint64_t rows; /* before the next batch */
} cd_arrow_file;

typedef struct {
    cd_source *source;
    bool is_known;  /* its format and its header, which has a width of 0 if the file is empty */
    bool is_active; /* this reading has started it */
    cd_header header;
    bool *wanted;
    size_t *unnamed; /* the columns, but for a first, that must stay empty */
    size_t unnamed_count;
    cd_text_file text;
    cd_arrow_file arrow;
} cd_table_file;

typedef struct {
    cd_text range;
    cd_chunk *chunk;
    cd_range rows; /* of a batch */
    int64_t block_rows;
    cd_cell *cells;
    uint32_t *lines;
    char *spare;
    size_t cell_capacity, line_capacity, spare_capacity;
} cd_table_worker;

struct cd_cell_reader {
    cd_input *input;
    const cd_cell_options *options;
    const cd_cell_sink *sink;
    cd_table_file *files;
    cd_table_worker *workers;
    _Atomic uint64_t held_bytes, empty_rows;
    pthread_mutex_t lock; /* for the starts of ranges */
    pthread_cond_t start_found;
};

/* table_file.c */

cd_chunk *cd_chunk_new(uint64_t place, cd_error *err);
void cd_chunk_release(cd_chunk *chunk); /* Accepts NULL. */

/* Hands a file's finished header to the sink. */
cd_status cd_bind_file(cd_cell_reader *reader, cd_table_file *file, cd_error *err);

/* Makes room for a block, all of whose cells are empty but for those that directories give. */
cd_status cd_prepare_block(cd_table_worker *worker, const cd_header *header, size_t rows, cd_error *err);

/* Hands on the worker's rows from `first` on. Returns whether the piece is still sound. */
bool cd_hand_on(cd_cell_reader *reader, const cd_table_file *file, size_t first, size_t count,
                bool is_malformed, cd_input_piece *piece);

/* csv_header.c */

typedef struct {
    bool is_found;
    const char *records; /* after the header */
    uint32_t lines;      /* before those */
} cd_header_search;

/* Looks for the header in a file's first lines. If it is not there, fails if `is_all` or more would not help.
 */
cd_status cd_find_header(cd_cell_reader *reader, cd_table_file *file, const cd_text *head, bool is_all,
                         bool is_waiting, cd_header_search *search, cd_error *err);

/* csv_rows.c */

/* Splits whole records, and hands them on. */
void cd_split_rows(cd_cell_reader *reader, const cd_table_file *file, const cd_text *text,
                   cd_input_piece *piece);

/* csv_pieces.c. `stream` is the file's, peeked at, and is taken over; it is NULL for plain ranges. */

cd_status cd_text_file_start(cd_cell_reader *reader, cd_table_file *file, cd_stream *stream, bool in_order,
                             cd_error *err);
bool cd_text_file_cut(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece, cd_range *numbered);
void cd_text_file_make(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece);
void cd_text_file_close(cd_text_file *text); /* Leaves it zeroed. */

/* arrow_cells.c */

/* NULL if the type is not read, or on failure. */
const cd_arrow_type *cd_arrow_type_of(const struct ArrowSchema *schema, cd_pool *pool, cd_error *err);

/* About how many bytes an array would take as text; SIZE_MAX if it is not laid out as its type says. */
size_t cd_arrow_bytes(const cd_arrow_type *type, const struct ArrowArray *array);

/* How many of the first strings of an array's dictionary are cells as they stand. It may say too few. */
int64_t cd_arrow_bare_levels(const cd_arrow_type *type, const struct ArrowArray *array);

/* Hands on the worker's rows of its batch. */
void cd_convert_rows(cd_cell_reader *reader, const cd_table_file *file, cd_input_piece *piece);

/* arrow_file.c. `stream` is taken over; it is NULL for a plain regular file, a frame, or a file that is
 * known. */

cd_status cd_arrow_file_start(cd_cell_reader *reader, cd_table_file *file, cd_stream *stream,
                              const cd_input_piece *piece, cd_error *err);
bool cd_arrow_file_cut(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece);
void cd_arrow_file_stop(cd_arrow_file *arrow);  /* It can then be started again. */
void cd_arrow_file_close(cd_arrow_file *arrow); /* Leaves it zeroed. */
