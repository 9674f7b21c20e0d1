#include "solver/newton/newton.h"

#include "solver/descent/blocks.h"
#include "solver/kkt.h"

bool cd_separates_all_rows(const cd_solver *s)
{
    return cd_losses[s->loss.kind].probabilistic && s->objective.unsure == 0 &&
           s->objective.restrained == 0 && s->objective.nonzeros > 0;
}

bool cd_may_run_away(cd_solver *s)
{
    const cd_loss_traits *loss = &cd_losses[s->loss.kind];
    return (loss->probabilistic || loss->labels == CD_LABEL_NOT_NEGATIVE) && cd_has_unpenalised_weights(s);
}

bool cd_find_runaway(cd_solver *s, uint64_t *key)
{
    CD_FOR_SHARDS (s, space)
        cd_run_measure_change(space->queue, &(cd_measure_change_args){space->rows}, space->rows.count,
                              space->column_totals);
    cd_merge_totals(s, 0);
    cd_read_totals(s);
    if (!(s->column_totals[0].largest >= CD_RUNAWAY_MOVE))
        return false;
    CD_FOR_COLUMNS(s, CD_EVERY_COLUMN, rank_runaways, .least = CD_RUNAWAY_MOVE / 2);
    const cd_listed_column *first;
    if (cd_list_first_columns(s, 1, &first) == 0)
        return false;
    *key = first->key;
    return true;
}
