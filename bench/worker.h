/// Every side of a comparison is a process of its own, a *worker*, which answers requests in JSON
/// on the socket that is its standard input. Kindling's is this program (subject.h), and the
/// others are in peers/.
///
///     {"load": workload}
///         [{"name": "eager", "check": [2.3, 2.2], "tensor_bytes": 4000000}, ...]
///         The worker's *variants*: its ways to do the work. "check" is what each one computed.
///     {"variant": 0, "warmup": 3, "samples": 5, "calls": 1}
///         [0.00068]
///         The median seconds of a call, by the rules of kn_benchmark.
///
/// Between requests a worker is suspended, so that its idle threads cannot spin on a core.
#pragma once

#include <sys/types.h>

#include "fields.h"

typedef struct {
    const char *program;
    pid_t pid;
    int socket;
} Worker;

/// `argv` ends with NULL. The worker lasts until stop_worker, or until this program ends.
Worker *start_worker(const char *const *argv);

/// Uses up `request`, and returns the reply. Fails if the worker ends instead.
json_t *ask(Worker *worker, json_t *request);

/// Hangs up, and waits until the worker has ended.
void stop_worker(Worker *worker);

/// Writes one message and uses it up.
void send_message(int socket, json_t *message);

/// The next message, or NULL once the other end has hung up.
json_t *receive_message(int socket);
