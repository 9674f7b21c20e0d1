#include "embedding/online/update.h"

#include "base/memory.h"
#include "call/row_files.h"
#include "embedding/learner.h"
#include "embedding/scoring/stream.h"
#include "io/model/model_formats.h"
#include "io/text/json.h"
#include "model/labels.h"
#include "model/stream_classes.h"

#include <inttypes.h>
#include <stdlib.h>

/* About what an entry or a label takes as text. */
enum { ITEM_BYTES = 8 };

typedef struct {
    const cd_call *call;
    cd_lock *lock;
    cd_model model;
    bool is_new;
    cd_class_finder finder;
    cd_row_files files;
    cd_row_stream stream;
    _Atomic(cd_devices *) devices; /* the stream's, or its stand-in */
    cd_learner_options options;
    cd_learner *learner; /* while there is one, it has the weights */
    cd_learner_totals totals;
    cd_uploaded_rows *uploads;
    uint64_t rows, entries; /* learned */
    bool *skipped;          /* by --once, for each file */
    size_t skipped_count;
    cd_guard guard;
} updating;

static cd_status stop_learner(updating *work, cd_error *err)
{
    if (work->learner)
        cd_learner_finish(work->learner, err);
    cd_learner_free(work->learner);
    work->learner = NULL;
    return err->status;
}

/* The backends round differently, so the move to the GPU comes between two batches that the data alone
 * decides, and waits for CUDA there. */
static cd_status move_if_large(updating *work, uint64_t items, cd_error *err)
{
    cd_devices *chosen = work->stream.devices;
    if (work->devices == chosen || !cd_devices_expect(chosen, items * ITEM_BYTES))
        return CD_OK;
    if (stop_learner(work, err) != CD_OK || cd_call_await(work->call, chosen, err) != CD_OK)
        return err->status;
    work->devices = chosen;
    return CD_OK;
}

static bool is_new_class(const updating *work, double label)
{
    return work->is_new && cd_class_is_new(&work->finder, label);
}

/* Learning the rest of such a row would lose that label in silence. */
static bool lists_unknown_label(const cd_model *model, const cd_rows *rows, size_t row)
{
    const cd_labelled_rows own =
        cd_labels_of_row(&(cd_labelled_rows){.labels = rows->labels, .lists = rows->lists}, row);
    for (size_t i = 0; rows->lists.start && i < own.count; i++)
        if (!cd_is_class(model->classes, model->class_count, own.labels[i]))
            return true;
    return false;
}

/* Sets the range's end at the next bad row or label of a new class, after adding the class that it starts
 * with. */
static cd_status check_labels(updating *work, const cd_rows *rows, cd_row_range *range, cd_error *err)
{
    for (range->end = range->next; range->end < rows->count && !cd_row_is_bad(rows, range->end);
         range->end++) {
        const double label = rows->labels[range->end];
        char why[CD_REASON_BYTES];
        if (range->weights && range->weights[range->end] == 0)
            continue;
        if (is_new_class(work, label)) {
            if (range->end > range->next)
                break;
            if ((cd_class_changes_weights(&work->finder, label) && stop_learner(work, err) != CD_OK) ||
                cd_class_add(&work->finder, label, err) != CD_OK)
                return err->status;
        }
        if (!cd_row_fits(&work->model, rows->labels, rows->lists, range->end, why))
            return cd_rows_reject(rows, range->end, err, "%s", why);
        if (lists_unknown_label(&work->model, rows, range->end))
            return cd_rows_reject(rows, range->end, err, "a label is none of the model's %d",
                                  work->model.class_count);
    }
    return CD_OK;
}

static cd_status upload_piece(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    updating *work = context;
    return cd_upload_rows(&work->uploads[worker], work->devices, rows, err);
}

/* Goes on to the end of the range or of a batch. */
static cd_status learn_some(updating *work, const cd_rows *rows, cd_row_range *range, cd_error *err)
{
    if (range->upload->lookup->devices != work->devices &&
        cd_upload_rows(range->upload, work->devices, rows, err) != CD_OK)
        return err->status;
    if (!work->learner)
        work->learner = cd_learner_new(work->devices, &work->model, work->options, &work->totals, err);
    const uint64_t batches = work->totals.batches;
    const size_t first = range->next;
    if (!work->learner || cd_learner_take(work->learner, range, err) != CD_OK)
        return err->status;
    const uint32_t *start = range->upload->lookup->start;
    work->rows += range->next - first;
    work->entries += start[range->next] - start[first];
    if (work->totals.batches == batches)
        return CD_OK;
    return move_if_large(work, work->rows + work->entries, err);
}

