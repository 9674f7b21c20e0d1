/* Builds one shard's columns on its device. Failures stay in the shard's queue. */
#pragma once

#include "dataset/dataset.h"

/* The shard's share of its device's memory, and of what is still unused there. */
size_t cd_shard_budget(const cd_devices *devices, int shard);
size_t cd_shard_unused_bytes(const cd_devices *devices, int shard);

/* Fails unless what is reserved for this many rows and columns fits the shard's budget. */
void cd_shard_check_room(const cd_dataset *data, int shard, const cd_columns *x);

typedef enum { CD_NO_ROOM, CD_ROOM_TO_STREAM, CD_ROOM_FOR_ALL } cd_room;

/* For columns of this shape, and what is reserved beside them. */
cd_room cd_shard_room(const cd_dataset *data, int shard, const cd_columns *x, bool has_values);

/* What is left of the budget beside the shard's columns, the solver's arrays and three optional
 * row arrays. */
size_t cd_shard_spare_bytes(const cd_dataset *data, int shard, int outputs);

/* The entries stay on the device if they fit beside `batch_bytes` now, and beside the solver later. */
void cd_shard_allocate_entries(cd_dataset *data, int shard, bool has_values, size_t batch_bytes);

/* These two come between cd_dataset_split and cd_dataset_complete.
 *
 * From batches on the device, in row order, which are spoiled. They take up `batch_bytes` of the budget. */
void cd_shard_from_batches(cd_dataset *data, int shard, const cd_batch *batches, size_t count,
                           size_t batch_bytes);

/* From columns on the host. */
void cd_shard_from_columns(cd_dataset *data, int shard, const cd_host_columns *columns);

void cd_shard_free(cd_queue *queue, cd_columns *x);

/* Once all shards have their entries: indexes them, sets the dataset's counts, and passes on any failure. */
cd_status cd_dataset_complete(cd_dataset *data, cd_error *err);

/* shared_keys.c: gives every shard the keys of all, and each column's total length. */
cd_status cd_share_keys(cd_dataset *data, cd_error *err);
