/* From Arrow's arrays to blocks of cells. */
#include "io/tabular/table_file.h"

#include "base/half.h"
#include "io/tabular/unicode.h"
#include "io/text/format.h"

#include <stdio.h>
#include <stdlib.h>

enum { SLAB_BYTES = 64 << 10, SHORT_VIEW = 12, DAY = 86400, MOST_DEPTH = 3 };

typedef enum {
    NOTHING,
    BOOLEAN,
    SIGNED,
    UNSIGNED,
    REAL,
    DECIMAL,
    INSTANT,
    CLOCK,
    DURATION,
    STRING,
    VIEW,
    FIXED_STRING,
    LIST,
    LIST_VIEW,
    FIXED_LIST,
} layout;

struct cd_arrow_type {
    layout layout;
    int64_t width; /* the bytes of a value or an offset; the items of a fixed list */
    int64_t ticks; /* in a second, with 0 for days; a decimal's scale */
    const cd_arrow_type *items, *dictionary; /* of a list; of which this is the index */
};

static int64_t ticks_of(char unit)
{
    return unit == 's' ? 1 : unit == 'm' ? 1000 : unit == 'u' ? 1000000 : 1000000000;
}

static bool parse_format(const char *format, cd_arrow_type *type)
{
    static const struct {
        const char *format;
        layout layout;
        int width;
    } plain[] = {
        {"n", NOTHING, 0},  {"b", BOOLEAN, 0},     {"c", SIGNED, 1},      {"s", SIGNED, 2},
        {"i", SIGNED, 4},   {"l", SIGNED, 8},      {"C", UNSIGNED, 1},    {"S", UNSIGNED, 2},
        {"I", UNSIGNED, 4}, {"L", UNSIGNED, 8},    {"e", REAL, 2},        {"f", REAL, 4},
        {"g", REAL, 8},     {"u", STRING, 4},      {"U", STRING, 8},      {"z", STRING, 4},
        {"Z", STRING, 8},   {"vu", VIEW, 16},      {"vz", VIEW, 16},      {"+l", LIST, 4},
        {"+L", LIST, 8},    {"+vl", LIST_VIEW, 4}, {"+vL", LIST_VIEW, 8}, {"tdD", INSTANT, 4},
    };
    for (size_t i = 0; i < CD_LENGTH(plain); i++) {
        if (strcmp(format, plain[i].format) == 0) {
            *type = (cd_arrow_type){.layout = plain[i].layout, .width = plain[i].width};
            return true;
        }
    }
    const char *colon = strchr(format, ':');
    char *rest = NULL;
    const long number = colon ? strtol(colon + 1, &rest, 10) : 0;
    if (format[0] == 't' && format[1] && format[2] && strchr("dstD", format[1])) {
        *type = (cd_arrow_type){.layout = format[1] == 't'   ? CLOCK
                                          : format[1] == 'D' ? DURATION
                                                             : INSTANT,
                                .ticks = ticks_of(format[2])};
        type->width = type->layout == CLOCK && type->ticks <= 1000 ? 4 : 8;
    } else if (format[0] == 'd' && rest && *rest == ',') {
        *type = (cd_arrow_type){.layout = DECIMAL, .ticks = strtol(rest + 1, &rest, 10)};
        type->width = *rest == ',' ? strtol(rest + 1, NULL, 10) / 8 : 16;
        return labs(type->ticks) <= 76 && type->width >= 4 && type->width <= 32 && type->width % 4 == 0;
    } else if (colon && (format[0] == 'w' || strncmp(format, "+w", 2) == 0)) {
        *type = (cd_arrow_type){.layout = format[0] == 'w' ? FIXED_STRING : FIXED_LIST, .width = number};
    } else {
        return false;
    }
    return type->width >= 0;
}

static bool is_list(const cd_arrow_type *type)
{
    return type->layout >= LIST;
}

