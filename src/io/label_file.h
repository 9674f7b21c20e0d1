/* Labels that are stored apart from the rows: numbers, strings, several targets or lists. */
#pragma once

#include "base/name_list.h"
#include "io/file/stream.h"
#include "io/tabular/arrow_abi.h"
#include "io/tensor/tensor.h"
#include "model/outputs.h"

enum { CD_MAX_NAME_BYTES = 4096 };

/* The file `name`, as text or .npy, or else arrays, which messages call `name`. A zeroed one is absent. */
typedef struct {
    const char *name;
    cd_tensor array;           /* [rows] or [rows, columns]; with `indptr`, all the lists end to end */
    cd_tensor indptr;          /* [rows + 1], or absent */
    const cd_name_list *names; /* of classes. If there are any, numbers are positions among them */
    bool holds_strings;        /* each row of the array is one, as in NumPy */
    bool are_classes;          /* so the array's numbers must be whole */
    const cd_frame *column;    /* of strings, in place of the array */
} cd_label_source;

static inline bool cd_labels_are_in_memory(const cd_label_source *source)
{
    return source->array.data || source->column;
}

typedef struct {
    bool multi_label; /* labels are lists; a matrix of 0 and 1 has a column for each class */
    /* The classes' names, by whose positions the labels are given; if it is empty, labels must be numbers. If
     * it is NULL, the labels' own strings are put in order. */
    const cd_name_list *known;
    bool keeps_unknown; /* any other class is CD_UNKNOWN_CLASS, as it is in a list, and no error */
} cd_label_format;

/* Owns its arrays. A zeroed one is empty and may be freed. */
typedef struct {
    size_t rows;
    bool goes_on;   /* the file has more rows than were read */
    double *labels; /* 0 where there are lists */
    cd_label_lists lists;
    cd_name_list names; /* empty if the labels are numbers, or their names were known */
} cd_labels;

/* Stops in a text file after `most_rows`. The caller frees `labels` even after a failure. */
cd_status cd_labels_read(const cd_label_source *source, cd_label_format format, size_t most_rows,
                         cd_labels *labels, cd_error *err);

void cd_labels_free(cd_labels *labels);

/* Sorts a list and drops its repeats. Returns how many are left. */
size_t cd_tidy_label_list(double *labels, size_t count);

/* label_text.c */

/* Labels as their source states them. Starts zeroed but for the name. */
typedef struct {
    const char *name;
    size_t rows, count;
    bool goes_on, is_matrix;
    double *values;
    int width;          /* of the rows, unless they are lists */
    int64_t *start;     /* of the lists, or NULL */
    cd_name_list names; /* if there are any, the values are positions among them */
} cd_stated_labels;

/* Takes over the stream, which has been peeked at. The labels are strings if `as_names`, or else if most of
 * them are not numbers. */
cd_status cd_read_label_text(cd_stream *stream, bool as_lists, bool as_names, size_t most_rows,
                             cd_stated_labels *stated, cd_error *err);

/* Returns the name's position in `names`, to which it is added if it is new. A failure names no place. */
int cd_add_class_name(cd_name_list *names, const char *name, size_t size, cd_error *err);

/* label_arrow.c. Adds to the names that `stated` has. */
cd_status cd_read_label_column(const cd_frame *column, cd_stated_labels *stated, cd_error *err);
