/* A read-only key table that all of a stream's workers pull from. With `auto` it starts on the CPU, and
 * moves once a GPU is up. The results are the same bits on either. Those of dense rows are not, so they wait
 * for the device. */
#pragma once

#include "embedding/pulled.h"
#include "embedding/scoring/stream.h"

typedef struct cd_lookups cd_lookups;

/* Borrows `stream` and the arrays of `content`. NULL on failure. */
cd_lookups *cd_lookups_new(cd_row_stream *stream, const cd_embedding *content, cd_error *err);

/* Serves other content from here on, or after a failure still the old. No pull may be under way. */
cd_status cd_lookups_replace(cd_lookups *lookups, const cd_embedding *content, cd_error *err);

/* Lasts until the worker's next pull. */
typedef struct {
    double *numbers;       /* as cd_pulled_read gives them */
    const uint32_t *start; /* of each row's entries, padded ones too */
    bool met_unknown;
} cd_looked_up;

cd_status cd_lookups_pull(cd_lookups *lookups, int worker, const cd_rows *rows, cd_pulled_form form,
                          cd_looked_up *pulled, cd_error *err);

/* After the last pull: reports the device if that is still open, and the unknown keys. Fails if
 * those are more than --max-unknown allows. */
cd_status cd_lookups_report(cd_lookups *lookups, cd_error *err);

void cd_lookups_free(cd_lookups *lookups); /* Accepts NULL. */
