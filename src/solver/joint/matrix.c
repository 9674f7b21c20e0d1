/* Sparse data is kept by rows as well as by columns, so that neither product needs atomics. Dense data is one
 * matrix, stored by columns. */
#include "device/stage.h"
#include "solver/joint/state.h"

/* Of a long column's segments. Some have thousands, and those take the time. */
enum { USUAL_SEGMENTS = 256 };

size_t cd_joint_matrix_bytes(const cd_columns *x, bool is_dense)
{
    const size_t of_columns = (size_t)x->count * (sizeof(cd_column_facts) + 32);
    if (is_dense)
        return of_columns + (x->dense ? 0 : (size_t)(x->count * cd_dense_stride(x->rows)) * sizeof(float));
    return of_columns + (size_t)x->entries * (sizeof(uint32_t) + (x->value ? sizeof(float) : 0)) +
           (size_t)x->rows * (sizeof(cd_line) + sizeof(int64_t)) + (size_t)x->segments * 48;
}

static cd_lane_shape by_run_of_entries(const cd_columns *x)
{
    return (cd_lane_shape){x->segments + x->count, 1, x->entries / (x->segments + x->count), NULL};
}

static void make_rows(cd_joint *j)
{
    const cd_columns *x = &j->x;
    const cd_place_by_row_args args = {*x, cd_device_zeros(j->queue, (size_t)x->rows + 1, sizeof(int64_t)),
                                       cd_joint_zeros(j, x->entries, sizeof(uint32_t)),
                                       x->value ? cd_joint_zeros(j, x->entries, sizeof(float)) : NULL,
                                       cd_joint_zeros(j, x->rows, sizeof(cd_line))};
    cd_run_count_by_row(j->queue, &args, by_run_of_entries(x), NULL);
    j->queue->backend->scan(j->queue, args.next, x->rows + 1);
    cd_run_place_by_row(j->queue, &args, by_run_of_entries(x), NULL);
    cd_run_sort_by_column(j->queue, &args, (cd_lane_shape){x->rows, 1, 0, NULL}, NULL);
    j->queue->backend->release(j->queue, args.next);
    j->by_row = (cd_sparse_product){.lines = args.lines,
                                    .count = x->rows,
                                    .usual_length = x->entries / x->rows,
                                    .index = args.column,
                                    .value = args.value};
}

/* Leaves in `marks` how many marked columns come before each, and returns their number. */
static int64_t mark_columns(cd_joint *j, const uint8_t *wanted)
{
    int64_t count = 0;
    cd_run_mark_columns(j->queue, &(cd_mark_columns_args){j->x, wanted, j->marks},
                        (cd_lane_shape){j->x.count, 1, 0, NULL}, NULL);
    j->queue->backend->scan(j->queue, j->marks, j->x.count + 1);
    if (!cd_joint_failed(j))
        cd_device_read(j->queue, &count, j->marks + j->x.count, sizeof count);
    return count;
}

/* Segments go in the order of their first rows, so that the rows in use stay in the cache. */
static void make_column_lines(cd_joint *j)
{
    const cd_columns *x = &j->x;
    const int64_t long_count = mark_columns(j, NULL);
    cd_line *lines = cd_joint_zeros(j, x->segments + x->count, sizeof *lines);
    uint32_t *segment_out = cd_joint_zeros(j, x->segments, sizeof *segment_out);
    uint64_t *keys = cd_joint_zeros(j, 3 * x->segments, sizeof *keys);
    if (cd_joint_failed(j))
        return;
    uint32_t *items = (uint32_t *)(keys + 2 * x->segments), *by_row = items + x->segments;
    cd_run_list_segments(j->queue, &(cd_list_segments_args){*x, keys, items}, x->segments);
    j->queue->backend->sort(j->queue, keys, items, keys + x->segments, by_row, x->segments,
                            cd_bits_for((uint64_t)x->rows));
    cd_run_list_lines(j->queue, &(cd_list_lines_args){*x, j->marks, by_row, lines, segment_out},
                      (cd_lane_shape){x->segments + x->count, 1, 0, NULL}, NULL);
    j->segments = (cd_sparse_product){.lines = lines,
                                      .count = x->segments,
                                      .usual_length = CD_SEGMENT_ENTRIES,
                                      .index = x->row,
                                      .value = x->value};
    j->long_columns = (cd_sparse_product){.lines = lines + x->segments,
                                          .count = long_count,
                                          .usual_length = USUAL_SEGMENTS,
                                          .index = segment_out};
    j->short_columns = (cd_sparse_product){.lines = lines + x->segments + long_count,
                                           .count = x->count - long_count,
                                           .usual_length = 2,
                                           .index = x->row,
                                           .value = x->value};
}

