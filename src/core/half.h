/* IEEE 754 half precision, which C11 lacks. */
#ifndef CD_CORE_HALF_H
#define CD_CORE_HALF_H

#include "core/shared.h"

CD_SHARED float cd_half_value(uint16_t bits)
{
    const int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    float size = (float)fraction / (1 << 24);
    if (exponent == 0x1f)
        size = fraction ? NAN : INFINITY;
    else if (exponent > 0)
        size = (float)(fraction | 0x400) / (1 << 25) * (float)(1 << exponent);
    return bits >> 15 ? -size : size;
}

#endif
