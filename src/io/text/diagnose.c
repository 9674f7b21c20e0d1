#include "io/text/diagnose.h"

#include "io/tabular/arrow_abi.h"
#include "io/text/scan.h"

#include <strings.h>

enum { TAR_MAGIC_OFFSET = 257 };

static size_t count_of(char c, const char *at, const char *end)
{
    size_t count = 0;
    for (; at < end; at++)
        count += *at == c;
    return count;
}

static bool starts_with(const char *at, const char *prefix)
{
    return strncasecmp(at, prefix, strlen(prefix)) == 0;
}

static bool is_nan_or_infinity(const char *at)
{
    at = cd_skip_sign(at);
    const char *words[] = {"nan", "inf", "infinity"};
    for (size_t i = 0; i < CD_LENGTH(words); i++) {
        const char after = at[strlen(words[i])];
        if (starts_with(at, words[i]) && (cd_ends_field(after) || after == ':'))
            return true;
    }
    return false;
}

cd_status cd_diagnose_encoding(const cd_text *text, const char *line, cd_error *err)
{
    const char *end = cd_find_line_end(line, text->end);
    if (text->end - text->begin > TAR_MAGIC_OFFSET && starts_with(text->begin + TAR_MAGIC_OFFSET, "ustar") &&
        memchr(line, 0, (size_t)(end - line)))
        return cd_fail(err, "this is a tar archive; unpack it, or pipe it through tar -xO");
    const bool alternates = end - line >= 2 && !line[0] != !line[1] &&
                            (end - line < 4 || (!line[0] == !line[2] && !line[1] == !line[3]));
    if (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff") ||
        memcmp(line, "\0\0\xfe\xff", 4) == 0 || alternates)
        return cd_fail(err, "the text is UTF-16 or UTF-32; save it as UTF-8, or pipe it through iconv");
    for (const char *at = line; at < end; at++)
        if ((unsigned char)*at < ' ' && *at != '\t')
            return cd_fail(err, "the line has the control byte \\x%02x: the file is damaged, or is not text",
                           *at);
    if (memmem(line, (size_t)(end - line), "\xc2\xa0", 2))
        return cd_fail(err, "the line has a no-break space (U+00A0); use plain spaces or tabs");
    return CD_OK;
}

cd_status cd_diagnose_comment(const char *hash, cd_error *err)
{
    static const char *const errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",  "#NUM!",
                                         "#NAME?", "#NULL!",  "#SPILL!", "#CALC!", "#ERROR!"};
    for (size_t i = 0; i < CD_LENGTH(errors); i++) {
        const size_t length = strlen(errors[i]);
        if (strncmp(hash, errors[i], length) == 0 &&
            (cd_ends_field(hash[length]) || strchr(":,;", hash[length])))
            return cd_fail(err, "\"%s\" is a spreadsheet's error, in place of a number", errors[i]);
    }
    return CD_OK;
}

bool cd_comment_hides_entries(const char *hash)
{
    const char *key = cd_skip_blanks(cd_field_end(hash + 1)), *colon = cd_skip_digits(key);
    return colon > key && *colon == ':';
}

bool cd_looks_like_title(const char *field)
{
    double number;
    return !cd_scan_number(field, &number) && !is_nan_or_infinity(field);
}

static bool has_decimal_comma(const char *at)
{
    const char *digits = cd_skip_sign(at), *comma = cd_skip_digits(digits);
    if (*comma != ',' || !cd_is_digit(comma[1]))
        return false;
    double number;
    const char *end = cd_scan_number(comma + 1, &number);
    return cd_ends_field(*end) || *end == ':';
}

/* What the fields after a line's first look like. */
typedef struct {
    size_t count, entries;
    bool decimal_commas;
    const char *end;
} later_fields;

static later_fields count_later_fields(const char *first_end)
{
    later_fields later = {.end = first_end};
    for (const char *at; !cd_ends_fields(*(at = cd_skip_blanks(later.end))); later.count++) {
        later.end = cd_field_end(at);
        const char *colon = memrchr(at, ':', (size_t)(later.end - at));
        if (!colon)
            continue;
        double number;
        const char *value_end = cd_scan_number(colon + 1, &number);
        const bool comma = has_decimal_comma(colon + 1);
        later.decimal_commas |= comma;
        /* A time of day, before a comma in CSV, is not SLOT:KEY:VALUE. */
        later.entries +=
            cd_skip_digits(at) == colon ? comma || value_end == later.end : value_end == later.end;
    }
    return later;
}

