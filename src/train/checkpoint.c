#include "train/train.h"

#include "base/memory.h"
#include "dataset/dense/dense.h"
#include "dataset/own_rows.h"
#include "io/model/model_file.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* The file's layout, which docs/training.md describes. */
static const char version[] = "2";
enum { DATA_HASH, OPTIONS_HASH, HASHES };
enum { LARGEST_ALPHA, PASSES_UNDER_WAY, FINISHED_FITS, LARGEST_CURVATURE, PROGRESS_FIELDS };
enum {
    OBJECTIVE,
    NONZEROS,
    PASSES,
    CONVERGED,
    VALID_LOSS,
    VALID_ERROR,
    OUT_OF_PASSES,
    TOTAL_GAIN,
    LARGEST_GAIN,
    FIT_FIELDS
};

/* Saves are at least a second apart, and take at most a twentieth of the time. */
enum { WORK_PER_SAVE = 20 };

static uint64_t hash_more(uint64_t hash, const void *items, size_t count, size_t size)
{
    return XXH3_64bits_withSeed(items, items ? count * size : 0, hash);
}

static uint64_t hash_keyed(uint64_t hash, const cd_keyed_numbers *table, size_t width)
{
    hash = hash_more(hash, table->keys, table->count, sizeof *table->keys);
    return hash_more(hash, table->numbers, table->count * width, sizeof *table->numbers);
}

static cd_status hash_data(const cd_train_job *job, uint64_t *hash, cd_error *err)
{
    const cd_train_inputs *inputs = &job->inputs;
    const cd_number_list files[] = {inputs->training.weights, inputs->training.offsets,
                                    inputs->held_out.weights, inputs->held_out.offsets,
                                    inputs->training.folds};
    if (cd_dataset_make_sparse(job->data.set, err) != CD_OK ||
        cd_dataset_fingerprint(job->data.set, hash, err) != CD_OK)
        return err->status;
    *hash = cd_hash_pair(*hash, job->data.set->held_out_rows);
    for (size_t i = 0; i < CD_LENGTH(files); i++)
        *hash = cd_hash_over_rows(job->data.set, files[i].numbers, files[i].count * sizeof(double), *hash);
    return CD_OK;
}

/* The limits, the device and --init are left out: they may change between one run and the next. */
static cd_status hash_options(const cd_train_job *job, uint64_t *hash, cd_error *err)
{
    char *json = cd_train_options_json(job, err);
    if (!json)
        return err->status;
    const char *loss = cd_losses[job->rows.loss.kind].name;
    const double numbers[] = {job->rows.loss.parameter, job->plan.fit.alpha, job->plan.fit.lambda,
                              job->options->no_bias, job->rows.folds.count};
    *hash = hash_more(hash_more(0, json, strlen(json), 1), loss, strlen(loss), 1);
    *hash = hash_more(*hash, numbers, CD_LENGTH(numbers), sizeof *numbers);
    *hash = hash_keyed(hash_keyed(*hash, &job->inputs.factors, 1), &job->inputs.bounds, 2);
    free(json);
    return CD_OK;
}

static bool is_count(double number, double most)
{
    return number >= 0 && number <= most;
}

/* Version 1 lacks the fields from LARGEST_CURVATURE and OUT_OF_PASSES on. With zeros for the curvature and
 * the gains, its path has the strengths and the end that it had. */
