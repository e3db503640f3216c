/// Runs another program, with no shell in between, so that no argument is ever interpreted.
///
///     int status = kn_run((KnCommand){.argv = KN_ARGV("gnuplot", script), .output = log});
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KN_ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/// Every field but `argv` may be left out.
typedef struct {
    const char *const *argv; ///< ends with NULL; the program is looked up in PATH
    const char *input;       ///< a file for stdin; left out, stdin is empty
    bool shares_input;       ///< stdin is ours instead, so that a person can type to the program
    const char *output;      ///< a file for stdout and stderr; left out, they are ours
    int cpu_seconds;         ///< a limit on the program and on each process that it starts
    int wall_seconds;        ///< a limit on the program, which is then killed
    int64_t file_bytes;      ///< a limit on each file that it writes
} KnCommand;

enum {
    KN_NOT_STARTED = 127, ///< no such program, or `input` or `output` could not be opened
    KN_SIGNALLED = 128,   ///< plus the number of the signal that ended it
};

/// Runs the command to its end and returns its exit status. Any thread may call it.
int kn_run(KnCommand command);
