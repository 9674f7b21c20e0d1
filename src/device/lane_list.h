/* Every lane stage (device/lanes.h), in the order of these headers. Like device/stage_list.h, it looks up the
 * layers. */
#pragma once

#include "dataset/dense/dense_stages.h"
#include "device/backend.h"
#include "io/tensor/strided_stages.h"
#include "solver/joint/columns_stages.h"
#include "solver/joint/facts_stages.h"
#include "solver/joint/head_stages.h"
#include "solver/joint/lanes_stages.h"
#include "solver/joint/matrix_stages.h"
#include "solver/joint/proof_stages.h"
#include "solver/joint/rows_stages.h"

// clang-format off
#define CD_LANE_STAGES(STAGE) \
    STAGE(turn_rows) \
    STAGE(make_entries) \
    STAGE(read_strided) \
    STAGE(take_gradient) \
    STAGE(pose_head) \
    STAGE(measure_head) \
    STAGE(make_direction) \
    STAGE(take_head_direction) \
    STAGE(centre_direction) \
    STAGE(measure_direction) \
    STAGE(centre_weights) \
    STAGE(zero_leftovers) \
    STAGE(take_diagonal) \
    STAGE(choose_columns) \
    STAGE(pack_lanes) \
    STAGE(sum_exact_terms) \
    STAGE(sum_lone_gains) \
    STAGE(note_lane_curvature) \
    STAGE(take_weights) \
    STAGE(follow_path) \
    STAGE(start_inverse) \
    STAGE(take_panels) \
    STAGE(keep_inverse) \
    STAGE(take_theta_sums) \
    STAGE(take_mean_steps) \
    STAGE(find_facts) \
    STAGE(count_by_row) \
    STAGE(place_by_row) \
    STAGE(sort_by_column) \
    STAGE(mark_columns) \
    STAGE(list_lines) \
    STAGE(list_wanted) \
    STAGE(spread_entries) \
    STAGE(copy_dense) \
    STAGE(take_margins) \
    STAGE(make_dual_point) \
    STAGE(sum_sides) \
    STAGE(add_held_out_losses) \
    STAGE(sum_held_out_losses) \
    STAGE(make_targets) \
    STAGE(sum_lane_weights) \
    STAGE(sum_changes) \
    STAGE(advance_rows) \
    STAGE(advance_classes) \
    STAGE(measure_line) \
    STAGE(measure_line_of_classes)
// clang-format on

#define CD_LANE_STAGE_NUMBER(name) CD_LANE_STAGE_##name,
enum { CD_LANE_STAGES(CD_LANE_STAGE_NUMBER) };

/* `totals` has one for each lane, on the device or pinned, or is NULL. */
#define CD_RUN_LANES(name)                                                                                   \
    static inline void cd_run_##name(cd_queue *queue, const cd_##name##_args *arguments,                     \
                                     cd_lane_shape shape, cd_lane_sums *totals)                              \
    {                                                                                                        \
        queue->backend->run_lanes(queue, CD_LANE_STAGE_##name, arguments, shape, totals);                    \
    }
CD_LANE_STAGES(CD_RUN_LANES)
