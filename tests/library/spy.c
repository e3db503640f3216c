// For pytorch_checks.py: the addresses that Kindling's kernels are really given.
#include <kindling.h>
#include <stdio.h>

const char *spy_on_launches(void);

static char seen[KN_MESSAGE_SIZE];

static void note(void *context, const KnLaunch *launch) {
    (void)context;
    size_t used = 0;
    for (const KnArgument *a = launch->arguments; a < launch->arguments + launch->n_arguments; a++)
        if (a->tensor)
            used += (size_t)snprintf(seen + used, sizeof seen - used, "%s=%p ", a->name,
                                     kn_data(a->tensor));
}

// Watches this thread from now on. Returns "x=0x10 out=0x20 ...", for its latest launch.
const char *spy_on_launches(void) {
    static KnObserver observer = {.before = note};
    kn_add_observer(&observer);
    return seen;
}
