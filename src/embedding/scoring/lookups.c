#include "embedding/scoring/lookups.h"

#include "base/memory.h"
#include "embedding/scoring/dense_margins.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A table, and each worker's way to it. */
typedef struct {
    cd_table *table;
    cd_lookup *of_worker[CD_MAX_THREADS];
} replica;

struct cd_lookups {
    cd_row_stream *stream;
    cd_embedding content;
    replica first, on_gpu;
    _Atomic(replica *) current;
    atomic_bool may_move;
    _Atomic uint64_t bytes, entries, unknown;

    pthread_mutex_t lock; /* for making the following */
    cd_dense_margins *dense;
    cd_devices *cpu; /* if the GPU lacks cuBLAS */
};

static cd_status load(const cd_lookups *lookups, cd_devices *devices, replica *copy, cd_error *err)
{
    const double began = cd_seconds();
    copy->table = cd_table_new(devices, &lookups->content, err);
    cd_phase_add(lookups->stream->call->events, "push", cd_seconds() - began);
    return err->status;
}

cd_lookups *cd_lookups_new(cd_row_stream *stream, const cd_embedding *content, cd_error *err)
{
    cd_lookups *lookups = cd_allocate(1, sizeof *lookups, err);
    if (!lookups)
        return NULL;
    pthread_mutex_init(&lookups->lock, NULL);
    lookups->stream = stream;
    lookups->content = *content;
    lookups->current = &lookups->first;
    lookups->may_move = stream->stand_in != NULL;
    if (load(lookups, stream->stand_in ? stream->stand_in : stream->devices, &lookups->first, err) == CD_OK)
        return lookups;
    cd_lookups_free(lookups);
    return NULL;
}

cd_status cd_lookups_replace(cd_lookups *lookups, const cd_embedding *content, cd_error *err)
{
    replica *copy = lookups->current;
    cd_table *table = cd_table_new(copy->table->devices, content, err);
    if (!table)
        return err->status;
    cd_table_free(copy->table);
    copy->table = table;
    cd_dense_margins_free(lookups->dense);
    lookups->dense = NULL;
    lookups->content = *content;
    return CD_OK;
}

/* One worker loads the GPU's table, while the others go on with the CPU's. */
static void move_if_ready(cd_lookups *lookups, size_t more_bytes)
{
    cd_devices *devices = lookups->stream->devices;
    if (!lookups->may_move ||
        !cd_devices_expect(devices, atomic_fetch_add(&lookups->bytes, more_bytes) + more_bytes) ||
        cd_devices_is_starting(devices) || !atomic_exchange(&lookups->may_move, false))
        return;
    cd_error failure = {0};
    if (cd_call_await(lookups->stream->call, devices, &failure) == CD_OK && !devices->backend->is_host &&
        load(lookups, devices, &lookups->on_gpu, &failure) == CD_OK)
        lookups->current = &lookups->on_gpu;
    if (failure.status != CD_OK)
        cd_warn(lookups->stream->call->events, "%s; going on with the CPU", failure.message);
}

static cd_lookup *lookup_of(const cd_lookups *lookups, replica *copy, int worker, cd_error *err)
{
    if (copy->of_worker[worker])
        return copy->of_worker[worker];
    const cd_options *options = lookups->stream->call->options;
    cd_lookup *lookup = copy->of_worker[worker] = cd_lookup_new(copy->table->devices, true, err);
    /* In rows of data, padding is gone before the pull, and the same key in text is an ordinary one. */
    if (lookup && options->command == CD_PULL) {
        lookup->has_padding_key = options->given[OPT_PADDING_KEY];
        lookup->padding_key = options->padding_key;
    }
    return lookup;
}

static cd_status prepare_dense(cd_lookups *lookups, cd_error *err)
{
    const cd_call *call = lookups->stream->call;
    cd_devices *devices = lookups->cpu ? lookups->cpu : lookups->stream->devices;
    cd_error lacks = {0};
    lookups->may_move = false;
    if (cd_devices_is_starting(devices) && cd_gpu_backend.open_blas)
        cd_gpu_backend.open_blas(&(cd_error){0}); /* beside CUDA's start */
    if (cd_call_await(call, devices, err) != CD_OK)
        return err->status;
    if (!devices->backend->is_host && devices->backend->open_blas(&lacks) != CD_OK) {
        cd_inform(call->events, "%s; multiplying on the CPU", lacks.message);
        devices = lookups->cpu = cd_devices_new(&(cd_device_options){.device = CD_DEVICE_CPU}, err);
    }
    if (devices && cd_devices_await(devices, err) == CD_OK && devices->backend->open_blas(err) == CD_OK)
        lookups->dense = cd_dense_margins_new(devices, &lookups->content, err);
    return err->status;
}

