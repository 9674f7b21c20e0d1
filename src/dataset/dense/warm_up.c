#include "dataset/dense/warm_up.h"

enum { SIZE = 256 };

static void *multiply_once(void *context)
{
    cd_devices *devices = context;
    cd_error ignored = {0};
    if (!cd_gpu_backend.open_blas || cd_gpu_backend.open_blas(&ignored) != CD_OK ||
        cd_devices_await(devices, &ignored) != CD_OK || devices->backend->is_host)
        return NULL;
    cd_queue *queue = devices->backend->open_beside(devices->queues[0], &ignored);
    if (!queue)
        return NULL;
    double *numbers = cd_device_zeros(queue, 2, sizeof(double[SIZE][SIZE]));
    const cd_factor factor = {numbers, SIZE, false};
    for (cd_precision precision = CD_DOUBLES; numbers && precision <= CD_ROUGH_FLOATS; precision++)
        queue->backend->multiply(queue, &(cd_product){precision, SIZE, SIZE, SIZE, factor, factor,
                                                      numbers + SIZE * SIZE, SIZE, false});
    queue->backend->release(queue, numbers);
    queue->backend->close(queue);
    return NULL;
}

/* Under MPI, only the main thread may be the first to await the devices. */
static void start(cd_warm_up *warm_up, cd_devices *devices)
{
    warm_up->is_running =
        !devices->ranks && pthread_create(&warm_up->thread, NULL, multiply_once, devices) == 0;
}

void cd_warm_up_blas(cd_warm_up *warm_up, cd_devices *devices)
{
    if (!atomic_exchange(&warm_up->is_settled, true))
        start(warm_up, devices);
}

void cd_warm_up_blas_for(cd_warm_up *warm_up, cd_devices *devices, const cd_rows *rows)
{
    if (rows->count == 0 || rows->padded || atomic_exchange(&warm_up->is_settled, true))
        return;
    const int64_t first = rows->start[0], end = rows->start[rows->count];
    uint64_t low = UINT64_MAX, high = 0;
    for (int64_t k = first; k < end; k++) {
        low = CD_MIN(low, rows->keys[k]);
        high = CD_MAX(high, rows->keys[k]);
    }
    const cd_columns shape = {.rows = (int64_t)rows->count,
                              .count = (int64_t)CD_MIN(high - low, INT32_MAX),
                              .entries = end - first};
    if (end > first && cd_is_dense(&shape))
        start(warm_up, devices);
}

void cd_warm_up_finish(cd_warm_up *warm_up)
{
    if (warm_up->is_running)
        pthread_join(warm_up->thread, NULL);
    warm_up->is_running = false;
}
