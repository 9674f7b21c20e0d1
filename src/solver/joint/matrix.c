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

static bool has_failed(const cd_joint_shard *s)
{
    return s->queue->error.status != CD_OK;
}

static cd_lane_shape by_run_of_entries(const cd_columns *x)
{
    return (cd_lane_shape){x->segments + x->count, 1, x->entries / (x->segments + x->count), NULL};
}

static void make_rows(cd_joint_shard *s)
{
    const cd_columns *x = &s->x;
    const cd_place_by_row_args args = {*x, cd_device_zeros(s->queue, (size_t)x->rows + 1, sizeof(int64_t)),
                                       cd_joint_zeros(s, x->entries, sizeof(uint32_t)),
                                       x->value ? cd_joint_zeros(s, x->entries, sizeof(float)) : NULL,
                                       cd_joint_zeros(s, x->rows, sizeof(cd_line))};
    cd_run_count_by_row(s->queue, &args, by_run_of_entries(x), NULL);
    s->queue->backend->scan(s->queue, args.next, x->rows + 1);
    cd_run_place_by_row(s->queue, &args, by_run_of_entries(x), NULL);
    cd_run_sort_by_column(s->queue, &args, (cd_lane_shape){x->rows, 1, 0, NULL}, NULL);
    s->queue->backend->release(s->queue, args.next);
    s->by_row = (cd_sparse_product){.lines = args.lines,
                                    .count = x->rows,
                                    .usual_length = x->entries / CD_MAX(x->rows, 1),
                                    .index = args.column,
                                    .value = args.value};
}

/* Leaves in `marks` how many marked columns come before each, and returns their number. */
static int64_t mark_columns(cd_joint_shard *s, const uint8_t *wanted)
{
    int64_t count = 0;
    cd_run_mark_columns(s->queue, &(cd_mark_columns_args){s->x, wanted, s->marks},
                        (cd_lane_shape){s->x.count, 1, 0, NULL}, NULL);
    s->queue->backend->scan(s->queue, s->marks, s->x.count + 1);
    if (!has_failed(s))
        cd_device_read(s->queue, &count, s->marks + s->x.count, sizeof count);
    return count;
}

/* Segments go in the order of their first rows, so that the rows in use stay in the cache. */
static void make_column_lines(cd_joint_shard *s)
{
    const cd_columns *x = &s->x;
    const int64_t long_count = mark_columns(s, NULL);
    cd_line *lines = cd_joint_zeros(s, x->segments + x->count, sizeof *lines);
    uint32_t *segment_out = cd_joint_zeros(s, x->segments, sizeof *segment_out);
    uint64_t *keys = cd_joint_zeros(s, 3 * x->segments, sizeof *keys);
    if (has_failed(s))
        return;
    uint32_t *items = (uint32_t *)(keys + 2 * x->segments), *by_row = items + x->segments;
    cd_run_list_segments(s->queue, &(cd_list_segments_args){*x, keys, items}, x->segments);
    s->queue->backend->sort(s->queue, keys, items, keys + x->segments, by_row, x->segments,
                            cd_bits_for((uint64_t)x->rows));
    cd_run_list_lines(s->queue, &(cd_list_lines_args){*x, s->marks, by_row, lines, segment_out},
                      (cd_lane_shape){x->segments + x->count, 1, 0, NULL}, NULL);
    s->segments = (cd_sparse_product){.lines = lines,
                                      .count = x->segments,
                                      .usual_length = CD_SEGMENT_ENTRIES,
                                      .index = x->row,
                                      .value = x->value};
    s->long_columns = (cd_sparse_product){.lines = lines + x->segments,
                                          .count = long_count,
                                          .usual_length = USUAL_SEGMENTS,
                                          .index = segment_out};
    s->short_columns = (cd_sparse_product){.lines = lines + x->segments + long_count,
                                           .count = x->count - long_count,
                                           .usual_length = 2,
                                           .index = x->row,
                                           .value = x->value};
}

void cd_open_joint_matrix(cd_joint *j, bool is_dense)
{
    j->all = j->working = (cd_joint_view){j->columns, false, is_dense};
    CD_FOR_JOINT_SHARDS (j, s) {
        const cd_columns *x = &s->x;
        s->wanted = cd_joint_zeros(s, x->count, sizeof *s->wanted);
        s->wanted_list = cd_joint_zeros(s, x->count, sizeof *s->wanted_list);
        s->marks = cd_joint_zeros(s, x->count + 1, sizeof *s->marks);
        s->dense = x->dense;
        s->dense_stride = cd_dense_stride(x->rows);
        if (!is_dense) {
            make_rows(s);
            make_column_lines(s);
        } else if (!x->dense) {
            float *dense = cd_joint_zeros(s, x->count * s->dense_stride, sizeof *dense);
            cd_run_spread_entries(s->queue, &(cd_spread_entries_args){*x, dense, s->dense_stride},
                                  by_run_of_entries(x), NULL);
            s->dense = dense;
        }
    }
}

