/* An encoding as tensors of a model file. docs/formats.md fixes them. */
#pragma once

#include "io/tensor/safetensors.h"
#include "model/encoding.h"

enum { CD_ENCODING_TENSORS = 5 };

/* Appends up to that many. Returns the memory of one of them, to be freed; NULL on failure. */
char *cd_encoding_to_tensors(const cd_encoding *encoding, cd_tensor *tensors, size_t *count, cd_error *err);

/* NULL if the file has none, or on failure. */
cd_encoding *cd_encoding_from_tensors(cd_safetensors *file, cd_error *err);
