/* What tables need of Unicode. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The first byte that is zero or starts no UTF-8 character, or `end`. */
const char *cd_find_bad_utf8(const char *at, const char *end);

/* Text whose case has been folded, and whose accents composed, with a zero after it. The memory is reused. It
 * starts zeroed, and `text` is given to free(). */
typedef struct {
    char *text;
    size_t size, capacity;
} cd_folded;

/* Of text that is not UTF-8, only the ASCII letters are folded. */
cd_status cd_fold(const char *text, size_t size, cd_folded *folded, cd_error *err);

/* The same, and evens out full-width letters, invisible characters, and kinds of space, dash and apostrophe.
 */
cd_status cd_fold_by_looks(const char *text, size_t size, cd_folded *folded, cd_error *err);

/* The size of the letter, digit or mark that valid text starts with, or 0 if it starts with none. */
size_t cd_letter_size(const char *text);

/* Likewise for a currency's sign. */
size_t cd_currency_size(const char *text, size_t size);

const char *cd_unicode_version(void);
