/// Reads and writes the course file, whose format docs/grading.md gives. Use assignment.h.
#pragma once

#include "assignment.h"

enum { SHORTEST_PHRASE = 16 };

/// Every core exercise at the manifest's points, under the default limits.
Assignment default_assignment(ModuleSet modules);

/// Changes an assignment to what the file says. It checks all of the file, even the modules that
/// are not assigned now.
void apply_course_file(Assignment *assignment, const char *path);

/// The phrase that the seed comes from: the course file's, or else the one in SEED_FILE.
const char *secret_phrase(const Assignment *assignment);
