/* The processes of one MPI job. MPI itself is in a module that is loaded only under a launcher. */
#ifndef CD_COMM_RANKS_H
#define CD_COMM_RANKS_H

#include "core/error.h"

#include <stdint.h>

/* All ranks make the same calls in the same order, from the main thread. A failure of MPI ends the job. */
typedef struct {
    int rank, count;
    int local_rank; /* among those on this machine */

    void (*add)(int64_t *numbers, size_t count);
    void (*broadcast)(void *bytes, size_t size, int from);
    /* Sends to one rank while receiving from another. Each side knows both sizes. */
    void (*swap)(const void *sent, size_t sent_size, int to, void *received, size_t received_size, int from);

    void (*finish)(void);      /* after success, on every rank */
    void (*abort)(int status); /* after a failure on any rank: ends them all */
} cd_ranks;

/* Sets `*ranks` to NULL, at no cost, unless a launcher started this process as one of several. */
cd_status cd_ranks_join(const cd_ranks **ranks, cd_error *err);

/* The module's one export. */
typedef const cd_ranks *cd_mpi_join_function(void);
cd_mpi_join_function cd_mpi_join;

#endif
