#include "solver/smoothing.h"

#include "solver/descent/pass.h"
#include "solver/line_search.h"
#include "solver/smoothing_stages.h"

static void set_smoothing(cd_solver *s, double mu)
{
    CD_FOR_SHARDS (s, space)
        space->rows.smoothing = mu;
    s->objective = cd_objective_after(s, 0);
}

/* A miss of r costs about r times half the interval of slopes, and the corner is mu times that interval wide.
 */
void cd_widen_smoothing(cd_solver *s)
{
    if (!cd_can_be_smoothed(s->loss))
        return;
    const double slopes =
        cd_loss_nearest_slope(s->loss, INFINITY, 1) - cd_loss_nearest_slope(s->loss, -INFINITY, 1);
    const double mu = CD_FIRST_SMOOTHING * cd_objective_size(s) / (double)s->data->rows / (slopes * slopes);
    set_smoothing(s, isfinite(mu) && mu > CD_NARROW_CORNER * cd_bend_of(s->loss) ? fmax(mu, 1e-300) : 0);
}

void cd_end_smoothing(cd_solver *s)
{
    if (cd_is_smoothed(s))
        set_smoothing(s, 0);
}

void cd_clear_anchors(cd_solver *s)
{
    CD_FOR_SHARDS (s, space)
        if (space->rows.anchor)
            s->devices->backend->fill(space->queue, space->rows.anchor, 0,
                                      (size_t)space->rows.count * sizeof *space->rows.anchor);
}

cd_multipliers cd_start_multipliers(const cd_solver *s)
{
    return (cd_multipliers){
        .gain = INFINITY, .last_gap = INFINITY, .least_mu = CD_LEAST_SMOOTHING * s->shards->rows.smoothing};
}

bool cd_renew_multipliers(cd_solver *s, cd_multipliers *m, double gain, double target)
{
    if (!cd_is_smoothed(s))
        return false;
    CD_SUM_ROWS(s, 0, move_anchors, .moves = false);
    cd_read_totals(s);
    m->gap = cd_row_total(s, 0, CD_SMOOTHING_GAP);
    m->gain = cd_row_total(s, 0, CD_ANCHOR_GAIN);
    double mu = s->shards->rows.smoothing;
    if (gain > fmax(CD_INNER_GAIN * m->gain, CD_OBJECTIVE_NOISE * cd_objective_size(s)))
        return false;
    CD_SUM_ROWS(s, 0, move_anchors, .moves = true);
    const bool is_quick = m->gap < CD_SLOW_ANCHORS * m->last_gap;
    const bool narrows = !is_quick && m->gap > CD_SMOOTHING_GAP_SHARE * target && mu > m->least_mu;
    m->last_gap = m->gap;
    mu /= narrows ? CD_NARROWING : 1;
    set_smoothing(s, mu > cd_bend_of(s->loss) ? mu : 0);
    if (!cd_is_smoothed(s))
        *m = cd_start_multipliers(s);
    cd_forget_steps(s);
    return is_quick || narrows;
}
