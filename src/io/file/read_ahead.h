/* A thread that does nothing but make bytes, a few megabytes ahead of whoever takes them. */
#pragma once

#include "base/error.h"

/* Writes up to `size` bytes, and sets `*got`, which is 0 at the end. It must never wait for long. */
typedef cd_status cd_byte_source(void *context, char *bytes, size_t size, size_t *got, cd_error *err);

typedef struct cd_read_ahead cd_read_ahead;

/* NULL if there is no thread or memory to be had. */
cd_read_ahead *cd_read_ahead_start(cd_byte_source *source, void *context);

/* A cd_byte_source, for one thread at a time. The source's failure comes after all the bytes before it. */
cd_status cd_read_ahead_take(cd_read_ahead *ahead, char *bytes, size_t size, size_t *got, cd_error *err);

void cd_read_ahead_stop(cd_read_ahead *ahead); /* Accepts NULL. */
