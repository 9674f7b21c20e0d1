#include "call/events.h"

#include "base/memory.h"
#include "io/text/json.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

static void deliver(cd_events *events, gpucd_event event, const char *text, size_t size, double number)
{
    pthread_mutex_lock(&events->lock);
    if (events->deliver(events->context, event, text, size, number) != 0)
        *events->cancelled = true;
    pthread_mutex_unlock(&events->lock);
}

static ssize_t write_output(void *cookie, const char *bytes, size_t size)
{
    cd_events *events = cookie;
    if (!*events->cancelled && size > 0)
        deliver(events, GPUCD_OUTPUT, bytes, size, 0);
    return *events->cancelled ? 0 : (ssize_t)size;
}

cd_status cd_events_open(cd_events *events, cd_error *err)
{
    pthread_mutex_init(&events->lock, NULL);
    events->started = cd_seconds();
    events->out = fopencookie(events, "w", (cookie_io_functions_t){.write = write_output});
    return events->out ? CD_OK : cd_fail(err, "out of memory");
}

void cd_events_close(cd_events *events)
{
    if (events->out)
        (void)fclose(events->out);
    pthread_mutex_destroy(&events->lock);
}

/* The body of a function whose last arguments are `format, ...`. */
#define SAY(least, event, number)                                                                            \
    if (events->verbosity < (least))                                                                         \
        return;                                                                                              \
    char text[CD_MESSAGE_BYTES];                                                                             \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    (void)vsnprintf(text, sizeof text, format, arguments);                                                   \
    va_end(arguments);                                                                                       \
    deliver(events, event, text, strlen(text), number)

void cd_warn(cd_events *events, const char *format, ...)
{
    SAY(CD_SAY_WARNINGS, GPUCD_WARNING, 0);
}

void cd_inform(cd_events *events, const char *format, ...)
{
    SAY(CD_SAY_NOTES, GPUCD_NOTE, 0);
}

void cd_detail(cd_events *events, const char *format, ...)
{
    SAY(CD_SAY_DETAILS, GPUCD_NOTE, 0);
}

void cd_show_progress(cd_events *events, double fraction, const char *format, ...)
{
    SAY(CD_SAY_NOTES, GPUCD_PROGRESS, fraction > 1 ? 1 : fraction);
}

cd_status cd_check_cancelled(const cd_events *events, cd_error *err)
{
    return *events->cancelled ? cd_fail(err, "cancelled") : CD_OK;
}

cd_status cd_flush(cd_events *events, cd_error *err)
{
    (void)fflush(events->out);
    return cd_check_cancelled(events, err);
}

cd_status cd_send(cd_events *events, const char *text, size_t size, cd_error *err)
{
    (void)fflush(events->out);
    write_output(events, text, size);
    return cd_check_cancelled(events, err);
}

cd_status cd_report(cd_events *events, cJSON *results, cd_report_form form, cd_error *err)
{
    events->report = cJSON_PrintUnformatted(results);
    if (events->report && form == CD_PRINT_JSON)
        (void)fprintf(events->out, "%s\n", events->report);
    else if (events->report && form == CD_PRINT_LINES)
        cd_json_print_lines(results, events->out);
    cJSON_Delete(results);
    return events->report ? cd_flush(events, err) : cd_fail(err, "out of memory");
}

void cd_phase_add(cd_events *events, const char *name, double seconds)
{
    pthread_mutex_lock(&events->lock);
    size_t i = 0;
    while (i < events->phase_count && strcmp(events->phases[i].name, name) != 0)
        i++;
    assert(i < CD_MOST_PHASES);
    events->phase_count += i == events->phase_count;
    events->phases[i].name = name;
    events->phases[i].seconds += seconds;
    pthread_mutex_unlock(&events->lock);
}

void cd_phase(cd_events *events, const char *name)
{
    const double now = cd_seconds();
    if (events->phase)
        cd_phase_add(events, events->phase, now - events->phase_started);
    events->phase = name;
    events->phase_started = now;
}

static double to_microseconds(double seconds)
{
    return round(seconds * 1e6) / 1e6;
}

void cd_phases_to_json(cd_events *events, cJSON *object)
{
    cd_phase(events, NULL);
    cJSON *seconds = cJSON_AddObjectToObject(object, "seconds");
    for (size_t i = 0; i < events->phase_count; i++)
        cd_json_number(seconds, events->phases[i].name, to_microseconds(events->phases[i].seconds));
    cd_json_number(seconds, "total", to_microseconds(cd_seconds() - events->started));
}

/* Linux is done with a process that has used CUDA some 55 ms sooner if its threads are awake when it exits.
 * Otherwise the driver waits in rcu_barrier. */
static void wake_threads(void)
{
#pragma omp parallel
    {
#pragma omp barrier
    }
}

void cd_events_finish(cd_events *events, gpucd_status status)
{
    cd_phase(events, NULL);
    for (size_t i = 0; i < events->phase_count; i++)
        cd_detail(events, "time: %-14s %9.4f s", events->phases[i].name, events->phases[i].seconds);
    cd_detail(events, "time: %-14s %9.4f s", "total", cd_seconds() - events->started);
    if (events->used_gpu)
        wake_threads();
    deliver(events, GPUCD_FINISHED, "", 0, status);
}

cd_status cd_answers_add(cd_answers *answers, const double *values, size_t rows, cd_error *err)
{
    const size_t used = answers->rows * answers->width, count = rows * answers->width;
    if (cd_reserve(&answers->values, &answers->capacity, used + count, sizeof *values, err) != CD_OK)
        return err->status;
    for (size_t i = 0; i < count; i++)
        answers->values[used + i] = values ? values[i] : NAN;
    answers->rows += rows;
    return CD_OK;
}
