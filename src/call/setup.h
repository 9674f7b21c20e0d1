/* From a call's options to its devices, input, model, loss and lock. */
#pragma once

#include "call/call.h"
#include "comm/devices.h"
#include "io/file/replace.h"
#include "io/input.h"
#include "model/loss.h"

/* cd_devices_new with --device, --gpus, --n-gpus, --gpu-id, --gpu-memory and the ranks. NULL on failure. */
cd_devices *cd_call_devices(const cd_call *call, cd_error *err);

/* cd_devices_await, from any thread. The first success says which device was taken, and why if `auto` wanted
 * a GPU and had none, and records the phase "device_start". */
cd_status cd_call_await(const cd_call *call, cd_devices *devices, cd_error *err);

/* Covers --padding-key, --threads, --no-labels, --weighted-labels, --comments, --by-slot and the
 * ranks, with the first field and the need for labels that suit the command. */
cd_input_options cd_call_input_options(const cd_call *call);

/* Has the labels and a dense matrix's columns read as those of a model, which must outlive the input. */
void cd_read_for_model(const cd_model *model, cd_input_options *options);

/* cd_input_open with those options, and the data's arrays and labels. With `devices`, tells them the input's
 * size. If that means reading a terminal, says so. */
cd_status cd_call_open(const cd_call *call, const cd_data *data, cd_devices *devices,
                       cd_input_options options, cd_input **input, cd_error *err);

/* Reads a model's file, by the call's rule on mapping. */
cd_status cd_call_read_model(const cd_call *call, const char *path, cd_model *model, cd_error *err);

/* That kind of loss, with the value of the option that is named like its parameter. */
cd_loss cd_options_loss(const cd_options *options, cd_loss_kind kind);

bool cd_parameter_is_given(const cd_options *options, cd_loss_kind kind);

/* Refuses the parameters of other losses. */
cd_status cd_check_parameters(const cd_options *options, cd_loss_kind kind, cd_error *err);

/* Locks the model, and says so if that means waiting. */
cd_status cd_call_lock(cd_events *events, const char *path, cd_lock **lock, cd_error *err);

/* On all ranks: fails unless they have the same `hash`. `what` ends the message. */
cd_status cd_ranks_agree(const cd_call *call, uint64_t hash, const char *what, cd_error *err);

/* bad_rows.c: what --bad-rows skip says of the rows that it passed over. */

/* Warns of the earliest so far, with its place and cause. */
void cd_name_bad_row(const cd_call *call, cd_input *input);

/* After reading: warns of their number, and names the first. All ranks must call it. Returns the number. */
uint64_t cd_count_bad_rows(const cd_call *call, cd_input *input);
