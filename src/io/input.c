#include "io/source.h"

#include "base/memory.h"
#include "io/file/data_files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static cd_status inspect_regular(cd_source *source, size_t piece_bytes, cd_error *err)
{
    int fd;
    if (cd_open_path(source->path, &fd, err) != CD_OK)
        return err->status;
    char head[CD_HEAD_BYTES];
    const off_t offset = lseek(fd, 0, SEEK_CUR);
    const ssize_t got = pread(fd, head, sizeof head, offset);
    if (got < 0)
        cd_fail_errno(err, cd_path_name(source->path));
    close(fd);
    if (got < 0)
        return err->status;
    source->offset = (uint64_t)offset;
    source->size = (uint64_t)CD_MAX(source->status.st_size - offset, 0);
    source->stored = cd_content_of(head, (size_t)got);
    source->is_binary = source->stored != CD_CONTENT_TEXT && !cd_is_compressed(source->stored);
    if (source->stored != CD_CONTENT_TEXT)
        return CD_OK;
    source->ranges = (size_t)cd_divide_up((int64_t)source->size, (int64_t)piece_bytes);
    source->range_lines = cd_allocate(source->ranges, sizeof *source->range_lines, err);
    return err->status;
}

static cd_status add_file(void *context, const char *path, const struct stat *status, cd_error *err)
{
    cd_input *input = context;
    if (input->count == CD_MAX_FILES)
        return cd_fail(err, "%s: the input has more files than the limit of %d", path, CD_MAX_FILES);
    const bool read_once = S_ISFIFO(status->st_mode) || cd_is_standard_stream(path);
    for (size_t i = 0; read_once && i < input->count; i++)
        if (cd_same_file(&input->sources[i].status, status) &&
            (S_ISFIFO(status->st_mode) || cd_is_standard_stream(input->sources[i].path)))
            return cd_fail_usage(err, "%s is named twice, but can be read only once", cd_path_name(path));
    if (cd_reserve(&input->sources, &input->capacity, input->count + 1, sizeof *input->sources, err) != CD_OK)
        return err->status;
    cd_source *source = &input->sources[input->count++];
    *source = (cd_source){.path = strdup(path), .status = *status};
    if (!source->path)
        return cd_fail_errno(err, path);
    if (S_ISREG(status->st_mode))
        return inspect_regular(source, input->options.piece_bytes, err);
    /* Opening and closing a named pipe would end its writer. */
    return cd_is_standard_stream(path) || access(path, R_OK) == 0 ? CD_OK : cd_fail_errno(err, path);
}

static void pass_over(void *context, const char *directory)
{
    const cd_input_observer *observer = &((cd_input *)context)->options.observer;
    if (observer->pass_over)
        observer->pass_over(observer->context, directory);
}

/* A dense matrix has only positions for keys, so one column more or fewer may have shifted all the others. */
static cd_status check_columns(cd_input *input, const cd_dense_rows *dense, cd_error *err)
{
    const cd_input_options *options = &input->options;
    size_t others = 0;
    if (options->matrix_columns > 0 && dense->columns != options->matrix_columns)
        return cd_fail(err, "%s: the shape has %zu columns, but the model was trained on %zu", dense->name,
                       dense->columns, options->matrix_columns);
    if (options->matrix_columns == 0 && options->last_key > 0 && dense->columns <= options->last_key)
        return cd_fail(
            err, "%s: the shape has %zu columns, whose keys count from 0, but the model has key %" PRIu64,
            dense->name, dense->columns, options->last_key);
    if (!atomic_compare_exchange_strong(&input->matrix_columns, &others, dense->columns) &&
        others != dense->columns)
        return cd_fail(err, "%s: the shape has %zu columns, but another file's has %zu", dense->name,
                       dense->columns, others);
    return CD_OK;
}

static cd_status load_binary(cd_input *input, cd_source *source, cd_stream *stream, cd_error *err)
{
    if (cd_binary_load(stream, cd_path_name(source->path), &input->options, &source->binary, err) != CD_OK)
        return err->status;
    const cd_dense_rows *dense = cd_binary_dense(source->binary);
    if (dense && check_columns(input, dense, err) != CD_OK) {
        cd_source_unload(source);
        return err->status;
    }
    return cd_name_list_copy(cd_binary_label_names(source->binary), &source->label_names, err);
}

static cd_status add_arrays(cd_input *input, cd_error *err)
{
    cd_source *source = input->sources = cd_allocate(1, sizeof *source, err);
    if (!source)
        return err->status;
    input->count = 1;
    source->path = cd_copy_of(CD_ARRAYS_NAME, sizeof CD_ARRAYS_NAME, 1, err);
    source->is_binary = input->size_is_exact = true;
    /* Held-out labels wait for the names of the training rows' classes. */
    if (source->path && !input->options.held_out && load_binary(input, source, NULL, err) == CD_OK)
        input->size = cd_binary_size(source->binary);
    return err->status;
}

