#include "io/libsvm.h"

#include "io/diagnose.h"
#include "io/scan.h"

/* The functions that read a field return its end, or NULL after a failure. */
typedef struct {
    const cd_text *text;
    const cd_input_options *options;
    bool starts_file;
    cd_row_buffer *out;
    const char *line;
    uint64_t last_key;
    bool unsorted; /* so that the row may repeat a key */
    cd_error *err;
} parser;

/* First blames the kind of file, if the line gives that away. A later message then changes nothing. */
static void diagnose(const parser *p)
{
    cd_diagnose_line(p->text, p->line, p->starts_file && p->out->rows == 0, p->err);
}

static const char *refuse(const parser *p, const char *field, const char *what)
{
    diagnose(p);
    cd_fail(p->err, "\"%s\" %s", cd_quote(field, cd_field_end(field)).text, what);
    return NULL;
}

/* Reads a number that ends its field, or else that `also_before` follows. */
static inline const char *read_number(const parser *p, const char *field, const char *at, const char *noun,
                                      char also_before, double *number)
{
    const char *end = cd_scan_number(at, number);
    if (end && (cd_ends_field(*end) || *end == also_before) && cd_fits_float(*number))
        return end;
    diagnose(p);
    cd_fail_number(field, at, noun, p->err);
    return NULL;
}

static const char *read_label(const parser *p, const char *field)
{
    double label, weight = 1;
    const char *end = read_number(p, field, field, "label", ':', &label);
    if (end && *end == ':') {
        if (p->options->first_field == CD_FIRST_FIELD_PLAIN_LABEL)
            return refuse(p, field,
                          "could be LABEL:WEIGHT or KEY:VALUE: give --weighted-labels or --no-labels");
        end = read_number(p, field, end + 1, "weight", ' ', &weight);
        if (end && weight < 0)
            return refuse(p, field, "has a negative weight");
    }
    if (!end)
        return NULL;
    p->out->labels[p->out->rows] = label + 0.0; /* -0 and 0 are one class. */
    p->out->weights[p->out->rows] = weight;
    p->out->has_weights |= weight != 1;
    return end;
}

static void add_entry(parser *p, uint64_t key, float value)
{
    cd_row_buffer *out = p->out;
    p->unsorted |= key <= p->last_key && out->entries > out->start[out->rows];
    p->last_key = key;
    out->key_bits |= key;
    out->has_values |= value != 1;
    out->keys[out->entries] = key;
    out->values[out->entries++] = value;
}

static const char *refuse_key(const parser *p, const char *field, const char *key)
{
    diagnose(p);
    cd_fail_key(field, key, p->err);
    return NULL;
}

static const char *read_bare_key(parser *p, const char *field)
{
    uint64_t key;
    const char *end = cd_scan_key(field, &key);
    if (!end || !cd_ends_field(*end))
        return refuse_key(p, field, field);
    add_entry(p, key, 1);
    return end;
}

static const char *read_qid(const parser *p, const char *field)
{
    const char *sign = field + strlen("qid:"), *digits = sign + (*sign == '-' || *sign == '+');
    const char *end = cd_skip_digits(digits);
    return end > digits && cd_ends_field(*end) ? end
                                               : refuse(p, field, "does not have a whole number as its qid");
}

/* Any KEY:VALUE, SLOT:KEY:VALUE or qid:N. */
static const char *read_entry(parser *p, const char *field)
{
    uint64_t key;
    const char *colon = cd_scan_key(field, &key);
    if (!colon || *colon != ':') {
        if (memcmp(field, "qid:", strlen("qid:")) == 0)
            return read_qid(p, field);
        if (memchr(field, ':', (size_t)(cd_field_end(field) - field)))
            return refuse_key(p, field, field);
        return refuse(p, field, "is not KEY:VALUE");
    }
    if (*cd_skip_digits(colon + 1) == ':') {
        if (key > UINT32_MAX)
            return refuse(p, field, "has a slot beyond the largest, 4294967295");
        if (p->options->keep_slots)
            p->out->slots[p->out->entries] = (uint32_t)key;
        const char *digits = colon + 1;
        colon = cd_scan_key(digits, &key);
        if (!colon)
            return refuse_key(p, field, digits);
    } else if (p->options->keep_slots) {
        return refuse(p, field, "has no slot: expected SLOT:KEY:VALUE");
    }
    double value;
    const char *end = read_number(p, field, colon + 1, "value", ' ', &value);
    if (end)
        add_entry(p, key, (float)value);
    return end;
}

static inline uint32_t space_mask(const char *at)
{
    return cd_byte_mask((cd_bytes)(cd_load_bytes(at) <= ' '));
}

/* Reads a value from `at` to `end` that is [-]DIGITS[.DIGITS] with few digits. `others` has a bit for each of
 * its bytes that is no digit, and for `end`. One division of exact doubles rounds as strtod does. */
static inline bool read_short_value(const char *at, const char *end, uint32_t others, float *value)
{
    const uint32_t negative = *at == '-';
    others -= negative;
    const char *point = at + __builtin_ctz(others);
    const size_t whole_count = (size_t)(point - at) - negative;
    const size_t fraction_count = (size_t)(end - point) - (point != end);
    others &= others - 1;
    if ((others & (others - 1)) || (others && *point != '.') || whole_count - 1 >= 7 || fraction_count > 8)
        return false;
    const uint64_t whole = whole_count == 1 ? (uint64_t)(point[-1] & 15) : cd_digits8(point, whole_count);
    const uint64_t digits = whole * cd_integer_powers[fraction_count] + cd_digits8(end, fraction_count);
    const float size = (float)((double)(int64_t)digits / cd_powers[fraction_count]);
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits |= negative << 31;
    memcpy(value, &bits, sizeof bits);
    return true;
}

