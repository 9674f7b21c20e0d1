#include "embedding/learner.h"

#include "base/memory.h"
#include "device/stage.h"
#include "embedding/ftrl_state.h"
#include "embedding/table.h"
#include "model/stream_classes.h"

#include <stdlib.h>

/* A growing batch holds this share of the weight before it. */
enum { BATCH_SHARE = 256, MOST_BATCH_ROWS = 16384, MOST_BATCH_MARGINS = 1 << 20 };

/* A batch has too few rows to fill a GPU, where one thread would wait for each entry of a row in turn. */
enum { GPU_LANES = 32 };

typedef struct {
    cd_buffer start, keys, values, examples, targets, products, margins;
    cd_ftrl rule; /* with its lists on the device */
    cd_ftrl_head *bias;
    cd_ftrl_totals *totals;
} learner_shard;

struct cd_learner {
    cd_devices *devices;
    cd_model *model;
    cd_learner_options options;
    cd_learner_totals *totals;
    cd_table *table;
    cd_lookup *batch;
    double batch_weight;
    int turn; /* which of the totals' courses is the present one */
    learner_shard shards[CD_MAX_SHARDS];
};

cd_status cd_upload_rows(cd_uploaded_rows *upload, cd_devices *devices, const cd_rows *rows, cd_error *err)
{
    if (upload->lookup && upload->lookup->devices != devices)
        cd_uploaded_rows_free(upload);
    if (!upload->lookup)
        upload->lookup = cd_lookup_new(devices, true, err);
    if (!upload->lookup || cd_lookup_upload(upload->lookup, rows, err) != CD_OK)
        return err->status;
    /* The queues follow the learner's, so after this wait it has read the last piece's examples. */
    if (cd_lookup_finish(upload->lookup, err) != CD_OK)
        return err->status;
    cd_queue *queue = upload->lookup->shards[0].queue;
    cd_buffer_pinned(queue, &upload->examples, rows->count * sizeof(cd_example));
    return cd_error_pass(err, &queue->error);
}

void cd_uploaded_rows_free(cd_uploaded_rows *upload)
{
    if (upload->lookup) {
        cd_buffer_free(upload->lookup->shards[0].queue, &upload->examples);
        cd_buffer_free(upload->lookup->shards[0].queue, &upload->targets);
    }
    cd_lookup_free(upload->lookup);
    *upload = (cd_uploaded_rows){0};
}

static cd_keyed_numbers list_on_device(cd_queue *queue, cd_keyed_numbers list, size_t width)
{
    if (list.count == 0)
        return (cd_keyed_numbers){0};
    return (cd_keyed_numbers){list.count, cd_device_copy_of(queue, list.keys, list.count * sizeof *list.keys),
                              cd_device_copy_of(queue, list.numbers, list.count * width * sizeof(double))};
}

static cd_status load_model(cd_learner *learner, cd_error *err)
{
    const cd_model *model = learner->model;
    const cd_ftrl rule = cd_ftrl_rule(model);
    const size_t bytes = cd_ftrl_row_bytes(&rule);
    char *rows = cd_ftrl_rows_of(model, err);
    if (!rows)
        return err->status;
    const cd_embedding content = {model->count, bytes / sizeof(double), model->keys,
                                  .weights = {.type = CD_F64, .data = rows}};
    const cd_ftrl_totals totals = {.course = {{model->shrinkage, model->shrinkage_curvature, 0, false}}};
    learner->table = cd_table_new(learner->devices, &content, err);
    for (int s = 0; s < learner->devices->count; s++) {
        cd_queue *queue = learner->devices->queues[s];
        learner_shard *shard = &learner->shards[s];
        shard->rule = rule;
        shard->rule.factors = list_on_device(queue, rule.factors, 1);
        shard->rule.bounds = list_on_device(queue, rule.bounds, 2);
        shard->bias = cd_device_copy_of(queue, rows + model->count * bytes, bytes);
        shard->totals = cd_device_copy_of(queue, &totals, sizeof totals);
    }
    cd_devices_finish(learner->devices, err);
    free(rows);
    return err->status;
}

