/* Orthogonalises the columns of a Gram matrix in their order, and finds those that depend on earlier ones. */
#pragma once

#include "device/cpu/blas.h"

/* Replaces the symmetric matrix G by a lower triangle M. Row j of M is column j less its regression on the
 * earlier independent columns. For an independent column it has length 1 under G, so those rows give
 * G's inverse as M'M. For a dependent one it has length 0, and ends in a 1. Columns that are marked
 * `dependent` beforehand stay so. The result is the same on any number of threads. It stops unfinished at the
 * `deadline`, by cd_seconds. */
cd_status cd_eliminate(cd_dense gram, bool *dependent, double deadline, cd_error *err);
