#include "io/file/gzip.h"

#include "base/memory.h"
#include "base/portable.h"

#include <isa-l/igzip_lib.h>

struct cd_gzip {
    enum { BETWEEN_MEMBERS, IN_HEADER, IN_BODY } place;
    struct isal_gzip_header header;
    struct inflate_state state;
};

cd_gzip *cd_gzip_new(cd_error *err)
{
    return cd_allocate(1, sizeof(cd_gzip), err);
}

/* Tapes and block devices pad with zeros. */
static void start_member(cd_gzip *gzip)
{
    struct inflate_state *z = &gzip->state;
    for (; z->avail_in > 0 && *z->next_in == 0; z->avail_in--)
        z->next_in++;
    if (z->avail_in == 0)
        return;
    isal_inflate_reset(z);
    isal_gzip_header_init(&gzip->header);
    z->crc_flag = ISAL_GZIP_NO_HDR_VER;
    gzip->place = IN_HEADER;
}

/* The header is read apart, since isal_inflate forgets one that comes in pieces. Neither says when the input
 * has ended too soon: only the state does. */
static int advance(cd_gzip *gzip)
{
    struct inflate_state *z = &gzip->state;
    if (gzip->place == BETWEEN_MEMBERS) {
        start_member(gzip);
        return ISAL_DECOMP_OK;
    }
    const int result = gzip->place == IN_HEADER ? isal_read_gzip_header(z, &gzip->header) : isal_inflate(z);
    if (gzip->place == IN_HEADER && result == ISAL_DECOMP_OK)
        gzip->place = IN_BODY;
    else if (z->block_state == ISAL_BLOCK_FINISH)
        gzip->place = BETWEEN_MEMBERS;
    return result;
}

const char *cd_gzip_inflate(cd_gzip *gzip, const char *in, size_t *size, char *out, size_t *room)
{
    struct inflate_state *z = &gzip->state;
    z->next_in = (uint8_t *)in;
    z->avail_in = (uint32_t)CD_MIN(*size, (size_t)INT32_MAX);
    z->next_out = (uint8_t *)out;
    z->avail_out = (uint32_t)CD_MIN(*room, (size_t)INT32_MAX);
    int result;
    do
        result = advance(gzip);
    while (result >= 0 && z->next_out == (uint8_t *)out && z->avail_in > 0);
    *size = (size_t)((const char *)z->next_in - in);
    *room = (size_t)((char *)z->next_out - out);
    if (result == ISAL_INCORRECT_CHECKSUM)
        return "its checksum is wrong";
    return result >= 0 ? NULL : gzip->place == IN_HEADER ? "a header is wrong" : "a block is not valid";
}

bool cd_gzip_is_whole(const cd_gzip *gzip)
{
    return gzip->place == BETWEEN_MEMBERS;
}
