// A dense matrix of floats times a few vectors. That waits for memory or for its launch, and a call of
// cuBLAS takes the host several times as long as a launch.
//
// A thread keeps the sums of ROWS rows over a slice of the terms. Neighbours in a warp take neighbouring
// numbers of a: rows if it is turned, and otherwise terms.
#include "queue.cuh"

namespace gpu
{

constexpr int ROWS = 4, MOST_COLUMNS = 16;

// The grid's y cuts the sums into parts, until there are this many blocks or a thread has this few terms.
constexpr int ENOUGH_BLOCKS = 512, LEAST_TERMS = 8;

struct Parts {
    unsigned finished[ENOUGH_BLOCKS]; // for each x of the grid
    float sums[2 * ENOUGH_BLOCKS * ROWS * WARP * MOST_COLUMNS];
};

template <bool TURNED> struct Shape {
    static constexpr int SLICES = TURNED ? WARPS : WARP, DOWN = THREADS / SLICES, BAND = ROWS * DOWN;
};

template <int COLUMNS, bool TURNED>
__device__ static void add_slice(const cd_product &p, int down, int slice, float (&sums)[ROWS][COLUMNS])
{
    using S = Shape<TURNED>;
    const float *a[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int64_t row = CD_MIN((int64_t)blockIdx.x * S::BAND + r * S::DOWN + down, p.rows - 1);
        a[r] = static_cast<const float *>(p.a.at) + row * (TURNED ? 1 : p.a.stride);
    }
#pragma unroll 4
    for (int64_t term = blockIdx.y * S::SLICES + slice; term < p.depth; term += gridDim.y * S::SLICES) {
        alignas(16) float b[COLUMNS];
#pragma unroll
        for (int k = 0; k < COLUMNS / 4; k++)
            reinterpret_cast<float4 *>(b)[k] = static_cast<const float4 *>(p.b.at)[term * (COLUMNS / 4) + k];
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const float x = a[r][term * (TURNED ? p.a.stride : 1)];
#pragma unroll
            for (int k = 0; k < COLUMNS; k++)
                sums[r][k] += x * b[k];
        }
    }
}

// `number` counts from the first of the block's band of rows.
template <int COLUMNS, int BAND> __device__ static void store(const cd_product &p, int number, float sum)
{
    const int64_t row = (int64_t)blockIdx.x * BAND + number / COLUMNS;
    float *c = static_cast<float *>(p.c) + row * p.stride + number % COLUMNS;
    if (row < p.rows)
        *c = p.adds ? *c + sum : sum;
}

template <int COLUMNS, bool TURNED>
static __global__ void __launch_bounds__(THREADS, 2)
    multiply_band(const __grid_constant__ cd_product p, Parts *parts)
{
    using S = Shape<TURNED>;
    constexpr int OF_ROUND = S::DOWN * COLUMNS, OF_BAND = ROWS * OF_ROUND;
    __shared__ float of_slice[S::SLICES][OF_ROUND + 1];
    await_earlier_work();
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int down = TURNED ? lane : warp, slice = TURNED ? warp : lane;
    float sums[ROWS][COLUMNS] = {};
    add_slice<COLUMNS, TURNED>(p, down, slice, sums);

    float *of_parts = parts->sums + (gridDim.y > 1 ? blockIdx.x * gridDim.y * OF_BAND : 0);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int k = 0; k < COLUMNS; k++)
            of_slice[slice][down * COLUMNS + k] = sums[r][k];
        __syncthreads();
        for (int number = threadIdx.x; number < OF_ROUND; number += THREADS) {
            float sum = 0;
            for (const float *from : of_slice)
                sum += from[number];
            if (gridDim.y > 1)
                of_parts[blockIdx.y * OF_BAND + r * OF_ROUND + number] = sum;
            else
                store<COLUMNS, S::BAND>(p, r * OF_ROUND + number, sum);
        }
        __syncthreads();
    }
    if (gridDim.y == 1 || !finishes_last(&parts->finished[blockIdx.x], gridDim.y))
        return;
    for (int number = threadIdx.x; number < OF_BAND; number += THREADS) {
        float sum = 0;
#pragma unroll 8
        for (unsigned part = 0; part < gridDim.y; part++)
            sum += of_parts[part * OF_BAND + number];
        store<COLUMNS, S::BAND>(p, number, sum);
    }
}

template <bool TURNED> static void multiply_bands(Queue *queue, const cd_product &p)
{
    using S = Shape<TURNED>;
    void (*const kernels[])(cd_product, Parts *) = {multiply_band<4, TURNED>, multiply_band<8, TURNED>,
                                                    multiply_band<12, TURNED>, multiply_band<16, TURNED>};
    const unsigned bands = blocks_for(p.rows, S::BAND);
    const unsigned parts =
        CD_MIN(blocks_for(ENOUGH_BLOCKS, bands), blocks_for(p.depth, LEAST_TERMS * S::SLICES));
    launch_early(queue, kernels[p.columns / 4 - 1], dim3(bands, parts), p,
                 reserve_zeros<Parts>(queue, queue->product_parts));
}

bool multiply_narrow(Queue *queue, const cd_product &p)
{
    if (p.precision == CD_DOUBLES || p.columns > MOST_COLUMNS || p.columns % 4 != 0 || p.b.turned ||
        p.b.stride != p.columns || (uintptr_t)p.b.at % sizeof(float4) != 0)
        return false;
    (p.a.turned ? multiply_bands<true> : multiply_bands<false>)(queue, p);
    return true;
}

} // namespace gpu
