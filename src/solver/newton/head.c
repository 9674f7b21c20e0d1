/* Choosing the head's columns, within a budget. */
#include "base/memory.h"
#include "solver/descent/blocks.h"

#include <stdlib.h>

typedef struct {
    int count, classes, rounds;
    double share, cost;
} plan;

/* Lists the heaviest columns of all shards in order, and returns their number. */
static int list_candidates(cd_solver *s, int most, const cd_listed_column **list)
{
    CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, rank_by_curvature,
                   .mean_curvature = cd_row_total(s, CD_INTO_PAIRS, CD_SUM_H) / (double)s->data->rows);
    return cd_list_first_columns(s, most, list);
}

static bool is_dense(const cd_solver *s, const cd_listed_column *column)
{
    return (double)column->length > CD_DENSE_SHARE * (double)s->data->rows;
}

static bool is_on_gpu(const cd_solver *s)
{
    return !s->devices->backend->is_host;
}

static double budget_of(const cd_solver *s)
{
    const bool is_first = s->head.copy_room.bytes == 0 && is_on_gpu(s) && cd_sweep_size(s) > CD_CHEAP_SWEEP;
    return CD_FREE_HEAD + CD_HEAD_SHARE * s->work_done - (is_first ? CD_COST_OF_FIRST_HEAD : 0);
}

/* The most of the first columns that the budget covers, with this many classes in a block. A head that leaves
 * a tail must stand out from it, and its solves must not outweigh the rest of an iteration. */
static plan largest_plan(const cd_solver *s, const cd_listed_column *list, int count, int classes,
                         bool is_complete)
{
    const double rows = (double)s->data->rows, blocks = (double)s->outputs / classes;
    const double grams = blocks * classes * (classes + 1) / 2, budget = budget_of(s);
    const double cores = is_on_gpu(s) ? CD_CORES_OF_GPU : CD_CORES_OF_CPU;
    double sparse = 0, dense = 1, shortest = rows; /* entries; columns; entries */
    plan best = {.classes = classes};
    for (int m = 1; m <= count; m++) {
        const cd_listed_column *last = &list[m - 1];
        dense += is_dense(s, last);
        sparse += is_dense(s, last) ? 0 : (double)last->length;
        shortest = fmin(shortest, (double)last->length);
        const double size = (double)classes * (m + 1), numbers = blocks * size * size;
        const double gram =
            sparse * (sparse / rows + dense) + rows * dense * (1 + dense / (2 * CD_BLOCKED_SPEEDUP));
        const double of_rows = CD_COST_OF_COPY * (sparse + rows * (dense + s->outputs)) + grams * gram;
        const double of_factor =
            cores * numbers * (CD_SOLVES_OF_FACTOR * CD_COST_OF_SOLVES + CD_COST_OF_FACTOR * size);
        const double least = CD_SAMPLED_ENTRIES * fmax(fmax(size, CD_HEAD_STRIPES) / rows, 1 / shortest);
        const double most = (budget - of_factor) / of_rows;
        if (most < fmin(least, 1) || numbers > (double)CD_LARGEST_HEAD * CD_LARGEST_HEAD)
            break;
        const bool has_tail = !is_complete || m < count;
        const double sample = fmin(fmin(most, CD_AMPLE_SAMPLE * least), 1);
        const double share = most >= (has_tail ? CD_THRIFT_WITH_TAIL : 1) ? 1 : sample;
        const bool stands_out =
            cd_halvings_at(list[count - 1].priority) - cd_halvings_at(last->priority) >= CD_HEAD_HALVINGS;
        const double round = cores * CD_COST_OF_SOLVES * numbers;
        const double rounds = cd_cost_of_iteration(s) / round;
        if (!has_tail)
            best = (plan){m, classes, CD_ACTIVE_SET_ROUNDS + (int)(CD_FREE_HEAD / (round + 1e4)), share,
                          of_factor + share * of_rows};
        else if (stands_out && rounds >= (cd_penalty_has_corners(s) ? CD_LEAST_ROUNDS : 1))
            best = (plan){m, classes, (int)fmin(fmax(rounds, 2), CD_ACTIVE_SET_ROUNDS), share,
                          of_factor + share * of_rows};
    }
    return best;
}

void cd_empty_head(cd_solver *s)
{
    cd_head *head = &s->head;
    for (int block = 0; head->lassos && block < head->blocks; block++)
        cd_pool_free(&head->lassos[block].pool);
    free(head->lassos);
    free(head->shift);
    head->lassos = NULL;
    head->shift = head->diagonal = NULL;
    head->count = head->blocks = 0;
}

