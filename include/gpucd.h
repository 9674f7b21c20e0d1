/* gpucd: linear models on GPUs or the CPU. docs/library.md has an example, and `man gpucd` the options.
 *
 * The library prints nothing, never exits, and reads and writes numbers the same way in any locale. A context
 * serves one call at a time. Any number of threads may call at once, each with a context of its own, and may
 * share options, data and models, which no call changes. Strings are copied. Each _free accepts NULL. */
#ifndef GPUCD_H
#define GPUCD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The first four are the command's exit statuses. */
typedef enum {
    GPUCD_OK,
    GPUCD_FAILED,      /* bad data, or a failure of I/O or the device */
    GPUCD_BAD_USAGE,   /* options or arguments that are wrong, or contradict each other */
    GPUCD_UNCONVERGED, /* there is a model, but it is not proved optimal; a warning has said why */
    GPUCD_CANCELLED,
} gpucd_status;

const char *gpucd_version(void);

/* Contexts: where a call's messages, error and report go. */
typedef struct gpucd_context gpucd_context;

typedef enum {
    GPUCD_WARNING, /* this and the next two are one line of UTF-8, with no newline */
    GPUCD_NOTE,
    GPUCD_PROGRESS, /* `number` is the share that is done, or NaN if that is unknown */
    GPUCD_OUTPUT,   /* the next `size` bytes of what the command would print on standard output */
    GPUCD_FINISHED, /* only freeing memory is left, and the call will return the status `number` */
} gpucd_event;

/* Runs on any of the call's threads, one at a time. Returns 0 to go on, or else cancels the call. */
typedef int gpucd_callback(void *user, gpucd_event event, const char *text, size_t size, double number);

gpucd_context *gpucd_context_new(gpucd_callback *callback, void *user); /* `callback` may be NULL. */
void gpucd_context_free(gpucd_context *context);

/* Cancels the call that is under way, or else the next. Safe from any thread, and in a signal handler. */
void gpucd_cancel(gpucd_context *context);

/* Why the latest function failed, or "". It lasts until the context is used again. */
const char *gpucd_error(const gpucd_context *context);

/* Likewise, the results of the latest call as the JSON object that --json prints, or "". */
const char *gpucd_report(const gpucd_context *context);

/* Options: the command's, without their dashes. */
typedef struct gpucd_options gpucd_options;

gpucd_options *gpucd_options_new(void);
void gpucd_options_free(gpucd_options *options);

/* Checks and sets one, as in ("lambda", "1e-5"). A flag is "true" or "false". One that may be repeated gains
 * a value each time. NULL restores the default. */
gpucd_status gpucd_options_set(gpucd_context *context, gpucd_options *options, const char *name,
                               const char *value);
const char *gpucd_options_get(const gpucd_options *options, const char *name); /* NULL unless it is set */

/* Lists the options, by positions from 0. `field` is "name", "alias", "letter", "help", "default", "value"
 * (what the help calls it), "heading" or "repeats" ("true"). NULL is a field that the option lacks, or a
 * position past the last.
 */
const char *gpucd_option_field(size_t position, const char *field);
const char *gpucd_option_choice(size_t position, size_t choice);
int gpucd_option_applies(size_t position, const char *command); /* NULL asks about every command. */

/* Data: where rows come from. They are read anew by each call. Arrays are borrowed until gpucd_data_free. */
typedef struct gpucd_data gpucd_data;

typedef enum { GPUCD_BY_ROW, GPUCD_BY_COLUMN } gpucd_order;
typedef enum {
    GPUCD_F32,
    GPUCD_F64,
    GPUCD_I32,
    GPUCD_I64,
    GPUCD_U64,
    GPUCD_F16,
    GPUCD_BF16,
    GPUCD_I8,
    GPUCD_U8,
    GPUCD_I16,
    GPUCD_U16,
    GPUCD_U32
} gpucd_type;

/* Files or directories in any format that the command reads. No path, or "-", is standard input. */
gpucd_status gpucd_data_from_paths(gpucd_context *context, const char *const *paths, size_t count,
                                   gpucd_data **data);