static const cd_arrow_type *type_of(const struct ArrowSchema *schema, int depth, bool in_list, cd_pool *pool,
                                    cd_error *err)
{
    cd_arrow_type *type = depth < MOST_DEPTH ? cd_pool_allocate(pool, 1, sizeof *type, err) : NULL;
    if (!type || !parse_format(schema->format, type))
        return NULL;
    if (schema->dictionary) {
        type->dictionary = type_of(schema->dictionary, depth + 1, in_list, pool, err);
        return type->dictionary && (type->layout == SIGNED || type->layout == UNSIGNED) ? type : NULL;
    }
    if (is_list(type) && !in_list && schema->n_children == 1)
        type->items = type_of(schema->children[0], depth + 1, true, pool, err);
    return !is_list(type) || type->items ? type : NULL;
}

const cd_arrow_type *cd_arrow_type_of(const struct ArrowSchema *schema, cd_pool *pool, cd_error *err)
{
    return type_of(schema, 0, false, pool, err);
}

static inline int64_t signed_at(const void *buffer, int64_t width, int64_t i)
{
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
    } value;
    const char *at = (const char *)buffer + i * width;
    switch (width) {
    case 1:
        return memcpy(&value, at, 1), value.i8;
    case 2:
        return memcpy(&value, at, 2), value.i16;
    case 4:
        return memcpy(&value, at, 4), value.i32;
    default:
        return memcpy(&value, at, 8), value.i64;
    }
}

static inline bool bit_at(const void *bits, int64_t i)
{
    return ((const uint8_t *)bits)[i >> 3] >> (i & 7) & 1;
}

size_t cd_arrow_bytes(const cd_arrow_type *type, const struct ArrowArray *array)
{
    const int64_t buffers = type->layout == NOTHING                                                       ? 0
                            : type->layout == FIXED_LIST                                                  ? 1
                            : type->layout == STRING || type->layout == VIEW || type->layout == LIST_VIEW ? 3
                                                                                                          : 2;
    if (array->n_buffers < buffers || (type->items && array->n_children != 1) ||
        (type->dictionary && !array->dictionary))
        return SIZE_MAX;
    const struct ArrowArray *inner = type->items ? array->children[0] : array->dictionary;
    size_t bytes = type->items || type->dictionary
                       ? cd_arrow_bytes(type->items ? type->items : type->dictionary, inner)
                       : 0;
    if (bytes == SIZE_MAX || array->length == 0)
        return bytes;
    if (type->dictionary)
        bytes = bytes / (size_t)CD_MAX(inner->length, 1) * (size_t)array->length;
    if (type->layout == STRING)
        bytes = (size_t)(signed_at(array->buffers[1], type->width, array->offset + array->length) -
                         signed_at(array->buffers[1], type->width, array->offset));
    for (int64_t i = 0; type->layout == VIEW && i < array->n_buffers - 3; i++)
        bytes += (size_t)signed_at(array->buffers[array->n_buffers - 1], 8, i);
    return bytes + 4 * (size_t)array->length;
}

/* Memory for one block's cells, and what went wrong in it. */
typedef struct {
    cd_pool pool;
    char *room;
    size_t left;
    cd_error *err;
    bool has_bad_text; /* in the latest cell */
} scratch;

static void *take(scratch *s, size_t bytes)
{
    bytes = cd_aligned(bytes + CD_CELL_MARGIN);
    if (bytes > s->left) {
        s->room = cd_pool_allocate(&s->pool, CD_MAX(bytes, SLAB_BYTES), 1, s->err);
        s->left = s->room ? CD_MAX(bytes, SLAB_BYTES) : 0;
    }
    if (!s->room)
        return NULL;
    s->left -= bytes;
    return s->room + s->left;
}

static cd_cell no_cell(void)
{
    return cd_text_cell(cd_no_text, 0);
}

/* `has_margin` says that the text is far enough from the end of its buffer. */
static inline cd_cell text_cell(scratch *s, const char *text, int64_t size, bool has_margin)
{
    if (size > INT32_MAX)
        cd_fail(s->err, "a cell is longer than the limit of 2 GiB");
    char *copy = size > 0 && size <= INT32_MAX && !has_margin ? take(s, (size_t)size) : NULL;
    if (size <= 0 || size > INT32_MAX || (!has_margin && !copy))
        return no_cell();
    text = copy ? memcpy(copy, text, (size_t)size) : text;
    const cd_bytes bytes = cd_load_bytes(text);
    const bool is_ascii = size <= 16 && (cd_byte_mask(bytes | (bytes - 1)) & ((1U << size) - 1)) == 0;
    if (!is_ascii && cd_find_bad_utf8(text, text + size) < text + size) {
        s->has_bad_text = true;
        return no_cell();
    }
    return cd_trimmed_cell(text, (size_t)size);
}

