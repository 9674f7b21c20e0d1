/* What cron will do to gpucd sooner or later. */
#include "base/memory.h"
#include "base/portable.h"
#include "support/support.h"

#include <glob.h>
#include <signal.h>
#include <unistd.h>

enum { KILLS_PER_COMMAND = SANITIZED ? 20 : 100, FLIPS = 40 };

/* Many keys and few passes, so that writing the model is a good part of each run. */
static void write_wide_data(void)
{
    assert_status(
        shell("awk 'BEGIN { for (r = 0; r < 2000; r++) { printf \"%%d\", r %% 2;"
              " for (k = 0; k < 20; k++) printf \" %%d:1\", 20 * r + k; print \"\" } }' > wide.svm"),
        0);
}

static void train_old_model(void)
{
    assert_status(shell("cp '%s' rows.svm && gpucd train rows.svm && cp gpucd.model old.model",
                        source_path("data/train.svm")),
                  0);
}

static void restore_old_model(void)
{
    size_t size;
    const char *old = read_file("old.model", &size);
    write_bytes("gpucd.model", old, size);
}

static bool has_temporary_file(void)
{
    glob_t found;
    const bool any = glob(".[!.]*", 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

/* The moments are seeded shares of how long the command takes here, and no result depends on them. */
static void kill_at_random(const char *command)
{
    train_old_model();
    write_wide_data();
    const double started = cd_seconds();
    gpucd_ok("%s", command);
    const double duration = cd_seconds() - started;
    cr_assert(rename("gpucd.model", "new.model") == 0 && !same_files("new.model", "old.model"));

    int killed = 0;
    for (uint64_t round = 0; round < KILLS_PER_COMMAND; round++) {
        restore_old_model();
        process running = gpucd_start("%s", command);
        usleep((useconds_t)(1.1e6 * duration * ldexp((double)cd_hash_pair(7, round), -64)));
        kill(running.pid, SIGKILL);
        const outcome result = process_finish(&running);
        killed += result.status == 128 + SIGKILL;
        if (result.status != 128 + SIGKILL || !same_files("gpucd.model", "old.model"))
            cr_assert(same_files("gpucd.model", "new.model"), "status %d: %s", result.status, result.err);
    }
    cr_assert_gt(killed, 0);
    gpucd_ok("%s", command);
    cr_assert_not(has_temporary_file());
}

Test(faults, killing_train_leaves_the_old_model_or_the_new)
{
    kill_at_random("train wide.svm --passes 1");
}

Test(faults, killing_update_leaves_the_old_model_or_the_new)
{
    kill_at_random("update wide.svm");
}

/* Returns once gpucd has read most of this, which is more than a pipe holds. */
static void feed_rows(const process *running)
{
    size_t size;
    const char *rows = read_file("rows.svm", &size);
    for (int copy = 0; copy < 20; copy++)
        cr_assert_eq(write(running->in, rows, size), (ssize_t)size);
}

Test(faults, a_signal_ends_the_run_and_leaves_no_file_behind)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    static const char *const commands[] = {"train", "update", "convert -o out.svm"};
    train_old_model();
    for (size_t i = 0; i < CD_LENGTH(signals) * CD_LENGTH(commands); i++) {
        const int number = signals[i % CD_LENGTH(signals)];
        (void)signal(number, SIG_DFL);
        process running = gpucd_start("%s", commands[i / CD_LENGTH(signals)]);
        feed_rows(&running);
        kill(running.pid, number);
        cr_assert_str_empty(process_read_line(&running));
        assert_status(process_finish(&running), 128 + number);
        cr_assert(same_files("gpucd.model", "old.model") && !file_exists("out.svm") && !has_temporary_file());
    }
}

Test(faults, under_nohup_a_hangup_changes_nothing)
{
    train_old_model();
    (void)signal(SIGHUP, SIG_IGN);
    process running = gpucd_start("update");
    feed_rows(&running);
    kill(running.pid, SIGHUP);
    assert_status(process_finish(&running), 0);
}

static const char *const printing_commands[] = {
    "predict rows.svm",       "eval rows.svm", "dump",       "dump --format json",    "dump --format xgboost",
    "info rows.svm",          "--help",        "pull <<< 1", "convert rows.svm -o -", "train --json rows.svm",
    "update --json rows.svm",
};

Test(faults, a_full_or_closed_standard_output_is_an_error)
{
    train_old_model();
    for (size_t i = 0; i < CD_LENGTH(printing_commands); i++) {
        assert_fails(gpucd("%s > /dev/full", printing_commands[i]), 1, "No space left on device");
        assert_fails(gpucd("%s >&-", printing_commands[i]), 1, "gpucd: standard output: ");
    }
}

Test(faults, a_closed_pipe_ends_quietly)
{
    train_old_model();
    for (size_t i = 0; i < CD_LENGTH(printing_commands); i++) {
        /* With SIGPIPE ignored, as systemd leaves it. */
        const outcome result = shell("exec > >(:); wait $!; trap '' PIPE; gpucd -q %s", printing_commands[i]);
        assert_status(result, 128 + SIGPIPE);
        cr_assert_str_empty(result.err);
    }
}

Test(faults, a_disk_that_fills_while_writing_keeps_the_old_file)
{
    static const char *const commands[] = {"train --passes 1", "update", "convert --to csc -o gpucd.model",
                                           "convert --to svm -o gpucd.model"};
    train_old_model();
    write_wide_data();
    for (size_t i = 0; i < CD_LENGTH(commands); i++) {
        assert_fails(shell("ulimit -f 64; gpucd %s wide.svm", commands[i]), 1, "File too large");
        cr_assert(same_files("gpucd.model", "old.model") && !has_temporary_file());
    }
    assert_fails(gpucd("train rows.svm -m /dev/full"), 1, "No space left on device");
}

/* The limits step through the span in which OpenBLAS has no buffer, one, and one for each thread. A loop
 * would end at the limit on processor time. The sanitizers reserve terabytes. */
#ifndef __SANITIZE_ADDRESS__
Test(faults, scarce_memory_gives_the_same_model_or_says_so)
{
    assert_status(
        shell(
            "awk 'BEGIN { for (r = 0; r < 600; r++) { printf \"%%d\", r %% 40;"
            " for (k = 1; k < 70; k++) printf \" %%d:%%d\", k, r * k %% 11 + 1; print \"\" } }' > dense.svm"),
        0);
    static const char train[] = "train dense.svm --loss softmax --passes 3 --threads 4 -q";
    gpucd_ok("%s -m ample.model", train);
    int failures = 0, successes = 0;
    for (int mebibytes = 100; mebibytes < 700; mebibytes += 60) {
        const outcome run = shell("ulimit -t 10 -d %d; exec gpucd %s --device cpu", mebibytes << 10, train);
        if (run.status == 0)
            cr_assert(same_files("gpucd.model", "ample.model"));
        else
            assert_fails(run, 1, "out of memory");
        ++*(run.status == 0 ? &successes : &failures);
    }
    cr_assert(failures > 0 && successes > 0);
}
#endif

Test(faults, an_unwritable_model_is_found_before_reading_the_data)
{
    static const char *const commands[] = {"train -m no/such.model", "update --create -m no/such.model",
                                           "convert -o no/such.csc", "train --plot no/such.svg"};
    for (size_t i = 0; i < CD_LENGTH(commands); i++) {
        process running = gpucd_start("%s", commands[i]);
        cr_assert_str_empty(process_read_line(&running));
        assert_fails(process_finish(&running), 1, "no/such");
    }
}

Test(faults, a_model_can_go_to_a_pipe_or_through_a_link)
{
    train_old_model();
    assert_status(shell("gpucd train rows.svm -m /dev/stdout | cmp - old.model"), 0);
    assert_status(shell("mkdir store && ln -s store/a.model link && gpucd train rows.svm -m link && "
                        "test -L link && cmp store/a.model old.model"),
                  0);
}

/* Leaves alone `margin` bytes at each end, where a compressed file has fields that nothing checks. */
static void assert_flips_are_noticed(const char *path, size_t margin, const char *command)
{
    size_t size;
    char *bytes = read_file(path, &size);
    for (uint64_t round = 0; round < FLIPS; round++) {
        const uint64_t bit = 8 * margin + cd_hash_pair(size, round) % (8 * (size - 2 * margin));
        bytes[bit / 8] ^= (char)(1 << bit % 8);
        write_bytes("flipped", bytes, size);
        bytes[bit / 8] ^= (char)(1 << bit % 8);
        const outcome result = gpucd("%s flipped", command);
        cr_assert_eq(result.status, 1, "bit %llu of %s: status %d", (unsigned long long)bit, path,
                     result.status);
        assert_contains(result.err, "gpucd: flipped");
    }
}

Test(faults, a_flipped_bit_in_a_model_is_an_error)
{
    train_old_model();
    assert_flips_are_noticed("old.model", 0, "predict rows.svm -m");
}

Test(faults, a_flipped_bit_in_compressed_input_is_an_error)
{
    static const char *const compressors[] = {"gzip", "bzip2", "xz", "zstd"};
    for (size_t i = 0; i < CD_LENGTH(compressors); i++) {
        need_program(compressors[i]);
        assert_status(shell("%s < '%s' > %s", compressors[i], source_path("data/train.svm"), compressors[i]),
                      0);
        assert_flips_are_noticed(compressors[i], 256, "train --passes 1");
    }
    cr_assert_not(file_exists("gpucd.model"));
}

Test(faults, asking_for_a_gpu_that_is_not_there_fails_in_one_sentence)
{
    static const char *const commands[] = {"train --device gpu rows.svm",  "train --gpus 0,1 rows.svm",
                                           "predict --n-gpus -1 rows.svm", "eval --gpu-id 0 rows.svm",
                                           "update --device gpu rows.svm", "info --device gpu"};
    train_old_model();
    for (size_t i = 0; i < CD_LENGTH(commands); i++) {
        const outcome result = shell("CUDA_VISIBLE_DEVICES= \"$GPUCD_TEST_BINARY\" -q %s", commands[i]);
        assert_status(result, 1);
        cr_assert(strstr(result.err, "CUDA") || strstr(result.err, "NVIDIA"), "%s", result.err);
        cr_assert_str_eq(strchr(result.err, '\n'), "\n");
        cr_assert_str_empty(result.out);
    }
    cr_assert(same_files("gpucd.model", "old.model"));
}

Test(faults, without_a_gpu_auto_goes_on_with_the_cpu_and_says_so)
{
    train_old_model();
    static const char train[] = "CUDA_VISIBLE_DEVICES= gpucd train --device auto";
    const outcome small = shell("%s rows.svm -m small.model", train);
    assert_status(small, 0);
    assert_contains(small.err, "the input is small");

    const outcome large = shell("{ printf '#%%01000000d\\n' {1..100}; cat rows.svm; } > large.svm && "
                                "%s large.svm -m large.model && rm large.svm",
                                train);
    assert_status(large, 0);
    assert_contains(large.err, "going on with the CPU");
    cr_assert(same_files("large.model", "small.model"));
}

/* Any library will do for a driver that is there and does not work. */
Test(faults, a_missing_driver_is_no_warning_and_a_broken_one_is)
{
    static const char train[] = "CUDA_VISIBLE_DEVICES= gpucd train -q --device auto large.svm";
    assert_status(
        shell("{ printf '#%%01000000d\\n' {1..40}; echo 0; echo 1; } > large.svm && mkdir broken empty && "
              "ln -s $(ldd \"$GPUCD_TEST_BINARY\" | grep -o '/.*libz[.]so[^ ]*') broken/libcuda.so.1 && "
              ": > empty/libcuda.so.1"),
        0);
    assert_fails(shell("LD_LIBRARY_PATH=$PWD/broken %s", train), 0, "going on with the CPU");
    const outcome without = shell("LD_LIBRARY_PATH=$PWD/empty %s && rm large.svm", train);
    assert_status(without, 0);
    cr_assert_str_empty(without.err);
}
