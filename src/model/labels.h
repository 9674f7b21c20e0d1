/* What the labels hold, and whether they suit a loss. A row of weight 0 counts as absent throughout. */
#pragma once

#include "base/limits.h"
#include "base/name_list.h"
#include "model/outputs.h"

enum { CD_ROWS_WORTH_THREADS = 1 << 16 };

/* A label for a message: its name, if `names` has any, or else its number. `names` may be NULL. */
typedef struct {
    char text[128];
} cd_label_text;

cd_label_text cd_describe_label(const cd_name_list *names, double label);

/* A view of consecutive rows. */
typedef struct {
    size_t count;
    const double *labels;
    const double *weights; /* NULL if all are 1 */
    cd_label_lists lists;  /* if there are any, they stand in for `labels` */
} cd_labelled_rows;

static inline double cd_given_weight(const cd_labelled_rows *rows, size_t row)
{
    return rows->weights ? rows->weights[row] : 1;
}

/* One row's labels, as if each were a row. */
static inline cd_labelled_rows cd_labels_of_row(const cd_labelled_rows *rows, size_t row)
{
    if (!cd_has_lists(rows->lists))
        return (cd_labelled_rows){.count = 1, .labels = rows->labels + row};
    const cd_range list = cd_list_of(rows->lists, (int64_t)row);
    if (list.end <= list.first)
        return (cd_labelled_rows){0};
    return (cd_labelled_rows){.count = (size_t)(list.end - list.first),
                              .labels = rows->lists.labels + list.first};
}

/* Distinct labels, ascending. Start with `limit` alone set, from 2 to CD_MAX_CLASSES. Once `count` is past
 * it, the set says only that there are too many. */
typedef struct {
    int limit, count;
    double labels[CD_MAX_CLASSES + 1];
} cd_label_set;

/* On one thread. Returns the row that took the set past its limit, or else the number of rows. */
size_t cd_label_set_add(cd_label_set *set, const cd_labelled_rows *rows);

/* On all threads. */
void cd_label_set_collect(cd_label_set *set, const cd_labelled_rows *rows);

void cd_label_set_merge(cd_label_set *set, const cd_label_set *other);

/* The first row that breaks the rule, or else the number of rows. `classes` serves the rules that need it. */
size_t cd_first_bad_label(const cd_labelled_rows *rows, cd_label_rule rule, const cd_label_set *classes);

/* The same sum with any number of threads. */
double cd_total_weight(const cd_labelled_rows *rows);
