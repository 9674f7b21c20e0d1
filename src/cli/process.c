#include "cli/cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { KILLED_BY_SIGNAL = 128 };

/* Dying by the signal itself is what stops a shell's loop. */
static void end_by_signal(int number)
{
    gpucd_remove_temporaries();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    _exit(KILLED_BY_SIGNAL + number); /* A container's first process outlives its own signal. */
}

static struct sigaction earlier_bus, earlier_segv;

/* A fault that no mapped file explains happens again on return, under the handler from before. */
static void end_if_a_file_changed(int number, siginfo_t *fault, void *context)
{
    static atomic_flag ending = ATOMIC_FLAG_INIT;
    static char prefix[] = "gpucd: ", cause[] = ": the file shrank or changed while it was being read\n";
    (void)context;
    const char *name = gpucd_changed_file(number == SIGBUS ? fault->si_addr : NULL);
    if (!name) {
        sigaction(number, number == SIGBUS ? &earlier_bus : &earlier_segv, NULL);
        if (fault->si_code <= 0) /* It was sent by a process. */
            (void)raise(number);
        return;
    }
    while (atomic_flag_test_and_set(&ending))
        pause();
    gpucd_remove_temporaries();
    const struct iovec parts[] = {
        {prefix, sizeof prefix - 1}, {(char *)name, strlen(name)}, {cause, sizeof cause - 1}};
    (void)!writev(STDERR_FILENO, parts, sizeof parts / sizeof *parts);
    _exit(EXIT_FAILURE);
}

static void catch_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE};
    const struct sigaction ending = {.sa_handler = end_by_signal, .sa_flags = SA_NODEFER};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        /* nohup must keep working. systemd ignores SIGPIPE, but a closed pipe should still end quietly. */
        struct sigaction inherited;
        sigaction(endings[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN || endings[i] != SIGHUP)
            sigaction(endings[i], &ending, NULL);
    }
    (void)signal(SIGXFSZ, SIG_IGN);
    const struct sigaction fault = {.sa_sigaction = end_if_a_file_changed,
                                    .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGBUS, &fault, &earlier_bus);
    sigaction(SIGSEGV, &fault, &earlier_segv);
}

/* Opened the wrong way round, so that using one fails as it would have. */
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void cli_process_prepare(void)
{
    occupy_closed_streams();
    catch_signals();
    /* CUDA starts some 70 ms sooner with two hardware queues than with its usual eight. */
    (void)setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
}
