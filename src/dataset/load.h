/* Reads the training and validation data onto the devices, and remembers where each row came from. */
#pragma once

#include "call/call.h"
#include "comm/ranks.h"
#include "dataset/dataset.h"
#include "dataset/dense/warm_up.h"
#include "io/input.h"
#include "model/loss.h"

/* From a row's number back to its FILE:LINE. A label is judged only once all labels and weights are known. */
enum { CD_ORIGIN_BYTES = 768 };

/* Starts zeroed. */
typedef struct {
    struct cd_origin *pieces;
    size_t count, capacity;
} cd_origins;

/* From any thread, with pieces in any order. */
cd_status cd_origins_add(cd_origins *origins, const cd_rows *rows, cd_error *err);

/* All ranks must call it, and all get the answer. Returns false if no piece had that row. */
bool cd_origins_find(const cd_origins *origins, const cd_input *input, const cd_ranks *ranks, size_t row,
                     char place[CD_ORIGIN_BYTES]);

void cd_origins_free(cd_origins *origins);

typedef struct {
    cd_input *input; /* NULL for validation data that was not asked for */
    cd_origins origins;
} cd_training_source;

/* Starts zeroed but for the two functions and `guesses_loss`. */
typedef struct {
    cd_devices *devices;
    cd_training_source training, validation;
    size_t (*bytes_to_reserve)(const cd_columns *x, int outputs);            /* as in cd_reservation */
    size_t (*joint_bytes)(const cd_columns *x, int outputs, bool exchanges); /* likewise */
    bool guesses_loss; /* so that many named classes will be those of softmax */
    cd_warm_up warm_up;
    const cd_model *start; /* that training starts from, or NULL; to be set before loading */
    cd_encoding *encoding; /* NULL unless the data is a table */
    cd_dataset *set;
    cd_name_list names; /* of the classes, whose positions the labels are, or of the targets; or empty */
} cd_training_data;

/* Checks that the files can be read, and starts the devices in the background if they will be needed. */
cd_status cd_training_data_open(const cd_call *call, cd_training_data *data, cd_error *err);

/* Fails if there are no rows to train on, or none in validation data. */
cd_status cd_training_data_load(const cd_call *call, cd_loss_kind loss, cd_training_data *data,
                                cd_error *err);

static inline size_t cd_training_row_count(const cd_training_data *data)
{
    return data->set->rows - data->set->held_out_rows;
}

/* Fails with a message that starts with the FILE:LINE of a row of the dataset. All ranks must call it. */
cd_status cd_fail_at_row(const cd_call *call, const cd_training_data *data, size_t row, cd_error *err,
                         const char *format, ...) __attribute__((format(printf, 5, 6)));

void cd_training_data_free(cd_training_data *data);
