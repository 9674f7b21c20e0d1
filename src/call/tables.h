/* From a call's options to the reading of a table. */
#pragma once

#include "call/call.h"
#include "features/table.h"

/* Whether the call's data is a table. `model`, which may be NULL, is the one that it uses or starts from. */
bool cd_has_table(const cd_options *options, const cd_model *model);

/* Gives the column that --target names to a table's model whose labels came apart from its table. Does
 * nothing to any other model. */
cd_status cd_adopt_target(const cd_options *options, cd_model *model, cd_error *err);

/* Refuses the options that go only with a table, or only without one, or only with a new encoding. */
cd_status cd_check_table_usage(const cd_options *options, const cd_model *model, cd_error *err);

/* Refuses an offset column that does not go with the loss. */
cd_status cd_check_table_loss(const cd_options *options, const cd_encoding *encoding, cd_loss_kind loss,
                              cd_error *err);

/* Whether the labels' names are those of regression targets, and not of classes. Accepts NULL. */
bool cd_has_several_targets(const cd_options *options, const cd_encoding *encoding);

/* Surveys the input, and has it give rows by a new encoding, which the caller frees even after a failure.
 * `start` may be NULL. Without --target, its roles and kinds are kept. */
cd_status cd_call_learn_table(const cd_call *call, cd_input *input, const cd_model *start,
                              cd_encoding **encoding, cd_error *err);

/* The same, but the survey may give the rows itself, as cd_tabular_has_given_rows tells. */
cd_status cd_call_learn_table_into(const cd_call *call, cd_input *input, const cd_model *start,
                                   const cd_row_sink *early_rows, cd_encoding **encoding, cd_error *err);

/* Has the input give rows by an encoding, as in cd_tabular_encode_by. */
cd_status cd_call_apply_table(const cd_call *call, cd_input *input, const cd_encoding *encoding,
                              const cd_name_list *names, bool learns, cd_table_hooks hooks, cd_error *err);

/* Notes each column's kind. */
void cd_say_columns(const cd_call *call, const cd_encoding *encoding, cd_error *err);

/* Adds "columns" and "crosses". */
void cd_columns_to_json(const cd_encoding *encoding, cJSON *facts, cd_error *err);