/* The fast path, where nearly all the time goes: KEY:VALUE entries under 32 bytes with one space between.
 * Only finding the next space stands between one entry and the next, so that their conversions overlap.
 * Stops at the line's end, or at a field that it leaves to read_entry, which also has the messages. */
static const char *read_common_entries(parser *p, const char *at)
{
    cd_row_buffer *out = p->out;
    uint64_t *keys = out->keys, last_key = p->last_key, key_bits = 0;
    float *values = out->values;
    size_t entries = out->entries, descents = 0;
    const size_t first = entries;
    for (;;) {
        uint32_t spaces = space_mask(at), digits = cd_digit_mask(at);
        if (!spaces) {
            spaces = space_mask(at + 16) << 16;
            digits |= cd_digit_mask(at + 16) << 16;
            if (!spaces)
                break;
        }
        const size_t key_size = (unsigned)__builtin_ctz(~digits);
        const char *colon = at + key_size, *end = at + (unsigned)__builtin_ctz(spaces);
        uint64_t key;
        if (*colon != ':' || key_size == 0 || !cd_digits(colon, key_size, &key))
            break;
        const bool goes_on = __builtin_expect(*end == ' ', 1) || *end == '\t';
        if (!goes_on && !cd_is_line_end(*end))
            break;
        if (end - colon == 2 && colon[1] == '1') {
            values[entries] = 1;
        } else {
            const uint32_t others = (~digits & (spaces ^ (spaces - 1))) >> (key_size + 1);
            if (!read_short_value(colon + 1, end, others, &values[entries])) {
                double value;
                if (cd_scan_number(colon + 1, &value) != end || !cd_fits_float(value))
                    break;
                values[entries] = (float)value;
            }
            if (!out->has_values)
                out->has_values = values[entries] != 1;
        }
        keys[entries++] = key;
        key_bits |= key;
        descents += key <= last_key;
        last_key = key;
        at = end;
        if (!goes_on)
            break;
        at++;
    }
    /* A row's first key has nothing to descend from. */
    p->unsorted |=
        descents > (entries > first && first == out->start[out->rows] && keys[first] <= p->last_key);
    p->last_key = last_key;
    out->entries = entries;
    out->key_bits |= key_bits;
    return at;
}

/* Returns where the line's fields end. */
static const char *read_entries(parser *p, const char *at)
{
    const bool bare_keys = p->options->first_field == CD_FIRST_FIELD_KEY;
    const bool merges = !bare_keys && !p->options->keep_slots;
    p->unsorted = false;
    for (bool try_common = merges; at;) {
        const char *field = cd_skip_blanks(at);
        if (try_common) {
            at = read_common_entries(p, field);
            try_common =
                at != field || !cd_is_digit(*at); /* Where it cannot start, the rest is likely alike. */
            field = cd_skip_blanks(at);
        }
        if (cd_ends_fields(*field))
            return merges && p->unsorted && cd_row_buffer_merge(p->out, p->err) != CD_OK ? NULL : field;
        at = bare_keys ? read_bare_key(p, field) : read_entry(p, field);
    }
    return NULL;
}

static cd_status keep_comment(const parser *p, const char *hash, const char *end)
{
    const char *begin = cd_skip_blanks(hash + 1);
    while (end > begin && cd_is_blank(end[-1]))
        end--;
    return cd_row_buffer_comment(p->out, begin, (size_t)(end - begin), p->err);
}

static bool has_labels(const cd_input_options *options)
{
    return options->first_field == CD_FIRST_FIELD_LABEL || options->first_field == CD_FIRST_FIELD_PLAIN_LABEL;
}

/* Returns the line's end. */
static const char *read_line(parser *p, uint32_t line)
{
    cd_row_buffer *out = p->out;
    const char *at = cd_first_field_of(p->line);
    const bool labelled = has_labels(p->options);
    const bool only_a_mark = at == p->text->end && *p->line == '\xef';
    if (labelled ? cd_ends_fields(*at) : only_a_mark)
        return cd_find_line_end(at, p->text->end);
    if (out->rows + 2 > out->row_capacity && cd_row_buffer_reserve_rows(out, out->rows + 1, p->err) != CD_OK)
        return NULL;
    at = read_entries(p, labelled ? read_label(p, at) : at);
    if (!at)
        return NULL;
    cd_row_buffer_end_row(out, line);
    if (*at != '#')
        return at;
    const char *end = cd_find_line_end(at, p->text->end);
    return p->options->keep_comments && keep_comment(p, at, end) != CD_OK ? NULL : end;
}

cd_status cd_parse_libsvm(const cd_text *text, const cd_input_options *options, bool starts_file,
                          cd_row_buffer *buffer, cd_rows *rows, uint32_t *lines, cd_error *err)
{
    const size_t size = (size_t)(text->end - text->begin);
    const size_t least_entry = options->first_field == CD_FIRST_FIELD_KEY ? strlen("1 ") : strlen("1:1 ");
    parser p = {.text = text, .options = options, .starts_file = starts_file, .out = buffer, .err = err};
    *lines = 0;
    if (cd_row_buffer_start(buffer, size / least_entry + 1, err) == CD_OK) {
        const char *end;
        for (p.line = text->begin; p.line < text->end && (end = read_line(&p, *lines)); ++*lines)
            p.line = cd_next_line(end);
    }
    *rows = cd_row_buffer_view(buffer, options->keep_comments);
    rows->bytes = size;
    rows->labels = has_labels(options) ? buffer->labels : NULL;
    rows->weights = buffer->has_weights ? buffer->weights : NULL;
    rows->slots = options->keep_slots ? buffer->slots : NULL;
    return text->too_long ? cd_fail_long_line(err) : err->status;
}
