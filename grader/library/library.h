/// The framework as a library, for `make install`. docs/library.md describes what is installed.
///
///     Library library = chosen_library();
///     write_headers(&library, "tree/include");
#pragma once

#include "../build.h"

#define LIBRARY_TEMPLATES "grader/library/"

typedef struct {
    Recipe recipe;
    ModuleSet own; ///< the modules that are the student's
} Library;

/// What SRC and DEVICE ask for. Nothing in it is a stub: whatever does not pass its tests is the
/// reference's. Dies if SRC is a student's folder in which no module passes.
Library chosen_library(void);

/// Whose code it is and what it runs on, as lines for a table.
Strings describe_library(const Library *library);

/// Writes kindling.h into `folder`, and the headers that it includes into `folder`/kindling.
void write_headers(const Library *library, const char *folder);
