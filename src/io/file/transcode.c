#include "io/file/transcode.h"

#include "base/memory.h"
#include "base/portable.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

enum { IN_BYTES = 64 << 10, MOST_GROWTH = 16 };

struct cd_transcoder {
    iconv_t converter;
    size_t in_size, out_at, out_end;
    char in[IN_BYTES], out[MOST_GROWTH * IN_BYTES];
};

cd_transcoder *cd_transcoder_new(const char *encoding, cd_error *err)
{
    cd_transcoder *t = cd_allocate(1, sizeof *t, err);
    if (t && (intptr_t)(t->converter = iconv_open("UTF-8", encoding)) == -1) {
        cd_fail_usage(err, "unknown --encoding '%s'; iconv -l lists them, such as windows-1252", encoding);
        free(t);
        return NULL;
    }
    return t;
}

char *cd_transcoder_room(cd_transcoder *t, size_t *room)
{
    *room = sizeof t->in - t->in_size;
    return t->in + t->in_size;
}

void cd_transcoder_add(cd_transcoder *t, size_t size, bool are_last)
{
    char *in = t->in, *out = t->out;
    size_t left = t->in_size + size, room = sizeof t->out;
    while (iconv(t->converter, &in, &left, &out, &room) == (size_t)-1 && room > 0 &&
           (errno == EILSEQ || (errno == EINVAL && are_last))) {
        *out++ = '\xff';
        room--;
        in++;
        left--;
    }
    memmove(t->in, in, left);
    t->in_size = left;
    t->out_at = 0;
    t->out_end = (size_t)(out - t->out);
}

size_t cd_transcoder_take(cd_transcoder *t, char *bytes, size_t size)
{
    size = CD_MIN(size, t->out_end - t->out_at);
    memcpy(bytes, t->out + t->out_at, size);
    t->out_at += size;
    return size;
}

bool cd_transcoder_is_empty(const cd_transcoder *t)
{
    return t->out_at == t->out_end && t->in_size == 0;
}

void cd_transcoder_free(cd_transcoder *t)
{
    if (t)
        iconv_close(t->converter);
    free(t);
}
