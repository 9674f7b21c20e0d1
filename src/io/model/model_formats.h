/* What the readers and writers of each model format share. */
#pragma once

#include "io/model/model_file.h"
#include "io/text/line_reader.h"
#include "model/model.h"

#include <stdio.h>

/* What is wrong with a model, as a clause, or NULL. */
const char *cd_model_find_fault(const cd_model *model);

/* Fails, as writing it would, if a model that stays in memory has such a fault. */
cd_status cd_model_check(const cd_model *model, cd_error *err);

/* Checks the model unless reading has failed already, and frees it if either failed. */
cd_status cd_model_finish_reading(cd_model *model, const char *name, cd_error *err);

/* Like cd_model_read, but with `tensors` hands over a safetensors file that is no model. Maps only a file of
 * `mapped_from` bytes or more. */
cd_status cd_model_or_tensors_read(const char *path, uint64_t mapped_from, cd_model *model, cd_names **names,
                                   cd_safetensors **tensors, cd_error *err);

bool cd_safetensors_is_model(const cd_safetensors *file);

/* Each fills a zeroed model, which cd_model_finish_reading must then see. `names` may be NULL. */
cd_status cd_read_xgboost(cd_stream *stream, const char *name, cd_model *model, cd_names **names,
                          cd_error *err);
cd_status cd_read_liblinear(cd_line_reader *lines, cd_model *model, cd_error *err);

/* Other tools index an array by key. Sets its length, or fails if a nonzero weight's key makes it
 * too long. */
cd_status cd_dense_length(const cd_model *model, const char *tool, uint64_t *length, cd_error *err);

/* The weights of `key`, or NULL. Keys must be asked for in ascending order, with `*position` starting
 * at 0. */
const double *cd_dense_row(const cd_model *model, uint64_t key, size_t *position);

/* Models as other tools read them. Each fails before it prints anything if the format cannot hold the model,
 * and says why. The caller checks `out` for write errors. */
cd_status cd_export_xgboost(const cd_model *model, FILE *out, cd_error *err);
cd_status cd_export_liblinear(const cd_model *model, FILE *out, cd_error *err);

/* Lists the keys at `positions`, in that order. `names`,
 * which may be NULL, has a name in valid UTF-8, or NULL, for each of the `positions`. */
cd_status cd_export_json(const cd_model *model, const size_t *positions, const char *const *names,
                         size_t count, FILE *out, cd_error *err);
