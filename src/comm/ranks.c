#include "comm/ranks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cd_status cd_ranks_join(const cd_ranks **ranks, cd_error *err)
{
    *ranks = NULL;
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    if (!size || strcmp(size, "1") == 0)
        return CD_OK;
    /* Open MPI's own plugins need its symbols to be global. The program's run path finds the module. */
    void *module = dlopen("gpucd-mpi.so", RTLD_NOW | RTLD_GLOBAL);
    void *symbol = module ? dlsym(module, "cd_mpi_join") : NULL;
    if (!symbol)
        return cd_fail(err, "cannot run under mpirun, which needs a build with Open MPI: %s", dlerror());
    cd_mpi_join_function *join;
    memcpy(&join, &symbol, sizeof join);
    *ranks = join();
    return CD_OK;
}
