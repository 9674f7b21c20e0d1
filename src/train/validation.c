#include "train/fitter.h"

#include "solver/single.h"
#include "solver/state.h"

/* A rare label may be in none of a fold's training rows. Its bias alone then takes the loss to 0, whatever
 * the penalty, and its huge loss on the held-out rows would only drown the other outputs' standard error. */
static bool has_one_class(const cd_solver *s)
{
    return s->class_count > 0 && s->objective.true_value <= 1e-20 * (double)s->data->rows;
}

/* A round for each output finds the mean, around which one more measures the spread. */
cd_status cd_solver_validation_loss(cd_solver *s, double *mean, double *standard_error, cd_error *err)
{
    const int turns = cd_solver_turns(s);
    double *earlier[CD_MAX_SHARDS] = {0}, centre = 0;
    for (int shard = 0; shard < s->devices->count && turns > 1; shard++)
        earlier[shard] =
            cd_device_zeros(s->shards[shard].queue, (size_t)s->shards[shard].rows.count, sizeof(double));
    *mean = 0;
    for (int round = 0; round <= turns && cd_solver_take_turn(s, CD_MIN(round, turns - 1), err) == CD_OK;
         round++) {
        CD_SUM_ROWS(s, 0, sum_validation_loss, .weights = space->validation_weight,
                    .log_link = cd_losses[s->loss.kind].log_link, .centre = centre,
                    .earlier = earlier[space - s->shards],
                    .adds = round<turns - 1, .is_left_out = turns> 1 && has_one_class(s));
        cd_read_totals(s);
        centre = cd_row_total(s, 0, CD_VALID_EXCESS) / cd_row_total(s, 0, CD_VALID_WEIGHT);
        if (round < turns)
            *mean += cd_row_total(s, 0, CD_VALID_LOSS) / cd_row_total(s, 0, CD_VALID_WEIGHT);
    }
    CD_FOR_SHARDS (s, space)
        s->devices->backend->release(space->queue, earlier[space - s->shards]);
    *standard_error = sqrt(cd_row_total(s, 0, CD_VALID_SQUARES)) / cd_row_total(s, 0, CD_VALID_WEIGHT);
    return cd_devices_finish(s->devices, err);
}

static void gather_output(cd_solver *s, int output)
{
    cd_find_derivatives(s, output, CD_FOR_PASS);
    cd_gather_moments(s, CD_EVERY_COLUMN);
}

/* The largest number that any output's stage noted, on the scale of the mean loss. */
static double read_largest(cd_solver *s)
{
    cd_read_totals(s);
    double largest = 0;
    for (int k = 0; k < s->outputs; k++)
        largest = fmax(largest, s->column_totals[k].largest);
    return largest / (double)s->data->rows;
}

static void add_restraint(cd_solver *s, cd_restraint *restraint)
{
    const double alpha = s->alpha, lambda = s->lambda;
    cd_set_penalties(s, 0, 0, false);
    for (int k = 0; k < s->outputs; k++) {
        gather_output(s, k);
        CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, k, sum_gains, .output = k);
    }
    restraint->largest_gain = fmax(restraint->largest_gain, read_largest(s));
    for (int k = 0; k < s->outputs; k++)
        restraint->total_gain += cd_column_total(s, k, CD_LONE_GAINS) / (double)s->data->rows;
    cd_set_penalties(s, alpha, lambda, false);
}

cd_status cd_solver_restraint(cd_solver *s, cd_restraint *restraint, cd_error *err)
{
    *restraint = (cd_restraint){0};
    for (int turn = 0; turn < cd_solver_turns(s) && cd_solver_take_turn(s, turn, err) == CD_OK; turn++)
        add_restraint(s, restraint);
    return cd_devices_finish(s->devices, err);
}

cd_status cd_solver_largest_curvature(cd_solver *s, double *curvature, cd_error *err)
{
    *curvature = 0;
    for (int turn = 0; turn < cd_solver_turns(s) && cd_solver_take_turn(s, turn, err) == CD_OK; turn++) {
        for (int k = 0; k < s->outputs; k++) {
            gather_output(s, k);
            CD_SUM_COLUMNS(s, CD_EVERY_COLUMN, k, note_curvature);
        }
        *curvature = fmax(*curvature, read_largest(s));
        if (cd_solver_search_is_late(s))
            break;
    }
    return cd_devices_finish(s->devices, err);
}
