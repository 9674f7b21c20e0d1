/* From the reader's pieces to each shard's batches on its device. */
#include "base/memory.h"
#include "dataset/partition.h"
#include "dataset/pieces.h"
#include "dataset/shard.h"
#include "dataset/split.h"
#include "device/upload.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* More than the bus takes while parsing makes one, so that it is never idle. */
enum { UPLOADS_PER_BATCH = 4 };
enum { SPARE_WORKER = 7 }; /* Fewer workers cannot spare one. */

/* Where one shard's batches go. */
typedef struct {
    cd_uploader *uploader;
    cd_arena memory;
} destination;

struct cd_loader {
    cd_devices *devices;
    int workers;
    cd_arena *batch_memory, *label_memory; /* one for each worker */
    struct {
        char *bytes;
        size_t capacity;
    } * packing;

    pthread_mutex_t lock; /* for all that follows */
    cd_pieces pieces;
    size_t rows, next_waiting; /* the pieces before that one are on the device, or on their way */
    destination destinations[CD_MAX_SHARDS];
};

cd_loader *cd_loader_new(cd_devices *devices, int workers, cd_error *err)
{
    cd_loader *loader = cd_allocate(1, sizeof *loader, err);
    if (!loader)
        return NULL;
    pthread_mutex_init(&loader->lock, NULL);
    loader->devices = devices;
    loader->batch_memory = cd_allocate((size_t)workers, sizeof(cd_arena), err);
    loader->label_memory = cd_allocate((size_t)workers, sizeof(cd_arena), err);
    loader->packing = cd_allocate((size_t)workers, sizeof *loader->packing, err);
    if (err->status != CD_OK) {
        cd_loader_free(loader);
        return NULL;
    }
    loader->workers = workers;
    return loader;
}

static void close_destination(destination *device)
{
    cd_uploader_free(device->uploader);
    cd_arena_free(&device->memory);
    *device = (destination){0};
}

/* Batches take a third of the shard's budget at most, since the key table and the columns come
 * beside them. */
static cd_status upload_batch(cd_loader *loader, int shard, int worker, cd_packed_batch *packed,
                              cd_error *err)
{
    destination *device = &loader->destinations[shard];
    pthread_mutex_lock(&loader->lock);
    if (!device->uploader) {
        cd_queue *queue = loader->devices->queues[shard];
        device->memory =
            (cd_arena){.queue = queue, .device_limit = cd_shard_budget(loader->devices, shard) / 3};
        device->uploader = cd_uploader_new(queue, loader->workers, err);
    }
    char *bytes = device->uploader ? cd_arena_take(&device->memory, cd_packed_size(packed), err) : NULL;
    pthread_mutex_unlock(&loader->lock);
    if (!bytes || cd_uploader_send(device->uploader, worker, bytes, packed->bytes, cd_packed_size(packed),
                                   err) != CD_OK)
        return err->status;
    packed->bytes = bytes;
    packed->on_device = true;
    return CD_OK;
}

/* Rows wait on the host until CUDA is up, or, with several shards, until all have been counted. */
static cd_status keep_entries(cd_loader *loader, int worker, const cd_rows *rows, cd_packed_batch *packed,
                              cd_error *err)
{
    const size_t size = cd_packed_size(packed);
    const bool uploads = cd_devices_has_gpus(loader->devices) && cd_devices_most_shards(loader->devices) == 1;
    if (!uploads)
        packed->bytes = cd_arena_take(&loader->batch_memory[worker], size, err);
    else if (cd_reserve(&loader->packing[worker].bytes, &loader->packing[worker].capacity, size, 1, err) ==
             CD_OK)
        packed->bytes = loader->packing[worker].bytes;
    if (!packed->bytes)
        return err->status;
    cd_pack_batch(packed, rows);
    return uploads ? upload_batch(loader, 0, worker, packed, err) : CD_OK;
}

