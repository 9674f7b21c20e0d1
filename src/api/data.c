/* Data handles, which only say where the rows are. */
#include "api/handles.h"
#include "base/memory.h"

#include <stdlib.h>

static gpucd_status deliver(gpucd_context *context, gpucd_data **data, const cd_error *err)
{
    if (err->status != CD_OK) {
        gpucd_data_free(*data);
        *data = NULL;
    }
    return cd_leave(context, err);
}

gpucd_status gpucd_data_from_paths(gpucd_context *context, const char *const *paths, size_t count,
                                   gpucd_data **data)
{
    cd_error err = {0};
    cd_enter(context);
    *data = cd_allocate(1, sizeof **data, &err);
    char **copies = *data ? cd_pool_allocate(&(*data)->paths, count, sizeof *copies, &err) : NULL;
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = cd_pool_adopt(&(*data)->paths, cd_copy_of(paths[i], strlen(paths[i]) + 1, 1, &err), &err);
    if (copies)
        (*data)->rows = (cd_data){.paths = copies, .count = count};
    return deliver(context, data, &err);
}

static cd_tensor vector_of(const char *name, gpucd_type type, const void *items, size_t count, cd_error *err)
{
    static const cd_dtype types[] = {
        [GPUCD_F32] = CD_F32, [GPUCD_F64] = CD_F64, [GPUCD_I32] = CD_I32,   [GPUCD_I64] = CD_I64,
        [GPUCD_U64] = CD_U64, [GPUCD_F16] = CD_F16, [GPUCD_BF16] = CD_BF16, [GPUCD_I8] = CD_I8,
        [GPUCD_U8] = CD_U8,   [GPUCD_I16] = CD_I16, [GPUCD_U16] = CD_U16,   [GPUCD_U32] = CD_U32};
    static const uint64_t nothing = 0;
    if ((size_t)type >= CD_LENGTH(types))
        cd_fail_usage(err, "the type of \"%s\" is not a gpucd_type", name);
    else if (!items && count > 0)
        cd_fail_usage(err, "\"%s\" is NULL", name);
    else if ((uintptr_t)items % cd_dtypes[types[type]].size != 0)
        cd_fail_usage(err, "\"%s\" is not aligned for its type", name);
    else
        return (cd_tensor){name, types[type], 1, {count}, items ? items : &nothing};
    return (cd_tensor){0};
}

static gpucd_status from_arrays(gpucd_context *context, gpucd_order order, const cd_matrix_arrays *arrays,
                                gpucd_data **data, cd_error *err)
{
    cd_enter(context);
    if (order != GPUCD_BY_ROW && order != GPUCD_BY_COLUMN)
        cd_fail_usage(err, "the order is not a gpucd_order");
    if (arrays->rows > CD_MAX_ROWS)
        cd_fail(err, "%zu rows are beyond the limit of %d", arrays->rows, CD_MAX_ROWS);
    *data = cd_allocate(1, sizeof **data, err);
    if (*data) {
        (*data)->arrays = *arrays;
        (*data)->rows.arrays = &(*data)->arrays;
    }
    return deliver(context, data, err);
}

static cd_matrix_arrays dense_arrays(gpucd_order order, size_t rows, size_t columns, gpucd_type type,
                                     const void *values, cd_error *err)
{
    if (columns > CD_MAX_KEYS)
        cd_fail(err, "%zu columns are beyond the limit of %d", columns, CD_MAX_KEYS);
    if (columns == 0)
        cd_fail(err, "the matrix has no columns");
    return (cd_matrix_arrays){.layout = order == GPUCD_BY_ROW ? CD_DENSE_BY_ROW : CD_DENSE_BY_COLUMN,
                              .rows = rows,
                              .columns = columns,
                              .data = vector_of("values", type, values, rows * columns, err)};
}

gpucd_status gpucd_data_from_dense(gpucd_context *context, gpucd_order order, size_t rows, size_t columns,
                                   gpucd_type type, const void *values, gpucd_data **data)
{
    cd_error err = {0};
    const cd_matrix_arrays arrays = dense_arrays(order, rows, columns, type, values, &err);
    return from_arrays(context, order, &arrays, data, &err);
}

