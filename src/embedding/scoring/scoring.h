/* What predict, eval and pull share: a model's margins, or a table's rows, for a stream of rows. */
#pragma once

#include "call/call.h"
#include "call/row_files.h"
#include "embedding/scoring/lookups.h"

#include <sys/stat.h>

typedef struct {
    const cd_rows *rows;
    /* [rows][outputs], to be changed at will; with --by-slot, each entry's weights instead. For pull,
     * those or their sums, with no bias. */
    double *numbers;
    cd_row_numbers given;
    const cd_looked_up *pulled;
} cd_scored;

typedef struct {
    void *context;
    /* On all workers at once where that is possible. */
    cd_status (*take)(void *context, int worker, const cd_scored *piece, cd_error *err);
    /* Then on the same worker, one piece at a time in input order. */
    cd_status (*commit)(void *context, int worker, cd_error *err);
    /* Fails if a model that has been reloaded will not do. May be NULL. */
    cd_status (*check)(void *context, const cd_model *model, cd_error *err);
    /* Once a table's header has been read. May be NULL. */
    cd_status (*start)(void *context, const char *const *kept_names, size_t count, cd_error *err);
} cd_score_sink;

/* What one reading of the model's file gives. */
typedef struct {
    cd_embedding table; /* views the call's model, or one of the following */
    cd_model model;
    cd_embedding *file;   /* for pull */
    double *extended;     /* its rows, if they are more or longer than the model's */
    uint64_t *named_keys; /* its keys, if names are among them */
} cd_loaded_model;

/* Starts zeroed. With --reload the content of the first two changes, between calls of the sink. */
typedef struct {
    const cd_model *model; /* NULL for pull, which has no margins */
    cd_loaded_model loaded;
    struct stat seen; /* the file at the last look; zeroed while there is none */
    cd_row_files files;
    cd_row_stream stream;
    cd_lookups *lookups;
} cd_scoring;

cd_status cd_predict(cd_call *call, cd_error *err);
cd_status cd_pull(cd_call *call, cd_error *err);

/* Scores the whole input. */
cd_status cd_scoring_run(cd_scoring *scoring, const cd_call *call, const cd_score_sink *sink, cd_error *err);

void cd_scoring_free(cd_scoring *scoring);

/* model.c */

cd_status cd_scoring_read_model(cd_scoring *scoring, const cd_call *call, cd_error *err);

/* Takes up the file again if it has changed, or else warns and keeps the old. No pull may be under way. */
void cd_scoring_reload(cd_scoring *scoring, const cd_score_sink *sink);

void cd_loaded_model_free(cd_loaded_model *loaded);
