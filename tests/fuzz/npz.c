/* SciPy's archives. */
#include "fuzz.h"

#include <stdlib.h>
#include <zlib.h>

/* Offsets in a zip archive's local and central headers. */
enum {
    LOCAL_CRC = 14,
    LOCAL_NAME_SIZE = 26,
    LOCAL_BYTES = 30,
    CENTRAL_CRC = 16,
    CENTRAL_SIZE = 24,
    CENTRAL_OFFSET = 42,
    CENTRAL_BYTES = 46
};

static size_t field(const char *at, size_t size)
{
    uint32_t value = 0;
    memcpy(&value, at, size);
    return value;
}

/* Otherwise no changed array would get past its CRC. Right only for arrays that are not compressed. */
static void mend_crcs(char *zip, size_t size)
{
    for (char *central = zip; (central = memmem(central, (size_t)(zip + size - central), "PK\1\2", 4));
         central++) {
        if ((size_t)(zip + size - central) < CENTRAL_BYTES)
            return;
        const size_t local = field(central + CENTRAL_OFFSET, 4), bytes = field(central + CENTRAL_SIZE, 4);
        if (local + LOCAL_BYTES > size)
            continue;
        const char *sizes = zip + local + LOCAL_NAME_SIZE;
        const size_t start = local + LOCAL_BYTES + field(sizes, 2) + field(sizes + 2, 2);
        if (start + bytes > size || bytes == 0 || zip[start] != '\x93')
            continue;
        const uint32_t crc = (uint32_t)crc32(0, (const Bytef *)zip + start, (uInt)bytes);
        memcpy(zip + local + LOCAL_CRC, &crc, sizeof crc);
        memcpy(central + CENTRAL_CRC, &crc, sizeof crc);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *zip = memcpy(malloc(size + 1), data, size);
    mend_crcs(zip, size);
    fuzz_dataset(fuzz_file(zip, size), (cd_input_options){.piece_bytes = 4096});
    free(zip);
    return 0;
}
