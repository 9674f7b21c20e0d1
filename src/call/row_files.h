/* The weights, offsets, folds and groups that go with some rows, one number a row. */
#pragma once

#include "call/options.h"
#include "device/rows.h"

/* Starts zeroed. A list that was not given is empty. */
typedef struct {
    cd_number_list weights, offsets, folds, groups;
    uint64_t rows; /* that cd_row_files_read has come past */
    uint64_t hash; /* of all that cd_row_files_read_all has read */
} cd_row_files;

/* One piece's. Each is NULL if all are 1, or 0. */
typedef struct {
    const double *weights, *offsets, *groups;
} cd_row_numbers;

/* Reads the first `ahead` numbers of each, so that a mistake in them shows before the rows are read. `groups`
 * is a path, or NULL. */
cd_status cd_row_files_open(cd_row_files *files, const cd_data *data, const char *groups, size_t ahead,
                            cd_error *err);

/* Reads the lists through, and fails unless each has `rows` numbers. They then hold the `kept` ones. */
cd_status cd_row_files_read_all(cd_row_files *files, size_t rows, cd_range kept, cd_error *err);

/* Or else, in step with a stream: the next piece's numbers, which last until the next call. A list's weight
 * multiplies the row's own. */
cd_status cd_row_files_read(cd_row_files *files, const cd_rows *rows, cd_row_numbers *numbers, cd_error *err);

/* After the last piece: fails if a list has numbers left. */
cd_status cd_row_files_finish(cd_row_files *files, cd_error *err);

void cd_row_files_close(cd_row_files *files);

/* Bad usage if the model was trained with offsets and the options say nothing about them. */
cd_status cd_check_offsets(const cd_options *options, const cd_model *model, cd_error *err);
