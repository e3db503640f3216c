/// The warden runs one command on a student's code, under limits that the command cannot lift. It
/// is the grader itself, started as `kindling warden` inside the sandbox (sandbox.h).
///
/// It shares no file with the grader. Its stdin holds an Order and then the files that the command
/// reads, which it lays out in a new folder. When the command and all that it started are dead, it
/// writes to stdout an Ending, the end of what they printed, and the files that were asked for.
#pragma once

#include <stdio.h>

#include "../text.h"

typedef struct {
    int user;            ///< to run the command as, who owns no other process; 0 for no change
    bool owns_tmp;       ///< /tmp is a file system of the sandbox's own
    int process_seconds; ///< of CPU time, for each process
    int seconds;         ///< likewise, for all together
    int idle_seconds, memory_mb, processes, disk_mb;
} Rules;

typedef struct {
    Rules rules;
    Strings argv, reads, writes;
} Order;

/// The limit that a command was stopped at.
typedef enum { NO_LIMIT, TIME_LIMIT, IDLE_LIMIT, MEMORY_LIMIT, PROCESS_LIMIT, DISK_LIMIT } Limit;

typedef struct {
    int status; ///< as from kn_run
    Limit limit;
    double seconds; ///< of CPU time
} Ending;

/// Returns the exit status of `kindling warden`.
int run_warden(void);

// Both ends of the stream are the same program, so a struct travels as its bytes. Each of these
// dies if the stream fails.

void send_order(FILE *stream, Order order);
Order receive_order(FILE *stream);

void send_ending(FILE *stream, Ending ending);

/// False if the stream holds something else, such as why the sandbox did not start.
bool receive_ending(FILE *stream, Ending *ending);

/// Sends the last `most` bytes of a regular file. Anything else travels as no file.
void send_file(FILE *stream, const char *path, int64_t most);

/// Makes the file's folder in any case.
void receive_file(FILE *stream, const char *path);
