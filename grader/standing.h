/// How far a student has got with each module, without grading it again if nothing has changed.
#pragma once

#include "grade.h"

typedef struct {
    Score score;          ///< of the core exercises
    const Exercise *next; ///< NULL once they all pass
} Standing;

Standing standing_of(const Module *module, const char *folder);

/// grade_module, keeping the verdicts for standing_of if they are the core's alone, on the
/// reference stack. With stretch files built in, a link error in one would fail the core too.
Grade *grade_and_remember(Request request);

/// The first module that does not pass yet, or NULL.
const Module *current_module(const char *folder);
