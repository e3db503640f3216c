/// Writes the launchers that runtime/launch.h describes, from the manifests.
#pragma once

#include "course.h"

/// C source for every kernel that `modules` add.
///
/// The modules in `replacing` put their faster kernels in place of earlier ones, except that a
/// reference kernel never replaces one from a module in `own`, the student's.
const char *kernel_table_source(ModuleSet modules, ModuleSet replacing, ModuleSet own);
