/* What a call tells its caller while it runs, and the time of its phases. Safe from any thread. */
#pragma once

#include "base/error.h"
#include "gpucd.h"

#include <cJSON.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#define CD_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

enum { CD_MOST_PHASES = 32, CD_MESSAGE_BYTES = 2048 };

typedef enum { CD_SAY_NOTHING, CD_SAY_WARNINGS, CD_SAY_NOTES, CD_SAY_DETAILS } cd_verbosity;

/* Starts zeroed but for the first three fields. */
typedef struct {
    gpucd_callback *deliver;
    void *context;
    atomic_bool *cancelled;
    cd_verbosity verbosity;
    FILE *out;    /* what is printed here becomes GPUCD_OUTPUT */
    char *report; /* JSON, for the owner to free */

    atomic_bool named_device;
    bool used_gpu;

    pthread_mutex_t lock;
    struct {
        const char *name;
        double seconds;
    } phases[CD_MOST_PHASES];
    size_t phase_count;
    const char *phase;
    double started, phase_started;
} cd_events;

cd_status cd_events_open(cd_events *events, cd_error *err);
void cd_events_close(cd_events *events);

void cd_warn(cd_events *events, const char *format, ...) CD_PRINTF(2);
void cd_inform(cd_events *events, const char *format, ...) CD_PRINTF(2); /* unless `silent` */
void cd_detail(cd_events *events, const char *format, ...) CD_PRINTF(2); /* with `debug-verbose` */

/* As often as is convenient. `fraction` is from 0 to 1, or NAN if unknown. */
void cd_show_progress(cd_events *events, double fraction, const char *format, ...) CD_PRINTF(3);

cd_status cd_check_cancelled(const cd_events *events, cd_error *err);

/* These send what `out` holds too, and fail if the call has been cancelled. From one thread at a time. */
cd_status cd_flush(cd_events *events, cd_error *err);
cd_status cd_send(cd_events *events, const char *text, size_t size, cd_error *err);

typedef enum { CD_PRINT_NOTHING, CD_PRINT_LINES, CD_PRINT_JSON } cd_report_form;

/* Makes `results` the call's report, prints it, and deletes it. */
cd_status cd_report(cd_events *events, cJSON *results, cd_report_form form, cd_error *err);

/* Ends the current phase and begins this one, or none if NULL. Names are literals, and may come again. */
void cd_phase(cd_events *events, const char *name);

/* Adds time that was measured elsewhere and may overlap other phases. */
void cd_phase_add(cd_events *events, const char *name, double seconds);

/* Ends the current phase and adds "seconds": {NAME: SECONDS, ..., "total": SECONDS}. */
void cd_phases_to_json(cd_events *events, cJSON *object);

/* Lists the phases, and sends GPUCD_FINISHED. */
void cd_events_finish(cd_events *events, gpucd_status status);

/* Rows of numbers for the caller, in place of text. */

/* Starts zeroed but for `width`. */
typedef struct {
    double *values;
    size_t rows, width, capacity;
} cd_answers;

/* NULL `values` are NaN, the answer to a bad row. */
cd_status cd_answers_add(cd_answers *answers, const double *values, size_t rows, cd_error *err);