static cd_status read_journal(cd_safetensors *file, bool version_1, cd_journal *journal, cd_error *err)
{
    const size_t progress_fields = version_1 ? LARGEST_CURVATURE : PROGRESS_FIELDS,
                 fit_fields = version_1 ? OUT_OF_PASSES : FIT_FIELDS;
    const void *stored = NULL;
    double progress[PROGRESS_FIELDS] = {0}, fit[FIT_FIELDS] = {0};
    if (cd_safetensors_require(file, "checkpoint_progress", CD_F64, progress_fields, &stored, err) != CD_OK)
        return err->status;
    memcpy(progress, stored, progress_fields * sizeof *progress);
    if (!is_count(progress[LARGEST_ALPHA], DBL_MAX) || !is_count(progress[LARGEST_CURVATURE], DBL_MAX) ||
        !is_count(progress[PASSES_UNDER_WAY], INT_MAX / 2) || !is_count(progress[FINISHED_FITS], INT_MAX))
        return cd_fail(err, "%s: the checkpoint's progress is out of range", cd_safetensors_name(file));
    const size_t count = (size_t)progress[FINISHED_FITS];
    if (cd_safetensors_require(file, "checkpoint_fits", CD_F64, count * fit_fields, &stored, err) != CD_OK ||
        cd_reserve(&journal->fits, &journal->capacity, count, sizeof *journal->fits, err) != CD_OK)
        return err->status;

    journal->scales = (cd_path_scales){progress[LARGEST_ALPHA], progress[LARGEST_CURVATURE]};
    journal->under_way.passes = (int)progress[PASSES_UNDER_WAY];
    while (journal->count < count) {
        memcpy(fit, (const double *)stored + journal->count * fit_fields, fit_fields * sizeof *fit);
        if (!is_count(fit[NONZEROS], 0x1p53) || !is_count(fit[PASSES], INT_MAX))
            return cd_fail(err, "%s: a fit in the checkpoint is out of range", cd_safetensors_name(file));
        journal->fits[journal->count++] =
            (cd_fit_record){.objective = fit[OBJECTIVE],
                            .nonzeros = (size_t)fit[NONZEROS],
                            .passes = (int)fit[PASSES],
                            .converged = fit[CONVERGED] != 0,
                            .out_of_passes = version_1 ? fit[CONVERGED] == 0 : fit[OUT_OF_PASSES] != 0,
                            .valid_loss = fit[VALID_LOSS],
                            .valid_error = fit[VALID_ERROR],
                            .restraint = {fit[TOTAL_GAIN], fit[LARGEST_GAIN]}};
    }
    return CD_OK;
}

static cd_status read_turn(cd_safetensors *file, cd_range *outputs, cd_error *err)
{
    const void *stored = NULL;
    if (!cd_safetensors_has(file, "checkpoint_outputs") ||
        cd_safetensors_require(file, "checkpoint_outputs", CD_I64, 2, &stored, err) != CD_OK)
        return err->status;
    memcpy(outputs, stored, sizeof *outputs);
    return CD_OK;
}

static cd_status read_open_file(cd_checkpoint *checkpoint, cd_safetensors *file, cd_journal *journal,
                                cd_error *err)
{
    const char *path = cd_safetensors_name(file), *found = cd_safetensors_note(file, "checkpoint_version");
    const uint64_t *hashes = NULL;
    if (!found)
        return cd_fail(err, "%s: not a checkpoint; name another file", path);
    const bool version_1 = strcmp(found, "1") == 0;
    if (!version_1 && strcmp(found, version) != 0)
        return cd_fail(err, "%s: a checkpoint of version %s, which this gpucd cannot read", path, found);
    if (cd_model_from_safetensors(file, &checkpoint->resumed, err) != CD_OK ||
        cd_safetensors_require(file, "checkpoint_hashes", CD_U64, HASHES, (const void **)&hashes, err) !=
            CD_OK)
        return err->status;
    if (hashes[DATA_HASH] != checkpoint->data_hash || hashes[OPTIONS_HASH] != checkpoint->options_hash)
        return cd_fail(err, "%s: the checkpoint is from a run with other %s; delete it to start afresh", path,
                       hashes[DATA_HASH] != checkpoint->data_hash ? "data" : "options");
    return read_turn(file, &journal->under_way.outputs, err) == CD_OK
               ? read_journal(file, version_1, journal, err)
               : err->status;
}

cd_status cd_checkpoint_resume(cd_checkpoint *checkpoint, cd_train_job *job, cd_error *err)
{
    const char *path = job->options->checkpoint;
    if (!path)
        return CD_OK;
    if (hash_data(job, &checkpoint->data_hash, err) != CD_OK ||
        hash_options(job, &checkpoint->options_hash, err) != CD_OK)
        return err->status;

    /* An empty file, as mktemp leaves one, is no checkpoint yet. */
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return cd_fail_usage(err, "--checkpoint needs a regular file, which %s is not", path);
    if (!cd_any_rank(job->data.devices, cd_is_first_rank(job->call) && exists && status.st_size > 0))
        return CD_OK;

    cd_safetensors *file = NULL;
    cd_journal *journal = &job->cv.journal;
    if (cd_safetensors_open(path, &file, err) == CD_OK &&
        read_open_file(checkpoint, file, journal, err) == CD_OK) {
        job->plan.resumed = &checkpoint->resumed;
        cd_inform(job->call->events, "resuming from %s, at pass %d of fit %zu", path,
                  journal->under_way.passes, journal->count + 1);
    }
    cd_safetensors_close(file);
    return err->status;
}

