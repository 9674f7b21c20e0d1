/* Makes text of unknown origin safe to show. */
#ifndef CD_CLI_TEXT_H
#define CD_CLI_TEXT_H

#include <stddef.h>

enum { CLI_ESCAPE_BYTES = 5 };

/* The length of the UTF-8 character that `text` starts with, or 0 if it is not one. */
size_t cli_character_length(const char *text);

/* Puts the first character of `text` in `shown`, or \xNN if that is a control character or not UTF-8.
 * Returns the rest of the text. */
const char *cli_escape_next(const char *text, char shown[CLI_ESCAPE_BYTES]);

#endif
