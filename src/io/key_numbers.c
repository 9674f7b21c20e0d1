#include "io/key_numbers.h"

#include "core/host.h"
#include "core/key_slots.h"
#include "core/limits.h"

#include <stdlib.h>

enum { FIRST_CELLS = 1024 };

static uint32_t *find_cell(const cd_key_numbers *numbers, uint64_t key)
{
    const size_t mask = numbers->cell_count - 1;
    size_t cell = cd_first_slot(mask, key);
    while (numbers->cells[cell] && numbers->keys[numbers->cells[cell] - 1] != key)
        cell = cd_next_slot(mask, cell);
    return &numbers->cells[cell];
}

static cd_status grow(cd_key_numbers *numbers, cd_error *err)
{
    if (numbers->count >= CD_MAX_KEYS)
        return cd_fail(err, "there are more distinct keys than the limit of %d", CD_MAX_KEYS);
    const size_t cell_count = CD_MAX(2 * numbers->cell_count, FIRST_CELLS);
    size_t capacity = numbers->cell_count / 2;
    if (cd_reserve(&numbers->keys, &capacity, cell_count / 2, sizeof *numbers->keys, err) != CD_OK)
        return err->status;
    uint32_t *cells = cd_allocate(cell_count, sizeof *cells, err);
    if (!cells)
        return err->status;
    free(numbers->cells);
    numbers->cells = cells;
    numbers->cell_count = cell_count;
    for (uint32_t i = 0; i < numbers->count; i++)
        *find_cell(numbers, numbers->keys[i]) = i + 1;
    return CD_OK;
}

uint32_t cd_key_number(cd_key_numbers *numbers, uint64_t key, cd_error *err)
{
    if (2 * numbers->count >= numbers->cell_count && grow(numbers, err) != CD_OK)
        return 0;
    uint32_t *cell = find_cell(numbers, key);
    if (!*cell) {
        numbers->keys[numbers->count++] = key;
        *cell = (uint32_t)numbers->count;
    }
    return *cell - 1;
}

void cd_key_numbers_free(cd_key_numbers *numbers)
{
    free(numbers->keys);
    free(numbers->cells);
    *numbers = (cd_key_numbers){0};
}
