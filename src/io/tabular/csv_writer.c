#include "io/tabular/csv_writer.h"

#include "io/tabular/spelling.h"

static bool is_formula(const char *text, size_t size)
{
    const cd_cell cell = cd_trim_cell(text, size);
    if (cell.size == 0 || !strchr("=+-@", *cell.text))
        return false;
    return !cd_is_readable(cd_read_any_number(&cell)) && (cell.size > 1 || *cell.text == '=');
}

static bool needs_quotes(const char *text, size_t size, cd_cell_style style)
{
    /* Elsewhere a spreadsheet splits at semicolons or tabs, and a formula could start after one. */
    for (size_t i = 0; i < size && style.separator != '\t'; i++)
        if (text[i] == ',' || text[i] == '"' || text[i] == ';' || (unsigned char)text[i] < ' ')
            return true;
    return style.separator != '\t' && size > 0 && (*text == ' ' || text[size - 1] == ' ');
}

/* Writes the character at `*text`, and moves past it. */
static char *write_character(char *out, const char **text, const char *end, cd_cell_style style)
{
    const char *at = *text;
    const bool lays_out = *at == '\t' || *at == '\n' || *at == '\r';
    const bool is_c1 = *at == '\xc2' && end - at > 1 && (unsigned char)at[1] < 0xa0;
    const bool is_control = (unsigned char)*at < ' ' || *at == 0x7f || is_c1;
    *text += 1 + is_c1;
    if (lays_out ? style.separator == '\t' : is_control && !style.verbatim)
        return cd_escape(out, at, (size_t)(*text - at), CD_KEEP_ASCII);
    if (*at == '"' && style.separator != '\t')
        *out++ = '"';
    return mempcpy(out, at, (size_t)(*text - at));
}

static char *write_start(char *out, const char *text, size_t size, cd_cell_style style, bool *guarded)
{
    if (needs_quotes(text, size, style))
        *out++ = '"';
    if (!style.verbatim && is_formula(text, size)) {
        *out++ = '\'';
        *guarded = true;
    }
    return out;
}

char *cd_write_cell(char *out, const char *text, size_t size, cd_cell_style style, bool *guarded)
{
    const char *start = out;
    out = write_start(out, text, size, style, guarded);
    const bool is_quoted = out > start && *start == '"';
    for (const char *end = text + size; text < end;)
        out = write_character(out, &text, end, style);
    if (is_quoted)
        *out++ = '"';
    return out;
}

void cd_print_cell(FILE *out, const char *text, cd_cell_style style, bool *guarded)
{
    const char *end = text + strlen(text);
    char buffer[256], *used = write_start(buffer, text, strlen(text), style, guarded);
    const bool is_quoted = used > buffer && *buffer == '"';
    while (text < end) {
        if (used + cd_cell_room(2) > buffer + sizeof buffer) {
            (void)fwrite(buffer, 1, (size_t)(used - buffer), out);
            used = buffer;
        }
        used = write_character(used, &text, end, style);
    }
    if (is_quoted)
        *used++ = '"';
    (void)fwrite(buffer, 1, (size_t)(used - buffer), out);
}
