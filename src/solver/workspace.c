#include "solver/workspace.h"

#include "device/stage.h"

typedef struct {
    char *memory; /* NULL while only measuring */
    size_t used;
} carver;

static void *carve(carver *from, size_t count, size_t size)
{
    void *part = from->memory ? from->memory + from->used : NULL;
    from->used += cd_round_up(count * size, 256);
    return part;
}

#define CARVE(pointer, count) ((pointer) = carve(&from, count, sizeof *(pointer)))

static size_t lay_out(cd_workspace *space, char *memory, int past_steps)
{
    const size_t rows = (size_t)space->columns.x.rows, columns = (size_t)space->columns.x.count,
                 segments = (size_t)space->columns.x.segments;
    const size_t outputs = (size_t)space->columns.outputs,
                 slots = (size_t)cd_total_slots(space->columns.outputs);
    carver from = {memory, 0};

    CARVE(space->rows.pass, 1);
    CARVE(space->row_totals, slots);
    CARVE(space->column_totals, slots);
    CARVE(space->bins, CD_BINS + 1);
    CARVE(space->searches, CD_SEARCH_DIGITS + 1);
    CARVE(space->starts, 1);

    CARVE(space->rows.target, rows);
    CARVE(space->rows.pairs, rows);
    CARVE(space->rows.xd, rows);
    CARVE(space->rows.margin, outputs * rows);
    CARVE(space->rows.change, outputs * rows);
    CARVE(space->rows.theta, outputs * rows);
    CARVE(space->rows.curvature, outputs * rows);
    CARVE(space->rows.earlier_rivals, outputs > 1 ? rows : 0);
    CARVE(space->rows.rivals, outputs > 1 ? rows : 0);

    double **of_weights[] = {&space->columns.w,        &space->columns.trial,     &space->columns.direction,
                             &space->columns.gradient, &space->columns.magnitude, &space->columns.diagonal,
                             &space->columns.mean};
    for (size_t i = 0; i < CD_LENGTH(of_weights); i++)
        CARVE(*of_weights[i], outputs * columns);
    CARVE(space->columns.step, columns);
    CARVE(space->columns.largest, columns);
    CARVE(space->columns.moments, columns);
    CARVE(space->columns.resting, columns);
    CARVE(space->columns.head_slot, columns);
    CARVE(space->columns.priority, columns);
    CARVE(space->segment_moments, segments);
    CARVE(space->packed_moments, space->columns.x.total_length ? 3 * columns : 0);

    CARVE(space->segments_by_row, segments);
    CARVE(space->of_pass.columns, columns);
    CARVE(space->of_pass.segments, segments);
    CARVE(space->of_newton.columns, columns);
    CARVE(space->of_newton.segments, segments);
    CARVE(space->sort_keys, CD_MAX(columns, segments));
    CARVE(space->sorted_keys, CD_MAX(columns, segments));
    CARVE(space->items, CD_MAX(columns, segments));

    for (int step = 0; step < past_steps; step++) {
        CARVE(space->columns.past_steps[step], outputs * columns);
        CARVE(space->rows.past_changes[step], outputs * rows);
    }
    return from.used;
}

size_t cd_workspace_bytes(const cd_columns *x, int outputs)
{
    cd_workspace shape = {.columns = {.x = *x, .outputs = outputs}};
    return lay_out(&shape, NULL, 0);
}

size_t cd_past_step_bytes(const cd_columns *x, int outputs)
{
    cd_workspace shape = {.columns = {.x = *x, .outputs = outputs}};
    return lay_out(&shape, NULL, 1) - lay_out(&shape, NULL, 0);
}

void cd_workspace_open(cd_workspace *space, cd_queue *queue, const cd_columns *x, int outputs, int past_steps)
{
    *space = (cd_workspace){.queue = queue,
                            .rows = {.count = x->rows, .outputs = outputs},
                            .columns = {.x = *x, .outputs = outputs}};
    space->memory = cd_device_zeros(queue, lay_out(space, NULL, past_steps), 1);
    lay_out(space, space->memory, past_steps);
    space->columns.pass = space->rows.pass;

    cd_run_list_segments(queue, &(cd_list_segments_args){*x, space->sort_keys, space->items}, x->segments);
    queue->backend->sort(queue, space->sort_keys, space->items, space->sorted_keys, space->segments_by_row,
                         x->segments, cd_bits_for((uint64_t)x->rows));
    space->columns.block =
        (cd_block){.columns = {NULL, 0, x->count}, .segments = {space->segments_by_row, 0, x->segments}};
}

void cd_workspace_close(cd_workspace *space)
{
    void *arrays[] = {space->memory,
                      space->validation_weight,
                      space->rows.weight,
                      space->rows.offset,
                      space->rows.anchor,
                      space->columns.penalties.factor,
                      space->columns.penalties.deviation,
                      space->columns.penalties.low,
                      space->columns.penalties.high};
    for (size_t i = 0; space->queue && i < CD_LENGTH(arrays); i++)
        space->queue->backend->release(space->queue, arrays[i]);
}
