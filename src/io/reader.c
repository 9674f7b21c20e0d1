/* Deals an input's pieces to the workers. Ranges of plain text and pieces of binary data go to any number at
 * once. A stream goes to one at a time, who cuts a piece, lets go and then parses; unless the sink wants
 * input order, the others meanwhile decompress later files. */
#include "io/source.h"

#include "base/memory.h"
#include "io/libsvm/libsvm.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How far this rank has got with one source. */
typedef struct {
    bool sequential;              /* has no numbered pieces, or not yet */
    bool busy;                    /* a worker holds the sequential source */
    size_t next, end, unfinished; /* numbered pieces */
    int share, shares;
    cd_cutter cutter;
} progress;

typedef struct {
    cd_input *input;
    const cd_row_sink *sink;
    locale_t locale; /* of the calling thread, which the workers take */

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t source_freed, turn_passed;
    progress *sources;
    size_t first_open, source_limit;
    uint64_t tickets, turn;
    cd_error failure; /* the earliest */
    uint64_t failure_order;
    uint32_t failure_line;
} reader;

typedef struct {
    reader *reader;
    int number;
    pthread_t thread;
    cd_text text;
    cd_row_buffer buffer;
    cd_padded padded;
    cd_extent extent;
    const cd_source *extent_source;
    uint64_t ticket; /* of its piece */
} worker;

typedef cd_input_piece piece;

/* How cd_rows_fail and cd_rows_reject tell the worker whose sink called them. */
static _Thread_local uint32_t blamed_line;
static _Thread_local cd_input *being_read;

static void count_bad_rows(cd_input *input, const cd_bad_rows *more)
{
    pthread_mutex_lock(&input->lock);
    cd_bad_rows_merge(&input->bad, more);
    pthread_mutex_unlock(&input->lock);
}

