/* Loads a binary dataset of any kind, with its labels and row weights. */
#include "io/tensor/binary_parts.h"

#include "base/limits.h"
#include "base/memory.h"
#include "io/tensor/npy.h"
#include "io/text/scan.h"

#include <stdlib.h>

/* Only a number in the header vouches for rows with no label and no entry, and each costs memory or time. */
enum { MOST_BARE_ROWS = 1 << 24 };

/* How far labels are read past the rows, to tell the user how many there are. */
enum { COUNTED_BEYOND = 1 << 16 };

static const double *take_row_weights(cd_binary *binary, const cd_tensor *tensor, cd_error *err)
{
    const size_t rows = binary->rows;
    double *numbers = cd_tensor_check_vector(tensor, rows, binary->name, err) == CD_OK
                          ? cd_pool_allocate(&binary->pool, rows, sizeof *numbers, err)
                          : NULL;
    if (!numbers)
        return NULL;
    size_t bad = rows, ones = 0;
#pragma omp parallel for num_threads(cd_threads_for(rows, binary->options->threads)) reduction(min : bad) reduction(+ : ones)
    for (size_t row = 0; row < rows; row++) {
        numbers[row] = cd_tensor_number(tensor, row) + 0.0;
        ones += numbers[row] == 1;
        if (!cd_fits_float(numbers[row]) || numbers[row] < 0)
            bad = CD_MIN(bad, row);
    }
    if (bad < rows)
        cd_fail(err, "%s: row %zu: the weight is %s", binary->name, bad + 1,
                !isfinite(numbers[bad])       ? "NaN or infinite"
                : cd_fits_float(numbers[bad]) ? "negative"
                                              : "beyond the range of a float");
    return ones == rows ? NULL : numbers;
}

/* `rows` may be CD_ANY_COUNT, for the labels to settle. */
static cd_status read_labels(cd_binary *binary, const cd_label_source *source, cd_error *err)
{
    const cd_input_options *options = binary->options;
    const bool known = binary->rows != CD_ANY_COUNT;
    const size_t most = CD_MIN(known ? binary->rows : binary->bytes + MOST_BARE_ROWS, CD_MAX_ROWS);
    const cd_label_format format = {.multi_label = options->first_field == CD_FIRST_FIELD_LABEL_LIST,
                                    .known = options->known_names,
                                    .keeps_unknown = options->bad_rows == CD_BAD_ROWS_FLAG};
    const cd_labels *labels = &binary->given;
    if (cd_labels_read(source, format, most + COUNTED_BEYOND, &binary->given, err) != CD_OK)
        return err->status;
    if (labels->rows > most && !known)
        cd_fail(err, "%s: there are more labels than %s can have rows", cd_path_name(source->name),
                binary->name);
    else if (known && binary->rows != labels->rows)
        cd_fail(err, "%s: there are %s%zu labels, but %s has %zu rows", cd_path_name(source->name),
                labels->goes_on ? "at least " : "", labels->rows, binary->name, binary->rows);
    binary->rows = labels->rows;
    return err->status;
}

static cd_status take_labels(cd_binary *binary, cd_error *err)
{
    cd_label_source own = {.name = binary->name};
    cd_tensor weights = {0};
    cd_safetensors *file = binary->file;
    if (file &&
        (cd_safetensors_find(file, "label_indptr", &own.indptr, err) != CD_OK ||
         cd_safetensors_find(file, own.indptr.data ? "label_lists" : "labels", &own.array, err) != CD_OK ||
         cd_safetensors_find(file, "row_weights", &weights, err) != CD_OK))
        return err->status;
    if (own.array.data && !own.indptr.data && binary->rows == CD_ANY_COUNT)
        binary->rows = own.array.shape[0];
    if (binary->options->labels.name || own.array.data)
        read_labels(binary, binary->options->labels.name ? &binary->options->labels : &own, err);
    else if (binary->options->needs_labels || binary->rows == CD_ANY_COUNT)
        cd_fail(err, "%s%s has no labels; give them with --%slabels FILE, one a row", binary->name,
                binary->options->arrays ? "" : ": the file", binary->options->held_out ? "valid-" : "");
    if (err->status == CD_OK && weights.data)
        binary->weights = take_row_weights(binary, &weights, err);
    if (err->status == CD_OK && binary->rows > CD_MAX_ROWS)
        cd_fail(err, "%s: it claims %zu rows, beyond the limit of %d", binary->name, binary->rows,
                CD_MAX_ROWS);
    return err->status;
}

