#include "io/libsvm/libsvm.h"

#include "base/memory.h"
#include "io/text/diagnose.h"
#include "io/text/scan.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The functions that read a field return its end, or NULL after a failure. */
typedef struct {
    const cd_text *text;
    const cd_input_options *options;
    bool starts_file;
    cd_row_buffer *out;
    const char *line;
    cd_error *err;
} parser;

/* First blames the kind of file, if the line gives that away. A later message then changes nothing. */
static void diagnose(const parser *p)
{
    cd_diagnose_line(p->text, p->line, p->starts_file && p->out->rows == 0, p->options->purpose, p->err);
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
    double label = *field - '0', weight = 1;
    const bool one_digit = cd_is_digit(*field) && field[1] == ' ';
    const char *end = one_digit ? field + 1 : read_number(p, field, field, "label", ':', &label);
    if (end && *end == ':') {
        if (p->options->first_field == CD_FIRST_FIELD_PLAIN_LABEL)
            return refuse(p, field,
                          p->options->needs_labels
                              ? "could be LABEL:WEIGHT, or the KEY:VALUE of a row with no label: for the "
                                "first, give --weighted-labels"
                              : "could be LABEL:WEIGHT or KEY:VALUE: give --weighted-labels or --no-labels");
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

static const char *read_label_list(const parser *p, const char *field)
{
    cd_row_buffer *out = p->out;
    const char *end = cd_field_end(field);
    const size_t first = (size_t)out->list_start[out->rows], size = (size_t)(end - field);
    size_t count = 0;
    if (size == 0 || memchr(field, ':', size))
        end = field;
    else if (cd_reserve(&out->listed_labels, &out->listed_capacity, first + size, sizeof(double), p->err) !=
             CD_OK)
        return NULL;
    for (const char *at = field; end > field && at <= end; at++, count++) {
        double label;
        at = cd_scan_number(at, &label);
        if (!at || (at < end && *at != ',') || !cd_fits_float(label))
            return refuse(p, field, "is not a list of finite numbers, with commas between them");
        out->listed_labels[first + count] = label + 0.0;
    }
    count = count > 1 ? cd_tidy_label_list(out->listed_labels + first, count) : count;
    out->list_start[out->rows + 1] = (int64_t)(first + count);
    out->labels[out->rows] = 0;
    out->weights[out->rows] = 1;
    return end;
}

static void add_entry(const parser *p, uint64_t key, float value)
{
    p->out->keys[p->out->entries] = key;
    p->out->values[p->out->entries++] = value;
}

static const char *refuse_key(const parser *p, const char *field, const char *key)
{
    diagnose(p);
    cd_fail_key(field, key, p->err);
    return NULL;
}

static const char *read_bare_key(const parser *p, const char *field)
{
    uint64_t key;
    const char *end = cd_scan_key(field, &key);
    if (!end || !cd_ends_field(*end))
        return refuse_key(p, field, field);
    add_entry(p, key, 1);
    return end;
}

uint64_t cd_key_of_name(const char *name, size_t size)
{
    uint64_t key = 0;
    size_t i = 0;
    while (i < size && cd_is_digit(name[i]) && !__builtin_mul_overflow(key, 10, &key) &&
           !__builtin_add_overflow(key, name[i] - '0', &key))
        i++;
    return i == size ? key : XXH3_64bits(name, size);
}

static bool has_names(const char *line)
{
    const char *at = line;
    while (cd_is_digit(*at) || cd_is_blank(*at))
        at++;
    return !cd_is_line_end(*at) && !(*at == '#' && at > line && at[-1] == ' ');
}

/* A name may hold spaces and #. Returns the line's end. */
static const char *read_names(const parser *p, const char *at)
{
    if (cd_diagnose_encoding(p->text, p->line, p->err) != CD_OK)
        return NULL;
    const char *end = cd_find_line_end(at, p->text->end);
    const size_t size = (size_t)(end - p->line);
    if (p->starts_file && p->out->rows == 0 && memchr(p->line, ',', size) && !memchr(p->line, '=', size) &&
        !memchr(p->line, '\t', size)) {
        cd_fail(
            p->err,
            "\"%s\" looks like a header, but pull takes keys, or names between tabs; predict reads tables",
            cd_quote(p->line, end).text);
        return NULL;
    }
    while ((at = cd_skip_blanks(at)) < end) {
        const char *tab = memchr(at, '\t', (size_t)(end - at)), *after = tab ? tab : end;
        add_entry(p, cd_key_of_name(at, (size_t)(cd_trim_blanks(at, after) - at)), 1);
        at = after;
    }
    return cd_row_buffer_end_entries(p->out, false, p->err) == CD_OK ? end : NULL;
}

static const char *read_qid(const parser *p, const char *field)
{
    const char *digits = cd_skip_sign(field + strlen("qid:"));
    const char *end = cd_skip_digits(digits);
    return end > digits && cd_ends_field(*end) ? end
                                               : refuse(p, field, "does not have a whole number as its qid");
}

/* Any KEY:VALUE, SLOT:KEY:VALUE or qid:N. */
static const char *read_entry(const parser *p, const char *field)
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

/* Returns where the line's fields end. */
static const char *read_entries(const parser *p, const char *at)
{
    const bool bare_keys = p->options->first_field == CD_FIRST_FIELD_KEY;
    const bool merges = !bare_keys && !p->options->keep_slots;
    for (bool try_common = merges; at;) {
        const char *field = cd_skip_blanks(at);
        if (try_common) {
            at = cd_read_common_entries(field, p->out);
            try_common =
                at != field || !cd_is_digit(*at); /* Where it cannot start, the rest is likely alike. */
            field = cd_skip_blanks(at);
        }
        if (*field == '#' && cd_comment_hides_entries(field) && cd_diagnose_comment(field, p->err) != CD_OK)
            return NULL;
        if (cd_ends_fields(*field))
            return cd_row_buffer_end_entries(p->out, merges, p->err) == CD_OK ? field : NULL;
        at = bare_keys ? read_bare_key(p, field) : read_entry(p, field);
    }
    return NULL;
}

static cd_status keep_comment(const parser *p, const char *hash, const char *end)
{
    const char *begin = cd_skip_blanks(hash + 1);
    return cd_row_buffer_comment(p->out, begin, (size_t)(cd_trim_blanks(begin, end) - begin), p->err);
}

static bool has_labels(const cd_input_options *options)
{
    return options->first_field != CD_FIRST_FIELD_ENTRY && options->first_field != CD_FIRST_FIELD_KEY;
}

/* Returns the line's end. */
static const char *read_line(const parser *p, uint32_t line)
{
    cd_row_buffer *out = p->out;
    const char *at = cd_first_field_of(p->line);
    const bool labelled = has_labels(p->options);
    if (*at == '#' && !p->options->takes_names && cd_diagnose_comment(at, p->err) != CD_OK)
        return NULL;
    const bool only_a_mark = at == p->text->end && *p->line == '\xef';
    /* scikit-learn writes a row with neither labels nor entries as one space. */
    const bool lists = p->options->first_field == CD_FIRST_FIELD_LABEL_LIST;
    if (labelled ? cd_ends_fields(*at) && !(lists && cd_is_blank(*p->line) && *at != '#') : only_a_mark)
        return cd_find_line_end(at, p->text->end);
    if (out->rows + 2 > out->row_capacity && cd_row_buffer_reserve_rows(out, out->rows + 1, p->err) != CD_OK)
        return NULL;
    at = p->options->takes_names && has_names(at) ? read_names(p, at)
                                                  : read_entries(p, lists      ? read_label_list(p, at)
                                                                    : labelled ? read_label(p, at)
                                                                               : at);
    if (!at)
        return NULL;
    cd_row_buffer_end_row(out, line);
    if (*at != '#')
        return at;
    const char *end = cd_find_line_end(at, p->text->end);
    return p->options->keep_comments && keep_comment(p, at, end) != CD_OK ? NULL : end;
}

/* Follows the failure of a line. Returns the line's end, or NULL if the failure stands. */
static const char *skip_line(const parser *p, uint32_t line, cd_bad_rows *bad)
{
    cd_row_buffer *out = p->out;
    if (p->options->bad_rows == CD_BAD_ROWS_FAIL)
        return NULL;
    if (bad->count++ == 0) {
        bad->line = line;
        bad->cause = *p->err;
    }
    p->err->status = CD_OK;
    out->entries = out->start[out->rows];
    const char *end = cd_find_line_end(p->line, p->text->end);
    if (p->options->bad_rows == CD_BAD_ROWS_DROP)
        return end;
    if (cd_row_buffer_reserve_rows(out, out->rows + 1, p->err) != CD_OK)
        return NULL;
    out->labels[out->rows] = out->weights[out->rows] = 0;
    out->list_start[out->rows + 1] = out->list_start[out->rows];
    out->has_weights |= has_labels(p->options);
    cd_row_buffer_end_row(out, line);
    out->bad[out->rows - 1] = true;
    const char *hash = p->options->keep_comments ? memchr(p->line, '#', (size_t)(end - p->line)) : NULL;
    return hash && keep_comment(p, hash, end) != CD_OK ? NULL : end;
}

cd_status cd_parse_libsvm(const cd_text *text, const cd_input_options *options, bool starts_file,
                          cd_row_buffer *buffer, cd_parsed_text *parsed, cd_error *err)
{
    const size_t size = (size_t)(text->end - text->begin);
    const size_t least_entry = options->first_field == CD_FIRST_FIELD_KEY ? strlen("1 ") : strlen("1:1 ");
    parser p = {.text = text, .options = options, .starts_file = starts_file, .out = buffer, .err = err};
    *parsed = (cd_parsed_text){0};
    if (options->known_names && options->known_names->count > 0)
        return cd_fail(
            err, "the classes are strings, which libsvm text cannot hold; convert the rows to .csc, and "
                 "give their labels in a file");
    if (cd_row_buffer_start(buffer, size / least_entry + 1, err) == CD_OK) {
        for (p.line = text->begin; p.line < text->end; parsed->lines++) {
            const char *end = read_line(&p, parsed->lines);
            end = end ? end : skip_line(&p, parsed->lines, &parsed->bad);
            if (!end)
                break;
            p.line = cd_next_line(end);
        }
    }
    cd_rows *rows = &parsed->rows;
    *rows = cd_row_buffer_view(buffer, options->keep_comments);
    rows->bytes = size;
    rows->labels = has_labels(options) ? buffer->labels : NULL;
    if (options->first_field == CD_FIRST_FIELD_LABEL_LIST)
        rows->lists = (cd_label_lists){.start = buffer->list_start, .labels = buffer->listed_labels};
    rows->weights = buffer->has_weights ? buffer->weights : NULL;
    rows->bad = options->bad_rows == CD_BAD_ROWS_FLAG ? buffer->bad : NULL;
    rows->slots = options->keep_slots ? buffer->slots : NULL;
    return text->too_long ? cd_fail_long_line(text, err) : err->status;
}