static void take_columns(cd_solver *s, const cd_listed_column *list, plan chosen)
{
    cd_head *head = &s->head;
    cd_error *err = &s->shards->queue->error;
    const bool fits_bias = s->fits_bias;
    cd_empty_head(s);
    head->columns =
        cd_buffer_pinned(s->shards->queue, &head->column_room, (size_t)chosen.count * sizeof *list);
    head->width = chosen.count + fits_bias;
    head->classes = chosen.classes;
    head->blocks = s->outputs / chosen.classes;
    head->shift = cd_allocate((size_t)head->width, (size_t)(1 + s->outputs) * sizeof *head->shift, err);
    head->lassos = cd_allocate((size_t)head->blocks, sizeof *head->lassos, err);
    if (cd_blas_open(err) != CD_OK || cd_solver_failed(s))
        return;
    head->diagonal = head->shift + head->width;
    for (int block = 0; block < head->blocks; block++)
        cd_lasso_open(&head->lassos[block], head->classes * head->width, err);
    for (int dense = 0; dense < 2; dense++) {
        head->sparse = head->count;
        for (const cd_listed_column *column = list + chosen.count; column-- > list;) {
            if (is_dense(s, column) != dense)
                continue;
            /* A float, so that the differences are exact. */
            head->shift[head->count] = dense ? cd_to_float(column->mean) : 0;
            head->columns[head->count++] = *column;
        }
    }
    if (fits_bias)
        head->shift[head->count] = -1;
}

void cd_take_whole_head(cd_solver *s)
{
    const cd_listed_column *list = NULL;
    const int count = cd_list_first_columns(s, (int)s->data->features + 1, &list);
    take_columns(s, list, (plan){.count = count, .classes = 1});
    s->head.share = 1;
}

static uint64_t fingerprint(const cd_listed_column *columns, int count)
{
    uint64_t sum = 0;
    for (int j = 0; j < count; j++)
        sum += cd_hash_pair(0, columns[j].key);
    return sum;
}

static bool is_paid_for(const cd_solver *s, double cost)
{
    return cost <= CD_FREE_HEAD + s->work_done - s->head.formed_at;
}

static bool is_due(const cd_solver *s, const cd_listed_column *list, plan chosen)
{
    const cd_head *head = &s->head;
    const bool is_same = chosen.count == head->count && chosen.classes == head->classes &&
                         chosen.share <= head->share &&
                         fingerprint(list, chosen.count) == fingerprint(head->columns, head->count);
    if (chosen.count == 0 || (is_same && s->loss.kind == CD_SQUARED))
        return false;
    return is_paid_for(s, chosen.cost);
}

static void mark_columns(cd_solver *s)
{
    CD_FOR_SHARDS (s, space) {
        s->devices->backend->fill(space->queue, space->columns.head_slot, 0,
                                  (size_t)space->columns.x.count * sizeof *space->columns.head_slot);
        cd_run_mark_head(space->queue,
                         &(cd_mark_head_args){s->head.columns, cd_column_set(s, space),
                                              space->columns.head_slot, space->columns.resting},
                         s->head.count);
    }
}

static void form(cd_solver *s)
{
    s->head.formed_at = s->work_done;
    if (cd_solver_failed(s) || !cd_form_hessian(s))
        cd_empty_head(s);
}

void cd_reform_head(cd_solver *s)
{
    if (s->head.count == 0 || !is_paid_for(s, s->head.cost))
        return;
    form(s);
    mark_columns(s);
}

void cd_renew_head(cd_solver *s)
{
    const cd_listed_column *list = NULL;
    const int most = (int)CD_MIN(s->data->features + 1, (size_t)CD_LARGEST_HEAD);
    const int count = list_candidates(s, most, &list);
    const plan apart = largest_plan(s, list, count, 1, count < most),
               whole = largest_plan(s, list, count, s->outputs, count < most);
    const plan chosen = whole.count >= apart.count ? whole : apart;
    if (is_due(s, list, chosen)) {
        take_columns(s, list, chosen);
        s->head.cost = chosen.cost;
        s->head.rounds = chosen.rounds;
        s->head.share = chosen.share;
        form(s);
    }
    mark_columns(s);
}

void cd_free_head(cd_solver *s)
{
    cd_head *head = &s->head;
    cd_buffer buffers[] = {head->column_room, head->weight_room, head->step_room, head->copy_room};
    cd_empty_head(s);
    for (size_t i = 0; i < CD_LENGTH(buffers); i++)
        cd_buffer_free(s->devices->queues[0], &buffers[i]);
}
