/* Cuts a stream of Arrow's batches into pieces. */
#include "io/tabular/table_file.h"

#include "io/tabular/unicode.h"
#include "io/text/format.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SPOOL_BYTES = 1 << 20, LEAST_BLOCK_ROWS = 16 };

static const char *format_name(const cd_arrow_file *arrow)
{
    return arrow->format == CD_PARQUET ? "Parquet" : "Arrow";
}

static cd_status fail_damaged(cd_table_file *file, const char *cause, cd_error *err)
{
    cd_error_pass(err, &file->arrow.stream_error);
    return cd_fail(err, "%s: the %s data is truncated or damaged (%s)", cd_path_name(file->source->path),
                   format_name(&file->arrow), cause ? cause : "no cause was given");
}

/* For what the module returned. A damaged size can ask for too much memory. */
static cd_status fail_by_code(cd_table_file *file, int code, const char *cause, cd_error *err)
{
    return code != ENOMEM ? fail_damaged(file, cause, err)
                          : cd_fail(err, "%s: out of memory, unless the %s data is damaged (%s)",
                                    cd_path_name(file->source->path), format_name(&file->arrow), cause);
}

static cd_status check_batches(cd_table_file *file, int code, cd_error *err)
{
    struct ArrowArrayStream *batches = &file->arrow.batches;
    return code == 0 ? CD_OK : fail_by_code(file, code, batches->get_last_error(batches), err);
}

static int64_t read_stream(void *context, void *bytes, int64_t size)
{
    cd_arrow_file *arrow = context;
    size_t total = 0;
    for (size_t got = 0; total < (size_t)size && !cd_stream_ended(arrow->stream); total += got)
        if (cd_stream_read(arrow->stream, (char *)bytes + total, (size_t)size - total, -1, &got,
                           &arrow->stream_error) != CD_OK)
            return -1;
    return (int64_t)total;
}

/* Parquet and Arrow's files are read from their end, so a pipe's bytes go to a file without a name. */
static cd_status spool(cd_table_file *file, cd_error *err)
{
    cd_arrow_file *arrow = &file->arrow;
    const char *folder = getenv("TMPDIR");
    char path[4096], *bytes = cd_allocate(SPOOL_BYTES, 1, err);
    (void)snprintf(path, sizeof path, "%s/gpucd-XXXXXX", folder && *folder ? folder : "/tmp");
    arrow->has_spool = bytes && (arrow->spool = mkostemp(path, O_CLOEXEC)) >= 0;
    bool is_written = arrow->has_spool && unlink(path) == 0;
    for (int64_t got; is_written && (got = read_stream(arrow, bytes, SPOOL_BYTES)) > 0;)
        for (ssize_t done = 0, more = 0; is_written && done < got; done += more)
            is_written = (more = write(arrow->spool, bytes + done, (size_t)(got - done))) > 0;
    if (cd_error_pass(err, &arrow->stream_error) == CD_OK && !is_written) {
        (void)snprintf(path, sizeof path, "%s: cannot copy it to a temporary file, in TMPDIR or else /tmp",
                       cd_path_name(file->source->path));
        cd_fail_errno(err, path);
    }
    free(bytes);
    return err->status;
}

static cd_status open_batches(cd_cell_reader *reader, cd_table_file *file, cd_arrow_request *request,
                              cd_error *err)
{
    cd_arrow_file *arrow = &file->arrow;
    void *module = dlopen("gpucd-arrow.so", RTLD_NOW | RTLD_NODELETE);
    void *symbol = module ? dlsym(module, "cd_arrow_open") : NULL;
    const char *cause = symbol ? "" : dlerror();
    if (strstr(cause, "failed to map") || strstr(cause, "allocate memory"))
        return cd_fail(err, "%s: Arrow's libraries could not be loaded, likely for want of memory (%s)",
                       cd_path_name(file->source->path), cause);
    if (!symbol)
        return cd_fail(err,
                       "%s: reading %s needs gpucd's module for it; build gpucd with --with-arrow, as "
                       "docs/install.md describes, or save the table as CSV (%s)",
                       cd_path_name(file->source->path), format_name(arrow), cause);
    cd_arrow_open_function *open_arrow;
    memcpy(&open_arrow, &symbol, sizeof open_arrow);
    cd_extent extent = {.fd = -1};
    if (!arrow->has_spool && !arrow->stream && cd_source_open(file->source, &extent, err) != CD_OK)
        return err->status;
    request->format = arrow->format;
    request->fd = arrow->has_spool ? arrow->spool : extent.fd;
    request->read = read_stream;
    request->context = arrow;
    request->threads = reader->input->options.threads;
    if (arrow->batches.release)
        arrow->batches.release(&arrow->batches);
    const int code = open_arrow(request, &arrow->batches);
    if (code != 0)
        fail_by_code(file, code, request->failure.cause, err);
    if (extent.fd >= 0)
        close(extent.fd);
    return err->status;
}

