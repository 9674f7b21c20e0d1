/* Choosing the devices, and starting them while the input is being parsed. */
#include "base/memory.h"
#include "comm/devices_state.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>

/* The CPU backend finishes about this much text in the time that CUDA takes to start. */
static const uint64_t SMALL_INPUT_BYTES = 32 << 20;

static void close_queues(cd_devices *devices)
{
    for (int shard = 0; shard < devices->count; shard++)
        devices->backend->close(devices->queues[shard]);
    devices->count = 0;
}

typedef struct {
    void (*work)(void *context, int item);
    void *context;
    const int *devices; /* of each item */
    int first, count, threads;
    pthread_t thread;
    bool has_thread;
} errand;

static void run_errand(const errand *e)
{
    for (int item = e->first; item < e->count; item++)
        if (e->devices[item] == e->devices[e->first])
            e->work(e->context, item);
}

static void *run_errand_apart(void *context)
{
    const errand *e = context;
    omp_set_num_threads(e->threads);
    run_errand(e);
    return NULL;
}

static int first_on_device(const int *devices, int item)
{
    int first = 0;
    while (devices[first] != devices[item])
        first++;
    return first;
}

/* With several devices, each gets a thread. If threads run out, the caller does the rest. */
static void by_device(const int *devices, int count, void (*work)(void *, int), void *context)
{
    errand errands[CD_MAX_SHARDS];
    int distinct = 0;
    for (int item = 0; item < count; item++)
        if (first_on_device(devices, item) == item)
            errands[distinct++] =
                (errand){.work = work, .context = context, .devices = devices, .first = item, .count = count};
    for (errand *e = errands; e < errands + distinct && distinct > 1; e++) {
        e->threads = CD_MAX(omp_get_max_threads() / distinct, 1);
        e->has_thread = pthread_create(&e->thread, NULL, run_errand_apart, e) == 0;
    }
    for (errand *e = errands; e < errands + distinct; e++)
        if (e->has_thread)
            pthread_join(e->thread, NULL);
        else
            run_errand(e);
}

void cd_devices_each(cd_devices *devices, void (*work)(void *context, int shard), void *context)
{
    int ids[CD_MAX_SHARDS];
    for (int shard = 0; shard < devices->count; shard++)
        ids[shard] = devices->queues[shard]->device;
    by_device(ids, devices->count, work, context);
}

typedef struct {
    const cd_backend *backend;
    size_t memory_limit;
    int count, ids[CD_MAX_SHARDS];
    cd_queue *queues[CD_MAX_SHARDS];
    cd_error failures[CD_MAX_SHARDS];
} opening;

/* Shards on one device share its memory budget. */
static void open_queue(void *context, int item)
{
    opening *o = context;
    const int first = first_on_device(o->ids, item);
    if (first == item)
        o->queues[item] = o->backend->open(o->ids[item], o->memory_limit, &o->failures[item]);
    else if (o->queues[first])
        o->queues[item] = o->backend->open_beside(o->queues[first], &o->failures[item]);
}

/* Keeps the queues that open, and passes on the first failure. */
static void add_queues(cd_devices *devices, opening *o, cd_error *err)
{
    by_device(o->ids, o->count, open_queue, o);
    for (int item = 0; item < o->count; item++) {
        cd_error_pass(err, &o->failures[item]);
        if (o->queues[item])
            devices->queues[devices->count++] = o->queues[item];
    }
}

static cd_status open_named(cd_devices *devices, int found, const cd_device_options *options, cd_error *err)
{
    opening o = {.backend = devices->backend, .memory_limit = options->memory_limit};
    for (; o.count < CD_MAX(options->shard_count, 1); o.count++) {
        o.ids[o.count] = devices->backend->is_host ? 0 : options->gpus[o.count];
        if (o.ids[o.count] >= found)
            return cd_fail(err, "there is no GPU %d: the last is GPU %d", o.ids[o.count], found - 1);
    }
    add_queues(devices, &o, err);
    return err->status;
}

/* Passes over those that are full or busy, and fails, as the first did, only if all are. */
static cd_status open_usable(cd_devices *devices, int found, const cd_device_options *options, cd_error *err)
{
    const bool all = options->shard_count == CD_ALL_GPUS;
    const int first = options->ranks && !all ? options->ranks->local_rank : options->gpus[0];
    cd_error first_failure = {0};
    for (int tried = 0; tried < (all ? 1 : found) && devices->count == 0; tried++) {
        opening o = {.backend = devices->backend, .memory_limit = options->memory_limit};
        for (; o.count < (all ? CD_MIN(found - first, CD_MAX_SHARDS) : 1); o.count++)
            o.ids[o.count] = (first + tried + o.count) % found;
        add_queues(devices, &o, &first_failure);
    }
    return devices->count > 0 ? CD_OK : cd_error_pass(err, &first_failure);
}

static cd_status open_queues(cd_devices *devices, const cd_backend *backend, const cd_device_options *options,
                             cd_error *err)
{
    const int found = backend->count_devices(err);
    if (found == 0)
        return err->status;
    devices->backend = backend;
    const bool are_named = backend->is_host || options->shard_count > 0 || options->gpus[0] >= found;
    if ((are_named ? open_named : open_usable)(devices, found, options, err) != CD_OK)
        close_queues(devices);
    return err->status;
}

static bool has_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (driver)
        dlclose(driver);
    return driver != NULL;
}

static void link_shards(cd_devices *devices)
{
    int64_t total = devices->count;
    devices->first = devices->ranks ? (int)devices->ranks->sum_before(total) : 0;
    cd_allreduce_on_host(devices, &total, 1);
    devices->total = (int)total;
    cd_find_route(devices);
}

