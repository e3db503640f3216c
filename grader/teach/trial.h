/// One module of one submission: its visible tests and its hidden ones, with what a student may be
/// told of each. docs/grading.md says what these can and cannot guarantee.
#pragma once

#include "../grade.h"
#include "sandbox.h"

/// What all submissions share, for one module.
typedef struct {
    const Assignment *assignment;
    const Module *module;
    Strings visible, hidden, metered; ///< as from prebuild; no `hidden` without extra tests
    json_t *hidden_tests;             ///< the reference's list of them

    uint64_t seeds[MAX_EXERCISES]; ///< of each exercise's hidden tests
    /// The paths of what the reference emits.
    const char *visible_outputs[MAX_EXERCISES], *hidden_outputs[MAX_EXERCISES];
} Kit;

/// Builds the kit, by marking the solutions. Dies if they do not pass.
Kit *prepare_kit(const Assignment *assignment, const Module *module, Sandbox sandbox);

typedef struct {
    Verdict verdict;
    const char *text; ///< for the student
    const char *hint; ///< a heading in the module's hints, or NULL
} Finding;

typedef struct {
    const Kit *kit;
    Sandbox sandbox;
    Grade *grade;
    bool agrees[MAX_EXERCISES]; ///< its visible run emitted what the reference's did
    Finding visible[MAX_EXERCISES], hidden[MAX_EXERCISES];
} Trial;

/// Builds the files in `folder`, and runs the visible tests as `make check` does.
Trial *try_visible(const Kit *kit, Sandbox sandbox, const char *folder);

/// Runs the hidden tests of each exercise that has passed the visible ones.
void try_hidden(Trial *trial);

/// The time that an optimised build spends in the module over the visible seeded cases of all the
/// exercises. 0 unless they all pass.
double timed_seconds(Trial *trial);
