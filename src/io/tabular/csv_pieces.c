/* Cuts a text file into pieces of whole records. */
#include "io/tabular/table_file.h"

#include "base/limits.h"
#include "io/tabular/unicode.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIRST_HEAD_BYTES = 128 << 10 };

/* Up to so much, text that was decompressed is kept for the next reading. */
static const uint64_t worth_holding = (uint64_t)1 << 30;

static size_t size_of(const cd_text *text)
{
    return (size_t)(text->end - text->begin);
}

/* `to` starts zeroed, or as this left it. */
static cd_status append(cd_text *to, const char *begin, const char *end, cd_error *err)
{
    const size_t had = size_of(to), size = had + (size_t)(end - begin);
    if (cd_reserve(&to->memory, &to->capacity, size + (size_t)2 * CD_TEXT_MARGIN, 1, err) != CD_OK)
        return err->status;
    char *bytes = to->memory + CD_TEXT_MARGIN;
    memset(to->memory, '\n', CD_TEXT_MARGIN);
    memset(mempcpy(bytes + had, begin, size - had), '\n', CD_TEXT_MARGIN);
    to->begin = bytes;
    to->end = bytes + size;
    return CD_OK;
}

/* Adds the cutter's next lines to the pending ones. */
static cd_status read_on(cd_text_file *t, cd_error *err)
{
    cd_text more = {0};
    if (cd_cutter_next(&t->cutter, NULL, &more, err) == CD_OK) {
        cd_text joined = {0};
        if (size_of(&t->pending) > 0 && append(&joined, t->pending.begin, t->pending.end, err) == CD_OK &&
            append(&joined, more.begin, more.end, err) == CD_OK) {
            joined.too_long = more.too_long;
            joined.has_zeros = more.has_zeros;
            free(more.memory);
            more = joined;
        } else {
            free(joined.memory);
        }
    }
    free(t->pending.memory);
    t->pending = more;
    if (err->status == CD_OK && (cd_cutter_ended(&t->cutter) || more.too_long))
        cd_cutter_close(&t->cutter);
    return err->status;
}

static cd_status fail_long_head(const cd_table_file *file, const cd_text *head, cd_error *err)
{
    cd_error cause = {0};
    cd_fail_long_line(head, &cause);
    return cd_fail(err, "%s:1: %s", cd_path_name(file->source->path), cause.message);
}

static bool can_reread(const cd_source *source)
{
    return S_ISREG(source->status.st_mode) && !cd_is_standard_stream(source->path);
}

static cd_status start_stream(cd_cell_reader *reader, cd_table_file *file, bool in_order, cd_error *err)
{
    cd_text_file *t = &file->text;
    t->cutter.piece_bytes = reader->input->options.piece_bytes;
    t->cutter.eager = in_order;
    t->holds_all = reader->options->rereads;
    cd_header_search search = {0};
    while (!search.is_found && read_on(t, err) == CD_OK) {
        if (t->pending.too_long && size_of(&t->pending) == 0)
            return fail_long_head(file, &t->pending, err);
        if (cd_find_header(reader, file, &t->pending, !t->cutter.stream,
                           in_order && !can_reread(file->source), &search, err) != CD_OK)
            break;
    }
    if (search.is_found) {
        t->pending.begin = search.records;
        t->lines = search.lines;
    }
    return err->status;
}

/* Where a byte of what cd_read_lines gave for a range from `first` on lies in the file. */
static uint64_t offset_of(const cd_text *text, uint64_t first, const char *byte)
{
    return first - (first > 0) + (uint64_t)(byte - (text->memory + CD_TEXT_MARGIN));
}

