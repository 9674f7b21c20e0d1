/* The solver's state, and the calls that run one stage on every shard.
 *
 * None of the solver's inner functions returns a failure. A failed queue does nothing and reads as NaN, every
 * loop is bounded or asks cd_solver_failed, and the public functions report the failure at their end. */
#pragma once

#include "device/stage.h"
#include "solver/derivatives_stages.h"
#include "solver/newton/head.h"
#include "solver/solver.h"
#include "solver/workspace.h"

/* The objective, times the number of rows, and what is counted along with it. */
typedef struct {
    double value, penalty;
    double true_value;           /* `value`, which steps lower, may be that of a smoothed loss */
    double nonzeros, restrained; /* weights; those that a penalty or a bound holds back */
    double unsure;               /* the weight of rows that are not yet on the right side */
} cd_objective;

typedef enum {
    CD_ALL_COLUMNS,
    CD_WORKING_SET,
    CD_PASS_BLOCK,
    CD_NEWTON_COLUMNS,
    CD_NO_COLUMNS
} cd_scope_kind;

/* The columns that a stage runs over. A zeroed one is all of them. */
typedef struct {
    cd_scope_kind kind;
    bool of_every_output; /* the stage's items are then weights */
    int block;            /* for CD_PASS_BLOCK */
    bool prefetched;      /* by cd_prefetch, before each use */
    bool limited;         /* only those up to the limit that `search` found */
    int search;
} cd_scope;

static const cd_scope CD_EVERY_COLUMN = {.kind = CD_ALL_COLUMNS};
static const cd_scope CD_EVERY_WEIGHT = {.of_every_output = true};

struct cd_solver {
    const cd_dataset *data;
    cd_devices *devices;
    cd_workspace *shards;
    struct cd_turns *turns; /* of independent outputs, or NULL */
    cd_loss loss;
    bool fits_bias;
    int outputs, class_count;
    double *classes;
    bool frozen;                        /* while the unpenalised weights are fitted alone */
    bool is_fitting;                    /* cd_single_fit is under way */
    bool bias_is_best;                  /* nothing has moved since the start from zero weights */
    double total_weight, alpha, lambda; /* as the user sees them */

    double *bias, *trial_bias; /* [outputs] */
    cd_objective objective;
    /* Outside these columns, weights, trials and remembered steps are all 0. */
    cd_scope_kind moving;
    double null_loss;     /* the weighted sum at w = 0 with the best bias, as the user sees it */
    double smallest_size; /* errors are relative to the objective, or to this if it is larger */

    int past_steps, most_past_steps;
    double *past_biases[CD_MOST_STEPS]; /* each [outputs] */
    double past_gains[CD_MOST_STEPS];
    double *per_output; /* scratch, [outputs] */

    cd_buffer list_room; /* pinned scratch */
    cd_head head;
    cd_bias_state *biases; /* [outputs] */
    double work_done;      /* under the present row weights, in the units of tuning.h */
    double deadline;       /* by cd_seconds; infinite outside a fit */

    /* As of the last cd_read_totals. */
    cd_pass_state *pass;
    cd_ordered_sums *row_totals;
    cd_exact_sums *column_totals;
};

#define CD_FOR_SHARDS(s, space)                                                                              \
    for (cd_workspace * (space) = (s)->shards; (space) < (s)->shards + (s)->devices->count; (space)++)

/* Totals go to a numbered slot for the host to read, or to where the stages of a pass look for them. */
enum { CD_INTO_PAIRS = -1, CD_INTO_XD = -2, CD_INTO_PROPOSAL = -3 };

cd_block cd_block_of(const cd_workspace *space, cd_scope scope);
cd_column_state cd_columns_in(const cd_workspace *space, cd_scope scope);
int64_t cd_items_in(const cd_workspace *space, cd_scope scope);
cd_ordered_sums *cd_row_totals_in(const cd_workspace *space, int slot);
cd_exact_sums *cd_column_totals_in(const cd_workspace *space, int slot);

/* These run a stage on every shard. The last arguments are the fields of its cd_STAGE_args that follow the
 * rows or columns, and may name the shard's workspace, `space`. Sums are those of all shards. */
#define CD_FOR_ITEMS(s, count, stage, ...)                                                                   \
    CD_FOR_SHARDS (s, space)                                                                                 \
    cd_run_##stage(space->queue, &(cd_##stage##_args){__VA_ARGS__}, count)
#define CD_FOR_ROWS(s, stage, ...) CD_FOR_ITEMS(s, space->rows.count, stage, .rows = space->rows, __VA_ARGS__)
#define CD_FOR_COLUMNS(s, scope, stage, ...)                                                                 \
    CD_FOR_ITEMS(s, cd_items_in(space, scope), stage, .columns = cd_columns_in(space, scope), __VA_ARGS__)
#define CD_SUM_ROWS(s, slot, stage, ...)                                                                     \
    do {                                                                                                     \
        CD_FOR_SHARDS (s, space)                                                                             \
            cd_run_##stage(space->queue, &(cd_##stage##_args){.rows = space->rows, __VA_ARGS__},             \
                           space->rows.count, cd_row_totals_in(space, slot));                                \
        cd_add_row_totals(s, slot);                                                                          \
    } while (0)
