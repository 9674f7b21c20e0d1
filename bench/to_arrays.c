/* Turns a workload into CSR arrays, so that the peers' searches need not read the text again.
 *
 *   cc -O2 -fopenmp to_arrays.c -o to_arrays
 *   ./to_arrays DATA.svm FOLDER
 *
 * Writes the raw arrays `indptr` and `indices` (int32), `data` (float) and `labels` (double).
 * A key is its own column. */
#include <unistd.h>

#include "clean_text.h"

typedef struct {
    size_t rows, entries;
} Position;

typedef struct {
    int32_t *indptr, *indices;
    float *data;
    double *labels;
} Arrays;

static void *map_output(const char *name, size_t bytes)
{
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) != 0)
        err(2, "%s", name);
    void *array = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (array == MAP_FAILED)
        err(2, "%s", name);
    return array;
}

static Position count_part(Text text, size_t part)
{
    Position count = {0, 0};
    const char *end = part_start(text, part + 1);
    for (const char *at = part_start(text, part); at < end; at++) {
        count.rows += *at == '\n';
        count.entries += *at == ':';
    }
    return count;
}

static void fill_part(Text text, size_t part, Position next, Arrays out)
{
    const char *end = part_start(text, part + 1);
    for (char *at = part_start(text, part); at < end; at++) {
        out.labels[next.rows] = read_number(&at);
        uint64_t key;
        for (double value; read_entry(&at, &key, &value); next.entries++) {
            if (key >= INT32_MAX)
                errx(2, "a key does not fit a 32-bit index");
            out.indices[next.entries] = (int32_t)key;
            out.data[next.entries] = (float)value;
        }
        out.indptr[++next.rows] = (int32_t)next.entries;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: to_arrays DATA.svm FOLDER");
    Text text = map_text(argv[1]);
    if (chdir(argv[2]) != 0)
        err(2, "%s", argv[2]);

    Position starts[PARTS + 1] = {{0, 0}};
#pragma omp parallel for schedule(dynamic)
    for (size_t part = 0; part < PARTS; part++)
        starts[part + 1] = count_part(text, part);
    for (size_t part = 0; part < PARTS; part++) {
        starts[part + 1].rows += starts[part].rows;
        starts[part + 1].entries += starts[part].entries;
    }
    Position total = starts[PARTS];
    if (total.entries > INT32_MAX)
        errx(2, "too many entries for 32-bit offsets");

    Arrays out = {map_output("indptr", (total.rows + 1) * sizeof(int32_t)),
                  map_output("indices", total.entries * sizeof(int32_t)),
                  map_output("data", total.entries * sizeof(float)),
                  map_output("labels", total.rows * sizeof(double))};
#pragma omp parallel for schedule(dynamic)
    for (size_t part = 0; part < PARTS; part++)
        fill_part(text, part, starts[part], out);
    return 0;
}
