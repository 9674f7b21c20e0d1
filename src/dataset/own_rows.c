#include "dataset/own_rows.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

cd_range cd_own_rows_of_kind(const cd_dataset *data, bool held_out)
{
    const int64_t training = (int64_t)(data->rows - data->held_out_rows);
    return held_out ? (cd_range){CD_MAX(data->own.first - training, 0), CD_MAX(data->own.end - training, 0)}
                    : (cd_range){CD_MIN(data->own.first, training), CD_MIN(data->own.end, training)};
}

void cd_await_turn(const cd_dataset *data, void *state, size_t bytes)
{
    const cd_ranks *ranks = cd_ranks_of_rows(data);
    for (int rank = 0; ranks && rank < ranks->rank; rank++)
        ranks->broadcast(state, bytes, rank);
}

void cd_pass_turn(const cd_dataset *data, void *state, size_t bytes)
{
    const cd_ranks *ranks = cd_ranks_of_rows(data);
    for (int rank = ranks ? ranks->rank : 0; ranks && rank < ranks->count; rank++)
        ranks->broadcast(state, bytes, rank);
}

void cd_add_over_rows(const cd_dataset *data, double *sums, size_t count)
{
    if (data->splits_rows)
        cd_allreduce_doubles_on_host(data->devices, sums, count);
}

double cd_weight_over_rows(const cd_dataset *data, const cd_labelled_rows *rows)
{
    double total = cd_total_weight(rows);
    cd_add_over_rows(data, &total, 1);
    return total;
}

void cd_labels_over_rows(const cd_dataset *data, const cd_labelled_rows *rows, cd_label_set *set)
{
    cd_label_set_collect(set, rows);
    if (!cd_ranks_of_rows(data))
        return;
    const cd_label_set own = *set;
    cd_await_turn(data, set, sizeof *set);
    cd_label_set_merge(set, &own);
    cd_pass_turn(data, set, sizeof *set);
}

cd_culprit cd_first_culprit(const cd_dataset *data, cd_culprit own)
{
    cd_culprit first = {0};
    own.row += (size_t)data->own.first;
    cd_await_turn(data, &first, sizeof first);
    first = first.exists ? first : own;
    cd_pass_turn(data, &first, sizeof first);
    return first;
}

uint64_t cd_hash_over_rows(const cd_dataset *data, const void *part, size_t bytes, uint64_t seed)
{
    XXH3_state_t state = {0};
    XXH3_64bits_reset_withSeed(&state, seed);
    const unsigned char *secret = state.extSecret; /* its one pointer */
    cd_await_turn(data, &state, sizeof state);
    state.extSecret = secret;
    XXH3_64bits_update(&state, part, bytes);
    cd_pass_turn(data, &state, sizeof state);
    state.extSecret = secret;
    return XXH3_64bits_digest(&state);
}
