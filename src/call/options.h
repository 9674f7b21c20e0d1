/* A call's options, parsed. Each is one name here, one field, and one entry in api/option_table.c. */
#pragma once

#include "base/limits.h"
#include "features/table.h"
#include "model/loss.h"

typedef enum {
    CD_TRAIN,
    CD_PREDICT,
    CD_EVAL,
    CD_DUMP,
    CD_INFO,
    CD_CONVERT,
    CD_UPDATE,
    CD_PULL,
    CD_COMMAND_COUNT
} cd_command;

/* In the order of --help. */
typedef enum {
    OPT_LOSS,
    OPT_POWER,
    OPT_DELTA,
    OPT_QUANTILE,
    OPT_THETA,
    OPT_ONE_VS_REST,
    OPT_MULTI_LABEL,
    OPT_ALPHA,
    OPT_LAMBDA,
    OPT_COST,
    OPT_NO_BIAS,
    OPT_STANDARDIZE,
    OPT_PENALTY_FACTORS,
    OPT_BOUNDS,
    OPT_POSITIVE,
    OPT_SELECTOR,
    OPT_TOP_K,
    OPT_SEED,
    OPT_ETA,
    OPT_TOL,
    OPT_GAP,
    OPT_MAX_PASSES,
    OPT_MAX_SECONDS,
    OPT_PASSES,
    OPT_CLASSIC,
    OPT_INIT,
    OPT_CHECKPOINT,
    OPT_SPLIT,
    OPT_ALONE,
    OPT_CREATE,
    OPT_ONCE,
    OPT_BATCH_SIZE,
    OPT_PATH,
    OPT_L1_RATIO,
    OPT_PATH_MIN,
    OPT_CV,
    OPT_FOLDS,
    OPT_VALID,
    OPT_VALID_LABELS,
    OPT_VALID_WEIGHTS,
    OPT_VALID_OFFSETS,
    OPT_PICK,
    OPT_WEIGHTS,
    OPT_CLASS_WEIGHT,
    OPT_OFFSETS,
    OPT_NO_OFFSETS,
    OPT_LABELS,
    OPT_NO_LABELS,
    OPT_WEIGHTED_LABELS,
    OPT_PADDING_KEY,
    OPT_BAD_ROWS,
    OPT_MAX_UNKNOWN,
    OPT_RELOAD,
    OPT_TENSOR,
    OPT_TARGET, /* From here they shape an encoding, */
    OPT_FEATURES,
    OPT_IGNORE,
    OPT_NUMERIC,
    OPT_CATEGORICAL,
    OPT_TEXT,
    OPT_DATE,
    OPT_CROSS,
    OPT_BINS,
    OPT_SPLINE,
    OPT_KNOTS,
    OPT_REFERENCE,
    OPT_POSITIVE_LABEL,
    OPT_WEIGHT_COLUMN,
    OPT_OFFSET_COLUMN,
    OPT_EXPOSURE,
    OPT_FOLD_COLUMN,
    OPT_SEPARATOR, /* and from here they say how a table is read or written. */
    OPT_DECIMAL,
    OPT_DATE_FORMAT,
    OPT_QUOTE,
    OPT_ENCODING,
    OPT_COLUMNS,
    OPT_MISSING,
    OPT_KEEP,
    OPT_WRITE_NAMES,
    OPT_VERBATIM,
    OPT_TYPE,
    OPT_COMMENTS,
    OPT_BY_SLOT,
    OPT_EXPLAIN,
    OPT_THRESHOLD,
    OPT_PER_CLASS,
    OPT_CALIBRATION,
    OPT_BY,
    OPT_TOP,
    OPT_CLASS,
    OPT_SORT,
    OPT_NAMES,
    OPT_FORMAT,
    OPT_SUM,
    OPT_MEAN,
    OPT_EXTENDED,
    OPT_OUTPUT,
    OPT_TO,
    OPT_COMPACT,
    OPT_SUMMARY,
    OPT_ERRORS,
    OPT_CLUSTER,
    OPT_PATH_WEIGHTS,
    OPT_PLOT,
    OPT_JSON,
    OPT_MODEL,
    OPT_DEVICE,
    OPT_GPUS,
    OPT_N_GPUS,
    OPT_GPU_ID,
    OPT_GPU_MEMORY,
    OPT_THREADS,
    OPT_SILENT,
    OPT_VERBOSE,
    OPT_HELP,
    OPT_VERSION,
    OPT_COUNT
} cd_option_id;

