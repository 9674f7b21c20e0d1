/* Rows to a .csc file, by way of the loader and one shard on the CPU. */
#include "dataset/convert.h"

#include "base/memory.h"
#include "dataset/dataset.h"
#include "io/tensor/safetensors.h"
#include "io/text/format.h"

#include <stdlib.h>

static cd_status take_piece(void *loader, int worker, const cd_rows *rows, cd_error *err)
{
    return cd_loader_add(loader, worker, rows, false, err);
}

static cd_status write_columns(const cd_dataset *data, const char *path, cd_error *err)
{
    const cd_columns *x = &data->shards[0];
    float *ones = cd_allocate(x->value ? 0 : data->entries, sizeof *ones, err);
    if (!ones)
        return err->status;
    for (size_t i = 0; !x->value && i < data->entries; i++)
        ones[i] = 1;
    cd_tensor tensors[7] = {{"indptr", CD_I64, 1, {data->features + 1}, x->start},
                            {"keys", CD_U64, 1, {data->features}, x->keys},
                            {"indices", CD_I32, 1, {data->entries}, x->row},
                            {"data", CD_F32, 1, {data->entries}, x->value ? x->value : ones}};
    size_t count = 4;
    const cd_label_lists lists = data->lists;
    if (lists.start) {
        tensors[count++] = (cd_tensor){"label_indptr", CD_I64, 1, {data->rows + 1}, lists.start};
        tensors[count++] =
            (cd_tensor){"label_lists", CD_F64, 1, {(size_t)lists.start[data->rows]}, lists.labels};
    } else if (lists.width > 0) {
        tensors[count++] = (cd_tensor){"labels", CD_F64, 2, {data->rows, (size_t)lists.width}, lists.labels};
    } else {
        tensors[count++] = (cd_tensor){"labels", CD_F64, 1, {data->rows}, data->labels};
    }
    if (data->weights)
        tensors[count++] = (cd_tensor){"row_weights", CD_F64, 1, {data->rows}, data->weights};
    const cd_number_text rows = cd_integer_text(data->rows);
    const cd_note notes[] = {{CD_VERSION_NOTE, CD_FORMAT_VERSION}, {"rows", rows.text}};
    const cd_tensor_list list = {tensors, count, notes, CD_LENGTH(notes)};
    cd_safetensors_write(path, &list, false, err);
    free(ones);
    return err->status;
}

cd_status cd_convert_to_columns(cd_input *input, int threads, const char *path, cd_converted *counts,
                                cd_error *err)
{
    cd_devices *devices = cd_devices_new(&(cd_device_options){.device = CD_DEVICE_CPU}, err);
    cd_loader *loader = devices ? cd_loader_new(devices, threads, err) : NULL;
    cd_dataset *data = NULL;
    if (loader &&
        cd_input_read(input, &(cd_row_sink){.context = loader, .process = take_piece}, err) == CD_OK)
        cd_loader_finish(loader, (cd_reservation){0}, &data, err);
    cd_loader_free(loader);
    if (data && write_columns(data, path, err) == CD_OK)
        *counts = (cd_converted){data->rows, data->entries};
    cd_dataset_free(data);
    cd_devices_free(devices);
    return err->status;
}
