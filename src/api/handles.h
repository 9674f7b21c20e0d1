/* What the handles of gpucd.h hold, and what its functions share. */
#pragma once

#include "base/escape.h"
#include "base/memory.h"
#include "call/call.h"
#include "call/options.h"
#include "io/model/model_file.h"
#include "io/tabular/arrow_abi.h"

#include <locale.h>

struct gpucd_context {
    gpucd_callback *callback;
    void *user;
    bool is_command;
    atomic_bool cancelled;
    const cd_ranks *ranks;
    locale_t c_locale, callers_locale;
    char error[CD_MESSAGE_BYTES * CD_ESCAPE_BYTES];
    char *report;
};

struct gpucd_options {
    cd_options parsed;
    char *texts[OPT_COUNT]; /* as they were set; of a repeated option, the last */
};

struct gpucd_data {
    cd_data rows;
    cd_matrix_arrays arrays;
    cd_frame frame, label_column;
    cd_pool paths;
    cd_name_list class_names;
};

struct gpucd_model {
    cd_model model;
    cd_names *names;
};

/* Each function that can fail starts with the one and returns the other. Between them, the thread has the C
 * locale. */
void cd_enter(gpucd_context *context);
gpucd_status cd_leave(gpucd_context *context, const cd_error *err);

/* A gpucd_callback that passes an event on to the context's own, with its text made ready to show. */
gpucd_callback cd_deliver;

/* The commands that work on models and data alone. */
cd_status cd_dump(cd_call *call, cd_error *err);
cd_status cd_describe(cd_call *call, cd_error *err);

/* Refuses outputs that would replace an input or each other, unless they are its new version. With `prints`,
 * standard output is one of them. */
cd_status cd_check_overwrites(const cd_options *options, bool prints, cd_error *err);
