/// Turns what a run of the test program left behind into a verdict.
#pragma once

#include "grade.h"

typedef struct {
    int status;         ///< as from kn_run
    json_t *result;     ///< NULL if it wrote none
    const char *output; ///< its stdout and stderr
} TestRun;

/// If the run had symbols, `folder` is where the student's files are; otherwise it is NULL.
Outcome judge_run(TestRun run, const char *folder);
