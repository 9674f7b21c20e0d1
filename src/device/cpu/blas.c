#include "device/cpu/blas.h"

#include "base/memory.h"
#include "base/portable.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Fortran stores by columns, so to it each matrix is the transpose. It takes each text's length last. */
static struct {
    double (*ddot)(const int *n, const double *x, const int *dx, const double *y, const int *dy);
    void (*daxpy)(const int *n, const double *a, const double *x, const int *dx, double *y, const int *dy);
    void (*gemm[2])(const char *turns_a, const char *turns_b, const int *m, const int *n, const int *k,
                    const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
                    const void *beta, void *c, const int *ldc, size_t, size_t); /* of floats, and doubles */
    void (*dpotrf)(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
    void (*set_threads)(int count);
    int (*threading)(void);
    const char *(*configuration)(void);
    void *(*take_buffer)(int position);
    void (*return_buffer)(void *buffer);
    cd_error error;
} blas;

/* Each product or factorisation borrows a buffer from OpenBLAS's pool. If none is free and there is no memory
 * for another, OpenBLAS retries for ever. So the pool is filled beforehand, and has no more users than
 * buffers. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    int buffers, users;
    int most_buffers;  /* past OpenBLAS's own limit on threads, it ends the process */
    int wanted, tried; /* the most buffers that could have been used at once, and that were sought */
} buffer_pool;

static buffer_pool pool;

static const int ADJACENT = 1;

enum { PTHREAD_BUILD = 1, BUFFER_MIB = 129, MOST_BUFFERS = 256 };

static bool has_memory_for(int buffers)
{
    const size_t bytes = (size_t)buffers * BUFFER_MIB << 20;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

static void find(void *library, const char *name, void *function)
{
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol && blas.error.status == CD_OK && !library && !has_memory_for(1))
        cd_fail(&blas.error, "out of memory: OpenBLAS cannot be loaded");
    if (!symbol && blas.error.status == CD_OK)
        cd_fail(&blas.error, "gpucd needs OpenBLAS (Debian's libopenblas0-pthread): %s", dlerror());
    memcpy(function, &symbol, sizeof symbol);
}

/* Also in a forked child, where the parent's other threads will never return their buffers. */
static void start_pool(void)
{
    static const char label[] = "MAX_THREADS=";
    const char *limit = strstr(blas.configuration(), label);
    const long threads = limit ? strtol(limit + strlen(label), NULL, 10) : MOST_BUFFERS;
    pool = (buffer_pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                         .most_buffers = (int)CD_MIN(threads, MOST_BUFFERS)};
}

/* With the lock, and no users. Only the first buffer is needed, so each other must leave as much again. */
static void fill_pool(int wanted)
{
    void *taken[MOST_BUFFERS];
    int count = 0;
    while (count < wanted && (count < pool.buffers || has_memory_for(count == 0 ? 1 : 2)))
        taken[count++] = blas.take_buffer(0);
    pool.buffers = CD_MAX(pool.buffers, count);
    while (count > 0)
        blas.return_buffer(taken[--count]);
}

static void enter_pool(void)
{
    pthread_mutex_lock(&pool.lock);
    const int wanted = CD_MIN(CD_MAX(omp_get_num_threads(), pool.users + 1), pool.most_buffers);
    pool.wanted = CD_MAX(pool.wanted, wanted);
    while (pool.wanted > pool.tried ? pool.users > 0 : pool.users >= pool.buffers)
        pthread_cond_wait(&pool.has_changed, &pool.lock);
    if (pool.wanted > pool.tried) {
        fill_pool(pool.wanted);
        pool.tried = pool.wanted;
        pthread_cond_broadcast(&pool.has_changed);
    }
    pool.users++;
    pthread_mutex_unlock(&pool.lock);
}

static void leave_pool(void)
{
    pthread_mutex_lock(&pool.lock);
    pool.users--;
    pthread_cond_broadcast(&pool.has_changed);
    pthread_mutex_unlock(&pool.lock);
}

/* OpenBLAS picks its kernels by the processor's model number, and for one newer than itself takes those of
 * 2004, which are several times slower. */
