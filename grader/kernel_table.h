/// Writes the launchers that runtime/launch.h describes, from the manifests.
#pragma once

#include "build.h"

/// C source for every kernel that the recipe's modules add.
///
/// Those that are not `plain` put their faster kernels in place of earlier ones, except that a
/// reference kernel never replaces one of the student's, and a stretch exercise replaces nothing
/// unless it is built and written.
const char *kernel_table_source(const Recipe *recipe);