void cd_open_joint_matrix(cd_joint *j, bool is_dense)
{
    const cd_columns *x = &j->x;
    j->all = j->working = (cd_joint_view){{NULL, 0, x->count}, x->dense, NULL};
    j->wanted = cd_joint_zeros(j, x->count, sizeof *j->wanted);
    j->wanted_list = cd_joint_zeros(j, x->count, sizeof *j->wanted_list);
    j->marks = cd_joint_zeros(j, x->count + 1, sizeof *j->marks);
    j->dense_stride = cd_dense_stride(x->rows);
    if (!is_dense) {
        make_rows(j);
        make_column_lines(j);
    } else if (!x->dense) {
        float *dense = cd_joint_zeros(j, x->count * j->dense_stride, sizeof *dense);
        cd_run_spread_entries(j->queue, &(cd_spread_entries_args){*x, dense, j->dense_stride},
                              by_run_of_entries(x), NULL);
        j->all.dense = j->working.dense = dense;
    }
}

void cd_copy_dense_rows(cd_joint *j, cd_copy_kind kind, cd_list columns, cd_range rows, int64_t step,
                        void *to, int64_t stride)
{
    const int64_t count = cd_divide_up(rows.end - rows.first, step);
    const cd_copy_dense_args args = {kind, j->all.dense,     j->dense_stride, columns, rows.first, count,
                                     step, j->columns.facts, j->rows,         to,      stride};
    cd_run_copy_dense(
        j->queue, &args,
        (cd_lane_shape){columns.count * cd_divide_up(count, CD_COPIED_RUN), 1, CD_COPIED_RUN, NULL}, NULL);
}

/* Dense columns are copied side by side, unless that would save little or there is no room. */
void cd_list_working_columns(cd_joint *j)
{
    const cd_list list = {j->wanted_list, 0, mark_columns(j, j->wanted)};
    cd_run_list_wanted(j->queue, &(cd_list_wanted_args){j->marks, j->wanted_list},
                       (cd_lane_shape){j->x.count, 1, 0, NULL}, NULL);
    j->working = (cd_joint_view){list, NULL, j->wanted};
    if (!j->all.dense)
        return;
    const size_t bytes = (size_t)(list.count * j->dense_stride) * sizeof(float);
    const cd_memory_use use = j->queue->backend->memory_use(j->queue);
    const size_t room = bytes > j->working_values.bytes ? 2 * bytes : 0;
    if (3 * list.count > 2 * j->x.count || room > use.limit - use.used) {
        j->queue->backend->fill(j->queue, j->wanted, 1, (size_t)j->x.count);
        j->working = j->all;
        return;
    }
    float *values = cd_buffer_on_device(j->queue, &j->working_values, bytes + 1);
    cd_copy_dense_rows(j, CD_COPY_FLOATS, list, (cd_range){0, j->x.rows}, 1, values, j->dense_stride);
    j->working.dense = values;
}

static void multiply_sparse(cd_joint *j, cd_sparse_product product, cd_sparse_kind kind, const void *in,
                            void *out)
{
    product.kind = kind;
    product.in = in;
    product.out = out;
    product.stride = j->rows.stride;
    j->queue->backend->multiply_sparse(j->queue, &product);
}

/* change = X weights, for so many rows and columns of X. */
static void multiply_by_dense(cd_joint *j, cd_precision precision, cd_factor x, int64_t rows, int64_t columns,
                              const void *weights)
{
    const int stride = j->rows.stride;
    x.turned = true;
    j->queue->backend->multiply(
        j->queue,
        &(cd_product){
            precision, rows, stride, columns, x, {weights, stride, false}, j->rows.change, stride, false});
}

/* product = X' slopes, or adds that. */
static void multiply_by_turned(cd_joint *j, cd_precision precision, cd_factor x, int64_t rows,
                               int64_t columns, const void *slopes, bool adds)
{
    const int stride = j->rows.stride;
    j->queue->backend->multiply(
        j->queue,
        &(cd_product){
            precision, columns, stride, rows, x, {slopes, stride, false}, j->columns.product, stride, adds});
}

