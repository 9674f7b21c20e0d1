/* What the files of this folder keep to themselves. */
#pragma once

#include "comm/devices.h"
#include "comm/nccl.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    cd_devices devices; /* first, so that a cd_devices pointer leads here */
    cd_device_options options;

    pthread_mutex_t lock;
    pthread_t starter;
    atomic_bool gpus_asked, gpus_up, gpus_tried;
    bool starter_runs, settled;
    cd_error failure;

    cd_nccl *nccl;
    cd_buffer inbox[CD_MAX_SHARDS], host_parts, host_result;
} cd_devices_state;

/* Once the shards are numbered: sets their route. A failure stays in the first queue. */
void cd_find_route(cd_devices *devices);

static inline cd_devices_state *cd_devices_state_of(cd_devices *devices)
{
    return (cd_devices_state *)devices;
}
