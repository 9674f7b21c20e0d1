/* XGBoost's and LIBLINEAR's models. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_model(fuzz_file(data, size));
    return 0;
}
