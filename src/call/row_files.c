#include "call/row_files.h"

#include "base/memory.h"
#include "io/file/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

/* How far a list is read past the rows, to tell the user how long it is. */
enum { COUNTED_BEYOND = 1 << 16, READ_AT_ONCE = 1 << 16 };

static cd_status open_list(cd_number_list *list, cd_numbers source, cd_number_rule rule, size_t ahead,
                           cd_error *err)
{
    if (source.name && err->status == CD_OK && cd_number_list_open(list, source, rule, err) == CD_OK)
        cd_number_list_read(list, ahead, err);
    return err->status;
}

static bool is_piped(cd_numbers source)
{
    return source.name && cd_is_standard_stream(source.name);
}

cd_status cd_row_files_open(cd_row_files *files, const cd_data *data, const char *groups, size_t ahead,
                            cd_error *err)
{
    bool rows_are_piped = data->count == 0 && !cd_is_in_memory(data);
    for (size_t i = 0; i < data->count; i++)
        rows_are_piped |= cd_is_standard_stream(data->paths[i]);
    if (rows_are_piped + is_piped(data->weights) + is_piped(data->offsets) +
            is_piped((cd_numbers){.name = groups}) >
        1)
        return cd_fail_usage(err,
                             "only one of the data and the files of one number a row can be standard input");
    open_list(&files->weights, data->weights, CD_NOT_NEGATIVE, ahead, err);
    open_list(&files->offsets, data->offsets, CD_ANY_FINITE, ahead, err);
    open_list(&files->groups, (cd_numbers){.name = groups}, CD_ANY_FINITE, ahead, err);
    return open_list(&files->folds, data->folds, CD_WHOLE, ahead, err);
}

static void read_through(cd_row_files *files, cd_number_list *list, const char *what, size_t rows,
                         cd_range kept, cd_error *err)
{
    const size_t count = (size_t)(kept.end - kept.first), most = rows + COUNTED_BEYOND;
    double *numbers = list->name && err->status == CD_OK ? cd_allocate(count, sizeof *numbers, err) : NULL;
    if (!numbers)
        return;
    size_t seen = 0;
    do {
        const int64_t first = CD_MAX((int64_t)seen, kept.first),
                      end = CD_MIN((int64_t)(seen + list->count), kept.end);
        if (end > first)
            memcpy(numbers + (first - kept.first), list->numbers + (first - (int64_t)seen),
                   (size_t)(end - first) * sizeof *numbers);
        files->hash = XXH3_64bits_withSeed(list->numbers, list->count * sizeof *numbers, files->hash);
        seen += list->count;
        list->count = 0;
    } while (seen < most && cd_number_list_read(list, CD_MIN(most - seen, READ_AT_ONCE), err) == CD_OK &&
             list->count > 0);
    if (seen != rows)
        cd_fail(err, "%s: %s%zu %s for %zu rows; there must be one for each row", list->name,
                list->file ? "at least " : "", seen, what, rows);
    free(list->numbers);
    list->numbers = numbers;
    list->count = list->capacity = count;
}

cd_status cd_row_files_read_all(cd_row_files *files, size_t rows, cd_range kept, cd_error *err)
{
    read_through(files, &files->weights, "weights", rows, kept, err);
    read_through(files, &files->offsets, "offsets", rows, kept, err);
    read_through(files, &files->groups, "groups", rows, kept, err);
    read_through(files, &files->folds, "fold numbers", rows, kept, err);
    return err->status;
}

/* With a `count` of 0, checks that the list has ended. */
static cd_status read_next(cd_number_list *list, const char *what, uint64_t before, size_t count,
                           cd_error *err)
{
    list->count = 0;
    if (!list->name || err->status != CD_OK || cd_number_list_read(list, CD_MAX(count, 1), err) != CD_OK)
        return err->status;
    if (list->count < count)
        return cd_fail(err, "%s: there are more rows than its %" PRIu64 " %s", list->name,
                       before + list->count, what);
    if (list->count > count)
        return cd_fail(err, "%s: there are more %s than the %" PRIu64 " rows", list->name, what, before);
    return CD_OK;
}

static cd_status advance(cd_row_files *files, size_t count, cd_error *err)
{
    read_next(&files->weights, "weights", files->rows, count, err);
    read_next(&files->offsets, "offsets", files->rows, count, err);
    read_next(&files->groups, "groups", files->rows, count, err);
    files->rows += count;
    return err->status;
}

cd_status cd_row_files_read(cd_row_files *files, const cd_rows *rows, cd_row_numbers *numbers, cd_error *err)
{
    if ((files->weights.name || files->offsets.name || files->groups.name) &&
        advance(files, rows->count, err) != CD_OK)
        return err->status;
    double *weights = files->weights.numbers;
    for (size_t row = 0; weights && rows->weights && row < rows->count; row++)
        weights[row] *= rows->weights[row];
    *numbers = (cd_row_numbers){weights ? weights : rows->weights,
                                files->offsets.numbers ? files->offsets.numbers : rows->offsets,
                                files->groups.numbers};
    return CD_OK;
}

cd_status cd_row_files_finish(cd_row_files *files, cd_error *err)
{
    return advance(files, 0, err);
}

void cd_row_files_close(cd_row_files *files)
{
    cd_number_list_free(&files->weights);
    cd_number_list_free(&files->offsets);
    cd_number_list_free(&files->folds);
    cd_number_list_free(&files->groups);
}

cd_status cd_check_offsets(const cd_options *options, const cd_model *model, cd_error *err)
{
    if (model->needs_offsets && !cd_has_offset_column(model->encoding) && !options->data.offsets.name &&
        !options->no_offsets)
        return cd_fail_usage(err, "%s was trained with offsets: give --offsets FILE, or --no-offsets for 0",
                             options->model);
    return CD_OK;
}
