/* From the reader's pieces to each shard's batches on its device. */
#include "base/memory.h"
#include "dataset/partition.h"
#include "dataset/shard.h"
#include "device/upload.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

#define HELD_OUT ((uint64_t)1 << 63) /* in a piece's order, which puts those rows last */

typedef struct {
    uint64_t order; /* first, for cd_compare_keys */
    cd_packed_batch packed;
    double *labels, *weights;
    cd_label_lists lists; /* which start at 0 */
    bool has_lists;       /* rather than targets, or one label a row */
} piece;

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
    piece *pieces;
    size_t piece_count, piece_capacity, rows;
    destination device;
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
    destination *device = &loader->device;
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

/* Rows wait on the host until CUDA is up, or, with several shards, until all keys have been counted. */
static cd_status keep_entries(cd_loader *loader, int worker, const cd_rows *rows, cd_packed_batch *packed,
                              cd_error *err)
{
    const size_t size = cd_packed_size(packed);
    const bool uploads = cd_devices_has_gpus(loader->devices) && cd_devices_is_lone_shard(loader->devices);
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

static double *keep_numbers(cd_arena *arena, const double *numbers, size_t count, cd_error *err)
{
    double *copy = numbers ? cd_arena_take(arena, count * sizeof *copy, err) : NULL;
    return copy ? memcpy(copy, numbers, count * sizeof *copy) : NULL;
}

static cd_label_lists keep_lists(cd_arena *arena, const cd_rows *rows, cd_error *err)
{
    const cd_label_lists lists = rows->lists;
    if (!lists.start)
        return (cd_label_lists){lists.width, NULL,
                                keep_numbers(arena, lists.labels, rows->count * (size_t)lists.width, err)};
    int64_t *start = cd_arena_take(arena, (rows->count + 1) * sizeof *start, err);
    for (size_t row = 0; start && row <= rows->count; row++)
        start[row] = lists.start[row] - lists.start[0];
    const size_t count = (size_t)(lists.start[rows->count] - lists.start[0]);
    return (cd_label_lists){
        0, start, count > 0 ? keep_numbers(arena, lists.labels + lists.start[0], count, err) : NULL};
}

static cd_status check_row_count(size_t rows, cd_error *err)
{
    return rows <= CD_MAX_ROWS ? CD_OK
                               : cd_fail(err, "there are more rows than the limit of %d", CD_MAX_ROWS);
}

cd_status cd_loader_add(cd_loader *loader, int worker, const cd_rows *rows, bool held_out, cd_error *err)
{
    piece added = {.order = rows->order | (held_out ? HELD_OUT : 0),
                   .packed = cd_packed_shape(rows),
                   .labels = keep_numbers(&loader->label_memory[worker], rows->labels, rows->count, err),
                   .weights = keep_numbers(&loader->label_memory[worker], rows->weights, rows->count, err),
                   .lists = keep_lists(&loader->label_memory[worker], rows, err),
                   .has_lists = rows->lists.start != NULL};
    if (err->status != CD_OK || keep_entries(loader, worker, rows, &added.packed, err) != CD_OK)
        return err->status;
    pthread_mutex_lock(&loader->lock);
    loader->rows += rows->count;
    if (check_row_count(loader->rows, err) == CD_OK &&
        cd_reserve(&loader->pieces, &loader->piece_capacity, loader->piece_count + 1, sizeof added, err) ==
            CD_OK)
        loader->pieces[loader->piece_count++] = added;
    pthread_mutex_unlock(&loader->lock);
    return err->status;
}

/* Adds the other ranks' pieces, without their contents, so that all ranks number the rows alike. */
static cd_status list_pieces_of_all_ranks(cd_loader *loader, cd_error *err)
{
    const cd_ranks *ranks = loader->devices->ranks;
    const size_t own = loader->piece_count;
    for (int rank = 0; ranks && rank < ranks->count; rank++) {
        size_t count = own;
        ranks->broadcast(&count, sizeof count, rank);
        if (rank == ranks->rank) {
            ranks->broadcast(loader->pieces, count * sizeof(piece), rank);
            continue;
        }
        const size_t first = loader->piece_count;
        if (cd_reserve(&loader->pieces, &loader->piece_capacity, first + count + 1, sizeof(piece), err) !=
            CD_OK)
            return err->status;
        ranks->broadcast(loader->pieces + first, count * sizeof(piece), rank);
        for (; loader->piece_count < first + count; loader->piece_count++) {
            piece *theirs = &loader->pieces[loader->piece_count];
            theirs->labels = theirs->weights = NULL;
            theirs->lists = (cd_label_lists){.width = theirs->lists.width};
        }
    }
    return CD_OK;
}

static cd_status number_rows(cd_loader *loader, cd_dataset *data, cd_error *err)
{
    if (list_pieces_of_all_ranks(loader, err) != CD_OK)
        return err->status;
    if (loader->piece_count > 0)
        qsort(loader->pieces, loader->piece_count, sizeof(piece), cd_compare_keys);
    for (size_t p = 0; p < loader->piece_count; p++) {
        cd_packed_batch *packed = &loader->pieces[p].packed;
        packed->first_row = (uint32_t)data->rows;
        data->rows += packed->rows;
        if (loader->pieces[p].order & HELD_OUT) {
            data->held_out_rows += packed->rows;
            data->held_out_entries += packed->entries;
        }
    }
    return check_row_count(data->rows, err);
}

/* Rows of other ranks start as zero bits, so adding the arrays as integers fills them in. */
static cd_status join_labels(const cd_loader *loader, cd_dataset *data, cd_error *err)
{
    bool weighted = false;
    for (size_t p = 0; p < loader->piece_count; p++)
        weighted |= loader->pieces[p].weights != NULL;
    data->labels = cd_allocate(data->rows, sizeof *data->labels, err);
    data->weights =
        cd_any_rank(loader->devices, weighted) ? cd_allocate(data->rows, sizeof(double), err) : NULL;
    if (err->status != CD_OK)
        return err->status;
#pragma omp parallel for if (loader->piece_count > 8)
    for (size_t p = 0; p < loader->piece_count; p++) {
        const piece *part = &loader->pieces[p];
        if (!part->labels)
            continue;
        memcpy(data->labels + part->packed.first_row, part->labels, part->packed.rows * sizeof(double));
        for (size_t r = 0; data->weights && r < part->packed.rows; r++)
            data->weights[part->packed.first_row + r] = part->weights ? part->weights[r] : 1;
    }
    cd_allreduce_on_host(loader->devices, (void *)data->labels, data->rows);
    if (data->weights)
        cd_allreduce_on_host(loader->devices, (void *)data->weights, data->rows);
    return CD_OK;
}

static cd_status join_list_starts(const cd_loader *loader, cd_dataset *data, cd_error *err)
{
    int64_t *start = cd_allocate(data->rows + 1, sizeof *start, err);
    if (!start)
        return err->status;
    for (const piece *part = loader->pieces; part < loader->pieces + loader->piece_count; part++)
        for (size_t r = 0; part->lists.start && r < part->packed.rows; r++)
            start[part->packed.first_row + r + 1] = part->lists.start[r + 1] - part->lists.start[r];
    cd_allreduce_on_host(loader->devices, start, data->rows + 1);
    for (size_t row = 0; row < data->rows; row++)
        start[row + 1] += start[row];
    data->lists.start = start;
    return CD_OK;
}

static cd_status join_lists(const cd_loader *loader, cd_dataset *data, cd_error *err)
{
    if (loader->piece_count == 0)
        return CD_OK;
    const piece *first = loader->pieces, *end = first + loader->piece_count;
    for (const piece *part = first; part < end; part++)
        if (part->lists.width != first->lists.width || part->has_lists != first->has_lists)
            return cd_fail(err, "the files differ in how many labels a row has");
    data->lists.width = first->lists.width;
    if ((first->has_lists && join_list_starts(loader, data, err) != CD_OK) || !cd_has_lists(data->lists))
        return err->status;
    const size_t count = (size_t)cd_list_of(data->lists, (int64_t)data->rows - 1).end;
    double *labels = cd_allocate(count, sizeof *labels, err);
    if (!labels)
        return err->status;
    for (const piece *part = first; part < end; part++)
        if (part->lists.labels)
            memcpy(labels + cd_list_of(data->lists, part->packed.first_row).first, part->lists.labels,
                   (size_t)cd_list_of(part->lists, (int64_t)part->packed.rows - 1).end * sizeof *labels);
    cd_allreduce_on_host(loader->devices, (void *)labels, count);
    data->lists.labels = labels;
    return CD_OK;
}

static int by_shard_and_row(const void *a, const void *b)
{
    const cd_packed_batch *x = a, *y = b;
    return x->shard != y->shard ? x->shard - y->shard
                                : (x->first_row > y->first_row) - (x->first_row < y->first_row);
}

static cd_status list_batches_by_shard(cd_loader *loader, cd_packed_batches *list, cd_error *err)
{
    if (cd_reserve(&list->items, &list->capacity, loader->piece_count + 1, sizeof(cd_packed_batch), err) !=
        CD_OK)
        return err->status;
    for (size_t p = 0; p < loader->piece_count; p++)
        if (loader->pieces[p].labels)
            list->items[list->count++] = loader->pieces[p].packed;
    if (loader->devices->total == 1)
        return CD_OK;
    if (cd_partition_batches(loader->devices, list, loader->batch_memory, loader->workers, err) == CD_OK &&
        list->count > 0)
        qsort(list->items, list->count, sizeof(cd_packed_batch), by_shard_and_row);
    return err->status;
}

static cd_status upload_waiting_batches(cd_loader *loader, int shard, cd_packed_batch *list, size_t count,
                                        cd_error *err)
{
#pragma omp parallel num_threads(loader->workers) if (count > 1)
    {
        cd_error failure = {0};
#pragma omp for schedule(dynamic)
        for (size_t p = 0; p < count; p++)
            if (!list[p].on_device && failure.status == CD_OK)
                upload_batch(loader, shard, omp_get_thread_num(), &list[p], &failure);
#pragma omp critical
        cd_error_pass(err, &failure);
    }
    return loader->device.uploader ? cd_uploader_finish(loader->device.uploader, err) : err->status;
}

static cd_status build_shard(cd_loader *loader, cd_dataset *data, int shard, cd_packed_batch *list,
                             size_t count, cd_error *err)
{
    cd_queue *queue = loader->devices->queues[shard];
    cd_shard_check_room(data, shard, &(cd_columns){.rows = (int64_t)data->rows});
    if (cd_error_pass(err, &queue->error) != CD_OK ||
        (!queue->backend->is_host && upload_waiting_batches(loader, shard, list, count, err) != CD_OK))
        return err->status;
    cd_batch *batches = cd_allocate(count, sizeof *batches, err);
    if (!batches)
        return err->status;
    for (size_t p = 0; p < count; p++)
        batches[p] = cd_packed_view(&list[p]);
    const cd_arena *memory = &loader->device.memory;
    cd_shard_from_batches(data, shard, batches, count, CD_MIN(memory->total, memory->device_limit));
    cd_queue_finish(queue, err);
    free(batches);
    close_destination(&loader->device);
    return err->status;
}

static cd_status build_shards(cd_loader *loader, cd_dataset *data, cd_error *err)
{
    cd_packed_batches list = {0};
    list_batches_by_shard(loader, &list, err);
    size_t first = 0;
    for (int shard = 0; shard < loader->devices->count && err->status == CD_OK; shard++) {
        size_t end = first;
        while (end < list.count && list.items[end].shard == loader->devices->first + shard)
            end++;
        build_shard(loader, data, shard, end > first ? list.items + first : NULL, end - first, err);
        first = end;
    }
    free(list.items);
    return err->status;
}

cd_status cd_loader_finish(cd_loader *loader, cd_reservation reserved, cd_dataset **out, cd_error *err)
{
    cd_dataset *data = cd_allocate(1, sizeof *data, err);
    if (!data)
        return err->status;
    data->devices = loader->devices;
    data->reserved = reserved;
    /* The labels come first, as CUDA may still be starting. */
    if (number_rows(loader, data, err) == CD_OK && join_labels(loader, data, err) == CD_OK &&
        join_lists(loader, data, err) == CD_OK && cd_devices_await(loader->devices, err) == CD_OK &&
        build_shards(loader, data, err) == CD_OK && cd_dataset_count(data, err) == CD_OK) {
        *out = data;
        return CD_OK;
    }
    cd_dataset_free(data);
    return err->status;
}

void cd_loader_free(cd_loader *loader)
{
    if (!loader)
        return;
    close_destination(&loader->device);
#pragma omp parallel for if (loader->piece_count > 8)
    for (int worker = 0; worker < loader->workers; worker++) {
        cd_arena_free(&loader->batch_memory[worker]);
        cd_arena_free(&loader->label_memory[worker]);
        free(loader->packing[worker].bytes);
    }
    free(loader->batch_memory);
    free(loader->label_memory);
    free(loader->packing);
    free(loader->pieces);
    pthread_mutex_destroy(&loader->lock);
    free(loader);
}
