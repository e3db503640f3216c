/// Builds C source with the system's compiler while the program runs, and loads it.
///
///     KnError error;
///     void *library = kn_jit_load("float twice(float x) { return 2 * x; }", &error);
///     float (*twice)(float) = (float (*)(float))kn_jit_function(library, "twice");
///
/// Each library is kept in a cache folder, beside its source, under a hash of the source, the
/// compiler, the flags and the CPU's features. Programs may share the folder and may be killed at
/// any moment, and the folder may be deleted between runs. No shell is involved.
///
/// At most once a day, a build removes the libraries that no program has loaded for a week.
#pragma once

#include <stdint.h>

#include "error.h"

/// Every field may be left out. The last two are split at spaces, and mean nothing else.
typedef struct {
    const char *folder;   ///< ${XDG_CACHE_HOME:-~/.cache}/kindling
    const char *compiler; ///< $KN_CC, which make sets; or gcc or clang, whichever built this file
    const char *flags;    ///< -O3 for this CPU, with OpenMP if this file was built with it
} KnJitOptions;

/// Copies the options, which hold for every later load, on any thread.
void kn_jit_configure(KnJitOptions options);

/// The library built from `source`. It stays loaded until the program ends.
///
/// NULL if the compiler is missing or rejects the source, or if the folder cannot be made, belongs
/// to another user or can be written by one: whoever can write there could run code as you.
void *kn_jit_load(const char *source, KnError *error);

/// Cast it to the function's real type.
typedef void KnJitFunction(void);

/// The library's function of this name, or NULL.
KnJitFunction *kn_jit_function(void *library, const char *name);

/// How many libraries this process has had to build, as they were not in the cache.
int64_t kn_jit_builds(void);
