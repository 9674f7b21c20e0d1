/* Tells a table's formats apart, and starts each file anew for each reading. */
#include "io/tabular/table_file.h"

#include "io/tabular/unicode.h"

#include <stdlib.h>
#include <unistd.h>

enum { LOOKED_AT_BYTES = 1 << 20 };

cd_cell_reader *cd_cell_reader_new(cd_input *input, const cd_cell_options *options, const cd_cell_sink *sink,
                                   cd_error *err)
{
    cd_cell_reader *reader = cd_allocate(1, sizeof *reader, err);
    if (!reader)
        return NULL;
    *reader =
        (cd_cell_reader){.input = input,
                         .options = options,
                         .sink = sink,
                         .files = cd_allocate(input->count, sizeof *reader->files, err),
                         .workers = cd_allocate((size_t)input->options.threads, sizeof *reader->workers, err),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .start_found = PTHREAD_COND_INITIALIZER};
    if (!reader->files || !reader->workers) {
        cd_cell_reader_free(reader);
        return NULL;
    }
    for (size_t i = 0; i < input->count; i++) {
        reader->files[i].source = &input->sources[i];
        input->sources[i].ranges = 0; /* A piece's place is its line, whatever the file. */
    }
    return reader;
}

static bool is_plain_file(const cd_source *source)
{
    return S_ISREG(source->status.st_mode) && !cd_is_compressed(source->stored) && source->size > 0;
}

/* Returns the number of bytes, after which it puts a zero. */
static size_t read_start(const cd_source *source, char *bytes, size_t size, cd_error *err)
{
    cd_extent extent;
    if (cd_source_open(source, &extent, err) != CD_OK)
        return 0;
    const ssize_t got = pread(extent.fd, bytes, size - 1, (off_t)extent.offset);
    if (got < 0)
        cd_fail_errno(err, extent.name);
    close(extent.fd);
    bytes[CD_MAX(got, 0)] = 0;
    return (size_t)CD_MAX(got, 0);
}

/* The encoding of training's files is taken only for a file that is seen not to be UTF-8. */
static const char *encoding_of(const cd_cell_reader *reader, const cd_source *source, const char *head,
                               cd_error *err)
{
    const cd_cell_options *options = reader->options;
    if (options->given.encoding)
        return options->given.encoding;
    if (strncmp(head, "\xff\xfe", 2) == 0 || strncmp(head, "\xfe\xff", 2) == 0)
        return "UTF-16";
    char *bytes =
        options->usual.encoding && is_plain_file(source) ? cd_allocate(LOOKED_AT_BYTES, 1, err) : NULL;
    bool is_other = false;
    cd_extent extent = {.fd = -1};
    if (bytes && cd_source_open(source, &extent, err) == CD_OK) {
        ssize_t got, good = 0;
        for (off_t at = 0; !is_other && (got = pread(extent.fd, bytes, LOOKED_AT_BYTES, at)) > 0;
             at += good) {
            good = cd_find_bad_utf8(bytes, bytes + got) - bytes;
            is_other = good < got && (got < LOOKED_AT_BYTES || got - good > 3);
        }
        close(extent.fd);
    }
    free(bytes);
    return is_other ? options->usual.encoding : NULL;
}

static cd_status refuse_content(const char *name, cd_content content, const char *head, cd_error *err)
{
    if (content == CD_CONTENT_ZIP || strncmp(head, "\xd0\xcf\x11\xe0", 4) == 0)
        return cd_fail(
            err,
            "%s: a workbook or an archive is not read as a table; save it as CSV, or pipe it through "
            "unzip -p",
            name);
    return content == CD_CONTENT_TEXT
               ? CD_OK
               : cd_fail(err, "%s: this holds keys and values, but a table is wanted: CSV, Parquet or Arrow",
                         name);
}

/* Returns false if the file is another rank's. */
static bool open_file(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece)
{
    cd_source *source = file->source;
    cd_error *err = &piece->err;
    cd_stream *stream = NULL;
    cd_content content = source->stored;
    char start[CD_HEAD_BYTES + 1] = "";
    const bool is_plain = is_plain_file(source);
    if (is_plain)
        read_start(source, start, sizeof start, err);
    else if (piece->share == 0 &&
             cd_stream_open(source->path, reader->input->stop_fd, &stream, err) == CD_OK &&
             cd_stream_peek(stream, &content, err) != CD_OK)
        piece->stopped = cd_stream_was_stopped(stream);
    const char *head = stream ? cd_stream_head(stream) : start;
    file->arrow.format = cd_arrow_format_of(head);
    source->is_binary = file->arrow.format != CD_NOT_ARROW;
    const char *encoding = source->is_binary ? NULL : encoding_of(reader, source, head, err);
    const bool is_shared = is_plain && !encoding && (!source->is_binary || file->arrow.format == CD_PARQUET);
    if (err->status != CD_OK || (piece->share > 0 && !is_shared) ||
        (!source->is_binary && refuse_content(cd_path_name(source->path), content, head, err) != CD_OK)) {
        cd_stream_close(stream);
        return false;
    }
    if (source->is_binary)
        return cd_arrow_file_start(reader, file, stream, piece, err) == CD_OK;

    if (encoding && !stream && cd_stream_open(source->path, -1, &stream, err) == CD_OK)
        cd_stream_peek(stream, &content, err);
    if (encoding && (err->status != CD_OK || cd_stream_convert(stream, encoding, err) != CD_OK)) {
        cd_stream_close(stream);
        return false;
    }
    cd_text_file_start(reader, file, stream, piece->in_order, err);
    piece->stopped = file->text.cutter.stream && cd_stream_was_stopped(file->text.cutter.stream);
    return err->status == CD_OK && (file->header.width == 0 || cd_bind_file(reader, file, err) == CD_OK);
}