static cd_status start_ranges(cd_cell_reader *reader, cd_table_file *file, cd_error *err)
{
    cd_text_file *t = &file->text;
    cd_extent extent;
    if (cd_source_open(file->source, &extent, err) != CD_OK)
        return err->status;
    cd_text head = {0};
    cd_header_search search = {0};
    for (uint64_t last = FIRST_HEAD_BYTES; !search.is_found && err->status == CD_OK;
         last = 4 * size_of(&head)) {
        if (cd_read_lines(&extent, 0, CD_MIN(last, extent.size), &head, err) != CD_OK)
            break;
        if (head.too_long && size_of(&head) == 0)
            fail_long_head(file, &head, err);
        else
            cd_find_header(reader, file, &head, head.too_long || size_of(&head) == extent.size, false,
                           &search, err);
    }
    t->ranges = (size_t)cd_divide_up((int64_t)extent.size, (int64_t)reader->input->options.piece_bytes);
    t->starts = search.is_found ? cd_allocate(t->ranges + 1, sizeof *t->starts, err) : NULL;
    if (t->starts)
        t->starts[0] = (cd_range_start){CD_START_KNOWN, offset_of(&head, 0, search.records), search.lines};
    free(head.memory);
    close(extent.fd);
    return err->status;
}

cd_status cd_text_file_start(cd_cell_reader *reader, cd_table_file *file, cd_stream *stream, bool in_order,
                             cd_error *err)
{
    cd_text_file_close(&file->text);
    file->text.cutter.stream = stream;
    return stream ? start_stream(reader, file, in_order, err) : start_ranges(reader, file, err);
}

/* Whether a quote has been open for too long to wait for its end. */
static bool is_past_limit(const cd_text *text, const char *open_record)
{
    return text->too_long || text->end - open_record > CD_MAX_QUOTED_BYTES;
}

static void hold(cd_cell_reader *reader, cd_table_file *file, cd_chunk *chunk, cd_error *err)
{
    cd_text_file *t = &file->text;
    if (t->holds_all && can_reread(file->source))
        t->holds_all = atomic_fetch_add(&reader->held_bytes, size_of(&chunk->text)) + size_of(&chunk->text) <=
                       worth_holding;
    if (t->holds_all && cd_reserve((void *)&t->held, &t->held_capacity, t->held_count + 1, sizeof(cd_chunk *),
                                   err) == CD_OK) {
        chunk->users++;
        t->held[t->held_count++] = chunk;
        t->replayed = t->held_count;
    }
}

static cd_chunk *cut_chunk(cd_text_file *t, cd_error *err)
{
    const char *whole;
    for (;;) {
        whole = size_of(&t->pending) > 0 ? cd_csv_whole_records(t->dialect, t->pending.begin, t->pending.end)
                                         : t->pending.end;
        if (!t->cutter.stream || is_past_limit(&t->pending, whole)) {
            whole = t->pending.end;
            cd_cutter_close(&t->cutter);
        }
        if (whole != t->pending.begin || !t->cutter.stream)
            break;
        if (read_on(t, err) != CD_OK)
            return NULL;
    }
    cd_chunk *chunk = t->pending.memory ? cd_chunk_new(t->lines, err) : NULL;
    if (!chunk)
        return NULL;
    chunk->text = t->pending;
    t->pending = (cd_text){0};
    if (whole < chunk->text.end)
        append(&t->pending, whole, chunk->text.end, err);
    chunk->text.end = whole;
    t->lines += cd_count_lines(chunk->text.begin, whole);
    return chunk;
}

bool cd_text_file_cut(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece, cd_range *numbered)
{
    cd_text_file *t = &file->text;
    if (t->starts) {
        /* A rank that does not yet know where its share starts follows the quotes of those before it. */
        *numbered = cd_share_of((int64_t)t->ranges, piece->share, piece->shares);
        t->own_first = (size_t)numbered->first;
        if (numbered->first < numbered->end && t->starts[numbered->first].state == CD_START_UNKNOWN)
            numbered->first = 0;
        return false;
    }
    cd_chunk **chunk = &reader->workers[piece->worker].chunk;
    if (t->replayed < t->held_count) {
        *chunk = t->held[t->replayed++];
        (*chunk)->users++;
    } else if ((*chunk = cut_chunk(t, &piece->err))) {
        hold(reader, file, *chunk, &piece->err);
    }
    piece->stopped = t->cutter.stream && cd_stream_was_stopped(t->cutter.stream);
    piece->order += *chunk ? (*chunk)->place : t->lines;
    return piece->err.status == CD_OK && (t->replayed < t->held_count || t->cutter.stream);
}