static cd_cell view_cell(scratch *s, const struct ArrowArray *array, int64_t i)
{
    const char *view = (const char *)array->buffers[1] + 16 * i;
    const int64_t size = signed_at(view, 4, 0);
    if (size <= SHORT_VIEW)
        return text_cell(s, view + 4, size, i + 1 < array->offset + array->length);
    const int64_t buffer = signed_at(view, 4, 2), offset = signed_at(view, 4, 3);
    return text_cell(s, (const char *)array->buffers[2 + buffer] + offset, size,
                     offset + size + CD_CELL_MARGIN <=
                         signed_at(array->buffers[array->n_buffers - 1], 8, buffer));
}

/* Spells it out, so that it is rounded as the same number in a CSV file is. */
static cd_cell decimal_cell(scratch *s, const cd_arrow_type *type, const char *bytes)
{
    uint32_t limbs[8];
    const size_t count = (size_t)type->width / sizeof *limbs;
    memcpy(limbs, bytes, (size_t)type->width);
    const bool negative = limbs[count - 1] >> 31;
    for (size_t k = 0, carry = 1; negative && k < count; k++)
        carry &= (limbs[k] = ~limbs[k] + (uint32_t)carry) == 0;
    char text[256], *const end = text + sizeof text, *at = end;
    for (int64_t zeros = -type->ticks; zeros > 0; zeros--)
        *--at = '0';
    if (type->ticks == 3) /* 1.234 could be taken for thousands */
        *--at = '0';
    bool has_more = true;
    for (int64_t digits = 0; has_more || digits <= type->ticks; digits++) {
        uint64_t rest = 0;
        has_more = false;
        for (size_t k = count; k-- > 0; rest %= 10) {
            rest = rest << 32 | limbs[k];
            has_more |= (limbs[k] = (uint32_t)(rest / 10)) != 0;
        }
        if (digits > 0 && digits == type->ticks)
            *--at = '.';
        *--at = (char)('0' + rest);
    }
    if (negative)
        *--at = '-';
    return text_cell(s, at, end - at, false);
}

static cd_cell real_cell(const void *buffer, int64_t width, int64_t i)
{
    const int64_t bits = signed_at(buffer, width, i);
    double wide;
    float narrow;
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &bits, sizeof narrow);
    const double number = width == 8 ? wide : width == 4 ? narrow : cd_half_value((uint16_t)bits);
    return isnan(number) ? no_cell()
                         : (cd_cell){.number = number, .type = width == 8 ? CD_CELL_DOUBLE : CD_CELL_FLOAT};
}

static cd_cell time_cell(scratch *s, const cd_arrow_type *type, int64_t value)
{
    if (type->ticks == 0)
        return (cd_cell){.number = (double)value * DAY, .type = CD_CELL_TIME};
    const int64_t rest = value % type->ticks, whole = value / type->ticks - (rest < 0);
    const double seconds =
        (double)whole + (double)(rest < 0 ? rest + type->ticks : rest) / (double)type->ticks;
    if (type->layout != CLOCK)
        return (cd_cell){.number = seconds, .type = type->layout == INSTANT ? CD_CELL_TIME : CD_CELL_DOUBLE};
    char text[CD_SPELLING_BYTES];
    const int size = snprintf(text, sizeof text, "%02d:%02d:%0*.*f", (int)(whole / 3600),
                              (int)(whole / 60 % 60), rest ? 9 : 2, rest ? 6 : 0, fmod(seconds, 60));
    return text_cell(s, text, size, false);
}

static cd_cell cell_at(scratch *s, const cd_arrow_type *type, const struct ArrowArray *array, int64_t i);