/* Returns whether the file has rows for this rank. */
static bool start(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece)
{
    const bool is_arrow = reader->input->options.frame || (file->is_known && file->source->is_binary);
    const bool is_shared = file->text.starts || (file->arrow.format == CD_PARQUET && !file->arrow.has_spool);
    if (file->is_known && piece->share > 0 && !is_shared)
        return false;
    if (is_arrow)
        return file->is_known = cd_arrow_file_start(reader, file, NULL, piece, &piece->err) == CD_OK;
    if (!file->is_known || (!file->text.starts && !file->text.holds_all))
        return (file->is_known = open_file(reader, file, piece)) && file->header.width > 0;
    file->text.replayed = 0;
    return file->header.width > 0 && cd_bind_file(reader, file, &piece->err) == CD_OK;
}

static void stop(cd_table_file *file)
{
    file->is_active = false;
    cd_arrow_file_stop(&file->arrow);
}

bool cd_cell_reader_cut(cd_cell_reader *reader, cd_input_piece *piece, cd_range *numbered)
{
    cd_table_file *file = &reader->files[piece->source];
    file->is_active = file->is_active || start(reader, file, piece);
    const bool goes_on =
        file->is_active && (file->source->is_binary ? cd_arrow_file_cut(reader, file, piece)
                                                    : cd_text_file_cut(reader, file, piece, numbered));
    if (!goes_on)
        stop(file);
    return goes_on;
}

void cd_cell_reader_make(cd_cell_reader *reader, cd_input_piece *piece)
{
    cd_table_worker *worker = &reader->workers[piece->worker];
    cd_table_file *file = &reader->files[piece->source];
    const cd_cell_sink *sink = reader->sink;
    if (piece->sequential && !worker->chunk)
        return;
    if (sink->begin)
        sink->begin(sink->context, piece);
    if (file->source->is_binary)
        cd_convert_rows(reader, file, piece);
    else
        cd_text_file_make(reader, file, piece);
    const size_t bytes = piece->rows.bytes;
    if (sink->end)
        sink->end(sink->context, piece);
    piece->rows.bytes = bytes;
    cd_chunk_release(worker->chunk);
    worker->chunk = NULL;
}

cd_status cd_cell_reader_sample(cd_cell_reader *reader, cd_error *err)
{
    for (size_t source = 0; source < reader->input->count; source++) {
        const cd_input_piece blank = {.source = source,
                                      .shares = 1,
                                      .sequential = true,
                                      .skips_bad_rows = true,
                                      .order = (uint64_t)source << CD_PLACE_BITS};
        cd_input_piece piece = blank;
        cd_range numbered = {0, 0};
        cd_cell_reader_cut(reader, &piece, &numbered);
        const cd_status status = cd_error_pass(err, &piece.err);
        cd_cell_reader_make(reader, &piece);
        for (; numbered.first < numbered.end && piece.rows.bytes == 0; numbered.first++) {
            piece = blank;
            piece.sequential = false;
            piece.number = (size_t)numbered.first;
            cd_cell_reader_make(reader, &piece);
        }
        stop(&reader->files[source]);
        if (status != CD_OK || reader->files[source].header.width > 0)
            return status;
    }
    return CD_OK;
}

uint64_t cd_cell_reader_empty_rows(const cd_cell_reader *reader)
{
    return reader->empty_rows;
}

uint64_t cd_piece_row(const cd_input_piece *piece, uint32_t line)
{
    return (piece->order & (((uint64_t)1 << CD_PLACE_BITS) - 1)) + line;
}

void cd_cell_reader_unload(cd_cell_reader *reader)
{
    for (size_t i = 0; reader->files && i < reader->input->count; i++) {
        cd_text_file_close(&reader->files[i].text);
        cd_arrow_file_close(&reader->files[i].arrow);
    }
}

void cd_cell_reader_free(cd_cell_reader *reader)
{
    if (!reader)
        return;
    cd_cell_reader_unload(reader);
    for (size_t i = 0; reader->files && i < reader->input->count; i++) {
        cd_header_free(&reader->files[i].header);
        free(reader->files[i].wanted);
        free(reader->files[i].unnamed);
    }
    for (int i = 0; reader->workers && i < reader->input->options.threads; i++) {
        cd_table_worker *worker = &reader->workers[i];
        free(worker->range.memory);
        free(worker->cells);
        free(worker->lines);
        free(worker->spare);
    }
    free(reader->files);
    free(reader->workers);
    free(reader);
}
