#include "api/option_table.h"

#include "model/loss.h"
#include "solver/descent/selector.h"

#include <limits.h>

enum {
    TRAIN = 1 << CD_TRAIN,
    PREDICT = 1 << CD_PREDICT,
    EVAL = 1 << CD_EVAL,
    DUMP = 1 << CD_DUMP,
    INFO = 1 << CD_INFO,
    CONVERT = 1 << CD_CONVERT,
    UPDATE = 1 << CD_UPDATE,
    PULL = 1 << CD_PULL,
    LEARNERS = TRAIN | UPDATE,
    ENCODERS = LEARNERS | INFO | CONVERT,
    READERS = LEARNERS | PREDICT | EVAL | INFO | CONVERT,
    ALL = (1 << CD_COMMAND_COUNT) - 1,
};

const char *const cd_command_names[CD_COMMAND_COUNT] = {
    [CD_TRAIN] = "train", [CD_PREDICT] = "predict", [CD_EVAL] = "eval",     [CD_DUMP] = "dump",
    [CD_INFO] = "info",   [CD_CONVERT] = "convert", [CD_UPDATE] = "update", [CD_PULL] = "pull",
};

static const char *loss_name(size_t position)
{
    return position < CD_LOSS_COUNT ? cd_losses[position].name : NULL;
}

static const char *selector_name(size_t position)
{
    return position < cd_selector_count ? cd_selectors[position].name : NULL;
}

/* The names are in the order of their enum. */
#define CHOICES(function, ...)                                                                               \
    static const char *function(size_t position)                                                             \
    {                                                                                                        \
        static const char *const names[] = {__VA_ARGS__};                                                    \
        return position < CD_LENGTH(names) ? names[position] : NULL;                                         \
    }

CHOICES(pick_name, "best", "1se")
CHOICES(type_name, "response", "margin", "label")
CHOICES(dump_format_name, "text", "json", "xgboost", "liblinear")
CHOICES(data_format_name, "csc", "svm")
CHOICES(sort_name, "key", "weight", "importance")
CHOICES(errors_name, "classical", "robust")
CHOICES(bad_rows_name, "error", "skip")
CHOICES(split_name, "auto", "columns", "rows")
CHOICES(device_name, "auto", "cpu", "gpu")

/* clang-format off */
#define OPTION(name_, commands_, kind_, field, value_, help_) \
    .name = (name_), .commands = (commands_), .kind = (kind_), .offset = offsetof(cd_options, field), \
    .size = sizeof(((cd_options *)0)->field), .value = (value_), .help = (help_)
#define FROM_TO(low_, high_) .range = {.low = (low_), .high = (high_)}
#define BETWEEN(low_, high_) .range = {.low = (low_), .high = (high_), .without_low = true, .without_high = true}
#define NOT_NEGATIVE FROM_TO(0, INFINITY)
#define POSITIVE BETWEEN(0, INFINITY)