/* Its values are checked as they are read, which spares a sweep of them. */
static cd_status take_dense(cd_binary *binary, cd_dense_rows dense, cd_error *err)
{
    if (dense.columns > CD_MAX_KEYS)
        return cd_fail(err, "%s: %zu columns are beyond the limit of %d", binary->name, dense.columns,
                       CD_MAX_KEYS);
    binary->layout = dense.by_column ? CD_DENSE_BY_COLUMN : CD_DENSE_BY_ROW;
    binary->rows = dense.rows;
    binary->width = dense.columns;
    binary->matrix.entries = dense.rows * dense.columns;
    take_labels(binary, err);
    binary->dense = dense;
    binary->dense.name = binary->name;
    binary->dense.labels = binary->given.labels;
    binary->dense.lists = binary->given.lists;
    binary->dense.weights = binary->weights;
    return err->status;
}

static cd_status take_dense_tensor(cd_binary *binary, const cd_tensor *t, bool by_column, bool big_endian,
                                   cd_error *err)
{
    if (t->rank != 2)
        return cd_fail(err, "%s: the shape of the features has %d dimension%s, but must be [rows, columns]",
                       binary->name, t->rank, t->rank == 1 ? "" : "s");
    if (t->shape[1] == 0)
        return cd_fail(err, "%s: the shape of the features has no columns", binary->name);
    return take_dense(binary,
                      (cd_dense_rows){.rows = t->shape[0],
                                      .columns = t->shape[1],
                                      .cells = t->data,
                                      .type = t->type,
                                      .by_column = by_column,
                                      .big_endian = big_endian},
                      err);
}

static cd_status load_npy(cd_binary *binary, cd_stream *stream, cd_error *err)
{
    cd_npy array;
    cd_npy_load(stream, binary->name, &array, err);
    binary->npy = array.file;
    binary->bytes = array.file.size;
    if (array.holds_strings)
        cd_fail(err, "%s: the array holds strings, which can be --labels but not features", binary->name);
    return err->status == CD_OK
               ? take_dense_tensor(binary, &array.tensor, array.by_column, array.big_endian, err)
               : err->status;
}

static cd_status load_npz(cd_binary *binary, cd_stream *stream, cd_error *err)
{
    cd_matrix_arrays tensors;
    if (cd_read_npz(stream, binary, &tensors, err) == CD_OK && take_labels(binary, err) == CD_OK)
        cd_take_matrix(binary, &tensors, err);
    return err->status;
}

static cd_status load_arrays(cd_binary *binary, const cd_matrix_arrays *arrays, cd_error *err)
{
    const cd_strided *strided = arrays->strided.backend ? &arrays->strided : NULL;
    if (strided && !(binary->dense.reader = cd_strided_open(strided, err)))
        return err->status;
    binary->rows = arrays->rows;
    if (cd_is_dense_layout(arrays->layout))
        take_dense(binary,
                   (cd_dense_rows){.rows = arrays->rows,
                                   .columns = arrays->columns,
                                   .cells = arrays->data.data,
                                   .type = arrays->data.type,
                                   .by_column = arrays->layout == CD_DENSE_BY_COLUMN,
                                   .strided = strided,
                                   .reader = binary->dense.reader},
                   err);
    else if (take_labels(binary, err) == CD_OK)
        cd_take_matrix(binary, arrays, err);
    binary->bytes = (binary->rows + binary->matrix.entries) * (sizeof(uint32_t) + sizeof(float));
    return err->status;
}

static cd_status load_columns(cd_binary *binary, cd_error *err)
{
    cd_safetensors *file = binary->file;
    cd_matrix_arrays tensors = {.layout = CD_BY_COLUMN, .columns = CD_ANY_COUNT};
    const char *rows = cd_safetensors_has(file, "labels") ? NULL : cd_safetensors_note(file, "rows");
    binary->rows = rows && cd_is_digit(*rows) ? strtoul(rows, NULL, 10) : CD_ANY_COUNT;
    if (cd_safetensors_find(file, "indptr", &tensors.indptr, err) != CD_OK ||
        cd_safetensors_find(file, "indices", &tensors.indices, err) != CD_OK ||
        cd_safetensors_find(file, "data", &tensors.data, err) != CD_OK ||
        cd_safetensors_find(file, "keys", &tensors.keys, err) != CD_OK || take_labels(binary, err) != CD_OK)
        return err->status;
    return cd_take_matrix(binary, &tensors, err);
}

