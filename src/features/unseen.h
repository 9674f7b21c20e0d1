/* Finds the categories whose levels a model mostly lacks, as when a file spells them anew. Among all the
 * entries of a wide table, those of one column are too few to stand out. */
#pragma once

#include "features/entries.h"

typedef struct cd_unseen cd_unseen;

/* Borrows the encoding. NULL on failure. */
cd_unseen *cd_unseen_new(const cd_encoding *encoding, cd_error *err);

/* On all workers at once. It looks at the first rows that it gets, and then returns at once. */
void cd_unseen_check(cd_unseen *unseen, const cd_recipe *recipe, const cd_row *row);

cd_status cd_unseen_warn(const cd_unseen *unseen, const cd_tabular *table, cd_error *err);

void cd_unseen_free(cd_unseen *unseen); /* Accepts NULL. */
