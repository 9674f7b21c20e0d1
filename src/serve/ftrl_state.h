/* Between a model on the host and FTRL's cells, [count + 1][outputs] with the bias last. */
#ifndef CD_SERVE_FTRL_STATE_H
#define CD_SERVE_FTRL_STATE_H

#include "core/model.h"
#include "stages/ftrl.h"

#define CD_USUAL_ETA 0.1 /* docs/online.md has the measurements */

cd_ftrl cd_ftrl_rule(const cd_model *model, double eta);

/* Cells that give exactly the model's weights, for the caller to free. The model must have `squares`.
 * NULL on failure. */
cd_ftrl_cell *cd_ftrl_cells_of(const cd_model *model, double eta, cd_error *err);

/* Replaces the model's keys, weights and state, taking `keys` over. `cells` lacks the bias here. */
cd_status cd_ftrl_store(cd_model *model, double eta, size_t count, uint64_t *keys, const cd_ftrl_cell *cells,
                        const cd_ftrl_cell *bias, cd_error *err);

#endif