/* Takes one of the batches that came before CUDA was up. Returns whether more may follow. */
static bool upload_earlier_batch(cd_loader *loader, int worker, cd_error *err)
{
    pthread_mutex_lock(&loader->lock);
    const size_t p = loader->next_waiting;
    const bool exists = p < loader->pieces.count;
    cd_packed_batch packed = exists ? loader->pieces.items[p].packed : (cd_packed_batch){0};
    loader->next_waiting += exists;
    pthread_mutex_unlock(&loader->lock);
    if (!exists || packed.on_device || upload_batch(loader, 0, worker, &packed, err) != CD_OK)
        return false;
    pthread_mutex_lock(&loader->lock);
    loader->pieces.items[p].packed = packed;
    pthread_mutex_unlock(&loader->lock);
    return true;
}

/* CUDA starts a third more slowly if it must share a core with a worker. */
static void make_way_for_cuda(const cd_loader *loader, int worker)
{
    const struct timespec millisecond = {.tv_nsec = 1000000};
    while (worker == SPARE_WORKER && cd_devices_is_starting(loader->devices))
        nanosleep(&millisecond, NULL);
}

cd_status cd_loader_add(cd_loader *loader, int worker, const cd_rows *rows, bool held_out, cd_error *err)
{
    cd_piece added = cd_piece_of(rows, held_out, &loader->label_memory[worker], err);
    if (err->status != CD_OK || keep_entries(loader, worker, rows, &added.packed, err) != CD_OK)
        return err->status;
    pthread_mutex_lock(&loader->lock);
    loader->rows += rows->count;
    if (cd_check_row_count(loader->devices, loader->rows, err) == CD_OK)
        cd_pieces_add(&loader->pieces, added, err);
    pthread_mutex_unlock(&loader->lock);
    bool sends = added.packed.on_device && err->status == CD_OK;
    for (int sent = 1; sends && sent < UPLOADS_PER_BATCH; sent++)
        sends = upload_earlier_batch(loader, worker, err);
    make_way_for_cuda(loader, worker);
    return err->status;
}

typedef struct {
    cd_loader *loader;
    cd_dataset *data;
    cd_packed_batches list; /* by shard, and then by row */
} building;

/* Their rows are numbered as on their shard. */
static cd_status list_batches(building *b, cd_error *err)
{
    const cd_pieces *pieces = &b->loader->pieces;
    if (cd_reserve(&b->list.items, &b->list.capacity, pieces->count + 1, sizeof(cd_packed_batch), err) !=
        CD_OK)
        return err->status;
    b->list.count = pieces->count;
    for (size_t p = 0; p < pieces->count; p++) {
        cd_packed_batch *packed = &b->list.items[p];
        *packed = pieces->items[p].packed;
        packed->first_row =
            (uint32_t)(pieces->items[p].first_row - cd_rows_of_shard(b->data, packed->shard).first);
    }
    return CD_OK;
}

static int by_shard_and_row(const void *a, const void *b)
{
    const cd_packed_batch *x = a, *y = b;
    return x->shard != y->shard ? x->shard - y->shard
                                : (x->first_row > y->first_row) - (x->first_row < y->first_row);
}

/* Settles the split, and gets this process the batches of its own shards. */
static cd_status divide(building *b, cd_error *err)
{
    cd_loader *loader = b->loader;
    cd_devices *devices = loader->devices;
    if (list_batches(b, err) != CD_OK)
        return err->status;
    const bool may_split_rows = devices->total > 1 && devices->split != CD_SPLIT_COLUMNS;
    if (cd_dataset_split(b->data,
                         may_split_rows ? cd_shape_of_batches(devices, &b->list) : (cd_data_shape){0},
                         err) != CD_OK ||
        devices->total == 1)
        return err->status;
    if (b->data->splits_rows)
        return cd_pieces_deal(&loader->pieces, b->data, loader->batch_memory, err) == CD_OK
                   ? list_batches(b, err)
                   : err->status;
    if (cd_partition_batches(devices, &b->list, loader->batch_memory, loader->workers, err) == CD_OK &&
        b->list.count > 0)
        qsort(b->list.items, b->list.count, sizeof(cd_packed_batch), by_shard_and_row);
    return err->status;
}