cd_status cd_rows_fail(const cd_rows *rows, size_t row, cd_error *err, const char *format, ...)
{
    char message[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (err->status == CD_OK)
        blamed_line = rows->lines[row];
    return cd_fail(err, "%s", message);
}

cd_status cd_rows_reject(const cd_rows *rows, size_t row, cd_error *err, const char *format, ...)
{
    cd_bad_rows one = {.count = 1, .order = rows->order, .line = rows->lines[row], .cause = {CD_FAILED, ""}};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(one.cause.message, sizeof one.cause.message, format, arguments);
    va_end(arguments);
    if (!rows->bad)
        return cd_rows_fail(rows, row, err, "%s", one.cause.message);
    if (!rows->bad[row])
        count_bad_rows(being_read, &one);
    rows->bad[row] = true;
    return CD_OK;
}

static bool has_more(const progress *source)
{
    return source->sequential || source->next < source->end;
}

/* Waits for a source that has a piece to give. Returns false if none is left. */
static bool claim(worker *w, piece *p)
{
    reader *r = w->reader;
    pthread_mutex_lock(&r->lock);
    size_t s;
    for (;;) {
        while (r->first_open < r->source_limit && !has_more(&r->sources[r->first_open]))
            r->first_open++;
        const size_t limit = r->sink->commit ? CD_MIN(r->first_open + 1, r->source_limit) : r->source_limit;
        s = r->first_open;
        while (s < limit && (r->sources[s].busy || !has_more(&r->sources[s])))
            s++;
        if (s < limit || r->first_open >= r->source_limit)
            break;
        pthread_cond_wait(&r->source_freed, &r->lock);
    }
    const bool found = s < r->source_limit;
    if (found) {
        progress *source = &r->sources[s];
        *p = (piece){.source = s,
                     .worker = w->number,
                     .share = source->share,
                     .shares = source->shares,
                     .sequential = source->sequential,
                     .skips_bad_rows = r->input->options.bad_rows != CD_BAD_ROWS_FAIL,
                     .in_order = r->sink->commit != NULL,
                     .order = (uint64_t)s << CD_PLACE_BITS,
                     .bad_line = CD_NO_LINE};
        w->ticket = r->tickets++;
        source->busy = source->sequential;
        if (!source->sequential)
            p->number = source->next++;
    }
    pthread_mutex_unlock(&r->lock);
    return found;
}

/* Earlier files are still read to their end, since they may hold an earlier failure; pipes are not.
 * Within a piece, the sink's failure comes second but is about an earlier row. */
static void record_failure(reader *r, const piece *p, const cd_error *err, uint32_t line)
{
    pthread_mutex_lock(&r->lock);
    if (r->failure.status == CD_OK || p->order <= r->failure_order) {
        r->failure = *err;
        r->failure_order = p->order;
        r->failure_line = line;
    }
    r->source_limit = CD_MIN(r->source_limit, p->source);
    (void)eventfd_write(r->input->stop_fd, 1);
    pthread_cond_broadcast(&r->source_freed);
    pthread_mutex_unlock(&r->lock);
}

/* Returns the number of good lines. */
static uint32_t parse(worker *w, piece *p)
{
    const bool starts_file = p->order == (uint64_t)p->source << CD_PLACE_BITS;
    cd_input *input = w->reader->input;
    cd_parsed_text parsed;
    if (cd_parse_libsvm(&w->text, &input->options, starts_file, &w->buffer, &parsed, &p->err) != CD_OK)
        p->bad_line = parsed.lines;
    p->rows = parsed.rows;
    p->bad = parsed.bad;
    return parsed.lines;
}

static void close_extent(worker *w)
{
    if (w->extent_source)
        close(w->extent.fd);
    w->extent_source = NULL;
}

static void read_range(worker *w, piece *p)
{
    const cd_input *input = w->reader->input;
    const cd_source *source = &input->sources[p->source];
    p->order += p->number;
    if (w->extent_source != source) {
        close_extent(w);
        if (cd_source_open(source, &w->extent, &p->err) != CD_OK)
            return;
        w->extent_source = source;
    }
    if (cd_source_read_range(input, &w->extent, p->number, &w->text, &p->err) != CD_OK)
        return;
    const uint32_t lines = parse(w, p);
    if (p->err.status == CD_OK)
        source->range_lines[p->number] = lines + 1;
}

static void read_binary(worker *w, piece *p)
{
    const cd_binary *binary = w->reader->input->sources[p->source].binary;
    if (cd_binary_piece(binary, p->number, &w->buffer, &w->padded, &p->rows, &p->err) != CD_OK)
        p->bad_line = (uint32_t)p->rows.count;
    p->order += p->rows.order;
    if (w->reader->input->options.bad_rows == CD_BAD_ROWS_FLAG)
        p->rows.bad = w->buffer.bad;
    if (cd_binary_check_unchanged(binary, &p->err) != CD_OK)
        p->rows.count = 0;
}

/* So that a bad line is reported even while its pipe stays open with the piece unfilled. */
static bool holds_bad_line(void *context, const cd_text *text)
{
    worker *w = context;
    cd_error err = {0};
    cd_parsed_text parsed;
    return cd_parse_libsvm(text, &w->reader->input->options, false, &w->buffer, &parsed, &err) != CD_OK;
}

/* Returns whether the worker now has text. */
static bool cut_piece(worker *w, piece *p, cd_cutter *cutter, size_t *binary_pieces)
{
    reader *r = w->reader;
    cd_source *source = &r->input->sources[p->source];
    if (!cutter->stream && !source->binary &&
        cd_source_start(r->input, source, r->input->stop_fd, &cutter->stream, &p->stopped, &p->err) != CD_OK)
        return false;
    if (source->binary) {
        cd_binary_cut(source->binary, binary_pieces, &p->err);
        return false;
    }
    cutter->piece_bytes = r->input->options.piece_bytes;
    cutter->eager = r->sink->commit != NULL;
    p->order += cutter->lines_read;
    cd_cutter_next(cutter, &(cd_stall_watcher){holds_bad_line, w}, &w->text, &p->err);
    p->stopped = cd_stream_was_stopped(cutter->stream);
    return p->err.status == CD_OK;
}

/* Lets go of a sequential source, which may now have numbered pieces. */
static void let_go(reader *r, progress *source, bool goes_on, cd_range numbered)
{
    pthread_mutex_lock(&r->lock);
    source->busy = false;
    source->sequential = goes_on;
    source->next = (size_t)numbered.first;
    source->end = source->unfinished = (size_t)numbered.end;
    if (goes_on)
        pthread_cond_signal(&r->source_freed);
    else
        pthread_cond_broadcast(&r->source_freed);
    pthread_mutex_unlock(&r->lock);
}

static void read_by_maker(reader *r, piece *p)
{
    const cd_piece_maker *maker = &r->input->maker;
    if (p->sequential) {
        cd_range numbered = {0, 0};
        const bool goes_on = maker->cut(maker->context, p, &numbered);
        let_go(r, &r->sources[p->source], goes_on, numbered);
    }
    maker->make(maker->context, p);
}

static void read_sequential(worker *w, piece *p)
{
    reader *r = w->reader;
    progress *source = &r->sources[p->source];
    size_t binary_pieces = 0;
    const bool has_text = cut_piece(w, p, &source->cutter, &binary_pieces);
    const bool goes_on = has_text && !w->text.too_long && !cd_cutter_ended(&source->cutter);
    if (!goes_on)
        cd_cutter_close(&source->cutter);
    let_go(r, source, goes_on, (cd_range){0, (int64_t)binary_pieces});
    if (has_text)
        parse(w, p);
}

/* Returns false if an earlier piece has failed. */
static bool await_turn(reader *r, uint64_t ticket, const piece *p)
{
    pthread_mutex_lock(&r->lock);
    while (r->turn != ticket)
        pthread_cond_wait(&r->turn_passed, &r->lock);
    const bool wanted = r->failure.status == CD_OK || p->order <= r->failure_order;
    pthread_mutex_unlock(&r->lock);
    return wanted;
}

static cd_status tell_progress(cd_input *input, const cd_rows *rows, cd_error *err)
{
    const cd_input_observer *observer = &input->options.observer;
    const uint64_t ranks = (uint64_t)input->options.ranks;
    const double bytes = (double)((input->bytes_read += rows->bytes) * ranks);
    return observer->progress(observer->context, (input->rows_read += rows->count) * ranks,
                              input->size_is_exact ? bytes / (double)input->size : NAN, err);
}

/* The rows before a bad line are handed on too, since the sink may find an earlier fault in them. */
static void deliver(worker *w, piece *p)
{
    reader *r = w->reader;
    const cd_row_sink *sink = r->sink;
    cd_error err = {0};
    blamed_line = CD_NO_LINE;
    p->rows.order = p->order;
    if (p->rows.count > 0 && sink->process &&
        sink->process(sink->context, w->number, &p->rows, &err) != CD_OK) {
        record_failure(r, p, &err, blamed_line);
        p->rows.count = 0;
    }
    if (sink->commit && await_turn(r, w->ticket, p) && p->rows.count > 0 &&
        sink->commit(sink->context, w->number, &p->rows, &err) != CD_OK)
        record_failure(r, p, &err, blamed_line);
    if (err.status == CD_OK && p->rows.count > 0 && r->input->options.observer.progress &&
        tell_progress(r->input, &p->rows, &err) != CD_OK)
        record_failure(r, p, &err, CD_NO_LINE);
}

static void finish(reader *r, const piece *p)
{
    cd_source *source = &r->input->sources[p->source];
    pthread_mutex_lock(&r->lock);
    const bool unloads =
        !p->sequential && source->is_binary && --r->sources[p->source].unfinished == 0 && r->input->count > 1;
    r->turn++;
    pthread_cond_broadcast(&r->turn_passed);
    pthread_mutex_unlock(&r->lock);
    if (unloads)
        cd_source_unload(source);
}

static void *work(void *context)
{
    worker *w = context;
    reader *r = w->reader;
    being_read = r->input;
    uselocale(r->locale);
    for (piece p; claim(w, &p); finish(r, &p)) {
        if (r->input->maker.context)
            read_by_maker(r, &p);
        else if (p.sequential)
            read_sequential(w, &p);
        else if (r->input->sources[p.source].is_binary)
            read_binary(w, &p);
        else
            read_range(w, &p);
        p.bad.order = p.order;
        if (p.bad.count > 0)
            count_bad_rows(r->input, &p.bad);
        if (p.err.status != CD_OK && !p.stopped)
            record_failure(r, &p, &p.err, p.bad_line);
        deliver(w, &p);
    }
    close_extent(w);
    free(w->text.memory);
    cd_row_buffer_free(&w->buffer);
    return NULL;
}

/* Gives this rank its share, and returns the number of workers that it can keep busy. Shares turn with the
 * file's number, so that small files spread over the ranks too. */
static int plan(reader *r)
{
    const cd_input_options *options = &r->input->options;
    const size_t ranks = (size_t)options->ranks;
    size_t pieces = 0;
    for (size_t s = 0; s < r->input->count; s++) {
        const cd_source *source = &r->input->sources[s];
        const bool local = !S_ISREG(source->status.st_mode) || cd_is_standard_stream(source->path);
        const size_t share = local ? (size_t)options->rank : ((size_t)options->rank + s) % ranks;
        const size_t shares = local ? 1 : ranks;
        if (share >= shares)
            continue;
        progress *mine = &r->sources[s];
        mine->share = (int)share;
        mine->shares = (int)shares;
        mine->sequential = r->input->maker.context || (source->ranges == 0 && share == 0);
        const cd_range own = cd_share_of((int64_t)source->ranges, (int64_t)share, (int64_t)shares);
        mine->next = (size_t)own.first;
        mine->end = (size_t)own.end;
        pieces += mine->sequential ? (size_t)options->threads : mine->end - mine->next;
    }
    return (int)CD_MIN(CD_MAX(pieces, 1), (size_t)options->threads);
}

static void run_workers(reader *r, worker *workers, int count)
{
    for (int i = 0; i < count; i++)
        workers[i] = (worker){.reader = r, .number = i};
    int started = 1; /* If threads run out, fewer do the same work. */
    while (started < count && pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
        started++;
    work(&workers[0]);
    for (int i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
}

static void report(const reader *r, cd_error *err)
{
    cd_error located = r->failure;
    if (located.status != CD_OK && r->failure_line != CD_NO_LINE) {
        char place[sizeof located.message];
        cd_input_locate(r->input, r->failure_order, r->failure_line, place, sizeof place);
        located = (cd_error){0};
        cd_fail(&located, "%s: %s", place, r->failure.message);
    }
    cd_error_pass(err, &located);
}

cd_status cd_input_read(cd_input *input, const cd_row_sink *sink, cd_error *err)
{
    reader r = {.input = input,
                .sink = sink,
                .locale = uselocale(NULL),
                .source_limit = input->count,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .source_freed = PTHREAD_COND_INITIALIZER,
                .turn_passed = PTHREAD_COND_INITIALIZER};
    input->bad = (cd_bad_rows){0};
    input->rows_read = input->bytes_read = 0;
    r.sources = cd_allocate(input->count, sizeof *r.sources, err);
    worker *workers = cd_allocate((size_t)input->options.threads, sizeof *workers, err);
    if (r.sources && workers) {
        run_workers(&r, workers, plan(&r));
        for (size_t s = 0; s < input->count; s++)
            cd_cutter_close(&r.sources[s].cutter);
        report(&r, err);
    }
    free(workers);
    free(r.sources);
    return err->status;
}
