// `make bench`: builds bench/ on every module, and runs it.
#include <stdlib.h>

#include "build.h"
#include "commands.h"
#include "options.h"
#include "process.h"

bool bench_command(void) {
    bool cuda = wants_cuda();
    Recipe recipe = release_recipe(cuda ? all_modules() : cpu_modules());
    for (int number = 0; number < MAX_MODULES; number++)
        recipe.folders[number] = kn_option("SRC", NULL) ? source_option() : NULL;
    recipe.stretch = !option_is("STRETCH", "0", "1");
    push_all(&recipe.files, find_files("bench/*.c"));
    push_all(&recipe.files, find_files("milestones/shared/*.c"));
    push_all(&recipe.files, find_files(cuda ? "bench/cuda/*.c" : "bench/cpu/*.c"));
    push(&recipe.files, "milestones/shared/20_transformer/weights.c");
    push(&recipe.includes, "milestones/shared/20_transformer");
    push(&recipe.includes, "bench");
    push(&recipe.includes, "milestones/shared");
    // PROFILE would have the profiler watch the runs that are timed. It gets a run of its own.
    setenv("KN_BENCH_PROFILE", option_is("PROFILE", "1", "0") ? "1" : "0", true);
    unsetenv("KN_PROFILE");
    return kn_run((KnCommand){.argv = KN_ARGV(build_or_die(recipe))}) == 0;
}
