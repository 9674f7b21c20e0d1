// A sparse matrix times many vectors. CPU reference: cd_cpu_multiply_sparse.
//
// A thread takes four adjacent lanes. The threads of one line are `across` the lanes by `along` its entries,
// and add up by shuffles, so there are no atomics and the order of addition is fixed.
#include "queue.cuh"

namespace gpu
{

template <typename Number> struct alignas(16) Four {
    Number lane[CD_LANES_AT_ONCE];
};

// Entries in flight for each thread: the address of its lanes comes from the entry, so latency is paid twice.
constexpr int DEPTH = 4;

template <typename In, typename Out>
static __global__ void __launch_bounds__(THREADS)
    add_lines(const __grid_constant__ cd_sparse_product p, int across_bits, int along_bits)
{
    await_earlier_work();
    const int across = 1 << across_bits, along = 1 << along_bits, threads = across * along;
    const int64_t position = thread_number() >> (across_bits + along_bits);
    if (position >= p.count)
        return; // A line's threads leave together, here and below, so the shuffles' mask holds.
    const cd_line line = p.lines[position];
    if (p.wanted_owners && !p.wanted_owners[line.owner])
        return;
    const int rank = threadIdx.x & (threads - 1), fours = p.stride / CD_LANES_AT_ONCE;
    const int four = blockIdx.y * across + (rank & (across - 1));
    const unsigned count = four < fours ? line.count : 0;
    const Four<In> *in = static_cast<const Four<In> *>(p.in) + four;
    Four<Out> sums = {};
    for (unsigned first = rank >> across_bits; first < count; first += DEPTH * along) {
        uint32_t index[DEPTH];
        float value[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const unsigned k = first + d * along;
            index[d] = k < count ? p.index[line.first + k] : 0;
            value[d] = k >= count ? 0 : p.value ? p.value[line.first + k] : 1;
        }
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            value[d] = p.wanted_indices && !p.wanted_indices[index[d]] ? 0 : value[d];
        Four<In> lanes[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            lanes[d] = value[d] != 0 ? in[(int64_t)index[d] * fours] : Four<In>();
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const Out x = p.kind == CD_SQUARES_IN_FLOATS ? value[d] * value[d] : value[d];
#pragma unroll
            for (int k = 0; k < CD_LANES_AT_ONCE; k++)
                sums.lane[k] += x * lanes[d].lane[k];
        }
    }
    const unsigned mask = ALL_LANES >> (WARP - threads) << (threadIdx.x % WARP - rank);
    for (int apart = threads / 2; apart >= across; apart /= 2)
#pragma unroll
        for (Out &sum : sums.lane)
            sum += __shfl_xor_sync(mask, sum, apart);
    if (rank < across && four < fours)
        static_cast<Four<Out> *>(p.out)[(int64_t)line.out * fours + four] = sums;
}

void multiply_sparse(cd_queue *base, const cd_sparse_product *p)
{
    Queue *queue = enter(base);
    if (!queue || p->count == 0)
        return;
    const int fours = p->stride / CD_LANES_AT_ONCE, warp_bits = cd_bits_for(WARP);
    const int across_bits = CD_MIN(cd_bits_for(fours), warp_bits);
    const int along_bits = CD_MIN(cd_bits_for(p->usual_length / (2 * DEPTH)), warp_bits - across_bits);
    const dim3 grid(blocks_for(p->count << (across_bits + along_bits)), blocks_for(fours, 1 << across_bits));
    const auto kernel = p->kind == CD_IN_DOUBLES          ? add_lines<double, double>
                        : p->kind == CD_FLOATS_TO_DOUBLES ? add_lines<float, double>
                                                          : add_lines<float, float>;
    launch_early(queue, kernel, grid, *p, across_bits, along_bits);
}

} // namespace gpu
