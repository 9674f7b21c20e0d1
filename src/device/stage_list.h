/* Every stage, in the order of these headers. Nothing else may include a header of a later layer. */
#pragma once

#include "comm/allreduce_stages.h"
#include "dataset/shard_stages.h"
#include "device/key_table_stages.h"
#include "embedding/learner_stages.h"
#include "embedding/lookup_stages.h"
#include "embedding/unpad_stages.h"
#include "solver/derivatives_stages.h"
#include "solver/descent/blocks_stages.h"
#include "solver/descent/classic_stages.h"
#include "solver/descent/extrapolate_stages.h"
#include "solver/descent/pass_stages.h"
#include "solver/kkt_stages.h"
#include "solver/line_search_stages.h"
#include "solver/newton/gap_stages.h"
#include "solver/newton/head_stages.h"
#include "solver/newton/newton_stages.h"
#include "solver/newton/separation_stages.h"
#include "solver/smoothing_stages.h"
#include "solver/solver_stages.h"
#include "solver/weights_stages.h"
#include "train/summary/moments_stages.h"
#include "train/validation_stages.h"

#define CD_STAGES(EACH, ORDERED, EXACT)                                                                      \
    EACH(reduce_vectors, cd_reduce_vectors_args)                                                             \
    EACH(reduce_parts, cd_reduce_parts_args)                                                                 \
    EACH(merge_totals, cd_merge_totals_args)                                                                 \
    EACH(widen_columns, cd_widen_columns_args)                                                               \
    EACH(count_segments, cd_columns)                                                                         \
    EACH(name_segments, cd_columns)                                                                          \
    EACH(count_tiles, cd_columns)                                                                            \
    EACH(find_tile_starts, cd_columns)                                                                       \
    EACH(fingerprint, cd_fingerprinting)                                                                     \
    EACH(rehash, cd_rehash_args)                                                                             \
    EACH(list_keys, cd_key_listing)                                                                          \
    EACH(claim_listed_keys, cd_key_listing)                                                                  \
    EACH(renumber_keys, cd_key_listing)                                                                      \
    EACH(append_rows, cd_appending)                                                                          \
    EACH(ftrl_keys, cd_learning)                                                                             \
    EACH(ftrl_products, cd_learning)                                                                         \
    ORDERED(ftrl_parabolas, cd_learning)                                                                     \
    ORDERED(ftrl_shrinkage, cd_learning)                                                                     \
    EACH(ftrl_push, cd_learning)                                                                             \
    EXACT(ftrl_propose, cd_learning)                                                                         \
    EACH(ftrl_changes, cd_learning)                                                                          \
    ORDERED(ftrl_search, cd_learning)                                                                        \
    EACH(ftrl_step, cd_learning)                                                                             \
    EACH(claim_rows, cd_finding)                                                                             \
    EACH(find_rows, cd_finding)                                                                              \
    EACH(read_rows, cd_reading)                                                                              \
    EACH(sum_rows, cd_reading)                                                                               \
    EACH(move_rows, cd_moving)                                                                               \
    EACH(count_entries, cd_unpadding)                                                                        \
    EACH(unpad, cd_unpadding)                                                                                \
    EACH(sum_later_rivals, cd_sum_later_rivals_args)                                                         \
    ORDERED(find_derivatives, cd_find_derivatives_args)                                                      \
    EACH(count_priorities, cd_count_priorities_args)                                                         \
    EACH(find_digit, cd_find_digit_args)                                                                     \
    EACH(set_limit, cd_set_limit_args)                                                                       \
    EACH(assign_blocks, cd_assign_blocks_args)                                                               \
    EACH(find_block_start, cd_find_block_start_args)                                                         \
    EACH(list_columns, cd_list_columns_args)                                                                 \
    EXACT(propose_classic, cd_propose_classic_args)                                                          \
    EACH(rank_classic, cd_rank_classic_args)                                                                 \
    EXACT(drop_held_weights, cd_drop_held_weights_args)                                                      \
    EACH(correct_past_change, cd_correct_past_change_args)                                                   \
    ORDERED(sum_step_products, cd_sum_step_products_args)                                                    \
    EXACT(sum_step_penalties, cd_sum_step_penalties_args)                                                    \
    EXACT(combine_steps, cd_combine_steps_args)                                                              \
    EACH(combine_changes, cd_combine_changes_args)                                                           \
    EACH(rank_by_hash, cd_rank_by_hash_args)                                                                 \
    EACH(rank_by_gain, cd_rank_by_gain_args)                                                                 \
    EXACT(propose, cd_propose_args)                                                                          \
    ORDERED(measure_xd, cd_measure_xd_args)                                                                  \
    EACH(decide, cd_decide_args)                                                                             \
    ORDERED(apply_to_rows, cd_apply_to_rows_args)                                                            \
    EACH(apply_to_weights, cd_apply_to_weights_args)                                                         \
    EXACT(check_kkt, cd_check_kkt_args)                                                                      \
    EXACT(trial_with_zeros, cd_trial_with_zeros_args)                                                        \
    EXACT(count_unpenalised, cd_count_unpenalised_args)                                                      \
    ORDERED(sum_loss, cd_sum_loss_args)                                                                      \
    EXACT(sum_penalty, cd_sum_penalty_args)                                                                  \
    EACH(move_weights, cd_move_weights_args)                                                                 \
    EACH(move_margins, cd_move_margins_args)                                                                 \
    EXACT(step_is_trial, cd_step_is_trial_args)                                                              \
    EACH(change_to_trial, cd_change_to_trial_args)                                                           \
    ORDERED(clip_theta, cd_clip_theta_args)                                                                  \
    ORDERED(sum_loss_gap, cd_sum_loss_gap_args)                                                              \
    EXACT(keep_gradient, cd_keep_gradient_args)                                                              \
    EXACT(sum_penalty_gap, cd_sum_penalty_gap_args)                                                          \
    EACH(rank_by_curvature, cd_rank_by_curvature_args)                                                       \
    EACH(mark_head, cd_mark_head_args)                                                                       \
    EACH(rank_for_newton, cd_rank_for_newton_args)                                                           \
    EACH(find_head_stripes, cd_find_head_stripes_args)                                                       \
    EACH(copy_head_entries, cd_copy_head_entries_args)                                                       \
    EACH(copy_curvature, cd_copy_curvature_args)                                                             \
    EACH(newton_diagonal, cd_newton_diagonal_args)                                                           \
    EACH(centre_classes, cd_centre_classes_args)                                                             \
    EXACT(newton_gradient, cd_newton_gradient_args)                                                          \
    EXACT(newton_direction, cd_newton_direction_args)                                                        \
    EXACT(newton_penalty, cd_newton_penalty_args)                                                            \
    ORDERED(newton_product, cd_newton_product_args)                                                          \
    ORDERED(advance_theta, cd_advance_theta_args)                                                            \
    EACH(advance_trial, cd_advance_trial_args)                                                               \
    EXACT(measure_change, cd_measure_change_args)                                                            \
    EACH(rank_runaways, cd_rank_runaways_args)                                                               \
    ORDERED(move_anchors, cd_move_anchors_args)                                                              \
    EACH(list_segments, cd_list_segments_args)                                                               \
    EACH(find_largest_values, cd_find_largest_values_args)                                                   \
    EACH(label_to_target, cd_label_to_target_args)                                                           \
    EACH(set_trial, cd_set_trial_args)                                                                       \
    EACH(find_deviation, cd_find_deviation_args)                                                             \
    EACH(find_small_deviation, cd_find_small_deviation_args)                                                 \
    EACH(pack_moments, cd_pack_moments_args)                                                                 \
    EACH(unpack_moments, cd_unpack_moments_args)                                                             \
    EACH(pull_for_columns, cd_pull_for_columns_args)                                                         \
    EACH(mark_seen, cd_mark_seen_args)                                                                       \
    EXACT(hash_weights, cd_hash_weights_args)                                                                \
    EACH(keep_squares, cd_keep_squares_args)                                                                 \
    EACH(list_deviations, cd_list_deviations_args)                                                           \
    EACH(group_by_column, cd_group_by_column_args)                                                           \
    EACH(weigh_for_gram, cd_weigh_for_gram_args)                                                             \
    EACH(rank_by_length, cd_rank_by_length_args)                                                             \
    ORDERED(sum_fit, cd_sum_fit_args)                                                                        \
    ORDERED(sum_validation_loss, cd_sum_validation_loss_args)                                                \
    EXACT(sum_gains, cd_sum_gains_args)                                                                      \
    EXACT(note_curvature, cd_note_curvature_args)
