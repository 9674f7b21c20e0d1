/* Runs lane stages over slices whose size depends on the shape alone, so sums repeat on any threads. */
#include "device/cpu/cpu.h"
#include "device/lane_list.h"

enum { MOST_SLICES = 256, LEAST_SLICES = 32, LANES_OF_SLICES = 4096, SUMS = CD_LANE_SUMS + 1 };

/* The loop over lanes uses vectors, so each sum has its lanes side by side. Adding -0 changes nothing, so the
 * compiler drops the sums that a stage leaves alone. */
#define LANE_SLICE(name)                                                                                     \
    static inline void lane_##name(const cd_##name##_args *a, int64_t item, int64_t listed, int lane,        \
                                   int lanes, double *out)                                                   \
    {                                                                                                        \
        cd_lane_sums own = {{-0.0, -0.0, -0.0, -0.0, -0.0, -0.0}, 0};                                        \
        cd_stage_##name(a, (cd_lane){item, listed, lane, 0, 1, 1}, &own);                                    \
        CD_UNROLLED                                                                                          \
        for (ptrdiff_t k = 0; k < CD_LANE_SUMS; k++)                                                         \
            out[k * lanes + lane] += own.sum[k];                                                             \
        double *largest = out + (ptrdiff_t)CD_LANE_SUMS * lanes + lane;                                      \
        *largest = CD_MAX(own.largest, *largest);                                                            \
    }                                                                                                        \
    CD_VECTORISED static void slice_##name(const void *arguments, cd_lane_shape shape, cd_range items,       \
                                           double *restrict out)                                             \
    {                                                                                                        \
        const cd_##name##_args local = *(const cd_##name##_args *)arguments;                                 \
        const int lanes = shape.lanes;                                                                       \
        for (int64_t item = items.first; item < items.end; item++) {                                         \
            const int64_t listed = shape.list ? shape.list[item] : item;                                     \
            CD_PRAGMA(omp simd)                                                                              \
            for (int lane = 0; lane < lanes; lane++)                                                         \
                lane_##name(&local, item, listed, lane, lanes, out);                                         \
        }                                                                                                    \
    }
CD_LANE_STAGES(LANE_SLICE)

#define SLICE_NAME(name) slice_##name,
static void (*const slices_of[])(const void *, cd_lane_shape, cd_range,
                                 double *) = {CD_LANE_STAGES(SLICE_NAME)};

void cd_cpu_run_lanes(cd_queue *queue, int stage, const void *arguments, cd_lane_shape shape,
                      cd_lane_sums *totals)
{
    const int lanes = shape.lanes;
    const int64_t slices =
        CD_MIN(shape.items, CD_MAX(CD_MIN(LANES_OF_SLICES / lanes, MOST_SLICES), LEAST_SLICES));
    const size_t size = cd_round_up((size_t)SUMS * (size_t)lanes, 16); /* so that no two share a cache line */
    double *sums = cd_buffer_on_device(queue, &((cd_cpu_queue *)queue)->partial_sums,
                                       (size_t)CD_MAX(slices, 1) * size * sizeof *sums);
    if (!sums)
        return;
#pragma omp parallel for schedule(dynamic) if (shape.items * lanes * (shape.width + 1) >=                    \
                                               CD_CPU_PARALLEL_ITEMS)
    for (int64_t slice = 0; slice < slices; slice++) {
        double *own = memset(sums + (size_t)slice * size, 0, size * sizeof *sums);
        slices_of[stage](arguments, shape, cd_share_of(shape.items, slice, slices), own);
    }
    for (int lane = 0; totals && lane < lanes; lane++) {
        totals[lane] = (cd_lane_sums){0};
        for (const double *own = sums + lane; own < sums + (size_t)slices * size; own += size) {
            for (ptrdiff_t k = 0; k < CD_LANE_SUMS; k++)
                totals[lane].sum[k] += own[k * lanes];
            cd_lane_note_largest(&totals[lane], own[(ptrdiff_t)CD_LANE_SUMS * lanes]);
        }
    }
}
