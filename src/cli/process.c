#include "cli/process.h"

#include "core/shared.h"
#include "io/output.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { KILLED_BY_SIGNAL = 128 };

/* Dying by the signal itself is what stops a shell's loop. */
static void end_by_signal(int number)
{
    cd_output_remove_temporaries();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    _exit(KILLED_BY_SIGNAL + number); /* A container's first process outlives its own signal. */
}

static void catch_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE};
    const struct sigaction ending = {.sa_handler = end_by_signal, .sa_flags = SA_NODEFER};
    for (size_t i = 0; i < CD_LENGTH(endings); i++) {
        /* nohup must keep working. systemd ignores SIGPIPE, but a closed pipe should still end quietly. */
        struct sigaction inherited;
        sigaction(endings[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN || endings[i] != SIGHUP)
            sigaction(endings[i], &ending, NULL);
    }
    (void)signal(SIGXFSZ, SIG_IGN);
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
}