static cd_status learn_piece(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    updating *work = context;
    cd_row_numbers given;
    if (cd_row_files_read(&work->files, rows, &given, err) != CD_OK)
        return err->status;
    if (work->skipped && work->skipped[cd_rows_file(rows)])
        return CD_OK;
    if (work->is_new && cd_has_lists(rows->lists))
        return cd_fail(err, "a model of several labels or targets a row must be started by train");
    if (work->is_new && cd_input_label_names(work->stream.input)->count > 0 &&
        !cd_needs_classes(cd_losses[work->model.loss.kind].labels))
        return cd_fail(err, "the labels are strings, but the %s loss needs numbers",
                       cd_losses[work->model.loss.kind].name);
    cd_row_range range = {&work->uploads[worker], rows, given.weights, given.offsets, 0, 0};
    while (range.next < rows->count) {
        if (range.next == range.end && check_labels(work, rows, &range, err) != CD_OK)
            return err->status;
        if (range.next == range.end) /* at a bad row */
            range.end = ++range.next;
        else if (learn_some(work, rows, &range, err) != CD_OK)
            return err->status;
    }
    return CD_OK;
}

static cd_status start_from_table(updating *work, cd_error *err)
{
    const cd_options *options = work->call->options;
    cd_model *model = &work->model;
    if (!options->given[OPT_LOSS] && cd_input_label_names(work->stream.input)->count > 2)
        model->loss.kind = CD_SOFTMAX;
    model->needs_offsets |= cd_has_offset_column(model->encoding);
    return cd_check_table_loss(options, model->encoding, model->loss.kind, err);
}

/* Strings are listed by their places among the caller's names, and read as those among the input's. */
static cd_status add_listed_classes(updating *work, cd_error *err)
{
    const cd_data *data = &work->call->options->data;
    const cd_name_list *given = data->labels.names, *read = cd_input_label_names(work->stream.input);
    for (size_t i = 0; i < data->classes.count && err->status == CD_OK; i++) {
        double label = data->classes.array[i];
        if (given && given->count > 0) {
            const char *name = label >= 0 && label < given->count ? given->names[(int)label] : NULL;
            if (!name || (label = cd_name_list_find(read, name, strlen(name))) == CD_NO_NAME)
                return cd_fail_usage(err, "a class is not the position of a name");
        }
        if (is_new_class(work, label))
            cd_class_add(&work->finder, label, err);
    }
    return err->status;
}

static cd_status learn(updating *work, cd_error *err)
{
    const cd_options *options = work->call->options;
    work->stream.model = work->is_new ? NULL : &work->model;
    work->stream.learner = &work->model;
    if (cd_check_offsets(options, &work->model, err) != CD_OK ||
        cd_row_files_open(&work->files, &options->data, NULL, 0, err) != CD_OK ||
        cd_row_stream_open(&work->stream, work->call, 1, err) != CD_OK)
        return err->status;
    const cd_input *input = work->stream.input;
    if (work->is_new && work->model.encoding && start_from_table(work, err) != CD_OK)
        return err->status;
    if (work->is_new && add_listed_classes(work, err) != CD_OK)
        return err->status;
    if (options->once && cd_once_sort_files(work->call, input, &work->model, &work->skipped,
                                            &work->skipped_count, err) != CD_OK)
        return err->status;
    if (work->skipped_count == cd_input_file_count(input))
        return cd_call_await(work->call, work->stream.devices, err);
    work->devices = work->stream.stand_in ? work->stream.stand_in : work->stream.devices;
    work->uploads = cd_allocate((size_t)options->threads, sizeof *work->uploads, err);
    if (!work->uploads || move_if_large(work, 0, err) != CD_OK)
        return err->status;

    if (cd_row_stream_read(&work->stream, &(cd_row_sink){work, upload_piece, learn_piece}, err) != CD_OK ||
        cd_row_files_finish(&work->files, err) != CD_OK)
        return err->status;
    cd_phase(work->call->events, "export");
    if (work->model.encoding &&
        cd_tabular_add_names(cd_tabular_of(input), work->model.encoding, err) != CD_OK)
        return err->status;
    if (work->is_new)
        work->model.matrix_columns = cd_input_matrix_columns(input);
    if (work->is_new && work->model.encoding)
        cd_say_columns(work->call, work->model.encoding, err);
    if (work->learner && cd_learner_finish(work->learner, err) != CD_OK)
        return err->status;
    cd_phase_add(work->call->events, "pull", work->totals.pull_seconds);
    cd_phase_add(work->call->events, "push", work->totals.push_seconds);
    return cd_call_await(work->call, work->stream.devices, err);
}

