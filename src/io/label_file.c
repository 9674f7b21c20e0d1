#include "io/label_file.h"

#include "base/limits.h"
#include "base/memory.h"
#include "io/tensor/npy.h"
#include "io/text/format.h"
#include "io/text/scan.h"

#include <stdlib.h>
#include <xxhash.h>

static size_t row_of(const cd_stated_labels *stated, size_t value)
{
    if (!stated->start)
        return value / (size_t)stated->width;
    cd_range rows = {0, (int64_t)stated->rows};
    CD_BISECT(rows, (size_t)stated->start[middle + 1] <= value);
    return (size_t)rows.first;
}

static cd_status fail_value(const cd_stated_labels *stated, size_t value, const char *cause, cd_error *err)
{
    return cd_fail(err, "%s: row %zu: %s", stated->name, row_of(stated, value) + 1, cause);
}

static cd_status take_starts(const cd_tensor *indptr, cd_stated_labels *stated, cd_error *err)
{
    if (cd_tensor_check_keys(indptr, CD_ANY_COUNT, stated->name, err) != CD_OK)
        return err->status;
    stated->rows = CD_MAX(indptr->shape[0], 1) - 1;
    stated->start = cd_allocate(stated->rows + 1, sizeof *stated->start, err);
    if (!stated->start)
        return err->status;
    bool ascend = indptr->shape[0] > 0 && cd_tensor_integer(indptr, 0) == 0;
    for (size_t row = 1; row <= stated->rows; row++) {
        stated->start[row] = (int64_t)cd_tensor_integer(indptr, row);
        ascend &= stated->start[row] >= stated->start[row - 1];
    }
    if (!ascend || (size_t)stated->start[stated->rows] != stated->count)
        return cd_fail(err, "%s: \"%s\" must ascend from 0 to the number of labels, %zu", stated->name,
                       indptr->name, stated->count);
    return CD_OK;
}

static cd_status take_numbers(const cd_tensor *array, const cd_tensor *indptr, bool by_column,
                              cd_stated_labels *stated, cd_error *err)
{
    const size_t width = array->rank == 2 ? array->shape[1] : 1;
    if (array->rank < 1 || array->rank > 2 || width == 0 || width > CD_MAX_CLASSES)
        return cd_fail(err, "%s: the labels' shape must be [rows], or [rows, columns] with 1 to %d columns",
                       stated->name, CD_MAX_CLASSES);
    stated->rows = array->shape[0];
    stated->width = (int)width;
    stated->count = stated->rows * width;
    stated->values = cd_allocate(stated->count, sizeof *stated->values, err);
    if (!stated->values || (indptr->data && take_starts(indptr, stated, err) != CD_OK))
        return err->status;
    for (size_t i = 0; i < stated->count; i++) {
        const double value = cd_tensor_number(array, by_column ? i % width * array->shape[0] + i / width : i);
        if (!cd_fits_float(value))
            return fail_value(stated, i,
                              isfinite(value) ? "the label is beyond the range of a float"
                                              : "the label is NaN or infinite",
                              err);
        stated->values[i] = value;
    }
    return CD_OK;
}

static char *encode_utf8(char *out, uint32_t c)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    *out++ = (char)(leads[more] | c >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (c >> 6 * more & 0x3f));
    return out;
}

/* Strings are padded with zeros. Those of the type 'S' are bytes, and those of 'U' code points. */
static cd_status take_strings(const cd_tensor *array, cd_stated_labels *stated, cd_error *err)
{
    const size_t length = array->shape[array->rank - 1];
    if (array->rank < 2 || (array->rank > 2 && array->shape[1] != 1) || length == 0)
        return cd_fail(err, "%s: an array of strings must have the shape [rows], with one label a row",
                       stated->name);
    stated->rows = stated->count = array->shape[0];
    stated->width = 1;
    stated->values = cd_allocate(stated->count, sizeof *stated->values, err);
    cd_error cause = {0};
    /* Most strings are the same bytes as an earlier one, which spares encoding them. */
    enum { REMEMBERED = 1024 };
    size_t earlier_rows[REMEMBERED] = {0};
    const size_t bytes = length * cd_dtypes[array->type].size;
    const char *cells = array->data;
    for (size_t row = 0; err->status == CD_OK && row < stated->rows; row++) {
        size_t *earlier = &earlier_rows[XXH3_64bits(cells + row * bytes, bytes) % REMEMBERED];
        if (row > 0 && memcmp(cells + *earlier * bytes, cells + row * bytes, bytes) == 0) {
            stated->values[row] = stated->values[*earlier];
            continue;
        }
        *earlier = row;
        char name[CD_MAX_NAME_BYTES + sizeof(uint32_t)], *end = name;
        size_t size = length;
        while (size > 0 && cd_tensor_integer(array, row * length + size - 1) == 0)
            size--;
        for (size_t i = 0; i < size && end <= name + CD_MAX_NAME_BYTES; i++) {
            const uint32_t c = (uint32_t)cd_tensor_integer(array, row * length + i);
            if (array->type == CD_U8)
                *end++ = (char)c;
            else
                end = encode_utf8(end, c);
        }
        stated->values[row] = cd_add_class_name(&stated->names, name, (size_t)(end - name), &cause);
        if (cause.status != CD_OK)
            fail_value(stated, row, cause.message, err);
    }
    return err->status;
}

