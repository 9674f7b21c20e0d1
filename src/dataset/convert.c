/* A dataset as binary columns, or as text. */
#include "dataset/convert.h"
#include "call/setup.h"
#include "io/file/replace.h"

#include <strings.h>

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

cd_status cd_convert(cd_call *call, cd_error *err)
{
    const cd_options *options = call->options;
    cd_data_format format = CD_TO_CSC;
    cd_input *input = NULL;
    if (choose_format(options, &format, err) != CD_OK || cd_output_check(options->output, err) != CD_OK ||
        cd_call_open(call, &options->data, NULL, cd_call_input_options(call), &input, err) != CD_OK)
        return err->status;

    cd_phase(call->events, "convert");
    cd_converted counts = {0};
    if (format == CD_TO_CSC)
        cd_convert_to_columns(input, options->threads, options->output, &counts, err);
    else
        cd_convert_to_text(input, options->threads, options->output, &counts, err);
    if (err->status == CD_OK) {
        cd_count_bad_rows(call, input);
        const cd_name_list *names = cd_input_label_names(input);
        if (names->count > 0)
            cd_warn(call->events,
                    "%s holds numbers for the classes, in the order of their names: from 0 for \"%s\" to %d "
                    "for \"%s\"",
                    options->output, names->names[0], names->count - 1, names->names[names->count - 1]);
        cd_inform(call->events, "wrote %zu rows and %zu entries to %s", counts.rows, counts.entries,
                  options->output);
        cd_done(call);
    }
    cd_input_close(input);
    return err->status;
}
