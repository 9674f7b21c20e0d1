#include "dataset/pieces.h"

#include "base/memory.h"
#include "dataset/own_rows.h"
#include "dataset/partition.h"
#include "dataset/split.h"

#include <stdlib.h>

/* What some rows have besides their entries. An array that they lack is NULL. */
typedef struct {
    const double *arrays[CD_ROW_ARRAYS];
    cd_label_lists lists;
} row_numbers;

static row_numbers numbers_of(const cd_piece *piece)
{
    row_numbers view = {0};
    const double *next = piece->numbers;
    for (int a = 0; a < CD_ROW_ARRAYS; a++) {
        view.arrays[a] = piece->has[a] ? next : NULL;
        next += piece->has[a] ? piece->packed.rows : 0;
    }
    if (piece->list_width < 0)
        view.lists = (cd_label_lists){0, (const void *)next, next + piece->packed.rows + 1};
    else if (piece->list_width > 0)
        view.lists = (cd_label_lists){piece->list_width, NULL, next};
    return view;
}

/* Gives the piece a copy of as many rows as it has, from row `first` on. */
static void keep_numbers(cd_piece *piece, row_numbers from, int64_t first, cd_arena *arena, cd_error *err)
{
    const size_t rows = piece->packed.rows;
    const cd_range listed = {cd_list_of(from.lists, first).first,
                             cd_list_of(from.lists, first + (int64_t)rows - 1).end};
    piece->list_width = from.lists.start ? -1 : from.lists.width;
    piece->number_count = (size_t)(listed.end - listed.first) + (from.lists.start ? rows + 1 : 0);
    for (int a = 0; a < CD_ROW_ARRAYS; a++) {
        piece->has[a] = from.arrays[a] != NULL;
        piece->number_count += piece->has[a] ? rows : 0;
    }
    piece->numbers = cd_arena_take(arena, piece->number_count * sizeof(double), err);
    if (!piece->numbers)
        return;
    const row_numbers to = numbers_of(piece);
    for (int a = 0; a < CD_ROW_ARRAYS; a++)
        if (from.arrays[a])
            memcpy((void *)to.arrays[a], from.arrays[a] + first, rows * sizeof(double));
    for (size_t row = 0; from.lists.start && row <= rows; row++)
        ((int64_t *)to.lists.start)[row] = from.lists.start[first + (int64_t)row] - listed.first;
    if (listed.end > listed.first)
        memcpy((void *)to.lists.labels, from.lists.labels + listed.first,
               (size_t)(listed.end - listed.first) * sizeof(double));
}

cd_piece cd_piece_of(const cd_rows *rows, bool held_out, cd_arena *arena, cd_error *err)
{
    cd_piece piece = {.order = rows->order | (held_out ? CD_HELD_OUT : 0), .packed = cd_packed_shape(rows)};
    const row_numbers numbers = {{[CD_LABELS] = rows->labels,
                                  [CD_WEIGHTS] = rows->weights,
                                  [CD_OFFSETS] = rows->offsets,
                                  [CD_FOLDS] = rows->folds,
                                  [CD_GROUPS] = rows->groups},
                                 rows->lists};
    keep_numbers(&piece, numbers, 0, arena, err);
    return piece;
}

cd_status cd_pieces_add(cd_pieces *pieces, cd_piece piece, cd_error *err)
{
    if (cd_reserve(&pieces->items, &pieces->capacity, pieces->count + 1, sizeof piece, err) == CD_OK)
        pieces->items[pieces->count++] = piece;
    return err->status;
}

static void sort(cd_pieces *pieces)
{
    if (pieces->count > 0)
        qsort(pieces->items, pieces->count, sizeof(cd_piece), cd_compare_keys);
}

/* What every rank learns of every piece. */
typedef struct {
    uint64_t order; /* first, for cd_compare_keys */
    uint32_t rows, entries;
    int64_t list_width;
} outline;

