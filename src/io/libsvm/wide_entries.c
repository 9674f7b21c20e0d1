/* First the spaces of a stretch of the line are listed, so that no field waits for the one before it. Then
 * each field gets a 64-bit lane, in which it is checked and converted with no branch. */
#include "io/libsvm/libsvm.h"

#ifdef __x86_64__

#include "io/text/scan.h"

#include <immintrin.h>

#define WIDE __attribute__((target("avx2,bmi,popcnt"))) static
#define WIDE_INLINE WIDE inline __attribute__((always_inline))

enum { LANES = 4, BLOCK_BYTES = 64, LISTED_AT_ONCE = 5, STRETCH_FIELDS = 256 };
_Static_assert(LANES <= (int)CD_SPARE_ENTRIES, "a whole vector is stored, even if its fields are refused");

/* Field i lies between the offsets bounds[i] and bounds[i + 1]. Fields past the last have a negative size. */
typedef struct {
    const char *text;
    size_t count;
    int64_t bounds[1 + STRETCH_FIELDS + BLOCK_BYTES + LISTED_AT_ONCE + LANES];
} stretch;

typedef __m256i lanes;

WIDE_INLINE lanes load(const void *at)
{
    return _mm256_loadu_si256(at);
}

WIDE_INLINE lanes each(int64_t value)
{
    return _mm256_set1_epi64x(value);
}

WIDE_INLINE uint64_t byte_mask(lanes low, lanes high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

/* Goes up to the first control byte, which as a rule is the line's end. Bytes past ASCII count as
 * such too. */
WIDE_INLINE void list_fields(const char *text, stretch *s)
{
    const lanes space = _mm256_set1_epi8(' ');
    int64_t *next = s->bounds + 1;
    uint64_t controls = 0;
    for (int64_t block = 0; !controls && next <= s->bounds + STRETCH_FIELDS; block += BLOCK_BYTES) {
        const lanes low = load(text + block), high = load(text + block + sizeof low);
        controls = byte_mask(_mm256_cmpgt_epi8(space, low), _mm256_cmpgt_epi8(space, high));
        uint64_t ends = byte_mask(_mm256_cmpeq_epi8(low, space), _mm256_cmpeq_epi8(high, space));
        ends = (ends | controls) & _blsmsk_u64(controls);
        int64_t *slot = next;
        next += _mm_popcnt_u64(ends);
        do {
            CD_UNROLLED
            for (int i = 0; i < LISTED_AT_ONCE; i++, ends = _blsr_u64(ends))
                *slot++ = block + (int64_t)_tzcnt_u64(ends);
        } while (ends);
    }
    next -= controls && !cd_ends_field(text[next[-1]]);
    s->text = text;
    s->count = (size_t)(next - s->bounds) - 1;
    s->bounds[0] = -1;
    for (int i = 0; i < LANES; i++)
        next[i] = next[-1];
}

typedef struct {
    lanes first, second;
} word_pairs;

/* The 16 bytes at `offset` from each of four bounds. */
WIDE_INLINE word_pairs load_near(const char *text, const int64_t *bounds, int offset)
{
    const char *at = text + offset;
    const lanes even =
        _mm256_loadu2_m128i((const __m128i *)(at + bounds[2]), (const __m128i *)(at + bounds[0]));
    const lanes odd =
        _mm256_loadu2_m128i((const __m128i *)(at + bounds[3]), (const __m128i *)(at + bounds[1]));
    return (word_pairs){_mm256_unpacklo_epi64(even, odd), _mm256_unpackhi_epi64(even, odd)};
}

/* Each field's size in bits, since that is what shifts take. */
WIDE_INLINE lanes field_bits(const int64_t *bounds)
{
    return _mm256_slli_epi64(load(bounds + 1) - load(bounds), 3) - each(8);
}

WIDE_INLINE lanes digit_values(lanes text)
{
    return text ^ _mm256_set1_epi8('0');
}

/* The digits in the top `bits` of each lane. None if that is 0 or less, and all if it is 64 or more. */
WIDE_INLINE lanes last_digits(lanes text, lanes bits)
{
    const lanes others = _mm256_srlv_epi64(each(-1), bits & _mm256_cmpgt_epi64(bits, each(0)));
    return _mm256_andnot_si256(others, digit_values(text));
}

/* A fault is any bit set in a lane. */
WIDE_INLINE lanes nondigit_faults(lanes digits)
{
    return _mm256_subs_epu8(digits, _mm256_set1_epi8(9));
}

WIDE_INLINE lanes range_faults(lanes value, int64_t least, int64_t most)
{
    return _mm256_cmpgt_epi64(each(least), value) | _mm256_cmpgt_epi64(value, each(most));
}

/* How many lanes come before the first with a fault. */
WIDE_INLINE size_t sound_lanes(lanes faults)
{
    return _tzcnt_u32(
        ~(unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(faults, each(0)))));
}

