// `make costs`: the measurements behind a chapter's "What it costs".
#include <stdlib.h>

#include "build.h"
#include "commands.h"
#include "options.h"
#include "ranks.h"

// What a student has by then, needed or not: from module 12 on, that includes the fast kernels.
static ModuleSet modules_up_to(const Module *module) {
    ModuleSet earlier = all_modules() & ((1U << module->number) - 1);
    return module->stack | (earlier & ~cuda_modules(earlier));
}

bool costs_command(void) {
    const Module *module = module_named(kn_option("MODULE", ""));
    Recipe recipe = release_recipe(modules_up_to(module));
    recipe.folders[module->number] = kn_option("SRC", NULL) ? source_option() : NULL;
    recipe.stretch = kn_option_number("STRETCH", !recipe.folders[module->number], 0, 1);
    setenv("KN_STRETCH", recipe.stretch ? "1" : "0", true);
    if (ranks_option() && module != module_named("training"))
        die("RANKS= measures module 09's ring, so it goes with MODULE=09.");
    add_ranks(&recipe);
    push_all(&recipe.files, find_files(kn_format("book/costs/%s*.c*", module->id)));
    if (module->cuda && !chosen_cuda()->emulated)
        push(&recipe.libraries, "-lcublas"); // the yardstick
    push(&recipe.files, "book/costs/costs.c");
    return run_on_ranks(build_or_die(recipe)) == 0;
}
