/* A dataset as binary columns, or as text. */
#include "dataset/convert.h"
#include "call/setup.h"
#include "call/tables.h"
#include "features/names.h"
#include "io/file/replace.h"
#include "io/tabular/csv_writer.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

static cd_status choose_format(const cd_options *options, cd_data_format *format, cd_error *err)
{
    const char *path = options->output;
    if (!path)
        return cd_fail_usage(err, "convert needs -o FILE.csc or -o FILE.svm");
    if (options->given[OPT_TO])
        *format = (cd_data_format)options->to;
    else if (has_ending(path, ".csc"))
        *format = CD_TO_CSC;
    else if (has_ending(path, ".svm") || cd_output_is_stdout(path))
        *format = CD_TO_SVM;
    else
        return cd_fail_usage(err, "the name '%s' ends in neither .csc nor .svm; give --to csc or --to svm",
                             path);
    return CD_OK;
}

/* With -m, a table's rows are encoded as that model's are. */
static cd_status open_input(const cd_call *call, cd_model *model, cd_input **input, cd_error *err)
{
    const cd_options *options = call->options;
    const bool may_have_model =
        options->given[OPT_MODEL] && !options->given[OPT_TARGET] && access(options->model, F_OK) == 0;
    if ((may_have_model && cd_call_read_model(call, options->model, model, err) != CD_OK) ||
        cd_check_table_usage(options, model->encoding ? model : NULL, err) != CD_OK)
        return err->status;
    cd_input_options reading = cd_call_input_options(call);
    if (model->encoding)
        cd_read_for_model(model, &reading);
    if (cd_call_open(call, &options->data, NULL, reading, input, err) != CD_OK ||
        !cd_has_table(options, model))
        return err->status;
    if (!model->encoding)
        return cd_call_learn_table(call, *input, NULL, &model->encoding, err) == CD_OK
                   ? cd_name_list_copy(cd_input_label_names(*input), &model->names, err)
                   : err->status;
    if (cd_has_offset_column(model->encoding))
        cd_warn(call->events, "%s will not hold the rows' offsets", options->output);
    return cd_call_apply_table(call, *input, model->encoding, &model->names, false, (cd_table_hooks){0}, err);
}

static cd_status write_names(const cd_call *call, const cd_encoding *encoding, cd_error *err)
{
    cd_output *output = NULL;
    bool guarded = false;
    cd_output_open(call->options->write_names, &output, err);
    for (size_t i = 0; i < encoding->vocabulary.count && err->status == CD_OK; i++) {
        char *name = cd_feature_name(encoding, encoding->vocabulary.keys[i], err);
        FILE *out = cd_output_stream(output);
        (void)fprintf(out, "%ju\t", (uintmax_t)encoding->vocabulary.keys[i]);
        cd_print_cell(out, name ? name : "", (cd_cell_style){'\t', call->options->table.verbatim}, &guarded);
        (void)fputc('\n', out);
        free(name);
    }
    if (err->status == CD_OK && cd_output_commit(output, err) == CD_OK && guarded)
        cd_inform(call->events, CD_GUARD_NOTE);
    cd_output_close(output);
    return err->status;
}

cd_status cd_convert(cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    cd_data_format format = CD_TO_CSC;
    cd_input *input = NULL;
    cd_model model = {0};
    if (choose_format(options, &format, err) != CD_OK || cd_output_check(options->output, err) != CD_OK ||
        (options->write_names && cd_output_check(options->write_names, err) != CD_OK) ||
        open_input(call, &model, &input, err) != CD_OK)
        goto done;

    cd_phase(call->events, "convert");
    cd_converted counts = {0};
    if (format == CD_TO_CSC)
        cd_convert_to_columns(input, options->threads, options->output, &counts, err);
    else
        cd_convert_to_text(input, options->threads, options->output, &counts, err);
    if (err->status == CD_OK && options->write_names &&
        cd_tabular_add_names(cd_tabular_of(input), model.encoding, err) == CD_OK)
        write_names(call, model.encoding, err);
    if (err->status == CD_OK) {
        cd_count_bad_rows(call, input);
        const cd_name_list *names = model.encoding ? &model.names : cd_input_label_names(input);
        if (names->count > 0 && !cd_has_several_targets(options, model.encoding))
            cd_warn(call->events,
                    "%s holds numbers for the classes, in the order of their names: from 0 for \"%s\" to %d "
                    "for \"%s\"",
                    options->output, names->names[0], names->count - 1, names->names[names->count - 1]);
        cd_inform(call->events, "wrote %zu rows and %zu entries to %s", counts.rows, counts.entries,
                  options->output);
        cd_done(call);
    }
done:
    cd_input_close(input);
    cd_model_free(&model);
    return err->status;
}
