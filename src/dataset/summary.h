/* What `info` finds out about a dataset in one pass, with memory that follows the keys and not the rows. */
#pragma once

#include "io/input.h"

enum { CD_MOST_LISTED_LABELS = 32 };

typedef struct {
    size_t entries, empty_rows, longest_row;
    uint64_t smallest_key, largest_key;
    float smallest_value, largest_value;
} cd_entry_summary;

typedef struct {
    size_t rows, features;
    cd_entry_summary entries;

    size_t labelled_rows, all_labels; /* a row may have several */
    double total_weight, label_weight, weighted_label_sum, smallest_label, largest_label;
    size_t label_count; /* distinct labels; counting stops one past the most that are listed */
    struct {
        double label;
        size_t rows;
    } labels[CD_MOST_LISTED_LABELS + 1]; /* ascending */
} cd_data_summary;

/* `input` must have been opened with `unpad`, and `threads` be its options'. */
cd_status cd_summarise_data(cd_input *input, int threads, cd_data_summary *summary, cd_error *err);
