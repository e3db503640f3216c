/// From make's options to a request, and back to a command that a student can type.
#pragma once

#include "grade.h"

/// SRC, STACK, STRETCH and SEED, with no module yet.
Request request_from_options(void);

/// The modules that MODULE selects, or else the current one, or else all. With ONLY, those of them
/// that have such an exercise; it dies with the choices if none has.
ModuleSet chosen_modules(const char *folder);

/// Both together, for a command that takes one module. Dies if there is not exactly one.
Request single_request(void);

/// In quotes, if a shell needs them.
const char *shell_word(const char *text);

/// "make debug MODULE=07 ONLY=adam", with whatever else it takes to ask for the same again.
const char *command_text(const char *command, const Request *request);

/// What a job in a child returns, clear of the statuses of die and kn_fail.
enum { FAILS = 10, PASSES };

/// Runs a job in a process of its own, and returns its exit status, or 0 if a signal ended it. The
/// grader never frees its texts, so this is how a long command gets their memory back.
int in_child(int (*job)(Request), Request request);
