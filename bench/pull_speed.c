/* Measures pull: uniformly drawn 64-bit keys, from a table of ten million keys and width 1.
 *
 *   pull_speed [--device gpu|cpu] [--keys N]
 *
 * The time is that of finding the rows and reading them, with the keys already on the device. Every value
 * that comes back is checked. Prints one JSON object. */
#include "base/memory.h"
#include "embedding/pulled.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { PULLS_A_KEY = 3, ROUNDS = 5 };

static uint64_t key_of(uint64_t row)
{
    return cd_hash_pair(1, row);
}

static uint64_t drawn_row(size_t draw, size_t count)
{
    return cd_hash_pair(2, draw) % count;
}

static cd_table *make_table(cd_devices *devices, size_t count, cd_error *err)
{
    cd_table *table = NULL;
    uint64_t *keys = cd_allocate(count, sizeof *keys, err);
    double *values = cd_allocate(count, sizeof *values, err);
    if (keys && values) {
#pragma omp parallel for
        for (size_t row = 0; row < count; row++) {
            keys[row] = key_of(row);
            values[row] = (double)row;
        }
        table = cd_table_new(
            devices,
            &(cd_embedding){
                .count = count, .width = 1, .keys = keys, .weights = {.type = CD_F64, .data = values}},
            err);
    }
    free(keys);
    free(values);
    return table;
}

/* The first, untimed pull allocates the buffers, and its values are the ones checked. */
static cd_status time_pulls(const cd_table *table, cd_lookup *lookup, size_t count, double *seconds,
                            cd_error *err)
{
    double *values;
    cd_table_pull(table, lookup);
    if (cd_pulled_read(table, lookup, CD_EACH_ROW, &values, err) != CD_OK)
        return err->status;
    for (size_t draw = 0; draw < PULLS_A_KEY * count; draw++)
        if (values[draw] != (double)drawn_row(draw, count))
            return cd_fail(err, "key %zu of the pull came back wrong", draw);

    const double began = cd_seconds();
    for (int round = 0; round < ROUNDS; round++) {
        cd_table_pull(table, lookup);
        cd_pulled_collect(table, lookup, CD_EACH_ROW);
    }
    cd_lookup_finish(lookup, err);
    *seconds = (cd_seconds() - began) / ROUNDS;
    return err->status;
}

static cd_status measure(cd_devices *devices, size_t count, cd_error *err)
{
    const size_t pulled = PULLS_A_KEY * count;
    const uint32_t start[] = {0, (uint32_t)pulled};
    uint64_t *keys = cd_allocate(pulled, sizeof *keys, err);
    const cd_rows list = {.count = 1, .start = start, .keys = keys, .key_bits = UINT64_MAX};
    cd_table *table = make_table(devices, count, err);
    cd_lookup *lookup = cd_lookup_new(devices, false, err);
    double seconds = 0;
    if (keys && table && lookup) {
#pragma omp parallel for
        for (size_t draw = 0; draw < pulled; draw++)
            keys[draw] = key_of(drawn_row(draw, count));
        if (cd_lookup_upload(lookup, &list, err) == CD_OK &&
            time_pulls(table, lookup, count, &seconds, err) == CD_OK)
            printf("{\"device\":\"%s\",\"table_keys\":%zu,\"pulled_keys\":%zu,\"kernel_seconds\":%.6g,"
                   "\"keys_per_second\":%.6g}\n",
                   devices->backend->name, count, pulled, seconds, (double)pulled / seconds);
    }
    cd_lookup_free(lookup);
    cd_table_free(table);
    free(keys);
    return err->status;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'}, {"keys", required_argument, NULL, 'k'}, {0}};
    const char *device = "gpu";
    size_t count = 10000000;
    int letter;
    while ((letter = getopt_long(argc, argv, "", options, NULL)) != -1 && letter != '?') {
        if (letter == 'd')
            device = optarg;
        else
            count = strtoul(optarg, NULL, 10);
    }
    const bool on_cpu = strcmp(device, "cpu") == 0;
    if (letter == '?' || optind < argc || count == 0 || count > CD_MAX_KEYS ||
        (!on_cpu && strcmp(device, "gpu") != 0)) {
        (void)fputs("usage: pull_speed [--device gpu|cpu] [--keys N]\n", stderr);
        return 2;
    }
    cd_error err = {0};
    cd_devices *devices =
        cd_devices_new(&(cd_device_options){.device = on_cpu ? CD_DEVICE_CPU : CD_DEVICE_GPU}, &err);
    if (!devices || cd_devices_await(devices, &err) != CD_OK || measure(devices, count, &err) != CD_OK)
        (void)fprintf(stderr, "pull_speed: %s\n", err.message);
    cd_devices_free(devices);
    return err.status != CD_OK;
}
