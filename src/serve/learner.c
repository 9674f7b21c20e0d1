#include "serve/learner.h"

#include "core/host.h"
#include "serve/ftrl_state.h"
#include "stages/run.h"
#include "table/table.h"

#include <stdlib.h>

/* A growing batch holds this share of the weight before it. docs/online.md has the measurements. */
enum { BATCH_SHARE = 256, MOST_BATCH_ROWS = 16384, MOST_BATCH_MARGINS = 1 << 20 };

typedef struct {
    cd_buffer start, keys, values, examples, products, slopes;
    cd_ftrl_cell *bias;
    cd_exact_sums *totals;
    double *loss;
} learner_shard;

struct cd_learner {
    cd_team *team;
    cd_model *model;
    cd_learner_options options;
    cd_learner_totals *totals;
    cd_table *table;
    cd_lookup *batch;
    double batch_weight;
    learner_shard shards[CD_MAX_SHARDS];
};

cd_status cd_feed_upload(cd_feed *feed, cd_team *team, const cd_rows *rows, cd_error *err)
{
    if (feed->lookup && feed->lookup->team != team)
        cd_feed_free(feed);
    if (!feed->lookup)
        feed->lookup = cd_lookup_new(team, true, err);
    if (!feed->lookup || cd_lookup_upload(feed->lookup, rows, err) != CD_OK)
        return err->status;
    /* The queues follow the learner's, so after this wait it has read the last piece's examples. */
    if (cd_lookup_finish(feed->lookup, err) != CD_OK)
        return err->status;
    cd_queue *queue = feed->lookup->shards[0].queue;
    cd_buffer_pinned(queue, &feed->examples, rows->count * sizeof(cd_example));
    return cd_error_pass(err, &queue->error);
}

void cd_feed_free(cd_feed *feed)
{
    if (feed->lookup)
        cd_buffer_free(feed->lookup->shards[0].queue, &feed->examples);
    cd_lookup_free(feed->lookup);
    *feed = (cd_feed){0};
}

static cd_status load_model(cd_learner *learner, cd_error *err)
{
    const cd_model *model = learner->model;
    const size_t outputs = (size_t)model->outputs;
    cd_ftrl_cell *cells = cd_ftrl_cells_of(model, learner->options.eta, err);
    if (!cells)
        return err->status;
    const cd_table_content content = {model->count, outputs * sizeof *cells / sizeof(double), sizeof(double),
                                      model->keys, cells};
    learner->table = cd_table_new(learner->team, &content, err);
    for (int s = 0; s < learner->team->count; s++) {
        cd_queue *queue = learner->team->queues[s];
        learner_shard *shard = &learner->shards[s];
        shard->bias = cd_device_copy_of(queue, cells + model->count * outputs, outputs * sizeof *cells);
        shard->totals = cd_device_zeros(queue, 1, sizeof *shard->totals);
        shard->loss = cd_device_zeros(queue, 1, sizeof *shard->loss);
    }
    free(cells);
    return cd_team_finish(learner->team, err);
}

cd_learner *cd_learner_new(cd_team *team, cd_model *model, cd_learner_options options,
                           cd_learner_totals *totals, cd_error *err)
{
    cd_learner *learner = cd_allocate(1, sizeof *learner, err);
    if (!learner)
        return NULL;
    *learner = (cd_learner){.team = team, .model = model, .options = options, .totals = totals};
    learner->batch = cd_lookup_new(team, false, err);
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
        .rule = cd_ftrl_rule(model, learner->options.eta),
        .loss = model->loss,
        .outputs = model->outputs,
        .fits_bias = model->fits_bias,
        .number = learner->totals->batches,
        .term_bits = cd_bits_for(CD_MAX(gathered(learner)->rows, gathered(learner)->entries)),
        .pulled = batch->pulled,
        .examples = shard->examples.memory,
        .cells = learner->table->shards[s].values.data,
        .bias = shard->bias,
        .products = cd_buffer_on_device(batch->queue, &shard->products, margins * sizeof(cd_exact_sums)),
        .slopes = cd_buffer_on_device(batch->queue, &shard->slopes, margins * sizeof(double)),
        .totals = shard->totals,
        .loss_so_far = shard->loss,
    };
}

/* Adds the time since `*since` to `*seconds`. */
static void lap(const cd_learner *learner, double *since, double *seconds)
{
    for (int s = 0; learner->options.timed && s < learner->team->count; s++)
        learner->team->backend->wait(learner->team->queues[s]);
    const double now = cd_seconds();
    *seconds += now - *since;
    *since = now;
}

