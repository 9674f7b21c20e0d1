/* The loop of a dual fit: one group of outputs after another, each output on a thread. The outputs meet after
 * every pass, so that nothing depends on the threads. */
#include "solver/dual/state.h"

typedef struct {
    cd_dual *dual;
    const cd_fit_options *options;
    double began;
    int first, count; /* the group's outputs */
    int passes;
} fit;

static bool is_proved(const cd_dual *d, const cd_dual_output *o)
{
    return cd_dual_gap(o) <= d->tolerance;
}

/* The largest of the outputs' gaps is one for their sum too. */
static void add_group(const fit *f, cd_fit_report *report)
{
    for (const cd_dual_output *o = f->dual->group; o < f->dual->group + f->count; o++) {
        report->objective += o->objective;
        report->nonzeros += o->nonzeros;
        report->gap = fmax(report->gap, cd_dual_gap(o));
    }
    report->passes = CD_MAX(report->passes, f->passes);
    report->seconds = cd_seconds() - f->began;
}

/* Quick outputs leave their sweeps to slow ones, since the next solver would have to take up all. */
static bool is_too_slow(const fit *f)
{
    const cd_dual *d = f->dual;
    const double sweeps = cd_dual_sweeps(d->data, &d->problem);
    double spent = 0, needed = 0, longest = 0;
    for (const cd_dual_output *o = d->group; o < d->group + f->count; o++) {
        spent += o->work;
        longest = fmax(longest, o->work);
        needed += is_proved(d, o) ? 0 : fmin(o->needed_work, sweeps / CD_STALLED_SHARE);
    }
    return needed > sweeps * f->count || spent > 2 * sweeps * f->count || longest > sweeps / CD_STALLED_SHARE;
}

/* Reports the last pass, and returns whether the group has ended. */
static bool has_ended(const fit *f, cd_ending *ending, cd_error *err)
{
    const cd_dual *d = f->dual;
    const cd_fit_options *options = f->options;
    const bool is_part = f->count < d->outputs;
    cd_fit_report report = {.output = is_part ? f->first + 1 : 0,
                            .last_output = is_part ? f->first + f->count : 0};
    add_group(f, &report);
    const bool is_done = report.gap <= d->tolerance;
    report.gap = is_done ? report.gap : NAN;
    *ending = CD_STALLED;
    if (!isfinite(report.objective) || (f->passes > 0 && options->after_pass &&
                                        options->after_pass(options->context, &report, err) != CD_OK))
        return true;
    if (is_done)
        *ending = CD_CONVERGED;
    else if (cd_dual_is_late(d))
        *ending = CD_OUT_OF_TIME;
    else if (f->passes >= options->max_passes)
        *ending = CD_OUT_OF_PASSES;
    return *ending != CD_STALLED || is_too_slow(f);
}

static cd_ending fit_group(fit *f, cd_error *err)
{
    const cd_dual *d = f->dual;
    cd_ending ending;
#pragma omp parallel for schedule(dynamic) if (f->count > 1)
    for (int i = 0; i < f->count; i++)
        cd_dual_begin(d, &d->group[i], f->first + i);
    for (f->passes = 0; !has_ended(f, &ending, err); f->passes++) {
        const bool is_last = f->passes + 1 >= f->options->max_passes;
#pragma omp parallel for schedule(dynamic) if (f->count > 1)
        for (int i = 0; i < f->count; i++)
            if (!is_proved(d, &d->group[i]) && !cd_dual_is_late(d))
                cd_dual_pass(d, &d->group[i], is_last);
    }
    return ending;
}

/* A model lacks the dual point, and finding that again can take all of a short run. So runs that each go on
 * from the last one's model until a limit might never gain. */
static bool might_not_gain(const cd_dual *d, const cd_fit_options *options)
{
    return d->is_given &&
           (isfinite(options->max_seconds) || options->max_passes < cd_dual_sweeps(d->data, &d->problem));
}

cd_status cd_dual_fit(cd_dual *d, const cd_fit_options *options, cd_fit_report *report, cd_error *err)
{
    fit f = {.dual = d, .options = options, .began = cd_seconds()};
    *report = (cd_fit_report){.ending = CD_STALLED};
    const double sweeps = cd_dual_sweeps(d->data, &d->problem),
                 expected = cd_dual_expected_work(d->data, &d->problem, d->mean_norm, options->lambda);
    if (!(expected <= sweeps) || might_not_gain(d, options) || cd_dual_prepare(d, err) != CD_OK)
        return err->status;
    d->trial_work = CD_TRIAL_SHARE * sweeps + expected / 2;
    d->lambda = options->lambda;
    d->tolerance = options->tolerance;
    d->deadline = f.began + options->max_seconds;
    for (report->ending = CD_CONVERGED; f.first < d->outputs && report->ending != CD_STALLED;
         f.first += f.count) {
        f.count = CD_MIN(d->group_size, d->outputs - f.first);
        const cd_ending ending = fit_group(&f, err);
        report->ending = ending == CD_CONVERGED ? report->ending : ending;
        add_group(&f, report);
    }
    d->is_warm = true;
    d->is_given = false;
    return err->status;
}
