/// A module's hints, from its tests/hints.md: under each `## name`, a few lines of text and then a
/// link to the section of the book that explains the idea. Those named any-... are in
/// grader/hints.md, for every module.
#pragma once

#include "course.h"

typedef struct {
    const char *text;    ///< NULL if there is no such hint
    const char *reading; ///< "book/07_optimizers.md#bias-correction", or NULL
} Hint;

Hint find_hint(const Module *module, const char *name);

/// The names of all its hints.
Strings hint_names(const Module *module);
