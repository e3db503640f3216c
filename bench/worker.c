#include "worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "error.h"
#include "process.h"

enum { MOST_WORKERS = 16 };

static Worker workers[MOST_WORKERS]; // a slot whose pid is 0 is free

// A suspended worker would never notice that this program has gone.
static void kill_workers(void) {
    for (int i = 0; i < MOST_WORKERS; i++)
        if (workers[i].pid > 0)
            kill(workers[i].pid, SIGKILL);
}

static void end_on_signal(int number) {
    kill_workers();
    _exit(KN_SIGNALLED + number);
}

static void leave_no_worker_behind(void) {
    static bool arranged;
    if (arranged)
        return;
    arranged = true;
    atexit(kill_workers);
    signal(SIGINT, end_on_signal);
    signal(SIGTERM, end_on_signal);
    signal(SIGHUP, end_on_signal);
    signal(SIGPIPE, end_on_signal);
}

static Worker *free_slot(void) {
    for (int i = 0; i < MOST_WORKERS; i++)
        if (workers[i].pid == 0)
            return &workers[i];
    kn_fail("bench", "there can be at most %d sides", MOST_WORKERS);
}

Worker *start_worker(const char *const *argv) {
    leave_no_worker_behind();
    Worker *worker = free_slot();
    int ends[2];
    kn_require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "bench", "cannot make a socket");
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    pid_t pid = fork();
    kn_require(pid >= 0, "bench", "cannot start %s", argv[0]);
    if (pid == 0) {
        dup2(ends[1], STDIN_FILENO);
        execvp(argv[0], (char *const *)argv);
        _exit(KN_NOT_STARTED);
    }
    close(ends[1]);
    *worker = (Worker){argv[0], pid, ends[0]};
    return worker;
}

// If the other end has gone, the reply that does not come says so.
void send_message(int socket, json_t *message) {
    char *text = json_dumps(message, JSON_COMPACT);
    kn_require(text, "bench", "a result is not finite, or a path is not UTF-8");
    void (*handler)(int) = signal(SIGPIPE, SIG_IGN);
    dprintf(socket, "%s\n", text);
    signal(SIGPIPE, handler);
    free(text);
    json_decref(message);
}

json_t *receive_message(int socket) {
    return json_loadfd(socket, JSON_DISABLE_EOF_CHECK, NULL);
}

json_t *ask(Worker *worker, json_t *request) {
    kill(worker->pid, SIGCONT);
    send_message(worker->socket, request);
    json_t *reply = receive_message(worker->socket);
    kn_require(reply, "bench", "%s did not start, or ended with no answer", worker->program);
    kill(worker->pid, SIGSTOP);
    waitpid(worker->pid, NULL, WUNTRACED);
    return reply;
}

void stop_worker(Worker *worker) {
    close(worker->socket);
    kill(worker->pid, SIGCONT);
    waitpid(worker->pid, NULL, 0);
    worker->pid = 0;
}
