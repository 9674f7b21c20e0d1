#include "io/file/replace.h"

#include "base/memory.h"
#include "base/portable.h"
#include "io/file/stream.h"
#include "io/file/target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { MOST_TEMPORARIES = 8 };

/* A temporary file's name is fixed, so that killed writers leave one at most. It belongs to whoever holds
 * flock on it. These are static, since a signal handler may look at any time. */
typedef struct {
    atomic_bool taken, named;
    atomic_int fd; /* once it is locked, else -1 */
    char path[CD_BESIDE_BYTES];
} temporary;

static temporary temporaries[MOST_TEMPORARIES];

struct cd_output {
    const char *path;
    cd_target target;
    temporary *temporary; /* NULL when writing in place */
    temporary unlisted;   /* for when all those are taken */
    FILE *stream;
};

static bool still_names(const char *path, int fd)
{
    struct stat named, opened;
    return lstat(path, &named) == 0 && fstat(fd, &opened) == 0 && cd_same_file(&named, &opened);
}

/* Removes the file at `path` once nobody holds it. Returns false, with errno, if that fails. */
static bool remove_unowned(const char *path, int lock_flags)
{
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || unlink(path) == 0;
    const bool done =
        cd_flock(fd, LOCK_EX | lock_flags) == 0 && (!still_names(path, fd) || unlink(path) == 0);
    close(fd);
    return done;
}

static void remove_temporary(temporary *t)
{
    const int fd = t->fd;
    if (fd < 0)
        remove_unowned(t->path, LOCK_NB);
    else if (still_names(t->path, fd))
        unlink(t->path);
}

void cd_output_remove_temporaries(void)
{
    for (int i = 0; i < MOST_TEMPORARIES; i++)
        if (temporaries[i].named)
            remove_temporary(&temporaries[i]);
}

static int create_locked(const char *path, mode_t mode)
{
    for (;;) {
        const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd < 0 && (errno != EEXIST || !remove_unowned(path, 0)))
            return -1;
        if (fd < 0)
            continue;
        const bool locked = cd_flock(fd, LOCK_EX) == 0;
        if (locked && still_names(path, fd))
            return fd;
        close(fd);
        if (!locked)
            return -1;
    }
}

static int open_temporary(cd_output *output)
{
    const cd_target *target = &output->target;
    if (target->exists && access(target->path, W_OK) != 0)
        return -1;
    for (int i = 0; i < MOST_TEMPORARIES && !output->temporary; i++)
        if (!atomic_exchange(&temporaries[i].taken, true))
            output->temporary = &temporaries[i];
    if (!output->temporary)
        output->temporary = &output->unlisted;
    temporary *t = output->temporary;
    t->fd = -1;
    cd_target_temporary(target, t->path);
    t->named = true;
    t->fd = create_locked(t->path, target->exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    return t->fd;
}

static int open_in_place(const cd_output *output)
{
    if (output->target.descriptor < 0)
        return open(output->path, O_WRONLY | O_CLOEXEC);
    (void)fflush(stdout);
    return fcntl(output->target.descriptor, F_DUPFD_CLOEXEC, 0);
}

cd_status cd_output_open(const char *path, cd_output **opened, cd_error *err)
{
    *opened = NULL;
    cd_output *output = cd_allocate(1, sizeof *output, err);
    if (!output || cd_target_find(path, &output->target, err) != CD_OK)
        goto done;
    output->path = path;
    const int fd = output->target.in_place ? open_in_place(output) : open_temporary(output);
    output->stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (output->stream) {
        *opened = output;
        return CD_OK;
    }
    cd_fail_writing(path, err);
    if (fd >= 0)
        close(fd);
    if (output->temporary)
        output->temporary->fd = -1;
done:
    cd_output_close(output);
    return err->status;
}

cd_status cd_output_check(const char *path, cd_error *err)
{
    cd_target target;
    if (cd_target_find(path, &target, err) != CD_OK)
        return err->status;
    if (target.in_place && target.descriptor < 0)
        return access(path, W_OK) == 0 ? CD_OK : cd_fail_writing(path, err);
    cd_output *output;
    cd_output_open(path, &output, err);
    cd_output_close(output);
    return err->status;
}

bool cd_output_is_stdout(const char *path)
{
    cd_target target;
    cd_error ignored = {0};
    return cd_target_find(path, &target, &ignored) == CD_OK && target.descriptor == STDOUT_FILENO;
}

FILE *cd_output_stream(const cd_output *output)
{
    return output->stream;
}

/* The disk starts on each part of a large array while the next is being copied. */
cd_status cd_output_write(cd_output *output, const void *bytes, size_t size, cd_error *err)
{
    enum { PART_BYTES = 16 << 20 };
    for (size_t at = 0; at < size; at += PART_BYTES) {
        const size_t part = CD_MIN(size - at, (size_t)PART_BYTES);
        if (fwrite((const char *)bytes + at, 1, part, output->stream) != part)
            return cd_fail_writing(output->path, err);
        if (output->temporary && part == PART_BYTES)
            (void)sync_file_range(output->temporary->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return CD_OK;
}

bool cd_output_can_amend(const cd_output *output)
{
    return output->temporary != NULL;
}

cd_status cd_output_amend(cd_output *output, size_t offset, const void *bytes, size_t size, cd_error *err)
{
    const bool amended = fflush(output->stream) == 0 &&
                         pwrite(output->temporary->fd, bytes, size, (off_t)offset) == (ssize_t)size;
    return amended ? CD_OK : cd_fail_writing(output->path, err);
}

/* Only root may give a file away, and some file systems have no modes: neither is worth losing the file. */
static void inherit(int fd, const struct stat *old)
{
    if (fchown(fd, old->st_uid, old->st_gid) != 0 && fchown(fd, (uid_t)-1, old->st_gid) != 0)
        errno = 0;
    (void)fchmod(fd, old->st_mode & ALLPERMS);
}

/* Makes the rename last. The new file is in place by now, so a directory that cannot be synced is
 * no failure. */
static void sync_directory(const char *path)
{
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        (void)fsync(fd);
        close(fd);
    }
}

cd_status cd_output_sync(cd_output *output, cd_error *err)
{
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return cd_fail_writing(output->path, err);
    const temporary *t = output->temporary;
    if (!t)
        return CD_OK;
    if (output->target.exists)
        inherit(t->fd, &output->target.status);
    return fsync(t->fd) == 0 ? CD_OK : cd_fail_writing(output->path, err);
}

cd_status cd_output_commit(cd_output *output, cd_error *err)
{
    const temporary *t = output->temporary;
    const cd_status status = cd_output_sync(output, err);
    if (status != CD_OK || !t)
        return status;
    /* Another user's writer cannot test our lock, and may have put its own unfinished file under the name. */
    if (!still_names(t->path, t->fd))
        return cd_fail(err, "%s: cannot write: its temporary file was removed meanwhile", output->path);
    if (rename(t->path, output->target.path) != 0)
        return cd_fail_writing(output->path, err);
    sync_directory(output->target.directory);
    return CD_OK;
}

void cd_output_close(cd_output *output)
{
    if (!output)
        return;
    if (output->temporary) {
        remove_temporary(output->temporary);
        output->temporary->named = false;
        output->temporary->taken = false;
    }
    if (output->stream)
        (void)fclose(output->stream);
    free(output);
}
