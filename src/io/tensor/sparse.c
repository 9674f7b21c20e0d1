/* Checks the arrays of a matrix on all threads, converting those that are not of our types. */
#include "io/tensor/binary_parts.h"

#include "io/text/scan.h"

#include <float.h>
#include <inttypes.h>

static int threads_for(const cd_binary *binary, size_t items)
{
    return cd_threads_for(items, binary->options->threads);
}

static cd_status take_starts(cd_binary *binary, const cd_tensor *indptr, size_t lines, cd_error *err)
{
    cd_matrix *matrix = &binary->matrix;
    if (cd_tensor_check_vector(indptr, lines == CD_ANY_COUNT ? lines : lines + 1, binary->name, err) !=
            CD_OK ||
        cd_tensor_check_integers(indptr, binary->name, err) != CD_OK)
        return err->status;
    const size_t count = indptr->shape[0];
    if (count == 0 || cd_tensor_integer(indptr, 0) != 0)
        return cd_fail(err, "%s: \"indptr\" must start with 0", binary->name);
    int64_t *start = cd_pool_allocate(&binary->pool, count, sizeof *start, err);
    if (!start)
        return err->status;
    for (size_t i = 1; i < count; i++) {
        start[i] = (int64_t)cd_tensor_integer(indptr, i);
        if (start[i] < start[i - 1])
            return cd_fail(err, "%s: the offsets in \"indptr\" are out of order at element %zu", binary->name,
                           i);
    }
    if ((size_t)start[count - 1] != matrix->entries)
        return cd_fail(err, "%s: \"indptr\" ends at %" PRId64 ", but there are %zu entries", binary->name,
                       start[count - 1], matrix->entries);
    matrix->lines = count - 1;
    matrix->start = start;
    return CD_OK;
}

static cd_status check_range(const cd_binary *binary, const cd_tensor *indices, size_t limit,
                             const char *noun, cd_error *err)
{
    const size_t count = indices->shape[0];
    size_t bad = count;
#pragma omp parallel for num_threads(threads_for(binary, count)) reduction(min : bad)
    for (size_t i = 0; i < count; i++)
        if (cd_tensor_integer(indices, i) >= limit)
            bad = CD_MIN(bad, i);
    if (bad == count)
        return CD_OK;
    return cd_fail(err, "%s: element %zu of \"%s\" is %.0f, out of range for %zu %s", binary->name, bad,
                   indices->name, cd_tensor_number(indices, bad), limit, noun);
}

static cd_status narrow_rows(cd_binary *binary, const cd_tensor *indices, cd_error *err)
{
    const size_t count = indices->shape[0];
    uint32_t *index = cd_pool_allocate(&binary->pool, count, sizeof *index, err);
    if (!index || check_range(binary, indices, binary->rows, "rows", err) != CD_OK)
        return err->status;
#pragma omp parallel for num_threads(threads_for(binary, count))
    for (size_t i = 0; i < count; i++)
        index[i] = (uint32_t)cd_tensor_integer(indices, i);
    binary->matrix.index = index;
    return CD_OK;
}

/* Rows ascend within every column if they fail to rise only where a column starts. That needs no walk from
 * column to column, so one vector loop does it along with the range. */
static cd_status take_rows(cd_binary *binary, const cd_tensor *indices, cd_error *err)
{
    cd_matrix *matrix = &binary->matrix;
    matrix->index = indices->data;
    if (cd_dtypes[indices->type].size != sizeof *matrix->index && narrow_rows(binary, indices, err) != CD_OK)
        return err->status;
    const uint32_t *index = matrix->index, rows = (uint32_t)binary->rows;
    const size_t count = matrix->entries;
    uint32_t beyond = count > 0 && index[0] >= rows;
    size_t falls = 0;
#pragma omp parallel for simd num_threads(threads_for(binary, count)) reduction(| : beyond) reduction(+ : falls)
    for (size_t i = 1; i < count; i++) {
        beyond |= index[i] >= rows;
        falls += index[i] <= index[i - 1];
    }
    if (beyond)
        return check_range(binary, indices, binary->rows, "rows", err);
    if (!matrix->start)
        return CD_OK;
#pragma omp parallel for num_threads(threads_for(binary, matrix->lines)) reduction(- : falls)
    for (size_t line = 0; line < matrix->lines; line++) {
        const int64_t first = matrix->start[line];
        falls -= first > 0 && first < matrix->start[line + 1] && index[first] <= index[first - 1];
    }
    binary->ascends = falls == 0;
    for (size_t line = 1; binary->ascends && binary->keys.data && line < matrix->lines; line++)
        binary->ascends = cd_binary_key(binary, line) > cd_binary_key(binary, line - 1);
    return CD_OK;
}