cd_status cd_pieces_number(cd_pieces *pieces, cd_dataset *data, cd_error *err)
{
    const cd_ranks *ranks = data->devices->ranks;
    int64_t count = (int64_t)pieces->count;
    const size_t before = ranks ? (size_t)ranks->sum_before(count) : 0;
    cd_allreduce_on_host(data->devices, &count, 1);
    outline *all = cd_allocate((size_t)count, sizeof *all, err);
    if (!all)
        return err->status;
    sort(pieces);
    for (size_t p = 0; p < pieces->count; p++) {
        const cd_piece *own = &pieces->items[p];
        all[before + p] = (outline){own->order, own->packed.rows, own->packed.entries, own->list_width};
    }
    if (ranks)
        ranks->allgather(all, sizeof *all, pieces->count);
    qsort(all, (size_t)count, sizeof *all, cd_compare_keys);
    size_t numbered = 0;
    for (const outline *next = all; next < all + count; next++) {
        if (numbered < pieces->count && pieces->items[numbered].order == next->order)
            pieces->items[numbered++].first_row = (int64_t)data->rows;
        data->rows += next->rows;
        data->held_out_rows += next->order & CD_HELD_OUT ? next->rows : 0;
        data->held_out_entries += next->order & CD_HELD_OUT ? next->entries : 0;
        data->lists.width = (int)CD_MAX(next->list_width, 0);
        if (next->list_width != all->list_width)
            cd_fail(err, "the files differ in how many labels a row has");
    }
    free(all);
    return err->status;
}

static cd_piece part_of(const cd_piece *whole, uint32_t first, uint32_t rows, cd_arena *arena, cd_error *err)
{
    const cd_batch from = cd_packed_view(&whole->packed);
    const uint32_t first_entry = from.start[first];
    cd_piece part = *whole;
    part.first_row += first;
    part.packed.rows = rows;
    part.packed.entries = from.start[first + rows] - first_entry;
    part.packed.bytes = cd_arena_take(arena, cd_packed_size(&part.packed), err);
    if (!part.packed.bytes)
        return part;
    const cd_batch to = cd_packed_view(&part.packed);
    for (uint32_t r = 0; r <= rows; r++)
        to.start[r] = from.start[first + r] - first_entry;
    for (uint32_t k = 0; k < to.entries; k++)
        cd_batch_set_key(&to, k, cd_batch_key(&from, first_entry + k));
    if (to.values)
        memcpy(to.values, from.values + first_entry, to.entries * sizeof *to.values);
    keep_numbers(&part, numbers_of(whole), first, arena, err);
    return part;
}

static cd_status cut_at_shards(cd_pieces *pieces, const cd_dataset *data, cd_arena *arena, cd_error *err)
{
    cd_pieces cut = {0};
    int shard = 0;
    for (size_t p = 0; p < pieces->count; p++) {
        const cd_piece *whole = &pieces->items[p];
        for (uint32_t done = 0, rows; done < whole->packed.rows && err->status == CD_OK; done += rows) {
            const int64_t row = whole->first_row + done;
            while (cd_rows_of_shard(data, shard).end <= row)
                shard++;
            rows = (uint32_t)CD_MIN(whole->packed.rows - done, cd_rows_of_shard(data, shard).end - row);
            cd_piece part = rows == whole->packed.rows ? *whole : part_of(whole, done, rows, arena, err);
            part.order = (uint64_t)row;
            part.packed.shard = shard;
            cd_pieces_add(&cut, part, err);
        }
    }
    free(pieces->items);
    *pieces = cut;
    return err->status;
}

typedef struct {
    const cd_pieces *parsed;
    cd_pieces owned;
    int first_shard; /* of this rank, which sends nothing to itself */
} dealing;

/* On the wire a piece is its description, padded, then its entries, and then its numbers, padded. */
#define ENTRIES_AT cd_aligned(sizeof(cd_piece))

static size_t size_on_wire(const cd_piece *piece)
{
    return ENTRIES_AT + cd_packed_size(&piece->packed) + cd_aligned(piece->number_count * sizeof(double));
}

static size_t write_pieces(const void *context, const int shards[2], char *message)
{
    const dealing *deal = context;
    size_t size = 0;
    for (size_t p = 0; p < deal->parsed->count && shards[0] != deal->first_shard; p++) {
        const cd_piece *piece = &deal->parsed->items[p];
        if (piece->packed.shard < shards[0] || piece->packed.shard >= shards[1])
            continue;
        if (message) {
            char *entries = message + size + ENTRIES_AT;
            memcpy(message + size, piece, sizeof *piece);
            memcpy(entries, piece->packed.bytes, cd_packed_size(&piece->packed));
            memcpy(entries + cd_packed_size(&piece->packed), piece->numbers,
                   piece->number_count * sizeof(double));
        }
        size += size_on_wire(piece);
    }
    return size;
}

static size_t read_piece(void *context, char *bytes, cd_error *err)
{
    cd_piece piece;
    memcpy(&piece, bytes, sizeof piece);
    piece.packed.bytes = bytes + ENTRIES_AT;
    piece.numbers = (void *)(piece.packed.bytes + cd_packed_size(&piece.packed));
    cd_pieces_add(&((dealing *)context)->owned, piece, err);
    return size_on_wire(&piece);
}

