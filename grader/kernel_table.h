/// Writes the launchers that runtime/launch.h describes, from the manifests.
#pragma once

#include "course.h"

/// C source for every kernel that the modules name. Where two name the same kernel, the later
/// module's function runs.
const char *kernel_table_source(ModuleSet modules);
