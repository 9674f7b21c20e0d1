/* Combining the shards' vectors: on their one device, by NCCL, or else through host memory and MPI.
 *
 * Neither NCCL nor MPI promises an order of addition, so they add only integers. Doubles they only move:
 * each shard gets one slice of every vector, adds those in order, and sends the sums to all. */
#include "base/memory.h"
#include "comm/devices_state.h"
#include "device/stage.h"

#include <stdlib.h>

/* Up to this many numbers in all, one exchange of whole vectors is quicker than two of slices. */
enum { MOST_UNSLICED = 1 << 15 };

static bool is_sliced(size_t count, int parts)
{
    return count * (size_t)parts > MOST_UNSLICED;
}

static void on_one_device(cd_devices *devices, cd_word *const vectors[], size_t count, cd_reduction reduction)
{
    cd_reduce_vectors_args args = {.reduction = reduction, .count = devices->count};
    for (int shard = 0; shard < devices->count; shard++)
        args.vectors[shard] = vectors[shard];
    for (int shard = 1; shard < devices->count; shard++)
        devices->backend->follow(devices->queues[0], devices->queues[shard]);
    cd_run_reduce_vectors(devices->queues[0], &args, (int64_t)count);
    for (int shard = 1; shard < devices->count; shard++)
        devices->backend->follow(devices->queues[shard], devices->queues[0]);
}

static void by_nccl(cd_devices *devices, cd_word *const vectors[], size_t count, cd_reduction reduction)
{
    cd_devices_state *state = cd_devices_state_of(devices);
    if (reduction == CD_ADD_INTEGERS) {
        cd_nccl_add(state->nccl, vectors, count);
        return;
    }
    const bool sliced = is_sliced(count, devices->total);
    const size_t length = sliced ? (size_t)cd_divide_up((int64_t)count, devices->total) : count;
    cd_word *parts[CD_MAX_SHARDS];
    for (int shard = 0; shard < devices->count; shard++)
        parts[shard] = cd_buffer_on_device(devices->queues[shard], &state->inbox[shard],
                                           (size_t)devices->total * length * sizeof(cd_word));
    if (sliced)
        cd_nccl_deal(state->nccl, vectors, count, parts, length);
    else
        cd_nccl_gather(state->nccl, vectors, parts, length);
    cd_word *results[CD_MAX_SHARDS];
    for (int shard = 0; shard < devices->count && !cd_devices_failed(devices); shard++) {
        results[shard] = sliced ? parts[shard] + (size_t)(devices->first + shard) * length : vectors[shard];
        const cd_reduce_parts_args args = {reduction, devices->total, (int64_t)length, parts[shard],
                                           results[shard]};
        const cd_range own = cd_slice_of(count, length, sliced ? devices->first + shard : 0);
        cd_run_reduce_parts(devices->queues[shard], &args, own.end - own.first);
    }
    if (!sliced)
        return;
    cd_nccl_gather(state->nccl, results, parts, length);
    for (int shard = 0; shard < devices->count; shard++)
        devices->backend->copy(devices->queues[shard], vectors[shard], parts[shard], count * sizeof(cd_word));
}

static void reduce_on_host(cd_reduce_parts_args args)
{
#pragma omp parallel for if (args.length > MOST_UNSLICED)
    for (int64_t i = 0; i < args.length; i++)
        cd_stage_reduce_parts(&args, i);
}

static void between_ranks(const cd_ranks *ranks, cd_word *numbers, size_t count, cd_reduction reduction,
                          cd_error *err)
{
    if (reduction == CD_ADD_INTEGERS) {
        ranks->add(&numbers->integer, count);
        return;
    }
    const bool sliced = is_sliced(count, ranks->count);
    const cd_range own = cd_share_of((int64_t)count, sliced ? ranks->rank : 0, sliced ? ranks->count : 1);
    const size_t length = (size_t)(own.end - own.first);
    cd_word *parts = cd_allocate((size_t)ranks->count * length, sizeof *parts, err);
    if (!parts)
        return;
    if (sliced) {
        int sent[ranks->count], received[ranks->count];
        for (int rank = 0; rank < ranks->count; rank++) {
            const cd_range theirs = cd_share_of((int64_t)count, rank, ranks->count);
            sent[rank] = (int)(theirs.end - theirs.first);
            received[rank] = (int)length;
        }
        ranks->alltoall(numbers, sent, parts, received, sizeof *parts);
    } else {
        memcpy(parts + (size_t)ranks->rank * length, numbers, length * sizeof *parts);
        ranks->allgather(parts, sizeof *parts, length);
    }
    reduce_on_host(
        (cd_reduce_parts_args){reduction, ranks->count, (int64_t)length, parts, numbers + own.first});
    if (sliced)
        ranks->allgather(numbers, sizeof *numbers, length);
    free(parts);
}

/* MPI counts in int. */
static void over_ranks(cd_devices *devices, cd_word *numbers, size_t count, cd_reduction reduction,
                       cd_error *err)
{
    const size_t most = (size_t)1 << 30;
    for (size_t done = 0; devices->ranks && done < count && err->status == CD_OK; done += most)
        between_ranks(devices->ranks, numbers + done, CD_MIN(count - done, most), reduction, err);
}

