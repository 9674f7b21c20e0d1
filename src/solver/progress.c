#include "solver/progress.h"

#include "base/memory.h"
#include "model/relative_gap.h"

double cd_relative_gap(const cd_progress *progress)
{
    const cd_solver *s = progress->solver;
    const double objective = s->objective.true_value, bound = progress->bound;
    return cd_relative_error(objective - bound, objective, bound, s->smallest_size);
}

void cd_report_pass(cd_progress *progress)
{
    const cd_solver *s = progress->solver;
    const cd_fit_options *options = progress->options;
    cd_fit_report *report = &progress->report;
    report->objective = s->objective.true_value / (double)s->data->rows;
    report->gap = isfinite(progress->bound) ? cd_relative_gap(progress) : NAN;
    report->nonzeros = isfinite(s->objective.nonzeros) ? (size_t)s->objective.nonzeros : 0;
    report->seconds = cd_seconds() - progress->began;
    if (report->passes > progress->reported_passes && options->after_pass && progress->err->status == CD_OK &&
        !cd_solver_failed(s))
        options->after_pass(options->context, report, progress->err);
    progress->reported_passes = report->passes;
}

bool cd_start_pass(cd_progress *progress)
{
    cd_solver *s = progress->solver;
    if (progress->report.passes >= progress->last_pass || cd_is_late(s))
        return false;
    cd_report_pass(progress);
    if (progress->err->status != CD_OK || cd_solver_failed(s))
        return false;
    progress->report.passes++;
    return true;
}