/* The number that each lane's eight digits spell. */
WIDE_INLINE lanes number_of(lanes digits)
{
    const lanes fours = _mm256_madd_epi16(_mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10)),
                                          _mm256_set1_epi32(1 << 16 | 100));
    return _mm256_mul_epu32(fours, each(10000)) + _mm256_srli_epi64(fours, 32);
}

/* Each shape of field converts four, and returns their faults. */
typedef lanes shape(const char *text, const int64_t *bounds, lanes *keys, __m128 *values);

WIDE_INLINE lanes one_faults(lanes after_key)
{
    return (after_key & each(0xffff)) ^ each('1' << 8 | ':');
}

/* KEY:1, with up to 8 digits. */
WIDE_INLINE lanes short_ones(const char *text, const int64_t *bounds, lanes *keys, __m128 *values)
{
    const word_pairs tail = load_near(text, bounds + 1, -10);
    const lanes key_bits = field_bits(bounds) - each(16), digits = last_digits(tail.first, key_bits);
    *keys = number_of(digits);
    *values = _mm_set1_ps(1);
    return nondigit_faults(digits) | range_faults(key_bits, 8, 64) | one_faults(tail.second);
}

/* KEY:1, with any key. One that starts with 1844 has overflowed if it comes out below 2^63. */
WIDE_INLINE lanes long_ones(const char *text, const int64_t *bounds, lanes *keys, __m128 *values)
{
    const word_pairs head = load_near(text, bounds + 1, -26), tail = load_near(text, bounds + 1, -10);
    const lanes key_bits = field_bits(bounds) - each(16), eight_digits = each(100000000);
    const lanes top = last_digits(head.first, key_bits - each(128)), top_number = number_of(top);
    const lanes middle = last_digits(head.second, key_bits - each(64)),
                low = last_digits(tail.first, key_bits);
    const lanes upper = _mm256_mul_epu32(top_number, eight_digits) + number_of(middle);
    const lanes carried = _mm256_slli_epi64(_mm256_mul_epu32(_mm256_srli_epi64(upper, 32), eight_digits), 32);
    *keys =
        _mm256_add_epi64(_mm256_add_epi64(carried, _mm256_mul_epu32(upper, eight_digits)), number_of(low));
    *values = _mm_set1_ps(1);
    return nondigit_faults(_mm256_max_epu8(top, _mm256_max_epu8(middle, low))) |
           range_faults(key_bits, 8, 160) | one_faults(tail.second) |
           _mm256_cmpgt_epi64(top_number, each(1843) + _mm256_srli_epi64(*keys, 63));
}

