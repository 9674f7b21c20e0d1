/* --path-weights: the nonzero weights at each strength, written as the path goes. For the first rank alone.
 */
#pragma once

#include "io/file/replace.h"
#include "train/train.h"

/* Starts zeroed. */
typedef struct {
    cd_output *output; /* for the owner to close */
    int points, next_point;
    bool guarded; /* a name was kept from being taken for a formula */
} cd_path_weights;

/* After a fit to all the training rows. Changes the model. */
cd_status cd_path_weights_add(cd_path_weights *file, const cd_train_job *job, cd_model *model, cd_error *err);

/* Puts the file in place. */
cd_status cd_path_weights_finish(cd_path_weights *file, const cd_train_job *job, cd_error *err);
