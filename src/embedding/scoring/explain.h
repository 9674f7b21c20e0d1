/* predict --explain: what moved a row's margin most. A reason is a key, or a table's column or cross. */
#pragma once

#include "embedding/scoring/csv.h"
#include "embedding/scoring/scoring.h"

typedef struct {
    uint64_t source; /* the key; or the column's position; or the number of columns plus the cross's term */
    double contribution;
} cd_reason;

typedef struct {
    uint64_t key;
    double value;
} cd_mean_entry;

/* One row's. Starts zeroed, and its memory serves one row after another. The owner frees both arrays. */
typedef struct {
    size_t mean_count, mean_capacity;
    cd_mean_entry *means; /* of a table's numbers, where that is not 0 */

    int output; /* the likeliest, if there are several */
    size_t count, capacity;
    cd_reason *reasons; /* the largest in magnitude first */
    double others;      /* the contributions of all the rest */
    double bias;        /* with those numbers at their means, from which they are measured */
    double offset;
} cd_explanation;

/* Bad usage if the model or the call cannot be explained. */
cd_status cd_check_explanations(const cd_call *call, const cd_model *model, cd_error *err);

/* Before the rows of a model. */
cd_status cd_start_explaining(cd_explanation *explanation, const cd_model *model, cd_error *err);

/* The row's margins must still be as they were scored. */
cd_status cd_explain(cd_explanation *explanation, const cd_model *model, const cd_scored *piece, size_t row,
                     size_t most, cd_error *err);

/* How many --explain gives. */
size_t cd_most_reasons(const cd_options *options, const cd_model *model);

/* These add the same cells to a table's line. NULL is a bad row's explanation. */
cd_status cd_csv_add_explanation_titles(cd_csv_line *line, size_t reasons, cd_error *err);
cd_status cd_csv_add_explanation(cd_csv_line *line, const cd_explanation *explanation, size_t reasons,
                                 cd_error *err);

/* For keys: the room for <TAB>KEY<TAB>CONTRIBUTION for each reason, and then that text. `names` may be NULL.
 */
size_t cd_reason_bytes(const cd_explanation *explanation, const cd_names *names);
char *cd_write_reasons(char *out, const cd_explanation *explanation, const cd_names *names);
