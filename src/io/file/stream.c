#include "io/file/stream.h"

#include "base/memory.h"
#include "base/portable.h"
#include "io/file/gzip.h"
#include "io/file/read_ahead.h"
#include "io/file/transcode.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { RAW_BYTES = 256 << 10, PIPE_BYTES = 1 << 20 };

struct cd_stream {
    const char *name;
    int fd, stop_fd;
    bool regular, stopped, ended;
    bool mappable; /* a regular file that is not empty, read from its start */
    cd_content stored;

    char raw[RAW_BYTES]; /* as stored */
    size_t raw_at, raw_end;
    uint64_t raw_total;
    bool raw_ended;

    char head[CD_HEAD_BYTES + 1]; /* decompressed */
    size_t head_at, head_end;

    cd_gzip *gzip;
    cd_transcoder *transcoder; /* or NULL */
    struct archive *archive;
    cd_error archive_error; /* of the read callback */

    cd_read_ahead *ahead; /* If there is one, its thread has the decoding to itself, and `ended`. */
    bool ahead_ended;
};

static const struct {
    const char *name, *magic;
    size_t magic_size;
    int (*support)(struct archive *);
    const char *unpacker; /* for a format that is not read */
} formats[] = {
    [CD_CONTENT_NPY] = {"NumPy", "\x93NUMPY", 6, NULL, NULL},
    [CD_CONTENT_ZIP] = {"zip", "PK\3\4", 4, NULL, NULL},
    [CD_CONTENT_GZIP] = {"gzip", "\x1f\x8b", 2, NULL, NULL}, /* libarchive would ignore its CRC */
    [CD_CONTENT_BZIP2] = {"bzip2", "BZh", 3, archive_read_support_filter_bzip2, NULL},
    [CD_CONTENT_XZ] = {"xz", "\3757zXZ", 5, archive_read_support_filter_xz, NULL},
    [CD_CONTENT_ZSTD] = {"zstd", "\x28\xb5\x2f\xfd", 4, archive_read_support_filter_zstd, NULL},
    [CD_CONTENT_LZ4] = {"lz4", "\x04\x22\x4d\x18", 4, archive_read_support_filter_lz4, NULL},
    [CD_CONTENT_LZIP] = {"lzip", "LZIP", 4, archive_read_support_filter_lzip, NULL},
    [CD_CONTENT_COMPRESS] = {"compress (.Z)", "\x1f\x9d", 2, NULL, "zcat"},
    [CD_CONTENT_LZMA] = {"lzma", "\x5d\0\0", 3, NULL, "xz -dc"},
    [CD_CONTENT_LZOP] = {"lzop", "\x89LZO", 4, NULL, "lzop -dc"},
    [CD_CONTENT_SNAPPY] = {"snappy", "\xff\x06\0\0sNaPpY", 10, NULL, "snzip -dc"},
    [CD_CONTENT_7Z] = {"7z", "7z\xbc\xaf", 4, NULL, "7z x -so"},
    [CD_CONTENT_RAR] = {"rar", "Rar!\x1a", 5, NULL, "unrar p -inul"},
};

cd_content cd_content_of(const void *head, size_t size)
{
    const char *bytes = head;
    if (size >= 9 && memcmp(bytes + 5, "\0\0\0{", 4) == 0)
        return CD_CONTENT_SAFETENSORS;
    for (size_t f = CD_CONTENT_NPY; f < CD_LENGTH(formats); f++)
        if (size >= formats[f].magic_size && memcmp(bytes, formats[f].magic, formats[f].magic_size) == 0)
            return (cd_content)f;
    if (size >= 4 && memcmp(bytes, "\x02\x21\x4c\x18", 4) == 0) /* what lz4 -l writes */
        return CD_CONTENT_LZ4;
    const bool skippable_frame =
        size >= 4 && (bytes[0] & 0xf0) == 0x50 && memcmp(bytes + 1, "\x2a\x4d\x18", 3) == 0;
    return skippable_frame ? CD_CONTENT_ZSTD : CD_CONTENT_TEXT;
}

bool cd_is_standard_stream(const char *path)
{
    return strcmp(path, "-") == 0;
}

int cd_stat_input(const char *path, struct stat *status)
{
    return cd_is_standard_stream(path) ? fstat(STDIN_FILENO, status) : stat(path, status);
}