cd_status cd_pieces_deal(cd_pieces *pieces, const cd_dataset *data, cd_arena *arena, cd_error *err)
{
    cd_devices *devices = data->devices;
    if (cut_at_shards(pieces, data, arena, err) != CD_OK || !devices->ranks)
        return err->status;
    dealing deal = {.parsed = pieces, .first_shard = devices->first};
    for (size_t p = 0; p < pieces->count; p++)
        if (pieces->items[p].first_row >= data->own.first && pieces->items[p].first_row < data->own.end)
            cd_pieces_add(&deal.owned, pieces->items[p], err);
    if (err->status == CD_OK)
        cd_send_to_owners(devices, (cd_courier){&deal, write_pieces, read_piece}, arena, 0, err);
    free(pieces->items);
    *pieces = deal.owned;
    sort(pieces);
    return err->status;
}

/* Where the shards divide the columns, each rank needs the rows that others have read. Those are zero bits
 * here, so adding the arrays as integers fills them in. */
static void fill_in(const cd_dataset *data, void *words, size_t count)
{
    if (!data->splits_rows)
        cd_allreduce_on_host(data->devices, words, count);
}

/* NULL if no piece of any rank has it. */
static double *join_array(const cd_pieces *pieces, const cd_dataset *data, int array, double otherwise,
                          cd_error *err)
{
    bool exists = array == CD_LABELS;
    for (size_t p = 0; p < pieces->count; p++)
        exists |= pieces->items[p].has[array];
    double *joined = err->status == CD_OK && cd_any_rank(data->devices, exists)
                         ? cd_allocate(cd_own_count(data), sizeof *joined, err)
                         : NULL;
    if (!joined)
        return NULL;
#pragma omp parallel for if (pieces->count > 8)
    for (size_t p = 0; p < pieces->count; p++) {
        const cd_piece *piece = &pieces->items[p];
        const double *from = numbers_of(piece).arrays[array];
        double *to = joined + (piece->first_row - data->own.first);
        for (size_t r = 0; r < piece->packed.rows; r++)
            to[r] = from ? from[r] : otherwise;
    }
    fill_in(data, joined, cd_own_count(data));
    return joined;
}

static cd_status join_list_starts(const cd_pieces *pieces, cd_dataset *data, cd_error *err)
{
    const size_t rows = cd_own_count(data);
    int64_t *start = cd_allocate(rows + 1, sizeof *start, err);
    if (!start)
        return err->status;
    for (size_t p = 0; p < pieces->count; p++) {
        const cd_piece *piece = &pieces->items[p];
        const int64_t *from = numbers_of(piece).lists.start;
        for (int64_t r = 0; from && r < piece->packed.rows; r++)
            start[piece->first_row - data->own.first + r + 1] = from[r + 1] - from[r];
    }
    fill_in(data, start, rows + 1);
    for (size_t row = 0; row < rows; row++)
        start[row + 1] += start[row];
    data->lists.start = start;
    return CD_OK;
}

static cd_status join_lists(const cd_pieces *pieces, cd_dataset *data, cd_error *err)
{
    const bool are_ragged = cd_any_rank(data->devices, pieces->count > 0 && pieces->items->list_width < 0);
    if ((are_ragged && join_list_starts(pieces, data, err) != CD_OK) || !cd_has_lists(data->lists))
        return err->status;
    const size_t count = cd_listed_count(data->lists, cd_own_count(data));
    double *labels = cd_allocate(count, sizeof *labels, err);
    if (!labels)
        return err->status;
    for (size_t p = 0; p < pieces->count; p++) {
        const cd_piece *piece = &pieces->items[p];
        const cd_label_lists lists = numbers_of(piece).lists;
        if (lists.labels)
            memcpy(labels + cd_list_of(data->lists, piece->first_row - data->own.first).first, lists.labels,
                   cd_listed_count(lists, piece->packed.rows) * sizeof *labels);
    }
    fill_in(data, labels, count);
    data->lists.labels = labels;
    return CD_OK;
}

cd_status cd_pieces_join(const cd_pieces *pieces, cd_dataset *data, cd_error *err)
{
    data->labels = join_array(pieces, data, CD_LABELS, 0, err);
    data->weights = join_array(pieces, data, CD_WEIGHTS, 1, err);
    data->offsets = join_array(pieces, data, CD_OFFSETS, 0, err);
    data->folds = join_array(pieces, data, CD_FOLDS, 0, err);
    data->groups = join_array(pieces, data, CD_GROUPS, 0, err);
    return err->status == CD_OK ? join_lists(pieces, data, err) : err->status;
}