#define CD_SUM_COLUMNS(s, scope, slot, stage, ...)                                                           \
    do {                                                                                                     \
        CD_FOR_SHARDS (s, space)                                                                             \
            cd_run_##stage(space->queue,                                                                     \
                           &(cd_##stage##_args){.columns = cd_columns_in(space, scope), __VA_ARGS__},        \
                           cd_items_in(space, scope), cd_column_totals_in(space, slot));                     \
        if (!(s)->data->splits_rows)                                                                         \
            cd_merge_totals(s, slot);                                                                        \
    } while (0)

/* Makes every shard's column totals in that slot those of all shards. */
void cd_merge_totals(cd_solver *s, int slot);
/* The same for its row totals, and for the `moments` of some columns, if the shards divide the rows. Only the
 * first `width` of a column's three are added; with 2, hxx becomes hx. */
void cd_add_row_totals(cd_solver *s, int slot);
void cd_add_moments(cd_solver *s, cd_scope scope, int width);

/* Waits for the shards to write their parts of some pinned memory. If they divide the columns, fills in those
 * of other ranks, which must be zero bits here. */
void cd_collect_pinned(cd_solver *s, void *memory, size_t bytes);
/* Every rank takes the first one's bytes, so that all decide alike even if their arithmetic differs. */
void cd_agree(cd_solver *s, void *memory, size_t bytes);
/* Whether the deadline has passed on any rank. */
bool cd_is_late(cd_solver *s);

/* Waits, and fetches all totals. */
void cd_read_totals(cd_solver *s);
double cd_row_total(const cd_solver *s, int slot, int which);
double cd_column_total(const cd_solver *s, int slot, int which);

/* Each row's slope g and curvature h at the present margins, for cd_gather_moments. Their sums go
 * CD_INTO_PAIRS. The outputs must be asked for in order, from the first, and only the latest may move in
 * between. */
void cd_find_derivatives(cd_solver *s, int output, cd_curvature_kind kind);
void cd_find_newton_derivatives(cd_solver *s, int output, double damping);

void cd_prefetch(cd_solver *s, cd_scope scope); /* Does nothing unless the entries are streamed. */
void cd_gather_moments(cd_solver *s, cd_scope scope);
void cd_gather_theta(cd_solver *s, cd_scope scope, int output);
/* Adds Xd, of all columns, to `xd`. The steps' totals must have gone CD_INTO_PROPOSAL. */
void cd_scatter_steps(cd_solver *s, cd_scope scope);

/* Gives all shards these penalties, as the user sees them. */
void cd_set_penalties(cd_solver *s, double alpha, double lambda, bool frozen);

static inline bool cd_solver_failed(const cd_solver *s)
{
    return cd_devices_failed(s->devices);
}

/* Shards that divide the rows all have one set of columns, which is number 0. */
static inline int64_t cd_column_set(const cd_solver *s, const cd_workspace *space)
{
    return s->data->splits_rows ? 0 : s->devices->first + (space - s->shards);
}

/* This process's shards, less those that only repeat the first one's columns. */
#define CD_FOR_COLUMN_SETS(s, space)                                                                         \
    for (cd_workspace * (space) = (s)->shards;                                                               \
         (space) < (s)->shards + ((s)->data->splits_rows ? 1 : (s)->devices->count); (space)++)

static inline cd_scope cd_moving_columns(const cd_solver *s)
{
    return (cd_scope){.kind = s->moving};
}

static inline cd_scope cd_moving_weights(const cd_solver *s)
{
    return (cd_scope){.kind = s->moving, .of_every_output = true};
}

/* Whether some weights can come to rest at 0 or a bound. */
static inline bool cd_penalty_has_corners(const cd_solver *s)
{
    const cd_penalties *all = &s->shards->columns.penalties;
    return s->alpha > 0 || all->positive || all->low || all->high;
}

/* About how many numbers a pass reads. */
static inline double cd_sweep_size(const cd_solver *s)
{
    return (double)(s->data->entries + s->data->rows) * s->outputs;
}

/* In the units of tuning.h. GPUs that divide the rows finish a sweep sooner, and the head is no quicker for
 * it. */
static inline double cd_cost_of_sweep(const cd_solver *s, double share_of_work, double share_of_launches)
{
    const double on_cpu = CD_COST_OF_ENTRY * (double)s->data->entries +
                          CD_COST_OF_ROW * (double)s->data->rows +
                          CD_COST_OF_COLUMN * (double)s->data->features;
    if (s->devices->backend->is_host)
        return s->outputs * (share_of_work * on_cpu);
    const double sharers =
        s->data->splits_rows
            ? fmin(s->devices->total, fmax(on_cpu / CD_GPU_SPEEDUP / CD_LEAST_SHARE_OF_GPU, 1))
            : 1;
    return s->outputs *
           (share_of_work * on_cpu / CD_GPU_SPEEDUP / sharers + share_of_launches * CD_COST_OF_LAUNCHES);
}

static inline double cd_cost_of_pass(const cd_solver *s)
{
    return cd_cost_of_sweep(s, 1, 1);
}

static inline double cd_cost_of_iteration(const cd_solver *s)
{
    return cd_cost_of_sweep(s, CD_ITERATION_WORK, CD_ITERATION_LAUNCHES);
}

/* What errors are relative to. */
static inline double cd_objective_size(const cd_solver *s)
{
    return fmax(fabs(s->objective.true_value), s->smallest_size);
}
