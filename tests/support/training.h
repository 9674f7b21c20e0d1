/* What the tests of `train` share. */
#pragma once

#include "base/portable.h"
#include "solver/descent/selector.h"
#include "support/support.h"

/* Copies the files of tests/reference into the test's folder. */
void use_reference_files(void);

/* Runs `train --json ARGUMENTS`, which must exit 0. */
const cJSON *train_json(const char *arguments, ...) TEST_PRINTF(1);

size_t path_length(const cJSON *result);
double path_number(const cJSON *result, size_t point, const char *name);

/* The data file and the options of a row of optima.tsv. */
const char *optimum_arguments(const tsv *optima, size_t row);

/* Records a failure, and goes on, unless the run exited 0 with its objective within `tolerance` of this. */
void expect_objective(outcome result, double expected, double tolerance);

/* The same keys, with weights and biases within `tolerance` of the largest. */
void assert_same_model(const char *path, const char *other, double tolerance);

/* The start of a command that runs what follows on so many ranks, talking over loopback. */
const char *mpirun(size_t ranks);