static cd_status read_npy(cd_stream *stream, cd_stated_labels *stated, cd_error *err)
{
    cd_npy npy;
    cd_stream_map_from(stream, UINT64_MAX);
    if (cd_npy_load(stream, stated->name, &npy, err) == CD_OK) {
        npy.tensor.data = memmove(npy.file.bytes, npy.tensor.data, npy.bytes); /* which aligns it */
        if (npy.big_endian)
            cd_swap_bytes(npy.file.bytes, cd_tensor_count(&npy.tensor), cd_dtypes[npy.tensor.type].size);
        if (npy.holds_strings)
            take_strings(&npy.tensor, stated, err);
        else
            take_numbers(&npy.tensor, &(cd_tensor){0}, npy.by_column, stated, err);
        stated->is_matrix = npy.dimensions == 2 && !npy.holds_strings;
    }
    cd_blob_free(&npy.file);
    return err->status;
}

static cd_status read_file(const char *path, cd_label_format format, size_t most_rows,
                           cd_stated_labels *stated, cd_error *err)
{
    cd_stream *stream = NULL;
    cd_content content;
    if (cd_stream_open(path, -1, &stream, err) == CD_OK && cd_stream_peek(stream, &content, err) == CD_OK) {
        if (content == CD_CONTENT_TEXT)
            return cd_read_label_text(stream, format.multi_label, format.known && format.known->count > 0,
                                      most_rows, stated, err);
        if (content == CD_CONTENT_NPY)
            read_npy(stream, stated, err);
        else
            cd_fail(err, "%s: this is a binary file, but text or a .npy array is needed", stated->name);
    }
    cd_stream_close(stream);
    return err->status;
}

/* Past 2^53, two whole numbers may have become one double. */
static cd_status check_whole(const cd_stated_labels *stated, cd_error *err)
{
    for (size_t i = 0; i < stated->count; i++) {
        if (fabs(stated->values[i]) >= 0x1p53)
            return fail_value(
                stated, i, "a class that is a number must be under 2^53 in size; give it as a string", err);
        if (stated->values[i] != (double)(int64_t)stated->values[i])
            return fail_value(
                stated, i,
                "a class must be a whole number or a string; continuous labels are for a regression", err);
    }
    return CD_OK;
}

static cd_status take_arrays(const cd_label_source *source, cd_stated_labels *stated, cd_error *err)
{
    if (source->names && cd_name_list_copy(source->names, &stated->names, err) != CD_OK)
        return err->status;
    if (source->column)
        return cd_read_label_column(source->column, stated, err);
    if (source->holds_strings)
        return take_strings(&source->array, stated, err);
    stated->is_matrix = source->array.rank == 2 && !source->indptr.data;
    return take_numbers(&source->array, &source->indptr, false, stated, err) == CD_OK && source->are_classes
               ? check_whole(stated, err)
               : err->status;
}

/* A matrix of 0 and 1 lists the columns that hold 1; any other row is a list of one. */
static cd_status make_lists(cd_stated_labels *stated, cd_error *err)
{
    const size_t width = (size_t)stated->width;
    int64_t *start = cd_allocate(stated->rows + 1, sizeof *start, err);
    size_t kept = 0;
    for (size_t i = 0; i < stated->count && err->status == CD_OK; i++) {
        const double value = stated->values[i];
        if (stated->is_matrix && value != 0 && value != 1)
            fail_value(stated, i, "with --multi-label, a matrix of labels may hold only 0 and 1", err);
        else if (!stated->is_matrix || value == 1)
            stated->values[kept++] = stated->is_matrix ? (double)(i % width) : value;
        start[i / width + 1] = (int64_t)kept;
    }
    stated->start = start;
    stated->count = kept;
    return err->status;
}

static cd_status check_positions(const cd_stated_labels *stated, cd_error *err)
{
    if (!stated->start && stated->width > 1)
        return cd_fail(err, "%s: several numbers a row are targets, which are not named classes",
                       stated->name);
    for (size_t i = 0; i < stated->count; i++) {
        const double value = stated->values[i];
        if (!(value >= 0 && value < stated->names.count && value == floor(value)))
            return fail_value(stated, i, "the label is not the position of a name", err);
    }
    return CD_OK;
}

/* Where classes have names, a number stands for the name that spells it. */
static cd_status spell_numbers(cd_stated_labels *stated, cd_error *err)
{
    cd_error cause = {0};
    for (size_t i = 0; i < stated->count; i++) {
        const cd_number_text name = cd_double_text(stated->values[i]);
        stated->values[i] = cd_add_class_name(&stated->names, name.text, strlen(name.text), &cause);
        if (cause.status != CD_OK)
            return fail_value(stated, i, cause.message, err);
    }
    return CD_OK;
}

