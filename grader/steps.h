/// The second and third steps of `make hint`, from a module's tests/steps.md: under `## exercise`,
/// the idea in prose, and then pseudocode in a fenced block.
#pragma once

#include "course.h"

typedef struct {
    const char *idea, *pseudocode; ///< NULL if it is not there
} Steps;

Steps find_steps(const Module *module, const Exercise *exercise);

/// For the audit: what is wrong with the module's file, or NULL.
const char *find_broken_steps(const Module *module);
