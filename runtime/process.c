#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool redirect(int descriptor, const char *path, int flags) {
    int opened = open(path, flags | O_CLOEXEC, 0666);
    return opened >= 0 && dup2(opened, descriptor) >= 0;
}

static void limit(int resource, int64_t most) {
    if (most > 0)
        setrlimit(resource, &(struct rlimit){(rlim_t)most, (rlim_t)most + 1});
}

__attribute__((noreturn)) static void become(KnCommand command) {
    bool ready = command.shares_input ||
                 redirect(STDIN_FILENO, command.input ? command.input : "/dev/null", O_RDONLY);
    if (ready && command.output)
        ready = redirect(STDOUT_FILENO, command.output, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND) &&
                dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
    limit(RLIMIT_CPU, command.cpu_seconds);
    limit(RLIMIT_FSIZE, command.file_bytes);
    if (ready)
        execvp(command.argv[0], (char *const *)command.argv);
    _exit(KN_NOT_STARTED);
}

// POSIX has no wait with a time limit, so a command that has one is polled each millisecond.
static int wait_for(pid_t child, int wall_seconds) {
    int64_t polls_left = 1000 * (int64_t)wall_seconds;
    int status = 0;
    for (;;) {
        pid_t ended = waitpid(child, &status, polls_left > 0 ? WNOHANG : 0);
        if (ended == child)
            return WIFSIGNALED(status) ? KN_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
        if (ended < 0 && errno != EINTR)
            return KN_NOT_STARTED;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        if (--polls_left == 0)
            kill(child, SIGKILL);
    }
}

int kn_run(KnCommand command) {
    pid_t child = fork();
    if (child == 0)
        become(command);
    return child < 0 ? KN_NOT_STARTED : wait_for(child, command.wall_seconds);
}