static cd_status diagnose_labels(const char *field, const char *end, bool decimal_commas, cd_error *err)
{
    const cd_quoted labels = cd_quote(field, end);
    if (decimal_commas && has_decimal_comma(field))
        return cd_fail(err, "\"%s\" has a decimal comma; write numbers with a point", labels.text);
    return cd_fail(err, "\"%s\" is a list of labels, which needs --multi-label or a multi-label model%s",
                   labels.text,
                   has_decimal_comma(field) ? ", or has a decimal comma, where a point is needed" : "");
}

bool cd_looks_like_libsvm(const cd_text *text)
{
    for (const char *line = text->begin; line < text->end;
         line = cd_next_line(cd_find_line_end(line, text->end))) {
        const char *field = cd_first_field_of(line), *end = field;
        if (cd_ends_fields(*field))
            continue;
        double number;
        while ((end = cd_scan_number(end, &number)) && (*end == ',' || *end == ':'))
            end++;
        if (!end || !cd_ends_field(*end))
            return false;
        const later_fields later = count_later_fields(end);
        if (later.count > 0)
            return later.entries == later.count && !later.decimal_commas;
    }
    return false;
}

static cd_status fail_table(const char *kind, const char *aside, const char *advice, cd_error *err)
{
    return cd_fail(err, "this looks like %s, not libsvm text (LABEL KEY:VALUE ...)%s%s", kind, aside, advice);
}

cd_status cd_diagnose_line(const cd_text *text, const char *line, bool first, cd_read_for purpose,
                           cd_error *err)
{
    const char *advice =
        purpose == CD_FOR_NO_MODEL
            ? "; to read a table, name its label with --target, or use a model that was trained on one"
            : "; the model was trained on keys and values, and only one that was trained on a table reads "
              "tables";
    char head[8] = "";
    memcpy(head, line, sizeof head - 1);
    if (first && cd_arrow_format_of(head) != CD_NOT_ARROW)
        return fail_table(cd_arrow_format_of(head) == CD_PARQUET ? "Parquet" : "Arrow", "", advice, err);
    if (cd_diagnose_encoding(text, line, err) != CD_OK)
        return err->status;
    const char *field = cd_first_field_of(line), *field_end = cd_field_end(field);
    const later_fields later = count_later_fields(field_end);
    const bool words = cd_looks_like_title(field), comma = count_of(',', field, field_end) > 0;
    if (later.entries > 0) {
        if (*field == '"')
            return fail_table("CSV with quoted lines", "; remove the quotes", "", err);
        return comma && !words ? diagnose_labels(field, field_end, later.decimal_commas, err) : CD_OK;
    }
    if (count_of(':', field, field_end) > 0 && !words && !comma && !count_of(';', field, field_end))
        return CD_OK; /* The first field is an entry, or has a weight. */
    if (first && *field == '{')
        return fail_table("JSON", starts_with(field, "{\"learner\"") ? "; name a model with -m" : "", "",
                          err);
    if (first && starts_with(field, "solver_type"))
        return cd_fail(err, "this is a model of LIBLINEAR, not data; name it with -m");
    const bool title = first && words;
    const char *aside = title ? ", or like a title line" : "";
    if (later.count == 0 && has_decimal_comma(field))
        aside = ", or like a label with a decimal comma";
    const char *separated_end = title ? later.end : field_end;
    if (count_of(',', field, separated_end) + count_of(';', field, separated_end) > 0)
        return fail_table("CSV", aside, advice, err);
    const bool colons = count_of(':', field_end, later.end) > 0;
    if (!colons && count_of('\t', field, later.end) > 0)
        return fail_table("TSV", aside, advice, err);
    if (title)
        return cd_fail(err, "\"%s\" looks like a title line; remove it, or start it with #",
                       cd_quote(field, later.end).text);
    if (first && !colons && later.count > 1)
        return fail_table("a table of numbers without keys", "", advice, err);
    return CD_OK;
}

cd_status cd_fail_number(const char *field, const char *at, const char *noun, cd_error *err)
{
    double number;
    const char *end = cd_scan_number(at, &number), *cause = "is not a number";
    if (cd_ends_field(*at))
        cause = "is missing";
    else if (is_nan_or_infinity(at))
        cause = "is NaN or infinite";
    else if (has_decimal_comma(at))
        cause = "has a decimal comma; write numbers with a point";
    else if (end && !cd_fits_float(number))
        cause = "is beyond the range of a float";
    else if (starts_with(at, "\xe2\x88\x92"))
        cause = "has a typographic minus (U+2212); write a plain -";
    return cd_fail(err, "the %s in \"%s\" %s", noun, cd_quote(field, cd_field_end(field)).text, cause);
}

cd_status cd_fail_key(const char *field, const char *at, cd_error *err)
{
    return cd_fail(err, "the key in \"%s\" is %s a whole number from 0 to 18446744073709551615",
                   cd_quote(field, cd_field_end(field)).text, *at == '-' ? "negative, and must be" : "not");
}