WIDE_INLINE __m128i low_halves(lanes numbers)
{
    return _mm256_castsi256_si128(
        _mm256_permutevar8x32_epi32(numbers, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
}

/* The bits of each lane that come before its first byte of all ones. */
WIDE_INLINE lanes bits_before(lanes marks)
{
    const lanes earlier = _mm256_andnot_si256(marks, _mm256_sub_epi64(marks, each(1)));
    return _mm256_sad_epu8(earlier & _mm256_set1_epi8(8), each(0));
}

/* KEY:[-], with up to 8 digits. */
typedef struct {
    lanes key, key_bits;
    lanes from_colon, negative;
    lanes faults; /* but for those of the key's digits */
} field_start;

WIDE_INLINE field_start read_start(const char *text, const int64_t *bounds)
{
    const word_pairs head = load_near(text, bounds, 1);
    field_start s = {.key_bits = bits_before(_mm256_cmpeq_epi8(head.first, _mm256_set1_epi8(':')))};
    const lanes spare_bits = each(64) - s.key_bits;
    s.key = _mm256_sllv_epi64(digit_values(head.first), spare_bits);
    s.from_colon = _mm256_srlv_epi64(head.first, s.key_bits) | _mm256_sllv_epi64(head.second, spare_bits);
    s.negative = _mm256_cmpeq_epi64(s.from_colon & each(0xff00), each('-' << 8));
    s.faults = _mm256_cmpeq_epi64(s.key_bits, each(0)) | ((s.from_colon & each(0xff)) ^ each(':'));
    return s;
}

WIDE_INLINE __m128 with_signs(__m128 sizes, lanes negative)
{
    return _mm_or_ps(sizes, _mm_castsi128_ps(_mm_slli_epi32(low_halves(negative), 31)));
}

/* KEY:[-]D[.DDD], with up to 8 digits after the point. The fraction is filled up to 8 digits with zeros, so
 * that one scale serves all; decimal_value in common_entries.c says why that rounds right. */
WIDE_INLINE lanes fractions(const char *text, const int64_t *bounds, lanes *keys, __m128 *values)
{
    const field_start s = read_start(text, bounds);
    const lanes skipped_bits = each(8) + (s.negative & each(8));
    const lanes number = _mm256_srlv_epi64(s.from_colon, skipped_bits),
                whole = digit_values(number) & each(0xff);
    const lanes fraction_bits =
        field_bits(bounds) - s.key_bits - skipped_bits - each(16); /* -8 with no point */
    const lanes fraction =
        _mm256_srlv_epi64(digit_values(load_near(text, bounds + 1, -8).first), each(64) - fraction_bits);

    *keys = number_of(s.key);
    const lanes digits = _mm256_mul_epu32(whole, each(100000000)) + number_of(fraction);
    const __m128 sizes = _mm256_cvtpd_ps(_mm256_cvtepi32_pd(low_halves(digits)) * _mm256_set1_pd(1e-8));
    *values = with_signs(sizes, s.negative);
    const lanes point_faults =
        ((number & each(0xff00)) ^ each('.' << 8)) & _mm256_cmpgt_epi64(fraction_bits, each(-8));
    return nondigit_faults(_mm256_max_epu8(s.key, _mm256_max_epu8(whole, fraction))) | point_faults |
           s.faults | range_faults(fraction_bits, -8, 64);
}

/* As load_near, at offsets that were computed. */
WIDE_INLINE word_pairs load_at(const char *text, lanes offsets)
{
    int64_t at[LANES];
    _mm256_storeu_si256((lanes *)at, offsets);
    return load_near(text, at, 0);
}

/* The digits in the low `bits` of each lane, followed by zeros. */
WIDE_INLINE lanes first_digits(lanes text, lanes bits)
{
    const lanes others = _mm256_sllv_epi64(each(-1), bits & _mm256_cmpgt_epi64(bits, each(0)));
    return _mm256_andnot_si256(others, digit_values(text));
}

/* Of numbers below 2^52. */
WIDE_INLINE __m256d to_doubles(lanes numbers)
{
    const __m256d shift = _mm256_set1_pd(0x1p52);
    return (__m256d)(numbers | (lanes)shift) - shift;
}

enum { MOST_EXPONENT = 23 };

/* 10^e for e from -MOST_EXPONENT to MOST_EXPONENT. */
WIDE_INLINE __m256d powers_of_ten(lanes exponents)
{
    static const double powers[] = {1e-23, 1e-22, 1e-21, 1e-20, 1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14,
                                    1e-13, 1e-12, 1e-11, 1e-10, 1e-9,  1e-8,  1e-7,  1e-6,  1e-5,  1e-4,
                                    1e-3,  1e-2,  1e-1,  1,     1e1,   1e2,   1e3,   1e4,   1e5,   1e6,
                                    1e7,   1e8,   1e9,   1e10,  1e11,  1e12,  1e13,  1e14,  1e15,  1e16,
                                    1e17,  1e18,  1e19,  1e20,  1e21,  1e22,  1e23};
    int64_t at[LANES];
    _mm256_storeu_si256((lanes *)at, exponents + each(MOST_EXPONENT));
    return _mm256_setr_pd(powers[at[0]], powers[at[1]], powers[at[2]], powers[at[3]]);
}

/* KEY:[-]DDD[.DDD][e+DD], as printf writes it, with a sign and digits of up to 6 bytes before the point, and
 * 24 digits after. Only 16 of those are used, and the arithmetic is off by a few units in a double's last
 * place. So the number is bracketed, and is a fault unless both ends round to the same float. */
WIDE_INLINE lanes decimals(const char *text, const int64_t *bounds, lanes *keys, __m128 *values)
{
    const field_start s = read_start(text, bounds);
    const lanes start = load(bounds) + _mm256_srli_epi64(s.key_bits, 3) + each(2) - s.negative;
    const lanes head = digit_values(_mm256_srlv_epi64(s.from_colon, each(8) + (s.negative & each(8))));
    const lanes whole_bits = bits_before(~_mm256_cmpeq_epi8(nondigit_faults(head), each(0)));
    const lanes whole = _mm256_sllv_epi64(head, each(64) - whole_bits);
    const lanes fraction_start = start + _mm256_srli_epi64(whole_bits, 3) + each(1);

    /* Two bytes tell an exponent: e or E, and then + or -. */
    const word_pairs tail = load_near(text, bounds + 1, -16);
    const lanes ending = _mm256_srli_epi64(tail.second, 32), marks = (ending & each(0xffff)) | each(0x20);
    const lanes falls = _mm256_cmpeq_epi64(marks, each('-' << 8 | 'e'));
    const lanes has_exponent = falls | _mm256_cmpeq_epi64(marks, each('+' << 8 | 'e'));
    const lanes exponent_digits = _mm256_srli_epi32(digit_values(ending), 16) & has_exponent & each(0xffff);
    const lanes size = _mm256_maddubs_epi16(exponent_digits, each(1 << 8 | 10));
    const lanes is_too_large = _mm256_cmpgt_epi64(size, each(MOST_EXPONENT));
    const lanes exponent = (_mm256_andnot_si256(is_too_large, size) ^ falls) - falls;

    const lanes exponent_bits = has_exponent & each(32);
    const lanes fraction_bits =
        _mm256_slli_epi64(load(bounds + 1) - fraction_start, 3) - exponent_bits; /* -8 with no point */
    const word_pairs fraction = load_at(text, fraction_start);
    const lanes high = first_digits(fraction.first, fraction_bits),
                low = first_digits(fraction.second, fraction_bits - each(64));
    const lanes last = _mm256_sllv_epi64(tail.second, exponent_bits) |
                       _mm256_srlv_epi64(tail.first, each(64) - exponent_bits);
    const lanes unused = last_digits(last, fraction_bits - each(128));

    *keys = number_of(s.key);
    const __m256d upper = to_doubles(_mm256_mul_epu32(number_of(whole), each(100000000)) + number_of(high));
    const __m256d digits = upper * 1e8 + to_doubles(number_of(low)), scale = powers_of_ten(exponent) * 1e-16;
    const __m256d rest = to_doubles(~_mm256_cmpeq_epi64(unused, each(0)) & each(1));
    const __m128 least = _mm256_cvtpd_ps(digits * (scale * (1 - 0x1p-49))),
                 most = _mm256_cvtpd_ps((digits + rest) * (scale * (1 + 0x1p-49)));
    *values = with_signs(least, s.negative);

    const lanes point_faults = ((_mm256_srlv_epi64(head, whole_bits) & each(0xff)) ^ each('.' ^ '0')) &
                               _mm256_cmpgt_epi64(fraction_bits, each(-8));
    const lanes all_digits = _mm256_max_epu8(_mm256_max_epu8(s.key, exponent_digits),
                                             _mm256_max_epu8(high, _mm256_max_epu8(low, unused)));
    return nondigit_faults(all_digits) | s.faults | point_faults | is_too_large |
           range_faults(whole_bits, 8, 56) | range_faults(fraction_bits, -8, 192) |
           _mm256_cvtepi32_epi64((__m128i)_mm_cmpneq_ps(least, most));
}

/* Converts the fields from `field` on while they have this shape, and returns the first that does not. */
WIDE_INLINE size_t convert(shape *four, const stretch *s, size_t field, uint64_t *keys, float *values)
{
    const char *text = s->text;
    for (const size_t count = s->count; field < count; field += LANES) {
        lanes four_keys;
        __m128 four_values;
        const lanes faults = four(text, s->bounds + field, &four_keys, &four_values);
        _mm256_storeu_si256((lanes *)(keys + field), four_keys);
        _mm_storeu_ps(values + field, four_values);
        if (!_mm256_testz_si256(faults, faults))
            return field + sound_lanes(faults);
    }
    return field;
}

WIDE const char *read_entries(const char *at, cd_row_buffer *out)
{
    for (;; at++) {
        stretch s;
        list_fields(at, &s);
        uint64_t *keys = out->keys + out->entries;
        float *values = out->values + out->entries;
        size_t done = 0;
        if (memcmp(at + s.bounds[1] - 2, ":1", 2) == 0) {
            if (s.bounds[1] <= (int64_t)strlen("12345678:1"))
                done = convert(short_ones, &s, done, keys, values);
            done = convert(long_ones, &s, done, keys, values);
        }
        done = convert(fractions, &s, done, keys, values);
        done = convert(decimals, &s, done, keys, values);
        out->entries += done;
        if (done < s.count || done == 0)
            return at + s.bounds[done] + 1;
        at += s.bounds[done];
        if (*at != ' ')
            return at;
    }
}

#endif

const char *cd_read_wide_entries(const char *at, cd_row_buffer *out)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
        return read_entries(at, out);
#endif
    (void)out;
    return at;
}
