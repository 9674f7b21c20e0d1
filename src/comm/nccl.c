#include "comm/nccl.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* NCCL's binary interface, the same from version 2.13 on. Each function returns 0 or the kind of failure. */
typedef struct nccl_communicator *communicator;

typedef struct {
    char bytes[128];
} job_id;

enum { NCCL_SUM = 0, NCCL_INT64 = 4, NCCL_IN_PROGRESS = 7 };

typedef struct {
    int (*new_id)(job_id *id);
    int (*join)(communicator *joined, int shards, job_id id, int shard);
    int (*abort)(communicator);
    int (*late_failure)(communicator, int *code);
    int (*begin_group)(void);
    int (*end_group)(void);
    int (*allreduce)(const void *from, void *to, size_t count, int type, int how, communicator, void *stream);
    int (*allgather)(const void *from, void *to, size_t count, int type, communicator, void *stream);
    int (*send)(const void *from, size_t count, int type, int peer, communicator, void *stream);
    int (*receive)(void *to, size_t count, int type, int peer, communicator, void *stream);
    const char *(*name_failure)(int code);
    const char *(*last_warning)(communicator);
} functions;

struct cd_nccl {
    functions call;
    cd_devices *devices;
    void *streams[CD_MAX_SHARDS];
    pthread_t watcher;
    bool is_watched;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t closing;
    bool is_closing;
    communicator communicators[CD_MAX_SHARDS];
    cd_error failure;
};

static void find(void *library, const char *name, void *function, cd_error *why_not)
{
    void *symbol = why_not->status == CD_OK && library ? dlsym(library, name) : NULL;
    if (!symbol && why_not->status == CD_OK)
        cd_fail(why_not, "%s", dlerror());
    memcpy(function, (const void *)&symbol, sizeof symbol);
}

cd_nccl *cd_nccl_open(cd_devices *devices, cd_error *why_not)
{
    const char *path = getenv("GPUCD_NCCL");
    if (path && !*path)
        return NULL;
    void *library = dlopen(path ? path : "libnccl.so.2", RTLD_LAZY);
    functions call;
    find(library, "ncclGetUniqueId", (void *)&call.new_id, why_not);
    find(library, "ncclCommInitRank", (void *)&call.join, why_not);
    find(library, "ncclCommAbort", (void *)&call.abort, why_not);
    find(library, "ncclCommGetAsyncError", (void *)&call.late_failure, why_not);
    find(library, "ncclGroupStart", (void *)&call.begin_group, why_not);
    find(library, "ncclGroupEnd", (void *)&call.end_group, why_not);
    find(library, "ncclAllReduce", (void *)&call.allreduce, why_not);
    find(library, "ncclAllGather", (void *)&call.allgather, why_not);
    find(library, "ncclSend", (void *)&call.send, why_not);
    find(library, "ncclRecv", (void *)&call.receive, why_not);
    find(library, "ncclGetErrorString", (void *)&call.name_failure, why_not);
    find(library, "ncclGetLastError", (void *)&call.last_warning, why_not);
    cd_nccl *nccl = why_not->status == CD_OK ? cd_allocate(1, sizeof *nccl, why_not) : NULL;
    if (nccl)
        *nccl = (cd_nccl){.call = call,
                          .devices = devices,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .closing = PTHREAD_COND_INITIALIZER};
    return nccl;
}

/* The caller holds the lock. Returns whether all has gone well so far. */
static bool note(cd_nccl *nccl, int code)
{
    if (code != 0)
        cd_fail(&nccl->failure, "NCCL failed: %s (%s). With GPUCD_NCCL set empty, sums go through the host",
                nccl->call.name_failure(code), nccl->call.last_warning(NULL));
    return nccl->failure.status == CD_OK;
}

/* This also ends NCCL's kernels, which would otherwise wait for ever, and the host with them. */
static void abort_all(cd_nccl *nccl)
{
    for (communicator *each = nccl->communicators; each < nccl->communicators + CD_MAX_SHARDS; each++) {
        if (*each)
            nccl->call.abort(*each);
        *each = NULL;
    }
}

/* NCCL tells of a lost peer only when it is asked. */
static void *watch(void *context)
{
    cd_nccl *nccl = context;
    pthread_mutex_lock(&nccl->lock);
    while (!nccl->is_closing && nccl->failure.status == CD_OK) {
        for (int shard = 0; shard < nccl->devices->count; shard++) {
            int code = 0;
            note(nccl, nccl->call.late_failure(nccl->communicators[shard], &code));
            note(nccl, code == NCCL_IN_PROGRESS ? 0 : code);
        }
        if (nccl->failure.status == CD_OK)
            pthread_cond_timedwait(&nccl->closing, &nccl->lock, &(struct timespec){time(NULL) + 2, 0});
    }
    if (nccl->failure.status != CD_OK)
        abort_all(nccl);
    pthread_mutex_unlock(&nccl->lock);
    return NULL;
}