static cd_status report(const updating *work, size_t old_keys, cd_error *err)
{
    const cd_model *model = &work->model;
    cJSON *object = cJSON_CreateObject();
    cd_json_count(object, "rows", work->rows);
    cd_json_count(object, "bad_rows", cd_input_bad_rows(work->stream.input).count);
    cd_json_count(object, "skipped_files", work->skipped_count);
    cd_json_count(object, "entries", work->entries);
    cd_json_count(object, "batches", work->totals.batches);
    cd_json_count(object, "features", model->count);
    cd_json_count(object, "new_features", model->count - old_keys);
    cd_json_count(object, "nonzeros", cd_model_nonzeros(model));
    cd_json_text(object, "loss", cd_losses[model->loss.kind].name);
    cd_json_number(object, "alpha", model->alpha);
    cd_json_number(object, "lambda", model->lambda);
    cd_json_number(object, "eta", model->eta);
    cd_json_number(object, "progressive_loss", work->totals.loss / work->totals.weight);
    cd_json_number(object, "total_weight", model->total_weight);
    if (work->guard.compared) {
        cd_json_number(object, "old_valid_loss", work->guard.old_loss);
        cd_json_number(object, "valid_loss", work->guard.new_loss);
    }
    cd_json_text(object, "device", work->stream.devices->backend->name);
    cd_phases_to_json(work->call->events, object);
    return cd_report(work->call->events, object, work->call->options->json ? CD_PRINT_JSON : CD_PRINT_NOTHING,
                     err);
}

/* Putting the model in place comes last, so that any failure leaves the old one. */
static cd_status save(updating *work, size_t old_keys, cd_error *err)
{
    const char *path = work->call->options->model;
    if (work->totals.weight == 0 && work->is_new && work->call->result)
        return cd_fail(err, "there are no rows to start a model from");
    if (work->totals.weight == 0) {
        cd_inform(work->call->events, "there are no rows to learn from, so %s was not written", path);
        return report(work, old_keys, err);
    }
    const cd_name_list *names = cd_input_label_names(work->stream.input);
    if (work->is_new && work->finder.met < 2 && (work->model.loss.kind == CD_SOFTMAX || names->count > 0))
        return cd_fail(err, "a new %s model needs two classes, and every label is %s",
                       cd_losses[work->model.loss.kind].name,
                       cd_describe_label(names, work->finder.first).text);
    if ((work->is_new && cd_model_take_names(&work->model, names, err) != CD_OK) ||
        cd_guard_check(&work->guard, &work->model, err) != CD_OK)
        return err->status;
    if (work->call->result)
        return cd_model_check(&work->model, err) == CD_OK ? report(work, old_keys, err) : err->status;
    cd_phase(work->call->events, "write");
    cd_output *output;
    if (cd_model_stage(path, &work->model, NULL, &output, err) == CD_OK &&
        report(work, old_keys, err) == CD_OK && cd_output_commit(output, err) == CD_OK) {
        cd_inform(work->call->events,
                  "learned %" PRIu64 " rows in %" PRIu64 " batches; progressive loss %.6g", work->rows,
                  work->totals.batches, work->totals.loss / work->totals.weight);
        cd_inform(work->call->events, "wrote %s: %zu keys, %zu of them new", path, work->model.count,
                  work->model.count - old_keys);
    }
    cd_output_close(output);
    return err->status;
}

cd_status cd_update(cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    updating work = {.call = call,
                     .finder = {.model = &work.model},
                     .options = {(uint32_t)options->batch_size, options->verbose}};
    cd_phase(call->events, "read_model");
    if (cd_update_open(call, &work.lock, &work.model, &work.is_new, err) == CD_OK) {
        const size_t old_keys = work.model.count;
        if (cd_guard_start(&work.guard, call, work.is_new ? NULL : &work.model, err) == CD_OK &&
            learn(&work, err) == CD_OK && save(&work, old_keys, err) == CD_OK) {
            if (call->result) {
                *call->result = work.model;
                work.model = (cd_model){0};
            }
            cd_done(call);
        }
    }
    cd_learner_free(work.learner);
    for (int worker = 0; work.uploads && worker < options->threads; worker++)
        cd_uploaded_rows_free(&work.uploads[worker]);
    free(work.uploads);
    free(work.skipped);
    cd_model_free(&work.guard.old);
    cd_row_stream_close(&work.stream);
    cd_row_files_close(&work.files);
    cd_model_free(&work.model);
    cd_lock_release(work.lock);
    return err->status;
}
