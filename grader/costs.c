// `make costs`: the measurements behind a chapter's "What it costs".
#include "build.h"
#include "commands.h"
#include "options.h"
#include "process.h"

// What a student has by then, needed or not: from module 12 on, that includes the fast kernels.
static ModuleSet modules_up_to(const Module *module) {
    ModuleSet earlier = all_modules() & ((1U << module->number) - 1);
    return module->stack | (earlier & ~cuda_modules(earlier));
}

bool costs_command(void) {
    const Module *module = module_named(kn_option("MODULE", ""));
    Recipe recipe = release_recipe(modules_up_to(module));
    recipe.folders[module->number] = kn_option("SRC", NULL) ? source_option() : NULL;
    push(&recipe.files, kn_format("book/costs/%s.c", module->id));
    push(&recipe.files, "book/costs/costs.c");
    return kn_run((KnCommand){.argv = KN_ARGV(build_or_die(recipe))}) == 0;
}
