#include "embedding/scoring/explain.h"

#include "base/escape.h"
#include "device/padded.h"
#include "features/names.h"
#include "io/model/model_file.h"

#include <stdlib.h>

cd_status cd_check_explanations(const cd_call *call, const cd_model *model, cd_error *err)
{
    const cd_options *options = call->options;
    if (options->names && (!options->given[OPT_EXPLAIN] || model->encoding))
        return cd_fail_usage(err, "--names needs --explain, and a model of keys");
    if (!options->given[OPT_EXPLAIN])
        return CD_OK;
    if (call->answers)
        return cd_fail_usage(err, "--explain gives names, so it needs the output as text");
    if (model->scheme == CD_MULTI_TARGET)
        return cd_fail_usage(err, "--explain divides one margin, and %s has %d targets", options->model,
                             model->outputs);
    return cd_options_exclude(options, OPT_EXPLAIN, OPT_BY_SLOT, err);
}

/* A date's trend, month, weekday and hour are one reason. */
static uint64_t source_of(const cd_encoding *encoding, int term)
{
    return encoding->terms[term].count > 1 ? encoding->column_count + (size_t)term
                                           : (size_t)encoding->terms[term].factors[0].column;
}

/* An encoding may centre a number on a round value near its mean. */
cd_status cd_start_explaining(cd_explanation *e, const cd_model *model, cd_error *err)
{
    const cd_encoding *encoding = model->encoding;
    bool has_any = false;
    for (size_t c = 0; encoding && c < encoding->column_count; c++)
        has_any |= encoding->columns[c].centre != encoding->columns[c].mean;
    e->mean_count = 0;
    for (size_t i = 0; has_any && i < encoding->vocabulary.count; i++) {
        const cd_vocabulary *all = &encoding->vocabulary;
        const cd_term *term = &encoding->terms[all->terms[i]];
        const cd_column *column = &encoding->columns[term->factors[0].column];
        if (term->count == 1 && term->centred && cd_is_slope(encoding, term->factors[0]) &&
            all->text[all->starts[i]] &&
            cd_reserve(&e->means, &e->mean_capacity, e->mean_count + 1, sizeof *e->means, err) == CD_OK)
            e->means[e->mean_count++] =
                (cd_mean_entry){all->keys[i], (column->mean - column->centre) / column->scale};
    }
    return err->status;
}

/* Returns its contribution. */
static double add_entry(cd_explanation *e, const cd_model *model, uint64_t key, double value)
{
    const uint64_t *known = bsearch(&key, model->keys, model->count, sizeof key, cd_compare_keys);
    const double part =
        known ? value * model->weights[(known - model->keys) * model->outputs + e->output] : 0;
    const int term = part != 0 && model->encoding ? cd_term_of(model->encoding, key) : 0;
    if (term < 0)
        e->others += part;
    else if (part != 0)
        e->reasons[e->count++] = (cd_reason){model->encoding ? source_of(model->encoding, term) : key, part};
    return part;
}

static cd_status add_entries(cd_explanation *e, const cd_model *model, const cd_rows *rows, size_t row,
                             cd_error *err)
{
    const cd_padded *padded = rows->padded;
    const int64_t first = padded ? (int64_t)row * padded->length : rows->start[row],
                  end = padded ? cd_padded_end(padded, (int64_t)row) : rows->start[row + 1];
    if (cd_reserve(&e->reasons, &e->capacity, (size_t)(end - first) + e->mean_count + 1, sizeof *e->reasons,
                   err) != CD_OK)
        return err->status;
    for (size_t i = 0; i < e->mean_count; i++)
        e->bias -= add_entry(e, model, e->means[i].key, -e->means[i].value);
    for (int64_t entry = first; entry < end; entry++) {
        if (!padded)
            add_entry(e, model, rows->keys[entry], rows->values ? rows->values[entry] : 1);
        else if (!cd_is_padding(padded, entry))
            add_entry(e, model, cd_padded_key(padded, entry), cd_padded_value(padded, entry));
    }
    return CD_OK;
}

static int largest_first(const void *left, const void *right)
{
    const double a = fabs(((const cd_reason *)left)->contribution),
                 b = fabs(((const cd_reason *)right)->contribution);
    return a != b ? (a < b) - (a > b) : cd_compare_keys(left, right);
}

