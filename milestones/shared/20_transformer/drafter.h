/// DRAFT=, which makes a speaker decode speculatively (module 18's stretch exercises):
///
///     speaker.drafter = open_drafter(&speaker, kn_option("DRAFT", NULL));
#pragma once

#include "speaker.h"

/// For a speaker whose model is loaded. `name` is "prompt", a folder or the name of a model, or
/// NULL, which gives NULL. It exits if that model has other tokens than the speaker's. The drafter
/// lasts as long as the innermost scope.
KnDrafter *open_drafter(const Speaker *speaker, const char *name);