cd_learner *cd_learner_new(cd_devices *devices, cd_model *model, cd_learner_options options,
                           cd_learner_totals *totals, cd_error *err)
{
    cd_learner *learner = cd_allocate(1, sizeof *learner, err);
    if (!learner)
        return NULL;
    *learner = (cd_learner){.devices = devices, .model = model, .options = options, .totals = totals};
    learner->batch = cd_lookup_new(devices, false, err);
    if (learner->batch && load_model(learner, err) == CD_OK)
        return learner;
    cd_learner_free(learner);
    return NULL;
}

static const cd_batch *gathered(const cd_learner *learner)
{
    return &learner->batch->shards[0].pulled.batch;
}

static cd_learning learning_on(cd_learner *learner, int s)
{
    const cd_model *model = learner->model;
    learner_shard *shard = &learner->shards[s];
    const cd_lookup_shard *batch = &learner->batch->shards[s];
    const size_t margins = (size_t)gathered(learner)->rows * (size_t)model->outputs;
    return (cd_learning){
        .rule = shard->rule,
        .loss = model->loss,
        .fits_bias = model->fits_bias,
        .probabilistic = cd_losses[model->loss.kind].probabilistic,
        .log_link = cd_losses[model->loss.kind].log_link,
        .counts_bias = s == 0,
        .weight_before = model->total_weight,
        .batch_weight = learner->batch_weight,
        .pulled = batch->pulled,
        .examples = shard->examples.memory,
        .targets = shard->targets.memory,
        .table = learner->table->shards[s].values.data,
        .bias = shard->bias,
        .products = cd_buffer_on_device(batch->queue, &shard->products,
                                        (margins + gathered(learner)->rows) * sizeof(cd_exact_sums)),
        .margins = cd_buffer_on_device(batch->queue, &shard->margins, margins * sizeof(cd_ftrl_margin)),
        .totals = shard->totals,
        .lanes = learner->devices->backend->is_host ? 1 : CD_MAX(GPU_LANES / model->outputs, 1),
        .turn = learner->turn,
    };
}

/* Adds the time since `*since` to `*seconds`. */
static void lap(const cd_learner *learner, double *since, double *seconds)
{
    for (int s = 0; learner->options.timed && s < learner->devices->count; s++)
        learner->devices->backend->wait(learner->devices->queues[s]);
    const double now = cd_seconds();
    *seconds += now - *since;
    *since = now;
}

static void learn_batch(cd_learner *learner)
{
    cd_devices *devices = learner->devices;
    const int shards = devices->count;
    const int64_t rows = gathered(learner)->rows, entries = gathered(learner)->entries;
    const int64_t margins = rows * learner->model->outputs;
    double since = cd_seconds();
    learner->totals->batches++;

    cd_table_pull_creating(learner->table, learner->batch);
    cd_learning jobs[CD_MAX_SHARDS];
    cd_exact_sums *products[CD_MAX_SHARDS];
    for (int s = 0; s < shards; s++) {
        jobs[s] = learning_on(learner, s);
        products[s] = jobs[s].products;
        cd_run_ftrl_keys(devices->queues[s], &jobs[s], rows * jobs[s].lanes);
        cd_run_ftrl_products(devices->queues[s], &jobs[s], margins);
    }
    if (cd_devices_failed(devices))
        return;
    cd_allreduce_totals(devices, products, (int)(margins + rows));
    lap(learner, &since, &learner->totals->pull_seconds);

    for (int s = 0; s < shards; s++) {
        cd_run_ftrl_parabolas(devices->queues[s], &jobs[s], rows, &jobs[s].totals->rows);
        cd_run_ftrl_shrinkage(devices->queues[s], &jobs[s], margins, &jobs[s].totals->shrinkage);
        cd_run_ftrl_push(devices->queues[s], &jobs[s], margins * jobs[s].lanes);
        cd_run_ftrl_propose(devices->queues[s], &jobs[s], entries + 1, products[s] + margins);
        cd_run_ftrl_changes(devices->queues[s], &jobs[s], margins);
    }
    cd_allreduce_totals(devices, products, (int)margins + 1);
    for (int s = 0; s < shards; s++) {
        for (cd_learning *job = &jobs[s]; job->round < CD_FTRL_ROUNDS; job->round++)
            cd_run_ftrl_search(devices->queues[s], job, rows, &job->totals->search[job->round]);
        cd_run_ftrl_step(devices->queues[s], &jobs[s], entries + 1);
        learner->batch->shards[s].pulled.batch = (cd_batch){0};
    }
    learner->turn = 1 - learner->turn;
    lap(learner, &since, &learner->totals->push_seconds);
    learner->model->total_weight += learner->batch_weight;
    learner->totals->weight += learner->batch_weight;
    learner->batch_weight = 0;
}

