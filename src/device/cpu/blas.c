#include "device/cpu/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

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
    cd_error error;
} blas;

static const int ADJACENT = 1;

enum { PTHREAD_BUILD = 1 };

static void find(void *library, const char *name, void *function)
{
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol && blas.error.status == CD_OK)
        cd_fail(&blas.error, "gpucd needs OpenBLAS (Debian's libopenblas0-pthread): %s", dlerror());
    memcpy(function, &symbol, sizeof symbol);
}

static void open_library(void)
{
    void *library = dlopen("libopenblas.so.0", RTLD_LAZY);
    find(library, "ddot_", &blas.ddot);
    find(library, "daxpy_", &blas.daxpy);
    find(library, "sgemm_", &blas.gemm[0]);
    find(library, "dgemm_", &blas.gemm[1]);
    find(library, "dpotrf_", &blas.dpotrf);
    find(library, "openblas_set_num_threads", &blas.set_threads);
    find(library, "openblas_get_parallel", &blas.threading);
    if (blas.error.status != CD_OK)
        return;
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
    return cd_error_pass(err, &blas.error);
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
    blas.gemm[in_doubles](p->b.turned ? "T" : "N", p->a.turned ? "T" : "N", &columns, &rows, &depth,
                          in_doubles ? (const void *)&doubles[1] : &floats[1], p->b.at, &b_stride, p->a.at,
                          &a_stride, in_doubles ? (const void *)&doubles[p->adds] : &floats[p->adds], p->c,
                          &stride, 1, 1);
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
    blas.dpotrf("U", &a.rows, a.at, &a.stride, &info, 1);
    return info == 0;
}
