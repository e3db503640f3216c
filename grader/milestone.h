/// What `make blame`, `make install`, `make costs` and `make browser` need of the milestones.
#pragma once

#include "build.h"

/// The milestone's recipe without its own files, main among them. Prints whose each module is.
Recipe recipe_like(const char *name, const char *folder);

/// The modules that pass on the student's own code.
ModuleSet own_modules(ModuleSet among, const char *folder);

/// The modules that the milestone would take from `folder`. Dies with the choices of name.
ModuleSet own_modules_in(const char *name, const char *folder);

/// Whether it meets its gate with just those modules from `folder`. What it prints goes to the file
/// `output`, and it leaves out/ and the badges alone.
bool try_milestone(const char *name, ModuleSet own, const char *folder, const char *output);

/// Adds what milestones/shared has for the recipe's modules.
void add_shared_files(Recipe *recipe);

/// "01 02 05", or "none".
const char *numbers_of(ModuleSet modules);
