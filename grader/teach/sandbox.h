/// The jail (jail.h) in which a submission is compiled, linked and tested. Each command gets a new,
/// empty one, which holds only the files that it names, and the warden (warden.h) keeps the limits.
///
///     Sandbox sandbox = checked_sandbox(&assignment);   // once
///     open_sandbox(&sandbox);                           // in each process that uses it
///     request.jail = &sandbox.jail;
#pragma once

#include "../jail.h"
#include "assignment.h"
#include "warden.h"

typedef enum { BUBBLEWRAP, OTHER_USER, NO_SANDBOX } SandboxKind;

typedef struct {
    Jail jail;
    SandboxKind kind;
    Limits limits;
    const char *grader; ///< the path of this program
    int user;           ///< as in Rules
    double seconds;     ///< the CPU time of its commands, which counts against module_seconds
    Limit limit;        ///< that its last command was stopped at
} Sandbox;

/// The one that SANDBOX= chooses. Dies if it does not work here, or would show a secret.
Sandbox checked_sandbox(const Assignment *assignment);

/// If we are root, this finds it a user that no other sandbox has for as long as this process
/// lives.
void open_sandbox(Sandbox *sandbox);

/// What the last test did to be stopped, in words; NULL if it met no limit.
const char *limit_text(const Sandbox *sandbox);
