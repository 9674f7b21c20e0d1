/* Labels that are a column of Arrow's strings. Unlike a table's cells, they are taken just as they are. */
#include "io/label_file.h"

#include "base/memory.h"

#include <stdlib.h>

enum { VIEW_BYTES = 16, SHORT_VIEW = 12, UNSEEN = 0 };

static bool has_strings(const struct ArrowSchema *schema)
{
    return !schema->dictionary && (strcmp(schema->format, "u") == 0 || strcmp(schema->format, "U") == 0 ||
                                   strcmp(schema->format, "vu") == 0);
}

/* Of a dictionary's codes. Returns false if they are no integers. */
static bool find_code_type(const char *format, cd_dtype *type)
{
    static const char letters[] = "cCsSiIlL";
    static const cd_dtype types[] = {CD_I8, CD_U8, CD_I16, CD_U16, CD_I32, CD_U32, CD_I64, CD_U64};
    const char *letter = format[0] && !format[1] ? strchr(letters, format[0]) : NULL;
    if (letter)
        *type = types[letter - letters];
    return letter != NULL;
}

static bool is_null(const struct ArrowArray *array, int64_t i)
{
    const uint8_t *is_valid = array->buffers[0];
    return array->null_count != 0 && is_valid && !(is_valid[i / 8] >> i % 8 & 1);
}

static int add_string(char format, const struct ArrowArray *array, int64_t i, cd_name_list *names,
                      cd_error *err)
{
    i += array->offset;
    if (is_null(array, i)) {
        cd_fail(err, "it is missing");
        return CD_NO_NAME;
    }
    if (format == 'v') {
        const int32_t *view = (const int32_t *)array->buffers[1] + i * (VIEW_BYTES / 4);
        const char *text = view[0] <= SHORT_VIEW ? (const char *)(view + 1)
                                                 : (const char *)array->buffers[2 + view[2]] + view[3];
        return cd_add_class_name(names, text, (size_t)view[0], err);
    }
    const cd_tensor starts = {.type = format == 'u' ? CD_I32 : CD_I64, .data = array->buffers[1]};
    const size_t first = cd_tensor_integer(&starts, (size_t)i),
                 end = cd_tensor_integer(&starts, (size_t)i + 1);
    return cd_add_class_name(names, end > first ? (const char *)array->buffers[2] + first : "", end - first,
                             err);
}

static void take_plain(char format, const struct ArrowArray *array, cd_stated_labels *stated, cd_error *err)
{
    for (int64_t i = 0; i < array->length && err->status == CD_OK; i++)
        stated->values[stated->rows++] = add_string(format, array, i, &stated->names, err);
}

/* A level that no row has is no class. */
static void take_coded(char format, cd_dtype code_type, const struct ArrowArray *array,
                       cd_stated_labels *stated, cd_error *err)
{
    const struct ArrowArray *levels = array->dictionary;
    const cd_tensor codes = {.type = code_type, .data = array->buffers[1]};
    int *numbers = cd_allocate((size_t)levels->length, sizeof *numbers, err); /* the positions, from 1 */
    for (int64_t i = array->offset; i < array->offset + array->length && err->status == CD_OK; i++) {
        const uint64_t code = cd_tensor_integer(&codes, (size_t)i);
        double *value = &stated->values[stated->rows++];
        if (is_null(array, i) || code >= (uint64_t)levels->length) {
            cd_fail(err, is_null(array, i) ? "it is missing" : "its code lies outside its dictionary");
            break;
        }
        if (numbers[code] == UNSEEN)
            numbers[code] = 1 + add_string(format, levels, (int64_t)code, &stated->names, err);
        *value = numbers[code] - 1;
    }
    free(numbers);
}

cd_status cd_read_label_column(const cd_frame *column, cd_stated_labels *stated, cd_error *err)
{
    const struct ArrowSchema *schema = &column->schema,
                             *strings = schema->dictionary ? schema->dictionary : schema;
    cd_dtype code_type = CD_I8;
    if (!has_strings(strings) || (schema->dictionary && !find_code_type(schema->format, &code_type)))
        return cd_fail_usage(err, "%s: a stream of labels must hold strings, and not Arrow's '%s'",
                             stated->name, strings->format);
    for (size_t i = 0; i < column->count; i++)
        stated->count += (size_t)column->batches[i].length;
    stated->width = 1;
    stated->values = cd_allocate(stated->count, sizeof *stated->values, err);
    cd_error cause = {0};
    for (size_t i = 0; stated->values && i < column->count && cause.status == CD_OK; i++) {
        if (schema->dictionary)
            take_coded(strings->format[0], code_type, &column->batches[i], stated, &cause);
        else
            take_plain(strings->format[0], &column->batches[i], stated, &cause);
    }
    return cause.status == CD_OK ? err->status
                                 : cd_fail(err, "%s: row %zu: %s", stated->name, stated->rows, cause.message);
}