static int by_bytes(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static cd_status sort_names(const cd_name_list *names, cd_name_list *sorted, cd_error *err)
{
    cd_name_list order = {.count = names->count,
                          .names = cd_copy_of(names->names, (size_t)names->count, sizeof(char *), err)};
    if (order.names) {
        qsort(order.names, (size_t)order.count, sizeof *order.names, by_bytes);
        cd_name_list_copy(&order, sorted, err);
    }
    free(order.names);
    return err->status;
}

/* From positions among the source's own names to those among `classes`. */
static cd_status recode(cd_stated_labels *stated, const cd_name_list *classes, bool keeps_unknown,
                        cd_error *err)
{
    int *positions = cd_allocate((size_t)stated->names.count, sizeof *positions, err);
    for (int k = 0; positions && k < stated->names.count; k++)
        positions[k] = cd_name_list_find(classes, stated->names.names[k], strlen(stated->names.names[k]));
    for (size_t i = 0; positions && i < stated->count && err->status == CD_OK; i++) {
        const int own = (int)stated->values[i];
        stated->values[i] = positions[own] == CD_NO_NAME ? CD_UNKNOWN_CLASS : positions[own];
        if (positions[own] == CD_NO_NAME && (classes->count == 0 || !keeps_unknown))
            cd_fail(err, "%s: row %zu: the label \"%s\" is %s", stated->name, row_of(stated, i) + 1,
                    cd_quote_string(stated->names.names[own]).text,
                    classes->count == 0 ? "a string, but those of the training data were numbers"
                                        : "not among the classes of the training data");
    }
    free(positions);
    return err->status;
}

static cd_status settle_names(cd_stated_labels *stated, cd_label_format format, cd_name_list *own,
                              cd_error *err)
{
    if (stated->names.count == 0 && format.known && format.known->count > 0)
        spell_numbers(stated, err);
    if (stated->names.count == 0 || err->status != CD_OK || check_positions(stated, err) != CD_OK ||
        (!format.known && sort_names(&stated->names, own, err) != CD_OK))
        return err->status;
    return recode(stated, format.known ? format.known : own, format.keeps_unknown || stated->start, err);
}

static int by_value(const void *one, const void *other)
{
    const double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

size_t cd_tidy_label_list(double *labels, size_t count)
{
    size_t kept = CD_MIN(count, 1);
    while (kept < count && labels[kept - 1] < labels[kept])
        kept++;
    if (kept == count)
        return count;
    qsort(labels, count, sizeof *labels, by_value);
    kept = 1;
    for (size_t i = 1; i < count; i++)
        if (labels[i] != labels[kept - 1])
            labels[kept++] = labels[i];
    return kept;
}

static void tidy_lists(cd_stated_labels *stated)
{
    int64_t first = 0;
    for (size_t row = 0; row < stated->rows; row++) {
        const int64_t end = stated->start[row + 1];
        const size_t count = cd_tidy_label_list(stated->values + first, (size_t)(end - first));
        memmove(stated->values + stated->start[row], stated->values + first, count * sizeof(double));
        stated->start[row + 1] = stated->start[row] + (int64_t)count;
        first = end;
    }
}

cd_status cd_labels_read(const cd_label_source *source, cd_label_format format, size_t most_rows,
                         cd_labels *labels, cd_error *err)
{
    cd_stated_labels stated = {.name = cd_path_name(source->name)};
    *labels = (cd_labels){0};
    if (cd_labels_are_in_memory(source))
        take_arrays(source, &stated, err);
    else
        read_file(source->name, format, most_rows, &stated, err);
    if (err->status == CD_OK && !stated.values)
        stated.values = cd_allocate(0, sizeof(double), err);
    for (size_t i = 0; err->status == CD_OK && i < stated.count; i++)
        stated.values[i] += 0.0; /* -0 and 0 are one class. */
    if (err->status == CD_OK && format.multi_label && !stated.start)
        make_lists(&stated, err);
    if (err->status == CD_OK && settle_names(&stated, format, &labels->names, err) == CD_OK && stated.start)
        tidy_lists(&stated);
    cd_name_list_free(&stated.names);

    labels->rows = stated.rows;
    labels->goes_on = stated.goes_on;
    labels->labels = stated.values;
    if (stated.start || stated.width > 1) {
        labels->lists = (cd_label_lists){stated.start ? 0 : stated.width, stated.start, stated.values};
        labels->labels = err->status == CD_OK ? cd_allocate(stated.rows, sizeof(double), err) : NULL;
    }
    return err->status;
}

void cd_labels_free(cd_labels *labels)
{
    free(labels->labels);
    free((void *)labels->lists.start);
    free((void *)labels->lists.labels);
    cd_name_list_free(&labels->names);
    *labels = (cd_labels){0};
}
