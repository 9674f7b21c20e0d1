#include "io/file/read_ahead.h"

#include "base/portable.h"

#include <pthread.h>
#include <stdlib.h>

enum { STEP_BYTES = 256 << 10, RING_BYTES = 8 << 20 };

struct cd_read_ahead {
    cd_byte_source *source;
    void *context;
    pthread_t thread;

    pthread_mutex_t lock; /* for the following, but not the ring */
    pthread_cond_t changed;
    uint64_t made, taken;
    bool ended, stopped;
    cd_error failure;
    char ring[RING_BYTES];
};

/* Records `got` more bytes, and waits for room for a step. Returns false if no more are wanted. */
static bool publish(cd_read_ahead *a, size_t got, const cd_error *err)
{
    pthread_mutex_lock(&a->lock);
    a->made += got;
    a->ended = cd_error_pass(&a->failure, err) != CD_OK || got == 0;
    pthread_cond_signal(&a->changed);
    while (!a->ended && !a->stopped && a->made - a->taken > RING_BYTES - STEP_BYTES)
        pthread_cond_wait(&a->changed, &a->lock);
    const bool goes_on = !a->ended && !a->stopped;
    pthread_mutex_unlock(&a->lock);
    return goes_on;
}

static void *make_bytes(void *context)
{
    cd_read_ahead *a = context;
    cd_error err = {0};
    size_t got;
    do {
        const size_t at = a->made % RING_BYTES;
        if (a->source(a->context, a->ring + at, CD_MIN(RING_BYTES - at, (size_t)STEP_BYTES), &got, &err) !=
            CD_OK)
            got = 0;
    } while (publish(a, got, &err));
    return NULL;
}

cd_read_ahead *cd_read_ahead_start(cd_byte_source *source, void *context)
{
    cd_read_ahead *a = calloc(1, sizeof *a);
    if (!a)
        return NULL;
    a->source = source;
    a->context = context;
    pthread_mutex_init(&a->lock, NULL);
    pthread_cond_init(&a->changed, NULL);
    if (pthread_create(&a->thread, NULL, make_bytes, a) == 0)
        return a;
    free(a);
    return NULL;
}

cd_status cd_read_ahead_take(cd_read_ahead *a, char *bytes, size_t size, size_t *got, cd_error *err)
{
    const size_t at = a->taken % RING_BYTES;
    pthread_mutex_lock(&a->lock);
    while (a->made == a->taken && !a->ended)
        pthread_cond_wait(&a->changed, &a->lock);
    *got = CD_MIN(CD_MIN(size, RING_BYTES - at), a->made - a->taken);
    pthread_mutex_unlock(&a->lock);
    if (*got == 0)
        return cd_error_pass(err, &a->failure);

    memcpy(bytes, a->ring + at, *got);
    pthread_mutex_lock(&a->lock);
    a->taken += *got;
    pthread_cond_signal(&a->changed);
    pthread_mutex_unlock(&a->lock);
    return CD_OK;
}

void cd_read_ahead_stop(cd_read_ahead *a)
{
    if (!a)
        return;
    pthread_mutex_lock(&a->lock);
    a->stopped = true;
    pthread_cond_signal(&a->changed);
    pthread_mutex_unlock(&a->lock);
    pthread_join(a->thread, NULL);
    free(a);
}
