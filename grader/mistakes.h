/// Known wrong answers: solutions/MODULE/mistakes/NAME.patch, whose hint has the same NAME.
///
/// A patch is a diff without line numbers, so that it outlives edits elsewhere in the file:
///
///     Counts a negative index from the start.       <- what it gets wrong
///     verdict: crashed                              <- left out, it is "wrong"
///     gpu: 90                                       <- only if it takes a real GPU to show
///     needs: OpenMP                                 <- only if it is harmless on one thread
///     --- tensor.c
///      a line that stays
///     -a line that goes
///     +a line that comes
///     @@
///     -a second change; after another "--- name" line, one in another file
///
/// The lines that stay or go must stand together exactly once in the file.
#pragma once

#include "course.h"

typedef struct {
    const char *name;
    const char *verdict;
    int gpu; ///< as in Exercise
    bool needs_openmp;
    const char *folder; ///< laid out like modules/, with just the files that the patch changes
    const char *error;  ///< NULL, or why the patch does not apply
} Mistake;

Strings find_mistakes(const Module *module);

/// Other right answers, as patches of the same format: solutions/MODULE/variants/NAME.patch.
Strings find_variants(const Module *module);

Mistake apply_mistake(const Module *module, const char *patch_path);
