/* Files that are replaced whole or not at all, and the lock that writers of a model hold. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

/* A regular file is written beside its target as .NAME.gpucd-tmp, synced and renamed, keeping the old file's
 * mode. The next writer removes what a killed one left. A symbolic link is followed and stays a link.
 * "-" (standard output), /dev/stdout, pipes and devices are written in place. */
typedef struct cd_output cd_output;

/* Fails if `path` could not be written now. Changes nothing, and does not open a pipe. */
cd_status cd_output_check(const char *path, cd_error *err);

/* Whether `path` names standard output itself. */
bool cd_output_is_stdout(const char *path);

cd_status cd_output_open(const char *path, cd_output **opened, cd_error *err); /* Borrows `path`. */

/* For printing. There is no need to check each call: cd_output_commit reports any failure. */
FILE *cd_output_stream(const cd_output *output);

cd_status cd_output_write(cd_output *output, const void *bytes, size_t size, cd_error *err);

/* Whether bytes that have been written can be changed, as they cannot in a pipe; and changing them. */
bool cd_output_can_amend(const cd_output *output);
cd_status cd_output_amend(cd_output *output, size_t offset, const void *bytes, size_t size, cd_error *err);

/* Sends all that was written to the disk, so that little is left to fail in cd_output_commit. */
cd_status cd_output_sync(cd_output *output, cd_error *err);

/* Syncs, and puts the file in place. Afterwards only cd_output_close may be called. */
cd_status cd_output_commit(cd_output *output, cd_error *err);

void cd_output_close(cd_output *output); /* Discards what was not committed. Accepts NULL. */

/* Removes the temporary files of all open outputs. Async-signal-safe; the process must then end. */
void cd_output_remove_temporaries(void);

/* An exclusive flock on MODEL.lock, and on the target's too if MODEL is a symbolic link. Pipes and devices
 * need none. The lock files stay, since removing one would let two processes hold the lock. */
typedef struct cd_lock cd_lock;

/* Without `wait`, a lock that another process holds gives CD_OK and a NULL `*taken`. */
cd_status cd_lock_model(const char *model_path, bool wait, cd_lock **taken, cd_error *err);

void cd_lock_release(cd_lock *lock); /* Accepts NULL. */