static void add_frame(cd_input *input, cd_error *err)
{
    input->sources = cd_allocate(1, sizeof *input->sources, err);
    if (!input->sources)
        return;
    input->count = 1;
    input->sources->path = cd_copy_of(CD_FRAME_NAME, sizeof CD_FRAME_NAME, 1, err);
    input->sources->is_binary = true;
}

static const char *labels_option(const cd_input *input)
{
    return input->options.held_out ? "valid-labels" : "labels";
}

static cd_status fail_labels_for_text(const cd_input *input, const cd_source *source, cd_error *err)
{
    return cd_fail_usage(err, "--%s is for binary input, but %s is text", labels_option(input),
                         cd_path_name(source->path));
}

static void add_files(cd_input *input, char *const paths[], size_t count, cd_error *err)
{
    for (size_t i = 0; i < CD_MAX(count, 1) && err->status == CD_OK; i++) {
        const char *path = count ? paths[i] : "-";
        const size_t first = input->count;
        cd_visit_data_files(path, &(cd_file_visitor){input, add_file, pass_over}, err);
        for (size_t added = first; added < input->count; added++)
            input->sources[added].named = strlen(path);
    }
    input->size_is_exact = true;
    for (size_t i = 0; i < input->count; i++) {
        const cd_source *source = &input->sources[i];
        input->size += source->size;
        input->size_is_exact &= S_ISREG(source->status.st_mode) && !cd_is_compressed(source->stored);
    }
}

