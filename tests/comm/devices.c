/* Choosing among GPUs and adding over them, on stand-ins that have the faults of real machines. */
#include "comm/stand_in.h"
#include "support/support.h"

#include <stdlib.h>
#include <unistd.h>

Test(devices, a_full_gpu_is_passed_over_unless_it_was_named)
{
    static const struct {
        unsigned full;
        cd_device_options options;
        const char *expected;
    } cases[] = {
        {0, {.shard_count = 0}, "0"},
        {1, {.shard_count = 0}, "1"},
        {3, {.shard_count = 0}, "2"},
        {7, {.shard_count = 0}, "GPU 0 is full"},
        {1, {.shard_count = CD_ALL_GPUS}, "12"},
        {4, {.shard_count = CD_ALL_GPUS, .gpus = {1}}, "1"},
        {0, {.shard_count = CD_ALL_GPUS, .gpus = {3}}, "there is no GPU 3: the last is GPU 2"},
        {1, {.shard_count = 2, .gpus = {1, 0}}, "GPU 0 is full"},
    };
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cd_error err = {0};
        full_stand_ins = cases[i].full;
        cd_devices *devices = start_stand_ins(cases[i].options, false, &err);
        const char *taken = err.message;
        for (int shard = 0; shard < devices->count; shard++)
            taken = text_of("%s%d", taken, devices->queues[shard]->device);
        cr_assert_str_eq(taken, cases[i].expected);
        cd_devices_free(devices);
    }
}

/* Of all sizes, so that the order of addition shows. */
static double term_of(int shard, size_t i)
{
    const uint64_t hash = cd_hash_pair((uint64_t)shard, i);
    return ldexp((double)(int32_t)hash, (int)(hash >> 59));
}

static void expect_reductions(cd_devices *devices, size_t count)
{
    int64_t *integers[STAND_INS];
    double *sums[STAND_INS], *largest[STAND_INS];
    for (int shard = 0; shard < STAND_INS; shard++) {
        integers[shard] = keep(calloc(count, sizeof(int64_t)));
        sums[shard] = keep(calloc(count, sizeof(double)));
        largest[shard] = keep(calloc(count, sizeof(double)));
        for (size_t i = 0; i < count; i++) {
            sums[shard][i] = largest[shard][i] = term_of(shard, i) / 3;
            integers[shard][i] = (int64_t)term_of(shard, i) / 4;
        }
    }
    cd_allreduce(devices, integers, count);
    cd_allreduce_doubles(devices, sums, count);
    cd_allreduce_largest(devices, largest, count);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        const double a = term_of(0, i), b = term_of(1, i), c = term_of(2, i);
        for (int shard = 0; shard < STAND_INS; shard++)
            wrong += integers[shard][i] != (int64_t)a / 4 + (int64_t)b / 4 + (int64_t)c / 4 ||
                     sums[shard][i] != a / 3 + b / 3 + c / 3 || largest[shard][i] != fmax(fmax(a, b), c) / 3;
    }
    cr_assert_eq(wrong, 0, "%zu wrong of %zu by route %d", wrong, count, devices->route);
}

Test(devices, every_route_adds_in_the_order_of_the_shards)
{
    static const struct {
        int gpus[STAND_INS];
        bool has_nccl;
        cd_route route;
    } cases[] = {{{1, 1, 1}, true, CD_ON_ONE_DEVICE},
                 {{2, 0, 1}, true, CD_BY_NCCL},
                 {{0, 1, 2}, false, CD_THROUGH_HOST},
                 {{0, 1, 0}, true, CD_THROUGH_HOST}};
    static const size_t counts[] = {1, 8, 10922, 10923, 300001, 7};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cd_error err = {0};
        cd_device_options options = {.shard_count = STAND_INS};
        memcpy(options.gpus, cases[i].gpus, sizeof cases[i].gpus);
        cd_devices *devices = start_stand_ins(options, cases[i].has_nccl, &err);
        cr_assert_str_empty(err.message);
        cr_assert_eq(devices->route, cases[i].route, "%s", devices->lacks_nccl.message);
        cr_assert_eq(devices->lacks_nccl.status == CD_OK, cases[i].has_nccl);
        for (size_t c = 0; c < CD_LENGTH(counts); c++)
            expect_reductions(devices, counts[c]);
        cr_assert_eq(cd_devices_finish(devices, &err), CD_OK, "%s", err.message);
        cd_devices_free(devices);
    }
}

Test(devices, a_fault_of_nccl_is_an_error)
{
    static const char *const cases[][2] = {{"start", "NCCL failed: system error (the mock's warning)"},
                                           {"zeros", "wrong sums"},
                                           {"link", "NCCL failed: remote error"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cd_error err = {0};
        setenv("MOCK_NCCL_FAULT", cases[i][0], true);
        cd_devices *devices = start_stand_ins((cd_device_options){.shard_count = CD_ALL_GPUS}, true, &err);
        int64_t numbers[STAND_INS] = {0};
        for (int round = 0; round < 3000 && err.status == CD_OK; round++) {
            cd_allreduce(devices, (int64_t *[]){numbers, numbers + 1, numbers + 2}, 1);
            cd_devices_finish(devices, &err);
            usleep(10000);
        }
        assert_contains(err.message, cases[i][1]);
        cd_devices_free(devices);
    }
}