static cd_status multiply(cd_lookups *lookups, int worker, const cd_rows *rows, cd_looked_up *pulled,
                          cd_error *err)
{
    pthread_mutex_lock(&lookups->lock);
    const cd_status status = lookups->dense ? CD_OK : prepare_dense(lookups, err);
    pthread_mutex_unlock(&lookups->lock);
    const double began = cd_seconds();
    cd_dense_result result = {0};
    if (status != CD_OK || cd_dense_margins_find(lookups->dense, worker, rows, &result, err) != CD_OK)
        return err->status;
    *pulled = (cd_looked_up){result.margins, rows->start, result.unknown > 0};
    lookups->entries += result.entries;
    lookups->unknown += result.unknown;
    cd_phase_add(lookups->stream->call->events, "multiply", cd_seconds() - began);
    return CD_OK;
}

cd_status cd_lookups_pull(cd_lookups *lookups, int worker, const cd_rows *rows, cd_pulled_form form,
                          cd_looked_up *pulled, cd_error *err)
{
    if (rows->dense)
        return multiply(lookups, worker, rows, pulled, err);
    move_if_ready(lookups, rows->bytes);
    const double began = cd_seconds();
    replica *copy = lookups->current;
    cd_lookup *lookup = lookup_of(lookups, copy, worker, err);
    if (!lookup || cd_lookup_upload(lookup, rows, err) != CD_OK)
        return err->status;
    const uint64_t unknown_before = lookup->unknown;
    cd_table_pull(copy->table, lookup);
    if (cd_pulled_read(copy->table, lookup, form, &pulled->numbers, err) != CD_OK)
        return err->status;
    pulled->start = lookup->start;
    pulled->met_unknown = lookup->unknown > unknown_before;
    lookups->entries += lookup->start[rows->count];
    lookups->unknown += lookup->unknown - unknown_before;
    cd_phase_add(lookups->stream->call->events, "pull", cd_seconds() - began);
    return CD_OK;
}

static cd_status report_unknown(const cd_lookups *lookups, cd_error *err)
{
    const cd_options *options = lookups->stream->call->options;
    const uint64_t unknown = lookups->unknown, entries = lookups->entries;
    const double share = (double)unknown / (double)entries;
    if (unknown == 0)
        return CD_OK;
    if (options->given[OPT_MAX_UNKNOWN] && share > options->max_unknown)
        return cd_fail(
            err,
            "%" PRIu64 " of the %" PRIu64
            " entries have keys that are unknown to %s, which is more than --max-unknown %g allows",
            unknown, entries, options->model, options->max_unknown);
    /* A compact model cannot tell the keys that it left out from those that it never had. */
    const bool is_suspect = share > 0.5 && options->command != CD_PULL && !lookups->stream->model->compact;
    (is_suspect ? cd_warn : cd_inform)(lookups->stream->call->events,
                                       "%" PRIu64 " unknown key%s, among %" PRIu64 " entr%s, counted as 0%s",
                                       unknown, unknown == 1 ? "" : "s", entries, entries == 1 ? "y" : "ies",
                                       is_suspect ? "; was the model trained on other features?" : "");
    return CD_OK;
}

cd_status cd_lookups_report(cd_lookups *lookups, cd_error *err)
{
    cd_row_stream *stream = lookups->stream;
    if (lookups->may_move &&
        (cd_devices_is_starting(stream->devices) || cd_devices_has_gpus(stream->devices)))
        cd_inform(lookups->stream->call->events, "device: cpu (the input ended while the GPU was starting)");
    else if (cd_call_await(stream->call, stream->devices, err) != CD_OK)
        return err->status;
    return report_unknown(lookups, err);
}

static void free_replica(replica *copy)
{
    for (int worker = 0; worker < CD_MAX_THREADS; worker++)
        cd_lookup_free(copy->of_worker[worker]);
    cd_table_free(copy->table);
}

void cd_lookups_free(cd_lookups *lookups)
{
    if (!lookups)
        return;
    cd_dense_margins_free(lookups->dense);
    cd_devices_free(lookups->cpu);
    free_replica(&lookups->first);
    free_replica(&lookups->on_gpu);
    free(lookups);
}
