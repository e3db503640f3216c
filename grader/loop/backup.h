/// Copies of a student's files, taken before anything replaces them.
#pragma once

#include "../course.h"

/// The files of these modules under `folder` that exist and are not just their stubs, as paths
/// inside it: "01_tensor/views.c".
Strings files_with_work(const char *folder, ModuleSet modules);

/// Copies those files to a new folder under .kindling/backups, which no other call can get, and
/// returns it. It is laid out like modules/. Dies, having changed nothing of theirs, if it cannot.
const char *back_up(const char *folder, Strings files);

/// The path of a fresh stub file.
const char *fresh_stub(const Module *module, const char *source);
