/* Variances of the coefficients, from the information matrix after cd_eliminate. */
#pragma once

#include "features/names.h"
#include "train/summary/moments.h"

typedef struct {
    cd_unknowns_of_gram unknowns;
    bool fits_bias;
    cd_dense inverse_root;     /* M, where M'M is the information's inverse */
    bool *dependent, *aliased; /* [size]; the others that are dependent are separated */
    double *lengths;           /* [size]: of the columns, to judge small numbers by */
} cd_information;

/* Row j of M, which is dependent, as a change of the weights and bias that moves no margin that counts. Its
 * rounding is made exactly 0. */
void cd_null_direction(const cd_information *information, int j, double *direction);

/* For each of the raw features, with V as that inverse and t as the feature's row of the map: t'V t, or else
 * t'V B V t if the matrix B is given. NaN where t is not orthogonal to the separated directions. */
cd_status cd_find_variances(const cd_information *information, const cd_raw_scale *raw, const cd_dense *meat,
                            double *variances, cd_error *err);
