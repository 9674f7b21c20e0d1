#include "support/support.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Keeps the memory reachable, so that a leak check sees only real leaks. */
static void **volatile kept;

void *keep(void *memory)
{
    void **link = malloc(2 * sizeof *link);
    if (!memory || !link)
        abort();
    link[0] = kept;
    link[1] = memory;
    kept = link;
    return memory;
}

char *text_of(const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    return text;
}

void enter_scratch(void)
{
    static bool entered;
    if (entered)
        return;
    entered = true;
    char *folder = mkdtemp(text_of("%s/%s.%s.XXXXXX", getenv("GPUCD_TEST_SCRATCH"),
                                   criterion_current_suite->name, criterion_current_test->name));
    cr_assert(folder, "no scratch folder");
    /* What gpucd prints is caught one level up, so that a test can list its own files. */
    cr_assert(chdir(folder) == 0 && mkdir("files", S_IRWXU) == 0 && chdir("files") == 0);
    setenv("GPUCD_SUITE_DEVICE", test_device(), 1);
}

void write_bytes(const char *path, const void *bytes, size_t size)
{
    enter_scratch();
    FILE *file = fopen(path, "wb");
    cr_assert(file, "cannot write %s", path);
    cr_assert(fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void write_file(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

char *read_file(const char *path, size_t *size)
{
    enter_scratch();
    FILE *file = fopen(path, "rb");
    cr_assert(file, "cannot read %s", path);
    char *bytes = NULL, piece[BUFSIZ];
    size_t length = 0;
    FILE *copy = open_memstream(&bytes, &length);
    for (size_t got; (got = fread(piece, 1, sizeof piece, file)) > 0;)
        (void)fwrite(piece, 1, got, copy);
    cr_assert(fclose(copy) == 0 && fclose(file) == 0);
    if (size)
        *size = length;
    return keep(bytes);
}

bool file_exists(const char *path)
{
    enter_scratch();
    return access(path, F_OK) == 0;
}

bool same_files(const char *path, const char *other)
{
    size_t size, other_size;
    const char *bytes = read_file(path, &size), *other_bytes = read_file(other, &other_size);
    return size == other_size && memcmp(bytes, other_bytes, size) == 0;
}

const char *source_path(const char *relative)
{
    const char *path = text_of("%s/%s", getenv("GPUCD_SOURCE_DIR"), relative);
    cr_assert(file_exists(path), "%s is missing", path);
    return path;
}

const char *shared_data(const char *name)
{
    const char *folder = getenv("GPUCD_SHARED_DATA");
    if (!folder)
        cr_skip_test("there is no reference data; set GPUCD_SHARED_DATA");
    const char *path = text_of("%s/%s", folder, name);
    cr_assert(file_exists(path), "%s is missing", path);
    return path;
}

void need_program(const char *name)
{
    if (shell("command -v %s", name).status != 0)
        cr_skip_test("%s is not installed", name);
}

void need_python(const char *modules)
{
    setenv("OPENBLAS_NUM_THREADS", "1", 1); /* NumPy's threads would spin on the cores of other tests. */
    if (shell("python3 -c 'import %s'", modules).status != 0)
        cr_skip_test("python3 cannot import %s; see tests/requirements.txt", modules);
}
