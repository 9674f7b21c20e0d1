/* Which shard owns which keys, and getting each entry to its owner. */
#pragma once

#include "comm/devices.h"
#include "device/batch.h"

enum { CD_BUCKETS = 4096 };

/* Keys are hashed into buckets, and buckets are assigned by their entries: with plain hashing, a few very
 * long columns unbalance the shards. */
typedef struct {
    int64_t entries[CD_BUCKETS];
    int owner[CD_BUCKETS];
} cd_buckets;

static inline size_t cd_bucket_of(uint64_t key)
{
    return cd_hash_pair(CD_BUCKETS, key) % CD_BUCKETS;
}

/* Sets each bucket's owner from the entry counts: the fullest first, each to the emptiest shard. */
cd_status cd_buckets_assign(cd_buckets *buckets, int shards, cd_error *err);

/* How items of some kind travel between ranks. */
typedef struct {
    void *context;
    /* Writes those for shards[0] to shards[1] - 1, unless `message` is NULL. Returns their size. */
    size_t (*write)(const void *context, const int shards[2], char *message);
    /* Takes one item, whose bytes stay where they are. Returns its size. */
    size_t (*read)(void *context, char *bytes, cd_error *err);
} cd_courier;

/* One exchange among all ranks. Once the messages are written, `spent` of the arenas are freed; then the
 * first takes what arrives. */
cd_status cd_send_to_owners(cd_devices *devices, cd_courier courier, cd_arena *arenas, int spent,
                            cd_error *err);

/* Replaces this rank's batches, on the host, by those of its own shards, from all ranks. Their bytes move to
 * new memory: `arenas`, one for each worker, are freed and refilled. */
cd_status cd_partition_batches(cd_devices *devices, cd_packed_batches *list, cd_arena *arenas, int workers,
                               cd_error *err);