typedef enum { CD_PICK_BEST, CD_PICK_1SE } cd_pick;
typedef enum { CD_TYPE_RESPONSE, CD_TYPE_MARGIN, CD_TYPE_LABEL } cd_prediction_type;
typedef enum { CD_FORMAT_TEXT, CD_FORMAT_JSON, CD_FORMAT_XGBOOST, CD_FORMAT_LIBLINEAR } cd_dump_format;
typedef enum { CD_SORT_BY_KEY, CD_SORT_BY_WEIGHT, CD_SORT_BY_IMPORTANCE } cd_sort;
typedef enum { CD_CLASSICAL_ERRORS, CD_ROBUST_ERRORS } cd_errors;
typedef enum { CD_REFUSE_BAD_ROWS, CD_SKIP_BAD_ROWS } cd_bad_row_choice;
typedef enum { CD_TO_CSC, CD_TO_SVM } cd_data_format;

/* Some rows, and the numbers that go with them. With no paths, arrays or frame, they are standard input. */
typedef struct {
    char **paths;
    size_t count;
    const cd_matrix_arrays *arrays;
    const struct cd_frame *frame;
    cd_label_source labels;
    cd_numbers classes; /* has a name if the labels are known to be classes, and may then list them */
    cd_numbers weights, offsets, folds;
} cd_data;

typedef struct {
    int count; /* CD_ALL_GPUS for `all` */
    int ids[CD_MAX_SHARDS];
} cd_gpu_list;

/* Every value is in its range and every given option belongs to the command. An option that was left out
 * holds the table's default, or else 0 or NULL. Strings are borrowed. */
typedef struct {
    cd_command command;
    cd_data data, valid;
    const char *given[OPT_COUNT]; /* the option's name, or NULL if it was left out */

    int loss; /* a cd_loss_kind */
    double loss_parameters[CD_LOSS_COUNT], alpha, lambda, cost;
    bool one_vs_rest, multi_label, no_bias, standardize, positive;
    const char *penalty_factors, *bounds;

    int selector; /* a position in cd_selectors */
    uint64_t top_k, seed;
    double eta, tol, gap, max_seconds;
    int max_passes, passes, batch_size;
    bool classic, alone, create, once;
    const char *init, *checkpoint;

    int path, cv;
    int pick; /* a cd_pick */
    double l1_ratio, path_min;

    const char *class_weight;
    bool no_offsets, no_labels, weighted_labels;
    uint64_t padding_key; /* a negative one is sign-extended */
    int bad_rows;         /* a cd_bad_row_choice */
    double max_unknown;
    bool reload;
    const char *tensor;
    cd_table_options table;
    const char *write_names;

    int type;   /* a cd_prediction_type */
    int format; /* a cd_dump_format */
    int to;     /* a cd_data_format */
    double threshold;
    uint64_t top;
    int errors; /* a cd_errors */
    int calibration, explain;
    int sort; /* a cd_sort */
    const char *only_class;
    bool compact;
    bool comments, by_slot, per_class, summary, sum, mean, extended, json;
    const char *names, *output, *path_weights, *plot;

    const char *model;
    int device; /* a cd_device_choice */
    cd_gpu_list gpus;
    int n_gpus, gpu_id;
    uint64_t gpu_memory; /* bytes */
    int split;           /* a cd_split */
    int threads;         /* at least 1 by the time a command runs */
    bool silent, verbose, help, version;
} cd_options;

static inline bool cd_is_in_memory(const cd_data *data)
{
    return data->arrays || data->frame;
}

/* Whether the options ask for a fit with no penalty at all. */
static inline bool cd_options_unpenalised(const cd_options *options)
{
    const char *const *given = options->given;
    const bool chooses =
        given[OPT_PATH] || given[OPT_CV] || given[OPT_FOLDS] || given[OPT_FOLD_COLUMN] || given[OPT_VALID];
    return (given[OPT_ALPHA] || given[OPT_LAMBDA] || (options->summary && !chooses)) && !given[OPT_COST] &&
           options->alpha == 0 && options->lambda == 0;
}

/* Bad usage if both were given. */
static inline cd_status cd_options_exclude(const cd_options *options, cd_option_id one, cd_option_id other,
                                           cd_error *err)
{
    const char *const *given = options->given;
    return given[one] && given[other]
               ? cd_fail_usage(err, "--%s and --%s cannot be used together", given[one], given[other])
               : CD_OK;
}