static cd_cell list_cell(scratch *s, const cd_arrow_type *type, const struct ArrowArray *array, int64_t i)
{
    const int64_t first =
        type->layout == FIXED_LIST ? i * type->width : signed_at(array->buffers[1], type->width, i);
    const int64_t count = type->layout == FIXED_LIST ? type->width
                          : type->layout == LIST_VIEW
                              ? signed_at(array->buffers[2], type->width, i)
                              : signed_at(array->buffers[1], type->width, i + 1) - first;
    if (first < 0 || count < 0 || count > INT32_MAX || first + count > array->children[0]->length)
        cd_fail(s->err, "a list lies outside its array");
    cd_cell *items = s->err->status == CD_OK ? take(s, (size_t)count * sizeof *items) : NULL;
    for (int64_t k = 0; items && k < count; k++)
        items[k] = cell_at(s, type->items, array->children[0], first + k);
    return items ? (cd_cell){.items = items, .size = (uint32_t)count, .type = CD_CELL_LIST} : no_cell();
}

static cd_cell integer_cell(scratch *s, const cd_arrow_type *type, const struct ArrowArray *array, int64_t i)
{
    int64_t value = signed_at(array->buffers[1], type->width, i);
    if (type->layout == UNSIGNED && type->width < 8)
        value &= ((int64_t)1 << 8 * type->width) - 1;
    if (type->dictionary && (value < 0 || value >= array->dictionary->length)) {
        cd_fail(s->err, "a code lies outside its dictionary");
        return no_cell();
    }
    if (type->dictionary)
        return cell_at(s, type->dictionary, array->dictionary, value);
    if (type->layout == SIGNED || value >= 0)
        return (cd_cell){.integer = value, .type = CD_CELL_INTEGER};
    const cd_number_text digits = cd_integer_text((uint64_t)value);
    return text_cell(s, digits.text, (int64_t)strlen(digits.text), false);
}

static inline bool is_null(const struct ArrowArray *array, int64_t i)
{
    return array->null_count != 0 && array->buffers[0] && !bit_at(array->buffers[0], i);
}

static inline cd_cell string_cell(scratch *s, const struct ArrowArray *array, int64_t width, int64_t i)
{
    const int64_t first = signed_at(array->buffers[1], width, i),
                  end = signed_at(array->buffers[1], width, i + 1);
    return end == first ? no_cell()
                        : text_cell(s, (const char *)array->buffers[2] + first, end - first,
                                    end + CD_CELL_MARGIN <=
                                        signed_at(array->buffers[1], width, array->offset + array->length));
}

static cd_cell cell_at(scratch *s, const cd_arrow_type *type, const struct ArrowArray *array, int64_t i)
{
    static const char truths[2][CD_CELL_MARGIN] = {"false", "true"};
    i += array->offset;
    if (type->layout == NOTHING || is_null(array, i))
        return no_cell();
    switch (type->layout) {
    case BOOLEAN:
        return cd_text_cell(truths[bit_at(array->buffers[1], i)],
                            strlen(truths[bit_at(array->buffers[1], i)]));
    case SIGNED:
    case UNSIGNED:
        return integer_cell(s, type, array, i);
    case REAL:
        return real_cell(array->buffers[1], type->width, i);
    case DECIMAL:
        return decimal_cell(s, type, (const char *)array->buffers[1] + i * type->width);
    case INSTANT:
    case CLOCK:
    case DURATION:
        return time_cell(s, type, signed_at(array->buffers[1], type->width, i));
    case STRING:
        return string_cell(s, array, type->width, i);
    case VIEW:
        return view_cell(s, array, i);
    case FIXED_STRING:
        return text_cell(s, (const char *)array->buffers[1] + i * type->width, type->width, false);
    default:
        return list_cell(s, type, array, i);
    }
}

