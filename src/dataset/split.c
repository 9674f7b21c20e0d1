#include "dataset/split.h"

#include "dataset/shard.h"

/* The bytes that a shard adds to an exchange in an average pass, for each row where the columns are divided
 * and for each column where the rows are (empirical). */
enum { BYTES_OF_ROW = 14, BYTES_OF_COLUMN = 20 };

/* Distinct keys are counted by HyperLogLog (Flajolet, Fusy, Gandouet and Meunier, 2007), to about 1.6%. */
enum { REGISTER_BITS = 12, REGISTERS = 1 << REGISTER_BITS };

static double count_distinct(const double *registers)
{
    double inverses = 0, empty = 0;
    for (int r = 0; r < REGISTERS; r++) {
        inverses += ldexp(1, -(int)registers[r]);
        empty += registers[r] == 0;
    }
    const double estimate = 0.7213 * REGISTERS * REGISTERS / inverses;
    return estimate < 2.5 * REGISTERS && empty > 0 ? REGISTERS * log(REGISTERS / empty) : estimate;
}

cd_data_shape cd_shape_of_batches(cd_devices *devices, const cd_packed_batches *list)
{
    uint8_t zeros[REGISTERS] = {0}; /* the most that a hash has started with, plus 1 */
    int64_t entries = 0, with_values = 0;
#pragma omp parallel for schedule(dynamic) reduction(max : zeros[:REGISTERS]) reduction(+ : entries, with_values)
    for (size_t p = 0; p < list->count; p++) {
        const cd_batch batch = cd_packed_view(&list->items[p]);
        entries += batch.entries;
        with_values += batch.values != NULL;
        for (uint32_t k = 0; k < batch.entries; k++) {
            const uint64_t hash = cd_hash(cd_batch_key(&batch, k));
            const uint8_t found = (uint8_t)(__builtin_clzll(hash | (REGISTERS - 1)) + 1);
            if (found > zeros[hash % REGISTERS])
                zeros[hash % REGISTERS] = found;
        }
    }
    double registers[REGISTERS];
    for (int r = 0; r < REGISTERS; r++)
        registers[r] = zeros[r];
    cd_allreduce_largest_on_host(devices, registers, REGISTERS);
    cd_allreduce_on_host(devices, &entries, 1);
    return (cd_data_shape){count_distinct(registers), entries, cd_any_rank(devices, with_values > 0)};
}

static cd_status check_rows_of_shard(const cd_devices *devices, size_t rows, int64_t shards, cd_error *err)
{
    const bool may_split = devices->split != CD_SPLIT_COLUMNS;
    if (cd_divide_up((int64_t)rows, may_split ? shards : 1) <= devices->most_shard_rows)
        return CD_OK;
    return cd_fail(err, "there are more rows than the limit of %jd for each shard; %s",
                   (intmax_t)devices->most_shard_rows,
                   may_split ? "give more shards" : "with --split columns, each has all rows");
}

cd_status cd_check_row_count(cd_devices *devices, size_t rows, cd_error *err)
{
    return check_rows_of_shard(devices, rows, cd_devices_most_shards(devices), err);
}

/* On the shard where it is worst. */
static cd_room room_for(cd_dataset *data, cd_data_shape shape, bool splits_rows)
{
    cd_devices *devices = data->devices;
    const cd_columns x = {.rows = cd_divide_up((int64_t)data->rows, splits_rows ? devices->total : 1),
                          .count = (int64_t)(shape.features / (splits_rows ? 1 : devices->total)),
                          .entries = shape.entries / devices->total};
    data->splits_rows = splits_rows;
    cd_room room = x.rows > devices->most_shard_rows || x.count > CD_MAX_KEYS ? CD_NO_ROOM : CD_ROOM_FOR_ALL;
    for (int shard = 0; shard < devices->count; shard++)
        room = CD_MIN(room, cd_shard_room(data, shard, &x, shape.has_values));
    const bool lacks_any = cd_any_rank(devices, room == CD_NO_ROOM);
    const bool streams = cd_any_rank(devices, room == CD_ROOM_TO_STREAM);
    return lacks_any ? CD_NO_ROOM : streams ? CD_ROOM_TO_STREAM : CD_ROOM_FOR_ALL;
}

static bool is_for_joint_solver(const cd_dataset *data, cd_data_shape shape)
{
    const cd_reservation *reserved = &data->reserved;
    const cd_columns x = {
        .rows = (int64_t)data->rows, .count = (int64_t)shape.features, .entries = shape.entries};
    /* Independent outputs have not been counted yet. If they prove few, the data is too small to matter. */
    const int outputs = reserved->has_independent_outputs ? CD_MAX_CLASSES : reserved->outputs;
    return cd_any_rank(data->devices,
                       reserved->joint_bytes && reserved->joint_bytes(&x, outputs, true) < SIZE_MAX);
}

static bool rows_are_better(cd_dataset *data, cd_data_shape shape)
{
    if ((int64_t)data->rows > data->devices->most_shard_rows)
        return true;
    const cd_room by_columns = room_for(data, shape, false), by_rows = room_for(data, shape, true);
    if (by_rows != by_columns)
        return by_rows > by_columns;
    return (by_rows == CD_ROOM_FOR_ALL && is_for_joint_solver(data, shape)) ||
           BYTES_OF_COLUMN * shape.features < BYTES_OF_ROW * (double)data->rows;
}

cd_status cd_dataset_split(cd_dataset *data, cd_data_shape shape, cd_error *err)
{
    const cd_devices *devices = data->devices;
    if (check_rows_of_shard(devices, data->rows, devices->total, err) != CD_OK)
        return err->status;
    data->splits_rows =
        devices->total > 1 &&
        (devices->split == CD_SPLIT_AUTO ? rows_are_better(data, shape) : devices->split == CD_SPLIT_ROWS);
    data->features = data->splits_rows ? (size_t)shape.features : 0;
    data->own = (cd_range){cd_rows_of_shard(data, devices->first).first,
                           cd_rows_of_shard(data, devices->first + devices->count - 1).end};
    for (int shard = 0; shard < devices->count; shard++) {
        const cd_range rows = cd_rows_of_shard(data, devices->first + shard);
        data->shards[shard] = (cd_columns){.first_row = rows.first, .rows = rows.end - rows.first};
    }
    return CD_OK;
}
