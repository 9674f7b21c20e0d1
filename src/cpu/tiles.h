/* What gather and scatter share. Taken one after another, columns miss the cache at nearly every row that
 * they touch. So those that are dense enough advance together, a tile of rows at a time, each from its own
 * cursor. */
#ifndef CD_CPU_TILES_H
#define CD_CPU_TILES_H

#include "cpu/cpu.h"

enum {
    CD_CPU_TILE_ROWS = 1 << 15, /* 256 KiB of a row vector */
    CD_CPU_CURSORS = 4096,      /* for each thread */
    CD_CPU_LOOKAHEAD = 4,       /* cursors */
};

static inline cd_range cd_share_of(int64_t count, int64_t part, int64_t parts)
{
    return (cd_range){count * part / parts, count * (part + 1) / parts};
}

static inline int64_t cd_likely_entries(cd_block block)
{
    return block.pieces.count * (CD_PIECE_ENTRIES / 2) + block.columns.count * (CD_SHORT_COLUMN / 2);
}

static inline bool cd_worth_threads(cd_block block)
{
    return cd_likely_entries(block) >= 1 << 16;
}

/* With fewer than eight entries a tile, coming back to a cursor costs more than the misses that it saves. */
static inline bool cd_worth_a_cursor(int64_t entries, int64_t rows)
{
    return rows > CD_CPU_TILE_ROWS && entries * (CD_CPU_TILE_ROWS / 8) >= rows;
}

/* The processor's own prefetching cannot follow so many streams. */
static inline void cd_prefetch_entries(const cd_columns *x, int64_t first)
{
    for (int64_t k = first; k < CD_MIN(first + 32, x->entries); k += 16) {
        __builtin_prefetch(x->row + k);
        if (x->value)
            __builtin_prefetch(x->value + k);
    }
}

#endif