/* Whether these strings are all printable ASCII without blanks, and have their margin. */
static bool are_bare_words(const struct ArrowArray *array, int64_t width, cd_range rows)
{
    const int64_t first = signed_at(array->buffers[1], width, rows.first),
                  end = signed_at(array->buffers[1], width, rows.end);
    if (end - first > INT32_MAX ||
        end + CD_CELL_MARGIN > signed_at(array->buffers[1], width, array->offset + array->length))
        return false;
    const char *text = array->buffers[2];
    for (int64_t at = first; at < end; at += (int64_t)sizeof(cd_bytes)) {
        const cd_bytes bytes = cd_load_bytes(text + at);
        if (cd_byte_mask(bytes | (bytes - '!')))
            return false;
    }
    return true;
}

int64_t cd_arrow_bare_levels(const cd_arrow_type *type, const struct ArrowArray *array)
{
    const struct ArrowArray *levels = array->dictionary;
    if (!type->dictionary || type->dictionary->layout != STRING || levels->null_count != 0 ||
        levels->length == 0 || levels->length > 4 * array->length)
        return 0;
    const int64_t width = type->dictionary->width, first = levels->offset,
                  size = signed_at(levels->buffers[1], width, first + levels->length);
    int64_t end = first + levels->length;
    while (end > first && signed_at(levels->buffers[1], width, end) + CD_CELL_MARGIN > size)
        end--;
    return are_bare_words(levels, width, (cd_range){first, end}) ? end - first : 0;
}

/* Takes the rows' cells while their codes are below `bare`. Returns the first row that is left. */
static inline int64_t look_up_levels(const struct ArrowArray *array, int64_t code_width, int64_t width,
                                     int64_t bare, cd_range rows, cd_cell *cell, size_t stride)
{
    const struct ArrowArray own = *array;
    const char *codes = own.buffers[1], *text = own.dictionary->buffers[2],
               *offsets = (const char *)own.dictionary->buffers[1] + own.dictionary->offset * width;
    for (; rows.first < rows.end; rows.first++, cell += stride) {
        const int64_t code = signed_at(codes, code_width, rows.first);
        if (is_null(&own, rows.first)) {
            *cell = no_cell();
            continue;
        }
        if ((uint64_t)code >= (uint64_t)bare)
            break;
        const int64_t first = signed_at(offsets, width, code);
        __builtin_prefetch(text + first, 0, 2);
        *cell = cd_text_cell(text + first, (size_t)(signed_at(offsets, width, code + 1) - first));
    }
    return rows.first;
}

/* Of the next block. The processor does not follow so many columns by itself. */
static void prefetch_strings(const struct ArrowArray *array, int64_t width, cd_range rows)
{
    enum { LINE = 64, MOST = 1024 };
    const char *offsets = array->buffers[1], *text = array->buffers[2];
    const int64_t end = CD_MIN(2 * rows.end - rows.first, array->offset + array->length),
                  first = signed_at(offsets, width, rows.end);
    const int64_t last = CD_MIN(first + CD_MIN(first - signed_at(offsets, width, rows.first), MOST),
                                signed_at(offsets, width, array->offset + array->length));
    for (int64_t at = rows.end * width; at < CD_MIN(end * width, rows.end * width + MOST); at += LINE)
        __builtin_prefetch(offsets + at);
    for (int64_t at = first; at < last; at += LINE)
        __builtin_prefetch(text + at);
}

