#include "train/train.h"

#include "base/memory.h"
#include "call/setup.h"
#include "call/tables.h"
#include "features/names.h"

#include <stdlib.h>
#include <xxhash.h>

/* How many numbers of a file are read before the data says how many there should be. */
enum { READ_AHEAD = 1 << 21 };

static cd_status read_keyed(const char *path, int width, cd_number_rule rule, const cd_encoding *encoding,
                            cd_keyed_numbers *table, cd_error *err)
{
    return encoding ? cd_read_named_numbers(path, width, rule, encoding, table, err)
                    : cd_read_keyed_numbers(path, width, rule, table, err);
}

static cd_status read_bounds(const cd_options *options, const cd_encoding *encoding, cd_train_inputs *inputs,
                             cd_error *err)
{
    cd_keyed_numbers *bounds = &inputs->bounds;
    if (read_keyed(options->bounds, 2, CD_MAY_BE_INFINITE, encoding, bounds, err) != CD_OK)
        return err->status;
    inputs->lows = cd_allocate(bounds->count, sizeof *inputs->lows, err);
    inputs->highs = cd_allocate(bounds->count, sizeof *inputs->highs, err);
    for (size_t i = 0; i < bounds->count && err->status == CD_OK; i++) {
        inputs->lows[i] = bounds->numbers[2 * i];
        inputs->highs[i] = bounds->numbers[2 * i + 1];
        if (options->positive && inputs->highs[i] < 0)
            cd_fail(err, "%s: key %ju has the upper bound %g, which --positive rules out", options->bounds,
                    (uintmax_t)bounds->keys[i], inputs->highs[i]);
    }
    return err->status;
}

cd_status cd_train_read_keyed_files(const cd_options *options, const cd_encoding *encoding,
                                    cd_train_inputs *inputs, cd_error *err)
{
    if (options->bounds && read_bounds(options, encoding, inputs, err) != CD_OK)
        return err->status;
    return options->penalty_factors
               ? read_keyed(options->penalty_factors, 1, CD_NOT_NEGATIVE, encoding, &inputs->factors, err)
               : CD_OK;
}

/* A list that may name strings waits for the labels. */
static cd_status parse_class_weights(const cd_options *options, cd_train_inputs *inputs, cd_error *err)
{
    const char *list = options->class_weight;
    inputs->balanced = strcmp(list, "balanced") == 0;
    return inputs->balanced || options->data.labels.name || cd_has_table(options, &inputs->init)
               ? CD_OK
               : cd_class_weights_parse(list, NULL, &inputs->class_weights, err);
}

cd_status cd_train_read_inputs(const cd_call *call, cd_train_inputs *inputs, cd_error *err)
{
    const cd_options *options = call->options;
    inputs->borrows_init = call->model != NULL;
    if (call->model)
        inputs->init = *call->model;
    if ((options->init && !call->model &&
         cd_call_read_model(call, options->init, &inputs->init, err) != CD_OK) ||
        (options->class_weight && parse_class_weights(options, inputs, err) != CD_OK) ||
        (!cd_has_table(options, &inputs->init) &&
         cd_train_read_keyed_files(options, NULL, inputs, err) != CD_OK) ||
        (options->names && cd_read_names(options->names, &inputs->names, err) != CD_OK) ||
        cd_row_files_open(&inputs->training, &options->data,
                          cd_has_table(options, &inputs->init) ? NULL : options->table.group, READ_AHEAD,
                          err) != CD_OK)
        return err->status;
    return options->given[OPT_VALID]
               ? cd_row_files_open(&inputs->held_out, &options->valid, NULL, READ_AHEAD, err)
               : CD_OK;
}

uint64_t cd_train_inputs_hash(const cd_train_inputs *in)
{
    const struct {
        const void *words;
        size_t count;
    } arrays[] = {
        {&in->training.hash, 1},
        {&in->held_out.hash, 1},
        {in->factors.keys, in->factors.count},
        {in->factors.numbers, in->factors.count},
        {in->bounds.keys, in->bounds.count},
        {in->bounds.numbers, 2 * in->bounds.count},
        {in->init.keys, in->init.count},
        {in->init.weights, in->init.count * (size_t)in->init.outputs},
        {in->init.bias, (size_t)in->init.outputs},
    };
    uint64_t hash = 0;
    for (size_t i = 0; i < CD_LENGTH(arrays); i++)
        hash = XXH3_64bits_withSeed(arrays[i].words, arrays[i].count * sizeof(uint64_t), hash);
    return hash;
}

void cd_train_inputs_free(cd_train_inputs *inputs)
{
    cd_row_files_close(&inputs->training);
    cd_row_files_close(&inputs->held_out);
    cd_keyed_numbers_free(&inputs->factors);
    cd_keyed_numbers_free(&inputs->bounds);
    cd_names_free(inputs->names);
    free(inputs->lows);
    free(inputs->highs);
    if (!inputs->borrows_init)
        cd_model_free(&inputs->init);
    free(inputs->class_weights.pairs);
}
