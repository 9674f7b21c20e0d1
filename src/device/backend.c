#include "device/backend.h"

#include "base/memory.h"

void *cd_device_zeros(cd_queue *queue, size_t count, size_t size)
{
    void *memory = queue->backend->allocate(queue, count * size, CD_ON_DEVICE);
    /* The host's comes zeroed, and its pages cost nothing until they are used. */
    if (!queue->backend->is_host)
        queue->backend->fill(queue, memory, 0, count * size);
    return memory;
}

void *cd_device_copy_of(cd_queue *queue, const void *from, size_t bytes)
{
    void *memory = queue->backend->allocate(queue, bytes, CD_ON_DEVICE);
    queue->backend->copy(queue, memory, from, bytes);
    return memory;
}

void cd_device_read(cd_queue *queue, void *to, const void *from, size_t bytes)
{
    if (!queue->backend->is_host && bytes >= CD_NUMBERS_WORTH_THREADS * sizeof(double))
        cd_touch_on_all_threads(to, bytes);
    queue->backend->copy(queue, to, from, bytes);
    queue->backend->wait(queue);
    if (queue->error.status != CD_OK)
        memset(to, 0, bytes);
}

cd_status cd_queue_finish(cd_queue *queue, cd_error *err)
{
    queue->backend->wait(queue);
    return cd_error_pass(err, &queue->error);
}

enum { SMALLEST_BUFFER = 64 << 10 };

static void *fit(cd_queue *queue, cd_buffer *buffer, size_t kept, size_t bytes, cd_memory_kind kind)
{
    if (!buffer->memory || bytes > buffer->bytes) {
        /* Pieces differ a little in size, and the slack spares a second allocation for that. */
        const size_t room = CD_MAX(CD_MAX(bytes + bytes / 8, 2 * buffer->bytes), SMALLEST_BUFFER);
        const cd_buffer larger = {queue->backend->allocate(queue, room, kind), room};
        if (kept > 0)
            queue->backend->copy(queue, larger.memory, buffer->memory, kept);
        cd_buffer_free(queue, buffer);
        *buffer = larger;
    }
    return queue->error.status == CD_OK ? buffer->memory : NULL;
}

void *cd_buffer_on_device(cd_queue *queue, cd_buffer *buffer, size_t bytes)
{
    return fit(queue, buffer, 0, bytes, CD_ON_DEVICE);
}

void *cd_buffer_pinned(cd_queue *queue, cd_buffer *buffer, size_t bytes)
{
    return fit(queue, buffer, 0, bytes, CD_PINNED);
}

void *cd_buffer_extend(cd_queue *queue, cd_buffer *buffer, size_t kept, size_t bytes)
{
    return fit(queue, buffer, kept, bytes, CD_ON_DEVICE);
}

void cd_buffer_free(cd_queue *queue, cd_buffer *buffer)
{
    queue->backend->release(queue, buffer->memory);
    *buffer = (cd_buffer){0};
}
