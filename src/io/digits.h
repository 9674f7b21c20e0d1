/* Looks at text many bytes at a time. Everything here may read CD_TEXT_MARGIN bytes to either side. */
#ifndef CD_IO_DIGITS_H
#define CD_IO_DIGITS_H

#include "core/shared.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "text and binary files are read as little-endian words");

enum { CD_TEXT_MARGIN = 64, CD_EXACT_POWERS = 23 };

extern const uint64_t cd_integer_powers[20];    /* of ten */
extern const double cd_powers[CD_EXACT_POWERS]; /* those that a double holds exactly */

typedef unsigned char cd_bytes __attribute__((vector_size(16)));

static inline cd_bytes cd_load_bytes(const char *at)
{
    cd_bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* One bit for each byte of a comparison's result. */
static inline uint32_t cd_byte_mask(cd_bytes matches)
{
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)matches);
#else
    uint64_t halves[2];
    memcpy(halves, &matches, sizeof halves);
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    return (uint32_t)((halves[0] & tops) * gather >> 56 | (halves[1] & tops) * gather >> 56 << 8);
#endif
}

static inline uint32_t cd_digit_mask(const char *at)
{
    return cd_byte_mask((cd_bytes)(cd_load_bytes(at) - '0' <= 9));
}

/* The number of digits at `at`, up to 16. */
static inline unsigned cd_digit_run(const char *at)
{
    return (unsigned)__builtin_ctz(~cd_digit_mask(at));
}

/* The value of the `count` digits, 0 to 8, that end at `end`. Neighbours merge in three multiplications. */
static inline uint64_t cd_digits8(const char *end, size_t count)
{
    static const uint64_t kept[9] = {0,
                                     0x0f00000000000000,
                                     0x0f0f000000000000,
                                     0x0f0f0f0000000000,
                                     0x0f0f0f0f00000000,
                                     0x0f0f0f0f0f000000,
                                     0x0f0f0f0f0f0f0000,
                                     0x0f0f0f0f0f0f0f00,
                                     0x0f0f0f0f0f0f0f0f};
    uint64_t word;
    memcpy(&word, end - sizeof word, sizeof word);
    word = (word & kept[count]) * (10 << 8 | 1) >> 8 & 0x00ff00ff00ff00ff;
    word = word * (100 << 16 | 1) >> 16 & 0x0000ffff0000ffff;
    return word * ((uint64_t)10000 << 32 | 1) >> 32;
}

/* The same for 0 to 16 digits. */
static inline uint64_t cd_digits16(const char *end, size_t count)
{
    if (count <= 8)
        return cd_digits8(end, count);
    return cd_digits8(end - 8, count - 8) * 100000000 + cd_digits8(end, 8);
}

/* The same for any number of digits. Returns false if the value is beyond 64 bits. */
static inline bool cd_digits(const char *end, size_t count, uint64_t *value)
{
    if (count <= 16) {
        *value = cd_digits16(end, count);
        return true;
    }
    for (; count > 24; count--)
        if (*(end - count) != '0')
            return false;
    return !__builtin_mul_overflow(cd_digits8(end - 16, count - 16), 10000000000000000U, value) &&
           !__builtin_add_overflow(*value, cd_digits16(end, 16), value);
}

#endif
