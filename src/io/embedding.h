/* Rows of values for `pull`: an embedding table, or any model seen as one. See docs/formats.md. */
#ifndef CD_IO_EMBEDDING_H
#define CD_IO_EMBEDDING_H

#include "core/model.h"
#include "io/tensor.h"

typedef struct {
    size_t count, width;
    const uint64_t *keys;  /* distinct, in any order; NULL if a key is a row number */
    cd_tensor weights;     /* F16, F32 or F64, all finite, [count][width] */
    const cd_model *model; /* the model that these rows view, or NULL if the file is a plain table */
} cd_embedding;

cd_status cd_embedding_read(const char *path, cd_embedding **read, cd_error *err);

void cd_embedding_free(cd_embedding *view); /* Accepts NULL. */

#endif
