/* Training data, as columns on the shards' devices. */
#pragma once

#include "comm/devices.h"
#include "device/rows.h"
#include "model/labels.h"

/* The device memory to leave beside a shard's columns, for whatever will work on them. A zeroed one is none.
 */
typedef struct {
    size_t (*bytes)(const cd_columns *x, int outputs);
    int outputs;
    /* The same for the joint solver, which streams nothing and needs whole rows. SIZE_MAX for data that it
     * would not take, and NULL if the options rule it out. */
    size_t (*joint_bytes)(const cd_columns *x, int outputs, bool exchanges);
    bool has_independent_outputs; /* which `outputs` does not count */
} cd_reservation;

typedef struct {
    cd_devices *devices;
    cd_reservation reserved;
    bool splits_rows; /* among several shards, which then all have every column */

    /* These cover all ranks. */
    size_t rows, held_out_rows; /* the held-out rows are the last of `rows` */
    size_t features, entries, held_out_entries;
    size_t fullest_shard_entries;
    int term_bits;            /* no row has more than 2^term_bits entries */
    bool has_values, streams; /* on any shard */

    cd_range own;    /* the rows that the host's arrays cover: all, unless ranks divide them (own_rows.h) */
    double *labels;  /* on the host */
    double *weights; /* on the host; NULL if all are 1 */
    cd_label_lists lists;             /* on the host, and its own; the first list starts at 0 */
    double *offsets, *folds, *groups; /* on the host, from a table's columns; or NULL */
    cd_columns shards[CD_MAX_SHARDS];
} cd_dataset;

/* As cd_is_dense, over all shards. */
static inline bool cd_dataset_is_dense(const cd_dataset *data)
{
    return cd_is_dense(&(cd_columns){
        .rows = (int64_t)data->rows, .count = (int64_t)data->features, .entries = (int64_t)data->entries});
}

/* Collects rows from the reader's threads, and uploads them as soon as the device is up. */
typedef struct cd_loader cd_loader;

/* Borrows `devices`, which must outlive the dataset, and need not be ready. NULL on failure. */
cd_loader *cd_loader_new(cd_devices *devices, int workers, cd_error *err);

/* Copies labelled, ragged rows. Each worker calls from its own thread, with pieces in any order. */
cd_status cd_loader_add(cd_loader *loader, int worker, const cd_rows *rows, bool held_out, cd_error *err);

/* Awaits the devices and turns the rows into columns. Afterwards only cd_loader_free may be called. */
cd_status cd_loader_finish(cd_loader *loader, cd_reservation reserved, cd_dataset **out, cd_error *err);

void cd_loader_free(cd_loader *loader); /* Accepts NULL. */

/* Awaits the devices and copies labelled columns to it, with no transposing. Every rank passes all of them.
 */
cd_status cd_dataset_from_columns(cd_devices *devices, const cd_host_columns *columns,
                                  cd_reservation reserved, cd_dataset **out, cd_error *err);

/* The labels in lists that start at 0. */
static inline size_t cd_listed_count(cd_label_lists lists, size_t rows)
{
    return lists.start ? (size_t)lists.start[rows] : rows * (size_t)lists.width;
}

/* After cd_dataset_split: copies the labels, weights and lists of this process's own among these rows. */
cd_status cd_dataset_copy_labels(cd_dataset *data, const cd_labelled_rows *all, cd_error *err);

/* A hash of the entries and of each row's numbers, the same on any device and with any shards. */
cd_status cd_dataset_fingerprint(const cd_dataset *data, uint64_t *fingerprint, cd_error *err);

void cd_dataset_free(cd_dataset *data); /* Accepts NULL. */
