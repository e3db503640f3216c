#include "warden.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "confine.h"
#include "process.h"
#include "usage.h"

#define PRINTED "printed"

// Only code that hides its CPU time meets the last limit, or a machine this many times overloaded.
enum { LOOKS_PER_SECOND = 100, MOST_SLOWDOWN = 30 };

// What is sent back of the printed text, and of any report on a test but its emitted outputs.
enum { PRINTED_BYTES = 48 << 10, REPORT_BYTES = 256 << 10 };

static volatile sig_atomic_t is_interrupted;

static void on_signal(int signal) {
    is_interrupted |= signal != SIGCHLD;
}

static void catch_signals(void) {
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    // As the first process of a sandbox it is deaf to the rest, which student code could send.
    for (size_t i = 0; i < (getpid() == 1 ? 1 : sizeof signals / sizeof *signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
}

// The command's files are handled with its own rights, so a link among them leads to nothing more.
static void act_as(const Rules *rules, int user) {
    if (rules->user && seteuid(user) != 0)
        die("cannot become user %d: %s", user, strerror(errno));
}

static void lay_out(const Order *order) {
    char folder[] = "/tmp/kindling-XXXXXX";
    umask(S_IRWXG | S_IRWXO);
    act_as(&order->rules, order->rules.user);
    if (!mkdtemp(folder) || chdir(folder) != 0)
        die("cannot make a folder in /tmp: %s", strerror(errno));
    for (int i = 0; i < order->reads.count; i++)
        receive_file(stdin, order->reads.at[i]);
    act_as(&order->rules, 0);
}

static bool redirect(int descriptor, const char *path, int flags) {
    int opened = open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return opened >= 0 && dup2(opened, descriptor) >= 0;
}

// Whatever ran make may have left files open, and those are not for the command.
KN_NORETURN static void become(const Order *order) {
    for (int descriptor = STDERR_FILENO + 1; descriptor < FD_SETSIZE; descriptor++)
        close(descriptor);
    if (!confine(&order->rules)) {
        fprintf(stderr, "the limits cannot be set: %s\n", strerror(errno));
        _exit(KN_NOT_STARTED);
    }
    if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        redirect(STDOUT_FILENO, PRINTED, O_WRONLY | O_CREAT | O_APPEND) &&
        dup2(STDOUT_FILENO, STDERR_FILENO) >= 0)
        execvp(order->argv.at[0], (char *const *)order->argv.at);
    _exit(KN_NOT_STARTED);
}

typedef struct {
    const Rules *rules;
    int64_t disk_at_start;
    double start, last_look, idle_seconds;
    int orphans; // processes that nobody waited for
} Watch;

// Collects the dead. Returns whether the command is among them.
static bool reap(pid_t command, Watch *watch, Ending *ending) {
    int status;
    for (pid_t dead; (dead = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (dead == command) {
            ending->status =
                WIFSIGNALED(status) ? KN_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
            return true;
        }
        watch->orphans++;
    }
    return false;
}

static bool is_over_disk(const Watch *watch) {
    return disk_bytes(watch->rules) - watch->disk_at_start > (int64_t)watch->rules->disk_mb << 20;
}

// Waiting for a processor is not being idle, so a busy machine brings no limit nearer.
static Limit look(Watch *watch) {
    const Rules *rules = watch->rules;
    Usage usage = usage_now(rules);
    watch->last_look = kn_now();
    watch->idle_seconds += usage.is_busy ? 0 : 1.0 / LOOKS_PER_SECOND;
    if (usage.threads > rules->processes || watch->orphans > rules->processes)
        return PROCESS_LIMIT;
    if (usage.memory_bytes > (int64_t)rules->memory_mb << 20)
        return MEMORY_LIMIT;
    if (is_over_disk(watch))
        return DISK_LIMIT;
    if (usage.seconds > rules->seconds ||
        watch->last_look - watch->start > MOST_SLOWDOWN * (rules->seconds + rules->idle_seconds))
        return TIME_LIMIT;
    return watch->idle_seconds > rules->idle_seconds ? IDLE_LIMIT : NO_LIMIT;
}

// SIGCHLD cuts a sleep short, and one that comes just before it costs only that sleep.
static Ending watch_over(pid_t command, Watch *watch) {
    Ending ending = {.status = KN_SIGNALLED + SIGKILL};
    while (!ending.limit && !is_interrupted && !reap(command, watch, &ending)) {
        if (kn_now() - watch->last_look >= 1.0 / LOOKS_PER_SECOND)
            ending.limit = look(watch);
        else
            usleep(1000000 / LOOKS_PER_SECOND);
    }
    return ending;
}

// kill(-1) strikes all at once, so no process escapes by forking. It reaches only the command's:
// those of its user, who has no others, or else those in the sandbox, where this is the first.
// Returns how many there were.
static int kill_all(const Rules *rules) {
    int count = 0;
    if (getpid() == 1) {
        kill(-1, SIGKILL);
    } else {
        pid_t killer;
        while ((killer = fork()) < 0)
            usleep(1000000 / LOOKS_PER_SECOND);
        if (killer == 0)
            _exit(rules->user && setuid(rules->user) == 0 ? kill(-1, SIGKILL) : 0);
        waitpid(killer, NULL, 0);
    }
    while (wait(NULL) > 0)
        count++;
    return count;
}

// A burst that fell between two looks is found here, so that luck does not decide.
static Limit final_limit(const Watch *watch) {
    if (watch->orphans > watch->rules->processes)
        return PROCESS_LIMIT;
    return is_over_disk(watch) ? DISK_LIMIT : NO_LIMIT;
}

static void report(const Order *order, Ending ending) {
    act_as(&order->rules, order->rules.user);
    send_ending(stdout, ending);
    send_file(stdout, PRINTED, PRINTED_BYTES);
    for (int i = 0; i < order->writes.count; i++) {
        const char *path = order->writes.at[i];
        bool is_report = ends_with(path, ".json") || ends_with(path, ".costs");
        send_file(stdout, path, is_report ? REPORT_BYTES : (int64_t)order->rules.disk_mb << 20);
    }
    act_as(&order->rules, 0);
}

// So that no run can leave a message for the next.
static void sweep(const Rules *rules) {
    Strings command = split_words("rm -rf --");
    Strings paths = rules->user && !rules->owns_tmp ? leavings(rules) : (Strings){0};
    push_all(&command, paths);
    if (paths.count)
        kn_run((KnCommand){.argv = command.at});
}

int run_warden(void) {
    Order order = receive_order(stdin);
    const Rules *rules = &order.rules;
    if (!rules->user && getpid() != 1)
        die("the warden runs only in a sandbox");
    catch_signals();
    sweep(rules); // in case the last warden was killed
    lay_out(&order);
    if (!take_charge())
        die("a sandbox needs Linux");
    Watch watch = {rules, disk_bytes(rules), .start = kn_now(), .last_look = kn_now()};
    pid_t command = fork();
    if (command == 0)
        become(&order);
    if (command < 0)
        die("cannot start a process: %s", strerror(errno));
    Ending ending = watch_over(command, &watch);
    watch.orphans += kill_all(rules);
    ending.seconds = usage_now(rules).seconds;
    if (!ending.limit)
        ending.limit = final_limit(&watch);
    if (!is_interrupted)
        report(&order, ending);
    sweep(rules);
    return is_interrupted || fflush(stdout) != 0;
}