cd_status cd_input_open(char *const paths[], size_t count, const cd_input_options *options, cd_input **opened,
                        cd_error *err)
{
    cd_input *input = *opened = cd_allocate(1, sizeof *input, err);
    if (!input)
        return err->status;
    input->options = *options;
    input->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    input->options.threads = CD_MAX(options->threads, 1);
    input->options.ranks = CD_MAX(options->ranks, 1);
    input->options.piece_bytes = options->piece_bytes ? options->piece_bytes : CD_PIECE_BYTES;
    if ((input->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        cd_fail_errno(err, "cannot start reading");
    else if (options->frame)
        add_frame(input, err);
    else if (options->arrays)
        add_arrays(input, err);
    else
        add_files(input, paths, count, err);
    if (err->status == CD_OK && options->labels.name) {
        if (input->count > 1)
            cd_fail_usage(err, "--%s goes with one data file, not %zu", labels_option(input), input->count);
        else if (input->sources[0].ranges > 0)
            fail_labels_for_text(input, &input->sources[0], err);
    }
    if (err->status != CD_OK) {
        cd_input_close(input);
        *opened = NULL;
    }
    return err->status;
}

void cd_input_use(cd_input *input, cd_piece_maker maker)
{
    input->maker = maker;
}

uint64_t cd_input_size(const cd_input *input)
{
    return input->size;
}

size_t cd_input_file_count(const cd_input *input)
{
    return input->count;
}

const char *cd_input_file_path(const cd_input *input, size_t file)
{
    return input->sources[file].path;
}

size_t cd_rows_file(const cd_rows *rows)
{
    return rows->order >> CD_PLACE_BITS;
}

cd_bad_rows cd_input_bad_rows(cd_input *input)
{
    pthread_mutex_lock(&input->lock);
    const cd_bad_rows bad = input->bad;
    pthread_mutex_unlock(&input->lock);
    return bad;
}

void cd_bad_rows_merge(cd_bad_rows *total, const cd_bad_rows *more)
{
    const uint64_t count = total->count + more->count;
    const bool is_earlier =
        more->order != total->order ? more->order < total->order : more->line < total->line;
    if (total->count == 0 || (more->count > 0 && is_earlier))
        *total = *more;
    total->count = count;
}

cd_status cd_source_open(const cd_source *source, cd_extent *extent, cd_error *err)
{
    *extent = (cd_extent){.name = cd_path_name(source->path), .offset = source->offset, .size = source->size};
    struct stat status;
    if (cd_open_path(source->path, &extent->fd, err) != CD_OK)
        return err->status;
    if (fstat(extent->fd, &status) == 0 && cd_same_file(&status, &source->status))
        return CD_OK;
    close(extent->fd);
    extent->fd = -1;
    return cd_fail(err, "%s: the file was replaced while it was being read", extent->name);
}

cd_status cd_source_read_range(const cd_input *input, const cd_extent *extent, size_t range, cd_text *text,
                               cd_error *err)
{
    const uint64_t first = range * input->options.piece_bytes;
    return cd_read_lines(extent, first, CD_MIN(first + input->options.piece_bytes, extent->size), text, err);
}

cd_status cd_source_start(cd_input *input, cd_source *source, int stop_fd, cd_stream **text, bool *stopped,
                          cd_error *err)
{
    if (input->options.arrays)
        return load_binary(input, source, NULL, err);
    cd_stream *stream;
    cd_content content;
    if (cd_stream_open(source->path, stop_fd, &stream, err) != CD_OK)
        return err->status;
    if (cd_stream_peek(stream, &content, err) == CD_OK) {
        if (content != CD_CONTENT_TEXT) {
            source->is_binary = true;
            cd_stream_map_from(stream, input->options.copies_files ? UINT64_MAX : 0);
            load_binary(input, source, stream, err);
        } else if (input->options.labels.name) {
            fail_labels_for_text(input, source, err);
        } else {
            if (input->options.threads > 1)
                cd_stream_decompress_ahead(stream);
            *text = stream;
            return CD_OK;
        }
    }
    *stopped = cd_stream_was_stopped(stream);
    cd_stream_close(stream);
    return err->status;
}

void cd_source_unload(cd_source *source)
{
    cd_binary_free(source->binary);
    source->binary = NULL;
}

/* NULL unless the input is one binary file, or arrays. */
static cd_binary *only_binary(cd_input *input, cd_error *err)
{
    cd_source *source = &input->sources[0];
    if (input->count > 1 || !source->is_binary || input->maker.context)
        return NULL;
    cd_stream *text = NULL;
    bool stopped;
    if (!source->binary && cd_source_start(input, source, -1, &text, &stopped, err) != CD_OK)
        return NULL;
    cd_stream_close(text);
    return source->binary;
}

cd_status cd_input_columns(cd_input *input, const cd_host_columns **columns, cd_error *err)
{
    cd_binary *binary = only_binary(input, err);
    *columns = NULL;
    return binary ? cd_binary_columns(binary, columns, err) : err->status;
}

cd_status cd_input_dense(cd_input *input, const cd_dense_rows **dense, cd_error *err)
{
    const cd_binary *binary = only_binary(input, err);
    *dense = binary ? cd_binary_dense(binary) : NULL;
    return err->status;
}

size_t cd_input_matrix_columns(const cd_input *input)
{
    return input->matrix_columns;
}

const cd_name_list *cd_input_label_names(const cd_input *input)
{
    static const cd_name_list none = {0};
    return input->count > 0 ? &input->sources[0].label_names : &none;
}

cd_status cd_input_unload(cd_input *input, cd_error *err)
{
    if (input->maker.context)
        input->maker.unload(input->maker.context);
    for (size_t i = 0; i < input->count; i++) {
        cd_binary_check_unchanged(input->sources[i].binary, err);
        cd_source_unload(&input->sources[i]);
    }
    return err->status;
}

/* Ranges that another rank read, or that are still being parsed, are read again to count their lines. */
static cd_status count_lines_before(const cd_input *input, const cd_source *source, size_t range,
                                    uint64_t *lines)
{
    cd_error err = {0};
    cd_text text = {0};
    cd_extent extent = {.fd = -1};
    *lines = 0;
    for (size_t r = 0; r < range; r++) {
        if (source->range_lines[r] == 0) {
            if ((extent.fd < 0 && cd_source_open(source, &extent, &err) != CD_OK) ||
                cd_source_read_range(input, &extent, r, &text, &err) != CD_OK)
                break;
            source->range_lines[r] = cd_count_lines(text.begin, text.end) + text.too_long + 1;
        }
        *lines += source->range_lines[r] - 1;
    }
    if (extent.fd >= 0)
        close(extent.fd);
    free(text.memory);
    return err.status;
}

void cd_input_locate(const cd_input *input, uint64_t order, uint32_t line, char *place, size_t size)
{
    const cd_source *source = &input->sources[order >> CD_PLACE_BITS];
    const char *name = cd_path_name(source->path);
    uint64_t before = order & (((uint64_t)1 << CD_PLACE_BITS) - 1);
    if (source->ranges > 0 && count_lines_before(input, source, before, &before) != CD_OK)
        (void)snprintf(place, size, "%s", name);
    else
        (void)snprintf(place, size, "%s:%s%" PRIu64, name, source->is_binary ? " row " : "",
                       before + line + 1);
}

void cd_input_close(cd_input *input)
{
    if (!input)
        return;
    if (input->maker.context)
        input->maker.close(input->maker.context);
    if (input->stop_fd >= 0)
        close(input->stop_fd);
    for (size_t i = 0; i < input->count; i++) {
        free(input->sources[i].path);
        free((void *)input->sources[i].range_lines);
        cd_source_unload(&input->sources[i]);
        cd_name_list_free(&input->sources[i].label_names);
    }
    free(input->sources);
    free(input);
}