static cd_range_start start_of(cd_cell_reader *reader, const cd_range_start *start, bool waits)
{
    pthread_mutex_lock(&reader->lock);
    while (waits && start->state == CD_START_UNKNOWN)
        pthread_cond_wait(&reader->start_found, &reader->lock);
    const cd_range_start copy = *start;
    pthread_mutex_unlock(&reader->lock);
    return copy;
}

static void publish(cd_cell_reader *reader, cd_range_start *start, cd_range_start found)
{
    pthread_mutex_lock(&reader->lock);
    *start = found;
    pthread_cond_broadcast(&reader->start_found);
    pthread_mutex_unlock(&reader->lock);
}

/* Reads the lines from `first` to `last`, and leaves a record that stays open to the next range. Returns that
 * range's start, with lines counted from `first`. */
static cd_range_start read_records(const cd_text_file *t, const cd_extent *extent, uint64_t first,
                                   uint64_t last, cd_text *text, cd_error *err)
{
    if (cd_read_lines(extent, first, last, text, err) != CD_OK)
        return (cd_range_start){.state = CD_START_LOST};
    const char *whole = cd_csv_whole_records(t->dialect, text->begin, text->end);
    if (last == extent->size || is_past_limit(text, whole))
        return (cd_range_start){.state = CD_START_LOST};
    text->end = whole;
    return (cd_range_start){CD_START_KNOWN, offset_of(text, first, whole),
                            cd_count_lines(text->begin, whole)};
}

/* Guesses that the range's first line starts a record, so as to wait for the range before it only briefly.
 * Returns whether the range has records. */
static bool read_range(cd_cell_reader *reader, cd_text_file *t, const cd_extent *extent,
                       cd_input_piece *piece)
{
    cd_text *text = &reader->workers[piece->worker].range;
    const uint64_t bytes = reader->input->options.piece_bytes, first = piece->number * bytes,
                   last = CD_MIN(first + bytes, extent->size);
    cd_range_start start = start_of(reader, &t->starts[piece->number], false), next = {0};
    bool is_read = false;
    if (start.state == CD_START_UNKNOWN) {
        next = read_records(t, extent, first, last, text, &(cd_error){0});
        start = start_of(reader, &t->starts[piece->number], true);
        is_read = next.state == CD_START_KNOWN && size_of(text) > 0 &&
                  offset_of(text, first, text->begin) == start.offset;
    }
    const bool has_records = start.state == CD_START_KNOWN && start.offset < last;
    if (has_records && !is_read)
        next = read_records(t, extent, start.offset, last, text, &piece->err);
    next.lines += start.lines;
    publish(reader, &t->starts[piece->number + 1], has_records ? next : start);
    piece->order += start.lines;
    return has_records && piece->err.status == CD_OK;
}

void cd_text_file_make(cd_cell_reader *reader, cd_table_file *file, cd_input_piece *piece)
{
    cd_table_worker *worker = &reader->workers[piece->worker];
    cd_extent extent;
    if (worker->chunk) {
        cd_split_rows(reader, file, &worker->chunk->text, piece);
    } else if (cd_source_open(file->source, &extent, &piece->err) != CD_OK) {
        publish(reader, &file->text.starts[piece->number + 1], (cd_range_start){.state = CD_START_LOST});
    } else {
        if (read_range(reader, &file->text, &extent, piece) && piece->number >= file->text.own_first)
            cd_split_rows(reader, file, &worker->range, piece);
        close(extent.fd);
    }
}

void cd_text_file_close(cd_text_file *text)
{
    for (size_t i = 0; i < text->held_count; i++)
        cd_chunk_release(text->held[i]);
    free((void *)text->held);
    free(text->pending.memory);
    free(text->starts);
    cd_cutter_close(&text->cutter);
    *text = (cd_text_file){0};
}
