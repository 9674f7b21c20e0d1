#include "io/tensor/dense_rows.h"

#include "io/tensor/npy.h"

/* Cells are converted in runs that stay in the L1 cache. A matrix by column is turned in tiles whose rows
 * fill a cache line. */
enum { RUN = 2048, TILE_COLUMNS = 16, TILE_ROWS = 256 };

static const uint32_t float_exponent = 0x7f800000;

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Without a branch, so that loops of it are vectorised. A subnormal is 2^-14 (1 + fraction) - 2^-14. */
static inline float half_value(uint32_t half)
{
    const uint32_t exponent = half & 0x7c00, is_small = -(uint32_t)(exponent == 0);
    const uint32_t rebiased = ((half & 0x7fff) << 13) + (112U << 23) + (is_small & 1U << 23);
    const float size = float_of(rebiased) - float_of(is_small & 113U << 23);
    return float_of(bits_of(size) | (half & 0x8000) << 16 |
                    (-(uint32_t)(exponent == 0x7c00) & float_exponent));
}

/* Adding the exponent's lowest bit carries into the sign if the exponent is all ones. */
#define CONVERT(type, value)                                                                                 \
    do {                                                                                                     \
        typedef type unaligned __attribute__((aligned(1), may_alias));                                       \
        _Pragma("omp simd reduction(| : carries)") for (size_t i = 0; i < count; i++)                        \
        {                                                                                                    \
            const type x = ((const unaligned *)cells)[i];                                                    \
            const float converted = (value);                                                                 \
            out[i] = converted;                                                                              \
            carries |= (bits_of(converted) & float_exponent) + (1U << 23);                                   \
        }                                                                                                    \
    } while (0)

/* Returns whether all are finite. */
static bool convert(cd_dtype type, const void *cells, size_t count, float *restrict out)
{
    uint32_t carries = 0;
    // clang-format off
    switch (type) {
    case CD_F64: CONVERT(double, (float)x); break;
    case CD_F32: CONVERT(float, x); break;
    case CD_F16: CONVERT(uint16_t, half_value(x)); break;
    case CD_BF16: CONVERT(uint16_t, float_of((uint32_t)x << 16)); break;
    case CD_I64: CONVERT(int64_t, (float)x); break;
    case CD_U64: CONVERT(uint64_t, (float)x); break;
    case CD_I32: CONVERT(int32_t, (float)x); break;
    case CD_U32: CONVERT(uint32_t, (float)x); break;
    case CD_I16: CONVERT(int16_t, (float)x); break;
    case CD_U16: CONVERT(uint16_t, (float)x); break;
    case CD_I8: CONVERT(int8_t, (float)x); break;
    case CD_U8: CONVERT(uint8_t, (float)x); break;
    case CD_BOOL: CONVERT(uint8_t, (float)(x != 0)); break;
    case CD_DTYPE_COUNT: break;
    }
    // clang-format on
    return carries >> 31 == 0;
}

/* The cells from `first` on, as they are stored, in the machine's byte order. `room` holds `count` of them.
 */
static const void *cells_at(const cd_dense_rows *dense, size_t first, size_t count, void *room)
{
    const size_t size = cd_dtypes[dense->type].size;
    const char *cells = (const char *)dense->cells + first * size;
    if (!dense->big_endian)
        return cells;
    cd_swap_bytes(memcpy(room, cells, count * size), count, size);
    return room;
}

static bool convert_run(const cd_dense_rows *dense, size_t first, size_t count, float *out)
{
    double room[RUN];
    return convert(dense->type, cells_at(dense, first, count, room), count, out);
}

static bool copy_by_row(const cd_dense_rows *dense, size_t first, size_t end, float *out)
{
    const size_t count = (end - first) * dense->columns;
    bool finite = true;
    for (size_t at = 0; at < count; at += RUN)
        finite &= convert_run(dense, first * dense->columns + at, CD_MIN(count - at, (size_t)RUN), out + at);
    return finite;
}

static bool copy_by_column(const cd_dense_rows *dense, size_t first, size_t end, float *out)
{
    float tile[TILE_COLUMNS][TILE_ROWS];
    bool finite = true;
    for (size_t row = first; row < end; row += TILE_ROWS) {
        const size_t height = CD_MIN(end - row, (size_t)TILE_ROWS);
        for (size_t column = 0; column < dense->columns; column += TILE_COLUMNS) {
            const size_t width = CD_MIN(dense->columns - column, (size_t)TILE_COLUMNS);
            for (size_t j = 0; j < width; j++)
                finite &= convert_run(dense, (column + j) * dense->rows + row, height, tile[j]);
            for (size_t i = 0; i < height; i++)
                for (size_t j = 0; j < width; j++)
                    out[(row - first + i) * dense->columns + column + j] = tile[j][i];
        }
    }
    return finite;
}

static const char *fault_of(const cd_dense_rows *dense, size_t row, size_t column, float value)
{
    if (dense->strided && dense->type == CD_F64 && isinf(value))
        return "infinite, or beyond the range of a float";
    double room, stored = value;
    const size_t cell = dense->by_column ? column * dense->rows + row : row * dense->columns + column;
    if (!dense->strided && dense->type == CD_F64)
        memcpy(&stored, cells_at(dense, cell, 1, &room), sizeof stored);
    return isnan(stored) ? "NaN" : isinf(stored) ? "infinite" : "beyond the range of a float";
}

size_t cd_dense_copy(const cd_dense_rows *dense, size_t first, size_t end, float *out, cd_error *cause)
{
    if (dense->strided ? cd_strided_read(dense->reader, first, end, out, cause) == end
                       : (dense->by_column ? copy_by_column : copy_by_row)(dense, first, end, out))
        return end;
    if (cause->status != CD_OK)
        return first;
    size_t at = 0;
    while (isfinite(out[at]))
        at++;
    const size_t row = first + at / dense->columns, column = at % dense->columns;
    cd_fail(cause, "the value in column %zu is %s", column, fault_of(dense, row, column, out[at]));
    return row;
}

cd_status cd_dense_read(const cd_dense_rows *dense, size_t first, size_t end, float *out, cd_error *err)
{
    cd_error cause = {0};
    const size_t bad = cd_dense_copy(dense, first, end, out, &cause);
    return bad < end ? cd_fail(err, "%s: row %zu: %s", dense->name, bad + 1, cause.message) : CD_OK;
}