static void learn_batch(cd_learner *learner)
{
    cd_team *team = learner->team;
    const int shards = team->count;
    const int64_t rows = gathered(learner)->rows, entries = gathered(learner)->entries;
    const int64_t outputs = learner->model->outputs;
    double since = cd_seconds();
    learner->totals->batches++;

    cd_table_pull_creating(learner->table, learner->batch);
    cd_learning jobs[CD_MAX_SHARDS];
    cd_exact_sums *products[CD_MAX_SHARDS];
    for (int s = 0; s < shards; s++) {
        jobs[s] = learning_on(learner, s);
        products[s] = jobs[s].products;
        cd_run_ftrl_products(team->queues[s], &jobs[s], rows * outputs);
    }
    if (cd_team_failed(team))
        return;
    cd_team_merge(team, products, (int)(rows * outputs));
    lap(learner, &since, &learner->totals->pull_seconds);

    for (int s = 0; s < shards; s++) {
        cd_run_ftrl_slopes(team->queues[s], &jobs[s], rows, jobs[s].totals);
        cd_run_ftrl_push(team->queues[s], &jobs[s], rows * outputs);
        cd_run_ftrl_apply(team->queues[s], &jobs[s], (entries + 1) * outputs);
        learner->batch->shards[s].pulled.batch = (cd_batch){0};
    }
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

/* Returns how many of the lesson's rows the batch takes. */
static size_t write_examples(cd_learner *learner, const cd_lesson *lesson)
{
    const cd_model *model = learner->model;
    cd_example *examples = lesson->feed->examples.memory;
    size_t row = lesson->next;
    for (size_t rows = gathered(learner)->rows; row < lesson->end && !is_full(learner, rows); row++, rows++) {
        const double weight = lesson->weights ? lesson->weights[row] : 1;
        const double target =
            weight > 0 ? cd_loss_target(model->loss, model->classes, model->class_count, lesson->labels[row])
                       : 0;
        examples[row] = (cd_example){target, weight, lesson->offsets ? lesson->offsets[row] : 0};
        learner->batch_weight += weight;
    }
    return row - lesson->next;
}

static void *extend(cd_queue *queue, cd_buffer *buffer, size_t kept, size_t more, size_t size)
{
    return cd_buffer_extend(queue, buffer, kept * size, (kept + more) * size);
}

static void append(cd_learner *learner, int s, const cd_lesson *lesson, uint32_t rows, uint32_t entries)
{
    learner_shard *shard = &learner->shards[s];
    cd_queue *queue = learner->team->queues[s];
    const cd_lookup *piece = lesson->feed->lookup;
    cd_batch *batch = &learner->batch->shards[s].pulled.batch;
    batch->wide_keys = true;
    batch->start = extend(queue, &shard->start, batch->rows, rows + 1, sizeof *batch->start);
    batch->keys = extend(queue, &shard->keys, batch->entries, entries, sizeof(uint64_t));
    batch->values = extend(queue, &shard->values, batch->entries, entries, sizeof *batch->values);
    const cd_appending job = {
        .piece = piece->shards[s].pulled.batch,
        .batch = *batch,
        .new_examples = (const cd_example *)lesson->feed->examples.memory + lesson->next,
        .examples = extend(queue, &shard->examples, batch->rows, rows, sizeof(cd_example)),
        .from_row = (uint32_t)lesson->next,
        .from_entry = piece->start[lesson->next],
        .rows = rows,
        .entries = entries,
    };
    cd_run_append_rows(queue, &job, CD_MAX(rows + 1, entries));
    batch->rows += rows;
    batch->entries += entries;
    if (lesson->next + rows == lesson->end)
        queue->backend->follow(piece->shards[s].queue, queue);
}

cd_status cd_learner_take(cd_learner *learner, cd_lesson *lesson, cd_error *err)
{
    const size_t rows = write_examples(learner, lesson);
    const uint32_t *start = lesson->feed->lookup->start + lesson->next;
    const uint32_t entries = start[rows] - start[0];
    if ((size_t)gathered(learner)->entries + entries > INT32_MAX ||
        (gathered(learner)->rows + rows) * (size_t)learner->model->outputs > INT32_MAX)
        return cd_fail(err, "a batch has more than %d entries or margins; lower the batch size", INT32_MAX);
    for (int s = 0; s < learner->team->count; s++)
        append(learner, s, lesson, (uint32_t)rows, entries);
    lesson->next += rows;
    if (is_full(learner, gathered(learner)->rows))
        learn_batch(learner);
    return cd_team_failed(learner->team) ? cd_team_finish(learner->team, err) : CD_OK;
}

cd_status cd_learner_finish(cd_learner *learner, cd_error *err)
{
    if (gathered(learner)->rows > 0)
        learn_batch(learner);
    cd_queue *queue = learner->team->queues[0];
    cd_ftrl_cell bias[CD_MAX_CLASSES];
    double loss;
    cd_device_read(queue, bias, learner->shards[0].bias, (size_t)learner->model->outputs * sizeof *bias);
    cd_device_read(queue, &loss, learner->shards[0].loss, sizeof loss);
    learner->totals->loss += loss;

    size_t count;
    uint64_t *keys;
    void *cells;
    if (cd_table_export(learner->table, &count, &keys, &cells, err) == CD_OK)
        cd_ftrl_store(learner->model, learner->options.eta, count, keys, cells, bias, err);
    else
        free(keys);
    free(cells);
    if (!isfinite(loss) || !isfinite(learner->model->total_weight))
        cd_fail(err, "the update overflowed: lower the step size, or rescale the labels or row weights");
    return err->status;
}

void cd_learner_free(cd_learner *learner)
{
    if (!learner)
        return;
    for (int s = 0; s < learner->team->count; s++) {
        cd_queue *queue = learner->team->queues[s];
        learner_shard *shard = &learner->shards[s];
        cd_buffer_free(queue, &shard->start);
        cd_buffer_free(queue, &shard->keys);
        cd_buffer_free(queue, &shard->values);
        cd_buffer_free(queue, &shard->examples);
        cd_buffer_free(queue, &shard->products);
        cd_buffer_free(queue, &shard->slopes);
        queue->backend->release(queue, shard->bias);
        queue->backend->release(queue, shard->totals);
        queue->backend->release(queue, shard->loss);
    }
    cd_lookup_free(learner->batch);
    cd_table_free(learner->table);
    free(learner);
}