/* Fills one column of a block. Notes the first column of each row whose text is not UTF-8. */
static void convert_column(scratch *s, const cd_table_file *file, const cd_table_worker *worker,
                           size_t column, cd_range rows, size_t *bad_columns)
{
    const cd_arrow_type *type = file->arrow.types[column];
    const struct ArrowArray *batch = &worker->chunk->batch,
                            array = *batch->children[file->arrow.children[column]];
    const int64_t shift = array.offset + batch->offset;
    const size_t stride = file->header.width;
    cd_cell *cell = worker->cells + column;
    if (type->layout == STRING &&
        are_bare_words(&array, type->width, (cd_range){shift + rows.first, shift + rows.end})) {
        const int64_t width = type->width;
        const char *offsets = array.buffers[1], *text = array.buffers[2];
        for (int64_t i = shift + rows.first, first = signed_at(offsets, width, i); i < shift + rows.end;
             i++, cell += stride) {
            const int64_t end = signed_at(offsets, width, i + 1);
            *cell = cd_text_cell(text + first, is_null(&array, i) ? 0 : (size_t)(end - first));
            first = end;
        }
        prefetch_strings(&array, width, (cd_range){shift + rows.first, shift + rows.end});
        return;
    }
    const int64_t bare = worker->chunk->bare_levels[column];
    for (int64_t row = rows.first; row < rows.end; row++) {
        const cd_range left = {shift + row, shift + rows.end};
        cell = worker->cells + (size_t)(row - rows.first) * stride + column;
        if (bare > 0) {
            /* The usual widths are constants, for speed. */
            row = (type->width == 4 && type->dictionary->width == 4
                       ? look_up_levels(&array, 4, 4, bare, left, cell, stride)
                       : look_up_levels(&array, type->width, type->dictionary->width, bare, left, cell,
                                        stride)) -
                  shift;
            if (row == rows.end)
                break;
            cell = worker->cells + (size_t)(row - rows.first) * stride + column;
        }
        *cell = type->layout == STRING && array.null_count == 0
                    ? string_cell(s, &array, type->width, shift + row)
                    : cell_at(s, type, &array, batch->offset + row);
        if (s->has_bad_text && bad_columns[row - rows.first] == 0)
            bad_columns[row - rows.first] = column + 1;
        s->has_bad_text = false;
    }
}

static bool is_empty_row(const cd_cell *cells, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (!cd_is_empty(&cells[i]))
            return false;
    return true;
}

static bool hand_on_block(cd_cell_reader *reader, const cd_table_file *file, size_t count,
                          const size_t *bad_columns, cd_input_piece *piece)
{
    const cd_table_worker *worker = &reader->workers[piece->worker];
    const cd_header *header = &file->header;
    size_t first = 0;
    for (size_t row = 0; row < count; row++) {
        const size_t bad = bad_columns[row];
        /* A frame's rows are in step with the caller's arrays. */
        const bool is_empty = reader->options->needs_values && !reader->input->options.frame &&
                              is_empty_row(worker->cells + row * header->width, header->own);
        if (!bad && !is_empty)
            continue;
        if (!cd_hand_on(reader, file, first, row - first, false, piece) ||
            (bad &&
             (!cd_piece_reject(piece, worker->lines[row], "%s: the text is not UTF-8, or has a zero byte",
                               cd_title_of(header, bad - 1).text) ||
              !cd_hand_on(reader, file, row, 1, true, piece))))
            return false;
        first = row + 1;
    }
    return cd_hand_on(reader, file, first, count - first, false, piece);
}

void cd_convert_rows(cd_cell_reader *reader, const cd_table_file *file, cd_input_piece *piece)
{
    cd_table_worker *worker = &reader->workers[piece->worker];
    const size_t most_rows = (size_t)CD_MIN(worker->block_rows, worker->rows.end - worker->rows.first);
    size_t *bad_columns = cd_allocate(most_rows, sizeof *bad_columns, &piece->err);
    bool goes_on = bad_columns && cd_prepare_block(worker, &file->header, most_rows, &piece->err) == CD_OK;
    for (int64_t first = worker->rows.first; goes_on && first < worker->rows.end;
         first += worker->block_rows) {
        const cd_range rows = {first, CD_MIN(first + worker->block_rows, worker->rows.end)};
        cd_error failure = {0};
        scratch s = {.err = &failure};
        for (int64_t row = rows.first; row < rows.end; row++) {
            worker->lines[row - first] = (uint32_t)(row - worker->rows.first);
            bad_columns[row - first] = 0;
        }
        for (size_t column = 0; column < file->header.own && piece->err.status == CD_OK; column++) {
            if (file->arrow.types[column])
                convert_column(&s, file, worker, column, rows, bad_columns);
            if (failure.status != CD_OK)
                cd_fail(&piece->err, "%s: %s: %s", file->header.file, cd_title_of(&file->header, column).text,
                        failure.message);
        }
        goes_on = piece->err.status == CD_OK &&
                  hand_on_block(reader, file, (size_t)(rows.end - first), bad_columns, piece);
        cd_pool_free(&s.pool);
    }
    free(bad_columns);
}