void cd_copy_dense_rows(cd_joint_shard *s, cd_copy_kind kind, cd_joint_view view, cd_range rows, int64_t step,
                        void *to, int64_t stride)
{
    const int64_t count = cd_divide_up(cd_rows_in(s, rows), step);
    const cd_list columns = {view.is_listed ? s->wanted_list : NULL, 0, view.count};
    const cd_copy_dense_args args = {kind, s->dense,         s->dense_stride, columns, rows.first, count,
                                     step, s->columns.facts, s->rows,         to,      stride};
    cd_run_copy_dense(
        s->queue, &args,
        (cd_lane_shape){columns.count * cd_divide_up(count, CD_COPIED_RUN), 1, CD_COPIED_RUN, NULL}, NULL);
}

void cd_want_all_columns(cd_joint *j)
{
    CD_FOR_JOINT_SHARDS (j, s)
        s->queue->backend->fill(s->queue, s->wanted, 1, (size_t)j->columns);
    j->working = j->all;
}

/* Dense columns are copied side by side, unless that would save little or there is no room. */
void cd_list_working_columns(cd_joint *j)
{
    j->working = (cd_joint_view){0, true, j->all.is_dense};
    CD_FOR_JOINT_SHARDS (j, s) {
        j->working.count = mark_columns(s, s->wanted);
        cd_run_list_wanted(s->queue, &(cd_list_wanted_args){s->marks, s->wanted_list},
                           (cd_lane_shape){j->columns, 1, 0, NULL}, NULL);
    }
    if (!j->all.is_dense)
        return;
    const size_t bytes = (size_t)(j->working.count * cd_dense_stride(j->most_rows)) * sizeof(float);
    const bool has_room = cd_joint_has_room(j, bytes > j->shards->working_values.bytes ? 2 * bytes : 0);
    if (3 * j->working.count > 2 * j->columns || !has_room) {
        cd_want_all_columns(j);
        return;
    }
    CD_FOR_JOINT_SHARDS (j, s)
        cd_copy_dense_rows(s, CD_COPY_FLOATS, j->working, (cd_range){0, s->x.rows}, 1,
                           cd_buffer_on_device(s->queue, &s->working_values, bytes + 1), s->dense_stride);
}

static void multiply_sparse(cd_joint_shard *s, cd_sparse_product product, cd_sparse_kind kind, const void *in,
                            void *out)
{
    product.kind = kind;
    product.in = in;
    product.out = out;
    product.stride = s->rows.stride;
    s->queue->backend->multiply_sparse(s->queue, &product);
}

/* change = X weights, for so many rows and columns of X. */
static void multiply_by_dense(cd_joint_shard *s, cd_precision precision, cd_factor x, int64_t rows,
                              int64_t columns, const void *weights)
{
    const int stride = s->rows.stride;
    x.turned = true;
    if (rows > 0)
        s->queue->backend->multiply(s->queue, &(cd_product){precision,
                                                            rows,
                                                            stride,
                                                            columns,
                                                            x,
                                                            {weights, stride, false},
                                                            s->rows.change,
                                                            stride,
                                                            false});
}

/* product = X' slopes, or adds that. */
static void multiply_by_turned(cd_joint_shard *s, cd_precision precision, cd_factor x, int64_t rows,
                               int64_t columns, const void *slopes, bool adds)
{
    const int stride = s->rows.stride;
    if (rows > 0)
        s->queue->backend->multiply(s->queue, &(cd_product){precision,
                                                            columns,
                                                            stride,
                                                            rows,
                                                            x,
                                                            {slopes, stride, false},
                                                            s->columns.product,
                                                            stride,
                                                            adds});
    else if (!adds)
        s->queue->backend->fill(s->queue, s->columns.product, 0, (size_t)(columns * stride) * sizeof(double));
}

static cd_factor values_of(const cd_joint_shard *s, cd_joint_view view)
{
    return (cd_factor){view.is_listed ? s->working_values.memory : s->dense, s->dense_stride, false};
}

static void pack(const cd_joint *j, cd_joint_shard *s, cd_joint_view view, const float *from, float *to)
{
    cd_run_pack_lanes(s->queue, &(cd_pack_lanes_args){j->stride, from, to, NULL},
                      cd_over_view(cd_by_lane(j, view.count), s, view), NULL);
}

