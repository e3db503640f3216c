/// Functions that stand in front of a module's own, with the same prototype.
///
///     wrap(&recipe, find_function(autograd, "kn_backward"), "puts(\"backward\")");
///
/// The module then defines the function under another name, so its own calls go straight there,
/// and every call from outside it runs the statement first.
#pragma once

#include "build.h"

/// `statement` may use the function's parameters, its header, and what add_wrapper_header
/// has included before.
void wrap(Recipe *recipe, const Function *function, const char *statement);
void add_wrapper_header(Recipe *recipe, const char *header);

/// For the build: the name that a module gives a function, and the compiler's flags for that.
const char *defined_name(const Function *function, Strings wrapped);
Strings renaming_flags(const Module *module, Strings wrapped);

/// {"KnTensor *out", "double value"}, and "out" for the first of those.
Strings parameters_of(const Function *function);
const char *name_of(const char *parameter);
