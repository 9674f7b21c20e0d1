/* A caller's matrix of any strides, which is read by the backend that holds it. */
#pragma once

#include "device/backend.h"
#include "io/tensor/strided_stages.h"

typedef struct {
    const cd_backend *backend;
    int device;
    const void *cells; /* at row 0 and column 0 */
    cd_dtype type;
    cd_strides strides;
    size_t columns;
} cd_strided;

typedef struct {
    size_t entries;   /* values that are not 0 */
    size_t first_bad; /* row with a value that is not finite as a float, or else `end` */
} cd_strided_totals;

static inline bool cd_strided_lies_on(const cd_strided *matrix, const cd_queue *queue)
{
    return matrix->backend == queue->backend && matrix->device == queue->device;
}

/* Writes the rows `first` to `end` - 1 as floats, on the queue's device, where the matrix must lie. Waits. */
cd_strided_totals cd_strided_convert(const cd_strided *matrix, cd_queue *queue, size_t first, size_t end,
                                     float *to, cd_strides strides);

/* Brings rows to the host. */
typedef struct cd_strided_reader cd_strided_reader;

/* Borrows the matrix. NULL on failure. */
cd_strided_reader *cd_strided_open(const cd_strided *matrix, cd_error *err);

/* Writes them row by row. Safe on many threads. Returns `first_bad`, or `first` after a failure. */
size_t cd_strided_read(cd_strided_reader *reader, size_t first, size_t end, float *out, cd_error *err);

void cd_strided_close(cd_strided_reader *reader); /* Accepts NULL. */
