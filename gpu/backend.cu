// Devices, streams and copies, and what their failures mean to a user.
#include "queue.cuh"

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace gpu
{

// With less than this free, another program has the GPU.
constexpr size_t LEAST_FREE_BYTES = 256 << 20;

static void explain(cudaError_t code, int device, cd_error *err)
{
    switch (code) {
    case cudaErrorMemoryAllocation:
        cd_fail(err, "GPU %d is out of memory", device);
        break;
    case cudaErrorDevicesUnavailable:
        cd_fail(err, "GPU %d is busy with another program", device);
        break;
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
        cd_fail(err, "this gpucd was not built for the architecture of GPU %d", device);
        break;
    default:
        cd_fail(err, "GPU %d failed: %s", device, cudaGetErrorString(code));
    }
}

bool check(Queue *queue, cudaError_t code)
{
    if (code != cudaSuccess)
        explain(code, queue->device, &queue->error);
    return queue->error.status == CD_OK;
}

Queue *enter(cd_queue *base)
{
    Queue *queue = static_cast<Queue *>(base);
    return check(queue, cudaSetDevice(queue->device)) ? queue : nullptr;
}

static int count_devices(cd_error *err)
{
    static const pid_t first_user = getpid();
    if (getpid() != first_user) {
        cd_fail(err, "CUDA does not survive fork, and the parent process has used it");
        return 0;
    }
    int count = 0, driver = 0;
    const cudaError_t code = cudaGetDeviceCount(&count);
    if (code == cudaSuccess && count > 0)
        return count;
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        cd_fail(err, "no NVIDIA driver is installed");
    else if (code == cudaErrorInsufficientDriver)
        cd_fail(err, "the NVIDIA driver is too old: it has CUDA %d.%d, and this gpucd needs CUDA %d",
                driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    else if (code == cudaSuccess || code == cudaErrorNoDevice)
        cd_fail(err, "%s",
                getenv("CUDA_VISIBLE_DEVICES") ? "CUDA_VISIBLE_DEVICES hides every GPU" : "there is no GPU");
    else
        cd_fail(err, "CUDA cannot start: %s", cudaGetErrorString(code));
    return 0;
}

static cd_status describe(int device, cd_device_info *info, cd_error *err)
{
    cudaDeviceProp properties;
    const cudaError_t code = cudaGetDeviceProperties(&properties, device);
    if (code != cudaSuccess) {
        explain(code, device, err);
        return err->status;
    }
    *info = {{}, {}, properties.totalGlobalMem, properties.major, properties.minor};
    memcpy(info->uuid, properties.uuid.bytes, sizeof info->uuid);
    memcpy(info->name, properties.name, CD_MIN(sizeof info->name, sizeof properties.name) - 1);
    return CD_OK;
}

static cd_status locate(const void *memory, int *device, cd_error *err)
{
    cudaPointerAttributes attributes;
    cudaError_t code = cudaPointerGetAttributes(&attributes, memory);
    if (code != cudaSuccess || attributes.type == cudaMemoryTypeUnregistered) {
        cudaGetLastError();
        return cd_fail_usage(err, "the matrix is not in the memory of a GPU");
    }
    *device = attributes.device;
    if ((code = cudaSetDevice(*device)) != cudaSuccess || (code = cudaDeviceSynchronize()) != cudaSuccess)
        explain(code, *device, err);
    return err->status;
}

// A device that shares the host's memory counts the page cache as used, though the kernel would give it up.
static size_t with_page_cache(int device, size_t free_bytes)
{
    int is_integrated = 0;
    cudaDeviceGetAttribute(&is_integrated, cudaDevAttrIntegrated, device);
    FILE *file = is_integrated ? fopen("/proc/meminfo", "re") : nullptr;
    if (!file)
        return free_bytes;
    size_t available_kib = 0;
    for (char line[128]; available_kib == 0 && fgets(line, sizeof line, file);)
        sscanf(line, "MemAvailable: %zu", &available_kib);
    fclose(file);
    return CD_MAX(free_bytes, available_kib << 10);
}

// The budget is what the device has free now, or the limit if that is less.
static void start_budget(Queue *queue, size_t memory_limit)
{
    size_t free_bytes, total_bytes;
    if (!enter(queue) || !check(queue, cudaMemGetInfo(&free_bytes, &total_bytes)))
        return;
    free_bytes = with_page_cache(queue->device, free_bytes);
    if (free_bytes < LEAST_FREE_BYTES) {
        cd_fail(&queue->error, "GPU %d is full: %zu of %zu MiB are free", queue->device, free_bytes >> 20,
                total_bytes >> 20);
        return;
    }
    free_bytes -= LEAST_FREE_BYTES / 2;
    queue->budget->limit = memory_limit ? CD_MIN(memory_limit, free_bytes) : free_bytes;
}

static void recount_memory(cd_queue *base)
{
    if (Queue *queue = enter(base))
        start_budget(queue, queue->budget->limit);
}

static void close(cd_queue *base)
{
    Queue *queue = static_cast<Queue *>(base);
    close_blas(queue);
    for (const Scratch &scratch :
         {queue->partial_sums, queue->for_cub, queue->batches, queue->tiled, queue->stash, queue->for_blas,
          queue->lane_sums, queue->finished_lanes, queue->product_parts})
        release(queue, scratch.memory);
    for (cudaEvent_t event : {queue->reached, queue->copied[0], queue->copied[1]})
        if (event)
            cudaEventDestroy(event);
    for (cudaStream_t stream : {queue->stream, queue->copier})
        if (stream)
            cudaStreamDestroy(stream);
    delete queue;
}

static cd_queue *open_queue(int device, size_t memory_limit, const Queue *sibling, cd_error *err)
{
    Queue *queue = nullptr;
    try {
        const Budget budget = sibling ? sibling->budget : std::make_shared<cd_memory_use>();
        queue = new Queue();
        queue->budget = budget;
    } catch (const std::bad_alloc &) {
        cd_fail(err, "out of memory");
        return nullptr;
    }
    queue->backend = &cd_gpu_backend;
    queue->device = device;
    int architecture = 0;
    if (enter(queue) && check(queue, find_kernel_architecture(&architecture)) && !sibling)
        start_budget(queue, memory_limit);
    queue->launches_early = architecture >= FIRST_EARLY_ARCHITECTURE;
    if (enter(queue) && check(queue, cudaStreamCreateWithFlags(&queue->stream, cudaStreamNonBlocking)) &&
        check(queue, cudaEventCreateWithFlags(&queue->reached, cudaEventDisableTiming)))
        return queue;
    cd_error_pass(err, &queue->error);
    close(queue);
    cudaGetLastError(); // CUB would take it for its own, on the next device.
    return nullptr;
}

static cd_queue *open(int device, size_t memory_limit, cd_error *err)
{
    return open_queue(device, memory_limit, nullptr, err);
}

static cd_queue *open_beside(const cd_queue *sibling, cd_error *err)
{
    return open_queue(sibling->device, 0, static_cast<const Queue *>(sibling), err);
}

// An event is recorded on its own device, and a stream of any device may wait for it. The wait takes the
// event as it stands, so the next record does not disturb it.
static void follow(cd_queue *base, cd_queue *other)
{
    Queue *leader = enter(other);
    if (!leader || !check(leader, cudaEventRecord(leader->reached, leader->stream)))
        cd_error_pass(&base->error, &other->error);
    else if (Queue *queue = enter(base))
        check(queue, cudaStreamWaitEvent(queue->stream, leader->reached));
}

static void wait(cd_queue *base)
{
    if (Queue *queue = enter(base))
        check(queue, cudaStreamSynchronize(queue->stream));
}

static void *enter_stream(cd_queue *base)
{
    Queue *queue = enter(base);
    return queue ? queue->stream : nullptr;
}

} // namespace gpu

const cd_backend cd_gpu_backend = {
    .name = "gpu",
    .is_host = false,
    .count_devices = gpu::count_devices,
    .describe = gpu::describe,
    .locate = gpu::locate,
    .open = gpu::open,
    .open_beside = gpu::open_beside,
    .close = gpu::close,
    .allocate = gpu::allocate,
    .release = gpu::release,
    .memory_use = gpu::memory_use,
    .recount_memory = gpu::recount_memory,
    .fill = gpu::fill,
    .copy = gpu::copy,
    .follow = gpu::follow,
    .wait = gpu::wait,
    .enter_stream = gpu::enter_stream,
    .run = gpu::run,
    .run_lanes = gpu::run_lanes,
    .sort = gpu::sort,
    .scan = gpu::scan,
    .claim_keys = gpu::claim_keys,
    .transpose = gpu::transpose,
    .prefetch = gpu::prefetch,
    .gather = gpu::gather,
    .scatter = gpu::scatter,
    .open_blas = gpu::open_blas,
    .multiply = gpu::multiply,
    .multiply_sparse = gpu::multiply_sparse,
};
