#include "train/fitter.h"

#include "base/memory.h"
#include "dataset/dense/dense.h"
#include "dataset/shard.h"

static cd_status start_single(cd_fitter *f, const cd_model *start, cd_error *err)
{
    if (!f->single && cd_dataset_make_sparse(f->data, err) == CD_OK)
        f->single = cd_solver_new(f->data, &f->problem, err);
    if (!f->single || cd_solver_weigh_rows(f->single, f->rows.weights, err) != CD_OK ||
        (start && cd_solver_start_from(f->single, start, err) != CD_OK))
        return err->status;
    const double *validation = f->rows.validation_weights;
    return validation ? cd_solver_weigh_validation(f->single, validation, err) : CD_OK;
}

static cd_status start_primal(cd_fitter *f, const cd_model *start, cd_error *err)
{
    f->joint = f->may_be_joint ? cd_joint_new(f->data, &f->problem, &f->rows, err) : NULL;
    f->may_be_joint = f->joint != NULL;
    if (err->status != CD_OK)
        return err->status;
    if (!f->joint)
        return start_single(f, start, err);
    return start ? cd_joint_start_from(f->joint, start, err) : CD_OK;
}

cd_status cd_fitter_start(cd_fitter *f, const double *weights, const double *validation_weights,
                          const cd_model *start, cd_error *err)
{
    f->rows = (cd_copies){.weights = weights, .validation_weights = validation_weights};
    cd_joint_free(f->joint);
    f->joint = NULL;
    if (!f->may_be_dual)
        return start_primal(f, start, err);
    cd_dual_free(f->dual);
    f->dual = cd_dual_new(f->data, &f->problem, weights, err);
    return f->dual && start ? cd_dual_start_from(f->dual, start, err) : err->status;
}

cd_status cd_fitter_start_from(cd_fitter *f, const cd_model *model, cd_error *err)
{
    if (f->dual)
        return cd_dual_start_from(f->dual, model, err);
    return f->joint ? cd_joint_start_from(f->joint, model, err) : cd_solver_start_from(f->single, model, err);
}

/* `start` may be NULL. */
static cd_status hand_over(cd_fitter *f, const cd_model *start, cd_error *err)
{
    cd_joint_free(f->joint);
    f->joint = NULL;
    f->may_be_joint = false;
    return start_single(f, start, err);
}

cd_status cd_fitter_scales(cd_fitter *f, bool wants_curvature, cd_path_scales *scales, cd_error *err)
{
    if (f->joint) {
        if (cd_joint_scales(f->joint, &scales->alpha, &scales->curvature, err) != CD_OK ||
            (scales->alpha > 0 && isfinite(scales->alpha + scales->curvature)))
            return err->status;
        *scales = (cd_path_scales){0};
        if (hand_over(f, NULL, err) != CD_OK)
            return err->status;
    }
    if (f->dual && start_single(f, NULL, err) != CD_OK)
        return err->status;
    if (cd_solver_largest_alpha(f->single, &scales->alpha, err) == CD_OK && wants_curvature)
        cd_solver_largest_curvature(f->single, &scales->curvature, err);
    return err->status;
}

/* A solver's passes are counted on from those of the one that gave up, unless those came to nothing. */
typedef struct {
    const cd_fit_options *options;
    cd_fit_report before;
} sequel;

static cd_status after_pass(void *context, const cd_fit_report *report, cd_error *err)
{
    const sequel *s = context;
    cd_fit_report own = *report;
    own.passes += s->before.passes;
    own.seconds += s->before.seconds;
    return s->options->after_pass(s->options->context, &own, err);
}

static cd_fit_options rest_of(sequel *s)
{
    cd_fit_options rest = *s->options;
    rest.max_passes -= s->before.passes;
    rest.max_seconds = fmax(rest.max_seconds - s->before.seconds, 0);
    rest.after_pass = rest.after_pass ? after_pass : NULL;
    rest.context = s;
    return rest;
}

