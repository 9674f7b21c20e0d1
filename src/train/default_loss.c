/* The loss of a run that has no --loss. */
#include "train/train.h"

#include "call/setup.h"
#include "dataset/own_rows.h"

/* Labels beside the two commonest, in up to this share of the rows, are likelier mistakes than a regression.
 */
static const double share_of_strays = 0.02;

cd_status cd_train_state_loss(cd_train_job *job, cd_error *err)
{
    const cd_options *options = job->options;
    const bool inherits = options->init && !options->given[OPT_LOSS];
    job->guesses_loss = !options->init && !options->given[OPT_LOSS];
    job->stated_loss =
        cd_options_loss(options, inherits ? job->inputs.init.loss.kind : (cd_loss_kind)options->loss);
    job->data.guesses_loss = job->guesses_loss && cd_train_stated_scheme(options) == CD_ONE_LABEL;
    if (!inherits)
        return CD_OK;
    const cd_scheme scheme = job->inputs.init.scheme;
    if ((scheme == CD_ONE_VS_REST || scheme == CD_MULTI_LABEL) && cd_train_stated_scheme(options) != scheme)
        return cd_fail_usage(err, "%s was trained with --%s: give that again, or else --loss", options->init,
                             scheme == CD_ONE_VS_REST ? "one-vs-rest" : "multi-label");
    if (!cd_parameter_is_given(options, job->stated_loss.kind))
        job->stated_loss = job->inputs.init.loss;
    return cd_train_check_loss_usage(options, job->stated_loss.kind, err);
}

/* The rows of each of the first distinct labels. */
enum { COUNTED_LABELS = 1000 };

typedef struct {
    int count;
    double labels[COUNTED_LABELS];
    size_t rows[COUNTED_LABELS];
    size_t present, unlisted; /* rows */
} label_counts;

/* Gives up once too many rows have other labels than those listed for them to be strays. */
static void count_labels(const cd_train_job *job, const cd_labelled_rows *rows, label_counts *c)
{
    const double most = share_of_strays * (double)cd_training_row_count(&job->data);
    cd_await_turn(job->data.set, c, sizeof *c);
    for (size_t row = 0; row < rows->count && (double)c->unlisted <= most; row++) {
        if (cd_given_weight(rows, row) == 0)
            continue;
        const double label = rows->labels[row];
        int at = cd_class_of(c->labels, c->count, label);
        c->present++;
        if (c->count > 0 && c->labels[at] == label) {
            c->rows[at]++;
        } else if (c->count == COUNTED_LABELS) {
            c->unlisted++;
        } else {
            at = cd_insert_class(c->labels, c->count, label);
            memmove(c->rows + at + 1, c->rows + at, (size_t)(c->count++ - at) * sizeof *c->rows);
            c->rows[at] = 1;
        }
    }
    cd_pass_turn(job->data.set, c, sizeof *c);
}

static int commonest_but(const label_counts *c, int left_out)
{
    int best = left_out == 0;
    for (int k = 0; k < c->count; k++)
        best = k != left_out && c->rows[k] > c->rows[best] ? k : best;
    return best;
}

static cd_status refuse_strays(const cd_train_job *job, const cd_labelled_rows *rows, const label_counts *c,
                               cd_error *err)
{
    const int first = commonest_but(c, -1), second = commonest_but(c, first);
    const size_t strays = c->present - c->rows[first] - c->rows[second];
    if ((double)strays > share_of_strays * (double)c->present)
        return CD_OK;
    const double low = c->labels[CD_MIN(first, second)], high = c->labels[CD_MAX(first, second)];
    size_t row = 0;
    while (row < rows->count &&
           (rows->labels[row] == low || rows->labels[row] == high || cd_given_weight(rows, row) == 0))
        row++;
    const cd_culprit stray = cd_first_culprit(
        job->data.set, row < rows->count ? (cd_culprit){true, row, rows->labels[row]} : (cd_culprit){0});
    return cd_fail_at_row(
        job->call, &job->data, stray.row, err,
        "label %.15g, where all but %zu of the %zu rows have %.15g or %.15g; mend it, or if "
        "it is meant, choose the loss with --loss (squared, poisson, softmax, ...)",
        stray.label, strays, c->present, low, high);
}

static bool all_are_whole(const label_counts *c)
{
    for (int k = 0; k < c->count; k++)
        if (c->labels[k] != floor(c->labels[k]))
            return false;
    return c->unlisted == 0;
}

cd_status cd_train_guess_loss(const cd_train_job *job, const cd_labelled_rows *rows, cd_loss *loss,
                              cd_error *err)
{
    const cd_label_set *distinct = &job->rows.classes;
    const cd_scheme scheme = job->rows.scheme;
    if (scheme != CD_ONE_LABEL || job->data.names.count > 0 || job->options->data.classes.name) {
        const bool many = scheme == CD_ONE_LABEL && distinct->count > 2;
        *loss = (cd_loss){.kind = scheme == CD_MULTI_TARGET ? CD_SQUARED : many ? CD_SOFTMAX : CD_LOGISTIC};
        return cd_train_check_loss_usage(job->options, many ? CD_SOFTMAX : job->stated_loss.kind, err);
    }
    *loss = (cd_loss){.kind = distinct->count == 2 ? CD_LOGISTIC : CD_SQUARED};
    if (distinct->count == 2)
        return CD_OK;
    if (distinct->count == 1)
        return cd_fail(
            err,
            "every row has the label %.15g, from which no loss can be told; if that is meant, give --loss",
            distinct->labels[0]);
    label_counts c = {0};
    count_labels(job, rows, &c);
    if (refuse_strays(job, rows, &c, err) == CD_OK && all_are_whole(&c))
        cd_warn(
            job->call->events,
            "the labels are %d different whole numbers, and are taken for a regression; say so with --loss "
            "squared, or give --loss softmax for classes or --loss poisson for counts",
            c.count);
    return err->status;
}