gpucd_status gpucd_data_from_strided(gpucd_context *context, gpucd_memory memory, size_t rows, size_t columns,
                                     ptrdiff_t row_stride, ptrdiff_t column_stride, gpucd_type type,
                                     const void *values, gpucd_data **data)
{
    cd_error err = {0};
    cd_matrix_arrays arrays = dense_arrays(GPUCD_BY_ROW, rows, columns, type, values, &err);
    cd_strided *matrix = &arrays.strided;
    *matrix =
        (cd_strided){&cd_cpu_backend, 0, values, arrays.data.type, {row_stride, column_stride}, columns};
    if (memory != GPUCD_ON_HOST && memory != GPUCD_ON_GPU)
        cd_fail_usage(&err, "the memory is not a gpucd_memory");
    if (memory == GPUCD_ON_GPU && rows > 0 && err.status == CD_OK && cd_gpu_backend.count_devices(&err) > 0) {
        matrix->backend = &cd_gpu_backend;
        cd_gpu_backend.locate(values, &matrix->device, &err);
    }
    return from_arrays(context, GPUCD_BY_ROW, &arrays, data, &err);
}

gpucd_status gpucd_data_from_sparse(gpucd_context *context, gpucd_order order, size_t rows, size_t columns,
                                    size_t entries, gpucd_type index_type, const void *indptr,
                                    const void *indices, gpucd_type type, const void *values,
                                    gpucd_data **data)
{
    cd_error err = {0};
    if (order == GPUCD_BY_COLUMN && columns > UINT32_MAX)
        cd_fail(&err, "%zu columns are too many for a matrix by column", columns);
    const cd_matrix_arrays arrays = {
        .layout = order == GPUCD_BY_ROW ? CD_BY_ROW : CD_BY_COLUMN,
        .rows = rows,
        .columns = columns,
        .indptr = vector_of("indptr", index_type, indptr, (order == GPUCD_BY_ROW ? rows : columns) + 1, &err),
        .indices = vector_of("indices", index_type, indices, entries, &err),
        .data = values ? vector_of("values", type, values, entries, &err) : (cd_tensor){0}};
    return from_arrays(context, order, &arrays, data, &err);
}

static void release_frame(cd_frame *frame)
{
    for (size_t i = 0; i < frame->count; i++)
        frame->batches[i].release(&frame->batches[i]);
    if (frame->schema.release)
        frame->schema.release(&frame->schema);
    free(frame->batches);
    *frame = (cd_frame){0};
}

/* Releases the stream. After a failure the frame is empty. */
static cd_status take_batches(struct ArrowArrayStream *stream, cd_frame *frame, cd_error *err)
{
    if (!stream || !stream->release)
        return cd_fail_usage(err, "the stream is NULL, or has been released");
    bool has_failed = stream->get_schema(stream, &frame->schema) != 0;
    while (!has_failed && err->status == CD_OK &&
           cd_reserve(&frame->batches, &frame->capacity, frame->count + 1, sizeof *frame->batches, err) ==
               CD_OK) {
        has_failed = stream->get_next(stream, &frame->batches[frame->count]) != 0;
        if (has_failed || !frame->batches[frame->count].release)
            break;
        frame->count++;
    }
    const char *cause = has_failed ? stream->get_last_error(stream) : NULL;
    if (has_failed)
        cd_fail(err, "the stream failed: %s", cause ? cause : "it gave no cause");
    stream->release(stream);
    if (err->status != CD_OK)
        release_frame(frame);
    return err->status;
}

gpucd_status gpucd_data_from_arrow(gpucd_context *context, struct ArrowArrayStream *stream, gpucd_data **data)
{
    cd_error err = {0};
    cd_enter(context);
    cd_frame frame = {0};
    if (take_batches(stream, &frame, &err) == CD_OK && strcmp(frame.schema.format, "+s") != 0)
        cd_fail_usage(&err, "the stream has a single array, and not the columns of a table");
    *data = cd_allocate(1, sizeof **data, &err);
    if (*data) {
        (*data)->frame = frame;
        (*data)->rows.frame = &(*data)->frame;
    } else {
        release_frame(&frame);
    }
    return deliver(context, data, &err);
}

static gpucd_status set_labels(gpucd_context *context, gpucd_data *data, cd_label_source labels,
                               const cd_error *err)
{
    cd_enter(context);
    labels.name = "the labels";
    labels.names = &data->class_names;
    labels.are_classes = data->rows.labels.are_classes;
    if (err->status == CD_OK)
        data->rows.labels = labels;
    return cd_leave(context, err);
}

static cd_tensor matrix_of(gpucd_type type, const void *labels, size_t rows, size_t columns, cd_error *err)
{
    const cd_tensor cells = vector_of("labels", type, labels, rows * columns, err);
    return (cd_tensor){cells.name, cells.type, 2, {rows, columns}, cells.data};
}

