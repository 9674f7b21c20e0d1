#include "dataset/summary.h"

#include "base/memory.h"
#include "device/key_table.h"
#include "model/labels.h"

#include <pthread.h>
#include <stdlib.h>

enum { FIRST_ROOM = 1 << 13 };

static const cd_entry_summary no_entries = {
    .smallest_key = UINT64_MAX, .smallest_value = INFINITY, .largest_value = -INFINITY};

typedef struct {
    cd_data_summary *summary;
    cd_entry_summary *pieces; /* each worker's current one */

    pthread_rwlock_t growing; /* shared while claiming keys */
    cd_queue *queue;          /* of the CPU */
    cd_key_slots keys;
} summariser;

static bool is_overfull(const summariser *state)
{
    return (int64_t)cd_atomic_load((const uint64_t *)state->keys.claims) > state->keys.room;
}

static cd_status claim_keys(summariser *state, const uint64_t *keys, size_t count, cd_error *err)
{
    while (err->status == CD_OK) {
        pthread_rwlock_rdlock(&state->growing);
        const bool is_usable = state->queue->error.status == CD_OK;
        for (size_t i = 0; is_usable && i < count; i++)
            cd_slot_claim(&state->keys, keys[i]);
        const bool all_fit = is_usable && !is_overfull(state);
        pthread_rwlock_unlock(&state->growing);
        if (all_fit)
            break;
        pthread_rwlock_wrlock(&state->growing);
        if (is_overfull(state))
            cd_key_index_reserve(state->queue, &state->keys, 2 * state->keys.room);
        cd_queue_finish(state->queue, err);
        pthread_rwlock_unlock(&state->growing);
    }
    return err->status;
}

static void merge_entries(cd_entry_summary *all, cd_entry_summary part)
{
    all->entries += part.entries;
    all->empty_rows += part.empty_rows;
    all->longest_row = CD_MAX(all->longest_row, part.longest_row);
    all->smallest_key = CD_MIN(all->smallest_key, part.smallest_key);
    all->largest_key = CD_MAX(all->largest_key, part.largest_key);
    all->smallest_value = CD_MIN(all->smallest_value, part.smallest_value);
    all->largest_value = CD_MAX(all->largest_value, part.largest_value);
}

static cd_status summarise_entries(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    summariser *state = context;
    cd_entry_summary piece = no_entries;
    for (size_t row = 0; row < rows->count; row++) {
        const size_t length = rows->start[row + 1] - rows->start[row];
        piece.empty_rows += length == 0;
        for (size_t i = rows->start[row]; i < rows->start[row + 1]; i++) {
            const float value = rows->values ? rows->values[i] : 1;
            merge_entries(&piece,
                          (cd_entry_summary){1, 0, length, rows->keys[i], rows->keys[i], value, value});
        }
    }
    state->pieces[worker] = piece;
    return claim_keys(state, rows->keys, piece.entries, err);
}

static void count_label(cd_data_summary *summary, double label)
{
    if (summary->label_count > CD_MOST_LISTED_LABELS)
        return;
    size_t at = 0;
    while (at < summary->label_count && summary->labels[at].label < label)
        at++;
    if (at == summary->label_count || summary->labels[at].label != label) {
        memmove(summary->labels + at + 1, summary->labels + at,
                (summary->label_count++ - at) * sizeof *summary->labels);
        summary->labels[at].label = label;
        summary->labels[at].rows = 0;
    }
    summary->labels[at].rows++;
}

/* In input order, so that the sums repeat exactly. */
static cd_status summarise_labels(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    (void)err;
    summariser *state = context;
    cd_data_summary *summary = state->summary;
    merge_entries(&summary->entries, state->pieces[worker]);
    summary->rows += rows->count;
    for (size_t row = 0; rows->labels && row < rows->count; row++) {
        const double weight = rows->weights ? rows->weights[row] : 1;
        const cd_labelled_rows own =
            cd_labels_of_row(&(cd_labelled_rows){.labels = rows->labels, .lists = rows->lists}, row);
        summary->labelled_rows++;
        summary->total_weight += weight;
        summary->all_labels += own.count;
        summary->label_weight += weight * (double)own.count;
        for (size_t i = 0; i < own.count; i++) {
            summary->weighted_label_sum += weight * own.labels[i];
            summary->smallest_label = fmin(summary->smallest_label, own.labels[i]);
            summary->largest_label = fmax(summary->largest_label, own.labels[i]);
            count_label(summary, own.labels[i]);
        }
    }
    return CD_OK;
}

cd_status cd_summarise_data(cd_input *input, int threads, cd_data_summary *summary, cd_error *err)
{
    *summary = (cd_data_summary){.entries = no_entries, .smallest_label = NAN, .largest_label = NAN};
    summariser state = {
        .summary = summary,
        .pieces = cd_allocate((size_t)threads, sizeof *state.pieces, err),

        .queue = cd_cpu_backend.open(0, 0, err),
        .growing = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
    };
    if (state.queue) {
        cd_key_index_reserve(state.queue, &state.keys, FIRST_ROOM);
        if (state.pieces && cd_queue_finish(state.queue, err) == CD_OK)
            cd_input_read(input, &(cd_row_sink){&state, summarise_entries, summarise_labels}, err);
        summary->features = (size_t)cd_key_index_count(state.queue, &state.keys);
        cd_key_index_free(state.queue, &state.keys);
        cd_cpu_backend.close(state.queue);
    }
    free(state.pieces);
    return err->status;
}