static cd_status load_safetensors(cd_binary *binary, cd_stream *stream, cd_error *err)
{
    if (cd_safetensors_load(stream, binary->name, &binary->file, err) != CD_OK ||
        cd_safetensors_check_version(binary->file, CD_FORMAT_VERSION, err) != CD_OK)
        return err->status;
    binary->bytes = cd_safetensors_size(binary->file);
    if (cd_safetensors_has(binary->file, "indptr"))
        return load_columns(binary, err);
    if (cd_safetensors_has(binary->file, "ids"))
        return cd_take_padded(binary, err) == CD_OK ? take_labels(binary, err) : err->status;
    cd_tensor features;
    if (cd_safetensors_find_unaligned(binary->file, "features", &features, err) != CD_OK || features.data)
        return err->status == CD_OK ? take_dense_tensor(binary, &features, false, false, err) : err->status;
    if (cd_safetensors_has(binary->file, "weights"))
        return cd_fail(err, "%s: this is a model or a table, not data; name it with -m", binary->name);
    return cd_fail(err,
                   "%s: this safetensors file has neither \"features\" (a dense matrix), \"indptr\" "
                   "(columns) nor \"ids\" (a padded batch)",
                   binary->name);
}

cd_status cd_binary_load(cd_stream *stream, const char *name, const cd_input_options *options,
                         cd_binary **loaded, cd_error *err)
{
    *loaded = NULL;
    if (options->keep_slots)
        return cd_fail(err, "%s: binary data has no slots; they come from SLOT:KEY:VALUE text", name);
    cd_binary *binary = cd_allocate(1, sizeof *binary, err);
    if (!binary)
        return err->status;
    binary->name = name;
    binary->options = options;
    if (!stream)
        load_arrays(binary, options->arrays, err);
    else if (cd_content_of(cd_stream_head(stream), CD_HEAD_BYTES) == CD_CONTENT_ZIP)
        load_npz(binary, stream, err);
    else if (cd_content_of(cd_stream_head(stream), CD_HEAD_BYTES) == CD_CONTENT_NPY)
        load_npy(binary, stream, err);
    else
        load_safetensors(binary, stream, err);
    const bool rows_are_stored = binary->given.labels || binary->layout == CD_BY_ROW;
    if (!rows_are_stored && binary->rows > binary->matrix.entries + MOST_BARE_ROWS)
        cd_fail(err, "%s: it claims %zu rows, but has only %zu entries and no labels", name, binary->rows,
                binary->matrix.entries);
    cd_error change = {0};
    if (cd_binary_check_unchanged(binary, &change) != CD_OK)
        *err = change; /* It is the cause of whatever else seemed wrong. */
    if (err->status == CD_OK)
        *loaded = binary;
    else
        cd_binary_free(binary);
    return err->status;
}

size_t cd_binary_size(const cd_binary *binary)
{
    return binary->bytes;
}

cd_status cd_binary_columns(cd_binary *binary, const cd_host_columns **columns, cd_error *err)
{
    const cd_matrix *matrix = &binary->matrix;
    if (binary->layout != CD_BY_COLUMN || !binary->ascends)
        return CD_OK;
    const size_t most = CD_MIN(matrix->lines, matrix->entries);
    uint64_t *keys = cd_pool_allocate(&binary->pool, most, sizeof *keys, err);
    int64_t *start = cd_pool_allocate(&binary->pool, most + 1, sizeof *start, err);
    if (!keys || !start)
        return err->status;
    size_t count = 0;
    for (size_t line = 0; line < matrix->lines; line++) {
        if (matrix->start[line] < matrix->start[line + 1]) {
            keys[count++] = cd_binary_key(binary, line);
            start[count] = matrix->start[line + 1];
        }
    }
    binary->columns = (cd_host_columns){binary->rows,
                                        count,
                                        keys,
                                        start,
                                        matrix->index,
                                        matrix->values,
                                        binary->given.labels,
                                        binary->weights,
                                        binary->given.lists};
    *columns = &binary->columns;
    return CD_OK;
}

const cd_dense_rows *cd_binary_dense(const cd_binary *binary)
{
    return cd_is_dense_layout(binary->layout) ? &binary->dense : NULL;
}

const cd_name_list *cd_binary_label_names(const cd_binary *binary)
{
    return &binary->given.names;
}

cd_status cd_binary_check_unchanged(const cd_binary *binary, cd_error *err)
{
    if (!binary)
        return CD_OK;
    return binary->file ? cd_safetensors_check_unchanged(binary->file, err)
                        : cd_mapping_check(binary->npy.mapping, err);
}

void cd_binary_free(cd_binary *binary)
{
    if (!binary)
        return;
    cd_safetensors_close(binary->file);
    cd_blob_free(&binary->npy);
    cd_strided_close(binary->dense.reader);
    cd_labels_free(&binary->given);
    cd_pool_free(&binary->pool);
    free(binary);
}