gpucd_status gpucd_data_set_label_numbers(gpucd_context *context, gpucd_data *data, gpucd_type type,
                                          const void *labels, size_t rows)
{
    cd_error err = {0};
    return set_labels(context, data,
                      (cd_label_source){.array = vector_of("labels", type, labels, rows, &err)}, &err);
}

gpucd_status gpucd_data_set_label_strings(gpucd_context *context, gpucd_data *data, gpucd_type type,
                                          const void *labels, size_t rows, size_t length)
{
    cd_error err = {0};
    if (type != GPUCD_U8 && type != GPUCD_U32)
        cd_fail_usage(&err, "strings are made of GPUCD_U8 or GPUCD_U32");
    const cd_tensor strings = matrix_of(type, labels, rows, length, &err);
    return set_labels(context, data, (cd_label_source){.array = strings, .holds_strings = true}, &err);
}

gpucd_status gpucd_data_set_label_stream(gpucd_context *context, gpucd_data *data,
                                         struct ArrowArrayStream *stream)
{
    cd_error err = {0};
    cd_frame column = {0};
    if (take_batches(stream, &column, &err) == CD_OK) {
        release_frame(&data->label_column);
        data->label_column = column;
    }
    return set_labels(context, data, (cd_label_source){.column = &data->label_column}, &err);
}

gpucd_status gpucd_data_set_label_matrix(gpucd_context *context, gpucd_data *data, gpucd_type type,
                                         const void *labels, size_t rows, size_t columns)
{
    cd_error err = {0};
    return set_labels(context, data, (cd_label_source){.array = matrix_of(type, labels, rows, columns, &err)},
                      &err);
}

gpucd_status gpucd_data_set_label_lists(gpucd_context *context, gpucd_data *data, const double *labels,
                                        size_t rows, const int64_t *indptr)
{
    cd_error err = {0};
    const cd_tensor starts = vector_of("indptr", GPUCD_I64, indptr, rows + 1, &err);
    const size_t count = starts.data ? (size_t)CD_MAX(indptr[rows], 0) : 0;
    return set_labels(
        context, data,
        (cd_label_source){.array = vector_of("labels", GPUCD_F64, labels, count, &err), .indptr = starts},
        &err);
}

gpucd_status gpucd_data_set_class_names(gpucd_context *context, gpucd_data *data, const char *const *names,
                                        size_t count)
{
    cd_error err = {0};
    cd_name_list list = {0};
    cd_enter(context);
    for (size_t i = 0; i < count && err.status == CD_OK; i++)
        if ((size_t)cd_add_class_name(&list, names[i], strlen(names[i]), &err) != i)
            cd_fail_usage(&err, "two classes have the name \"%s\"", names[i]);
    cd_name_list_free(err.status == CD_OK ? &data->class_names : &list);
    if (err.status == CD_OK)
        data->class_names = list;
    return cd_leave(context, &err);
}

gpucd_status gpucd_data_set_classes(gpucd_context *context, gpucd_data *data, const double *labels,
                                    size_t count)
{
    cd_error err = {0};
    cd_enter(context);
    const cd_tensor classes = vector_of("labels", GPUCD_F64, labels, count, &err);
    if (classes.data && cd_tensor_check_finite(&classes, "the classes", &err) == CD_OK) {
        data->rows.classes = (cd_numbers){"the classes", classes.data, count};
        data->rows.labels.are_classes = true;
    }
    return cd_leave(context, &err);
}

gpucd_status gpucd_data_set(gpucd_context *context, gpucd_data *data, const char *name, const double *numbers,
                            size_t count)
{
    const struct {
        const char *title;
        cd_numbers *field;
    } lists[] = {{"the weights", &data->rows.weights},
                 {"the offsets", &data->rows.offsets},
                 {"the folds", &data->rows.folds}};
    cd_error err = {0};
    if (strcmp(name, "labels") == 0)
        return gpucd_data_set_label_numbers(context, data, GPUCD_F64, numbers, count);
    cd_enter(context);
    size_t i = 0;
    while (i < CD_LENGTH(lists) && strcmp(name, lists[i].title + strlen("the ")) != 0)
        i++;
    const double *array = vector_of(name, GPUCD_F64, numbers, count, &err).data;
    if (i == CD_LENGTH(lists))
        cd_fail_usage(&err, "rows have labels, weights, offsets and folds, but no '%s'", name);
    else if (array)
        *lists[i].field = (cd_numbers){lists[i].title, array, count};
    return cd_leave(context, &err);
}

void gpucd_data_free(gpucd_data *data)
{
    if (!data)
        return;
    release_frame(&data->frame);
    release_frame(&data->label_column);
    cd_pool_free(&data->paths);
    cd_name_list_free(&data->class_names);
    free(data);
}