void cd_multiply_direction(cd_joint *j, cd_joint_view view)
{
    CD_FOR_JOINT_SHARDS (j, s) {
        const float *direction = s->columns.direction;
        if (view.count == 0) {
            s->queue->backend->fill(s->queue, s->rows.change, 0,
                                    (size_t)(s->x.rows * j->stride) * sizeof(float));
        } else if (view.is_dense) {
            if (view.is_listed)
                pack(j, s, view, direction, s->columns.packed);
            multiply_by_dense(s, j->precision, values_of(s, view), s->x.rows, view.count,
                              view.is_listed ? s->columns.packed : direction);
        } else {
            cd_sparse_product product = s->by_row;
            product.wanted_indices = view.is_listed ? s->wanted : NULL;
            multiply_sparse(s, product, CD_IN_FLOATS, direction, s->rows.change);
        }
    }
}

static void multiply_by_columns(cd_joint_shard *s, const uint8_t *wanted, cd_sparse_kind kind)
{
    cd_sparse_product parts[] = {s->segments, s->short_columns, s->long_columns};
    for (size_t i = 0; i < CD_LENGTH(parts); i++)
        parts[i].wanted_owners = wanted;
    multiply_sparse(s, parts[0], kind, s->rows.change, s->columns.product);
    multiply_sparse(s, parts[1], kind, s->rows.change, s->columns.product);
    multiply_sparse(s, parts[2], kind, s->columns.product, s->columns.product);
}

static void multiply_dense_squares(const cd_joint *j, cd_joint_shard *s)
{
    CD_FOR_TILES (j, rows) {
        cd_copy_dense_rows(s, CD_COPY_SQUARES, j->all, rows, 1, s->tile, j->tile_rows);
        multiply_by_turned(s, j->precision, (cd_factor){s->tile, j->tile_rows, false}, cd_rows_in(s, rows),
                           j->columns, s->rows.change + rows.first * j->stride, rows.first > 0);
    }
}

void cd_multiply_slopes(cd_joint *j, cd_joint_view view, bool squares)
{
    if (view.count == 0)
        return;
    float *products[CD_MAX_SHARDS];
    CD_FOR_JOINT_SHARDS (j, s) {
        if (!view.is_dense)
            multiply_by_columns(s, view.is_listed ? s->wanted : NULL,
                                squares ? CD_SQUARES_IN_FLOATS : CD_IN_FLOATS);
        else if (squares)
            multiply_dense_squares(j, s);
        else
            multiply_by_turned(s, j->precision, values_of(s, view), s->x.rows, view.count, s->rows.change,
                               false);
        float *packed = cd_packed_product(j, s, view);
        if (packed)
            pack(j, s, view, s->columns.product, packed);
        products[s - j->shards] = packed ? packed : s->columns.product;
    }
    cd_allreduce_floats(j->devices, products, (size_t)(view.count * j->stride));
}

void cd_multiply_weights_exactly(cd_joint *j, cd_range rows)
{
    CD_FOR_JOINT_SHARDS (j, s) {
        const int64_t count = cd_rows_in(s, rows);
        if (j->is_at_start) {
            s->queue->backend->fill(s->queue, s->rows.change, 0,
                                    (size_t)(count * j->stride) * sizeof(double));
        } else if (j->all.is_dense) {
            const cd_pack_lanes_args args = {j->stride, s->columns.w, NULL, s->columns.product};
            if (rows.first == 0)
                cd_run_pack_lanes(s->queue, &args, (cd_lane_shape){j->columns, j->stride, 0, NULL}, NULL);
            cd_copy_dense_rows(s, CD_COPY_DOUBLES, j->all, rows, 1, s->tile, j->tile_rows);
            multiply_by_dense(s, CD_DOUBLES, (cd_factor){s->tile, j->tile_rows, false}, count, j->columns,
                              s->columns.product);
        } else {
            multiply_sparse(s, s->by_row, CD_FLOATS_TO_DOUBLES, s->columns.w, s->rows.change);
        }
    }
}

void cd_multiply_tile_exactly(cd_joint *j, cd_range rows)
{
    double *products[CD_MAX_SHARDS];
    CD_FOR_JOINT_SHARDS (j, s) {
        if (j->all.is_dense) {
            cd_copy_dense_rows(s, CD_COPY_DOUBLES, j->all, rows, 1, s->tile, j->tile_rows);
            multiply_by_turned(s, CD_DOUBLES, (cd_factor){s->tile, j->tile_rows, false}, cd_rows_in(s, rows),
                               j->columns, s->rows.change, rows.first > 0);
        } else {
            multiply_by_columns(s, NULL, CD_IN_DOUBLES);
        }
        products[s - j->shards] = s->columns.product;
    }
    if (rows.end == j->most_rows)
        cd_allreduce_doubles(j->devices, products, (size_t)(j->columns * j->stride));
}
