/* The shards of a run: which devices they are on, and how they add things up. */
#pragma once

#include "base/exact_sum.h"
#include "base/limits.h"
#include "comm/ranks.h"
#include "device/backend.h"

typedef enum { CD_DEVICE_AUTO, CD_DEVICE_CPU, CD_DEVICE_GPU } cd_device_choice;

/* What the shards divide, in training. */
typedef enum { CD_SPLIT_AUTO, CD_SPLIT_COLUMNS, CD_SPLIT_ROWS } cd_split;

enum { CD_ALL_GPUS = -1 };

typedef struct {
    cd_device_choice device;
    /* The shards of this process, on the CPU too. 0 is one, on the first usable GPU from gpus[0] on or,
     * under MPI, from this rank's own on. CD_ALL_GPUS is one on each usable GPU from gpus[0] on, or one on
     * the CPU. */
    int shard_count;
    int gpus[CD_MAX_SHARDS];
    size_t memory_limit; /* for each GPU; 0 for none */
    cd_split split;
    int64_t most_shard_rows;       /* 0 for CD_MAX_ROWS */
    bool exchanges;                /* so much that NCCL repays its start */
    const cd_ranks *ranks;         /* NULL for a lone process */
    const cd_backend *gpu_backend; /* NULL for cd_gpu_backend */
} cd_device_options;

/* How the shards reach each other. */
typedef enum { CD_ON_ONE_DEVICE, CD_BY_NCCL, CD_THROUGH_HOST } cd_route;

typedef struct {
    const cd_ranks *ranks;
    cd_split split; /* as asked for */
    int64_t most_shard_rows;

    /* The rest is to be read once cd_devices_await has succeeded. */
    const cd_backend *backend;
    int count;        /* shards in this process */
    int first, total; /* the number of its first shard, and the shards of all ranks */
    cd_queue *queues[CD_MAX_SHARDS];
    cd_error gpu_failure; /* why `auto` took the CPU for an input that was not small */
    bool has_no_driver;   /* and so was never meant to take a GPU */
    double start_seconds; /* spent starting the devices, in the background */
    cd_route route;
    cd_error lacks_nccl;                 /* why, if it would have been the route */
    uint64_t exchanges, exchanged_bytes; /* the bytes are those that all shards of all ranks have sent */
} cd_devices;

/* Returns at once. With CD_DEVICE_GPU, CUDA starts in the background. NULL on failure. */
cd_devices *cd_devices_new(const cd_device_options *options, cd_error *err);

/* Says that the input has at least this many uncompressed bytes, from any thread. Once that is no longer
 * small, `auto` starts CUDA in the background. Returns whether CUDA has been asked to start. */
bool cd_devices_expect(cd_devices *devices, uint64_t input_bytes);

/* Whether the GPUs are up, so that cd_devices_await would succeed without waiting. From any thread. */
bool cd_devices_has_gpus(cd_devices *devices);

/* Whether CUDA has been asked to start, and has neither come up nor failed yet. From any thread. */
bool cd_devices_is_starting(cd_devices *devices);

/* The most shards that the run can turn out to have. From any thread. */
int64_t cd_devices_most_shards(cd_devices *devices);

/* Settles the choice of device and waits for it. Any number of times, from any thread; under MPI, the first
 * time from each rank's main thread. */
cd_status cd_devices_await(cd_devices *devices, cd_error *err);

/* Calls `work` for each shard of this process: at the same time for those on different devices, which then
 * share the threads, and in turn for those on one. It must exchange nothing. */
void cd_devices_each(cd_devices *devices, void (*work)(void *context, int shard), void *context);

/* Waits for all shards, and passes on the first failure. */
cd_status cd_devices_finish(cd_devices *devices, cd_error *err);

static inline bool cd_devices_failed(const cd_devices *devices)
{
    for (int shard = 0; shard < devices->count; shard++)
        if (devices->queues[shard]->error.status != CD_OK)
            return true;
    return false;
}

/* Each makes each shard's vector, on its device, the sum over all shards of all ranks, or else their largest.
 * All get the same bits, and so does another run with the same shards. Only CD_THROUGH_HOST waits. */
void cd_allreduce(cd_devices *devices, int64_t *const vectors[], size_t count);
void cd_allreduce_doubles(cd_devices *devices, double *const vectors[], size_t count);
void cd_allreduce_floats(cd_devices *devices, float *const vectors[], size_t count); /* which is even */
void cd_allreduce_largest(cd_devices *devices, double *const vectors[], size_t count);
void cd_allreduce_totals(cd_devices *devices, cd_exact_sums *const totals[], int count);

/* The same for host numbers over the ranks, if there are any. For doubles, the devices must be up. */
void cd_allreduce_on_host(cd_devices *devices, int64_t *numbers, size_t count);
void cd_allreduce_doubles_on_host(cd_devices *devices, double *numbers, size_t count);
void cd_allreduce_largest_on_host(cd_devices *devices, double *numbers, size_t count);

/* Whether any rank says so. Ranks must agree on whatever depends on a clock. */
bool cd_any_rank(cd_devices *devices, bool says_so);

void cd_devices_free(cd_devices *devices); /* Accepts NULL. */
