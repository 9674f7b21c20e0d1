/* The small text files that options name. They are read as data is: "-" is standard input, and compression,
 * a byte-order mark and any kind of line end change nothing. Blank and comment lines are skipped. */
#pragma once

#include "io/text/line_reader.h"
#include "model/model.h"

#include <stdint.h>

typedef enum {
    CD_ANY_FINITE,
    CD_NOT_NEGATIVE, /* and finite */
    CD_WHOLE,        /* an integer of either sign */
    CD_MAY_BE_INFINITE,
} cd_number_rule;

/* Reads the `count` numbers that end a line, which may be the `first`. Returns NULL on failure, with a
 * message that may say what was `expected`. */
const char *cd_read_line_numbers(const cd_line_reader *lines, bool first, const char *expected,
                                 const char *at, cd_number_rule rule, double *numbers, int count,
                                 cd_error *err);

/* One number a row: the file `name`, or else an array, which messages call `name`. A zeroed one is absent. */
typedef struct {
    const char *name;
    const double *array;
    size_t count;
} cd_numbers;

/* Those numbers in memory, as far as they are needed. A zeroed list is empty, and may be read or freed. */
typedef struct {
    const char *name;
    double *numbers;
    size_t count, capacity;
    struct cd_number_file *file; /* NULL once it has ended */
} cd_number_list;

cd_status cd_number_list_open(cd_number_list *list, cd_numbers source, cd_number_rule rule, cd_error *err);

/* Reads on until the list has `wanted` numbers, or to the end. Lowering its `count` first drops some. */
cd_status cd_number_list_read(cd_number_list *list, size_t wanted, cd_error *err);

void cd_number_list_free(cd_number_list *list);

/* Lines of KEY NUMBER or of KEY LOW HIGH, for a `width` of 1 or 2. A key on two lines is an error. Of two
 * numbers, the first may not be the larger, nor +inf, and the second not -inf. */
cd_status cd_read_keyed_numbers(const char *path, int width, cd_number_rule rule, cd_keyed_numbers *table,
                                cd_error *err);

void cd_keyed_numbers_free(cd_keyed_numbers *table);

/* Lines of KEY<TAB>NAME. A key on two lines is an error. */
typedef struct cd_names cd_names;

cd_status cd_read_names(const char *path, cd_names **read, cd_error *err);

/* Adds a name for a key above all that it has. `*names` starts as NULL. */
cd_status cd_names_append(cd_names **names, uint64_t key, const char *name, cd_error *err);

/* The rest of the key's line without outer blanks (it may hold control characters), or NULL. */
const char *cd_names_find(const cd_names *names, uint64_t key);

void cd_names_free(cd_names *names); /* Accepts NULL. */