static char *kernel_setting(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl"))
        return "OPENBLAS_CORETYPE=SkylakeX";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "OPENBLAS_CORETYPE=Haswell";
#endif
    return NULL;
}

/* OpenBLAS reads its settings as it loads, and would start a spinning thread for each core. It is shown a
 * copy of the environment, since setenv frees what other threads may be reading. So the copy is kept too. */
static void *load_with_settings(void)
{
    static char **copy;
    char **const own = environ;
    size_t count = 0;
    while (own && own[count])
        count++;
    if (!(copy = cd_allocate(count + 3, sizeof *copy, &blas.error)))
        return NULL;
    /* Of two settings with one name, the first counts. */
    copy[0] = "OPENBLAS_NUM_THREADS=1";
    for (size_t i = 0; i < count; i++)
        copy[i + 1] = own[i];
    copy[count + 1] = kernel_setting();
    environ = copy;
    void *library = dlopen("libopenblas.so.0", RTLD_LAZY);
    if (environ == copy)
        environ = own;
    return library;
}

static void open_library(void)
{
    void *library = load_with_settings();
    find(library, "ddot_", &blas.ddot);
    find(library, "daxpy_", &blas.daxpy);
    find(library, "sgemm_", &blas.gemm[0]);
    find(library, "dgemm_", &blas.gemm[1]);
    find(library, "dpotrf_", &blas.dpotrf);
    find(library, "openblas_set_num_threads", &blas.set_threads);
    find(library, "openblas_get_parallel", &blas.threading);
    find(library, "openblas_get_config", &blas.configuration);
    find(library, "blas_memory_alloc", &blas.take_buffer);
    find(library, "blas_memory_free", &blas.return_buffer);
    if (blas.error.status != CD_OK)
        return;
    start_pool();
    pthread_atfork(NULL, NULL, start_pool);
    /* The serial build gives wrong results to several callers, and the OpenMP build would take our threads.
     */
    if (blas.threading() == PTHREAD_BUILD)
        blas.set_threads(1);
    else
        cd_fail(&blas.error, "libopenblas.so.0 is not the pthread build (Debian's libopenblas0-pthread)");
}

cd_status cd_blas_open(cd_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    if (blas.error.status != CD_OK)
        return cd_error_pass(err, &blas.error);
    pthread_mutex_lock(&pool.lock);
    if (pool.buffers == 0)
        fill_pool(1);
    const bool has_buffer = pool.buffers > 0;
    pthread_mutex_unlock(&pool.lock);
    return has_buffer ? err->status : cd_fail(err, "out of memory: %d MiB more are needed", BUFFER_MIB);
}

double cd_dot(int count, const double *x, const double *y)
{
    return blas.ddot(&count, x, &ADJACENT, y, &ADJACENT);
}

void cd_axpy(int count, double a, const double *x, double *y)
{
    blas.daxpy(&count, &a, x, &ADJACENT, y, &ADJACENT);
}

void cd_gemm(const cd_product *p)
{
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    const bool in_doubles = p->precision == CD_DOUBLES;
    const int rows = (int)p->rows, columns = (int)p->columns, depth = (int)p->depth,
              a_stride = (int)p->a.stride, b_stride = (int)p->b.stride, stride = (int)p->stride;
    enter_pool();
    blas.gemm[in_doubles](p->b.turned ? "T" : "N", p->a.turned ? "T" : "N", &columns, &rows, &depth,
                          in_doubles ? (const void *)&doubles[1] : &floats[1], p->b.at, &b_stride, p->a.at,
                          &a_stride, in_doubles ? (const void *)&doubles[p->adds] : &floats[p->adds], p->c,
                          &stride, 1, 1);
    leave_pool();
}

void cd_add_product(cd_dense c, cd_dense a, cd_dense b)
{
    cd_gemm(&(cd_product){CD_DOUBLES,
                          c.rows,
                          c.columns,
                          a.rows,
                          {a.at, a.stride, true},
                          {b.at, b.stride, false},
                          c.at,
                          c.stride,
                          true});
}

bool cd_factorise(cd_dense a)
{
    int info = 0;
    enter_pool();
    blas.dpotrf("U", &a.rows, a.at, &a.stride, &info, 1);
    leave_pool();
    return info == 0;
}