/* Judges by weight and not by a count of rows, so that the model holds all that the next run needs. */
static bool is_full(const cd_learner *learner, size_t rows)
{
    if (learner->options.batch_rows > 0)
        return rows >= learner->options.batch_rows;
    return rows >= MOST_BATCH_ROWS || rows * (size_t)learner->model->outputs >= MOST_BATCH_MARGINS ||
           (rows > 0 && learner->batch_weight * BATCH_SHARE >= learner->model->total_weight);
}

/* Those that a row has besides its example's. */
static size_t targets_per_row(const cd_model *model)
{
    return model->scheme == CD_ONE_LABEL ? 0 : (size_t)model->outputs;
}

/* Returns how many of the range's rows the batch takes. */
static size_t write_examples(cd_learner *learner, const cd_row_range *range)
{
    const cd_model *model = learner->model;
    cd_example *examples = range->upload->examples.memory;
    const double *labels = range->rows->labels;
    const size_t width = targets_per_row(model);
    double *targets = range->upload->targets.memory;
    size_t row = range->next;
    for (size_t rows = gathered(learner)->rows; row < range->end && !is_full(learner, rows); row++, rows++) {
        double weight = range->weights ? range->weights[row] : 1;
        if (weight > 0)
            weight *= cd_class_weight(model, labels[row]);
        for (size_t k = 0; k < width; k++)
            targets[row * width + k] =
                weight > 0 ? cd_target_of_row(model, labels, range->rows->lists, row, (int)k) : 0;
        const double target = weight > 0 ? cd_target_of_row(model, labels, range->rows->lists, row, 0) : 0;
        examples[row] = (cd_example){target, weight, range->offsets ? range->offsets[row] : 0};
        learner->batch_weight += weight;
    }
    return row - range->next;
}

static void *extend(cd_queue *queue, cd_buffer *buffer, size_t kept, size_t more, size_t size)
{
    return cd_buffer_extend(queue, buffer, kept * size, (kept + more) * size);
}

static void append(cd_learner *learner, int s, const cd_row_range *range, uint32_t rows, uint32_t entries)
{
    learner_shard *shard = &learner->shards[s];
    cd_queue *queue = learner->devices->queues[s];
    const cd_lookup *piece = range->upload->lookup;
    cd_batch *batch = &learner->batch->shards[s].pulled.batch;
    batch->wide_keys = true;
    batch->start = extend(queue, &shard->start, batch->rows, rows + 1, sizeof *batch->start);
    batch->keys = extend(queue, &shard->keys, batch->entries, entries, sizeof(uint64_t));
    batch->values = extend(queue, &shard->values, batch->entries, entries, sizeof *batch->values);
    const size_t width = targets_per_row(learner->model);
    const cd_appending job = {
        .piece = piece->shards[s].pulled.batch,
        .batch = *batch,
        .new_examples = (const cd_example *)range->upload->examples.memory + range->next,
        .examples = extend(queue, &shard->examples, batch->rows, rows, sizeof(cd_example)),
        .new_targets = width > 0 ? (const double *)range->upload->targets.memory + range->next * width : NULL,
        .targets =
            width > 0 ? extend(queue, &shard->targets, batch->rows, rows, width * sizeof(double)) : NULL,
        .width = (int64_t)width,
        .from_row = (uint32_t)range->next,
        .from_entry = piece->start[range->next],
        .rows = rows,
        .entries = entries,
    };
    cd_run_append_rows(queue, &job, CD_MAX(rows + 1, entries));
    batch->rows += rows;
    batch->entries += entries;
    if (range->next + rows == range->end)
        queue->backend->follow(piece->shards[s].queue, queue);
}

