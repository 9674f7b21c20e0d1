#include "embedding/online/update.h"

#include "base/memory.h"
#include "io/file/stream.h"
#include "io/key_numbers.h"

#include <stdlib.h>
#include <xxhash.h>

static cd_status hash_stream(cd_stream *stream, XXH3_state_t *state, cd_error *err)
{
    char bytes[1 << 16];
    cd_content content;
    size_t got;
    if (cd_stream_peek(stream, &content, err) == CD_OK)
        while (cd_stream_read(stream, bytes, sizeof bytes, -1, &got, err) == CD_OK && got > 0)
            XXH3_64bits_update(state, bytes, got);
    return err->status;
}

/* XXH3 of the decompressed bytes. `*checksum` comes as the seed. */
static cd_status hash_file(const char *path, uint64_t *checksum, cd_error *err)
{
    struct stat status;
    if (cd_is_standard_stream(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return cd_fail_usage(err, "--once reads each file twice, so it cannot take a pipe such as %s",
                             cd_path_name(path));
    cd_stream *stream = NULL;
    XXH3_state_t *state = XXH3_createState();
    if (!state || XXH3_64bits_reset_withSeed(state, *checksum) != XXH_OK)
        cd_fail(err, "out of memory");
    else if (cd_stream_open(path, -1, &stream, err) == CD_OK && hash_stream(stream, state, err) == CD_OK)
        *checksum = XXH3_64bits_digest(state);
    cd_stream_close(stream);
    XXH3_freeState(state);
    return err->status;
}

/* The files of this input go last, learned or not, so that none of them is the next to be forgotten. */
static cd_status remember(cd_model *model, const cd_key_numbers *present, cd_error *err)
{
    uint64_t *list = cd_allocate(model->learned_count + present->count, sizeof *list, err);
    if (!list)
        return err->status;
    size_t count = 0;
    for (size_t i = 0; i < model->learned_count; i++)
        if (cd_key_find(present, model->learned[i]) == present->count)
            list[count++] = model->learned[i];
    for (size_t i = 0; i < present->count; i++)
        list[count++] = present->keys[i];
    free(model->learned);
    model->learned_count = CD_MIN(count, CD_REMEMBERED_FILES);
    model->learned = memmove(list, list + count - model->learned_count, model->learned_count * sizeof *list);
    return CD_OK;
}

cd_status cd_once_sort_files(const cd_call *call, const cd_input *input, cd_model *model, bool **skipped,
                             size_t *count, cd_error *err)
{
    const cd_options *options = call->options;
    if (options->data.arrays || cd_labels_are_in_memory(&options->data.labels))
        return cd_fail_usage(err, "--once remembers files, and cannot take arrays");
    const size_t files = cd_input_file_count(input);
    if (files > CD_REMEMBERED_FILES)
        return cd_fail(err, "--once remembers %d files, and the input has %zu", CD_REMEMBERED_FILES, files);
    cd_key_numbers learned = {0}, present = {0};
    uint64_t of_labels = 0;
    *skipped = cd_allocate(files, sizeof **skipped, err);
    cd_key_numbers_add(&learned, model->learned, model->learned_count, err);
    if (options->data.labels.name)
        hash_file(options->data.labels.name, &of_labels, err);
    for (size_t file = 0; file < files && err->status == CD_OK; file++) {
        const char *path = cd_input_file_path(input, file);
        uint64_t checksum = of_labels;
        if (hash_file(path, &checksum, err) != CD_OK)
            break;
        const size_t before = present.count;
        (*skipped)[file] = cd_key_number(&present, checksum, err) < before ||
                           cd_key_find(&learned, checksum) < learned.count;
        *count += (*skipped)[file];
        if ((*skipped)[file])
            cd_inform(call->events, "skipped %s: %s has already learned its content", path, options->model);
    }
    if (err->status == CD_OK)
        remember(model, &present, err);
    cd_key_numbers_free(&learned);
    cd_key_numbers_free(&present);
    return err->status;
}
