/* What tests share: a scratch folder, running gpucd, and reading what it wrote.
 *
 * Any call that touches a file first moves the test into an empty folder of its own, so plain file names will
 * do. What is returned lives until the test ends and is not to be freed. Anything unexpected fails the test.
 *
 * Suites whose names start with "backend_" run on GPUCD_TEST_DEVICE; all others run on the CPU. */
#pragma once

#include <cJSON.h>
#include <criterion/criterion.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#define TEST_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* The sanitizers need each path of the code, and not each case of a sweep, so a long one may thin out. */
#ifdef __SANITIZE_ADDRESS__
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif

/* In a function that takes `format, ...`: declares `text` and prints into it. */
#define FORMAT_ARGUMENTS(text, format)                                                                       \
    char *text = NULL; /* NOLINT(bugprone-macro-parentheses) */                                              \
    va_list list_;                                                                                           \
    va_start(list_, format);                                                                                 \
    keep(vasprintf(&(text), format, list_) < 0 ? NULL : (text));                                             \
    va_end(list_)

/* Files */

void enter_scratch(void);
char *text_of(const char *format, ...) TEST_PRINTF(1);
void *keep(void *memory); /* Has memory from malloc live until the test ends. */

void write_file(const char *path, const char *text);
void write_bytes(const char *path, const void *bytes, size_t size);
char *read_file(const char *path, size_t *size); /* Adds a NUL. `size` may be NULL. */
bool file_exists(const char *path);
bool same_files(const char *path, const char *other);

const char *source_path(const char *relative); /* such as "data/train.svm" */
const char *shared_data(const char *name);     /* Skips the test if the reference data is not there. */
void need_program(const char *name);           /* Skips the test if it is not on PATH. */
void need_python(const char *modules);         /* Likewise, for modules such as "numpy, scipy". */

/* Processes */

typedef struct {
    int status; /* 128 + the signal, if one ended it */
    char *out, *err;
    size_t out_size;
    long peak_kib; /* resident memory */
    const char *command;
} outcome;

const char *test_device(void); /* "cpu" or "gpu" */
bool on_gpu(void);

/* Runs `gpucd --device DEVICE ARGUMENTS` with empty standard input. bash reads the arguments, so quotes
 * and redirections work, and a later --device wins. GPUCD_TEST_WRAPPER goes in front, unless that is `cpu`.
 */
outcome gpucd(const char *arguments, ...) TEST_PRINTF(1);
outcome gpucd_with_input(const char *input, const char *arguments, ...) TEST_PRINTF(2);
outcome gpucd_ok(const char *arguments, ...) TEST_PRINTF(1); /* Asserts status 0. */

/* Runs a bash script with pipefail. In it, `gpucd` is a program on PATH that does as above, and
 * "$GPUCD_TEST_BINARY" is the bare binary. */
outcome shell(const char *script, ...) TEST_PRINTF(1);

/* A gpucd that runs alongside the test, reading from the pipe `in` and writing to the pipe `out`. */
typedef struct {
    pid_t pid;
    int in, out;
    const char *command, *err_path;
} process;

process shell_start(const char *script, ...) TEST_PRINTF(1);
process gpucd_start(const char *arguments, ...) TEST_PRINTF(1);
char *process_read_line(process *running); /* With its newline; "" at the end. */
outcome process_finish(process *running);  /* Closes `in`, reads the rest of `out`, and waits. */

#define assert_status(result, expected)                                                                      \
    do {                                                                                                     \
        const outcome seen_ = (result);                                                                      \
        cr_assert_eq(seen_.status, expected, "`%s` exited %d, not %d:\n%s", seen_.command, seen_.status,     \
                     expected, seen_.err);                                                                   \
    } while (0)

#define assert_contains(text, part)                                                                          \
    do {                                                                                                     \
        const char *text_ = (text), *part_ = (part);                                                         \
        cr_assert(strstr(text_, part_), "\"%s\" is not in:\n%s", part_, text_);                              \
    } while (0)

/* The exit status, and some words on standard error. */
#define assert_fails(result, expected, words)                                                                \
    do {                                                                                                     \
        const outcome failed_ = (result);                                                                    \
        assert_status(failed_, expected);                                                                    \
        assert_contains(failed_.err, words);                                                                 \
    } while (0)

/* Within `tolerance`, relative to `expected`; absolute if that is 0. */
#define assert_near(actual, expected, tolerance)                                                             \
    do {                                                                                                     \
        const double actual_ = (actual), expected_ = (expected);                                             \
        cr_assert(is_near(actual_, expected_, tolerance), "%s is %.17g, not %.17g", #actual, actual_,        \
                  expected_);                                                                                \
    } while (0)

/* Output */

bool is_near(double actual, double expected, double tolerance);

const cJSON *parse_json(const char *text);
const cJSON *json_item(const cJSON *object, const char *name);
double json_number(const cJSON *object, const char *name); /* NAN for null */
const char *json_text(const cJSON *object, const char *name);
bool json_bool(const cJSON *object, const char *name);

/* Numbers with white space between them. */
typedef struct {
    size_t count, lines;
    double *values;
} number_list;

number_list parse_numbers(const char *text);

/* Lines of tab-separated fields under a line of titles. */
typedef struct {
    size_t rows, columns;
    char **titles, **cells;
} tsv;

tsv read_tsv(const char *path);
const char *tsv_text(const tsv *table, size_t row, const char *title);
double tsv_number(const tsv *table, size_t row, const char *title);

/* The output of `gpucd dump`. */
typedef struct {
    size_t outputs, count;
    double *classes; /* for softmax, else NULL */
    double *bias;    /* [outputs] */
    uint64_t *keys;
    double *weights; /* [count][outputs] */
} model_dump;

model_dump dump_model(const char *path);
double dump_weight(const model_dump *dump, uint64_t key, size_t output); /* 0 if the key is not there */