/* A matrix, whose keys are its columns, from 0. Sparse is SciPy's CSR or CSC; NULL `values` are all 1. */
gpucd_status gpucd_data_from_dense(gpucd_context *context, gpucd_order order, size_t rows, size_t columns,
                                   gpucd_type type, const void *values, gpucd_data **data);
gpucd_status gpucd_data_from_sparse(gpucd_context *context, gpucd_order order, size_t rows, size_t columns,
                                    size_t entries, gpucd_type index_type, const void *indptr,
                                    const void *indices, gpucd_type type, const void *values,
                                    gpucd_data **data);

/* A dense matrix whose cell (i, j) is values[i * row_stride + j * column_stride], in the host's memory or in
 * a GPU's. It first waits for the work on all of that GPU's streams. Calls prefer that GPU to the others. */
typedef enum { GPUCD_ON_HOST, GPUCD_ON_GPU } gpucd_memory;

gpucd_status gpucd_data_from_strided(gpucd_context *context, gpucd_memory memory, size_t rows, size_t columns,
                                     ptrdiff_t row_stride, ptrdiff_t column_stride, gpucd_type type,
                                     const void *values, gpucd_data **data);

/* A table, from a stream of Arrow's C interface, which is read to its end and released. Its batches are kept,
 * not copied. Its labels are the column that the option "target" names, or else those that are set below. */
struct ArrowArrayStream;
gpucd_status gpucd_data_from_arrow(gpucd_context *context, struct ArrowArrayStream *stream,
                                   gpucd_data **data);

/* Gives each row a number: `name` is "labels", "weights", "offsets" or "folds". */
gpucd_status gpucd_data_set(gpucd_context *context, gpucd_data *data, const char *name, const double *numbers,
                            size_t count);

/* Labels that are not doubles: numbers of any type; strings as NumPy has them, each `length` bytes (GPUCD_U8)
 * or code points (GPUCD_U32) with zeros at its end; or a stream of Arrow's strings, with or without a
 * dictionary, which is read to its end and released. */
gpucd_status gpucd_data_set_label_numbers(gpucd_context *context, gpucd_data *data, gpucd_type type,
                                          const void *labels, size_t rows);
gpucd_status gpucd_data_set_label_strings(gpucd_context *context, gpucd_data *data, gpucd_type type,
                                          const void *labels, size_t rows, size_t length);
gpucd_status gpucd_data_set_label_stream(gpucd_context *context, gpucd_data *data,
                                         struct ArrowArrayStream *stream);

/* Several labels a row, in place of one. A matrix, by row, holds regression targets or, with the option
 * "multi-label", a 0 or 1 for each class. Row r's list is labels[indptr[r]] to labels[indptr[r + 1] - 1]. */
gpucd_status gpucd_data_set_label_matrix(gpucd_context *context, gpucd_data *data, gpucd_type type,
                                         const void *labels, size_t rows, size_t columns);
gpucd_status gpucd_data_set_label_lists(gpucd_context *context, gpucd_data *data, const double *labels,
                                        size_t rows, const int64_t *indptr);

/* Makes the classes strings: a label that is a number is then a position among these. A model has them in
 * byte order. */
gpucd_status gpucd_data_set_class_names(gpucd_context *context, gpucd_data *data, const char *const *names,
                                        size_t count);

/* Says that the labels are classes even if they are numbers, so that more than two take softmax by default.
 * Those in an array must then be whole. A model that gpucd_update begins has these `count` labels, which may
 * be none, before it has seen a row. */
gpucd_status gpucd_data_set_classes(gpucd_context *context, gpucd_data *data, const double *labels,
                                    size_t count);
void gpucd_data_free(gpucd_data *data);

/* Models. Loading takes gpucd's files, XGBoost's and LIBLINEAR's. Saving replaces the file whole. */
typedef struct gpucd_model gpucd_model;

