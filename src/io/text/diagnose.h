/* Says why a line of text was refused. No message here names the place. */
#pragma once

#include "io/text/lines.h"

/* Fails if the line shows that the file is not ASCII or UTF-8 text at all. */
cd_status cd_diagnose_encoding(const cd_text *text, const char *line, cd_error *err);

/* The model that rows are read for, on which the advice depends. */
typedef enum { CD_FOR_NO_MODEL, CD_FOR_MODEL_OF_KEYS } cd_read_for;

/* Fails if a refused line of libsvm text shows what the file really is. `first` is for a line before
 * any row. */
cd_status cd_diagnose_line(const cd_text *text, const char *line, bool first, cd_read_for purpose,
                           cd_error *err);

/* Whether the first line that has more than one field is a row of libsvm text. */
bool cd_looks_like_libsvm(const cd_text *text);

/* Fails if what would start a comment at `hash` is a spreadsheet's error, such as #N/A. */
cd_status cd_diagnose_comment(const char *hash, cd_error *err);

/* Whether the first word of a comment is followed by what looks like KEY:VALUE. */
bool cd_comment_hides_entries(const char *hash);

/* Whether a field is words where numbers should start. */
bool cd_looks_like_title(const char *field);

/* Each always fails, for the number or key at `at` within `field`. */
cd_status cd_fail_number(const char *field, const char *at, const char *noun, cd_error *err);
cd_status cd_fail_key(const char *field, const char *at, cd_error *err);
