#include "io/tensor/tensor.h"

#include "base/half.h"
#include "base/memory.h"

const cd_dtype_traits cd_dtypes[CD_DTYPE_COUNT] = {
    [CD_F64] = {"F64", 8, 'f'},   [CD_I64] = {"I64", 8, 'i'},   [CD_U64] = {"U64", 8, 'u'},
    [CD_F32] = {"F32", 4, 'f'},   [CD_I32] = {"I32", 4, 'i'},   [CD_U32] = {"U32", 4, 'u'},
    [CD_F16] = {"F16", 2, 'f'},   [CD_BF16] = {"BF16", 2, 'f'}, [CD_I16] = {"I16", 2, 'i'},
    [CD_U16] = {"U16", 2, 'u'},   [CD_I8] = {"I8", 1, 'i'},     [CD_U8] = {"U8", 1, 'u'},
    [CD_BOOL] = {"BOOL", 1, 'b'},
};

size_t cd_tensor_count(const cd_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

bool cd_tensor_bytes(const cd_tensor *tensor, size_t *bytes)
{
    *bytes = cd_dtypes[tensor->type].size;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (__builtin_mul_overflow(*bytes, tensor->shape[axis], bytes))
            return false;
    return true;
}

uint64_t cd_tensor_integer(const cd_tensor *tensor, size_t i)
{
    switch (tensor->type) {
    case CD_I64:
    case CD_U64:
        return ((const uint64_t *)tensor->data)[i];
    case CD_I32:
        return (uint64_t)((const int32_t *)tensor->data)[i];
    case CD_U32:
        return ((const uint32_t *)tensor->data)[i];
    case CD_I16:
        return (uint64_t)((const int16_t *)tensor->data)[i];
    case CD_U16:
        return ((const uint16_t *)tensor->data)[i];
    case CD_I8:
        return (uint64_t)((const int8_t *)tensor->data)[i];
    case CD_BOOL:
        return ((const uint8_t *)tensor->data)[i] != 0;
    default:
        return ((const uint8_t *)tensor->data)[i];
    }
}

double cd_tensor_number(const cd_tensor *tensor, size_t i)
{
    switch (tensor->type) {
    case CD_F64:
        return ((const double *)tensor->data)[i];
    case CD_F32:
        return ((const float *)tensor->data)[i];
    case CD_F16:
        return cd_half_value(((const uint16_t *)tensor->data)[i]);
    case CD_BF16:
        return cd_bfloat_value(((const uint16_t *)tensor->data)[i]);
    case CD_U64:
        return (double)cd_tensor_integer(tensor, i);
    default:
        return (double)(int64_t)cd_tensor_integer(tensor, i);
    }
}

/* A model's type gets a quick loop of its own. Zero times a number is NaN unless that is finite. */
static bool all_are_finite(const double *numbers, size_t count)
{
    double zero = 0;
#pragma omp parallel for simd reduction(+ : zero) if (parallel : count >= CD_NUMBERS_WORTH_THREADS)
    for (size_t i = 0; i < count; i++)
        zero += 0 * numbers[i];
    return zero == 0;
}

size_t cd_tensor_find_nonfinite(const cd_tensor *tensor, size_t first, size_t end)
{
    if (first < end && tensor->type == CD_F64 &&
        all_are_finite((const double *)tensor->data + first, end - first))
        return end;
    while (first < end && isfinite(cd_tensor_number(tensor, first)))
        first++;
    return first;
}

cd_status cd_tensor_check_integers(const cd_tensor *tensor, const char *file, cd_error *err)
{
    const char kind = cd_dtypes[tensor->type].kind;
    if (kind == 'i' || kind == 'u')
        return CD_OK;
    return cd_fail(err, "%s: \"%s\" must hold integers, not %s", file, tensor->name,
                   cd_dtypes[tensor->type].name);
}

cd_status cd_tensor_check_vector(const cd_tensor *tensor, size_t count, const char *file, cd_error *err)
{
    if (!tensor->data)
        return cd_fail(err, "%s: \"%s\" is missing", file, tensor->name);
    if (tensor->rank == 0 || cd_tensor_count(tensor) != tensor->shape[0])
        return cd_fail(err, "%s: \"%s\" must have one dimension", file, tensor->name);
    if (count != CD_ANY_COUNT && tensor->shape[0] != count)
        return cd_fail(err, "%s: \"%s\" has %zu elements, but %zu are needed", file, tensor->name,
                       tensor->shape[0], count);
    return CD_OK;
}

cd_status cd_tensor_check_finite(const cd_tensor *tensor, const char *file, cd_error *err)
{
    const size_t count = cd_tensor_count(tensor), bad = cd_tensor_find_nonfinite(tensor, 0, count);
    return bad < count ? cd_fail(err, "%s: element %zu of \"%s\" is NaN or infinite", file, bad, tensor->name)
                       : CD_OK;
}

cd_status cd_tensor_check_keys(const cd_tensor *tensor, size_t count, const char *file, cd_error *err)
{
    if (cd_tensor_check_vector(tensor, count, file, err) != CD_OK ||
        cd_tensor_check_integers(tensor, file, err) != CD_OK)
        return err->status;
    for (size_t i = 0; cd_dtypes[tensor->type].kind == 'i' && i < tensor->shape[0]; i++)
        if ((int64_t)cd_tensor_integer(tensor, i) < 0)
            return cd_fail(err, "%s: element %zu of \"%s\" is negative", file, i, tensor->name);
    return CD_OK;
}