gpucd_status gpucd_model_load(gpucd_context *context, const char *path, gpucd_model **model);
gpucd_status gpucd_model_save(gpucd_context *context, const gpucd_model *model, const char *path);
void gpucd_model_free(gpucd_model *model);

/* Its own arrays, and their lengths: keys ascending; "weights" [key][output], "bias" and "classes". */
const uint64_t *gpucd_model_keys(const gpucd_model *model, size_t *count);
const double *gpucd_model_numbers(const gpucd_model *model, const char *name, size_t *count);

/* The name of a class, whose label is then that position, or of a target. NULL if it has none. */
const char *gpucd_model_name(const gpucd_model *model, size_t position);

/* The features of a table's model as `dump` lists them: by name, and with weights for the raw cells. Feature
 * 0 is the bias. The weights are [feature][output], and `*count` is set to their number. gpucd_describe has
 * the columns. */
typedef struct gpucd_features gpucd_features;

gpucd_status gpucd_model_features(gpucd_context *context, const gpucd_model *model,
                                  gpucd_features **features);
const char *gpucd_feature_name(const gpucd_features *features, size_t position); /* NULL past the last */
const double *gpucd_feature_weights(const gpucd_features *features, size_t *count);
void gpucd_features_free(gpucd_features *features);

/* The calls, which do what the commands do. `options`, `valid` and `start` may be NULL. A NULL `model` or
 * `result` stands for the file that the option "model" names, which is locked while it is being replaced.
 * The caller frees `*result`, which is NULL unless the status is GPUCD_OK or GPUCD_UNCONVERGED. */
gpucd_status gpucd_train(gpucd_context *context, const gpucd_options *options, const gpucd_data *data,
                         const gpucd_data *valid, const gpucd_model *start, gpucd_model **result);

/* With a `result`, goes on from `start`, or else begins a new model. */
gpucd_status gpucd_update(gpucd_context *context, const gpucd_options *options, const gpucd_data *data,
                          const gpucd_data *valid, const gpucd_model *start, gpucd_model **result);

/* `*values` is shape[0] rows of shape[1] numbers, for gpucd_free. With NULL `values` they are sent as text.
 * Pulling gives a row for each key of each row of `keys`, or with "sum" or "mean" one for each row. */
gpucd_status gpucd_predict(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                           const gpucd_data *data, double **values, size_t shape[2]);
gpucd_status gpucd_pull(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                        const gpucd_data *keys, double **values, size_t shape[2]);
void gpucd_free(double *values);

/* `eval` and `info`, whose results are the report. Given neither a model nor data, it describes the build. */
gpucd_status gpucd_evaluate(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                            const gpucd_data *data);
gpucd_status gpucd_describe(gpucd_context *context, const gpucd_options *options, const gpucd_model *model,
                            const gpucd_data *data);

gpucd_status gpucd_dump(gpucd_context *context, const gpucd_options *options, const gpucd_model *model);
gpucd_status gpucd_convert(gpucd_context *context, const gpucd_options *options, const gpucd_data *data);

/* The rest is for a program that owns its process, as the command does.
 *
 * A command's context spells options as flags in its messages, and keeps files from colliding with standard
 * output. It maps files into memory, which is faster, but raises SIGBUS if another program cuts one short. */
gpucd_context *gpucd_command_context_new(gpucd_callback *callback, void *user);

/* For signal handlers, before the process ends. The second names the mapped file at fault, or gives NULL. */
void gpucd_remove_temporaries(void);
const char *gpucd_changed_file(const void *address);

/* Under mpirun, has the context's "train" shared by all ranks. `status` and `mistake` are the caller's
 * verdict on its own arguments, and become the context's. If any rank has a mistake or other options, the
 * first rank fails, and the others get GPUCD_CANCELLED. Leaving with a status of failure ends all ranks. */
gpucd_status gpucd_join_ranks(gpucd_context *context, const char *command, const gpucd_options *options,
                              const gpucd_data *data, gpucd_status status, const char *mistake);
void gpucd_leave_ranks(gpucd_context *context, gpucd_status status);

#ifdef __cplusplus
}
#endif
#endif