const cd_option cd_option_table[OPT_COUNT] = {
    [OPT_LOSS] = {OPTION("loss", LEARNERS, CD_VALUE_CHOICE, loss, NULL,
        "What to minimise. If left out, train takes that of --init, or else logistic for two distinct labels, "
        "softmax for more strings and squared for more numbers; update takes the model's, or logistic for a new one."),
        .choice = loss_name, .heading = "The objective"},
    [OPT_POWER] = {OPTION("power", LEARNERS, CD_VALUE_REAL, loss_parameters[CD_TWEEDIE], "X",
        "Tweedie's power, between 1 and 2."),
        BETWEEN(1, 2), .fallback = "1.5"},
    [OPT_DELTA] = {OPTION("delta", LEARNERS, CD_VALUE_REAL, loss_parameters[CD_HUBER], "X",
        "The error at which Huber's loss turns from squared to straight."),
        POSITIVE, .fallback = "1"},
    [OPT_QUANTILE] = {OPTION("quantile", LEARNERS, CD_VALUE_REAL, loss_parameters[CD_QUANTILE], "Q",
        "The quantile to predict, between 0 and 1."),
        BETWEEN(0, 1), .fallback = "0.5"},
    [OPT_THETA] = {OPTION("theta", LEARNERS, CD_VALUE_REAL, loss_parameters[CD_NEGATIVE_BINOMIAL], "X",
        "The negative binomial's variance is mean + mean^2 / X."),
        POSITIVE, .fallback = "1"},
    [OPT_ONE_VS_REST] = {OPTION("one-vs-rest", TRAIN, CD_VALUE_FLAG, one_vs_rest, NULL,
        "Fit a two-class model for each class, with logistic (the default), squared_hinge or hinge.")},
    [OPT_MULTI_LABEL] = {OPTION("multi-label", READERS, CD_VALUE_FLAG, multi_label, NULL,
        "Labels are lists, as in 1,3 2:1, and a row may have none. Fits a two-class model for each label. "
        "Commands that use such a model need not be told.")},
    [OPT_ALPHA] = {OPTION("alpha", LEARNERS, CD_VALUE_REAL, alpha, "X",
        "The L1 penalty, X |w|_1. If left out, train takes 0 and update the model's."),
        NOT_NEGATIVE, .alias = "reg-alpha"},
    [OPT_LAMBDA] = {OPTION("lambda", LEARNERS, CD_VALUE_REAL, lambda, "X",
        "The L2 penalty, X/2 |w|_2^2. If left out, train takes 0 with --alpha and 1 / total row weight "
        "without, but for --summary; update takes the model's."),
        NOT_NEGATIVE, .alias = "reg-lambda"},
    [OPT_COST] = {OPTION("cost", TRAIN, CD_VALUE_REAL, cost, "C",
        "LIBLINEAR's and scikit-learn's C: sets lambda to 1 / (C times the total row weight)."),
        POSITIVE},
    [OPT_NO_BIAS] = {OPTION("no-bias", LEARNERS, CD_VALUE_FLAG, no_bias, NULL,
        "Fit no bias.")},
    [OPT_STANDARDIZE] = {OPTION("standardize", TRAIN, CD_VALUE_FLAG, standardize, NULL,
        "Penalise weights as if each column had unit variance. The model is on the original scale.")},
    [OPT_PENALTY_FACTORS] = {OPTION("penalty-factors", TRAIN, CD_VALUE_TEXT, penalty_factors, "FILE",
        "Lines of KEY FACTOR, which multiplies that key's penalties; 0 leaves it unpenalised.")},
    [OPT_BOUNDS] = {OPTION("bounds", TRAIN, CD_VALUE_TEXT, bounds, "FILE",
        "Lines of KEY LOW HIGH, which bound that key's weight.")},
    [OPT_POSITIVE] = {OPTION("positive", TRAIN, CD_VALUE_FLAG, positive, NULL,
        "Bound every weight below by 0.")},

    [OPT_SELECTOR] = {OPTION("selector", TRAIN, CD_VALUE_CHOICE, selector, NULL,
        "The order in which a pass visits the features."),
        .choice = selector_name, .fallback = "cyclic", .alias = "feature-selector", .heading = "Solving"},
    [OPT_TOP_K] = {OPTION("top-k", TRAIN, CD_VALUE_UNSIGNED, top_k, "N",
        "Features a pass for thrifty and greedy; 0 is all."),
        .fallback = "0"},
    [OPT_SEED] = {OPTION("seed", TRAIN, CD_VALUE_UNSIGNED, seed, "N",
        "The seed of everything random."),
        .fallback = "0"},
    [OPT_ETA] = {OPTION("eta", LEARNERS, CD_VALUE_REAL, eta, "X",
        "Scales each step. If left out, train takes 1, and update the model's or else 0.1."),
        POSITIVE, .alias = "learning-rate"},
    [OPT_TOL] = {OPTION("tol", TRAIN, CD_VALUE_REAL, tol, "X",
        "Stop once the duality gap proves the objective within X of the optimum, relative to its size. If left "
        "out, small data is solved to rounding."),
        POSITIVE, .fallback = "1e-4"},
    [OPT_GAP] = {OPTION("gap", TRAIN, CD_VALUE_REAL, gap, "X",
        "The same as --tol. If both are given, the smaller holds."),
        POSITIVE},
    [OPT_MAX_PASSES] = {OPTION("max-passes", TRAIN, CD_VALUE_INTEGER, max_passes, "N",
        "Give up after N passes, with status 3."),
        FROM_TO(1, INT_MAX), .fallback = "10000"},
    [OPT_MAX_SECONDS] = {OPTION("max-seconds", TRAIN, CD_VALUE_REAL, max_seconds, "S",
        "Give up after S seconds, with status 3."),
        NOT_NEGATIVE},
    [OPT_PASSES] = {OPTION("passes", TRAIN, CD_VALUE_INTEGER, passes, "N",
        "Run exactly N passes, with status 0."),
        FROM_TO(0, INT_MAX)},
    [OPT_CLASSIC] = {OPTION("classic", TRAIN, CD_VALUE_FLAG, classic, NULL,
        "XGBoost's coord_descent exactly: one feature at a time, keys ascending, with no safeguard.")},
    [OPT_INIT] = {OPTION("init", TRAIN, CD_VALUE_TEXT, init, "MODEL",
        "Start from this model's weights, matched by key, and keep its loss. It may be the file that is being "
        "replaced.")},
    [OPT_CHECKPOINT] = {OPTION("checkpoint", TRAIN, CD_VALUE_TEXT, checkpoint, "FILE",
        "Save progress there, and resume from it.")},
    [OPT_SPLIT] = {OPTION("split", TRAIN, CD_VALUE_CHOICE, split, NULL,
        "What several shards divide. auto takes whichever fits and exchanges fewer bytes; columns gives the "
        "same model on any number."),
        .choice = split_name, .fallback = "auto"},
    [OPT_ALONE] = {OPTION("alone", LEARNERS, CD_VALUE_FLAG, alone, NULL,
        "Run by itself, although mpirun or srun started it as one of several.")},
    [OPT_CREATE] = {OPTION("create", UPDATE, CD_VALUE_FLAG, create, NULL,
        "Start a new model if there is none.")},
    [OPT_ONCE] = {OPTION("once", UPDATE, CD_VALUE_FLAG, once, NULL,
        "Skip a file whose content the model has lately learned with --once, so that a rerun is harmless.")},
    [OPT_BATCH_SIZE] = {OPTION("batch-size", UPDATE, CD_VALUE_INTEGER, batch_size, "N",
        "Rows to learn from at a time. If left out, batches grow with the rows learned, up to 16384."),
        FROM_TO(1, 1 << 24)},

    [OPT_PATH] = {OPTION("path", TRAIN, CD_VALUE_INTEGER, path, "N",
        "Fit N strengths, log-spaced downwards from the one that zeroes every weight. Without validation, "
        "the last model is saved."),
        FROM_TO(1, 10000), .heading = "Choosing the penalty"},
    [OPT_L1_RATIO] = {OPTION("l1-ratio", TRAIN, CD_VALUE_REAL, l1_ratio, "R",
        "At strength s, alpha is R s and lambda is (1 - R) s."),
        FROM_TO(0, 1), .fallback = "1"},
    [OPT_PATH_MIN] = {OPTION("path-min", TRAIN, CD_VALUE_REAL, path_min, "X",
        "The last strength. If left out, it follows the data's units: for a lasso, 1/10000 of the first, or "
        "less if validation calls for it."),
        POSITIVE},
    [OPT_CV] = {OPTION("cv", TRAIN, CD_VALUE_INTEGER, cv, "K",
        "Choose the strength by mean validation loss over K folds. Implies --path 50 unless a penalty is "
        "given."),
        FROM_TO(2, CD_MAX_FOLDS)},
    [OPT_FOLDS] = {OPTION("folds", TRAIN, CD_VALUE_TEXT, data.folds.name, "FILE",
        "Each row's fold, one number a row.")},
    [OPT_VALID] = {OPTION("valid", LEARNERS, CD_VALUE_PATHS, valid, "DATA",
        "Rows that are never learned. train chooses the strength by their loss, with --path 50 unless a "
        "penalty is given; update keeps the old model, with status 1, if their loss gets clearly worse. May "
        "be repeated.")},
    [OPT_VALID_LABELS] = {OPTION("valid-labels", LEARNERS, CD_VALUE_TEXT, valid.labels.name, "FILE",
        "As --labels, for the rows of --valid.")},
    [OPT_VALID_WEIGHTS] = {OPTION("valid-weights", LEARNERS, CD_VALUE_TEXT, valid.weights.name, "FILE",
        "One weight for each row of --valid.")},
    [OPT_VALID_OFFSETS] = {OPTION("valid-offsets", LEARNERS, CD_VALUE_TEXT, valid.offsets.name, "FILE",
        "One offset for each row of --valid.")},
    [OPT_PICK] = {OPTION("pick", TRAIN, CD_VALUE_CHOICE, pick, NULL,
        "Take the strength with the lowest validation loss, or the largest within one standard error of it."),
        .choice = pick_name, .fallback = "best"},

    [OPT_WEIGHTS] = {OPTION("weights", LEARNERS | PREDICT | EVAL, CD_VALUE_TEXT, data.weights.name, "FILE",
        "One weight a row."),
        .heading = "Input"},
    [OPT_CLASS_WEIGHT] = {OPTION("class-weight", TRAIN, CD_VALUE_TEXT, class_weight, "WEIGHTS",
        "Multiply row weights by class: balanced, or LABEL=W,LABEL=W,...")},
    [OPT_OFFSETS] = {OPTION("offsets", LEARNERS | PREDICT | EVAL, CD_VALUE_TEXT, data.offsets.name, "FILE",
        "One number a row, added to the margin. For counts, give ln(exposure).")},
    [OPT_NO_OFFSETS] = {OPTION("no-offsets", UPDATE | PREDICT | EVAL, CD_VALUE_FLAG, no_offsets, NULL,
        "Use a model that was trained with offsets, taking them all as 0.")},
    [OPT_LABELS] = {OPTION("labels", READERS, CD_VALUE_TEXT, data.labels.name, "FILE",
        "One label a row, for .npy and other binary input: numbers or strings, as text or .npy. Several numbers "
        "a row are several regression targets.")},
    [OPT_NO_LABELS] = {OPTION("no-labels", PREDICT, CD_VALUE_FLAG, no_labels, NULL,
        "Lines have no label, and every line is a row, even a blank one.")},
    [OPT_WEIGHTED_LABELS] = {OPTION("weighted-labels", UPDATE | PREDICT, CD_VALUE_FLAG, weighted_labels, NULL,
        "A first field with a colon is LABEL:WEIGHT.")},
    [OPT_PADDING_KEY] = {OPTION("padding-key", READERS | PULL, CD_VALUE_KEY, padding_key, "K",
        "The key that stands for no entry, in padded batches and lists of keys.")},
    [OPT_BAD_ROWS] = {OPTION("bad-rows", READERS | PULL, CD_VALUE_CHOICE, bad_rows, NULL,
        "Stop at a malformed line, or skip it, count it and name the first. predict and pull then answer "
        "nan."),
        .choice = bad_rows_name, .fallback = "error"},
    [OPT_MAX_UNKNOWN] = {OPTION("max-unknown", PREDICT | EVAL, CD_VALUE_REAL, max_unknown, "SHARE",
        "Exit with status 1 if more of the entries than this have keys that the model lacks."),
        FROM_TO(0, 1)},
    [OPT_RELOAD] = {OPTION("reload", PREDICT | PULL, CD_VALUE_FLAG, reload, NULL,
        "Take up the model again when its file has been replaced. If the new one cannot be read, keep the "
        "old.")},
    [OPT_TENSOR] = {OPTION("tensor", PULL, CD_VALUE_TEXT, tensor, "NAME",
        "The table's tensor. If left out, weights, or else the file's only matrix.")},

    [OPT_TARGET] = {OPTION("target", READERS, CD_VALUE_STRINGS, table.target, "COLS",
        "Read the input as a table, with this column as the label. Strings are classes, and several columns "
        "make several outputs. COLS is a name, or a list with commas between and * as a wildcard, and may "
        "be repeated."),
        .heading = "Tables"},
    [OPT_FEATURES] = {OPTION("features", ENCODERS, CD_VALUE_STRINGS, table.features, "COLS",
        "Use only these columns. If left out, all that have no other role.")},
    [OPT_IGNORE] = {OPTION("ignore", ENCODERS, CD_VALUE_STRINGS, table.ignore, "COLS",
        "Use all columns but these.")},
    [OPT_NUMERIC] = {OPTION("numeric", ENCODERS, CD_VALUE_STRINGS, table.numeric, "COLS",
        "Take these for numbers.")},
    [OPT_CATEGORICAL] = {OPTION("categorical", ENCODERS, CD_VALUE_STRINGS, table.categorical, "COLS",
        "Take these for categories, with a weight for each level.")},
    [OPT_TEXT] = {OPTION("text", ENCODERS, CD_VALUE_STRINGS, table.text, "COLS",
        "Take these for text: words and pairs of words, by tf-idf.")},
    [OPT_DATE] = {OPTION("date", ENCODERS, CD_VALUE_STRINGS, table.date, "COLS",
        "Take these for dates: a trend, month, weekday and hour.")},
    [OPT_CROSS] = {OPTION("cross", ENCODERS, CD_VALUE_STRINGS, table.cross, "A:B[:C]",
        "A weight for each combination of levels; with a number, a slope for each. May be repeated.")},
    [OPT_BINS] = {OPTION("bins", ENCODERS, CD_VALUE_STRINGS, table.bins, "COLS",
        "Cut these numbers into levels at the knots.")},
    [OPT_SPLINE] = {OPTION("spline", ENCODERS, CD_VALUE_STRINGS, table.spline, "COLS",
        "Give these numbers cubic B-splines on the knots, constant outside the training range.")},
    [OPT_KNOTS] = {OPTION("knots", ENCODERS, CD_VALUE_INTEGER, table.knots, "N",
        "The quantiles that are knots, both ends among them."),
        FROM_TO(2, CD_MAX_KNOTS), .fallback = "10"},
    [OPT_REFERENCE] = {OPTION("reference", ENCODERS, CD_VALUE_STRINGS, table.reference, "COL=LEVEL",
        "The level that gets no weight. If left out, the commonest without a penalty, and none with one. "
        "May be repeated.")},
    [OPT_POSITIVE_LABEL] = {OPTION("positive-label", ENCODERS, CD_VALUE_TEXT, table.positive_label, "LABEL",
        "The positive one of the target's two classes. If left out, the later in order.")},
    [OPT_WEIGHT_COLUMN] = {OPTION("weight-column", ENCODERS, CD_VALUE_TEXT, table.weight, "COL",
        "Each row's weight.")},
    [OPT_OFFSET_COLUMN] = {OPTION("offset-column", LEARNERS, CD_VALUE_TEXT, table.offset, "COL",
        "A number that is added to each row's margin.")},
    [OPT_EXPOSURE] = {OPTION("exposure", LEARNERS, CD_VALUE_TEXT, table.exposure, "COL",
        "Each row's exposure, whose logarithm is added to the margin.")},
    [OPT_FOLD_COLUMN] = {OPTION("fold-column", TRAIN, CD_VALUE_TEXT, table.fold, "COL",
        "Cross-validate, keeping rows with one value together. Each value is a fold, unless --cv asks for "
        "fewer.")},
    [OPT_SEPARATOR] = {OPTION("separator", READERS, CD_VALUE_TEXT, table.separator, "CHARACTER",
        "What stands between cells; a space means runs of them. If left out, the one of comma, semicolon, "
        "tab and bar that the header has.")},
    [OPT_DECIMAL] = {OPTION("decimal", READERS, CD_VALUE_TEXT, table.decimal, "MARK",
        "The decimal mark, a point or a comma, for a file that leaves it in doubt.")},
    [OPT_DATE_FORMAT] = {OPTION("date-format", READERS, CD_VALUE_TEXT, table.date_format, "FORMAT",
        "dmy or mdy, for a file that leaves the order in doubt, or a format of strptime.")},
    [OPT_QUOTE] = {OPTION("quote", READERS, CD_VALUE_TEXT, table.quote, "none|double",
        "With none, quotes are only text.")},
    [OPT_ENCODING] = {OPTION("encoding", READERS, CD_VALUE_TEXT, table.encoding, "NAME",
        "The encoding of text that is not UTF-8, such as windows-1252.")},
    [OPT_COLUMNS] = {OPTION("columns", READERS, CD_VALUE_TEXT, table.columns, "NAMES",
        "The names of the columns of a file without a header, with commas between.")},
    [OPT_MISSING] = {OPTION("missing", READERS, CD_VALUE_STRINGS, table.missing, "TEXT",
        "A further spelling of a missing cell. May be repeated.")},
    [OPT_KEEP] = {OPTION("keep", PREDICT, CD_VALUE_STRINGS, table.keep, "COLS",
        "Copy these columns in front of the predictions.")},
    [OPT_WRITE_NAMES] = {OPTION("write-names", CONVERT, CD_VALUE_TEXT, write_names, "FILE",
        "Write each key's name there, as lines of KEY<TAB>NAME.")},
    [OPT_VERBATIM] = {OPTION("verbatim", PREDICT | DUMP | CONVERT, CD_VALUE_FLAG, table.verbatim, NULL,
        "Write a table's text as it is. Otherwise what a spreadsheet would take for a formula gets an "
        "apostrophe in front, and control characters are escaped.")},

    [OPT_TYPE] = {OPTION("type", PREDICT, CD_VALUE_CHOICE, type, NULL,
        "What to print. A response is a probability, mean or value; softmax has one for each class, labels "
        "ascending."),
        .choice = type_name, .fallback = "response", .heading = "Output"},
    [OPT_COMMENTS] = {OPTION("comments", PREDICT, CD_VALUE_FLAG, comments, NULL,
        "Append a tab and the row's comment, to carry an id through.")},
    [OPT_BY_SLOT] = {OPTION("by-slot", PREDICT, CD_VALUE_FLAG, by_slot, NULL,
        "Print each slot's share of the margin, as SLOT:CONTRIBUTION pairs.")},
    [OPT_EXPLAIN] = {OPTION("explain", PREDICT, CD_VALUE_INTEGER, explain, "N",
        "Add the N columns, or keys, that moved each margin most, with their contributions."),
        FROM_TO(1, INT_MAX)},
    [OPT_THRESHOLD] = {OPTION("threshold", PREDICT | EVAL, CD_VALUE_REAL, threshold, "X",
        "The response that divides the two classes, or above which a label applies, for --type label and the "
        "metrics. "
        "For hinge and squared_hinge, the default is 0."),
        FROM_TO(-INFINITY, INFINITY), .fallback = "0.5"},
    [OPT_PER_CLASS] = {OPTION("per-class", EVAL, CD_VALUE_FLAG, per_class, NULL,
        "Add each class's precision, recall and F1, or each target's metrics.")},
    [OPT_CALIBRATION] = {OPTION("calibration", EVAL, CD_VALUE_INTEGER, calibration, "N",
        "Add predicted against actual, in N groups of equal weight from the lowest predictions to the highest."),
        FROM_TO(1, 100000)},
    [OPT_BY] = {OPTION("by", EVAL, CD_VALUE_TEXT, table.group, "COL",
        "Add predicted against actual for each level of this column. For rows of keys, a file of one number a row.")},
    [OPT_TOP] = {OPTION("top", PREDICT | DUMP, CD_VALUE_UNSIGNED, top, "N",
        "predict prints the N likeliest classes, as CLASS<TAB>PROBABILITY pairs; dump only the first N weights in "
        "the order of --sort.")},
    [OPT_CLASS] = {OPTION("class", DUMP, CD_VALUE_TEXT, only_class, "C",
        "That class, label or target alone; with --top, its largest positive weights.")},
    [OPT_SORT] = {OPTION("sort", DUMP, CD_VALUE_CHOICE, sort, NULL,
        "The order. Importance is the weight times the feature's standard deviation. If left out, key; with --top, "
        "weight, or importance for a table's model."),
        .choice = sort_name},
    [OPT_NAMES] = {OPTION("names", TRAIN | PREDICT | DUMP, CD_VALUE_TEXT, names, "FILE",
        "Lines of KEY<TAB>NAME. dump adds the name as a last column; elsewhere it takes the key's place.")},
    [OPT_FORMAT] = {OPTION("format", DUMP, CD_VALUE_CHOICE, format, NULL,
        "Tab-separated text, JSON, or a model file that XGBoost or LIBLINEAR loads."),
        .choice = dump_format_name, .fallback = "text"},
    [OPT_SUM] = {OPTION("sum", PULL, CD_VALUE_FLAG, sum, NULL,
        "Add up the rows of each line, times a padded batch's values.")},
    [OPT_MEAN] = {OPTION("mean", PULL, CD_VALUE_FLAG, mean, NULL,
        "Take the mean of each line's rows, weighted by a padded batch's values.")},
    [OPT_EXTENDED] = {OPTION("extended", PULL, CD_VALUE_FLAG, extended, NULL,
        "Append each row's update state.")},
    [OPT_OUTPUT] = {OPTION("output", CONVERT | PULL, CD_VALUE_TEXT, output, "FILE",
        "The file to write: the dataset from convert, tensors from pull."),
        .letter = "o"},
    [OPT_TO] = {OPTION("to", CONVERT, CD_VALUE_CHOICE, to, NULL,
        "Binary columns or text. If left out, the ending of the output's name decides."),
        .choice = data_format_name},
    [OPT_COMPACT] = {OPTION("compact", TRAIN, CD_VALUE_FLAG, compact, NULL,
        "Leave out of the model the keys whose weights are all 0, and the state that update needs.")},
    [OPT_SUMMARY] = {OPTION("summary", TRAIN, CD_VALUE_FLAG, summary, NULL,
        "Print the coefficients with their standard errors. There is then no penalty unless one is given.")},
    [OPT_ERRORS] = {OPTION("errors", TRAIN, CD_VALUE_CHOICE, errors, NULL,
        "The summary's errors: from the model's own variance, or from the residuals by the sandwich."),
        .choice = errors_name, .fallback = "classical"},
    [OPT_CLUSTER] = {OPTION("cluster", TRAIN, CD_VALUE_TEXT, table.group, "COL",
        "Make them robust to errors that go together within this column's levels. For rows of keys, a file of one "
        "number a row.")},
    [OPT_PATH_WEIGHTS] = {OPTION("path-weights", TRAIN, CD_VALUE_TEXT, path_weights, "FILE",
        "Write the nonzero weights at each strength, as TSV.")},
    [OPT_PLOT] = {OPTION("plot", TRAIN | EVAL, CD_VALUE_TEXT, plot, "FILE",
        "Draw an SVG picture. train draws the path and its validation curve, or one fit's convergence; eval draws "
        "the calibration, and the ROC or lift curve.")},
    [OPT_JSON] = {OPTION("json", LEARNERS | EVAL | INFO, CD_VALUE_FLAG, json, NULL,
        "Print the results as one JSON object.")},

    [OPT_MODEL] = {OPTION("model", ALL, CD_VALUE_TEXT, model, "FILE",
        "The model to write or read. XGBoost gblinear and LIBLINEAR models are read too."),
        .letter = "m", .fallback = "gpucd.model", .heading = "Every command"},
    [OPT_DEVICE] = {OPTION("device", ALL, CD_VALUE_CHOICE, device, NULL,
        "auto takes the GPU unless the input is small or there is none; gpu fails without one."),
        .choice = device_name, .fallback = "auto"},
    [OPT_GPUS] = {OPTION("gpus", ALL, CD_VALUE_GPU_LIST, gpus, "LIST",
        "Device ids, one shard each: 0,1 or all, or 0,0,0 for three on one. Implies --device gpu; with "
        "--device cpu, that many shards run on the CPU.")},
    [OPT_N_GPUS] = {OPTION("n-gpus", ALL, CD_VALUE_INTEGER, n_gpus, "N",
        "One shard on each of N consecutive GPUs; -1 is all."),
        FROM_TO(-1, CD_MAX_SHARDS), .fallback = "1"},
    [OPT_GPU_ID] = {OPTION("gpu-id", ALL, CD_VALUE_INTEGER, gpu_id, "FIRST",
        "The first of those GPUs."),
        FROM_TO(0, 9999), .fallback = "0"},
    [OPT_GPU_MEMORY] = {OPTION("gpu-memory", ALL, CD_VALUE_SIZE, gpu_memory, "SIZE",
        "Use at most this much on each GPU, CUDA's own context aside: 512M or 1.5G, in powers of 1024.")},
    [OPT_THREADS] = {OPTION("threads", ALL, CD_VALUE_INTEGER, threads, "N",
        "CPU threads. If left out, the cores that this process may use."),
        FROM_TO(1, CD_MAX_THREADS)},
    [OPT_SILENT] = {OPTION("silent", ALL, CD_VALUE_FLAG, silent, NULL,
        "Show only warnings and errors."),
        .letter = "q"},
    [OPT_VERBOSE] = {OPTION("debug-verbose", ALL, CD_VALUE_FLAG, verbose, NULL,
        "Show a line a pass, and the time of each phase."),
        .letter = "v"},
    [OPT_HELP] = {OPTION("help", ALL, CD_VALUE_FLAG, help, NULL,
        "Describe gpucd, or the command."),
        .letter = "h"},
    [OPT_VERSION] = {OPTION("version", ALL, CD_VALUE_FLAG, version, NULL,
        "Print the version.")},
};
/* clang-format on */