/* One thread may serve several GPUs only within a group. If this returns true, `end` must follow. */
static bool begin(cd_nccl *nccl)
{
    if (cd_devices_failed(nccl->devices))
        return false;
    pthread_mutex_lock(&nccl->lock);
    if (nccl->failure.status == CD_OK && note(nccl, nccl->call.begin_group()))
        return true;
    pthread_mutex_unlock(&nccl->lock);
    cd_nccl_check(nccl);
    return false;
}

static void end(cd_nccl *nccl)
{
    if (!note(nccl, nccl->call.end_group()))
        abort_all(nccl);
    pthread_mutex_unlock(&nccl->lock);
    cd_nccl_check(nccl);
}

void cd_nccl_check(cd_nccl *nccl)
{
    pthread_mutex_lock(&nccl->lock);
    cd_error_pass(&nccl->devices->queues[0]->error, &nccl->failure);
    pthread_mutex_unlock(&nccl->lock);
}

void cd_nccl_connect(cd_nccl *nccl)
{
    const cd_devices *devices = nccl->devices;
    job_id id = {0};
    if (devices->first == 0 && !note(nccl, nccl->call.new_id(&id))) {
        cd_nccl_check(nccl);
        return;
    }
    if (devices->ranks)
        devices->ranks->broadcast(&id, sizeof id, 0);
    if (!begin(nccl))
        return;
    for (int shard = 0; shard < devices->count; shard++) {
        nccl->streams[shard] = devices->backend->enter_stream(devices->queues[shard]);
        note(nccl, nccl->call.join(&nccl->communicators[shard], devices->total, id, devices->first + shard));
    }
    /* A group that fails has freed its communicators. */
    if (!note(nccl, nccl->call.end_group()))
        memset((void *)nccl->communicators, 0, sizeof nccl->communicators);
    pthread_mutex_unlock(&nccl->lock);
    cd_nccl_check(nccl);
    const int code = pthread_create(&nccl->watcher, NULL, watch, nccl);
    nccl->is_watched = code == 0;
    if (code != 0)
        cd_fail(&devices->queues[0]->error, "cannot start a thread: %s", strerror(code));
}

void cd_nccl_add(cd_nccl *nccl, cd_word *const vectors[], size_t count)
{
    if (!begin(nccl))
        return;
    for (int shard = 0; shard < nccl->devices->count; shard++)
        note(nccl, nccl->call.allreduce(vectors[shard], vectors[shard], count, NCCL_INT64, NCCL_SUM,
                                        nccl->communicators[shard], nccl->streams[shard]));
    end(nccl);
}

void cd_nccl_deal(cd_nccl *nccl, cd_word *const vectors[], size_t count, cd_word *const parts[],
                  size_t length)
{
    const cd_devices *devices = nccl->devices;
    if (!begin(nccl))
        return;
    for (int shard = 0; shard < devices->count; shard++) {
        communicator own = nccl->communicators[shard];
        const cd_range kept = cd_slice_of(count, length, devices->first + shard);
        for (int peer = 0; peer < devices->total; peer++) {
            const cd_range sent = cd_slice_of(count, length, peer);
            if (sent.end > sent.first)
                note(nccl, nccl->call.send(vectors[shard] + sent.first, (size_t)(sent.end - sent.first),
                                           NCCL_INT64, peer, own, nccl->streams[shard]));
            if (kept.end > kept.first)
                note(nccl,
                     nccl->call.receive(parts[shard] + (size_t)peer * length, (size_t)(kept.end - kept.first),
                                        NCCL_INT64, peer, own, nccl->streams[shard]));
        }
    }
    end(nccl);
}

void cd_nccl_gather(cd_nccl *nccl, cd_word *const vectors[], cd_word *const parts[], size_t length)
{
    if (!begin(nccl))
        return;
    for (int shard = 0; shard < nccl->devices->count; shard++)
        note(nccl, nccl->call.allgather(vectors[shard], parts[shard], length, NCCL_INT64,
                                        nccl->communicators[shard], nccl->streams[shard]));
    end(nccl);
}

void cd_nccl_close(cd_nccl *nccl)
{
    if (!nccl)
        return;
    pthread_mutex_lock(&nccl->lock);
    nccl->is_closing = true;
    pthread_cond_signal(&nccl->closing);
    pthread_mutex_unlock(&nccl->lock);
    if (nccl->is_watched)
        pthread_join(nccl->watcher, NULL);
    abort_all(nccl);
    free(nccl);
}
