#include "solver/retrace.h"

#include "core/host.h"
#include "solver/moves.h"

static const double WEAKENING = 1.6, ROUGH_TOLERANCE = 1e-3;

enum { MOST_STRENGTHS = 60, MOST_PASSES_EACH = 100 };

static cd_status follow_path(cd_solver *s, double alpha, double lambda, double deadline, cd_error *err)
{
    double strongest = 0;
    cd_solver_largest_alpha(s, &strongest, err);
    const double strengths = fmin(log(strongest / fmax(alpha, lambda)) / log(WEAKENING), MOST_STRENGTHS);
    cd_fit_report report = {0};
    for (int step = (int)fmax(strengths, 0); step >= 0 && report.ending != CD_OUT_OF_TIME; step--) {
        const cd_fit_options options = {.alpha = alpha * pow(WEAKENING, step),
                                        .lambda = lambda * pow(WEAKENING, step),
                                        .selector = cd_selectors,
                                        .eta = 1,
                                        .tolerance = ROUGH_TOLERANCE,
                                        .max_passes = MOST_PASSES_EACH,
                                        .max_seconds = deadline - cd_seconds()};
        if (err->status != CD_OK || cd_solver_fit(s, &options, &report, err) != CD_OK)
            break;
    }
    return err->status;
}

cd_status cd_retrace(cd_solver *s, double seconds, cd_error *err)
{
    const double alpha = s->alpha, lambda = s->lambda, objective = s->now.objective;
    cd_model present = {0};
    s->moving = CD_ALL_COLUMNS;
    s->retracing = true;
    if (cd_solver_export(s, false, &present, err) == CD_OK &&
        follow_path(s, alpha, lambda, cd_seconds() + seconds, err) == CD_OK) {
        cd_set_penalties(s, alpha, lambda, false);
        s->now = cd_standing_after(s, 0);
        if (!(s->now.objective < objective))
            cd_solver_start_from(s, &present, err);
    }
    s->retracing = false;
    cd_model_free(&present);
    return err->status;
}
