#include "io/tensor/strided.h"

#include "base/memory.h"
#include "device/lane_list.h"

#include <pthread.h>
#include <stdlib.h>

struct cd_strided_reader {
    const cd_strided *matrix;
    pthread_mutex_t lock; /* for the rest */
    cd_queue *queue;
    cd_buffer floats, totals;
};

static cd_strided_totals convert(const cd_strided *m, cd_queue *queue, size_t first, size_t end, float *to,
                                 cd_strides strides, cd_buffer *totals)
{
    const int64_t rows = (int64_t)(end - first), columns = (int64_t)m->columns;
    const cd_read_strided_args arguments = {m->cells,       to,   m->strides, strides, m->type,
                                            (int64_t)first, rows, columns};
    const cd_lane_shape shape = {
        .items = cd_divide_up(rows, CD_STRIDED_RUN) * columns, .lanes = 1, .width = CD_STRIDED_RUN};
    cd_lane_sums sums, *on_device = cd_buffer_on_device(queue, totals, sizeof sums);
    cd_run_read_strided(queue, &arguments, shape, on_device);
    cd_device_read(queue, &sums, on_device, sizeof sums);
    return (cd_strided_totals){(size_t)sums.sum[0], end - (size_t)sums.largest};
}

cd_strided_totals cd_strided_convert(const cd_strided *matrix, cd_queue *queue, size_t first, size_t end,
                                     float *to, cd_strides strides)
{
    cd_buffer room = {0};
    const cd_strided_totals totals = convert(matrix, queue, first, end, to, strides, &room);
    cd_buffer_free(queue, &room);
    return totals;
}

cd_strided_reader *cd_strided_open(const cd_strided *matrix, cd_error *err)
{
    cd_strided_reader *reader = cd_allocate(1, sizeof *reader, err);
    if (reader)
        *reader = (cd_strided_reader){.matrix = matrix,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .queue = matrix->backend->open(matrix->device, 0, err)};
    if (!reader || reader->queue)
        return reader;
    free(reader);
    return NULL;
}

/* The host's threads each convert their own rows, where a GPU's take turns at one buffer. */
size_t cd_strided_read(cd_strided_reader *reader, size_t first, size_t end, float *out, cd_error *err)
{
    const cd_strided *matrix = reader->matrix;
    const cd_strides by_row = {(int64_t)matrix->columns, 1};
    size_t bad = first;
    if (matrix->backend->is_host) {
        cd_queue *own = matrix->backend->open_beside(reader->queue, err);
        if (own) {
            bad = cd_strided_convert(matrix, own, first, end, out, by_row).first_bad;
            cd_queue_finish(own, err);
            matrix->backend->close(own);
        }
    } else {
        const size_t bytes = (end - first) * matrix->columns * sizeof *out;
        pthread_mutex_lock(&reader->lock);
        float *floats = cd_buffer_on_device(reader->queue, &reader->floats, bytes);
        bad = convert(matrix, reader->queue, first, end, floats, by_row, &reader->totals).first_bad;
        cd_device_read(reader->queue, out, floats, bytes);
        cd_queue_finish(reader->queue, err);
        pthread_mutex_unlock(&reader->lock);
    }
    return err->status == CD_OK ? bad : first;
}

void cd_strided_close(cd_strided_reader *reader)
{
    if (!reader)
        return;
    cd_buffer_free(reader->queue, &reader->floats);
    cd_buffer_free(reader->queue, &reader->totals);
    reader->queue->backend->close(reader->queue);
    free(reader);
}
