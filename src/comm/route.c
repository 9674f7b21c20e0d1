/* Finds out how the shards can reach each other, and tries that out. */
#include "base/memory.h"
#include "comm/devices_state.h"

#include <stdlib.h>
#include <xxhash.h>

/* Enough for slices, and for NCCL to connect what it uses for large exchanges. */
enum { TRIAL_NUMBERS = 1 << 17 };

/* NCCL takes no two shards on one GPU, unless NCCL_HOSTID tells it that they are on different machines. */
static bool share_a_gpu(cd_devices *devices)
{
    const char *machine = getenv("NCCL_HOSTID");
    cd_error *err = &devices->queues[0]->error;
    uint64_t *names = cd_allocate((size_t)devices->total, sizeof *names, err);
    if (!names)
        return true;
    for (int shard = 0; shard < devices->count; shard++) {
        cd_device_info info = {0};
        devices->backend->describe(devices->queues[shard]->device, &info, err);
        names[devices->first + shard] = XXH3_64bits_withSeed(
            info.uuid, sizeof info.uuid, machine ? XXH3_64bits(machine, strlen(machine)) : 0);
    }
    cd_allreduce_on_host(devices, (int64_t *)names, (size_t)devices->total);
    qsort(names, (size_t)devices->total, sizeof *names, cd_compare_keys);
    bool shared = false;
    for (int shard = 1; shard < devices->total; shard++)
        shared |= names[shard] == names[shard - 1];
    free(names);
    return shared;
}

static cd_word trial_number(cd_reduction reduction, int64_t multiple, size_t i)
{
    const int64_t number = multiple * (int64_t)(i + 1);
    return reduction == CD_ADD_INTEGERS ? (cd_word){.integer = number} : (cd_word){.real = (double)number};
}

/* A copy between GPUs can report success and deliver zeros, as it does over PCIe with an IOMMU. */
static void try_out(cd_devices *devices, cd_reduction reduction, size_t count)
{
    cd_error *err = &devices->queues[0]->error;
    cd_word *numbers = cd_allocate(count, sizeof *numbers, err);
    if (!numbers)
        return;
    int64_t *integers[CD_MAX_SHARDS] = {0};
    double *doubles[CD_MAX_SHARDS] = {0};
    for (int shard = 0; shard < devices->count; shard++) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = trial_number(reduction, devices->first + shard + 1, i);
        void *copy = cd_device_copy_of(devices->queues[shard], numbers, count * sizeof *numbers);
        integers[shard] = copy;
        doubles[shard] = copy;
    }
    if (reduction == CD_ADD_INTEGERS)
        cd_allreduce(devices, integers, count);
    else
        cd_allreduce_doubles(devices, doubles, count);
    const int64_t sum = (int64_t)devices->total * (devices->total + 1) / 2;
    for (int shard = 0; shard < devices->count && !cd_devices_failed(devices); shard++) {
        cd_device_read(devices->queues[shard], numbers, integers[shard], count * sizeof *numbers);
        cd_nccl_check(cd_devices_state_of(devices)->nccl);
        for (size_t i = 0; i < count && !cd_devices_failed(devices); i++)
            if (numbers[i].integer != trial_number(reduction, sum, i).integer)
                cd_fail(err,
                        "NCCL gave GPU %d wrong sums. An IOMMU or PCIe ACS can do that; turn it off, or set "
                        "NCCL_P2P_DISABLE=1",
                        devices->queues[shard]->device);
    }
    for (int shard = 0; shard < devices->count; shard++)
        devices->backend->release(devices->queues[shard], integers[shard]);
    free(numbers);
}

static bool are_on_one_device(const cd_devices *devices)
{
    for (int shard = 1; shard < devices->count; shard++)
        if (devices->queues[shard]->device != devices->queues[0]->device)
            return false;
    return !devices->ranks;
}

void cd_find_route(cd_devices *devices)
{
    cd_devices_state *state = cd_devices_state_of(devices);
    devices->route = are_on_one_device(devices) ? CD_ON_ONE_DEVICE : CD_THROUGH_HOST;
    if (devices->route == CD_ON_ONE_DEVICE || devices->backend->is_host || !state->options.exchanges ||
        share_a_gpu(devices))
        return;
    state->nccl = cd_nccl_open(devices, &devices->lacks_nccl);
    if (cd_any_rank(devices, !state->nccl)) {
        if (state->nccl)
            cd_fail(&devices->lacks_nccl, "another rank lacks it");
        return;
    }
    devices->route = CD_BY_NCCL;
    cd_nccl_connect(state->nccl);
    try_out(devices, CD_ADD_INTEGERS, TRIAL_NUMBERS);
    try_out(devices, CD_ADD_DOUBLES, TRIAL_NUMBERS);
    try_out(devices, CD_ADD_DOUBLES, 1);
    devices->exchanged_bytes = devices->exchanges = 0;
    for (int shard = 0; shard < devices->count; shard++)
        devices->backend->recount_memory(devices->queues[shard]);
}