cd_status cd_learner_take(cd_learner *learner, cd_row_range *range, cd_error *err)
{
    cd_queue *queue = range->upload->lookup->shards[0].queue;
    const size_t targets = range->rows->count * targets_per_row(learner->model);
    if (targets > 0 && !cd_buffer_pinned(queue, &range->upload->targets, targets * sizeof(double)))
        return cd_error_pass(err, &queue->error);
    const size_t rows = write_examples(learner, range);
    const uint32_t *start = range->upload->lookup->start + range->next;
    const uint32_t entries = start[rows] - start[0];
    if ((size_t)gathered(learner)->entries + entries > INT32_MAX ||
        (gathered(learner)->rows + rows) * ((size_t)learner->model->outputs + 1) >= INT32_MAX)
        return cd_fail(err, "a batch has more than %d entries or margins; lower the batch size", INT32_MAX);
    for (int s = 0; s < learner->devices->count; s++)
        append(learner, s, range, (uint32_t)rows, entries);
    range->next += rows;
    if (is_full(learner, gathered(learner)->rows))
        learn_batch(learner);
    return cd_devices_failed(learner->devices) ? cd_devices_finish(learner->devices, err) : CD_OK;
}

cd_status cd_learner_finish(cd_learner *learner, cd_error *err)
{
    if (gathered(learner)->rows > 0)
        learn_batch(learner);
    cd_queue *queue = learner->devices->queues[0];
    cd_model *model = learner->model;
    cd_ftrl_head *bias = cd_allocate(1, learner->table->row_bytes, err);
    if (!bias)
        return err->status;
    cd_ftrl_totals totals;
    cd_device_read(queue, bias, learner->shards[0].bias, learner->table->row_bytes);
    cd_device_read(queue, &totals, learner->shards[0].totals, sizeof totals);
    const cd_ftrl_course *course = &totals.course[learner->turn];
    learner->totals->loss += course->loss;
    model->shrinkage = course->shrinkage;
    model->shrinkage_curvature = course->shrinkage_curvature;

    size_t count;
    uint64_t *keys;
    void *rows;
    if (cd_table_export(learner->table, &count, &keys, &rows, err) == CD_OK)
        cd_ftrl_store(model, count, keys, rows, bias, err);
    else
        free(keys);
    free(rows);
    free(bias);
    if (course->overflowed || !isfinite(model->total_weight))
        cd_fail(err, "the update overflowed: a value, label, offset or row weight is far out of scale");
    return err->status;
}

void cd_learner_free(cd_learner *learner)
{
    if (!learner)
        return;
    for (int s = 0; s < learner->devices->count; s++) {
        cd_queue *queue = learner->devices->queues[s];
        learner_shard *shard = &learner->shards[s];
        cd_buffer_free(queue, &shard->start);
        cd_buffer_free(queue, &shard->keys);
        cd_buffer_free(queue, &shard->values);
        cd_buffer_free(queue, &shard->examples);
        cd_buffer_free(queue, &shard->targets);
        cd_buffer_free(queue, &shard->products);
        cd_buffer_free(queue, &shard->margins);
        void *const arrays[] = {shard->bias,
                                shard->totals,
                                shard->rule.factors.keys,
                                shard->rule.factors.numbers,
                                shard->rule.bounds.keys,
                                shard->rule.bounds.numbers};
        for (size_t i = 0; i < CD_LENGTH(arrays); i++)
            queue->backend->release(queue, arrays[i]);
    }
    cd_lookup_free(learner->batch);
    cd_table_free(learner->table);
    free(learner);
}