static cd_status read_schema(cd_table_file *file, struct ArrowSchema *schema, cd_error *err)
{
    struct ArrowArrayStream *batches = &file->arrow.batches;
    if (schema->release)
        schema->release(schema);
    return check_batches(file, batches->get_schema(batches, schema), err);
}

static cd_status make_header(cd_cell_reader *reader, cd_table_file *file, const struct ArrowSchema *schema,
                             cd_error *err)
{
    cd_header *header = &file->header;
    cd_header_free(header);
    header->file = cd_path_name(file->source->path);
    for (int64_t i = 0; i < schema->n_children && err->status == CD_OK; i++) {
        const char *name = schema->children[i]->name ? schema->children[i]->name : "";
        if (*cd_find_bad_utf8(name, name + strlen(name)))
            return cd_fail(err, "%s: the name of column %d is not UTF-8", header->file, (int)i + 1);
        const struct ArrowSchema *values = schema->children[i];
        if (cd_header_add(header, name, strlen(name), err) == CD_OK)
            header->columns[i].has_dictionary = values->dictionary;
        while (values->dictionary)
            values = values->dictionary;
        header->may_have_lists |= values->format[0] == '+';
    }
    if (err->status != CD_OK ||
        cd_header_finish(header, file->source->path, file->source->named, err) != CD_OK)
        return err->status;
    size_t found = 0;
    const char *lacking = reader->sink->lacks(reader->sink->context, header, &found);
    return lacking ? cd_fail(err, "%s: no column is named '%s'; %s", header->file, lacking,
                             cd_offer_columns(header, lacking).text)
                   : CD_OK;
}

static cd_status take_types(cd_table_file *file, const struct ArrowSchema *schema, bool is_projected,
                            cd_error *err)
{
    cd_arrow_file *arrow = &file->arrow;
    const cd_header *header = &file->header;
    cd_pool_free(&arrow->types_memory);
    arrow->types = cd_pool_allocate(&arrow->types_memory, header->own, sizeof(cd_arrow_type *), err);
    arrow->children = cd_pool_allocate(&arrow->types_memory, header->own, sizeof *arrow->children, err);
    for (size_t i = 0, next = 0; i < header->own && err->status == CD_OK; i++) {
        if (!file->wanted[i])
            continue;
        const size_t child = arrow->children[i] = is_projected ? next++ : i;
        if (child >= (size_t)schema->n_children)
            return fail_damaged(file, "its columns changed while it was being read", err);
        arrow->types[i] = cd_arrow_type_of(schema->children[child], &arrow->types_memory, err);
        if (!arrow->types[i])
            cd_fail(err,
                    "%s: %s has a type that is not read, such as a struct, a map or a list of lists (Arrow's "
                    "'%s'); leave it out with --ignore",
                    header->file, cd_title_of(header, i).text, schema->children[child]->format);
    }
    return err->status;
}

static cd_status start_file(cd_cell_reader *reader, cd_table_file *file, const cd_input_piece *piece,
                            cd_error *err)
{
    cd_arrow_file *arrow = &file->arrow;
    struct ArrowSchema schema = {0};
    const bool projects = arrow->format == CD_PARQUET;
    /* Of no row group, so that only the footer is read. */
    cd_arrow_request request = {.shares = INT32_MAX};
    if ((!projects || !file->is_known) && open_batches(reader, file, &request, err) == CD_OK &&
        read_schema(file, &schema, err) == CD_OK)
        make_header(reader, file, &schema, err);
    if (err->status == CD_OK && cd_bind_file(reader, file, err) == CD_OK && projects) {
        const bool is_shared = !arrow->has_spool;
        request = (cd_arrow_request){.share = is_shared ? piece->share : 0,
                                     .shares = is_shared ? piece->shares : 1,
                                     .wanted = file->wanted,
                                     .columns = file->header.own};
        if (open_batches(reader, file, &request, err) == CD_OK)
            read_schema(file, &schema, err);
        arrow->rows = (uint64_t)request.first_row;
    }
    if (err->status == CD_OK)
        take_types(file, &schema, projects, err);
    if (schema.release)
        schema.release(&schema);
    return err->status;
}

