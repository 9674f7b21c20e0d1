#include "support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not a measure of speed: it turns a hang into a failure. A wrapper may take any time. */
enum { HANG_SECONDS = 300 };

const char *test_device(void)
{
    const char *device = getenv("GPUCD_TEST_DEVICE");
    if (!device || strncmp(criterion_current_suite->name, "backend_", strlen("backend_")) != 0)
        return "cpu";
    cr_assert(strcmp(device, "cpu") == 0 || strcmp(device, "gpu") == 0,
              "GPUCD_TEST_DEVICE is not cpu or gpu");
    return device;
}

bool on_gpu(void)
{
    return strcmp(test_device(), "gpu") == 0;
}

static process start(const char *script)
{
    static int count;
    enter_scratch();
    process running = {.command = script, .err_path = text_of("../stderr-%d", count++)};
    const int err = open(running.err_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    cr_assert(err >= 0 && pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    (void)signal(SIGPIPE, SIG_IGN);
    alarm(getenv("GPUCD_TEST_WRAPPER") ? 0 : HANG_SECONDS);

    running.pid = fork();
    if (running.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        (void)signal(SIGPIPE, SIG_DFL);
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        execlp("bash", "bash", "--norc", "-o", "pipefail", "-c", script, NULL);
        _exit(127);
    }
    cr_assert(running.pid > 0);
    close(in[0]);
    close(out[1]);
    close(err);
    running.in = in[1];
    running.out = out[0];
    return running;
}

static char *read_until(int from, int last, size_t *size)
{
    char *text = NULL, piece[BUFSIZ];
    FILE *copy = open_memstream(&text, size);
    for (ssize_t got; (got = read(from, piece, last == EOF ? sizeof piece : 1)) > 0;) {
        (void)fwrite(piece, 1, (size_t)got, copy);
        if ((unsigned char)piece[0] == last)
            break;
    }
    cr_assert(fclose(copy) == 0);
    return keep(text);
}

char *process_read_line(process *running)
{
    size_t size;
    return read_until(running->out, '\n', &size);
}

outcome process_finish(process *running)
{
    outcome result = {.command = running->command};
    close(running->in);
    result.out = read_until(running->out, EOF, &result.out_size);
    close(running->out);

    int status = 0;
    struct rusage usage = {0};
    cr_assert(wait4(running->pid, &status, 0, &usage) == running->pid);
    alarm(0);
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    result.peak_kib = usage.ru_maxrss;
    result.err = read_file(running->err_path, NULL);
    /* A sanitizer's report must not pass for the failure that a test expects. */
    cr_assert(!strstr(result.err, "Sanitizer:") && !strstr(result.err, "runtime error:"), "`%s`:\n%s",
              result.command, result.err);
    return result;
}

static outcome run(const char *script)
{
    process running = start(script);
    return process_finish(&running);
}

outcome shell(const char *script, ...)
{
    FORMAT_ARGUMENTS(text, script);
    return run(text);
}

process shell_start(const char *script, ...)
{
    FORMAT_ARGUMENTS(text, script);
    return start(text);
}

process gpucd_start(const char *arguments, ...)
{
    FORMAT_ARGUMENTS(text, arguments);
    return start(text_of("exec gpucd %s", text));
}

outcome gpucd(const char *arguments, ...)
{
    FORMAT_ARGUMENTS(text, arguments);
    return shell("exec gpucd %s", text);
}

outcome gpucd_ok(const char *arguments, ...)
{
    FORMAT_ARGUMENTS(text, arguments);
    const outcome result = gpucd("%s", text);
    assert_status(result, 0);
    return result;
}

outcome gpucd_with_input(const char *input, const char *arguments, ...)
{
    FORMAT_ARGUMENTS(text, arguments);
    write_file("../stdin", input);
    return shell("exec gpucd < <(cat ../stdin) %s", text);
}
