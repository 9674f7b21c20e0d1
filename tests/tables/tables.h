/* What the tests of tables share. In the text of a table, ; ends a line unless the text has line ends. */
#pragma once

#include "support/support.h"

#define EXACT "--target y --loss squared --lambda 0"

void write_table(const char *path, const char *text);

/* Trains on the table, as t.csv, with EXACT and these options. */
outcome train_on(const char *table, const char *options);

/* The predictions for the table, as p.csv, without their header. */
number_list predictions_for(const char *table);

/* The numbers after the first line. */
number_list numbers_after_header(const char *csv);

/* `expected` is numbers with spaces between. They must be right to 6 digits. */
void assert_values(number_list actual, const char *expected);

/* By `dump`. NAN if there is no such line. */
double weight_of(const char *name);

const char *table_file(const char *name); /* in tests/tables/files */
void need_arrow(void);                    /* Skips the test if gpucd was built without it. */
