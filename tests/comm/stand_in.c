#include "comm/stand_in.h"

#include "support/support.h"

#include <libgen.h>
#include <stdlib.h>

unsigned full_stand_ins;
size_t stand_in_memory = SIZE_MAX;

static cd_backend stand_in;

static int count_devices(cd_error *err)
{
    (void)err;
    return STAND_INS;
}

static cd_status describe(int device, cd_device_info *info, cd_error *err)
{
    (void)err;
    *info = (cd_device_info){.uuid = {(char)device}};
    return CD_OK;
}

static cd_queue *open_unless_full(int device, size_t memory_limit, cd_error *err)
{
    if (!(full_stand_ins >> device & 1))
        return cd_cpu_backend.open(device, memory_limit, err);
    cd_fail(err, "GPU %d is full", device);
    return NULL;
}

static cd_memory_use memory_use(cd_queue *queue)
{
    (void)queue;
    return (cd_memory_use){.limit = stand_in_memory};
}

static void recount_memory(cd_queue *queue)
{
    (void)queue;
}

static void *enter_stream(cd_queue *queue)
{
    return queue;
}

static void prefetch(cd_queue *queue, const cd_columns *x, const cd_block *block)
{
    (void)queue, (void)x, (void)block;
}

cd_devices *start_stand_ins(cd_device_options options, bool has_nccl, cd_error *err)
{
    const char *folder = dirname(keep(strdup(getenv("GPUCD_TEST_BINARY"))));
    setenv("GPUCD_NCCL", text_of("%s/tests/%s-nccl.so", folder, has_nccl ? "mock" : "no"), true);
    stand_in = cd_cpu_backend;
    stand_in.is_host = false;
    stand_in.count_devices = count_devices;
    stand_in.describe = describe;
    stand_in.open = open_unless_full;
    stand_in.memory_use = memory_use;
    stand_in.recount_memory = recount_memory;
    stand_in.enter_stream = enter_stream;
    stand_in.prefetch = prefetch;
    options.device = CD_DEVICE_GPU;
    options.gpu_backend = &stand_in;
    options.exchanges = true;
    cd_devices *devices = cd_devices_new(&options, err);
    cd_devices_await(devices, err);
    return devices;
}
