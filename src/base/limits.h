/* The limits that the manual states. */
#pragma once

enum {
    CD_MAX_ROWS = 0x7fffffff,       /* to train on; streaming commands take any number */
    CD_MAX_KEYS = 1 << 30,          /* distinct keys on one shard */
    CD_MAX_DENSE_WEIGHTS = 1 << 28, /* in the models of other tools */
    CD_MAX_CLASSES = 1 << 15,       /* or labels, or targets */
    CD_MAX_FOLDS = 1000,
    CD_MAX_COLUMNS = 250000, /* of a table, and the numbers in one of its lists */
    CD_MAX_CROSSES = 1000,
    CD_MAX_KNOTS = 1000,
    CD_MAX_QUOTED_BYTES = 16 << 20, /* of a row that goes on over several lines */
    CD_MAX_SHARDS = 64,             /* in one process */
    CD_MAX_THREADS = 1024,
    CD_MAX_LINE_BYTES = 256 << 20,
    CD_MAX_SHORT_LINE_BYTES = 1 << 20, /* outside the data, or with a zero byte in it */
    CD_MAX_HEADER_BYTES = 16 << 20,    /* the JSON of a binary file */
};
