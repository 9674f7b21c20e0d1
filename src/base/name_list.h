/* Distinct strings, numbered in the order they were added. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum { CD_NO_NAME = -1 };

/* Owns its strings. A zeroed list is empty and may be freed. */
typedef struct {
    int count;
    char **names;
    int *slots; /* a hash table of positions + 1, twice as long as there is room in `names` */
    size_t slot_count;
} cd_name_list;

/* The position of the `size` bytes at `name`, none of which is 0, or else CD_NO_NAME. */
int cd_name_list_find(const cd_name_list *list, const char *name, size_t size);

/* The same, but a new name is added at the end. CD_NO_NAME on failure. */
int cd_name_list_add(cd_name_list *list, const char *name, size_t size, cd_error *err);

/* Adds all the names of `from`. */
cd_status cd_name_list_copy(const cd_name_list *from, cd_name_list *to, cd_error *err);

/* The names end to end, each with its zero, to be freed. NULL on failure. */
char *cd_name_list_pack(const cd_name_list *list, size_t *size, cd_error *err);

/* Adds those names, but no more than `most`. Returns whether they were all there, distinct and whole. */
bool cd_name_list_unpack(cd_name_list *list, const char *packed, size_t size, int most, cd_error *err);

void cd_name_list_free(cd_name_list *list); /* Leaves it zeroed. */
