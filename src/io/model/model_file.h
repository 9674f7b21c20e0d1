/* What -m names: our model file, another tool's model, or an embedding table. See docs/formats.md. */
#pragma once

#include "io/side_files.h"
#include "io/tensor/safetensors.h"
#include "io/text/format.h"
#include "model/model.h"

typedef enum {
    CD_FILE_DATASET, /* or nothing that we know */
    CD_FILE_MODEL,
    CD_FILE_XGBOOST,
    CD_FILE_LIBLINEAR,
    CD_FILE_TABLE,
} cd_file_kind;

/* Judges by content, without checking it. Directories, pipes and "-" are not read, and count as datasets. */
cd_status cd_file_identify(const char *path, cd_file_kind *kind, cd_error *err);

/* Fills a zeroed model from our file, XGBoost's or LIBLINEAR's. On failure it stays zeroed. */
cd_status cd_model_read(const char *path, cd_model *model, cd_error *err);

/* The same, more slowly, for a process that must survive the file being cut short meanwhile. Unless `names`
 * is NULL, sets `*names`, which starts as NULL, if the file names its keys, as XGBoost's may. The caller
 * frees them even after a failure. */
cd_status cd_model_read_unmapped(const char *path, cd_model *model, cd_names **names, cd_error *err);

/* The same from a file that is open, whose extras can then be read. Verifies the checksum, which
 * covers them. */
cd_status cd_model_from_safetensors(cd_safetensors *file, cd_model *model, cd_error *err);

/* Replaces the file whole, and refuses a model with a NaN or an infinity. The caller holds the lock.
 * `extras`, which may be NULL, are further tensors and notes with names of the caller's own. */
cd_status cd_model_write(const char *path, const cd_model *model, const cd_tensor_list *extras,
                         cd_error *err);

/* The same but for the last step, which is the caller's cd_output_commit. Close `*staged` in any case. */
cd_status cd_model_stage(const char *path, const cd_model *model, const cd_tensor_list *extras,
                         cd_output **staged, cd_error *err);

/* The name of class or target k, or else its number, written in `room`. */
static inline const char *cd_class_text(const cd_model *model, int k, cd_number_text *room)
{
    if (model->names.count > 0)
        return model->names.names[k];
    *room = cd_double_text(cd_label_of_output(model, k));
    return room->text;
}
