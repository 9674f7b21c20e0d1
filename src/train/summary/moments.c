#include "train/summary/moments.h"

#include "base/memory.h"
#include "solver/state.h"

#include <stdlib.h>

/* Steps go on until they gain CD_POLISHED of the objective, and a separated row's loss is about such a gain.
 */
static const double share_of_separated_row = 1e3 * CD_POLISHED;

cd_status cd_solver_fit_sums(cd_solver *s, cd_fit_sums *sums, cd_error *err)
{
    CD_SUM_ROWS(s, 0, sum_fit, .log_link = cd_losses[s->loss.kind].log_link);
    cd_read_totals(s);
    const double saturated = cd_row_total(s, 0, CD_FIT_SATURATED), excess = cd_row_total(s, 0, CD_FIT_EXCESS);
    *sums = (cd_fit_sums){.rows = cd_row_total(s, 0, CD_FIT_ROWS),
                          .deviance = 2 * CD_MAX(excess, 0),
                          .null_deviance = 2 * CD_MAX(s->null_loss - saturated, 0),
                          .pearson = cd_row_total(s, 0, CD_FIT_PEARSON),
                          .loss = saturated + excess,
                          .label_terms = cd_row_total(s, 0, CD_FIT_LABEL_TERMS)};
    return cd_devices_finish(s->devices, err);
}

/* Makes all columns the head, centred under the row weights, and then weighs the rows. */
static void prepare(cd_solver *s, cd_unknowns_of_gram unknowns, cd_weighing by)
{
    cd_find_derivatives(s, 0, CD_FOR_VARIANCES);
    cd_gather_moments(s, CD_EVERY_COLUMN);
    CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, newton_diagonal, .output = 0);
    CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, rank_by_length);
    cd_take_whole_head(s);
    s->deadline = unknowns.deadline;
    const double size = cd_objective_size(s) / s->shards->rows.weight_scale;
    CD_FOR_ROWS(s, weigh_for_gram, .by = by, .log_link = cd_losses[s->loss.kind].log_link,
                .least_loss = unknowns.separates ? share_of_separated_row * size : 0);
}

/* The unknown of one of the head's; -1 for a key that is not among them. */
static int place_of(const cd_head *head, cd_keyed_values places, int j)
{
    if (j == head->count)
        return 0;
    const uint64_t *key =
        bsearch(&head->columns[j].key, places.keys, places.count, sizeof *key, cd_compare_keys);
    return key ? (int)places.values[key - places.keys] : -1;
}

static cd_status deliver(cd_solver *s, cd_unknowns_of_gram unknowns, cd_dense gram, cd_error *err)
{
    const cd_head *head = &s->head;
    int *places = cd_devices_finish(s->devices, err) == CD_OK
                      ? cd_allocate((size_t)head->width, sizeof *places, err)
                      : NULL;
    for (int j = 0; places && j < head->width; j++)
        if ((places[j] = place_of(head, unknowns.places, j)) >= 0)
            unknowns.shift[places[j]] = head->shift[j];
    for (ptrdiff_t i = 0; places && i < head->width; i++)
        for (int j = 0; j < head->width && places[i] >= 0; j++)
            if (places[j] >= 0)
                gram.at[(ptrdiff_t)places[i] * gram.stride + places[j]] =
                    head->lassos->hessian[i * head->width + j];
    free(places);
    cd_empty_head(s);
    s->deadline = INFINITY;
    return err->status;
}

cd_status cd_solver_gram(cd_solver *s, cd_unknowns_of_gram unknowns, cd_weighing by, cd_dense gram,
                         cd_error *err)
{
    prepare(s, unknowns, by);
    if (!cd_solver_failed(s))
        cd_form_hessian(s);
    return deliver(s, unknowns, gram, err);
}

cd_status cd_solver_cluster_gram(cd_solver *s, cd_unknowns_of_gram unknowns, const cd_clusters *clusters,
                                 cd_dense gram, cd_error *err)
{
    prepare(s, unknowns, CD_BY_SCORE);
    if (!cd_solver_failed(s))
        cd_form_cluster_gram(s, clusters);
    return deliver(s, unknowns, gram, err);
}

void cd_solver_hold(cd_solver *s, cd_keyed_values zeros)
{
    CD_FOR_SHARDS (s, space) {
        cd_penalties *penalties = &space->columns.penalties;
        space->queue->backend->release(space->queue, penalties->low);
        space->queue->backend->release(space->queue, penalties->high);
        penalties->low = cd_values_by_column(space->queue, &space->columns.x, zeros, 1, -INFINITY);
        penalties->high = cd_values_by_column(space->queue, &space->columns.x, zeros, 1, INFINITY);
    }
}
