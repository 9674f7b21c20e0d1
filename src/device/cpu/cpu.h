/* The parts of the OpenMP backend; device/backend.h says what each does. No result depends on the threads. */
#pragma once

#include "device/backend.h"

/* With fewer items than this, waking the threads costs more than it saves. */
enum { CD_CPU_PARALLEL_ITEMS = 8192 };

/* For loops over lanes, with all that they call: compiled also for the wider vectors of later processors. */
#if defined(__x86_64__) && !defined(__clang__)
#define CD_VECTORISED __attribute__((flatten, target_clones("arch=x86-64-v3", "default")))
#else
#define CD_VECTORISED __attribute__((flatten))
#endif

typedef struct {
    cd_queue queue;       /* first, so that a cd_queue pointer leads here */
    cd_buffer spare_sums; /* for scatters; all 0 between them, as this backend allocates zeros */
    cd_buffer long_columns, partial_sums;
} cd_cpu_queue;

static inline bool cd_cpu_failed(const cd_queue *queue)
{
    return queue->error.status != CD_OK;
}

void cd_cpu_run(cd_queue *queue, int stage, const void *arguments, int64_t count, void *totals);
void cd_cpu_run_lanes(cd_queue *queue, int stage, const void *arguments, cd_lane_shape shape,
                      cd_lane_sums *totals);
void cd_cpu_claim_keys(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table);
void cd_cpu_transpose(cd_queue *queue, const cd_batch *batches, size_t count, const cd_key_slots *table,
                      const cd_columns *x);
void cd_cpu_gather(cd_queue *queue, const cd_gather *gather);
void cd_cpu_scatter(cd_queue *queue, const cd_scatter *scatter);
void cd_cpu_multiply(cd_queue *queue, const cd_product *product);
void cd_cpu_multiply_sparse(cd_queue *queue, const cd_sparse_product *product);