static cd_status finish_singly(cd_fitter *f, const cd_fit_options *options, cd_fit_report *report,
                               cd_error *err)
{
    sequel s = {options, *report};
    s.before.passes = f->result.is_sound ? s.before.passes : 0;
    const cd_fit_options rest = rest_of(&s);
    cd_model model = {0};
    if (cd_joint_export(f->joint, false, &model, err) == CD_OK)
        hand_over(f, f->result.is_sound ? &model : NULL, err);
    cd_model_free(&model);
    if (err->status != CD_OK || cd_solver_fit(f->single, &rest, report, err) != CD_OK)
        return err->status;
    report->passes += s.before.passes;
    report->seconds += s.before.seconds;
    return CD_OK;
}

/* Entries that are on a device stay there, but those of a dense matrix are yet to be made. */
static bool has_room_for_single(const cd_dataset *data)
{
    bool lacks = false;
    for (int shard = 0; shard < data->devices->count; shard++) {
        const cd_columns *x = &data->shards[shard];
        lacks |= cd_shard_room(data, shard, x, x->dense || x->value) <
                 (x->dense || x->streamed ? CD_ROOM_TO_STREAM : CD_ROOM_FOR_ALL);
    }
    return !cd_any_rank(data->devices, lacks);
}

static cd_status fit_primal(cd_fitter *f, const cd_fit_options *options, cd_fit_report *report, cd_error *err)
{
    if (!f->joint)
        return cd_solver_fit(f->single, options, report, err);
    if (cd_joint_fit(f->joint, options, &f->result, err) != CD_OK)
        return err->status;
    *report = f->result.report;
    if (!f->result.is_sound || (report->ending == CD_STALLED && has_room_for_single(f->data)))
        return finish_singly(f, options, report, err);
    return CD_OK;
}

static cd_status leave_dual(cd_fitter *f, cd_error *err)
{
    cd_model model = {0};
    if (cd_dual_has_weights(f->dual))
        cd_dual_export(f->dual, false, &model, err);
    cd_fitter_release(f);
    if (err->status == CD_OK)
        start_primal(f, model.outputs > 0 ? &model : NULL, err);
    cd_model_free(&model);
    return err->status;
}

cd_status cd_fitter_fit(cd_fitter *f, const cd_fit_options *options, cd_fit_report *report, cd_error *err)
{
    if (!f->dual)
        return fit_primal(f, options, report, err);
    if (cd_dual_fit(f->dual, options, report, err) != CD_OK || report->ending != CD_STALLED) {
        f->dual_fits++;
        return err->status;
    }
    sequel s = {options, *report};
    const cd_fit_options rest = rest_of(&s);
    if (leave_dual(f, err) != CD_OK || fit_primal(f, &rest, report, err) != CD_OK)
        return err->status;
    report->passes += s.before.passes;
    report->seconds += s.before.seconds;
    return CD_OK;
}

cd_status cd_fitter_validate(cd_fitter *f, bool with_restraint, cd_fit_record *record, cd_error *err)
{
    if (f->joint) {
        record->valid_loss = f->result.valid_loss;
        record->valid_error = f->result.valid_error;
        if (with_restraint)
            record->restraint = (cd_restraint){f->result.total_gain, f->result.largest_gain};
        return CD_OK;
    }
    if (f->dual) {
        cd_dual_validation_loss(f->dual, f->rows.validation_weights, &record->valid_loss,
                                &record->valid_error, err);
        if (err->status == CD_OK && with_restraint)
            cd_dual_gains(f->dual, &record->restraint.total_gain, &record->restraint.largest_gain, err);
        return err->status;
    }
    if (cd_solver_validation_loss(f->single, &record->valid_loss, &record->valid_error, err) == CD_OK &&
        with_restraint)
        cd_solver_restraint(f->single, &record->restraint, err);
    return err->status;
}

cd_status cd_fitter_export(cd_fitter *f, bool with_update_state, cd_model *model, cd_error *err)
{
    if (f->dual)
        return cd_dual_export(f->dual, with_update_state, model, err);
    return f->joint ? cd_joint_export(f->joint, with_update_state, model, err)
                    : cd_solver_export(f->single, with_update_state, model, err);
}

void cd_fitter_release(cd_fitter *f)
{
    cd_dual_free(f->dual);
    cd_joint_free(f->joint);
    cd_solver_free(f->single);
    f->dual = NULL;
    f->joint = NULL;
    f->single = NULL;
}