cd_status cd_arrow_file_start(cd_cell_reader *reader, cd_table_file *file, cd_stream *stream,
                              const cd_input_piece *piece, cd_error *err)
{
    cd_arrow_file *arrow = &file->arrow;
    const cd_frame *frame = reader->input->options.frame;
    arrow->rows = arrow->next_batch = 0;
    arrow->stream = stream;
    if (frame)
        return make_header(reader, file, &frame->schema, err) == CD_OK &&
                       cd_bind_file(reader, file, err) == CD_OK
                   ? take_types(file, &frame->schema, false, err)
                   : err->status;
    if (stream && (arrow->format != CD_ARROW_STREAM || reader->options->rereads)) {
        spool(file, err);
        cd_stream_close(stream);
        arrow->stream = NULL;
    }
    return err->status == CD_OK ? start_file(reader, file, piece, err) : err->status;
}

/* Sets how many rows make a piece and a block. */
static cd_status measure_batch(cd_cell_reader *reader, cd_table_file *file, cd_error *err)
{
    cd_arrow_file *arrow = &file->arrow;
    const struct ArrowArray *batch = &arrow->current->batch;
    int64_t *bare_levels = arrow->current->bare_levels = cd_allocate(file->header.own, sizeof(int64_t), err);
    if (!bare_levels)
        return err->status;
    arrow->row_bytes = 4 * (file->header.width - file->header.own) + 1;
    for (size_t i = 0; i < file->header.own; i++) {
        if (!arrow->types[i])
            continue;
        const struct ArrowArray *array =
            arrow->children[i] < (size_t)batch->n_children ? batch->children[arrow->children[i]] : NULL;
        const size_t bytes = array ? cd_arrow_bytes(arrow->types[i], array) : SIZE_MAX;
        if (bytes == SIZE_MAX || array->length < batch->offset + batch->length)
            return fail_damaged(file, "a batch does not match its schema", err);
        arrow->row_bytes += bytes / (size_t)CD_MAX(array->length, 1);
        bare_levels[i] = cd_arrow_bare_levels(arrow->types[i], array);
    }
    arrow->piece_rows = (int64_t)CD_MAX(reader->input->options.piece_bytes / arrow->row_bytes, 1);
    arrow->block_rows = (int64_t)CD_MAX(
        CD_MIN(CD_BLOCK_CELLS / CD_MAX(file->header.width, 1), 32 * CD_BLOCK_CELLS / arrow->row_bytes),
        LEAST_BLOCK_ROWS);
    return CD_OK;
}

/* Returns false at the end, or after a failure. */
static bool next_batch(cd_cell_reader *reader, cd_table_file *file, cd_error *err)
{
    cd_arrow_file *arrow = &file->arrow;
    const cd_frame *frame = reader->input->options.frame;
    cd_chunk_release(arrow->current);
    arrow->next_row = 0;
    if (!(arrow->current = cd_chunk_new(arrow->rows, err)))
        return false;
    struct ArrowArray *batch = &arrow->current->batch;
    if (frame && arrow->next_batch < frame->count) {
        *batch = frame->batches[arrow->next_batch++];
        batch->release = NULL;
    } else if (frame || check_batches(file, arrow->batches.get_next(&arrow->batches, batch), err) != CD_OK ||
               !batch->release) {
        return false;
    }
    arrow->rows += (uint64_t)batch->length;
    return measure_batch(reader, file, err) == CD_OK;
}

bool cd_arrow_file_cut(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece)
{
    cd_arrow_file *arrow = &file->arrow;
    while (!arrow->current || arrow->next_row == arrow->current->batch.length) {
        if (!next_batch(reader, file, &piece->err)) {
            piece->order += arrow->rows;
            piece->stopped = arrow->stream && cd_stream_was_stopped(arrow->stream);
            return false;
        }
    }
    cd_table_worker *worker = &reader->workers[piece->worker];
    worker->chunk = arrow->current;
    worker->chunk->users++;
    worker->block_rows = arrow->block_rows;
    worker->rows = (cd_range){arrow->next_row,
                              CD_MIN(arrow->next_row + arrow->piece_rows, arrow->current->batch.length)};
    piece->order += worker->chunk->place + (uint64_t)arrow->next_row;
    piece->rows.bytes = (size_t)(worker->rows.end - worker->rows.first) * arrow->row_bytes;
    arrow->next_row = worker->rows.end;
    return true;
}

void cd_arrow_file_stop(cd_arrow_file *arrow)
{
    cd_chunk_release(arrow->current);
    arrow->current = NULL;
    if (arrow->batches.release)
        arrow->batches.release(&arrow->batches);
    cd_stream_close(arrow->stream);
    arrow->stream = NULL;
}

void cd_arrow_file_close(cd_arrow_file *arrow)
{
    cd_arrow_file_stop(arrow);
    if (arrow->has_spool)
        close(arrow->spool);
    cd_pool_free(&arrow->types_memory);
    *arrow = (cd_arrow_file){0};
}
