/* The lane stage, of one lane, that reads a matrix of any type and strides as floats. */
#pragma once

#include "base/half.h"
#include "device/lanes.h"
#include "io/tensor/tensor.h"

enum { CD_STRIDED_RUN = 512 };

/* In cells, from one row to the next and from one column to the next. */
typedef struct {
    int64_t row, column;
} cd_strides;

/* An item is a run of rows of one column. Neighbouring items have the same rows, and so share cache lines.
 * sum[0] counts the values that are not 0. `largest` is the number of rows from the first that has a value
 * which is not finite to the end. */
typedef struct {
    const void *from;
    float *to;
    cd_strides from_strides, to_strides;
    cd_dtype type;
    int64_t first, rows, columns; /* row `first` becomes row 0 */
} cd_read_strided_args;

CD_SHARED float cd_cell_as_float(const void *cells, cd_dtype type, int64_t i)
{
    // clang-format off
    switch (type) {
    case CD_F64: return (float)((const double *)cells)[i];
    case CD_F32: return ((const float *)cells)[i];
    case CD_F16: return cd_half_value(((const uint16_t *)cells)[i]);
    case CD_BF16: return cd_bfloat_value(((const uint16_t *)cells)[i]);
    case CD_I64: return (float)((const int64_t *)cells)[i];
    case CD_U64: return (float)((const uint64_t *)cells)[i];
    case CD_I32: return (float)((const int32_t *)cells)[i];
    case CD_U32: return (float)((const uint32_t *)cells)[i];
    case CD_I16: return ((const int16_t *)cells)[i];
    case CD_U16: return ((const uint16_t *)cells)[i];
    case CD_I8: return ((const int8_t *)cells)[i];
    case CD_U8: return ((const uint8_t *)cells)[i];
    default: return ((const uint8_t *)cells)[i] != 0;
    }
    // clang-format on
}

CD_SHARED void cd_stage_read_strided(const cd_read_strided_args *a, cd_lane at, cd_lane_sums *sums)
{
    const int64_t column = at.item % a->columns, first = at.item / a->columns * CD_STRIDED_RUN;
    const int64_t end = CD_MIN(first + CD_STRIDED_RUN, a->rows);
    int entries = 0;
    for (int64_t row = first + at.rank; row < end; row += at.sharers) {
        const float value = cd_cell_as_float(
            a->from, a->type, (a->first + row) * a->from_strides.row + column * a->from_strides.column);
        a->to[row * a->to_strides.row + column * a->to_strides.column] = value;
        entries += value != 0;
        if (!(fabsf(value) < INFINITY))
            cd_lane_note_largest(sums, (double)(a->rows - row));
    }
    sums->sum[0] += entries;
}
