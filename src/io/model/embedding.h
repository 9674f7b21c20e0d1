/* Rows of values by key, on the host: an embedding table, or any model seen as one. See docs/formats.md. */
#pragma once

#include "io/tensor/tensor.h"
#include "model/model.h"

/* A view. */
typedef struct {
    size_t count, width;
    const uint64_t *keys;  /* distinct, in any order; NULL if a key is a row number */
    cd_tensor weights;     /* F16, BF16, F32 or F64, [count][width] */
    const cd_model *model; /* the model that these rows view, or NULL if the file is a plain table */
    /* A large table stays in its file, where its values may be unaligned, and have not been checked. */
    struct cd_embedding_file *in_place;
} cd_embedding;

/* `tensor` may be NULL for the usual one. Borrows it and `path`. Only `may_map` leaves one in place. */
cd_status cd_embedding_read(const char *path, const char *tensor, bool may_map, cd_embedding **read,
                            cd_error *err);

/* Borrows `model`. */
cd_embedding cd_embedding_of(const cd_model *model);

/* For a table in place, from any thread: copies the row of each key to `rows`, [count][width], and sets
 * `found`. Fails if the file has been written to. */
cd_status cd_embedding_fetch(const cd_embedding *view, const uint64_t *keys, size_t count, void *rows,
                             bool *found, cd_error *err);

void cd_embedding_free(cd_embedding *view); /* Accepts NULL. */
