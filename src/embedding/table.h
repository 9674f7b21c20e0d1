/* The key table: 64-bit keys to rows of numbers, on the shards' devices.
 *
 * Nothing that it returns depends on the number of shards or on the backend. */
#pragma once

#include "embedding/lookup.h"
#include "io/model/embedding.h"

typedef struct {
    cd_shard_keys keys;
    cd_table_values values;
    int64_t capacity;  /* rows in `values`; those not handed out yet are zero */
    int64_t most_rows; /* a bound on the rows handed out, which spares asking the device */
} cd_table_shard;

typedef struct {
    cd_devices *devices;
    size_t width, row_bytes;
    cd_embedding source; /* zeroed if the shards hold the rows */
    cd_table_shard shards[CD_MAX_SHARDS];
} cd_table;

/* Copies `content` to the devices, on the devices' queues. Borrows `devices`, which must be ready and have
 * one rank. For content in place, a lone shard on the CPU holds nothing, fetches the rows of each pull, and
 * can only be read. NULL on failure. */
cd_table *cd_table_new(cd_devices *devices, const cd_embedding *content, cd_error *err);

/* Queues the search for each entry's row. An unknown key is counted, and reads as zeros.
 * Any number of lookups may pull from one table at once. */
void cd_table_pull(const cd_table *table, cd_lookup *lookup);

/* The same, but an unknown key gets a new row of zeros. The table must have keys, and no other user. */
void cd_table_pull_creating(cd_table *table, cd_lookup *lookup);

/* Stores [entries][width] numbers of the table's type, from the host, in the rows of the last pull, whose
 * keys must be distinct. Stages that push something else use the lookup's `pulled` rows directly. */
void cd_table_push(cd_table *table, cd_lookup *lookup, const void *values);

/* Sets `*keys`, ascending, and `*values`, [count][width] of the table's type, which the caller frees even
 * after a failure. Works on the devices' queues. */
cd_status cd_table_export(const cd_table *table, size_t *count, uint64_t **keys, void **values,
                          cd_error *err);

void cd_table_free(cd_table *table); /* Accepts NULL. */
