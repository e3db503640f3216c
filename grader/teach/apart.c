#include "apart.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cache.h"

// For the grader's own share of the work, which takes a hundredth of these.
enum { MOST_MB = 600, MOST_SECONDS = 120, TICKS_PER_SECOND = 50 };

static int64_t resident_at_start;

static void on_tick(int signal) {
    static const char words[] = "reading it took too much time or memory\n";
    static int ticks;
    (void)signal;
    if (++ticks > MOST_SECONDS * TICKS_PER_SECOND ||
        (kn_peak_resident_bytes() - resident_at_start) >> 20 > MOST_MB)
        _exit(write(STDERR_FILENO, words, sizeof words - 1) > 0 ? EXIT_FAILURE : 2);
}

static void watch_self(void) {
    struct timeval tick = {.tv_usec = 1000000 / TICKS_PER_SECOND};
    resident_at_start = kn_peak_resident_bytes();
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);
}

// The handlers that were registered before this one, and the buffered files, are the parent's.
static void leave_at_once(void) {
    _exit(EXIT_FAILURE);
}

KN_NORETURN static void do_work(Work *work, const void *context, const char *folder) {
    atexit(leave_at_once);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    int log = open(kn_format("%s/log", folder), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    if (log < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    use_run_folder(folder);
    watch_self();
    _exit(json_dump_file(work(context, folder), kn_format("%s/result", folder), 0) != 0);
}

static const char *why_it_ended(int status, const char *folder) {
    const char *words = trimmed(read_output(kn_format("%s/log", folder)));
    if (WIFSIGNALED(status))
        return kn_format("the grader was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return *words ? words : "the grader could not write its files: is the disk full?";
}

json_t *work_apart(Work *work, const void *context, const char **problem) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, kn_allow_forks);
    const char *folder = temporary_path("");
    pid_t child = mkdir(folder, S_IRWXU) == 0 ? fork() : -1;
    if (child == 0)
        do_work(work, context, folder);
    if (child < 0) {
        *problem = kn_format("the grader could not start: %s", strerror(errno));
        return NULL;
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    json_t *result = status == 0 ? json_load_file(kn_format("%s/result", folder), 0, NULL) : NULL;
    *problem = result ? NULL : why_it_ended(status, folder);
    remove_tree(folder);
    return result;
}
