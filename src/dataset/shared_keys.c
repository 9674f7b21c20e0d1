/* Gives every shard the keys of all, where they divide the rows. The entries stay as they are. */
#include "base/memory.h"
#include "dataset/shard.h"
#include "device/stage.h"

#include <stdlib.h>

typedef struct {
    uint64_t *keys; /* ascending */
    size_t count;
} key_set;

/* Frees `more`. */
static void merge_keys(key_set *set, key_set more, cd_error *err)
{
    uint64_t *merged = cd_allocate(set->count + more.count, sizeof *merged, err);
    size_t count = 0;
    for (size_t i = 0, j = 0; merged && more.keys && (i < set->count || j < more.count); count++) {
        const bool is_ours = j == more.count || (i < set->count && set->keys[i] <= more.keys[j]);
        merged[count] = is_ours ? set->keys[i++] : more.keys[j];
        j += j < more.count && more.keys[j] == merged[count];
    }
    free(set->keys);
    free(more.keys);
    *set = (key_set){merged, count};
    if (count > CD_MAX_KEYS)
        cd_fail(err, "more than %d distinct keys on one shard; --split columns divides them", CD_MAX_KEYS);
}

static key_set keys_of_process(const cd_dataset *data, cd_error *err)
{
    key_set all = {0};
    for (int shard = 0; shard < data->devices->count && err->status == CD_OK; shard++) {
        const cd_columns *x = &data->shards[shard];
        const key_set own = {cd_allocate((size_t)x->count, sizeof *own.keys, err), (size_t)x->count};
        if (own.keys)
            cd_device_read(data->devices->queues[shard], own.keys, x->keys, own.count * sizeof *own.keys);
        merge_keys(&all, own, err);
    }
    return all;
}

static key_set keys_of_ranks(const cd_ranks *ranks, key_set own, cd_error *err)
{
    key_set all = {0};
    for (int rank = 0; rank < ranks->count && err->status == CD_OK; rank++) {
        key_set theirs = {.count = own.count};
        ranks->broadcast(&theirs.count, sizeof theirs.count, rank);
        theirs.keys = rank == ranks->rank ? cd_copy_of(own.keys, own.count, sizeof *own.keys, err)
                                          : cd_allocate(theirs.count, sizeof *own.keys, err);
        if (theirs.keys)
            ranks->broadcast(theirs.keys, theirs.count * sizeof *theirs.keys, rank);
        merge_keys(&all, theirs, err);
    }
    free(own.keys);
    return all;
}

static void widen(cd_queue *queue, cd_columns *x, key_set all)
{
    cd_widen_columns_args args = {*x, *x};
    args.to.count = (int64_t)all.count;
    args.to.keys = cd_device_copy_of(queue, all.keys, all.count * sizeof *all.keys);
    args.to.start = cd_device_zeros(queue, all.count + 1, sizeof *x->start);
    args.to.total_length = cd_device_zeros(queue, all.count, sizeof *x->total_length);
    cd_run_widen_columns(queue, &args, args.to.count);
    queue->backend->release(queue, x->keys);
    queue->backend->release(queue, x->start);
    *x = args.to;
}

cd_status cd_share_keys(cd_dataset *data, cd_error *err)
{
    cd_devices *devices = data->devices;
    key_set all = keys_of_process(data, err);
    if (cd_devices_finish(devices, err) == CD_OK && devices->ranks)
        all = keys_of_ranks(devices->ranks, all, err);
    data->features = all.count;
    int64_t *lengths[CD_MAX_SHARDS];
    for (int shard = 0; shard < devices->count && err->status == CD_OK; shard++) {
        widen(devices->queues[shard], &data->shards[shard], all);
        lengths[shard] = data->shards[shard].total_length;
    }
    free(all.keys);
    if (err->status == CD_OK)
        cd_allreduce(devices, lengths, all.count);
    return err->status;
}
