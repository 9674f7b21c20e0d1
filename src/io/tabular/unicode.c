#include "io/tabular/unicode.h"

#include "base/memory.h"
#include "io/text/digits.h"

#include <stdlib.h>
#include <utf8proc.h>

/* Returns the character's size, or a negative number. */
static utf8proc_ssize_t decode(const char *text, size_t size, utf8proc_int32_t *character)
{
    return utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)size, character);
}

static const char *skip_ascii(const char *at, const char *end)
{
    for (; end - at >= 64; at += 64) {
        cd_bytes odd = {0};
        for (int i = 0; i < 64; i += 16)
            odd |= cd_load_bytes(at + i) | (cd_load_bytes(at + i) - 1);
        if (cd_byte_mask(odd))
            break;
    }
    while (at < end && (signed char)*at > 0)
        at++;
    return at;
}

const char *cd_find_bad_utf8(const char *at, const char *end)
{
    while ((at = skip_ascii(at, end)) < end) {
        utf8proc_int32_t character;
        const utf8proc_ssize_t size = *at ? decode(at, (size_t)(end - at), &character) : -1;
        if (size <= 0)
            break;
        at += size;
    }
    return at;
}

static cd_status fold(const char *text, size_t size, utf8proc_option_t more, cd_folded *folded, cd_error *err)
{
    utf8proc_uint8_t *mapped = NULL;
    if (skip_ascii(text, text + size) < text + size) {
        const utf8proc_ssize_t got =
            utf8proc_map((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)size, &mapped,
                         UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD | more);
        if (got == UTF8PROC_ERROR_NOMEM)
            return cd_fail(err, "out of memory");
        text = got >= 0 ? (const char *)mapped : text;
        size = got >= 0 ? (size_t)got : size;
    }
    const cd_status status = cd_reserve(&folded->text, &folded->capacity, size + 1, 1, err);
    if (status == CD_OK) {
        for (size_t i = 0; i < size; i++)
            folded->text[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] + 'a' - 'A' : text[i]);
        folded->text[folded->size = size] = 0;
    }
    free(mapped);
    return status;
}

cd_status cd_fold(const char *text, size_t size, cd_folded *folded, cd_error *err)
{
    return fold(text, size, 0, folded, err);
}

cd_status cd_fold_by_looks(const char *text, size_t size, cd_folded *folded, cd_error *err)
{
    return fold(text, size, UTF8PROC_COMPAT | UTF8PROC_IGNORE | UTF8PROC_LUMP, folded, err);
}

size_t cd_letter_size(const char *text)
{
    utf8proc_int32_t character;
    const utf8proc_ssize_t size = decode(text, 4, &character);
    const utf8proc_category_t category = size > 0 ? utf8proc_category(character) : UTF8PROC_CATEGORY_CN;
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO ? (size_t)size : 0;
}

size_t cd_currency_size(const char *text, size_t size)
{
    utf8proc_int32_t character;
    const utf8proc_ssize_t got = size > 0 ? decode(text, size, &character) : 0;
    return got > 0 && utf8proc_category(character) == UTF8PROC_CATEGORY_SC ? (size_t)got : 0;
}

const char *cd_unicode_version(void)
{
    return utf8proc_unicode_version();
}
