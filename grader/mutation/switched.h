/// One test program that holds many mutants, since a build for each would take ten times as long as
/// its tests. Each mutant is a copy of its function, to which the original hands over when
/// KN_MUTANT is that mutant's number in the list.
#pragma once

#include "../grade.h"
#include "mutants.h"

typedef struct {
    Mutants mutants;
    Grade *grade;
    bool *compiles; ///< for each mutant
    bool
        *reaches; ///< (exercises, mutants): whether the exercise's tests call the mutant's function
} Switched;

/// Builds the program and runs it with no mutant on. Dies unless that passes.
Switched build_switched(const Module *module, Mutants mutants);

/// Whether every test passes with this mutant on.
bool survives(const Switched *program, int mutant);