static cd_status upload_waiting_batches(const building *b, int shard, cd_range own, cd_error *err)
{
    cd_loader *loader = b->loader;
#pragma omp parallel num_threads(CD_MIN(loader->workers, omp_get_max_threads())) if (own.end - own.first > 1)
    {
        cd_error failure = {0};
#pragma omp for schedule(dynamic)
        for (int64_t p = own.first; p < own.end; p++)
            if (!b->list.items[p].on_device && failure.status == CD_OK)
                upload_batch(loader, shard, omp_get_thread_num(), &b->list.items[p], &failure);
#pragma omp critical
        cd_error_pass(err, &failure);
    }
    cd_uploader *uploader = loader->destinations[shard].uploader;
    return uploader ? cd_uploader_finish(uploader, err) : err->status;
}

static int64_t first_batch_from(const building *b, int shard)
{
    cd_range batches = {0, (int64_t)b->list.count};
    CD_BISECT(batches, b->list.items[middle].shard < b->data->devices->first + shard);
    return batches.first;
}

static void build_shard(void *context, int shard)
{
    const building *b = context;
    cd_queue *queue = b->data->devices->queues[shard];
    destination *device = &b->loader->destinations[shard];
    const cd_range own = {first_batch_from(b, shard), first_batch_from(b, shard + 1)};
    const size_t count = (size_t)(own.end - own.first);
    cd_error failure = {0};
    cd_shard_check_room(b->data, shard, &b->data->shards[shard]);
    if (queue->error.status == CD_OK && !queue->backend->is_host)
        upload_waiting_batches(b, shard, own, &failure);
    cd_batch *batches = cd_allocate(count, sizeof *batches, &failure);
    cd_error_pass(&queue->error, &failure);
    if (batches && queue->error.status == CD_OK) {
        for (size_t p = 0; p < count; p++)
            batches[p] = cd_packed_view(&b->list.items[own.first + (int64_t)p]);
        cd_shard_from_batches(b->data, shard, batches, count,
                              CD_MIN(device->memory.total, device->memory.device_limit));
    }
    queue->backend->wait(queue);
    free(batches);
    close_destination(device);
}

cd_status cd_loader_finish(cd_loader *loader, cd_reservation reserved, cd_dataset **out, cd_error *err)
{
    cd_dataset *data = cd_allocate(1, sizeof *data, err);
    if (!data)
        return err->status;
    data->devices = loader->devices;
    data->reserved = reserved;
    building b = {.loader = loader, .data = data};
    if (cd_devices_await(loader->devices, err) == CD_OK &&
        cd_pieces_number(&loader->pieces, data, err) == CD_OK && divide(&b, err) == CD_OK &&
        cd_pieces_join(&loader->pieces, data, err) == CD_OK) {
        cd_devices_each(loader->devices, build_shard, &b);
        cd_dataset_complete(data, err);
    }
    free(b.list.items);
    if (err->status == CD_OK)
        *out = data;
    else
        cd_dataset_free(data);
    return err->status;
}

void cd_loader_free(cd_loader *loader)
{
    if (!loader)
        return;
    close_destination(&loader->destinations[0]);
#pragma omp parallel for if (loader->pieces.count > 8)
    for (int worker = 0; worker < loader->workers; worker++) {
        cd_arena_free(&loader->batch_memory[worker]);
        cd_arena_free(&loader->label_memory[worker]);
        free(loader->packing[worker].bytes);
    }
    free(loader->batch_memory);
    free(loader->label_memory);
    free(loader->packing);
    free(loader->pieces.items);
    pthread_mutex_destroy(&loader->lock);
    free(loader);
}
