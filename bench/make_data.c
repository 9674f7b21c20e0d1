/* Writes a benchmark workload on standard output: `table` as CSV, and the others as libsvm text.
 *
 *   cc -O2 -fopenmp make_data.c -lm -o make_data
 *   ./make_data text|clicks|keys|table|wide|dense [ROWS [SEED [DECADES]]] > data.svm
 *
 * Each workload has the shape of a public set and keeps what makes that set hard for parallel
 * coordinate descent: power-law column lengths and strongly correlated columns. A row depends only
 * on its number and the seed, so the output is the same for any thread count. The true model does
 * not depend on the seed: another seed gives a test set. DECADES spreads the columns'
 * units over that many orders of magnitude. */
#include <err.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ROW = 8192,
    CHUNK_ROWS = 1024,
    MAX_ENTRY_TEXT = 36,
    FIELDS = 39,
    DENSE_COLUMNS = 2000,
    MAX_DECADES = 6
};

typedef struct {
    uint64_t key;
    double value;
} Entry;
typedef struct {
    double label;
    int count;
    Entry entries[MAX_ROW];
} Row;
typedef struct {
    const char *name;
    long rows;
    void (*fill)(uint64_t *rng, Row *row);
    char *(*put)(char *out, const Row *row);
} Workload;

static uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}
static uint64_t hash2(uint64_t a, uint64_t b)
{
    return mix(mix(a + 0x9e3779b97f4a7c15ULL) + b);
}
static double unit(uint64_t bits)
{
    return ((double)(bits >> 11) + 0.5) / 9007199254740992.0;
}
static double uniform(uint64_t *rng)
{
    return unit(mix(*rng += 0x9e3779b97f4a7c15ULL));
}

/* Mean 0, variance 1, bell-shaped: the sum of four 16-bit fields. */
static double bell(uint64_t bits)
{
    double sum = (double)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
    return (sum - 131070.0) / 37837.2;
}
static double noise(uint64_t *rng)
{
    return bell(mix(*rng += 0x9e3779b97f4a7c15ULL));
}

/* A rank in [0, size) with probability close to 1 / (rank + offset). */
static uint64_t zipf(double u, uint64_t size, double offset)
{
    uint64_t rank = (uint64_t)(offset * (pow(1.0 + (double)size / offset, u) - 1.0));
    return rank < size ? rank : size - 1;
}
static double true_weight(uint64_t key, double density)
{
    return unit(hash2(1, key)) < density ? bell(hash2(2, key)) : 0.0;
}
static double margin(const Row *row, double density)
{
    double sum = 0.0;
    for (int k = 0; k < row->count; k++)
        sum += row->entries[k].value * true_weight(row->entries[k].key, density);
    return sum;
}
static double coin(uint64_t *rng, double logit)
{
    return uniform(rng) * (1.0 + exp(-logit)) < 1.0;
}

static int by_key(const void *a, const void *b)
{
    uint64_t x = ((const Entry *)a)->key, y = ((const Entry *)b)->key;
    return (x > y) - (x < y);
}
static void sort_and_merge(Row *row)
{
    qsort(row->entries, (size_t)row->count, sizeof(Entry), by_key);
    int kept = 0;
    for (int k = 0; k < row->count; k++) {
        if (kept && row->entries[kept - 1].key == row->entries[k].key)
            row->entries[kept - 1].value += row->entries[k].value;
        else
            row->entries[kept++] = row->entries[k];
    }
    row->count = kept;
}

/* A unit-length tf-idf document. Half its words come from its two topics; one word in five has a
 * partner that nearly always follows it, which gives near-duplicate columns. */