static void *start_gpus(void *context)
{
    cd_devices_state *state = context;
    const double began = cd_seconds();
    const cd_status status =
        open_queues(&state->devices, state->options.gpu_backend, &state->options, &state->failure);
    /* Only the main thread may call MPI. */
    if (status == CD_OK && !state->devices.ranks)
        link_shards(&state->devices);
    state->devices.start_seconds = cd_seconds() - began;
    state->gpus_up = status == CD_OK;
    state->gpus_tried = true;
    return NULL;
}

/* The caller holds the lock. */
static void ask_for_gpus(cd_devices_state *state)
{
    if (state->gpus_asked || state->settled)
        return;
    state->gpus_asked = true;
    const int code = pthread_create(&state->starter, NULL, start_gpus, state);
    state->starter_runs = code == 0;
    if (code != 0) {
        cd_fail(&state->failure, "cannot start a thread: %s", strerror(code));
        state->gpus_tried = true;
    }
}

static void join_starter(cd_devices_state *state)
{
    if (state->starter_runs)
        pthread_join(state->starter, NULL);
    state->starter_runs = false;
}

cd_devices *cd_devices_new(const cd_device_options *options, cd_error *err)
{
    cd_devices_state *state = cd_allocate(1, sizeof *state, err);
    if (!state)
        return NULL;
    state->options = *options;
    if (!options->gpu_backend)
        state->options.gpu_backend = &cd_gpu_backend;
    state->devices.ranks = options->ranks;
    state->devices.split = options->split;
    state->devices.most_shard_rows = options->most_shard_rows ? options->most_shard_rows : CD_MAX_ROWS;
    pthread_mutex_init(&state->lock, NULL);
    if (options->device == CD_DEVICE_GPU)
        ask_for_gpus(state);
    return &state->devices;
}

bool cd_devices_expect(cd_devices *devices, uint64_t input_bytes)
{
    cd_devices_state *state = cd_devices_state_of(devices);
    if (state->options.device == CD_DEVICE_AUTO && input_bytes > SMALL_INPUT_BYTES && !state->gpus_asked) {
        pthread_mutex_lock(&state->lock);
        ask_for_gpus(state);
        pthread_mutex_unlock(&state->lock);
    }
    return state->gpus_asked;
}

bool cd_devices_has_gpus(cd_devices *devices)
{
    return cd_devices_state_of(devices)->gpus_up;
}

bool cd_devices_is_starting(cd_devices *devices)
{
    const cd_devices_state *state = cd_devices_state_of(devices);
    return state->gpus_asked && !state->gpus_tried;
}

int64_t cd_devices_most_shards(cd_devices *devices)
{
    const cd_device_options *options = &cd_devices_state_of(devices)->options;
    if (options->ranks)
        return (int64_t)options->ranks->count * CD_MAX_SHARDS;
    if (cd_devices_has_gpus(devices))
        return devices->count;
    return options->shard_count == CD_ALL_GPUS ? CD_MAX_SHARDS : CD_MAX(options->shard_count, 1);
}

/* All ranks take one kind of device, since each repeats some of the others' work. */
static void settle(cd_devices_state *state)
{
    cd_devices *devices = &state->devices;
    if (cd_any_rank(devices, state->gpus_asked))
        ask_for_gpus(state);
    join_starter(state);
    if (state->options.device != CD_DEVICE_GPU && cd_any_rank(devices, !state->gpus_up)) {
        if (state->gpus_up)
            cd_fail(&state->failure, "another rank has no usable GPU");
        state->gpus_up = false;
        close_queues(devices);
        devices->gpu_failure = state->failure;
        devices->has_no_driver = state->gpus_asked && !cd_any_rank(devices, has_driver());
        state->failure = (cd_error){0};
        open_queues(devices, &cd_cpu_backend, &state->options, &state->failure);
    }
    const double began = cd_seconds();
    if (state->failure.status == CD_OK && devices->total == 0)
        link_shards(devices);
    devices->start_seconds += cd_seconds() - began;
    for (int shard = 0; shard < devices->count; shard++)
        cd_error_pass(&state->failure, &devices->queues[shard]->error);
    state->settled = true;
}

cd_status cd_devices_await(cd_devices *devices, cd_error *err)
{
    cd_devices_state *state = cd_devices_state_of(devices);
    pthread_mutex_lock(&state->lock);
    if (!state->settled)
        settle(state);
    pthread_mutex_unlock(&state->lock);
    return cd_error_pass(err, &state->failure);
}

cd_status cd_devices_finish(cd_devices *devices, cd_error *err)
{
    for (int shard = 0; shard < devices->count; shard++)
        if (cd_queue_finish(devices->queues[shard], err) != CD_OK)
            return err->status;
    if (devices->route == CD_BY_NCCL) {
        cd_nccl_check(cd_devices_state_of(devices)->nccl);
        cd_error_pass(err, &devices->queues[0]->error);
    }
    return err->status;
}

void cd_devices_free(cd_devices *devices)
{
    if (!devices)
        return;
    cd_devices_state *state = cd_devices_state_of(devices);
    join_starter(state);
    cd_nccl_close(state->nccl);
    for (int shard = 0; shard < devices->count; shard++) {
        devices->backend->wait(devices->queues[shard]);
        cd_buffer_free(devices->queues[shard], &state->inbox[shard]);
    }
    if (devices->count > 0) {
        cd_buffer_free(devices->queues[0], &state->host_parts);
        cd_buffer_free(devices->queues[0], &state->host_result);
    }
    close_queues(devices);
    pthread_mutex_destroy(&state->lock);
    free(state);
}
