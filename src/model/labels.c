#include "model/labels.h"

#include <stdio.h>

enum { PARTS = 256 };

cd_label_text cd_describe_label(const cd_name_list *names, double label)
{
    cd_label_text described;
    if (names && label >= 0 && label < names->count)
        (void)snprintf(described.text, sizeof described.text, "%s", names->names[(int)label]);
    else
        (void)snprintf(described.text, sizeof described.text, "%.15g", label);
    return described;
}

static cd_labelled_rows part_of(const cd_labelled_rows *rows, size_t part)
{
    const cd_range share = cd_share_of((int64_t)rows->count, (int64_t)part, PARTS);
    return (cd_labelled_rows){(size_t)(share.end - share.first), rows->labels + share.first,
                              rows->weights ? rows->weights + share.first : NULL,
                              cd_lists_from(rows->lists, share.first)};
}

static size_t add_labels(cd_label_set *set, const cd_labelled_rows *rows)
{
    if (set->count > set->limit)
        return 0;
    double lowest = NAN, highest = NAN;
    for (size_t row = 0; row < rows->count; row++) {
        const double label = rows->labels[row];
        /* One branch, which two classes in random order do not mispredict. */
        if ((label == lowest) + (label == highest) > 0 || cd_given_weight(rows, row) == 0)
            continue;
        if (!cd_is_class(set->labels, set->count, label))
            cd_insert_class(set->labels, set->count++, label);
        if (set->count > set->limit)
            return row;
        lowest = set->labels[0];
        highest = set->labels[set->count - 1];
    }
    return rows->count;
}

size_t cd_label_set_add(cd_label_set *set, const cd_labelled_rows *rows)
{
    if (!cd_has_lists(rows->lists))
        return add_labels(set, rows);
    for (size_t row = 0; row < rows->count; row++) {
        const cd_labelled_rows own = cd_labels_of_row(rows, row);
        if (cd_given_weight(rows, row) > 0 && add_labels(set, &own) < own.count)
            return row;
    }
    return rows->count;
}

void cd_label_set_merge(cd_label_set *set, const cd_label_set *other)
{
    cd_label_set_add(set, &(cd_labelled_rows){.count = (size_t)other->count, .labels = other->labels});
}

void cd_label_set_collect(cd_label_set *set, const cd_labelled_rows *rows)
{
#pragma omp parallel if (rows->count >= CD_ROWS_WORTH_THREADS)
    {
        cd_label_set seen = {.limit = set->limit};
#pragma omp for nowait
        for (size_t part = 0; part < PARTS; part++) {
            const cd_labelled_rows some = part_of(rows, part);
            cd_label_set_add(&seen, &some);
        }
#pragma omp critical
        cd_label_set_merge(set, &seen);
    }
}

size_t cd_first_bad_label(const cd_labelled_rows *rows, cd_label_rule rule, const cd_label_set *classes)
{
    size_t first = rows->count;
    if (rule == CD_ANY_LABEL)
        return first;
#pragma omp parallel for reduction(min : first) if (rows->count >= CD_ROWS_WORTH_THREADS)
    for (size_t row = 0; row < rows->count; row++) {
        const cd_labelled_rows own = cd_labels_of_row(rows, row);
        for (size_t i = 0; i < own.count; i++)
            if (!cd_label_obeys(rule, classes->labels, classes->count, own.labels[i]) &&
                cd_given_weight(rows, row) > 0)
                first = CD_MIN(first, row);
    }
    return first;
}

double cd_total_weight(const cd_labelled_rows *rows)
{
    if (!rows->weights)
        return (double)rows->count;
    double sums[PARTS], total = 0;
#pragma omp parallel for if (rows->count >= CD_ROWS_WORTH_THREADS)
    for (size_t part = 0; part < PARTS; part++) {
        const cd_labelled_rows some = part_of(rows, part);
        double sum = 0;
        for (size_t row = 0; row < some.count; row++)
            sum += some.weights[row];
        sums[part] = sum;
    }
    for (size_t part = 0; part < PARTS; part++)
        total += sums[part];
    return total;
}
