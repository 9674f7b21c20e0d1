/* Reads libsvm text that is as clean as make_data writes it, with none of gpucd's code. */
#ifndef BENCH_CLEAN_TEXT_H
#define BENCH_CLEAN_TEXT_H

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { PARTS = 256, EXACT_DIGITS = 15 };

typedef struct {
    char *bytes;
    size_t size;
} Text;

static inline Text map_text(const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || fstat(fd, &status) != 0)
        err(2, "%s", path);
    size_t size = (size_t)status.st_size;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED || bytes[size - 1] != '\n')
        errx(2, "%s: expected a file that ends in a newline", path);
    return (Text){bytes, size};
}

/* The first line of one of PARTS parts. Part PARTS starts at the end of the text. */
static inline char *part_start(Text text, size_t part)
{
    size_t at = text.size * part / PARTS;
    while (at > 0 && at < text.size && text.bytes[at - 1] != '\n')
        at++;
    return text.bytes + at;
}

/* Appends the digits at *at to *value, and returns how many there were. */
static inline long read_digits(char **at, uint64_t *value)
{
    const char *first = *at;
    for (; **at >= '0' && **at <= '9'; ++*at)
        *value = *value * 10 + (uint64_t)(**at - '0');
    return *at - first;
}

/* Returns what strtod does, sooner: a short decimal is the quotient of two exact doubles, and IEEE division
 * rounds that correctly. */
static inline double read_number(char **at)
{
    static const double powers[EXACT_DIGITS + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    bool negative = **at == '-';
    char *end = *at + negative;
    uint64_t digits = 0;
    long whole = read_digits(&end, &digits), decimals = 0;
    if (*end == '.') {
        end++;
        decimals = read_digits(&end, &digits);
    }
    if (whole == 0 || whole + decimals > EXACT_DIGITS || (*end != ' ' && *end != '\n'))
        return strtod(*at, at);
    *at = end;
    return (negative ? -(double)digits : (double)digits) / powers[decimals];
}

/* Reads the row's next entry, or stops at its newline and returns false. */
static inline bool read_entry(char **at, uint64_t *key, double *value)
{
    while (**at == ' ' || **at == '\r')
        ++*at;
    if (**at == '\n')
        return false;
    *key = 0;
    if (read_digits(at, key) == 0 || **at != ':')
        errx(2, "expected key:value");
    ++*at;
    *value = read_number(at);
    return true;
}

#endif
