/* Saves the second reading. If no feature needs a mean, a count or a reference level, the first rows nearly
 * always give the final encoding. So the survey's blocks are encoded by that one as they pass. */
#include "features/survey/survey.h"

#include <stdlib.h>

struct cd_trial {
    cd_tabular table; /* the survey's, with another encoding and an encoder */
    cd_encoding *encoding;
    cd_name_list classes;
    cd_input_piece *pieces; /* each worker's, so that what fails here does not stop the survey */
    atomic_bool has_failed;
};

static void say_nothing(void *context, bool warns, const char *text)
{
    (void)context, (void)warns, (void)text;
}

bool cd_is_worth_a_trial(const cd_tabular *table)
{
    for (size_t c = 0; c < table->encoding->column_count; c++)
        if (cd_is_measured(table, c) && !cd_has_role(&table->encoding->columns[c], CD_TARGET))
            return false;
    return table->use.early_rows;
}

cd_trial *cd_trial_new(const cd_tabular *table, cd_findings *found, const cd_vocabulary *counts,
                       cd_error *err)
{
    cd_trial *trial = cd_allocate(1, sizeof *trial, err);
    if (!trial)
        return NULL;
    cd_tabular *own = &trial->table;
    *own = *table;
    own->pool = (cd_pool){0};
    own->targets = NULL;
    own->use.say = say_nothing;
    trial->pieces = cd_allocate((size_t)table->workers, sizeof *trial->pieces, err);
    trial->encoding = cd_encoding_copy(table->encoding, err);
    cd_error failure = {0}; /* which may be true of the first rows alone */
    trial->has_failed =
        err->status != CD_OK || cd_tabular_take_encoding(own, trial->encoding, err) != CD_OK ||
        cd_settle_measures(own, found, counts, trial->encoding, &trial->classes, &failure) != CD_OK ||
        cd_encoder_start(own, trial->encoding, &trial->classes, true, err) != CD_OK;
    return trial;
}

void cd_trial_begin(cd_trial *trial, const cd_input_piece *piece)
{
    cd_input_piece *own = &trial->pieces[piece->worker];
    *own = (cd_input_piece){.source = piece->source, .worker = piece->worker};
    if (trial->table.encoder)
        trial->table.sink.begin(&trial->table, own);
}

void cd_trial_take(cd_trial *trial, const cd_cell_block *block, const cd_input_piece *piece)
{
    cd_input_piece *own = &trial->pieces[piece->worker];
    own->order = piece->order;
    if (!trial->has_failed)
        trial->table.sink.take(&trial->table, block, own);
    if (block->is_malformed || own->err.status != CD_OK)
        trial->has_failed = true;
}

void cd_trial_end(cd_trial *trial, const cd_input_piece *piece)
{
    if (trial->table.encoder)
        trial->table.sink.end(&trial->table, &trial->pieces[piece->worker]);
}

cd_status cd_trial_hand_on(void *context, int worker, const cd_rows *surveyed, cd_error *err)
{
    const cd_trial *trial = context;
    const cd_row_sink *sink = trial->table.use.early_rows;
    cd_rows rows = trial->pieces[worker].rows;
    rows.order = surveyed->order;
    rows.bytes = surveyed->bytes;
    return trial->has_failed ? CD_OK : sink->process(sink->context, worker, &rows, err);
}

cd_encoding *cd_trial_finish(cd_trial *trial, cd_error *err)
{
    int64_t failures = trial->has_failed;
    if (trial->table.use.ranks)
        trial->table.use.ranks->add(&failures, 1);
    return failures == 0 && cd_tabular_add_names(&trial->table, trial->encoding, err) == CD_OK
               ? trial->encoding
               : NULL;
}

void cd_trial_free(cd_trial *trial)
{
    if (!trial)
        return;
    cd_encoder_free(&trial->table);
    cd_pool_free(&trial->table.pool);
    free(trial->table.targets);
    cd_encoding_free(trial->encoding);
    cd_name_list_free(&trial->classes);
    free(trial->pieces);
    free(trial);
}
