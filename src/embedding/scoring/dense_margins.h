/* The margins of dense rows, as one matrix product in doubles for each piece. */
#pragma once

#include "comm/devices.h"
#include "device/rows.h"
#include "io/model/embedding.h"

typedef struct cd_dense_margins cd_dense_margins;

/* Works on the first shard of `devices`, which must be ready and have their BLAS open. Borrows them, and the
 * keys and weights of the model that `content` views. NULL on failure. */
cd_dense_margins *cd_dense_margins_new(cd_devices *devices, const cd_embedding *content, cd_error *err);

typedef struct {
    double *margins;           /* [rows][outputs], with no bias; they last until the worker's next call */
    uint64_t entries, unknown; /* cells that are not 0; those of them in columns that the model lacks */
} cd_dense_result;

/* On all workers at once. */
cd_status cd_dense_margins_find(cd_dense_margins *dense, int worker, const cd_rows *rows,
                                cd_dense_result *result, cd_error *err);

void cd_dense_margins_free(cd_dense_margins *dense); /* Accepts NULL. */
