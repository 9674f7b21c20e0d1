#include "train/folds.h"

#include "base/memory.h"
#include "dataset/own_rows.h"
#include "model/loss.h"

#include <stdlib.h>

_Static_assert(CD_MAX_FOLDS <= CD_MAX_CLASSES, "a label set must hold the names of the folds");

static bool is_present(const cd_folds *folds, size_t row)
{
    return cd_given_weight(&folds->rows, row) > 0;
}

static int class_of_row(const cd_folds *folds, const cd_label_set *classes, size_t row)
{
    return cd_class_of(classes->labels, classes->count, folds->rows.labels[row]);
}

static cd_status allocate(cd_folds *folds, int count, cd_error *err)
{
    folds->count = count;
    folds->of_row = cd_allocate(folds->rows.count, sizeof *folds->of_row, err);
    folds->weights = cd_allocate((size_t)count, sizeof *folds->weights, err);
    return err->status;
}

static void assign(cd_folds *folds, size_t row, int fold)
{
    folds->of_row[row] = (uint16_t)fold;
    folds->weights[fold] += cd_given_weight(&folds->rows, row);
}

/* Shuffles cards[first] to cards[end - 1], by Fisher and Yates's method. */
static void shuffle(uint16_t *cards, size_t first, size_t end, uint64_t seed)
{
    for (size_t place = first + 1; place < end; place++) {
        const size_t other = first + cd_hash_pair(seed, place) % (place - first + 1);
        const uint16_t card = cards[place];
        cards[place] = cards[other];
        cards[other] = card;
    }
}

/* The cards of one class. */
typedef struct {
    size_t own, before; /* this process's, and those of the ranks before it */
    size_t next;        /* in this process's part of the deck */
} pile;

/* A deck of fold numbers in rotation is cut into one pile a class, and ranks that divide the rows each take
 * their part of every pile. Each row draws from its class's, once that is shuffled. */
static void deal(cd_folds *folds, const cd_label_set *classes, pile *piles, const size_t *totals,
                 uint16_t *deck, uint64_t seed)
{
    size_t place = 0, in_whole_deck = 0;
    for (int k = 0; k < CD_MAX(classes->count, 1); in_whole_deck += totals[k++]) {
        piles[k].next = place;
        for (size_t card = 0; card < piles[k].own; card++)
            deck[place++] = (uint16_t)((in_whole_deck + piles[k].before + card) % (size_t)folds->count);
        shuffle(deck, piles[k].next, place, seed);
    }
    for (size_t row = 0; row < folds->rows.count; row++)
        if (is_present(folds, row))
            assign(folds, row, deck[piles[class_of_row(folds, classes, row)].next++]);
    cd_add_over_rows(folds->data, folds->weights, (size_t)folds->count);
}

/* Returns the cards of all piles on all ranks. */
static size_t count_cards(const cd_folds *folds, const cd_label_set *classes, pile *piles, size_t *totals)
{
    const size_t count = (size_t)CD_MAX(classes->count, 1);
    size_t cards = 0;
    for (size_t row = 0; row < folds->rows.count; row++)
        piles[class_of_row(folds, classes, row)].own += is_present(folds, row);
    cd_await_turn(folds->data, totals, count * sizeof *totals);
    for (size_t k = 0; k < count; k++) {
        piles[k].before = totals[k];
        totals[k] += piles[k].own;
    }
    cd_pass_turn(folds->data, totals, count * sizeof *totals);
    for (size_t k = 0; k < count; k++)
        cards += totals[k];
    return cards;
}

cd_status cd_folds_assign(cd_folds *folds, int count, const cd_label_set *classes, uint64_t seed,
                          cd_error *err)
{
    pile *piles = cd_allocate((size_t)classes->count + 1, sizeof *piles, err);
    size_t *totals = cd_allocate((size_t)classes->count + 1, sizeof *totals, err);
    uint16_t *deck = cd_allocate(folds->rows.count, sizeof *deck, err);
    if (allocate(folds, count, err) == CD_OK) {
        const size_t cards = count_cards(folds, classes, piles, totals);
        if (cards < (size_t)count)
            cd_fail(err, "%d folds need at least as many rows, and there are %zu", count, cards);
        else
            deal(folds, classes, piles, totals, deck, seed);
    }
    free(piles);
    free(totals);
    free(deck);
    return err->status;
}