void cd_multiply_direction(cd_joint *j, cd_joint_view view)
{
    if (view.list.count == 0) {
        j->queue->backend->fill(j->queue, j->rows.change, 0,
                                (size_t)(j->x.rows * j->rows.stride) * sizeof(float));
    } else if (view.dense) {
        const cd_pack_lanes_args args = {j->rows.stride, j->columns.direction, j->packed, NULL};
        if (view.wanted)
            cd_run_pack_lanes(j->queue, &args, cd_over_view(cd_by_lane(j, view.list.count), view), NULL);
        multiply_by_dense(j, j->precision, (cd_factor){view.dense, j->dense_stride, false}, j->x.rows,
                          view.list.count, view.wanted ? j->packed : j->columns.direction);
    } else {
        cd_sparse_product product = j->by_row;
        product.wanted_indices = view.wanted;
        multiply_sparse(j, product, CD_IN_FLOATS, j->columns.direction, j->rows.change);
    }
}

static void multiply_by_columns(cd_joint *j, const uint8_t *wanted, cd_sparse_kind kind)
{
    cd_sparse_product parts[] = {j->segments, j->short_columns, j->long_columns};
    for (size_t i = 0; i < CD_LENGTH(parts); i++)
        parts[i].wanted_owners = wanted;
    multiply_sparse(j, parts[0], kind, j->rows.change, j->columns.product);
    multiply_sparse(j, parts[1], kind, j->rows.change, j->columns.product);
    multiply_sparse(j, parts[2], kind, j->columns.product, j->columns.product);
}

void cd_multiply_slopes(cd_joint *j, cd_joint_view view, bool squares)
{
    if (view.list.count == 0)
        return;
    if (!view.dense) {
        multiply_by_columns(j, view.wanted, squares ? CD_SQUARES_IN_FLOATS : CD_IN_FLOATS);
    } else if (!squares) {
        multiply_by_turned(j, j->precision, (cd_factor){view.dense, j->dense_stride, false}, j->x.rows,
                           view.list.count, j->rows.change, false);
    } else {
        CD_FOR_TILES (j, rows) {
            cd_copy_dense_rows(j, CD_COPY_SQUARES, view.list, rows, 1, j->tile, j->tile_rows);
            multiply_by_turned(j, j->precision, (cd_factor){j->tile, j->tile_rows, false},
                               rows.end - rows.first, j->x.count,
                               j->rows.change + rows.first * j->rows.stride, rows.first > 0);
        }
    }
}

void cd_multiply_weights_exactly(cd_joint *j, cd_range rows)
{
    const int64_t count = rows.end - rows.first;
    if (j->is_at_start) {
        j->queue->backend->fill(j->queue, j->rows.change, 0,
                                (size_t)(count * j->rows.stride) * sizeof(double));
    } else if (j->all.dense) {
        const cd_pack_lanes_args args = {j->rows.stride, j->columns.w, NULL, j->columns.product};
        if (rows.first == 0)
            cd_run_pack_lanes(j->queue, &args, (cd_lane_shape){j->x.count, j->rows.stride, 0, NULL}, NULL);
        cd_copy_dense_rows(j, CD_COPY_DOUBLES, j->all.list, rows, 1, j->tile, j->tile_rows);
        multiply_by_dense(j, CD_DOUBLES, (cd_factor){j->tile, j->tile_rows, false}, count, j->x.count,
                          j->columns.product);
    } else {
        multiply_sparse(j, j->by_row, CD_FLOATS_TO_DOUBLES, j->columns.w, j->rows.change);
    }
}

void cd_multiply_tile_exactly(cd_joint *j, cd_range rows)
{
    if (!j->all.dense) {
        multiply_by_columns(j, NULL, CD_IN_DOUBLES);
        return;
    }
    cd_copy_dense_rows(j, CD_COPY_DOUBLES, j->all.list, rows, 1, j->tile, j->tile_rows);
    multiply_by_turned(j, CD_DOUBLES, (cd_factor){j->tile, j->tile_rows, false}, rows.end - rows.first,
                       j->x.count, j->rows.change, rows.first > 0);
}
