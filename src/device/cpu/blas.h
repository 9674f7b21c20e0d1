/* The routines of OpenBLAS that gpucd uses. The library is opened on demand, since that takes longer than
 * most commands do. It runs on the calling thread alone, because its own threads change the last digits. */
#pragma once

#include "base/error.h"
#include "device/lane_products.h"

#define CD_BLOCKED_SPEEDUP 8 /* of dgemm and dpotrf over loops on vectors */

/* Must have succeeded before any call below. From any thread, any number of times. */
cd_status cd_blas_open(cd_error *err);

double cd_dot(int count, const double *x, const double *y);

/* y += a x. */
void cd_axpy(int count, double a, const double *x, double *y);

void cd_gemm(const cd_product *product);

/* A matrix stored by rows, which start `stride` numbers apart. */
typedef struct {
    double *at;
    int rows, columns, stride;
} cd_dense;

/* c += a' b. */
void cd_add_product(cd_dense c, cd_dense a, cd_dense b);

/* Replaces the lower triangle of `a` by L, where a = L L'. Returns false if `a` is not positive definite. */
bool cd_factorise(cd_dense a);
