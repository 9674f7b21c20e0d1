/* A table's features as people read them: by name, and on the scale of the raw cells. */
#pragma once

#include "io/side_files.h"
#include "model/encoding.h"

/* The term that a key came from, or -1 for a key without a name. */
int cd_term_of(const cd_encoding *encoding, uint64_t key);

/* COL, COL.month or A:B. To be freed; NULL on failure. */
char *cd_term_name(const cd_encoding *encoding, int term, cd_error *err);

/* COL, COL=LEVEL or A=LEVEL:B=LEVEL; for a key without a name, its digits. To be freed; NULL on failure. */
char *cd_feature_name(const cd_encoding *encoding, uint64_t key, cd_error *err);

/* weight[to] += factor * the model's weight of key number `from`, which is the number of keys for its bias.
 */
typedef struct {
    size_t to, from;
    double factor;
} cd_contribution;

/* The linear map from a model's weights to those of the raw cells, with a missing cell as 0. Feature 0 is the
 * bias. The others are by term and then by level, and may include some that the model has no key for. */
typedef struct {
    size_t count, contribution_count;
    uint64_t *keys;
    int *terms; /* -1 for the bias */
    char **names;
    cd_contribution *contributions; /* `to` ascending */
    char *text;                     /* of the names */
} cd_raw_scale;

/* For these ascending keys. Fills a zeroed `raw`, which the caller frees even after a failure. */
cd_status cd_raw_scale_of(const cd_encoding *encoding, const uint64_t *keys, size_t count, cd_raw_scale *raw,
                          cd_error *err);

/* The model's weights after that map, [raw->count][outputs], to be freed. NULL on failure. */
double *cd_raw_weights(const cd_raw_scale *raw, const cd_model *model, cd_error *err);

void cd_raw_scale_free(cd_raw_scale *raw);

/* For listing alone: fills a zeroed model with the weights of the raw features, in their order and so with
 * keys that do not ascend. Its key i is raw feature i + 1. The caller frees both even after a failure. */
cd_status cd_raw_model(const cd_model *model, cd_raw_scale *raw, cd_model *listed, cd_error *err);

/* What a raw weight is multiplied by to be this key's own: 1, or the product of its numbers' scales. */
double cd_key_scale(const cd_encoding *encoding, uint64_t key);

/* Changes the weights and bias of a model of a table, so that it predicts the same under `encoding`. The
 * result has no encoding and no update state. Fills a zeroed `to`, which the caller frees in any case. */
cd_status cd_model_reencode(const cd_model *from, const cd_encoding *encoding, cd_model *to, cd_error *err);

/* named_numbers.c: as cd_read_keyed_numbers, where a line may start with a feature's name, or with a column's
 * or a cross's for all of its features. Bounds, of width 2, are those of raw weights. */
cd_status cd_read_named_numbers(const char *path, int width, cd_number_rule rule, const cd_encoding *encoding,
                                cd_keyed_numbers *table, cd_error *err);
