/// Stubs, made from a module's prototypes.
#pragma once

#include "course.h"

/// Creates the module's missing source files under `folder`, and appends a stub for each function
/// that an existing file never mentions. It changes nothing that is there. Returns the paths that
/// it wrote.
Strings write_stubs(const Module *module, const char *folder);

/// C source with a weak stub for every function. Linked behind the student's files, it turns a
/// function that they lack into "to do" rather than a link error.
const char *fallback_source(const Module *module);

/// Whether the student's files show no work on one of the exercise's functions: it is absent, or
/// still calls kn_todo. This only chooses words and saves time; it never gives points.
bool is_unwritten(const Module *module, const Function *function, const char *folder);