static const float *to_floats(cd_binary *binary, const cd_tensor *data, cd_error *err)
{
    const size_t count = data->shape[0];
    float *values = cd_pool_allocate(&binary->pool, count, sizeof *values, err);
    if (!values)
        return NULL;
#pragma omp parallel for num_threads(threads_for(binary, count))
    for (size_t i = 0; i < count; i++) {
        const double value = cd_tensor_number(data, i);
        values[i] = cd_fits_float(value) ? (float)value : NAN;
    }
    return values;
}

static cd_status take_values(cd_binary *binary, const cd_tensor *data, cd_error *err)
{
    const size_t count = binary->matrix.entries;
    if (cd_tensor_check_vector(data, count, binary->name, err) != CD_OK)
        return err->status;
    const float *values = data->type == CD_F32 ? data->data : to_floats(binary, data, err);
    if (!values)
        return err->status;
    int other_than_1 = 0, nonfinite = 0;
#pragma omp parallel for simd num_threads(threads_for(binary, count)) reduction(| : other_than_1, nonfinite)
    for (size_t i = 0; i < count; i++) {
        other_than_1 |= values[i] != 1;
        nonfinite |= !(fabsf(values[i]) <= FLT_MAX);
    }
    binary->matrix.values = other_than_1 ? values : NULL;
    for (size_t i = 0; nonfinite && i < count; i++)
        if (!isfinite(values[i]))
            return cd_fail(err, "%s: element %zu of \"%s\" is %s", binary->name, i, data->name,
                           isfinite(cd_tensor_number(data, i)) ? "beyond the range of a float"
                                                               : "NaN or infinite");
    return CD_OK;
}

static cd_status take_columns(cd_binary *binary, const cd_matrix_arrays *t, cd_error *err)
{
    cd_matrix *matrix = &binary->matrix;
    const bool coordinates = t->layout == CD_COORDINATES;
    matrix->lines = matrix->entries;
    if (!coordinates && take_starts(binary, &t->indptr, t->columns, err) != CD_OK)
        return err->status;
    if (matrix->lines > UINT32_MAX)
        return cd_fail(err, "%s: more than 2^32 - 1 columns or coordinates cannot be read; save it as CSR",
                       binary->name);
    binary->keys = t->keys;
    if ((coordinates || t->keys.data) &&
        cd_tensor_check_keys(&t->keys, matrix->lines, binary->name, err) != CD_OK)
        return err->status;
    if (coordinates && check_range(binary, &t->keys, t->columns, "columns", err) != CD_OK)
        return err->status;
    return take_rows(binary, &t->indices, err);
}

cd_status cd_take_matrix(cd_binary *binary, const cd_matrix_arrays *t, cd_error *err)
{
    binary->layout = t->layout;
    if (cd_tensor_check_vector(&t->indices, CD_ANY_COUNT, binary->name, err) != CD_OK ||
        cd_tensor_check_integers(&t->indices, binary->name, err) != CD_OK)
        return err->status;
    binary->matrix.entries = t->indices.shape[0];
    if (t->layout != CD_BY_ROW) {
        take_columns(binary, t, err);
    } else if (take_starts(binary, &t->indptr, binary->rows, err) == CD_OK) {
        binary->keys = t->indices;
        check_range(binary, &t->indices, t->columns, "columns", err);
    }
    const bool all_are_1 = binary->options->arrays && !t->data.data;
    return err->status == CD_OK && !all_are_1 ? take_values(binary, &t->data, err) : err->status;
}
