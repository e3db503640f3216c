/// Where the programs run that touch a student's code: the compiler, the linker and the tests.
/// For a student at home there is no jail, and they simply run. teach/sandbox.h makes one.
#pragma once

#include "process.h"
#include "text.h"

/// A command, and all the files that it needs. Their paths are relative, and have no "..".
typedef struct {
    KnCommand command; ///< with an `output`, and no `input`
    Strings reads, writes;
    bool is_test; ///< or else a build tool
} Errand;

typedef struct Jail {
    int (*run)(struct Jail *jail, Errand errand);
} Jail;

/// As kn_run. `jail` may be NULL.
static inline int run_errand(Jail *jail, Errand errand) {
    return jail ? jail->run(jail, errand) : kn_run(errand.command);
}
