/* eval: how well a model fits labelled rows. */
#pragma once

#include "call/call.h"
#include "embedding/evaluation/calibration.h"

/* What is known of some rows. The last two are kept only if an option needs them. */
typedef struct {
    cd_tally tally;
    cd_ranking ranking;
    cd_levels levels;
} cd_findings;

cd_status cd_eval(cd_call *call, cd_error *err);

/* Prints the metrics, and the tables that the options ask for. */
cd_status cd_eval_report(const cd_call *call, const cd_findings *findings, cd_error *err);

cd_status cd_eval_draw(const cd_options *options, const cd_findings *findings, FILE *out, cd_error *err);
