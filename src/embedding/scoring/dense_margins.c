#include "embedding/scoring/dense_margins.h"

#include "base/memory.h"
#include "device/cpu/blas.h"

#include <stdlib.h>

typedef struct {
    cd_queue *queue;
    cd_buffer cells, margins; /* pinned */
    cd_buffer cells_on_gpu, margins_on_gpu;
} workplace;

struct cd_dense_margins {
    cd_queue *queue;
    cd_embedding content;
    double *weights_on_gpu;
    workplace of_worker[CD_MAX_THREADS];
};

cd_dense_margins *cd_dense_margins_new(cd_devices *devices, const cd_embedding *content, cd_error *err)
{
    cd_dense_margins *dense = cd_allocate(1, sizeof *dense, err);
    if (!dense)
        return NULL;
    dense->content = *content;
    dense->queue = devices->backend->open_beside(devices->queues[0], err);
    if (dense->queue && !devices->backend->is_host)
        dense->weights_on_gpu = cd_device_copy_of(dense->queue, content->weights.data,
                                                  content->count * content->width * sizeof(double));
    if (dense->queue && cd_queue_finish(dense->queue, err) == CD_OK)
        return dense;
    cd_dense_margins_free(dense);
    return NULL;
}

static uint32_t count_nonzeros(const float *cells, size_t count)
{
    uint32_t nonzeros = 0;
#pragma omp simd reduction(+ : nonzeros)
    for (size_t i = 0; i < count; i++)
        nonzeros += cells[i] != 0;
    return nonzeros;
}

/* Writes the columns that the first `known` keys name, as doubles. */
static void take_columns(const cd_rows *rows, const uint64_t *keys, size_t known, double *out,
                         cd_dense_result *result)
{
    const size_t width = rows->dense_width;
    for (size_t row = 0; row < rows->count; row++, out += known) {
        const float *cells = rows->dense + row * width;
        uint32_t unknown = count_nonzeros(cells, width);
        result->entries += unknown;
        if (known == width) {
#pragma omp simd
            for (size_t j = 0; j < width; j++)
                out[j] = cells[j];
            continue;
        }
        for (size_t j = 0; j < known; j++) {
            out[j] = cells[keys[j]];
            unknown -= out[j] != 0;
        }
        result->unknown += unknown;
    }
}

static void multiply_on_gpu(const cd_dense_margins *dense, workplace *own, cd_product product)
{
    cd_queue *queue = own->queue;
    const size_t cell_bytes = (size_t)(product.rows * product.depth) * sizeof(double),
                 margin_bytes = (size_t)(product.rows * product.columns) * sizeof(double);
    void *cells = cd_buffer_on_device(queue, &own->cells_on_gpu, cell_bytes);
    product.a.at = cells;
    product.b.at = dense->weights_on_gpu;
    product.c = cd_buffer_on_device(queue, &own->margins_on_gpu, margin_bytes);
    queue->backend->copy(queue, cells, own->cells.memory, cell_bytes);
    queue->backend->multiply(queue, &product);
    queue->backend->copy(queue, own->margins.memory, product.c, margin_bytes);
}

cd_status cd_dense_margins_find(cd_dense_margins *dense, int worker, const cd_rows *rows,
                                cd_dense_result *result, cd_error *err)
{
    const cd_embedding *model = &dense->content;
    workplace *own = &dense->of_worker[worker];
    if (!own->queue)
        own->queue = dense->queue->backend->open_beside(dense->queue, err);
    if (!own->queue)
        return err->status;
    cd_range beyond = {0, (int64_t)model->count};
    CD_BISECT(beyond, model->keys[middle] < rows->dense_width);
    const int64_t known = beyond.first, outputs = (int64_t)model->width;
    const size_t margin_bytes = rows->count * model->width * sizeof(double);
    double *cells =
        cd_buffer_pinned(own->queue, &own->cells, (rows->count * (size_t)known + 1) * sizeof *cells);
    *result = (cd_dense_result){.margins = cd_buffer_pinned(own->queue, &own->margins, margin_bytes)};
    if (!cells || !result->margins)
        return cd_queue_finish(own->queue, err);

    take_columns(rows, model->keys, (size_t)known, cells, result);
    const cd_product product = {.precision = CD_DOUBLES,
                                .rows = (int64_t)rows->count,
                                .columns = outputs,
                                .depth = known,
                                .a = {.at = cells, .stride = known},
                                .b = {.at = model->weights.data, .stride = outputs},
                                .c = result->margins,
                                .stride = outputs};
    if (known == 0)
        memset(result->margins, 0, margin_bytes);
    else if (own->queue->backend->is_host)
        cd_gemm(&product); /* The workers fill the cores, so it need not be cut up. */
    else
        multiply_on_gpu(dense, own, product);
    return cd_queue_finish(own->queue, err);
}

void cd_dense_margins_free(cd_dense_margins *dense)
{
    if (!dense)
        return;
    for (workplace *own = dense->of_worker; own < dense->of_worker + CD_MAX_THREADS; own++) {
        if (!own->queue)
            continue;
        cd_buffer_free(own->queue, &own->cells);
        cd_buffer_free(own->queue, &own->margins);
        cd_buffer_free(own->queue, &own->cells_on_gpu);
        cd_buffer_free(own->queue, &own->margins_on_gpu);
        own->queue->backend->close(own->queue);
    }
    if (dense->queue) {
        dense->queue->backend->release(dense->queue, dense->weights_on_gpu);
        dense->queue->backend->close(dense->queue);
    }
    free(dense);
}