static void fill_document(uint64_t *rng, Row *row, uint64_t vocabulary, double typical_length)
{
    uint64_t topics[2] = {zipf(uniform(rng), 100, 5), zipf(uniform(rng), 100, 5)};
    int length = (int)fmin(MAX_ROW - 2, 4 + typical_length * exp(0.7 * noise(rng)));
    row->count = 0;
    while (row->count < length) {
        uint64_t rank = zipf(uniform(rng), vocabulary, 8);
        if (uniform(rng) < 0.5) {
            uint64_t topic = topics[uniform(rng) < 0.3];
            rank = zipf(unit(hash2(topic + 10, zipf(uniform(rng), vocabulary / 20, 8))), vocabulary, 100);
        }
        int words = rank % 5 == 0 && rank + 1 < vocabulary && uniform(rng) < 0.95 ? 2 : 1;
        for (uint64_t r = rank; r < rank + (uint64_t)words; r++)
            row->entries[row->count++] = (Entry){1 + r * 1000003 % vocabulary, log(2.0 + (double)r / 4)};
    }
    sort_and_merge(row);
    double norm = 0.0;
    for (int k = 0; k < row->count; k++)
        norm += row->entries[k].value * row->entries[k].value;
    for (int k = 0; k < row->count; k++)
        row->entries[k].value /= sqrt(norm);
}
static void fill_text(uint64_t *rng, Row *row)
{
    fill_document(rng, row, 47236, 60);
    row->label = coin(rng, 20.0 * margin(row, 0.1));
}
static void fill_wide(uint64_t *rng, Row *row)
{
    fill_document(rng, row, 1355191, 400);
    row->label = 10.0 * margin(row, 0.02) + 0.3 * noise(rng);
}

/* One category in each of 39 fields. A hidden segment ties the fields together, and every third
 * field is a coarsening of the one before it, as a campaign is of an advert. */
static void fill_clicks(uint64_t *rng, Row *row)
{
    static const uint64_t sizes[FIELDS] = {
        300000, 1500, 24,    200000, 580, 10,    150000, 300, 4,     120000, 630, 27,    90000,
        5600,   18,   60000, 3200,   15,  30000, 2100,   105, 15000, 64,     3,   12500, 128,
        12,     5000, 96,    8,      220, 110,   40,     160, 80,    20,     100, 50,    9};
    uint64_t segment = zipf(uniform(rng), 1000, 3), first_key = 1, category = 0;
    for (int field = 0; field < FIELDS; field++) {
        double u = uniform(rng);
        if (field % 3 == 2)
            u = unit(hash2((uint64_t)field + 100, category));
        else if (uniform(rng) < 0.4)
            u = unit(hash2(segment * FIELDS + (uint64_t)field, zipf(u, 50, 1)));
        category = zipf(u, sizes[field], 1);
        row->entries[field] = (Entry){first_key + category, 1.0};
        first_key += sizes[field];
    }
    row->count = FIELDS;
    row->label = coin(rng, 0.5 * margin(row, 0.3) - 1.5);
}
/* The rows of `clicks` with every index replaced by a 64-bit hash, as a feature pipeline emits them. */
static void fill_keys(uint64_t *rng, Row *row)
{
    fill_clicks(rng, row);
    for (int k = 0; k < row->count; k++)
        row->entries[k].key = hash2(3, row->entries[k].key);
}

/* Neighbouring columns correlate at about 0.8, and all share one factor. */
static void fill_dense(uint64_t *rng, Row *row)
{
    double shared = noise(rng), local = noise(rng);
    for (int j = 0; j < DENSE_COLUMNS; j++) {
        local = 0.8 * local + 0.6 * noise(rng);
        row->entries[j] = (Entry){(uint64_t)j + 1, (0.9 * local + 0.436 * shared) / sqrt(DENSE_COLUMNS)};
    }
    row->count = DENSE_COLUMNS;
    row->label = coin(rng, 8.0 * margin(row, 0.1));
}

static void rescale_columns(Row *row, double decades)
{
    for (int k = 0; k < row->count; k++)
        row->entries[k].value *= pow(10.0, decades * (unit(hash2(4, row->entries[k].key)) - 0.5));
}

