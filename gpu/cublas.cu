// Dense products, by cuBLAS. It is opened on demand, so that sparse data needs the driver alone. Its few
// declarations are here, so that building does not need it either.
#include "queue.cuh"

#include <cstdio>
#include <dlfcn.h>
#include <library_types.h>

namespace gpu
{

enum { COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32F_FAST_TF32 = 77, DEFAULT_ALGORITHM = -1 };
enum { ALLOC_FAILED = 3 };

// What cuBLAS asks for on Hopper. With a workspace of its own for each stream, it repeats bit for bit.
constexpr size_t WORKSPACE_BYTES = 32 << 20;

struct Cublas {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, cudaStream_t stream);
    int (*set_workspace)(void *handle, void *memory, size_t bytes);
    int (*gemm)(void *handle, int turns_a, int turns_b, int m, int n, int k, const void *alpha, const void *a,
                cudaDataType a_type, int lda, const void *b, cudaDataType b_type, int ldb, const void *beta,
                void *c, cudaDataType c_type, int ldc, int compute, int algorithm);
    const char *(*explain)(int status);
    cd_error error = {};

    template <typename Function> void find(void *library, const char *name, Function &function)
    {
        function = reinterpret_cast<Function>(library ? dlsym(library, name) : nullptr);
        if (!function && error.status == CD_OK)
            cd_fail(&error, "cuBLAS cannot be opened (%s)", dlerror());
    }

    Cublas()
    {
        char name[32];
        snprintf(name, sizeof name, "libcublas.so.%d", CUDART_VERSION / 1000);
        void *library = dlopen(name, RTLD_LAZY);
        find(library, "cublasCreate_v2", create);
        find(library, "cublasDestroy_v2", destroy);
        find(library, "cublasSetStream_v2", set_stream);
        find(library, "cublasSetWorkspace_v2", set_workspace);
        find(library, "cublasGemmEx", gemm);
        find(library, "cublasGetStatusString", explain);
    }
};

static const Cublas &cublas()
{
    static const Cublas opened;
    return opened;
}

cd_status open_blas(cd_error *err)
{
    return cd_error_pass(err, &cublas().error);
}

static bool check_blas(Queue *queue, int status)
{
    if (status == ALLOC_FAILED)
        return check(queue, cudaErrorMemoryAllocation);
    if (status != 0)
        cd_fail(&queue->error, "GPU %d failed in cuBLAS: %s", queue->device, cublas().explain(status));
    return queue->error.status == CD_OK;
}

static bool start_blas(Queue *queue)
{
    return open_blas(&queue->error) == CD_OK && reserve(queue, queue->for_blas, WORKSPACE_BYTES) &&
           check_blas(queue, cublas().create(&queue->blas)) &&
           check_blas(queue, cublas().set_stream(queue->blas, queue->stream)) &&
           check_blas(queue, cublas().set_workspace(queue->blas, queue->for_blas.memory, WORKSPACE_BYTES));
}

void close_blas(Queue *queue)
{
    if (queue->blas)
        cublas().destroy(queue->blas);
}

// cuBLAS stores by columns, so to it this is c' = b' a'.
void multiply(cd_queue *base, const cd_product *p)
{
    Queue *queue = enter(base);
    if (!queue || multiply_narrow(queue, *p) || (!queue->blas && !start_blas(queue)))
        return;
    const bool in_doubles = p->precision == CD_DOUBLES;
    const double doubles[] = {0, 1};
    const float floats[] = {0, 1};
    const auto number = [&](int n) {
        return in_doubles ? (const void *)&doubles[n] : (const void *)&floats[n];
    };
    const cudaDataType type = in_doubles ? CUDA_R_64F : CUDA_R_32F;
    const int compute = in_doubles                  ? COMPUTE_64F
                        : p->precision == CD_FLOATS ? COMPUTE_32F
                                                    : COMPUTE_32F_FAST_TF32;
    check_blas(queue, cublas().gemm(queue->blas, p->b.turned, p->a.turned, (int)p->columns, (int)p->rows,
                                    (int)p->depth, number(1), p->b.at, type, (int)p->b.stride, p->a.at, type,
                                    (int)p->a.stride, number(p->adds), p->c, type, (int)p->stride, compute,
                                    DEFAULT_ALGORITHM));
}

} // namespace gpu