const char *cd_path_name(const char *path)
{
    return cd_is_standard_stream(path) ? "standard input" : path;
}

bool cd_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

cd_status cd_open_path(const char *path, int *fd, cd_error *err)
{
    *fd = cd_is_standard_stream(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *fd < 0 ? cd_fail_errno(err, cd_path_name(path)) : CD_OK;
}

cd_status cd_stream_open(const char *path, int stop_fd, cd_stream **stream, cd_error *err)
{
    cd_stream *s = *stream = cd_allocate(1, sizeof *s, err);
    if (!s)
        return err->status;
    s->name = cd_path_name(path);
    s->stop_fd = stop_fd;
    struct stat status;
    if (cd_open_path(path, &s->fd, err) != CD_OK || fstat(s->fd, &status) != 0) {
        cd_fail_errno(err, s->name);
        cd_stream_close(s);
        *stream = NULL;
        return err->status;
    }
    s->regular = S_ISREG(status.st_mode);
    s->mappable = s->regular && status.st_size > 0 && lseek(s->fd, 0, SEEK_CUR) == 0;
    if (S_ISFIFO(status.st_mode))
        (void)fcntl(s->fd, F_SETPIPE_SZ, PIPE_BYTES); /* Fewer switches between the writer and us. */
    return CD_OK;
}

static cd_status await_bytes(cd_stream *s, int wait_ms, bool *ready, cd_error *err)
{
    struct pollfd watched[] = {{.fd = s->fd, .events = POLLIN}, {.fd = s->stop_fd, .events = POLLIN}};
    while (!s->regular && poll(watched, CD_LENGTH(watched), wait_ms) < 0)
        if (errno != EINTR)
            return cd_fail_errno(err, s->name);
    *ready = s->regular || watched[0].revents;
    s->stopped = watched[1].revents;
    return s->stopped ? cd_fail(err, "%s: reading was stopped", s->name) : CD_OK;
}

static cd_status read_stored(cd_stream *s, char *bytes, size_t size, int wait_ms, size_t *got, cd_error *err)
{
    *got = 0;
    while (!s->raw_ended && *got == 0) {
        bool ready = false;
        if (await_bytes(s, wait_ms, &ready, err) != CD_OK || !ready)
            return err->status;
        const ssize_t count = read(s->fd, bytes, size);
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            return cd_fail_errno(err, s->name);
        s->raw_ended = count == 0;
        *got = (size_t)CD_MAX(count, 0);
    }
    s->raw_total += *got;
    return CD_OK;
}

static cd_status refill(cd_stream *s, int wait_ms, cd_error *err)
{
    if (s->raw_at < s->raw_end)
        return CD_OK;
    s->raw_at = 0;
    return read_stored(s, s->raw, sizeof s->raw, wait_ms, &s->raw_end, err);
}

static cd_status fail_damaged(const cd_stream *s, const char *cause, cd_error *err)
{
    cd_error_pass(err, &s->archive_error);
    if (s->stored == CD_CONTENT_ZSTD && cause && strstr(cause, "too much memory"))
        return cd_fail(
            err,
            "%s: this zstd data has a window of over 128 MiB, as zstd --long gives, which is not read; "
            "pipe it through zstd -dc --long=31",
            s->name);
    return cd_fail(err, "%s: the %s data is truncated or corrupt (%s)", s->name, formats[s->stored].name,
                   cause ? cause : "it ends early");
}

static cd_status read_plain(cd_stream *s, char *bytes, size_t size, int wait_ms, size_t *got, cd_error *err)
{
    *got = CD_MIN(size, s->raw_end - s->raw_at);
    memcpy(bytes, s->raw + s->raw_at, *got);
    s->raw_at += *got;
    if (*got == 0 && read_stored(s, bytes, size, wait_ms, got, err) != CD_OK)
        return err->status;
    s->ended = *got == 0 && s->raw_ended;
    return CD_OK;
}

static cd_status read_gzip(cd_stream *s, char *bytes, size_t size, int wait_ms, size_t *got, cd_error *err)
{
    for (;;) {
        size_t taken = s->raw_end - s->raw_at;
        *got = size;
        const char *fault = cd_gzip_inflate(s->gzip, s->raw + s->raw_at, &taken, bytes, got);
        s->raw_at += taken;
        if (fault)
            return fail_damaged(s, fault, err);
        if (*got > 0 || refill(s, wait_ms, err) != CD_OK)
            return err->status;
        if (s->raw_at == s->raw_end) {
            s->ended = s->raw_ended;
            return s->ended && !cd_gzip_is_whole(s->gzip) ? fail_damaged(s, NULL, err) : CD_OK;
        }
    }
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    cd_stream *s = context;
    if (refill(s, -1, &s->archive_error) != CD_OK)
        return ARCHIVE_FATAL;
    *bytes = s->raw;
    s->raw_at = s->raw_end;
    return (la_ssize_t)s->raw_end;
}

/* libarchive stops quietly at bytes that start no stream, which a damaged second stream looks like. */
static cd_status end_archive(cd_stream *s, cd_error *err)
{
    s->ended = true;
    if (refill(s, -1, err) != CD_OK)
        return err->status;
    const bool all_used = (uint64_t)archive_filter_bytes(s->archive, -1) == s->raw_total;
    return all_used ? CD_OK : fail_damaged(s, "other bytes follow its end", err);
}

static cd_status read_archive(cd_stream *s, char *bytes, size_t size, int wait_ms, size_t *got, cd_error *err)
{
    bool ready = true;
    if (wait_ms >= 0 && (await_bytes(s, wait_ms, &ready, err) != CD_OK || !ready))
        return err->status;
    const la_ssize_t count = archive_read_data(s->archive, bytes, size);
    if (count < 0)
        return fail_damaged(s, archive_error_string(s->archive), err);
    *got = (size_t)count;
    return count == 0 ? end_archive(s, err) : CD_OK;
}

static cd_status start_archive(cd_stream *s, cd_error *err)
{
    s->archive = archive_read_new();
    if (!s->archive || formats[s->stored].support(s->archive) != ARCHIVE_OK)
        return cd_fail(err, "%s: this libarchive cannot read %s", s->name, formats[s->stored].name);
    archive_read_support_format_raw(s->archive);
    archive_read_support_format_empty(s->archive);
    struct archive_entry *entry;
    int result = archive_read_open(s->archive, s, NULL, feed_archive, NULL);
    if (result == ARCHIVE_OK)
        result = archive_read_next_header(s->archive, &entry);
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
        return fail_damaged(s, archive_error_string(s->archive), err);
    if (archive_filter_count(s->archive) < 2)
        return fail_damaged(s, "its header is wrong", err);
    return result == ARCHIVE_EOF ? end_archive(s, err) : CD_OK;
}

static cd_status decode(cd_stream *s, char *bytes, size_t size, int wait_ms, size_t *got, cd_error *err)
{
    *got = 0;
    if (s->ended)
        return CD_OK;
    if (s->archive)
        return read_archive(s, bytes, size, wait_ms, got, err);
    if (s->stored == CD_CONTENT_GZIP)
        return read_gzip(s, bytes, size, wait_ms, got, err);
    return read_plain(s, bytes, size, wait_ms, got, err);
}

/* A slow pipe may stop after one short line. The start of a safetensors file may look like one, but has
 * zeros. */
static bool is_enough_to_judge(const char *bytes, size_t size)
{
    return size >= CD_HEAD_BYTES ||
           ((memchr(bytes, '\n', size) || memchr(bytes, '\r', size)) && !memchr(bytes, 0, size));
}

cd_status cd_stream_peek(cd_stream *s, cd_content *content, cd_error *err)
{
    size_t got;
    for (; !s->raw_ended && !is_enough_to_judge(s->raw, s->raw_end); s->raw_end += got)
        if (read_stored(s, s->raw + s->raw_end, sizeof s->raw - s->raw_end, -1, &got, err) != CD_OK)
            return err->status;
    s->stored = cd_content_of(s->raw, s->raw_end);
    if (formats[s->stored].unpacker)
        return cd_fail(err, "%s: the %s format is not read; pipe it through %s", s->name,
                       formats[s->stored].name, formats[s->stored].unpacker);
    if (s->stored == CD_CONTENT_GZIP)
        s->gzip = cd_gzip_new(err);
    if (err->status != CD_OK || (formats[s->stored].support && start_archive(s, err) != CD_OK))
        return err->status;
    for (; !s->ended && !is_enough_to_judge(s->head, s->head_end); s->head_end += got)
        if (decode(s, s->head + s->head_end, CD_HEAD_BYTES - s->head_end, -1, &got, err) != CD_OK)
            return err->status;
    *content = cd_content_of(s->head, s->head_end);
    if (cd_is_compressed(*content))
        return cd_fail(err, "%s: it was compressed twice; decompress it once first", s->name);
    return CD_OK;
}

const char *cd_stream_head(const cd_stream *s)
{
    return s->head;
}

static cd_status decode_ahead(void *stream, char *bytes, size_t size, size_t *got, cd_error *err)
{
    return decode(stream, bytes, size, -1, got, err);
}

void cd_stream_decompress_ahead(cd_stream *s)
{
    if (s->regular && cd_is_compressed(s->stored) && s->raw_total >= RAW_BYTES)
        s->ahead = cd_read_ahead_start(decode_ahead, s);
}

static cd_status read_bytes(cd_stream *s, char *bytes, size_t size, int wait_ms, size_t *got, cd_error *err)
{
    if (s->head_at == s->head_end && s->ahead) {
        const cd_status status = cd_read_ahead_take(s->ahead, bytes, size, got, err);
        s->ahead_ended = status == CD_OK && *got == 0;
        return status;
    }
    if (s->head_at == s->head_end)
        return decode(s, bytes, size, wait_ms, got, err);
    *got = CD_MIN(size, s->head_end - s->head_at);
    memcpy(bytes, s->head + s->head_at, *got);
    s->head_at += *got;
    return CD_OK;
}

static bool bytes_ended(const cd_stream *s)
{
    return (s->ahead ? s->ahead_ended : s->ended) && s->head_at == s->head_end;
}

cd_status cd_stream_convert(cd_stream *s, const char *encoding, cd_error *err)
{
    s->transcoder = cd_transcoder_new(encoding, err);
    return err->status;
}

cd_status cd_stream_read(cd_stream *s, char *bytes, size_t size, int wait_ms, size_t *got, cd_error *err)
{
    if (!s->transcoder)
        return read_bytes(s, bytes, size, wait_ms, got, err);
    while ((*got = cd_transcoder_take(s->transcoder, bytes, size)) == 0 && !bytes_ended(s)) {
        size_t room, more;
        char *unconverted = cd_transcoder_room(s->transcoder, &room);
        if (read_bytes(s, unconverted, room, wait_ms, &more, err) != CD_OK || (more == 0 && !bytes_ended(s)))
            return err->status;
        cd_transcoder_add(s->transcoder, more, bytes_ended(s));
    }
    return CD_OK;
}

bool cd_stream_ended(const cd_stream *s)
{
    return bytes_ended(s) && (!s->transcoder || cd_transcoder_is_empty(s->transcoder));
}

bool cd_stream_was_stopped(const cd_stream *s)
{
    return !s->ahead && s->stopped;
}

void cd_stream_close(cd_stream *s)
{
    if (!s)
        return;
    cd_read_ahead_stop(s->ahead);
    free(s->gzip);
    archive_read_free(s->archive);
    cd_transcoder_free(s->transcoder);
    if (s->fd >= 0)
        close(s->fd);
    free(s);
}

bool cd_stream_can_map(const cd_stream *s)
{
    return s->mappable && !cd_is_compressed(s->stored);
}

void cd_stream_map_from(cd_stream *s, uint64_t bytes)
{
    struct stat status;
    s->mappable &= fstat(s->fd, &status) == 0 && (uint64_t)status.st_size >= bytes;
}

cd_status cd_stream_load(cd_stream *s, size_t wanted, cd_blob *blob, cd_error *err)
{
    if (cd_stream_can_map(s)) {
        if (!blob->mapping)
            blob->mapping = cd_mapping_new(s->fd, s->name, &blob->bytes, &blob->size, err);
        return err->status;
    }
    for (size_t got = 0; blob->size < wanted && !cd_stream_ended(s); blob->size += got)
        if (cd_reserve(&blob->bytes, &blob->capacity, CD_MIN(blob->size + RAW_BYTES, wanted), 1, err) !=
                CD_OK ||
            cd_stream_read(s, blob->bytes + blob->size, CD_MIN(blob->capacity, wanted) - blob->size, -1, &got,
                           err) != CD_OK)
            return err->status;
    return CD_OK;
}

void cd_blob_free(cd_blob *blob)
{
    if (blob->mapping)
        cd_mapping_free(blob->mapping);
    else
        free(blob->bytes);
    *blob = (cd_blob){0};
}