/* If this rank fails, the others wait for it here until it reports its failure and ends the job. */
static void through_host(cd_devices *devices, cd_word *const vectors[], size_t count, cd_reduction reduction)
{
    cd_devices_state *state = cd_devices_state_of(devices);
    cd_queue *first = devices->queues[0];
    const size_t bytes = count * sizeof(cd_word);
    cd_word *parts = cd_buffer_pinned(first, &state->host_parts, (size_t)devices->count * bytes);
    for (int shard = 0; shard < devices->count && parts; shard++)
        devices->backend->copy(devices->queues[shard], parts + (size_t)shard * count, vectors[shard], bytes);
    for (int shard = 0; shard < devices->count; shard++)
        devices->backend->wait(devices->queues[shard]);
    /* Several queues need it apart, as one may still be fetching it when another sends its next part. */
    cd_word *result = devices->count == 1 ? parts : cd_buffer_pinned(first, &state->host_result, bytes);
    if (cd_devices_failed(devices))
        return;
    if (devices->count > 1)
        reduce_on_host((cd_reduce_parts_args){reduction, devices->count, (int64_t)count, parts, result});
    over_ranks(devices, result, count, reduction, &first->error);
    for (int shard = 0; shard < devices->count; shard++)
        devices->backend->copy(devices->queues[shard], vectors[shard], result, bytes);
}

/* Each of `parts` sends all slices but its own, and then its own to all others. */
static uint64_t bytes_sent(size_t count, int parts)
{
    return 2 * (uint64_t)(parts - 1) * count * sizeof(cd_word);
}

/* `pointers` has one to each shard's numbers, whichever type they have. */
static void allreduce(cd_devices *devices, const void *pointers, size_t count, cd_reduction reduction)
{
    if (devices->total == 1 || count == 0 || cd_devices_failed(devices))
        return;
    cd_word *vectors[CD_MAX_SHARDS];
    memcpy((void *)vectors, pointers, (size_t)devices->count * sizeof(cd_word *));
    (devices->route == CD_ON_ONE_DEVICE ? on_one_device
     : devices->route == CD_BY_NCCL     ? by_nccl
                                        : through_host)(devices, vectors, count, reduction);
    devices->exchanged_bytes += bytes_sent(count, devices->total);
    devices->exchanges++;
}

void cd_allreduce(cd_devices *devices, int64_t *const vectors[], size_t count)
{
    allreduce(devices, (const void *)vectors, count, CD_ADD_INTEGERS);
}

void cd_allreduce_doubles(cd_devices *devices, double *const vectors[], size_t count)
{
    allreduce(devices, (const void *)vectors, count, CD_ADD_DOUBLES);
}

void cd_allreduce_floats(cd_devices *devices, float *const vectors[], size_t count)
{
    allreduce(devices, (const void *)vectors, count / 2, CD_ADD_FLOATS);
}

void cd_allreduce_largest(cd_devices *devices, double *const vectors[], size_t count)
{
    allreduce(devices, (const void *)vectors, count, CD_LARGEST_DOUBLE);
}

/* Each shard puts its totals in its own place among zeros, so that adding the vectors gathers them. */
void cd_allreduce_totals(cd_devices *devices, cd_exact_sums *const totals[], int count)
{
    if (devices->total == 1)
        return;
    const size_t share = (size_t)count * sizeof(cd_exact_sums), bytes = (size_t)devices->total * share;
    int64_t *parts[CD_MAX_SHARDS] = {0};
    for (int shard = 0; shard < devices->count; shard++) {
        cd_queue *queue = devices->queues[shard];
        parts[shard] = cd_buffer_on_device(queue, &cd_devices_state_of(devices)->inbox[shard], bytes);
        if (!parts[shard])
            return;
        devices->backend->fill(queue, parts[shard], 0, bytes);
        devices->backend->copy(queue, (char *)parts[shard] + (size_t)(devices->first + shard) * share,
                               totals[shard], share);
    }
    cd_allreduce(devices, parts, bytes / sizeof(int64_t));
    for (int shard = 0; shard < devices->count; shard++)
        cd_run_merge_totals(
            devices->queues[shard],
            &(cd_merge_totals_args){totals[shard], (cd_exact_sums *)parts[shard], devices->total, count},
            count);
}

void cd_allreduce_on_host(cd_devices *devices, int64_t *numbers, size_t count)
{
    if (devices->ranks && !cd_devices_failed(devices))
        devices->ranks->add(numbers, count);
}

static void doubles_on_host(cd_devices *devices, double *numbers, size_t count, cd_reduction reduction)
{
    if (!devices->ranks || cd_devices_failed(devices))
        return;
    over_ranks(devices, (cd_word *)numbers, count, reduction, &devices->queues[0]->error);
    devices->exchanged_bytes += bytes_sent(count, devices->ranks->count);
}

void cd_allreduce_doubles_on_host(cd_devices *devices, double *numbers, size_t count)
{
    doubles_on_host(devices, numbers, count, CD_ADD_DOUBLES);
}

void cd_allreduce_largest_on_host(cd_devices *devices, double *numbers, size_t count)
{
    doubles_on_host(devices, numbers, count, CD_LARGEST_DOUBLE);
}

bool cd_any_rank(cd_devices *devices, bool says_so)
{
    int64_t votes = says_so;
    cd_allreduce_on_host(devices, &votes, 1);
    return votes > 0;
}
