/* NCCL, opened on demand. Its calls are queued on the shards' own streams, and the host does not wait.
 *
 * Arrays of pointers have one for each shard of this process. All ranks make the same calls. A failure stays
 * in the first queue, and once any queue has failed, the calls do nothing. */
#pragma once

#include "base/ranges.h"
#include "comm/allreduce_stages.h"
#include "comm/devices.h"

typedef struct cd_nccl cd_nccl;

/* Opens the library that $GPUCD_NCCL names, or else libnccl.so.2. NULL if that variable is empty, and NULL
 * with the reason if it cannot. */
cd_nccl *cd_nccl_open(cd_devices *devices, cd_error *why_not);

/* Joins the shards of all ranks, each of which must have a GPU of its own. */
void cd_nccl_connect(cd_nccl *nccl);

/* Each vector of integers becomes the sum of all. */
void cd_nccl_add(cd_nccl *nccl, cd_word *const vectors[], size_t count);

/* The numbers of a vector that go to one shard, if each takes `length` while they last. */
static inline cd_range cd_slice_of(size_t count, size_t length, int shard)
{
    const size_t first = CD_MIN((size_t)shard * length, count);
    return (cd_range){(int64_t)first, (int64_t)CD_MIN(first + length, count)};
}

/* Each shard's `parts`, [shards][length], get its slice of every shard's vector. */
void cd_nccl_deal(cd_nccl *nccl, cd_word *const vectors[], size_t count, cd_word *const parts[],
                  size_t length);

/* They get every shard's whole vector, which may already lie in its place among them. */
void cd_nccl_gather(cd_nccl *nccl, cd_word *const vectors[], cd_word *const parts[], size_t length);

/* Passes on a failure that came after its call had returned, such as a broken link. */
void cd_nccl_check(cd_nccl *nccl);

/* Does not wait for other ranks, so they must have had their last exchange, or be doomed. Accepts NULL. */
void cd_nccl_close(cd_nccl *nccl);
