/* Adding up what workers and ranks have found. */
#include "features/survey/survey.h"

#include <stdlib.h>

cd_status cd_findings_start(cd_findings *found, size_t columns, cd_error *err)
{
    *found = (cd_findings){.census = cd_allocate(columns, sizeof *found->census, err),
                           .measures = cd_allocate(columns, sizeof *found->measures, err),
                           .routine_cells = cd_allocate(columns, sizeof *found->routine_cells, err)};
    return err->status;
}

cd_status cd_findings_merge(cd_findings *total, const cd_findings *more, size_t columns, cd_error *err)
{
    total->rows += more->rows;
    total->unsuitable_rows += more->unsuitable_rows;
    total->measured_rows += more->measured_rows;
    cd_exact_merge(&total->weight, more->weight);
    for (size_t c = 0; more->census && c < columns && err->status == CD_OK; c++) {
        cd_census_merge(&total->census[c], &more->census[c], err);
        total->routine_cells[c] += more->routine_cells[c];
        cd_measures_merge(&total->measures[c], &more->measures[c], err);
    }
    return err->status;
}

void cd_findings_free(cd_findings *found, size_t columns)
{
    for (size_t c = 0; found->census && found->measures && c < columns; c++) {
        free(found->census[c].distinct_numbers.slots);
        free(found->census[c].distinct_others.slots);
        free(found->measures[c].values);
    }
    free(found->census);
    free(found->measures);
    free(found->routine_cells);
    *found = (cd_findings){0};
}

void *cd_receive(const cd_ranks *ranks, int from, const void *own, size_t count, size_t size, cd_error *err)
{
    void *copy = cd_allocate(count, size, err);
    if (copy && count > 0 && (!ranks || ranks->rank == from))
        memcpy(copy, own, count * size);
    if (copy && ranks)
        ranks->broadcast(copy, count * size, from);
    return copy;
}

cd_status cd_share_header(const cd_ranks *ranks, const cd_header *own, cd_header *header, cd_error *err)
{
    size_t shape[] = {own ? own->width : 0, own ? own->listed : 0, own ? (size_t)own->separator : 0, 0};
    for (size_t i = 0; i < shape[0]; i++)
        shape[3] += strlen(own->columns[i].name) + 1;
    if (ranks)
        ranks->broadcast(shape, sizeof shape, 0);
    char *names = cd_allocate(shape[3], 1, err), *at = names;
    if (!names)
        return err->status;
    for (size_t i = 0; own && i < own->width; i++)
        at = stpcpy(at, own->columns[i].name) + 1;
    if (ranks)
        ranks->broadcast(names, shape[3], 0);
    header->file = own ? own->file : "the input";
    for (at = names; at < names + shape[3] && err->status == CD_OK; at += strlen(at) + 1)
        cd_header_add(header, at, strlen(at), err);
    free(names);
    cd_header_finish(header, "", 0, err);
    header->listed = shape[1];
    header->separator = (char)shape[2];
    return err->status;
}

cd_status cd_share_vocabulary(const cd_ranks *ranks, cd_vocabulary *vocabulary, cd_error *err)
{
    cd_vocabulary all = {0};
    for (int rank = 0; ranks && rank < ranks->count && err->status == CD_OK; rank++) {
        cd_vocabulary v = *vocabulary;
        ranks->broadcast(&v, sizeof v, rank);
        v.keys = cd_receive(ranks, rank, v.keys, v.count, sizeof *v.keys, err);
        v.terms = cd_receive(ranks, rank, v.terms, v.count, sizeof *v.terms, err);
        v.starts = cd_receive(ranks, rank, v.starts, v.count + 1, sizeof *v.starts, err);
        v.text = cd_receive(ranks, rank, v.text, v.text_size, 1, err);
        v.rows = v.rows ? cd_receive(ranks, rank, v.rows, v.count, sizeof *v.rows, err) : NULL;
        if (err->status == CD_OK)
            cd_vocabulary_absorb(&all, &v, err);
        cd_vocabulary_free(&v);
    }
    if (ranks) {
        cd_vocabulary_free(vocabulary);
        *vocabulary = all;
    }
    return err->status;
}

static void receive_findings(const cd_ranks *ranks, int rank, size_t columns, cd_findings *f, cd_error *err)
{
    ranks->broadcast(f, sizeof *f, rank);
    f->census = cd_receive(ranks, rank, f->census, columns, sizeof *f->census, err);
    f->measures = cd_receive(ranks, rank, f->measures, columns, sizeof *f->measures, err);
    f->routine_cells = cd_receive(ranks, rank, f->routine_cells, columns, sizeof *f->routine_cells, err);
    for (size_t c = 0; f->census && f->measures && c < columns; c++) {
        cd_distinct *numbers = &f->census[c].distinct_numbers, *others = &f->census[c].distinct_others;
        numbers->slots = cd_receive(ranks, rank, numbers->slots, numbers->capacity, sizeof(uint32_t), err);
        others->slots = cd_receive(ranks, rank, others->slots, others->capacity, sizeof(uint32_t), err);
        cd_measures *m = &f->measures[c];
        m->values = cd_receive(ranks, rank, m->values, m->value_count, sizeof *m->values, err);
    }
}

cd_status cd_share_findings(const cd_ranks *ranks, size_t columns, cd_findings *found, cd_error *err)
{
    if (!ranks)
        return CD_OK;
    cd_findings all;
    cd_findings_start(&all, columns, err);
    for (int rank = 0; rank < ranks->count && err->status == CD_OK; rank++) {
        cd_findings of_rank = *found;
        receive_findings(ranks, rank, columns, &of_rank, err);
        cd_findings_merge(&all, &of_rank, columns, err);
        cd_findings_free(&of_rank, columns);
    }
    cd_findings_free(found, columns);
    *found = all;
    return err->status;
}
