/* Whether the shards divide the columns or the rows. */
#pragma once

#include "dataset/dataset.h"
#include "device/batch.h"

/* Of all ranks. */
typedef struct {
    double features; /* may be an estimate */
    int64_t entries;
    bool has_values;
} cd_data_shape;

/* From this rank's batches, on the host. The features are within a few percent. */
cd_data_shape cd_shape_of_batches(cd_devices *devices, const cd_packed_batches *list);

/* Fails if that many rows are too many for any split that the devices may take. They need not be up. */
cd_status cd_check_row_count(cd_devices *devices, size_t rows, cd_error *err);

/* Once the devices are up and the rows counted: settles the split, and which rows this process and each of
 * its shards have. The shape is not read for one shard. */
cd_status cd_dataset_split(cd_dataset *data, cd_data_shape shape, cd_error *err);

/* Of any rank's shard. */
static inline cd_range cd_rows_of_shard(const cd_dataset *data, int shard)
{
    return data->splits_rows ? cd_share_of((int64_t)data->rows, shard, data->devices->total)
                             : (cd_range){0, (int64_t)data->rows};
}