static cd_status write_file(const cd_checkpoint *checkpoint, const cd_train_job *job, const cd_model *model,
                            cd_error *err)
{
    const cd_journal *journal = &job->cv.journal;
    double(*fits)[FIT_FIELDS] = cd_allocate(journal->count, sizeof *fits, err);
    if (!fits)
        return err->status;
    for (size_t i = 0; i < journal->count; i++) {
        const cd_fit_record *fit = &journal->fits[i];
        fits[i][OBJECTIVE] = fit->objective;
        fits[i][NONZEROS] = (double)fit->nonzeros;
        fits[i][PASSES] = fit->passes;
        fits[i][CONVERGED] = fit->converged;
        fits[i][VALID_LOSS] = fit->valid_loss;
        fits[i][VALID_ERROR] = fit->valid_error;
        fits[i][OUT_OF_PASSES] = fit->out_of_passes;
        fits[i][TOTAL_GAIN] = fit->restraint.total_gain;
        fits[i][LARGEST_GAIN] = fit->restraint.largest_gain;
    }
    const uint64_t hashes[] = {
        [DATA_HASH] = checkpoint->data_hash, [OPTIONS_HASH] = checkpoint->options_hash};
    const double progress[] = {[LARGEST_ALPHA] = journal->scales.alpha,
                               [PASSES_UNDER_WAY] = journal->under_way.passes,
                               [FINISHED_FITS] = (double)journal->count,
                               [LARGEST_CURVATURE] = journal->scales.curvature};
    const cd_tensor tensors[] = {
        {"checkpoint_hashes", CD_U64, 1, {HASHES}, hashes},
        {"checkpoint_progress", CD_F64, 1, {PROGRESS_FIELDS}, progress},
        {"checkpoint_fits", CD_F64, 2, {journal->count, FIT_FIELDS}, fits},
        {"checkpoint_outputs", CD_I64, 1, {2}, &journal->under_way.outputs},
    };
    const size_t count = CD_LENGTH(tensors) - (journal->under_way.outputs.end == 0);
    const cd_note note = {"checkpoint_version", version};
    cd_model with_encoding = *model;
    with_encoding.encoding = job->data.encoding;
    cd_model_write(job->options->checkpoint, &with_encoding, &(cd_tensor_list){tensors, count, &note, 1},
                   err);
    free(fits);
    return err->status;
}

static cd_status save(cd_checkpoint *checkpoint, const cd_train_job *job, cd_error *err)
{
    const double start = cd_seconds();
    cd_model model = {0};
    if (cd_fitter_export(job->plan.fitter, false, &model, err) == CD_OK && cd_is_first_rank(job->call))
        write_file(checkpoint, job, &model, err);
    cd_model_free(&model);
    const double seconds = cd_seconds() - start;
    cd_phase_add(job->call->events, "checkpoint", seconds);
    checkpoint->next_save = cd_seconds() + fmax(1, WORK_PER_SAVE * seconds);
    return err->status;
}

cd_status cd_checkpoint_after_pass(cd_checkpoint *checkpoint, const cd_train_job *job, cd_error *err)
{
    if (!job->options->checkpoint || checkpoint->keep)
        return CD_OK;
    return cd_any_rank(job->data.devices, cd_seconds() >= checkpoint->next_save) ? save(checkpoint, job, err)
                                                                                 : CD_OK;
}

cd_status cd_checkpoint_at_limit(cd_checkpoint *checkpoint, const cd_train_job *job, cd_error *err)
{
    checkpoint->keep = true;
    return job->options->checkpoint ? save(checkpoint, job, err) : CD_OK;
}

void cd_checkpoint_finish(const cd_checkpoint *checkpoint, const cd_train_job *job)
{
    const char *path = job->options->checkpoint;
    char target[PATH_MAX]; /* A symbolic link stays a link. */
    if (path && checkpoint->keep)
        cd_inform(job->call->events,
                  "kept %s: run the command again, with a higher limit, to go on from there", path);
    else if (path && realpath(path, target) && unlink(target) != 0)
        cd_warn(job->call->events, "%s: cannot remove the finished checkpoint: %s", path, strerror(errno));
}
