/* Inflates gzip data of any number of members, as its bytes come. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

typedef struct cd_gzip cd_gzip;

cd_gzip *cd_gzip_new(cd_error *err); /* To be given to free(). */

/* Takes some of the `*size` bytes at `in`, and sets `*size` to how many. Writes up to `*room` bytes, and sets
 * `*room` to how many: 0 only once it has taken all. Returns what is wrong with the data, or NULL. */
const char *cd_gzip_inflate(cd_gzip *gzip, const char *in, size_t *size, char *out, size_t *room);

/* Whether the data may end here. */
bool cd_gzip_is_whole(const cd_gzip *gzip);
