/* Turns bytes of some encoding into UTF-8. Those that are not of it become 0xff, which UTF-8 never has, so
 * that whoever reads the text can name their place. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

typedef struct cd_transcoder cd_transcoder;

/* NULL on failure. */
cd_transcoder *cd_transcoder_new(const char *encoding, cd_error *err);

/* Where more bytes may go, once none can be taken. */
char *cd_transcoder_room(cd_transcoder *transcoder, size_t *room);
void cd_transcoder_add(cd_transcoder *transcoder, size_t size, bool are_last);

size_t cd_transcoder_take(cd_transcoder *transcoder, char *bytes, size_t size);
bool cd_transcoder_is_empty(const cd_transcoder *transcoder);

void cd_transcoder_free(cd_transcoder *transcoder); /* Accepts NULL. */
