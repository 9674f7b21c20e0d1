/* Online learning: rows gather in a mini-batch on the devices, which is then pulled, scored and pushed.
 *
 * The result depends on the rows and their order, and not on pieces, threads or shards. */
#pragma once

#include "embedding/lookup.h"
#include "model/model.h"

typedef struct {
    uint32_t batch_rows; /* 0 lets batches grow with the weight of the rows learned */
    bool timed;          /* wait after each pull and push, so that their times are the device's */
} cd_learner_options;

typedef struct {
    uint64_t batches;
    double weight, loss; /* summed over rows, with class weights; each loss is from before its batch */
    double pull_seconds, push_seconds;
} cd_learner_totals;

/* One worker's piece on its way to a learner. Starts zeroed. */
typedef struct {
    cd_lookup *lookup;
    cd_buffer examples, targets;
} cd_uploaded_rows;

/* Puts the entries on `devices`, which must be ready. Workers may do so at once, while a learner
 * works. `rows` must outlive their use. */
cd_status cd_upload_rows(cd_uploaded_rows *upload, cd_devices *devices, const cd_rows *rows, cd_error *err);

void cd_uploaded_rows_free(cd_uploaded_rows *upload); /* Leaves it zeroed. */

/* The rows `next` to `end` of a upload's piece, whose labels fit the model unless their weight is 0. */
typedef struct {
    cd_uploaded_rows *upload;
    const cd_rows *rows;
    const double *weights, *offsets; /* of the whole piece, or NULL */
    size_t next, end;
} cd_row_range;

/* For one thread at a time. */
typedef struct cd_learner cd_learner;

/* Starts from the model's weights, and works on the devices' queues. Borrows `model`, which must have
 * `scales`, and `totals`, which it adds to. NULL on failure. */
cd_learner *cd_learner_new(cd_devices *devices, cd_model *model, cd_learner_options options,
                           cd_learner_totals *totals, cd_error *err);

/* Takes rows, and advances `next`, until they run out or a batch is full, which it then learns. */
cd_status cd_learner_take(cd_learner *learner, cd_row_range *range, cd_error *err);

/* Learns what is left as a last batch, and stores the result in the model. Then only free may be called. */
cd_status cd_learner_finish(cd_learner *learner, cd_error *err);

void cd_learner_free(cd_learner *learner); /* Accepts NULL. */
