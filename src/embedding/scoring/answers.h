/* What `predict` makes of one row's margins. */
#pragma once

#include "call/options.h"
#include "model/model.h"

/* Sets the response that divides two classes: --threshold, which must suit the model, or else its default. */
cd_status cd_choose_threshold(const cd_options *options, const cd_model *model, double *threshold,
                              cd_error *err);

/* Bad usage if the model cannot give what --type, --top and --threshold ask for. */
cd_status cd_check_answers(const cd_options *options, const cd_model *model, cd_error *err);

/* The numbers in an answer. It is a margin or a response for each output; or a class's label; or 1 or 0 for
 * each label of a multi-label model; or pairs of a class's label and its response or margin. */
size_t cd_answer_width(const cd_options *options, const cd_model *model);

/* May change the margins. */
void cd_find_answer(const cd_options *options, const cd_model *model, double *margins, double *answer);

/* The bytes that the names in an answer take as text, at most. */
size_t cd_answer_name_bytes(const cd_options *options, const cd_model *model, const double *answer);

/* Needs room for those, and for the numbers as io/text/page.h counts them. Returns the end. */
char *cd_write_answer(char *out, const cd_options *options, const cd_model *model, const double *answer);
