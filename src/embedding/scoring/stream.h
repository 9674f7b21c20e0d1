/* The input and the devices of a command that streams rows, and so cannot wait to learn their number. */
#pragma once

#include "call/setup.h"
#include "call/tables.h"

/* Starts zeroed, but for the first five fields if they apply. */
typedef struct {
    const cd_model *model; /* whose labels the rows have */
    bool takes_names;      /* as in cd_input_options */
    bool held_out;         /* they are those of --valid */
    bool keeps_dense;      /* a dense matrix comes as it is, not as entries */
    cd_model *learner;     /* whose encoding gains a table's new levels, or is made from the table */
    cd_table_hooks hooks;
    const cd_call *call;
    cd_input *input;
    cd_devices *devices;  /* ready, unless there is a stand-in */
    cd_devices *stand_in; /* with `auto`: the CPU, which works until the input proves large */
    uint64_t rows;        /* of the pieces committed so far */
    bool named_bad_row;
    const cd_row_sink *sink;
} cd_row_stream;

/* `numbers_per_key` is how much output an entry or a row can cause. Pieces shrink as it grows. */
cd_status cd_row_stream_open(cd_row_stream *stream, const cd_call *call, size_t numbers_per_key,
                             cd_error *err);

/* cd_input_read, showing the progress and the bad rows. The sink must have both of its functions. */
cd_status cd_row_stream_read(cd_row_stream *stream, const cd_row_sink *sink, cd_error *err);

void cd_row_stream_close(cd_row_stream *stream);
