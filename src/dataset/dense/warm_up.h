/* cuBLAS takes about as long to start as CUDA does, so it starts beside the loading. */
#pragma once

#include "comm/devices.h"
#include "device/rows.h"

#include <pthread.h>
#include <stdatomic.h>

/* Starts zeroed. */
typedef struct {
    atomic_bool is_settled;
    bool is_running;
    pthread_t thread;
} cd_warm_up;

/* From any thread, any number of times, once CUDA has been asked to start. A failure is left to the first
 * use. */
void cd_warm_up_blas(cd_warm_up *warm_up, cd_devices *devices);

/* The same, if these rows are the first to be shown, and suggest that the data is dense. */
void cd_warm_up_blas_for(cd_warm_up *warm_up, cd_devices *devices, const cd_rows *rows);

/* Before the devices are freed. */
void cd_warm_up_finish(cd_warm_up *warm_up);
