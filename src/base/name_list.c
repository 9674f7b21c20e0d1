#include "base/name_list.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FIRST_SLOTS = 16 };

/* The name's slot, or the empty one where it would go. */
static int *slot_of(const cd_name_list *list, const char *name, size_t size)
{
    for (size_t at = XXH3_64bits_withSeed(name, size, cd_table_salt());; at++) {
        int *slot = &list->slots[at & (list->slot_count - 1)];
        if (*slot == 0 || (strncmp(list->names[*slot - 1], name, size) == 0 && !list->names[*slot - 1][size]))
            return slot;
    }
}

int cd_name_list_find(const cd_name_list *list, const char *name, size_t size)
{
    return list->count > 0 ? *slot_of(list, name, size) - 1 : CD_NO_NAME;
}

static cd_status grow(cd_name_list *list, cd_error *err)
{
    size_t room = list->slot_count / 2;
    const size_t slot_count = room > 0 ? 2 * list->slot_count : FIRST_SLOTS;
    if (cd_reserve(&list->names, &room, slot_count / 2, sizeof *list->names, err) != CD_OK)
        return err->status;
    int *slots = cd_allocate(slot_count, sizeof *slots, err);
    if (!slots)
        return CD_FAILED;
    free(list->slots);
    list->slots = slots;
    list->slot_count = slot_count;
    for (int i = 0; i < list->count; i++)
        *slot_of(list, list->names[i], strlen(list->names[i])) = i + 1;
    return CD_OK;
}

int cd_name_list_add(cd_name_list *list, const char *name, size_t size, cd_error *err)
{
    if ((size_t)list->count == list->slot_count / 2 && grow(list, err) != CD_OK)
        return CD_NO_NAME;
    int *slot = slot_of(list, name, size);
    char *copy = *slot == 0 ? cd_allocate(size + 1, 1, err) : NULL;
    if (copy) {
        list->names[list->count++] = memcpy(copy, name, size);
        *slot = list->count;
    }
    return *slot - 1;
}

cd_status cd_name_list_copy(const cd_name_list *from, cd_name_list *to, cd_error *err)
{
    for (int i = 0; i < from->count && err->status == CD_OK; i++)
        cd_name_list_add(to, from->names[i], strlen(from->names[i]), err);
    return err->status;
}

char *cd_name_list_pack(const cd_name_list *list, size_t *size, cd_error *err)
{
    *size = 0;
    for (int i = 0; i < list->count; i++)
        *size += strlen(list->names[i]) + 1;
    char *packed = cd_allocate(*size, 1, err), *end = packed;
    for (int i = 0; packed && i < list->count; i++)
        end = stpcpy(end, list->names[i]) + 1;
    return packed;
}

bool cd_name_list_unpack(cd_name_list *list, const char *packed, size_t size, int most, cd_error *err)
{
    for (size_t at = 0; at < size;) {
        const size_t length = strnlen(packed + at, size - at);
        const int position = list->count;
        if (position == most || at + length == size ||
            cd_name_list_add(list, packed + at, length, err) != position)
            return false;
        at += length + 1;
    }
    return true;
}

void cd_name_list_free(cd_name_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    free(list->slots);
    *list = (cd_name_list){0};
}
