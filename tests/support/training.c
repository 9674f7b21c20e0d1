#include "support/training.h"

void use_reference_files(void)
{
    assert_status(shell("cp --no-preserve=mode '%s'/*.{svm,txt,tsv,csv} .", source_path("tests/reference")),
                  0);
}

const cJSON *train_json(const char *arguments, ...)
{
    FORMAT_ARGUMENTS(text, arguments);
    return parse_json(gpucd_ok("train --json %s", text).out);
}

size_t path_length(const cJSON *result)
{
    return (size_t)cJSON_GetArraySize(json_item(result, "path"));
}

double path_number(const cJSON *result, size_t point, const char *name)
{
    cr_assert_lt(point, path_length(result));
    return json_number(cJSON_GetArrayItem(json_item(result, "path"), (int)point), name);
}

const char *optimum_arguments(const tsv *optima, size_t row)
{
    return text_of("'%s' --loss %s --alpha %s --lambda %s", shared_data(tsv_text(optima, row, "file")),
                   tsv_text(optima, row, "loss"), tsv_text(optima, row, "alpha"),
                   tsv_text(optima, row, "lambda"));
}

void expect_objective(outcome result, double expected, double tolerance)
{
    cr_expect_eq(result.status, 0, "`%s` exited %d:\n%s", result.command, result.status, result.err);
    if (result.status != 0)
        return;
    const double objective = json_number(parse_json(result.out), "objective");
    cr_expect(is_near(objective, expected, tolerance), "`%s` reached %.12g, not %.12g", result.command,
              objective, expected);
}

void assert_same_model(const char *path, const char *other, double tolerance)
{
    const model_dump one = dump_model(path), two = dump_model(other);
    cr_assert(one.count > 0 && one.count == two.count && one.outputs == two.outputs, "%zu and %zu keys",
              one.count, two.count);
    cr_assert_arr_eq(one.keys, two.keys, one.count * sizeof *one.keys);
    double largest = 0;
    for (size_t i = 0; i < one.count * one.outputs; i++)
        largest = fmax(largest, fabs(one.weights[i]));
    for (size_t i = 0; i < one.count * one.outputs; i++)
        assert_near(one.weights[i] - two.weights[i], 0, tolerance * largest);
    for (size_t i = 0; i < one.outputs; i++)
        assert_near(one.bias[i] - two.bias[i], 0, tolerance * largest);
}

const char *mpirun(size_t ranks)
{
    need_program("mpirun");
    if (shell("test -e \"$(dirname \"$GPUCD_TEST_BINARY\")/gpucd-mpi.so\"").status != 0)
        cr_skip_test("built without MPI");
    /* Open MPI does not free all that it allocates. */
    return text_of(
        "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 mpirun --allow-run-as-root --oversubscribe -n %zu --host "
        "localhost:%zu "
        "--bind-to none --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo "
        "--mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0",
        ranks, ranks);
}
