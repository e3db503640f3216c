/// One test program that holds many mutants, since a build for each would take ten times as long as
/// its tests. Each mutant is a copy of its function, to which the original hands over when
/// KN_MUTANT is that mutant's number in the list.
#pragma once

#include "../grade.h"
#include "mutants.h"

typedef struct {
    Mutants mutants;
    Grade *grade;
    const char *records; ///< a folder, with a file for each result so far
    bool *can_run;       ///< (mutants): it compiles, and is not in code that only a real GPU runs
    bool *reaches;       ///< (exercises, mutants): whether its tests call the mutant's function
} Switched;

/// Builds the program and runs it with no mutant on. Dies unless that passes. If it `resumes`, its
/// results go in the cache, and nothing runs again that the same program has run with this seed.
Switched build_switched(const Module *module, Mutants mutants, bool resumes);

/// Whether every test passes with this mutant on.
bool survives(const Switched *program, int mutant);
