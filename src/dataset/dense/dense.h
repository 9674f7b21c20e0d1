/* Dense input, which goes to each shard as one matrix, and becomes entries only if a solver needs those. */
#pragma once

#include "dataset/dataset.h"
#include "io/tensor/dense_rows.h"

/* The devices must be up. `held_out` may be NULL. Leaves `*out` NULL, and the input to be read as rows,
 * unless it is large, and the shards are those of one process, have room for it and do not divide its
 * columns. */
cd_status cd_dataset_from_dense(cd_devices *devices, const cd_dense_rows *training,
                                const cd_dense_rows *held_out, cd_reservation reserved, cd_dataset **out,
                                cd_error *err);

/* Turns a dense dataset into the usual columns. Does nothing to any other. */
cd_status cd_dataset_make_sparse(cd_dataset *data, cd_error *err);