static char *put_integer(char *out, uint64_t value, int min_digits)
{
    char digits[20];
    int count = 0;
    for (; value || count < min_digits; value /= 10)
        digits[count++] = (char)('0' + value % 10);
    while (count)
        *out++ = digits[--count];
    return out;
}
static char *put_number(char *out, double value)
{
    uint64_t scaled = (uint64_t)(fabs(value) * 1e7 + 0.5);
    if (value < 0 && scaled)
        *out++ = '-';
    out = put_integer(out, scaled / 10000000, 1);
    if (scaled % 10000000 == 0)
        return out;
    *out++ = '.';
    return put_integer(out, scaled % 10000000, 7);
}
static char *put_row(char *out, const Row *row)
{
    out = put_number(out, row->label);
    for (int k = 0; k < row->count; k++) {
        *out++ = ' ';
        out = put_integer(out, row->entries[k].key, 1);
        *out++ = ':';
        out = put_number(out, row->entries[k].value);
    }
    *out++ = '\n';
    return out;
}

/* Each level is eight hexadecimal digits, as in Criteo's logs. An odd multiplier keeps them distinct. */
static char *put_cells(char *out, const Row *row)
{
    out = put_number(out, row->label);
    for (int k = 0; k < row->count; k++) {
        const uint32_t code = (uint32_t)row->entries[k].key * 0x9e3779b1U;
        *out++ = ',';
        for (int shift = 28; shift >= 0; shift -= 4)
            *out++ = "0123456789abcdef"[code >> shift & 15];
    }
    *out++ = '\n';
    return out;
}

static void write_workload(const Workload *workload, long rows, uint64_t seed, double decades)
{
    if (workload->put == put_cells) {
        printf("click");
        for (int field = 1; field <= FIELDS; field++)
            printf(",c%d", field);
        printf("\n");
    }
#pragma omp parallel
    {
        Row *row = malloc(sizeof *row);
        char *text = malloc((size_t)CHUNK_ROWS * MAX_ROW * MAX_ENTRY_TEXT);
        if (!row || !text)
            err(1, NULL);
#pragma omp for ordered schedule(static, 1)
        for (long first = 0; first < rows; first += CHUNK_ROWS) {
            char *end = text;
            for (long i = first; i < rows && i < first + CHUNK_ROWS; i++) {
                uint64_t rng = hash2(seed + 1000000, (uint64_t)i);
                workload->fill(&rng, row);
                if (decades > 0)
                    rescale_columns(row, decades);
                end = workload->put(end, row);
            }
#pragma omp ordered
            if (fwrite(text, (size_t)(end - text), 1, stdout) != 1)
                err(1, NULL);
        }
        free(text);
        free(row);
    }
}

int main(int argc, char **argv)
{
    static const Workload workloads[] = {
        {"text", 677399, fill_text, put_row},   {"clicks", 10000000, fill_clicks, put_row},
        {"keys", 10000000, fill_keys, put_row}, {"table", 10000000, fill_clicks, put_cells},
        {"wide", 19996, fill_wide, put_row},    {"dense", 100000, fill_dense, put_row}};
    for (size_t w = 0; argc > 1 && w < sizeof workloads / sizeof *workloads; w++) {
        if (strcmp(argv[1], workloads[w].name) != 0)
            continue;
        long rows = argc > 2 ? strtol(argv[2], NULL, 10) : workloads[w].rows;
        uint64_t seed = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
        double decades = argc > 4 ? strtod(argv[4], NULL) : 0.0;
        if (decades > MAX_DECADES)
            errx(2, "at most %d decades", MAX_DECADES);
        write_workload(&workloads[w], rows, seed, decades);
        return fflush(stdout) != 0;
    }
    errx(2, "usage: make_data text|clicks|keys|table|wide|dense [ROWS [SEED [DECADES]]] > data.svm");
}
