/* A stand-in for NCCL, for the shards of one process in host memory. It is strict where NCCL would hang:
 * every call must be in a group, and find its partners there. MOCK_NCCL_FAULT names a way for it to fail. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, INVALID_USAGE = 5, REMOTE_ERROR = 6 };
enum { SUM = 0, INT64 = 4, MOST_CALLS = 256 };

typedef struct {
    char internal[128];
} unique_id;

typedef struct {
    int rank, ranks;
} communicator;

typedef enum { ALLREDUCE, ALLGATHER, SEND, RECEIVE } kind;

typedef struct {
    kind kind;
    const uint64_t *from;
    uint64_t *to;
    size_t count;
    int peer;
    communicator by;
} call;

static call calls[MOST_CALLS];
static int call_count;
static bool in_group;
static atomic_int groups;

static bool has_fault(const char *name)
{
    const char *fault = getenv("MOCK_NCCL_FAULT");
    return fault && strcmp(fault, name) == 0;
}

int ncclGetUniqueId(unique_id *id)
{
    memset(id, 'x', sizeof *id);
    return SUCCESS;
}

int ncclCommInitRank(communicator **joined, int ranks, unique_id id, int rank)
{
    if (!in_group || id.internal[sizeof id - 1] != 'x' || rank >= ranks || has_fault("start"))
        return has_fault("start") ? SYSTEM_ERROR : INVALID_USAGE;
    *joined = malloc(sizeof **joined);
    if (*joined)
        **joined = (communicator){rank, ranks};
    return *joined ? SUCCESS : SYSTEM_ERROR;
}

int ncclCommAbort(communicator *own)
{
    free(own);
    return SUCCESS;
}

int ncclCommGetAsyncError(const communicator *own, int *code)
{
    *code = has_fault("link") && own->rank == 1 && groups > 20 ? REMOTE_ERROR : SUCCESS;
    return SUCCESS;
}

const char *ncclGetErrorString(int code)
{
    return code == REMOTE_ERROR ? "remote error" : code == SYSTEM_ERROR ? "system error" : "misuse";
}

const char *ncclGetLastError(const communicator *own)
{
    (void)own;
    return "the mock's warning";
}

static int add_call(call added, int type, const void *stream)
{
    if (!in_group || call_count == MOST_CALLS || type != INT64 || !stream)
        return INVALID_ARGUMENT;
    calls[call_count++] = added;
    return SUCCESS;
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int how, communicator *own,
                  void *stream)
{
    return how == SUM ? add_call((call){ALLREDUCE, from, to, count, 0, *own}, type, stream)
                      : INVALID_ARGUMENT;
}

int ncclAllGather(const void *from, void *to, size_t count, int type, communicator *own, void *stream)
{
    return add_call((call){ALLGATHER, from, to, count, 0, *own}, type, stream);
}

int ncclSend(const void *from, size_t count, int type, int peer, communicator *own, void *stream)
{
    return add_call((call){SEND, from, NULL, count, peer, *own}, type, stream);
}

int ncclRecv(void *to, size_t count, int type, int peer, communicator *own, void *stream)
{
    return add_call((call){RECEIVE, NULL, to, count, peer, *own}, type, stream);
}

int ncclGroupStart(void)
{
    const bool was_in_group = in_group;
    in_group = true;
    call_count = 0;
    return was_in_group ? INVALID_USAGE : SUCCESS;
}

static int run_collective(void)
{
    const size_t count = calls->count;
    for (int rank = 0; rank < call_count; rank++)
        if (calls[rank].by.rank != rank || calls[rank].by.ranks != call_count || calls[rank].count != count)
            return INVALID_USAGE;
    for (size_t i = 0; i < count; i++) {
        uint64_t sum = 0;
        for (int rank = 0; rank < call_count; rank++)
            sum += calls[rank].from[i];
        for (const call *taker = calls; taker < calls + call_count; taker++) {
            if (calls->kind == ALLREDUCE)
                taker->to[i] = sum;
            for (int rank = 0; calls->kind == ALLGATHER && rank < call_count; rank++)
                taker->to[(size_t)rank * count + i] = calls[rank].from[i];
        }
    }
    return SUCCESS;
}

static int run_pairs(void)
{
    int matched = 0;
    for (const call *send = calls; send < calls + call_count; send++) {
        for (const call *receive = calls; send->kind == SEND && receive < calls + call_count; receive++) {
            if (receive->kind != RECEIVE || receive->peer != send->by.rank ||
                send->peer != receive->by.rank || receive->count != send->count)
                continue;
            matched += 2;
            for (size_t i = 0; i < send->count; i++)
                receive->to[i] =
                    has_fault("zeros") && send->peer == 2 && receive->peer == 1 ? 0 : send->from[i];
        }
    }
    return matched == call_count ? SUCCESS : INVALID_USAGE;
}

int ncclGroupEnd(void)
{
    in_group = false;
    groups++;
    return call_count == 0 ? SUCCESS : calls->kind >= SEND ? run_pairs() : run_collective();
}