cd_status cd_explain(cd_explanation *e, const cd_model *model, const cd_scored *piece, size_t row,
                     size_t most, cd_error *err)
{
    const double *margins = piece->numbers + row * (size_t)model->outputs;
    e->output = cd_has_many_outputs(model) ? cd_likeliest_class(model, margins) : 0;
    e->offset = piece->given.offsets ? piece->given.offsets[row] : 0;
    e->bias = model->bias[e->output];
    e->others = 0;
    e->count = 0;
    if (add_entries(e, model, piece->rows, row, err) != CD_OK)
        return err->status;
    qsort(e->reasons, e->count, sizeof *e->reasons, cd_compare_keys);
    size_t distinct = 0;
    for (size_t i = 0; i < e->count; i++) {
        if (distinct > 0 && e->reasons[distinct - 1].source == e->reasons[i].source)
            e->reasons[distinct - 1].contribution += e->reasons[i].contribution;
        else
            e->reasons[distinct++] = e->reasons[i];
    }
    qsort(e->reasons, distinct, sizeof *e->reasons, largest_first);
    e->count = CD_MIN(distinct, most);
    for (size_t i = e->count; i < distinct; i++)
        e->others += e->reasons[i].contribution;
    return CD_OK;
}

static void add_string(cd_csv_line *line, const char *text, cd_error *err)
{
    cd_csv_add_text(line, text, strlen(text), err);
}

/* No row has more reasons than the model has terms. */
size_t cd_most_reasons(const cd_options *options, const cd_model *model)
{
    const cd_encoding *encoding = model->encoding;
    size_t sources = 0;
    for (size_t t = 0; encoding && t < encoding->term_count; t++)
        sources += t == 0 || source_of(encoding, (int)t) != source_of(encoding, (int)t - 1);
    return encoding ? CD_MIN(sources, (size_t)options->explain) : (size_t)options->explain;
}

cd_status cd_csv_add_explanation_titles(cd_csv_line *line, size_t reasons, cd_error *err)
{
    if (cd_has_many_outputs(line->model))
        add_string(line, "explained_class", err);
    for (size_t i = 0; i < 2 * reasons && err->status == CD_OK; i++) {
        char title[64];
        (void)snprintf(title, sizeof title, "%s_%zu", i % 2 == 0 ? "reason" : "contribution", i / 2 + 1);
        add_string(line, title, err);
    }
    add_string(line, "others", err);
    add_string(line, "bias", err);
    if (line->model->needs_offsets)
        add_string(line, "offset", err);
    return err->status;
}

static void add_source(cd_csv_line *line, uint64_t source, cd_error *err)
{
    const cd_encoding *encoding = line->model->encoding;
    const bool is_cross = source >= encoding->column_count;
    char *cross = is_cross ? cd_term_name(encoding, (int)(source - encoding->column_count), err) : NULL;
    if (err->status == CD_OK)
        add_string(line, is_cross ? cross : encoding->columns[source].name, err);
    free(cross);
}

cd_status cd_csv_add_explanation(cd_csv_line *line, const cd_explanation *e, size_t reasons, cd_error *err)
{
    const cd_model *model = line->model;
    if (cd_has_many_outputs(model))
        add_string(line, e ? cd_class_text(model, e->output, &(cd_number_text){0}) : "", err);
    for (size_t i = 0; i < reasons && err->status == CD_OK; i++) {
        if (e && i < e->count)
            add_source(line, e->reasons[i].source, err);
        else
            add_string(line, "", err);
        cd_csv_add_number(line, !e ? NAN : i < e->count ? e->reasons[i].contribution : 0, err);
    }
    cd_csv_add_number(line, e ? e->others : NAN, err);
    cd_csv_add_number(line, e ? e->bias : NAN, err);
    return model->needs_offsets ? cd_csv_add_number(line, e ? e->offset : NAN, err) : err->status;
}

size_t cd_reason_bytes(const cd_explanation *e, const cd_names *names)
{
    size_t bytes = 0;
    for (size_t i = 0; i < e->count; i++) {
        const char *name = names ? cd_names_find(names, e->reasons[i].source) : NULL;
        bytes += 2 * (size_t)(1 + CD_NUMBER_BYTES) + (name ? strlen(name) * CD_ESCAPE_BYTES : 0);
    }
    return bytes;
}

char *cd_write_reasons(char *out, const cd_explanation *e, const cd_names *names)
{
    for (size_t i = 0; i < e->count; i++) {
        const cd_reason *reason = &e->reasons[i];
        const char *name = names ? cd_names_find(names, reason->source) : NULL;
        *out++ = '\t';
        out =
            name ? cd_escape(out, name, strlen(name), CD_KEEP_UTF8) : cd_format_integer(out, reason->source);
        *out++ = '\t';
        out = cd_format_9g(out, reason->contribution);
    }
    return out;
}