cd_status cd_folds_from_names(cd_folds *folds, const double *names, const char *source, cd_error *err)
{
    cd_label_set distinct = {.limit = CD_MAX_FOLDS};
    cd_labels_over_rows(
        folds->data,
        &(cd_labelled_rows){.count = folds->rows.count, .labels = names, .weights = folds->rows.weights},
        &distinct);
    if (distinct.count > CD_MAX_FOLDS)
        return cd_fail(err, "%s: more than %d distinct folds, which is the limit", source, CD_MAX_FOLDS);
    if (distinct.count < 2)
        return cd_fail(err, "%s: all rows are in one fold, and cross-validation needs at least two", source);
    if (allocate(folds, distinct.count, err) != CD_OK)
        return err->status;
    for (size_t row = 0; row < folds->rows.count; row++)
        assign(folds, row, cd_class_of(distinct.labels, distinct.count, names[row]));
    cd_add_over_rows(folds->data, folds->weights, (size_t)folds->count);
    return CD_OK;
}

/* Groups that are few enough to list get even shares of the folds; more are spread well enough by a hash. */
cd_status cd_folds_from_groups(cd_folds *folds, const double *groups, int count, uint64_t seed,
                               const char *source, cd_error *err)
{
    cd_label_set distinct = {.limit = CD_MAX_CLASSES};
    cd_labels_over_rows(
        folds->data,
        &(cd_labelled_rows){.count = folds->rows.count, .labels = groups, .weights = folds->rows.weights},
        &distinct);
    if (count == 0 || distinct.count <= count)
        return cd_folds_from_names(folds, groups, source, err);
    const bool are_listed = distinct.count <= distinct.limit;
    uint16_t *deck = cd_allocate((size_t)distinct.count, sizeof *deck, err);
    if (deck && allocate(folds, count, err) == CD_OK) {
        for (int place = 0; place < distinct.count; place++)
            deck[place] = (uint16_t)(place % count);
        shuffle(deck, 0, (size_t)distinct.count, seed);
        for (size_t row = 0; row < folds->rows.count; row++) {
            uint64_t bits;
            memcpy(&bits, &groups[row], sizeof bits);
            assign(folds, row,
                   are_listed ? deck[cd_class_of(distinct.labels, distinct.count, groups[row])]
                              : (int)(cd_hash_pair(seed, bits) % (uint64_t)count));
        }
        cd_add_over_rows(folds->data, folds->weights, (size_t)count);
    }
    free(deck);
    return err->status;
}

cd_status cd_folds_check_classes(const cd_folds *folds, const cd_label_set *classes,
                                 const cd_name_list *names, cd_error *err)
{
    struct {
        bool seen, spread;
        uint16_t fold;
    } found[CD_MAX_CLASSES] = {0};
    cd_await_turn(folds->data, found, sizeof found);
    for (size_t row = 0; row < folds->rows.count; row++) {
        if (!is_present(folds, row))
            continue;
        const int k = class_of_row(folds, classes, row);
        found[k].spread |= found[k].seen && found[k].fold != folds->of_row[row];
        found[k].seen = true;
        found[k].fold = folds->of_row[row];
    }
    cd_pass_turn(folds->data, found, sizeof found);
    for (int k = 0; k < classes->count; k++)
        if (!found[k].spread)
            return cd_fail(err,
                           "every row of class %s is in one fold, so the other folds cannot learn it; "
                           "cross-validation needs each class in at least two folds",
                           cd_describe_label(names, classes->labels[k]).text);
    return CD_OK;
}

void cd_folds_saturated_losses(const cd_folds *folds, cd_loss loss, double *means)
{
    memset(means, 0, (size_t)folds->count * sizeof *means);
    for (size_t row = 0; row < folds->rows.count && cd_has_deviance(loss); row++) {
        const int fold = folds->of_row[row];
        const cd_labelled_rows own = cd_labels_of_row(&folds->rows, row);
        for (size_t i = 0; i < own.count && is_present(folds, row); i++)
            means[fold] += cd_given_weight(&folds->rows, row) / folds->weights[fold] *
                           cd_saturated_loss(loss, own.labels[i]);
    }
    cd_add_over_rows(folds->data, means, (size_t)folds->count);
}

void cd_folds_select(const cd_folds *folds, int fold, bool inside, double *weights)
{
#pragma omp parallel for if (folds->rows.count >= CD_ROWS_WORTH_THREADS)
    for (size_t row = 0; row < folds->rows.count; row++)
        weights[row] = (folds->of_row[row] == fold) == inside ? cd_given_weight(&folds->rows, row) : 0;
}

void cd_folds_free(cd_folds *folds)
{
    free(folds->of_row);
    free(folds->weights);
}
